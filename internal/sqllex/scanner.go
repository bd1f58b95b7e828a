package sqllex

import (
	"strings"
	"unicode/utf8"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Scanner reads tokens one at a time, without allocating. Copying a Scanner
// saves its place.
type Scanner struct {
	src   string
	pos   int
	rules Rules
}

// NewScanner returns a Scanner at the start of src.
func NewScanner(src string, rules Rules) Scanner {
	return Scanner{src: src, rules: rules}
}

// MaxTokens bounds the text that is held as a list of tokens or as a tree, both
// of which take many times its memory.
const MaxTokens = 1_000_000

var errTooManyTokens = sqlstate.Errorf(sqlstate.StatementTooComplex,
	"statement has more than %d words, values and symbols", MaxTokens).
	WithHint("Put long lists of values in a table, with COPY.")

// CheckLength fails for text that has more than MaxTokens tokens.
func CheckLength(src string, rules Rules) (err error) {
	if len(src) > MaxTokens {
		_, err = Count(src, rules)
	}
	return err
}

// Count returns the number of tokens, and fails as CheckLength does.
func Count(src string, rules Rules) (count int, _ error) {
	for scanner := NewScanner(src, rules); scanner.Next().Kind != EOF; count++ {
		if count == MaxTokens {
			return 0, errTooManyTokens
		}
	}
	return count, nil
}

// Tokens returns all of src's tokens, or an error if one never ends or there
// are too many.
func Tokens(src string, rules Rules) (List, error) {
	var tokens List
	if len(src) > 4<<10 { // a list that grows takes several times its size
		count, err := Count(src, rules)
		if err != nil {
			return nil, err
		}
		tokens = make(List, 0, count)
	}
	scanner := NewScanner(src, rules)
	for {
		switch token := scanner.Next(); token.Kind {
		case EOF:
			return tokens, nil
		case Invalid:
			return nil, SyntaxError(src, token)
		default:
			tokens = append(tokens, token)
		}
	}
}

// SyntaxError returns the error for an unexpected token of src. It does not
// repeat a string's contents, which may be a password.
func SyntaxError(src string, token Token) *sqlstate.Error {
	var err *sqlstate.Error
	switch {
	case token.Kind == EOF:
		err = sqlstate.Errorf(sqlstate.SyntaxError, "syntax error at end of input")
	case token.Kind == String:
		err = sqlstate.Errorf(sqlstate.SyntaxError, "syntax error at or near a string")
	case token.Kind != Invalid:
		err = sqlstate.Errorf(sqlstate.SyntaxError, `syntax error at or near "%.64s"`, token.Text)
	case token.Text[0] == '/':
		err = sqlstate.Errorf(sqlstate.SyntaxError, "unterminated /* comment")
	case token.Text[0] == '"' || token.Text[0] == '`':
		err = sqlstate.Errorf(sqlstate.SyntaxError, "unterminated quoted identifier")
	default:
		err = sqlstate.Errorf(sqlstate.SyntaxError, "unterminated quoted string")
	}
	err.Position = utf8.RuneCountInString(src[:token.Start]) + 1
	return err
}

// Next returns the next token, passing over white space and comments. At the
// end it returns EOF, again and again.
func (s *Scanner) Next() Token {
	for {
		s.skipSpace()
		start := s.pos
		if isListSymbol(s.at(start)) { // most of the tokens in a long text
			s.pos++
			return Token{Text: s.src[start:s.pos], Start: start, Kind: Symbol, rules: s.rules}
		}
		if kind, isToken := s.scan(); isToken {
			return Token{Text: s.src[start:s.pos], Start: start, Kind: kind, rules: s.rules}
		}
	}
}

// SkipLists passes over strings in plain quotes, round brackets and commas, which is quicker than reading them as
// tokens. It starts none beyond the offset limit. It returns where the last one ends, or 0 if there was none.
func (s *Scanner) SkipLists(limit int) (end int) {
	for limit = min(limit, len(s.src)); s.pos < limit; {
		switch start, c := s.pos, s.src[s.pos]; {
		case isListSymbol(c):
			s.pos++
			end = s.pos
		case isSpace(c):
			s.pos++
		case c == '\'' && s.quoted(String, s.rules != Standard) == String:
			end = s.pos
		default:
			s.pos = start
			return end
		}
	}
	return end
}

// NextOuter is Next, except that after returning an opening bracket it has
// already passed the one that closes it.
func (s *Scanner) NextOuter() Token {
	token := s.Next()
	s.Close(token)
	return token
}

// Close passes over all up to the bracket that closes open, the token that Next
// has just returned, and returns the last token that it passed. It stops short
// at the end of the statement. If open is no opening bracket, it returns open.
func (s *Scanner) Close(open Token) Token {
	last := open
	for depth := open.Nesting(); depth > 0; depth += last.Nesting() {
		next := s.Next()
		if next.Kind == EOF || next.Kind == Invalid || next.Is(";") {
			s.pos = next.Start
			break
		}
		last = next
	}
	return last
}

// Peek returns the next token without moving on.
func (s *Scanner) Peek() Token {
	ahead := *s
	return ahead.Next()
}

// Mentions reports whether one of the keywords or symbols is still to come.
func (s *Scanner) Mentions(texts ...string) bool {
	ahead := *s
	for token := ahead.Next(); token.Kind != EOF; token = ahead.Next() {
		if token.IsAny(texts...) {
			return true
		}
	}
	return false
}

// scan moves past one token or comment.
func (s *Scanner) scan() (kind Kind, isToken bool) {
	if s.pos == len(s.src) {
		return EOF, true
	}
	c, next := s.src[s.pos], s.at(s.pos+1)
	own := s.rules == ClickHouse
	switch {
	case c == '\'':
		return s.quoted(String, s.rules != Standard), true
	case c == '"':
		return s.quoted(QuotedName, own), true
	case c == '`':
		return s.quoted(QuotedName, true), true
	case c|0x20 == 'e' && next == '\'' && !own:
		s.pos++
		return s.quoted(String, true), true
	case c|0x20 == 'u' && next == '&' && s.at(s.pos+2) == '\'' && !own:
		s.pos += 2
		return s.quoted(String, false), true
	case own && (strings.HasPrefix(s.src[s.pos:], "‘") || strings.HasPrefix(s.src[s.pos:], "“")):
		return s.curlyQuoted(), true
	case own && s.wideSpace() > 0:
		s.pos += s.wideSpace()
		return 0, false
	case isWordStart(c):
		for s.pos < len(s.src) && isWordPart(s.src[s.pos]) && (!own || s.wideSpace() == 0) {
			s.pos++
		}
		return Word, true
	case isDigit(c), c == '.' && isDigit(next) && !s.followsOperand():
		return s.number(), true
	case c == '$':
		return s.dollar(), true
	case c == '-' && next == '-', own && (c == '/' && next == '/' || c == '#' && (next == ' ' || next == '!')):
		s.skip(func(c byte) bool { return c != '\n' && (own || c != '\r') })
		return 0, false
	case c == '/' && next == '*':
		return Invalid, !s.blockComment()
	}
	s.pos += symbolLength(s.src[s.pos:])
	return Symbol, true
}

func (s *Scanner) at(pos int) byte {
	if pos < 0 || pos >= len(s.src) {
		return 0
	}
	return s.src[pos]
}

func (s *Scanner) skipSpace() {
	for s.pos < len(s.src) && isSpace(s.src[s.pos]) {
		s.pos++
	}
}

func (s *Scanner) skip(while func(byte) bool) {
	for s.pos < len(s.src) && while(s.src[s.pos]) {
		s.pos++
	}
}

// wideSpace returns the length of the character at pos if it is white space
// beyond ASCII, as ClickHouse sees it, and otherwise 0.
func (s *Scanner) wideSpace() int {
	if s.src[s.pos] < utf8.RuneSelf {
		return 0
	}
	r, length := utf8.DecodeRuneInString(s.src[s.pos:])
	if '\u2000' <= r && r <= '\u200d' ||
		strings.ContainsRune("\u0085\u00a0\u180e\u2028\u2029\u202f\u205f\u2060\u3000\ufeff", r) {
		return length
	}
	return 0
}

// followsOperand tells the dot of a tuple element (t.1) from that of .1.
func (s *Scanner) followsOperand() bool {
	before := s.at(s.pos - 1)
	return isWordPart(before) || strings.IndexByte(")]\"`", before) >= 0
}

// quoted moves past text whose opening quote is at pos.
func (s *Scanner) quoted(kind Kind, backslashes bool) Kind {
	quote := s.src[s.pos]
	s.pos++
	for {
		length := strings.IndexByte(s.src[s.pos:], quote)
		if length < 0 {
			s.pos = len(s.src)
			return Invalid
		}
		body := s.src[s.pos : s.pos+length]
		s.pos += length + 1
		switch {
		case backslashes && (len(body)-len(strings.TrimRight(body, `\`)))%2 == 1:
		case s.at(s.pos) == quote:
			s.pos++
		default:
			return kind
		}
	}
}

// curlyQuoted moves past ClickHouse's typographic quotes, which have no escapes.
func (s *Scanner) curlyQuoted() Kind {
	if strings.HasPrefix(s.src[s.pos:], "‘") {
		return s.through("’", String)
	}
	return s.through("”", QuotedName)
}

func (s *Scanner) through(closer string, kind Kind) Kind {
	length := strings.Index(s.src[s.pos:], closer)
	if length < 0 {
		s.pos = len(s.src)
		return Invalid
	}
	s.pos += length + len(closer)
	return kind
}

func (s *Scanner) number() Kind {
	element := s.at(s.pos-1) == '.' && isDigit(s.src[s.pos])
	start := s.pos
	s.skip(isDigitOrSeparator)
	exponent := byte('e')
	digit := isDigitOrSeparator
	if s.src[start:s.pos] == "0" && s.at(s.pos)|0x20 == 'x' && isHexDigit(s.at(s.pos+1)) {
		exponent, digit = 'p', func(c byte) bool { return isHexDigit(c) || c == '_' }
		s.pos++
		s.skip(digit)
	} else if s.src[start:s.pos] == "0" && s.at(s.pos)|0x20 == 'b' && isDigit(s.at(s.pos+1)) {
		s.pos++
		s.skip(digit)
	}
	if s.at(s.pos) == '.' && !element {
		s.pos++
		s.skip(digit)
	}
	if s.at(s.pos)|0x20 == exponent {
		first := s.pos + 1
		if s.at(first) == '+' || s.at(first) == '-' {
			first++
		}
		if isDigit(s.at(first)) {
			s.pos = first
			s.skip(isDigit)
		}
	}
	// ClickHouse lets a name start with digits.
	if isWordStart(s.at(s.pos)) && !strings.ContainsAny(s.src[start:s.pos], ".+-") {
		s.skip(isWordPart)
		return Word
	}
	return Number
}

func (s *Scanner) dollar() Kind {
	start := s.pos
	s.pos++
	if s.rules != ClickHouse && isDigit(s.at(s.pos)) {
		s.skip(isDigit)
		return Param
	}
	s.skip(func(c byte) bool { return c != '$' && isWordPart(c) })
	if s.at(s.pos) != '$' {
		return Word
	}
	s.pos++
	tag := s.src[start:s.pos]
	if s.rules == ClickHouse && !strings.Contains(s.src[s.pos:], tag) {
		s.skip(isWordPart)
		return Word
	}
	return s.through(tag, String)
}

// blockComment moves past a comment, which nests, and reports whether it ended.
func (s *Scanner) blockComment() bool {
	for depth := 0; s.pos < len(s.src); {
		switch s.src[s.pos:min(s.pos+2, len(s.src))] {
		case "/*":
			depth++
			s.pos += 2
		case "*/":
			depth--
			s.pos += 2
			if depth == 0 {
				return true
			}
		default:
			s.pos++
		}
	}
	return false
}

// longSymbols are the operators of either system, each before its prefixes.
var longSymbols = []string{
	"!~~*", "->>", "#>>", "!~~", "!~*", "~~*", "<=>",
	"::", "<=", ">=", "<>", "!=", "==", "||", "->", "=>", "#>", "!~", "~~", "~*", "<<", ">>", "@>", "<@", "&&", "@@",
}

func symbolLength(text string) int {
	switch text[0] {
	case ';', '.', '*':
		return 1
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(text, symbol) {
			return len(symbol)
		}
	}
	return 1
}

func isListSymbol(c byte) bool       { return c == '(' || c == ')' || c == ',' }
func isSpace(c byte) bool            { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool            { return c >= '0' && c <= '9' }
func isDigitOrSeparator(c byte) bool { return isDigit(c) || c == '_' }
func isHexDigit(c byte) bool         { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f' }
func isWordStart(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf
}
func isWordPart(c byte) bool { return isWordStart(c) || isDigit(c) || c == '$' }
