package proxy

import (
	"context"
	"fmt"

	"github.com/clickrunner/clickrunner/translate"
)

// route finds the owner of a statement. It has no side effect.
func (s *session) route(ctx context.Context, parsed translate.Statement) (operation, error) {
	switch st := parsed.(type) {
	case *translate.Generic:
		return s.routeGeneric(ctx, st)
	case *translate.Begin:
		return command{tag: st.Command, run: func(ctx context.Context) error { return s.begin(ctx, st.Modes) }}, nil
	case *translate.Commit:
		return s.commitOperation(st.Chain), nil
	case *translate.Rollback:
		return command{tag: "ROLLBACK", run: func(context.Context) error { return s.rollback(st.Chain) }}, nil
	case *translate.Savepoint:
		return command{tag: "SAVEPOINT", run: func(context.Context) error { return s.savepoint(st.Name) }}, nil
	case *translate.Release:
		return command{tag: "RELEASE", run: func(context.Context) error { return s.release(st.Name) }}, nil
	case *translate.RollbackTo:
		return command{tag: "ROLLBACK", run: func(context.Context) error { return s.rollbackTo(st.Name) }}, nil
	case *translate.Set:
		return command{tag: st.Command, run: func(ctx context.Context) error { return s.set(ctx, st) }}, nil
	case *translate.ResetAll:
		return command{tag: "RESET", run: s.resetAll}, nil
	case *translate.Use:
		return command{tag: "USE", run: func(ctx context.Context) error { return s.use(ctx, st.Database) }}, nil
	case *translate.Show:
		return s.showOperation(st.Name), nil
	case *translate.Discard:
		return command{
			tag: "DISCARD " + st.What, run: func(ctx context.Context) error { return s.discard(ctx, st.What) },
		}, nil
	case *translate.Unlisten:
		return command{tag: "UNLISTEN", run: func(context.Context) error { return nil }}, nil
	case *translate.Prepare:
		return command{tag: "PREPARE", run: func(ctx context.Context) error { return s.prepare(ctx, st) }}, nil
	case *translate.Execute:
		return s.executeOperation(st), nil
	case *translate.Deallocate:
		return s.deallocateOperation(st.Name), nil
	case *translate.Declare:
		return s.declareOperation(st), nil
	case *translate.Fetch:
		return s.fetchOperation(st), nil
	case *translate.CloseCursor:
		return s.closeCursorOperation(st.Name), nil
	}
	return nil, fmt.Errorf("no owner for a statement of type %T", parsed)
}

// routeGeneric offers a statement to each owner in turn. One that does not
// want it returns nil, and the home server takes what is left.
func (s *session) routeGeneric(ctx context.Context, generic *translate.Generic) (operation, error) {
	owners := [...]func(context.Context, *translate.Generic) (operation, error){
		s.copyOperation,
		s.runnerOperation,
		s.insertOperation,
		s.catalogOperation,
	}
	for _, owner := range owners {
		if bound, err := owner(ctx, generic); bound != nil || err != nil {
			return bound, err
		}
	}
	return s.forwardOperation(generic), nil
}
