// Package testrelay passes loopback connections on to a test's server. It can
// put TLS in front of one that has none, and can send new connections to
// another server while the old ones stay, as if the server's users had changed.
package testrelay

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testcert"
)

// Relay listens until its test ends.
type Relay struct {
	Addr   string
	target atomic.Pointer[string]
}

// Start relays to target.
func Start(t testing.TB, target string) *Relay {
	t.Helper()
	return relay(t, listen(t), target)
}

// StartTLS takes TLS connections, and relays them to target in the clear.
func StartTLS(t testing.TB, target string, files testcert.Files) *Relay {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		t.Fatal(err)
	}
	return relay(t, tls.NewListener(listen(t), &tls.Config{Certificates: []tls.Certificate{pair}}), target)
}

// Switch sends later connections to another target.
func (r *Relay) Switch(target string) { r.target.Store(&target) }

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func relay(t testing.TB, listener net.Listener, target string) *Relay {
	r := &Relay{Addr: listener.Addr().String()}
	r.Switch(target)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.pass(ctx, client) })
		}
	})
	t.Cleanup(func() {
		stop()
		_ = listener.Close()
		running.Wait()
	})
	return r
}

func (r *Relay) pass(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", *r.target.Load())
	if err != nil {
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var copying sync.WaitGroup
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		copying.Go(func() {
			_, _ = io.Copy(ends[0], ends[1])
			hangUp()
		})
	}
	copying.Wait()
}
