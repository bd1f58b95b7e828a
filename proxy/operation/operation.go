// Package operation is what a session and the owners of its statements agree
// on: a statement bound to its owner, and its effect on a transaction.
package operation

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/wire"
)

// Owner is who answers a statement.
type Owner string

// The owners, as EXPLAIN TRANSLATION shows them.
const (
	Session    Owner = "session"
	Runners    Owner = "runners"
	Catalog    Owner = "catalog"
	ClickHouse Owner = "clickhouse"
)

// Route is the decision on a statement. It belongs to one session, and stands
// until that session's parameters or any definition change.
type Route struct {
	Owner  Owner
	Effect Effect
	wire.Statement
}

// Parameters returns the types of the statement's parameters, as cheaply as it can.
func (r Route) Parameters(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error) {
	if describer, ok := r.Statement.(wire.ParameterDescriber); ok {
		return describer.DescribeParameters(ctx, declared)
	}
	description, err := r.Describe(ctx, declared)
	return description.Params, err
}

// Effect is what a transaction must know about a statement. From Queues on, it is a write.
type Effect uint8

const (
	// Reads changes nothing outside the session.
	Reads Effect = iota
	// Delegates runs another statement, which has an effect of its own.
	Delegates
	// Waits is a read that would overtake held runner rows.
	Waits
	// Queues adds runner rows, which can be held and dropped.
	Queues
	// Batches is a write that can join others of the same driver's batch.
	Batches
	// Writes changes data or jobs for good.
	Writes
	// Defines is a write that can change what names mean.
	Defines
)

// ErrReadOnly refuses a write in a READ ONLY transaction.
var ErrReadOnly = sqlstate.Errorf(sqlstate.ReadOnlyTransaction, "cannot write in a read-only transaction")

// Action is a statement given as functions.
type Action struct {
	// Params types the parameters. Without it they stay as the client declared them.
	Params func(ctx context.Context, declared []pgtypes.OID) ([]pgtypes.OID, error)
	// Fields are nil for a statement without rows.
	Fields []pgtypes.Field
	Run    func(ctx context.Context, params []pgtypes.Value) (wire.Result, error)
}

// Describe implements wire.Statement.
func (a Action) Describe(ctx context.Context, declared []pgtypes.OID) (_ wire.Description, err error) {
	if a.Params != nil {
		declared, err = a.Params(ctx, declared)
	}
	return wire.Description{Params: declared, Fields: a.Fields}, err
}

// Execute implements wire.Statement.
func (a Action) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	return a.Run(ctx, params)
}

// Command is a statement without parameters or rows.
type Command struct {
	Tag string
	Run func(ctx context.Context) error
}

// Describe implements wire.Statement.
func (Command) Describe(_ context.Context, declared []pgtypes.OID) (wire.Description, error) {
	return wire.Description{Params: declared}, nil
}

// Execute implements wire.Statement.
func (c Command) Execute(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
	return wire.Result{Command: c.Tag}, c.Run(ctx)
}

// TextFields returns columns of type text.
func TextFields(names ...string) []pgtypes.Field {
	fields := make([]pgtypes.Field, len(names))
	for i, name := range names {
		fields[i] = pgtypes.NewField(name, pgtypes.Text)
	}
	return fields
}

// Listing is a read whose rows are few.
func Listing(tag string, fields []pgtypes.Field, list func(context.Context) ([][]pgtypes.Value, error)) Action {
	return Action{Fields: fields, Run: func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
		rows, err := list(ctx)
		if err != nil {
			return wire.Result{}, err
		}
		return wire.Result{Command: tag, Rows: result.NewStatic(fields, rows)}, nil
	}}
}
