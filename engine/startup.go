package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/loader"
)

// table is an entry of the catalog. Its plain fields never change once it is
// listed: DDL lists a new entry in its place.
type table struct {
	store.Table
	temporary bool
	// detached also covers a DETACH that lasts only until the next start.
	detached bool
	// gone is closed when the jobs of a detached table's runner have ended.
	gone <-chan struct{}

	// load and startup are nil for a table that has not had to be loaded.
	load, startup *loader.Job
	// runner is set once the definition has been read, even if it cannot run.
	runner atomic.Pointer[Runner]
}

func (t *table) attached() bool { return !t.detached && !t.Detached }

// ready reports, without waiting, whether the table's runner takes jobs.
func (t *table) ready() bool {
	return t.attached() && (t.startup == nil || t.startup.Status() == loader.OK)
}

// loadError is why the table could not be loaded, or nil.
func (t *table) loadError() error {
	if t.load == nil {
		return nil
	}
	if err := t.load.Err(); err != nil {
		return err
	}
	return t.startup.Err()
}

// resume lists the stored tables in place of any others, and sees to all that the store's last writer left.
func (e *Engine) resume(sharedHome bool) error {
	e.instance = instanceName(e.store.Instance())
	e.ids.resume(e.store, sharedHome)
	stored, err := e.store.Tables()
	if err != nil {
		return err
	}
	unfinished, err := e.store.Dropped()
	if err != nil {
		return err
	}
	leftovers, err := e.store.Leftovers()
	if err != nil {
		return err
	}
	if e.history != nil {
		if err := e.history.LoadRefused(); err != nil {
			return err
		}
	}
	if e.journal != nil {
		// These were temporary, or were being dropped.
		unfinished = append(unfinished, slices.DeleteFunc(e.journal.Crashed(), func(crashed store.Table) bool {
			return slices.ContainsFunc(stored, func(t store.Table) bool { return t.ID == crashed.ID && !t.Detached })
		})...)
	}
	for _, entry := range unfinished {
		e.destroy(&table{Table: entry, detached: true})
	}
	tables := make([]*table, len(stored))
	for i, entry := range stored {
		tables[i] = &table{Table: entry}
		if entry.Detached {
			e.finishDetach(tables[i])
		} else {
			e.scheduleLoad(tables[i])
		}
	}
	e.relist(slices.Collect(maps.Keys(e.tables)), tables)
	for _, left := range leftovers {
		e.sweeper.resume(left)
	}
	return nil
}

// finishDetach records the jobs that shared state still has of a detached runner that is not durable.
func (e *Engine) finishDetach(t *table) {
	if e.state == nil {
		return
	}
	if _, options, err := t.Decode(); err == nil && !options.Durable {
		t.gone = e.destroy(&table{Table: t.Table, detached: true})[0]
	}
}

// scheduleLoad queues the jobs that bring a stored table to life. Neither needs ClickHouse.
func (e *Engine) scheduleLoad(t *table) {
	t.load = loader.NewJob(e.background, "load table "+t.Name.String(), e.logged(t, func() error {
		definition, options, err := t.Decode()
		if err != nil {
			return err
		}
		r := e.newRunner(t.ID, definition, options)
		err = e.outlastOutage(r.restoreStop)
		t.runner.Store(r)
		return cmp.Or(err, e.checkClusters(options))
	}))
	t.startup = loader.NewJob(e.startup, "startup table "+t.Name.String(), e.logged(t, func() error {
		return e.outlastOutage(t.runner.Load().recover)
	}), t.load)
	_ = e.loader.Schedule(t.startup) // two jobs in pools that are never removed
}

func (e *Engine) logged(t *table, step func() error) loader.Func {
	return func(context.Context, *loader.Job) error {
		err := step()
		if err != nil && !errors.Is(err, store.ErrDeposed) {
			e.log.Error().Err(err).Stringer("runner", t.Name).Msg("cannot load a runner table")
		}
		return err
	}
}

// awaitLoad promotes the table's own jobs and waits for them.
func (e *Engine) awaitLoad(ctx context.Context, t *table) error {
	if t.startup == nil {
		return nil
	}
	err := e.loader.Load(ctx, e.foreground, t.load, t.startup)
	if datadir.IsFull(err) {
		return sqlstate.Errorf(sqlstate.DiskFull,
			"the jobs of %s cannot be loaded, since the disk is full", t.Name.SQL()).
			WithHint("They are kept, and resume as soon as there is room for a copy of them.")
	}
	if failure, ok := errors.AsType[*loader.Error](err); ok {
		return cherr.Errorf(cherr.AsyncLoadWaitFailed, "%s", failure.Message())
	}
	return err
}

// abandonLoad ends the table's jobs, one way or the other, and unlists them.
func (e *Engine) abandonLoad(t *table) {
	if t.startup != nil {
		e.loader.Remove(t.load, t.startup)
	}
}

// reloadWhere gives some tables that failed to load another try.
func (e *Engine) reloadWhere(isBroken func(*table) bool) {
	e.mu.RLock()
	closed := e.closed
	e.mu.RUnlock()
	if closed {
		return
	}
	e.ddl.Lock()
	defer e.ddl.Unlock()
	for _, t := range e.tables {
		if !e.closed && isBroken(t) {
			e.reload(t, t.Table)
		}
	}
}

// reload lists a table, which has no jobs, anew and loads it.
func (e *Engine) reload(old *table, stored store.Table) *table {
	e.abandonLoad(old)
	if r := old.runner.Load(); r != nil {
		<-r.close(detached)
	}
	t := &table{Table: stored, temporary: old.temporary}
	e.scheduleLoad(t)
	e.relist(nil, []*table{t})
	return t
}

// checkClusters refuses options that the configured clusters cannot serve.
func (e *Engine) checkClusters(options runnerdef.Options) error {
	if options.Cluster == "" && e.home == nil {
		return cherr.Errorf(cherr.BadArguments,
			"There is no home server, so a QueryRunner table needs the setting 'cluster'")
	}
	needed := max(int(options.Shard), 1)
	for _, name := range []string{options.Cluster, options.CompareWith} {
		if name == "" {
			continue
		}
		c, err := e.cluster(name)
		if err != nil {
			return err
		}
		if needed > c.Shards() {
			return noSuchShard(c, needed)
		}
		if options.Shard < 0 {
			needed = c.Shards() // the baseline needs each of the target's
		}
	}
	return nil
}
