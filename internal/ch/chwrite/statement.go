// Package chwrite knows what becomes of a write on ClickHouse: how to have it
// answered only once its effect is there, which errors prove that it had none,
// and how to stop what it has left running.
package chwrite

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

func verbOf(text string) string { return sqlkind.Verb(text, sqllex.ClickHouse) }

// withoutData cuts off an INSERT's inline data, which need not be SQL.
func withoutData(text string) string {
	if start := sqlkind.InspectInsert(text, sqllex.ClickHouse).DataStart; start > 0 {
		return text[:start]
	}
	return text
}

// tokensOf returns no tokens for a text that cannot be lexed.
func tokensOf(text string) sqllex.List {
	tokens, _ := sqllex.Tokens(withoutData(text), sqllex.ClickHouse)
	return tokens
}

// has reports whether words follow each other outside brackets.
func has(tokens sqllex.List, words ...string) bool {
	for i := range scan.Outer(tokens) {
		matched := 0
		for matched < len(words) && tokens.At(i+matched).Is(words[matched]) {
			matched++
		}
		if matched == len(words) {
			return true
		}
	}
	return false
}

// IsCompound reports whether text is several statements, joined by PARALLEL WITH.
func IsCompound(text string) bool { return has(tokensOf(text), "PARALLEL", "WITH") }

// States reports whether a query gives a value to one of the settings, beside its text or in it.
func States(q chconn.Query, names ...string) bool {
	return slices.ContainsFunc(q.Settings, func(s chconn.Setting) bool { return slices.Contains(names, s.Name) }) ||
		slices.ContainsFunc(tokensOf(q.Text), func(t sqllex.Token) bool {
			return t.IsName() && slices.Contains(names, t.Value())
		})
}

// Target finds the table that a statement inserts into or changes.
func Target(text string) (target scan.Reference, found bool) {
	isDelete := verbOf(text) == "DELETE"
	for reference := range scan.Tables(withoutData(text), sqllex.ClickHouse) {
		if !reference.Nested && (reference.Role == scan.Target || isDelete) {
			return reference, true
		}
	}
	return target, false
}

// DatabaseOf is an expression for the database of a table, on the connection that the statement goes to.
func DatabaseOf(table scan.Reference) string {
	if table.Database == "" {
		return "currentDatabase()"
	}
	return sqllex.QuoteString(table.Database)
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
