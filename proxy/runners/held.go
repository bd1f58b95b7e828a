package runners

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
)

// maxHeldStatements bounds the memory that statements take beside their rows,
// which the spool's limit covers.
const maxHeldStatements = 1_000_000

// heldInMemory is how many statements keep their rows out of the spool, as
// each may up to a page.
const heldInMemory = 64

// Held counts the INSERTs whose rows wait for COMMIT or Sync.
func (f *Front) Held() int { return len(f.held) }

func (f *Front) hold(ctx context.Context, insert control.Insert) error {
	if len(f.held) >= maxHeldStatements {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a transaction holds at most %d INSERTs into runners", maxHeldStatements).
			WithHint("Commit more often, or put many rows in one INSERT or COPY.")
	}
	if len(f.held) >= heldInMemory {
		if err := insert.Batch.Spill(); err != nil {
			return err
		}
	}
	if len(f.held) == 0 {
		f.heldMemory = quota.Of(ctx).Another()
	}
	if err := f.heldMemory.Take(ctx, insert.Batch.Memory()); err != nil {
		return err
	}
	f.held = append(f.held, insert)
	return nil
}

// DropHeld discards the held INSERTs but for the first few.
func (f *Front) DropHeld(keep int) {
	keep = min(keep, len(f.held))
	for _, insert := range f.held[keep:] {
		insert.Batch.Discard()
	}
	f.held = slices.Delete(f.held, keep, len(f.held))
	if keep > 0 {
		return
	}
	f.heldMemory.Release()
	if cap(f.held) > 16 {
		f.held = nil
	}
}

// Submit queues all the held rows or none, and leaves none held.
func (f *Front) Submit(ctx context.Context) error {
	if len(f.held) == 0 {
		return nil
	}
	defer f.DropHeld(0)
	return f.Control.Submit(ctx, f.held)
}

// Commit is Submit at the end of a transaction block, which can outlast a grant.
func (f *Front) Commit(ctx context.Context) error {
	if err := f.Control.Recheck(ctx, f.held); err != nil {
		f.DropHeld(0)
		return err
	}
	return f.Submit(ctx)
}
