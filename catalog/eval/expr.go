package eval

import (
	"errors"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// shape is the type of an expression or a column.
type shape struct {
	typ      pgtypes.OID
	modifier int32
	// fields are those of a record, where they are known.
	fields []pgtypes.Field
}

func plain(typ pgtypes.OID) shape { return shape{typ: typ, modifier: pgtypes.NoModifier} }

// role sorts expressions by what the planner may do with them.
type role uint8

const (
	computed role = iota
	constant
	parameter
	columnRead
	// relabelled is a cast that leaves the value as it is.
	relabelled
	// equality is true when its two arguments compare equal.
	equality
	conjunction
	subquery
	aggregated
	// spread is a window function or a set-returning one.
	spread
	// volatile has side effects, so it runs only for rows that passed all else.
	volatile
)

// expr is a bound expression.
type expr struct {
	shape
	role role
	// op names the computation: with equal arguments, equal ops agree.
	op string
	// args of a subquery are the outer columns that it reads.
	args []*expr
	eval func(*Run) Value

	// slot and column place a columnRead. A parameter's number is in column.
	slot, column int
	value        Value
}

func newExpr(typ pgtypes.OID, op string, eval func(*Run) Value, args ...*expr) *expr {
	return &expr{shape: plain(typ), op: op, args: args, eval: eval}
}

func newConstant(typ pgtypes.OID, v Value) *expr {
	return &expr{shape: plain(typ), role: constant, value: v, eval: func(*Run) Value { return v }}
}

func readColumn(of shape, slot, column int) *expr {
	return &expr{shape: of, role: columnRead, slot: slot, column: column, eval: func(r *Run) Value {
		if at := r.slots[slot]; at.rows != nil {
			return at.rows.At(at.row, column)
		}
		return Value{}
	}}
}

func (e *expr) as(role role) *expr {
	e.role = role
	return e
}

func (e *expr) same(other *expr) bool {
	return e.role == other.role && e.op == other.op && e.typ == other.typ && e.slot == other.slot &&
		e.column == other.column && e.value.kind == other.value.kind && e.value.s == other.value.s &&
		compare(e.value, other.value) == 0 && slices.EqualFunc(e.args, other.args, (*expr).same)
}

func containsSame(list []*expr, e *expr) bool { return slices.ContainsFunc(list, e.same) }

// has reports whether e or any part of it passes test.
func (e *expr) has(test func(*expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.args, func(arg *expr) bool { return arg.has(test) })
}

func (e *expr) hasRole(role role) bool {
	return e.has(func(part *expr) bool { return part.role == role })
}

// slotsRead returns the slots whose rows the expressions depend on.
func slotsRead(exprs ...*expr) (slots []int) {
	for _, e := range exprs {
		e.has(func(part *expr) bool {
			if part.role == columnRead && !slices.Contains(slots, part.slot) {
				slots = append(slots, part.slot)
			}
			return false
		})
	}
	return slots
}

func evalAll(r *Run, exprs []*expr) []Value {
	return appendAll(make([]Value, 0, len(exprs)), r, exprs)
}

func appendAll(values []Value, r *Run, exprs []*expr) []Value {
	for _, e := range exprs {
		values = append(values, e.eval(r))
	}
	return values
}

// fold computes e at once if its arguments are constant. That also brings out
// what the evaluator lacks while the query can still go elsewhere. Any other
// error waits for the run, which may never reach e.
func (b *binder) fold(e *expr) *expr {
	if slices.ContainsFunc(e.args, func(arg *expr) bool { return arg.role != constant }) {
		return e
	}
	var v Value
	err := Try(func() { v = e.eval(b.folder) })
	if errors.Is(err, ErrUnsupported) || err != nil && pgtree.Halted(b.folder.ctx, err) {
		Raise(err)
	} else if err != nil {
		return e
	}
	b.folder.hold(v.ownSize())
	folded := newConstant(e.typ, v)
	folded.shape = e.shape
	return folded
}

func (b *binder) exprs(nodes []*pg.Node, s *scope) []*expr {
	return mapped(nodes, func(node *pg.Node) *expr { return b.expr(node, s) })
}

func (b *binder) expr(node *pg.Node, s *scope) *expr {
	b.grow(1)
	switch n := node.Node.(type) {
	case *pg.Node_AConst:
		return b.literal(n.AConst)
	case *pg.Node_ParamRef:
		return b.parameter(int(n.ParamRef.Number))
	case *pg.Node_ColumnRef:
		return b.columnRef(n.ColumnRef, s)
	case *pg.Node_TypeCast:
		return b.typeCast(n.TypeCast, s)
	case *pg.Node_CollateClause:
		if name := pgtree.LastName(n.CollateClause.Collname); !sem.SortsByCodePoint(name) {
			lack("collation %q", name)
		}
		return b.expr(n.CollateClause.Arg, s)
	case *pg.Node_AExpr:
		return b.operation(n.AExpr, s)
	case *pg.Node_BoolExpr:
		return b.boolExpr(n.BoolExpr, s)
	case *pg.Node_NullTest:
		return b.nullTest(n.NullTest, s)
	case *pg.Node_BooleanTest:
		return b.booleanTest(n.BooleanTest, s)
	case *pg.Node_CaseExpr:
		return b.caseExpr(n.CaseExpr, s)
	case *pg.Node_CoalesceExpr:
		return b.coalesce(b.exprs(n.CoalesceExpr.Args, s))
	case *pg.Node_MinMaxExpr:
		return b.minMax(n.MinMaxExpr, s)
	case *pg.Node_AArrayExpr:
		return b.arrayExpr(n.AArrayExpr, s, pgtypes.Unspecified)
	case *pg.Node_AIndirection:
		return b.indirection(n.AIndirection, s)
	case *pg.Node_FuncCall:
		return b.funcCall(n.FuncCall, s)
	case *pg.Node_SqlvalueFunction:
		return b.keywordFunction(node)
	case *pg.Node_SubLink:
		return b.subLink(n.SubLink, s)
	}
	lack("%s", pgtree.Kind(node))
	return nil
}

func (b *binder) literal(n *pg.A_Const) *expr {
	switch v := n.Val.(type) {
	case nil:
		return newConstant(tUnknown, Value{})
	case *pg.A_Const_Ival:
		return newConstant(tInt4, Int(v.Ival.Ival))
	case *pg.A_Const_Boolval:
		return newConstant(tBool, Bool(v.Boolval.Boolval))
	case *pg.A_Const_Sval:
		return newConstant(tUnknown, Text(v.Sval.Sval))
	case *pg.A_Const_Fval:
		typ := sem.NumberType(v.Fval.Fval)
		return newConstant(typ, b.folder.Parse(typ, v.Fval.Fval))
	}
	lack("a bit string")
	return nil
}

func (b *binder) parameter(number int) *expr {
	if number < 1 || number > pgtypes.MaxParameters {
		Raise(pgtypes.NoParameterError(number))
	}
	for len(b.params) < number {
		b.params = append(b.params, pgtypes.Unspecified)
	}
	typ := b.params[number-1]
	if typ == pgtypes.Unspecified {
		typ = tUnknown
	}
	checkReadable(typ)
	return &expr{
		shape: plain(typ), role: parameter, column: number, eval: func(r *Run) Value { return r.params[number-1] },
	}
}

// keywordFunction binds CURRENT_USER and its like, as calls of the same name.
func (b *binder) keywordFunction(node *pg.Node) *expr {
	if node.GetSqlvalueFunction().Typmod >= 0 {
		lack("a precision on the current time")
	}
	switch name := pgtree.ColumnName(&pg.ResTarget{Val: node}); name {
	case "current_timestamp":
		return b.call("now", nil)
	case "localtimestamp":
		return b.cast(b.call("now", nil), tTimestamp)
	case "current_date":
		return b.cast(b.call("now", nil), tDate)
	case "current_catalog":
		return b.call("current_database", nil)
	case "user", "current_role":
		return b.call("current_user", nil)
	default:
		return b.call(name, nil)
	}
}
