package integration

import (
	"fmt"
	"strings"
	"testing"
)

// difference is a script on which clickrunner is meant to differ from
// ClickHouse's engine. docs/runners.md gives the reasons.
type difference struct{ script, peer, ours string }

func compareScripts(t *testing.T, agreed []string, differences []difference) {
	t.Helper()
	peer, ours := contenders(t)
	for i, script := range agreed {
		table := fmt.Sprintf("same_%03d", i)
		if want, got := peer.play(table, script), ours.play(table, script); got != want {
			t.Errorf("%s\n ClickHouse: %q\nclickrunner: %q", script, want, got)
		}
	}
	for i, d := range differences {
		table := fmt.Sprintf("other_%03d", i)
		if theirs, got := peer.play(table, d.script), ours.play(table, d.script); theirs != d.peer || got != d.ours {
			t.Errorf("%s\n ClickHouse: %q, want %q\nclickrunner: %q, want %q", d.script, theirs, d.peer, got, d.ours)
		}
	}
}

const (
	plainRunner = "CREATE TABLE @ (query String) ENGINE = QueryRunner"
	// sinkAndRunner makes the table @_out, and a runner whose jobs can fill it.
	sinkAndRunner = "CREATE TABLE @_out (x Int32) ENGINE = Memory\n" + plainRunner
	showAndDrop   = "\nSHOW CREATE TABLE @\nDROP TABLE IF EXISTS @"
)

func TestCreateAgreesWithClickHouse(t *testing.T) {
	t.Parallel()
	var scripts []string
	for _, columns := range []string{
		"query String", "settings Map(String, String), database TEXT, query VARCHAR(10) NOT NULL",
		"query String, settings Map(LowCardinality(String), String)",
		"query String COMMENT 'what' CODEC(ZSTD(1)), " +
			"database String DEFAULT 'system', CONSTRAINT short CHECK length(query) < 99",
		"database String", "query String, other String", "Query String",
		"query Nullable(String)", "query String NULL", "query LowCardinality(String)",
		"query FixedString(9)", "query String, settings Map(String, UInt8)",
		"query String, database String MATERIALIZED 'a'",
		"query String, database String EPHEMERAL", "query String, database String ALIAS 'a'",
		"query String, INDEX i query TYPE minmax",
		"query String, query String", "query string", "query String, database String DEFAULT absent",
	} {
		scripts = append(scripts, "CREATE TABLE @ ("+columns+") ENGINE = QueryRunner"+showAndDrop)
	}
	for _, rest := range []string{
		"ENGINE = QueryRunner", "(query String) ENGINE = QueryRunner()",
		"(query String) ENGINE QueryRunner", "(query String) ENGINE = QueryRunner('c')",
		"(query String) ENGINE = queryrunner", "DEFINER = admin (query String) ENGINE = QueryRunner",
	} {
		scripts = append(scripts, "CREATE TABLE @ "+rest+showAndDrop)
	}
	for _, settings := range []string{
		"threads = 1", "threads = 1024", "threads = '8'", "threads = 2.5", "threads = true", "threads = 2, threads = 3",
		"threads = 0", "threads = 1025", "threads = -1", "threads = 'x'",
		"max_queue_size = 1", "max_queue_size = 18446744073709551615",
		"max_queue_size = '5'", "max_queue_size = '1K'", "max_queue_size = 0",
		"mode = 'synchronous'", "mode = 'SYNCHRONOUS'", "mode = 'sync'",
		"mode = 1", "mode = synchronous", "threads = 1+1",
		"shard = '1'", "cluster = ''", "cluster = 'absent'", "cluster = 'SHARDS'",
		"absent = 1", "THREADS = 1", "threads = 2, max_execution_time = 1",
		"cluster = 'shards' DEFINER = admin", "cluster = 'shards' SQL SECURITY INVOKER",
	} {
		scripts = append(scripts, plainRunner+" SETTINGS "+settings+showAndDrop)
	}
	for _, shard := range []string{"'2'", "'02'", "'+1'", "'random'", "'all'", "2", "'0'", "''", "'ALL'", "'3'"} {
		scripts = append(scripts, plainRunner+" SETTINGS cluster = 'shards', shard = "+shard+showAndDrop)
	}
	for _, clauses := range []string{
		"ORDER BY query", "PARTITION BY query", "DEFINER = admin",
		"SQL SECURITY DEFINER", "DEFINER = CURRENT_USER SQL SECURITY DEFINER",
		"SQL SECURITY DEFINER DEFINER = admin", "DEFINER = admin SQL SECURITY INVOKER",
		"DEFINER = admin SQL SECURITY NONE", "SQL SECURITY NONE",
		"DEFINER = absent", "SETTINGS threads = 2 SQL SECURITY INVOKER COMMENT 'it\\'s'",
		"COMMENT 'c' SQL SECURITY INVOKER",
	} {
		scripts = append(scripts, plainRunner+" "+clauses+showAndDrop)
	}
	const model = plainRunner + " SETTINGS threads = 2 SQL SECURITY INVOKER COMMENT 'c'\n"
	const synchronous = " ENGINE = QueryRunner SETTINGS mode = 'synchronous'"
	scripts = append(scripts,
		plainRunner+"\n"+plainRunner+"\nCREATE TABLE IF NOT EXISTS @ (other Int8) ENGINE = QueryRunner"+showAndDrop,
		plainRunner+"\nCREATE TABLE @ (x Int8) ENGINE = Memory\nCREATE VIEW @ AS "+
			"SELECT 1\nCREATE TABLE IF NOT EXISTS @ (x Int8) ENGINE = Memory"+showAndDrop,
		"CREATE TABLE @ (x Int8) ENGINE = Memory\n"+plainRunner+
			"\nCREATE TABLE IF NOT EXISTS @ (query String) ENGINE = QueryRunner"+showAndDrop,
		plainRunner+"\nCREATE OR REPLACE TABLE @ (other Int8) ENGINE = QueryRunner\nSHOW CREATE "+
			"@\nCREATE OR REPLACE TABLE @ (query String, database String) ENGINE = QueryRunner"+showAndDrop,
		plainRunner+"\nCREATE OR REPLACE TABLE @ (x Int8) ENGINE = Memory\nSHOW CREATE "+
			"@\nREPLACE TABLE @ (query String) ENGINE = QueryRunner"+showAndDrop+"\nEXISTS @",
		"REPLACE TABLE @ (query String) ENGINE = QueryRunner",
		"CREATE TABLE absent.@ (query String) ENGINE = QueryRunner",
		model+"CREATE TABLE @_b AS @\nSHOW CREATE @_b",
		model+"CREATE TABLE @_b AS @ ENGINE = QueryRunner SETTINGS max_queue_size = 5\nSHOW CREATE @_b",
		model+"CREATE TABLE @_b AS @ ENGINE = Memory\nDESCRIBE @_b",
		"CREATE TABLE @_b (query String) ENGINE = Memory\nCREATE TABLE @ AS @_b ENGINE = QueryRunner"+showAndDrop,
		"CREATE TABLE @_out (x Int32) ENGINE = Memory\nCREATE TABLE @"+synchronous+
			" AS SELECT 'INSERT INTO <db>.@_out VALUES (7)' AS query\nSELECT * FROM @_out"+showAndDrop,
		"CREATE TABLE @_out (x Int32) ENGINE = Memory\nCREATE TEMPORARY TABLE @ (query String)"+synchronous+
			"\nINSERT INTO @ VALUES ('INSERT INTO <db>.@_out VALUES "+
			"(7)')\nSELECT * FROM @_out\nDROP TABLE @\nDESCRIBE @",
	)
	compareScripts(t, scripts, []difference{
		{
			"CREATE TABLE @ (query String, name String, depends_on Array(String), " +
				"event_time DateTime64(6)) ENGINE = QueryRunner", "error 36", "",
		},
		{plainRunner + " SETTINGS speed = 2", "error 115", ""},
	})
}

func TestTableStatementsAgreeWithClickHouse(t *testing.T) {
	t.Parallel()
	var scripts []string
	for _, statements := range []string{
		"SELECT * FROM @", "SELECT count() FROM @", "SELECT query FROM <db>.@ LIMIT 0",
		"TRUNCATE TABLE @", "OPTIMIZE TABLE @", "CHECK TABLE @",
		"ALTER TABLE @ DELETE WHERE 1", "ALTER TABLE @ ADD COLUMN database String",
		"ALTER TABLE @ MODIFY SQL SECURITY INVOKER", "DELETE FROM @ WHERE 1",
		"WITH @ AS (SELECT 5) SELECT * FROM @", "DESCRIBE @", "SHOW COLUMNS FROM @", "DESC TABLE <db>.@",
		"EXISTS TABLE @", "SHOW TABLES LIKE '@%'", "SHOW FULL TABLES FROM <db> LIKE '@%' LIMIT 2",
		"SHOW TABLES WHERE engine = 'QueryRunner' AND name LIKE '@%'",
		"CREATE OR REPLACE TABLE @ (query String) ENGINE = QueryRunner SQL SECURITY INVOKER\nALTER " +
			"TABLE @ MODIFY COMMENT 'new'\nALTER TABLE @ COMMENT COLUMN query 'text'\nSHOW CREATE @",
		"RENAME TABLE @ TO @_b\nEXISTS @\nSYSTEM WAIT QUERY RUNNER @_b\nSHOW CREATE @_b",
		"RENAME TABLE @ TO @_out", "RENAME TABLE @_out TO @", "RENAME TABLE @ TO absent.@",
		"RENAME TABLE @ TO @_b, @_out TO @\nSHOW FULL TABLES LIKE '@%'",
		"EXCHANGE TABLES @ AND @_out\nSHOW FULL TABLES LIKE '@%'", "EXCHANGE TABLES @ AND @_absent",
		"CREATE TABLE @_b (query String, database String) ENGINE = QueryRunner\nEXCHANGE TABLES @ AND @_b\nDESCRIBE @",
		"DETACH TABLE @\nEXISTS @\nINSERT INTO @ VALUES ('SELECT 1')\n" + plainRunner +
			"\nATTACH TABLE @\nATTACH TABLE @\nATTACH TABLE IF NOT EXISTS @\nSHOW CREATE @",
		"DROP TABLE @ SYNC\nDROP TABLE @\nDROP TABLE IF EXISTS @", "DROP TABLE @, @_out\nSHOW TABLES LIKE '@%'",
		"SYSTEM WAIT QUERY RUNNER @", "SYSTEM WAIT QUERY RUNNER <db>.@", "SYSTEM WAIT QUERY RUNNER absent",
		"SYSTEM WAIT QUERY RUNNER absent.@", "SYSTEM WAIT QUERY RUNNER @_out",
		"SYSTEM WAIT QUERY RUNNER", "SYSTEM WAIT QUERY RUNNER '@'",
		"SYSTEM WAIT QUERY RUNNER @, @", "SYSTEM WAIT QUERY RUNNER @ SETTINGS max_threads = 1",
		"INSERT INTO @ VALUES ('SELECT absent'), ('INSERT INTO <db>.@_out VALUES (1)'), " +
			"('INSERT INTO <db>.@_out VALUES (1)')\nSYSTEM WAIT QUERY RUNNER @\nSELECT sum(x) FROM @_out",
		"INSERT INTO @ (absent) VALUES ('a')",
		"INSERT INTO @ (query, query) VALUES ('a', 'a')", "INSERT INTO @ SELECT 'a', 'b'",
		"INSERT INTO @ VALUES (concat('INSERT INTO <db>.@_out VALUES (', toString(1 + 2), " +
			"')'))\nINSERT INTO @ FORMAT JSONEachRow {\"query\": \"INSERT INTO <db>.@_out VALUES (4)\"}\n" +
			"SYSTEM WAIT QUERY RUNNER @\nSELECT sum(x) FROM @_out",
	} {
		scripts = append(scripts, sinkAndRunner+"\n"+statements)
	}
	scripts = append(scripts,
		"CREATE TABLE @_out (x Int32) ENGINE = Memory\n"+
			"CREATE TABLE @ (query String, database String DEFAULT concat('<db>', substring(query, 1, 0)), "+
			"CONSTRAINT c CHECK query LIKE 'INSERT%') ENGINE = QueryRunner SETTINGS mode = 'synchronous'\n"+
			"INSERT INTO @ (query) VALUES ('INSERT INTO @_out VALUES (1)'), "+
			"('SELECT 1')\nINSERT INTO @ (query) VALUES ('INSERT INTO @_out VALUES (2)')\nSELECT * FROM @_out",
		"CREATE DATABASE <db>_@\nCREATE TABLE <db>_@.r (query String) ENGINE = "+
			"QueryRunner\nRENAME DATABASE <db>_@ TO <db>_@_b\nSHOW CREATE <db>_@_b.r\n"+
			"DROP DATABASE <db>_@_b\nCREATE DATABASE <db>_@_b\nSHOW TABLES FROM <db>_@_b",
		// One thread keeps the order, and a rename keeps the queue.
		sinkAndRunner+" SETTINGS threads = 1\nINSERT INTO @ SELECT format('INSERT "+
			"INTO <db>.@_out SELECT {} + sleep(0.01)', number) FROM numbers(9)\n"+
			"RENAME TABLE @ TO @_b\nSYSTEM WAIT QUERY RUNNER @_b\nSELECT "+
			"groupArray(x) FROM @_out SETTINGS max_threads = 1",
		plainRunner+"\nINSERT INTO @ VALUES ('SELECT sleep(3)')\nSET max_execution_time "+
			"= 0.5\nSYSTEM WAIT QUERY RUNNER @\nSET max_execution_time = 0",
	)
	const failingSource = "SELECT format('INSERT INTO <db>.@_out VALUES ({})', throwIf(number = 5)) FROM numbers(9) " +
		"SETTINGS max_block_size = 1, min_insert_block_size_rows = 0, min_insert_block_size_bytes = 0, max_threads = 1"
	compareScripts(t, scripts, []difference{
		{plainRunner + "\nALTER TABLE @ MODIFY SETTING threads = 2", "error 48", ""},
		{plainRunner + "\nALTER TABLE @ RESET SETTING threads", "error 36", ""},
		{plainRunner + "\nSYSTEM STOP QUERY RUNNER @", "error 62", ""},
		{
			sinkAndRunner + "\nCREATE MATERIALIZED VIEW @_view TO @ AS SELECT toString(x) AS query FROM @_out",
			"", "error 48",
		},
		{
			sinkAndRunner + " SETTINGS mode = 'synchronous'\nINSERT INTO @ " + failingSource +
				"\nSELECT count() > 0 FROM @_out", "error 395\n1", "error 395\n0",
		},
		{sinkAndRunner + " SETTINGS mode = 'synchronous', threads = 1\nSET max_execution_time = 0.5\n" +
			"INSERT INTO @ VALUES ('SELECT sleep(2.5)'), ('INSERT INTO <db>.@_out VALUES (1)')\nSET " +
			"max_execution_time = 0\nSYSTEM WAIT QUERY RUNNER @\nSELECT count() FROM @_out",
			"error 159\n1", "error 159\n0"},
	})
}

func TestJobsAgreeWithClickHouse(t *testing.T) {
	t.Parallel()
	const unlogged = "unlogged"
	// An outcome is an error code, or 0. peer has ClickHouse's, locally and on a
	// cluster, where it is not ours.
	jobs := []struct {
		query, database, settings string
		ours                      string
		peer                      [2]string
	}{
		{query: "", ours: "62"},
		{query: "-- nothing", ours: "62"},
		{query: "SELEC 1", ours: "62"},
		{query: "SELECT 1; SELECT 2", ours: "62"},
		{query: "SELECT 1;;", ours: "0"},
		{query: "SELECT 1 FORMAT Absent", ours: "0"},
		{query: "SELECT 1 INTO OUTFILE 'never.tsv'", ours: "0"},
		{query: "SELECT * FROM absent", ours: "60"},
		{query: "INSERT INTO sink VALUES (1000)", settings: "'readonly': '1'", ours: "164"},
		{query: "SELECT throwIf(number = 1) FROM numbers(2)", ours: "395"},
		{query: "SELECT count() FROM system.numbers", settings: "'max_execution_time': '0.3'", ours: "159"},
		{query: "INSERT INTO sink VALUES (1)", ours: "0"},
		{query: "INSERT INTO sink FORMAT CSV 2", ours: "0"},
		{query: `INSERT INTO sink FORMAT JSONEachRow {"x": 4}`, ours: "0"},
		{query: "INSERT INTO sink FORMAT JSONEachRow {x", ours: "26"},
		{query: "INSERT INTO sink VALUES (0); INSERT INTO sink VALUES (1000)", ours: "62", peer: [2]string{"0", "0"}},
		{query: "INSERT INTO sink VALUES", ours: "48", peer: [2]string{"48", "100"}},
		{query: "SELECT 1", database: "absent", ours: "81", peer: [2]string{unlogged, unlogged}},
		{query: "SELECT 1", settings: "'absent': '1'", ours: "115", peer: [2]string{unlogged, "115"}},
		{query: "SELECT 1", settings: "'query_id': '1'", ours: "115", peer: [2]string{unlogged, "115"}},
		{query: "SELECT 1", settings: "'param_x': '1'", ours: "115", peer: [2]string{unlogged, "115"}},
		{query: "SELECT 1", settings: "'max_threads': 'x'", ours: "27", peer: [2]string{unlogged, unlogged}},
		{query: "SELECT 1", settings: "'log_queries': '0'", ours: "0", peer: [2]string{unlogged, unlogged}},
		{
			query:    "SELECT throwIf(getSetting('max_block_size') != 3) SETTINGS max_block_size = 3",
			settings: "'max_block_size': '2'", ours: "0",
		},
		{
			query:    "SELECT throwIf(getSetting('max_block_size') != 3)",
			settings: "'max_block_size': '2', 'max_block_size': '3'", ours: "0",
		},
		{query: "SELECT throwIf(getSetting('max_block_size') = 77)", ours: "0"},
		{
			query:    "SELECT throwIf(getSetting('discard_query_data') = 0)",
			settings: "'discard_query_data': '0'", ours: "0",
		},
		{query: "CREATE TEMPORARY TABLE left (x Int8)", ours: "0", peer: [2]string{"113", "0"}},
		{query: "SET max_result_rows = 12345", ours: "0", peer: [2]string{"113", "0"}},
		{query: "SELECT throwIf(getSetting('max_result_rows') = 12345)", ours: "0", peer: [2]string{"0", "395"}},
		{query: "USE system", ours: "0", peer: [2]string{"113", "0"}},
	}
	environment := shared(t)
	for place, settings := range []string{"", ", cluster = 'shards'"} {
		peer, ours := contenders(t)
		target := environment.home
		if place == 1 {
			target = environment.shards[0]
		}
		for _, side := range []contender{peer, ours} {
			target.Query(t, "CREATE DATABASE IF NOT EXISTS "+side.database)
			target.Query(t, "CREATE TABLE "+side.database+".sink (x Int32) ENGINE = Memory")
			var rows []string
			for i, job := range jobs {
				tagged := strings.TrimSuffix(fmt.Sprintf("'log_comment': '<db>-%d', %s", i, job.settings), ", ")
				rows = append(rows, fmt.Sprintf("($$%s$$, '%s', {%s})", job.query, map[bool]string{
					true: "<db>", false: job.database,
				}[job.database == ""], tagged))
			}
			script := "CREATE TABLE @ (query String, database String, settings Map(String, " +
				"String)) ENGINE = QueryRunner SETTINGS mode = 'synchronous', threads = 1" +
				settings + "\nSET max_block_size = 77\nINSERT INTO @ VALUES " +
				strings.Join(rows, ", ") + "\nDROP TABLE @"
			if failures := side.play("jobs", script); failures != "" {
				t.Fatal(failures)
			}
			if sum := target.Query(t, "SELECT sum(x) FROM "+side.database+".sink"); sum != "7" {
				t.Errorf("%s: the jobs wrote a sum of %s", side.database, sum)
			}
		}
		peer.answer("SYSTEM FLUSH LOGS query_log")
		theirs := outcomesByTag(peer.answer("SELECT log_comment, exception_code FROM system.query_log " +
			"WHERE type != 'QueryStart' AND is_internal AND log_comment LIKE '" + peer.database + "-%'"))
		got := outcomesByTag(ours.answer("SELECT settings['log_comment'], " +
			"exception_code FROM system.query_runner_log WHERE runner_database = '" + ours.database + "'"))
		for i, job := range jobs {
			logged, want := theirs[fmt.Sprint(peer.database, "-", i)], job.peer[place]
			if logged == "" {
				logged = unlogged
			}
			if want == "" {
				want = job.ours
			}
			if outcome := got[fmt.Sprint(ours.database, "-", i)]; logged != want || outcome != job.ours {
				t.Errorf("%q {%s}%s: ClickHouse %s, want %s; clickrunner %s, want %s",
					job.query, job.settings, settings, logged, want, outcome, job.ours)
			}
		}
	}
}

func outcomesByTag(rows string) map[string]string {
	outcomes := map[string]string{}
	for row := range strings.SplitSeq(rows, "\n") {
		tag, outcome, _ := strings.Cut(row, "|")
		outcomes[tag] = outcome
	}
	return outcomes
}

func TestQueueAgreesWithClickHouse(t *testing.T) {
	t.Parallel()
	const slowJobs = "\nINSERT INTO @ SELECT 'INSERT INTO <db>.@_out SELECT sleep(0.3)' FROM numbers"
	compareScripts(t, []string{
		// A stated queue sheds what does not fit, in both modes.
		sinkAndRunner + " SETTINGS threads = 2, max_queue_size = 3" + slowJobs +
			"(20)\nSYSTEM WAIT QUERY RUNNER @\nSELECT count() BETWEEN 3 AND 12 FROM @_out",
		sinkAndRunner + " SETTINGS threads = 2, max_queue_size = 3, mode = 'synchronous'" +
			slowJobs + "(20)\nSELECT count() BETWEEN 3 AND 12 FROM @_out",
		// ATTACH does not revive the jobs that DETACH took away.
		sinkAndRunner + " SETTINGS threads = 1" + slowJobs +
			"(100)\nDETACH TABLE @\nATTACH TABLE @\nSYSTEM WAIT QUERY RUNNER @\nSELECT count() < 50 FROM @_out",
	}, nil)
}

func TestALocalJobIsLoggedAndKilledAsInClickHouse(t *testing.T) {
	t.Parallel()
	peer, ours := contenders(t)
	const tagged = "log_comment = '<db>-killed'"
	var logs []string
	for _, side := range []contender{peer, ours} {
		side.play("jobs", plainRunner+"\nINSERT INTO @ VALUES ($$"+endlessJob+", "+tagged+"$$)")
		eventually(t, "the job's start", func() bool {
			return side.play("jobs",
				"SELECT count() FROM system.processes WHERE Settings['log_comment'] = '<db>-killed'") == "1"
		})
		side.play("jobs", "KILL QUERY WHERE Settings['log_comment'] = "+
			"'<db>-killed'\nSYSTEM WAIT QUERY RUNNER @\nSYSTEM FLUSH LOGS query_log")
		logs = append(logs,
			side.play("jobs", "SELECT type, exception_code, is_internal, is_initial_query, user, authenticated_user, "+
				"endsWith(client_name, 'QueryRunner'), Settings['discard_query_data'] FROM system.query_log WHERE "+
				tagged+" ORDER BY toInt8(type)"))
	}
	if logs[0] != logs[1] || !strings.Contains(logs[1], "ExceptionWhileProcessing|394|1") {
		t.Errorf("ClickHouse:\n%s\nclickrunner:\n%s", logs[0], logs[1])
	}
}
