package engine

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// maxNameLength bounds the name of a table, and that of its database.
const maxNameLength = 255

// CreateOptions are the variants of CREATE TABLE.
type CreateOptions struct {
	Replace     bool
	IfNotExists bool
	// Temporary keeps the definition in memory only.
	Temporary bool
}

// change runs one DDL statement, and then waits, without holding up other
// statements, for the runners that it has closed.
func (e *Engine) change(ctx context.Context, apply func() ([]<-chan struct{}, error)) error {
	e.mu.RLock()
	closed := e.closed // a shutdown holds ddl for as long as it takes
	e.mu.RUnlock()
	if closed {
		return errShuttingDown
	}
	if err := e.CheckHasQueues(); err != nil {
		return err
	}
	closing, err := func() ([]<-chan struct{}, error) {
		e.ddl.Lock()
		defer e.ddl.Unlock()
		if e.closed {
			return nil, errShuttingDown
		}
		return apply()
	}()
	for _, gone := range closing {
		select {
		case <-gone:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return err
}

// commit stores a change of the catalog and then makes it.
func (e *Engine) commit(remove []runnerdef.Name, add ...*table) error {
	var put []store.Table
	for _, t := range add {
		if len(t.Name.Database) > maxNameLength || len(t.Name.Table) > maxNameLength {
			return cherr.Errorf(cherr.ArgumentOutOfBound,
				"The name of a table or a database may be at most %d bytes long", maxNameLength)
		}
		if !t.temporary {
			put = append(put, t.Table)
		}
	}
	wasStored := func(name runnerdef.Name) bool { return e.tables[name] != nil && !e.tables[name].temporary }
	if e.store != nil && (len(put) > 0 || slices.ContainsFunc(remove, wasStored)) {
		if err := e.store.ChangeTables(remove, put); err != nil {
			return err
		}
	}
	for _, t := range add {
		if t.temporary && e.state != nil {
			e.store.KeepUnlisted(t.Table)
		}
	}
	e.relist(remove, add)
	return nil
}

func (e *Engine) checkFree(name runnerdef.Name) error {
	switch t := e.tables[name]; {
	case t == nil:
		return nil
	case t.attached():
		return cherr.Errorf(cherr.TableAlreadyExists, "Table %s already exists", name.SQL())
	default:
		return cherr.Errorf(cherr.TableAlreadyExists, "Table %s already exists (detached)", name.SQL())
	}
}

// Create makes a table, and reports whether it did. A table that it replaces
// ends as by Drop.
func (e *Engine) Create(ctx context.Context, typed *runnerdef.Definition, how CreateOptions) (created bool, err error) {
	if how.IfNotExists && e.Taken(typed.Name) {
		return false, nil
	}
	definition := typed.Clone()
	if err := e.dropQuerySettings(ctx, definition); err != nil {
		return false, err
	}
	options, err := definition.Normalize()
	if err == nil {
		err = e.checkRunnable(definition, options, how.Temporary)
	}
	if err != nil {
		return false, err
	}
	if !how.Temporary && e.state == nil && e.DiskIsFull() {
		return false, datadir.ErrShort
	}
	err = e.change(ctx, func() ([]<-chan struct{}, error) {
		old := e.tables[definition.Name]
		if old != nil && how.IfNotExists {
			return nil, nil
		}
		if old != nil && (!how.Replace || !old.attached()) {
			return nil, e.checkFree(definition.Name)
		}
		t := &table{Table: store.Table{Name: definition.Name, ID: rand.Uint64() >> 1}, temporary: how.Temporary}
		t.Encode(definition)
		r := e.newRunner(t.ID, definition, options)
		r.unresolved.counted.Store(new(unresolvedCount))
		t.runner.Store(r)
		if err := e.commit([]runnerdef.Name{t.Name}, t); err != nil {
			r.pool.Remove()
			return nil, err
		}
		created = true
		return e.destroy(old), nil
	})
	return created, err
}

// dropQuerySettings leaves out the query settings among the engine's, which
// ClickHouse takes as settings of the CREATE statement itself.
func (e *Engine) dropQuerySettings(ctx context.Context, definition *runnerdef.Definition) error {
	foreign := func(s runnerdef.Setting) bool { return !runnerdef.IsSetting(s.Name) }
	if e.home == nil || !slices.ContainsFunc(definition.Settings, foreign) {
		return nil
	}
	return e.home.Service().Pool().Each(ctx, chconn.Lookup("SELECT name FROM system.settings"),
		chblock.EachRow(func(columns []*chblock.Column, row int) {
			name := columns[0].String(row)
			definition.Settings = slices.DeleteFunc(definition.Settings, func(s runnerdef.Setting) bool {
				return s.Name == name && foreign(s)
			})
		}))
}

func (e *Engine) checkRunnable(definition *runnerdef.Definition, options runnerdef.Options, temporary bool) error {
	if options.Durable && (temporary || e.store == nil) {
		return cherr.Errorf(cherr.BadArguments, "A temporary QueryRunner table cannot be durable")
	}
	if err := e.checkClusters(options); err != nil || definition.Security != runnerdef.Definer {
		return err
	}
	_, err := e.definer(definition.Definer)
	return err
}

// destroy ends tables that have left the catalog.
func (e *Engine) destroy(tables ...*table) (closing []<-chan struct{}) {
	for _, t := range tables {
		if t == nil {
			continue
		}
		e.abandonLoad(t)
		r := t.runner.Load()
		if definition, options, err := t.Decode(); r == nil && err == nil {
			r = e.newRunner(t.ID, definition, options)
		}
		if r == nil {
			continue // a queue that it may have goes at the next start
		}
		if !t.ready() && t.gone == nil {
			// The jobs on disk are due their history rows too.
			r.Stop()
			if err := e.outlastOutage(r.recover); err != nil {
				e.log.Error().Err(err).Stringer("runner", t.Name).Msg("cannot record the jobs of a dropped table")
				if datadir.IsFull(err) {
					e.disk.recordLater(t.Table)
					closing = append(closing, r.close(detached)) // which keeps its queue
					continue
				}
			}
		}
		closing = append(closing, r.close(dropped))
	}
	return closing
}

// Drop removes a table, even a broken one. It cancels the queued jobs and the
// running ones on a cluster, and waits for the running local ones.
func (e *Engine) Drop(ctx context.Context, name runnerdef.Name) error {
	return e.change(ctx, func() ([]<-chan struct{}, error) {
		t, err := e.findAttached(name)
		if err == nil {
			err = e.commit([]runnerdef.Name{name})
		}
		if err != nil {
			return nil, err
		}
		return e.destroy(t), nil
	})
}

// DropDatabase drops the tables of a database, the detached ones too.
func (e *Engine) DropDatabase(ctx context.Context, database string) error {
	return e.change(ctx, func() ([]<-chan struct{}, error) {
		names, tables := e.inDatabase(database)
		if len(names) == 0 {
			return nil, nil
		}
		if err := e.commit(names); err != nil {
			return nil, err
		}
		return e.destroy(tables...), nil
	})
}

func (e *Engine) inDatabase(database string) (names []runnerdef.Name, tables []*table) {
	for name, t := range e.tables {
		if name.Database == database {
			names, tables = append(names, name), append(tables, t)
		}
	}
	return names, tables
}

// Detach ends a table's jobs as Drop does, but keeps its definition for Attach.
// Unless permanently, the next start attaches it again.
func (e *Engine) Detach(ctx context.Context, name runnerdef.Name, permanently bool) error {
	return e.change(ctx, func() ([]<-chan struct{}, error) {
		t, err := e.findAttached(name)
		if err != nil {
			return nil, err
		}
		_ = e.awaitLoad(context.Background(), t) // a broken table is detached too
		r := t.runner.Load()
		kept := &table{Table: t.Table, temporary: t.temporary, detached: true}
		kept.Detached = permanently
		if r != nil && t.ready() {
			kept.gone = r.gone
		}
		if err := e.commit(nil, kept); err != nil {
			return nil, err
		}
		e.abandonLoad(t)
		if r == nil {
			return nil, nil
		}
		return []<-chan struct{}{r.close(detached)}, nil
	})
}

// Attach brings a detached table back, and waits until it has loaded.
func (e *Engine) Attach(ctx context.Context, name runnerdef.Name) error {
	var loading *table
	err := e.change(ctx, func() ([]<-chan struct{}, error) {
		t := e.tables[name]
		switch {
		case t == nil:
			return nil, cherr.Errorf(cherr.UnknownTable, "There is no detached table %s", name.SQL())
		case t.attached():
			return nil, e.checkFree(name)
		case t.gone != nil && !isClosed(t.gone):
			return nil, cherr.Errorf(cherr.TableAlreadyExists,
				"Table %s is still being detached: its running jobs have not ended", name.SQL())
		}
		stored := t.Table
		stored.Detached = false
		if err := e.commit(nil, &table{Table: stored, temporary: t.temporary, detached: true}); err != nil {
			return nil, err
		}
		loading = e.reload(t, stored)
		return nil, nil
	})
	if err != nil {
		return err
	}
	return e.awaitLoad(ctx, loading)
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// Rename gives a table another name. Its jobs go on.
func (e *Engine) Rename(ctx context.Context, from, to runnerdef.Name) error {
	return e.change(ctx, func() ([]<-chan struct{}, error) {
		if _, err := e.findAttached(from); err != nil {
			return nil, err
		}
		return nil, e.move(map[runnerdef.Name]runnerdef.Name{from: to})
	})
}

// Exchange swaps the names of two tables.
func (e *Engine) Exchange(ctx context.Context, a, b runnerdef.Name) error {
	return e.change(ctx, func() ([]<-chan struct{}, error) {
		for _, name := range []runnerdef.Name{a, b} {
			if _, err := e.findAttached(name); err != nil {
				return nil, err
			}
		}
		return nil, e.move(map[runnerdef.Name]runnerdef.Name{a: b, b: a})
	})
}

// RenameDatabase moves every table of a database to another.
func (e *Engine) RenameDatabase(ctx context.Context, from, to string) error {
	return e.change(ctx, func() ([]<-chan struct{}, error) {
		moves := map[runnerdef.Name]runnerdef.Name{}
		names, _ := e.inDatabase(from)
		for _, name := range names {
			moves[name] = runnerdef.Name{Database: to, Table: name.Table}
		}
		return nil, e.move(moves)
	})
}

func (e *Engine) move(moves map[runnerdef.Name]runnerdef.Name) error {
	var left []runnerdef.Name
	var moved []*table
	for from, to := range moves {
		if _, vacated := moves[to]; !vacated {
			if err := e.checkFree(to); err != nil {
				return err
			}
		}
		t := e.successor(e.tables[from])
		t.Name = to
		left, moved = append(left, from), append(moved, t)
	}
	if err := e.commit(left, moved...); err != nil {
		return err
	}
	for _, t := range moved {
		if r := t.runner.Load(); r != nil {
			definition := r.Definition().Clone()
			definition.Name = t.Name
			r.redefine(definition, r.Options())
		}
	}
	return nil
}

// successor returns an entry to list in place of t, once t has loaded or failed to.
func (e *Engine) successor(t *table) *table {
	_ = e.awaitLoad(context.Background(), t) // the failure stays with the jobs
	next := &table{
		Table: t.Table, temporary: t.temporary, detached: t.detached, gone: t.gone, load: t.load, startup: t.startup,
	}
	next.runner.Store(t.runner.Load())
	return next
}

// Alter replaces a table's definition by what modify makes of a copy of it.
// New settings apply to the jobs that are queued too.
func (e *Engine) Alter(
	ctx context.Context, name runnerdef.Name, modify func(*runnerdef.Definition) (*runnerdef.Definition, error),
) error {
	return e.change(ctx, func() ([]<-chan struct{}, error) {
		r, err := e.Runner(ctx, name)
		if err != nil {
			return nil, err
		}
		definition, err := modify(r.Definition().Clone())
		if err != nil {
			return nil, err
		}
		options, err := definition.Normalize()
		if err != nil {
			return nil, err
		}
		t := e.successor(e.tables[name])
		t.Encode(definition)
		if err := e.commit(nil, t); err != nil {
			return nil, err
		}
		r.redefine(definition, options)
		e.version.Add(1)
		return nil, nil
	})
}
