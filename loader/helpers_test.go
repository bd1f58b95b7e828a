package loader_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/clickrunner/clickrunner/loader"
)

var errBoom = errors.New("boom")

func nothing(context.Context, *loader.Job) error { return nil }
func explode(context.Context, *loader.Job) error { return errBoom }

// rig is a loader in a synctest bubble, which fails a test that deadlocks or
// leaves a goroutine behind. It records the order in which jobs start.
type rig struct {
	*loader.Loader
	t *testing.T

	mu      sync.Mutex
	started []string
}

func scenario(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&rig{Loader: loader.New(), t: t}) })
}

func (r *rig) job(pool *loader.Pool, name string, run loader.Func, dependencies ...*loader.Job) *loader.Job {
	return loader.NewJob(pool, name, loader.Func(func(ctx context.Context, job *loader.Job) error {
		r.mu.Lock()
		r.started = append(r.started, name)
		r.mu.Unlock()
		return run(ctx, job)
	}), dependencies...)
}

// schedule returns once everything that can happen has.
func (r *rig) schedule(jobs ...*loader.Job) {
	r.t.Helper()
	r.must(r.Schedule(jobs...))
	synctest.Wait()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) wantOrder(want string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	equal(r, "start order", strings.Join(r.started, " "), want)
}

func (r *rig) wantStatus(want loader.Status, jobs ...*loader.Job) {
	r.t.Helper()
	synctest.Wait()
	for _, job := range jobs {
		equal(r, "status of "+job.Name(), job.Status(), want)
	}
}

func (r *rig) listed() int {
	n := 0
	for range r.Snapshot() {
		n++
	}
	return n
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// gate keeps jobs running until it is opened, or lets them through one by one.
type gate chan struct{}

func (g gate) pass(context.Context, *loader.Job) error {
	<-g
	return nil
}

func (g gate) open() {
	close(g)
	synctest.Wait()
}

func (g gate) admit(n int) {
	for range n {
		g <- struct{}{}
	}
	synctest.Wait()
}
