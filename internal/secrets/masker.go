package secrets

import (
	"regexp"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

const (
	hiddenLiteral = "'" + Hidden + "'"
	// maxNesting is how many strings or comments deep a query is read.
	maxNesting = 6
	// maxCallDepth and maxArguments bound what is remembered of open calls.
	maxCallDepth = 100
	maxArguments = 10_000
	// maxRereads is how many times over prose may be read.
	maxRereads = 16
)

// masker hides secrets, and remembers what they were.
type masker struct {
	found   []string
	nesting int
}

// sql masks a query, and the queries and connection strings in its literals.
func (m *masker) sql(text string, rules sqllex.Rules) string {
	w := walk{masker: m, text: text, rules: rules}
	w.run(0)
	if w.previous.Kind == sqllex.Invalid {
		// A quote is unclosed, and any earlier one could be the cause, so the text is
		// masked again as prose.
		return m.inner(w.result(), m.prose)
	}
	return w.result()
}

// prose masks text whose quotes need not pair up, by reading SQL only from
// each word that can lead to a secret.
func (m *masker) prose(text string) string {
	w := walk{masker: m, text: text, rules: sqllex.ClickHouse, fragments: true}
	for done := 0; ; {
		start := nextTrigger(text, done)
		if start < 0 {
			return m.matches(w.result(), urlPassword, secretPair, escapedKey)
		}
		end := start
		for end < len(text) && isWordByte(text[end]) {
			end++
		}
		if start > done && end < len(text) && text[start-1] == text[end] && strings.IndexByte(`'"`, text[end]) >= 0 {
			start--
		}
		done = max(end, w.run(start))
	}
}

// matches hides the first group of each match of the patterns.
func (m *masker) matches(text string, patterns ...*regexp.Regexp) string {
	var found scan.Edits
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			found.Replace(match[2], match[3], Hidden)
			m.found = append(m.found, text[match[2]:match[3]])
		}
	}
	return found.Apply(text)
}

// inner masks what a string or a comment holds.
func (m *masker) inner(text string, mask func(string) string) string {
	if !mayHoldSecret(text) {
		return text
	}
	if m.nesting == maxNesting {
		return Hidden
	}
	m.nesting++
	defer func() { m.nesting-- }()
	return mask(text)
}

// walk is one pass over the tokens of a text.
type walk struct {
	*masker
	text  string
	rules sqllex.Rules
	edits scan.Edits
	// fragments says that the text is prose with pieces of SQL in it.
	fragments bool
	// overread counts the bytes that were read past the ends of those pieces.
	overread int

	// previous and before are the last two tokens.
	previous, before sqllex.Token
	depth            int
	open             []call
	// These last to the end of a statement.
	identified, collection, database, settings bool
	// aliases are looked for when a call that may have a secret is given a name.
	aliases      map[string]*alias
	knowsAliases bool
}

// run reads tokens from an offset and returns where it stopped: at the end or,
// in prose, as soon as no secret can follow.
func (w *walk) run(from int) int {
	w.previous, w.before = sqllex.Token{Start: from}, sqllex.Token{}
	scanner := sqllex.NewScanner(w.text[from:], w.rules)
	for count := 0; ; count++ {
		token := scanner.Next()
		token.Start += from
		if w.fragments && count > 0 && !w.continues(token) {
			// An unclosed comment after every trigger would make the work quadratic.
			w.overread += token.End() - w.previous.End()
			if w.overread > maxRereads*len(w.text) {
				w.hideRest(token)
				return len(w.text)
			}
			return w.previous.End()
		}
		w.maskComment(w.previous.End(), token.Start)
		if token.Kind == sqllex.EOF {
			w.endStatement()
			return len(w.text)
		}
		if w.unreadable(token) {
			w.hideRest(token)
			return len(w.text)
		}
		w.maskValue(token)
		w.follow(token)
		w.previous, w.before = token, w.previous
	}
}

// continues reports whether a token in prose still belongs to the trigger.
func (w *walk) continues(token sqllex.Token) bool {
	return len(w.open) > 0 || w.identified || w.collection || w.isSecret(token) ||
		token.Is("(") && w.rule() != nil ||
		token.IsAny("=", ":", "=>") && w.namesSecret(w.previous) ||
		token.IsAny("BY", "WITH") && w.previous.Is("IDENTIFIED") ||
		token.IsName() && w.previous.Is("COLLECTION") && w.afterNamed(w.previous)
}

func (w *walk) afterNamed(token sqllex.Token) bool {
	before := strings.TrimRight(w.text[:token.Start], " \t\r\n")
	return token.Is("COLLECTION") && strings.EqualFold(before[max(len(before)-len("NAMED"), 0):], "NAMED")
}

// unreadable reports whether a secret may follow in a form that cannot be parsed: after an
// unclosed quote, between quotes that were escaped for a string around them, or in a call
// larger than any real one.
func (w *walk) unreadable(token sqllex.Token) bool {
	if last := len(w.open) - 1; last >= maxCallDepth || last >= 0 && len(w.open[last].arguments) > maxArguments {
		return true
	}
	unreadable := token.Kind == sqllex.Invalid || token.Is(`\`)
	if token.Kind == sqllex.String && token.End() < len(w.text) {
		next := w.text[token.End()]
		unreadable = isWordByte(next) || token.Text == "''" && strings.IndexByte(" \t\r\n,;)]}", next) < 0
	}
	return unreadable && (w.identified || w.collection || w.isSecret(token) ||
		slices.ContainsFunc(w.open, func(c call) bool { return !strings.EqualFold(c.name, "map") }))
}

func (w *walk) namesSecret(token sqllex.Token) bool {
	return token.Kind != sqllex.Symbol && isSecretName(token.Value()) ||
		(token.Kind == sqllex.String || w.fragments) && isParameterName(token.Value())
}

// isSecret reports whether the tokens before this one make it a secret.
func (w *walk) isSecret(token sqllex.Token) bool {
	quoted := token.Kind == sqllex.String || token.Kind == sqllex.Invalid || token.Is(`\`)
	switch {
	case token.Kind == sqllex.Param || token.Kind == sqllex.EOF:
		return false
	case w.settings && w.previous.IsAny("=", "TO") && isParameterName(w.before.Value()):
		return token.Kind != sqllex.Symbol
	case w.identified && w.previous.IsAny("BY", "SALT"):
		return !token.IsAny("KEY", "{")
	case w.previous.IsAny("=", ":", "=>"):
		if w.collection {
			return token.Kind != sqllex.Symbol
		}
		// A name in double quotes is a JSON or hstore value, or else a column.
		quoted = quoted || token.Kind == sqllex.QuotedName && (!w.previous.Is("=") || len(w.open) > 0)
		return quoted && (w.inside("headers", "extra_credentials") || w.namesSecret(w.before))
	case w.previous.Kind == sqllex.Word && token.Start > w.previous.End():
		return (quoted || token.Kind == sqllex.Number) &&
			(isSecretName(w.previous.Text) || w.previous.Is("IDENTIFIED") ||
				w.previous.Is("VALUE") && w.inside("header"))
	}
	return false
}

func (w *walk) inside(names ...string) bool {
	return len(w.open) > 0 && slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(w.open[len(w.open)-1].name, name)
	})
}

func (w *walk) maskValue(token sqllex.Token) {
	switch {
	case w.isSecret(token):
		w.hide(token.Start, token.End())
	case token.Kind == sqllex.String || token.Kind == sqllex.QuotedName:
		value := token.Value()
		masked := w.inner(value, func(text string) string {
			return w.matches(w.sql(text, sqllex.ClickHouse), urlPassword, secretPair)
		})
		if masked != value {
			w.edits.Replace(token.Start, token.End(), w.quote(masked, token))
		}
	}
}

func (w *walk) quote(value string, like sqllex.Token) string {
	switch {
	case like.Kind == sqllex.QuotedName:
		return sqllex.QuoteName(value)
	case w.rules == sqllex.Standard:
		return sqllex.StandardString(value)
	}
	return sqllex.QuoteString(value)
}

func (w *walk) maskComment(start, end int) {
	if comment := w.text[start:end]; len(comment) > 2 {
		if masked := w.inner(comment, w.prose); masked != comment {
			w.edits.Replace(start, end, masked)
		}
	}
}

// rule is that of the call which the previous token would name.
func (w *walk) rule() rule {
	if name := w.previous.Value(); w.previous.IsName() && mayTrigger(name) {
		return calls[strings.ToLower(name)]
	}
	return nil
}

// follow keeps track of clauses, calls and their arguments.
func (w *walk) follow(token sqllex.Token) {
	switch {
	case token.Is(";"):
		w.endStatement()
	case token.IsAny("BY", "WITH") && w.previous.Is("IDENTIFIED"):
		w.identified = true
	case w.previous.Is("COLLECTION") && w.afterNamed(w.previous):
		w.collection = true
	case token.Is("SETTINGS"), token.Is("SET") && (w.previous.Text == "" || w.previous.Is(";")):
		w.settings = true
	case token.Is("DATABASE") && w.previous.IsAny("CREATE", "ATTACH"):
		w.database = true
	}
	if last := len(w.open) - 1; last >= 0 {
		if token.Nesting() < 0 && w.depth == w.open[last].depth {
			w.closeCall(token.Start)
		}
	}
	if len(w.open) > 0 {
		w.open[len(w.open)-1].add(token, w.depth, w.namesString(token))
	}
	w.depth += token.Nesting()
	if token.Is("(") {
		if rule := w.rule(); rule != nil {
			w.open = append(w.open, call{
				name: w.previous.Value(), rule: rule, depth: w.depth,
				database: w.database, fragment: w.fragments, arguments: []argument{{}},
			})
		}
	}
}

func (c *call) add(token sqllex.Token, depth int, namesString bool) {
	top := depth == c.depth
	if top && token.Is(",") {
		c.arguments = append(c.arguments, argument{})
		return
	}
	a := &c.arguments[len(c.arguments)-1]
	if a.end == 0 {
		a.first = token
	}
	a.end = token.End()
	a.literal = a.literal || namesString || token.Kind == sqllex.String || token.Kind == sqllex.Invalid
	a.dotted = a.dotted || top && token.Is(".")
	a.called = a.called || top && token.Is("(")
	a.named = a.named || top && token.Is("=")
}

func (w *walk) closeCall(end int) {
	closed := &w.open[len(w.open)-1]
	w.open = w.open[:len(w.open)-1]
	if len(w.open) > 0 {
		outer := w.open[len(w.open)-1].arguments
		outer[len(outer)-1].end = end
		outer[len(outer)-1].literal = true
	}
	closed.arguments = slices.DeleteFunc(closed.arguments, func(a argument) bool {
		return a.end == 0 || a.named || a.first.IsAny("headers", "extra_credentials", "SETTINGS")
	})
	for _, i := range closed.rule(closed) {
		if i < len(closed.arguments) && closed.arguments[i].first.Kind != sqllex.Param {
			w.hide(closed.arguments[i].first.Start, closed.arguments[i].end)
			w.hideAliased(extent{closed.arguments[i].first.Start, closed.arguments[i].end})
		}
	}
}

func (w *walk) endStatement() {
	for len(w.open) > 0 {
		w.closeCall(w.previous.End())
	}
	w.identified, w.collection, w.database, w.settings = false, false, false, false
}

// hideRest also hides the open calls' arguments, whose quotes may be mispaired.
func (w *walk) hideRest(token sqllex.Token) {
	start := token.Start
	if len(w.open) > 0 && w.open[0].arguments[0].end > 0 {
		start = w.open[0].arguments[0].first.Start
	}
	w.hide(start, len(w.text))
}

func (w *walk) hide(start, end int) {
	w.edits.Replace(start, end, hiddenLiteral)
}

func (w *walk) result() string {
	edits := w.edits.Merged()
	for _, edit := range edits {
		if edit.Text == hiddenLiteral {
			w.remember(w.text[edit.Start:edit.End])
		}
	}
	return edits.Apply(w.text)
}

// remember notes the values in hidden text.
func (w *walk) remember(hidden string) {
	scanner := sqllex.NewScanner(hidden, w.rules)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		switch {
		case token.Kind == sqllex.Invalid:
			w.found = append(w.found, token.Text[1:])
		case token.Kind == sqllex.String || token.Text == hidden:
			w.found = append(w.found, token.Value())
		}
	}
}
