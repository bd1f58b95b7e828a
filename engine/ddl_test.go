package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
)

func (f *fixture) wantTables(want string) {
	f.Helper()
	var got []string
	for _, table := range f.Tables() {
		text := fmt.Sprintf("%s:%d", table.Name.Table, table.Options.Threads)
		if table.Detached {
			text += ":detached"
		}
		got = append(got, text)
	}
	if strings.Join(got, " ") != want {
		f.Errorf("the tables are %v, want %s", got, want)
	}
}

func TestDefinitionsSurviveARestart(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	for i, name := range []string{"a", "b", "c", "d", "e", "f"} {
		f.create(name, fmt.Sprint("max_execution_time=1 threads=", i+1))
	}
	_, err := f.Create(ctx, define(f.name("temporary"), ""), CreateOptions{Temporary: true})
	f.check(err)
	f.check(f.Exchange(ctx, f.name("a"), f.name("b")))
	f.check(f.Rename(ctx, f.name("c"), f.name("z")))
	f.alter(f.runner("z"), "threads=30")
	f.check(f.Detach(ctx, f.name("d"), false))
	f.check(f.Detach(ctx, f.name("e"), true))
	_, err = f.Create(ctx, define(f.name("f"), "threads=60"), CreateOptions{Replace: true})
	f.check(err)

	for settings, code := range map[string]cherr.Code{
		"cluster='Pair'":           cherr.ClusterDoesntExist,
		"cluster='pair' shard='3'": cherr.BadArguments, "no_such=1": cherr.UnknownSetting,
		"cluster='pair' shard='all' compare_with='second'": cherr.BadArguments,
	} {
		_, err = f.Create(ctx, define(f.name("f"), settings), CreateOptions{Replace: true})
		f.wantCode(err, code)
	}
	_, err = f.Create(ctx, define(f.name("d"), ""), CreateOptions{})
	f.wantCode(err, cherr.TableAlreadyExists, "detached")
	_, err = f.Create(ctx, define(f.name(strings.Repeat("x", 40_000)), ""), CreateOptions{})
	f.wantCode(err, cherr.ArgumentOutOfBound)
	f.wantCode(f.Rename(ctx, f.name("a"), f.name("b")), cherr.TableAlreadyExists)
	f.wantTables("a:2 b:1 d:4:detached e:5:detached f:60 temporary:4 z:30")

	f.restart()
	f.wantTables("a:2 b:1 d:4 e:5:detached f:60 z:30")
	f.check(f.Attach(ctx, f.name("e")))
	f.insert(f.runner("e"), Row{Query: "SELECT 1"})
	f.wait(f.runner("e"), Tally{Succeeded: 1})
	f.check(f.RenameDatabase(ctx, f.database, "other"))
	f.check(f.DropDatabase(ctx, f.database))
	f.restart()
	f.wantTables("a:2 b:1 d:4 e:5 f:60 z:30")
	f.check(f.DropDatabase(ctx, "other"))
	f.restart()
	f.wantTables("")
}

func TestABrokenTableStopsNothingElse(t *testing.T) {
	f := newFixture(t)
	f.create("good", "")
	f.create("stray", "cluster='pair'")
	r := f.create("queued", "cluster='pair' durable=1")
	r.Stop()
	f.insert(r, f.leaving(1), f.leaving(2))
	f.check(f.store.ChangeTables(nil, []store.Table{
		{Name: f.name("damaged"), ID: 1, Encoded: []byte("{")},
		{Name: f.name("newer"), ID: 2, Encoded: []byte(`{"version": 2}`)},
	}))
	f.config.Clusters = []*cluster.Cluster{}
	f.restart()

	for table, cause := range map[string]string{
		"damaged": "cannot read", "newer": "newer clickrunner", "stray": "'pair' not found", "queued": "'pair'",
	} {
		_, err := f.Runner(t.Context(), f.name(table))
		f.wantCode(err, cherr.AsyncLoadWaitFailed, cause)
	}
	f.runner("good")
	var listed []string
	for info := range f.Jobs(nil) {
		if info.Table.Table == "good" || info.Table.Table == "stray" {
			listed = append(listed, strings.Replace(info.Name, f.database+".", "", 1)+" "+info.Status.String())
		}
	}
	if got := strings.Join(listed, "; "); got != "load table good OK; "+
		"startup table good OK; load table stray FAILED; startup table stray CANCELED" {
		t.Errorf("the start-up jobs are %s", got)
	}

	f.check(f.Drop(t.Context(), f.name("damaged")))
	f.check(f.Drop(t.Context(), f.name("queued")))
	f.wantHistory("status, count()", "GROUP BY 1", "CANCELED 2")
	f.SetClusters(f.newClusters())
	f.insert(f.runner("stray"), Row{Query: "SELECT 1"})
	f.wait(f.runner("stray"), Tally{Succeeded: 1})
}

func TestQueuedJobsFollowAReloadOfTheirCluster(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='second'")
	r.Stop()
	f.insert(r, f.leaving(1))
	f.shards[1] = []string{nodes[0].Addr}
	f.SetClusters(f.newClusters())
	r.Start()
	f.wait(r, Tally{Succeeded: 1})
	f.wantRows(0, "SELECT n FROM $.ran", "1")
}

func TestTwoProxiesShareOneHistory(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.config.SharedHome = true })
	for range 2 {
		r := f.create("r", "")
		f.insert(r, free(0))
		f.wait(r, Tally{Failed: 1})
		f.config.Dir = t.TempDir()
		f.restart()
	}
	f.wantHistory("count(), uniqExact(job_id), uniqExact(proxy)", "", "2 2 2")
	f.close()
}
