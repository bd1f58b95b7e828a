package integration

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// typeCase is a ClickHouse value, and how a client in sampleZone sees it.
type typeCase struct {
	clickHouse, literal string
	postgres, text      string
}

const sampleZone = "timezone=America/New_York"

// twoWayTypes can be written back from what a client sees.
func twoWayTypes() []typeCase {
	return []typeCase{
		{"Bool", "true", "bool", "t"},
		{"Int8", "-128", "int2", "-128"},
		{"UInt8", "255", "int2", "255"},
		{"Int16", "-32768", "int2", "-32768"},
		{"UInt16", "65535", "int4", "65535"},
		{"Int32", "-2147483648", "int4", "-2147483648"},
		{"UInt32", "4294967295", "int8", "4294967295"},
		{"Int64", "-9223372036854775808", "int8", "-9223372036854775808"},
		{"UInt64", "18446744073709551615", "numeric", "18446744073709551615"},
		{"Int128", "'-170141183460469231731687303715884105728'", "numeric", "-170141183460469231731687303715884105728"},
		{"UInt128", "'100000000000000000000000000000000000001'", "numeric", "100000000000000000000000000000000000001"},
		{"Int256", "-1", "numeric", "-1"},
		{
			"UInt256", "bitNot(toUInt256(0))", "numeric",
			"115792089237316195423570985008687907853269984665640564039457584007913129639935",
		},
		{"BFloat16", "-1.5", "float4", "-1.5"},
		{"Float32", "0.1", "float4", "0.1"},
		{"Float64", "1e100", "float8", "1e+100"},
		{"Array(Float64)", "[nan, inf, -inf, -0.]", "_float8", "{NaN,Infinity,-Infinity,-0}"},
		{"Decimal(9, 2)", "'-0.05'", "numeric", "-0.05"},
		{"Decimal(18, 4)", "'12.5'", "numeric", "12.5000"},
		{
			"Decimal(76, 40)", "'-123456789012345678901234567890123456.5'", "numeric",
			"-123456789012345678901234567890123456.5" + strings.Repeat("0", 39),
		},
		{"String", `'a\t"é"\\\n,\'N'`, "text", "a\t\"é\"\\\n,'N"},
		{"String", `'\\N'`, "text", `\N`},
		{"String", "''", "text", ""},
		{"FixedString(4)", "'ab'", "text", "ab"},
		{`Enum8('a\'b' = -1, 'c' = 2)`, "-1", "text", "a'b"},
		{"Enum16('x' = 1000)", "'x'", "text", "x"},
		{"UUID", "'00112233-4455-6677-8899-aabbccddeeff'", "uuid", "00112233-4455-6677-8899-aabbccddeeff"},
		{"IPv4", "'1.2.3.4'", "inet", "1.2.3.4"},
		{"IPv6", "'2001:db8::1'", "inet", "2001:db8::1"},
		{"Date", "'2149-06-06'", "date", "2149-06-06"},
		{"Date32", "'1900-01-01'", "date", "1900-01-01"},
		{"DateTime", "0", "timestamptz", "1969-12-31 19:00:00-05"},
		{"DateTime('Asia/Tokyo')", "4294967295", "timestamptz", "2106-02-07 01:28:15-05"},
		{"DateTime64(3, 'UTC')", "'2299-12-31 23:59:59.999'", "timestamptz", "2299-12-31 18:59:59.999-05"},
		{"DateTime64(6, 'UTC')", "'1900-07-01 00:00:00.000001'", "timestamptz", "1900-06-30 19:00:00.000001-05"},
		{"DateTime64(6, 'UTC')", "'1969-12-31 23:59:59.75'", "timestamptz", "1969-12-31 18:59:59.75-05"},
		{"DateTime64(0, 'Asia/Tokyo')", "'9999-12-31 00:00:00'", "timestamptz", "9999-12-30 10:00:00-05"},
		{
			"Array(DateTime64(1))", "[toDateTime64('1960-10-30 05:30:00', 1, 'UTC')]",
			"_timestamptz", `{"1960-10-30 01:30:00-04"}`,
		},
		{"Array(DateTime64(9, 'UTC'))", "['2024-07-01 00:00:00.5']", "_timestamptz", `{"2024-06-30 20:00:00.5-04"}`},
		{"Time", "'-100:02:03'", "interval", "-100:02:03"},
		{"Time64(3)", "'01:02:03.25'", "interval", "01:02:03.25"},
		{"Nullable(Int32)", "7", "int4", "7"},
		{"LowCardinality(String)", "'low'", "text", "low"},
		{"LowCardinality(Nullable(String))", "''", "text", ""},
		{"SimpleAggregateFunction(max, Int32)", "3", "int4", "3"},
		{"Array(UInt64)", "[]", "_numeric", "{}"},
		{"Array(Nullable(Int32))", "[1, NULL]", "_int4", "{1,NULL}"},
		{"Array(LowCardinality(String))", `['', 'NULL', 'a b', '"\\', '\'']`, "_text", `{"","NULL","a b","\"\\",'}`},
		{"Array(Array(Int8))", "[[1, 2], [], [3]]", "json", "[[1,2],[],[3]]"},
		{"Map(String, Array(Date))", `map('k\n', ['2024-02-29'])`, "json", `{"k\n":["2024-02-29"]}`},
		{"Map(Int32, DateTime('UTC'))", "map(-1, '2024-01-01 05:00:00')", "json", `{"-1":"2024-01-01T00:00:00-05:00"}`},
		{
			"Tuple(UInt64, Nullable(String), Bool, Float64)", "(18446744073709551615, NULL, true, inf)",
			"json", `[18446744073709551615,null,true,"Infinity"]`,
		},
		{
			"Tuple(`a b` Decimal(5, 1), c UUID)", "(1.5, '00112233-4455-6677-8899-aabbccddeeff')",
			"json", `{"a b":1.5,"c":"00112233-4455-6677-8899-aabbccddeeff"}`,
		},
		{"Point", "(1.5, 2)", "json", "[1.5,2]"},
		{"MultiPolygon", "[[[(0, 1)]]]", "json", "[[[[0,1]]]]"},
		{"JSON", `'{"a":{"b":1,"c":["x"]},"a-b":true}'`, "json", `{"a-b":true,"a":{"b":1,"c":["x"]}}`},
		{
			"JSON(max_dynamic_paths=1, t.u UInt8, SKIP s)", `'{"a":1,"b":[{"c":1.5}],"d":"x","t":{"u":2}}'`,
			"json", `{"a":1,"b":[{"c":1.5}],"d":"x","t":{"u":2}}`,
		},
		{"Variant(String, UInt32)", "'word'", "text", "word"},
		{"Dynamic", "'word'", "text", "word"},
	}
}

// oneWayTypes are those that cannot be stored, or that lose something on the way out.
func oneWayTypes() []typeCase {
	return []typeCase{
		{"String", `'a\0b\xff'`, "text", "a\uFFFDb\uFFFD"},
		{"DateTime64(9, 'UTC')", "'1969-12-31 23:59:59.999999999'", "timestamptz", "1969-12-31 18:59:59.999999-05"},
		{"IntervalQuarter", "5", "interval", "1 year 3 mons"},
		{"IntervalSecond", "-90", "interval", "-00:01:30"},
		{"Tuple()", "tuple()", "json", "[]"},
		{"Array(Nothing)", "[]", "_text", "{}"},
		{"Nested(a UInt8, b String)", "[(1, 'x')]", "json", `[{"a":1,"b":"x"}]`},
		{"Map(Array(UInt8), UInt8)", "map([1], 2)", "json", `{"{1}":2}`},
		{"Geometry", "CAST((1, 2), 'Point')", "text", "[1,2]"},
		{"Array(Dynamic)", "[1::Dynamic, 'a b'::Dynamic, NULL]", "_text", `{1,"a b",NULL}`},
		{
			"Dynamic(max_types=0)", "map('a', (toDecimal32(1.5, 1), [toNullable(toDate('2024-02-29'))], " +
				"CAST('x', 'Enum8(''x'' = -1)')))", "text", `{"a":[1.5,["2024-02-29"],"x"]}`,
		},
		{"QBit(Float32, 3)", "[1, 2, 3.5]", "text", "[1,2,3.5]"},
		{"AggregateFunction(sum, UInt8)", "sumState(toUInt8(7))", "text", "0700000000000000"},
	}
}

// inClickHouseDialect makes a session's statements reach ClickHouse as written.
func inClickHouseDialect(t testing.TB, db database) *pgx.Conn {
	conn := db.connect(t, sampleZone)
	mustExec(t, conn, "SET dialect = 'clickhouse'; SET standard_conforming_strings = off")
	return conn
}

func (c typeCase) expression() string {
	return "CAST(" + c.literal + ", " + sqllex.QuoteString(c.clickHouse) + ")"
}

func (c typeCase) oid() pgtypes.OID {
	t, _ := pgtypes.ByName(c.postgres)
	return t.OID
}

func TestEveryTypeIsRead(t *testing.T) {
	t.Parallel()
	conn := inClickHouseDialect(t, newDatabase(t))
	for _, c := range append(twoWayTypes(), oneWayTypes()...) {
		sql := "SELECT " + c.expression() + " AS a, a AS b, 7"
		answer := conn.PgConn().ExecParams(t.Context(), sql, nil, nil, nil, []int16{0, 1, 0}).Read()
		if answer.Err != nil {
			t.Errorf("%s: %v", sql, answer.Err)
			continue
		}
		described := must(conn.Prepare(t.Context(), "", sql))(t).Fields[0].DataTypeOID
		if oid := answer.FieldDescriptions[0].DataTypeOID; pgtypes.OID(oid) != c.oid() || described != oid {
			t.Errorf("%s is %s, described as %s; want %s", c.clickHouse,
				pgtypes.OID(oid), pgtypes.OID(described), c.oid())
		}
		row, binary := answer.Rows[0], must(pgtypes.AppendBinary(nil, c.oid(), c.text))(t)
		if string(row[0]) != c.text || !bytes.Equal(row[1], binary) || string(row[2]) != "7" {
			t.Errorf("%s:\n got %q, %x\nwant %q, %x", sql, row[0], row[1], c.text, binary)
		}
	}
}

// everyTypeTable makes a table with a column of each two-way type, and a row.
func everyTypeTable(t testing.TB, conn *pgx.Conn) []typeCase {
	var columns, literals []string
	for i, c := range twoWayTypes() {
		columns, literals = append(columns, fmt.Sprintf("c%d %s", i, c.clickHouse)), append(literals, c.expression())
	}
	mustExec(t, conn, "CREATE TABLE every ("+strings.Join(columns, ", ")+") ENGINE = Memory")
	mustExec(t, conn, "INSERT INTO every SELECT "+strings.Join(literals, ", "))
	return twoWayTypes()
}

func TestEveryTypeIsWritten(t *testing.T) {
	t.Parallel()
	conn := inClickHouseDialect(t, newDatabase(t))
	cases := everyTypeTable(t, conn)
	for _, format := range []string{"text", "csv", "binary"} {
		data := copyOut(t, conn, "COPY (SELECT * FROM every LIMIT 1) TO STDOUT (FORMAT "+format+")")
		must(copyIn(t, conn, "COPY every FROM STDIN (FORMAT "+format+")", data))(t)
	}
	var marks []string
	var texts, binaries [][]byte
	for i, c := range cases {
		marks, texts = append(marks, "$"+strconv.Itoa(i+1)), append(texts, append([]byte{}, c.text...))
		binaries = append(binaries, must(pgtypes.AppendBinary([]byte{}, c.oid(), c.text))(t))
	}
	insert := "INSERT INTO every VALUES (" + strings.Join(marks, ", ") + ")"
	must(conn.PgConn().ExecParams(t.Context(), insert, texts, nil, nil, nil).Close())(t)
	must(conn.PgConn().ExecParams(t.Context(), insert, binaries, nil, []int16{1}, nil).Close())(t)
	// Without its last two values the statement can be joined with others.
	var batch pgconn.Batch
	for range 2 {
		batch.ExecParams("INSERT INTO every VALUES ("+strings.Join(marks[:len(marks)-2], ", ")+", 'word', 'word')",
			texts[:len(texts)-2], nil, nil, nil)
	}
	must(conn.PgConn().ExecBatch(t.Context(), &batch).ReadAll())(t)
	rows := must(conn.PgConn().Exec(t.Context(), "SELECT * FROM every SETTINGS max_threads = 1").ReadAll())(t)[0].Rows
	for way, name := range []string{
		"a literal", "text COPY", "CSV COPY", "binary COPY", "a text parameter", "a binary parameter", "a batch",
	} {
		for i, c := range cases {
			if got := rows[way][i]; got == nil || string(got) != c.text {
				t.Errorf("%s written by %s: got %q, want %q", c.clickHouse, name, got, c.text)
			}
		}
	}
}

func TestCountsAreBigint(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	fields := must(conn.Prepare(t.Context(), "", `SELECT count(), countIf(number > 1) AS some, uniq(number) kinds,
		count() OVER () AS w, count() + max(number) AS mixed, max(number) FROM numbers(3)`))(t).Fields
	for i, want := range []pgtypes.OID{
		pgtypes.Int8, pgtypes.Int8, pgtypes.Int8, pgtypes.Int8, pgtypes.Numeric, pgtypes.Numeric,
	} {
		if got := pgtypes.OID(fields[i].DataTypeOID); got != want {
			t.Errorf("%s is %s, want %s", fields[i].Name, got, want)
		}
	}
}

func TestOnlyCountsAreBigint(t *testing.T) {
	t.Parallel()
	conn := inClickHouseDialect(t, newDatabase(t))
	const counted = "(SELECT count() AS n FROM numbers(3))"
	for query, want := range map[string]string{
		"SELECT cityHash64(n) AS n FROM " + counted:                                    "numeric",
		"SELECT n AS m, cityHash64(4) AS n FROM " + counted:                            "numeric numeric",
		"SELECT * REPLACE (cityHash64(n) AS n) FROM " + counted:                        "numeric",
		"SELECT count() UNION ALL SELECT cityHash64(4)":                                "numeric",
		"SELECT n FROM (SELECT cityHash64(4) AS n) WHERE 3 IN " + counted:              "numeric",
		"SELECT *, n AS m, n * n FROM " + counted + " AS s LIMIT 1":                    "bigint bigint numeric",
		"WITH c AS " + counted + " SELECT n FROM c UNION ALL (SELECT length('ab'))":    "bigint",
		"WITH count() AS n SELECT DISTINCT n FROM numbers(3) FORMAT CSV":               "bigint",
		"SELECT count() OVER () AS a, *, rank() OVER w FROM numbers(1) WINDOW w AS ()": "bigint numeric bigint",
	} {
		outcome := conn.PgConn().ExecParams(t.Context(), query, nil, nil, nil, nil).Read()
		var got []string
		for _, field := range outcome.FieldDescriptions {
			got = append(got, pgtypes.OID(field.DataTypeOID).String())
		}
		if outcome.Err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, %v; want %s", query, got, outcome.Err, want)
		}
	}
	const hashed = "SELECT cityHash64(n) AS n FROM " + counted
	wantText(t, conn, hashed, shared(t).home.Query(t, hashed))
}

func TestTotalsAndExtremesAreNoRows(t *testing.T) {
	t.Parallel()
	wantText(t, newDatabase(t).connect(t),
		"SELECT number % 2 AS k, count() FROM numbers(5) GROUP BY k WITH TOTALS ORDER BY k SETTINGS extremes = 1",
		"0|3\n1|2")
}

func TestEveryLayoutOfDynamicAndJSON(t *testing.T) {
	t.Parallel()
	conn := inClickHouseDialect(t, newDatabase(t))
	for _, setting := range []string{"max_block_size = 2", "output_format_native_write_json_as_string = 1",
		"output_format_native_use_flattened_dynamic_and_json_serialization = 1"} {
		wantText(t, conn,
			`SELECT CAST('{"k' || toString(number) || '":[1,null],"t":"x"}',
		'JSON(max_dynamic_paths=1, t LowCardinality(String))'),
			CAST(multiIf(number = 0, NULL, number = 1, 'a'::Dynamic, [number]::Dynamic), 'Dynamic(max_types=1)'),
		toLowCardinality(nullIf(toString(number), '1'))
			FROM numbers(3) SETTINGS `+setting,
			`{"k0":[1,null],"t":"x"}|NULL|0`+"\n"+`{"k1":[1,null],"t":"x"}|a|NULL`+"\n"+`{"k2":[1,null],"t":"x"}|{2}|2`)
	}
}

// ClickHouse would wrap, clamp or zero each of these.
func TestValuesThatDoNotFitAreRefused(t *testing.T) {
	t.Parallel()
	conn := inClickHouseDialect(t, newDatabase(t))
	mustExec(t, conn,
		`CREATE TABLE t (u8 UInt8, u64 UInt64, i128 Int128, dec Decimal(4, 2), d Date, d32 Date32, ts DateTime,
		ts9 DateTime64(9), fixed FixedString(2), e Enum8('a' = 1), ip IPv4, list Array(UInt8),
		j JSON, pair Tuple(a Int8, b Int8)) ENGINE = Memory`)
	for _, c := range []struct {
		column, value string
		code          sqlstate.Code
	}{
		{"u8", "256", sqlstate.NumericValueOutOfRange},
		{"u8", "1.5", sqlstate.InvalidTextRepresentation},
		{"u64", "-1", sqlstate.NumericValueOutOfRange},
		{"u64", "18446744073709551616", sqlstate.NumericValueOutOfRange},
		{"i128", "170141183460469231731687303715884105728", sqlstate.NumericValueOutOfRange},
		{"dec", "99.995", sqlstate.NumericValueOutOfRange},
		{"dec", "NaN", sqlstate.NumericValueOutOfRange},
		{"d", "1969-12-31", sqlstate.DatetimeFieldOverflow},
		{"d32", "infinity", sqlstate.DatetimeFieldOverflow},
		{"d32", "03/04/2024", sqlstate.InvalidDatetimeFormat},
		{"ts", "2107-01-01", sqlstate.DatetimeFieldOverflow},
		{"ts9", "2263-01-01", sqlstate.DatetimeFieldOverflow},
		{"fixed", "abc", sqlstate.StringDataRightTruncation},
		{"e", "b", sqlstate.InvalidTextRepresentation},
		{"ip", "::1", sqlstate.InvalidTextRepresentation},
		{"list", "{1,300}", sqlstate.NumericValueOutOfRange},
		{"list", "{NULL}", sqlstate.NullValueNotAllowed},
		{"j", "[1]", sqlstate.InvalidTextRepresentation},
		{"pair", `{"a":1}`, sqlstate.InvalidTextRepresentation},
	} {
		t.Run(c.column+"="+c.value, func(t *testing.T) {
			_, err := copyIn(t, conn, "COPY t ("+c.column+") FROM STDIN", c.value+"\n")
			wantState(t, err, c.code)
			_, err = conn.PgConn().ExecParams(t.Context(), "INSERT INTO t ("+c.column+") VALUES ($1)",
				[][]byte{[]byte(c.value)}, nil, nil, nil).Close()
			wantState(t, err, c.code)
		})
	}
	wantText(t, conn, "SELECT count() FROM t", "0")
}

// awkwardText is made of what quoting, escaping and placeholders give a meaning to.
func awkwardText() *rapid.Generator[string] {
	pieces := []string{
		"'", `"`, "`", `\`, `\N`, "\n", "\r", "\t", "\b", "{", "}", "(", ")", ",", ";",
		"--", "/*", "$1", "{p1:String}", "NULL", " ", "é", "x41", "0", "%", "\x1b",
	}
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(pieces), rapid.StringN(1, 2, -1)), 0, 8),
		func(parts []string) string { return strings.ReplaceAll(strings.Join(parts, ""), "\x00", "") })
}

func TestParametersAndNamesArriveExactly(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t, sampleZone)
	mustExec(t, conn, `CREATE TABLE t (round Int32, s String, e String, raw String, list Array(Nullable(String)),
		f Float64, g Float32, ts DateTime64(6), n Decimal(38, 10)) ENGINE = Memory`)
	const insert = "INSERT INTO t VALUES ($1, $2, $2 || '', $3, $4, $5, $6, $7, $8)"
	oids := []uint32{0, uint32(pgtypes.Text), uint32(pgtypes.Bytea), 0, 0, 0, 0, 0}
	for round := range 25 {
		text, raw := awkwardText().Example(round), rapid.SliceOf(rapid.Byte()).Example(round)
		f, g := rapid.Float64().Example(round)/3, rapid.Float32().Example(round)/3
		micros, units := rapid.Int64Range(-6e16, 25e16).Example(round), rapid.Int64().Example(round)
		params := [][]byte{
			[]byte(strconv.Itoa(round)), append([]byte{}, text...), pgtypes.AppendBytea(nil, raw),
			pgtypes.AppendArray(nil, pgtypes.Array{Elems: []pgtypes.Value{{Text: text}, {Null: true}}}),
			pgtypes.AppendFloat(nil, pgtypes.Float8, f), pgtypes.AppendFloat(nil, pgtypes.Float4, float64(g)),
			(&pgtypes.Clock{}).AppendTimestampTZ(nil, micros), fmt.Appendf(nil, "%de-10", units),
		}
		must(conn.PgConn().ExecParams(t.Context(), insert, params, oids, nil, nil).Close())(t)
		var batch pgconn.Batch
		batch.ExecParams(insert, params, oids, nil, nil)
		batch.ExecParams(insert, params, oids, nil, nil)
		must(conn.PgConn().ExecBatch(t.Context(), &batch).ReadAll())(t)
		want := fmt.Sprintf("%X|%[1]X|%X|%[1]X|1|%[3]d|%d|%d|%d", text,
			raw, math.Float64bits(f), math.Float32bits(g), micros, units)
		wantText(t, conn,
			`SELECT hex(s), hex(e), hex(raw), hex(list[1]), toUInt8(isNull(list[2])),
		reinterpretAsUInt64(f), reinterpretAsUInt32(g),
			toUnixTimestamp64Micro(ts), reinterpretAsInt128(n) FROM t WHERE round = `+strconv.Itoa(round),
			want+"\n"+want+"\n"+want)

		// Names and literals, in each dialect.
		name := "n" + text
		quoted, literal := pgx.Identifier{name}.Sanitize(), "'"+strings.ReplaceAll(text, "'", "''")+"'"
		for same, dialect := range map[string]string{"s = $1": "postgresql", "equals(s, $1)": "clickhouse"} {
			mustExec(t, conn, "SET dialect = "+dialect+"; SET standard_conforming_strings = on")
			sql := "SELECT s AS " + quoted + " FROM t WHERE " + same + " AND e = " + literal + " LIMIT 1"
			answer := conn.PgConn().ExecParams(t.Context(), sql, params[1:2], nil, nil, nil).Read()
			if answer.Err != nil || len(answer.Rows) != 1 ||
				answer.FieldDescriptions[0].Name != name || string(answer.Rows[0][0]) != text {
				t.Errorf("%q: %q, %+v, %v", sql, answer.Rows, answer.FieldDescriptions, answer.Err)
			}
		}
		mustExec(t, conn, "RESET dialect")
	}
}

func TestCopyOfTypesWithSeveralShapes(t *testing.T) {
	t.Parallel()
	conn := inClickHouseDialect(t, newDatabase(t))
	mustExec(t, conn,
		`CREATE TABLE t (v Variant(Array(UInt8), Date, Float64, Int64, LowCardinality(String)), g Geometry, d Dynamic,
		q QBit(Float32, 2), s AggregateFunction(sum, UInt8)) ENGINE = Memory`)
	var data string
	for _, v := range []string{"7", "007", "1.5", "{1,2}", "2024-02-29", `\N`} {
		data += v + "\t[1,2]\t\\N\t[1,2.5]\t0700000000000000\n"
	}
	must(copyIn(t, conn, "COPY t FROM STDIN", data))(t)
	if got := copyOut(t, conn, "COPY t TO STDOUT"); got != data {
		t.Errorf("got %q", got)
	}
	wantText(t, conn, "SELECT groupArray(variantType(v)), sumMerge(s) FROM t",
		"{Int64,LowCardinality(String),Float64,Array(UInt8),Date,None}|42")
	mustExec(t, conn, "INSERT INTO t (v, d) VALUES ($1, $2)", nil, nil)
	wantText(t, conn, "SELECT countIf(isNull(v)), countIf(isNull(d)) FROM t", "2|7")
	_, err := copyIn(t, conn, "COPY t (g) FROM STDIN", "[[0,0],[1,1]]\n")
	wantState(t, err, sqlstate.InvalidTextRepresentation)
}
