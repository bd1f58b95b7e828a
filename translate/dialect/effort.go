package dialect

import (
	"context"
	"unsafe"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

const (
	// maxSteps and maxExpressionBytes bound the work on one statement.
	maxSteps           = 10_000_000
	maxExpressionBytes = 4 << 20
	// maxJoinedColumns is PostgreSQL's limit.
	maxJoinedColumns = 32767
	// nameCost is about the memory of a column.
	nameCost = 2 * int(unsafe.Sizeof(column{}))
)

// effort bounds a compiler's time and memory.
type effort struct {
	// ctx is nil for a compiler that only writes values.
	ctx   context.Context
	work  *quota.Claim
	steps int
	// widestTable counts the columns of the widest table so far.
	widestTable int
	// halt is why the compiler must stop, whatever the statement's dialect.
	halt error
}

// step counts some work, which keeps so many bytes.
func (e *effort) step(bytes int) {
	e.steps++
	switch {
	case e.halt != nil || e.ctx == nil:
	case e.steps > maxSteps:
		e.halt = sqlstate.Errorf(sqlstate.StatementTooComplex, "statement is too complex to translate")
	case e.ctx.Err() != nil:
		e.halt = context.Cause(e.ctx)
	default:
		e.halt = e.work.Take(e.ctx, int64(bytes))
	}
	if e.halt != nil {
		panic(failure{err: e.halt})
	}
}

// checkWidth stops a select list that doubles from one query to the next. A table of ClickHouse's may be wider.
func (e *effort) checkWidth(columns int) {
	if err := pgtree.CheckWidth(columns); err != nil && columns > e.widestTable {
		panic(failure{err: err})
	}
}
