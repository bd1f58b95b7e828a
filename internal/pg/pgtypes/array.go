package pgtypes

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// MaxDimensions is the most that a PostgreSQL array has.
const MaxDimensions = 6

// Array is an array whose elements are in text form.
type Array struct {
	// Dims are the lengths, outermost first. An empty array has none.
	Dims []int
	// Elems are in the order in which they are written. Their Type is not set.
	Elems []Value
}

// ArraySyntaxError is the error for text that is no array.
func ArraySyntaxError(text string) error {
	return sqlstate.Errorf(sqlstate.InvalidTextRepresentation, `malformed array literal: "%s"`, Excerpt(text))
}

// ArrayScanner reads the text of an array piece by piece, and lets sub-arrays
// differ in length, as ClickHouse's do.
type ArrayScanner struct {
	rest      string
	opened    bool
	malformed bool
}

// NewArrayScanner starts at the array's opening brace, past any bounds.
func NewArrayScanner(text string) ArrayScanner {
	if text = trim(text); strings.HasPrefix(text, "[") {
		if bounds, rest, found := strings.Cut(text, "="); found && strings.Trim(bounds, "[]:+-0123456789 ") == "" {
			text = trim(rest)
		}
	}
	return ArrayScanner{rest: text}
}

func (s *ArrayScanner) accept(c byte) bool {
	found := s.rest != "" && s.rest[0] == c
	if found {
		s.rest = trim(s.rest[1:])
	}
	return found
}

// Open enters an array, if one comes next.
func (s *ArrayScanner) Open() bool {
	s.opened = s.accept('{')
	return s.opened
}

// More reports whether the open array has another item, and leaves it if not.
func (s *ArrayScanner) More() bool {
	first := s.opened
	s.opened = false
	if s.malformed || s.accept('}') {
		return false
	}
	s.malformed = !first && !s.accept(',')
	return !s.malformed
}

// Elem takes an item that is not an array.
func (s *ArrayScanner) Elem() Value {
	text, stops := s.rest, `\"{},`
	quoted := strings.HasPrefix(text, `"`)
	if quoted {
		text, stops = text[1:], `\"`
	}
	var unescaped []byte
	end := strings.IndexAny(text, stops)
	for end >= 0 && text[end] == '\\' && end+1 < len(text) {
		unescaped, text = append(append(unescaped, text[:end]...), text[end+1]), text[end+2:]
		end = strings.IndexAny(text, stops)
	}
	if end < 0 || quoted && text[end] != '"' || !quoted && end == 0 && unescaped == nil {
		s.malformed = true
		return Value{Null: true}
	}
	value := text[:end]
	s.rest = text[end:]
	if quoted {
		s.accept('"')
	} else {
		value = strings.TrimRight(value, " \t\n\r\v\f")
	}
	if !quoted && unescaped == nil && strings.EqualFold(value, "NULL") {
		return Value{Null: true}
	}
	if unescaped != nil {
		value = string(unescaped) + value
	}
	return Value{Text: value}
}

// Malformed reports whether the text so far is no array.
func (s *ArrayScanner) Malformed() bool { return s.malformed }

// Done reports whether all the text was taken, and was well formed.
func (s *ArrayScanner) Done() bool { return !s.malformed && s.rest == "" }

// ParseArray reads the text of an array. Lower bounds are dropped.
func ParseArray(text string) (Array, error) {
	var array Array
	scanner, leaves := NewArrayScanner(text), 0
	var level func(depth int) bool
	level = func(depth int) bool {
		if len(array.Dims) < depth {
			array.Dims = append(array.Dims, absent)
		}
		length := 0
		for ; scanner.More(); length++ {
			if scanner.Open() {
				if depth == MaxDimensions || depth == leaves || !level(depth+1) {
					return false
				}
				continue
			}
			if depth < len(array.Dims) {
				return false
			}
			leaves = depth
			array.Elems = append(array.Elems, scanner.Elem())
		}
		if array.Dims[depth-1] == absent {
			array.Dims[depth-1] = length
		}
		return array.Dims[depth-1] == length
	}
	if !scanner.Open() || !level(1) || !scanner.Done() {
		return Array{}, ArraySyntaxError(text)
	}
	if len(array.Elems) == 0 {
		return Array{}, nil
	}
	return array, nil
}

// QuoteElem puts quotes around the text in buf from start on, if as an element
// of an array it needs them.
func QuoteElem(buf []byte, start int) []byte {
	text, escapes := buf[start:], 0
	needed := len(text) == 0 || len(text) == 4 && strings.EqualFold(string(text), "NULL")
	for _, c := range text {
		if c == '"' || c == '\\' {
			escapes++
		} else if c == ',' || c == '{' || c == '}' || isSpace(c) {
			needed = true
		}
	}
	if !needed && escapes == 0 {
		return buf
	}
	from := len(buf)
	buf = append(buf, make([]byte, escapes+2)...)
	to := len(buf) - 1
	for buf[to] = '"'; from > start; {
		from, to = from-1, to-1
		buf[to] = buf[from]
		if buf[to] == '"' || buf[to] == '\\' {
			to--
			buf[to] = '\\'
		}
	}
	buf[start] = '"'
	return buf
}

// AppendArray adds the text of an array. Without Dims it has one dimension.
func AppendArray(buf []byte, array Array) []byte {
	length := len(array.Elems)
	if len(array.Dims) > 1 {
		length = array.Dims[0]
	}
	buf = append(buf, '{')
	for i := range length {
		if i > 0 {
			buf = append(buf, ',')
		}
		step := len(array.Elems) / length
		switch {
		case len(array.Dims) > 1:
			buf = AppendArray(buf, Array{Dims: array.Dims[1:], Elems: array.Elems[i*step : (i+1)*step]})
		case array.Elems[i].Null:
			buf = append(buf, "NULL"...)
		default:
			buf = QuoteElem(append(buf, array.Elems[i].Text...), len(buf))
		}
	}
	return append(buf, '}')
}

// AppendArrayHeader adds what comes before the elements in an array's binary
// form. Each of those is then a length, or -1 for NULL, and a value.
func AppendArrayHeader(buf []byte, elem OID, dims []int, lowerBound int, hasNull bool) []byte {
	flags := uint32(0)
	if hasNull {
		flags = 1
	}
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(dims)))
	buf = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(buf, flags), uint32(elem))
	for _, length := range dims {
		buf = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(buf, uint32(length)), uint32(lowerBound))
	}
	return buf
}

// OpenValue adds the length word of NULL. If a value follows, CloseValue must
// be called with the length that buf has now.
func OpenValue(buf []byte) []byte { return append(buf, 0xff, 0xff, 0xff, 0xff) }

// CloseValue writes the length of the value that began at start.
func CloseValue(buf []byte, start int) {
	binary.BigEndian.PutUint32(buf[start-4:], uint32(len(buf)-start))
}

func appendArrayBinary(buf []byte, elem OID, array Array, lowerBound int) (_ []byte, err error) {
	buf = AppendArrayHeader(buf, elem, array.Dims, lowerBound,
		slices.ContainsFunc(array.Elems, func(v Value) bool { return v.Null }))
	for _, value := range array.Elems {
		buf = OpenValue(buf)
		if !value.Null {
			start := len(buf)
			if buf, err = AppendBinary(buf, elem, value.Text); err != nil {
				return nil, err
			}
			CloseValue(buf, start)
		}
	}
	return buf, nil
}

// decodeArray reads an array's binary form, whose elements name their type.
func decodeArray(oid OID, data []byte) (array Array, err error) {
	short := false
	word := func() int {
		if len(data) < 4 {
			short = true
			return 0
		}
		value := int32(binary.BigEndian.Uint32(data))
		data = data[4:]
		return int(value)
	}
	dimensions, _, elem := word(), word(), OID(word())
	if dimensions < 0 || dimensions > MaxDimensions || ElemOf(elem) != 0 || elem == Int2Vector || elem == OIDVector {
		return Array{}, binaryError(oid)
	}
	count := min(dimensions, 1)
	for range dimensions {
		length, _ := word(), word()
		count *= length
		if length < 0 || count > len(data)/4 {
			return Array{}, binaryError(oid)
		}
		array.Dims = append(array.Dims, length)
	}
	array.Elems = make([]Value, count)
	for i := range array.Elems {
		length := word()
		array.Elems[i].Null = length == -1
		if length < -1 || length > len(data) {
			return Array{}, binaryError(oid)
		} else if length >= 0 {
			if array.Elems[i].Text, err = BinaryToText(elem, data[:length]); err != nil {
				return Array{}, err
			}
			data = data[length:]
		}
	}
	if short || len(data) > 0 {
		return Array{}, binaryError(oid)
	}
	if count == 0 {
		return Array{}, nil
	}
	return array, nil
}
