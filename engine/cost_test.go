package engine

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// The tests of this file count for the whole process, so they run alone.

func memoryStats() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func addRows(t testing.TB, s *Session, r *Runner, count int, row *Row) {
	b, err := s.NewBatch(r)
	for i := 0; err == nil && i < count; i++ {
		err = b.Add(row)
	}
	if err == nil {
		err = s.Submit(context.Background(), b)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheHotPathsHardlyAllocate(t *testing.T) {
	f := newSerialFixture(t, func(f *fixture) { f.config.Observe = nil })
	r, row := f.create("r", "cluster='second'"), &Row{
		Query: "SELECT 1", Database: f.database, Settings: setting("max_threads", "1"),
	}
	const jobs = 300
	f.check(f.History().Flush(t.Context())) // which makes its table
	perJob := testing.AllocsPerRun(1, func() {
		addRows(t, f.session, r, jobs, row)
		f.wait(r, Tally{Succeeded: jobs})
	}) / jobs
	if perJob > 1 { // what is left is shared: slabs, batches of history, new connections
		t.Errorf("a dispatched job takes %.2f allocations", perJob)
	}

	r.Stop()
	if count := testing.AllocsPerRun(500, func() { addRows(t, f.session, r, 1, row) }); count > 3 {
		t.Errorf("a single row takes %v allocations: more than its batch, its text and its job", count)
	}
}

func TestABacklogTakesNoMemoryPerJob(t *testing.T) {
	f := newSerialFixture(t, func(f *fixture) { f.config.Observe = nil })
	r := f.create("r", "durable=1")
	r.Stop()
	const jobs = 200_000
	before := memoryStats()
	addRows(t, f.session, r, jobs, &Row{Query: "SELECT 1"})
	after := memoryStats()
	if grown, made := int64(after.HeapAlloc-before.HeapAlloc), after.Mallocs-before.Mallocs; grown > 10*jobs ||
		made > jobs/20 {
		t.Errorf("the jobs take %d bytes, after %d allocations", grown, made)
	}
	listed := 0
	for range f.Jobs(nil) {
		listed++
	}
	if listed != jobs {
		t.Errorf("%d jobs are listed", listed)
	}
}

func TestANamedJobWithADependencyTakesLittleMemory(t *testing.T) {
	e := unconnected(t, "")
	r, s := createUnconnected(t, e, "r", "max_queue_size=1000000"), e.NewSession(nil)
	r.Stop()
	const jobs = 80_000
	before := memoryStats()
	b, err := s.NewBatch(r)
	row := Row{Query: "SELECT 1"}
	for i := 0; err == nil && i < jobs; i++ {
		row.Name = fmt.Sprint(i)
		err = b.Add(&row)
		row.DependsOn = []string{row.Name}
	}
	if err == nil {
		err = s.Submit(t.Context(), b)
	}
	if err != nil {
		t.Fatal(err)
	}
	each, charged := int64(memoryStats().HeapAlloc-before.HeapAlloc)/jobs, e.memory.used.Load()/jobs
	t.Logf("a job takes %d bytes, and counts as %d", each, charged)
	if each > 300 || each > charged {
		t.Error("that is too much")
	}
}

// unconnected returns an engine whose cluster "c" is never reached.
func unconnected(t testing.TB, dir string) *Engine {
	e, err := Open(Config{
		Dir: dir, Clusters: []*cluster.Cluster{
			cluster.New("c", [][]chconn.Endpoint{{endpointOf(nodes[0].Addr)}}, cluster.Random),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close(context.Background()) })
	return e
}

func createUnconnected(t testing.TB, e *Engine, table, settings string) *Runner {
	name := runnerdef.Name{Database: "default", Table: table}
	if _, err := e.Create(t.Context(), define(name, "cluster='c' "+settings),
		CreateOptions{Replace: true}); err != nil {
		t.Fatal(err)
	}
	r, err := e.Runner(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestIdleRunnersHoldNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	e := unconnected(t, "")
	s := e.NewSession(nil)
	for i := range 1000 {
		addRows(t, s, createUnconnected(t, e, fmt.Sprint(i), "threads=1000"), 2, new(free(0)))
	}
	if err := e.loader.WaitIdle(t.Context()); err != nil {
		t.Fatal(err)
	}
	(&fixture{T: t}).eventually("the workers to end", func() bool { return runtime.NumGoroutine() <= before })
}

func BenchmarkSubmit(b *testing.B) {
	for _, c := range []struct {
		name  string
		count int
		row   func(n int) Row
	}{
		{"one row", 1, free},
		{"a million rows", 1_000_000, free},
		{"100,000 timed rows", 100_000, func(n int) Row {
			return at(free(n), time.Duration(n*7919%100_000)*time.Second)
		}},
		{"a chain of 100,000", 100_000, func(n int) Row {
			return named(free(n), fmt.Sprint(n), []string{fmt.Sprint(n - 1)}[:min(n, 1)]...)
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			e, rows := unconnected(b, b.TempDir()), repeat(c.count, c.row)
			r, s := createUnconnected(b, e, "r", ""), e.NewSession(nil)
			r.Stop()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := submit(s, r, rows...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkJob is a job's whole life in the engine, but for its query.
func BenchmarkJob(b *testing.B) {
	e := unconnected(b, b.TempDir())
	r, s := createUnconnected(b, e, "r", ""), e.NewSession(nil)
	b.ReportAllocs()
	addRows(b, s, r, b.N, new(free(0)))
	if _, err := s.Wait(b.Context(), r, nil); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkCancel(b *testing.B) {
	e := unconnected(b, b.TempDir())
	var rows []byte
	e.observe = func(outcome *Outcome) { rows = outcome.Append(rows[:0]) }
	r := createUnconnected(b, e, "r", "")
	r.Stop()
	b.ReportAllocs()
	addRows(b, e.NewSession(nil), r, b.N, new(free(0)))
	if _, err := r.Cancel(b.Context(), "admin"); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkDurableSubmit(b *testing.B) {
	e := unconnected(b, b.TempDir())
	r := createUnconnected(b, e, "r", "durable=1")
	r.Stop()
	b.SetParallelism(max(32/runtime.GOMAXPROCS(0), 1))
	b.RunParallel(func(clients *testing.PB) {
		for s := e.NewSession(nil); clients.Next(); {
			addRows(b, s, r, 1, new(free(0)))
		}
	})
}
