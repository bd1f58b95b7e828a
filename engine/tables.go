package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Table is a runner table at one moment.
type Table struct {
	Name runnerdef.Name
	// Definition is nil if it cannot be read. It must not be changed.
	Definition *runnerdef.Definition
	Options    runnerdef.Options
	Temporary  bool
	Detached   bool
	// Err is why the table cannot be used.
	Err error
	Load
}

// Version changes whenever a table does.
func (e *Engine) Version() uint64 { return e.version.Load() }

func (e *Engine) find(name runnerdef.Name) *table {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.tables[name]
}

// Has reports whether name is an attached runner table, even a broken one.
func (e *Engine) Has(name runnerdef.Name) bool {
	t := e.find(name)
	return t != nil && t.attached()
}

// Taken reports whether name is a runner table, attached or not.
func (e *Engine) Taken(name runnerdef.Name) bool { return e.find(name) != nil }

func (e *Engine) findAttached(name runnerdef.Name) (*table, error) {
	if t := e.find(name); t != nil && t.attached() {
		return t, nil
	}
	return nil, cherr.Errorf(cherr.UnknownTable, "Table %s does not exist", name.SQL())
}

// Runner returns a table's runner. During start-up it promotes the loading of
// that table, and waits for nothing else.
func (e *Engine) Runner(ctx context.Context, name runnerdef.Name) (*Runner, error) {
	if err := e.CheckHasQueues(); err != nil {
		return nil, err
	}
	t, err := e.findAttached(name)
	if err == nil && !t.ready() {
		err = e.awaitLoad(ctx, t)
	}
	if err != nil {
		return nil, err
	}
	return t.runner.Load(), nil
}

// RunnerByID returns nil unless the runner is attached and loaded.
func (e *Engine) RunnerByID(id uint64) *Runner {
	for _, t := range e.sortedTables() {
		if t.ID == id && t.attached() {
			return t.runner.Load()
		}
	}
	return nil
}

// Definition returns a table's definition, which must not be changed, even if
// the table cannot run.
func (e *Engine) Definition(name runnerdef.Name) (*runnerdef.Definition, error) {
	t := e.find(name)
	if t == nil {
		_, err := e.findAttached(name)
		return nil, err
	}
	info := t.describe()
	if info.Definition == nil {
		return nil, info.Err
	}
	return info.Definition, nil
}

// Tables describes every table, in order of name.
func (e *Engine) Tables() []Table {
	tables := e.sortedTables()
	infos := make([]Table, len(tables))
	for i, t := range tables {
		infos[i] = t.describe()
	}
	return infos
}

func (e *Engine) sortedTables() []*table {
	e.mu.RLock()
	tables := slices.Collect(maps.Values(e.tables))
	e.mu.RUnlock()
	slices.SortFunc(tables, func(a, b *table) int {
		return cmp.Or(cmp.Compare(a.Name.Database, b.Name.Database), cmp.Compare(a.Name.Table, b.Name.Table))
	})
	return tables
}

func (t *table) describe() Table {
	info := Table{Name: t.Name, Temporary: t.temporary, Detached: !t.attached()}
	if r := t.runner.Load(); r != nil {
		setup := r.setup.Load()
		info.Definition, info.Options, info.Load, info.Err = setup.definition, setup.Options, r.Load(), t.loadError()
	} else {
		info.Definition, info.Options, info.Err = t.Decode()
	}
	return info
}

// relist changes the catalog in memory, with ddl held.
func (e *Engine) relist(remove []runnerdef.Name, add []*table) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range remove {
		delete(e.tables, name)
	}
	for _, t := range add {
		e.tables[t.Name] = t
	}
	e.version.Add(1)
}
