package typemap

import (
	"encoding/binary"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// BinaryAdder adds a value that is given in binary form, and is not NULL, to its column.
type BinaryAdder func(data []byte) error

// BinaryAdder is Binary for many values of one type. It chooses once how they get into the column.
func (d *Decoder) BinaryAdder(in Input, oid pgtypes.OID) BinaryAdder {
	general := func(data []byte) error { return d.Binary(in, oid, data) }
	c, t := in.Column, in.Target.Base()
	switch {
	case t.Kind == chtype.String && pgtypes.IsTextual(oid):
		return func(data []byte) error {
			c.AppendBytes(data)
			return nil
		}
	case in.Declared != "" || oid != oidOf(t):
		return general
	case t.Size == 8 && (t.Kind == chtype.Int || t.Kind == chtype.Float):
		return func(data []byte) error {
			if len(data) != 8 {
				return general(data)
			}
			c.Present().AppendBits(binary.BigEndian.Uint64(data))
			return nil
		}
	case t.Size == 4 && t.Kind == chtype.Int:
		return func(data []byte) error {
			if len(data) != 4 {
				return general(data)
			}
			c.Present().AppendBits(uint64(binary.BigEndian.Uint32(data)))
			return nil
		}
	case t.Kind == chtype.DateTime:
		return func(data []byte) error {
			micros, err := pgtypes.DecodeTimestamp(data)
			seconds, rest := pgtypes.FloorDiv(micros, 1e6)
			if ticks, fits := ticksOf(t, seconds, rest*1e3); fits && err == nil {
				c.Present().AppendBits(uint64(ticks))
				return nil
			}
			return general(data)
		}
	}
	return general
}

// Binary adds a value given in the binary form of a type.
func (d *Decoder) Binary(in Input, oid pgtypes.OID, data []byte) error {
	if in.Declared != "" && !pgtypes.IsTextual(oid) {
		text, err := pgtypes.AppendDecoded(nil, oid, data, &d.clock)
		if err != nil {
			return err
		}
		return d.declared(in, string(text))
	}
	in = in.present()
	t := in.Target
	switch {
	case t.Kind == chtype.String && pgtypes.IsTextual(oid):
		in.AppendBytes(data)
		return nil
	case isInteger(t) && (oid == pgtypes.Int2 || oid == pgtypes.Int4 || oid == pgtypes.Int8):
		if value, err := pgtypes.DecodeInt(oid, data); err != nil || addInt(in.Column, value) {
			return err
		}
	case t.Kind == chtype.Float && t.Size == len(data):
		value, err := pgtypes.DecodeFloat(oid, data)
		in.AppendFloat(value)
		return err
	case t.Kind == chtype.Date && oid == pgtypes.Date:
		if days, err := pgtypes.DecodeDate(data); err != nil || addDate(in.Column, days) {
			return err
		}
	case t.Kind == chtype.DateTime && oid == oidOf(t):
		micros, err := pgtypes.DecodeTimestamp(data)
		if seconds, rest := pgtypes.FloorDiv(micros, 1e6); err != nil || addInstant(in.Column, seconds, rest*1e3) {
			return err
		}
	}
	text, err := pgtypes.AppendDecoded(d.scratch[:0], oid, data, &d.clock)
	if err != nil {
		return err
	}
	d.scratch = text
	return d.text(in, string(text), oid)
}
