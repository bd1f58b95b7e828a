package quota

import (
	"context"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const (
	// step is what a claim draws at a time. It has the first without asking, so that a small query always runs.
	step = 64 << 10
	// patience is how long a claim waits in all for others to give memory back. One that holds more waits up to
	// three times as long, so that of several which need each other's memory, the furthest gets it.
	patience = time.Second
)

// Claim is the memory that one piece of work holds, by its own estimate. One goroutine at a time may use it,
// and must Release it. The zero Claim and the nil one have no limit.
type Claim struct {
	pool *Pool
	user string
	// held is what the work has said, and drawn what the pool has given for that.
	held, drawn int64
	waited      time.Duration
}

// Claim returns an empty claim of a user's. A nil pool has no limit.
func (p *Pool) Claim(user string) Claim { return Claim{pool: p, user: user} }

type contextKey struct{}

// With returns a context for the work that holds a claim.
func With(ctx context.Context, c *Claim) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

// Of returns the claim of the statement that ctx belongs to, or nil. It is released when that statement returns,
// and only the statement's goroutine may use it. Other work takes [Claim.Another].
func Of(ctx context.Context) *Claim {
	c, _ := ctx.Value(contextKey{}).(*Claim)
	return c
}

// Another returns an empty claim of the same user's. Any goroutine may call it.
func (c *Claim) Another() Claim {
	if c == nil {
		return Claim{}
	}
	return c.pool.Claim(c.user)
}

// Held is the number of bytes that have been taken and not given back.
func (c *Claim) Held() int64 {
	if c == nil {
		return 0
	}
	return c.held
}

// IsLarge reports whether the claim has had to draw on its pool.
func (c *Claim) IsLarge() bool { return c.drawn > 0 }

// Take adds bytes to the claim, before they are allocated. It waits a moment for them, and fails with 53200.
func (c *Claim) Take(ctx context.Context, bytes int64) error {
	if c == nil {
		return nil
	}
	if missing := needed(c.held+bytes) - c.drawn; missing > 0 && c.pool != nil {
		if err := c.draw(ctx, missing); err != nil {
			return err
		}
	}
	c.held += bytes
	return nil
}

// needed is what the pool must have given for a claim to hold so much.
func needed(held int64) int64 { return max(held-1, 0) / step * step }

func (c *Claim) draw(ctx context.Context, bytes int64) error {
	total := c.drawn + bytes
	if total > c.pool.share() {
		c.pool.refusals.Add(1)
		return sqlstate.Errorf(sqlstate.OutOfMemory,
			"out of memory: the statement needs more than the %d MiB that one user may take", c.pool.share()>>20).
			WithHint("Make the statement or its values smaller, or raise limits.memory.")
	}
	for {
		freed := c.pool.takeOrWatch(c.user, bytes, total)
		if freed == nil {
			c.drawn = total
			return nil
		}
		if err := c.await(ctx, freed); err != nil {
			return err
		}
	}
}

func (c *Claim) await(ctx context.Context, freed <-chan struct{}) error {
	began, progress := time.Now(), float64(c.drawn)/float64(c.pool.share())
	left := time.Duration((1+2*progress)*float64(patience)) - c.waited
	select {
	case <-freed:
		c.waited += time.Since(began)
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(left):
		c.pool.refusals.Add(1)
		return errTaken
	}
}

// errTaken refuses work that would fit if less else were going on.
var errTaken = sqlstate.Errorf(sqlstate.OutOfMemory,
	"out of memory: other statements, cursors and queued jobs have taken what this user may use").
	WithHint("Try again when they have finished, or raise limits.memory.")

// Reach makes the claim hold at least so much.
func (c *Claim) Reach(ctx context.Context, bytes int64) error {
	return c.Take(ctx, max(bytes-c.Held(), 0))
}

// ReachSpare is Reach for what only saves time: it never waits, and leaves most of the pool to others.
func (c *Claim) ReachSpare(bytes int64) bool {
	if missing := bytes - c.drawn; missing > 0 && c.pool != nil {
		if !c.pool.TakeSpare(c.user, missing) {
			return false
		}
		c.drawn = bytes
	}
	c.held = max(c.held, bytes)
	return true
}

// Keep gives back all but so many bytes.
func (c *Claim) Keep(bytes int64) {
	if c == nil || bytes > c.held {
		return
	}
	c.held = bytes
	if surplus := c.drawn - needed(bytes); surplus > 0 {
		c.drawn -= surplus
		c.pool.Give(c.user, surplus)
	}
}

// Split moves bytes that have been taken to a new claim, for work that goes on by itself.
func (c *Claim) Split(bytes int64) Claim {
	part := c.Another()
	if c != nil {
		c.held -= bytes
		part.held, part.drawn = bytes, c.drawn-min(c.drawn, needed(c.held))
		c.drawn -= part.drawn
	}
	return part
}

// Give returns bytes that have been taken.
func (c *Claim) Give(bytes int64) { c.Keep(c.Held() - bytes) }

// Release gives everything back. The claim can be used again.
func (c *Claim) Release() {
	if c != nil {
		c.Keep(0)
		c.waited = 0
	}
}
