package wire

import (
	"bytes"
	"encoding/binary"
)

var (
	errInvalidLength    = protocolViolation("invalid message length")
	errInvalidFormat    = protocolViolation("invalid message format")
	errInvalidString    = protocolViolation("invalid string in message")
	errInsufficientData = protocolViolation("insufficient data left in message")
)

// payload reads the fields of a client's message in place. The first error
// sticks, and later fields are empty. It stands in for pgproto3's decoders,
// which allocate for every message and panic on some.
type payload struct {
	rest []byte
	err  error
}

func (p *payload) fail(err error) {
	if p.err == nil {
		p.rest, p.err = nil, err
	}
}

func (p *payload) take(n int) []byte {
	if n < 0 || n > len(p.rest) {
		p.fail(errInsufficientData)
		return nil
	}
	field := p.rest[:n]
	p.rest = p.rest[n:]
	return field
}

// text reads a string that ends with a zero byte.
func (p *payload) text() []byte {
	length := bytes.IndexByte(p.rest, 0)
	if length < 0 {
		p.fail(errInvalidString)
		return nil
	}
	return p.take(length + 1)[:length]
}

func (p *payload) byte() byte {
	if field := p.take(1); field != nil {
		return field[0]
	}
	return 0
}

func (p *payload) count() int {
	if field := p.take(2); field != nil {
		return int(binary.BigEndian.Uint16(field))
	}
	return 0
}

func (p *payload) int32() int32 {
	if field := p.take(4); field != nil {
		return int32(binary.BigEndian.Uint32(field))
	}
	return 0
}

// value reads a length and that many bytes. The length -1 is NULL.
func (p *payload) value() (data []byte, null bool) {
	length := p.int32()
	if length == -1 {
		return nil, true
	}
	return p.take(int(length)), false
}

// finish returns the first error, or one for bytes that were left over.
func (p *payload) finish() error {
	if len(p.rest) > 0 {
		p.fail(errInvalidFormat)
	}
	return p.err
}
