package catalog

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
	"github.com/clickrunner/clickrunner/translate/sem"
)

func (s *twinSession) compareFile(t *testing.T, file string) {
	for _, sql := range statements(t, file) {
		for _, format := range []pgtypes.Format{pgtypes.TextFormat, pgtypes.BinaryFormat} {
			if err := s.compare(t, sql, format); err != nil {
				t.Errorf("%s\n  not answered: %v", sql, err)
				break
			}
		}
	}
}

func TestAgainstRecordedAnswers(t *testing.T) {
	t.Parallel()
	compareRecorded(t, testpg.Replay, func(*testing.T) *pgconn.PgConn { return nil })
}

func compareRecorded(t *testing.T, mode testpg.Mode, connectPostgres func(*testing.T) *pgconn.PgConn) {
	run := func(name string, test func(*testing.T, *twinSession)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTwin(t, testpg.OpenRecording(t, "testdata/answers/"+name+".tsv", mode), connectPostgres(t)))
		})
	}
	run("language", func(t *testing.T, twin *twinSession) { twin.compareFile(t, "language") })
	run("browsing", func(t *testing.T, twin *twinSession) { twin.withTables(t).compareFile(t, "browsing") })
	run("parameters", compareParameters)
	for name, generated := range generators {
		run(name, func(t *testing.T, twin *twinSession) { generated.compare(t, twin, generated.recorded) })
	}
}

func compareParameters(t *testing.T, twin *twinSession) {
	queries := map[string][]string{
		"SELECT $1":                        {"x"},
		"SELECT $1::int8 + $2, $2":         {"1", "2"},
		"SELECT $1::int":                   {"one"},
		"SELECT $2::int":                   {"1", "2"},
		"SELECT $1::uuid, $2::bytea":       {"{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}", `a\000`},
		"SELECT $1::timestamp, $2::date":   {"2024-02-29 01:02:03.000004", "2024-02-29"},
		"SELECT $1::text::regtype::oid":    {"double precision[]"},
		"SELECT coalesce($1, 1.5), $2 = 1": {"2", "1"},
		"SELECT typname FROM pg_type WHERE oid = ANY ($1) ORDER BY 1 LIMIT $2 OFFSET $3": {"{16,20,25}", "1", "1"},
		"SELECT oid FROM pg_type WHERE typname = $1 OR typname LIKE $2":                  {"int4", "float_"},
		"SELECT oid FROM pg_type WHERE typname IN ($1, $2) AND typtype = $3":             {"int4", "text", "b"},
	}
	for _, sql := range slices.Sorted(maps.Keys(queries)) {
		if err := twin.compare(t, sql, pgtypes.BinaryFormat, queries[sql]...); err != nil {
			t.Errorf("%s\n  not answered: %v", sql, err)
		}
	}
}

// samples are values of each type, the edges included.
var samples = [][]string{
	{"NULL", "'2'", "'a b'", "''", "'{1,2}'", "'epoch'"},
	{"true", "NULL::bool"},
	{"3::int2", "(-32768)::int2"},
	{"0", "1", "2", "-1", "-7", "40", "NULL::int"},
	{"10485247::int8", "9223372036854775807", "(-9223372036854775808)"},
	{"2.50", "-0.5", "0.0", "12345.678", "0.00003", "20971000000000000000"},
	{"1.5::float4", "3e38::float4"},
	{"2.5::float8", "'-0'::float8", "'NaN'::float8", "'Infinity'::float8", "1e-300::float8"},
	{
		"'a b,c'::text", "'b'::text", "'(a)|(b)'::text", "'%b_'::text", "'%s|%2$L'::text",
		"'second'::text", "'month'::text", "'FMDay DD Mon YY, HH:MI am'::text", "'9,990.09'::text",
		"'日本'::text", "'UTC'::text", "NULL::text",
	},
	{"'Ab'::name", "'ab'::varchar(5)", `'r'::"char"`, "'a'::char(3)"},
	{"23::oid", "'int4'::regtype"},
	{
		"'2024-01-31'::date", "'2024-03-30 02:30:00.5'::timestamp",
		"'2024-10-26 02:30+02'::timestamptz", "'infinity'::timestamp",
	},
	{"'13 mons 1 day 01:00:00.25'::interval", "'-36 hours'::interval"},
	{"ARRAY[1,NULL,2]", "'{}'::int[]", "ARRAY['a b','']", "'3 4'::int2vector", "NULL::int[]"},
	{
		`'{"a": 1}'::json`, "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid",
		`'\x01'::bytea`, "'10.0.0.1'::inet", "'01:02'::time",
	},
}

func oneOf[Item any](random *rand.Rand, items ...Item) Item { return items[random.IntN(len(items))] }

// generator makes queries at random, in rounds.
type generator struct {
	// recorded rounds have their answers on file, and live ones need a PostgreSQL.
	recorded, live int
	// leastAnswered is the share of the queries that the catalog must answer, in percent.
	leastAnswered int
	queries       func(rounds int) []string
}

var generators = map[string]generator{
	"functions": {4, 20, 50, functionCalls},
	"casts":     {1500, 6000, 25, repeated(castOrComparison)},
	"joins":     {150, 1000, 100, repeated(joinQuery)},
}

func repeated(generate func(*rand.Rand) string) func(int) []string {
	return func(rounds int) (queries []string) {
		random := rand.New(rand.NewPCG(1, 2))
		for range rounds {
			queries = append(queries, generate(random))
		}
		return queries
	}
}

// compare holds whatever the catalog answers to PostgreSQL's answer.
func (g generator) compare(t *testing.T, twin *twinSession, rounds int) {
	queries, answered := g.queries(rounds), 0
	for _, sql := range queries {
		if twin.compare(t, sql, pgtypes.TextFormat) == nil {
			answered++
		}
	}
	t.Logf("answered %d of %d", answered, len(queries))
	if 100*answered < g.leastAnswered*len(queries) {
		t.Errorf("answered fewer than %d%%", g.leastAnswered)
	}
}

// functionCalls calls every function once in each round. It mixes types at will,
// since a missing overload must not make a call resolve to another than PostgreSQL's.
func functionCalls(rounds int) (queries []string) {
	byCall := map[string]*sem.Signature{}
	for f := range eval.Builtins() {
		byCall[fmt.Sprint(f.Name, f.Params)] = f
	}
	fitting := map[pgtypes.OID]int{
		pgtypes.Bool: 1, pgtypes.Int2: 2, pgtypes.Int4: 3, pgtypes.Int8: 4,
		pgtypes.Numeric: 5, pgtypes.Float4: 6, pgtypes.Float8: 7,
		pgtypes.Text: 8, pgtypes.Date: 11, pgtypes.Timestamp: 11,
		pgtypes.TimestampTZ: 11, pgtypes.Interval: 12, 2277: 13, 5078: 13,
	}
	call := func(random *rand.Rand, f *sem.Signature) string {
		args := each(f.Params, func(t pgtypes.OID) []string {
			group, fits := fitting[t]
			if !fits || random.IntN(4) == 0 {
				group = random.IntN(len(samples))
			}
			return []string{"(" + oneOf(random, samples[group]...) + ")"}
		})
		switch {
		case f.Name == "count" && args == nil:
			return "SELECT " + f.Name + "(*)"
		case f.Name == "_pg_expandarray":
			return "SELECT * FROM information_schema._pg_expandarray" + args[0]
		case f.Name[0] >= 'a' && f.Name[0] <= 'z':
			return fmt.Sprintf("SELECT %q(%s) FROM generate_series(1, 2) LIMIT 3", f.Name, strings.Join(args, ", "))
		case len(args) == 1:
			return "SELECT " + f.Name + args[0]
		}
		return "SELECT " + args[0] + f.Name + args[1]
	}
	for _, name := range slices.Sorted(maps.Keys(byCall)) {
		// With a seed of its own, a new function leaves the others' recorded calls as they are.
		random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), 2))
		for range rounds {
			queries = append(queries, call(random, byCall[name]))
		}
	}
	return queries
}

func castOrComparison(random *rand.Rand) string {
	types := strings.Fields(
		`bool int2 int4 int8 numeric numeric(4,1) float4 float8 text varchar(2) char(2) name "char" oid date
		timestamp timestamptz interval int8[] text[] int2[] json uuid`)
	group := random.IntN(len(samples))
	x, y := oneOf(random, samples[group]...), oneOf(random,
		samples[(group+oneOf(random, 0, 0, 1, 2, random.IntN(len(samples))))%len(samples)]...)
	if random.IntN(2) == 0 {
		x, y = y, x
	}
	return "SELECT " + fmt.Sprintf(oneOf(random,
		"(%[1]s)::%[3]s", "(%[1]s)::%[3]s", "(%[2]s)::%[3]s", "%[1]s = %[2]s",
		"%[1]s < %[2]s", "%[1]s IS DISTINCT FROM %[2]s", "nullif(%[1]s, %[2]s)",
		"coalesce(%[1]s, %[2]s)", "greatest(%[1]s, %[2]s)", "ARRAY[%[1]s, %[2]s]",
		"%[1]s UNION SELECT %[2]s", "%[1]s IN (%[2]s, %[1]s)",
		"CASE WHEN false THEN %[1]s ELSE %[2]s END", "%[1]s = ANY (ARRAY[%[2]s])",
	), x, y, oneOf(random, types...))
}

const joinTables = `WITH a(k, x) AS (VALUES (1, 1), (1, 2), (2, NULL), (NULL, 3), (4, 4)),
	b(k, y) AS (VALUES (1::int8, 2), (2, 2), (2, 3), (NULL, NULL), (5, 1)),
	c(k, z) AS (SELECT i % 3, i FROM generate_series(0, 4) i) `

func joinQuery(random *rand.Rand) string {
	condition := func(columns []string) string {
		return fmt.Sprintf(oneOf(random, "%[1]s = %[2]s", "%[1]s < %[2]s",
			"%[1]s = %[2]s + 1", "%[1]s IS NULL", "%[1]s = 2", "true%.0[1]s",
			"(%[1]s = 1 OR %[2]s = 2)", "coalesce(%[1]s, 0) = coalesce(%[2]s, 0)",
			"%[1]s IN (SELECT y FROM b i WHERE i.k <> %[2]s)",
			"%[1]s NOT IN (SELECT y FROM b)", "%[1]s NOT IN (SELECT z FROM c WHERE z > 1)",
			"EXISTS (SELECT FROM c i WHERE i.z = %[1]s AND i.k = %[2]s)",
		), oneOf(random, columns...), oneOf(random, columns...))
	}
	tables := 0
	var join func(depth int) (string, []string)
	join = func(depth int) (string, []string) {
		if depth == 0 || random.IntN(4) == 0 {
			tables++
			table, alias := oneOf(random, "ax", "by", "cz"), fmt.Sprint("t", tables)
			return table[:1] + " " + alias, []string{alias + ".k", alias + "." + table[1:]}
		}
		left, leftColumns := join(depth - 1)
		right, rightColumns := join(depth - 1)
		kind, columns := oneOf(random, "", "LEFT", "LEFT", "RIGHT",
			"FULL"), slices.Concat(leftColumns, rightColumns)
		on := condition(columns)
		if kind == "FULL" || random.IntN(3) > 0 {
			on = oneOf(random, leftColumns...) + " = " +
				oneOf(random, rightColumns...) + oneOf(random, "", " AND "+on)
		}
		return fmt.Sprintf("(%s %s JOIN %s ON %s)", left, kind, right, on), columns
	}
	from, columns := join(2)
	return joinTables + fmt.Sprintf(oneOf(random,
		"SELECT * FROM %[1]s WHERE %[2]s", "SELECT * FROM %[1]s",
		"SELECT %[3]s, count(*), sum(%[4]s), array_agg(DISTINCT %[4]s) FROM %[1]s GROUP BY 1",
		"SELECT %[3]s, %[4]s, rank() OVER (PARTITION BY %[3]s ORDER BY %[4]s DESC), "+
			"sum(%[3]s) OVER (ORDER BY %[4]s) FROM %[1]s WHERE %[2]s",
		"SELECT DISTINCT %[3]s, %[2]s, (SELECT max(y) FROM b WHERE b.k = %[4]s) FROM %[1]s",
	), from, condition(columns), oneOf(random, columns...), oneOf(random, columns...))
}
