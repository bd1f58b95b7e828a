package integration

import (
	cryptorand "crypto/rand"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func firstQueries(findings []report.Finding) (all []string) {
	for _, found := range findings {
		all = append(all, found.Examples[0].Query)
	}
	slices.Sort(all)
	return all
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReplayFindsEachPlantedKindAndNothingElse(t *testing.T) {
	p := newReplayPair(t)
	for node, side := range map[*testnode.Node]struct{ order, way, rate, name, kind, rows string }{
		p.old: {"ASC", "1", "255", "total", "UInt32", "1000"},
		p.new: {"DESC", "-1", "240", "amount", "Int64", "3000000"},
	} {
		for _, definition := range []string{
			"TABLE $.orders ENGINE = MergeTree ORDER BY () AS SELECT number AS id, number % 40 AS customer, " +
				"intHash32(number) % 9000 / 7 AS price FROM numbers(2000) ORDER BY id " + side.order,
			"VIEW $.way AS SELECT toInt8(" + side.way + ") AS way",
			"VIEW $.rates AS SELECT toUInt8(number) AS k, if(k = 1, " + side.rate + ", 100) AS rate FROM numbers(3)",
			"VIEW $.totals AS SELECT 7 AS " + side.name,
			"VIEW $.typed AS SELECT 7::" + side.kind + " AS x",
			"VIEW $.heavy AS SELECT uniqExact(number) > 0 AS x FROM numbers(" + side.rows + ")",
			"VIEW $.slow AS SELECT sleep(" + side.way + " < 0 ? 1 : 0) AS x",
		} {
			node.Query(t, "CREATE "+strings.ReplaceAll(definition, "$", p.name))
		}
	}
	p.old.Query(t, "CREATE VIEW "+p.name+".gone AS SELECT 1")
	different := []string{
		"SELECT * FROM rates",
		"SELECT * FROM typed",
		"SELECT any(id), sum(id * way) FROM orders, way",
		"SELECT count() FROM orders FORMAT JSONEachRow",
		"SELECT id * way FROM orders, way LIMIT 3",
		"SELECT k, sum(rate) FROM rates GROUP BY k WITH TOTALS HAVING k != 1 SETTINGS totals_mode = 'before_having'",
		"SELECT number FROM numbers(5) n, way ORDER BY number * way",
	}
	queries := slices.Concat(different, []string{
		"SELECT * FROM gone", "SELECT * FROM totals", "SELECT * FROM heavy", "SELECT * FROM slow", "SELECT rand64()",
	})
	random, orderDependent := rand.New(rand.NewPCG(16, 1)), 0
	for range 1000 {
		shapes := []string{
			"SELECT count(), sum(price) FROM orders WHERE customer = %d",
			"SELECT id, price FROM orders WHERE customer = %d",
			"SELECT id FROM orders WHERE id > %d ORDER BY price DESC, id LIMIT 20",
			"SELECT customer, avg(price) p FROM orders WHERE id > %d GROUP BY customer WITH TOTALS ORDER BY p",
			"SELECT customer, id FROM orders WHERE id < 200 + %d ORDER BY customer",
			"SELECT price FROM orders WHERE customer = %d FORMAT JSONEachRow",
		}
		if random.IntN(20) == 0 {
			orderDependent++
			shapes = []string{
				"SELECT * FROM orders WHERE customer = %d LIMIT 5",
				"SELECT id FROM orders WHERE id > %d ORDER BY customer LIMIT 3",
				"SELECT customer, any(id), count() FROM orders WHERE customer >= %d GROUP BY customer",
				"SELECT groupArray(price) FROM orders WHERE customer = %d",
			}
		}
		queries = append(queries, fmt.Sprintf(shapes[random.IntN(len(shapes))], random.IntN(40)))
	}
	random.Shuffle(len(queries), func(i, j int) { queries[i], queries[j] = queries[j], queries[i] })

	r := runReplay(t, 1, strings.Join(queries, "\n"), "--file", "-", "--concurrency", "2",
		"--baseline", p.dsn(p.old)+"?output_format_json_quote_64bit_integers=1", "--to", p.dsn(p.new))
	wantEqual(t, "verdicts", r.Verdicts, fmt.Sprintf(
		"map[different:7 error_new:1 order_dependent:%d renamed:1 same:%d unstable:1]",
		orderDependent, 1002-orderDependent))
	wantEqual(t, "different", firstQueries(r.Differences), fmt.Sprint(different))
	wantEqual(t, "others", slices.Concat(firstQueries(r.NewErrors), firstQueries(r.Renamed), firstQueries(r.Unstable)),
		"[SELECT * FROM gone SELECT * FROM totals SELECT rand64()]")
	// Other tests can really slow an ordinary query down. TestSlowdownsAreToldFromNoise has the false alarms.
	isPlanted := func(s report.Slowdown) bool { return s.Query == "SELECT * FROM slow" }
	if !slices.ContainsFunc(r.RealSlowdowns(), isPlanted) {
		t.Errorf("slowdowns: %+v", r.RealSlowdowns())
	}
	if !slices.ContainsFunc(r.Growths, func(g report.Growth) bool {
		return g.Resource == report.Memory && g.Target > 50<<20
	}) ||
		slices.ContainsFunc(r.Growths, func(g report.Growth) bool { return g.Query != "SELECT * FROM heavy" }) {
		t.Errorf("growths: %+v", r.Growths)
	}
	wantEqual(t, "settings to blame", r.Remedy.ProfileSQL,
		"CREATE SETTINGS PROFILE old_behaviour SETTINGS\n  output_format_json_quote_64bit_integers = 1\nTO ALL;")
	gone := r.NewErrors[0].Diagnosis
	wantEqual(t, "no setting to blame", gone.Summary+"; "+gone.TargetPlan,
		"no setting restores it, of the 1 that differ; no plan: UNKNOWN_TABLE")
	wantContains(t, gone.BaselinePlan, "ReadFrom")
}

// startOldAndNew starts a node on which the users old and legacy behave as older releases do.
func startOldAndNew(t *testing.T) (node *testnode.Node, send func(user string, queries ...string)) {
	t.Parallel()
	all := []string{"ALL ON *.*"}
	node = testnode.Start(t, testnode.Options{Users: []testnode.User{
		{
			Name: "old", Password: "pw", Grants: all,
			Profile: "<compatibility>24.3</compatibility><max_threads>3</max_threads>",
		},
		{Name: "legacy", Password: "pw", Grants: all, Profile: "<enable_analyzer>0</enable_analyzer>"},
	}})
	return node, func(user string, queries ...string) {
		pool := chconn.NewPool(must(chconn.ParseDSN(node.DSNAs(user, "pw")))(t))
		defer pool.Close()
		for _, text := range queries {
			stream := must(pool.Query(t.Context(), chconn.Query{Text: text, Purpose: chconn.Forwarded}))(t)
			if err := stream.Each(t.Context(), func(*chblock.Block) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestReplayNamesTheSettingBehindEachChangeSince24_3(t *testing.T) {
	node, send := startOldAndNew(t)
	const nulls = "least_greatest_legacy_null_behavior = 1 (changed in 24.12)"
	changes := map[string]string{}
	for _, change := range [][2]string{
		{"greatest(NULL, 1)", nulls},
		{"count() FROM numbers(9) FORMAT JSONEachRow", "output_format_json_quote_64bit_integers = 1 (changed in 25.8)"},
		{"formatDateTime(toDate('2024-01-05'), '%e')", "formatdatetime_e_with_space_padding = 1 (changed in 25.5)"},
		{"geoToH3(37.8, 55.7, 5)", "geotoh3_argument_order = 'lon_lat' (changed in 25.5)"},
		{"countMatches('  foo bar   ', '[a-z]*')", "count_matches_stop_at_empty_match = 1 (changed in 25.6)"},
		{"neighbor(number, 1) FROM numbers(3)", "allow_deprecated_error_prone_window_functions = 1 (changed in 24.5)"},
		{
			"dateTrunc('month', toDate32('1960-01-05'))",
			"function_date_trunc_return_type_behavior = 1 (changed in 25.4)",
		},
		{
			"least(NULL, 2), h3ToGeo(644325524701193974)",
			"h3togeo_lon_lat_result_order = 1 (changed in 25.1) with " + nulls,
		},
	} {
		changes["SELECT "+change[0]] = change[1]
	}
	send("old", append(slices.Collect(maps.Keys(changes)), "SELECT 1")...)
	args := []string{
		"--from", node.DSNAs("old", "pw"), "--user", "old", "--to", node.DSN(), "--compare", "--speed", "0",
	}
	r := runReplay(t, 1, "", args...)
	wantEqual(t, "verdicts", r.Verdicts, "map[different:7 error_new:1 same:1]")
	for _, found := range slices.Concat(r.Differences, r.NewErrors) {
		query := found.Examples[0].Query
		wantEqual(t, query, found.Diagnosis.Summary, "restored by "+changes[query])
	}
	wantEqual(t, "withheld", r.WithheldSettings, "[compatibility = 24.3 the settings that compatibility implies]")
	if sent := fmt.Sprint(r.SentSettings); !strings.Contains(sent, "max_threads = 3") || len(r.SentSettings) > 8 {
		t.Errorf("sent %s", sent)
	}

	// The snippet is a profile that ClickHouse takes, and it mends them all.
	_, snippet, _ := strings.Cut(r.Remedy.ProfileXML, "<default>")
	snippet, _, _ = strings.Cut(snippet, "</default>")
	mended := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "mended", Password: "pw", Grants: []string{"ALL ON *.*"}, Profile: snippet},
	}})
	node.Query(t, "EXPLAIN AST "+r.Remedy.ProfileSQL)
	for _, more := range [][]string{{"--to", mended.DSNAs("mended", "pw")}, {"--set", "compatibility=24.3"}} {
		wantEqual(t, fmt.Sprint("with ", more[0]),
			runReplay(t, 0, "", slices.Concat(args, more)...).Verdicts, "map[same:9]")
	}

	normalized := node.Query(t,
		"SELECT DISTINCT normalizeQuery(query) FROM system.query_log WHERE user = 'old' FORMAT TSV")
	r = runReplay(t, 0, "",
		append(args, "--ignore", writeFile(t, "accepted.tsv", normalized), "--drop-setting", "max_threads")...)
	wantEqual(t, "accepted", r.Headline, "No differences and no new errors in 1 query; 8 more accepted by --ignore")
	wantContains(t, fmt.Sprint(r.WithheldSettings), "max_threads = 3")

	conn := startServer(t, serverOptions{
		home: node.DSN(), clusters: clusterDSNs{"old": {{node.DSNAs("old", "pw")}}, "new": oneReplicaEach(node)},
	}).database("default").connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String, settings Map(String, String)) ENGINE = QueryRunner
		SETTINGS cluster = 'new', compare_with = 'old', mode = 'synchronous'`)
	mustExec(t, conn, `INSERT INTO r SELECT query, Settings FROM system.query_log
		WHERE type = 'QueryFinish' AND client_name = 'clickrunner' AND startsWith(query, 'SELECT geoToH3')`)
	wantText(t, conn,
		"SELECT verdict, arraySlice(splitByChar(char(10), verdict_detail), 4)[1] FROM system.query_runner_log",
		"different|restored by geotoh3_argument_order = 'lon_lat' (changed in 25.5)")
}

func TestReplayAgainstTheOldAnalyzer(t *testing.T) {
	node, send := startOldAndNew(t)
	target := shared(t).shards[1]
	name := "analyzer_" + strings.ToLower(cryptorand.Text()[:10])
	for server, most := range map[*testnode.Node]string{node: "1", target: "7"} {
		server.Query(t, "CREATE TABLE "+name+" ENGINE = Memory AS SELECT 1 AS b, "+most+" AS a")
	}
	const retyped = "SELECT toTypeName((SELECT 1, 2))"
	send("legacy", "SELECT SUM(b), COUNT(DISTINCT b) FROM "+name, "SELECT (SELECT max(a) FROM "+name+")", retyped)
	r := runReplay(t, 1, "", "--from", node.DSNAs("legacy", "pw"),
		"--user", "legacy", "--to", target.DSN(), "--compare")
	wantEqual(t, "withheld", r.WithheldSettings, "[allow_experimental_analyzer = 0]")
	wantEqual(t, "verdicts", r.Verdicts, "map[different:2 renamed:1]")
	sample := r.Differences[0].Examples[0].Sample
	wantEqual(t, "rows", fmt.Sprint(sample.Baseline.Rows, sample.Target.Rows), "[[1]] [[7]]")
	wantContains(t, r.Differences[0].Diagnosis.Summary, "no setting restores it")
	wantEqual(t, "cause", r.Differences[1].Diagnosis.Summary, "restored by enable_analyzer = 0 (changed in 24.3)")
}

func TestReplayNamesTheSettingForAReadOnlyUsersQuery(t *testing.T) {
	p := newReplayPair(t)
	const export = "query\tSettings\nSELECT greatest(NULL, 1)\t{'compatibility':'24.3','readonly':'1'}"
	r := runReplay(t, 1, export, "--file", "-", "--baseline", p.old.DSN(), "--to", p.new.DSN())
	wantContains(t, r.Differences[0].Diagnosis.Summary, "restored by least_greatest_legacy_null_behavior = 1")
}

func TestReplayNamesTheSettingBehindASlowdown(t *testing.T) {
	p := newReplayPair(t)
	r := runReplay(t, 1, "SELECT sum(sleep(0.04)) FROM numbers(20)", "--file", "-", "--fail-if", "slowdown>2x",
		"--baseline", p.dsn(p.old)+"?join_use_nulls=1", "--to", p.dsn(p.new), "--set", "max_block_size=1")
	wantEqual(t, "cause", r.Slowdowns[0].Diagnosis.Summary,
		"restored by max_block_size = 65409 (the servers are set up differently)")
}
