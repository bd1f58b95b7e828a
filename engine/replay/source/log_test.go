package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// traffic is a node, and a way to send it queries over one connection.
type traffic struct {
	*testnode.Node
	t    *testing.T
	pool *chconn.Pool
}

func newTraffic(t *testing.T) *traffic {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	node.Query(t, "CREATE DATABASE shop")
	endpoint, err := chconn.ParseDSN(node.DSN())
	if err != nil {
		t.Fatal(err)
	}
	pool := chconn.NewPool(endpoint)
	t.Cleanup(pool.Close)
	return &traffic{node, t, pool}
}

func (tr *traffic) send(purpose chconn.Purpose, queries ...string) {
	conn, err := tr.pool.Get(tr.t.Context(), "shop", purpose)
	if err != nil {
		tr.t.Fatal(err)
	}
	defer conn.Close()
	for _, text := range queries {
		query := chconn.Query{Text: text, Settings: []chconn.Setting{{Name: "log_comment", Value: "it's\ta \\"}}}
		if _, err := conn.Exec(tr.t.Context(), query); err != nil && !strings.Contains(text, "nope") {
			tr.t.Fatal(err)
		}
	}
}

// read returns the whole of what is new in the log, and its queries alone.
func (tr *traffic) read(log *Log) (whole, queries string) {
	tape := newTape(tr.t)
	log.Flush(tr.t.Context())
	if err := log.Read(tr.t.Context(), tape); err != nil {
		tr.t.Fatal(err)
	}
	whole = played(tr.t, tape)
	return whole, regexp.MustCompile(` @shop .*`).ReplaceAllString(whole, "")
}

func TestLogAndItsExportsAgree(t *testing.T) {
	tr := newTraffic(t)
	tr.send(chconn.Forwarded,
		"SELECT 'a\\'b\\\\', \"number\"\n\tFROM numbers(1)", "SELECT nope()",
		"CREATE TABLE t (x UInt8) ENGINE = Memory", "INSERT INTO t VALUES (1)",
		"CREATE TEMPORARY TABLE tmp (x UInt8)", "SELECT * FROM tmp",
		"SELECT '"+strings.Repeat("x", 120_000)+"'",
		"SELECT encrypt('aes-128-ecb', 'a', '1234567890123456')", "SELECT 2")
	tr.send(chconn.Job, "SELECT 'a job'")
	tr.send(chconn.Internal, "SELECT 'our own'")

	filter := Filter{Databases: []string{"shop"}, Users: []string{testnode.Admin}}
	whole, queries := tr.read(NewLog(tr.pool, "", filter))
	const first = "SELECT 'a\\'b\\\\', \"number\"\n\tFROM numbers(1)\n"
	const unusable = "the log cut its text off:1 the log hid a secret in it:1 uses a temporary table:1]"
	if want := first + "SELECT 2\nmap[failed originally:1 not a read:3 " + unusable; queries != want ||
		!strings.Contains(whole, "log_comment=it's\ta \\ ") {
		t.Errorf("got\n%s\nwant\n%s", whole, want)
	}
	for _, format := range []string{
		"CSVWithNames", "CSVWithNamesAndTypes", "TSVWithNames", "TSVWithNamesAndTypes", "JSONEachRow",
		"JSON", "JSONCompact", "JSONStrings", "JSONCompactEachRowWithNamesAndTypes",
	} {
		export := tr.Query(t,
			"SELECT * REPLACE (mapSort(Settings) AS Settings) FROM system.query_log ORDER BY rand() FORMAT "+format)
		if got := readText(t, "export", export, filter); sortedWords(got) != sortedWords(whole) {
			t.Errorf("%s gives\n%s\nwant\n%s", format, got, whole)
		}
	}

	// Older servers' columns, and other columns that tell the same.
	const rest = ", current_database, user, client_name, databases, query FROM system.query_log"
	for _, columns := range []string{
		"toInt8(type) AS type, mapKeys(Settings) AS `Settings.Names`, mapValues(Settings) AS `Settings.Values`, " +
			"exception, query_start_time_microseconds, query_id, initial_query_id" + rest,
		"Settings, exception, query_start_time_microseconds, is_initial_query" + rest + " WHERE type != 'QueryStart'",
	} {
		for _, format := range []string{"CSVWithNames", "TSVWithNames", "JSONEachRow"} {
			got := readText(t, "export", tr.Query(t, "SELECT "+columns+" FORMAT "+format), filter)
			if sortedWords(got) != sortedWords(whole) {
				t.Errorf("%s as %s gives\n%s\nwant\n%s", columns, format, got, whole)
			}
		}
	}
	export := tr.Query(t, "SELECT query_start_time_microseconds"+rest+" FORMAT CSVWithNames")
	if got := readText(t, "export", export, filter); !strings.Contains(got, "export the column type too") {
		t.Errorf("starts and ends without their type give\n%.500s", got)
	}

	filter.Writes, filter.Failures = true, true
	want := first + "SELECT nope()\nCREATE TABLE t (x UInt8) ENGINE = Memory\nSELECT 2\n" +
		"map[an INSERT without its data:1 changes only its session:1 " + unusable
	if _, queries = tr.read(NewLog(tr.pool, "", filter)); queries != want {
		t.Errorf("with writes and failures:\n%s\nwant\n%s", queries, want)
	}
}

func TestInputOfClickHouseBenchmark(t *testing.T) {
	tr := newTraffic(t)
	queries := []string{
		"\n  SELECT 1", "-- a comment\nSELECT 'a\\'b\\\\', \"number\"\n\tFROM numbers(1)", "SHOW TABLES",
		"SELECT dummy AS query, 2 FROM system.one;", "EXPLAIN SELECT 1",
	}
	// Only the end of the file shows that it has escapes.
	for _, queries := range [][]string{
		queries, append(slices.Repeat([]string{"SELECT 1", "SHOW TABLES"}, 5000), queries[1]),
	} {
		export := tr.Query(t, "SELECT arrayJoin(["+sqllex.QuoteStrings(queries)+"]) FORMAT TSV")
		for _, name := range []string{"queries.tsv", "queries.sql", "-"} {
			if got := readText(t, name, export, Filter{}); got != strings.Join(queries, "\n") {
				t.Errorf("%s gives\n%.500s", name, got)
			}
		}
	}
}

func TestRenamedLogsAreReadWithTheColumnsThatTheyHave(t *testing.T) {
	tr := newTraffic(t)
	tr.send(chconn.Forwarded, "SELECT 'before'")
	tr.Query(t, "SYSTEM FLUSH LOGS")
	tr.Query(t, "CREATE TABLE system.query_log_0 ENGINE = Memory AS SELECT type, event_date, event_time, "+
		"query_start_time - 60 AS query_start_time, replace(query, "+
		"'before', 'oldest') AS query, query_id || '0' AS query_id, "+
		"current_database, user, client_name, is_initial_query, exception, mapKeys(Settings) AS `Settings.Names`, "+
		"mapValues(Settings) AS `Settings.Values` FROM system.query_log")
	tr.Query(t, "RENAME TABLE system.query_log TO system.query_log_1")
	tr.send(chconn.Forwarded, "SELECT 'after'")
	whole, got := tr.read(NewLog(tr.pool, "", Filter{Databases: []string{"shop"}}))
	if got != "SELECT 'oldest'\nSELECT 'before'\nSELECT 'after'" || strings.Count(whole, "log_comment=") != 3 {
		t.Errorf("got\n%s", whole)
	}
}

// sortedWords hides the order of settings.
func sortedWords(text string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(text)), " ")
}

func TestLogWindowSampleAndFollowing(t *testing.T) {
	tr := newTraffic(t)
	shop := []string{"shop"}
	followed := NewLog(tr.pool, "", Filter{Databases: shop})
	var marks []time.Time
	for i := range 3 {
		marks = append(marks, time.Now())
		query := fmt.Sprint("SELECT ", i)
		tr.send(chconn.Forwarded, query)
		if _, got := tr.read(followed); got != query {
			t.Errorf("following gives %q, want %q", got, query)
		}
	}
	if _, got := tr.read(NewLog(tr.pool, "", Filter{
		Databases: shop, Since: marks[1], Until: marks[2],
	})); got != "SELECT 1" {
		t.Errorf("the window gives %q", got)
	}
	if _, got := tr.read(NewLog(tr.pool, "", Filter{Users: []string{"it's nobody"}})); got != "" {
		t.Errorf("another user gives %q", got)
	}
	tr.send(chconn.Forwarded, slices.Repeat([]string{"SELECT 9"}, 200)...)
	_, got := tr.read(NewLog(tr.pool, "", Filter{Databases: shop, Sample: 0.25}))
	if n := strings.Count(got, "SELECT"); n < 15 || n > 95 {
		t.Errorf("a quarter of 203 is %d", n)
	}
}
