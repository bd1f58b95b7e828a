package integration

import (
	"crypto/md5"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// startLimited starts a server with those limits, on a node that also has the user "other".
func startLimited(t *testing.T, limits string) (s *server, other *pgx.Conn) {
	node := testnode.Start(t, testnode.Options{
		Users: []testnode.User{{Name: "other", Password: userPassword, Grants: []string{"ALL ON default.*"}}},
	})
	s = startServer(t, serverOptions{home: node.DSN(), config: "limits: {" + limits + "}\n"})
	return s, s.database("default").as("other", userPassword).connect(t)
}

// listOf joins count copies of an item, in which # stands for a counter and @ for the one before.
func listOf(count int, item, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.NewReplacer("#", strconv.Itoa(i+1), "@", strconv.Itoa(i)).Replace(item)
	}
	return strings.Join(items, separator)
}

func (s *server) awaitMetric(t *testing.T, sample string) {
	t.Helper()
	eventually(t, sample, func() bool {
		_, metrics := s.get(t, "/metrics")
		return strings.Contains(metrics, "\nclickrunner_"+sample+"\n")
	})
}

func TestAllWorkDrawsOnOneBudget(t *testing.T) {
	t.Parallel()
	s, other := startLimited(t, "memory: 128MiB")
	s.awaitMetric(t, "memory_limit_bytes 1.00663296e+08")
	conn := s.connect(t)
	mustExec(t, conn, "CREATE TABLE t (x Int32) ENGINE = Memory; INSERT INTO t VALUES (1);"+
		"CREATE TABLE r (query String, name String) ENGINE = QueryRunner SETTINGS overflow = 'spool';"+
		"SYSTEM STOP QUERY RUNNER r")
	for what, sql := range map[string]string{
		"a message":    "SELECT 1" + strings.Repeat(" ", 20<<20),
		"a parse tree": "SELECT x FROM t WHERE x IN (" + listOf(100_000, "#", ",") + ")",
		"a translation": "WITH w AS (SELECT " + listOf(1600, "x AS c#", ",") + " FROM t) SELECT ARRAY[" +
			listOf(400, "(SELECT 1 FROM w)", ",") + "] FROM t",
		"catalog values":  "SELECT " + listOf(60, "repeat(nspname::text, 2000000)", ",") + " FROM pg_namespace",
		"a catalog sort":  "SELECT repeat('x', 3000) || n FROM generate_series(1, 10000000) n, pg_am ORDER BY 1",
		"an array's text": "SELECT array_agg(s) FROM repeat('x', 1000000) s, generate_series(1, 1000), pg_am",
		"a result":        "SELECT range(2000) FROM numbers(65000) SETTINGS max_block_size = 65000",
		"named jobs":      "INSERT INTO r SELECT 'SELECT 1', toString(number) FROM numbers(400000)",
		"settings":        listOf(80, "SELECT set_config('a.b#', repeat('x', 1000000), true) = ''", ";"),
	} {
		if _, err := tryQuery(t, conn, sql); stateOf(err) != sqlstate.OutOfMemory {
			t.Errorf("%s: got %.200v", what, err)
		}
	}
	_, err := conn.PgConn().CopyFrom(t.Context(),
		strings.NewReader(strings.Repeat("x", 30<<20)), "COPY r (query) FROM STDIN")
	wantState(t, err, sqlstate.OutOfMemory)
	wantText(t, conn, "SELECT pending FROM system.query_runners", "0")

	// One user's cursors take all that they can, and leave enough for the rest.
	const hold = "DECLARE c# CURSOR WITH HOLD FOR SELECT repeat(amname::text, 1000000) FROM pg_am; MOVE 1 IN c#"
	if held := repeatUntilRefused(t, conn, hold, sqlstate.OutOfMemory); held < 2 {
		t.Errorf("only %d cursors were opened", held)
	}
	wantText(t, s.connect(t), "SELECT count(*) FROM t", "1")
	wantText(t, other, "SELECT length(repeat(amname::text, 1000000)) > 0 FROM pg_am LIMIT 1", "t")
	mustExec(t, conn, "INSERT INTO r (query) VALUES ('INSERT INTO t VALUES (2)');"+
		"SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT")
	wantText(t, other, "SELECT count(*) FROM t", "2")

	// Plans that there is no room for are made again at each use.
	mustExec(t, conn, "CLOSE ALL")
	for i := range 20 {
		mustExec(t, conn, fmt.Sprintf("PREPARE p%d AS SELECT count(*) + %[1]d FROM pg_am WHERE oid IN (403, %s)",
			i, listOf(2000, "10000#", ",")))
	}
	wantText(t, conn, "EXECUTE p0", "1")
	wantText(t, conn, "EXECUTE p19", "20")

	mustExec(t, conn, "DECLARE left_open CURSOR WITH HOLD FOR SELECT number FROM numbers(1000000); MOVE 1 IN left_open")
	must(0, conn.Close(t.Context()))(t)
	s.awaitMetric(t, "memory_used_bytes 0")
}

func TestLongStringsOfAResultPassThroughTheSpool(t *testing.T) {
	t.Parallel()
	s, _ := startLimited(t, "memory: 160MiB")
	conn := s.connect(t)
	const long = "concat(repeat(toString(number % 10), 100000 + number), toString(number))"
	rows := must(conn.Query(t.Context(), "SELECT lower(hex(MD5(s))), s, if(number % 7 = 0, NULL, s), ['', s], number "+
		"FROM (SELECT number, "+long+" AS s FROM numbers(450))"))(t)
	count := 0
	for ; rows.Next(); count++ {
		var digest, plain string
		var nullable *string
		var array []string
		var number int
		must(0, rows.Scan(&digest, &plain, &nullable, &array, &number))(t)
		if fmt.Sprintf("%x", md5.Sum([]byte(plain))) != digest || array[0] != "" || array[1] != plain ||
			(nullable == nil) != (number%7 == 0) || nullable != nil && *nullable != plain {
			t.Fatalf("row %d has changed on its way", number)
		}
	}
	if count != 450 || rows.Err() != nil {
		t.Fatalf("got %d rows, and %v", count, rows.Err())
	}

	// The name needs a cast, for which the texts must not travel.
	mustExec(t, conn, "CREATE TABLE t (n UInt64, size UInt64) ENGINE = Memory;"+
		"CREATE TABLE r (query String, name String) ENGINE = QueryRunner SETTINGS threads = 32")
	mustExec(t, conn, "INSERT INTO r SELECT concat('INSERT INTO t SELECT ', toString(number), ', length(''', "+
		"repeat('x', 200000 + number), ''')'), toDate(number) FROM numbers(400)")
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
	wantText(t, conn, "SELECT uniqExact(n), countIf(size = 200000 + n) FROM t", "400|400")
	wantText(t, conn, "SELECT uniqExact(name) FROM system.query_runner_log", "400")
	s.awaitMetric(t, "spool_used_bytes 0")
}

func TestAnUnfinishedCopyLeavesTheSpoolToOthers(t *testing.T) {
	t.Parallel()
	s, other := startLimited(t, "spool_size: 16MiB")
	mustExec(t, s.connect(t), "CREATE TABLE r (query String) ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER r")
	line := "SELECT 1" + strings.Repeat(" ", 64<<10) + "\n"
	_, err := s.connect(t).
		PgConn().CopyFrom(t.Context(), strings.NewReader(strings.Repeat(line, 200)), "COPY r FROM STDIN")
	wantState(t, err, sqlstate.ConfigurationLimitExceeded)

	data, feed := io.Pipe()
	copied, idle := make(chan error), s.connect(t)
	go func() {
		_, err := idle.PgConn().CopyFrom(t.Context(), data, "COPY r FROM STDIN")
		data.Close()
		copied <- err
	}()
	must(io.WriteString(feed, strings.Repeat(line, 185)))(t)
	must(other.PgConn().CopyFrom(t.Context(), strings.NewReader(strings.Repeat(line, 40)), "COPY r FROM STDIN"))(t)
	feed.Close()
	if err := <-copied; err != nil { // whether its last rows fit depends on which came first
		wantState(t, err, sqlstate.ConfigurationLimitExceeded)
	}
	wantText(t, other, "SELECT pending >= 40 FROM system.query_runners", "t")
}

// Each of these would run for hours, or take gigabytes, if it did not notice its timeout.
func TestOurOwnWorkNoticesATimeout(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE t (x Int32) ENGINE = Memory")
	wantText(t, conn, "SELECT repeat('a', 100000) LIKE repeat('%a', 50000) || 'b' FROM pg_am LIMIT 1", "f")
	wantText(t, conn, "SELECT x FROM t "+strings.Repeat("/* ", 20_000)+strings.Repeat("*/ ", 20_000), "")
	doubling := "WITH a0 AS (SELECT * FROM %s), " +
		listOf(30, "a# AS (SELECT *, * FROM a@)", ",") + " SELECT 1 FROM a30"
	for _, table := range []string{"t", "pg_am"} {
		wantError(t, conn, fmt.Sprintf(doubling, table), sqlstate.TooManyColumns)
		wantError(t, conn, "SELECT 1 FROM "+table+" ORDER BY "+listOf(1665, "1", ","), sqlstate.StatementTooComplex)
	}
	wantError(t, conn, "SELECT 'a' ~ repeat('a{200}', 1000) FROM pg_am", sqlstate.InvalidRegularExpression)

	mustExec(t, conn, "SET statement_timeout = 50")
	const long = "repeat(left(amname, 0) || 'a', 3000000)"
	for _, expression := range []string{
		long + " LIKE '%' || repeat('a_', 500000) || 'b'",
		long + " ~ repeat('(?:a|aa)*', 5000) || 'b'",
		"regexp_replace(" + long + ", 'a*b|a', '', 'g')",
		"btrim(" + long + ", repeat('é', 1000000) || 'a')",
		"string_to_array(repeat('a,', 300000), ',') && string_to_array(repeat('b,', 300000) || 'c', 'b')",
		"(SELECT count(md5(" + long + " || n)) FROM generate_series(1, 1000000) n)",
	} {
		wantError(t, conn, "SELECT "+expression+" FROM pg_am", sqlstate.QueryCanceled)
	}
	wantError(t, conn, "SELECT x AS a0, "+listOf(18, "a@ + a@ AS a#", ",")+", "+listOf(1000, "a17", ",")+
		" FROM t", sqlstate.QueryCanceled)
}

func TestWideTablesAreStillRead(t *testing.T) {
	t.Parallel()
	conn := newDatabase(t).connect(t)
	mustExec(t, conn, "CREATE TABLE wide ("+listOf(1700, "c# Int8", ",")+") ENGINE = Null")
	wantText(t, conn, "SELECT * FROM wide", "")
	wantError(t, conn, "SELECT *, * FROM wide", sqlstate.TooManyColumns)
	wantError(t, conn, "SELECT 1 FROM "+listOf(20, "wide w#", ","), sqlstate.ProgramLimitExceeded)
}

func TestTheSettingsOfADSNBindItsJobs(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	node.Query(t, "CREATE TABLE t (x Int32) ENGINE = Memory")
	s := startServer(t, serverOptions{
		home: node.DSN(), clusters: clusterDSNs{"c": {{node.DSN() + "?readonly=2&max_threads=1&extremes=false"}}},
	})
	conn := s.connect(t)
	mustExec(t, conn, `CREATE TABLE r (name String, query String, settings Map(String, String))
		ENGINE = QueryRunner SETTINGS cluster = 'c';
		INSERT INTO r VALUES
			('row', 'INSERT INTO t VALUES (1)', {'readonly': '0'}),
			('profile', 'INSERT INTO t VALUES (2)', {'profile': 'default'}),
			('clause', 'SELECT * FROM (SELECT 1 SETTINGS max_block_size = -1, max_threads = 8)', {}),
			('same', 'SELECT 1 SETTINGS max_threads = 1', {'readonly': '2', 'extremes': '0'}),
			('unrelated', 'SELECT 1 AS max_threads WHERE max_threads = 8', {'max_block_size': '7'});
		SYSTEM WAIT QUERY RUNNER r`)
	wantText(t, conn,
		"SELECT name, status, exception_code, query_id != '' FROM system.query_runner_log ORDER BY job_id",
		"row|FAILED|452|f\nprofile|FAILED|452|f\nclause|FAILED|452|f\nsame|OK|0|t\nunrelated|OK|0|t")
	wantText(t, conn, "SELECT count(*) FROM t", "0")
}

func TestSecretsOfParametersAliasesAndJobMakersStayHidden(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	conn := startServer(t, serverOptions{home: node.DSN()}).connect(t)
	mustExec(t, conn, `CREATE TABLE r (query String, settings Map(String, String)) ENGINE = QueryRunner;
		INSERT INTO r VALUES ('SELECT 1', {'param_key': 'sesame-1'}),
			($$WITH 'sesame-2-sixteen' AS k SELECT encrypt('aes-128-ecb', toString(number), k) FROM numbers(1)$$, {});
		SYSTEM WAIT QUERY RUNNER r; SYSTEM STOP QUERY RUNNER r`)
	const maker = `SELECT * FROM remote(''localhost'', system, one, ''u'', ''sesame-3'') WHERE dummy = {}`
	mustExec(t, conn, "INSERT INTO r (query) SELECT format('"+maker+"', number) FROM numbers(2)")
	mustExec(t, conn, "INSERT INTO r (query) VALUES (format('"+maker+"', toString(1)))")
	mustExec(t, conn, "INSERT INTO r (query) SELECT $1::text || number FROM numbers(2)",
		strings.ReplaceAll(maker, "''", "'"))
	mustExec(t, conn, "SYSTEM CANCEL QUERY RUNNER r")
	history := queryText(t, conn, "SELECT query, settings, exception FROM system.query_runner_log")
	if strings.Contains(history, "sesame") || strings.Count(history, "[HIDDEN]") < 7 {
		t.Errorf("the history has\n%s", history)
	}
	node.Query(t, "SYSTEM FLUSH LOGS")
	if logged := node.Query(t, "SELECT query FROM system.query_log"); strings.Contains(logged, "sesame-3") {
		t.Error("the query log has the password of a query that makes jobs")
	}
}
