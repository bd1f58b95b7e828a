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
