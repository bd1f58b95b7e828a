package catalog

import (
	"context"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// Constant works out an expression, with a time for now(). Done is false if it fails,
// or needs a parameter, a table or the catalog.
func Constant(
	ctx context.Context, session Session, expression pgtree.Expression, now time.Time,
) (_ pgtypes.Value, done bool) {
	work := quota.Of(ctx)
	defer work.Keep(work.Held())
	query := &pg.SelectStmt{
		TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(expression.Node, -1)}, Op: pg.SetOperation_SETOP_NONE,
	}
	plan, err := eval.Prepare(ctx, withoutTables{&environment{session: session}, now}, expression.Statement, query, nil)
	if err != nil || len(plan.Params) > 0 {
		return pgtypes.Value{}, false
	}
	values, err := plan.Column(ctx, 1)
	if err != nil || len(values) != 1 {
		return pgtypes.Value{}, false
	}
	values[0].Type = plan.Fields[0].Type
	return values[0], true
}

// withoutTables is the eval.Environment of a constant.
type withoutTables struct {
	*environment
	now time.Time
}

func (withoutTables) Table(string, string) *eval.Table { return nil }

func (w withoutTables) Function(signature *sem.Signature) (f eval.Function) {
	if signature.Name == "now" {
		f.Call = func(*eval.Call) eval.Value { return eval.Time(w.now) }
	}
	return f
}
