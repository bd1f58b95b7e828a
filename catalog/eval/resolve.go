package eval

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// candidate is an overload that can take the arguments.
type candidate struct {
	*Function
	// element is what the polymorphic types stand for.
	element pgtypes.OID
}

func (f *Function) argType(i int) pgtypes.OID { return f.Args[min(i, len(f.Args)-1)] }

func isPolymorphic(t pgtypes.OID) bool {
	return t == tAnyElement || t == tAnyNonArray || t == tAnyArray
}

func (c candidate) concrete(t pgtypes.OID) pgtypes.OID {
	switch t {
	case tAnyElement, tAnyNonArray:
		return c.element
	case tAnyArray:
		return arrayOf(c.element)
	}
	return t
}

func (f *Function) accepts(types []pgtypes.OID) (candidate, bool) {
	if len(types) != len(f.Args) && (f.Traits&Variadic == 0 || len(types) < len(f.Args)) {
		return candidate{}, false
	}
	var elements []pgtypes.OID
	for i, t := range types {
		ok := true
		switch want := f.argType(i); {
		case t == tUnknown || want == tAny:
		case want == tAnyArray:
			ok, elements = elementOf(t) != 0, append(elements, elementOf(t))
		case want == tAnyElement || want == tAnyNonArray:
			// A type that is only carried may have an || of its own.
			ok = (want == tAnyElement || elementOf(t) == 0) && (f.Name != "||" || t != pgtypes.Bytea && isReadable(t))
			elements = append(elements, t)
		default:
			ok = isImplicit(t, want)
		}
		if !ok {
			return candidate{}, false
		}
	}
	if elements == nil {
		return candidate{Function: f}, true
	}
	element, ok := commonType(elements)
	mayMix := f.Name == "||" || !pgtree.IsOperator(f.Name)
	return candidate{f, element}, ok && (mayMix || len(slices.Compact(elements)) == 1)
}

// resolve picks an overload by PostgreSQL's rules.
func resolve(overloads []Function, types []pgtypes.OID, operator bool) (candidate, bool) {
	var candidates []candidate
	for i := range overloads {
		if c, ok := overloads[i].accepts(types); ok {
			candidates = append(candidates, c)
		}
	}
	// assumed has unknown arguments take the one type that the others have.
	assumed := types
	if known := slices.Compact(
		slices.DeleteFunc(slices.Clone(types), func(t pgtypes.OID) bool { return t == tUnknown })); len(known) == 1 {
		assumed = slices.Repeat(known, len(types))
	}
	if i := slices.IndexFunc(candidates, func(c candidate) bool {
		return slices.Equal(c.Args, assumed)
	}); operator && i >= 0 {
		return candidates[i], true
	}
	candidates = keepBest(candidates, types, func(t, want pgtypes.OID) bool { return t == want })
	candidates = keepBest(candidates, types, func(t, want pgtypes.OID) bool {
		return t == want || isPreferred(want) && category(want) == category(t)
	})
	candidates = keepForUnknowns(candidates, types)
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
			_, ok := c.accepts(assumed)
			return !ok
		})
	}
	if len(candidates) != 1 {
		return candidate{}, false
	}
	chosen := candidates[0]
	// With no typed argument to go by, PostgreSQL's further overloads would count.
	isGuess := len(overloads) > 1 && slices.Equal(types, []pgtypes.OID{tUnknown}) &&
		(chosen.Args[0] == tFloat8 || chosen.Args[0] == tXID)
	return chosen, !isGuess && (chosen.element != 0 || !slices.ContainsFunc(chosen.Args, isPolymorphic))
}

// keepBest keeps the candidates with the most arguments that pass a test.
func keepBest(candidates []candidate, types []pgtypes.OID, test func(t, want pgtypes.OID) bool) (best []candidate) {
	most := 0
	for _, c := range candidates {
		score := 0
		for i, t := range types {
			if test(t, c.argType(i)) {
				score++
			}
		}
		if score > most {
			best, most = nil, score
		}
		if score == most {
			best = append(best, c)
		}
	}
	return best
}

// keepForUnknowns reads each untyped argument as a string if it can, or else
// in the one category that all candidates want, and takes the preferred type.
func keepForUnknowns(candidates []candidate, types []pgtypes.OID) []candidate {
	kept := slices.Clone(candidates)
	for i, t := range types {
		if t != tUnknown || len(candidates) < 2 {
			continue
		}
		wanted := mapped(candidates, func(c candidate) pgtypes.OID { return c.argType(i) })
		categories := slices.Compact(mapped(wanted, category))
		chosen := categories[0]
		if slices.Contains(categories, categoryString) {
			chosen = categoryString
		} else if len(categories) > 1 {
			return candidates
		}
		hasPreferred := slices.ContainsFunc(wanted, func(t pgtypes.OID) bool {
			return category(t) == chosen && isPreferred(t)
		})
		kept = slices.DeleteFunc(kept, func(c candidate) bool {
			return category(c.argType(i)) != chosen || hasPreferred && !isPreferred(c.argType(i))
		})
	}
	if len(kept) == 0 {
		return candidates
	}
	return kept
}
