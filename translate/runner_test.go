package translate

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

func parseRunner[T Statement](t *testing.T, text string) T {
	t.Helper()
	statement, err := ParseRunner(NewGeneric(text, sqllex.Standard))
	typed, ok := statement.(T)
	if err != nil || !ok {
		t.Fatalf("%s: got %T, %v", text, statement, err)
	}
	return typed
}

func TestCreateRunnerIsReadAsTyped(t *testing.T) {
	create := parseRunner[*CreateRunner](t, `CREATE OR REPLACE TABLE db."My R" (
		query VARCHAR(10) NOT NULL COMMENT 'it''s' CODEC(Delta, ZSTD(1)),
		database text DEFAULT if(1, 'a', 'b') NOT NULL,
		CONSTRAINT short CHECK length(query) < 9,
	) ENGINE QueryRunner() SETTINGS threads = '8', speed = -2.5, durable = TRUE
		SQL SECURITY DEFINER COMMENT 'c' AS SELECT 'x'`)
	want := runnerdef.Definition{
		Columns: []runnerdef.Column{
			{Name: "query", Type: "VARCHAR(10)", Comment: "it's", Codec: "Delta, ZSTD(1)"},
			{Name: "database", Type: "text", DefaultKind: "DEFAULT", Default: "if(1, 'a', 'b')"},
		},
		Constraints: []runnerdef.Constraint{{Name: "short", Expression: "length(query) < 9"}},
		Settings: []runnerdef.Setting{
			{Name: "threads", Value: "8", Quoted: true},
			{Name: "speed", Value: "-2.5"}, {Name: "durable", Value: "true"},
		},
		Security: runnerdef.Definer,
		Comment:  "c",
	}
	if diff := cmp.Diff(want, create.Definition); diff != "" {
		t.Error(diff)
	}
	if create.Name.Database != "db" || create.Name.FoldedTable != "My R" ||
		!create.OrReplace || !create.DefinerIsCurrent || create.Select != "SELECT 'x'" {
		t.Errorf("got %+v", create)
	}
}

func TestStatementsThatCannotConcernARunnerAreLeftAlone(t *testing.T) {
	for _, text := range []string{
		"SELECT 1", "SYSTEM FLUSH LOGS", "SYSTEM STOP MERGES r",
		"CREATE DATABASE d", "DROP FUNCTION f", "SHOW DATABASES",
		"INSERT INTO FUNCTION null('x Int8') VALUES (1)", "DESCRIBE (SELECT 1)",
		"DESCRIBE numbers(1)", "SHOW CREATE DATABASE d", "ALTER USER u",
	} {
		if statement, err := ParseRunner(NewGeneric(text, sqllex.Standard)); statement != nil || err != nil {
			t.Errorf("%s: got %+v, %v", text, statement, err)
		}
	}
	parseRunner[*CreateOther](t,
		"CREATE TABLE t (engine QueryRunner) ENGINE = Memory AS SELECT engine = QueryRunner FROM u")
}

func TestAlterTakesSeveralCommands(t *testing.T) {
	alter := parseRunner[*AlterTable](t,
		"ALTER TABLE r MODIFY SETTING threads = 2, speed = 3, RESET SETTING mode, overflow, MODIFY COMMENT 'c'")
	if got := fmt.Sprint(alter.Set, alter.Reset, *alter.Comment,
		alter.Err); got != "[{threads 2 false} {speed 3 false}] [mode overflow]c<nil>" {
		t.Errorf("got %s", got)
	}
	comment := parseRunner[*AlterTable](t, "COMMENT ON COLUMN d.r.query IS 'c'")
	if comment.Name.Text != "d.r" || comment.ColumnComments[0] != (ColumnComment{Column: "query", Comment: "c"}) {
		t.Errorf("got %+v", comment)
	}
}

func showCells(cells []Cell) string {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = [...]string{
			DefaultCell: "default", LiteralCell: "<" + cell.Text + ">", ParameterCell: fmt.Sprint("$", cell.Parameter),
			MapCell:   "{" + showCells(cell.Items) + "}",
			ArrayCell: "[" + showCells(cell.Items) + "]", ExpressionCell: "eval " + cell.Text,
		}[cell.Kind]
	}
	return strings.Join(shown, " ")
}

func showRows(text string) string {
	statement, _ := ParseRunner(NewGeneric(text, sqllex.Standard))
	into, ok := statement.(*InsertInto)
	if !ok {
		return ""
	}
	insert, err := into.Parse(context.Background())
	var rows []string
	if err == nil && insert.Values != nil {
		err = insert.Values.Each(nil, func(row []Cell) error {
			rows = append(rows, showCells(row))
			return nil
		})
	}
	if err != nil {
		return string(sqlstate.Of(err).Code)
	}
	shown := strings.Join(rows, "; ") + insert.Select + insert.Data
	for _, item := range insert.Returning {
		shown += " " + item.Name
	}
	return strings.TrimSpace(shown)
}

var insertRows = map[string]string{
	`VALUES ('a\', $2), (DEFAULT, NULL) ('it''s')`:                       `<a\> $2; default default; <it's>`,
	`VALUES (('a'::varchar), CAST($1 AS text), $2::text[], '{}'::jsonb)`: `<a> $1 $2 <{}>`,
	`VALUES ({'a': 'b', 'c': 1}, map('k', $1), ['x'], ARRAY[]::text[])`:  `{<a> <b> <c> <1>} {<k> $1} [<x>] []`,
	`VALUES ('a' || $1, 'abc'::varchar(2), map('a', f(1, ` +
		`2)), ('a', 1))`: `eval 'a' || $1 eval 'abc'::varchar(2) eval map('a', f(1, 2)) eval ('a', 1)`,
	`(query) SETTINGS async_insert = 0 VALUES ('a') RETURNING r.job_id j`: `<a> j`,
	`(SELECT 'a') RETURNING job_id`:                                       `(SELECT 'a') job_id`,
	"FORMAT CSV\n\"a;\"":                                                  `"a;"`,
	`DEFAULT VALUES`:                                                      `default`,
	`VALUES ('a') RETURNING query, name n`:                                `<a> query n`,
	`VALUES ('a') RETURNING job_id + 1`:                                   `0A000`,
	`VALUES ('a') RETURNING f(job_id)`:                                    `42601`,
	`VALUES ('a') ON CONFLICT DO NOTHING`:                                 `0A000`,
	`VALUES`:                                                              `0A000`,
	`VALUES ('a'), 'b'`:                                                   `42601`,
	`VALUES ('a' || 'b''c' || 10, 'a' || 01, 1 || 'a', ` +
		`'a' || 1 + 2)`: `<ab'c10> eval 'a' || 01 eval 1 || 'a' eval 'a' || 1 + 2`,
	`VALUES ( 'a' , 'b' ),('c', $1), /* ( */ ('d','e'),`: `<a> <b>; <c> $1; <d> <e>`,
	`VALUES ('a' 'b'), ('c'`:                             `42601`,
	`VALUES ('a') junk`:                                  `42601`,
	`VALUES ($0)`:                                        `42P02`,
}

func TestInsertRows(t *testing.T) {
	for text, want := range insertRows {
		if got := showRows("INSERT INTO r " + text); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestReferences(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT a.b, c FROM t1 x, db.t2 JOIN (SELECT 1, d FROM `t 3`) ON e, " +
			"t4 WHERE f IN t5 ORDER BY g, h": "t1 db.t2 `t 3` t4 t5",
		"SELECT 1 FROM clusterAllReplicas(c, system.query_log) ARRAY JOIN a, b": "",
		"SELECT 1 FROM (t1 JOIN t2 USING (a, b)) WHERE x IN (y, z)":             "t1 t2",
		"DESCRIBE TABLE system.query_runners":                                   "system.query_runners",
	} {
		var names []string
		for _, reference := range scan.Reads(text, sqllex.ClickHouse) {
			names = append(names, text[reference.Start:reference.Start+len(reference.Text)])
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzParseRunner(f *testing.F) {
	for text := range insertRows {
		f.Add("INSERT INTO r " + text)
	}
	f.Add("CREATE TABLE r (query String DEFAULT 'a' NOT NULL) ENGINE = QueryRunner SETTINGS a = 1 DEFINER = u AS b")
	f.Add("ALTER TABLE r RESET SETTING a, b, COMMENT COLUMN c 'd'")
	f.Add("COMMENT ON COLUMN r.query IS NULL")
	f.Add("SYSTEM RETRY QUERY RUNNER r WHERE a IN b")
	f.Fuzz(func(t *testing.T, text string) {
		showRows(text)
		for _, reference := range scan.Reads(text, sqllex.Standard) {
			if !strings.HasPrefix(text[reference.Start:], reference.Text) {
				t.Errorf("%+v is not in %q", reference, text)
			}
		}
		// Any text, quoted, is one cell with exactly that value.
		literal := "'" + strings.ReplaceAll(text, "'", "''") + "'"
		if cell := ParseCell(literal, sqllex.Standard); cell.Kind != LiteralCell || cell.Text != text {
			t.Errorf("%s: got %+v", literal, cell)
		}
	})
}
