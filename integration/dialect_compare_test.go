package integration

import (
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path"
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

// twins are PostgreSQL and clickrunner, which have the same tables.
type twins struct {
	answers *testpg.Recording
	// postgres is nil while its answers are replayed.
	postgres, ours *pgx.Conn
	made           *madeTables
}

func TestDialectAgainstRecordedAnswers(t *testing.T) {
	t.Parallel()
	compareDialect(t, testpg.Replay, noPostgres)
}

// scripts runs comparisons at the same time, in one schema.
type scripts struct {
	t               *testing.T
	shop            database
	mode            testpg.Mode
	connectPostgres func(t *testing.T, zone string) *pgx.Conn
	made            *madeTables
}

func (s scripts) run(name, zone string, test func(*testing.T, twins)) {
	s.t.Run(name, func(t *testing.T) {
		t.Parallel()
		answers := testpg.OpenRecording(t, "testdata/dialect/answers/"+name+".tsv", s.mode)
		test(t, twins{answers, s.connectPostgres(t, zone), s.shop.connect(t, "timezone="+zone), s.made})
	})
}

func noPostgres(*testing.T, string) *pgx.Conn { return nil }

// compareDialect starts the comparisons, and returns the database that has clickrunner's tables.
func compareDialect(
	t *testing.T, mode testpg.Mode, connectPostgres func(t *testing.T, zone string) *pgx.Conn,
) database {
	// A server of its own keeps the schema's name free, and the backlog out of other tests' system tables.
	server := startServer(t, serverOptions{})
	mustExec(t, server.connect(t), "CREATE SCHEMA shop")
	shop := server.database("shop")
	loadShop(t, shop.connect(t), "tables_clickhouse.sql")

	run := scripts{t, shop, mode, connectPostgres, newMadeTables(t)}.run
	script := func(name string) func(*testing.T, twins) {
		return func(t *testing.T, pair twins) {
			for _, sql := range dialectLines(t, name) {
				pair.agree(t, sql)
				explained, _ := tryQuery(t, pair.ours, "EXPLAIN TRANSLATION "+sql)
				if strings.HasPrefix(explained, "clickhouse") {
					t.Errorf("%s\nis taken for ClickHouse's: %s", sql, explained)
				}
			}
		}
	}
	if count := len(dialectLines(t, "queries.sql")) + len(dialectLines(t, "times.sql")); count < 300 {
		t.Errorf("only %d queries", count)
	}
	run("queries", "UTC", script("queries.sql"))
	run("edges", "Europe/Paris", script("edges.sql"))
	run("queries_in_memory", "UTC", withoutUserTables("queries.sql", 270))
	run("writes", "Europe/Paris", func(t *testing.T, pair twins) {
		mustExec(t, pair.ours, "SET dialect = 'postgresql'")
		script("writes.sql")(t, pair)
	})
	for _, zone := range []string{"UTC", "America/New_York", "Asia/Kolkata"} {
		run("times_"+strings.ToLower(path.Base(zone)), zone, script("times.sql"))
	}
	run("narrow", "UTC", func(t *testing.T, pair twins) {
		for _, sql := range dialectLines(t, "narrow.sql") {
			pair.agreeToTheDigit(t, sql)
		}
	})
	for _, zone := range []string{"UTC", "America/New_York", "America/Sao_Paulo", "America/Havana", "Asia/Kathmandu"} {
		run("narrow_times_"+strings.ToLower(path.Base(zone)), zone, func(t *testing.T, pair twins) {
			for _, sql := range dialectLines(t, "narrow_times.sql") {
				pair.agreeToTheDigit(t, sql)
			}
		})
	}
	run("times_in_memory", "America/New_York", withoutUserTables("times.sql", 24))
	run("parameters", "America/New_York", testParameters)
	run("refusals", "UTC", testRefusals)
	run("generated", "America/New_York", func(t *testing.T, pair twins) { pair.compareGenerated(t, 1, 60) })
	run("expressions", "Europe/Paris", testExpressions)
	run("exact", "Europe/Paris", testColumnExpressions)
	return shop
}

func testRefusals(t *testing.T, pair twins) {
	docs, refusals := string(must(os.ReadFile("../docs/sql.md"))(t)), dialectLines(t, "refused.sql")
	wantContains(t, docs, fmt.Sprintf("%d refusals", len(refusals)))
	for _, line := range refusals {
		entry, sql, _ := strings.Cut(line, ": ")
		if !strings.Contains(docs, entry) {
			t.Errorf("the docs do not list %s", entry)
		}
		accepted := testpg.Answer(pair.answers, sql, func() bool { return ask(t, pair.postgres, sql, nil).Code == "" })
		if !accepted {
			t.Errorf("PostgreSQL does not accept %s", sql)
		}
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
			"SELECT id FROM (SELECT * FROM readings) s WHERE at < $1::date OR at BETWEEN $2 AND $3",
			"1950-01-01", "1969-12-31 23:59:59.5+00", "1971-08-20",
		},
		{
			"SELECT ($1 * sum(price) / count(*))::text, (sum(price) / $2)::text, round(avg(qty), $3)::text, " +
				"($4::numeric + 1)::text FROM orders GROUP BY status", "100.0", "3", "2", "NULL",
		},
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
		{
			"SELECT id FROM readings WHERE ts >= $1 AND ts < $2 AND amount > $3 AND extract(epoch FROM ts) <> $4",
			"1969-12-31 23:59:59.5+00", "2024-11-03 05:30:00.5+00", "-0.055", "0",
		},
		{
			"SELECT id FROM readings WHERE level = ANY($1) AND day <= $2 AND (share < $3 OR ts::date = $4)",
			"{low,none,NULL}", "9999-12-31", "NULL", "2024-03-10",
		},
		{"SELECT id FROM orders WHERE id = $1", "seven"},
		{"CREATE TABLE bound (id int NOT NULL, name text, at timestamptz, price numeric(6, 2))"},
		{
			"INSERT INTO bound VALUES ($1, $2, $3, $4), ($1 + 1, upper($2), NULL, $4 / 3)",
			"1", "a\\'b", "2024-07-01 12:00", "1.005",
		},
		{"INSERT INTO bound (id) VALUES ($1)", "NULL"},
		{"INSERT INTO bound (id, name) VALUES ($1, $2), ($3, DEFAULT)", "5", "e", "6"},
		{"UPDATE bound SET name = $1, price = price + $2 WHERE id = $3", "NULL", "0.5", "2"},
		{"DELETE FROM bound WHERE at < $1", "2000-01-01"},
		{"SELECT * FROM bound"},
	} {
		sql := test[0]
		want := testpg.Answer(pair.answers, "describe "+sql, func() string { return describe(t, pair.postgres, sql) })
		if got := describe(t, pair.ours, sql); got != want {
			t.Errorf("%s\ndescribed as %s, want %s", sql, got, want)
		}
		pair.agree(t, sql, test[1:]...)
	}
}

func describe(t *testing.T, conn *pgx.Conn, sql string) string {
	description := must(conn.PgConn().Prepare(t.Context(), "", sql, nil))(t)
	return fmt.Sprint(description.ParamOIDs, columnsOf(description.Fields))
}

// statementResult is what a statement has returned. A nil value is NULL.
type statementResult struct {
	Code    sqlstate.Code  `json:",omitempty"`
	Message string         `json:",omitempty"`
	Tag     string         `json:",omitempty"`
	Columns []resultColumn `json:",omitempty"`
	Rows    [][]*string    `json:",omitempty"`
}

type resultColumn struct {
	Name string
	Type uint32
}

func (o statementResult) String() string {
	return fmt.Sprintf("%s %.300s%v %s", o.Code, o.Message, o.Columns, showRows(o.Rows...))
}

func ask(t *testing.T, conn *pgx.Conn, sql string, params []string) statementResult {
	values := make([][]byte, len(params))
	for i, param := range params {
		if param != "NULL" {
			values[i] = []byte(param)
		}
	}
	reader := conn.PgConn().ExecParams(t.Context(), sql, values, nil, nil, nil)
	columns := columnsOf(reader.FieldDescriptions())
	result := reader.Read()
	if conn.IsClosed() || result.Err != nil && stateOf(result.Err) == "" {
		t.Fatalf("%s\nended the session: %v", sql, result.Err)
	}
	if result.Err != nil {
		return statementResult{Code: stateOf(result.Err), Message: result.Err.Error()}
	}
	answer := statementResult{Tag: result.CommandTag.String(), Columns: columns}
	for _, cells := range result.Rows {
		row := make([]*string, len(cells))
		for i, cell := range cells {
			if cell != nil {
				row[i] = new(string(cell))
			}
		}
		answer.Rows = append(answer.Rows, row)
	}
	return answer
}

func (pair twins) postgresAnswer(t *testing.T, sql string, params ...string) statementResult {
	t.Helper()
	pair.made.claim(t, sql)
	question := strings.Join(strings.Fields(sql), " ")
	if params != nil {
		question += fmt.Sprintf(" with %q", params)
	}
	return testpg.Answer(pair.answers, question, func() statementResult {
		answer := ask(t, pair.postgres, sql, params)
		// The order of rows can change with PostgreSQL's plan, and the recording must not.
		if !isOrdered(sql) {
			slices.SortFunc(answer.Rows, func(a, b []*string) int { return strings.Compare(showRows(a), showRows(b)) })
		}
		return answer
	})
}

// agree runs a statement on both servers, and reports any difference.
func (pair twins) agree(t *testing.T, sql string, params ...string) {
	t.Helper()
	pair.compare(t, sql, pair.postgresAnswer(t, sql, params...), ask(t, pair.ours, sql, params))
}

// agreeToTheDigit is agree without its allowance for a numeric's last digits.
func (pair twins) agreeToTheDigit(t *testing.T, sql string) {
	t.Helper()
	asText := func(result statementResult) statementResult {
		for i, column := range result.Columns {
			if column.Type == pgtype.NumericOID {
				result.Columns[i] = resultColumn{column.Name + " numeric", pgtype.TextOID}
			}
		}
		return result
	}
	want := pair.postgresAnswer(t, sql)
	want.Columns = slices.Clone(want.Columns)
	pair.compare(t, sql, asText(want), asText(ask(t, pair.ours, sql, nil)))
}

func (twins) compare(t *testing.T, sql string, want, got statementResult) {
	t.Helper()
	switch {
	case want.Code != "" && (got.Code == "" || got.Code == sqlstate.FeatureNotSupported),
		want.Code == "" && got.Code != "":
		t.Errorf("%s\n got error %.400s\nwant error %s", sql, got.Message, want.Message)
	case want.Code != "":
		if want.Code[:2] != got.Code[:2] {
			t.Errorf("%s\n got error %.400s\nwant one of the class of %s", sql, got.Message, want.Message)
		}
	case !slices.Equal(want.Columns, got.Columns):
		t.Errorf("%s\n got columns %v\nwant columns %v", sql, got.Columns, want.Columns)
	default:
		if difference := rowDifference(want, got, isOrdered(sql)); difference != "" {
			t.Errorf("%s\n%s", sql, difference)
		} else if want.Tag != got.Tag {
			t.Errorf("%s\ngot tag %s, want %s", sql, got.Tag, want.Tag)
		}
	}
}

func columnsOf(fields []pgconn.FieldDescription) (columns []resultColumn) {
	for _, field := range fields {
		columns = append(columns, resultColumn{field.Name, field.DataTypeOID})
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
func rowDifference(want, got statementResult, ordered bool) string {
	rest := slices.Clone(got.Rows)
	for _, row := range want.Rows {
		at := slices.IndexFunc(rest, func(candidate []*string) bool {
			for i, column := range want.Columns {
				if (row[i] == nil) != (candidate[i] == nil) ||
					row[i] != nil && !sameValue(column.Type, *row[i], *candidate[i]) {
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

func showRows(rows ...[]*string) string {
	var text strings.Builder
	for _, row := range rows {
		for _, value := range row {
			if value == nil {
				value = new("NULL")
			}
			text.WriteString(*value + "|")
		}
		text.WriteString("\n         ")
	}
	return strings.TrimSpace(text.String())
}

// sameValue allows the differences that the docs state: a numeric's trailing
// zeros, the last digits of what is not exact, and the spacing of JSON.
func sameValue(oid uint32, want, got string) bool {
	if want == got {
		return true
	}
	switch oid {
	case pgtype.NumericOID, pgtype.Float8OID:
		a, isNumber := new(big.Rat).SetString(want)
		b, alsoNumber := new(big.Rat).SetString(got)
		if !isNumber || !alsoNumber {
			return false
		}
		size, _ := new(big.Rat).Abs(a).Float64()
		gap, _ := a.Abs(a.Sub(a, b)).Float64()
		return gap == 0 || (oid == pgtype.Float8OID || len(want) > 14) && gap <= 1e-13*max(size, 1)
	case pgtype.NumericArrayOID, pgtype.Float8ArrayOID:
		elements := func(array string) []string { return strings.Split(strings.Trim(array, "{}"), ",") }
		return slices.EqualFunc(elements(want), elements(got), func(a, b string) bool {
			return sameValue(pgtype.NumericOID, a, b)
		})
	case pgtype.JSONOID, pgtype.JSONBOID:
		var a, b any
		return json.Unmarshal([]byte(want), &a) == nil &&
			json.Unmarshal([]byte(got), &b) == nil && reflect.DeepEqual(a, b)
	}
	return false
}
