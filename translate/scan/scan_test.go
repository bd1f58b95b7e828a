package scan

import (
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

func tokensOf(t *testing.T, text string) sqllex.List {
	t.Helper()
	tokens, err := sqllex.Tokens(text, sqllex.ClickHouse)
	if err != nil {
		t.Fatal(err)
	}
	return tokens
}

var tableCases = map[string]string{
	"SELECT * FROM a, d.b AS x JOIN (c, (SELECT 1, 2 FROM e)) USING k, l": "from:a from:d.b from:c from:e",
	"SELECT a, b FROM t ARRAY JOIN x, y WHERE k IN s AND k IN (u)":        "from:t in:s",
	"SELECT extract(day FROM d), a IS DISTINCT FROM b, t.from x FROM t":   "from:t",
	"SELECT table, rows FROM system.parts ORDER BY a, b":                  "from:system.parts",
	"SELECT * FROM numbers(n), LATERAL f(x), ONLY c.d.t, (FROM u)":        "call:numbers call:f from:d.t from:u",
	"WITH w AS (SELECT 1) INSERT INTO TABLE d.t (a, b) SELECT * FROM w":   "target:d.t from:w",
	"INSERT INTO FUNCTION file('a') VALUES (1), (2)":                      "call:file",
	"INSERT INTO values VALUES (1)":                                       "target:values",
	"CREATE TEMPORARY TABLE IF NOT EXISTS `a b` (table String)":           "target:a b",
	"ALTER TABLE t UPDATE a = 1 WHERE b":                                  "target:t",
	"UPDATE t SET a = 1, b = 2":                                           "target:t",
	"/* what is in it */ DESCRIBE TABLE t":                                "from:t",
	"SELECT 1 FROM d.{p:Identifier} JOIN t":                               "from:t",
}

func TestTables(t *testing.T) {
	roles := map[Role]string{Source: "from", Set: "in", Target: "target", Function: "call"}
	for text, want := range tableCases {
		var got []string
		for table := range Tables(text, sqllex.ClickHouse) {
			got = append(got, roles[table.Role]+":"+strings.TrimPrefix(table.Database+"."+table.Table, "."))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestTablesAllocatesNothing(t *testing.T) {
	found := 0
	allocations := testing.AllocsPerRun(10, func() {
		for range Tables("SELECT f(a) FROM d.t JOIN (SELECT 1 FROM u) x", sqllex.Standard) {
			found++
		}
	})
	if allocations > 0 || found == 0 {
		t.Errorf("%v allocations for %d tables", allocations, found)
	}
}

func TestTrailingClauses(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT 1 FORMAT CSV":                           "SELECT 1||FORMAT CSV",
		"SELECT 1 SETTINGS a = -1, b = 'x' FORMAT CSV":  "SELECT 1|SETTINGS a = -1, b = 'x'|FORMAT CSV",
		"SELECT * FORMAT CSV SETTINGS a = 1":            "SELECT *|SETTINGS a = 1|FORMAT CSV",
		"SELECT a FROM t ORDER BY a, format DESC":       "SELECT a FROM t ORDER BY a, format DESC||",
		"SELECT 1 + format x":                           "SELECT 1 + format x||",
		"SELECT (SELECT 1 SETTINGS a = 1)":              "SELECT (SELECT 1 SETTINGS a = 1)||",
		"UPDATE settings SET a = 1, b = 2 FORMAT Null ": "UPDATE settings SET a = 1, b = 2||FORMAT Null",
	} {
		found := TrailingClauses(tokensOf(t, text))
		if got := Span(text, found.Body) + "|" + Span(text, found.Settings) +
			"|" + Span(text, found.Format); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestItems(t *testing.T) {
	const text = "f(a, [b, c], g(d, e), ',') x"
	var got []string
	for _, item := range Items(Inside(tokensOf(t, text), 1)) {
		got = append(got, Span(text, item))
	}
	if want := []string{"a", "[b, c]", "g(d, e)", "','"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestEditsInAnyOrder(t *testing.T) {
	var edits Edits
	edits.Replace(2, 4, "X")
	edits.Insert(2, ")")
	edits.Replace(0, 1, "")
	edits.Insert(2, ")")
	edits.Replace(2, 4, "X")
	if got := edits.Apply("abcde"); got != "b))Xe" {
		t.Errorf("got %s", got)
	}
}

func FuzzScan(f *testing.F) {
	for text := range tableCases {
		f.Add(text + " SETTINGS a = 1 FORMAT CSV")
	}
	f.Fuzz(func(t *testing.T, text string) {
		var edits Edits
		for table := range Tables(text, sqllex.ClickHouse) {
			edits.Replace(table.Start, table.End(), table.Text)
		}
		if got := edits.Apply(text); got != text {
			t.Errorf("putting each table in its own place gave %q", got)
		}
		tokens, err := sqllex.Tokens(text, sqllex.ClickHouse)
		if err != nil {
			return
		}
		found := TrailingClauses(tokens)
		if len(found.Body)+len(found.Settings)+len(found.Format) != len(tokens) {
			t.Errorf("the clauses do not add up: %v", found)
		}
		if cut := WithoutFormat(text, sqllex.ClickHouse); !strings.HasPrefix(text, cut) {
			t.Errorf("without its format: %q", cut)
		}
		if end := NextClause(tokens, 0); end > len(tokens) {
			t.Errorf("the next clause is at %d", end)
		}
		// The list and the scanner must agree on what is outside brackets.
		scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
		for _, token := range Outer(tokens) {
			if got := scanner.NextOuter(); got != token {
				t.Fatalf("the scanner has %v for %v", got, token)
			}
		}
		partner, _ := Pair(tokens)
		for i, other := range partner {
			if other >= 0 && partner[other] != i {
				t.Errorf("token %d is not its partner's partner", i)
			}
		}
	})
}
