package sem

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func checkEscape(escape string) error {
	if utf8.RuneCountInString(escape) > 1 {
		return sqlstate.Errorf(sqlstate.InvalidEscapeSequence, "invalid escape string")
	}
	return nil
}

// LikeEscape rewrites a LIKE pattern so that its escape character is the backslash.
func LikeEscape(pattern, escape string) (string, error) {
	var out strings.Builder
	escaped := false
	for _, char := range pattern {
		isEscape := !escaped && string(char) == escape
		if isEscape || !escaped && char == '\\' {
			out.WriteByte('\\')
		}
		if !isEscape {
			out.WriteRune(char)
		}
		escaped = isEscape
	}
	return out.String(), checkEscape(escape)
}

// SimilarTo turns the pattern of SIMILAR TO into a regular expression of PostgreSQL's.
func SimilarTo(pattern, escape string) (string, error) {
	var out strings.Builder
	escaped, inClass := false, false
	for _, char := range pattern {
		text := string(char)
		switch {
		case escaped:
			text, escaped = `\`+text, false
		case text == escape:
			text, escaped = "", true
		case inClass || char == '[':
			inClass = char != ']'
		case char == '%':
			text = ".*"
		case char == '_':
			text = "."
		case char == '(':
			text = "(?:"
		case strings.ContainsRune(`\.^$`, char):
			text = `\` + text
		}
		out.WriteString(text)
	}
	return "^(?:" + out.String() + ")$", checkEscape(escape)
}

// regexpPiece finds what may need respelling: an escape, a named class or a bracket.
var regexpPiece = regexp.MustCompile(`(?s)\\x[[:xdigit:]]+|\\u[[:xdigit:]]{4}|\\.|\[:\w+:\]|\[\^?\]?|\]`)

// regexpEscapes are the escapes that RE2 spells otherwise.
var regexpEscapes = map[string]string{
	`\y`: `\b`, `\Y`: `\B`, `\m`: `\b`, `\M`: `\b`, `\Z`: `\z`, `\b`: `\x08`, `\B`: `\\`,
}

// looseWordEdge finds a \m or \M that could be at the wrong end of a word, which RE2 cannot tell apart.
var looseWordEdge = regexp.MustCompile(`\\m\(*($|[^\w\\(\[]|\\[^wd]|\[\^)|(^|[^\w)+\]}]|\\[^wd]\+?|\.\+)\\M`)

const spaces = `\t-\r \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200A}\x{2028}\x{2029}\x{205F}\x{3000}`

// regexpClasses are the classes in which RE2 has only ASCII, as they are written within brackets.
var regexpClasses = map[string]string{
	`\w`: `\pL\d_`, `\s`: spaces, "[:word:]": `\pL\d_`, "[:space:]": spaces,
	"[:alpha:]": `\pL`, "[:alnum:]": `\pL\d`, "[:upper:]": `\p{Lu}`, "[:lower:]": `\p{Ll}`,
}

// Regexp is a regular expression for RE2, whose syntax both Go and ClickHouse use.
type Regexp struct {
	Text string
	Tree *syntax.Regexp
}

// RegexpPrefix returns what gives RE2 the flags of a regexp_ function. The flag g is for the caller to heed.
func RegexpPrefix(flags string) (string, error) {
	if unknown := strings.Trim(flags, "gic"); unknown != "" {
		return "", Unsupported("the regular expression flag " + unknown[:1])
	}
	if strings.LastIndex(flags, "i") > strings.LastIndex(flags, "c") {
		return "(?is)", nil
	}
	return "(?s)", nil
}

// MatchingRegexp converts a regular expression for a use that asks only whether it matches.
func MatchingRegexp(pattern, flags string) (Regexp, error) {
	prefix, err := RegexpPrefix(strings.NewReplacer("m", "", "n", "", "s", "").Replace(flags))
	if err != nil {
		return Regexp{}, err
	}
	// With m or n, the anchors match at each line, and neither a dot nor a negated class matches a line break.
	if strings.LastIndexAny(flags, "mn") > strings.LastIndex(flags, "s") {
		if strings.Contains(pattern, "[^") {
			return Regexp{}, Unsupported("a negated class with the regular expression flag m or n")
		}
		prefix = strings.Replace(prefix, "s", "m-s", 1)
	}
	if looseWordEdge.MatchString(strings.ReplaceAll(pattern, `\\`, "-")) {
		return Regexp{}, Unsupported(`\m or \M in a regular expression, other than beside a letter or a digit,`)
	}
	text := respelled(pattern)
	// Without a prefix, a leading ^ lets ClickHouse use a key.
	if prefix != "(?s)" || strings.Contains(text, ".") {
		text = prefix + text
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	bad, isBad := errors.AsType[*syntax.Error](err)
	switch {
	case !isBad:
		return Regexp{text, tree}, err
	case bad.Code == syntax.ErrInvalidPerlOp, bad.Code == syntax.ErrInvalidEscape,
		bad.Code == syntax.ErrInvalidNamedCapture, strings.HasPrefix(bad.Expr, "[:"):
		return Regexp{}, Unsupported(bad.Expr + " in a regular expression")
	}
	return Regexp{}, sqlstate.Errorf(sqlstate.InvalidRegularExpression, "invalid regular expression: %s", bad.Code)
}

func respelled(pattern string) string {
	inClass := false
	return regexpPiece.ReplaceAllStringFunc(pattern, func(piece string) string {
		class, opposite := regexpClasses[piece], regexpClasses[strings.ToLower(piece)]
		switch {
		case class != "" && inClass:
			return class
		case piece == "]", piece[0] == '[':
			inClass = piece != "]"
		case class != "":
			return "[" + class + "]"
		case opposite != "" && inClass:
			return rangesOf("[^" + opposite + "]")
		case opposite != "":
			return "[^" + opposite + "]"
		case len(piece) > len(`\x`):
			return `\x{` + piece[len(`\x`):] + "}"
		}
		return cmp.Or(regexpEscapes[piece], piece)
	})
}

// rangesOf lists the characters of a class, since RE2 cannot negate a part of one.
func rangesOf(class string) string {
	var out strings.Builder
	tree, _ := syntax.Parse(class, syntax.Perl) // it is one of ours
	for bounds := range slices.Chunk(tree.Rune, 2) {
		fmt.Fprintf(&out, `\x{%x}-\x{%x}`, bounds[0], bounds[1])
	}
	return out.String()
}
