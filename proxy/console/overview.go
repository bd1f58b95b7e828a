package console

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// listedOnOverview is how many runners and how many schedules a page has.
	listedOnOverview = 50
	// maxExplained bounds the runners whose jobs are looked at. The others' own pages say why they wait.
	maxExplained = 100
	// probeEvery is how often the clusters' servers are logged in to while a page is open.
	probeEvery = 10 * time.Second
)

type overviewPage struct {
	Address address
	Pager   pager
	// Total sums up all the runners that the account sees, and Runners are those on this page.
	Total struct {
		Runners, Running, Pending, Unresolved int64
		JobsPerSecond                         float64
	}
	Runners   []runnerStatus
	Schedules []scheduleRow
	// Clusters is nil for an account that may not see them.
	Clusters *reading
}

func showOverview(v *visit) (err error) {
	var page overviewPage
	if page.Address, err = addressOf("/", v.r.URL.Query(), "q", "page"); err != nil {
		return err
	}
	number, err := page.Address.page()
	if err != nil {
		return err
	}
	v.recount(v.caller.Runners(v.ctx)...)
	page.addRunners(v.caller.Runners(v.ctx))
	v.rank(page.Runners)
	schedules := slices.DeleteFunc(v.caller.Schedules(v.ctx), func(s schedule.Status) bool {
		return !containsFold(s.Definition.Name.String(), page.Address.Get("q"))
	})
	page.Pager = page.Address.pager(number, max(len(page.Runners), len(schedules)) > (number+1)*listedOnOverview)

	page.Runners = pageOf(page.Runners, number)
	for _, status := range pageOf(schedules, number) {
		page.Schedules = append(page.Schedules, v.scheduleRow(status))
	}
	if v.caller.SeesReplicas(v.ctx) {
		page.Clusters = new(v.clusters())
	}
	v.renderLive("overview", v.frame("Overview"), page)
	return nil
}

func pageOf[T any](all []T, page int) []T {
	return all[min(page*listedOnOverview, len(all)):min((page+1)*listedOnOverview, len(all))]
}

func (page *overviewPage) addRunners(tables []engine.Table) {
	total := &page.Total
	for _, table := range tables {
		status := statusOfRunner(table)
		total.Runners++
		total.Running += table.Running
		total.Pending += table.Pending
		total.Unresolved += table.Unresolved
		total.JobsPerSecond += table.JobsPerSecond
		if containsFold(table.Name.String(), page.Address.Get("q")) {
			page.Runners = append(page.Runners, status)
		}
	}
}

// rank puts those first that need a person most, which it takes a look at their jobs to tell.
func (v *visit) rank(runners []runnerStatus) {
	explained := 0
	for i := range runners {
		if runner := &runners[i]; runner.needsExplaining() && explained < maxExplained {
			explained++
			if view, err := v.caller.View(v.ctx, runner.Name); err == nil { // It may just have been dropped.
				runner.explain(view)
			}
		}
	}
	slices.SortStableFunc(runners, func(a, b runnerStatus) int {
		return b.Badge.Tone.urgency() - a.Badge.Tone.urgency()
	})
}

type scheduleRow struct {
	schedule.Status
	Badge badge
	// Statement and Why have their secrets masked.
	Statement, Why string
	MayChange      bool
}

func (v *visit) scheduleRow(status schedule.Status) scheduleRow {
	definition := &status.Definition
	row := scheduleRow{
		Status: status, Statement: secrets.MaskWith(definition.Statement, sqllex.Standard),
		MayChange: definition.User == v.session.account.Name || v.caller.MaySteer(v.ctx, definition.Runner),
	}
	switch status.State {
	case "stopped":
		row.Badge = badge{"Stopped", warn}
	case "failing":
		row.Badge = badge{"Failing", bad}
	case "blocked":
		row.Badge, row.Why = badge{"Blocked", warn}, "The jobs of its last tick are still pending."
	case "firing":
		row.Badge = badge{"Firing", busy}
	default:
		row.Badge = badge{"Scheduled", quiet}
	}
	if failure := status.Failure; failure.Count > 0 && failure.Err != nil {
		row.Why = secrets.MaskMessage(failure.Err.Error(), definition.Statement)
	}
	return row
}

type clusterHealth struct {
	Name     string
	Badge    badge
	Replicas []engine.ReplicaHealth
}

// clusters does not wait for a server that is frozen. The next refresh has the answer.
func (v *visit) clusters() reading {
	caller := v.console.Control.As(v.session.account, &client{})
	return v.console.readings.get(v.ctx, readingRequest{
		key:    readingKey{account: v.session.account, what: "clusters"},
		maxAge: probeEvery, isRemote: true, patience: 100 * time.Millisecond,
		read: func(ctx context.Context) (r reading) {
			var page struct {
				HomeVersion string
				HomeIsUp    bool
				Clusters    []clusterHealth
			}
			page.Clusters = healthOf(caller.Replicas(ctx))
			page.HomeIsUp, page.HomeVersion = v.console.homeIsUp(ctx), v.console.Home.Info().Release()
			r.Upper, r.Err = fragment("clusters", page)
			return r
		},
	})
}

// healthOf takes replicas in the order of their clusters.
func healthOf(replicas []engine.ReplicaHealth) (clusters []clusterHealth) {
	for _, replica := range replicas {
		if len(clusters) == 0 || clusters[len(clusters)-1].Name != replica.Cluster {
			clusters = append(clusters, clusterHealth{Name: replica.Cluster})
		}
		last := &clusters[len(clusters)-1]
		last.Replicas = append(last.Replicas, replica)
	}
	for i := range clusters {
		clusters[i].judge()
	}
	return clusters
}

func (c *clusterHealth) judge() {
	up, shardIsUp := 0, map[int]bool{}
	for _, replica := range c.Replicas {
		shardIsUp[replica.Shard] = shardIsUp[replica.Shard] || replica.Err == nil
		if replica.Err == nil {
			up++
		}
	}
	c.Badge = badge{fmt.Sprintf("%d of %d up", up, len(c.Replicas)), good}
	if up < len(c.Replicas) {
		c.Badge.Tone = warn
	}
	for _, isUp := range shardIsUp {
		if !isUp {
			c.Badge.Tone = bad
		}
	}
}
