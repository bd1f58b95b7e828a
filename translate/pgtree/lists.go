package pgtree

import (
	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// MaxList is PostgreSQL's limit on a select list. It also bounds the lists whose entries are compared
// with each other, or nest in translation. Lists of values, such as those of IN and VALUES, may be longer.
const MaxList = 1664

// CheckWidth refuses a select list with too many columns.
func CheckWidth(columns int) error {
	if columns > MaxList {
		return sqlstate.Errorf(sqlstate.TooManyColumns, "target lists can have at most %d entries", MaxList)
	}
	return nil
}

func checkLists(tree *pg.Node) (err error) {
	check := func(what string, list []*pg.Node) {
		if len(list) > MaxList {
			err = sqlstate.Errorf(sqlstate.StatementTooComplex, "%s can have at most %d entries", what, MaxList)
		}
	}
	Walk(tree, func(node proto.Message) bool {
		switch n := node.(type) {
		case *pg.A_Const, *pg.ColumnRef:
			return false
		case *pg.SelectStmt:
			check("FROM", n.FromClause)
			check("GROUP BY", n.GroupClause)
			check("ORDER BY", n.SortClause)
			check("DISTINCT ON", n.DistinctClause)
			check("WINDOW", n.WindowClause)
		case *pg.WithClause:
			check("WITH", n.Ctes)
		case *pg.GroupingSet:
			check("a grouping set", n.Content)
		case *pg.WindowDef:
			check("PARTITION BY", n.PartitionClause)
			check("ORDER BY", n.OrderClause)
		case *pg.CoalesceExpr:
			check("COALESCE", n.Args)
		case *pg.MinMaxExpr:
			check("GREATEST or LEAST", n.Args)
		}
		return err == nil
	})
	return err
}
