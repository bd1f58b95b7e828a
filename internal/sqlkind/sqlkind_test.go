package sqlkind_test

import (
	"testing"

	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

func TestClassification(t *testing.T) {
	const read, write, state = "read", "write", "state"
	for _, c := range []struct{ text, verb, kind string }{
		{"/* INSERT */ (select 'INSERT INTO t');;", "SELECT", read},
		{"FROM t SELECT x", "SELECT", read},
		{"WITH 1 AS insert, 2 AS delete SELECT insert, delete FROM t", "SELECT", read},
		{"SELECT 1 INTO OUTFILE 'f'", "SELECT", read},
		{"SHOW CREATE TABLE t", "SHOW", read},
		{"SHOW TEMPORARY TABLES", "SHOW", read},
		{"EXPLAIN INSERT INTO t SELECT 1", "EXPLAIN", read},
		{"CHECK GRANT INSERT ON t", "CHECK", read},
		{"CHECK TABLE t", "CHECK", write},
		{"EXPLAIN ANALYZE DELETE FROM t", "EXPLAIN", write},
		{"WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a", "INSERT", write},
		{"WITH a AS (SELECT 1) UPDATE d.t SET x = 1", "UPDATE", write},
		{"WITH a AS (DELETE FROM t RETURNING x) SELECT * FROM a", "SELECT", write},
		{"INSERT INTO FUNCTION file('f') SELECT 1", "INSERT", write},
		{"SELECT 1 INTO t", "SELECT", write},
		{"SELECT 1; DROP TABLE t", "SELECT", write},
		{"SELECT 1 PARALLEL WITH DROP TABLE t", "SELECT", write},
		{"SELECT `generateSerialID`('a')", "SELECT", write},
		{"DESCRIBE executable('x', TSV, 'a UInt8')", "DESCRIBE", write},
		{"DROP TEMPORARY TABLE t", "DROP", write},
		{"CREATE TABLE t (temporary UInt8)", "CREATE", write},
		{"-- nothing", "", write},
		{"set max_threads = 1", "SET", state},
		{"USE d", "USE", state},
		{"EXECUTE AS u", "EXECUTE", state},
		{"CREATE OR REPLACE TEMPORARY TABLE t (x UInt8)", "CREATE", state},
	} {
		kind := write
		if sqlkind.ChangesSession(c.text, sqllex.ClickHouse) {
			kind = state
		} else if sqlkind.IsRead(c.text, sqllex.ClickHouse) {
			kind = read
		}
		if verb := sqlkind.Verb(c.text, sqllex.ClickHouse); verb != c.verb || kind != c.kind {
			t.Errorf("%s: got %q, %s; want %q, %s", c.text, verb, kind, c.verb, c.kind)
		}
	}
}

func TestInsertSource(t *testing.T) {
	for text, want := range map[string]sqlkind.Source{
		"SELECT 1": sqlkind.NotInsert,
		"INSERT INTO values (format, select) VALUES (1, 2)":         sqlkind.FromValues,
		"INSERT INTO t SETTINGS a = 1 FORMAT Values (1)":            sqlkind.FromValues,
		"INSERT INTO d.format FORMAT CSV it's":                      sqlkind.FromFormat,
		"INSERT INTO t (x) (SELECT 1)":                              sqlkind.FromQuery,
		"INSERT INTO FUNCTION null('x UInt8') SELECT 1 FORMAT CSV":  sqlkind.FromQuery,
		"INSERT INTO t VALUES -- none\n;":                           sqlkind.FromStream,
		"INSERT INTO t FORMAT CSV\n":                                sqlkind.FromStream,
		"INSERT INTO t":                                             sqlkind.FromStream,
		"INSERT INTO t FROM INFILE 'f' FORMAT CSV":                  sqlkind.FromStream,
		"INSERT INTO t SELECT x FROM input('x UInt8') FORMAT CSV 1": sqlkind.FromStream,
	} {
		if got := sqlkind.InspectInsert(text, sqllex.ClickHouse).Source; got != want {
			t.Errorf("%s: got source %d, want %d", text, got, want)
		}
	}
}

func TestCountValues(t *testing.T) {
	if rows, trailing := sqlkind.CountValues(` (1, (2)), (');(') ; ; -- end`, sqllex.ClickHouse); rows != 2 ||
		trailing {
		t.Errorf("got %d rows, trailing %t", rows, trailing)
	}
	if rows, trailing := sqlkind.CountValues(` (1); INSERT INTO t VALUES (2)`, sqllex.ClickHouse); rows != 1 ||
		!trailing {
		t.Errorf("got %d rows, trailing %t", rows, trailing)
	}
}
