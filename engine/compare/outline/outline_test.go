package outline

import (
	"fmt"
	"strings"
	"testing"
)

func TestSortKeys(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT a, b FROM t": "[]",
		"SELECT a, b FROM t ORDER BY b DESC NULLS FIRST, 1 LIMIT 1":        "[1 0]",
		"SELECT x AS a, sum(y) b FROM t ORDER BY sum(y), x, z":             "[1 0 -1]",
		"SELECT *, f(x) FROM t ORDER BY f(x) FORMAT JSON":                  "[1]",
		"SELECT a, offset AS b FROM t ORDER BY offset DESC OFFSET 1":       "[1]",
		"SELECT a, max(b) OVER (ORDER BY a) FROM t":                        "[]",
		"SELECT a, b FROM t UNION ALL SELECT a, b FROM u ORDER BY a":       "[]",
		"SELECT * EXCEPT (c) FROM t ORDER BY ALL SETTINGS x = 1;":          "[0 1]",
		"WITH w AS (SELECT * FROM t ORDER BY b, c) SELECT * FROM w":        "[1]",
		"SELECT * FROM (SELECT * FROM t ORDER BY b) x JOIN u ON x.a = u.a": "[]",
	} {
		if got := fmt.Sprint(Parse(query).SortKeys([]string{"a", "b"})); got != want {
			t.Errorf("%s: %s, want %s", query, got, want)
		}
	}
}

func FuzzOutline(f *testing.F) {
	for _, seed := range []string{
		"WITH w AS (SELECT any(x) y FROM t ORDER BY 1 LIMIT 1 BY y LIMIT 1, " +
			"2) SELECT DISTINCT ON (y) TOP 1 * FROM w FORMAT X",
		"SELECT topK(2)(DISTINCT a), " +
			"lag(a) OVER w FROM t ANY JOIN u GROUP BY a HAVING b WINDOW w AS (ROWS 1) ORDER BY z",
		"(SELECT 1 LIMIT 1) UNION SELECT groupUniqArray(CASE WHEN a THEN (SELECT 2) END) SETTINGS a = 1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		q := Parse(text)
		keys, choices := q.SortKeys([]string{"a", "b"}), q.Choices()
		if len(choices.Fixed(2)) > 0 && (choices.InRows() || len(keys) > 0) {
			choices.Universe(keys, choices.Offset())
		}
		choices.Candidates()
		settled := choices.Settled(Least)
		if !choices.InValues() && !strings.Contains(settled, string(Least)) && settled != q.WithoutFormat() {
			t.Errorf("a query with nothing to settle became %s", settled)
		}
	})
}
