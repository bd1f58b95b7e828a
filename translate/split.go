package translate

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// maxStatements bounds one query's statements, each of which takes far more
// memory than its text.
const maxStatements = 250_000

const (
	// statementCost is about the memory of a statement, beside its text.
	statementCost = 512
	longMessage   = 4 << 10
	// bytesPerCheck is how much text passes between looks at the context.
	bytesPerCheck = 256 << 10
)

// Split reads the statements of sql, leaving out empty ones.
func Split(ctx context.Context, sql string, rules sqllex.Rules) ([]Statement, error) {
	var statements []Statement
	for offset := 0; offset < len(sql); {
		start, end, next, err := nextStatement(ctx, sql[offset:], rules)
		if err != nil {
			return nil, sqlstate.Moved(err, "", sql[:offset])
		}
		if start < end {
			if len(statements) == maxStatements {
				return nil, sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
					"a query can have at most %d statements", maxStatements).
					WithHint("Send them in several queries.")
			}
			if err := quota.Of(ctx).Take(ctx, statementCost); err != nil {
				return nil, err
			}
			text := sql[offset+start : offset+end]
			if len(sql) > longMessage && len(text) < len(sql)/2 {
				text = strings.Clone(text) // a statement that is kept must not keep all the others
			}
			statement, err := parseStatement(text, rules)
			if err != nil {
				return nil, sqlstate.Moved(err, "", sql[:offset+start])
			}
			statements = append(statements, statement)
		}
		offset += next
	}
	return statements, nil
}

func checkLength(text string, rules sqllex.Rules) error {
	if len(text) <= sqllex.MaxTokens {
		return nil
	}
	return sqllex.CheckLength(withoutData(text, rules), rules)
}

// withoutData leaves out an INSERT's data, which is read a row at a time.
func withoutData(text string, rules sqllex.Rules) string {
	if insert := sqlkind.InspectInsert(text, rules); insert.DataStart > 0 {
		return text[:insert.DataStart]
	}
	return text
}

// ScanCost is the memory that lists of the statement's tokens take while it is worked on, where that is much.
func (g *Generic) ScanCost() int64 {
	const short, tokenCost = 1 << 10, 96
	if len(g.Text) < short {
		return 0
	}
	tokens, _ := sqllex.Count(withoutData(g.Text, g.Rules), g.Rules) // Split has checked it
	return int64(tokens) * tokenCost
}

// nextStatement finds the bounds of the first statement in sql, and where the
// next one may start.
func nextStatement(ctx context.Context, sql string, rules sqllex.Rules) (start, end, next int, err error) {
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
	for nextCheck := 0; token.Kind != sqllex.EOF && !token.Is(";"); token = scanner.Next() {
		if token.Start >= nextCheck {
			if ctx.Err() != nil {
				return 0, 0, 0, context.Cause(ctx)
			}
			nextCheck = token.Start + bytesPerCheck
		}
		if token.Kind == sqllex.Invalid {
			return 0, 0, 0, sqllex.SyntaxError(sql, token)
		}
		end = max(token.End(), scanner.SkipLists(nextCheck))
	}
	return start, end, token.End(), nil
}
