package dialect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// oneTable is an Environment that has only the table t.
type oneTable struct {
	table   *Table
	setting string
}

func (*oneTable) Context() context.Context          { return context.Background() }
func (*oneTable) Indexes(string) ([]Index, error)   { return nil, nil }
func (*oneTable) Dependents(*Table) ([]View, error) { return nil, nil }

func (*oneTable) Constant(pgtree.Expression, time.Time) (pgtypes.Value, bool) {
	return pgtypes.Value{}, false
}

func newEnvironment() *oneTable {
	return &oneTable{table: &Table{Database: "db", Name: "t", Columns: []Column{
		{Name: "id", Type: "Int32"}, {Name: "hash", Type: "UInt64"},
		{Name: "name", Type: "Nullable(String)"}, {Name: "at", Type: "DateTime"},
		{Name: "day", Type: "Date"}, {Name: "price", Type: "Decimal(10, 2)"},
		{Name: "f", Type: "Float64"}, {Name: "tags", Type: "Array(String)"},
		{Name: "attrs", Type: "Map(String, String)"},
		{Name: "state", Type: "AggregateFunction(sum, Int8)", Hidden: true},
	}}}
}

func (e *oneTable) Table(_, name string) (*Table, error) {
	if name == e.table.Name {
		return e.table, nil
	}
	return nil, nil
}

func (*oneTable) HasDatabase(name string) (bool, error) { return name == "db", nil }
func (*oneTable) Definition(*Table) (string, error)     { return "CREATE TABLE t (id Int32)", nil }
func (e *oneTable) Setting(string) (string, bool)       { return e.setting, true }

func requestFor(sql string) Request {
	return Request{Text: sql, Session: Session{Database: "db", Zone: time.UTC}, Environment: newEnvironment()}
}

func TestClickHouseTextPassesAsWritten(t *testing.T) {
	for _, sql := range []string{
		"SELECT  countIf(id > 1) /* why */ / 2, x'41', [1, 2][1], 1::Nullable(UInt8), " +
			"CAST(id AS Int8), max(id) = any(hash) FROM t FINAL -- end\nLIMIT 1 BY id",
		"SELECT toStartOfInterval(at, INTERVAL '1 week'), INTERVAL '2' DAY, " +
			"DATE '2024-01-01', array[1], t.current_user FROM t FORMAT Null",
		"CREATE TABLE u (a Int8, text String COMMENT 'x', " +
			"b Date DEFAULT '2024-01-01', date Date COMMENT 'y') ENGINE = Memory",
		"INSERT INTO t FORMAT CSV\n1,\"it's $1::int \\",
		"WITH x -> 'a' AS f SELECT arrayMap(name -> 'a', tags), arrayMap((a, " +
			"b) -> 1, tags, tags), arrayMap(x -> 1 + x, [1]) FROM t",
		"SHOW GRANTS FOR CURRENT_USER",
	} {
		if got, err := Translate(requestFor(sql)); err != nil || got.Text != sql || got.Dialect != ClickHouse {
			t.Errorf("%s\nbecame %+v, %v", sql, got, err)
		}
	}
}

func TestClickHouseParameterTypes(t *testing.T) {
	for condition, want := range map[string][]pgtypes.OID{
		"id = $1 AND $2 < t.at AND name != $3": {pgtypes.Int4, pgtypes.TimestampTZ, pgtypes.Text},
		"day NOT BETWEEN $1 AND $2 AND f IN ($3) LIMIT $4": {
			pgtypes.Date, pgtypes.Date, pgtypes.Float8, pgtypes.Int8,
		},
		"id = ANY($1) AND has($2, name) AND has(tags, $3)": {
			pgtypes.ArrayOf(pgtypes.Int4), pgtypes.TextArray, pgtypes.Text,
		},
		"$1::uuid = $2 AND CAST($3 AS bigint) AND toDate($4)": {pgtypes.UUID, pgtypes.Text, pgtypes.Int8, pgtypes.Date},
		"$2 = price": {pgtypes.Text, pgtypes.Numeric},
	} {
		if got, err := Translate(requestFor("SELECT count() FROM t WHERE " + condition)); err != nil ||
			!slices.Equal(got.Params, want) {
			t.Errorf("%s: got %+v, %v; want %d", condition, got, err, want)
		}
	}
}

func TestClickHouseAliasTypesAParameter(t *testing.T) {
	got, err := Translate(
		requestFor(
			`SELECT count() AS n, sum(price * id) AS total, sum(id) / n AS mean,
		max(id) AS id, n + 1 AS more, any(name) AS s
		FROM t HAVING n > $1 AND total > $2 AND $3 < mean AND id = $4 AND more = $5 AND s = $6`))
	want := []pgtypes.OID{pgtypes.Int8, pgtypes.Numeric, pgtypes.Float8, pgtypes.Int8, pgtypes.Int8, pgtypes.Text}
	if err != nil || !slices.Equal(got.Params, want) {
		t.Errorf("got %+v, %v; want %d", got, err, want)
	}
}

func TestOddlyNamedFunctionIsUndefined(t *testing.T) {
	for _, sql := range []string{`SELECT "+"() FROM t`, `SELECT "@x"(*) FROM t`, `SELECT "F"() FROM t`} {
		request := requestFor(sql)
		request.Session.Dialect = PostgreSQL
		if _, err := Translate(request); err == nil || !strings.HasPrefix(err.Error(), "function ") {
			t.Errorf("%s: got %v", sql, err)
		}
	}
}

// A cached translation must be the one that would have been worked out.
func TestCacheChangesNothing(t *testing.T) {
	shapes := []string{
		"SELECT name, @ FROM t WHERE id = @ AND name <> @ LIMIT 1",
		"SELECT 1 FROM t WHERE hash IN (@, @) OR price > @ OR f = @ OR @ BETWEEN id AND price",
		"SELECT 1 FROM t WHERE at::date >= @ AND day < @::date AND at < @::date AND name LIKE @",
		"SELECT (SELECT count(*) FROM t u WHERE u.id < t.id AND u.id <> @) FROM t WHERE id > -@ GROUP BY id",
		"SELECT id / @, current_setting('a') FROM t WHERE id = @ FORMAT TSV",
		"SELECT count() FROM t WHERE id = @",
		"SELECT date_trunc(@, at) FROM t WHERE nullif(id, @) = @",
	}
	literals := []string{
		"1", "2", "007", "3000000000", "'1'", "'2024-01-01'", "'2024-02-29'",
		"'day'", "'nanosecond'", `'it''s\'`, "'NaN'", `E'\n'`,
	}
	cache, environment := NewCache(), newEnvironment()
	rapid.Check(t, func(t *rapid.T) {
		pieces := strings.Split(rapid.SampledFrom(shapes).Draw(t, "shape"), "@")
		chosen := rapid.SliceOfN(rapid.SampledFrom(literals), len(pieces), len(pieces)).Draw(t, "literals")
		for range 20 {
			chosen[rapid.IntRange(0, len(pieces)-1).Draw(t, "place")] = rapid.SampledFrom(literals).Draw(t, "literal")
			if rapid.IntRange(0, 9).Draw(t, "change") == 0 {
				environment = newEnvironment()
				environment.setting = chosen[0]
				environment.table.Columns[0].Type = rapid.SampledFrom([]string{"Int32", "Float64"}).Draw(t, "type")
			}
			request := requestFor(pieces[0])
			for i, piece := range pieces[1:] {
				request.Text += chosen[i] + piece
			}
			request.Environment = environment
			if difference := cmp.Diff(outcome(Translate(request)),
				outcome(cache.Translate(request))); difference != "" {
				t.Fatalf("%s\n%s", request.Text, difference)
			}
		}
	})
}

func outcome(t *Translation, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(t.Dialect, t.Text, t.Fields)
}

const pointQuery = "SELECT id, name, price FROM t WHERE id = %d AND name <> 'x'"

func TestCachedPointQueryAllocatesLittle(t *testing.T) {
	cache, first, second := NewCache(), requestFor(fmt.Sprintf(pointQuery, 1)), requestFor(fmt.Sprintf(pointQuery, 2))
	for _, test := range []struct {
		request Request
		most    float64
	}{{first, 0}, {second, 16}} {
		allocations := testing.AllocsPerRun(10, func() {
			if _, err := cache.Translate(test.request); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > test.most {
			t.Errorf("%s: %v allocations, want at most %v", test.request.Text, allocations, test.most)
		}
	}
}

func TestRepeatedOperandsDoNotMultiply(t *testing.T) {
	for _, link := range []string{
		"(%s / price)", "coalesce(%s, 1 / id)", "greatest(%s::float8, f)", "(%s::text::json ->> 0)::numeric",
	} {
		sql := "price"
		for range 25 {
			sql = fmt.Sprintf(link, sql)
		}
		if got, err := Translate(requestFor("SELECT " + sql + " FROM t")); err != nil || len(got.Text) > 100_000 {
			t.Errorf("%s: got %.100v, %v", link, got, err)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	for _, sql := range []string{
		"SELECT id / 2, sum(price) FILTER (WHERE f > 1) OVER w, tags[1:2] FROM t a LEFT JOIN t " +
			"USING (id) WHERE name ~ 'a(b)' GROUP BY ROLLUP (1) WINDOW w AS () ORDER BY 1 LIMIT $1",
		"WITH RECURSIVE r(n) AS (VALUES (1) UNION ALL SELECT n FROM r) SELECT (SELECT max(id) FROM t WHERE id < n), " +
			"(n, 1) IN (SELECT 1, 2) FROM r, LATERAL unnest(ARRAY[n]) u",
		"SELECT to_char(at + INTERVAL '1 day' * f, 'FMDay'), to_date(name, 'YYYY'), " +
			"attrs::jsonb @> '{\"a\":[1]}', format('%s', state), NULL::int[] || 1 FROM t",
		"SELECT count(), $1::int[], (id)::text !~* E'\\x', CAST(f AS numeric(5, " +
			"1)) FROM t WHERE id = ANY('{1}') SETTINGS a = -1 FORMAT TSV",
		"INSERT INTO t (id, name) VALUES ($1, DEFAULT), (1 + 1, 'a')",
		"UPDATE t SET (id, name) = (1, NULL) WHERE day < 'today'",
		"CREATE TABLE u (a varchar(3) NOT NULL CHECK (a <> ''), b numeric[] DEFAULT '{}')",
		"ALTER TABLE t ADD c int DEFAULT 1, DROP name, ALTER id TYPE bigint",
		"DROP TABLE db.t, u",
		"EXPLAIN A00)SELECT*FROM t",
		"WITH c AS (SELECT count() AS n), uniq(1) AS u SELECT *, u, n m FROM c UNION ALL (SELECT rank() OVER w)",
		"EXPLAIN (COSTS) SELECT DISTINCT ON (id) * FROM t EXCEPT TABLE t",
	} {
		f.Add(sql, false)
	}
	cache := NewCache()
	f.Fuzz(func(t *testing.T, sql string, backslashes bool) {
		request := requestFor(sql)
		if backslashes {
			request.Rules = sqllex.Backslash
		}
		got, err := cache.Translate(request)
		if err != nil {
			if sqlstate.Of(err).Code == sqlstate.InternalError {
				t.Fatalf("%q: %v", sql, err)
			}
			return
		}
		if got.Dialect != PostgreSQL || strings.HasPrefix(got.Text, "EXPLAIN") {
			return
		}
		// Nothing that the client wrote may open a string, a bracket or a second statement.
		tokens, err := sqllex.Tokens(got.Text, sqllex.ClickHouse)
		depth := 0
		for _, token := range tokens {
			depth += token.Nesting()
			if depth < 0 || token.Is(";") {
				break
			}
		}
		if err != nil || depth != 0 || strings.Contains(got.Text, holeMark) {
			t.Fatalf("%q became %q: %v", sql, got.Text, err)
		}
	})
}

func BenchmarkTranslate(b *testing.B) {
	chart := func(columns int) string {
		return "SELECT date_trunc('day', a.at)" +
			strings.Repeat(", sum(b.price * a.id) / count(*) FILTER (WHERE a.name LIKE 'x%')", columns) +
			" FROM t a LEFT JOIN t b ON a.id = b.id WHERE a.id IN (0" +
			strings.Repeat(", 12345", 10*columns) + ") GROUP BY 1"
	}
	for _, size := range []int{10, 100} {
		for name, sql := range map[string]string{
			"chart":      chart(size),
			"clickhouse": strings.Replace(chart(size), " a LEFT", " a FINAL LEFT", 1),
			"insert": "INSERT INTO t (id, name, at) VALUES (0, '', '2024-01-01')" +
				strings.Repeat(", (1, 'some text', '2024-01-01 10:00:00')", 100*size),
		} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				request := requestFor(sql)
				b.SetBytes(int64(len(sql)))
				for b.Loop() {
					if _, err := Translate(request); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkPointQuery(b *testing.B) {
	requests := make([]Request, 1000)
	for i := range requests {
		requests[i] = requestFor(fmt.Sprintf(pointQuery, i))
		requests[i].Environment = requests[0].Environment
	}
	for name, translate := range map[string]func(*Cache, int) (*Translation, error){
		"uncached":      func(_ *Cache, i int) (*Translation, error) { return Translate(requests[i]) },
		"repeated":      func(cache *Cache, _ int) (*Translation, error) { return cache.Translate(requests[0]) },
		"other literal": func(cache *Cache, i int) (*Translation, error) { return cache.Translate(requests[i]) },
	} {
		b.Run(name, func(b *testing.B) {
			cache := NewCache()
			for i := 0; b.Loop(); i++ {
				if _, err := translate(cache, i%len(requests)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
