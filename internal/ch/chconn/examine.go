package chconn

import (
	"context"
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Examine asks the server for its functions and tries each feature's probe. It takes several
// queries, so keep the answer for as long as the server's version stays.
func (c *Conn) Examine(ctx context.Context) (*capability.Build, error) {
	build := &capability.Build{
		Version: c.server.Version, Functions: map[string]bool{}, Passed: map[capability.Feature]bool{},
	}
	err := c.firstColumn(ctx, "SELECT groupArray(name) FROM system.functions", func(column *chblock.Column) {
		for _, name := range column.Strings(0) {
			build.Functions[name] = true
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the server's functions: %w", err)
	}
	if build.Privileges, err = c.readPrivileges(ctx); err != nil {
		return nil, fmt.Errorf("listing the server's privileges: %w", err)
	}
	for _, feature := range capability.Features() {
		if feature.Probe() == "" {
			continue
		}
		if build.Passed[feature], err = c.passes(ctx, feature.Probe()); err != nil {
			return nil, fmt.Errorf("asking whether the server has %s: %w", feature, err)
		}
	}
	return build, nil
}

func (c *Conn) readPrivileges(ctx context.Context) (map[string]capability.Privilege, error) {
	const query = `SELECT groupArray([toString(privilege), ifNull(toString(level), ''),
		ifNull(toString(parent_group), '')]) FROM system.privileges`
	privileges := map[string]capability.Privilege{}
	return privileges, c.firstColumn(ctx, query, func(column *chblock.Column) {
		rows := column.Children[0]
		for i := range rows.Len() {
			row := rows.Strings(i)
			privileges[row[0]] = capability.Privilege{Level: row[1], Parent: row[2]}
		}
	})
}

// Has asks whether the server has one feature that is told by a probe. It is for a server whose Build nobody keeps.
func (c *Conn) Has(ctx context.Context, feature capability.Feature) (bool, error) {
	return c.passes(ctx, feature.Probe())
}

func (c *Conn) passes(ctx context.Context, probe string) (bool, error) {
	passed := !strings.HasPrefix(probe, "SELECT")
	err := c.firstColumn(ctx, probe, func(column *chblock.Column) { passed = passed || column.Uint(0) != 0 })
	if isNotUnderstood(cherr.CodeOf(err)) {
		return false, nil
	}
	return passed, err
}

// isNotUnderstood tells the errors of a server that lacks something from those of one that is in trouble.
func isNotUnderstood(code cherr.Code) bool {
	const numberOfArguments, illegalArgumentType, unsupportedMethod, invalidGrant = 42, 43, 1, 509
	switch code {
	case cherr.SyntaxError, cherr.UnknownFunction, cherr.UnknownIdentifier, cherr.UnknownTable, cherr.UnknownType,
		cherr.UnknownSetting, cherr.NotImplemented, cherr.BadArguments,
		numberOfArguments, illegalArgumentType, cherr.IllegalColumn, unsupportedMethod, invalidGrant:
		return true
	}
	return false
}

func (c *Conn) firstColumn(ctx context.Context, text string, visit func(*chblock.Column)) error {
	q := Lookup(text)
	q.Settings, q.isOneRow = Unlogged(), true
	return c.Each(ctx, q, func(block *chblock.Block) error {
		visit(block.Columns[0])
		return nil
	})
}
