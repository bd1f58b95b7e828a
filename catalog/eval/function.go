package eval

import (
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// Traits are the ways in which a function departs from the usual.
type Traits uint8

// The traits.
const (
	// TakesNulls is a function that is called even when an argument is NULL.
	TakesNulls Traits = 1 << iota
	// Variadic repeats the last argument.
	Variadic
	// Volatile has side effects, or gives a new answer each time.
	Volatile
)

// Function is one overload of a function or an operator. It has either Call
// or, if it returns a set, Rows.
type Function struct {
	Name   string
	Args   []pgtypes.OID
	Result pgtypes.OID
	// Fields are those of a Result that is a record.
	Fields []pgtypes.Field
	Traits Traits
	Call   func(c *Call) Value
	Rows   func(c *Call) *Rows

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
	pattern    *regexp.Regexp
	patternKey [2]string
}

func define(name string, result pgtypes.OID, call func(*Call) Value, args ...pgtypes.OID) Function {
	return Function{Name: name, Result: result, Call: call, Args: args}
}

func (f Function) with(traits Traits) Function {
	f.Traits = traits
	return f
}

// IsAggregate reports whether f is an aggregate.
func (f Function) IsAggregate() bool { return f.aggregator != nil }

// builtins depend on their arguments alone, and on the time zone.
var builtins = func() map[string][]Function {
	byName := map[string][]Function{}
	for _, f := range slices.Concat(mathFunctions(), numericFunctions(),
		stringFunctions(), quoteFunctions(), patternFunctions(),
		arrayFunctions(), timeFunctions(), jsonFunctions(), setFunctions(), aggregateFunctions()) {
		byName[f.Name] = append(byName[f.Name], f)
	}
	return byName
}()

// Builtins lists the evaluator's own functions and operators.
func Builtins() iter.Seq[Function] {
	return func(yield func(Function) bool) {
		for _, overloads := range builtins {
			if slices.ContainsFunc(overloads, func(f Function) bool { return !yield(f) }) {
				return
			}
		}
	}
}

// boundCall is a function with its arguments cast to its types.
type boundCall struct {
	*Function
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
	return c.Traits&TakesNulls != 0 || !slices.ContainsFunc(c.site.Args, Value.IsNull)
}

func (b *binder) bindCall(name string, args []*expr) *boundCall {
	overloads, builtin := builtins[name]
	if !builtin {
		overloads = b.env.Functions(name)
	}
	chosen, ok := resolve(overloads, typesOf(args), pgtree.IsOperator(name))
	if !ok {
		what := "function"
		if pgtree.IsOperator(name) {
			what = "operator"
		}
		lack("%s %s(%s)", what, name, strings.Join(mapped(typesOf(args), typeName), ", "))
	}
	b.volatile = b.volatile || chosen.Traits&Volatile != 0
	c := &boundCall{Function: chosen.Function, shape: plain(chosen.concrete(chosen.Result)), builtin: builtin}
	for i, arg := range args {
		if to := chosen.concrete(chosen.argType(i)); to == tAny && arg.role == parameter {
			arg = b.known(arg)
		} else if to != tAny && (!isVector(arg.typ) || elementOf(arg.typ) != elementOf(to)) {
			arg = b.cast(arg, to)
		}
		c.args = append(c.args, arg)
	}
	c.fields = mapped(c.Fields, func(f pgtypes.Field) pgtypes.Field {
		return pgtypes.NewField(f.Name, chosen.concrete(f.Type))
	})
	c.site = &Call{Args: make([]Value, len(args)), types: typesOf(c.args), result: c.typ}
	c.site.shapes = mapped(c.args, func(arg *expr) shape { return arg.shape })
	return c
}

// call binds a function or an operator that gives one value.
func (b *binder) call(name string, args []*expr) *expr { return b.scalar(b.bindCall(name, args)) }

func (b *binder) scalar(c *boundCall) *expr {
	e := newExpr(c.typ, c.Name, func(r *Run) Value {
		if !c.load(r) {
			return Value{}
		}
		return c.Call(c.site)
	}, c.args...)
	if c.Traits&Volatile != 0 {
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
	if overloads := builtins[name]; overloads != nil && overloads[0].IsAggregate() {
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
		(isString(t.OID) || isObject(t.OID) || isImplicit(t.OID, tFloat8)) {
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
