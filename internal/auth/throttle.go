// Package auth is the rules that every way of logging in shares, whatever its protocol.
package auth

import (
	"context"
	"crypto/sha256"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const (
	// freeFailures is how often a name may fail from a host before it waits,
	// and freeNames how many names may fail from a host before any new one does.
	freeFailures = 3
	freeNames    = 20
	// The gap between answers doubles with each further failure.
	firstGap = 100 * time.Millisecond
	lastGap  = 3200 * time.Millisecond
	// maxWait is the longest queue of answers. Attempts beyond it are refused.
	maxWait = 10 * time.Second
	// failureMemory is how long failures count after the last one.
	failureMemory   = 10 * time.Minute
	throttleEntries = 20_000
)

var errTooManyFailures = sqlstate.Errorf(sqlstate.TooManyConnections, "too many failed logins; try again later")

// attempt is who is logging in from where.
type attempt struct {
	host netip.Prefix
	name [sha256.Size]byte
}

func newAttempt(host netip.Addr, user string) attempt {
	// One IPv6 host has a whole /64 to choose addresses from.
	prefix, _ := host.Prefix(min(host.BitLen(), 64))
	return attempt{host: prefix, name: sha256.Sum256([]byte(user))}
}

type failures struct {
	count int
	last  time.Time
	// next is the earliest time for another answer.
	next time.Time
}

// Throttle slows the guessing of passwords. After repeated failures, answers
// go out one at a time and the right password waits like a wrong one, so
// neither many connections nor hanging up early gains anything. Other hosts,
// and other names that have logged in from the same host, never wait.
type Throttle struct {
	mu    sync.Mutex
	names *simplelru.LRU[attempt, *failures]
	hosts *simplelru.LRU[netip.Prefix, *failures]
}

// NewThrottle returns a Throttle that knows of no failures.
func NewThrottle() *Throttle {
	names, _ := simplelru.NewLRU[attempt, *failures](throttleEntries, nil)
	hosts, _ := simplelru.NewLRU[netip.Prefix, *failures](throttleEntries, nil)
	return &Throttle{names: names, hosts: hosts}
}

// Answer takes the outcome of checking a password. It returns what the client
// is to be told, when it may be told. Every refusal reads the same.
func (t *Throttle) Answer(
	ctx context.Context, client netip.AddrPort, user string, outcome error, log *zerolog.Logger,
) error {
	refused := outcome != nil && sqlstate.Of(outcome).Code == sqlstate.InvalidPassword
	if refused {
		log.Warn().Str("user", user).Stringer("client", client).Msg("password authentication failed")
		outcome = sqlstate.Errorf(sqlstate.InvalidPassword, `password authentication failed for user "%s"`, user)
	}
	who := newAttempt(client.Addr(), user)
	if err := t.wait(ctx, who, refused); err != nil {
		return err
	}
	if outcome == nil {
		t.succeeded(who)
	}
	return outcome
}

// wait counts an attempt, and returns when it may be answered.
func (t *Throttle) wait(ctx context.Context, who attempt, failed bool) error {
	delay := t.schedule(who, failed, time.Now())
	if delay > maxWait {
		return errTooManyFailures
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (t *Throttle) schedule(who attempt, failed bool, now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	name, seen := t.names.Get(who)
	if !seen {
		name = &failures{}
	}
	if seen && name.count == 0 && !failed {
		return 0
	}
	host, ok := t.hosts.Get(who.host)
	if !ok {
		host = &failures{}
	}
	delay := name.reserve(now, freeFailures)
	if !seen {
		delay = max(delay, host.reserve(now, freeNames))
	}
	// An attempt that is turned away learns nothing, so it is not counted. Counting it
	// would let a flood evict other entries.
	if failed && delay <= maxWait {
		name.add(now)
		t.names.Add(who, name)
		if !seen {
			host.add(now)
			t.hosts.Add(who.host, host)
		}
	}
	return delay
}

func (t *Throttle) succeeded(who attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.names.Add(who, &failures{})
}

func (f *failures) add(now time.Time) { f.count, f.last = f.count+1, now }

// reserve takes the next turn to be answered, and says how far off it is.
func (f *failures) reserve(now time.Time, free int) time.Duration {
	if now.Sub(f.last) > failureMemory {
		f.count = 0
	}
	if f.count < free {
		return 0
	}
	delay := max(f.next.Sub(now), 0) + min(firstGap<<min(f.count-free, 16), lastGap)
	if delay <= maxWait {
		f.next = now.Add(delay)
	}
	return delay
}
