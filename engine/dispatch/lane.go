// Package dispatch connects jobs to servers, and watches over them while they
// wait for an answer: it interrupts those that are told to stop, and keeps a
// frozen server from holding up the work of the live ones.
package dispatch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// maxSpareLanes bounds the lanes that are kept for reuse.
const maxSpareLanes = 256

// writeGrace is how long a write that must stop gets to end by itself. A server
// answers a cancel alike whether or not the write has taken effect, and a short
// one nearly always has.
const writeGrace = time.Second

// Owner is the job on a lane.
type Owner interface {
	// Stopped returns why the job must stop, or nil.
	Stopped() error
	// Stalled is told when the lane starts and stops waiting for a frozen
	// server while other servers could take work.
	Stalled(stalled bool)
}

// Route is where a query goes: to a shard of Cluster, or else to Pool.
type Route struct {
	Pool    *chconn.Pool
	Cluster *cluster.Cluster
	cluster.Choice
	// Node is the one of Pool's nodes that has something to do with an earlier attempt, or is empty.
	// Another will do if it cannot be found, unless NeedsNode is set.
	Node      chconn.NodeID
	NeedsNode bool
	// Together says that the owner must see the writes of others that ask for the same, on Pool.
	Together bool
	// Spread says that the owner also has work for other servers, so that
	// failing is better than waiting for one that is known to be frozen.
	Spread bool
	// Text is the job's query, which decides how it is stopped.
	Text string
	// Attempt is zero for a query of our own.
	Attempt Attempt
}

// Attempt says which of its owner's tries a lane serves, for those who look on.
type Attempt struct {
	Slot          uint32
	Number, Shard int
	Started       time.Time
	LastError     string
}

// Activity is an attempt that has a lane.
type Activity struct {
	Attempt
	// Address is empty while it is connecting.
	Address string
	Node    chconn.NodeID
	chconn.Headway
}

// Activities lists an owner's attempts.
func (d *Dispatcher) Activities(owner Owner) (activities []Activity) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range d.busy {
		if l.owner != owner || l.route.Attempt.Number == 0 {
			continue
		}
		activity := Activity{Attempt: l.route.Attempt}
		if l.conn != nil {
			activity.Address, activity.Node, activity.Headway = l.conn.Address(), l.conn.KnownNode(), l.conn.Headway()
		}
		activities = append(activities, activity)
	}
	return activities
}

// Owners lists the owner of each lane that is in use.
func (d *Dispatcher) Owners() []Owner {
	d.mu.Lock()
	defer d.mu.Unlock()
	owners := make([]Owner, len(d.busy))
	for i, l := range d.busy {
		owners[i] = l.owner
	}
	return owners
}

// Dispatcher hands out lanes. It has no goroutine while all are free. It is
// safe for concurrent use.
type Dispatcher struct {
	patience time.Duration
	ctx      context.Context
	cancel   context.CancelFunc
	probes   sync.WaitGroup

	mu      sync.Mutex // also guards the lanes
	busy    []*Lane
	spare   []*Lane
	watched map[*chconn.Pool]*server
	timer   *time.Timer
	ticking bool
	tick    int64
}

// New returns a dispatcher that gives up on a query once its server has
// answered nobody for as long as patience.
func New(patience time.Duration) *Dispatcher {
	d := &Dispatcher{patience: patience, watched: map[*chconn.Pool]*server{}}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	return d
}

// Close ends the watch. No lane may be in use.
func (d *Dispatcher) Close() {
	d.mu.Lock()
	d.cancel()
	if d.timer != nil {
		d.timer.Stop()
	}
	d.mu.Unlock()
	d.probes.Wait()
}

// Lane is the use of one connection for one query.
type Lane struct {
	dispatcher *Dispatcher
	// ctx bounds connecting. It is reused until it is cancelled.
	ctx    context.Context
	cancel context.CancelCauseFunc

	index      int // in busy
	owner      Owner
	route      Route
	since      int64  // the tick at which it began, or last heard something
	received   uint64 // by conn, when last looked at
	shielded   bool
	stalled    bool
	conn       *chconn.Conn
	replica    *cluster.Replica
	graceTimer *time.Timer // interrupts a write after writeGrace
}

// Conn is the lane's connection. Queries on it need no context that can end.
func (l *Lane) Conn() *chconn.Conn { return l.conn }

var errFrozen = errors.New("it has stopped answering")

// Connect returns a lane to the route's first server that takes a connection.
// The address is that server's, or with an error the one to blame.
func (d *Dispatcher) Connect(
	owner Owner, route Route, database string, purpose chconn.Purpose,
) (_ *Lane, address string, err error) {
	l, frozen := d.acquire(owner, route)
	// From here on, an owner that is stopped is also interrupted.
	if err = owner.Stopped(); err == nil && frozen != "" {
		address, err = frozen, &chconn.Error{Address: frozen, Err: errFrozen}
	}
	var conn *chconn.Conn
	var replica *cluster.Replica
	switch {
	case err != nil:
	case route.Cluster != nil:
		if conn, replica, err = route.Cluster.Connect(l.ctx, route.Choice, database, purpose); replica != nil {
			address = replica.Address()
		}
	default:
		if conn, err = route.connectPool(l.ctx, database, purpose); err != nil {
			address = route.Pool.Endpoint().Address
		}
	}
	if err == nil {
		d.mu.Lock()
		l.conn, l.replica, address, err = conn, replica, conn.Address(), context.Cause(l.ctx)
		l.received = conn.Received()
		d.mu.Unlock()
	}
	if err != nil {
		l.Release()
		return nil, address, err
	}
	return l, address, nil
}

func (r *Route) connectPool(ctx context.Context, database string, purpose chconn.Purpose) (*chconn.Conn, error) {
	switch {
	case r.Node != "" && r.NeedsNode:
		return r.Pool.GetOn(ctx, database, purpose, r.Node)
	case r.Node != "":
		conn, _, err := r.Pool.GetNear(ctx, database, purpose, r.Node)
		return conn, err
	case r.Together:
		return r.Pool.GetTogether(ctx, database, purpose)
	}
	return r.Pool.Get(ctx, database, purpose)
}

// acquire also returns the address of a frozen server that the route had better not wait for.
func (d *Dispatcher) acquire(owner Owner, route Route) (l *Lane, frozen string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.spare) - 1; last >= 0 {
		l, d.spare = d.spare[last], d.spare[:last]
	} else {
		l = &Lane{dispatcher: d}
		l.ctx, l.cancel = context.WithCancelCause(context.Background())
	}
	l.index, l.owner, l.route, l.since = len(d.busy), owner, route, d.tick
	d.busy = append(d.busy, l)
	d.startTicking()
	if route.Spread && len(d.watched) > 0 {
		replicas := route.Cluster.Candidates(route.Choice)
		if !slices.ContainsFunc(replicas, func(r *cluster.Replica) bool { return d.health(r.Pool()) != silent }) {
			frozen = replicas[0].Address()
		}
	}
	return l, frozen
}

// Release gives back the lane and its connection.
func (l *Lane) Release() {
	d := l.dispatcher
	d.mu.Lock()
	conn := l.conn
	if conn != nil && len(d.watched) > 0 && !conn.Closed() {
		d.heardFrom(l.Pool())
	}
	l.setStalled(false)
	l.shielded = false
	if l.graceTimer != nil {
		l.graceTimer.Stop()
	}
	last := len(d.busy) - 1
	d.busy[l.index], d.busy[last].index = d.busy[last], l.index
	d.busy[last], d.busy = nil, d.busy[:last]
	l.owner, l.route, l.conn, l.replica, l.graceTimer = nil, Route{}, nil, nil, nil
	if l.ctx.Err() == nil && len(d.spare) < maxSpareLanes {
		d.spare = append(d.spare, l)
	}
	d.mu.Unlock()
	if conn != nil {
		conn.Release()
	}
}

// Pool is where the lane's connection came from.
func (l *Lane) Pool() *chconn.Pool {
	if l.replica != nil {
		return l.replica.Pool()
	}
	return l.route.Pool
}

func (l *Lane) setStalled(stalled bool) {
	if l.stalled != stalled {
		l.stalled = stalled
		l.owner.Stalled(stalled)
	}
}

// Shield keeps the lane from being interrupted for its owner from now on. It fails if the owner must stop already.
func (l *Lane) Shield() error {
	l.dispatcher.mu.Lock()
	defer l.dispatcher.mu.Unlock()
	cause := l.owner.Stopped()
	l.shielded = cause == nil
	return cause
}

// InterruptReads cancels the queries of some owners, except for their writes.
func (d *Dispatcher) InterruptReads(chosen func(Owner) bool, cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range d.busy {
		switch {
		case !chosen(l.owner):
		case l.conn == nil:
			l.cancel(cause)
		case l.isRead():
			l.conn.Interrupt(cause)
		}
	}
}

func (l *Lane) isRead() bool {
	return l.route.Text == "" || sqlkind.IsRead(l.route.Text, sqllex.ClickHouse)
}

// InterruptStopped cancels the queries of the owners that must stop.
func (d *Dispatcher) InterruptStopped() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range d.busy {
		switch cause := l.owner.Stopped(); {
		case cause == nil, l.graceTimer != nil, l.shielded:
		case l.conn == nil:
			l.cancel(cause)
		case l.isRead():
			l.conn.Interrupt(cause)
		default:
			l.interruptLater(cause)
		}
	}
}

func (l *Lane) interruptLater(cause error) {
	var timer *time.Timer
	timer = time.AfterFunc(writeGrace, func() {
		l.dispatcher.mu.Lock()
		defer l.dispatcher.mu.Unlock()
		if l.graceTimer == timer {
			l.conn.Interrupt(cause)
		}
	})
	l.graceTimer = timer
}
