package wire

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/rs/zerolog"
	"github.com/xdg-go/scram"
)

const (
	// tlsHandshakeRecord is the first byte of TLS, and of no start-up packet.
	tlsHandshakeRecord = 0x16
	alpnProtocol       = "postgresql"
)

// Certificate is the server's TLS certificate and key. Each handshake uses
// what their files hold then, so renewing them needs no restart.
type Certificate struct {
	certFile, keyFile string

	mu sync.Mutex
	// certPEM and keyPEM are what was last read, valid or not.
	certPEM, keyPEM []byte
	current         *keyPair
}

type keyPair struct {
	config *tls.Config
	// binding ties SCRAM to this certificate. It is empty for one whose
	// signature names no hash.
	binding scram.ChannelBinding
}

// LoadCertificate reads a certificate chain and its key from PEM files.
func LoadCertificate(certFile, keyFile string) (*Certificate, error) {
	certificate := &Certificate{certFile: certFile, keyFile: keyFile}
	if err := certificate.reload(); err != nil {
		return nil, fmt.Errorf("load the TLS certificate: %w", err)
	}
	return certificate, nil
}

// latest reloads the files. While they are invalid, as during a renewal, it returns the
// last valid pair.
func (c *Certificate) latest(logger *zerolog.Logger) *keyPair {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reload(); err != nil {
		logger.Warn().Err(err).Msg("cannot reload the TLS certificate; keeping the last one")
	}
	return c.current
}

// Current is the certificate for a handshake of another protocol.
func (c *Certificate) Current(logger *zerolog.Logger) *tls.Certificate {
	return &c.latest(logger).config.Certificates[0]
}

func (c *Certificate) reload() error {
	certPEM, certErr := os.ReadFile(c.certFile)
	keyPEM, keyErr := os.ReadFile(c.keyFile)
	if c.current != nil && bytes.Equal(certPEM, c.certPEM) && bytes.Equal(keyPEM, c.keyPEM) {
		return nil
	}
	c.certPEM, c.keyPEM = certPEM, keyPEM
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	binding, _ := scram.NewTLSServerEndpointBinding(&tls.ConnectionState{
		PeerCertificates: []*x509.Certificate{pair.Leaf},
	})
	c.current = &keyPair{binding: binding, config: &tls.Config{
		Certificates: []tls.Certificate{pair},
		MinVersion:   tls.VersionTLS12,
		NextProtos:   []string{alpnProtocol},
		// A resumed session shows no certificate for SCRAM to be tied to.
		SessionTicketsDisabled: true,
	}}
	return nil
}

// startTLS runs the handshake. A direct one came with no SSLRequest before it.
func (h *handshake) startTLS(direct bool) error {
	config := &h.server.config
	if config.Certificate == nil {
		return errClientGone
	}
	h.certificate = config.Certificate.latest(&config.Logger)
	early := bytes.Clone(h.in.buffered())
	h.in.discard(len(early))
	secured := tls.Server(&replayedConn{
		Conn: h.transport, Reader: io.MultiReader(bytes.NewReader(early), h.transport),
	}, h.certificate.config)
	if err := secured.Handshake(); err != nil {
		config.Logger.Debug().Err(err).Stringer("client", h.socket.RemoteAddr()).Msg("TLS handshake failed")
		// The client expects TLS, so it could not read an error message.
		_ = h.socket.Close()
		return errClientGone
	}
	h.transport = secured
	if direct && secured.ConnectionState().NegotiatedProtocol != alpnProtocol {
		return protocolViolation("received direct SSL connection request without ALPN protocol negotiation extension")
	}
	return nil
}

// replayedConn is a socket with the bytes that were read too soon put back.
type replayedConn struct {
	net.Conn
	io.Reader
}

func (r *replayedConn) Read(p []byte) (int, error) { return r.Reader.Read(p) }
