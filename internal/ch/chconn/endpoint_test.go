package chconn_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestParseDSN(t *testing.T) {
	for dsn, want := range map[string]string{
		"clickhouse://u:secret@db1:9001/sales":     "clickhouse://u@db1:9001/sales",
		"clickhouse://db1":                         "clickhouse://default@db1:9000",
		"tcp://db1?secure=true&password=secret":    "clickhouse://default@db1:9440?secure=true",
		"clickhouse://u:secret@[::1]":              "clickhouse://u@[::1]:9000",
		"http://u:secret@db1:8123":                 "HTTP",
		"clickhouse://u:secret/x@db1":              "not a valid DSN",
		"u:secret@db1:9000":                        "not a valid DSN",
		"clickhouse://u:secret@db1?ca_file=ca.pem": "needs secure=true",
	} {
		endpoint, err := chconn.ParseDSN(dsn)
		got := endpoint.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", dsn, got, want)
		}
	}
}

// secureFront puts TLS in front of the node, and returns its address and the
// file with its certificate.
func secureFront(t *testing.T) (address, certificateFile string) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	certificateFile = filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(certificateFile,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: issuer.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	relay := func(to, from net.Conn) {
		relays.Go(func() {
			_, _ = io.Copy(to, from)
			to.Close()
		})
	}
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", node.Addr); err == nil {
				relay(client, server)
				relay(server, client)
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		relays.Wait()
	})
	return listener.Addr().String(), certificateFile
}

func TestTLSIsVerifiedByDefault(t *testing.T) {
	address, certificateFile := secureFront(t)
	dsn, one := testnode.DSN(address, testnode.Admin, testnode.Password)+
		"?secure=true", chconn.Query{Text: "SELECT 'one'"}
	for _, options := range []string{"", "&ca_file=" + certificateFile + "&tls_server_name=other.invalid"} {
		if _, err := newPool(t, dsn+options).Exec(t.Context(), one); !chconn.NotSent(err) ||
			!strings.Contains(err.Error(), "certificate") {
			t.Errorf("%q: got %v", options, err)
		}
	}
	wantTexts(t, newPool(t, dsn+"&ca_file="+certificateFile), one, "one")
	wantTexts(t, newPool(t, dsn+"&skip_verify=true"), one, "one")
}

func TestTheHTTPPortIsNamedAsTheMistake(t *testing.T) {
	_, err := newPool(t, testnode.DSN(node.HTTPAddr, testnode.Admin, testnode.Password)+"?dial_timeout=1s").
		Get(t.Context(), "", chconn.Job)
	if !chconn.NotSent(err) || !strings.Contains(err.Error(), "native port") {
		t.Errorf("got %v", err)
	}
}
