package source

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/clickrunner/clickrunner/internal/spool"
)

func newTape(t *testing.T) *Tape {
	tape := NewTape(spool.New("", 1<<30))
	t.Cleanup(tape.Close)
	return tape
}

// played lists a tape's entries a line each, and then what it skipped.
func played(t *testing.T, tape *Tape) string {
	t.Helper()
	var lines []string
	for entry, err := range tape.Play() {
		if err != nil {
			t.Fatal(err)
		}
		line := entry.Query
		if entry.Database != "" {
			line += " @" + entry.Database
		}
		for _, setting := range entry.Settings {
			line += " " + setting.Name + "=" + setting.Value
		}
		if !entry.Time.IsZero() {
			line += " +" + entry.Time.Sub(tape.First).String()
		}
		lines = append(lines, line)
	}
	if len(tape.Skipped) > 0 {
		lines = append(lines, fmt.Sprint(tape.Skipped))
	}
	return strings.Join(lines, "\n")
}

func readText(t *testing.T, name, content string, filter Filter) string {
	t.Helper()
	tape := newTape(t)
	if err := ReadFile(name, strings.NewReader(content), filter, tape); err != nil {
		return err.Error()
	}
	return played(t, tape)
}

func TestScripts(t *testing.T) {
	for _, c := range []struct{ script, want string }{
		{"-- a; comment\nSELECT ';' /* ; */;;\n\nselect 'it\\'s;'\n# end", "SELECT ';'\nselect 'it\\'s;'"},
		{"SELECT 1\nSELECT 2\r\nWITH 3 AS x\nSELECT x\nUNION ALL\nSELECT (\nSELECT 4) GROUP BY 1\nWITH TOTALS LIMIT 1",
			"SELECT 1\nSELECT 2\nWITH 3 AS x\nSELECT x\nUNION " +
				"ALL\nSELECT (\nSELECT 4) GROUP BY 1\nWITH TOTALS LIMIT 1"},
		{"SELECT a,\n  query,\n  b FROM t", "SELECT a,\n  query,\n  b FROM t"},
		{
			"SELECT 0; USE `a b`; SET x = 1, y = 'z'; SELECT 1; SET x = -2; SELECT 2",
			"SELECT 0\nSELECT 1 @a b x=1 y=z\nSELECT 2 @a b y=z x=-2",
		},
		{"INSERT INTO t FORMAT CSV\nit's;1\n\nINSERT INTO t\nSELECT 1; INSERT INTO t VALUES",
			"INSERT INTO t FORMAT CSV\nit's;1\nINSERT INTO t\nSELECT 1\nmap[an INSERT without its data:1]"},
		{"CREATE TEMPORARY TABLE IF NOT EXISTS x (a UInt8); SELECT * FROM x; SELECT x FROM y; BEGIN",
			"SELECT x FROM y\nmap[changes only its session:1 uses a temporary table:2]"},
		{
			"SELECT 1;\n\nSELECT 'open;\nSELECT 2;",
			"q.sql: line 3: a string, name or comment in this statement never ends",
		},
		{"Monday's\n", "q.sql: line 1: a string, name or comment in this statement never ends"},
		{"\nMy queries\nSELECT 1;", `q.sql: line 2: no statement starts with "My": put -- before a comment`},
		{
			"SET param_n = 3, param_s = 'it\\'s', param_a = [1, 2], param_t = 'a b'; " +
				"SELECT {n:UInt8}, {s: String}, '{n:UInt8}', {a:Array(UInt8)}, {other:UInt8} FROM {t:Identifier}",
			"SELECT CAST('3', 'UInt8'), CAST('it\\'s', 'String'), '{n:UInt8}', CAST('[1, 2]', 'Array(UInt8)'), " +
				"{other:UInt8} FROM `a b`",
		},
		{
			"SHOW TABLES\nSELECT 1;\n-- it's\nINSERT INTO t FORMAT Native\nDESCRIBE t\n",
			"SHOW TABLES\nSELECT 1\nDESCRIBE t\nmap[an INSERT without its data:1]",
		},
		{"EXPLAIN PLAN\nSELECT 1", "EXPLAIN PLAN\nSELECT 1"},
		{"ALTER TABLE t\nDROP COLUMN c", "ALTER TABLE t\nDROP COLUMN c"},
		{"SELECT a FROM t ORDER BY a\nDESC LIMIT 1", "SELECT a FROM t ORDER BY a\nDESC LIMIT 1"},
		{"SELECT 'a\\nb'\nSELECT 2", "SELECT 'a\\nb'\nSELECT 2"},
		{"SET x;", "q.sql: line 1: expected SET name = value"},
		{" \n", "q.sql: the file is empty"},
	} {
		if got := readText(t, "q.sql", c.script, Filter{Writes: true}); got != c.want {
			t.Errorf("%s\ngives\n%s\nwant\n%s", c.script, got, c.want)
		}
	}
}

func TestScriptLargerThanAChunk(t *testing.T) {
	long := "SELECT '" + strings.Repeat(";", 2*scriptChunk) + "'"
	script := strings.Repeat("SELECT 'a;b' /* ; */;\n", 60_000) + long + ";DROP TABLE t"
	want := strings.Repeat("SELECT 'a;b'\n", 60_000) + long + "\nmap[not a read:1]"
	if got := readText(t, "-", script, Filter{}); got != want {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

func TestExportsAsPeopleSaveThem(t *testing.T) {
	const clean = "event_time,database,query\n2026-01-31 10:00:02,b,\"SELECT 'é', " +
		"\"\"x\"\"\"\n2026-01-31 10:00:00,a,SELECT 1\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, clean)
	zipper.Close()
	packer, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"log.csv.zst": string(packer.EncodeAll([]byte(clean), nil)), "piped": zipped.String(),
		"clean.csv": clean, "utf16.csv": utf16, "log.csv.gz": zipped.String(), "-": clean,
		"windows.CSV": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"titled.csv":  "Show of queries,,\n\n" + clean + ",,\n\n",
		"excel.csv": "Event Time;Database;QUERY;\n31.01.2026 10:00:02;b;\"SELECT 'é', " +
			"\"\"x\"\"\";\n31.01.2026 10:00;a;SELECT 1;",
		"was-tsv.csv": strings.ReplaceAll(clean, "'", `\'`),
		"sorted.json": `{"rows": 2, "data": [{"query": "SELECT 'é', ` +
			`\"x\"", "database": "b", "event_time": 1769853602}, ` +
			`{"query": "SELECT 1", "database": "a", "event_time": 1769853600}]}`,
		"zones.tsv": "query\tevent_time\tdatabase\nSELECT \\'é', " +
			"\"x\"\t2026-01-31T12:00:02+02:00\tb\nSELECT 1\t1769853600000\ta\n",
		"array.json": `[{"Query": "SELECT 'é', \"x\"", "database": "b", "event_time": 1769853602}, ` +
			`{"query": "SELECT 1", "database": "a", "event_time": 1769853600.0, "settings": null}]`,
	} {
		if got, want := readText(t, name, content, Filter{}), "SELECT 1 @a +0s\nSELECT 'é', \"x\" @b +2s"; got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	for _, c := range []struct {
		content string
		filter  Filter
		want    string
	}{
		{"1,SELECT 1\n", Filter{}, "found neither a SQL statement nor a header with a column named query"},
		{"query,event_time\nSELECT 1,01/02/2026 10:00\n", Filter{}, `line 2: cannot read the time "01/02/2026 10:00"`},
		{"title\nquery,user\nSELECT 1, 2,a\n", Filter{}, "line 3: 3 values under a header of 2 columns"},
		{"query,user\nSELECT 1,a\n\"SELECT 2,a\n", Filter{}, `line 3: extraneous or missing "`},
		{"query,settings\nSELECT 1,max_threads\n", Filter{}, "line 2: the settings are not a map"},
		{
			"query,event_time\nSELECT 1,\nSELECT 2,2026-01-01\n", Filter{},
			"line 3: this row has a time, but those before it have none",
		},
		{`{"meta": [], "data": []}`, Filter{}, "object 1: there is no field named query"},
		{"{\"query\": \"SELECT 1\"}\n{\"query\": \"SEL", Filter{}, "object 2: unexpected EOF"},
		{`[{"query": "SELECT 1"}`, Filter{}, "not one JSON array"},
		{"query\r\"SELECT\n1\"\r", Filter{}, "the lines end in CR alone"},
		{"query\rSELECT 1\r", Filter{}, "the lines end in CR alone"},
		{
			"query,is_initial_query,exception_code\nSELECT 1,0.0,0\nSELECT 2,1.0,60.0\n",
			Filter{}, "map[failed originally:1]",
		},
		{"query,user\nSELECT 1,a\n,b\n,\n", Filter{}, "SELECT 1\nmap[a record with no query:1]"},
		{`{"user": "a"} {"query": null, "user": "b"} {"query": "SELECT 1"}`, Filter{}, "map[a record with no query:2]"},
		{`{"query": ["SELECT 1"]}`, Filter{}, "the field query is not a string"},
		{`{"data": [{"query": "SELECT 1"}], "exception": "Code: 241"}`, Filter{}, "ends in the server's exception"},
		{`{"data": [{"query": "SELECT 1"}`, Filter{}, "unexpected EOF"},
		{"query,type\nSELECT 1,1\n", Filter{}, "every row is of type QueryStart"},
		{"query,query_id\nSELECT 1,a\nSELECT 1,a\n", Filter{}, "line 3: this run of a query is here twice"},
		{"\xfd7zXZ\x00", Filter{}, "packed with xz"},
		{"PAR1\x00\x01", Filter{}, "not UTF-8 text"},
		{"query\nSELECT 1\n", Filter{Users: []string{"a"}}, "no user to choose queries by"},
		{"SELECT 1", Filter{Since: time.Unix(1, 0)}, "no event_time to choose queries by"},
	} {
		if got := readText(t, "log", c.content, c.filter); !strings.Contains(got, c.want) {
			t.Errorf("%q gives %q, want %q", c.content, got, c.want)
		}
	}
}

func TestTimesOfAnotherZone(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	// The clocks went forward between the last two, which are two seconds apart.
	const rows = "SELECT 1,2026-03-08 01:00:00%s\nSELECT " +
		"2,2026-03-08 01:59:59%[1]s\nSELECT 3,2026-03-08 03:00:01%[1]s\n"
	const header, want = "query,event_time\n", "SELECT 2 +0s\nSELECT 3 +2s"
	filter := Filter{Since: time.Date(2026, 3, 8, 6, 30, 0, 0, time.UTC), Instants: true}
	if got := readText(t, "log", header+fmt.Sprintf(rows, ""), filter); !strings.Contains(got, "add --time-zone") {
		t.Errorf("without a zone: %s", got)
	}
	told := filter
	told.Zone = newYork
	for content, filter := range map[string]Filter{
		header + fmt.Sprintf(rows, ""):                                           told,
		header + fmt.Sprintf(rows, " America/New_York"):                          filter,
		header + "String,DateTime('America/New_York')\n" + fmt.Sprintf(rows, ""): filter,
	} {
		if got := readText(t, "log", content, filter); got != want {
			t.Errorf("%s gives\n%s", content, got)
		}
	}
}

func TestTapeSortsMoreThanFitsInMemory(t *testing.T) {
	tape, random := newTape(t), rand.New(rand.NewPCG(1, 2))
	const n = 20_000
	for i := range n {
		entry := Entry{Query: fmt.Sprintf("%0400d", i), Time: time.Unix(random.Int64N(1000), 0)}
		if err := tape.add(&entry); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 {
		var last Entry
		count := 0
		for entry, err := range tape.Play() {
			if err != nil || entry.Time.Before(last.Time) || entry.Time.Equal(last.Time) && entry.Query <= last.Query {
				t.Fatalf("entry %d is out of order (%v)", count, err)
			}
			last, count = *entry, count+1
		}
		if count != n || len(tape.runEnds) < 3 {
			t.Errorf("%d entries in %d runs", count, len(tape.runEnds))
		}
	}
}

func FuzzReadFile(f *testing.F) {
	for _, seed := range []string{
		"SET a = 1; SELECT 1\nSELECT 2", "INSERT INTO t FORMAT CSV\n1\n\nUSE x",
		"query\tSettings\nSELECT \\'a\\'\t{'a':'b'}",
		`{"meta": [{"name": "query"}], "data": [["SELECT 1"]]}`,
		"SET param_a = [1]; SELECT {a:T}", "\\nSELECT \\'a\\'\n",
		`[{"query": "SELECT 1", "settings": {"a": 1}, "event_time": "2026-01-01"}]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		tape := newTape(t)
		if ReadFile("-", strings.NewReader(content), Filter{Writes: true}, tape) != nil {
			return
		}
		var count int64
		for entry, err := range tape.Play() {
			count++
			if err != nil || strings.TrimSpace(entry.Query) == "" {
				t.Fatalf("entry %d is empty (%v)", count, err)
			}
		}
		if count != tape.Len {
			t.Errorf("played %d of %d", count, tape.Len)
		}
	})
}

func TestNormalizedQueriesStandOneToALine(t *testing.T) {
	tape := newTape(t)
	const queries = "SHOW TABLES\nSELECT ?\nSELECT a FROM t LIMIT ?"
	if err := ReadFile("accepted.tsv", strings.NewReader(queries), Filter{}, tape); err != nil || tape.Len != 3 {
		t.Errorf("got %d queries, %v", tape.Len, err)
	}
}
