package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestOnClusterIsATableInAnyQuery(t *testing.T) {
	t.Parallel()
	db, shards := newDatabase(t), shared(t).shards
	for i, shard := range shards {
		shard.Query(t, "CREATE DATABASE "+db.name)
		shard.Query(t, fmt.Sprintf("CREATE TABLE %s.t ENGINE = Memory AS SELECT toInt32(number) AS n, "+
			"toLowCardinality('it''s') AS s FROM numbers(%d)", db.name, i+1))
	}
	conn := db.connect(t)
	rows := "on_cluster('shards', $$SELECT n, s FROM " + db.name + ".t; $$)"
	mustExec(t, conn,
		"CREATE TABLE on_cluster (n Int32) ENGINE = Memory; INSERT INTO on_cluster (n) SELECT n FROM "+rows)
	mustExec(t, conn, "CREATE TABLE copied AS SELECT * FROM "+rows)
	wantText(t, conn, "SELECT * FROM copied WHERE n = 1", "1|it's")
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner; INSERT INTO r SELECT 'SELECT 1' FROM "+rows)
	for _, dialect := range []string{"auto", "postgresql", "clickhouse"} {
		mustExec(t, conn, "SET dialect = "+dialect)
		for query, want := range map[string]string{
			"SELECT _shard, _replica, * FROM @ WHERE n = 1": "2|" +
				shards[1].Addr + "|1|it's",
			"SELECT * FROM (SELECT _shard, n * 2 AS twice FROM @) x ORDER BY 1, 2":       "1|0\n2|0\n2|2",
			"SELECT a.* FROM @ a JOIN @ b ON a.n = b.n AND a._shard < b._shard":          "0|it's",
			"SELECT count(*) FROM on_cluster WHERE n IN (SELECT n FROM @ WHERE n < 1)":   "2",
			"SELECT count(*) FROM @ c, system.query_runners r WHERE r.database = '#'":    "3",
			"SELECT sum(r.submitted) FROM system.query_runners r WHERE r.database = '#'": "3",
			"SELECT * FROM @ WHERE n > 5":                                                "",
		} {
			wantText(t, conn, strings.NewReplacer("@", rows, "#", db.name).Replace(query), want)
		}
		var shard, n int64
		var text string
		err := conn.QueryRow(t.Context(), "SELECT _shard, * FROM "+rows+" WHERE n = $1", 1).Scan(&shard, &n, &text)
		if err != nil || shard != 2 || n != 1 {
			t.Errorf("prepared, in %s: %d, %d, %v", dialect, shard, n, err)
		}
	}
	shards[1].Query(t, "ALTER TABLE "+db.name+".t ADD COLUMN extra Int8")
	for arguments, code := range map[string]sqlstate.Code{
		"'shards', 'DROP TABLE t'":                    sqlstate.ReadOnlyTransaction,
		"'shards', 'SELECT 1', 'some'":                sqlstate.InvalidParameterValue,
		"'shards', 'SELECT ' || '1'":                  sqlstate.InvalidParameterValue,
		"'shards', 'SELECT * FROM gone'":              sqlstate.UndefinedTable,
		"'shards', 'SELECT * FROM " + db.name + ".t'": sqlstate.DatatypeMismatch,
		"'shards', 'SELECT 1::Dynamic'":               sqlstate.FeatureNotSupported,
		"'shards', 'SELECT range(100000) FROM numbers(9000) SETTINGS " +
			"max_block_size = 10'": sqlstate.ProgramLimitExceeded,
		"'other', 'SELECT 1'": sqlstate.UndefinedObject,
	} {
		wantError(t, conn, "SELECT count(*) FROM on_cluster("+arguments+")", code)
	}
	wantError(t, conn, "CREATE VIEW v AS SELECT * FROM "+rows, sqlstate.FeatureNotSupported)
}

func TestOnClusterStarIsTheQuerysOwnColumns(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	const rows = "on_cluster('shards', 'SELECT 7 AS x; -- seven')"
	mustExec(t, conn, "CREATE TABLE saved ENGINE = Memory AS SELECT _shard, x FROM "+rows+" WHERE _shard = 2")
	check := func(answers map[string]string) {
		for query, want := range answers {
			wantText(t, conn, strings.ReplaceAll(query, "@", rows), want)
		}
	}
	check(map[string]string{"SELECT y FROM @ AS t(y)": "7\n7"})
	for _, dialect := range []string{"postgresql", "clickhouse"} {
		mustExec(t, conn, "SET dialect = "+dialect)
		check(map[string]string{
			"SELECT * FROM @ a JOIN saved b ON a.x = b.x":                            "7|2|7\n7|2|7",
			"SELECT b.*, a.* FROM @ a JOIN saved b USING (_shard)":                   "2|7|7",
			"SELECT DISTINCT ON (x) * FROM @ WHERE _shard > 0":                       "7",
			"SELECT count(*), sum(x * _shard) FROM @":                                "2|21",
			"SELECT (SELECT max(_shard) FROM @), * FROM saved":                       "2|2|7",
			"SELECT * FROM saved UNION ALL SELECT _shard, * FROM @ WHERE _shard = 2": "2|7\n2|7",
		})
	}
	check(map[string]string{
		"FROM @ SELECT *":                                         "7\n7",
		"FROM @ SELECT * WHERE _shard = 1":                        "7",
		"SELECT TOP 1 * FROM @ ORDER BY _replica":                 "7",
		"SELECT count(DISTINCT *) FROM @ WHERE _shard > 0":        "1",
		"SELECT uniqExact(cityHash64(*)) FROM @ WHERE _shard > 0": "1",
		"SELECT count() FROM saved WHERE x IN @":                  "1",
	})
	for query, code := range map[string]sqlstate.Code{
		"SELECT 1, 1": sqlstate.DuplicateColumn,
		"SELECT materialize(toUInt32(9)) AS _shard":          sqlstate.DuplicateColumn,
		"SELECT 1) UNION ALL SELECT *, 9, '' FROM (SELECT 2": sqlstate.SyntaxError,
	} {
		wantError(t, conn, "SELECT * FROM on_cluster('shards', $$"+query+"$$)", code)
	}
}

func TestOnClusterNamesAServerThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	frail, sound := testnode.Start(t, testnode.Options{}), shared(t).shards[0]
	home := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "local", Password: userPassword, Grants: []string{"SELECT ON default.*"}},
	}})
	server := startServer(t, serverOptions{home: home.DSN(), clusters: clusterDSNs{"c": {{sound.DSN(), frail.DSN()}}}})
	conn := server.connect(t)
	const everyReplica = "SELECT count(DISTINCT _replica) FROM on_cluster('c', 'SELECT 1', 'all')"
	const health = "SELECT is_up, version IS NULL FROM system.query_runner_clusters ORDER BY 1"
	wantText(t, conn, everyReplica, "2")
	wantText(t, conn, health, "1|f\n1|f")

	local := server.database("default").as("local", userPassword).connect(t)
	wantError(t, local, everyReplica, denied)
	wantText(t, local, health, "")

	frail.Freeze(t)
	defer frail.Thaw(t)
	wantContains(t, wantError(t, conn, everyReplica, sqlstate.UnableToConnect).Message, frail.Addr)
	wantText(t, conn, health, "0|t\n1|f")
}
