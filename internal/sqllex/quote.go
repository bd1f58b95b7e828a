package sqllex

import "strings"

var (
	stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\x00", `\0`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
	nameEscaper   = strings.NewReplacer(`\`, `\\`, "`", "\\`", "\x00", `\0`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
)

// QuoteString returns value as a ClickHouse string literal.
func QuoteString(value string) string {
	return "'" + stringEscaper.Replace(value) + "'"
}

// QuoteName returns name as a back-quoted ClickHouse identifier.
func QuoteName(name string) string {
	return "`" + nameEscaper.Replace(name) + "`"
}

// QuoteStrings returns values as ClickHouse string literals, with commas between.
func QuoteStrings(values []string) string { return quoteEach(values, QuoteString) }

// QuoteNames returns names as ClickHouse identifiers, with commas between.
func QuoteNames(names []string) string { return quoteEach(names, QuoteName) }

func quoteEach(items []string, quote func(string) string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	return strings.Join(quoted, ", ")
}

// StandardString returns value as a string literal under the Standard rules.
func StandardString(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" }

// StandardName returns name as a double-quoted identifier under the Standard rules.
func StandardName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// WithStandardStrings returns src with strings that have the same values under
// the Standard rules, which are those of PostgreSQL's parser.
func WithStandardStrings(src string, rules Rules) string {
	if rules == Standard {
		return src
	}
	var edited strings.Builder
	scanner, copied := NewScanner(src, rules), 0
	for token := scanner.Next(); token.Kind != EOF; token = scanner.Next() {
		if token.Kind == String && token.Text[0] == '\'' && strings.Contains(token.Text, `\`) {
			edited.WriteString(src[copied:token.Start] + StandardString(token.Value()))
			copied = token.End()
		}
	}
	return edited.String() + src[copied:]
}
