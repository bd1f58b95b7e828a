package pgtypes

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/clickrunner/clickrunner/internal/sqlstate"
)

// AppendBinary adds to buf the binary form of a value given in text form.
func AppendBinary(buf []byte, oid OID, text string) ([]byte, error) {
	return transcode(buf, oid, TextFormat, BinaryFormat, []byte(text))
}

// BinaryToText returns the text form of a value given in binary form.
func BinaryToText(oid OID, data []byte) (string, error) {
	text, err := transcode([]byte{}, oid, BinaryFormat, TextFormat, data)
	return string(text), err
}

func transcode(buf []byte, oid OID, from, to Format, data []byte) ([]byte, error) {
	types := pgtype.NewMap()
	typ, ok := types.TypeForOID(uint32(oid))
	if !ok {
		return nil, sqlstate.Errorf(sqlstate.FeatureNotSupported, "type %d has no binary form", oid)
	}
	value, err := typ.Codec.DecodeValue(types, typ.OID, int16(from), data)
	if err != nil {
		return nil, sqlstate.Errorf(sqlstate.InvalidBinaryRepresentation, "invalid %s: %w", typ.Name, err)
	}
	return types.Encode(typ.OID, int16(to), value, buf)
}
