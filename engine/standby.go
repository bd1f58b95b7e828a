package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/spool"
)

// handoverGrace is how long a leader that stops lets its running jobs end before it hands over without them.
const handoverGrace = 2 * time.Second

// openShared makes the engine a standby. It asks nothing of the state.
func (e *Engine) openShared(config Config) error {
	// No journal refers to these. One that an earlier engine of this process still has open stays readable.
	stale, err := spool.Files(config.Dir)
	if err != nil {
		return err
	}
	for _, path := range stale {
		_ = os.Remove(path) // the next start tries again
	}
	e.store = store.Shared(e.state)
	options := historyOptions(config)
	options.Durable, options.Journal = e.store, noJournal{}
	options.BeforeFlush, options.BeforeWrite = e.awaitRecovery, e.fenceHistory
	options.Places, options.Refusals = e.store, e.store
	e.history, err = history.Open(options)
	return err
}

// noJournal serves a history whose rows all come from the store.
type noJournal struct{}

func (noJournal) Undelivered() []history.Batch { return nil }
func (noJournal) Delivered(string)             {}
func (noJournal) Tidy()                        {}

// Campaign is one round of a standby's work: it brings the definitions up to date, and takes over if the
// lease is free. It then calls prepare before anyone sees it lead. After an error the engine may be Deposed.
// It must not be called at the same time as itself or Close.
func (e *Engine) Campaign(ctx context.Context, prepare func() error) (tookOver bool, err error) {
	if e.state == nil || e.state.Fence() != 0 {
		return false, nil
	}
	defer context.AfterFunc(ctx, e.state.Resign)()
	isFree, err := e.state.Look(ctx)
	if err == nil {
		err = e.followTables()
	}
	if err != nil || !isFree {
		return false, err
	}
	taken, err := e.state.Take(ctx)
	if !taken {
		return false, err
	}
	if err := e.takeOver(prepare); err != nil {
		e.state.Resign()
		return false, fmt.Errorf("take over: %w", err)
	}
	e.log.Info().Int64("fence", e.state.Fence()).Msg("this proxy leads")
	return true, nil
}

// followTables lists the leader's tables, without runners.
func (e *Engine) followTables() error {
	edition, err := e.store.Edition()
	if err != nil || edition == e.edition {
		return err
	}
	stored, err := e.store.Tables()
	if err != nil {
		return err
	}
	tables := make([]*table, len(stored))
	for i, entry := range stored {
		tables[i] = &table{Table: entry}
	}
	e.ddl.Lock()
	defer e.ddl.Unlock()
	e.relist(slices.Collect(maps.Keys(e.tables)), tables)
	e.edition = edition
	return nil
}

func (e *Engine) takeOver(prepare func() error) error {
	e.ddl.Lock()
	defer e.ddl.Unlock()
	e.resumed.Store(new(time.Now()))
	if err := e.store.Resume(); err != nil {
		return err
	}
	if err := e.resume(true); err != nil {
		return err
	}
	if err := prepare(); err != nil {
		return err
	}
	e.hasLed.Store(true)
	return nil
}

// handOver lets another proxy lead. That settles the jobs which are still running here as after a crash.
func (e *Engine) handOver() {
	_ = e.store.Flush() // what cannot be stored is found out again
	e.state.Resign()
}

// closeShared does not fail for what it could not store, since the next leader makes up for that.
func (e *Engine) closeShared() error {
	err := errors.Join(e.history.Close(), e.ids.release(), e.store.Close())
	if errors.Is(err, store.ErrAway) {
		e.log.Warn().Msg("the last outcomes of jobs are not in the shared state; the next leader looks them up")
	}
	if isOutOfReach(err) {
		return nil
	}
	return err
}
