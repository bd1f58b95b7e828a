package wire

import (
	"io"
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/clickrunner/clickrunner/internal/testkit/pgscript"
)

// countingListener counts the reads and writes of the connections it accepts.
type countingListener struct {
	net.Listener
	reads, writes atomic.Int64
}

type countingConn struct {
	net.Conn
	counts *countingListener
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return countingConn{conn, l}, err
}

func (c countingConn) Read(p []byte) (int, error) {
	defer c.counts.reads.Add(1)
	return c.Conn.Read(p)
}

func (c countingConn) Write(p []byte) (int, error) {
	c.counts.writes.Add(1)
	return c.Conn.Write(p)
}

// preparedWrite returns a function that runs a prepared statement with one
// parameter, and that allocates nothing itself.
func preparedWrite(t testing.TB, client *pgscript.Client) func() {
	client.Play("> Parse s write\n> Sync\n< ParseComplete\n< ReadyForQuery I")
	request := pgscript.Encode(t, `Bind "" s "SELECT 1"`, `Describe P ""`, `Execute ""`, "Sync")
	answer := make([]byte, len("2....n....C....INSERT 0 1.Z....I"))
	return func() {
		_, _ = client.Write(request)
		if _, err := io.ReadFull(client, answer); err != nil || answer[len(answer)-6] != 'Z' {
			t.Fatalf("got %q, %v", answer, err)
		}
	}
}

func TestPreparedStatementCostsOneReadOneWriteAndItsParameters(t *testing.T) {
	socket, err := Listen("127.0.0.1:0", Config{})
	if err != nil {
		t.Fatal(err)
	}
	listener := &countingListener{Listener: socket}
	run := preparedWrite(t, serveOn(t, listener, Config{}).logIn())
	listener.reads.Store(0)
	listener.writes.Store(0)
	const runs = 200
	// The list of parameters, and the text of the one in it.
	if allocations := testing.AllocsPerRun(runs-1, run); allocations > 2 {
		t.Errorf("%v allocations a statement", allocations)
	}
	if reads, writes := listener.reads.Load(), listener.writes.Load(); reads != runs || writes != runs {
		t.Errorf("%d statements took %d reads and %d writes", runs, reads, writes)
	}
}

func TestIdleConnectionsGiveBackTheirBuffers(t *testing.T) {
	const connections = 100
	f := serve(t, Config{})
	startup, _ := (&pgproto3.StartupMessage{
		ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": unlistedUser},
	}).Encode(nil)
	request := append(startup,
		pgscript.Encode(t, `Raw p "`+password+`\x00"`, `Query "rows 5000;`+strings.Repeat(" ", 300_000)+`"`)...)
	answer := make([]byte, 1<<20)
	inUse := func() int {
		// Twice, for what is in pools.
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc + stats.StackInuse)
	}
	before := inUse()
	for range connections {
		conn, err := net.Dial("tcp", f.address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = conn.Write(request)
		for n := 0; !strings.HasSuffix(string(answer[max(n-20, 0):n]), "5000\x00Z\x00\x00\x00\x05I"); {
			more, err := conn.Read(answer[n:])
			n += more
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	each := (inUse() - before) / connections
	runtime.KeepAlive(answer)
	runtime.KeepAlive(request)
	t.Logf("an idle connection holds %d bytes", each)
	if each > 30_000 {
		t.Error("that is over 30 KB")
	}
}

func BenchmarkPreparedStatement(b *testing.B) {
	run := preparedWrite(b, serve(b, Config{}).logIn())
	b.ReportAllocs()
	for b.Loop() {
		run()
	}
}
