package loader_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/clickrunner/clickrunner/loader"
)

func Example() {
	l := loader.New()
	foreground := l.AddPool("foreground", 0, 1)
	background := l.AddPool("background", 1, 1)
	announce := loader.Func(func(_ context.Context, job *loader.Job) error {
		fmt.Println(job.Name(), "in", job.Info().ExecutionPool.Name)
		return nil
	})

	load := loader.NewJob(background, "load", announce)
	index := loader.NewJob(background, "index", announce, load)

	// Someone needs the index now: it and what it depends on jump the queue.
	if err := l.Load(context.Background(), foreground, index); err != nil {
		fmt.Println(err)
	}
	// Output:
	// load in foreground
	// index in foreground
}

func ExampleJob_Err() {
	l := loader.New()
	pool := l.AddPool("work", 0, 4)
	fail := loader.Func(func(context.Context, *loader.Job) error { return errors.New("full") })
	report := loader.NewJob(pool, "report", fail, loader.NewJob(pool, "copy", fail))

	if l.Load(context.Background(), pool, report) != nil {
		fmt.Println(report.Status())
		fmt.Println(report.Err())
	}
	// Output:
	// CANCELED
	// Code: 696. Load job 'report' -> Code: 695. Load job 'copy' failed: full (ASYNC_LOAD_FAILED) (ASYNC_LOAD_CANCELED)
}
