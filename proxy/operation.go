package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/wire"
)

// operation is a statement bound to its owner. It belongs to one session and
// is reused until that session's parameters or any definition change.
type operation interface {
	wire.Statement
	effect() effect
}

// effect is what a transaction must know about an operation. From queues on,
// it is a write.
type effect uint8

const (
	// reads changes nothing outside the session.
	reads effect = iota
	// delegates runs another statement, which has an effect of its own.
	delegates
	// waits is a read that would overtake held runner rows.
	waits
	// queues adds runner rows, which can be held and dropped.
	queues
	// batches is a write that can join others of the same driver's batch.
	batches
	// writes changes data or jobs for good.
	writes
	// defines is a write that can change what names mean.
	defines
)

// command is an operation without parameters or rows.
type command struct {
	tag  string
	kind effect
	run  func(ctx context.Context) error
}

func (c command) effect() effect { return c.kind }

func (command) Describe(_ context.Context, declared []pgtypes.OID) (wire.Description, error) {
	return wire.Description{Params: declared}, nil
}

func (c command) Execute(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) {
	return wire.Result{Command: c.tag}, c.run(ctx)
}

// action is an operation given as functions. A nil describe means no
// parameters and no rows.
type action struct {
	kind     effect
	describe func(ctx context.Context, declared []pgtypes.OID) (wire.Description, error)
	execute  func(ctx context.Context, params []pgtypes.Value) (wire.Result, error)
}

func (a action) effect() effect { return a.kind }

func (a action) Describe(ctx context.Context, declared []pgtypes.OID) (wire.Description, error) {
	if a.describe == nil {
		return wire.Description{Params: declared}, nil
	}
	return a.describe(ctx, declared)
}

func (a action) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	return a.execute(ctx, params)
}

// returning is the describe of an action whose columns never change.
func returning(fields ...pgtypes.Field) func(context.Context, []pgtypes.OID) (wire.Description, error) {
	return func(_ context.Context, declared []pgtypes.OID) (wire.Description, error) {
		return wire.Description{Params: declared, Fields: fields}, nil
	}
}
