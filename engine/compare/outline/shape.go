package outline

import (
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Shape is the same for queries that differ only in their literals, the length of their
// lists of literals, spacing and comments. A ? or ?.. counts as a literal.
func Shape(query string) uint64 { return shape(query, false) }

// LooseShape is the Shape of what ClickHouse's normalizeQuery makes of a query, which also
// hides the names that look generated.
func LooseShape(query string) uint64 { return shape(query, true) }

func shape(query string, hideNames bool) uint64 {
	var hash xxhash.Digest
	hash.Reset()
	scanner := sqllex.NewScanner(query, sqllex.ClickHouse)
	inList := false
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		text, literal := token.Text, token.Kind == sqllex.Number || token.Kind == sqllex.String || token.Is("?")
		if token.Is(";") || inList && (literal || token.IsAny(",", ".", "..")) {
			continue
		}
		inList = literal
		switch {
		case literal:
			text = ""
		case hideNames && token.IsName() && looksGenerated(text) && !scanner.Peek().Is("("):
			text = "`?`"
		}
		_, _ = hash.WriteString(text) // A hash takes anything.
		_, _ = hash.WriteString(" ")
	}
	return hash.Sum64()
}

func looksGenerated(name string) bool {
	digits := 0
	for _, r := range name {
		if '0' <= r && r <= '9' {
			digits++
		}
	}
	return digits > 2 || len(name) >= 36 || strings.ContainsFunc(name, unicode.IsSpace)
}
