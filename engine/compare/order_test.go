package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// The table t has the same rows in the databases old and moved, stored in opposite orders. In
// edited, it is stored as in moved, and the values of the rows at both ends are changed.
func startStores(t *testing.T) func(database string, settings ...string) compare.Server {
	node, pool := startPool(t)
	for database, rows := range map[string]string{
		"old":    "number AS id, id * 10 AS v FROM numbers(300)",
		"moved":  "toUInt64(299 - number) AS id, id * 10 AS v FROM numbers(300)",
		"edited": "toUInt64(299 - number) AS id, id * 10 + (id < 20 OR id >= 280) AS v FROM numbers(300)",
	} {
		node.Query(t, "CREATE DATABASE "+database)
		node.Query(t, "CREATE TABLE "+database+".t ENGINE = MergeTree ORDER BY () AS "+
			"SELECT id, id % 3 AS k, v, toString(v) AS s, v / 7 AS f FROM (SELECT "+rows+")")
	}
	return func(database string, settings ...string) compare.Server {
		server := compare.Server{Side: compare.OnPool(pool, database)}
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			server.Settings = append(server.Settings, chconn.Setting{Name: name, Value: value})
		}
		return server
	}
}

func TestOrderOfStorageIsExcusedButNoChangeInValues(t *testing.T) {
	t.Parallel()
	server := startStores(t)
	for want, queries := range map[compare.Verdict][]string{
		compare.Same: {
			"SELECT * FROM t", "SELECT k, v FROM t ORDER BY k", "SELECT v FROM t ORDER BY k DESC",
			"SELECT f FROM t ORDER BY k, intDiv(id, 100)", "SELECT k AS key, v FROM t ORDER BY 1",
			"SELECT * FROM t ORDER BY id LIMIT 5", "SELECT * FROM (SELECT k, v FROM t ORDER BY k)",
			"SELECT k, sum(f) x FROM t GROUP BY k WITH TOTALS ORDER BY x SETTINGS extremes = 1",
			"SELECT groupArray(v) FROM (SELECT v FROM t ORDER BY id)", "SELECT argMax(v, id) FROM t",
			"SELECT * FROM t ORDER BY ALL",
		},
		compare.OrderDependent: {
			"SELECT * FROM t LIMIT 3", "SELECT f FROM t LIMIT 2, 3;", "SELECT TOP 3 v, v FROM t",
			"SELECT v FROM t LIMIT 150 FORMAT JSONEachRow SETTINGS max_threads = 1",
			"SELECT k, v FROM t ORDER BY k LIMIT 5", "SELECT v FROM t ORDER BY k DESC LIMIT 10 OFFSET 95",
			"(SELECT v FROM t ORDER BY k OFFSET 1 ROW FETCH FIRST 2 ROWS ONLY)", "SELECT DISTINCT s FROM t LIMIT 2",
			"SELECT any(v) FROM t", "SELECT k, any(v) AS v, count() FROM t GROUP BY k ORDER BY k",
			"SELECT k, anyLast(s) x, length(x), sum(f) FROM t GROUP BY 1 WITH TOTALS",
			"SELECT anyIf(v, k = 1) + 1 FROM t",
			"SELECT k, groupArray(v) FROM t GROUP BY k", "SELECT groupArray(3)(v), groupArray(DISTINCT s) FROM t",
			"SELECT arrayStringConcat(groupArray(s), ',') FROM t", "SELECT argMin(v, toString(k)) FROM t",
			"SELECT k, any(v) a FROM t GROUP BY k HAVING a > 5 ORDER BY a LIMIT 2",
			"SELECT k, any(v) FROM t GROUP BY k ORDER BY k LIMIT 2",
			"SELECT k, v FROM t LIMIT 1 BY k", "SELECT k, v FROM t ORDER BY k LIMIT 2 BY k LIMIT 5",
			"SELECT DISTINCT ON (k) k, v FROM t", "SELECT sum(v) FROM (SELECT * FROM t LIMIT 3)",
			"WITH 2 AS n, some AS (SELECT v * n AS w FROM t LIMIT 3) SELECT max(w) FROM some",
			"SELECT v FROM t LIMIT 1 UNION ALL SELECT 5", "SELECT (SELECT any(v) FROM t) AS one",
			"SELECT groupArray(v) FROM (SELECT v FROM t ORDER BY k)",
			"SELECT * FROM (SELECT k, v FROM t ORDER BY k) LIMIT 3",
			"SELECT v, row_number() OVER (PARTITION BY k) FROM t",
			"SELECT v FROM (SELECT v, row_number() OVER w AS n FROM t WINDOW w AS (ORDER BY k)) WHERE n = 1",
			"SELECT number, v FROM numbers(3) n ANY LEFT JOIN t ON n.number = t.k",
		},
	} {
		for _, query := range queries {
			for database, want := range map[string]compare.Verdict{"moved": want, "edited": compare.Different} {
				out := compare.Run(t.Context(), compare.Pair{
					Baseline: server("old"), Target: server(database), Text: query,
				})
				if out.Verdict != want || strings.Contains(out.Reason, "tested whether") {
					t.Errorf("%s: %s\nis %s, want %s: %.300s %v", database,
						query, out.Verdict, want, out.Detail(), out.Target.Err)
				}
			}
		}
	}
}

func TestWhatAClientWouldSee(t *testing.T) {
	t.Parallel()
	server := startStores(t)
	const (
		// Under the setting, the target sorts the other way.
		way, reversed = " * if(getSetting('max_block_size') = 777, -1, 1)", "max_block_size=777"
		quoted        = "output_format_json_quote_64bit_integers=1"
		order, format = "different: the order of the rows differs", "different: the values are equal, but not as FORMAT"
	)
	for _, c := range []struct{ query, setting, want string }{
		{
			"SELECT id FROM t WHERE id < 2 ORDER BY id" + way, reversed,
			order + " from row 1 on\nbaseline: 0\nbaseline: 1\ntarget: 1",
		},
		{"SELECT f FROM t ORDER BY id" + way, reversed, order},
		{"SELECT id FROM t ORDER BY k, id" + way, reversed, order},
		{
			"SELECT number FROM numbers(5000) ORDER BY if(number < 4998, 0, 9999 + number" + way + "), number",
			reversed, order,
		},
		{"SELECT k, v FROM t ORDER BY 1, 2", "enable_positional_arguments=0", order},
		{"SELECT f FROM t ORDER BY 1", "enable_positional_arguments=0", order},
		{"SELECT * FROM (SELECT v FROM t ORDER BY 1)", "enable_positional_arguments=0", order},
		{"SELECT id FROM t ORDER BY id" + way + " LIMIT 3", reversed, "different: the rows differ"},
		{"SELECT * FROM (SELECT id FROM t ORDER BY id" + way + ") LIMIT 3", reversed, "different: the rows differ"},
		{
			"SELECT groupArray(id) FROM (SELECT id FROM t ORDER BY id" + way + ")",
			reversed, "different: the rows differ",
		},
		{"SELECT any(v), sum(v" + way + ") FROM t", reversed, "different: the rows differ"},
		{"SELECT id FROM t LIMIT 3", "limit=2", "different: the number of rows went from 3 to 2"},
		{
			"SELECT k, count() c FROM t GROUP BY k WITH TOTALS HAVING k > 0", "totals_mode=before_having",
			"different: the totals differ\nbaseline: 0 | 200\ntarget: 0 | 300",
		},
		{
			"SELECT k, count() FROM t GROUP BY k WITH TOTALS HAVING k > 0 LIMIT 9",
			"totals_mode=before_having", "different: the totals",
		},
		{"SELECT id FROM t", "extremes=1", "different: the extremes differ\ntarget: 0\ntarget: 299"},
		{
			"SELECT count() c FROM t FORMAT JSONEachRow", quoted,
			format + " JSONEachRow writes them\nbaseline: '{\"c1\":300}'\ntarget: '{\"c1\":\"300\"}'",
		},
		{"SELECT count() c FROM t", quoted, "same"},
		{"SELECT count() c FROM t FORMAT CSV", quoted, "same"},
		{"SELECT id FROM t LIMIT 1 FORMAT JSONCompact", quoted, format + " JSONCompact writes them\nbaseline: '[0]"},
		{"SELECT id FROM t LIMIT 2 FORMAT JSON", quoted, format},
		{"SELECT id FROM t FORMAT JSON SETTINGS output_format_json_quote_64bit_integers = 0", quoted, "same"},
		{"SELECT *, NULL, toLowCardinality(s), [f] FROM t FORMAT JSONCompact", "", "same"},
		{"SELECT sum(f) FROM t FORMAT XML", "", "same"},
		{"SELECT id FROM t FORMAT Avro", "", "same"},
		{"SHOW TABLES FORMAT CSV", "format_csv_delimiter=;", "same"},
		{"DESCRIBE t FORMAT CSV", "format_csv_delimiter=;", format},
		{
			"SELECT if(number = 4999, NULL, repeat('x', " +
				"1000)) FROM numbers(5000) FORMAT TSV SETTINGS max_block_size = 1000",
			"format_tsv_null_representation=?", format,
		},
		{"SELECT 1 FORMAT Pretty", quoted, "same"},
		{
			"SELECT 1 FORMAT Pretty", "output_format_pretty_row_numbers=0",
			"skipped: FORMAT Pretty cannot be compared here",
		},
		{`SELECT '{"a":1}'::JSON FORMAT JSONEachRow`, quoted, "skipped: FORMAT JSONEachRow cannot be compared here"},
	} {
		target := server("moved", strings.Fields(c.setting)...)
		out := compare.Run(t.Context(), compare.Pair{Baseline: server("old"), Target: target, Text: c.query})
		if got := fmt.Sprint(out.Verdict, ": ", out.Detail()); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s\n%.400s\nwant\n%s\n%v", c.query, got, c.want, out.Target.Err)
		}
	}
}
