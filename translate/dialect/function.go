package dialect

import (
	"slices"
	"strings"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// function translates one of PostgreSQL's signatures. It has a template, a builder or an aggregate.
type function struct {
	// template is ClickHouse text for a value that is NULL when an argument is.
	// If nullable is set, it can be NULL at other times too.
	template string
	nullable bool

	build     builder
	aggregate func(a aggregator, args []expr) expr
	// keepsNumbers says that a number is passed in its own type, not in the parameter's.
	keepsNumbers bool
}

// builder compiles a call from its converted arguments.
type builder func(c *compiler, args []expr) expr

// functionTable has the translated functions and operators. Its patterns are those of sem.Table.
type functionTable struct{ sem.Table[function] }

func (t functionTable) template(pattern, text string) { t.Define(pattern, function{template: text}) }

func (t functionTable) builder(pattern string, build builder) {
	t.Define(pattern, function{build: build})
}

var allFunctions = sync.OnceValue(func() functionTable {
	t := functionTable{sem.Table[function]{}}
	for _, define := range []func(functionTable){
		numberFunctions, stringFunctions, patternFunctions, momentFunctions, intervalFunctions,
		arrayFunctions, jsonFunctions, sessionFunctions, aggregateFunctions, byteaFunctions,
	} {
		define(t)
	}
	return t
})

// invoke compiles a call of a scalar function or an operator.
func (c *compiler) invoke(name string, args ...expr) expr {
	failing := c.seen.failing
	chosen, signature, args := c.resolve(name, mapped(args, shownAsText))
	compile := func(args []expr) expr {
		if chosen.build != nil {
			return chosen.build(c, args)
		}
		e := c.apply(c.perRow(chosen.template), typeOfOID(signature.Result), args...)
		e.nullable = e.nullable || chosen.nullable
		return e
	}
	if signature.Result == pgtypes.Float4 || signature.Result == pgtypes.Float8 {
		return c.floatCall(name, args, compile)
	}
	result := compile(args)
	if result.cannotFail {
		c.seen.failing, result.cannotFail = failing, false
	}
	return result
}

// resolve picks the overload that PostgreSQL would, and converts the arguments for it.
func (c *compiler) resolve(name string, args []expr) (function, *sem.Signature, []expr) {
	match := c.match(name, args)
	chosen := c.functions.Table[match.Signature]
	if match.Volatile {
		c.seen.volatile++
	}
	if match.MayFail {
		c.seen.failing++
	}
	converted := slices.Clone(args)
	for i, arg := range args {
		param := match.Param(i)
		isPolymorphic := param == sem.Any || match.Concrete(param) != param
		if to := typeOfOID(param); !isPolymorphic && implicit(arg.typ, to) &&
			(!chosen.keepsNumbers || !arg.typ.isNumber()) {
			converted[i] = c.coerce(arg, to)
		}
	}
	return chosen, match.Signature, converted
}

// match returns a translated signature that takes the arguments.
func (c *compiler) match(name string, args []expr) sem.Match {
	if hasType(args, func(t sqlType) bool { return t.opaque || t == recordType }) {
		panic(c.noForm(name, args))
	}
	isUntranslated := func(m sem.Match) bool {
		_, found := c.functions.Table[m.Signature]
		return !found
	}
	matches := sem.Resolve(name, typesOf(args))
	if len(matches) == 1 && isUntranslated(matches[0]) {
		panic(refuse(callText(name, args)))
	}
	if len(matches) == 0 {
		for _, types := range looserTypes(args) {
			matches = append(matches, sem.Resolve(name, types)...)
		}
	}
	// PostgreSQL would call several matches ambiguous, as for $1 + $2. Here the preferred types win.
	matches = sem.Best(slices.DeleteFunc(matches, isUntranslated), len(args),
		func(_ int, param pgtypes.OID) bool { return sem.IsPreferred(param) })
	if len(matches) == 0 {
		panic(c.noForm(name, args))
	}
	return matches[0]
}

// looserTypes lists other types to try for arguments that no signature takes. ClickHouse's
// columns need them: JSON is often held as text, and an array's integers have any width.
func looserTypes(args []expr) (choices [][]pgtypes.OID) {
	if len(args) > 0 && (args[0].typ.isText() || args[0].typ.isJSON()) {
		rest := typesOf(args[1:])
		return [][]pgtypes.OID{
			append([]pgtypes.OID{pgtypes.JSON}, rest...), append([]pgtypes.OID{pgtypes.JSONB}, rest...),
		}
	}
	if common, found := commonType(args); found && common.array {
		return [][]pgtypes.OID{slices.Repeat([]pgtypes.OID{common.wireOID()}, len(args))}
	}
	return nil
}

func typesOf(args []expr) []pgtypes.OID {
	return mapped(args, func(e expr) pgtypes.OID { return e.typ.wireOID() })
}

func hasType(args []expr, test func(sqlType) bool) bool {
	return slices.ContainsFunc(args, func(e expr) bool { return test(e.typ) })
}

// noForm explains why no translated signature fits. If the call is not ClickHouse's either,
// it is refused: ClickHouse's function of the same name must not stand in for PostgreSQL's.
func (c *compiler) noForm(name string, args []expr) failure {
	// A function in quotes may be named like an operator.
	isOperator := pgtree.IsOperator(name) && len(args) > 0
	some, isTranslated := c.functions.Named(name)
	// ClickHouse's own functions take none of these types, but its aggregates do.
	postgresOnly := some.aggregate == nil && hasType(args, func(t sqlType) bool {
		return t.is(pgtypes.JSONB, pgtypes.Time, pgtypes.Bytea, pgtypes.Record) ||
			t.is(pgtypes.Interval) && !isOperator || t.is(pgtypes.Inet) && isOperator
	})
	isPostgres := sem.Signatures(name) != nil || isOperator && name != "==" && name != "<=>"
	switch {
	case hasType(args, func(t sqlType) bool { return t.opaque }):
		return foreign("a column whose type PostgreSQL lacks", noFunction(name, args))
	case !isTranslated && !isOperator && len(args) > 0 && len(sem.Resolve(name, typesOf(args))) == 0 &&
		!hasType(args, func(t sqlType) bool { return t == recordType }):
		return noFunction(name, args)
	case isPostgres && (postgresOnly || !isTranslated):
		return refuse(callText(name, args))
	case isOperator:
		return noOperator(name, args...)
	}
	return noFunction(name, args)
}

func callText(name string, args []expr) string {
	if pgtree.IsOperator(name) && len(args) > 0 {
		return "operator " + name + " on (" + typeList(args) + ")"
	}
	return "function " + name + "(" + typeList(args) + ")"
}

func noFunction(name string, args []expr) failure {
	return reject(sqlstate.UndefinedFunction, "function %s(%s) does not exist", name, typeList(args))
}

func noOperator(operator string, args ...expr) failure {
	if len(args) == 1 {
		return reject(sqlstate.UndefinedFunction, "operator does not exist: %s %s", operator, args[0].typ)
	}
	return reject(sqlstate.UndefinedFunction, "operator does not exist: %s %s %s", args[0].typ, operator, args[1].typ)
}

func typeList(args []expr) string {
	return strings.Join(mapped(args, func(e expr) string { return e.typ.String() }), ", ")
}

func (c *compiler) funcCall(node *pg.FuncCall) expr {
	name := pgtree.LastName(node.Funcname)
	c.noteFunction(name)
	switch some, _ := c.functions.Named(name); {
	case sem.IsSupportFunction(name):
		panic(refuse("PostgreSQL's internal function " + name))
	case node.FuncVariadic:
		return c.variadic(name, node)
	case some.aggregate != nil, node.AggWithinGroup && rankingTypes[name].oid != 0, name == "any_value" && c.forgives():
		return c.aggregate(name, node)
	case node.Over != nil:
		return c.windowFunction(name, node)
	case node.AggStar || node.AggDistinct || node.AggFilter != nil || node.AggOrder != nil:
		panic(c.noForm(name, nil))
	case setFunctionNames[name]:
		return c.setInSelectList(name, c.exprs(node.Args))
	case name == "make_interval":
		return c.makeInterval(node.Args)
	}
	args := mapped(node.Args, func(arg *pg.Node) expr { return c.argument(node, arg) })
	if slip, found := c.slipCall(name, args); found {
		return slip
	}
	c.noteCall(name, args)
	switch typ, isType := typesByName[name]; {
	case isType && len(args) == 1 && args[0].fields == nil:
		return c.cast(args[0], typ)
	case name == "row_to_json" && len(args) == 1 && args[0].typ.isJSON():
		// A table's row has been compiled as JSON.
		return args[0].as(args[0].sql, jsonType)
	}
	return c.invoke(name, args...)
}

// variadic compiles a call whose last argument is an array that stands for several.
func (c *compiler) variadic(name string, node *pg.FuncCall) expr {
	last := len(node.Args) - 1
	isVariadic := slices.ContainsFunc(sem.Signatures(name), func(s *sem.Signature) bool {
		return s.Variadic && len(s.Params) == len(node.Args)
	})
	switch written := node.Args[last].GetAArrayExpr().GetElements(); {
	case !isVariadic:
	case written != nil:
		return c.invoke(name, append(c.exprs(node.Args[:last]), c.unify("ARRAY", c.exprs(written))...)...)
	case name == "concat":
		return c.invoke("array_to_string", c.expr(node.Args[0]), c.textLiteral(""))
	case name == "concat_ws":
		return c.invoke("array_to_string", c.expr(node.Args[1]), c.expr(node.Args[0]))
	}
	panic(refuse("VARIADIC with this function and array"))
}
