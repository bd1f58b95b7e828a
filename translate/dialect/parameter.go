package dialect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/typemap"
)

// Argument is the value of a server-side parameter, escaped as in TSV.
type Argument struct {
	Name  string
	Value string
}

// placeholder is a server-side parameter. One $n can need several, of different types.
type placeholder struct {
	name string
	// text is how ClickHouse SQL refers to it.
	text   string
	number int
	target *chtype.Type
	// packed says that a date, a time or an interval travels as a number, boxed that
	// an array travels in another, and presence that only being NULL matters.
	packed, boxed, presence bool
	// scale says that it is the number of a numeric's places.
	scale bool
	// wallClock says that a timestamp without a zone is not to be read in the session's.
	wallClock bool
	// column names the column that the value is stored in, if any.
	column string
	// checksJSON says that the value must be JSON, though its column would take any text.
	checksJSON bool
	// wholeValue says that it is all of a column's value, and so takes the column's type.
	wholeValue bool
}

// parameters collects a statement's parameters.
type parameters struct {
	types        []pgtypes.OID
	placeholders []placeholder
	// measured are the numbers of those that a function on characters takes.
	measured []int
	zoned    []zonedParameter
	written  map[placeholderKey]string
	// marksSlots says to write a placeholder as its index between two slotMarks.
	marksSlots bool
}

type placeholderKey struct {
	number  int
	storage string
	column  string
}

func newParameters(declared []pgtypes.OID) parameters {
	return parameters{types: slices.Clone(declared)}
}

// mention notes that the statement has a $number.
func (p *parameters) mention(number int) error {
	if number < 1 || number > pgtypes.MaxParameters {
		return pgtypes.NoParameterError(number)
	}
	for len(p.types) < number {
		p.types = append(p.types, pgtypes.Unspecified)
	}
	return nil
}

// typeOf returns a parameter's type, if it has been declared or inferred.
func (p *parameters) typeOf(number int) (sqlType, bool) {
	oid := p.types[number-1]
	if oid == pgtypes.Unspecified || oid == pgtypes.Unknown {
		return unknownType, false
	}
	return typeOfOID(oid), true
}

func (p *parameters) infer(number int, typ sqlType) {
	if _, known := p.typeOf(number); !known {
		p.types[number-1] = typ.wireOID()
	}
}

// placeholder returns the text that stands for $number as a ClickHouse type.
func (p *parameters) placeholder(holder placeholder, storage string) string {
	key := placeholderKey{holder.number, storage, holder.column}
	if text, found := p.written[key]; found {
		return text
	}
	target, err := chtype.Parse(storage)
	if err != nil {
		storage, target = "String", chtype.MustParse("String")
	}
	holder.name, holder.target = "p"+itoa(len(p.placeholders)+1), target
	holder.text = "{" + holder.name + ":" + storage + "}"
	p.placeholders = append(p.placeholders, holder)
	if p.written == nil {
		p.written = map[placeholderKey]string{}
	}
	p.written[key] = holder.text
	if p.marksSlots {
		p.written[key] = slotMark + itoa(len(p.placeholders)-1) + slotMark
	}
	return p.written[key]
}

// nativePlaceholder stands for $number as the type that ClickHouse SQL expects.
func (p *parameters) nativePlaceholder(number int, typ sqlType, nullable bool) string {
	if typ.is(pgtypes.Interval) {
		return "toIntervalMicrosecond(" + p.placeholder(placeholder{number: number, packed: true}, "Int64") + ")"
	}
	if typ.oid == pgtypes.Timestamp {
		typ = timestampTZType.like(typ)
	}
	if typ.oid == pgtypes.Numeric && typ.scale > 0 {
		typ = numericType.like(typ)
	}
	return p.placeholder(placeholder{number: number}, typ.columnStorage(nullable))
}

// columnPlaceholder stands for $number as a value of the column.
func (p *parameters) columnPlaceholder(number int, column Column) string {
	p.infer(number, newTarget(column).typ)
	if newTarget(column).holdsPacked() {
		return p.placeholder(placeholder{number: number, column: column.Name, packed: true}, column.Type)
	}
	holder := placeholder{number: number, column: column.Name, checksJSON: newTarget(column).holdsJSONText()}
	if strings.HasPrefix(column.Type, "Dynamic") { // VALUES would store a bare placeholder as a string
		return "CAST(" + p.placeholder(holder, "Nullable(String)") + " AS " + column.Type + ")"
	}
	holder.wholeValue = true
	return p.placeholder(holder, typemap.ParamType(column.Type))
}

// like returns t as an array if other is one.
func (t sqlType) like(other sqlType) sqlType {
	t.array = other.array
	return t
}

func (p *parameters) translation(dialect Dialect, text string) *Translation {
	for number := range p.types {
		p.infer(number+1, textType)
	}
	return &Translation{
		Dialect: dialect, Text: text, Params: p.types,
		placeholders: p.placeholders, zoned: p.zoned, measured: p.measured,
	}
}

// Bind turns the values of $1, $2 and so on into the arguments of Text.
func (t *Translation) Bind(values []pgtypes.Value, zone *time.Location) ([]Argument, error) {
	if len(t.placeholders) == 0 {
		return nil, nil
	}
	arguments := make([]Argument, len(t.placeholders))
	for i, holder := range t.placeholders {
		if holder.number > len(values) {
			return nil, pgtypes.NoParameterError(holder.number)
		}
		value := values[holder.number-1]
		value.Type = t.Params[holder.number-1]
		value, err := onSessionClock(value, zone)
		if err != nil {
			return nil, err
		}
		text, err := holder.argument(value, t.zoneFor(holder.number, zone))
		if err != nil {
			return nil, err
		}
		arguments[i] = Argument{Name: holder.name, Value: text}
	}
	return arguments, nil
}

// onSessionClock spells out "now" or "today" in a value of a type without a zone, which is later read without one.
func onSessionClock(value pgtypes.Value, zone *time.Location) (_ pgtypes.Value, err error) {
	oid := cmp.Or(pgtypes.ElemOf(value.Type), value.Type)
	if (oid == pgtypes.Timestamp || oid == pgtypes.Time) && pgtypes.IsRelative(value.Text) {
		value.Text, err = pgtypes.Canonical(value.Type, value.Text, zone)
	}
	return value, err
}

// zoneFor returns the zone in which a parameter's time is read. In ClickHouse's dialect that is its column's.
func (t *Translation) zoneFor(number int, session *time.Location) *time.Location {
	for _, p := range t.zoned {
		if p.number == number && t.Dialect == ClickHouse {
			return typemap.ZoneOf(p.column, session)
		}
	}
	return session
}

func (p placeholder) argument(value pgtypes.Value, zone *time.Location) (string, error) {
	if p.wallClock {
		zone = time.UTC
	}
	switch {
	case p.scale:
		canonical, _ := pgtypes.Canonical(pgtypes.Numeric, value.Text, zone) // its own placeholder reports a bad one
		_, fraction, _ := strings.Cut(canonical, ".")
		return itoa(len(fraction)), nil
	case value.Null && p.boxed:
		return "[]", nil
	case value.Null && p.column != "" && !p.target.HoldsNull():
		return "", notNullViolation(p.column)
	case value.Null && (p.packed || p.presence):
		return `\N`, nil
	case p.presence:
		return "1", nil
	case p.packed:
		return packed(value, p.target.Base().Size, zone)
	case p.checksJSON && !value.Null:
		if _, err := pgtypes.Canonical(pgtypes.JSON, value.Text, zone); err != nil {
			return "", err
		}
	case p.boxed:
		text, err := typemap.ParamText(value, p.target.Elems[0], zone)
		return "[" + text + "]", err
	}
	return typemap.ParamText(value, p.target, zone)
}

// Placeholders returns arguments with which Text can be described.
func (t *Translation) Placeholders() []Argument {
	arguments := make([]Argument, len(t.placeholders))
	for i, holder := range t.placeholders {
		arguments[i] = Argument{Name: holder.name, Value: sampleValue(holder.target.Base())}
	}
	return arguments
}

func sampleValue(typ *chtype.Type) string {
	switch typ.Kind {
	case chtype.Array:
		return "[]"
	case chtype.Map, chtype.JSON:
		return "{}"
	case chtype.Date:
		return "2000-01-01"
	case chtype.DateTime:
		return "2000-01-01 00:00:00"
	case chtype.UUID:
		return "00000000-0000-0000-0000-000000000000"
	}
	return "1"
}
