package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// maxSurveyBytes bounds a survey's answer, which the home server keeps in memory.
	maxSurveyBytes = 256 << 20
	// maxAsked is how many servers are asked at a time.
	maxAsked = 32
	// answerWithin is how long a server has to show that it is up.
	answerWithin = 3 * time.Second
)

// SurveyHeader returns a survey's columns, as its first server has them.
func (e *Engine) SurveyHeader(ctx context.Context, survey cluster.Survey) (header *chblock.Block, _ error) {
	routes, err := e.surveyRoutes(survey)
	if err != nil {
		return nil, err
	}
	err = e.ask(ctx, routes[0], " LIMIT 0", func(stream *chconn.Stream) (err error) {
		header, err = chblock.New(columnsOf(stream.Header())...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return header, checkDistinctNames(header)
}

func checkDistinctNames(header *chblock.Block) error {
	seen := map[string]bool{}
	for _, column := range header.Columns {
		if seen[column.Name] {
			return sqlstate.Errorf(sqlstate.DuplicateColumn, "on_cluster has two columns named %s", column.Name).
				WithHint("Give each a name of its own, other than _shard and _replica.")
		}
		seen[column.Name] = true
	}
	return nil
}

// Survey gives send the header, and then every server's rows, one block at a time.
// It fails with the server's name if any does not answer in full.
func (e *Engine) Survey(ctx context.Context, survey cluster.Survey, send func(*chblock.Block) error) error {
	header, err := e.SurveyHeader(ctx, survey)
	if err == nil {
		err = send(header)
	}
	if err != nil {
		return err
	}
	routes, err := e.surveyRoutes(survey)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxAsked)
	answer := surveyAnswer{columns: columnsOf(header), send: send}
	for _, route := range routes {
		group.Go(func() error {
			return e.ask(ctx, route, "", func(stream *chconn.Stream) error { return answer.add(ctx, stream) })
		})
	}
	return group.Wait()
}

func columnsOf(block *chblock.Block) (columns []chblock.Def) {
	for _, column := range block.Columns {
		columns = append(columns, chblock.Def{Name: column.Name, Type: column.Type.Name})
	}
	return columns
}

// surveyAnswer joins the answers of servers.
type surveyAnswer struct {
	columns []chblock.Def
	mu      sync.Mutex
	send    func(*chblock.Block) error
	bytes   int
}

func (a *surveyAnswer) add(ctx context.Context, stream *chconn.Stream) error {
	if own := columnsOf(stream.Header()); !slices.Equal(own, a.columns) {
		return sqlstate.Errorf(sqlstate.DatatypeMismatch,
			"its columns are %v, and the first server's are %v", own[:len(own)-2], a.columns[:len(a.columns)-2]).
			WithHint("Name the columns in the SELECT, and cast them to one type.")
	}
	return stream.Each(ctx, func(block *chblock.Block) error {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.bytes += block.Size()
		if a.bytes > maxSurveyBytes {
			return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
				"the servers' answers have more than %d MiB", maxSurveyBytes>>20).
				WithHint("Filter or aggregate inside on_cluster's SELECT.")
		}
		return a.send(block)
	})
}

func (e *Engine) surveyRoutes(survey cluster.Survey) (routes []dispatch.Route, _ error) {
	c, err := e.cluster(survey.Cluster)
	if err != nil {
		return nil, err
	}
	for shard := range c.Shards() {
		route := dispatch.Route{Cluster: c, Choice: cluster.Choice{Shard: shard}, Spread: true, Text: survey.Query}
		if !survey.AllReplicas {
			routes = append(routes, route)
			continue
		}
		for _, replica := range c.Replicas(shard) {
			routes = append(routes, dispatch.Route{
				Pool: replica.Pool(), Choice: cluster.Choice{Shard: shard}, Text: survey.Query,
			})
		}
	}
	return routes, nil
}

// asker is the dispatch.Owner of a query that is no job.
type asker struct{ ctx context.Context }

func (a asker) Stopped() error { return context.Cause(a.ctx) }
func (asker) Stalled(bool)     {}

// ask sends a route's SELECT to its server. As a subquery it cannot be a write, and its rows get their origin.
// That comes last, so that a list of column aliases names the SELECT's own columns.
func (e *Engine) ask(ctx context.Context, route dispatch.Route, tail string, read func(*chconn.Stream) error) error {
	defer context.AfterFunc(ctx, e.dispatcher.InterruptStopped)()
	lane, address, err := e.dispatcher.Connect(asker{ctx}, route, "", chconn.Internal)
	if err != nil {
		return blame(ctx, route, address, err)
	}
	defer lane.Release()
	if err := ping(ctx, lane.Conn()); err != nil {
		return blame(ctx, route, address, err)
	}
	stream, err := lane.Conn().Query(ctx, chconn.Query{
		Text: fmt.Sprintf("SELECT *, toUInt32(%d) AS %s, %s AS %s FROM (%s\n)%s",
			route.Shard+1, cluster.ShardColumn, sqllex.QuoteString(address), cluster.ReplicaColumn, route.Text, tail),
		Settings: []chconn.Setting{{Name: "readonly", Value: "2", Optional: true}},
	})
	if err == nil {
		defer stream.Close()
		err = read(stream)
	}
	return blame(ctx, route, address, err)
}

var errNoAnswer = sqlstate.Errorf(sqlstate.UnableToConnect, "no answer within %v", answerWithin)

// ping finds a frozen server sooner than a query would, on a connection from the pool.
func ping(ctx context.Context, conn *chconn.Conn) error {
	ctx, cancel := context.WithTimeoutCause(ctx, answerWithin, errNoAnswer)
	defer cancel()
	return conn.Ping(ctx)
}

// blame puts a server's name on its error. That is a new error, since it says nothing of the home server.
func blame(ctx context.Context, route dispatch.Route, address string, err error) error {
	if err == nil || ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return err
	}
	report := sqlstate.Of(err)
	return sqlstate.Errorf(report.Code, "on_cluster: shard %d, server %s: %s",
		route.Shard+1, address, secrets.MaskMessage(report.Message, route.Text)).WithHint(report.Hint)
}

// ReplicaHealth is how a replica has just answered a login.
type ReplicaHealth struct {
	Cluster string
	// Shard counts from 1.
	Shard            int
	Address, Version string
	// Busy counts our connections to it that are in use.
	Busy int
	Err  error
}

// Replicas logs in to every replica of every cluster.
func (e *Engine) Replicas(ctx context.Context) []ReplicaHealth {
	var all []*ReplicaHealth
	var probes errgroup.Group
	probes.SetLimit(maxAsked)
	clusters := *e.clusters.Load()
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		for shard := range clusters[name].Shards() {
			for _, replica := range clusters[name].Replicas(shard) {
				health := &ReplicaHealth{Cluster: name, Shard: shard + 1, Address: replica.Address()}
				all = append(all, health)
				probes.Go(func() error {
					health.probe(ctx, replica.Pool())
					return nil
				})
			}
		}
	}
	_ = probes.Wait() // each keeps its own error
	list := make([]ReplicaHealth, len(all))
	for i, health := range all {
		list[i] = *health
	}
	return list
}

func (h *ReplicaHealth) probe(ctx context.Context, pool *chconn.Pool) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerWithin, errNoAnswer)
	defer cancel()
	h.Busy, _ = pool.Connections()
	server, err := chconn.Probe(ctx, pool.Endpoint())
	h.Err = err
	if err == nil {
		h.Version = server.Version.String()
	}
}
