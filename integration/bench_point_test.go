//go:build bench

package integration

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/clickrunner/clickrunner/internal/chblock"
	"github.com/clickrunner/clickrunner/internal/chconn"
	"github.com/clickrunner/clickrunner/internal/testnode"
)

func TestRacePointQuery(t *testing.T) {
	const count = 1000
	home := testnode.Start(t, testnode.Options{})
	home.Query(t, "CREATE TABLE default.t ORDER BY id AS SELECT toInt64(number) AS id, toString(number) AS name FROM numbers(100000)")
	server := startServer(t, serverOptions{home: home.DSN()})
	ours, direct, ctx := server.connect(t).PgConn(), dialNode(t, home, "default"), context.WithoutCancel(t.Context())
	must(ours.Prepare(ctx, "point", "SELECT name FROM t WHERE id = $1", nil))(t)

	// No key is asked for twice, so that no cache of whole statements helps.
	next := 0
	lap := func(ask func(key string) error) func() {
		return func() {
			inParallel(t, 1, count, func(int) error {
				next++
				return ask(strconv.Itoa(next))
			})
		}
	}
	peer := entrant{name: "sent directly", lap: lap(func(key string) error {
		stream, err := direct.Query(ctx, chconn.Query{Text: "SELECT name FROM t WHERE id = " + key})
		if err != nil {
			return err
		}
		return stream.Each(ctx, func(*chblock.Block) error { return nil })
	})}
	for _, protocol := range []struct {
		name string
		ask  func(key string) error
	}{
		{"simple", func(key string) error { return ours.Exec(ctx, "SELECT name FROM t WHERE id = "+key).Close() }},
		{"prepared", func(key string) error {
			return ours.ExecPrepared(ctx, "point", [][]byte{[]byte(key)}, nil, nil).Read().Err
		}},
	} {
		through, directly := race{
			path: "a forwarded point query, " + protocol.name, count: count, unit: "queries",
			ours: entrant{lap: lap(protocol.ask), pids: []int{server.pid()}}, peer: peer,
		}.run(t)
		fmt.Printf("  clickrunner adds %d us a query\n", (through.wall-directly.wall).Microseconds()/count)
	}
}
