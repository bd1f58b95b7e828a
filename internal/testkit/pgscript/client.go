// Package pgscript is a PostgreSQL client for tests that sends protocol
// messages as they are written down, and writes down those that come back.
//
// A line is a message's name and its fields, as Go strings where they hold
// blanks. These can be sent:
//
//	Query SQL
//	Parse NAME SQL OID...
//	Bind PORTAL NAME VALUE... [formats FORMAT...] [results FORMAT...]
//	Describe S|P NAME
//	Execute PORTAL [LIMIT]
//	Close S|P NAME
//	Sync, Flush, Terminate, CopyData DATA, CopyDone, CopyFail REASON
//	Raw TYPE BODY
//
// The value NULL is null.
package pgscript

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// patience is how long a connection may be used, so that a hang fails its test.
const patience = 2 * time.Minute

// Closed is what Receive gives once the server has hung up.
const Closed = "closed"

// Client is one connection.
type Client struct {
	net.Conn
	// Key is what a CancelRequest must quote, if the client logged in.
	Key pgproto3.CancelRequest

	t        testing.TB
	frontend *pgproto3.Frontend
}

// Wrap speaks over a connection, until the test ends.
func Wrap(t testing.TB, conn net.Conn) *Client {
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &Client{Conn: conn, t: t, frontend: pgproto3.NewFrontend(conn, conn)}
}

// Dial connects and sends nothing.
func Dial(t testing.TB, address string) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return Wrap(t, conn)
}

// LogIn connects and reads up to the first ReadyForQuery.
func LogIn(t testing.TB, url string) *Client {
	t.Helper()
	conn, err := pgconn.Connect(context.Background(), url)
	if err == nil {
		// After a slow write pgconn reads in the background, which would take our first answer.
		err = conn.SyncConn(context.Background())
	}
	if err != nil {
		t.Fatal(err)
	}
	hijacked, err := conn.Hijack()
	if err != nil {
		t.Fatal(err)
	}
	client := Wrap(t, hijacked.Conn)
	client.Key = pgproto3.CancelRequest{ProcessID: hijacked.PID, SecretKey: hijacked.SecretKey}
	return client
}

// SendMessages sends messages in one write.
func (c *Client) SendMessages(messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	for _, message := range messages {
		c.frontend.Send(message)
	}
	if err := c.frontend.Flush(); err != nil {
		c.t.Fatal(err)
	}
}

// Send sends lines in one write.
func (c *Client) Send(lines ...string) {
	c.t.Helper()
	if _, err := c.Write(Encode(c.t, lines...)); err != nil {
		c.t.Fatal(err)
	}
}

// Cancel sends a CancelRequest, and waits until the server has acted on it.
func (c *Client) Cancel() {
	c.t.Helper()
	other := Dial(c.t, c.RemoteAddr().String())
	other.SendMessages(&c.Key)
	other.Expect(Closed)
}

// Expect reads as many messages as there are lines, which they must match. A
// line that ends in "..." matches whatever starts with it.
func (c *Client) Expect(lines ...string) {
	c.t.Helper()
	for _, want := range lines {
		got := c.Receive()
		if prefix, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, prefix)) {
			c.t.Fatalf("got  %.300s\nwant %s", got, want)
		}
	}
}

// Receive reads one message.
func (c *Client) Receive() string {
	c.t.Helper()
	message, err := c.frontend.Receive()
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return Closed
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return strings.Join(append([]string{
		strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3."),
	}, describe(message)...), " ")
}

// Play runs a script, whose lines start with "> " to be sent and with "< " to
// be expected. Others are comments. Lines to send go together in one write.
func (c *Client) Play(script string) {
	c.t.Helper()
	var unsent []string
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if message, found := strings.CutPrefix(line, "> "); found {
			unsent = append(unsent, message)
		} else if message, found := strings.CutPrefix(line, "< "); found {
			c.Send(unsent...)
			unsent = nil
			c.Expect(message)
		}
	}
	c.Send(unsent...)
}

func describe(message pgproto3.BackendMessage) (fields []string) {
	switch m := message.(type) {
	case *pgproto3.ReadyForQuery:
		return []string{string(m.TxStatus)}
	case *pgproto3.CommandComplete:
		return []string{string(m.CommandTag)}
	case *pgproto3.ErrorResponse:
		return []string{m.Severity, m.Code, m.Message}
	case *pgproto3.NoticeResponse:
		return []string{m.Severity, m.Code, m.Message}
	case *pgproto3.ParameterStatus:
		return []string{m.Name, m.Value}
	case *pgproto3.ParameterDescription:
		return []string{fmt.Sprint(m.ParameterOIDs)}
	case *pgproto3.CopyInResponse:
		return []string{fmt.Sprint(m.OverallFormat, m.ColumnFormatCodes)}
	case *pgproto3.CopyOutResponse:
		return []string{fmt.Sprint(m.OverallFormat, m.ColumnFormatCodes)}
	case *pgproto3.CopyData:
		return []string{strconv.Quote(string(m.Data))}
	case *pgproto3.AuthenticationSASL:
		return m.AuthMechanisms
	case *pgproto3.AuthenticationSASLContinue:
		return []string{string(m.Data)}
	case *pgproto3.NegotiateProtocolVersion:
		return []string{fmt.Sprint(m.NewestMinorProtocol&0xffff, m.UnrecognizedOptions)}
	case *pgproto3.RowDescription:
		for _, f := range m.Fields {
			fields = append(fields, fmt.Sprintf("%s:%d:%d%s", f.Name, f.DataTypeOID,
				f.DataTypeSize, strings.Repeat(":binary", int(f.Format))))
		}
	case *pgproto3.DataRow:
		for _, value := range m.Values {
			if value == nil {
				fields = append(fields, "NULL")
			} else {
				fields = append(fields, strconv.Quote(string(value)))
			}
		}
	}
	return fields
}

var field = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)

// Encode returns the bytes of the messages that lines stand for.
func Encode(t testing.TB, lines ...string) (encoded []byte) {
	t.Helper()
	for _, line := range lines {
		fields := field.FindAllString(line, -1)
		for i, text := range fields {
			if unquoted, err := strconv.Unquote(text); err == nil {
				fields[i] = unquoted
			}
		}
		if fields[0] == "Raw" {
			encoded = binary.BigEndian.AppendUint32(append(encoded, fields[1][0]), uint32(4+len(fields[2])))
			encoded = append(encoded, fields[2]...)
			continue
		}
		var err error
		if encoded, err = message(t, fields[0], fields[1:]).Encode(encoded); err != nil {
			t.Fatal(err)
		}
	}
	return encoded
}

func message(t testing.TB, name string, fields []string) pgproto3.FrontendMessage {
	switch name {
	case "Query":
		return &pgproto3.Query{String: fields[0]}
	case "Parse":
		return &pgproto3.Parse{Name: fields[0], Query: fields[1], ParameterOIDs: numbers[uint32](t, fields[2:])}
	case "Bind":
		return bind(t, fields)
	case "Describe":
		return &pgproto3.Describe{ObjectType: fields[0][0], Name: fields[1]}
	case "Execute":
		return &pgproto3.Execute{Portal: fields[0], MaxRows: append(numbers[uint32](t, fields[1:]), 0)[0]}
	case "Close":
		return &pgproto3.Close{ObjectType: fields[0][0], Name: fields[1]}
	case "Sync":
		return &pgproto3.Sync{}
	case "Flush":
		return &pgproto3.Flush{}
	case "Terminate":
		return &pgproto3.Terminate{}
	case "CopyData":
		return &pgproto3.CopyData{Data: []byte(fields[0])}
	case "CopyDone":
		return &pgproto3.CopyDone{}
	case "CopyFail":
		return &pgproto3.CopyFail{Message: fields[0]}
	}
	t.Fatalf("no such message: %s", name)
	return nil
}

func bind(t testing.TB, fields []string) *pgproto3.Bind {
	bind := &pgproto3.Bind{DestinationPortal: fields[0], PreparedStatement: fields[1]}
	var formats *[]int16
	for _, text := range fields[2:] {
		switch {
		case text == "formats":
			formats = &bind.ParameterFormatCodes
		case text == "results":
			formats = &bind.ResultFormatCodes
		case formats != nil:
			*formats = append(*formats, numbers[int16](t, []string{text})...)
		case text == "NULL":
			bind.Parameters = append(bind.Parameters, nil)
		default:
			bind.Parameters = append(bind.Parameters, []byte(text))
		}
	}
	return bind
}

func numbers[N uint32 | int16](t testing.TB, texts []string) (parsed []N) {
	for _, text := range texts {
		number, err := strconv.Atoi(text)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, N(number))
	}
	return parsed
}
