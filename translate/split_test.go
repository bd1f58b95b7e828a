package translate

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

func TestSplit(t *testing.T) {
	generic := func(text, verb string) *Generic { return &Generic{Text: text, Verb: verb} }
	set := func(name string, values ...string) Assignment { return Assignment{Name: name, Values: values} }
	for sql, want := range map[string][]Statement{
		" ; -- only this\n;": nil,
		`SELECT 'a\'; SHOW TABLES; SHOW a.b; `: {
			generic(`SELECT 'a\'`, "SELECT"), generic("SHOW TABLES", "SHOW"), &Show{Name: "a.b"},
		},
		"USE d; INSERT INTO t FORMAT CSV it's;1;\n": {
			&Use{Database: "d"}, generic("INSERT INTO t FORMAT CSV it's;1", "INSERT"),
		},
		"START TRANSACTION READ ONLY, ISOLATION LEVEL SERIALIZABLE": {&Begin{
			Command: "START TRANSACTION",
			Modes:   []Assignment{set("transaction_read_only", "on"), set("transaction_isolation", "serializable")},
		}},
		`ROLLBACK WORK TO SAVEPOINT "A"; RELEASE savepoint; END AND CHAIN`: {
			&RollbackTo{Name: "A"}, &Release{Name: "savepoint"}, &Commit{Chain: true},
		},
		`SET search_path TO A, "B"; SET LOCAL a = -1, b = {'k':'v', 'l':'w'}`: {
			&Set{Command: "SET", Assignments: []Assignment{set("search_path", "a", "B")}},
			&Set{
				Command: "SET", Local: true, Assignments: []Assignment{set("a", "-1"), set("b", "{'k':'v', 'l':'w'}")},
			},
		},
		"SET SESSION AUTHORIZATION DEFAULT; RESET TIME ZONE; SET DEFAULT ROLE r TO u": {
			&Set{Command: "SET", Assignments: []Assignment{set("session_authorization")}},
			&Set{Command: "RESET", Assignments: []Assignment{set("TimeZone")}},
			generic("SET DEFAULT ROLE r TO u", "SET"),
		},
		"PREPARE P (numeric(3, 1), int[]) AS SELECT $1; EXECUTE p (f(1, 2), 'x'); DEALLOCATE ALL": {
			&Prepare{Name: "p", Types: []string{"numeric(3, 1)", "int[]"}, Body: generic("SELECT $1", "SELECT")},
			&Execute{Name: "p", Arguments: []string{"f(1, 2)", "'x'"}},
			&Deallocate{},
		},
		"DECLARE c BINARY NO SCROLL CURSOR WITH HOLD FOR VALUES (1); " +
			"FETCH FORWARD 5 FROM c; MOVE ALL c; FETCH next; CLOSE c": {
			&Declare{Name: "c", Binary: true, Hold: true, Query: generic("VALUES (1)", "SELECT")},
			&Fetch{Name: "c", Count: 5}, &Fetch{Name: "c", Count: AllRows, Move: true},
			&Fetch{Name: "next", Count: 1}, &CloseCursor{Name: "c"},
		},
	} {
		got, err := Split(t.Context(), sql, sqllex.Standard)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
		} else if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(node{})); diff != "" {
			t.Errorf("%s:\n%s", sql, diff)
		}
	}
}

func TestSplitErrors(t *testing.T) {
	for _, c := range []struct {
		sql      string
		code     sqlstate.Code
		position int
	}{
		{"SELECT 'é'; SET x 1", sqlstate.SyntaxError, 19},
		{"SELECT 'é'; SELECT 'a", sqlstate.SyntaxError, 20},
		{"BEGIN READ", sqlstate.SyntaxError, 7},
		{"PREPARE p AS DROP TABLE t", sqlstate.SyntaxError, 14},
		{"FETCH BACKWARD 1 c", sqlstate.ObjectNotInPrerequisiteState, 0},
		{"LISTEN x", sqlstate.FeatureNotSupported, 0},
		{"EXECUTE AS admin", sqlstate.FeatureNotSupported, 0},
	} {
		_, err := Split(t.Context(), c.sql, sqllex.Standard)
		if err == nil {
			t.Errorf("%s: no error", c.sql)
		} else if report := sqlstate.Of(err); report.Code != c.code || report.Position != c.position {
			t.Errorf("%s: got %s at %d, want %s at %d", c.sql, report.Code, report.Position, c.code, c.position)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("BEGIN READ ONLY; SET a = {1}, b TO -2; PREPARE p (int) AS SELECT $1; FETCH 1 c; INSERT INTO t FORMAT CSV 1;")
	f.Fuzz(func(t *testing.T, sql string) {
		statements, err := Split(t.Context(), sql, sqllex.Standard)
		if err != nil {
			if report := sqlstate.Of(err); report.Code == sqlstate.InternalError ||
				report.Position > utf8.RuneCountInString(sql)+1 {
				t.Fatalf("%+v", report)
			}
		}
		for _, statement := range statements {
			if generic, ok := statement.(*Generic); ok && (generic.Text == "" || !strings.Contains(sql, generic.Text)) {
				t.Fatalf("%q is not a piece of the input", generic.Text)
			}
		}
	})
}
