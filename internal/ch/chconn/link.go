package chconn

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/rawsock"
)

// link is a socket that can be interrupted from any goroutine. An interruption
// expires its deadline. A read that wakes this way asks the server to cancel,
// and carries on for a grace period so that the connection can be kept.
type link struct {
	conn      net.Conn // the socket, or TLS over it
	socket    *rawsock.Conn
	raw       syscall.RawConn
	isChunked bool
	reply     replySizes
	received  atomic.Uint64 // bytes

	// grace is how long the server gets to acknowledge a cancel. It is zero
	// while there is nothing to cancel.
	grace      time.Duration
	cancelSent bool

	// A context stays watched after its call returns, so a caller that reuses one context
	// sets the watch up only once.
	watched   <-chan struct{}
	stopWatch func() bool

	mu sync.Mutex // guards what follows, the deadline, and writes to watched
	// ended is the cause of the watched context; interrupted that of interrupt.
	ended, interrupted error
}

// watch makes the end of ctx interrupt the link, in place of the last context.
// It returns the cause of an interruption that has already come.
func (l *link) watch(ctx context.Context) error {
	if done := ctx.Done(); done != l.watched {
		l.unwatch()
		if done != nil {
			l.startWatch(ctx, done)
		}
	}
	if ctx.Err() != nil {
		l.expire(l.watched, context.Cause(ctx))
	}
	return l.cause()
}

func (l *link) startWatch(ctx context.Context, done <-chan struct{}) {
	l.mu.Lock()
	l.watched = done
	l.mu.Unlock()
	l.stopWatch = context.AfterFunc(ctx, func() { l.expire(done, context.Cause(ctx)) })
}

func (l *link) expire(done <-chan struct{}, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watched == done {
		l.stop(&l.ended, cause)
	}
}

func (l *link) unwatch() {
	if l.watched == nil {
		return
	}
	l.stopWatch()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watched, l.stopWatch = nil, nil
	l.resume(&l.ended)
}

func (l *link) interrupt(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stop(&l.interrupted, cause)
}

func (l *link) clearInterrupt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resume(&l.interrupted)
}

// stop records a cause. Only the first cause expires the deadline: doing so again would
// cut the grace period short.
func (l *link) stop(slot *error, cause error) {
	if l.ended == nil && l.interrupted == nil {
		_ = l.conn.SetDeadline(time.Unix(1, 0)) // fails only once closed
	}
	if *slot == nil {
		*slot = cause
	}
}

func (l *link) resume(slot *error) {
	if *slot == nil {
		return
	}
	*slot = nil
	if l.ended == nil && l.interrupted == nil {
		_ = l.conn.SetDeadline(time.Time{})
	}
}

func (l *link) cause() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.interrupted != nil {
		return l.interrupted
	}
	return l.ended
}

// frame has the link talk in chunks from now on.
func (l *link) frame(chunks framing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn, l.isChunked = &chunkedConn{Conn: l.conn, framing: chunks}, true
}

// Read implements io.Reader.
func (l *link) Read(p []byte) (int, error) {
	n, err := l.conn.Read(p)
	if n == 0 && l.reply.gathering && errors.Is(err, os.ErrDeadlineExceeded) {
		l.stopGathering()
		l.reply.count = 1 // replies have stopped being quick, and each deadline that passes costs a wake-up
		n, err = l.conn.Read(p)
	}
	l.received.Add(uint64(n))
	if n > 0 || l.grace == 0 || l.cancelSent || !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if err := l.sendCancel(); err != nil {
		return 0, err
	}
	return l.conn.Read(p)
}

func (l *link) sendCancel() error {
	l.cancelSent = true
	l.mu.Lock()
	_ = l.conn.SetDeadline(time.Now().Add(l.grace))
	l.mu.Unlock()
	_, err := l.conn.Write([]byte{byte(proto.ClientCodeCancel)})
	return err
}

// readable reports, without waiting, whether the server has sent something or
// has hung up.
func (l *link) readable() bool {
	quiet := false
	err := l.raw.Control(func(fd uintptr) {
		var next [1]byte
		_, _, err := syscall.Recvfrom(int(fd), next[:], syscall.MSG_PEEK)
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return err != nil || !quiet
}

func (l *link) close() {
	l.unwatch()
	l.conn.Close()
}
