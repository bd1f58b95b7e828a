// Package eval answers PostgreSQL queries on tables held in memory.
//
// Prepare binds a parse tree into closures, resolving names and types as
// PostgreSQL does. Whatever it answers is PostgreSQL's answer; for anything
// else its error is ErrUnsupported. Text sorts byte by byte, as under the C
// collation.
//
// Every relation of a statement has a slot in the Run, which points at its
// current row. Joins move slots and copy nothing, and a subquery reads an
// outer row from the same slots.
package eval

import (
	"cmp"
	"context"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// Environment supplies what a query can name, beyond the built-in functions.
// Its methods fail by calling Raise.
type Environment interface {
	// Table returns nil if there is no such table. The schema may be empty.
	Table(schema, name string) *Table
	// Function returns the zero Function for a signature that it does not compute.
	Function(signature *sem.Signature) Function
	// ObjectName and ObjectID are the output and input of the reg* types.
	ObjectName(r *Run, class pgtypes.OID, id int64) string
	ObjectID(r *Run, class pgtypes.OID, name string) int64
	Zone() *time.Location
	// ISOIntervals reports whether IntervalStyle is iso_8601.
	ISOIntervals() bool
	DateStyle(ctx context.Context) (string, error)
}

// Table is a relation that queries can read.
type Table struct {
	Schema string
	Name   string
	Fields []pgtypes.Field
	// System counts the last Fields, which * leaves out.
	System int
	// Size is roughly how many rows to expect, for ordering joins.
	Size int
	// Rows is called at most once in a run.
	Rows func(r *Run) *Rows
	// Scan, if set, hands over the rows a part at a time, until visit returns false.
	// It stands in for Rows where a statement reads the table in only one place.
	Scan func(r *Run, visit func(*Rows) bool) bool
	// Lookup, if set, is a cheaper way to the rows whose column Key equals a
	// value. It may return other rows too.
	Lookup func(r *Run, key Value) *Rows
	Key    int
}

// Rows is the contents of a relation. Cells are computed as they are read.
type Rows struct {
	Len int
	At  func(row, column int) Value
	// lentColumns is the width of rows that a Scan will overwrite, and 0 for those that last.
	lentColumns int
}

// Stored returns rows that are already computed.
func Stored(rows [][]Value) *Rows {
	return &Rows{Len: len(rows), At: func(row, column int) Value { return rows[row][column] }}
}

// Plan is a bound query. It is used by one goroutine at a time.
type Plan struct {
	Params []pgtypes.OID
	Fields []pgtypes.Field
	// Volatile says that running it has side effects.
	Volatile bool
	// Partial says that it has a call which fails with ErrUnsupported if a row reaches it.
	Partial bool

	env          Environment
	query        *query
	slots, memos int
	// size is about its memory.
	size int
	// lookups are the object names written in the query, which are resolved
	// before each run.
	lookups []*expr
}

// Prepare binds a SELECT that was parsed from sql. Declared has the parameter
// types that the client gave. The plan's memory is taken from the claim of ctx.
func Prepare(
	ctx context.Context, env Environment, sql string, tree *pg.SelectStmt, declared []pgtypes.OID,
) (plan *Plan, err error) {
	defer catch(&err)
	work := cmp.Or(quota.Of(ctx), &quota.Claim{})
	before := work.Held()
	b := &binder{env: env, sql: sql, params: append([]pgtypes.OID{}, declared...)}
	b.folder = &Run{ctx: ctx, env: env, claim: work}
	defer b.folder.forgetLarge()
	top := b.resolvedQuery(tree, nil)
	chooseScans(b.scannable)
	plan = &Plan{
		Params: b.params, Fields: []pgtypes.Field{}, Volatile: b.volatile, Partial: b.partial,
		env: env, query: top, slots: b.slots, memos: b.memos, lookups: b.lookups, size: int(work.Held() - before),
	}
	for _, output := range top.columns {
		if output.typ == tRecord {
			lack("a record in a result")
		}
		plan.Fields = append(plan.Fields, pgtypes.Field{Name: output.name, Type: output.typ, Modifier: output.modifier})
	}
	for i, typ := range b.params {
		if typ == pgtypes.Unspecified || typ == tUnknown {
			fail(sqlstate.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1)
		}
	}
	return plan, nil
}

// binder holds the state of one Prepare.
type binder struct {
	env    Environment
	sql    string
	params []pgtypes.OID
	// folder evaluates constant expressions.
	folder       *Run
	slots, memos int
	// reads lists every column reference so far, from which a subquery learns
	// what it needs from outside.
	reads   []*expr
	lookups []*expr
	// scannable are the steps that read a table which has a Scan.
	scannable []*step
	volatile  bool
	partial   bool
}

// grow counts nodes of the plan.
func (b *binder) grow(nodes int) {
	b.folder.ticks(nodes)
	b.folder.hold(nodes * nodeBytes)
}

func (b *binder) newSlot() int {
	b.slots++
	return b.slots - 1
}

func (b *binder) newMemo() int {
	b.memos++
	return b.memos - 1
}

// outerReads runs bind and returns the columns that it read from relations
// which existed before it.
func (b *binder) outerReads(bind func()) (outer []*expr) {
	firstSlot, firstRead := b.slots, len(b.reads)
	bind()
	for _, read := range b.reads[firstRead:] {
		b.folder.ticks(len(outer))
		if read.slot < firstSlot && !containsSame(outer, read) {
			outer = append(outer, read)
		}
	}
	b.reads = append(b.reads[:firstRead], outer...)
	return outer
}
