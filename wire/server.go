package wire

import (
	"container/list"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/internal/auth"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const acceptRetryDelay = 50 * time.Millisecond

var (
	errShutdown        = sqlstate.Errorf(sqlstate.AdminShutdown, "terminating connection due to administrator command")
	errTooManyClients  = sqlstate.Errorf(sqlstate.TooManyConnections, "sorry, too many clients already")
	errTooManyLogins   = sqlstate.Errorf(sqlstate.TooManyConnections, "too many connections are waiting to log in")
	errPlaintextListen = errors.New(
		"listening beyond loopback without TLS is refused: configure tls, or set allow_plaintext")
)

// Server accepts PostgreSQL clients for a Backend.
type Server struct {
	backend Backend
	config  Config
	keys    *scramKeys
	inputs  bufferPool
	outputs bufferPool

	draining atomic.Bool
	running  sync.WaitGroup

	// mu guards the fields below, and draining is set only under it.
	mu        sync.Mutex
	listeners []net.Listener
	conns     map[uint32]*conn // by process id
	pending   list.List        // the conns that are logging in, oldest first
	sessions  int
	lastPID   uint32
}

// NewServer returns a Server that is not listening yet.
func NewServer(backend Backend, config Config) *Server {
	if config.Throttle == nil {
		config.Throttle = auth.NewThrottle()
	}
	config.Limits = config.Limits.withDefaults()
	return &Server{
		backend: backend,
		config:  config,
		keys:    newSCRAMKeys(),
		inputs:  bufferPool{size: bulkInputSize},
		outputs: bufferPool{size: bulkOutputSize},
		conns:   map[uint32]*conn{},
	}
}

// Listen binds address for Serve, if Resolve accepts it.
func Listen(address string, config Config) (net.Listener, error) {
	resolved, err := Resolve(address, config)
	if err != nil {
		return nil, err
	}
	return net.Listen("tcp", resolved.String())
}

// Resolve refuses an address that other hosts can reach, unless config has a
// certificate or allows plaintext.
func Resolve(address string, config Config) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", address, err)
	}
	if !resolved.IP.IsLoopback() && config.Certificate == nil && !config.AllowPlaintext {
		return nil, fmt.Errorf("listen on %s: %w", address, errPlaintextListen)
	}
	return resolved, nil
}

// Serve accepts clients until listener is closed, as Shutdown does.
func (s *Server) Serve(listener net.Listener) {
	defer listener.Close()
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	s.mu.Unlock()
	for !s.draining.Load() {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Mostly a lack of file descriptors, which passes as clients leave.
			s.config.Logger.Warn().Err(err).Msg("cannot accept a client")
			time.Sleep(acceptRetryDelay)
		default:
			s.accept(socket)
		}
	}
}

// Shutdown stops accepting and ends each session as soon as it is idle. When
// ctx ends, it cancels the statements that still run. It returns once every
// session is closed.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.draining.Store(true)
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	s.mu.Unlock()
	s.eachConn((*conn).wake)
	defer context.AfterFunc(ctx, func() { s.eachConn((*conn).Terminate) })()
	s.running.Wait()
}

// Connections counts the clients that are logged in.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions
}

func (s *Server) eachConn(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		do(c)
	}
}

func (s *Server) accept(socket net.Conn) {
	c := newConn(s, socket)
	_, _ = rand.Read(c.secret[:])

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Load() {
		_ = socket.Close()
		return
	}
	if s.pending.Len() >= s.config.Limits.PendingLogins {
		s.pending.Remove(s.pending.Front()).(*conn).end(errTooManyLogins)
	}
	for c.pid == 0 || s.conns[c.pid] != nil {
		s.lastPID = s.lastPID%math.MaxInt32 + 1
		c.pid = s.lastPID
	}
	s.conns[c.pid] = c
	c.pending = s.pending.PushBack(c)
	s.running.Go(c.run)
}

// admit gives a place among the sessions to a client that has logged in.
func (s *Server) admit(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions >= s.config.Limits.Connections {
		return errTooManyClients
	}
	s.sessions++
	s.pending.Remove(c.pending)
	c.pending = nil
	return nil
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.pid)
	if c.pending == nil {
		s.sessions--
	} else {
		s.pending.Remove(c.pending)
	}
}

// cancel serves a CancelRequest, whose key is a process id and its secret.
func (s *Server) cancel(key []byte) {
	if len(key) < 4 {
		return
	}
	s.mu.Lock()
	c := s.conns[binary.BigEndian.Uint32(key)]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.secret[:], key[4:]) == 1 {
		c.Cancel()
	}
}
