package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// retryAfter is how long a replica that failed is passed over.
const retryAfter = 2 * time.Second

// Replica is one server of a shard, and what is known of its health.
type Replica struct {
	pool    *chconn.Pool
	address string
	rank    int
	// retryAt is nil while the replica is believed to be up.
	retryAt atomic.Pointer[time.Time]
}

// Address is the replica's host and port.
func (r *Replica) Address() string { return r.address }

// Pool has the connections to this replica alone.
func (r *Replica) Pool() *chconn.Pool { return r.pool }

// Up reports whether the replica answered when it was last tried.
func (r *Replica) Up() bool { return r.retryAt.Load() == nil }

// Probe checks that the replica answers, and remembers the answer.
func (r *Replica) Probe(ctx context.Context) error {
	err := r.pool.Ping(ctx)
	r.observe(err)
	return err
}

// MarkDown makes the replica its shard's last choice for a while.
func (r *Replica) MarkDown() {
	r.retryAt.Store(new(time.Now().Add(retryAfter)))
	r.pool.Reset()
}

func (r *Replica) observe(err error) {
	switch {
	case chconn.NotSent(err):
		r.MarkDown()
	case err == nil && r.retryAt.Load() != nil:
		r.retryAt.Store(nil)
	}
}

// worthTrying reports whether the replica is up or due for another try.
func (r *Replica) worthTrying() bool {
	retryAt := r.retryAt.Load()
	return retryAt == nil || time.Now().After(*retryAt)
}

// claimTry is worthTrying, except that a replica that was down is tried by one
// caller at a time: the others need not wait for its timeout too.
func (r *Replica) claimTry() bool {
	retryAt := r.retryAt.Load()
	return retryAt == nil ||
		time.Now().After(*retryAt) && r.retryAt.CompareAndSwap(retryAt, new(time.Now().Add(retryAfter)))
}
