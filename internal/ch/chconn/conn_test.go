package chconn_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

var node *testnode.Node

const endless = "SELECT sum(sleepEachRow(0.01)) FROM numbers(3000) SETTINGS max_block_size = 1"

func TestMain(m *testing.M) {
	var err error
	node, err = testnode.Launch(testnode.Options{
		Users: []testnode.User{
			{Name: "reader", Password: "pw", Grants: []string{"SELECT ON *.*"}, Profile: "<readonly>1</readonly>"},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(closing{m})
}

type closing struct{ m *testing.M }

func (c closing) Run() int {
	defer node.Close()
	return c.m.Run()
}

func newPool(t testing.TB, dsn string) *chconn.Pool {
	t.Helper()
	endpoint, err := chconn.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	pool := chconn.NewPool(endpoint)
	t.Cleanup(pool.Close)
	return pool
}

func connect(t testing.TB, dsn string) *chconn.Conn {
	t.Helper()
	conn, err := newPool(t, dsn).Get(t.Context(), "", chconn.Job)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Release)
	return conn
}

type querier interface {
	Query(context.Context, chconn.Query) (*chconn.Stream, error)
}

// texts returns the first column of a result, which must be of strings.
func texts(t *testing.T, on querier, q chconn.Query) (values []string) {
	t.Helper()
	stream, err := on.Query(t.Context(), q)
	if err == nil {
		err = stream.Each(t.Context(), chblock.EachRow(func(columns []*chblock.Column, row int) {
			values = append(values, columns[0].String(row))
		}))
	}
	if err != nil {
		t.Fatalf("%s: %v", q.Text, err)
	}
	return values
}

func wantTexts(t *testing.T, on querier, q chconn.Query, want ...string) {
	t.Helper()
	if got := texts(t, on, q); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", q.Text, got, want)
	}
}

func stringBlock(t *testing.T, values ...string) *chblock.Block {
	t.Helper()
	block, err := chblock.New(chblock.Def{Name: "s", Type: "String"})
	if err != nil {
		t.Fatal(err)
	}
	for _, value := range values {
		block.Columns[0].AppendString(value)
	}
	return block
}

func awaitRunning(t *testing.T, id, count string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); node.Query(t,
		"SELECT count() FROM system.processes WHERE query_id = '"+id+"'") != count; {
		if time.Now().After(deadline) {
			t.Fatalf("query %s never ran %s times at once", id, count)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestExecDiscardsRowsOnTheServer(t *testing.T) {
	q := chconn.Query{
		Text:     "SELECT sumState(number) FROM numbers(1000) GROUP BY number",
		Settings: []chconn.Setting{{Name: "discard_query_data", Value: "0"}},
	}
	progress, err := connect(t, node.DSN()).Exec(t.Context(), q)
	if err != nil || progress.ReadRows != 1000 || progress.ResultRows != 0 {
		t.Errorf("got %+v, %v", progress, err)
	}
}

func TestReadOnlyUserGetsOnlyTheSettingsThatItMayChange(t *testing.T) {
	conn := connect(t, node.DSNAs("reader", "pw"))
	q := chconn.Query{
		Text:     "SELECT * FROM numbers(10)",
		Settings: []chconn.Setting{{Name: "max_threads", Value: "7", Optional: true}},
	}
	if progress, err := conn.Exec(t.Context(), q); err != nil || progress.ResultRows != 10 {
		t.Errorf("got %+v, %v", progress, err)
	}
	q.Settings[0].Optional = false
	if _, err := conn.Exec(t.Context(), q); cherr.CodeOf(err) != cherr.Readonly {
		t.Errorf("a required setting: got %v", err)
	}
}

func TestSettings(t *testing.T) {
	pool := newPool(t, node.DSN()+"?max_block_size=77")
	for _, c := range []struct {
		setting chconn.Setting
		want    cherr.Code
	}{
		{chconn.Setting{Name: "absent", Value: "1", Optional: true}, 0},
		{chconn.Setting{Name: "absent", Value: "1"}, cherr.UnknownSetting},
		{chconn.Setting{Name: "param_x", Value: "1"}, cherr.UnknownSetting},
		{chconn.Setting{Name: "profile", Value: "default"}, cherr.UnknownSetting},
		{chconn.Setting{Value: "1"}, cherr.UnknownSetting},
		{chconn.Setting{Name: "max_threads", Value: "x"}, cherr.CannotParseInputAssertionFailed},
		{chconn.Setting{Name: "output_format_native_encode_types_in_binary_format", Value: "1"}, 0},
		{chconn.Setting{Name: "send_logs_level", Value: "trace"}, 0},
	} {
		_, err := pool.Exec(t.Context(), chconn.Query{Text: "SELECT 1", Settings: []chconn.Setting{c.setting}})
		if cherr.CodeOf(err) != c.want || c.want == 0 && err != nil {
			t.Errorf("%+v: got %v, want code %d", c.setting, err, c.want)
		}
		// The server hangs up after some of them, which the next query must not feel.
		wantTexts(t, pool, chconn.Query{Text: "SELECT toString(getSetting('max_block_size'))"}, "77")
	}
}

func TestInsertThatWaitsForDataFails(t *testing.T) {
	pool := newPool(t, node.DSN())
	node.Query(t, "CREATE OR REPLACE TABLE waits (x Int32) ENGINE = Memory")
	for _, text := range []string{
		"INSERT INTO waits VALUES", "INSERT INTO waits FORMAT CSV",
		"INSERT INTO waits SELECT * FROM input('x Int32') FORMAT CSV",
	} {
		for _, defaults := range []string{"0", "1"} {
			q := chconn.Query{
				Text:     text,
				Settings: []chconn.Setting{{Name: "input_format_defaults_for_omitted_fields", Value: defaults}},
			}
			if _, err := pool.Exec(t.Context(), q); cherr.CodeOf(err) != cherr.NotImplemented {
				t.Errorf("%s: got %v", text, err)
			}
		}
	}
	for _, text := range []string{
		"INSERT INTO waits VALUES (1), (2)", "INSERT INTO waits FORMAT CSV 3\n4", "INSERT INTO waits SELECT 5",
	} {
		if _, err := pool.Exec(t.Context(), chconn.Query{Text: text}); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	wantTexts(t, pool, chconn.Query{Text: "SELECT toString(sum(x)) FROM waits"}, "15")
}

func TestParametersAndExternalTablesArriveUnchanged(t *testing.T) {
	values := []string{"", "it's", `\N`, "a\tb\nc\r\\", "\x00\xff", strings.Repeat("long", 100_000)}
	for _, options := range []string{"", "?compress=lz4"} {
		pool := newPool(t, node.DSN()+options)
		for _, value := range values {
			wantTexts(t, pool, chconn.Query{
				Text: "SELECT {v:String}", Params: []chconn.Param{chconn.StringParam("v", value)},
			}, value)
		}
		table := chconn.Table{Name: "given", Blocks: func(send func(*chblock.Block) error) error {
			return errors.Join(send(stringBlock(t, values[:2]...)), send(stringBlock(t, values[2:]...)))
		}}
		wantTexts(t, pool, chconn.Query{
			Text: "SELECT s FROM given ORDER BY s", External: []chconn.Table{table},
		}, slices.Sorted(slices.Values(values))...)
		table.Blocks = func(send func(*chblock.Block) error) error {
			return errors.Join(send(stringBlock(t, "a")), io.ErrNoProgress)
		}
		if _, err := pool.Exec(t.Context(), chconn.Query{
			Text: "SELECT s FROM given", External: []chconn.Table{table},
		}); !errors.Is(err, io.ErrNoProgress) {
			t.Errorf("a table that breaks off: got %v", err)
		}
		table.Blocks = func(send func(*chblock.Block) error) error { return send(stringBlock(t)) }
		wantTexts(t, pool, chconn.Query{Text: "SELECT s FROM given", External: []chconn.Table{table}})
	}
}

func TestTotalsAndExtremesAreNotRows(t *testing.T) {
	text := "SELECT toString(number) AS n, " +
		"count() FROM numbers(2) GROUP BY n WITH TOTALS ORDER BY n SETTINGS extremes = 1"
	wantTexts(t, connect(t, node.DSN()), chconn.Query{Text: text}, "0", "1")
}

func TestInsertStream(t *testing.T) {
	pool := newPool(t, node.DSN())
	node.Query(t, "CREATE OR REPLACE TABLE streamed (s String, CONSTRAINT good CHECK s != 'bad') ENGINE = Memory")
	write := func(finish bool, values ...string) error {
		insert, err := pool.Insert(t.Context(), chconn.Query{Text: "INSERT INTO streamed VALUES"})
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, value := range values {
			if err := insert.Write(t.Context(), stringBlock(t, value)); err != nil {
				return err
			}
		}
		if !finish {
			return nil
		}
		return insert.Finish(t.Context())
	}
	if err := write(true, "bad"); cherr.CodeOf(err) != cherr.ViolatedConstraint {
		t.Errorf("got %v", err)
	}
	if err := errors.Join(write(false, "abandoned"), write(true, "a", "b")); err != nil {
		t.Fatal(err)
	}
	wantTexts(t, pool, chconn.Query{Text: "SELECT s FROM streamed ORDER BY s"}, "a", "b")
}

func TestCancellingStopsTheQueryAndKeepsTheSession(t *testing.T) {
	conn, reason := connect(t, node.DSN()), errors.New("enough")
	if _, err := conn.Exec(t.Context(), chconn.Query{
		Text: "CREATE TEMPORARY TABLE kept AS SELECT 'here' AS s",
	}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	ended := make(chan error)
	go func() {
		_, err := conn.Exec(ctx, chconn.Query{ID: "by-context", Text: endless})
		ended <- err
	}()
	awaitRunning(t, "by-context", "1")
	cancel(reason)
	if err := <-ended; !errors.Is(err, reason) {
		t.Errorf("got %v", err)
	}
	awaitRunning(t, "by-context", "0")

	stream, err := conn.Query(t.Context(), chconn.Query{ID: "by-close", Text: "SELECT number FROM system.numbers"})
	if err != nil {
		t.Fatal(err)
	}
	stream.Close()
	awaitRunning(t, "by-close", "0")
	wantTexts(t, conn, chconn.Query{Text: "SELECT s FROM kept"}, "here")
}

func TestSessionStateNeverReachesTheNextUser(t *testing.T) {
	pool := newPool(t, node.DSN())
	for _, text := range []string{"SET max_block_size = 5", "USE system", "CREATE TEMPORARY TABLE left (x Int8)"} {
		if _, err := pool.Exec(t.Context(), chconn.Query{Text: text}); err != nil {
			t.Fatal(err)
		}
		state := "SELECT concat(toString(getSetting('max_block_size') = 5), " +
			"currentDatabase(), toString(count())) FROM system.tables WHERE is_temporary"
		wantTexts(t, pool, chconn.Query{Text: state}, "0default0")
	}
}

func TestPoolKeepsAConnectionForEachDatabaseAndPurpose(t *testing.T) {
	pool := newPool(t, node.DSN())
	for i := range 12 {
		q := chconn.Query{
			ID: fmt.Sprint("kept-", i), Text: "SELECT 1",
			Database: []string{"", "system"}[i%2], Purpose: chconn.Purpose(i % 3),
		}
		if _, err := pool.Exec(t.Context(), q); err != nil {
			t.Fatal(err)
		}
	}
	node.Query(t, "SYSTEM FLUSH LOGS")
	if got := node.Query(t, "SELECT uniqExact(port), uniqExact(current_database, "+
		"client_name) FROM system.query_log WHERE query_id LIKE 'kept-%'"); got != "6\t6" {
		t.Errorf("got %q", got)
	}
	if _, err := pool.Get(t.Context(), "absent", chconn.Job); cherr.CodeOf(err) != cherr.UnknownDatabase {
		t.Errorf("got %v", err)
	}
}

func TestFailuresSayWhetherTheQueryWasSent(t *testing.T) {
	doomed := testnode.Start(t, testnode.Options{})
	pool, one := newPool(t, doomed.DSN()), chconn.Query{Text: "SELECT 'one'"}
	wantTexts(t, pool, one, "one")
	doomed.Restart(t)
	wantTexts(t, pool, one, "one")

	frozen, err := pool.Get(t.Context(), "", chconn.Internal)
	if err != nil {
		t.Fatal(err)
	}
	stream, err := pool.Query(t.Context(), chconn.Query{Text: endless})
	if err != nil {
		t.Fatal(err)
	}
	doomed.Freeze(t)
	reason := errors.New("no answer")
	time.AfterFunc(20*time.Millisecond, func() { frozen.Interrupt(reason) })
	if _, err := frozen.Exec(t.Context(), chconn.Query{Text: endless}); !errors.Is(err, reason) {
		t.Errorf("frozen: got %v", err)
	}
	frozen.Release()

	doomed.Kill()
	if _, err := stream.Next(t.Context()); !chconn.Unanswered(err) || errors.Is(err, io.EOF) {
		t.Errorf("killed: got %v", err)
	}
	if _, err := pool.Exec(t.Context(), one); !chconn.NotSent(err) {
		t.Errorf("down: got %v", err)
	}
}

func TestExecDoesNotAllocate(t *testing.T) {
	conn, q := connect(t, node.DSN()), chconn.Query{
		ID: "steady", Text: "SELECT 1", Settings: []chconn.Setting{{Name: "max_threads", Value: "1"}},
	}
	allocations := testing.AllocsPerRun(50, func() {
		if _, err := conn.Exec(t.Context(), q); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkExec(b *testing.B) {
	pool := newPool(b, node.DSN())
	b.ReportAllocs()
	for b.Loop() {
		if _, err := pool.Exec(b.Context(), chconn.Query{Text: "SELECT 1"}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAnyReplyCanFollowManyAlike(t *testing.T) {
	for text, want := range map[string]cherr.Code{
		"DROP TABLE IF EXISTS absent": 0, "SELECT sleep(0.05)": 0, "SELECT 1 AS a_longer_name": 0,
		"SELECT absent": cherr.UnknownIdentifier, endless: cherr.TimeoutExceeded,
	} {
		conn := connect(t, node.DSN())
		for range 40 {
			if _, err := conn.Exec(t.Context(), chconn.Query{Text: "SELECT 1"}); err != nil {
				t.Fatal(err)
			}
		}
		if text == endless {
			time.AfterFunc(time.Millisecond, func() { conn.Interrupt(cherr.Errorf(want, "enough")) })
		}
		if _, err := conn.Exec(t.Context(), chconn.Query{Text: text}); cherr.CodeOf(err) != want ||
			want == 0 && err != nil {
			t.Errorf("%s: got %v", text, err)
		}
		if text != endless {
			wantTexts(t, conn, chconn.Query{Text: "SELECT 'a'"}, "a")
		}
	}
}
