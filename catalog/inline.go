package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/scan"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// maxInlinedRows bounds a subquery that becomes a list.
const maxInlinedRows = 10_000

// Mixed is a statement for ClickHouse that has catalog subqueries or calls of
// catalog functions in it. Those are answered first, and written in as values.
type Mixed struct {
	text  string
	parts []part
}

// part is the text from start to end, which stands for a value or a list.
type part struct {
	start, end int
	plan       *eval.Plan
	isList     bool
	// alias keeps the name of a result column.
	alias string
}

// FindMixed returns nil for a statement that needs nothing from the catalog,
// and an error for one that needs what cannot be answered beforehand.
// OwnDialect says that the statement is known to be in ClickHouse's.
func FindMixed(ctx context.Context, session Session, text string, rules sqllex.Rules, ownDialect bool) (*Mixed, error) {
	tokens, err := sqllex.Tokens(text, rules)
	if err != nil {
		return nil, err
	}
	f := &finder{session: session, text: text, rules: rules, tokens: tokens}
	mixed := &Mixed{text: text}
	_, parent := scan.Pair(tokens)
	// listing says, by the place of an opening bracket, whether a select list is under way in it.
	listing := map[int]bool{}
	for i := 0; i < len(tokens); i++ {
		if tokens[i].IsAny("SELECT", "FROM", "WHERE", "GROUP", "ORDER") {
			listing[parent[i]] = tokens[i].Is("SELECT")
		}
		found, last, err := f.partAt(ctx, i)
		if err != nil {
			return nil, err
		}
		if found != nil {
			if listing[parent[i]] && tokens.At(i-1).IsAny("SELECT", "DISTINCT", ",") &&
				(tokens.At(last+1).IsAny(",", "FROM", ")") || last+1 == len(tokens)) {
				found.alias = found.plan.Fields[0].Name
			}
			mixed.parts, i = append(mixed.parts, *found), last
		}
	}
	for _, table := range catalogTables(text, rules) {
		if slices.ContainsFunc(mixed.parts, func(p part) bool {
			return p.start <= table.Start && table.Start < p.end
		}) {
			continue
		}
		if isOnlyOurs(table) {
			return nil, cannotMix(table.FoldedTable)
		}
		// In ClickHouse's dialect, information_schema is ClickHouse's own.
		if _, err := pgtree.Parse(ctx, standardized(text, rules)); err == nil && !ownDialect {
			return nil, cannotMix(informationSchema + "." + table.FoldedTable)
		}
	}
	if mixed.parts == nil {
		return nil, nil
	}
	return mixed, nil
}

func cannotMix(what string) error {
	return sqlstate.Errorf(sqlstate.FeatureNotSupported,
		"%s cannot be used in this way in a statement that ClickHouse runs", what).
		WithHint("A catalog function or subquery there must stand for a value or an IN list, " +
			"and use no parameter and no column from outside it.")
}

// Mentioned reports whether text has the name of a catalog table or function.
func Mentioned(text string, rules sqllex.Rules) bool {
	scanner := sqllex.NewScanner(text, rules)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		// Every name in question has an underscore.
		if token.Kind == sqllex.Word && strings.Contains(token.Text, "_") {
			if word := strings.ToLower(token.Text); word == informationSchema ||
				findBuiltin("", word) != nil || functionsByName()[word] != nil {
				return true
			}
		}
	}
	return false
}

type finder struct {
	session Session
	text    string
	rules   sqllex.Rules
	tokens  sqllex.List
}

// partAt returns the part that starts at a token, if one does, and its last token.
func (f *finder) partAt(ctx context.Context, first int) (found *part, last int, err error) {
	head := first
	if f.tokens.At(first).Is(catalogSchema) && f.tokens.At(first+1).Is(".") {
		head += 2
	}
	word := strings.ToLower(f.tokens.At(head).Text)
	isCall := f.tokens.At(head).Kind == sqllex.Word && f.tokens.At(head+1).Is("(") && isCatalogFunction(word)
	open := head
	if isCall || f.tokens.At(head).IsAny("EXISTS", "ARRAY") {
		open++
	}
	if !isCall && (!f.tokens.At(open).Is("(") || !f.tokens.At(open+1).IsAny("SELECT", "WITH") ||
		f.tokens.At(first-1).IsAny("FROM", "JOIN", "AS", "ANY", "ALL", "UNION")) {
		return nil, 0, nil
	}
	last = scan.Closing(f.tokens, open)
	found = &part{
		start: f.tokens.At(first).Start, end: f.tokens.At(last).End(),
		isList: open == first && f.tokens.At(first-1).Is("IN"),
	}
	sql := f.text[found.start:found.end]
	if !found.isList {
		sql = "SELECT " + sql
	}
	query, err := Parse(ctx, f.session, sql, f.rules)
	if err != nil && pgtree.Halted(ctx, err) {
		return nil, 0, err
	}
	if !isCall && (query == nil || !query.readsCatalog) {
		return nil, 0, nil
	}
	if !isCall {
		word = "a catalog subquery"
	}
	if query != nil {
		found.plan, err = query.Plan(ctx, nil)
	}
	if err != nil && !MaySuitClickHouse(err) {
		return nil, 0, err
	}
	if found.plan == nil || len(found.plan.Params) > 0 || len(found.plan.Fields) != 1 || found.plan.Volatile {
		return nil, 0, cannotMix(word)
	}
	return found, last, nil
}

// Text answers the parts, and returns the statement with their values in it.
func (m *Mixed) Text(ctx context.Context) (string, error) {
	var edits scan.Edits
	for _, p := range m.parts {
		values, err := p.plan.Column(ctx, maxInlinedRows)
		if err != nil {
			return "", err
		}
		if !p.isList && len(values) != 1 {
			return "", cannotMix("a set-returning function")
		}
		t := p.plan.Fields[0].Type
		list := strings.Join(each(values, func(v pgtypes.Value) []string { return []string{literal(v, t)} }), ", ")
		if len(values) == 0 {
			list = "SELECT " + literal(pgtypes.Value{Null: true}, t) + " WHERE false"
		}
		replacement := "(" + list + ")"
		if p.alias != "" {
			replacement += " AS " + sem.QuoteName(p.alias)
		}
		edits.Replace(p.start, p.end, replacement)
	}
	return edits.Apply(m.text), nil
}

// literal writes a value in the nearest type that ClickHouse has.
func literal(v pgtypes.Value, t pgtypes.OID) string {
	quoted := "NULL"
	if !v.Null {
		quoted = eval.QuoteLiteral(v.Text)
	}
	suffix := ""
	if element := pgtypes.ElemOf(t); element != 0 {
		t, suffix = element, "[]"
	}
	switch facts, _ := pgtypes.Lookup(t); {
	case t == oid || t == pgtypes.XID:
		t = bigint
	case strings.HasPrefix(facts.Name, "reg") || !strings.ContainsRune("BDNT", rune(facts.Category)):
		t = text
	}
	return fmt.Sprintf("CAST(%s AS %s%s)", quoted, t, suffix)
}
