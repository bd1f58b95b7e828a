package sem

import (
	"cmp"
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// The types of parameters that take more than one type. Any takes anything. A call's arguments for
// the next three have one element type, and those for the last two are cast to a common one.
const (
	Any                pgtypes.OID = 2276
	AnyElement         pgtypes.OID = 2283
	anyNonArray        pgtypes.OID = 2776
	anyArray           pgtypes.OID = 2277
	anyCompatible      pgtypes.OID = 5077
	anyCompatibleArray pgtypes.OID = 5078
)

// Match is a signature that can take a call's arguments.
type Match struct {
	*Signature
	// element and array are what the polymorphic types stand for, or 0 if no argument says.
	element, array pgtypes.OID
}

// Concrete returns what a type in the signature stands for in this call, or 0 if that is not known.
func (m Match) Concrete(t pgtypes.OID) pgtypes.OID {
	switch t {
	case AnyElement, anyNonArray, anyCompatible:
		return m.element
	case anyArray, anyCompatibleArray:
		return cmp.Or(m.array, pgtypes.ArrayOf(m.element))
	}
	return t
}

func (s *Signature) match(types []pgtypes.OID) (Match, bool) {
	m := Match{Signature: s}
	if len(types) != len(s.Params) && (!s.Variadic || len(types) < len(s.Params)) {
		return m, false
	}
	var compatible []pgtypes.OID
	for i, t := range types {
		fits := true
		switch param := s.Param(i); {
		case t == pgtypes.Unknown || param == Any:
		case param == anyArray:
			m.element, m.array = cmp.Or(m.element, ElementOf(t)), cmp.Or(m.array, t)
			fits = m.element != 0 && m.element == ElementOf(t) && m.array == t
		case param == AnyElement, param == anyNonArray:
			m.element = cmp.Or(m.element, t)
			fits = m.element == t && (param == AnyElement || ElementOf(t) == 0)
		case param == anyCompatible:
			compatible = append(compatible, t)
		case param == anyCompatibleArray:
			compatible = append(compatible, ElementOf(t))
			fits = ElementOf(t) != 0
		default:
			fits = Implicit(t, param)
		}
		if !fits {
			return m, false
		}
	}
	var misfit pgtypes.OID
	if compatible != nil {
		m.element, misfit = CommonType(compatible)
	}
	return m, misfit == 0
}

// Resolve picks the overload of a function or an operator by PostgreSQL's rules.
// It returns none if no overload fits, and several if the call is ambiguous.
func Resolve(name string, types []pgtypes.OID) []Match {
	assumed, exact := withUnknownsAssumed(types), types
	if pgtree.IsOperator(name) {
		exact = assumed
	}
	overloads := Signatures(name)
	for _, s := range overloads {
		if slices.Equal(s.Params, exact) {
			return []Match{{Signature: s}}
		}
	}
	matches := make([]Match, 0, 8)
	for _, s := range overloads {
		if m, fits := s.match(types); fits {
			matches = append(matches, m)
		}
	}
	matches = Best(matches, len(types), func(i int, param pgtypes.OID) bool { return types[i] == param })
	matches = Best(matches, len(types), func(i int, param pgtypes.OID) bool {
		return types[i] == param || IsPreferred(param) && category(param) == category(types[i])
	})
	if len(matches) < 2 {
		return matches
	}
	matches = bestForUnknowns(matches, types)
	fitAssumed := slices.DeleteFunc(slices.Clone(matches), func(m Match) bool {
		_, fits := m.match(assumed)
		return !fits
	})
	if len(fitAssumed) == 1 {
		return fitAssumed
	}
	return matches
}

// withUnknownsAssumed gives untyped arguments the type of the others, if those have just one.
func withUnknownsAssumed(types []pgtypes.OID) []pgtypes.OID {
	if !slices.Contains(types, pgtypes.Unknown) {
		return types
	}
	known := slices.DeleteFunc(slices.Clone(types), func(t pgtypes.OID) bool { return t == pgtypes.Unknown })
	if known = slices.Compact(known); len(known) == 1 {
		return slices.Repeat(known, len(types))
	}
	return types
}

// Best keeps the matches in which most of a call's arguments have a parameter that suits them.
// It overwrites the slice.
func Best(matches []Match, arguments int, suits func(position int, param pgtypes.OID) bool) []Match {
	best, most := matches[:0], 0
	for _, m := range matches {
		score := 0
		for i := range arguments {
			if suits(i, m.Param(i)) {
				score++
			}
		}
		if score > most {
			best, most = best[:0], score
		}
		if score == most {
			best = append(best, m)
		}
	}
	return best
}

// bestForUnknowns reads each untyped argument as a string if it can, or else
// in the one category that all matches want, and takes the preferred type.
func bestForUnknowns(matches []Match, types []pgtypes.OID) []Match {
	kept := slices.Clone(matches)
	for i, t := range types {
		if t != pgtypes.Unknown || len(matches) < 2 {
			continue
		}
		hasPreferred := map[byte]bool{}
		for _, m := range matches {
			hasPreferred[category(m.Param(i))] = hasPreferred[category(m.Param(i))] || IsPreferred(m.Param(i))
		}
		chosen := category(matches[0].Param(i))
		if _, takesString := hasPreferred[stringCategory]; takesString {
			chosen = stringCategory
		} else if len(hasPreferred) > 1 {
			return matches
		}
		kept = slices.DeleteFunc(kept, func(m Match) bool {
			return category(m.Param(i)) != chosen || hasPreferred[chosen] && !IsPreferred(m.Param(i))
		})
	}
	if len(kept) == 0 {
		return matches
	}
	return kept
}
