package translate

import (
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

func useOf(t *testing.T, text string) (*TableUse, scan.Reference) {
	t.Helper()
	use, err := NewTableUse(text)
	if err != nil {
		t.Fatal(err)
	}
	return use, scan.Reads(text, sqllex.ClickHouse)[0]
}

func TestReplaceKeepsTheMeaning(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT system.log.a FROM system.log":        "SELECT log.a FROM (X) AS `log`",
		"SELECT 1 FROM system.log l PREWHERE a OR b": "SELECT 1 FROM (X) l WHERE a OR b",
		"SELECT 1 FROM system.log PREWHERE a OR b WHERE settings['x'] ORDER BY c": "SELECT 1 FROM (X) " +
			"AS `log` WHERE ( a OR b ) AND ( settings['x']) ORDER BY c",
		"SELECT (SELECT 1 FROM system.log AS l ARRAY JOIN x " +
			"PREWHERE a WHERE b)": "SELECT (SELECT 1 FROM (X) AS l ARRAY JOIN x WHERE ( a ) AND ( b))",
		"DESCRIBE system.log": "DESCRIBE (X)",
	} {
		use, reference := useOf(t, text)
		use.Replace(reference, "(X)")
		if use.Text() != want {
			t.Errorf("%s:\n got %s\nwant %s", text, use.Text(), want)
		}
	}
}

func TestFiltersAreImpliedByTheQueryAndHarmless(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT 1 FROM t WHERE a = 1 AND f(b) AND NOT user": "(`a` = 1) (NOT `user`)",
		"SELECT 1 FROM t x PREWHERE ((x.a IN (1, " +
			"2)) AND (b = 1 OR b = 2))": "(`a` IN ( 1 , 2 )) (`b` = 1 OR `b` = 2)",
		"SELECT 1 FROM t WHERE a BETWEEN f(1) AND 2 AND b = {p:Int8}":               "(`b` = {p:Int8})",
		"SELECT 1 FROM t WHERE a > now() - INTERVAL 1 HOUR AND b < now() AND b > 1": "(`b` > 1)",
		"SELECT 1 FROM t WHERE a = 1 AND b = 1 OR f(a)":                             "",
		"SELECT 1 FROM t WHERE a = 1 AND b ? 0 : 1":                                 "",
		"SELECT b + 1 AS a, f(a) b FROM t WHERE a = 1 AND b = 1 AND t.a = 2":        "(`a` = 2)",
		"SELECT 1 FROM t LEFT JOIN u USING a WHERE b = 1":                           "",
		"SELECT 1 FROM t WHERE a IN b AND a IN (b) AND a = (SELECT 1 FROM u)":       "",
		"SELECT 1 FROM t WHERE user() = 'x' AND a = {p:Identifier} AND u.a = 1":     "",
	} {
		use, reference := useOf(t, text)
		filters := use.Filters(reference, func(name string) bool {
			return slices.Contains([]string{"a", "b", "user"}, name)
		})
		if got := strings.Join(filters, " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestRowLimitAndColumns(t *testing.T) {
	for text, want := range map[string]struct {
		limit  int
		readsB bool
	}{
		"SELECT * FROM t LIMIT 3":               {3, true},
		"SELECT x.a AS c FROM t AS x LIMIT 3":   {3, false},
		"SELECT count(*) FROM t LIMIT 3":        {0, false},
		"SELECT DISTINCT b FROM t LIMIT 3":      {0, true},
		"SELECT a FROM t LIMIT 3 BY a":          {0, false},
		"SELECT a FROM t LIMIT 3, 4":            {0, false},
		"SELECT * APPLY max FROM t LIMIT 3":     {0, true},
		"SELECT a FROM t ORDER BY `b` LIMIT 30": {0, true},
	} {
		use, reference := useOf(t, text)
		if limit, readsB := use.RowLimit(reference), use.MayRead("b"); limit != want.limit || readsB != want.readsB {
			t.Errorf("%s: got %d, %v", text, limit, readsB)
		}
	}
}
