// Package postgres keeps a store in a PostgreSQL that several proxies share, and
// decides which of them may write to it.
//
// That is the holder of a lease, which runs on PostgreSQL's clock. Whoever takes
// the lease raises a fencing number, and a commit under an older one changes
// nothing. So the lease only says when to take over: safety does not rest on time.
package postgres

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/pg/pgurl"
)

// DefaultLease is how long a leader that has fallen silent keeps the others waiting.
const DefaultLease = 5 * time.Second

// minPatience leaves a busy machine time to log in, however short the lease.
const minPatience = 2 * time.Second

// Leader is where a proxy is found.
type Leader struct {
	// Address is for PostgreSQL clients.
	Address string
	// Console is the URL of its web console, if it has one.
	Console string
}

// Options say where the state is, and who asks.
type Options struct {
	URL string
	// Lease is DefaultLease if it is zero.
	Lease time.Duration
	Self  Leader
	// Yields lets the other proxies go first for the length of a lease.
	Yields bool
	Log    zerolog.Logger
}

// State is one proxy's use of the shared state. It begins as a standby, and can lead once.
// It is a [store.Backend], and safe for concurrent use.
type State struct {
	options Options
	// The lease has a connection of its own, so that nothing holds up its renewal.
	leaser, writer, reader link

	// life ends when the lease is lost for good, or at Close.
	life    context.Context
	endLife context.CancelFunc
	renewer sync.WaitGroup
	resign  sync.Once
	// fence is 0 until the lease has been taken.
	fence atomic.Int64
	// heldFor is the time after opened up to which this proxy acts as the leader.
	heldFor atomic.Int64
	opened  time.Time
	isUp    atomic.Bool
	leader  atomic.Pointer[Leader]

	// yieldsUntil belongs to whoever calls Look.
	yieldsUntil time.Time
	// sent and made number the last commit that was tried, and the last that is known to have succeeded.
	sent, made int64

	mu sync.Mutex
	// tenure ends when the lease lapses, and is replaced if that is renewed after all.
	tenure    context.Context
	endTenure context.CancelFunc
	lapse     *time.Timer
}

// Open connects to nothing yet.
func Open(options Options) (*State, error) {
	config, err := pgurl.Parse(options.URL)
	if err != nil {
		return nil, err
	}
	config.DialFunc = (&net.Dialer{Timeout: config.ConnectTimeout, KeepAlive: keepAlive}).DialContext
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "clickrunner")
	options.Lease = cmp.Or(options.Lease, DefaultLease)
	s := &State{options: options, opened: time.Now()}
	for _, l := range []*link{&s.leaser, &s.writer, &s.reader} {
		l.config, l.patience = config, max(options.Lease*2/5, minPatience)
	}
	s.life, s.endLife = context.WithCancel(context.Background())
	s.tenure, s.endTenure = context.WithCancel(s.life)
	if options.Yields {
		s.yieldsUntil = time.Now().Add(options.Lease)
	}
	return s, nil
}

// Close implements [store.Backend]. It gives up the lease.
func (s *State) Close() error {
	s.Resign()
	for _, l := range []*link{&s.leaser, &s.writer, &s.reader} {
		l.close()
	}
	return nil
}
