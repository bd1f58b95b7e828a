// Package sem has PostgreSQL's rules for types, calls, patterns and formats.
//
// Two back ends compute queries: translate/dialect writes them for ClickHouse,
// and catalog/eval runs them in memory. Both take their rules from here, so
// that they agree with each other and with PostgreSQL.
package sem

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// Unsupported is the error for valid PostgreSQL that neither back end can give
// PostgreSQL's answer to. Its text names the construct.
type Unsupported string

func (u Unsupported) Error() string { return string(u) + " is not supported" }

// Signature is one overload of a function or an operator of PostgreSQL.
type Signature struct {
	Name   string
	Params []pgtypes.OID
	Result pgtypes.OID
	// Variadic repeats the last parameter.
	Variadic bool
	// Strict gives NULL, without being called, when an argument is NULL.
	Strict bool
	// Volatile may give another result at each call.
	Volatile bool
	// MayFail raises an error for some arguments.
	MayFail bool
}

// Param returns the type of the parameter that takes the argument at a position.
func (s *Signature) Param(position int) pgtypes.OID { return s.Params[min(position, len(s.Params)-1)] }

// signatureFacts is written by TestFacts, from a real PostgreSQL.
//
//go:embed facts/signatures.tsv
var signatureFacts string

var signatures = sync.OnceValue(func() map[string][]*Signature {
	byName := map[string][]*Signature{}
	for line := range strings.Lines(signatureFacts) {
		columns := strings.Split(line, "\t")
		name, traits := columns[0], columns[3]
		s := &Signature{
			Name: name, Result: typeNamed(columns[2]),
			Variadic: strings.Contains(traits, "variadic"), Strict: strings.Contains(traits, "strict"),
			Volatile: strings.Contains(traits, "volatile"), MayFail: strings.Contains(traits, "fails"),
		}
		for param := range strings.FieldsSeq(columns[1]) {
			s.Params = append(s.Params, typeNamed(param))
		}
		byName[name] = append(byName[name], s)
	}
	return byName
})

func typeNamed(name string) pgtypes.OID {
	typ, _ := pgtypes.ByName(name)
	return typ.OID
}

// Signatures returns the overloads of a name, or nil if PostgreSQL has no such function or operator.
func Signatures(name string) []*Signature { return signatures()[name] }

// supportFacts is written by TestFacts too.
//
//go:embed facts/support.txt
var supportFacts string

var supportFunctions = sync.OnceValue(func() []string { return slices.Sorted(strings.FieldsSeq(supportFacts)) })

// IsSupportFunction reports whether PostgreSQL has a function of this name for
// its own operators, aggregates or indexes. Such a function has no Signatures.
func IsSupportFunction(name string) bool {
	_, found := slices.BinarySearch(supportFunctions(), name)
	return found
}

// Table has a back end's implementation of each signature that it can compute.
type Table[T any] map[*Signature]T

// typeGroups are the shorthands in the patterns of Define.
var typeGroups = strings.NewReplacer("integer", "int2|int4|int8", "number", "int2|int4|int8|numeric|float4|float8",
	"moment", "date|timestamp|timestamptz")

// Define gives an implementation to the signatures that fit a pattern, such as
// "lpad rpad(text, int4, text?)". It has one or more names, and then their parameters,
// or no brackets for all overloads. A parameter lists types with | between them,
// or is * for any type, and ends in ? if it may be left out.
func (t Table[T]) Define(pattern string, implementation T) {
	names, list, hasParams := strings.Cut(strings.TrimSuffix(pattern, ")"), "(")
	params := strings.Fields(strings.ReplaceAll(typeGroups.Replace(list), ",", " "))
	for name := range strings.FieldsSeq(names) {
		found := false
		for _, s := range Signatures(name) {
			if !hasParams || s.fits(params) {
				t[s], found = implementation, true
			}
		}
		if !found {
			panic("PostgreSQL has no " + name + "(" + list + ")")
		}
	}
}

func (s *Signature) fits(params []string) bool {
	for i, param := range params {
		types, isOptional := strings.CutSuffix(param, "?")
		if i == len(s.Params) {
			return isOptional
		}
		typ, _ := pgtypes.Lookup(s.Params[i])
		if types != "*" && !slices.Contains(strings.Split(types, "|"), typ.Name) {
			return false
		}
	}
	return len(s.Params) == len(params)
}

// Named returns the implementation of one of a name's overloads, if any has one.
func (t Table[T]) Named(name string) (implementation T, found bool) {
	for _, s := range Signatures(name) {
		if implementation, found = t[s]; found {
			break
		}
	}
	return implementation, found
}
