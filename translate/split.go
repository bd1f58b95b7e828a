package translate

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// maxStatements bounds one query's statements, each of which takes far more
// memory than its text.
const maxStatements = 250_000

// Split reads the statements of sql, leaving out empty ones.
func Split(sql string, rules sqllex.Rules) ([]Statement, error) {
	var statements []Statement
	for offset := 0; offset < len(sql); {
		start, end, next, err := nextStatement(sql[offset:], rules)
		if err != nil {
			return nil, sqlstate.Moved(err, "", sql[:offset])
		}
		if start < end {
			if len(statements) == maxStatements {
				return nil, sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
					"a query can have at most %d statements", maxStatements).
					WithHint("Send them in several queries.")
			}
			statement, err := parseStatement(sql[offset+start:offset+end], rules)
			if err != nil {
				return nil, sqlstate.Moved(err, "", sql[:offset+start])
			}
			statements = append(statements, statement)
		}
		offset += next
	}
	return statements, nil
}

// checkLength leaves out an INSERT's data, which is read a row at a time.
func checkLength(text string, rules sqllex.Rules) error {
	if len(text) <= sqllex.MaxTokens {
		return nil
	}
	if insert := sqlkind.InspectInsert(text, rules); insert.DataStart > 0 {
		text = text[:insert.DataStart]
	}
	return sqllex.CheckLength(text, rules)
}

// nextStatement finds the bounds of the first statement in sql, and where the
// next one may start.
func nextStatement(sql string, rules sqllex.Rules) (start, end, next int, err error) {
	scanner := sqllex.NewScanner(sql, rules)
	token := scanner.Next()
	start, end = token.Start, token.Start
	if token.Is("INSERT") && sqlkind.InspectInsert(sql, rules).Source == sqlkind.FromFormat {
		// The data is not SQL and has no end mark, so it takes the rest.
		if trimmed, found := strings.CutSuffix(strings.TrimRight(sql, " \t\r\n"), ";"); found {
			return start, len(trimmed), len(sql), nil
		}
		return start, len(sql), len(sql), nil
	}
	for ; token.Kind != sqllex.EOF && !token.Is(";"); token = scanner.Next() {
		if token.Kind == sqllex.Invalid {
			return 0, 0, 0, sqllex.SyntaxError(sql, token)
		}
		end = token.End()
	}
	return start, end, token.End(), nil
}
