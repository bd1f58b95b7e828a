package sqllex

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Value returns what a String or QuotedName stands for, and any other token's
// text. An escape that makes no sense stays as it is written.
func (t Token) Value() string {
	if t.Kind != String && t.Kind != QuotedName {
		return t.Text
	}
	switch first := t.Text[0]; {
	case first == '$':
		tag := strings.IndexByte(t.Text[1:], '$') + 2
		return t.Text[tag : len(t.Text)-tag]
	case first >= utf8.RuneSelf:
		return t.Text[len("‘") : len(t.Text)-len("’")]
	case first|0x20 == 'e':
		return unquote(t.Text[1:], postgresEscape)
	case first|0x20 == 'u':
		return unquote(t.Text[2:], unicodeEscape)
	case first == '`', t.rules == ClickHouse, first == '\'' && t.rules == Backslash:
		return unquote(t.Text, clickHouseEscape)
	}
	return unquote(t.Text, nil)
}

// Folded returns a name as PostgreSQL reads it: in lower case unless it is quoted.
func (t Token) Folded() string {
	if t.Kind == Word {
		return strings.ToLower(t.Text)
	}
	return t.Value()
}

// An escape appends the meaning of what follows a backslash, and returns the
// text after it.
type escape func(value []byte, text string) ([]byte, string)

func unquote(text string, unescape escape) string {
	quote, body := text[0], text[1:len(text)-1]
	if strings.IndexByte(body, quote) < 0 && (unescape == nil || strings.IndexByte(body, '\\') < 0) {
		return body
	}
	value := make([]byte, 0, len(body))
	for body != "" {
		c := body[0]
		body = body[1:]
		switch {
		case c == '\\' && unescape != nil && body != "":
			value, body = unescape(value, body)
		case c == quote && body != "":
			value, body = append(value, c), body[1:]
		default:
			value = append(value, c)
		}
	}
	return string(value)
}

func clickHouseEscape(value []byte, text string) ([]byte, string) {
	c := text[0]
	if code, rest, ok := digits(text[1:], 16, 2, 2); ok && c == 'x' {
		return append(value, byte(code)), rest
	}
	if i := strings.IndexByte("abefnrtv0", c); i >= 0 {
		return append(value, "\a\b\x1b\f\n\r\t\v\x00"[i]), text[1:]
	}
	switch {
	case c == 'N':
	case c < ' ' || strings.IndexByte("\\'\"`/=", c) >= 0:
		value = append(value, c)
	default: // kept for LIKE patterns and regular expressions
		value = append(value, '\\', c)
	}
	return value, text[1:]
}

func postgresEscape(value []byte, text string) ([]byte, string) {
	c := text[0]
	if i := strings.IndexByte("bfnrt", c); i >= 0 {
		return append(value, "\b\f\n\r\t"[i]), text[1:]
	}
	if code, rest, ok := digits(text, 8, 1, 3); ok {
		return append(value, byte(code)), rest
	}
	if code, rest, ok := digits(text[1:], 16, 1, 2); ok && c == 'x' {
		return append(value, byte(code)), rest
	}
	if code, rest, ok := digits(text[1:], 16, 4, 4); ok && c == 'u' {
		return appendCodePoint(value, code, rest, `\u`)
	}
	if code, rest, ok := digits(text[1:], 16, 8, 8); ok && c == 'U' {
		return utf8.AppendRune(value, code), rest
	}
	return append(value, c), text[1:]
}

func unicodeEscape(value []byte, text string) ([]byte, string) {
	if code, rest, ok := digits(text, 16, 4, 4); ok {
		return appendCodePoint(value, code, rest, `\`)
	}
	if code, rest, ok := digits(text[1:], 16, 6, 6); ok && text[0] == '+' {
		return utf8.AppendRune(value, code), rest
	}
	return append(value, '\\'), strings.TrimPrefix(text, `\`)
}

// appendCodePoint joins a surrogate with the escape that follows it.
func appendCodePoint(value []byte, code rune, text, introducer string) ([]byte, string) {
	if next, found := strings.CutPrefix(text, introducer); found && utf16.IsSurrogate(code) {
		if low, rest, ok := digits(next, 16, 4, 4); ok {
			code, text = utf16.DecodeRune(code, low), rest
		}
	}
	return utf8.AppendRune(value, code), text
}

// digits reads the longest number of least to most digits at the start of text.
func digits(text string, base, least, most int) (code rune, rest string, ok bool) {
	for length := min(most, len(text)); length >= least; length-- {
		if number, err := strconv.ParseUint(text[:length], base, 31); err == nil {
			return rune(number), text[length:], true
		}
	}
	return 0, text, false
}
