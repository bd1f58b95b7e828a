package engine

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// HasPending reports whether some jobs of the batch that begins at an id have not ended.
// It waits for the runner to load, and one that is gone has none.
func (e *Engine) HasPending(ctx context.Context, name runnerdef.Name, firstID uint64) (bool, error) {
	if !e.Has(name) {
		return false, nil
	}
	r, err := e.Runner(ctx, name)
	return err == nil && r.batchWith(firstID) != nil, err
}

// EverQueued reports whether a sealed batch was submitted, be it before a crash.
func (e *Engine) EverQueued(ctx context.Context, name runnerdef.Name, firstID uint64, count int) (bool, error) {
	if count == 0 {
		return false, nil
	}
	// In this order, since a job leaves the queue only once it is on its way to history.
	if pending, err := e.HasPending(ctx, name, firstID); pending || err != nil {
		return pending, err
	}
	_, found, err := e.history.RunnerOf(ctx, firstID, firstID+uint64(count)-1)
	return found, err
}
