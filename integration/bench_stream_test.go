//go:build bench

package integration

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

const streamedRows = 3_000_000

// streamRig has the same rows in a table t of ClickHouse and of PostgreSQL.
type streamRig struct {
	node       *testnode.Node
	server     *server
	postgres   *testpg.Server
	ours, peer *pgx.Conn
}

func newStreamRig(t *testing.T) streamRig {
	r := streamRig{node: testnode.Start(t, testnode.Options{}), postgres: testpg.Start(t, "shared_buffers=512MB")}
	r.server = startServer(t, serverOptions{home: r.node.DSN()})
	r.ours, r.peer = r.server.connect(t), must(pgx.Connect(t.Context(), r.postgres.URL()))(t)
	t.Cleanup(func() { r.peer.PgConn().Conn().Close() })
	mustExec(t, r.ours, fmt.Sprintf(
		`CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT toInt64(number) AS id, toInt32(number %% 100000) AS n,
		number / 7 AS f, concat('name ', toString(number)) AS s,
		toDateTime(1700000000 + number) AS at FROM numbers(%d)`, streamedRows))
	mustExec(t, r.peer, "CREATE UNLOGGED TABLE t (id int8, n int4, f float8, s text, at timestamptz)")
	must(copyIn(t, r.peer, "COPY t FROM STDIN", copyOut(t, r.ours, "COPY t TO STDOUT")))(t)
	mustExec(t, r.peer, "VACUUM t")
	return r
}

// drain sends messages and reads the answer without looking into its rows.
func drain(t *testing.T, conn *pgx.Conn, messages ...pgproto3.FrontendMessage) {
	var request []byte
	for _, message := range messages {
		request = must(message.Encode(request))(t)
	}
	must(conn.PgConn().Conn().Write(request))(t)
	buf, tail := make([]byte, 1<<20), []byte(nil)
	for !bytes.HasSuffix(tail, []byte("Z\x00\x00\x00\x05I")) {
		count := must(conn.PgConn().Conn().Read(buf))(t)
		tail = append(tail[max(0, len(tail)-32):], buf[max(0, count-32):count]...)
	}
	wantContains(t, string(tail), fmt.Sprint(streamedRows))
}

func TestRaceStreaming(t *testing.T) {
	r := newStreamRig(t)
	ourPids := []int{r.server.pid(), r.node.PID()}
	const query = "SELECT * FROM t"

	script := filepath.Join(t.TempDir(), "select.sql")
	if err := os.WriteFile(script, []byte(query), 0o600); err != nil {
		t.Fatal(err)
	}
	var clientTimes []time.Duration
	pgbench := func(url string) func() {
		return func() {
			cmd := newCommand(testpg.Program("pgbench"), "-n", "-t", "1", "-f", script, url)
			if output, status := runCommand(t, cmd); status != 0 {
				t.Fatal(output)
			}
			clientTimes = append(clientTimes, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		}
	}
	race{
		path: "5 columns to pgbench", count: streamedRows, unit: "rows",
		ours: entrant{lap: pgbench(r.server.database("default").url()), pids: ourPids},
		peer: entrant{name: "PostgreSQL", lap: pgbench(r.postgres.URL())},
	}.run(t)
	fmt.Printf("  pgbench's one thread takes %.3f s of CPU itself\n", median(clientTimes).Seconds())

	wireFormat := entrant{name: "PostgreSQLWire format", pids: []int{r.node.PID()}, lap: func() {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.node.HTTPAddr,
			strings.NewReader("SELECT * FROM default.t FORMAT PostgreSQLWire")))(t)
		request.SetBasicAuth(testnode.Admin, testnode.Password)
		request.Header.Set("Accept-Encoding", "identity")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		// Hiding ReadFrom makes the copy use this buffer, which is as large as drain's.
		if size := must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, make([]byte, 1<<20)))(
			t); size < streamedRows {
			t.Fatalf("%s with %d bytes", response.Status, size)
		}
	}}
	for _, path := range []struct {
		name     string
		messages []pgproto3.FrontendMessage
	}{
		{"text", []pgproto3.FrontendMessage{&pgproto3.Query{String: query}}},
		{
			"binary", []pgproto3.FrontendMessage{
				&pgproto3.Parse{Query: query}, &pgproto3.Bind{ResultFormatCodes: []int16{1}},
				&pgproto3.Execute{}, &pgproto3.Sync{},
			},
		},
		{"COPY TO", []pgproto3.FrontendMessage{&pgproto3.Query{String: "COPY t TO STDOUT"}}},
	} {
		race{
			path: "5 columns to a draining client, " + path.name, count: streamedRows, unit: "rows",
			ours: entrant{lap: func() { drain(t, r.ours, path.messages...) }, pids: ourPids}, peer: wireFormat,
		}.run(t)
	}
	fmt.Printf("peak memory while streaming: %d MB\n", memoryOf(t, r.server.pid(), "VmHWM")/1e6)
}

func TestRaceDraining(t *testing.T) {
	r, query := newStreamRig(t), &pgproto3.Query{String: "SELECT * FROM t"}
	race{
		path: "5 columns to a draining client, text", count: streamedRows, unit: "rows",
		ours: entrant{lap: func() { drain(t, r.ours, query) }, pids: []int{r.server.pid(), r.node.PID()}},
		peer: entrant{
			name: "PostgreSQL", lap: func() { drain(t, r.peer, query) }, pids: []int{int(r.peer.PgConn().PID())},
		},
	}.run(t)
}

func TestRaceCopyFrom(t *testing.T) {
	r := newStreamRig(t)
	for _, format := range []string{"text", "csv", "binary"} {
		t.Run(format, func(t *testing.T) {
			options := " (FORMAT " + format + ")"
			data := copyOut(t, r.peer, "COPY t TO STDOUT"+options)
			loader := func(name string, conn *pgx.Conn, pids ...int) entrant {
				return entrant{
					name: name, pids: pids,
					before: func() { mustExec(t, conn, "TRUNCATE TABLE t") },
					lap:    func() { must(copyIn(t, conn, "COPY t FROM STDIN"+options, data))(t) },
				}
			}
			race{
				path: "COPY FROM, " + format, count: streamedRows, unit: "rows",
				ours: loader("", r.ours, r.server.pid(), r.node.PID()),
				peer: loader("PostgreSQL, unlogged", r.peer, int(r.peer.PgConn().PID())),
			}.run(t)
		})
	}
	fmt.Printf("peak memory while loading: %d MB\n", memoryOf(t, r.server.pid(), "VmHWM")/1e6)
}
