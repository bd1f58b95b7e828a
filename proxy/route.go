package proxy

import (
	"context"
	"fmt"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// route decides who owns a statement, and binds it there. The decision follows from
// the text, the parameters' declared types, the session's parameters and the tables
// that exist, never from any table's rows. It has no side effect.
func (s *session) route(
	ctx context.Context, parsed translate.Statement, declared []pgtypes.OID,
) (operation.Route, error) {
	generic, isGeneric := parsed.(*translate.Generic)
	if !isGeneric {
		return s.routeOwn(parsed)
	}
	switch generic.Verb {
	case "SELECT":
		if !generic.IsRead() {
			if route, makesTable := s.runners.SelectInto(ctx, generic); makesTable {
				return route, nil
			}
		}
		return s.RouteQuery(ctx, generic, declared)
	case "COPY":
		return s.routeCopy(ctx, generic)
	case "EXPLAIN":
		if text, isOurs := explainedText(generic); isOurs {
			return s.routeExplain(ctx, text, declared)
		}
	}
	return s.runners.Route(ctx, generic)
}

// RouteQuery gives the catalog the queries that it takes, and ClickHouse the rest.
func (s *session) RouteQuery(
	ctx context.Context, generic *translate.Generic, declared []pgtypes.OID,
) (operation.Route, error) {
	work := quota.Of(ctx)
	before := work.Held()
	query, err := catalog.Parse(ctx, catalogSession{s}, generic.Text, generic.Rules)
	if err != nil {
		return operation.Route{}, err
	}
	if query == nil || s.home.MeansClickHouse(generic) && !catalog.Mentioned(generic.Text, generic.Rules) ||
		!query.SuitsCatalog(ctx, declared) {
		work.Keep(before)
		return s.home.Route(ctx, generic)
	}
	return operation.Route{
		Owner: operation.Catalog, Effect: operation.Reads, Statement: catalogStatement{query, generic, s.home},
	}, nil
}

// routeOwn binds a statement about the session itself.
func (s *session) routeOwn(parsed translate.Statement) (operation.Route, error) {
	var bound wire.Statement
	effect := operation.Reads
	switch st := parsed.(type) {
	case *translate.Begin:
		bound = command(st.Command, func(ctx context.Context) error { return s.begin(ctx, st.Modes) })
	case *translate.Commit:
		bound = s.commitStatement(st.Chain)
	case *translate.Rollback:
		bound = command("ROLLBACK", func(context.Context) error { return s.rollback(st.Chain) })
	case *translate.Savepoint:
		bound = command("SAVEPOINT", func(ctx context.Context) error { return s.savepoint(ctx, st.Name) })
	case *translate.Release:
		bound = command("RELEASE", func(context.Context) error { return s.release(st.Name) })
	case *translate.RollbackTo:
		bound = command("ROLLBACK", func(context.Context) error { return s.rollbackTo(st.Name) })
	case *translate.Set:
		bound = command(st.Command, func(ctx context.Context) error { return s.set(ctx, st) })
	case *translate.ResetAll:
		bound = command("RESET", s.resetAll)
	case *translate.Use:
		bound = command("USE", func(ctx context.Context) error { return s.use(ctx, st.Database) })
	case *translate.Show:
		bound = s.showStatement(st.Name)
	case *translate.Discard:
		bound = command("DISCARD "+st.What, func(ctx context.Context) error { return s.discard(ctx, st.What) })
	case *translate.Unlisten:
		bound = command("UNLISTEN", func(context.Context) error { return nil })
	case *translate.Lock:
		bound = command("LOCK TABLE", func(context.Context) error { return s.lock() })
	case *translate.Prepare:
		bound = command("PREPARE", func(ctx context.Context) error { return s.prepare(ctx, st) })
	case *translate.Execute:
		bound, effect = executeStatement{s, st}, operation.Delegates
	case *translate.Deallocate:
		bound = s.deallocateStatement(st.Name)
	case *translate.Declare:
		bound = s.declareStatement(st)
	case *translate.Fetch:
		bound = fetchStatement{st, s.client}
	case *translate.CloseCursor:
		bound = s.closeStatement(st.Name)
	default:
		return operation.Route{}, fmt.Errorf("no owner for a statement of type %T", parsed)
	}
	return operation.Route{Owner: operation.Session, Effect: effect, Statement: bound}, nil
}

func command(tag string, run func(context.Context) error) wire.Statement {
	return operation.Command{Tag: tag, Run: run}
}
