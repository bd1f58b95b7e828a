package integration

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// grammar lists the ways to write each <symbol>, with | between them. Those
// before the broken bar end the recursion.
var grammar = map[string]string{
	"int": `o.id | o.qty | o.customer_id | c.id | 0 | 1 | 2 | 7 | (-3) | NULL::int ¦ (<int> + <int>) |
		(<int> - <int>) | (<int> * <int>) |
		(<int> / nullif(<int>, 0)) | (<int> % nullif(<int>, 0)) | abs(<int>) | (- <int>) | length(<text>) |
		(<numeric>)::bigint | (<float>)::int |
		coalesce(<int>, <int>) | greatest(<int>, <int>) | CASE WHEN <bool> THEN <int> ELSE <int> END |
		(<date> - <date>) | strpos(<text>, 'a') | (<bool>)::int`,
	"numeric": `o.price | o.discount | 1.5 | 0.125 | (-2.50) ¦ (<numeric> + <int>) | (<numeric> - <numeric>) |
		(<numeric> * <numeric>) |
		round(<numeric> / nullif(<numeric>, 0), 6) | round(<numeric>, 1) | trunc(<numeric>) | floor(<numeric> / 7) |
		ceil(<numeric>) | abs(<numeric>) |
		(<numeric> % 3) | coalesce(<numeric>, <int>) | least(<numeric>, <numeric>) |
		CASE WHEN <bool> THEN <numeric> END |
		extract(<unit> FROM <moment>) | extract(epoch FROM <interval>) | (<float>)::numeric(20, 3)`,
	"float": `o.weight | 0.5::float8 | 2.5::float8 ¦ (<float> + <int>) | (<float> * <numeric>) |
		(<float> / nullif(<float>, 0)) | round(<float>) |
		(<int>)::float8 | (<numeric>)::float8 | sqrt(abs(<float>)) | coalesce(<float>, <float>) |
		greatest(<float>, <int>) | date_part('<unit>', <moment>)`,
	"text": `o.status | o.note | c.name | c.city | c.tier | 'paid'::text | ''::text |
		'é_'::text ¦ concat(<text>, <int>) | (<text> <concat> <text>) | lower(<text>) |
		substr(<text>, <small>, 3) | left(<text>, <small>) | right(<text>, <small>) | trim(<text>) |
		replace(<text>, 'a', <text>) | lpad(<text>, <small>, 'xy') |
		(<int>)::text | (<moment>)::text | (<interval>)::text | (<date>)::text | coalesce(<text>, <text>) |
		nullif(<text>, <text>) | split_part(<text>, 'a', 2) |
		to_char(<moment>, 'YYYY-MM-DD HH24') | CASE <int> WHEN 1 THEN <text> WHEN <int> THEN <text> END`,
	"bool": `c.vip | (o.qty > 2) | (o.note IS NULL) | true ¦ (<int> <compare> <int>) |
		(<numeric> <compare> <int>) | (<numeric> <compare> <numeric>) |
		(<float> <compare> <float>) | (<text> <compare> <text>) | (<moment> <compare> <moment>) |
		(<date> <compare> <moment>) | (<interval> <compare> <interval>) |
		(<bool> AND <bool>) | (<bool> OR <bool>) | (NOT <bool>) | (<bool> IS NOT TRUE) |
		(<int> IS DISTINCT FROM <int>) | (<text> IS NULL) |
		(<int> IN (1, 2, NULL)) | (<int> NOT IN (0, 3)) | (<text> IN ('paid', 'Paris')) |
		(<int> BETWEEN <int> AND <int>) | (<text> LIKE '%a_%') | (<text> ~* '^[a-o]') |
		(<text> = ANY (c.tags)) | (<int> <compare> ALL (ARRAY[1, <int>])) |
		(<int> IN (SELECT customer_id FROM orders)) | (<int> NOT IN (SELECT id FROM docs))`,
	"date": `o.day | c.born | DATE '2024-03-10' ¦ (<date> + <small>) | (<moment>)::date | coalesce(<date>, ` +
		`<date>) | least(<date>, <date>)`,
	"moment": `o.placed | o.shipped | TIMESTAMPTZ '2024-03-09 02:30' ¦ (<moment> + <interval>) |
		(<moment> - <interval>) | date_trunc('<unit>', <moment>) |
		(<date>)::timestamptz | coalesce(<moment>, <moment>) | (<moment> AT TIME ZONE 'Asia/Tokyo')::timestamptz`,
	"interval": `INTERVAL '1 day' | INTERVAL '-1 month 90 minutes' | INTERVAL '36 hours' ¦ (<moment> - o.placed) |
		(<interval> + <interval>) | (<interval> * <small>) |
		age(<moment>, o.placed) | CASE WHEN <bool> THEN <interval> END`,
	"small":   `1 | 2 | (-1) | 0 | 4 | (o.qty % 5) | c.id ¦`,
	"unit":    `year | quarter | month | week | day | hour | minute | second ¦`,
	"compare": `= | != | < | <= | > | >= ¦`,
	"concat":  `|| ¦`,
	"value":   `¦ <int> | <numeric> | <float> | <text> | <bool> | <date> | <moment> | <interval>`,
	"key":     `¦ <int> | <text> | <bool> | <date> | <numeric>`,
	"aggregate": `count(*) ¦ count(<value>) | count(DISTINCT <key>) | sum(<int>) | sum(<numeric>) | avg(<int>) |
		avg(<numeric>) | min(<text>) | max(<moment>) | max(<numeric>) |
		min(<float>) | bool_or(<bool>) | sum(<int>) FILTER (WHERE <bool>) |
		string_agg(<text>, ',' ORDER BY o.id DESC, c.id) | array_agg(<int> ORDER BY c.id, o.id) |
		percentile_disc(0.5) WITHIN GROUP (ORDER BY <int>) | sum(<interval>)`,
	"window": `¦ sum(<int>) OVER (PARTITION BY <key>) | rank() OVER (ORDER BY <key> DESC) |
		lag(<value>) OVER (ORDER BY o.id, c.id) |
		max(<numeric>) OVER (ORDER BY c.id, o.id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) |
		first_value(<text>) OVER (PARTITION BY <key> ORDER BY o.id DESC, c.id)`,
	"from": `¦ orders o <join> customers c ON c.id = o.customer_id |
		customers c <join> orders o ON c.id = o.id AND <simple> |
		orders o LEFT JOIN customers c ON <simple> AND c.id < o.qty |
		(SELECT * FROM orders WHERE id > 2) o <join> (SELECT * FROM customers WHERE city IS NOT NULL) c ON c.id =
		o.qty`,
	"correlated": `¦ (SELECT count(*) FROM docs d WHERE <link>) |
		(SELECT coalesce(sum(d.id), <int>) FROM docs d WHERE <link>) |
		(SELECT d.id + <int> FROM docs d WHERE <link> ORDER BY d.id DESC LIMIT 1) |
		<int> NOT IN (SELECT d.nums[2] FROM docs d WHERE <link>)`,
	"link": `¦ d.id = <int> | d.id < <int> | (d.id = o.customer_id ` +
		`OR <bool>) | d.body > <text> | d.id > 1 AND <bool>`,
	"simple": `c.vip | o.qty > c.id | o.note IS NOT NULL | o.price > c.id * 2 | c.tier != 'gold' ¦`,
	"join":   `JOIN | LEFT JOIN | RIGHT JOIN | FULL JOIN ¦`,
	"query": `¦ SELECT o.id, c.id, <value>, <value>, <value> FROM <from> |
		SELECT o.id, c.id, <value> FROM <from> WHERE <bool> |
		SELECT o.id, c.id FROM <from> ORDER BY <key> DESC, <value>, o.id, c.id |
		SELECT DISTINCT <key>, <key> FROM <from> |
		SELECT <aggregate>, <aggregate> FROM <from> WHERE <bool> |
		SELECT <key>, <aggregate>, <aggregate> FROM <from> GROUP BY 1 |
		SELECT <key>, <key>, <aggregate> FROM <from> GROUP BY ROLLUP (1, 2) |
		SELECT o.id, c.id, <window> FROM <from> |
		SELECT o.id, c.id, <correlated> FROM <from> |
		SELECT o.id, c.id FROM <from> WHERE <bool> AND EXISTS (SELECT 1 FROM docs d WHERE <link>) |
		SELECT <int> FROM <from> UNION SELECT <numeric> FROM <from>`,
}

var grammarSymbol, grammarBar = regexp.MustCompile(`<[a-z]+>`), regexp.MustCompile(`\s\|\s+`)

// generate writes a symbol out at random, to about the given depth.
func generate(random *rand.Rand, symbol string, depth int) string {
	leaves, branches, _ := strings.Cut(grammar[symbol], "¦")
	choices := branches
	if branches == "" || leaves != "" && (depth <= 0 || random.IntN(5) == 0) {
		choices = leaves
	}
	if leaves != "" {
		depth--
	}
	options := grammarBar.Split(strings.TrimSpace(choices), -1)
	return grammarSymbol.ReplaceAllStringFunc(options[random.IntN(len(options))], func(inner string) string {
		return generate(random, strings.Trim(inner, "<>"), depth)
	})
}

func (pair twins) compareGenerated(t *testing.T, firstSeed, seedCount uint64) {
	mustExec(t, pair.ours, "SET dialect = 'postgresql'")
	compared := uint64(0)
	for seed := firstSeed; seed < firstSeed+seedCount; seed++ {
		sql := generate(rand.New(rand.NewPCG(seed, 0)), "query", 2+int(seed%2))
		want := pair.postgresAnswer(t, sql)
		// Whether an overflow is reached depends on the plan.
		if want.Code != "" {
			continue
		}
		if got := ask(t, pair.ours, sql, nil); got.Code != sqlstate.NumericValueOutOfRange {
			pair.compare(t, sql, want, got)
			compared++
		}
	}
	if compared < seedCount*9/10 {
		t.Errorf("only %d of %d queries were compared", compared, seedCount)
	}
}
