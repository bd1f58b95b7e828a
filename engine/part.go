package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// part is a job's work on one server: on a certain replica, or on any of a shard's.
type part struct {
	slot history.Slot
	// shard counts from 1. It is 0 for the home server, and where each attempt picks one.
	shard    uint16
	attempts uint16
	// status is zero until the part has its outcome.
	status history.Status
	// busy says that an attempt has it, in a job that isFannedOut. The runner's mu guards it.
	busy bool
	// server, if set, is its replica's address, or else one of the shard's.
	// It counts for more than the number, which a reload can change.
	server  string
	err     *jobError
	trouble *trouble
}

// trouble is what a part needs only if one try is not enough.
type trouble struct {
	last      store.Sending
	notBefore time.Time
	// lastError is that of the last attempt, as its user may see it.
	lastError string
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

// isForReplica reports whether no other replica of the shard will do.
func (p *part) isForReplica() bool { return p.slot.Replica() != 0 }

// plan appends a row's parts.
func (r *Runner) plan(parts []part, encoded string) []part {
	setup := r.setup.Load()
	if flagsOf(encoded)&(isRetry|hasShard) == 0 {
		return r.planOn(parts, setup, setup.Shard)
	}
	var row Row
	row.decode(encoded)
	if len(row.shares) == 0 {
		return r.planOn(parts, setup, cmp.Or(runnerdef.Shard(row.Shard), setup.Shard))
	}
	for _, owed := range row.shares {
		parts = append(parts, owed.part())
	}
	return parts
}

func (r *Runner) planOn(parts []part, setup *setup, shard runnerdef.Shard) []part {
	if setup.Cluster == "" {
		return append(parts, part{})
	}
	if setup.Shard != runnerdef.AllShards && !setup.AllReplicas {
		return append(parts, part{shard: uint16(max(shard, 0))})
	}
	c := r.lastCluster()
	switch {
	case shard > 0:
		return planShard(parts, setup, c, int(shard))
	case c == nil:
		return append(parts, part{}) // which stands for all of them
	case shard == runnerdef.RandomShard:
		return planShard(parts, setup, c, c.RandomShard()+1)
	}
	for i := range c.Shards() {
		parts = planShard(parts, setup, c, i+1)
	}
	return parts
}

func planShard(parts []part, setup *setup, c *cluster.Cluster, shard int) []part {
	p := part{shard: uint16(shard), server: addressOf(c, shard)}
	if setup.Shard == runnerdef.AllShards {
		p.slot = history.NewSlot(shard, 0)
	}
	if !setup.AllReplicas || p.server == "" {
		return append(parts, p)
	}
	for i, replica := range c.Replicas(shard - 1) {
		p.slot, p.server = history.NewSlot(p.slot.Shard(), i+1), replica.Address()
		parts = append(parts, p)
	}
	return parts
}

// checkShard refuses a row's shard if the runner's cluster lacks it.
func (r *Runner) checkShard(shard int) error {
	c := r.lastCluster()
	switch {
	case c == nil:
		return cherr.Errorf(cherr.BadArguments, "A job can name its shard only if its runner has the setting 'cluster'")
	case shard < 1 || shard > c.Shards():
		return noSuchShard(c, shard)
	}
	return nil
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
