package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// randomRows are a statement of any kind. Most fail without a server, to keep the test quick.
func randomRows(random *rand.Rand) []Row {
	count, graph, timed := []int{1, 1, 2, 5, 30, 30, 1300}[random.IntN(7)], random.IntN(3) == 0, random.IntN(4) == 0
	return repeat(count, func(n int) Row {
		row := free(n)
		if count < 30 || random.IntN(count) < 3 {
			row.Query = "SELECT 1"
		}
		if graph {
			row.Name = fmt.Sprint("job ", n)
			for n+1 < count && random.IntN(2) == 0 {
				row.DependsOn = append(row.DependsOn, fmt.Sprint("job ", n+1+random.IntN(count-n-1)))
			}
		} else if random.IntN(5*count) == 0 {
			row.DependsOn = []string{"job 0"}
		}
		if timed && random.IntN(10) > 0 {
			row = at(row, time.Duration(random.IntN(30))*time.Millisecond)
		}
		return row
	})
}

// ledger is the jobs that were acknowledged.
type ledger struct {
	mu      sync.Mutex
	batches []*Batch
	ids     []uint64
}

func (f *fixture) randomStep(random *rand.Rand, s *Session, jobs *ledger, durable bool) {
	r, err := f.Runner(f.Context(), f.name("r"))
	if err != nil {
		return // it is detached
	}
	switch choice := random.IntN(20); {
	case choice < 9:
		rows := randomRows(random)
		if durable {
			rows = rows[max(len(rows)-30, 0):] // each costs a commit
		}
		b, err := submit(s, r, rows...)
		if code := cherr.CodeOf(err); code == cherr.BadArguments || code == cherr.UnknownTable {
			return
		} else if err != nil {
			f.Error(err)
			return
		}
		jobs.mu.Lock()
		jobs.batches = append(jobs.batches, b)
		for n := range b.Len() {
			jobs.ids = append(jobs.ids, b.FirstID()+uint64(n))
		}
		jobs.mu.Unlock()
		if choice == 0 {
			b.cancel(false)
		}
	case choice < 14:
		found, ok := f.FindJob(f.loader.ReserveIDs(0) - 1 - random.Uint64N(40))
		if ok && choice%2 == 0 {
			found.Prioritize()
		} else if ok {
			_ = found.Cancel(f.Context(), "admin")
		}
	case choice == 14:
		r.Stop()
	case choice == 15:
		r.Start()
	case choice == 16:
		_, _ = r.Cancel(f.Context(), "admin")
	case choice == 17:
		settings := fmt.Sprintf("threads=%d speed=%d max_queries_per_second=%d",
			1+random.IntN(6), random.IntN(3), random.IntN(2)*20_000)
		_ = f.Alter(f.Context(), f.name("r"), modifying(settings))
	case choice == 18 && random.IntN(3) == 0:
		if f.Detach(f.Context(), f.name("r"), false) == nil {
			f.eventually("the table", func() bool {
				return cherr.CodeOf(f.Attach(f.Context(), f.name("r"))) != cherr.UnknownTable
			})
		}
	default:
		listed := map[uint64]bool{}
		for info := range f.Jobs(nil) {
			if listed[info.ID] {
				f.Errorf("job %d is listed twice", info.ID)
			}
			listed[info.ID] = true
		}
	}
}

func TestEveryJobHasOneOutcomePerShardWhateverHappens(t *testing.T) {
	for seed, settings := range []string{
		"", "max_queue_size=20", "cluster='pair' shard='all'", "cluster='pair' shard='random' max_retries=1",
		"durable=1", "durable=1 cluster='pair' shard='all' max_queue_size=25",
	} {
		t.Run(settings, func(t *testing.T) {
			f := newFixture(t)
			f.create("r", settings)
			var jobs ledger
			for round := range 2 {
				var clients sync.WaitGroup
				for client := range 3 {
					random, s := rand.New(rand.NewPCG(uint64(seed), uint64(round*3+client))), f.login("alice", password)
					clients.Go(func() {
						for range 20 {
							f.randomStep(random, s, &jobs, strings.Contains(settings, "durable"))
						}
					})
				}
				clients.Wait()
				if round == 0 {
					f.restart()
				}
			}
			r := f.runner("r")
			r.Start()
			f.eventually("the last job", func() bool { return r.Load().Pending == 0 })
			shards := 1 + strings.Count(settings, "'all'")
			f.checkOutcomes(jobs.ids, shards)
			f.checkCounters(jobs.batches, shards)
			f.wantHistory("count(), uniqExact(job_id, shard)", "WHERE is_final",
				fmt.Sprint(len(jobs.ids)*shards, len(jobs.ids)*shards))
			if r.queue != nil {
				f.wantEmptyQueue(r)
			}
		})
	}
}

// checkOutcomes also checks that no job started before its dependencies had ended OK.
func (f *fixture) checkOutcomes(ids []uint64, shards int) {
	outcomes, succeeded := map[uint64]int{}, map[uint64]int{}
	for _, outcome := range f.observed() {
		for _, id := range outcome.Dependencies {
			if !outcome.Started.IsZero() && succeeded[id] != shards {
				f.Errorf("job %d ran without job %d", outcome.JobID, id)
			}
		}
		if outcome.Status == history.OK {
			succeeded[outcome.JobID]++
		}
		if outcome.IsFinal {
			outcomes[outcome.JobID]++
		}
	}
	for _, id := range ids {
		if outcomes[id] != shards {
			f.Fatalf("job %d has %d outcomes", id, outcomes[id])
		}
	}
	if len(outcomes) != len(ids) {
		f.Errorf("%d jobs have outcomes, of %d", len(outcomes), len(ids))
	}
}

// checkCounters compares the counters with the outcomes, for each runner that the table has had.
func (f *fixture) checkCounters(batches []*Batch, shards int) {
	counts := map[uint64]map[history.Status]int{}
	for _, outcome := range f.observed() {
		if counts[outcome.JobID] == nil {
			counts[outcome.JobID] = map[history.Status]int{}
		}
		counts[outcome.JobID][outcome.Status]++
	}
	want := map[*Runner]Tally{}
	for _, b := range batches {
		tally := want[b.runner]
		for n := range b.Len() {
			switch count := counts[b.FirstID()+uint64(n)]; {
			case count[history.OK] == shards:
				tally.Succeeded++
			case count[history.Failed] > 0:
				tally.Failed++
			case count[history.Discarded] > 0:
				tally.Discarded++
			default:
				tally.Canceled++
			}
		}
		want[b.runner] = tally
	}
	for r, tally := range want {
		// A durable job may be submitted to one runner and end in the next.
		if got := r.Load(); r.queue == nil && (got.Tally != tally || got.Submitted != tally.Total()) {
			f.Errorf("the counters are %+v, and the outcomes %+v", got, tally)
		}
	}
}
