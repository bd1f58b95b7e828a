package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
)

// useReplicas makes the cluster "pair" one shard with those replicas, which take turns.
func (f *fixture) useReplicas(addresses ...string) {
	f.close()
	var endpoints []chconn.Endpoint
	for _, address := range addresses {
		endpoints = append(endpoints, endpointOf(address))
	}
	f.config.Clusters = []*cluster.Cluster{cluster.New("pair", [][]chconn.Endpoint{endpoints}, cluster.RoundRobin)}
	f.open()
}

// twoByTwo gives each shard two replicas: its node, and a link to the other node.
func twoByTwo(f *fixture) {
	for i := range f.shards {
		f.shards[i] = append(f.shards[i], faultproxy.Start(f.T, nodes[1-i].Addr).Addr)
	}
}

func (f *fixture) on(node int, sql string) {
	f.Helper()
	nodes[node].Query(f.T, strings.ReplaceAll(sql, "$.", f.database+"."))
}

// waits lists the pending jobs as "id shard reason".
func (f *fixture) waits() string {
	var rows []string
	for j := range f.PendingJobs(nil) {
		rows = append(rows, strings.TrimSpace(fmt.Sprint(j.ID, " ", j.Shard, " ", j.WaitReason)))
	}
	slices.Sort(rows)
	return strings.Join(rows, "; ")
}

func (f *fixture) awaitWaits(want string) {
	f.Helper()
	for deadline := time.Now().Add(20 * time.Second); f.waits() != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("the jobs are %q, not %q", f.waits(), want)
		}
	}
}

func (f *fixture) wantUnresolved(r *Runner, want int64) {
	f.Helper()
	if got, err := r.Unresolved(f.Context()); got != want || err != nil {
		f.Errorf("%d jobs are unresolved, want %d: %v", got, want, err)
	}
}

func onShard(row Row, shard int) Row {
	row.Shard = shard
	return row
}

func TestARolloutStopsAtAFailureAndIsRetriedInItsOrder(t *testing.T) {
	for rollout, want := range map[string]string{
		"parallel": "1 1 OK; 1 2 FAILED; 2 1 FAILED; 2 2 OK",
		"canary":   "1 1 OK; 1 2 FAILED; 2 1 FAILED; 2 2 OK",
		"serial":   "1 1 OK; 1 2 FAILED; 2 1 CANCELED; 2 2 CANCELED",
	} {
		t.Run(rollout, func(t *testing.T) {
			f := newFixture(t, twoByTwo)
			r := f.create("r", "cluster='pair' shard='all' replica='all' rollout='"+rollout+"'")
			f.on(1, "RENAME TABLE $.ran TO $.away")
			f.insert(r, f.leaving(1))
			f.wait(r, Tally{Failed: 1})
			f.wantHistory("original_shard, original_replica, status", "WHERE canceled_by = '' ORDER BY 1, 2", want)
			f.wantUnresolved(r, 1)

			f.on(1, "RENAME TABLE $.away TO $.ran")
			f.retry(f.session, r, RetryRequest{}, 1, 0)
			f.wait(r, Tally{Succeeded: 1})
			f.wantUnresolved(r, 0)
			for node := range nodes {
				f.wantRows(node, "SELECT count() FROM $.ran", "2")
			}
			if rollout == "serial" {
				f.wantHistory("original_shard, original_replica", "WHERE status = 'OK' ORDER BY start_time",
					"1 1; 1 2; 2 1; 2 2")
			}
		})
	}
}

func TestARetryDoesNotGoPastACanaryThatIsInDoubt(t *testing.T) {
	f := newFixture(t, twoByTwo)
	r := f.create("r", "cluster='pair' shard='all' replica='all' rollout='canary'")
	f.on(0, "CREATE TABLE $.once (n UInt8, CONSTRAINT c CHECK n = 0) ENGINE = MergeTree ORDER BY n")
	f.on(1, "CREATE TABLE $.once (n UInt8) ENGINE = Memory")
	id := f.insert(r, Row{Query: "INSERT INTO once SELECT 1", Database: f.database}).FirstID()
	f.wait(r, Tally{Failed: 1})
	f.wantHistory("status, count()", "GROUP BY status ORDER BY status", "FAILED 1; CANCELED 3")
	f.retry(f.session, r, RetryRequest{}, 0, 1)

	f.wantState(f.session.Resolve(t.Context(), r, Resolution{JobID: id, Shard: 1, Done: true}),
		sqlstate.ObjectNotInPrerequisiteState)
	f.check(f.session.Resolve(t.Context(), r, Resolution{JobID: id, Replica: nodes[0].Addr, Done: true}))
	f.wantUnresolved(r, 1)
	f.on(0, "ALTER TABLE $.once DROP CONSTRAINT c")
	f.retry(f.session, r, RetryRequest{}, 1, 0)
	f.wait(r, Tally{Succeeded: 1})
	f.wantRows(0, "SELECT count() FROM $.once", "1")
	f.wantRows(1, "SELECT count() FROM $.once", "2")
}

func TestARolloutResumesOnTheReplicasThatLackItAfterRenumbering(t *testing.T) {
	f := newFixture(t)
	link := faultproxy.Start(t, nodes[1].Addr)
	f.useReplicas(nodes[0].Addr, link.Addr)
	link.Set(faultproxy.Reset)
	f.insert(f.create("r", "cluster='pair' replica='all' rollout='serial' durable=1"), f.leaving(1))
	f.awaitWaits("1 1 unreachable")
	f.close()
	link.Set(faultproxy.Pass)
	f.useReplicas(link.Addr, nodes[0].Addr)
	r := f.runner("r")
	f.awaitWaits("")
	f.wantUnresolved(r, 0)
	f.wantHistory("original_replica, replica, status", "ORDER BY 1",
		fmt.Sprintf("1 %s OK; 2 %s OK", nodes[0].Addr, link.Addr))
	for node := range nodes {
		f.wantRows(node, "SELECT count() FROM $.ran", "1")
	}
}

func TestAJobGoesToItsOwnShardAlsoWhenRetried(t *testing.T) {
	for _, settings := range []string{"shard='1'", "shard='random'", "shard='all'"} {
		t.Run(settings, func(t *testing.T) {
			f := newFixture(t)
			r := f.create("r", "cluster='pair' "+settings)
			_, err := submit(f.session, r, onShard(f.leaving(0), 3))
			f.wantCode(err, cherr.BadArguments, "no shard 3")
			f.on(1, "RENAME TABLE $.ran TO $.away")
			f.insert(r, repeat(8, func(n int) Row { return onShard(f.leaving(n), 2) })...)
			f.wait(r, Tally{Failed: 8})
			f.on(1, "RENAME TABLE $.away TO $.ran")
			f.retry(f.session, r, RetryRequest{}, 8, 0)
			f.wait(r, Tally{Succeeded: 8})
			f.wantUnresolved(r, 0)
			f.wantRows(0, "SELECT count() FROM $.ran", "0")
			f.wantRows(1, "SELECT count() FROM $.ran", "8")
		})
	}
}

func TestDependentJobsStayOnOneReplica(t *testing.T) {
	f := newFixture(t)
	f.useReplicas(nodes[0].Addr, nodes[1].Addr)
	r := f.create("r", "cluster='pair' durable=1 threads=8")
	// Each graph's jobs have its number in their log_comment.
	const graphs = 6
	queue := func(r *Runner, query string, step string, needs ...string) {
		f.insert(r, repeat(graphs, func(n int) Row {
			row := Row{Query: query, Database: f.database, Name: fmt.Sprint(step, n)}
			for _, name := range needs {
				row.DependsOn = append(row.DependsOn, fmt.Sprint(name, n))
			}
			row.Settings = setting("log_comment", fmt.Sprint(n))
			return row
		})...)
		f.insert(r, Row{Query: "SELECT 'this shifts the turns'"})
	}
	r.Stop()
	queue(r, "SELECT 1", "a")
	queue(r, "SELECT 1", "b")
	queue(r, "SELECT 1", "joined", "a", "b")
	r.Start()
	f.wait(r, Tally{Succeeded: 3 * (graphs + 1)})
	f.check(r.StopFor("admin"))
	queue(r, "SELECT * FROM missing", "restarted", "joined")

	f.useReplicas(nodes[1].Addr, nodes[0].Addr)
	r = f.runner("r")
	r.Start()
	f.awaitWaits("")
	for node := range nodes {
		f.on(node, "CREATE TABLE $.missing (n UInt8) ENGINE = Memory")
	}
	f.insert(r, Row{Query: "SELECT 'this shifts the turns'"})
	f.retry(f.session, r, RetryRequest{}, graphs, 0)
	f.wait(r, Tally{Succeeded: graphs + 1})
	f.wantHistory("DISTINCT count(), uniqExact(replica)", "WHERE name != '' GROUP BY settings['log_comment']", "5 1")
	f.wantHistory("uniqExact(replica)", "", "2")
}

func TestAGroupMovesOnceWhenItsReplicaDies(t *testing.T) {
	f := newFixture(t)
	links := []*faultproxy.Proxy{faultproxy.Start(t, nodes[0].Addr), faultproxy.Start(t, nodes[1].Addr)}
	f.useReplicas(links[0].Addr, links[1].Addr)
	r := f.create("r", "cluster='pair' max_retries=3")
	ok := Row{Query: "SELECT 1"}
	f.insert(r, named(ok, "0"))
	f.wait(r, Tally{Succeeded: 1})
	links[0].Set(faultproxy.Reset)
	for n := 1; n <= 4; n++ {
		f.insert(r, named(ok, fmt.Sprint(n), fmt.Sprint(n-1)))
		f.wait(r, Tally{Succeeded: 1})
		links[0].Set(faultproxy.Pass)
	}
	f.wantHistory("replica, count()", "WHERE status = 'OK' GROUP BY replica ORDER BY 2",
		links[0].Addr+" 1; "+links[1].Addr+" 4")
}

func TestRunAtOutlastsARestartAndARetry(t *testing.T) {
	f := newFixture(t)
	later, soon := f.leaving(1), f.leaving(2)
	later.RunAt, soon.RunAt = time.Now().Add(time.Hour), time.Now().Add(300*time.Millisecond)
	for _, name := range []string{"durable", "journaled"} {
		r := f.create(name, "speed=0 durable="+fmt.Sprint(name == "durable"))
		f.insert(r, later, soon, f.leaving(3))
		f.insert(r, at(later, 0), at(f.leaving(4), time.Second))
	}
	f.awaitWaits("1 0 time; 4 0 time; 6 0 time; 9 0 time")
	f.wantHistory("countIf(start_time >= run_at), count()", "WHERE run_at IS NOT NULL", "2 2")

	f.restart()
	f.runner("durable")
	f.retry(f.session, f.runner("journaled"), RetryRequest{}, 2, 0)
	f.eventually("the jobs to wait", func() bool { return strings.Count(f.waits(), "time") == 4 })
	var ids []uint64
	for j := range f.PendingJobs(nil) {
		ids = append(ids, j.ID)
		if !j.Due.Equal(later.RunAt.Truncate(time.Microsecond)) {
			t.Errorf("job %d is due at %v, not %v", j.ID, j.Due, later.RunAt)
		}
	}
	f.wantRows(0, "SELECT count() FROM $.ran WHERE n = 1", "0")
	for _, id := range ids {
		job, _ := f.FindJob(id)
		job.Prioritize()
	}
	f.awaitWaits("")
	f.wantRows(0, "SELECT count() FROM $.ran WHERE n = 1", "4")
}
