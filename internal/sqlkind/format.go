package sqlkind

import "regexp"

var (
	bracePlace   = regexp.MustCompile(`\{\d*\}`)
	percentPlace = regexp.MustCompile(`%(\d+\$)?-?\d*[sIL]`)
)

// IsBraceFormat reports whether the first argument of format() has places for
// values as ClickHouse writes them, and none as PostgreSQL does, which would
// then drop the values without a word.
func IsBraceFormat(format string) bool {
	return bracePlace.MatchString(format) && !percentPlace.MatchString(format)
}
