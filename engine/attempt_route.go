package engine

import (
	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// isPinned reports whether the attempt must go to the very server that the last one went to.
func (a *attempt) isPinned() bool {
	return a.setup.Cluster != "" && a.sent.Replica != "" && (a.sent.InDoubt || a.sent.IsOpen())
}

// connect goes to the attempt's shard of a cluster, or with "" to the home server.
func (a *attempt) connect(clusterName string) (*dispatch.Lane, string, error) {
	e := a.batch.runner.engine
	for {
		before := e.clusters.Load()
		route, err := a.route(clusterName)
		if err != nil {
			return nil, "", err
		}
		route.Text = a.Query
		lane, address, err := e.dispatcher.Connect(a.job, route, a.Database, chconn.Job)
		if !chconn.NotSent(err) || clusterName == "" {
			return lane, address, err
		}
		if e.clusters.Load() != before {
			continue // a reload has closed its connections
		}
		// A random shard that turns out to be dead is left for a live one.
		isRandom := a.part.shard == 0 && route.Cluster != nil && clusterName == a.setup.Cluster
		if !isRandom || a.repicks >= route.Cluster.Shards()-1 {
			return nil, address, err
		}
		a.Shard, a.repicks = 0, a.repicks+1
	}
}

func (a *attempt) route(clusterName string) (dispatch.Route, error) {
	e := a.batch.runner.engine
	if clusterName == "" {
		account, runAs, err := e.account(a.setup.definition, a.batch.sender)
		a.RunAs = runAs
		if err != nil {
			return dispatch.Route{}, err
		}
		return dispatch.Route{Pool: account.Pool()}, nil
	}
	c, err := e.cluster(clusterName)
	if err != nil {
		return dispatch.Route{}, err
	}
	if clusterName == a.setup.Cluster {
		if a.isPinned() {
			return a.pinnedRoute(c)
		}
		if err := a.followServer(c); err != nil {
			return dispatch.Route{}, err
		}
	}
	if a.Shard == 0 && a.setup.Shard == runnerdef.RandomShard {
		a.Shard = c.RandomShard() + 1
	}
	if a.Shard > c.Shards() || a.Shard == 0 && a.setup.Shard == runnerdef.AllShards {
		return dispatch.Route{}, noSuchShard(c, a.Shard)
	}
	return dispatch.Route{Cluster: c, Shard: max(a.Shard-1, 0), Spread: a.setup.Shard < 0 && c.Shards() > 1}, nil
}

func (a *attempt) pinnedRoute(c *cluster.Cluster) (dispatch.Route, error) {
	replica, shard := findServer(c, a.sent.Shard, a.sent.Replica)
	if replica == nil {
		return dispatch.Route{}, serverIsGone(c.Name(), a.sent.Replica)
	}
	a.Shard = shard
	return dispatch.Route{Pool: replica.Pool()}, nil
}

// followServer gives the attempt the number that its part's shard has now.
func (a *attempt) followServer(c *cluster.Cluster) error {
	if a.part.shard == 0 {
		return nil
	}
	shard, found := a.part.locate(c, a.parts)
	if !found {
		return serverIsGone(c.Name(), a.part.server)
	}
	a.Shard = shard
	return nil
}

func serverIsGone(clusterName, address string) error {
	return cherr.Errorf(cherr.BadArguments, "The job's server %s is no longer in cluster '%s'", address, clusterName)
}

func noSuchShard(c *cluster.Cluster, shard int) error {
	return cherr.Errorf(cherr.BadArguments,
		"Cluster '%s' has no shard %d: its shards are 1 to %d", c.Name(), shard, c.Shards())
}
