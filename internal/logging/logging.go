// Package logging makes the program's logger.
package logging

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"
	"golang.org/x/term"
)

const (
	// A message is written at most burst times in a window.
	burst  = 20
	window = 10 * time.Second
	// maxMessages bounds how many different messages are counted at a time.
	maxMessages = 1024
)

// IsTerminal reports whether a person is reading out.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// New returns a logger that writes text or else JSON lines, and that drops a message which
// keeps repeating. Debug messages are never dropped.
func New(out io.Writer, text bool) zerolog.Logger {
	if text {
		out = zerolog.ConsoleWriter{Out: out, TimeFormat: "15:04:05.000", NoColor: !IsTerminal(out)}
	}
	counts, _ := lru.New[string, *count](maxMessages) // The size is valid.
	return zerolog.New(out).Hook(&repeats{counts: counts})
}

type unlimitedKey struct{}

var unlimited = context.WithValue(context.Background(), unlimitedKey{}, true)

// Unlimited marks an event that is written however often its message repeats.
func Unlimited(event *zerolog.Event) *zerolog.Event { return event.Ctx(unlimited) }

// repeats limits each message, and stamps the events that pass.
type repeats struct {
	mu     sync.Mutex
	counts *lru.Cache[string, *count]
}

type count struct {
	since           time.Time
	written, hidden int
}

func (r *repeats) Run(event *zerolog.Event, level zerolog.Level, message string) {
	now := time.Now()
	if level > zerolog.DebugLevel && event.GetCtx() != unlimited {
		hidden, pass := r.admit(message, now)
		if !pass {
			event.Discard()
			return
		}
		if hidden > 0 {
			event.Int("suppressed", hidden)
		}
	}
	event.Str(zerolog.TimestampFieldName, now.Format("2006-01-02T15:04:05.000Z07:00"))
}

// admit counts a message. If it passes, hidden says how many before it did not.
func (r *repeats) admit(message string, now time.Time) (hidden int, pass bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, ok := r.counts.Get(message)
	switch {
	case !ok:
		r.counts.Add(message, &count{since: now, written: 1})
	case now.Sub(seen.since) >= window:
		hidden = seen.hidden
		*seen = count{since: now, written: 1}
	case seen.written < burst:
		seen.written++
	default:
		seen.hidden++
		return 0, false
	}
	return hidden, true
}
