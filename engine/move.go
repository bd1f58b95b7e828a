package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/journal"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/engine/store/postgres"
	"github.com/clickrunner/clickrunner/internal/datadir"
)

// The store's file is renamed before it is copied, so that no proxy can run its jobs a second time.
const (
	storeFile  = "runners.db"
	movingFile = storeFile + ".moving"
	movedFile  = storeFile + ".moved"
)

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

func rename(dir, from, to string) error {
	return datadir.Rename(filepath.Join(dir, from), filepath.Join(dir, to))
}

// CheckDir refuses a Config.Dir whose runners would be passed over in silence. It changes nothing.
func CheckDir(dir string, hasState bool) error {
	switch {
	case exists(dir, movingFile):
		return fmt.Errorf("%s was being moved into `state`: run `clickrunner move-state` again", dir)
	case hasState && exists(dir, storeFile):
		return fmt.Errorf("%s has a proxy's own runners and schedules, which `state` would leave unused: "+
			"move them there with `clickrunner move-state`, or remove that directory if none is wanted", dir)
	case !hasState && exists(dir, movedFile):
		return fmt.Errorf("the runners and schedules of %s have been moved into `state`: set that key, "+
			"or remove %s there to start without them", dir, movedFile)
	}
	return nil
}

// Moved is what Move has brought into the state.
type Moved struct{ Runners, Schedules int }

// Move brings a stopped engine's directory into shared state that is empty, and that no proxy leads.
// It uses config's Dir, Home, State, history keys and Log. After any failure it can be run again.
func Move(ctx context.Context, config Config) (Moved, error) {
	dir, state := config.Dir, config.State
	defer state.Close()
	if !exists(dir, storeFile) && !exists(dir, movingFile) {
		return Moved{}, fmt.Errorf("there is nothing to move in %s", dir)
	}
	if err := takeLease(ctx, state); err != nil {
		return Moved{}, err
	}
	defer context.AfterFunc(ctx, state.Resign)()
	target := store.Shared(state)
	if exists(dir, storeFile) {
		if err := prepareMove(ctx, config, target); err != nil {
			return Moved{}, err
		}
	}
	moved, err := copyDir(config, target)
	if err != nil {
		return moved, err
	}
	return moved, errors.Join(
		os.RemoveAll(filepath.Join(dir, journalDir)), rename(dir, movingFile, movedFile))
}

func takeLease(ctx context.Context, state *postgres.State) error {
	isFree, err := state.Look(ctx)
	if isFree && err == nil {
		isFree, err = state.Take(ctx)
	}
	if err == nil && !isFree {
		return fmt.Errorf("the state is in use by %s: stop the proxies that share it, and wait for its lease to end",
			cmp.Or(state.Leader().Address, "a proxy"))
	}
	return err
}

// prepareMove does all that leaves the directory fit for use, and then ends that.
func prepareMove(ctx context.Context, config Config, target *store.Store) error {
	if err := target.CheckEmpty(); err != nil {
		return err
	}
	source, err := store.Open(filepath.Join(config.Dir, storeFile), config.Reserve)
	if err != nil {
		return err
	}
	if err := errors.Join(deliverHistory(ctx, config, source), source.Close()); err != nil {
		return err
	}
	return rename(config.Dir, storeFile, movingFile)
}

// deliverHistory sends the rows that wait in the directory, since only there is it known which were sent before.
func deliverHistory(ctx context.Context, config Config, source *store.Store) error {
	kept, err := journal.Open(filepath.Join(config.Dir, journalDir), config.Dir, config.Reserve, config.Log)
	if err != nil {
		return err
	}
	defer kept.Close()
	options := historyOptions(config)
	options.Durable, options.Journal, options.BeforeFlush = source, kept, func(context.Context) {}
	options.Places, options.Refusals = source, source
	writer, err := history.Open(options)
	if err != nil {
		return err
	}
	if err := errors.Join(writer.Flush(ctx), writer.Close()); err != nil {
		return fmt.Errorf("send the waiting history to the home server: %w", err)
	}
	return nil
}

func copyDir(config Config, target *store.Store) (moved Moved, err error) {
	source, err := store.Open(filepath.Join(config.Dir, movingFile), config.Reserve)
	if err != nil {
		return moved, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	crashed, err := journal.Open(filepath.Join(config.Dir, journalDir), config.Dir, config.Reserve, config.Log)
	if err != nil {
		return moved, err
	}
	defer crashed.Close()
	tables, err := source.Tables()
	if err != nil {
		return moved, err
	}
	schedules, err := source.Schedules()
	if err != nil {
		return moved, err
	}
	// The jobs that a crash has left in the journal are due their history rows from the first leader.
	var others []store.OtherQueue
	for _, table := range crashed.Crashed() {
		others = append(others, store.OtherQueue{Table: table, Load: crashed.Queue(table.ID, nil).Load})
	}
	return Moved{Runners: len(tables), Schedules: len(schedules)}, target.Import(source, others)
}
