package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// The tables in a query decide whether clickrunner or ClickHouse computes it. These tests vary just that.

// catalogRow is a catalog table, cut down to one row.
const catalogRow = "(SELECT 1 AS one FROM pg_namespace WHERE nspname = 'pg_catalog') catalog_row"

// testExpressions wants PostgreSQL's answer, to the last digit, in every context.
func testExpressions(t *testing.T, pair twins) {
	const longBacklog = 5001
	const loaderRow = "(SELECT 1 AS one FROM system.asynchronous_loader LIMIT 1) loader_row"
	pair.made.claim(t, "CREATE TABLE idle")
	mustExec(t, pair.ours, "CREATE TABLE idle (query String) ENGINE = QueryRunner; SYSTEM STOP QUERY RUNNER idle")
	mustExec(t, pair.ours, "INSERT INTO idle VALUES ('SELECT 1')")

	answers := map[string]statementResult{}
	for _, line := range dialectLines(t, "expressions.sql") {
		expression, isRefused := strings.CutPrefix(line, "refused: ")
		want := pair.postgresAnswer(t, "SELECT "+expression)
		if isRefused {
			want = statementResult{Code: sqlstate.FeatureNotSupported}
		}
		answers[expression] = want
		pair.agreeExactly(t, "SELECT "+expression, want)
		// Only ClickHouse computes this root, and with it the whole query.
		pair.agreeExactly(t, "SELECT "+expression+" WHERE sqrt(4) = 2", want)
		pair.agreeExactly(t, "SELECT "+expression+" FROM one", want)
		pair.agreeExactly(t, "SELECT "+expression+" FROM "+catalogRow, want)
		pair.agreeExactly(t, "SELECT "+expression+" FROM "+loaderRow, want)
	}
	mustExec(t, pair.ours, fmt.Sprintf("INSERT INTO idle SELECT 'SELECT 1' FROM numbers(%d)", longBacklog))
	for expression, want := range answers {
		pair.agreeExactly(t, "SELECT "+expression+" FROM "+loaderRow, want)
	}
}

// testColumnExpressions is testExpressions for values that ClickHouse cannot work out beforehand.
func testColumnExpressions(t *testing.T, pair twins) {
	tables := pair.inlineTables(t)
	for _, sql := range dialectLines(t, "exact.sql") {
		want := pair.postgresAnswer(t, sql)
		pair.agreeExactly(t, sql, want)
		pair.agreeExactly(t, withQueries(tables, sql), want)
		pair.agreeExactly(t, withQueries(tables+", unused AS (SELECT * FROM "+catalogRow+")", sql), want)
	}
}

func (pair twins) agreeExactly(t *testing.T, sql string, want statementResult) {
	t.Helper()
	got := ask(t, pair.ours, sql, nil)
	if got.Code != want.Code || !slices.Equal(got.Columns, want.Columns) ||
		showRows(got.Rows...) != showRows(want.Rows...) {
		t.Errorf("%s\n got %v\nwant %v", sql[max(len(sql)-400, 0):], got, want)
	}
}

// withoutUserTables runs a script with the user's tables written into each query: once beside a
// catalog table, where a refusal will do for all but some queries, and then without any table.
func withoutUserTables(script string, leastAnswered int) func(*testing.T, twins) {
	return func(t *testing.T, pair twins) {
		tables, answered := pair.inlineTables(t), 0
		for _, sql := range dialectLines(t, script) {
			want := pair.postgresAnswer(t, sql)
			got := ask(t, pair.ours, withQueries(tables+", unused AS (SELECT * FROM "+catalogRow+")", sql), nil)
			if got.Code == sqlstate.FeatureNotSupported {
				continue
			}
			answered++
			pair.compare(t, sql, want, got)
			pair.compare(t, sql, want, ask(t, pair.ours, withQueries(tables, sql), nil))
		}
		t.Logf("answered %d", answered)
		if answered < leastAnswered {
			t.Errorf("answered fewer than %d", leastAnswered)
		}
	}
}

// inlineTables returns WITH queries that have the names and the rows of the user's tables.
func (pair twins) inlineTables(t *testing.T) string {
	var queries []string
	for _, table := range []string{"one", "customers", "orders", "docs"} {
		contents := pair.postgresAnswer(t, "SELECT * FROM "+table)
		var names, rows []string
		for _, column := range contents.Columns {
			names = append(names, `"`+column.Name+`"`)
		}
		for _, row := range contents.Rows {
			values := make([]string, len(row))
			for i, value := range row {
				values[i] = "NULL"
				if value != nil {
					values[i] = "'" + strings.ReplaceAll(*value, "'", "''") + "'"
				}
				values[i] += "::" + pgtypes.OID(contents.Columns[i].Type).String()
			}
			rows = append(rows, "("+strings.Join(values, ", ")+")")
		}
		queries = append(queries,
			fmt.Sprintf("%s (%s) AS (VALUES %s)", table, strings.Join(names, ", "), strings.Join(rows, ", ")))
	}
	return strings.Join(queries, ", ")
}

// withQueries puts WITH queries before a statement.
func withQueries(queries, sql string) string {
	if strings.HasPrefix(sql, "WITH ") {
		sql = "SELECT * FROM (" + sql + ") whole"
	}
	return "WITH " + queries + " " + sql
}
