package wire

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
)

var errResultChanged = sqlstate.Errorf(sqlstate.FeatureNotSupported, "cached plan must not change result type")

// prepared is a statement that a client has parsed. It is described only when
// something needs it to be, since that can cost a round trip to ClickHouse.
type prepared struct {
	statement Statement // nil for an empty query
	query     string
	declared  []pgtypes.OID
	size      int
	// plan is the memory of what the statement has worked out.
	plan quota.Claim

	// typed says that description has its Params, and described that it has its Fields
	// too.
	description      Description
	typed, described bool

	// promised are the columns that the client was first told of. It may decode all later
	// rows by them.
	promised   []pgtypes.Field
	hasPromise bool
}

func (s *prepared) describe(ctx context.Context) error {
	if s.described {
		return nil
	}
	description := Description{Params: s.declared}
	if s.statement != nil {
		var err error
		if description, err = s.statement.Describe(ctx, s.declared); err != nil {
			return err
		}
	}
	if err := checkWidth(max(len(description.Params), len(description.Fields))); err != nil {
		return err
	}
	s.description, s.typed, s.described = description, true, true
	return nil
}

func checkWidth(count int) error {
	if count > math.MaxUint16 {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a statement can have at most %d parameters or columns", math.MaxUint16)
	}
	return nil
}

// parameterTypes returns the types for a Bind with count values.
func (s *prepared) parameterTypes(ctx context.Context, count int) (types []pgtypes.OID, err error) {
	if s.typed {
		return s.description.Params, nil
	}
	if count == len(s.declared) && !slices.Contains(s.declared, pgtypes.Unspecified) {
		return s.declared, nil
	}
	if describer, ok := s.statement.(ParameterDescriber); ok {
		s.description.Params, err = describer.DescribeParameters(ctx, s.declared)
		s.typed = err == nil
	} else {
		err = s.describe(ctx)
	}
	return s.description.Params, err
}

// promise records the columns that the client is about to be told.
func (s *prepared) promise(fields []pgtypes.Field) error {
	if !s.hasPromise {
		s.promised, s.hasPromise = fields, true
		return nil
	}
	return s.checkPromise(fields)
}

// checkPromise fails when columns have changed type or place. A name alone may
// differ, since that of an expression can hold a parameter's value.
func (s *prepared) checkPromise(fields []pgtypes.Field) error {
	if !s.hasPromise {
		return nil
	}
	same := slices.EqualFunc(s.promised, fields, func(old, now pgtypes.Field) bool {
		return old.Type == now.Type && (old.Name == now.Name ||
			!slices.ContainsFunc(s.promised, func(other pgtypes.Field) bool { return other.Name == now.Name }))
	})
	if !same {
		return errResultChanged
	}
	return nil
}

func (c *conn) keepStatement(name string, statement *prepared) error {
	if name != "" {
		if c.statements[name] != nil {
			return sqlstate.Errorf(sqlstate.DuplicatePreparedStatement, `prepared statement "%s" already exists`, name)
		}
		named := len(c.statements)
		if c.statements[""] != nil {
			named--
		}
		if limit := c.server.config.Limits.Statements; named >= limit {
			return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
				"a session can have at most %d prepared statements", limit).
				WithHint("DEALLOCATE those that are no longer used.")
		}
		if err := c.retain(statement.size); err != nil {
			return err
		}
	}
	c.statements[name] = statement
	if err := c.kept.Take(c.statementContext(), statement.cost()); err != nil {
		c.forgetStatement(name)
		return err
	}
	if planner, plans := statement.statement.(Planner); plans {
		statement.plan = c.kept.Another()
		planner.KeepPlanIn(&statement.plan)
	}
	return nil
}

// cost is about the memory of the statement, without its plan.
func (s *prepared) cost() int64 { return int64(s.size) + 2<<10 }

// retain counts bytes that the session keeps under a name.
func (c *conn) retain(size int) error {
	if limit := c.server.config.Limits.MessageSize; c.retained+size > limit {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a session's prepared statements and cursors can take at most %d bytes", limit)
	}
	c.retained += size
	return nil
}

func (c *conn) dropStatement(name string) {
	if statement := c.statements[name]; statement != nil {
		c.kept.Give(statement.cost())
		statement.plan.Release()
		statement.plan = quota.Claim{} // a portal may still run it, and nobody would release what it took then
		c.forgetStatement(name)
	}
}

func (c *conn) forgetStatement(name string) {
	if name != "" {
		c.retained -= c.statements[name].size
	}
	delete(c.statements, name)
}

func noSuchStatement(name string) error {
	if name == "" {
		return sqlstate.Errorf(sqlstate.InvalidStatementName, "unnamed prepared statement does not exist")
	}
	return sqlstate.Errorf(sqlstate.InvalidStatementName, `prepared statement "%s" does not exist`, name)
}

// Prepare implements Client.
func (c *conn) Prepare(name, query string, statement Statement, description Description) error {
	return c.keepStatement(strings.Clone(name), &prepared{
		statement: statement, query: query, size: max(c.statementSize, len(query)),
		description: description, typed: true, described: true,
	})
}

// Prepared implements Client.
func (c *conn) Prepared(name string) (Statement, Description, error) {
	source := c.statements[name]
	if source == nil || source.statement == nil {
		return nil, Description{}, noSuchStatement(name)
	}
	c.query = source.query
	err := source.describe(c.statementContext())
	return source.statement, source.description, err
}

// Deallocate implements Client.
func (c *conn) Deallocate(name string) error {
	if c.statements[name] == nil {
		return noSuchStatement(name)
	}
	c.dropStatement(name)
	return nil
}

// DeallocateAll implements Client.
func (c *conn) DeallocateAll() {
	for name := range c.statements {
		if name != "" {
			c.dropStatement(name)
		}
	}
}
