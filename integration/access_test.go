package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// leastServiceGrants are those that docs/security.md gives the service account.
var leastServiceGrants = []string{
	"CREATE DATABASE, CREATE TABLE, INSERT, SELECT ON clickrunner.*", "TABLE ENGINE ON MergeTree",
}

// accessWorld is a server whose service account has only the least grants.
type accessWorld struct {
	*server
	t    *testing.T
	node *testnode.Node
}

// newAccessWorld takes each user's grants. The user "limited" has a profile
// with constraints, and "definer" is listed in the configuration.
func newAccessWorld(t *testing.T, grants map[string][]string) accessWorld {
	return newAccessWorldOn(t, todaysHome, grants)
}

func newAccessWorldOn(t *testing.T, kind homeKind, grants map[string][]string) accessWorld {
	users := []testnode.User{{Name: "service", Password: "service-secret", Grants: leastServiceGrants}}
	for name, granted := range grants {
		user := testnode.User{Name: name, Password: userPassword, Grants: granted}
		if name == "limited" {
			user.Profile = "<max_rows_to_read>100</max_rows_to_read><allow_ddl>0</allow_ddl>" +
				"<constraints><max_rows_to_read><min>1</min><max>100</max></max_rows_to_read>" +
				"<read_overflow_mode><readonly/></read_overflow_mode></constraints>"
		}
		users = append(users, user)
	}
	node := testnode.Start(t, testnode.Options{Users: users})
	return accessWorld{t: t, node: node, server: startServer(t, serverOptions{
		home:     testnode.DSN(kind(t, node), "service", "service-secret"),
		clusters: clusterDSNs{"c": oneReplicaEach(node)},
		users:    map[string]string{"definer": userPassword, "limited": userPassword},
	})}
}

func (w accessWorld) as(user string) *pgx.Conn {
	return w.database("default").as(user, userPassword).connect(w.t)
}

const denied = sqlstate.InsufficientPrivilege

// ClickHouse's engine has none of these statements to compare with.
func TestEveryRunnerStatementChecksItsGrant(t *testing.T) {
	onBothKindsOfHome(t, everyRunnerStatementChecksItsGrant)
}

func everyRunnerStatementChecksItsGrant(t *testing.T, kind homeKind) {
	create := []string{"CREATE TABLE ON default.*", "TABLE ENGINE ON QueryRunner"}
	w := newAccessWorldOn(t, kind, map[string][]string{
		"stranger": nil,
		"viewer":   {"SHOW TABLES ON default.*"},
		"inserter": {"INSERT ON default.*"},
		"sender":   {"INSERT ON default.*", "READ, WRITE ON REMOTE"},
		"steerer":  {"ALTER SETTINGS ON default.*"},
		"creator":  create,
		"remote":   append([]string{"READ, WRITE ON REMOTE"}, create...),
		"operator": append([]string{"SYSTEM ON *.*"}, create...),
		"definer":  {"ALL ON secret.*"},
	})
	admin := w.connect(t)
	mustExec(t, admin, `CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS threads = 1 DEFINER = definer;
		CREATE TABLE far (query String) ENGINE = QueryRunner SETTINGS cluster = 'c';
		CREATE TABLE idle (query String) ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER idle`)
	const newRunner = "CREATE TABLE new (query String) ENGINE = QueryRunner SETTINGS "

	users := []string{"stranger", "viewer", "inserter", "sender", "steerer", "creator", "remote", "operator"}
	conns := map[string]*pgx.Conn{}
	for _, user := range users {
		conns[user] = w.as(user)
	}
	for _, c := range []struct{ sql, allowed string }{
		{"SYSTEM STOP QUERY RUNNER r", "steerer"},
		{"SYSTEM START QUERY RUNNER r", "steerer"},
		{"SYSTEM CANCEL QUERY RUNNER r", "steerer"},
		{"ALTER TABLE r MODIFY SETTING threads = 2", "steerer"},
		{"SYSTEM PRIORITIZE JOB #", "steerer"},
		{"SYSTEM CANCEL JOB #", "steerer"},
		{"SYSTEM WAIT QUERY RUNNER r STRICT", "operator"},
		{"SYSTEM RETRY QUERY RUNNER r", "inserter sender"},
		{"SYSTEM RETRY QUERY RUNNER far", "sender"},
		{"INSERT INTO r SELECT 'SELECT 1'", "inserter sender"},
		{"BEGIN; INSERT INTO far VALUES ('SELECT 1'); COMMIT", "sender"},
		{"COPY far FROM STDIN", "sender"},
		{newRunner + "priority = 11", "creator remote operator"},
		{newRunner + "priority = 5", "operator"},
		{newRunner + "compare_with = 'c'", "remote"},
		{"CREATE TABLE new AS far", ""},
		{"CREATE TEMPORARY TABLE new (query String) ENGINE = QueryRunner SQL SECURITY NONE", ""},
		{"DETACH TABLE r", ""},
		{"EXCHANGE TABLES r AND far", ""},
	} {
		for _, user := range users {
			var err error
			if strings.HasPrefix(c.sql, "COPY") {
				_, err = conns[user].PgConn().CopyFrom(t.Context(), strings.NewReader("SELECT 1\n"), c.sql)
			} else {
				job := queryText(t, admin, "INSERT INTO idle VALUES ('SELECT 1') RETURNING job_id")
				_, err = tryQuery(t, conns[user], strings.Replace(c.sql, "#", job, 1))
			}
			code := sqlstate.Code(serverError(err).Code)
			// A job on a runner that the user cannot see does not exist.
			refused := code == denied || code == sqlstate.UndefinedObject && user == "stranger"
			if allowed := strings.Contains(c.allowed, user); allowed && err != nil || !allowed && !refused {
				t.Errorf("%s, %s: %v", user, c.sql, err)
			}
			mustExec(t, conns[user], "ROLLBACK")
			if err == nil {
				mustExec(t, admin, "DROP TABLE IF EXISTS new")
			}
		}
	}

	t.Run("anyone may cancel their own job", func(t *testing.T) {
		own := queryText(t, conns["inserter"], "INSERT INTO idle VALUES ('SELECT 1') RETURNING job_id")
		wantError(t, conns["sender"], "SYSTEM CANCEL JOB "+own, denied)
		mustExec(t, conns["inserter"], "SYSTEM CANCEL JOB "+own)
	})
	t.Run("ALTER gives a runner no further powers", func(t *testing.T) {
		for _, change := range []string{
			"SETTING compare_with = 'c'", "SETTING cluster = 'c'", "SETTING priority = 5", "SQL SECURITY NONE",
		} {
			if _, err := tryQuery(t, conns["steerer"], "ALTER TABLE idle MODIFY "+change); err == nil {
				t.Errorf("MODIFY %s worked", change)
			}
		}
	})
	t.Run("a definer must be listed", func(t *testing.T) {
		_, err := tryQuery(t, admin, newRunner+"threads = 1 DEFINER = viewer")
		wantContains(t, serverError(err).Message, "users")
	})
	t.Run("a grant that cannot be checked is refused", func(t *testing.T) {
		w.node.Kill()
		// What is known of a user's rights lapses after 2 s, and to ask sooner would have the answer remembered.
		time.Sleep(2500 * time.Millisecond)
		eventually(t, "the cached grant to lapse", func() bool {
			_, err := tryQuery(t, conns["inserter"], "INSERT INTO idle VALUES ('SELECT 1')")
			return err != nil
		})
		wantError(t, conns["steerer"], "SYSTEM START QUERY RUNNER far", sqlstate.UnableToConnect)
	})
}

func TestJobSettingsCannotLiftAUsersLimits(t *testing.T) {
	onBothKindsOfHome(t, jobSettingsCannotLiftAUsersLimits)
}

func jobSettingsCannotLiftAUsersLimits(t *testing.T, kind homeKind) {
	w := newAccessWorldOn(t, kind, map[string][]string{
		"limited": {"ALL ON default.*", "CREATE TEMPORARY TABLE ON *.*"},
	})
	admin := w.connect(t)
	const columns = "(query String, settings Map(String, " +
		"String)) ENGINE = QueryRunner SETTINGS mode = 'synchronous', threads = 1"
	mustExec(t, admin, "CREATE TABLE own "+columns+"; CREATE TABLE lent "+columns+" DEFINER = limited")
	const large = "'SELECT sum(number) FROM numbers(1000)'"
	const rows = ` VALUES ('SELECT sum(number) FROM numbers(10)', {}), (` + large + `, {}),
		(` + large + `, {'max_rows_to_read': '0'}), (` + large + `, {'read_overflow_mode': 'break'}),
		(` + large + `, {'profile': 'default'}), (` + large + `, {'compatibility': '21.1'}),
		('SET profile = ''default''', {}), (` + large + `, {}),
		('CREATE TABLE t (x Int8) ENGINE = Memory', {'allow_ddl': '1'})`
	mustExec(t, w.as("limited"), "INSERT INTO own"+rows)
	mustExec(t, admin, "INSERT INTO lent"+rows)
	wantText(t, admin, "SELECT runner, query FROM system.query_runner_log "+
		"WHERE status = 'OK' AND query NOT LIKE 'SET%' ORDER BY job_id",
		"own|SELECT sum(number) FROM numbers(10)\nlent|SELECT sum(number) FROM numbers(10)")
}

func TestUsersSeeOnlyWhatTheyMay(t *testing.T) { onBothKindsOfHome(t, usersSeeOnlyWhatTheyMay) }

func usersSeeOnlyWhatTheyMay(t *testing.T, kind homeKind) {
	w := newAccessWorldOn(t, kind, map[string][]string{
		"stranger": nil,
		"author":   {"INSERT ON default.*", "READ, WRITE ON REMOTE"},
		"peer":     {"INSERT, ALTER SETTINGS, SYSTEM WAIT QUERY RUNNER ON default.r"},
		"auditor":  {"SELECT ON system.query_log", "INSERT ON default.r", "CREATE TEMPORARY TABLE ON *.*"},
	})
	admin, author, peer, stranger := w.connect(t), w.as("author"), w.as("peer"), w.as("stranger")
	mustExec(t, admin,
		`CREATE TABLE r (query String, name String, depends_on Array(String), database String,
		settings Map(String, String))
			ENGINE = QueryRunner SETTINGS mode = 'synchronous';
		CREATE TABLE unseen (query String) ENGINE = QueryRunner SETTINGS mode = 'synchronous', cluster = 'c'`)
	mustExec(t, author, `INSERT INTO r (query, name) VALUES ('SELECT throwIf(1, ''private words'')', 'first');
		INSERT INTO unseen VALUES ('SELECT ''private words''')`)
	mustExec(t, peer, "INSERT INTO r (query, name, depends_on) VALUES ('SELECT 2', "+
		"'second', ['first']); SYSTEM RETRY QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")

	listings := []string{
		"SELECT * FROM system.query_runners", "SELECT * FROM system.asynchronous_loader",
		"SELECT * FROM system.query_runner_log", "SELECT * FROM system.query_runner_jobs",
		"SELECT * FROM system.query_runner_stats", "SELECT * FROM system.query_log",
		"SELECT * FROM clickrunner.query_runner_log",
		"SELECT toString(tuple(*)) FROM system.asynchronous_loader", "SELECT * FROM pg_stat_activity",
		"SHOW TABLES", "SELECT * FROM pg_class", "SELECT * FROM information_schema.columns",
	}
	for _, sql := range listings {
		for conn, hidden := range map[*pgx.Conn][]string{
			peer: {"private", "unseen"}, stranger: {"private", "unseen", "first", "default.r"},
		} {
			shown, err := tryQuery(t, conn, sql)
			if err != nil {
				shown = err.Error()
			}
			for _, word := range hidden {
				if strings.Contains(shown, word) {
					t.Errorf("%s shows %q to %s:\n%.600s", sql, word, conn.Config().User, shown)
				}
			}
		}
	}
	wantText(t, peer, "SELECT name FROM system.query_runners", "r")
	wantText(t, peer, "SELECT DISTINCT name, status FROM system.query_runner_log", "second|CANCELED")
	wantText(t, author, "SELECT count(*) FROM system.query_runner_log WHERE query LIKE '%private%'", "2")
	wantText(t, stranger, "SELECT count(*) FROM system.query_runner_log", "0")

	// A condition that fails quotes the row that it failed on. In a large table,
	// ClickHouse would try this one before the one on the user.
	w.node.Query(t, "ALTER TABLE clickrunner.query_runner_log MODIFY SETTING min_bytes_for_wide_part = 0")
	w.node.Query(t, `INSERT INTO clickrunner.query_runner_log (user, name, finish_time)
		SELECT if(number % 2, 'stranger', toString(rand() % 5000)), if(number % 2, '1', 'private'), now()
		FROM numbers(20000)`)
	wantText(t, stranger, "SELECT count(), max(query) FROM system.query_runner_log WHERE toInt32(name) = 1", "10000|")

	auditor := w.as("auditor")
	wantText(t, auditor, "SELECT count(*) FROM system.query_runner_log WHERE query LIKE '%private%'", "2")
	mustExec(t, auditor, "SELECT 'to be replayed' FROM numbers(1)")
	w.node.Query(t, "SYSTEM FLUSH LOGS")
	if tag := mustExec(t, auditor,
		`INSERT INTO r (query, database, settings) SELECT query, current_database, Settings FROM system.query_log
		WHERE type = 'QueryFinish' AND is_initial_query AND NOT is_internal AND query_kind = 'Select'
		AND event_time > now() - INTERVAL 1 HOUR AND query LIKE '%to be replayed%'`); tag.RowsAffected() != 1 {
		t.Errorf("the replay example gave %s", tag)
	}
}

func TestSecretsStayOutOfHistoryLogsAndErrors(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	s := startServer(t, serverOptions{
		home: node.DSN(), config: "log: {level: debug}\n",
		clusters: clusterDSNs{"c": {{node.DSNAs(testnode.Admin, "hush-cluster")}}},
	})
	conn, notices := s.database("default").connectWithNotices(t)
	const columns = " (query String, settings Map(String, String)) ENGINE = QueryRunner SETTINGS mode = 'synchronous'"
	mustExec(t, conn, "CREATE TABLE r"+columns+"; CREATE TABLE far"+columns+", cluster = 'c'")
	const rows = ` VALUES ('CREATE USER u IDENTIFIED BY ''hush-user''', {}),
	('CREATE USER u IDENTIFIED BY ''hush-typo'' nonsense', {}),
		('SELECT absent(encrypt(''aes-128-ecb'', ''x'', ''hush-key''))', {}),
		('SELECT 1', {'s3_secret_access_key': 'hush-setting'}),
		('SELECT 1', {'format_avro_schema_registry_url': 'http://u:hush-url@localhost'})`
	var shown []string
	for _, sql := range []string{
		"INSERT INTO r" + rows, "INSERT INTO far" + rows,
		"INSERT INTO r" + rows + " nonsense", "SYSTEM WAIT QUERY RUNNER r STRICT",
		"CREATE USER u IDENTIFIED BY 'hush-direct' nonsense",
		"SELECT 'CREATE USER u IDENTIFIED BY ''hush-running''' = '', query FROM pg_stat_activity",
		"SELECT * FROM system.query_runner_log", "SELECT * FROM system.asynchronous_loader",
		"SELECT * FROM system.query_runner_stats",
		"SELECT query, exception, Settings FROM system.query_log WHERE query_kind = 'None' " +
			"AND is_internal AND client_hostname = '' AND http_method = 0 AND interface = 0",
	} {
		text, err := tryQuery(t, conn, sql)
		failure := serverError(err)
		shown = append(shown, text, failure.Message, failure.Detail, failure.Hint, failure.Where)
	}
	for _, notice := range *notices {
		shown = append(shown, notice.Message)
	}
	wantText(t, conn, "SELECT count(*) FROM system.query_runner_log WHERE is_masked = 1", "10")
	s.stop(t)
	for _, text := range append(shown, s.output()) {
		if at := strings.Index(text, "hush-"); at >= 0 || strings.Contains(text, testnode.Password) {
			t.Errorf("a secret is in: %.400s", text[max(at-200, 0):])
		}
	}
}

func TestRetryNeverLendsTheRightsOfWhoeverTypesIt(t *testing.T) {
	onBothKindsOfHome(t, retryNeverLendsTheRightsOfWhoeverTypesIt)
}

func retryNeverLendsTheRightsOfWhoeverTypesIt(t *testing.T, kind homeKind) {
	insert := []string{"INSERT ON default.r"}
	w := newAccessWorldOn(t, kind, map[string][]string{"unlisted": insert, "definer": insert})
	admin, notices := w.database("default").connectWithNotices(t)
	mustExec(t, admin, `CREATE TABLE vault (n UInt8) ENGINE = Memory;
		CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS mode = 'synchronous'`)
	for _, user := range []string{"unlisted", "definer"} {
		id := queryText(t, w.as(user), "INSERT INTO r VALUES ('DROP TABLE vault') RETURNING job_id")
		wantError(t, w.as(user), "SYSTEM RESOLVE JOB "+id+" AS OK", denied)
	}
	mustExec(t, admin, "SYSTEM RETRY QUERY RUNNER r")
	wantContains(t, (*notices)[1].Message+(*notices)[1].Hint, "not retried: 1", "Have unlisted run")
	wantText(t, admin, "SELECT \"user\", run_as, exception_code FROM system.query_runner_log WHERE retry_of > 0",
		"definer|definer|497")
	if exists := w.node.Query(t, "EXISTS vault"); exists != "1" {
		t.Error("the table was dropped")
	}
}
