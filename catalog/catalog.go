// Package catalog shows ClickHouse's databases and tables as PostgreSQL 15's
// pg_catalog and information_schema, and answers the queries that read only
// those, tables in memory, or no table.
package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// Version is what version() returns. Clients read the number after the first word.
const Version = "PostgreSQL 15.0 (clickrunner), a proxy for ClickHouse"

// Session is the client on whose behalf the catalog answers.
type Session interface {
	Identity() Identity
	// Schema is the home server's tables, and OwnTables are the proxy's.
	Schema() schema.Reader
	OwnTables(ctx context.Context) []OwnTable
	// MemoryTable returns nil for a table whose rows are not in memory.
	MemoryTable(name schema.Name) *MemoryTable
	// Granted reports whether the user has a ClickHouse privilege. Empty names
	// ask about a whole table, a whole database or everything.
	Granted(ctx context.Context, privilege string, on schema.Name, column string) bool

	Setting(ctx context.Context, name string) (string, error)
	SetConfig(ctx context.Context, name, value string, local bool) (string, error)
	Settings() []Setting

	// Backends are the user's own sessions.
	Backends() []Backend
}

// Identity is where a session stands.
type Identity struct {
	User string
	// Database is the one logged in to, and Schema the one that names are looked up in.
	Database, Schema string
	PID              uint32
	Zone             *time.Location
	ISOIntervals     bool

	ServerStart, TransactionStart time.Time
}

// TemporarySchema is where a session's temporary tables are shown. Each session sees only its own.
const TemporarySchema = "pg_temp_1"

// OwnTable is a table that the home server does not list: a runner, a system table of ours, or a temporary table.
type OwnTable struct {
	schema.Table
	Columns []schema.Column
	Indexes []schema.Index
}

// Setting is a row of pg_settings.
type Setting struct {
	Name, Value, Description string
	// Reset is the value at login.
	Reset string
	Fixed bool
}

// Backend is a row of pg_stat_activity.
type Backend struct {
	PID  uint32
	User string
	// Address is the client's host and port.
	Address               string
	Database, Application string
	State, Query          string

	Start, TransactionStart, QueryStart, StateChange time.Time

	Cancel, Terminate func()
}

// environment is the eval.Environment of one statement.
type environment struct {
	session Session
	// mentioned are the names in the statement. Nil stands for any column.
	mentioned map[string]bool
}

func (e *environment) Zone() *time.Location { return e.session.Identity().Zone }

func (e *environment) ISOIntervals() bool { return e.session.Identity().ISOIntervals }

func (e *environment) DateStyle(ctx context.Context) (string, error) {
	return e.session.Setting(ctx, "DateStyle")
}

func (e *environment) Table(schemaName, name string) *eval.Table {
	if builtin := findBuiltin(schemaName, name); builtin != nil {
		return builtin.open(e)
	}
	if memory, full := e.memoryTable(schemaName, name); memory != nil {
		return e.openMemory(full, memory)
	}
	return nil
}

func (e *environment) Function(signature *sem.Signature) (bound eval.Function) {
	for _, f := range functionsByName()[signature.Name] {
		if !slices.Equal(f.params, signature.Params) {
			continue
		}
		bound = f.Function
		if f.rows != nil {
			bound.Rows = func(c *eval.Call) *eval.Rows { return f.rows(e.snapshot(c.Run)) }
		} else {
			bound.Call = func(c *eval.Call) eval.Value { return f.call(e.snapshot(c.Run), c.Args) }
		}
	}
	return bound
}
