package secrets

import "github.com/clickrunner/clickrunner/internal/sqllex"

// maxAliasDepth bounds the brackets within which aliases are looked for.
const maxAliasDepth = 1000

// extent is a part of a text.
type extent struct{ start, end int }

// alias is a name for expressions that hold a string, as in WITH 'key' AS k.
type alias struct {
	values   []extent
	isHidden bool
}

// aliasesIn finds the names that stand for strings, also by way of an earlier such name.
func aliasesIn(text string, rules sqllex.Rules) map[string]*alias {
	// item is the expression that is being read, within one pair of brackets.
	type item struct {
		start     int
		hasString bool
	}
	var aliases map[string]*alias
	open := []item{{}}
	scanner := sqllex.NewScanner(text, rules)
	for token := scanner.Next(); token.Kind != sqllex.EOF && len(open) <= maxAliasDepth; token = scanner.Next() {
		current := &open[len(open)-1]
		switch {
		case token.Nesting() > 0:
			open = append(open, item{start: token.End()})
		case token.Nesting() < 0 && len(open) > 1:
			open = open[:len(open)-1]
			open[len(open)-1].hasString = open[len(open)-1].hasString || current.hasString
		case token.IsAny(",", ";", "WITH", "SELECT", "FROM", "JOIN", "WHERE"):
			// A string in an earlier argument still makes the call around it hold one.
			if len(open) > 1 && token.Is(",") {
				open[len(open)-2].hasString = open[len(open)-2].hasString || current.hasString
			}
			*current = item{start: token.End()}
		case token.Kind == sqllex.String, token.IsName() && aliases[token.Value()] != nil:
			current.hasString = true
		case token.Is("AS") && current.hasString && scanner.Peek().IsName():
			name := scanner.Next().Value()
			if aliases == nil {
				aliases = map[string]*alias{}
			}
			if aliases[name] == nil {
				aliases[name] = &alias{}
			}
			aliases[name].values = append(aliases[name].values, extent{current.start, token.Start})
		}
	}
	return aliases
}

// namesString reports whether a token is an alias of a string.
func (w *walk) namesString(token sqllex.Token) bool {
	if !token.IsName() || w.fragments {
		return false
	}
	if !w.knowsAliases {
		w.aliases, w.knowsAliases = aliasesIn(w.text, w.rules), true
	}
	return w.aliases[token.Value()] != nil
}

// hideAliased hides the strings that a secret argument has by way of aliases.
func (w *walk) hideAliased(argument extent) {
	for todo := []extent{argument}; len(todo) > 0 && len(w.aliases) > 0; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		// Aliases within aliases would make the work quadratic.
		w.overread += next.end - next.start
		if w.overread > maxRereads*len(w.text) {
			w.hide(0, len(w.text))
			w.aliases = nil
			return
		}
		scanner := sqllex.NewScanner(w.text[next.start:next.end], w.rules)
		for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
			if token.Kind == sqllex.String {
				w.hide(next.start+token.Start, next.start+token.End())
			} else if named := w.aliases[token.Value()]; token.IsName() && named != nil && !named.isHidden {
				named.isHidden, todo = true, append(todo, named.values...)
			}
		}
	}
}
