package wire

import (
	"encoding/binary"
	"io"
)

const (
	headerSize = 5
	// maxLength is the longest message that the protocol's own server takes.
	// A greater length means that we have lost our place in the stream.
	maxLength = 1<<30 - 1
)

// input cuts a client's stream into messages. What it returns lies in its
// buffer, and is good until it next has to read, or shrinks. The buffer grows
// with the bytes that arrive, never with the length that a header claims.
type input struct {
	source io.Reader
	// pool is nil before login, when no large buffer is lent.
	pool *bufferPool

	buf []byte // buf[pos:] is unread
	pos int
	// unread is how much of the current message is still to come. header skips it, unless
	// readBody has taken it.
	unread int

	idle     []byte
	borrowed *[]byte
}

func newInput(source io.Reader) input {
	idle := make([]byte, 0, idleBufferSize)
	return input{source: source, buf: idle, idle: idle}
}

func (in *input) buffered() []byte { return in.buf[in.pos:] }

// header reads a message's type and the length of its body. After an error it
// can be called again.
func (in *input) header() (kind byte, length int, err error) {
	if err := in.skip(); err != nil {
		return 0, 0, err
	}
	header, err := in.take(headerSize)
	if err != nil {
		return 0, 0, err
	}
	total := binary.BigEndian.Uint32(header[1:])
	if total < 4 || total > maxLength {
		return 0, 0, errInvalidLength
	}
	return header[0], int(total) - 4, nil
}

// skip reads past what is still to come of the current message.
func (in *input) skip() error {
	for in.unread > 0 {
		if err := in.fill(1); err != nil {
			return err
		}
		in.discard(in.unread)
	}
	return nil
}

// take returns the next n bytes.
func (in *input) take(n int) ([]byte, error) {
	if err := in.fill(n); err != nil {
		return nil, err
	}
	in.pos += n
	return in.buf[in.pos-n : in.pos], nil
}

// discard drops the next n bytes, without waiting for them.
func (in *input) discard(n int) {
	here := min(n, len(in.buffered()))
	in.pos += here
	in.unread = n - here
}

// readBody moves to p as much of the current message as has arrived.
func (in *input) readBody(p []byte) int {
	n := copy(p[:min(len(p), in.unread)], in.buffered())
	in.pos += n
	in.unread -= n
	return n
}

// peek returns the next message if all of it has arrived, or else kind 0.
func (in *input) peek() (kind byte, body []byte) {
	next := in.buffered()
	if len(next) < headerSize || in.unread > 0 {
		return 0, nil
	}
	end := 1 + int64(binary.BigEndian.Uint32(next[1:]))
	if end < headerSize || end > int64(len(next)) {
		return 0, nil
	}
	return next[0], next[headerSize:end]
}

func (in *input) hasMessage() bool {
	kind, _ := in.peek()
	return kind != 0
}

// nextEndsBatch reports whether the next message is known to be Sync or Flush.
func (in *input) nextEndsBatch() bool {
	kind, _ := in.peek()
	return kind == 'S' || kind == 'H'
}

// fill reads until n bytes are buffered.
func (in *input) fill(n int) error {
	for len(in.buf)-in.pos < n {
		in.makeRoom(n)
		count, err := in.source.Read(in.buf[len(in.buf):cap(in.buf)])
		if err != nil {
			return err
		}
		in.buf = in.buf[:len(in.buf)+count]
	}
	return nil
}

func (in *input) makeRoom(n int) {
	switch full := len(in.buf) == cap(in.buf); {
	case full && in.pool != nil && cap(in.buf) < in.pool.size:
		in.borrowed = in.pool.get()
		in.moveTo(*in.borrowed)
	case full && in.pos == 0:
		// The slack is for the short messages that follow a long one.
		in.moveTo(make([]byte, 0, min(4*cap(in.buf), n+idleBufferSize)))
	case in.pos > 0:
		in.moveTo(in.buf)
	}
}

func (in *input) moveTo(buf []byte) {
	in.buf, in.pos = append(buf[:0], in.buffered()...), 0
}

// shrink goes back to the idle buffer, unless much is waiting to be served.
func (in *input) shrink() {
	if cap(in.buf) > idleBufferSize && len(in.buffered()) < idleBufferSize {
		in.moveTo(in.idle)
		in.pool.put(in.borrowed)
		in.borrowed = nil
	}
}
