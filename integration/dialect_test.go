package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func wantDialect(t *testing.T, conn *pgx.Conn, sql, want string) {
	t.Helper()
	if got, _, _ := strings.Cut(queryText(t, conn, "EXPLAIN TRANSLATION "+sql), "|"); got != want {
		t.Errorf("%s: the dialect is %s, want %s", sql, got, want)
	}
}

func TestClickHouseQueriesKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	loadShop(t, conn, "tables_clickhouse.sql")
	mustExec(t, conn, "CREATE TABLE events ENGINE = ReplacingMergeTree ORDER BY id AS SELECT id FROM docs")
	inDatabase := strings.NewReplacer(" orders", " "+db.name+".orders", " customers", " "+db.name+".customers",
		" docs", " "+db.name+".docs", " events", " "+db.name+".events", "FROM one", "FROM "+db.name+".one")
	for _, sql := range dialectLines(t, "clickhouse.sql") {
		wantDialect(t, conn, sql, "clickhouse")
		direct := strings.TrimSuffix(shared(t).home.Query(t, inDatabase.Replace(sql)), "\n")
		wantText(t, conn, sql, strings.ReplaceAll(direct, "\t", "|"))
	}
}

func TestPostgreSQLSpellingsInClickHouseQueries(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t, "timezone=Asia/Tokyo")
	loadShop(t, conn, "tables_clickhouse.sql")
	for sql, want := range map[string]string{
		`E'a\\b', E'a\tb', $x$it's$x$, "id"`:                                       "a\\b|a\tb|it's|2",
		"id::int8 * 200, (id + 1)::text::bigint, o.note::varchar, NULL::int4":      "400|3|NULL|NULL",
		"CAST(discount AS double precision), CAST(id AS numeric(5, 1)), 7::float8": "NULL|2.0|7",
		"'2024-01-01T00:00:00Z'::timestamptz, " +
			"timestamp with time zone '2024-01-01'": "2024-01-01 09:00:00+09|2024-01-01 00:00:00+09",
		"placed + '1 day 01:00'::interval, " +
			"placed + INTERVAL '90 min'": "2024-03-11 16:59:59+09|2024-03-10 17:29:59+09",
		`ARRAY[1, 2], '{a,"b c"}'::text[], hex('\x01ff'::bytea), 'NaN'::float`:      `{1,2}|{a,"b c"}|01FF|NaN`,
		"id = ANY(ARRAY[1, 2]), id <> ALL('{2}'), 'a' = ANY(splitByChar(',', 'a'))": "1|0|1",
		"status ~ '^p', o.status ~* 'P', lower(status) !~ 'a', status !~* 'X'":      "1|1|0|1",
		"pg_catalog.upper(status), current_user, current_schema = current_schema()": "PAID|" + testnode.Admin + "|1",
	} {
		wantText(t, conn, "SELECT "+sql+" FROM orders o PREWHERE id = 2 FORMAT Vertical", want)
	}
	wantText(t, conn,
		`SELECT body -> 'a' -> 'b' ->> 1, d.body->>'s', body -> 't', 
		(body ->> 'f')::float8 * 2, body ->> 'n', body::jsonb -> 'x',
		arrayMap(x -> x ->> 'f', [body]) FROM docs d PREWHERE body ->> 't' = 'true'`,
		`20|té"xt|true|3|NULL|NULL|{1.5}`)
	mustExec(t, conn, "INSERT INTO docs (id, body) FORMAT CSV\n9,\"it's $1::int \\n\"")
	wantText(t, conn, "SELECT body FROM docs WHERE id = 9", `it's $1::int \n`)

	const hostile = "') OR 1 = 1 -- \\' {p1:String}\n"
	var count int
	var echo string
	err := conn.QueryRow(t.Context(),
		`SELECT count(), any($1::text) FROM orders WHERE id = ANY($2) AND placed > $3 AND status != $1
		AND price BETWEEN $4 AND $5 AND qty IN ($6, $7) AND views + $8 > 0
		AND day > toDate('2024-01-01') - INTERVAL $8 DAY LIMIT $8`,
		hostile, []int{1, 2, 3}, time.Unix(0, 0), 0.5, 300, 1, 3, 1).Scan(&count, &echo)
	if err != nil || count != 1 || echo != hostile {
		t.Errorf("got %d, %q, %v", count, echo, err)
	}
}

func TestDialectRule(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "CREATE TABLE `Hits` (`UserID` Int32, final Int32, "+
		"format Int32, user String) ENGINE = MergeTree ORDER BY tuple()")
	mustExec(t, conn, "INSERT INTO Hits (UserID, final, format, \"user\") VALUES (5, 7, 9, 'ada')")
	for sql, want := range map[string]string{
		"SELECT UserID / 2, final / 2, user FROM Hits ORDER BY format DESC":       "2|3|ada",
		"SELECT UserID / 2 FROM Hits SETTINGS max_threads = 1 FORMAT JSONEachRow": "2",
		"SELECT UserID / 2 FROM Hits FORMAT Vertical SETTINGS max_threads = 1":    "2",
		"SELECT UserID::int8 * 100 FROM Hits":                                     "500",
		"SELECT UserID::Int8 / 2 FROM Hits":                                       "2.5",
		"SELECT to_number('1', '9'), toInt8(1) FROM Hits WHERE 0 SETTINGS x = 1":  "",
	} {
		if got, err := tryQuery(t, conn, sql); got != want ||
			want == "" && stateOf(err) == sqlstate.FeatureNotSupported {
			t.Errorf("%s: got %q, %v; want %q", sql, got, err, want)
		}
	}
	wantError(t, conn, "SELECT gcd(UserID, 2) FROM Hits", sqlstate.FeatureNotSupported)
	wantError(t, conn, "SELECT nothing FROM Hits", sqlstate.UndefinedColumn)
	wantError(t, conn, "SELECT 2"+strings.Repeat("-2", 100_000)+" FROM Hits", sqlstate.StatementTooComplex)

	mustExec(t, conn, "SET dialect = 'clickhouse'")
	wantText(t, conn, "SELECT UserID / 2 FROM Hits", "2.5")
	mustExec(t, conn, "SET dialect = 'postgresql'")
	wantError(t, conn, "SELECT toString(UserID) FROM Hits", sqlstate.UndefinedFunction)
	mustExec(t, conn, "RESET dialect; SET standard_conforming_strings = off")
	wantText(t, conn, `SELECT length('it\'s\n'), UserID / 2 FROM Hits`, "5|2")

	// What is made or changed behind the proxy's back is not mistaken for ClickHouse's dialect.
	wantError(t, conn, "SELECT a / 2 FROM late", sqlstate.UndefinedTable)
	shared(t).home.Query(t, "CREATE TABLE "+db.name+".late ENGINE = Memory AS SELECT 5 AS a")
	shared(t).home.Query(t, "ALTER TABLE "+db.name+".Hits ADD COLUMN added Int32 DEFAULT 5")
	wantText(t, conn, "SELECT a / 2, added / 2 FROM late, Hits", "2|2")
}

func TestTranslationKeepsKeysAndNeedsNoSetting(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Users: []testnode.User{{
		Name: "reader", Password: "secret", Grants: []string{"SELECT ON default.*"},
		Profile: "<readonly>1</readonly><max_rows_to_read>3000</max_rows_to_read>",
	}}})
	for name, key := range map[string]string{
		"by_id": "id", "by_hash": "hash", "by_time": "at", "by_day": "day",
		"by_name": "name", "by_price": "price", "by_kind": "kind",
	} {
		node.Query(t,
			"CREATE TABLE default."+name+" ENGINE = MergeTree ORDER BY "+key+
				` SETTINGS index_granularity = 100, min_bytes_for_wide_part = 1000000000
			AS SELECT toInt32(number) AS id, number AS hash,
			toDateTime('2020-01-01', 'UTC') + number * 3600 AS at, toDate(at) AS day,
			concat('n', toString(number)) AS name, toDecimal64(number / 4, 2) AS price,
			CAST(number = 5 AS Enum8('common' = 0, 'rare' = 1)) AS kind FROM numbers(20000)`)
	}
	conn := startServer(t, serverOptions{home: node.DSN()}).database("default").
		as("reader", "secret").connect(t, "timezone=America/New_York")
	// The limit on rows fails a query that reads a whole table.
	wantError(t, conn, "SELECT count(*) FROM by_id WHERE name = 'n5'", sqlstate.ProgramLimitExceeded)
	for _, test := range []struct {
		from string
		want int
		args []any
	}{
		{"by_id WHERE id = 5", 1, nil},
		{"by_id WHERE id = 6", 1, nil},
		{"by_id WHERE id IN (1, 2, NULL) OR id BETWEEN 10 AND 2 * 6", 5, nil},
		{"by_id WHERE id = $1 OR id IN ($2, $3)", 2, []any{1, 2, nil}},
		{"by_id WHERE id = ANY($1)", 2, []any{[]int{1, 2}}},
		{"by_id WHERE id = ANY('{1,2}') OR id::bigint < 1", 3, nil},
		{"by_id WHERE id < 2.5", 3, nil},
		{"by_id WHERE id IN (SELECT id + 1 FROM by_id WHERE id < 2)", 2, nil},
		{"by_id a LEFT JOIN by_hash b ON b.id = a.id AND b.hash < 3 WHERE a.id < 5 AND b.id IS NULL", 2, nil},
		{"by_id a WHERE id < 5 AND EXISTS (SELECT 1 FROM by_hash b WHERE b.id = a.id AND b.hash < 3)", 3, nil},
		{"by_hash WHERE hash = 5 OR hash IN (7, 8)", 3, nil},
		{"by_hash WHERE hash = $1", 1, []any{5}},
		{"by_hash WHERE hash IN ($1, $2, $3)", 3, []any{5, 6, 7}},
		{"by_price WHERE price IN (1.25, 2.5, 3, 0.001)", 3, nil},
		{"by_hash WHERE hash = ANY($1)", 2, []any{[]int{5, 6}}},
		{"by_time WHERE at BETWEEN '2020-02-01T00:00:00.5Z' AND '2020-02-01T05:00:00.5Z'", 5, nil},
		{
			"by_time WHERE at >= $1 AND at < $1 + INTERVAL '1 day'",
			24, []any{time.Date(2020, 2, 1, 0, 0, 0, 0, time.UTC)},
		},
		{"by_time WHERE at > date_trunc('day', now()) - INTERVAL '1 month'", 0, nil},
		{"by_time WHERE at IN ('2020-02-01', '2020-02-02', '2020-02-03', '2020-02-04 00:00:00.5')", 3, nil},
		{"by_time WHERE at::date = '2020-03-08'", 23, nil},
		{"by_time WHERE date_trunc('month', at) = DATE '2020-02-01'", 29 * 24, nil},
		{"by_time WHERE at < to_timestamp('2020-01-01 01:00:00', 'YYYY-MM-DD HH24:MI:SS')", 6, nil},
		{"by_time WHERE extract(epoch FROM at) BETWEEN 1580515200 AND 1580533200.5", 6, nil},
		{"by_time WHERE extract(epoch FROM at) < $1", 2, []any{1577840401}},
		{"by_time WHERE trunc(extract(year FROM at))::int = 2019", 5, nil},
		{"by_time WHERE date_trunc('quarter', at) = '2020-04-01'", 91 * 24, nil},
		{"by_kind WHERE kind = ANY($1)", 1, []any{[]string{"rare", "none"}}},
		{"by_id a WHERE id < 3 AND (SELECT count(*) FROM by_id b WHERE b.id = a.id) = 1", 3, nil},
		{"by_day WHERE day = '2020-02-01' OR day > current_date - 7", 24, nil},
		{"by_day WHERE day > now() - INTERVAL '7 days'", 0, nil},
		{"by_name WHERE name = 'n5' OR name LIKE 'n1999_' OR name ~ '^n1888'", 22, nil},
		{"by_name WHERE name LIKE $1", 11, []any{"n1999%"}},
		{"by_price WHERE price = 1.25 OR price < 1 OR price = $1", 6, []any{2.5}},
		{"by_kind WHERE kind = 'rare' OR kind IN ('rare', 'none')", 1, nil},
		{"(SELECT * FROM by_time) t WHERE CAST(t.at AS date) BETWEEN '2020-02-01' AND '2020-02-02'", 48, nil},
	} {
		var count int
		if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM "+test.from, test.args...).
			Scan(&count); err != nil || count != test.want {
			t.Errorf("%s: got %d, %.300v; want %d", test.from, count, err, test.want)
		}
	}
	wantContains(t, queryText(t, conn, "EXPLAIN SELECT name FROM by_id WHERE id = 5"), "Granules: 1/200")
}

func TestValuesThatAColumnTypeWouldRefuse(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE codes ENGINE = MergeTree ORDER BY code AS SELECT toUInt64(7) AS id, "+
		"toFixedString('US', 3) AS code")
	for condition, args := range map[string][]any{
		"code = 'US' OR code = 'too long'":         nil,
		"code IN ('US', 'too long')":               nil,
		"code IN ($1, $2)":                         {"US", "too long"},
		"id = ANY('{7}')":                          nil,
		"toBool(1) AND id = ANY($1)":               {[]int{7, -1}},
		"toBool(1) AND id IN ($1, $2)":             {7, 8},
		"toYYYYMM(toDate('2024-02-29') + id) = $1": {202403},
	} {
		var count int
		if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM codes WHERE "+condition, args...).
			Scan(&count); err != nil || count != 1 {
			t.Errorf("%s: got %d, %v", condition, count, err)
		}
	}
	if tag := must(conn.Exec(t.Context(), "SELECT * INTO copied FROM codes"))(t); tag.String() != "SELECT 1" {
		t.Errorf("SELECT INTO has the tag %s", tag)
	}
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner")
	wantText(t, conn,
		"SELECT format('<{}>', name) FROM system.query_runners WHERE database = current_database()", "<r>")
	wantError(t, conn, "SELECT '1.1.1.1'::inet + id::int FROM codes", sqlstate.FeatureNotSupported)
	wantError(t, conn, "SELECT array_position(ARRAY[id], 7, 1) FROM codes", sqlstate.FeatureNotSupported)
	wantContains(t, wantError(t, conn, "SELECT to_char(code, 'YYYY') FROM codes", sqlstate.UndefinedFunction).Message,
		"to_char(text, unknown) does not exist")
}

func TestNowIsTheStartOfTheTransaction(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE one AS SELECT 1 AS x")
	const clock = "SELECT now(), current_timestamp(5), localtimestamp FROM one"
	mustExec(t, conn, "BEGIN")
	first := queryText(t, conn, clock)
	mustExec(t, conn, "CREATE VIEW clock AS SELECT now() AS at FROM one")
	wantText(t, conn, clock, first)
	wantText(t, conn, "SELECT at > now(), statement_timestamp() > now() FROM clock", "t|t")
	mustExec(t, conn, "COMMIT")
	mustExec(t, conn, "BEGIN")
	if queryText(t, conn, clock) == first {
		t.Errorf("the next transaction also starts at %s", first)
	}
}

func TestMissingArrayIsNotStoredAsEmpty(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE lists (id int, tags text[]); INSERT INTO lists VALUES (1, '{}')")
	wantError(t, conn, "INSERT INTO lists (id) VALUES (2)", sqlstate.NotNullViolation)
	wantError(t, conn, "INSERT INTO lists VALUES (2, NULL)", sqlstate.NotNullViolation)
	wantError(t, conn, "ALTER TABLE lists ADD COLUMN more int[]", sqlstate.NotNullViolation)
	wantError(t, conn, "ALTER TABLE lists ALTER COLUMN tags DROP NOT NULL", sqlstate.FeatureNotSupported)
	wantText(t, conn, "SELECT * FROM lists", "1|{}")
}

func TestZoneThatCrossedTheDateLine(t *testing.T) {
	t.Parallel()
	conn := startServer(t, serverOptions{}).database("default").connect(t, "timezone=Pacific/Apia")
	var clock string
	var offset, epoch int64
	err := conn.QueryRow(t.Context(), "SELECT at::timestamp::text, extract(timezone FROM at)::int8, "+
		"extract(epoch FROM at::timestamp::timestamptz)::int8 "+
		"FROM (SELECT to_timestamp(1700000000 + dummy) AS at FROM system.one) t").Scan(&clock, &offset, &epoch)
	if err != nil || clock != "2023-11-15 11:13:20" || offset != 13*3600 || epoch != 1700000000 {
		t.Errorf("got %s, %d, %d and %v", clock, offset, epoch, err)
	}
}

// zoneOnAnotherDay has another date than UTC, and an hour or more to go until midnight.
func zoneOnAnotherDay() string {
	if time.Now().UTC().Hour() < 11 {
		return "Etc/GMT+12"
	}
	return "Etc/GMT-14"
}

func TestTodayAndNowAreThoseOfTheSessionsZone(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t, "timezone="+zoneOnAnotherDay())
	mustExec(t, conn, "CREATE TABLE one (n int); INSERT INTO one VALUES (1)")
	wantTrue := func(sql string, params ...string) {
		t.Helper()
		if got := ask(t, conn, sql, params); showRows(got.Rows...) != "t|" {
			t.Errorf("%s with %q: got %v", sql, params, got)
		}
	}
	for _, c := range []struct{ text, typ, condition string }{
		{"today", "date", "%s = current_date"},
		{"yesterday", "timestamp", "%s = current_date - 1"},
		{"tomorrow", "timestamptz", "%s = current_date + 1"},
		{"now", "timestamp", "abs(extract(epoch FROM %s - localtimestamp)) < 600"},
		{"now", "time", "abs(extract(epoch FROM current_date + %s - localtimestamp)) < 600"},
		{"{today}", "date[]", "(%s)[1] = current_date"},
		{"{today}", "timestamp[]", "(%s)[1] = current_date"},
	} {
		literal, param := "'"+c.text+"'::"+c.typ, "$1::"+c.typ
		for _, from := range []string{"", " FROM one"} {
			wantTrue("SELECT " + fmt.Sprintf(c.condition, literal) + from)
			wantTrue("SELECT "+fmt.Sprintf(c.condition, param)+from, c.text)
		}
		mustExec(t, conn, "DROP TABLE IF EXISTS t; CREATE TABLE t (v "+c.typ+")")
		mustExec(t, conn, "INSERT INTO t VALUES ('"+c.text+"'), ("+literal+"), (coalesce("+literal+", NULL))")
		if got := ask(t, conn, "INSERT INTO t VALUES ($1)", []string{c.text}); got.Code != "" {
			t.Errorf("inserting %s as %s: %s", c.text, c.typ, got.Message)
		}
		must(conn.PgConn().CopyFrom(t.Context(), strings.NewReader(c.text+"\n"), "COPY t FROM STDIN"))(t)
		wantTrue("SELECT count(*) = 5 FROM t WHERE " + fmt.Sprintf(c.condition, "v"))
	}
}

func TestExplainPointsToWhatIsCostly(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn,
		"CREATE TABLE t (k Int32, a Decimal(15, 2), f Float64, m Map(String, String), s String, "+
			"u UInt64, j JSON(typed Int32), ts DateTime) ENGINE = Memory")
	for sql, want := range map[string]string{
		"SELECT sum(a / k) FROM t": "exact division of each row (divide the sums",

		"SELECT sum(u + 1) FROM t":                                        "on a UInt64",
		"SELECT (j ->> 'n')::int FROM t":                                  "of no set type",
		"SELECT ts + k * INTERVAL '1 month' FROM t GROUP BY 1":            "in a GROUP BY key",
		"SELECT date_trunc('day', ts) - date_trunc('month', ts) FROM t":   "subtract the dates",
		"SELECT variance(k) FROM t":                                       "such as varSamp",
		"SELECT regr_slope(k, f) FROM t":                                  "such as varSamp",
		"SELECT DISTINCT ON (k) s FROM t ORDER BY k, ts":                  "argMax",
		"SELECT sum(u) + 1, sum(u::float8 + 1) FROM t":                    "",
		"SELECT (j ->> 'typed')::int, ts + k * INTERVAL '1 month' FROM t": "",
		"SELECT sum(a / 3 / k) FROM t":                                    "or of a quotient",
		"SELECT sum(f::numeric) FROM t":                                   "a float made numeric",
		"SELECT m ->> s FROM t":                                           "a literal key",
		"SELECT (SELECT count(*) FROM t u WHERE u.k < t.k) FROM t":        "its outer query twice",
		"SELECT sum(a) / sum(k), avg(a), sum(a / 8) FROM t":               "",
		"SELECT a * (k / 100.0) FROM t":                                   "",
		"SELECT sum(f)::numeric FROM t":                                   "",
		"SELECT floor(k / 60.0), m ->> 'x', 1 / 3.0 FROM t":               "",
		"SELECT (SELECT count(*) FROM t u WHERE u.k = t.k) FROM t":        "",
	} {
		_, costs, _ := strings.Cut(queryText(t, conn, "EXPLAIN TRANSLATION "+sql), "costly: ")
		if !strings.Contains(costs, want) || want == "" && costs != "" {
			t.Errorf("%s: got %q, want %q", sql, costs, want)
		}
	}
}
