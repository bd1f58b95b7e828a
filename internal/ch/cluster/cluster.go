// Package cluster chooses the server of a cluster that a query goes to.
package cluster

import (
	"context"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync/atomic"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// Cluster is a list of shards, each a list of replicas, with their
// connections. Shards are counted from 0. It is safe for concurrent use.
type Cluster struct {
	name      string
	balancing Balancing
	shards    []shard
}

type shard struct {
	replicas []*Replica
	turn     atomic.Uint64
}

// New connects to nothing yet. It needs a shard, and every shard a replica.
func New(name string, shards [][]chconn.Endpoint, balancing Balancing) *Cluster {
	localHost, _ := os.Hostname() // without one, all replicas are equally near
	c := &Cluster{name: name, balancing: balancing, shards: make([]shard, len(shards))}
	for i, endpoints := range shards {
		for j, endpoint := range endpoints {
			if len(endpoints) > 1 {
				endpoint = endpoint.WithoutSleep()
			}
			host, _, _ := net.SplitHostPort(endpoint.Address)
			c.shards[i].replicas = append(c.shards[i].replicas, &Replica{
				pool:    chconn.NewPool(endpoint),
				address: endpoint.Address,
				rank:    balancing.rank(j, host, localHost),
			})
		}
	}
	return c
}

// Name is the cluster's name in the configuration.
func (c *Cluster) Name() string { return c.name }

// Shards counts the shards.
func (c *Cluster) Shards() int { return len(c.shards) }

// Replicas returns a shard's replicas, which the caller must not change.
func (c *Cluster) Replicas(shard int) []*Replica { return c.shards[shard].replicas }

// Alive reports whether a shard has a replica that has not just failed.
func (c *Cluster) Alive(shard int) bool {
	return slices.ContainsFunc(c.shards[shard].replicas, (*Replica).worthTrying)
}

// RandomShard picks among the shards that are alive, or else among all.
func (c *Cluster) RandomShard() int {
	picked, alive := rand.IntN(len(c.shards)), 0
	for shard := range c.shards {
		if c.Alive(shard) {
			alive++
			if rand.IntN(alive) == 0 {
				picked = shard
			}
		}
	}
	return picked
}

// Choice is the replicas of one shard that a query may go to.
type Choice struct {
	Shard int
	// Among is nil for all of the shard's replicas.
	Among []*Replica
	// Prefer is the address of a replica that is passed over only if it cannot be reached, or empty.
	Prefer string
}

// Candidates returns the replicas of a choice, which the caller must not change.
func (c *Cluster) Candidates(choice Choice) []*Replica {
	if choice.Among != nil {
		return choice.Among
	}
	return c.Replicas(choice.Shard)
}

// Connect returns a connection, to be released, to the first of the chosen
// replicas that gives one. Those that failed lately are tried last. With an
// error, the replica is the one that it came from.
func (c *Cluster) Connect(
	ctx context.Context, choice Choice, database string, purpose chconn.Purpose,
) (*chconn.Conn, *Replica, error) {
	var (
		room    [8]*Replica
		culprit *Replica
		failure error
	)
	replicas := c.shards[choice.Shard].order(room[:0], c.balancing)
	if choice.Among != nil {
		replicas = slices.DeleteFunc(replicas, func(r *Replica) bool { return !slices.Contains(choice.Among, r) })
	}
	if at := slices.IndexFunc(replicas, func(r *Replica) bool { return r.address == choice.Prefer }); at > 0 {
		replicas[0], replicas[at] = replicas[at], replicas[0]
	}
	for i, firstPass := 0, len(replicas); i < len(replicas); i++ {
		replica := replicas[i]
		isPreferred := replica.address == choice.Prefer
		if i < firstPass && firstPass > 1 && !isPreferred && !replica.claimTry() {
			replicas = append(replicas, replica)
			continue
		}
		conn, err := replica.pool.Get(ctx, database, purpose)
		replica.observe(err)
		if err == nil || ctx.Err() != nil || isPreferred && !chconn.NotSent(err) {
			return conn, replica, err
		}
		// A server's refusal says more than another's silence.
		if failure == nil || chconn.NotSent(failure) {
			culprit, failure = replica, err
		}
	}
	return nil, culprit, failure
}

// CloseIdle closes the connections that are not in use.
func (c *Cluster) CloseIdle() { c.eachPool((*chconn.Pool).CloseIdle) }

// Close closes the idle connections, and the others as they are released.
func (c *Cluster) Close() { c.eachPool((*chconn.Pool).Close) }

func (c *Cluster) eachPool(visit func(*chconn.Pool)) {
	for i := range c.shards {
		for _, replica := range c.shards[i].replicas {
			visit(replica.pool)
		}
	}
}
