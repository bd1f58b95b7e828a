package engine

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// isPinned reports whether the attempt must go to the very server that the last one went to.
func isPinned(setup *setup, sent *store.Sending) bool {
	return setup.Cluster != "" && sent.Replica != "" && (sent.InDoubt || sent.IsOpen())
}

// chooseServer connects to a server that is not throttled, and that the jobs which belong together agree on.
func (a *attempt) chooseServer() (*dispatch.Lane, error) {
	var held error
	for {
		lane, address, err := a.connect(a.setup.Cluster)
		if address != "" {
			a.Replica = address
		}
		if held != nil && chconn.NotSent(err) {
			return nil, held // the other servers are away
		}
		if err != nil {
			return nil, err
		}
		err = a.checkThrottle(lane)
		if err == nil && a.settleOn(address) {
			return lane, nil
		}
		lane.Release()
		if err != nil && (!isThrottled(err) || !a.passOver(address)) {
			return nil, err
		}
		held = cmp.Or(err, held)
	}
}

// passOver leaves a throttled server, and reports whether the attempt has another to try.
func (a *attempt) passOver(address string) bool {
	c := a.batch.runner.lastCluster()
	if c == nil || address == a.near || a.part.isForReplica() || isPinned(a.setup, &a.sent) ||
		slices.Contains(a.throttled, address) {
		return false
	}
	a.throttled = append(a.throttled, address)
	if a.Shard > c.Shards() || len(a.unthrottled(c, a.Shard)) > 0 {
		return true
	}
	if !a.mayRepick(c) {
		return false
	}
	for _, i := range rand.Perm(c.Shards()) {
		if c.Alive(i) && len(a.unthrottled(c, i+1)) > 0 {
			a.Shard, a.repicks = i+1, a.repicks+1
			return true
		}
	}
	return false
}

// unthrottled returns the replicas of a shard that the attempt has not passed over.
func (a *attempt) unthrottled(c *cluster.Cluster, shard int) (replicas []*cluster.Replica) {
	for _, replica := range c.Replicas(shard - 1) {
		if !slices.Contains(a.throttled, replica.Address()) {
			replicas = append(replicas, replica)
		}
	}
	return replicas
}

// mayRepick reports whether the attempt's shard is a random one, and there are others to try.
func (a *attempt) mayRepick(c *cluster.Cluster) bool {
	return a.part.shard == 0 && a.repicks < c.Shards()-1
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
		route.Text, route.Attempt = a.Query, a.label()
		lane, address, err := e.dispatcher.Connect(a.job, route, a.Database, chconn.Job)
		if err == nil && !a.sent.IsOpen() {
			if err := a.checkSettings(lane.Pool().Endpoint()); err != nil {
				lane.Release()
				return nil, address, err
			}
		}
		if !chconn.NotSent(err) || clusterName == "" {
			return lane, address, err
		}
		if e.clusters.Load() != before {
			continue // a reload has closed its connections
		}
		// A random shard that turns out to be dead is left for a live one.
		if route.Cluster == nil || clusterName != a.setup.Cluster || !a.mayRepick(route.Cluster) {
			return nil, address, err
		}
		a.Shard, a.repicks = 0, a.repicks+1
	}
}

// checkSettings holds the job, and its cleanup, to the settings of the server's DSN.
func (a *attempt) checkSettings(server chconn.Endpoint) error {
	return cmp.Or(server.CheckSettings(a.Query, a.Settings), server.CheckSettings(a.Cleanup, nil))
}

func (a *attempt) label() dispatch.Attempt {
	label := dispatch.Attempt{Slot: uint32(a.Slot), Number: a.Attempt, Shard: a.Shard, Started: a.Started}
	if a.part.trouble != nil {
		label.LastError = a.part.trouble.lastError
	}
	return label
}

func (a *attempt) route(clusterName string) (dispatch.Route, error) {
	e := a.batch.runner.engine
	if clusterName == "" {
		account, runAs, err := e.account(a.setup.definition, a.batch.sender)
		a.RunAs = runAs
		if err != nil {
			return dispatch.Route{}, err
		}
		route := a.routeBack(account.Pool())
		route.Together = a.job.isTracked
		return route, nil
	}
	c, err := e.cluster(clusterName)
	if err != nil {
		return dispatch.Route{}, err
	}
	switch {
	case clusterName != a.setup.Cluster:
		return a.shardRoute(c)
	case isPinned(a.setup, &a.sent):
		return a.pinnedRoute(c)
	case a.part.isForReplica():
		return a.replicaRoute(c)
	}
	if err := a.followServer(c); err != nil {
		return dispatch.Route{}, err
	}
	if a.Shard == 0 && a.near != "" && a.repicks == 0 {
		_, a.Shard = findServer(c, 0, a.near)
	}
	route, err := a.shardRoute(c)
	route.Prefer = a.near
	if err == nil && len(a.throttled) > 0 {
		route.Among = a.unthrottled(c, a.Shard)
	}
	return route, err
}

func (a *attempt) shardRoute(c *cluster.Cluster) (dispatch.Route, error) {
	if a.Shard == 0 && a.setup.Shard == runnerdef.RandomShard {
		a.Shard = c.RandomShard() + 1
	}
	if a.Shard > c.Shards() || a.Shard == 0 && a.setup.Shard == runnerdef.AllShards {
		return dispatch.Route{}, noSuchShard(c, a.Shard)
	}
	isSpread := a.setup.Shard < 0 && c.Shards() > 1
	return dispatch.Route{Cluster: c, Choice: cluster.Choice{Shard: max(a.Shard-1, 0)}, Spread: isSpread}, nil
}

func (a *attempt) replicaRoute(c *cluster.Cluster) (dispatch.Route, error) {
	replica, shard := findServer(c, int(a.part.shard), a.part.server)
	if replica == nil {
		return dispatch.Route{}, serverIsGone(c.Name(), a.part.server)
	}
	a.Shard = shard
	choice := cluster.Choice{Shard: shard - 1, Among: []*cluster.Replica{replica}}
	return dispatch.Route{Cluster: c, Choice: choice, Spread: true}, nil
}

func (a *attempt) pinnedRoute(c *cluster.Cluster) (dispatch.Route, error) {
	replica, shard := findServer(c, a.sent.Shard, a.sent.Replica)
	if replica == nil {
		return dispatch.Route{}, serverIsGone(c.Name(), a.sent.Replica)
	}
	a.Shard = shard
	return a.routeBack(replica.Pool()), nil
}

// routeBack goes, behind a balancer, to the node that may still run the last attempt or have its staging table.
func (a *attempt) routeBack(pool *chconn.Pool) dispatch.Route {
	route := dispatch.Route{Pool: pool}
	if a.sent.InDoubt || a.sent.IsOpen() {
		route.Node, route.NeedsNode = nodeOf(a.sent.QueryID), a.sent.Stage == store.Committing
	}
	return route
}

// nodeOf returns the node that a query id ends in, if it does. So whoever has the id knows where to ask about it.
func nodeOf(queryID string) chconn.NodeID {
	node, _ := chconn.ParseNodeID(queryID[strings.LastIndexByte(queryID, '-')+1:])
	return node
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
