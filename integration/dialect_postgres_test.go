//go:build clients

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// twins are connections to PostgreSQL and to clickrunner, which have the same tables.
type twins struct{ postgres, ours *pgx.Conn }

func TestDialectAgainstPostgreSQL(t *testing.T) {
	t.Parallel()
	server, shop := testpg.Start(t), shared(t).database("shop")
	mustExec(t, shared(t).connect(t), "CREATE SCHEMA shop")
	open := func(t *testing.T, zone string) twins {
		pair := twins{must(pgx.Connect(t.Context(), server.URL()))(t), shop.connect(t)}
		t.Cleanup(func() { pair.postgres.Close(context.Background()) })
		mustExec(t, pair.postgres, "SET search_path = shop")
		mustExec(t, pair.postgres, "SET TIME ZONE '"+zone+"'")
		mustExec(t, pair.ours, "SET TIME ZONE '"+zone+"'")
		return pair
	}
	first := open(t, "UTC")
	mustExec(t, first.postgres, "CREATE SCHEMA shop")
	loadShop(t, first.postgres, "tables_postgres.sql")
	loadShop(t, first.ours, "tables_clickhouse.sql")

	run := func(name, zone string, test func(*testing.T, twins)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, zone))
		})
	}
	script := func(name string) func(*testing.T, twins) {
		return func(t *testing.T, pair twins) {
			for _, sql := range dialectLines(t, name) {
				pair.agree(t, sql)
				if explained, _ := tryQuery(t, pair.ours, "EXPLAIN TRANSLATION "+sql); strings.HasPrefix(explained,
					"clickhouse") && name != "writes.sql" {
					t.Errorf("%s\nis taken for ClickHouse's: %s", sql, explained)
				}
			}
		}
	}
	if count := len(dialectLines(t, "queries.sql")) + len(dialectLines(t, "times.sql")); count < 300 {
		t.Errorf("only %d queries", count)
	}
	run("queries", "UTC", script("queries.sql"))
	run("writes", "Europe/Paris", script("writes.sql"))
	for _, zone := range []string{"UTC", "America/New_York", "Asia/Kolkata"} {
		run("times in "+strings.ReplaceAll(zone, "/", " "), zone, script("times.sql"))
	}
	run("parameters", "America/New_York", testParameters)
	run("refusals", "UTC", testRefusals)
	run("generated", "America/New_York", testGenerated)
}

func testRefusals(t *testing.T, pair twins) {
	docs, refusals := string(must(os.ReadFile("../docs/sql.md"))(t)), dialectLines(t, "refused.sql")
	wantContains(t, docs, fmt.Sprintf("%d refusals", len(refusals)))
	for _, line := range refusals {
		entry, sql, _ := strings.Cut(line, ": ")
		if !strings.Contains(docs, entry) {
			t.Errorf("the docs do not list %s", entry)
		}
		mustExec(t, pair.postgres, sql)
		if _, err := tryQuery(t, pair.ours, sql); stateOf(err) != sqlstate.FeatureNotSupported {
			t.Errorf("%s: got %v, want a refusal", sql, err)
		}
	}
}

// testParameters leaves the types to each server, and sends text. "NULL" stands for NULL.
func testParameters(t *testing.T, pair twins) {
	for _, test := range [][]string{
		{
			"SELECT id FROM orders WHERE id > $1 AND status <> $2 AND placed > $3 AND price > $4 AND weight < $5",
			"1", "void", "2024-01-01", "7.25", "1e3",
		},
		{
			"SELECT id FROM orders WHERE id = ANY($1) OR status = ANY($2) ORDER BY id LIMIT $3 OFFSET $4",
			"{1,2,NULL}", `{void,"it's"}`, "2", "1",
		},
		{"SELECT id FROM orders WHERE id <> ALL($1) LIMIT $2", "NULL", "NULL"},
		{
			"SELECT id FROM orders WHERE ($1::int[] IS NULL OR id = ANY($1)) AND ($2::text IS NULL OR status = $2)",
			"NULL", "paid",
		},
		{
			"SELECT id, customer_id IN ($1, $2), views = $3 FROM orders WHERE day BETWEEN $4 AND $5",
			"1", "NULL", "18446744073709551615", "2024-01-01", "2024-12-31",
		},
		{
			"SELECT $1::int / 2, $2::numeric * price, $3::timestamp, $4::bool, $5::uuid, $6::bytea, $7 FROM orders",
			"5", "1.5", "2024-03-10 02:30", "yes", "00000000-0000-0001-0000-000000000009",
			`\x005c`, "'); DROP TABLE orders; --\\\n\t{p1:String}",
		},
		{
			"SELECT placed + $1, placed - $2::interval, placed::time > $3, date_trunc($4, placed), " +
				"placed AT TIME ZONE $5 FROM orders", "1 month -1 day 2 hours", "NULL", "12:00", "week", "Asia/Tokyo",
		},
		{
			"SELECT note LIKE $1, note ~ $2, left(note, $3), note || $4, coalesce(note, " +
				"$4), split_part(note, $5, 1) FROM orders", `%\%%`, "o.l", "2", `\N`, " ",
		},
		{
			"SELECT qty + $1, CASE WHEN $2 THEN $3 ELSE price END, " +
				"count(*) FROM orders GROUP BY 1, 2 HAVING count(*) >= $4", "1", "f", "2.5", "1",
		},
		{
			"SELECT to_char(day, $1), to_char(price, $2), format($3, id), substring(note, $4), " +
				"regexp_replace(note, $4, $5, $6) FROM orders", `DD "it's" Mon`, "99999.9", "%L'", "(o.)", "x", "g",
		},
		{
			"SELECT to_char(day, $1), to_char(price, $2), format($3, id), substring(note, $4), " +
				"regexp_replace(note, $4, $5, $6) FROM orders", "YYYY", "FM99999", "%s", "r", "y", "i",
		},
		{"SELECT id FROM docs WHERE body::jsonb @> $1 AND id < $2", `{"t": true}`, "3"},
		{"SELECT id FROM orders WHERE day BETWEEN $1 AND $2 OR day = $3", "0001-01-01", "9999-12-31", "NULL"},
		{"SELECT n FROM generate_series(1, $1) n, one", "3"},
		{
			"SELECT id FROM customers WHERE tier = $1 OR token = $2 OR ip = $3 OR tags @> $4",
			"none", "f0000000-0000-0000-0000-000000000001", "1.1.1.1", "{c}",
		},
		{"SELECT id FROM orders WHERE id = $1", "seven"},
		{"CREATE TABLE bound (id int NOT NULL, name text, at timestamptz, price numeric(6, 2))"},
		{
			"INSERT INTO bound VALUES ($1, $2, $3, $4), ($1 + 1, upper($2), NULL, $4 / 3)",
			"1", "a\\'b", "2024-07-01 12:00", "1.005",
		},
		{"INSERT INTO bound (id) VALUES ($1)", "NULL"},
		{"UPDATE bound SET name = $1, price = price + $2 WHERE id = $3", "NULL", "0.5", "2"},
		{"DELETE FROM bound WHERE at < $1", "2000-01-01"},
		{"SELECT * FROM bound"},
	} {
		sql := test[0]
		want, got := must(pair.postgres.PgConn().Prepare(t.Context(), "", sql, nil))(t),
			must(pair.ours.PgConn().Prepare(t.Context(), "", sql, nil))(t)
		if !slices.Equal(want.ParamOIDs, got.ParamOIDs) ||
			!slices.Equal(columnsOf(want.Fields), columnsOf(got.Fields)) {
			t.Errorf("%s\ndescribed as %v %v, want %v %v", sql, got.ParamOIDs,
				columnsOf(got.Fields), want.ParamOIDs, columnsOf(want.Fields))
		}
		pair.agree(t, sql, test[1:]...)
	}
}

func ask(t *testing.T, conn *pgx.Conn, sql string, params []string) *pgconn.Result {
	values := make([][]byte, len(params))
	for i, param := range params {
		if param != "NULL" {
			values[i] = []byte(param)
		}
	}
	reader := conn.PgConn().ExecParams(t.Context(), sql, values, nil, nil, nil)
	fields := slices.Clone(reader.FieldDescriptions())
	result := reader.Read()
	result.FieldDescriptions = fields
	return result
}

// agree runs a statement on both servers, and reports any difference.
func (pair twins) agree(t *testing.T, sql string, params ...string) {
	t.Helper()
	pair.compare(t, sql, ask(t, pair.postgres, sql, params), ask(t, pair.ours, sql, params))
}

func (pair twins) compare(t *testing.T, sql string, want, got *pgconn.Result) {
	t.Helper()
	switch {
	case pair.ours.IsClosed():
		t.Fatalf("%s\nended the session: %v", sql, got.Err)
	case want.Err != nil && (got.Err == nil || stateOf(got.Err) == sqlstate.FeatureNotSupported),
		want.Err == nil && got.Err != nil:
		t.Errorf("%s\n got error %.400v\nwant error %v", sql, got.Err, want.Err)
	case want.Err != nil:
		if stateOf(want.Err)[:2] != (stateOf(got.Err) + "  ")[:2] {
			t.Errorf("%s\n got error %.400v\nwant one of the class of %v", sql, got.Err, want.Err)
		}
	case !slices.Equal(columnsOf(want.FieldDescriptions), columnsOf(got.FieldDescriptions)):
		t.Errorf("%s\n got columns %v\nwant columns %v", sql,
			columnsOf(got.FieldDescriptions), columnsOf(want.FieldDescriptions))
	default:
		if difference := rowDifference(want, got, isOrdered(sql)); difference != "" {
			t.Errorf("%s\n%s", sql, difference)
		} else if want.CommandTag.String() != got.CommandTag.String() {
			t.Errorf("%s\ngot tag %s, want %s", sql, got.CommandTag, want.CommandTag)
		}
	}
}

func columnsOf(fields []pgconn.FieldDescription) (columns []string) {
	for _, field := range fields {
		columns = append(columns, fmt.Sprintf("%s:%d", field.Name, field.DataTypeOID))
	}
	return columns
}

func isOrdered(sql string) bool {
	scanner := sqllex.NewScanner(sql, sqllex.Standard)
	for depth, token := 0, scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		depth += token.Nesting()
		if depth == 0 && token.Is("ORDER") {
			return true
		}
	}
	return false
}

// rowDifference shows the first of PostgreSQL's rows that has no match.
func rowDifference(want, got *pgconn.Result, ordered bool) string {
	rest := slices.Clone(got.Rows)
	for _, row := range want.Rows {
		at := slices.IndexFunc(rest, func(candidate [][]byte) bool {
			for i, field := range want.FieldDescriptions {
				if !sameValue(field.DataTypeOID, row[i], candidate[i]) {
					return false
				}
			}
			return true
		})
		if at < 0 || ordered && at > 0 {
			return fmt.Sprintf("want row %s\n   among %s", showRows(row), showRows(rest[:min(len(rest), 3)]...))
		}
		rest = slices.Delete(rest, at, at+1)
	}
	if len(rest) > 0 {
		return "extra rows " + showRows(rest...)
	}
	return ""
}

func showRows(rows ...[][]byte) string {
	var text strings.Builder
	for _, row := range rows {
		for _, value := range row {
			if value == nil {
				value = []byte("NULL")
			}
			text.WriteString(string(value) + "|")
		}
		text.WriteString("\n         ")
	}
	return strings.TrimSpace(text.String())
}

// sameValue allows the differences that the docs state: a numeric's trailing
// zeros, the last digits of what is not exact, and the spacing of JSON.
func sameValue(oid uint32, want, got []byte) bool {
	if want == nil || got == nil || string(want) == string(got) {
		return (want == nil) == (got == nil)
	}
	switch oid {
	case pgtype.NumericOID, pgtype.Float8OID:
		a, isNumber := new(big.Rat).SetString(string(want))
		b, alsoNumber := new(big.Rat).SetString(string(got))
		if !isNumber || !alsoNumber {
			return false
		}
		size, _ := new(big.Rat).Abs(a).Float64()
		gap, _ := a.Abs(a.Sub(a, b)).Float64()
		return gap == 0 || (oid == pgtype.Float8OID || len(want) > 14) && gap <= 1e-13*max(size, 1)
	case pgtype.NumericArrayOID, pgtype.Float8ArrayOID:
		elements := func(array []byte) []string { return strings.Split(strings.Trim(string(array), "{}"), ",") }
		return slices.EqualFunc(elements(want), elements(got), func(a, b string) bool {
			return sameValue(pgtype.NumericOID, []byte(a), []byte(b))
		})
	case pgtype.JSONOID, pgtype.JSONBOID:
		var a, b any
		return json.Unmarshal(want, &a) == nil && json.Unmarshal(got, &b) == nil && reflect.DeepEqual(a, b)
	}
	return false
}
