package engine

import (
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// part is a job's work on one shard.
type part struct {
	// slot tells it from the job's other parts, also through retries. It is the
	// number that its shard first had, or 0 unless the job runs on all shards.
	slot uint16
	// shard counts from 1. It is 0 for the home server, and where each attempt picks one.
	shard    uint16
	attempts uint16
	// status is zero until the part has its outcome.
	status history.Status
	// server, if set, is an address of the shard. It counts for more than the number, which a reload can change.
	server  string
	err     error
	trouble *trouble
}

// trouble is what a part needs only if one try is not enough.
type trouble struct {
	last      store.Sending
	notBefore time.Time
	// stuckSince is when the part began to be postponed, and postponed how often it has been.
	stuckSince time.Time
	postponed  int
	// recoveries counts the attempts that do not count against max_retries.
	recoveries uint16
	// gate is where it waits. The runner's mu guards it.
	gate *gate
}

func (p *part) troubled() *trouble {
	if p.trouble == nil {
		p.trouble = new(trouble)
	}
	return p.trouble
}

// isOpen reports whether an attempt was sent and has no history row yet.
func (p *part) isOpen() bool { return p.trouble != nil && p.trouble.last.IsOpen() }

// plan appends a row's parts.
func (r *Runner) plan(parts []part, encoded string) []part {
	if len(encoded) > rowHeader && encoded[rowHeader]&isRetry != 0 {
		var row Row
		row.decode(encoded)
		for _, owed := range row.shares {
			parts = append(parts, owed.part())
		}
		if len(row.shares) > 0 {
			return parts
		}
	}
	setup := r.setup.Load()
	switch {
	case setup.Cluster == "" || setup.Shard == runnerdef.RandomShard:
		return append(parts, part{})
	case setup.Shard != runnerdef.AllShards:
		return append(parts, part{shard: uint16(setup.Shard)})
	}
	c := r.lastCluster()
	if c == nil {
		return append(parts, part{}) // which stands for all of them
	}
	for shard := range c.Shards() {
		parts = append(parts, part{slot: uint16(shard + 1), shard: uint16(shard + 1), server: addressOf(c, shard+1)})
	}
	return parts
}

// lastCluster is the runner's cluster, or what that was before it left the configuration. It may be nil.
func (r *Runner) lastCluster() *cluster.Cluster {
	known := r.cluster.Load()
	current := (*r.engine.clusters.Load())[r.setup.Load().Cluster]
	if current == nil || current == known {
		return known
	}
	r.cluster.Store(current)
	return current
}

// addressOf returns an address of a shard, or "" if there is no such shard.
func addressOf(c *cluster.Cluster, shard int) string {
	if c == nil || shard < 1 || shard > c.Shards() {
		return ""
	}
	return c.Replicas(shard - 1)[0].Address()
}

// findServer returns the replica with an address, and its shard. It looks first at the shard that last had it.
func findServer(c *cluster.Cluster, lastShard int, address string) (_ *cluster.Replica, shard int) {
	for i := range c.Shards() {
		shard := (max(lastShard-1, 0) + i) % c.Shards()
		replicas := c.Replicas(shard)
		if at := slices.IndexFunc(replicas, func(r *cluster.Replica) bool { return r.Address() == address }); at >= 0 {
			return replicas[at], shard + 1
		}
	}
	return nil, 0
}

// locate returns the number that a part's shard has now. If its server has left the
// cluster it keeps its number, unless that has passed to the server of another of parts.
func (p *part) locate(c *cluster.Cluster, parts []part) (shard int, found bool) {
	if p.server == "" {
		return int(p.shard), true
	}
	if _, shard = findServer(c, int(p.shard), p.server); shard != 0 {
		return shard, true
	}
	for i := range parts {
		if _, taken := findServer(c, int(parts[i].shard), parts[i].server); taken == int(p.shard) {
			return 0, false
		}
	}
	return int(p.shard), true
}
