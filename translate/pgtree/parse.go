// Package pgtree parses SQL with PostgreSQL's own parser, behind the limits
// that keep that C code from overflowing its stack, and reads the trees.
package pgtree

import (
	"errors"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"
	"github.com/pganalyze/pg_query_go/v5/parser"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// The limits on a statement. Passing one is error 54001.
const (
	MaxBytes = 16 << 20
	MaxDepth = 2000
)

// Parse returns the tree of one statement, whose strings follow
// standard_conforming_strings. Locations in the tree are byte offsets into
// sql. Its errors are *sqlstate.Error.
func Parse(sql string) (*pg.Node, error) {
	if err := checkLimits(sql); err != nil {
		return nil, err
	}
	tree, err := pg.Parse(sql)
	if err != nil {
		return nil, report(err)
	}
	if len(tree.Stmts) != 1 {
		return nil, sqlstate.Errorf(sqlstate.SyntaxError, "expected one statement, found %d", len(tree.Stmts))
	}
	return tree.Stmts[0].Stmt, nil
}

// Position turns a node's location in sql into an error's position.
func Position(sql string, location int32) int {
	if location < 0 || int(location) > len(sql) {
		return 0
	}
	return utf8.RuneCountInString(sql[:location]) + 1
}

func checkLimits(sql string) error {
	switch {
	case len(sql) > MaxBytes:
		return sqlstate.Errorf(sqlstate.StatementTooComplex, "statement is longer than %d bytes", MaxBytes)
	case !utf8.ValidString(sql) || strings.IndexByte(sql, 0) >= 0:
		return sqlstate.Errorf(sqlstate.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	case len(sql) <= MaxDepth:
		return nil
	}
	if err := sqllex.CheckLength(sql, sqllex.Standard); err != nil {
		return err
	}
	// Only the parser's own scanner is sure to agree with it on where strings end.
	scan, err := pg.Scan(sql)
	if err != nil {
		return report(err)
	}
	if depthBound(scan.Tokens) > MaxDepth {
		return sqlstate.Errorf(sqlstate.StatementTooComplex, "statement is nested more than %d levels deep", MaxDepth).
			WithHint("Shorten its longest chain of operators, joins or UNIONs.")
	}
	return nil
}

func report(err error) error {
	parseErr, ok := errors.AsType[*parser.Error](err)
	if !ok {
		return sqlstate.Errorf(sqlstate.StatementTooComplex, "statement is too complex: %w", err)
	}
	message := parseErr.Message
	// A string's contents may be a password.
	if before, near, found := strings.Cut(message, ` at or near "`); found && strings.ContainsAny(near, "'$") {
		message = before + " at or near a string"
	}
	syntax := sqlstate.Errorf(sqlstate.SyntaxError, "%s", message)
	syntax.Position = parseErr.Cursorpos
	return syntax
}
