package typemap

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Encoder writes ClickHouse's values in PostgreSQL's forms. It serves one
// goroutine, and its first error sticks.
type Encoder struct {
	clock   pgtypes.Clock
	scratch []byte
	err     error
}

// NewEncoder returns an encoder that shows instants in zone.
func NewEncoder(zone *time.Location) *Encoder { return &Encoder{clock: pgtypes.Clock{Zone: zone}} }

// A writer adds a value that is not NULL, from a column that At has returned.
type writer func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte

func (e *Encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// Value returns a row of a column in text form, as the type that Field gives.
func (e *Encoder) Value(c *chblock.Column, row int) (pgtypes.Value, error) {
	value := pgtypes.Value{Type: oidOf(c.Type)}
	if c, row = c.At(row); c == nil {
		value.Null = true
		return value, nil
	}
	value.Text = string(e.text(nil, c, row))
	return value, e.err
}

// text is the writer of any value's own text form.
func (e *Encoder) text(buf []byte, c *chblock.Column, row int) []byte {
	switch t := c.Type; t.Kind {
	case chtype.Int, chtype.UInt, chtype.Decimal:
		return AppendNumber(buf, c, row)
	case chtype.String, chtype.FixedString:
		return pgtypes.AppendText(buf, stringAt(c, row))
	case chtype.Bool:
		return pgtypes.AppendBool(buf, c.IntAt(row) != 0)
	case chtype.Float:
		return pgtypes.AppendFloat(buf, oidOf(t), c.FloatAt(row))
	case chtype.Enum:
		if label, ok := t.Label(c.IntAt(row)); ok {
			return pgtypes.AppendText(buf, []byte(label))
		}
		return AppendNumber(buf, c, row)
	case chtype.UUID:
		return pgtypes.AppendUUID(buf, swapHalves([16]byte(c.Bytes(row))))
	case chtype.IPv4, chtype.IPv6:
		return pgtypes.AppendInet(buf, addressAt(c, row))
	case chtype.Date:
		return pgtypes.AppendDate(buf, c.IntAt(row))
	case chtype.DateTime:
		if t.Zone == WallClockZone {
			return e.clock.AppendTimestamp(buf, e.microsAt(c, row))
		}
		return e.clock.AppendTimestampTZ(buf, e.microsAt(c, row))
	case chtype.Time, chtype.Interval:
		return pgtypes.AppendInterval(buf, e.spanAt(c, row))
	case chtype.Array:
		if !isComposite(t.Elems[0].Base()) {
			return e.arrayText(buf, c, row, (*Encoder).text)
		}
	case chtype.Opaque, chtype.QBit:
		e.fail(sqlstate.Errorf(sqlstate.FeatureNotSupported, "values of type %s cannot be shown here", t).
			WithHint("Select them with toString()."))
		return buf
	}
	return e.json(buf, c, row)
}

// binary is the writer of the binary form of a scalar's own type.
func (e *Encoder) binary(buf []byte, c *chblock.Column, row int) []byte {
	switch c.Type.Kind {
	case chtype.Bool:
		return append(buf, min(byte(c.IntAt(row)), 1))
	case chtype.UUID:
		id := swapHalves([16]byte(c.Bytes(row)))
		return append(buf, id[:]...)
	case chtype.IPv4, chtype.IPv6:
		return pgtypes.AppendInetBinary(buf, addressAt(c, row))
	case chtype.Date:
		return pgtypes.AppendDateBinary(buf, c.IntAt(row))
	case chtype.DateTime:
		return pgtypes.AppendTimestampBinary(buf, e.microsAt(c, row))
	}
	return pgtypes.AppendIntervalBinary(buf, e.spanAt(c, row))
}

// stringAt returns a String, or a FixedString without its padding.
func stringAt(c *chblock.Column, row int) []byte {
	if c.Type.Kind == chtype.String {
		return c.StringAt(row)
	}
	return bytes.TrimRight(c.Bytes(row), "\x00")
}

// swapHalves turns ClickHouse's order of a UUID's bytes into the network's,
// and back.
func swapHalves(id [16]byte) (swapped [16]byte) {
	binary.BigEndian.PutUint64(swapped[:], binary.LittleEndian.Uint64(id[:]))
	binary.BigEndian.PutUint64(swapped[8:], binary.LittleEndian.Uint64(id[8:]))
	return swapped
}

func addressAt(c *chblock.Column, row int) netip.Prefix {
	raw := c.Bytes(row)
	if c.Type.Kind == chtype.IPv4 {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{raw[3], raw[2], raw[1], raw[0]}), 32)
	}
	return netip.PrefixFrom(netip.AddrFrom16([16]byte(raw)), 128)
}

// microsAt returns a DateTime or Time in microseconds, which is as fine as
// PostgreSQL's types go. What is finer is cut, so no value moves to a later day.
func (e *Encoder) microsAt(c *chblock.Column, row int) int64 {
	ticks, scale := c.IntAt(row), c.Type.Scale
	if scale > 6 {
		micros, _ := pgtypes.FloorDiv(ticks, c.Type.TicksPerSecond()/1e6)
		return micros
	}
	return e.product(ticks, [...]int64{1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1}[scale], math.MaxInt64-2*pgtypes.MicrosPerDay)
}

// product multiplies by a unit, and fails past a limit either side of zero.
func (e *Encoder) product(count, unit int64, limit uint64) int64 {
	if high, low := bits.Mul64(uint64(max(count, -count)), uint64(unit)); high != 0 ||
		low > limit || count == math.MinInt64 {
		e.fail(sqlstate.Errorf(sqlstate.DatetimeFieldOverflow, "date/time value out of range"))
		return 0
	}
	return count * unit
}

func (e *Encoder) spanAt(c *chblock.Column, row int) pgtypes.Span {
	if c.Type.Kind == chtype.Time {
		return pgtypes.Span{Micros: e.microsAt(c, row)}
	}
	count := c.IntAt(row)
	unit, ok := unitOf(c.Type)
	if !ok {
		return pgtypes.Span{Micros: count / 1e3}
	}
	return pgtypes.Span{
		Months: int32(e.product(count, int64(unit.Months), math.MaxInt32)),
		Days:   int32(e.product(count, int64(unit.Days), math.MaxInt32)),
		Micros: e.product(count, unit.Micros, math.MaxInt64),
	}
}

// unitOf returns what an Interval counts, unless that is nanoseconds.
func unitOf(t *chtype.Type) (pgtypes.Span, bool) { return pgtypes.UnitSpan(strings.ToLower(t.Unit)) }
