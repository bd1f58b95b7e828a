package dialect

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/google/uuid"
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// ClickHouse analyses each expression in VALUES as if it were a query, and takes none that is random.
// So their values are worked out beforehand, where that can be done.

// maxEvaluatedBytes bounds a value that takes the place of its expression.
const maxEvaluatedBytes = 64 << 10

// evaluated returns the value e of a node as a literal. Done is false if only ClickHouse can tell it, or its error.
func (c *compiler) evaluated(node *pg.Node, e expr) (value pgtypes.Value, done bool) {
	if node == nil {
		return value, false
	}
	now := c.started
	if c.isFresh { // otherwise e does not read the time, and its translation can be kept past the transaction
		now = c.transactionTime()
	}
	value, done = c.Environment.Constant(pgtree.Expression{Statement: c.Text, Node: node}, now)
	return value, done && value.Type == c.settled(e).typ.wireOID() && len(value.Text) <= maxEvaluatedBytes
}

// evaluatedFor is a value of VALUES as a literal that its column reads, if it can be, and otherwise e.
func (c *compiler) evaluatedFor(target targetColumn, node *pg.Node, e expr) expr {
	// A float keeps only 15 digits as a numeric, and a literal would keep all.
	if e.literal != nil || e.param > 0 || e.typ.element().isFloat() && target.typ.element().is(pgtypes.Numeric) {
		return e
	}
	value, done := c.evaluated(node, e)
	plain := expr{typ: e.typ.plain(), literal: &literal{text: value.Text, null: value.Null, location: -1}}
	if !done || e.typ.padded || !target.reads(plain) {
		return e
	}
	return plain
}

// constants are the values of a query without FROM, or nil unless all can be worked out without ClickHouse.
func (c *compiler) constants(q *query) (values []pgtypes.Value) {
	if q.with+q.body != "" {
		return nil
	}
	for _, o := range q.columns {
		value, done := c.evaluated(o.node, o.value)
		if !done {
			return nil
		}
		values = append(values, value)
	}
	return values
}

// isOnce reports whether what is being compiled is computed just once.
func (c *compiler) isOnce() bool { return c.frame != nil && c.frame.isOnce }

// drawn is a literal that will be another the next time.
func (c *compiler) drawn(text string, typ sqlType) expr {
	c.isFresh = true
	return c.typed(literal{text: text, location: -1}, typ)
}

func (c *compiler) drawnTime(at time.Time) expr {
	return c.drawn(at.UTC().Format(wallLayout)+"+00", timestampTZType)
}

// random and randomUUID are given an argument of their own, or ClickHouse would reuse one value for all calls.
func (c *compiler) random([]expr) expr {
	if c.isOnce() {
		return c.drawn(strconv.FormatFloat(rand.Float64(), 'g', -1, 64), float8Type)
	}
	return expr{sql: call("randCanonical", c.newName("")), typ: float8Type}
}

func (c *compiler) randomUUID([]expr) expr {
	if c.isOnce() {
		return c.drawn(uuid.NewString(), uuidType)
	}
	return expr{sql: call("generateUUIDv4", c.newName("")), typ: uuidType}
}
