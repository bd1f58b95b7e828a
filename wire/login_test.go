package wire

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/clickrunner/clickrunner/internal/testkit/pgscript"
	"github.com/clickrunner/clickrunner/internal/testkit/testcert"
)

func asPgError(err error) *pgconn.PgError {
	if report, ok := errors.AsType[*pgconn.PgError](err); ok {
		return report
	}
	return &pgconn.PgError{}
}

func (f *fixture) refusal(user, password, query string) *pgconn.PgError {
	f.t.Helper()
	conn, err := pgconn.Connect(f.t.Context(), f.url(user, password, query))
	if err == nil {
		_ = conn.Close(f.t.Context())
		f.t.Fatalf("%s logged in", user)
	}
	return asPgError(err)
}

func (f *fixture) startUp(user string) *pgscript.Client {
	client := pgscript.Dial(f.t, f.address)
	client.SendMessages(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": user}})
	return client
}

// distantListener makes its loopback clients seem to be on another host.
type distantListener struct{ net.Listener }

type distantConn struct{ net.Conn }

func (l distantListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return distantConn{conn}, err
}

func (distantConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort("192.0.2.1:5000"))
}

func serveDistant(t *testing.T, config Config) *fixture {
	listener, err := Listen("127.0.0.1:0", config)
	if err != nil {
		t.Fatal(err)
	}
	return serveOn(t, distantListener{listener}, config)
}

func withTLS(t *testing.T) (Config, testcert.Files) {
	files := testcert.New(t)
	certificate, err := LoadCertificate(files.Cert, files.Key)
	if err != nil {
		t.Fatal(err)
	}
	return Config{Certificate: certificate}, files
}

func TestEveryFailedLoginReadsTheSame(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	for _, user := range []string{listedUser, unlistedUser, "nobody"} {
		want := &pgconn.PgError{
			Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: "28P01",
			Message: `password authentication failed for user "` + user + `"`,
		}
		if diff := cmp.Diff(want, f.refusal(user, "wrong", "sslmode=disable")); diff != "" {
			t.Error(diff)
		}
	}
	client := f.startUp(unlistedUser)
	client.SendMessages(&pgproto3.PasswordMessage{Password: "wrong"})
	client.Expect("AuthenticationCleartextPassword", "ErrorResponse FATAL 28P01...", pgscript.Closed)

	client = f.startUp(unlistedUser)
	client.SendMessages(&pgproto3.PasswordMessage{Password: password})
	client.Expect("AuthenticationCleartextPassword", "AuthenticationOk",
		"ParameterStatus server_version 15", "BackendKeyData", "ReadyForQuery I")
	expectWorking(pgscript.LogIn(t, f.url(listedUser, password, "sslmode=prefer&require_auth=scram-sha-256")))
}

func TestUnknownUsersGetTheSameSCRAMExchange(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{SCRAMOnly: true})
	saltOf := func(user string) string {
		client := f.startUp(user)
		client.SendMessages(&pgproto3.SASLInitialResponse{AuthMechanism: scramPlain, Data: []byte("n,,n=,r=nonce")})
		client.Expect("AuthenticationSASL SCRAM-SHA-256")
		_, salt, _ := strings.Cut(client.Receive(), ",s=")
		return salt
	}
	known, unknown := saltOf(listedUser), saltOf("nobody")
	if len(known) != len(unknown) || known == unknown ||
		unknown != saltOf("nobody") || !strings.HasSuffix(unknown, "i=4096") {
		t.Errorf("a known user gets %s and an unknown one %s", known, unknown)
	}
	for _, guess := range []string{"", password} {
		if code := f.refusal("nobody", guess, "sslmode=disable").Code; code != "28P01" {
			t.Errorf("an unknown user got %q", code)
		}
	}
}

func TestOtherHostsNeverSendAPasswordInTheClear(t *testing.T) {
	t.Parallel()
	config, _ := withTLS(t)
	f := serveDistant(t, config)
	f.startUp(listedUser).Expect("ErrorResponse FATAL 28000 connections from other hosts must use TLS")
	expectWorking(pgscript.LogIn(t, f.url(unlistedUser, password, "sslmode=require")))
	if login := f.lastLogin.Load(); login.Loopback || login.Address != "192.0.2.1:5000" {
		t.Errorf("the backend was told %+v", login)
	}

	f = serveDistant(t, Config{AllowPlaintext: true})
	f.startUp(unlistedUser).Expect("AuthenticationSASL SCRAM-SHA-256")
	expectWorking(pgscript.LogIn(t, f.url(listedUser, password, "sslmode=disable")))
}

func TestTLS(t *testing.T) {
	t.Parallel()
	config, files := withTLS(t)
	f := serve(t, config)
	verified := "sslmode=verify-full&sslrootcert=" + files.Cert
	for _, query := range []string{
		"", "&sslnegotiation=direct", "&channel_binding=require", "&channel_binding=disable",
	} {
		expectWorking(pgscript.LogIn(t, f.url(listedUser, password, verified+query)))
	}

	t.Run("direct needs ALPN", func(t *testing.T) {
		conn, err := tls.Dial("tcp", f.address, &tls.Config{RootCAs: files.Pool, ServerName: "localhost"})
		if err != nil {
			t.Fatal(err)
		}
		pgscript.Wrap(t, conn).
			Expect("ErrorResponse FATAL 08P01 received direct SSL connection request without ALPN...")
	})
	t.Run("nothing may come before the handshake", func(t *testing.T) {
		client := pgscript.Dial(t, f.address)
		client.SendMessages(&pgproto3.SSLRequest{}, &pgproto3.Query{String: "write"})
		client.Expect("ErrorResponse FATAL 08P01 received unencrypted data after SSL request", pgscript.Closed)
	})
	t.Run("a vanished client is noticed", func(t *testing.T) {
		client := pgscript.LogIn(t, f.url(listedUser, password, verified))
		client.Send("Query sleep")
		<-f.started
		_ = client.Close()
		if cause := <-f.stopped; !errors.Is(cause, errClientGone) {
			t.Error(cause)
		}
	})
}

func TestCertificateIsReloaded(t *testing.T) {
	t.Parallel()
	config, files := withTLS(t)
	f := serve(t, config)
	old, renewed := files.Cert+".old", testcert.New(t)
	if err := errors.Join(os.Rename(files.Cert, old), os.Link(renewed.Cert, files.Cert)); err != nil {
		t.Fatal(err)
	}
	// Until the key follows, the old pair serves.
	expectWorking(pgscript.LogIn(t, f.url(listedUser, password, "sslmode=verify-full&sslrootcert="+old)))
	if err := os.Rename(renewed.Key, files.Key); err != nil {
		t.Fatal(err)
	}
	expectWorking(pgscript.LogIn(t,
		f.url(listedUser, password, "sslmode=verify-full&channel_binding=require&sslrootcert="+renewed.Cert)))
}

func TestEncryptionIsDeclinedOnceEach(t *testing.T) {
	t.Parallel()
	client := pgscript.Dial(t, serve(t, Config{}).address)
	for _, request := range []pgproto3.FrontendMessage{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}} {
		client.SendMessages(request)
		answer := make([]byte, 1)
		if _, err := io.ReadFull(client, answer); err != nil || answer[0] != 'N' {
			t.Fatalf("%T got %q, %v", request, answer, err)
		}
	}
	client.SendMessages(&pgproto3.SSLRequest{})
	client.Expect("ErrorResponse FATAL 0A000 unsupported frontend protocol 1234.5679...", pgscript.Closed)
}

func TestStartupOptionsBecomeParameters(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	options := url.PathEscape(`-c search_path=a\ b --statement-timeout=5 -cx=y=z -c timezone=UTC`)
	pgscript.LogIn(t, f.url(unlistedUser, password,
		"sslmode=disable&TimeZone=Japan&options="+strings.ReplaceAll(options, "=", "%3D")))
	want := map[string]string{"search_path": "a b", "statement_timeout": "5", "x": "y=z", "TimeZone": "Japan"}
	if diff := cmp.Diff(want, f.lastLogin.Load().Parameters); diff != "" {
		t.Error(diff)
	}
	if code := f.refusal(unlistedUser, password, "sslmode=disable&options=-F").Code; code != "42601" {
		t.Errorf("an unknown switch got %q", code)
	}
}

func TestFailedLoginsSlowTheNext(t *testing.T) {
	t.Parallel()
	const freeFailures, firstGap = 3, 100 * time.Millisecond
	f := serve(t, Config{})
	for range freeFailures {
		_ = f.refusal(listedUser, "wrong", "sslmode=disable")
	}
	start := time.Now()
	pgscript.LogIn(t, f.url(listedUser, password, "sslmode=disable"))
	if took := time.Since(start); took < firstGap {
		t.Errorf("the next login took only %v", took)
	}
}
