package chconn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
)

const (
	idleTimeout = 20 * time.Second
	// spareIdle is how many more connections a pool keeps than it has used at
	// once, for callers that move between databases.
	spareIdle = 32
	// trustedIdle is how long an idle connection is assumed to be alive, without checking
	// its socket.
	trustedIdle = time.Millisecond
	// profileLifetime is how long new connections reuse the last answer about the user's settings.
	profileLifetime = 3 * time.Second
)

// route is what a connection is fixed to at its handshake.
type route struct {
	database string
	purpose  Purpose
}

// Pool keeps an endpoint's idle connections, by database and purpose. It makes
// them on demand, and closes those that stay idle. It is safe for concurrent use.
type Pool struct {
	endpoint Endpoint

	mu         sync.Mutex
	idle       []*Conn // the longest idle first
	busy, peak int
	reaper     *time.Timer // set while there are idle connections
	generation uint64
	closed     bool
	profile    *profile
	profileAt  time.Time
}

// NewPool returns an empty pool.
func NewPool(endpoint Endpoint) *Pool { return &Pool{endpoint: endpoint} }

// Endpoint is where the pool connects to.
func (p *Pool) Endpoint() Endpoint { return p.endpoint }

var errPoolClosed = errors.New("its connections have been shut down")

// Get returns a live connection, which the caller must Release. An empty
// database is the endpoint's.
func (p *Pool) Get(ctx context.Context, database string, purpose Purpose) (*Conn, error) {
	to := route{cmp.Or(database, p.endpoint.Database), purpose}
	for c := p.takeIdle(to); c != nil; c = p.takeIdle(to) {
		if c.alive(ctx) {
			return c, nil
		}
		c.Close()
	}

	p.mu.Lock()
	closed, generation, known := p.closed, p.generation, p.profile
	if time.Since(p.profileAt) > profileLifetime {
		known = nil
	}
	p.mu.Unlock()
	if closed {
		return nil, &Error{Address: p.endpoint.Address, Err: errPoolClosed}
	}
	c, err := dialWithProfile(ctx, &p.endpoint, to, known)
	if err != nil {
		return nil, err
	}
	c.generation, c.opened = generation, time.Now()

	p.mu.Lock()
	defer p.mu.Unlock()
	if c.profile != known && c.profile.settings != nil {
		p.profile, p.profileAt = c.profile, time.Now()
	}
	p.lend(c)
	return c, nil
}

func (c *Conn) alive(ctx context.Context) bool {
	if lifetime := c.endpoint.Lifetime; lifetime > 0 && time.Since(c.opened) > lifetime {
		return false
	}
	if c.needsPing {
		return c.Ping(ctx) == nil
	}
	return time.Since(c.idleSince) < trustedIdle || !c.link.readable()
}

func (p *Pool) takeIdle(to route) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := len(p.idle) - 1; i >= 0; i-- {
		if c := p.idle[i]; c.route == to {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.lend(c)
			return c
		}
	}
	return nil
}

func (p *Pool) lend(c *Conn) {
	c.pool = p
	p.busy++
	p.peak = max(p.peak, p.busy)
}

func (p *Pool) put(c *Conn) {
	c.cancel()
	c.link.clearInterrupt()
	c.trim()
	c.pool, c.idleSince = nil, time.Now()

	p.mu.Lock()
	p.busy--
	surplus := c
	if !c.closed && !c.hasState && !p.closed && c.generation == p.generation {
		p.idle, surplus = append(p.idle, c), nil
		if len(p.idle) > p.peak+spareIdle {
			surplus = p.idle[0]
			p.idle = slices.Delete(p.idle, 0, 1)
		}
		if p.reaper == nil {
			p.reaper = time.AfterFunc(idleTimeout, p.reap)
		}
	}
	p.mu.Unlock()
	if surplus != nil {
		surplus.hangUp()
	}
}

func (p *Pool) reap() {
	p.closeIdle(func(c *Conn) bool { return time.Since(c.idleSince) >= idleTimeout })
}

// closeIdle closes the longest idle connections for as long as they match.
func (p *Pool) closeIdle(matches func(*Conn) bool) {
	p.mu.Lock()
	count := 0
	for count < len(p.idle) && matches(p.idle[count]) {
		count++
	}
	unwanted := slices.Clone(p.idle[:count])
	p.idle, p.peak = slices.Delete(p.idle, 0, count), p.busy+len(p.idle)-count
	switch {
	case p.reaper == nil:
	case len(p.idle) > 0:
		p.reaper.Reset(idleTimeout - time.Since(p.idle[0].idleSince))
	default:
		p.reaper.Stop()
		p.reaper, p.profile = nil, nil
	}
	p.mu.Unlock()
	for _, c := range unwanted {
		c.hangUp()
	}
}

// CloseIdle closes the connections that are not in use.
func (p *Pool) CloseIdle() { p.closeIdle(func(*Conn) bool { return true }) }

// Reset makes sure that no connection open now is handed out again.
func (p *Pool) Reset() {
	p.mu.Lock()
	p.generation++
	p.profile = nil
	p.mu.Unlock()
	p.CloseIdle()
}

// Close closes the idle connections, and the others as they are released.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.CloseIdle()
}

// Exec is Conn.Exec on a connection of the pool.
func (p *Pool) Exec(ctx context.Context, q Query) (Progress, error) {
	c, err := p.Get(ctx, q.Database, q.Purpose)
	if err != nil {
		return Progress{}, err
	}
	defer c.Release()
	return c.Exec(ctx, q)
}

// Query is Conn.Query on a connection that is released when the stream ends.
func (p *Pool) Query(ctx context.Context, q Query) (*Stream, error) {
	c, err := p.Get(ctx, q.Database, q.Purpose)
	if err != nil {
		return nil, err
	}
	stream, err := c.Query(ctx, q)
	if err == nil && stream.conn != nil {
		stream.pooled = true
	} else {
		c.Release()
	}
	return stream, err
}

// Each runs a query and calls visit for every block of its rows.
func (p *Pool) Each(ctx context.Context, q Query, visit func(*chblock.Block) error) error {
	stream, err := p.Query(ctx, q)
	if err != nil {
		return err
	}
	return stream.Each(ctx, visit)
}

// Insert is Conn.Insert on a connection that is released when the INSERT ends.
func (p *Pool) Insert(ctx context.Context, q Query) (*Insert, error) {
	c, err := p.Get(ctx, q.Database, q.Purpose)
	if err != nil {
		return nil, err
	}
	insert, err := c.Insert(ctx, q)
	if err != nil {
		c.Release()
		return nil, err
	}
	insert.stream.pooled = true
	return insert, nil
}

// Connections counts the pool's open connections, without the driver's that Select adds to them.
func (p *Pool) Connections() (busy, idle int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.busy, len(p.idle)
}
