package chconn_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testcert"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestAServerThatDemandsChunks(t *testing.T) {
	for _, directions := range []string{"<send>chunked</send><recv>chunked</recv>", "<recv>chunked</recv>"} {
		strict := testnode.Start(t, testnode.Options{Config: "<proto_caps>" + directions + "</proto_caps>"})
		// Most values are the default, so the server keeps and sends these columns as sparse ones.
		strict.Query(t, `CREATE TABLE t ORDER BY id AS SELECT number AS id, if(id % 97 = 5, toString(id), '') AS s,
			toInt32(if(id % 89 = 88, -id, 0)) AS n, (s, id) AS pair FROM numbers(100000)`)
		if kinds := strict.Query(t, "SELECT serialization_kind FROM system.parts_columns WHERE table = 't'"); !strings.
			Contains(kinds, "Sparse") {
			t.Fatalf("no column is sparse: %s", kinds)
		}
		for _, options := range []string{"", "?compress=lz4"} {
			checkChunkedServer(t, strict, newPool(t, strict.DSN()+options))
		}
	}
}

func checkChunkedServer(t *testing.T, strict *testnode.Node, pool *chconn.Pool) {
	const query = "SELECT s, n, pair FROM t SETTINGS max_threads = 1"
	var got strings.Builder
	err := pool.Each(t.Context(), chconn.Query{Text: query}, chblock.EachRow(func(c []*chblock.Column, row int) {
		fmt.Fprintf(&got, "%s\t%d\t('%s',%d)\n",
			c[0].String(row), c[1].Int(row), c[2].Children[0].String(row), c[2].Children[1].Int(row))
	}))
	if err != nil || got.String() != strict.Query(t, query)+"\n" {
		t.Fatalf("got %.200q, %v", got.String(), err)
	}
	wantSelected(t, pool, chconn.Lookup("SELECT {v:String} AS text", chconn.StringParam("v", "typed")), "typed")

	strict.Query(t, "CREATE OR REPLACE TABLE sink (n UInt64) ENGINE = Memory")
	insert, err := pool.Insert(t.Context(), chconn.Query{Text: "INSERT INTO sink VALUES"})
	if err != nil {
		t.Fatal(err)
	}
	insert.Header().Columns[0].AppendUint(7)
	err = errors.Join(insert.Write(t.Context(), insert.Header()), insert.Write(t.Context(), insert.Header()),
		insert.Finish(t.Context()))
	if sum := strict.Query(t, "SELECT sum(n) FROM sink"); err != nil || sum != "14" {
		t.Errorf("an INSERT stored %s: %v", sum, err)
	}

	if _, err := pool.Exec(t.Context(), chconn.Query{
		Text: "SELECT * FROM absent",
	}); cherr.CodeOf(err) != cherr.UnknownTable {
		t.Errorf("an unknown table: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	err = pool.Each(ctx, chconn.Query{Text: "SELECT number FROM system.numbers"}, func(*chblock.Block) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled query: %v", err)
	}
	progress, err := pool.Exec(t.Context(), chconn.Query{Text: "INSERT INTO sink SELECT number FROM numbers(5)"})
	if err != nil || progress.WrittenRows != 5 || progress.ReadRows != 5 {
		t.Errorf("progress %+v, %v", progress, err)
	}
}

func TestAKeptConnectionOutlastsTheIdleTimeout(t *testing.T) {
	impatient := testnode.Start(t, testnode.Options{Users: []testnode.User{{
		Name: "u", Password: "pw", Grants: []string{"ALL ON *.*"}, Profile: profileOf("idle_connection_timeout=5"),
	}}})
	kept, other := connect(t, impatient.DSNAs("u", "pw")), connect(t, impatient.DSNAs("u", "pw"))
	kept.KeepAlive()
	for _, conn := range []*chconn.Conn{kept, other} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := conn.Exec(ctx, chconn.Query{Text: "CREATE TEMPORARY TABLE t AS SELECT 'kept' AS s"})
		cancel()
		if err != nil {
			t.Fatal(err)
		}
	}
	const open = "SELECT value FROM system.metrics WHERE metric = 'TCPConnection'"
	for deadline := time.Now().Add(time.Minute); impatient.Query(t, open) == "2"; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server closes no idle connection")
		}
	}
	if _, err := other.Exec(t.Context(), chconn.Query{Text: "SELECT 1"}); err == nil {
		t.Error("the server has not closed the other connection")
	}
	if got := texts(t, kept, chconn.Query{Text: "SELECT s FROM t"}); len(got) != 1 || got[0] != "kept" {
		t.Errorf("got %q", got)
	}
}

func TestALoginWaitsForAServiceThatWakesUp(t *testing.T) {
	files := testcert.New(t)
	front := faultproxy.StartTLS(t, node.Addr, files)
	front.Set(faultproxy.Stall)
	dsn := testnode.DSN(front.Addr, testnode.Admin, testnode.Password) + "?secure=true&ca_file=" + files.Cert
	patient, answered := newPool(t, dsn), make(chan error)
	go func() {
		_, err := patient.Exec(t.Context(), chconn.Query{Text: "SELECT 1"})
		answered <- err
	}()
	// This one gives up later than a login to a server that cannot be asleep does.
	if err := newPool(t, dsn+"&dial_timeout=6s").Ping(t.Context()); !chconn.NotSent(err) {
		t.Errorf("with a dial_timeout: %v", err)
	}
	front.Set(faultproxy.Pass)
	if err := <-answered; err != nil {
		t.Error(err)
	}
}

func TestAPoolFindsANodeBehindABalancer(t *testing.T) {
	second := testnode.Start(t, testnode.Options{})
	balancer := faultproxy.Start(t, node.Addr)
	balancer.Switch(node.Addr, second.Addr)
	for _, address := range []string{balancer.Addr, node.Addr + "," + second.Addr} {
		pool := newPool(t, "clickhouse://"+testnode.Admin+":"+testnode.Password+"@"+address)
		var nodes []chconn.Node
		err := pool.Survey(t.Context(), func(_ *chconn.Conn, node chconn.Node) error {
			nodes = append(nodes, node)
			return nil
		})
		if err != nil || len(nodes) != 2 {
			t.Fatalf("%s has the nodes %v: %v", address, nodes, err)
		}
		for _, want := range []chconn.Node{nodes[1], nodes[1], nodes[0]} {
			conn, err := pool.GetOn(t.Context(), "", chconn.Forwarded, want.ID)
			if err != nil {
				t.Fatal(err)
			}
			port := texts(t, conn, chconn.Query{Text: "SELECT toString(getServerPort('tcp_port'))"})
			conn.Close()
			if !strings.HasSuffix(want.Name, ":"+port[0]) {
				t.Errorf("asked for %s, and got the port %s", want, port)
			}
		}
		if _, err := pool.GetOn(t.Context(), "", chconn.Job, "n00000000"); !chconn.NotSent(err) {
			t.Errorf("a node that is not there: %v", err)
		}
	}
}
