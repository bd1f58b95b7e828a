package typemap

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// composite adds an Array, Map or Tuple given as JSON or as a ClickHouse
// literal, or an Array given as PostgreSQL's, with elements of type from.
func (d *Decoder) composite(in Input, text string, from pgtypes.OID) error {
	scanner := pgtypes.NewArrayScanner(text)
	if in.Target.Kind == chtype.Array {
		if scanner.Open() {
			err := d.array(in, &scanner, from)
			if !scanner.Done() && (err == nil || scanner.Malformed()) {
				return pgtypes.ArraySyntaxError(text)
			}
			return err
		}
		if !strings.HasPrefix(strings.TrimSpace(text), "[") {
			return pgtypes.ArraySyntaxError(text)
		}
	}
	doc := document{decoder: d, rest: text}
	doc.container(in)
	if doc.err == nil && (doc.malformed || strings.TrimSpace(doc.rest) != "") {
		return invalid(in.Target, text)
	}
	return doc.err
}

// array adds the items of an array that the scanner has opened.
func (d *Decoder) array(in Input, scanner *pgtypes.ArrayScanner, from pgtypes.OID) (err error) {
	elems := in.child(0)
	for err == nil && scanner.More() {
		if elems.Target.Kind == chtype.Array && scanner.Open() {
			err = d.array(elems, scanner, from)
			continue
		}
		value := scanner.Elem()
		value.Type = from
		err = d.Value(elems, value)
	}
	in.EndRow()
	return err
}

// document reads JSON and ClickHouse's literals, which differ only in their
// quotes and brackets, straight into columns.
type document struct {
	decoder   *Decoder
	rest      string
	malformed bool
	err       error
}

func (doc *document) ok() bool { return !doc.malformed && doc.err == nil }

func (doc *document) accept(c byte) bool {
	doc.rest = strings.TrimLeft(doc.rest, " \t\r\n")
	found := doc.rest != "" && doc.rest[0] == c
	if found {
		doc.rest = doc.rest[1:]
	}
	return found
}

func (doc *document) require(ok bool) { doc.malformed = doc.malformed || !ok }

// items calls each for every item up to the closing bracket.
func (doc *document) items(closing byte, each func()) {
	if doc.accept(closing) {
		return
	}
	for more := true; more && doc.ok(); more = doc.accept(',') {
		each()
	}
	doc.require(doc.accept(closing))
}

// next takes the source of one value, whatever it nests.
func (doc *document) next() string {
	text := strings.TrimLeft(doc.rest, " \t\r\n")
	end, quote := 0, byte(0)
	for depth := 0; end < len(text); end++ {
		switch c := text[end]; {
		case quote != 0 && c == '\\' && end+1 < len(text):
			end++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"', c == '\'':
			quote = c
		case c == '[', c == '{', c == '(':
			depth++
		case depth == 0 && strings.IndexByte(",:]})", c) >= 0:
			text, doc.rest = text[:end], text[end:]
			doc.require(end > 0)
			return strings.TrimSpace(text)
		case c == ']', c == '}', c == ')':
			depth--
		}
	}
	doc.malformed = true // only a closing bracket ends a document
	return ""
}

// unquote returns what a string stands for, and other source as it is.
func (doc *document) unquote(source string) string {
	switch {
	case strings.HasPrefix(source, "'"):
		scanner := sqllex.NewScanner(source, sqllex.ClickHouse)
		token := scanner.Next()
		doc.require(token.Kind == sqllex.String && token.Text == source)
		return token.Value()
	case !strings.HasPrefix(source, `"`):
		return source
	case strings.IndexAny(source[1:], `"\`) == len(source)-2:
		return source[1 : len(source)-1]
	}
	var text string
	doc.require(json.Unmarshal([]byte(source), &text) == nil)
	return text
}

func (doc *document) value(in Input) {
	if kind := in.Type.Kind; kind == chtype.Array || kind == chtype.Map || kind == chtype.Tuple {
		if ahead := *doc; !ahead.accept('"') {
			doc.container(in)
			return
		}
	}
	doc.add(in, doc.next())
}

func (doc *document) add(in Input, source string) {
	text := doc.unquote(source)
	switch {
	case !doc.ok():
	case strings.EqualFold(source, "null"):
		doc.err = in.Null()
	default:
		doc.err = doc.decoder.Text(in, text)
	}
}

func (doc *document) container(in Input) {
	switch kind := in.Target.Kind; {
	case kind == chtype.Array && doc.accept('['):
		doc.items(']', func() { doc.value(in.child(0)) })
		in.EndRow()
	case kind == chtype.Map && doc.accept('{'):
		doc.items('}', func() {
			doc.add(in.child(0), doc.next())
			doc.require(doc.accept(':'))
			if doc.ok() {
				doc.value(in.child(1))
			}
		})
		in.EndRow()
	case kind == chtype.Tuple && doc.accept('['):
		doc.tuple(in, ']')
	case kind == chtype.Tuple && doc.accept('('):
		doc.tuple(in, ')')
	case kind == chtype.Tuple && doc.accept('{'):
		doc.tuple(in, '}')
	default:
		doc.malformed = true
	}
}

// tuple takes fields in order or, within braces, by name. Of named ones, those
// that can be NULL may be left out.
func (doc *document) tuple(in Input, closing byte) {
	rows, field := in.Len(), -1
	doc.items(closing, func() {
		field++
		if closing == '}' {
			field = slices.Index(in.Target.Names, doc.unquote(doc.next()))
			doc.require(doc.accept(':'))
		}
		doc.require(0 <= field && field < len(in.Children) && in.Children[field].Len() == rows)
		if doc.ok() {
			doc.value(in.child(field))
		}
	})
	if len(in.Children) == 0 {
		in.AppendNull()
	}
	for i, child := range in.Children {
		if doc.ok() && child.Len() == rows {
			doc.require(closing == '}' && in.child(i).Null() == nil)
		}
	}
}
