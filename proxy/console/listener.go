package console

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
)

// tlsHandshakeRecord is the first byte of TLS, and of no HTTP request.
const tlsHandshakeRecord = 0x16

// dualListener takes both TLS and plain HTTP on one port, so that a certificate breaks no monitor.
type dualListener struct {
	net.Listener
	config *tls.Config
}

func newDualListener(listener net.Listener, current func() *tls.Certificate) dualListener {
	return dualListener{listener, &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current(), nil },
	}}
}

func (l dualListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &dualConn{peekedConn: peekedConn{socket, bufio.NewReader(socket)}, config: l.config}, nil
}

// peekedConn is a socket whose next byte can be looked at.
type peekedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// dualConn decides at its first Read, so that a silent client cannot hold up Accept.
type dualConn struct {
	peekedConn
	config    *tls.Config
	isDecided bool
	secured   atomic.Pointer[tls.Conn]
}

func (c *dualConn) Read(p []byte) (int, error) {
	if !c.isDecided {
		first, err := c.in.Peek(1)
		if err != nil {
			return 0, err
		}
		c.isDecided = true
		if first[0] == tlsHandshakeRecord {
			c.secured.Store(tls.Server(c.peekedConn, c.config))
		}
	}
	return c.transport().Read(p)
}

func (c *dualConn) Write(p []byte) (int, error) { return c.transport().Write(p) }

func (c *dualConn) Close() error { return c.transport().Close() }

func (c *dualConn) transport() net.Conn {
	if secured := c.secured.Load(); secured != nil {
		return secured
	}
	return c.peekedConn
}

type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn)
}

// hasTLS stands in for Request.TLS, which net/http does not set for a dualConn.
func hasTLS(r *http.Request) bool {
	conn, isDual := r.Context().Value(connectionKey{}).(*dualConn)
	return isDual && conn.secured.Load() != nil
}
