package engine

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// group is the jobs that dependencies connect, which stay on one replica of each shard while it lives: the
// next may need a table that only that replica has yet. The runner's mu guards it.
type group struct {
	// mergedInto is set once another group stands for this one.
	mergedInto *group
	// servers has an address for each shard that its jobs have gone to.
	servers []string
	// isBinding is false for a lone job, which only notes where it ran for those that may come to depend on it.
	isBinding bool
}

// formsGroups reports whether the runner's jobs have a choice of replica.
func (s *setup) formsGroups() bool { return s.Cluster != "" && !s.AllReplicas }

// ownGroup returns nil if the job has none yet.
func (j *job) ownGroup() *group {
	root := j.group
	for root != nil && root.mergedInto != nil {
		root = root.mergedInto
	}
	for g := j.group; g != root; {
		next := g.mergedInto
		g.mergedInto = root
		g = next
	}
	j.group = root
	return root
}

// indexIn returns where servers has a replica of a shard, or for shard 0 of any, or else -1.
func (g *group) indexIn(c *cluster.Cluster, shard int) int {
	return slices.IndexFunc(g.servers, func(address string) bool {
		_, found := findServer(c, shard, address)
		return found != 0 && (shard == 0 || found == shard)
	})
}

// rivalOf returns the server that the group uses where another job has used address, or "".
func (r *Runner) rivalOf(g *group, address string) string {
	c := r.lastCluster()
	_, shard := findServer(c, 0, address)
	if shard == 0 {
		return ""
	}
	if r.setup.Load().Shard == runnerdef.RandomShard {
		shard = 0
	}
	if at := g.indexIn(c, shard); at >= 0 {
		return g.servers[at]
	}
	return ""
}

// adopt adds the servers of shards in which the group has none.
func (r *Runner) adopt(g *group, servers []string) {
	for _, address := range servers {
		if !slices.Contains(g.servers, address) && r.rivalOf(g, address) == "" {
			g.servers = append(g.servers, address)
		}
	}
}

// bind puts a job in the group of those that it needs. servers are where others have run that are no longer listed.
func (r *Runner) bind(j *job, needs []*job, servers []string) {
	if len(needs)+len(servers) == 0 || !r.setup.Load().formsGroups() || r.lastCluster() == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, needed := range needs {
		if needed.isTracked {
			r.unite(j, needed)
		}
	}
	if j.ownGroup() == nil {
		j.group = new(group)
	}
	j.group.isBinding = true
	r.adopt(j.group, servers)
}

// unite merges two jobs' groups, unless they have already gone to different replicas of a shard.
func (r *Runner) unite(a, b *job) {
	first, second := a.ownGroup(), b.ownGroup()
	switch {
	case first == nil && second == nil:
		a.group = new(group)
		b.group = a.group
	case first == nil:
		a.group = second
	case second == nil:
		b.group = first
	case first == second:
	case !slices.ContainsFunc(second.servers, func(address string) bool {
		rival := r.rivalOf(first, address)
		return rival != "" && rival != address
	}):
		r.adopt(first, second.servers)
		second.mergedInto, second.servers = first, nil
	}
}

// serverNear returns the replica that a job's group binds one of its parts to, or "". It needs mu.
func (r *Runner) serverNear(j *job, p *part) string {
	c := r.lastCluster()
	if j == nil || !j.isTracked || c == nil {
		return ""
	}
	g := j.ownGroup()
	if g == nil || !g.isBinding {
		return ""
	}
	shard, _ := p.locate(c, nil)
	if at := g.indexIn(c, shard); at >= 0 {
		return g.servers[at]
	}
	return ""
}

func (a *attempt) followsGroup() bool { return a.job.isTracked && a.setup.formsGroups() }

// settleOn makes a server that of the job's group. It fails if another job has just picked a different one, which
// the attempt must then go to.
func (a *attempt) settleOn(address string) bool {
	if !a.followsGroup() {
		return true
	}
	r, j := a.batch.runner, a.job
	r.mu.Lock()
	defer r.mu.Unlock()
	near := r.serverNear(a.job, a.part)
	if near != "" && near != address && near != a.near && !isPinned(a.setup, &a.sent) {
		a.near, a.Shard, a.repicks, a.throttled = near, int(a.part.shard), 0, a.throttled[:0]
		return false
	}
	if j.ownGroup() == nil {
		j.group = new(group)
	}
	c, g := r.lastCluster(), j.group
	shard, _ := a.part.locate(c, nil)
	if at := g.indexIn(c, shard); at >= 0 {
		g.servers[at] = address
	} else if !slices.Contains(g.servers, address) {
		g.servers = append(g.servers, address)
	}
	return true
}

// groupServers returns, by ordinal, the servers of those of a batch's jobs that are bound to any.
func (b *Batch) groupServers() (servers map[int][]string) {
	b.runner.mu.Lock()
	defer b.runner.mu.Unlock()
	for ordinal, j := range b.jobs {
		if j == nil || j.ownGroup() == nil || len(j.group.servers) == 0 {
			continue
		}
		if servers == nil {
			servers = map[int][]string{}
		}
		servers[ordinal] = slices.Clone(j.group.servers)
	}
	return servers
}
