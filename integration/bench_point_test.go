//go:build bench

package integration

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestRacePointQuery(t *testing.T) {
	const count = 1000
	home := testnode.Start(t, testnode.Options{})
	home.Query(t, "CREATE TABLE default.t ORDER BY id AS SELECT toInt64(number) AS id, "+
		"toString(number) AS name FROM numbers(100000)")
	server := startServer(t, serverOptions{home: home.DSN()})
	ours, direct, ctx := server.connect(t).PgConn(), dialNode(t, home, "default"), context.WithoutCancel(t.Context())
	relayed := dialNode(t, &testnode.Node{Addr: faultproxy.Start(t, home.Addr).Addr}, "default")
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
	const text = "SELECT name FROM t WHERE id = "
	send := func(conn *chconn.Conn, query chconn.Query) error {
		stream, err := conn.Query(ctx, query)
		if err != nil {
			return err
		}
		return stream.Each(ctx, func(*chblock.Block) error { return nil })
	}
	withLiteral := func(key string) error { return send(direct, chconn.Query{Text: text + key}) }
	for _, path := range []struct {
		name       string
		ours, peer func(key string) error
	}{
		{"simple", func(key string) error { return ours.Exec(ctx, text+key).Close() }, withLiteral},
		{"prepared", func(key string) error {
			return ours.ExecPrepared(ctx, "point", [][]byte{[]byte(key)}, nil, nil).Read().Err
		}, func(key string) error {
			return send(direct, chconn.Query{
				Text: text + "{key:Int64}", Params: []chconn.Param{{Name: "key", Value: key}},
			})
		}},
		// What any proxy must add.
		{"through a bare TCP relay instead", func(key string) error {
			return send(relayed, chconn.Query{Text: text + key})
		}, withLiteral},
	} {
		through, directly := race{
			path: "a forwarded point query, " + path.name, count: count, unit: "queries",
			ours: entrant{lap: lap(path.ours), pids: []int{server.pid()}},
			peer: entrant{name: "sent directly", lap: lap(path.peer)},
		}.run(t)
		fmt.Printf("  %d us are added to a query\n", (through.wall-directly.wall).Microseconds()/count)
	}
}
