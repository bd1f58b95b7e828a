// Package pgtree parses SQL with PostgreSQL's own parser, behind the limits
// that keep that C code from overflowing its stack, and reads the trees.
package pgtree

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"
	"github.com/pganalyze/pg_query_go/v5/parser"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// The limits on a statement. Passing one is error 54001.
const (
	MaxBytes = 16 << 20
	MaxDepth = 2000
)

// What the parser needs for each token and each byte of a statement, in its C code and in the tree.
const (
	tokenCost = 640
	byteCost  = 8
	// quickTokens is as many as are parsed in a few milliseconds, and too few for a list that is too long.
	quickTokens = 2 * MaxList
)

// Parse returns the tree of one statement, whose strings follow
// standard_conforming_strings. Locations in the tree are byte offsets into
// sql. The tree's memory is taken from the claim of ctx.
func Parse(ctx context.Context, sql string) (*pg.Node, error) {
	if len(sql) > MaxBytes {
		return nil, sqlstate.Errorf(sqlstate.StatementTooComplex, "statement is longer than %d bytes", MaxBytes)
	}
	tokens, err := sqllex.Count(sql, sqllex.Standard)
	if err != nil {
		return nil, err
	}
	cost, work := int64(tokens*tokenCost+len(sql)*byteCost), quota.Of(ctx)
	if err := work.Take(ctx, cost); err != nil {
		return nil, err
	}
	if tokens <= quickTokens && len(sql) < 1<<20 {
		return parse(ctx, sql)
	}
	return parseAside(ctx, sql, cost)
}

// parseAside returns as soon as ctx ends. A call of the parser cannot be interrupted,
// so its goroutine then ends by itself, and holds its memory until it does.
func parseAside(ctx context.Context, sql string, cost int64) (*pg.Node, error) {
	var tree *pg.Node
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		tree, err = parse(ctx, sql)
		returnParserMemory()
		if err == nil && ctx.Err() == nil {
			err = checkLists(tree)
		}
	}()
	select {
	case <-done:
		return tree, err
	case <-ctx.Done():
		left := quota.Of(ctx).Split(cost)
		go func() {
			<-done
			left.Release()
		}()
		return nil, context.Cause(ctx)
	}
}

func parse(ctx context.Context, sql string) (*pg.Node, error) {
	if err := checkLimits(sql); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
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
	case !utf8.ValidString(sql) || strings.IndexByte(sql, 0) >= 0:
		return sqlstate.Errorf(sqlstate.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	case len(sql) <= MaxDepth:
		return nil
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

// Halted reports whether Parse failed for the size of a statement or for a cancel, and not for its syntax.
func Halted(ctx context.Context, err error) bool {
	code := sqlstate.Of(err).Code
	return code == sqlstate.StatementTooComplex || code == sqlstate.OutOfMemory || ctx.Err() != nil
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

// Expression is a part of a tree, with the text that the whole was parsed from.
type Expression struct {
	Statement string
	Node      *pg.Node
}
