package eval

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// condition binds an expression that must be boolean.
func (b *binder) condition(node *pg.Node, s *scope, construct string) *expr {
	e := b.expr(node, s)
	if e.typ != tBool && e.typ != tUnknown {
		fail(sqlstate.DatatypeMismatch, "argument of %s must be type boolean, not type %s", construct, e.typ)
	}
	return b.cast(e, tBool)
}

func (b *binder) boolExpr(n *pg.BoolExpr, s *scope) *expr {
	construct := strings.TrimSuffix(n.Boolop.String(), "_EXPR")
	args := mapped(n.Args, func(arg *pg.Node) *expr { return b.condition(arg, s, construct) })
	switch n.Boolop {
	case pg.BoolExprType_AND_EXPR:
		return allOf(args...)
	case pg.BoolExprType_OR_EXPR:
		return anyOf(args...)
	}
	return not(args[0])
}

// verdict folds booleans by AND, which false settles, or by OR, which true does.
type verdict struct {
	settledBy        bool
	settled, sawNull bool
}

// add reports whether the outcome is still open.
func (v *verdict) add(term Value) bool {
	v.sawNull = v.sawNull || term.IsNull()
	v.settled = !term.IsNull() && term.Bool() == v.settledBy
	return !v.settled
}

func (v *verdict) outcome() Value {
	if v.sawNull && !v.settled {
		return Value{}
	}
	return Bool(v.settled == v.settledBy)
}

func junction(op string, settledBy bool, role role, terms []*expr) *expr {
	if len(terms) == 1 {
		return terms[0]
	}
	return newExpr(tBool, op, func(r *Run) Value {
		v := verdict{settledBy: settledBy}
		for _, term := range terms {
			if !v.add(term.eval(r)) {
				break
			}
		}
		return v.outcome()
	}, terms...).as(role)
}

func allOf(terms ...*expr) *expr { return junction("and", false, conjunction, terms) }
func anyOf(terms ...*expr) *expr { return junction("or", true, computed, terms) }

func not(e *expr) *expr {
	return strictly(tBool, "not", e, func(_ *Run, v Value) Value { return Bool(!v.Bool()) })
}

func (b *binder) nullTest(n *pg.NullTest, s *scope) *expr {
	arg, wantNull := b.expr(n.Arg, s), n.Nulltesttype == pg.NullTestType_IS_NULL
	if arg.typ == tRecord {
		lack("IS NULL on a record")
	}
	return newExpr(tBool, n.Nulltesttype.String(), func(r *Run) Value {
		return Bool(arg.eval(r).IsNull() == wantNull)
	}, arg)
}

func (b *binder) booleanTest(n *pg.BooleanTest, s *scope) *expr {
	test := strings.ReplaceAll(n.Booltesttype.String(), "_", " ")
	arg, negated := b.condition(n.Arg, s, test), strings.Contains(test, "NOT")
	var want Value
	if !strings.HasSuffix(test, "UNKNOWN") {
		want = Bool(strings.HasSuffix(test, "TRUE"))
	}
	return newExpr(tBool, test, func(r *Run) Value { return Bool((compare(arg.eval(r), want) == 0) != negated) }, arg)
}

func (b *binder) caseExpr(n *pg.CaseExpr, s *scope) *expr {
	var subject *expr
	if n.Arg != nil {
		subject = b.reusable(b.known(b.expr(n.Arg, s)))
	}
	var tests []*expr
	// PostgreSQL weighs the type of ELSE first.
	results := []*expr{newConstant(tUnknown, Value{})}
	for _, arm := range n.Args {
		when := arm.GetCaseWhen()
		if subject != nil {
			tests = append(tests, b.operator("=", subject, b.expr(when.Expr, s)))
		} else {
			tests = append(tests, b.condition(when.Expr, s, "CASE/WHEN"))
		}
		results = append(results, b.expr(when.Result, s))
	}
	if n.Defresult != nil {
		results[0] = b.expr(n.Defresult, s)
	}
	checkNoSets("CASE", slices.Concat(tests, results))
	common := b.unify("CASE", results)
	e := newExpr(common.typ, "case", func(r *Run) Value {
		for i, test := range tests {
			if test.eval(r).Bool() {
				return results[i+1].eval(r)
			}
		}
		return results[0].eval(r)
	}, slices.Concat(tests, results)...)
	e.shape = common
	return e
}

// maxReusedParts bounds an operand that is copied into several tests. Nested
// copies grow exponentially.
const maxReusedParts = 1000

// reusable returns e, having checked that it can be evaluated many times over.
func (b *binder) reusable(e *expr) *expr {
	parts := 0
	if e.has(func(part *expr) bool { parts++; return part.role == volatile || parts > maxReusedParts }) {
		lack("a volatile or very large operand of CASE, IN or BETWEEN")
	}
	return e
}

func (b *binder) coalesce(args []*expr) *expr {
	checkNoSets("COALESCE", args)
	common := b.unify("COALESCE", args)
	e := newExpr(common.typ, "coalesce", func(r *Run) (v Value) {
		for i := 0; i < len(args) && v.IsNull(); i++ {
			v = args[i].eval(r)
		}
		return v
	}, args...)
	e.shape = common
	return e
}

func (b *binder) minMax(n *pg.MinMaxExpr, s *scope) *expr {
	name, args, direction := strings.TrimPrefix(n.Op.String(), "IS_"), b.exprs(n.Args, s), 1
	if n.Op == pg.MinMaxOp_IS_LEAST {
		direction = -1
	}
	common := b.unify(name, args)
	checkOrdered(common.typ)
	e := newExpr(common.typ, name, func(r *Run) Value { return extreme(evalAll(r, args), direction) }, args...)
	e.shape = common
	return e
}

// extreme returns the greatest value, or the least for direction -1, leaving
// out NULLs.
func extreme(values []Value, direction int) (best Value) {
	for _, v := range values {
		if !v.IsNull() && (best.IsNull() || compare(v, best)*direction > 0) {
			best = v
		}
	}
	return best
}
