package engine

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// The jobs are in thousands of batches of each kind, and in large ones, so that every index is made and outgrown.
func TestSingleJobsAreCancelledWhereverTheyWait(t *testing.T) {
	f := newFixture(t)
	r, random := f.create("r", "overflow='spool'"), rand.New(rand.NewPCG(1, 2))
	r.Stop()
	kinds := []func(n int) Row{
		func(n int) Row { return Row{Query: fmt.Sprint("SELECT ", n)} },
		func(n int) Row { return Row{Query: fmt.Sprint("SELECT ", n), Name: fmt.Sprint(n)} },
		func(n int) Row {
			return Row{
				Query: fmt.Sprint("SELECT ", n), RunAt: time.Now().Add(time.Duration(100+random.IntN(100)) * time.Hour),
			}
		},
	}
	var ids []uint64
	queries := map[uint64]string{}
	queue := func(count int, kind func(int) Row) {
		rows := repeat(count, func(n int) Row { return kind(len(queries) + n) })
		first := f.insert(r, rows...).FirstID()
		for i, row := range rows {
			ids, queries[first+uint64(i)] = append(ids, first+uint64(i)), row.Query
		}
	}
	for range 3 {
		for i := range 1200 {
			queue(1, kinds[i%3])
		}
		for _, kind := range kinds {
			queue(500, kind)
		}
		random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		for _, id := range ids[len(ids)/4:] {
			found, isPending := f.FindJob(id)
			if !isPending {
				t.Fatalf("job %d is not found", id)
			}
			f.check(found.Cancel(t.Context(), "ann"))
			if _, isPending := f.FindJob(id); isPending {
				t.Fatalf("job %d is still pending", id)
			}
		}
		ids = ids[:len(ids)/4]
	}
	if pending, recorded := r.Load().Pending, len(f.observed()); pending != int64(len(ids)) ||
		recorded != len(queries)-len(ids) {
		t.Fatalf("%d jobs are pending and %d recorded, of %d", pending, recorded, len(queries))
	}
	for _, outcome := range f.observed() {
		if outcome.Query != queries[outcome.JobID] {
			t.Fatalf("job %d has the row %q", outcome.JobID, outcome.Query)
		}
	}
	if canceled, err := r.Cancel(t.Context(), "ann"); canceled != int64(len(ids)) || err != nil {
		t.Errorf("%d of the other %d jobs were cancelled: %v", canceled, len(ids), err)
	}
}
