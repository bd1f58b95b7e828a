package eval

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// comparisons tells whether each operator holds for less, equal and greater.
var comparisons = map[string][3]bool{
	"<": {true, false, false}, "<=": {true, true, false}, "=": {false, true, false},
	"<>": {true, false, true}, ">=": {false, true, true}, ">": {false, false, true},
}

func (b *binder) operation(n *pg.A_Expr, s *scope) *expr {
	op := pgtree.LastName(n.Name)
	if n.Lexpr == nil {
		return b.call(op, []*expr{b.expr(n.Rexpr, s)})
	}
	if n.Lexpr.GetRowExpr() != nil {
		return b.rowOperation(n, op, s)
	}
	left := b.expr(n.Lexpr, s)
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_IN:
		return b.inList(op, b.reusable(left), b.exprs(n.Rexpr.GetList().Items, s))
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN:
		bounds := b.exprs(n.Rexpr.GetList().Items, s)
		within := allOf(b.operator(">=", b.reusable(left), bounds[0]), b.operator("<=", left, bounds[1]))
		if n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN {
			return not(within)
		}
		return within
	case pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		lack("BETWEEN SYMMETRIC")
	}
	right := b.expr(n.Rexpr, s)
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return b.quantified(op, left, right, n.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY)
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		left, right = b.comparable(op, left, right)
		wantSame := n.Kind == pg.A_Expr_Kind_AEXPR_NOT_DISTINCT
		return newExpr(tBool, n.Kind.String(), func(r *Run) Value {
			return Bool((compare(left.eval(r), right.eval(r)) == 0) == wantSame)
		}, left, right)
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return b.nullIf(left, right)
	}
	return b.operator(op, left, right)
}

func (b *binder) operator(op string, left, right *expr) *expr {
	holds, isComparison := comparisons[op]
	if op == "||" && right.typ == tChar && left.typ == tUnknown {
		// PostgreSQL 15 finds this ambiguous, but tools that were written for 14 still send it.
		right = b.cast(right, tText)
	}
	if !isComparison {
		return b.call(op, []*expr{left, right})
	}
	left, right = b.comparable(op, left, right)
	e := newExpr(tBool, op, func(r *Run) Value {
		x, y := left.eval(r), right.eval(r)
		if x.IsNull() || y.IsNull() {
			return Value{}
		}
		return Bool(holds[compare(x, y)+1])
	}, left, right)
	if op == "=" {
		e.role = equality
	}
	return b.fold(e)
}

// comparable casts two operands to the type that they are compared in.
func (b *binder) comparable(op string, left, right *expr) (_, _ *expr) {
	common := comparisonType(op, left.typ, right.typ)
	if common == tBPChar {
		// The cast to text drops the spaces at the end, which the comparison ignores.
		left, right, common = b.cast(left, common), b.cast(right, common), tText
	}
	// The text of an ACL says whether it equals another, though not which comes first.
	if common != arrayOf(pgtypes.ACLItem) || op != "=" && op != "<>" {
		checkOrdered(common)
	}
	return b.cast(left, common), b.cast(right, common)
}

// comparisonType holds both operands of the operator that PostgreSQL picks.
func comparisonType(op string, left, right pgtypes.OID) pgtypes.OID {
	matches := sem.Resolve(op, []pgtypes.OID{left, right})
	if len(matches) != 1 {
		fail(sqlstate.UndefinedFunction, "operator does not exist: %s %s %s", left, op, right)
	}
	x, y := matches[0].Concrete(matches[0].Params[0]), matches[0].Concrete(matches[0].Params[1])
	if x == tText || y == tText {
		return tText
	}
	common, _ := sem.CommonType([]pgtypes.OID{x, y})
	return common
}

func (b *binder) nullIf(left, right *expr) *expr {
	if left.typ == tBPChar || right.typ == tBPChar {
		lack("NULLIF on character(n)")
	}
	x, y := b.comparable("=", b.reusable(left), right)
	// PostgreSQL has operators across these types, so it casts nothing.
	kept := left
	if across := isInteger(left.typ) && isInteger(right.typ) || isFloat(left.typ) || left.typ == tName ||
		isMoment(left.typ); !across {
		kept = x
	}
	e := newExpr(kept.typ, "nullif", func(r *Run) Value {
		if compare(x.eval(r), y.eval(r)) == 0 {
			return Value{}
		}
		return kept.eval(r)
	}, x, y)
	e.shape = kept.shape
	return e
}

// inList binds IN, whose op is =, and NOT IN, whose op is <>.
func (b *binder) inList(op string, left *expr, items []*expr) *expr {
	types := typesOf(append([]*expr{left}, items...))
	if common, misfit := sem.CommonType(types); misfit == 0 && len(items) > 1 && len(slotsRead(items...)) == 0 {
		items = mapped(items, func(item *expr) *expr { return b.cast(item, common) })
		if !slices.ContainsFunc(items, func(item *expr) bool { return item.role != constant }) {
			return b.inConstants(op, left, items)
		}
	}
	tests := mapped(items, func(item *expr) *expr { return b.operator(op, left, item) })
	if op == "=" {
		return anyOf(tests...)
	}
	return allOf(tests...)
}

// inConstants looks a value up among constants of one type.
func (b *binder) inConstants(op string, left *expr, items []*expr) *expr {
	left, _ = b.comparable(op, left, items[0])
	sorted := mapped(items, func(item *expr) Value { return b.cast(item, left.typ).eval(b.folder) })
	slices.SortFunc(sorted, compare)
	hasNull := sorted[len(sorted)-1].IsNull()
	e := strictly(tBool, "in"+op, left, func(_ *Run, v Value) Value {
		_, found := slices.BinarySearchFunc(sorted, v, compare)
		if !found && hasNull {
			return Value{}
		}
		return Bool(found == (op == "="))
	})
	e.value = Array(sorted)
	return e
}

// quantified binds op ANY (array) and op ALL (array).
func (b *binder) quantified(op string, left, array *expr, isAny bool) *expr {
	element := sem.ElementOf(array.typ)
	if array.typ == tUnknown {
		element = tText
		if _, isComparison := comparisons[op]; isComparison {
			element = comparisonType(op, left.typ, tUnknown)
		}
		array = b.cast(array, arrayOf(element))
	} else if element == 0 {
		fail(sqlstate.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	var item Value
	test := b.test(op, b.reusable(left), newExpr(element, "element", func(*Run) Value { return item }))
	return newExpr(tBool, op+map[bool]string{true: " any", false: " all"}[isAny], func(r *Run) Value {
		items := array.eval(r)
		if items.IsNull() {
			return items
		}
		v := verdict{settledBy: isAny}
		for _, item = range items.Items() {
			r.tick()
			if !v.add(test.eval(r)) {
				break
			}
		}
		return v.outcome()
	}, test, array)
}

// test binds an operator that must give a boolean.
func (b *binder) test(op string, left, right *expr) *expr {
	e := b.operator(op, left, right)
	if e.typ != tBool {
		fail(sqlstate.WrongObjectType, "operator %s must yield boolean", op)
	}
	return e
}

// rowOperation compares a row with another, or with each in a list.
func (b *binder) rowOperation(n *pg.A_Expr, op string, s *scope) *expr {
	others := []*pg.Node{n.Rexpr}
	if n.Kind == pg.A_Expr_Kind_AEXPR_IN {
		others = n.Rexpr.GetList().Items
	} else if n.Kind != pg.A_Expr_Kind_AEXPR_OP {
		lack("%s on rows", strings.TrimPrefix(n.Kind.String(), "AEXPR_"))
	}
	left := mapped(b.exprs(n.Lexpr.GetRowExpr().Args, s), b.reusable)
	tests := mapped(others, func(other *pg.Node) *expr {
		if other.GetRowExpr() == nil {
			lack("comparing a row with a %s", pgtree.Kind(other))
		}
		return b.rowTest(op, left, b.exprs(other.GetRowExpr().Args, s))
	})
	if op == "=" {
		return anyOf(tests...)
	}
	return allOf(tests...)
}

func (b *binder) rowTest(op string, left, right []*expr) *expr {
	if len(left) != len(right) || len(left) == 0 {
		fail(sqlstate.SyntaxError, "unequal number of entries in row expressions")
	}
	tests := make([]*expr, len(left))
	for i := range left {
		tests[i] = b.test(op, left[i], right[i])
	}
	if op == "<>" {
		return anyOf(tests...)
	}
	if op != "=" && len(tests) > 1 {
		lack("operator %s on rows", op)
	}
	return allOf(tests...)
}
