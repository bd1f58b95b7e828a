package eval

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// Function computes one of PostgreSQL's signatures. It has either Call or, if it returns a set, Rows.
type Function struct {
	Call func(c *Call) Value
	Rows func(c *Call) *Rows
	// Fields are those of a result that is a record.
	Fields []pgtypes.Field
	// HasEffects says that a call changes something, so that it must be made exactly when the query says.
	HasEffects bool

	aggregator *aggregator
}

// Call is a function's view of one place where it is called.
type Call struct {
	*Run
	// Args are overwritten by the next call.
	Args   []Value
	types  []pgtypes.OID
	shapes []shape
	result pgtypes.OID
	// pattern is the last one compiled here, from patternKey.
	pattern    *pattern
	patternKey [2]string
}

// functionTable has the evaluator's own functions and operators. Its patterns are those of sem.Table.
type functionTable struct{ sem.Table[Function] }

func (t functionTable) scalar(pattern string, call func(*Call) Value) {
	t.Define(pattern, Function{Call: call})
}

func (t functionTable) set(pattern string, rows func(*Call) *Rows, fields ...pgtypes.Field) {
	t.Define(pattern, Function{Rows: rows, Fields: fields})
}

// builtins depend on their arguments alone, and on the time zone.
var builtins = sync.OnceValue(func() functionTable {
	t := functionTable{sem.Table[Function]{}}
	for _, define := range []func(functionTable){
		mathFunctions, numericFunctions, stringFunctions, quoteFunctions,
		patternFunctions, likeFunctions, arrayFunctions,
		timeFunctions, fieldFunctions, jsonFunctions, setFunctions, aggregateFunctions,
	} {
		define(t)
	}
	return t
})

// Builtins lists the signatures of the evaluator's own functions and operators.
func Builtins() iter.Seq[*sem.Signature] { return maps.Keys(builtins().Table) }

// boundCall is a function with its arguments cast to its types.
type boundCall struct {
	Function
	*sem.Signature
	shape
	args    []*expr
	site    *Call
	builtin bool
}

// load evaluates the arguments, and reports whether the function takes them.
func (c *boundCall) load(r *Run) bool {
	c.site.Run = r
	for i, arg := range c.args {
		c.site.Args[i] = arg.eval(r)
	}
	r.tick()
	c.site.needsForArguments()
	return !c.Strict || !slices.ContainsFunc(c.site.Args, Value.IsNull)
}

func (b *binder) bindCall(name string, args []*expr) *boundCall {
	matches := sem.Resolve(name, typesOf(args))
	if len(matches) != 1 {
		lackCall(name, args)
	}
	match := matches[0]
	function, builtin := builtins().Table[match.Signature]
	if !builtin {
		function = b.env.Function(match.Signature)
	}
	concrete := func(t pgtypes.OID) pgtypes.OID {
		actual := match.Concrete(t)
		if actual == 0 || pgtypes.ElemOf(actual) == tRecord {
			lackCall(name, args)
		}
		return actual
	}
	if !builtin && function.Call == nil && function.Rows == nil {
		lackCall(name, args)
	}
	b.volatile = b.volatile || function.HasEffects
	c := &boundCall{
		Function: function, Signature: match.Signature, shape: plain(concrete(match.Result)), builtin: builtin,
	}
	for i, arg := range args {
		if to := concrete(match.Param(i)); to == sem.Any && arg.role == parameter {
			arg = b.known(arg)
		} else if to != sem.Any && (!isVector(arg.typ) || sem.ElementOf(arg.typ) != sem.ElementOf(to)) {
			arg = b.cast(arg, to)
		}
		c.args = append(c.args, arg)
	}
	c.fields = mapped(c.Fields, func(f pgtypes.Field) pgtypes.Field {
		return pgtypes.NewField(f.Name, concrete(f.Type))
	})
	c.site = &Call{Args: make([]Value, len(args)), types: typesOf(c.args), result: c.typ}
	c.site.shapes = mapped(c.args, func(arg *expr) shape { return arg.shape })
	return c
}

func lackCall(name string, args []*expr) {
	what := "function"
	if pgtree.IsOperator(name) {
		what = "operator"
	}
	lack("%s %s(%s)", what, name, strings.Join(mapped(typesOf(args), pgtypes.OID.String), ", "))
}

// call binds a function or an operator that gives one value.
func (b *binder) call(name string, args []*expr) *expr { return b.scalar(b.bindCall(name, args)) }

func (b *binder) scalar(c *boundCall) *expr {
	e := newExpr(c.typ, c.Name, func(r *Run) Value {
		if !c.load(r) {
			return Value{}
		}
		v := c.Call(c.site)
		r.needs(c.site, v.ownSize())
		return v
	}, c.args...)
	if c.HasEffects {
		return e.as(volatile)
	}
	if c.builtin && !slices.ContainsFunc(c.site.types, namesObjects) {
		e = b.fold(e)
		b.partial = b.partial || e.role != constant && b.lacksOption(c)
	}
	return e
}

// lacksOption tries a call on samples in place of the arguments that are not
// constant. That brings out a unit, a zone or a pattern that the evaluator lacks.
func (b *binder) lacksOption(c *boundCall) bool {
	if !slices.ContainsFunc(c.site.types, isString) {
		return false
	}
	c.site.Run = b.folder
	for i, arg := range c.args {
		c.site.Args[i] = arg.value
		// As a pattern, the first sample is of the kinds that some functions lack.
		for _, sample := range []string{"1*?", "1", "2000-01-01", "{}"} {
			if arg.role != constant && c.site.Args[i].IsNull() {
				_ = Try(func() { c.site.Args[i] = b.folder.Parse(arg.typ, sample) }) // another sample may fit
			}
		}
	}
	return !slices.ContainsFunc(c.site.Args, Value.IsNull) && errors.Is(Try(func() { c.Call(c.site) }), ErrUnsupported)
}

// functionName returns a name without its schema, which must be a catalog's.
func functionName(n *pg.FuncCall) string {
	name := pgtree.Names(n.Funcname)
	if len(name) > 1 && name[0] != "pg_catalog" && name[0] != "information_schema" ||
		n.FuncVariadic || n.AggWithinGroup {
		lack("this call of %s", strings.Join(name, "."))
	}
	return name[len(name)-1]
}

func (b *binder) funcCall(n *pg.FuncCall, s *scope) *expr {
	name := functionName(n)
	if n.Over != nil {
		return b.windowCall(name, n, s)
	}
	if some, _ := builtins().Named(name); some.aggregator != nil {
		return b.aggregateCall(name, n, s)
	}
	if n.AggStar || n.AggDistinct || n.AggFilter != nil || n.AggOrder != nil {
		lack("aggregate %s", name)
	}
	if name == "format" && len(n.Args) > 1 && sqlkind.IsBraceFormat(n.Args[0].GetAConst().GetSval().GetSval()) {
		lack("format() with {} in place of %%s")
	}
	args := b.exprs(n.Args, s)
	// A type's name can be called, as a cast.
	if t, ok := pgtypes.ByName(name); ok && len(args) == 1 &&
		(isString(t.OID) || isObject(t.OID) || isNumber(t.OID)) {
		return b.cast(args[0], t.OID)
	}
	c := b.bindCall(name, args)
	if c.Rows == nil {
		return b.scalar(c)
	}
	if s.level == nil {
		b.failAt(n.Location, sqlstate.FeatureNotSupported, "set-returning functions are not allowed here")
	}
	return s.level.addSet(c)
}
