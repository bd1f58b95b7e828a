package chconn

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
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
	// searchFailedAt is when Find last gave up, and together the node of GetTogether.
	searchFailedAt atomic.Pointer[time.Time]
	together       atomic.Pointer[NodeID]

	mu           sync.Mutex
	idle         []*Conn // the longest idle first
	busy, peak   int
	reaper       *time.Timer // set while there are idle connections
	generation   uint64
	closed       bool
	profile      *profile
	profileAt    time.Time
	offersChunks bool
	// loginAt is when the password last worked, and is zero once it has not. usedSince says that
	// an older connection has been handed out since.
	loginAt   time.Time
	usedSince bool
}

// NewPool returns an empty pool.
func NewPool(endpoint Endpoint) *Pool { return &Pool{endpoint: endpoint} }

// Endpoint is where the pool connects to.
func (p *Pool) Endpoint() Endpoint { return p.endpoint }

var errPoolClosed = errors.New("its connections have been shut down")

// Get returns a live connection, which the caller must Release. An empty
// database is the endpoint's.
func (p *Pool) Get(ctx context.Context, database string, purpose Purpose) (*Conn, error) {
	to := p.routeTo(database, purpose)
	if c := p.reuse(ctx, to); c != nil {
		return c, nil
	}
	return p.open(ctx, to, 0)
}

func (p *Pool) routeTo(database string, purpose Purpose) route {
	return route{cmp.Or(database, p.endpoint.Database), purpose}
}

// reuse returns nil if a connection has to be opened.
func (p *Pool) reuse(ctx context.Context, to route) *Conn {
	for {
		c, isTrusted := p.takeIdle(to)
		if c == nil || isTrusted && c.alive(ctx) {
			return c
		}
		c.Close()
		if !isTrusted {
			return nil // the new connection's login checks the password
		}
	}
}

// open makes a connection, trying the endpoint's first addresses last if some are to be skipped.
func (p *Pool) open(ctx context.Context, to route, skipped int) (*Conn, error) {
	p.mu.Lock()
	closed, generation, known := p.closed, p.generation, p.profile
	if time.Since(p.profileAt) > profileLifetime {
		known = nil
	}
	how := dialer{endpoint: &p.endpoint, to: to, skipped: skipped, offersChunks: p.offersChunks}
	p.mu.Unlock()
	if closed {
		return nil, &Error{Address: p.endpoint.Address, Err: errPoolClosed}
	}
	c, err := how.open(ctx, known)
	p.noteLogin(err)
	if err != nil {
		return nil, err
	}
	c.generation, c.opened = generation, time.Now()

	p.mu.Lock()
	defer p.mu.Unlock()
	if c.profile != known && c.profile.settings != nil {
		p.profile, p.profileAt = c.profile, time.Now()
	}
	p.offersChunks = c.offersChunks
	p.lend(c)
	return c, nil
}

// Probe is the function Probe for the pool's endpoint, and counts as its last login.
func (p *Pool) Probe(ctx context.Context) (Server, error) {
	server, err := Probe(ctx, p.endpoint)
	p.noteLogin(err)
	return server, err
}

func (p *Pool) noteLogin(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.loginAt, p.usedSince = time.Now(), false
	} else if RefusesLogin(err) {
		p.loginAt = time.Time{}
	}
}

// LastLogin is when the password last worked, or zero if it has failed since. used says that
// a connection has been handed out again since then.
func (p *Pool) LastLogin() (at time.Time, used bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.loginAt, p.usedSince
}

// Ping checks that the server answers. It keeps to an open connection, since a login
// shows in session_log and may cost a call to an LDAP server.
func (p *Pool) Ping(ctx context.Context) error {
	p.mu.Lock()
	var c *Conn
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
		p.lend(c)
	}
	p.mu.Unlock()
	if c != nil {
		err := c.Ping(ctx)
		c.Release()
		if err == nil || ctx.Err() != nil || errors.Is(err, errDialTimeout) || errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	c, err := p.open(ctx, p.routeTo("", Internal), 0)
	if err == nil {
		c.Release()
	}
	return err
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

// takeIdle also reports whether the password has worked lately enough for the connection to be used.
func (p *Pool) takeIdle(to route) (c *Conn, isTrusted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := len(p.idle) - 1; i >= 0; i-- {
		if c := p.idle[i]; c.route == to {
			p.idle, p.usedSince = slices.Delete(p.idle, i, i+1), true
			p.lend(c)
			return c, p.endpoint.LoginTrust == 0 || time.Since(p.loginAt) < p.endpoint.LoginTrust
		}
	}
	return nil, false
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
	return c.QueryAndRelease(ctx, q)
}

// Each is Conn.Each on a connection of the pool.
func (p *Pool) Each(ctx context.Context, q Query, visit func(*chblock.Block) error) error {
	c, err := p.Get(ctx, q.Database, q.Purpose)
	if err != nil {
		return err
	}
	defer c.Release()
	return c.Each(ctx, q, visit)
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
