package proxy

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
)

// runnerTarget is a runner and the columns that a statement gives values for.
type runnerTarget struct {
	session    *session
	runner     *engine.Runner
	definition *runnerdef.Definition
	columns    []jobColumn
	grants     []home.Grant
	// constants are the defaults that need no evaluation, and computed has the
	// columns whose defaults do.
	constants []constantDefault
	computed  columnSet
	checked   bool
}

type constantDefault struct {
	column jobColumn
	value  translate.Cell
}

// runnerTarget returns nil if the table is no runner. Without columns, the
// statement gives values for all.
func (s *session) runnerTarget(
	ctx context.Context, table translate.TableName, columns []string,
) (*runnerTarget, error) {
	name, found, err := s.findRunner(ctx, table)
	if !found {
		return nil, err
	}
	return s.targetOf(ctx, name, columns)
}

func (s *session) targetOf(ctx context.Context, name runnerdef.Name, columns []string) (*runnerTarget, error) {
	target, err := s.bindTarget(ctx, name, columns)
	if err != nil || isTemporary(name) {
		// What is wrong with a runner is not for those who cannot see it.
		if denied := s.requireOn(ctx, name, "SHOW TABLES"); denied != nil {
			return nil, denied
		}
	}
	return target, err
}

func (s *session) bindTarget(ctx context.Context, name runnerdef.Name, columns []string) (*runnerTarget, error) {
	runner, err := s.proxy.engine.Runner(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &runnerTarget{session: s, runner: runner, definition: runner.Definition()}
	listed := columns != nil
	for _, column := range t.definition.Columns {
		if !listed {
			columns = append(columns, column.Name)
		}
		if column.Default == "" {
			continue
		}
		if value := translate.ParseCell(column.Default, sqllex.ClickHouse); value.Kind == translate.ExpressionCell ||
			column.Name == runnerdef.ColumnEventTime {
			t.computed.add(jobColumnNamed(column.Name))
		} else {
			t.constants = append(t.constants, constantDefault{jobColumnNamed(column.Name), value})
		}
	}
	for i, column := range columns {
		if t.definition.Column(column) == nil {
			return nil, noSuchColumn(name, column)
		}
		if slices.Contains(columns[:i], column) {
			return nil, cherr.Errorf(cherr.DuplicateColumn, "Column %s is specified more than once", column)
		}
		t.columns = append(t.columns, jobColumnNamed(column))
	}
	t.checked = slices.ContainsFunc(t.definition.Constraints, func(c runnerdef.Constraint) bool { return !c.Assume })
	t.grants = insertGrants(name, runner.Options(), columns)
	return t, nil
}

func (t *runnerTarget) checkAccess(ctx context.Context) error {
	if err := t.session.checkWritable(); err != nil {
		return err
	}
	return t.session.account.Require(ctx, t.grants...)
}

// fields describes the columns as a client sees them.
func (t *runnerTarget) fields() []pgtypes.Field {
	fields := make([]pgtypes.Field, len(t.columns))
	for i, column := range t.columns {
		fields[i] = pgtypes.NewField(column.name(), column.oid())
	}
	return fields
}

// runnerSink takes one statement's rows. It must be finished or discarded.
type runnerSink struct {
	target *runnerTarget
	batch  *engine.Batch
	row    jobRow
	// staged has rows that ClickHouse must complete or check first.
	staged    *chblock.Block
	timeLimit string
	firstID   uint64
}

func (t *runnerTarget) open(ctx context.Context) (*runnerSink, error) {
	sink := &runnerSink{}
	return sink, t.reopen(ctx, sink)
}

// reopen starts a statement in a sink, keeping the memory of its last one.
func (t *runnerTarget) reopen(ctx context.Context, sink *runnerSink) error {
	if err := t.checkAccess(ctx); err != nil {
		return err
	}
	batch, err := t.session.jobs().NewBatch(t.runner)
	*sink = runnerSink{target: t, batch: batch, row: sink.row}
	sink.row.zone = t.session.values.Zone
	sink.row.reset()
	return err
}

// addText takes a row in PostgreSQL's text forms, and keeps none of it.
func (k *runnerSink) addText(ctx context.Context, values []pgtypes.Value) error {
	for i, column := range k.target.columns[:len(values)] {
		if err := k.row.setValue(column, values[i]); err != nil {
			return columnError{i, err}
		}
	}
	return k.endRow(ctx)
}

// endRow adds the row whose values have been set, and starts the next.
func (k *runnerSink) endRow(ctx context.Context) error {
	t, row := k.target, &k.row
	defer row.reset()
	for _, constant := range t.constants {
		if !row.given.has(constant.column) {
			if err := row.setCell(constant.column, constant.value, nil); err != nil {
				return err
			}
		}
	}
	if !(row.given | t.computed).has(queryColumn) {
		return sqlstate.Errorf(sqlstate.NotNullViolation,
			`null value in column "query" of relation %q violates not-null constraint`, t.definition.Name.Table)
	}
	if t.checked || t.computed&^row.given != 0 || k.staged != nil && k.staged.Rows() > 0 {
		return k.stage(ctx)
	}
	return k.batch.Add(&row.Row)
}

// finish queues the rows, or holds them, and counts those that were accepted.
func (k *runnerSink) finish(ctx context.Context) (count int64, err error) {
	s, batch := k.target.session, k.batch
	if err := k.evaluateStaged(ctx); err != nil {
		return 0, err
	}
	deferred := s.defersWrites()
	if deferred {
		if k.firstID, err = batch.Seal(); err != nil {
			return 0, err
		}
	}
	if err := s.held.add(heldBatch{batch: batch, target: k.target, timeLimit: k.timeLimit}); err != nil {
		return 0, err
	}
	k.batch, k.staged = nil, nil
	if deferred {
		return int64(batch.Len()), nil
	}
	err = s.held.submit(ctx, s)
	k.firstID = batch.FirstID()
	return int64(batch.Accepted()), err
}

// discard drops the rows, unless they have been finished.
func (k *runnerSink) discard() {
	if k.batch != nil {
		k.batch.Discard()
	}
	k.batch, k.staged = nil, nil
}
