package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"regexp"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/testkit/pgscript"
)

// cannedConn is a client that sends its bytes in pieces and then hangs up.
type cannedConn struct {
	net.Conn
	sent     []byte
	piece    int
	received bytes.Buffer
}

func (c *cannedConn) Read(p []byte) (int, error) {
	if len(c.sent) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), c.piece)], c.sent)
	c.sent = c.sent[n:]
	return n, nil
}

func (c *cannedConn) Write(p []byte) (int, error)    { return c.received.Write(p) }
func (*cannedConn) Close() error                     { return nil }
func (*cannedConn) SetReadDeadline(time.Time) error  { return nil }
func (*cannedConn) SetWriteDeadline(time.Time) error { return nil }

func (*cannedConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:1"))
}

// converse feeds a server the bytes. It must not panic or leak, and it must
// answer in whole, sound messages. It returns whether anyone logged in.
func converse(t *testing.T, sent []byte, piece uint8) bool {
	var log bytes.Buffer
	backend, client := newToyBackend(), &cannedConn{sent: sent, piece: 1 + 8*int(piece)}
	server := NewServer(backend, Config{Logger: zerolog.New(&log).Level(zerolog.ErrorLevel)})
	server.accept(client)
	server.running.Wait()
	if log.Len() > 0 || backend.sessions.Load() != 0 || backend.openRows.Load() != 0 {
		t.Fatalf("a session or a result was left open, or there was a panic: %s", &log)
	}
	answer := client.received.Bytes()
	// Up to two refusals of encryption come first. No notice is sent.
	answer = bytes.TrimLeft(answer, "N")
	frontend, read := pgproto3.NewFrontend(bytes.NewReader(answer), nil), 0
	for read < len(answer) {
		message, err := frontend.Receive()
		if err != nil {
			t.Fatalf("at byte %d of %q: %v", read, answer, err)
		}
		encoded, _ := message.Encode(nil)
		read += len(encoded)
	}
	if _, err := frontend.Receive(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("after the last message of %q: %v", answer, err)
	}
	return backend.lastLogin.Load() != nil
}

func startupFor(user string) []byte {
	packet, _ := (&pgproto3.StartupMessage{ProtocolVersion: 3<<16 | 2, Parameters: map[string]string{
		"user": user, "options": `-c a=b\ c`, "_pq_.x": "y",
	}}).Encode(nil)
	return packet
}

func FuzzStartup(f *testing.F) {
	f.Add(append(startupFor(unlistedUser), pgscript.Encode(f, `Raw p "wrong\x00"`)...), uint8(0))
	f.Add(append(startupFor(listedUser), pgscript.Encode(f,
		`Raw p "SCRAM-SHA-256\x00\x00\x00\x00\x09n,,n=,r=a"`, `Raw p c=biws,r=a,p=YQ==`)...), uint8(9))
	f.Add([]byte("\x00\x00\x00\x08\x04\xd2\x16\x2f\x00\x00\x00\x10\x04\xd2\x16\x2e\x00\x00\x00\x01abcd"), uint8(1))
	f.Fuzz(func(t *testing.T, sent []byte, piece uint8) {
		if converse(t, sent, piece) && !bytes.Contains(sent, []byte(password)) {
			t.Fatal("a client logged in without the password")
		}
	})
}

func FuzzMessages(f *testing.F) {
	for _, lines := range [][]string{
		{`Query "begin; declare c; fetch c; rows 3; commit"`, `Raw F ""`, "Terminate"},
		{`Parse s "rows 5" 23 25`, "Describe S s",
			`Bind p s "\x00\x00\x00\x01" NULL formats 1 0 results 1`, "Describe P p",
			"Execute p 2", "Flush", `Query "fetch p"`, "Close P p", "Close S s", "Sync"},
		{
			`Parse "" copy`, `Bind "" ""`, `Describe P ""`, `Execute ""`,
			"Sync", "CopyData abc", "CopyFail why", "CopyDone", "Sync",
		},
		{`Parse "" ""`, `Raw B "\x00\x00\x00\x00\x00\x01\xff\xff\xff\xfe\x00\x00"`, "Sync"},
	} {
		f.Add(pgscript.Encode(f, lines...), uint8(200))
	}
	login := append(startupFor(unlistedUser), pgscript.Encode(f, `Raw p "`+password+`\x00"`)...)
	endless := regexp.MustCompile(`sleep|panic|explode|\d{5}`)
	f.Fuzz(func(t *testing.T, sent []byte, piece uint8) {
		if !endless.Match(sent) && !converse(t, append(login[:len(login):len(login)], sent...), piece) {
			t.Fatal("the login failed")
		}
	})
}
