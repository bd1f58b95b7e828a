package sem

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

//go:embed facts/keywords.txt
var keywordFacts string

// Keywords has PostgreSQL's keywords, each with its category code, and with ! if as a label it needs AS.
var Keywords = sync.OnceValue(func() map[string]string {
	codes := map[string]string{}
	for entry := range strings.FieldsSeq(keywordFacts) {
		word, code, _ := strings.Cut(entry, ":")
		codes[word] = code
	}
	return codes
})

// IsReserved reports whether a word is a keyword that needs quotes to be a name.
func IsReserved(word string) bool {
	code := Keywords()[word]
	return code != "" && code[0] != 'U'
}

// QuoteName returns an identifier, in quotes if it needs them.
func QuoteName(name string) string {
	isPlain := name != "" && (name[0] < '0' || name[0] > '9') &&
		!strings.ContainsFunc(name, func(r rune) bool {
			return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_'
		})
	if isPlain && !IsReserved(name) {
		return name
	}
	return sqllex.StandardName(name)
}
