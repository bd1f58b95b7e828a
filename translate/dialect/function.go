package dialect

import (
	"math"
	"slices"
	"strings"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// definition is one form of a function or an operator. Its signature is as in
// "name|alias(int4, text) text?", where ? marks a result that can be NULL when
// no argument is. Besides types, a parameter can be any, number, array or json
// (which also takes jsonb and text), and ... repeats the last one. A builder
// works out its own result, which is written as any.
type definition struct {
	signature string
	body      body
}

// body is a template or a builder.
type body interface {
	build(c *compiler, form overload, args []expr) expr
}

// template is ClickHouse text for a function that is NULL when an argument is.
type template string

func (t template) build(c *compiler, form overload, args []expr) expr {
	e := c.apply(string(t), form.result, args...)
	e.nullable = e.nullable || form.nullable
	return e
}

// builder compiles a call from its converted arguments.
type builder func(c *compiler, args []expr) expr

func (b builder) build(c *compiler, _ overload, args []expr) expr { return b(c, args) }

// overload is a parsed definition.
type overload struct {
	params   []string
	variadic bool
	result   sqlType
	nullable bool
	body     body
}

var functionTable = sync.OnceValue(func() map[string][]overload {
	table := map[string][]overload{}
	for _, def := range slices.Concat(numberFunctions(), stringFunctions(), patternFunctions(), momentFunctions(),
		intervalFunctions(), arrayFunctions(), jsonFunctions(), sessionFunctions()) {
		names, rest, _ := strings.Cut(def.signature, "(")
		params, result, _ := strings.Cut(rest, ") ")
		form := overload{body: def.body}
		params, form.variadic = strings.CutSuffix(params, "...")
		result, form.nullable = strings.CutSuffix(result, "?")
		form.params, form.result = strings.Fields(strings.ReplaceAll(params, ",", " ")), signatureType(result)
		aliases := strings.Split(names, "|")
		if pgtree.IsOperator(names) {
			aliases = []string{names}
		}
		for _, name := range aliases {
			table[name] = append(table[name], form)
		}
	}
	return table
})

func signatureType(name string) sqlType {
	if element, isArray := strings.CutSuffix(name, "[]"); isArray {
		return arrayOf(typesByName[element])
	}
	if name == "whole" {
		return decimalType(integerDigits[pgtypes.Int8], 0)
	}
	return typesByName[name]
}

func (o overload) param(i int) string { return o.params[min(i, len(o.params)-1)] }

// The costs of passing an argument, which rank a function's forms as PostgreSQL does.
const (
	exactMatch    = 0
	looseMatch    = 4
	preferredType = 10
	otherType     = 12
	noMatch       = math.MaxInt16
)

func argumentCost(typ sqlType, param string) int {
	switch to := signatureType(param); {
	case typ.opaque:
	case param == "any", param == "array" && typ.array, param == "json" && typ.isText():
		return looseMatch
	case param == "number" && typ.isNumber(), param == "json" && typ.isJSON(),
		typ.oid == to.oid && typ.array == to.array:
		return exactMatch
	case param == "number" || param == "array":
		if typ.isUnknown() {
			return otherType
		}
	case !implicit(typ, to):
	case to == textType:
		return looseMatch - 1
	case to.is(pgtypes.Float8, pgtypes.TimestampTZ, pgtypes.Interval):
		return preferredType
	case to.is(pgtypes.Int4):
		return otherType - 1
	default:
		return otherType
	}
	return noMatch
}

// choose returns the form that fits the types best, and what it costs.
func choose(forms []overload, types []sqlType) (best overload, lowest int) {
	lowest = noMatch
	for _, form := range forms {
		if len(types) != len(form.params) && (!form.variadic || len(types) < len(form.params)) {
			continue
		}
		cost := 0
		for i, typ := range types {
			cost += argumentCost(typ, form.param(i))
		}
		if cost < lowest {
			best, lowest = form, cost
		}
	}
	return best, lowest
}

// invoke compiles a call of a scalar function or an operator.
func (c *compiler) invoke(name string, args ...expr) expr {
	forms := c.functions[name]
	types := mapped(args, func(e expr) sqlType { return e.typ })
	// An untyped operand is first taken to have the other's type.
	if unknown := slices.IndexFunc(types, sqlType.isUnknown); unknown >= 0 &&
		len(args) == 2 && (pgtree.IsOperator(name) || name == "mod") {
		other := types[1-unknown]
		if _, cost := choose(forms, []sqlType{other, other}); cost == exactMatch && !other.isUnknown() {
			args = slices.Clone(args)
			args[unknown], types[unknown] = c.coerce(args[unknown], other), other
		}
	}
	form, cost := choose(forms, types)
	if cost >= noMatch || slices.Contains(types, recordType) {
		panic(c.noForm(name, args))
	}
	converted := make([]expr, len(args))
	for i, arg := range args {
		switch param := form.param(i); {
		case param == "any", param == "array", param == "json" && !arg.typ.isUnknown():
			converted[i] = arg
		case param == "number" && arg.typ.isUnknown():
			converted[i] = c.coerce(arg, float8Type)
		case param == "number":
			converted[i] = arg
		default:
			converted[i] = c.coerce(arg, signatureType(param))
		}
	}
	return form.body.build(c, form, converted)
}

// noForm explains why no form of a function fits. Where PostgreSQL has one
// that is not translated, ClickHouse's function of that name must not be used.
func (c *compiler) noForm(name string, args []expr) failure {
	hasType := func(test func(sqlType) bool) bool {
		return slices.ContainsFunc(args, func(e expr) bool { return test(e.typ) })
	}
	// A function in quotes may be named like an operator.
	isOperator := pgtree.IsOperator(name) && len(args) > 0
	// ClickHouse's own functions take none of these.
	postgresOnly := hasType(func(t sqlType) bool {
		return t.is(pgtypes.JSONB, pgtypes.Time, pgtypes.Bytea, pgtypes.Record) ||
			t.is(pgtypes.Interval) && !isOperator ||
			t.is(pgtypes.Inet) && isOperator
	})
	// ClickHouse has few names with an underscore, and those take no further arguments.
	postgresOnly = postgresOnly || strings.Contains(name, "_") && !aggregateNames[name] &&
		!slices.ContainsFunc(c.functions[name], func(form overload) bool {
			return form.variadic || len(form.params) >= len(args)
		})
	switch {
	case isOperator && (postgresOnly || c.functions[name] == nil && name != "==" && name != "<=>"):
		return refuse("operator " + name + " on (" + typeList(args) + ")")
	case isOperator:
		return noOperator(name, args...)
	case isPostgresFunction(name) && (postgresOnly || c.functions[name] == nil && !aggregateNames[name]):
		return refuse("function " + name + "(" + typeList(args) + ")")
	}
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
	switch {
	case node.FuncVariadic:
		panic(refuse("VARIADIC"))
	case aggregateNames[name]:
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
	if typ, isType := typesByName[name]; isType && len(args) == 1 && args[0].fields == nil {
		return c.cast(args[0], typ)
	}
	return c.invoke(name, args...)
}
