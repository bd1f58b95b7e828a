package pgtree

import (
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func TestDeepStatementsAreRefused(t *testing.T) {
	for _, link := range []string{
		"-2", "::int", " IS NULL", " UNION ALL SELECT 1, 2", " + t.and", "+(1)", " || CASE WHEN a THEN b END",
		" BETWEEN 1 AND 2 IS NULL", " + t./**/or", ` COLLATE "C"`,
	} {
		_, err := Parse(t.Context(), "SELECT 2"+strings.Repeat(link, 30_000))
		if err == nil || sqlstate.Of(err).Code != sqlstate.StatementTooComplex {
			t.Errorf("a chain of %q: got %v, want 54001", link, err)
		}
	}
}

func TestLongFlatStatementsParse(t *testing.T) {
	for _, sql := range []string{
		"SELECT 1 IN (0" + strings.Repeat(", -1", 5000) + ")",
		"SELECT a" + strings.Repeat(" OR a = 1 AND b BETWEEN 1 AND 2", 3000),
		"SELECT CASE" + strings.Repeat(" WHEN a = 1 THEN 2", 3000) + " END",
		"SELECT 1" + strings.Repeat(" UNION ALL SELECT 1, 2", 1700),
	} {
		if _, err := Parse(t.Context(), sql); err != nil {
			t.Errorf("%.40s: %v", sql, err)
		}
	}
}

func TestErrors(t *testing.T) {
	for sql, want := range map[string]sqlstate.Error{
		"SELECT 'é' FROM FROM": {Code: sqlstate.SyntaxError, Message: `syntax error at or near "FROM"`, Position: 17},
		"SELECT 1 x 'secret'":  {Code: sqlstate.SyntaxError, Message: "syntax error at or near a string", Position: 12},
		"SELECT 1\x00 + 1": {
			Code: sqlstate.CharacterNotInRepertoire, Message: `invalid byte sequence for encoding "UTF8"`,
		},
		"SELECT 1; SELECT 2": {Code: sqlstate.SyntaxError, Message: "expected one statement, found 2"},
	} {
		_, err := Parse(t.Context(), sql)
		if err == nil || *sqlstate.Of(err) != want {
			t.Errorf("%q: got %#v, want %#v", sql, err, want)
		}
	}
}
