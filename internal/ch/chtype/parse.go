package chtype

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// MaxDepth is how deeply types may nest. ClickHouse's own parser stops sooner.
const MaxDepth = 1000

// Parse reads a type name as a server spells it. A well-formed name that this
// package does not know is Opaque.
func Parse(name string) (*Type, error) {
	p := parser{Cursor: sqllex.NewCursor(name, sqllex.ClickHouse), text: name}
	t := p.parseType()
	if p.failed || p.Token.Kind != sqllex.EOF {
		return nil, fmt.Errorf("malformed ClickHouse type %q", name)
	}
	return t, nil
}

// MustParse is Parse for a name that is written in the program.
func MustParse(name string) *Type {
	t, err := Parse(name)
	if err != nil {
		panic(err)
	}
	return t
}

// parser's first failure ends its input, so the grammar reads straight through.
type parser struct {
	sqllex.Cursor
	text   string
	depth  int
	failed bool
}

func (p *parser) require(ok bool) {
	if !ok {
		p.failed = true
		p.Stop()
	}
}

// number takes a whole number within bounds.
func (p *parser) number(least, most int) int {
	negative := p.Accept("-")
	value, err := strconv.Atoi(p.Take().Text)
	if negative {
		value = -value
	}
	p.require(err == nil && least <= value && value <= most)
	return min(max(value, least), most)
}

func (p *parser) quoted() string {
	p.require(p.Token.Kind == sqllex.String)
	return p.Take().Value()
}

// arguments calls each for every argument in brackets, and counts them.
func (p *parser) arguments(each func(index int)) int {
	if !p.Accept("(") || p.Accept(")") {
		return 0
	}
	count := 0
	for more := true; more; more = p.Accept(",") {
		each(count)
		count++
	}
	p.require(p.Accept(")"))
	return count
}

func (p *parser) parseType() *Type {
	p.depth++
	p.require(p.Token.Kind == sqllex.Word && p.depth <= MaxDepth)
	word := p.Take()
	t := &Type{}
	t.Kind, t.Size = plain(word.Text)
	if t.Kind == Opaque {
		p.parseFamily(t, word.Text)
	}
	if !p.failed {
		t.Name = p.text[word.Start:p.Taken]
	}
	p.depth--
	return t
}

// plain knows the types that take no arguments.
func plain(name string) (kind Kind, size int) {
	switch name {
	case "String":
		return String, 0
	case "Nothing":
		return Nothing, 1
	case "Bool":
		return Bool, 1
	case "Int8", "Int16", "Int32", "Int64", "Int128", "Int256":
		return Int, sizeIn(name)
	case "UInt8", "UInt16", "UInt32", "UInt64", "UInt128", "UInt256":
		return UInt, sizeIn(name)
	case "BFloat16", "Float32", "Float64":
		return Float, sizeIn(name)
	case "UUID":
		return UUID, 16
	case "IPv4":
		return IPv4, 4
	case "IPv6":
		return IPv6, 16
	case "Date":
		return Date, 2
	case "Date32":
		return Date, 4
	case "Time":
		return Time, 4
	}
	return Opaque, 0
}

// sizeIn returns the bytes in the number of bits that ends a name.
func sizeIn(name string) int {
	bits, _ := strconv.Atoi(strings.TrimLeftFunc(name, func(r rune) bool { return r > '9' }))
	return bits / 8
}

// geometry knows what the geographic types stand for.
func geometry(name string) string {
	switch name {
	case "Point":
		return "Tuple(Float64, Float64)"
	case "Ring", "LineString", "MultiPoint":
		return "Array(Point)"
	case "Polygon", "MultiLineString":
		return "Array(Ring)"
	case "MultiPolygon":
		return "Array(Polygon)"
	case "Geometry":
		return "Variant(LineString, MultiLineString, MultiPolygon, Point, Polygon, Ring, MultiPoint)"
	}
	return ""
}

func (p *parser) parseFamily(t *Type, family string) {
	switch family {
	case "Nullable":
		p.container(t, Nullable, 1)
	case "LowCardinality":
		p.container(t, LowCardinality, 1)
	case "Array":
		p.container(t, Array, 1)
	case "Map":
		p.container(t, Map, 2)
	case "Variant":
		t.Kind = Variant
		p.require(p.elements(t) > 0)
	case "Tuple":
		p.tuple(t)
	case "Nested":
		row, start := &Type{}, p.Token.Start
		p.tuple(row)
		row.Name = "Tuple" + p.text[min(start, p.Taken):p.Taken]
		t.Kind, t.Elems = Array, []*Type{row}
	case "FixedString":
		t.Kind = FixedString
		p.require(p.arguments(func(int) { t.Size = p.number(1, 1<<30) }) == 1)
	case "Decimal", "Decimal32", "Decimal64", "Decimal128", "Decimal256":
		p.decimal(t, sizeIn(family))
	case "DateTime":
		t.Kind, t.Size = DateTime, 4
		p.arguments(func(int) { t.Zone = p.quoted() })
	case "DateTime64":
		p.scaled(t, DateTime)
	case "Time64":
		p.scaled(t, Time)
	case "Enum8", "Enum16":
		p.enum(t, sizeIn(family))
	case "SimpleAggregateFunction":
		p.simpleAggregate(t)
	case "Dynamic":
		t.Kind = Dynamic
		p.arguments(func(int) { p.SkipTo(",") })
	case "JSON":
		p.json(t)
	case "QBit":
		p.qbit(t)
	default:
		if unit, found := strings.CutPrefix(family, "Interval"); found && slices.Contains(IntervalUnits(), unit) {
			t.Kind, t.Size, t.Unit = Interval, 8, unit
		} else if alias := geometry(family); alias != "" {
			*t = *MustParse(alias)
		} else {
			p.arguments(func(int) { p.SkipTo(",") })
		}
	}
}

// IntervalUnits lists what an Interval can count, shortest first.
func IntervalUnits() []string {
	return []string{
		"Nanosecond", "Microsecond", "Millisecond", "Second", "Minute",
		"Hour", "Day", "Week", "Month", "Quarter", "Year",
	}
}

func (p *parser) elements(t *Type) int {
	return p.arguments(func(int) { t.Elems = append(t.Elems, p.parseType()) })
}

func (p *parser) container(t *Type, kind Kind, count int) {
	t.Kind = kind
	p.require(p.elements(t) == count)
}

func (p *parser) tuple(t *Type) {
	t.Kind = Tuple
	count := p.arguments(func(int) {
		if p.Token.IsName() && p.Scanner.Peek().Kind == sqllex.Word {
			t.Names = append(t.Names, p.Take().Value())
		}
		t.Elems = append(t.Elems, p.parseType())
	})
	p.require(t.Names == nil || len(t.Names) == count)
	if count == 0 {
		t.Size = 1 // a byte of padding stands for each row
	}
}

// decimal reads Decimal(P, S), or with a size, the likes of Decimal64(S).
func (p *parser) decimal(t *Type, size int) {
	digitsIn := func(size int) int { return [...]int{4: 9, 8: 18, 16: 38, 32: 76}[size] }
	t.Kind, t.Precision = Decimal, 10
	if size != 0 {
		t.Precision = digitsIn(size)
	}
	p.arguments(func(index int) {
		if index == 0 && size == 0 {
			t.Precision = p.number(1, 76)
		} else {
			t.Scale = p.number(0, t.Precision)
		}
	})
	for t.Size = 4; digitsIn(t.Size) < t.Precision; {
		t.Size *= 2
	}
}

func (p *parser) scaled(t *Type, kind Kind) {
	t.Kind, t.Size, t.Scale = kind, 8, 3
	p.arguments(func(index int) {
		if index == 0 {
			t.Scale = p.number(0, 9)
		} else {
			t.Zone = p.quoted()
		}
	})
}

func (p *parser) enum(t *Type, size int) {
	t.Kind, t.Size = Enum, size
	value := 0
	p.arguments(func(int) {
		text := p.quoted()
		value++
		if p.Accept("=") {
			value = p.number(-1<<15, 1<<15-1)
		}
		t.Labels = append(t.Labels, Label{Text: text, Value: int64(value)})
	})
	slices.SortFunc(t.Labels, func(a, b Label) int { return cmp.Compare(a.Value, b.Value) })
}

func (p *parser) simpleAggregate(t *Type) {
	p.require(p.arguments(func(index int) {
		if index == 0 {
			p.SkipTo(",")
		} else {
			*t = *p.parseType()
		}
	}) == 2)
}

// json keeps the typed paths, in the order in which they are sent.
func (p *parser) json(t *Type) {
	t.Kind = JSON
	p.arguments(func(int) {
		if p.Token.Is("SKIP") || p.Scanner.Peek().Is("=") {
			p.SkipTo(",")
			return
		}
		path := p.Take().Value()
		for p.Accept(".") {
			path += "." + p.Take().Value()
		}
		at, _ := slices.BinarySearch(t.Names, path)
		t.Names, t.Elems = slices.Insert(t.Names, at, path), slices.Insert(t.Elems, at, p.parseType())
	})
}

func (p *parser) qbit(t *Type) {
	var bits, dimensions int
	count := p.arguments(func(index int) {
		if index == 0 {
			bits = min(p.parseType().Size, 8) * 8
		} else {
			dimensions = p.number(1, 1<<30)
		}
	})
	if count == 2 && bits > 0 {
		plane := MustParse(fmt.Sprintf("FixedString(%d)", (dimensions+7)/8))
		t.Kind, t.Elems = QBit, slices.Repeat([]*Type{plane}, bits)
	}
}
