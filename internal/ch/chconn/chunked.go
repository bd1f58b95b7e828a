package chconn

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// A server can be set to talk only in chunks. Agreeing on those takes a later revision of the protocol than
// ch-go has, so it is spoken only to a server that has refused the usual one. These are its steps.
const (
	revisionWithPasswordRules         = 54461
	revisionWithNonce                 = 54462
	revisionWithTotalBytes            = 54463
	revisionWithRowsBeforeAggregation = 54469
	revisionWithChunks                = 54470
)

// serverCodeTimeZone is a packet that names the session's time zone.
const serverCodeTimeZone proto.ServerCode = 17

// demandsChunks reports whether err is how such a server turns a client away, just after its login.
func demandsChunks(err error) bool {
	return cherr.CodeOf(err) == cherr.NetworkError && strings.Contains(err.Error(), "Incompatible protocol")
}

// framing says which directions of a connection go in chunks.
type framing struct{ in, out bool }

// readLaterHello reads what follows the part of a server's hello that ch-go knows.
func (c *Conn) readLaterHello() (wanted framing, err error) {
	text := func() string {
		var value string
		if err == nil {
			value, err = c.in.Str()
		}
		return value
	}
	if c.revision >= revisionWithChunks {
		wanted.in = strings.HasPrefix(text(), "chunked")
		wanted.out = strings.HasPrefix(text(), "chunked")
	}
	if c.revision >= revisionWithPasswordRules && err == nil {
		var rules uint64
		for rules, err = c.in.UVarInt(); rules > 0 && err == nil; rules-- {
			text() // a pattern
			text() // its message
		}
	}
	if c.revision >= revisionWithNonce && err == nil {
		_, err = c.in.UInt64()
	}
	return wanted, err
}

func (f framing) encode(out *proto.Buffer) {
	for _, isChunked := range []bool{f.out, f.in} {
		if isChunked {
			out.PutString("chunked")
		} else {
			out.PutString("notchunked")
		}
	}
}

// chunkedConn adds and removes the framing: each piece of a packet follows its length, and a zero ends the packet.
// Every Write must be whole packets.
type chunkedConn struct {
	net.Conn
	framing
	// A Read can be interrupted anywhere, also within a length.
	length     [4]byte
	lengthRead int
	unread     int // of the current piece
}

func (c *chunkedConn) Write(packets []byte) (int, error) {
	if !c.out || len(packets) == 0 {
		return c.Conn.Write(packets)
	}
	const maxPiece = 1 << 30
	var framed []byte
	for rest := packets; len(rest) > 0; {
		piece := rest[:min(len(rest), maxPiece)]
		framed = append(binary.LittleEndian.AppendUint32(framed, uint32(len(piece))), piece...)
		rest = rest[len(piece):]
	}
	if _, err := c.Conn.Write(binary.LittleEndian.AppendUint32(framed, 0)); err != nil {
		return 0, err
	}
	return len(packets), nil
}

func (c *chunkedConn) Read(p []byte) (int, error) {
	if !c.in {
		return c.Conn.Read(p)
	}
	for c.unread == 0 {
		if err := c.readLength(); err != nil {
			return 0, err
		}
	}
	n, err := c.Conn.Read(p[:min(len(p), c.unread)])
	c.unread -= n
	if n > 0 && c.unread == 0 && err == nil {
		// What follows a piece is sent with it. Left in the socket, it would look like news from the server.
		// An error comes again with the next Read.
		_ = c.readLength()
	}
	return n, err
}

func (c *chunkedConn) readLength() error {
	n, err := io.ReadFull(c.Conn, c.length[c.lengthRead:])
	c.lengthRead += n
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return io.EOF
	}
	if err == nil {
		c.lengthRead, c.unread = 0, int(binary.LittleEndian.Uint32(c.length[:]))
	}
	return err
}
