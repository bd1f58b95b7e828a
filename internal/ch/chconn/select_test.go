package chconn_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

type textRow struct {
	Text string `ch:"text"`
}

func wantSelected(t *testing.T, pool *chconn.Pool, q chconn.Query, want string) {
	t.Helper()
	// A deadline must not become a setting, which a read-only user cannot send.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if rows, err := chconn.SelectAll[textRow](ctx, pool, q); err != nil || len(rows) != 1 || rows[0].Text != want {
		t.Errorf("%s: got %q, %v; want %q", q.Text, rows, err, want)
	}
}

func TestSelectAsReadOnlyUser(t *testing.T) {
	const value = "a'\\\t\n{b:c}?$1"
	pool := newPool(t, node.DSNAs("reader", "pw"))
	wantSelected(t, pool, chconn.Query{
		ID: "typed-read", Text: "SELECT {v:String} AS text", Params: []chconn.Param{chconn.StringParam("v", value)},
		Settings: []chconn.Setting{{Name: "max_result_rows", Value: "5", Optional: true}},
	}, value)

	node.Query(t, "SYSTEM FLUSH LOGS query_log")
	name := node.Query(t, "SELECT any(client_name) FROM system.query_log WHERE query_id = 'typed-read'")
	if !strings.HasPrefix(name, chconn.Internal.ClientName()) {
		t.Errorf("logged as %q", name)
	}
}

func TestSelectFollowsTheEndpoint(t *testing.T) {
	address, certificateFile := secureFront(t)
	refusing := faultproxy.Start(t, node.Addr)
	refusing.Set(faultproxy.Reset)
	pool := newPool(t, "clickhouse://"+testnode.Admin+":"+testnode.Password+"@"+refusing.Addr+","+address+
		"/system?secure=true&compress=lz4&max_threads=7&ca_file="+certificateFile)
	wantSelected(t, pool, chconn.Query{
		Text: "SELECT concat(currentDatabase(), toString(getSetting('max_threads'))) AS text",
	}, "system7")
}

func TestSelectFailures(t *testing.T) {
	link := faultproxy.Start(t, node.Addr)
	pool := newPool(t, testnode.DSN(link.Addr, testnode.Admin, testnode.Password))
	run := func(text string) error {
		_, err := chconn.SelectAll[textRow](t.Context(), pool, chconn.Query{Text: text})
		return err
	}
	if err := run("SELECT text FROM absent"); cherr.CodeOf(err) != cherr.UnknownTable {
		t.Errorf("an unknown table: %v", err)
	}
	const late = "SELECT toString(throwIf(number = 9)) AS text FROM numbers(10) SETTINGS max_block_size = 1"
	if err := run(late); cherr.CodeOf(err) == 0 {
		t.Errorf("an exception after some rows: %v", err)
	}
	if err := run("SELECT 'a' AS other"); err == nil {
		t.Error("a column without a field was dropped")
	}
	link.LoseReplyTo("unanswered")
	if err := run("SELECT 'unanswered' AS text"); !chconn.Unanswered(err) {
		t.Errorf("a lost reply: %v", err)
	}
	link.Set(faultproxy.Reset)
	pool.Reset()
	if err := run("SELECT '' AS text"); !chconn.NotSent(err) {
		t.Errorf("a server that is away: %v", err)
	}
}

func TestSelectStopsWithItsCaller(t *testing.T) {
	pool, enough := newPool(t, node.DSN()), errors.New("enough")
	q := chconn.Query{ID: "typed-endless", Text: "SELECT toString(number) AS text FROM system.numbers"}
	if err := chconn.Select(t.Context(), pool, q, func(textRow) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("a visitor that fails: %v", err)
	}
	awaitRunning(t, q.ID, "0")

	ctx, cancel := context.WithCancelCause(t.Context())
	err := chconn.Select(ctx, pool, q, func(textRow) error {
		cancel(enough)
		return nil
	})
	if !errors.Is(err, enough) {
		t.Errorf("a context that ends: %v", err)
	}
	awaitRunning(t, q.ID, "0")
	wantSelected(t, pool, chconn.Query{Text: "SELECT 'next' AS text"}, "next")
}
