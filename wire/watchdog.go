package wire

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
)

// watchInterval is how often a long statement's client is checked on.
const watchInterval = 100 * time.Millisecond

var (
	errTimeout = sqlstate.Errorf(sqlstate.QueryCanceled, "canceling statement due to statement timeout")
)

// watchdog stops a connection's work when it is cancelled, runs out of time or
// loses its client. Quick statements pay next to nothing for it: they share
// one context until it is cancelled, and one timer that they seldom set.
type watchdog struct {
	conn *conn
	// slow says that the current work has lasted longer than watchInterval.
	slow atomic.Bool

	// Only the connection's goroutine writes these, under mu.
	mu       sync.Mutex
	ctx      context.Context
	stopWork context.CancelCauseFunc
	busy     bool
	deadline time.Time
	timer    *time.Timer

	// The timer writes these too. armed says that it is set, and seen that it has already
	// fired once during the current work.
	armed, seen bool
}

// begin marks the connection busy and starts the statement's timeout, unless that has been
// done. It returns the context to work under.
func (w *watchdog) begin(timeout time.Duration) context.Context {
	if w.busy && (timeout == 0 || !w.deadline.IsZero()) {
		return w.ctx
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.busy {
		if w.ctx == nil || w.ctx.Err() != nil {
			w.ctx, w.stopWork = context.WithCancelCause(quota.With(w.conn.life, &w.conn.work))
		}
		w.busy, w.seen = true, false
		w.slow.Store(false)
	}
	if timeout > 0 {
		w.deadline = time.Now().Add(timeout)
	}
	if timeout > 0 && timeout < watchInterval {
		w.arm(timeout)
	} else if !w.armed {
		w.arm(watchInterval)
	}
	return w.ctx
}

func (w *watchdog) arm(delay time.Duration) {
	w.armed = true
	if w.timer == nil {
		w.timer = time.AfterFunc(delay, w.check)
	} else {
		w.timer.Reset(delay)
	}
}

// stopClock follows a statement that succeeded. A cancellation carries over to
// the rest of its batch, but a timeout that came too late does not.
func (w *watchdog) stopClock() {
	if w.deadline.IsZero() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadline = time.Time{}
	if errors.Is(context.Cause(w.ctx), errTimeout) {
		w.busy = false
	}
}

// idle marks the connection idle. Until the next begin, there is nothing to cancel.
func (w *watchdog) idle() {
	if w.busy {
		w.mu.Lock()
		w.busy, w.deadline = false, time.Time{}
		w.mu.Unlock()
	}
}

func (w *watchdog) stop() {
	w.idle()
	if w.timer != nil {
		w.timer.Stop()
	}
}

func (w *watchdog) cancel() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.busy {
		w.interrupt(sqlstate.ErrCancelRequest)
	}
}

func (w *watchdog) interrupt(cause error) {
	w.stopWork(cause)
	w.conn.wake()
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = false
	if !w.busy {
		return
	}
	delay := watchInterval
	if !w.deadline.IsZero() {
		if left := time.Until(w.deadline); left > 0 {
			delay = min(delay, left)
		} else {
			w.interrupt(errTimeout)
		}
	}
	if w.seen {
		w.slow.Store(true)
		if hungUp(w.conn.socket) {
			w.conn.end(errClientGone)
		}
	}
	w.seen = true
	w.arm(delay)
}

// explain replaces the error of interrupted work with the reason for the interruption.
func (w *watchdog) explain(err error) error {
	if !w.busy || w.ctx.Err() == nil {
		return err
	}
	report := sqlstate.Of(err)
	if report.Code == sqlstate.StatementCompletionUnknown {
		return err
	}
	return sqlstate.Of(context.Cause(w.ctx)).WithHint(report.Hint)
}

// hungUp reports whether the client has closed its end, without reading what
// it sent before.
func hungUp(socket net.Conn) (closed bool) {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}, 0)
			closed = ready > 0
		})
	}
	return closed || err != nil
}
