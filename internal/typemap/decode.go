package typemap

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Decoder adds a client's values to columns. A value that a column cannot hold exactly is
// an error, unless PostgreSQL would round it. After an error the column may hold part of
// the value. A Decoder serves one goroutine.
type Decoder struct {
	// Order is how dates such as 03/04/2024 are read.
	Order pgtypes.DateOrder
	// InColumnZones reads a time without an offset in its column's zone, if that names one, as ClickHouse does.
	InColumnZones bool
	// TwoZones, if not nil, is the error for a time that this would make another instant.
	TwoZones error

	// inferred has the order that each column's dates have shown, where Order gives none.
	inferred     map[*chblock.Column]pgtypes.DateOrder
	clock        pgtypes.Clock
	columnClocks map[string]*pgtypes.Clock
	scratch      []byte
}

// NewDecoder returns a decoder that reads times without an offset in zone.
func NewDecoder(zone *time.Location) *Decoder { return &Decoder{clock: pgtypes.Clock{Zone: zone}} }

// Input is a column that takes values for a ClickHouse type.
type Input struct {
	*chblock.Column
	// Target is the type that the values are for. The column has a String
	// wherever the server must parse text to get there, as for JSON.
	Target *chtype.Type
	// Declared is the column's Declaration, if it has one.
	Declared string
}

// NewInput returns an empty column for values of a type.
func NewInput(name string, target *chtype.Type) Input {
	carrier := target
	if isParsedByServer(target) {
		carrier = chtype.MustParse(carrierName(target))
	}
	return Input{Column: chblock.NewColumn(name, carrier), Target: target}
}

func isParsedByServer(t *chtype.Type) bool {
	return t.Contains(chtype.Opaque, chtype.QBit, chtype.Dynamic, chtype.JSON)
}

func carrierName(t *chtype.Type) string {
	switch {
	case !isParsedByServer(t):
		return t.Name
	case needsServer(t) || t.Kind == chtype.JSON:
		return "String"
	case t.Kind == chtype.Nullable:
		return "Nullable(String)"
	case t.HoldsNull(): // from a Nullable, the server would make NULL an empty string
		return "Variant(String)"
	}
	elems := make([]string, len(t.Elems))
	for i, elem := range t.Elems {
		elems[i] = carrierName(elem)
		if t.Names != nil {
			elems[i] = sqllex.QuoteName(t.Names[i]) + " " + elems[i]
		}
	}
	family := map[chtype.Kind]string{chtype.Array: "Array", chtype.Map: "Map", chtype.Tuple: "Tuple"}[t.Kind]
	return family + "(" + strings.Join(elems, ", ") + ")"
}

func (in Input) child(i int) Input { return Input{Column: in.Children[i], Target: in.Target.Elems[i]} }

// present starts a row that is not NULL, and returns where its value goes.
func (in Input) present() Input {
	if in.Children == nil {
		return in
	}
	return Input{Column: in.Present(), Target: in.Target.Base()}
}

// Null adds NULL.
func (in Input) Null() error {
	if !in.Target.HoldsNull() {
		if in.Name == "" {
			return sqlstate.Errorf(sqlstate.NullValueNotAllowed, "null value not allowed for type %s", in.Target)
		}
		return sqlstate.Errorf(sqlstate.NotNullViolation,
			`null value in column "%s" violates not-null constraint`, in.Name)
	}
	in.AppendNull()
	return nil
}

// Value adds a parameter. Its own type says how its text is meant: a bytea as
// bytes, a boolean as 0 or 1 to an integer, a fraction as the nearest integer.
func (d *Decoder) Value(in Input, value pgtypes.Value) error {
	if value.Null {
		return in.Null()
	}
	if in.Declared != "" {
		return d.declared(in, value.Text)
	}
	return d.text(in.present(), value.Text, value.Type)
}

// Text adds a value given in the text form of the type that Field gives.
func (d *Decoder) Text(in Input, text string) error {
	return d.text(in.present(), text, pgtypes.Unspecified)
}

// text adds a value, given as type from, to a column that is not a wrapper.
func (d *Decoder) text(in Input, text string, from pgtypes.OID) error {
	switch t := in.Target; t.Kind {
	case chtype.String, chtype.FixedString:
		return d.bytes(in.Column, text, from)
	case chtype.Int, chtype.UInt, chtype.Decimal:
		return d.number(in.Column, text, from)
	case chtype.Float:
		value, err := pgtypes.ParseFloat(oidOf(t), text)
		if from == pgtypes.Float4 {
			value = float64(float32(value))
		}
		in.AppendFloat(value)
		return err
	case chtype.Bool:
		value, err := pgtypes.ParseBool(text)
		addBool(in.Column, value)
		return err
	case chtype.Enum:
		return addLabel(in.Column, text)
	case chtype.UUID:
		id, err := pgtypes.ParseUUID(text)
		id = swapHalves(id)
		in.AppendBytes(id[:])
		return err
	case chtype.IPv4, chtype.IPv6:
		return addAddress(in.Column, text)
	case chtype.Date, chtype.DateTime:
		return d.moment(in.Column, text, from)
	case chtype.Time, chtype.Interval:
		return addSpan(in.Column, text)
	case chtype.Nothing:
		return invalid(t, text)
	}
	switch {
	case in.Type.Kind == chtype.String:
		return d.forServer(in, text)
	case in.Type.Kind == chtype.Variant && isParsedByServer(in.Target):
		in.Member(0).AppendString(text)
		return nil
	case in.Type.Kind == chtype.Variant:
		return d.variant(in, text, from)
	}
	return d.composite(in, text, pgtypes.ElemOf(from))
}

func invalid(t *chtype.Type, text string) *sqlstate.Error {
	return sqlstate.Errorf(sqlstate.InvalidTextRepresentation,
		`invalid input value for type %s: "%s"`, pgtypes.Excerpt(t.Name), pgtypes.Excerpt(text))
}

// forServer adds text that ClickHouse will parse, after what checks we can make.
func (d *Decoder) forServer(in Input, text string) error {
	d.scratch = append(d.scratch[:0], text...)
	if IsState(in.Target) {
		state, err := hex.AppendDecode(d.scratch[:0], d.scratch)
		if err != nil {
			return invalid(in.Target, text)
		}
		d.scratch = state
	} else if in.Target.Kind == chtype.JSON && !json.Valid(d.scratch) {
		return pgtypes.SyntaxError(pgtypes.JSON, text)
	} else if in.Target.Kind == chtype.JSON && strings.TrimSpace(text)[0] != '{' {
		return invalid(in.Target, text).WithHint("ClickHouse's JSON holds objects only.")
	}
	in.AppendBytes(d.scratch)
	return nil
}

func (d *Decoder) bytes(c *chblock.Column, text string, from pgtypes.OID) error {
	if from == pgtypes.Bytea {
		raw, err := pgtypes.ParseBytea(nil, text)
		if err != nil {
			return err
		}
		text = string(raw)
	}
	if size := c.Type.Size; size > 0 && len(text) > size {
		return sqlstate.Errorf(sqlstate.StringDataRightTruncation, "value too long for type %s", c.Type)
	}
	c.AppendString(text)
	return nil
}

func addBool(c *chblock.Column, value bool) {
	if value {
		c.AppendInt(1)
	} else {
		c.AppendInt(0)
	}
}

// addInt is false if the column's integer type cannot hold the value.
func addInt(c *chblock.Column, value int64) bool {
	width := 8 * c.Type.Size
	if c.Type.Kind == chtype.Int && value>>(width-1) != value>>63 || c.Type.Kind == chtype.UInt && value>>width != 0 {
		return false
	}
	c.AppendInt(value)
	return true
}

// shortInt reads digits that cannot overflow, with an optional minus.
func shortInt(text string) (value int64, ok bool) {
	digits := strings.TrimPrefix(text, "-")
	for i := range len(digits) {
		if digits[i]-'0' > 9 {
			return 0, false
		}
		value = value*10 + int64(digits[i]-'0')
	}
	if len(digits) < len(text) {
		value = -value
	}
	return value, digits != "" && len(digits) <= 18
}

// mayBeThousands reports whether a number is one such as 25.000, which much of the world reads as 25000.
func mayBeThousands(number string) bool {
	whole, fraction, _ := strings.Cut(strings.Trim(number, " \t+-"), ".")
	return fraction == "000" && whole != "" && len(whole) <= 3 && whole[0] != '0'
}

func (d *Decoder) number(c *chblock.Column, text string, from pgtypes.OID) error {
	t := c.Type
	if t.Kind != chtype.Decimal {
		if value, ok := shortInt(text); ok && addInt(c, value) {
			return nil
		}
	}
	numeric, err := pgtypes.ParseNumeric(d.scratch[:0], text)
	// UInt8 is what ClickHouse's own conditions give, and what older tables keep flags in.
	if err != nil && (from == pgtypes.Bool || t.Kind == chtype.UInt && t.Size == 1) {
		if value, err := pgtypes.ParseBool(text); err == nil {
			addBool(c, value)
			return nil
		}
	}
	rounds := t.Kind == chtype.Decimal || from == pgtypes.Numeric || from == pgtypes.Float4 || from == pgtypes.Float8
	switch {
	case err != nil && sqlstate.Of(err).Code == sqlstate.NumericValueOutOfRange:
		return err
	case err != nil, !rounds && slices.Contains(pgtypes.TrimScale(numeric, 0), '.'):
		return pgtypes.SyntaxError(oidOf(t), text)
	case !rounds && mayBeThousands(text):
		return pgtypes.SyntaxError(oidOf(t), text).
			WithHint("The point may mark thousands or a fraction. Write whole numbers without it.")
	}
	if t.Kind != chtype.Decimal && (from == pgtypes.Float4 || from == pgtypes.Float8) {
		numeric = towardsEven(numeric)
	}
	d.scratch = pgtypes.Rescale(numeric, 0, t.Scale)
	if !pgtypes.IsFinite(d.scratch) || !addNumber(c, d.scratch) {
		return pgtypes.RangeError(t.Name, text)
	}
	return nil
}

// towardsEven drops a half after an even number, since a float's half is rounded to the even integer.
func towardsEven(numeric []byte) []byte {
	numeric = pgtypes.TrimScale(numeric, 0)
	if whole, isHalf := bytes.CutSuffix(numeric, []byte(".5")); isHalf && whole[len(whole)-1]%2 == 0 {
		return whole
	}
	return numeric
}

// addLabel takes an Enum's label or, as ClickHouse does, its number.
func addLabel(c *chblock.Column, text string) error {
	for _, label := range c.Type.Labels {
		if label.Text == text {
			c.AppendInt(label.Value)
			return nil
		}
	}
	value, err := strconv.ParseInt(text, 10, 16)
	if _, known := c.Type.Label(value); err != nil || !known {
		return invalid(c.Type, text)
	}
	c.AppendInt(value)
	return nil
}

func addAddress(c *chblock.Column, text string) error {
	prefix, err := pgtypes.ParseInet(text)
	if err != nil {
		return err
	}
	raw := prefix.Addr().As16()
	switch {
	case !prefix.IsSingleIP() || c.Type.Kind == chtype.IPv4 && !prefix.Addr().Unmap().Is4():
		return invalid(c.Type, text)
	case c.Type.Kind == chtype.IPv4:
		c.AppendBytes([]byte{raw[15], raw[14], raw[13], raw[12]})
	default:
		c.AppendBytes(raw[:])
	}
	return nil
}
