package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// noLocation is that of a node which is not in the statement's text.
const noLocation = -1

// usingCondition returns the WHERE of a DELETE, with its USING made part of it. A mutation cannot
// join, but the join's condition depends only on the columns that it names: so a row is deleted
// if its values in those are among the values of the rows that do join.
func (c *compiler) usingCondition(node *pg.DeleteStmt) *pg.Node {
	if node.UsingClause == nil {
		return node.WhereClause
	}
	qualifier := cmp.Or(node.Relation.Alias.GetAliasname(), node.Relation.Relname)
	keys := []*pg.Node{pg.MakeAConstIntNode(1, noLocation)}
	for _, column := range namedColumns(c.table(node.Relation), qualifier, node) {
		value := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(qualifier), pg.MakeStrNode(column.Name)}, noLocation)
		keys = append(keys, nullSafeKey(value))
	}
	joined := &pg.SelectStmt{
		TargetList:  mapped(keys, func(key *pg.Node) *pg.Node { return pg.MakeResTargetNodeWithVal(key, noLocation) }),
		FromClause:  append([]*pg.Node{{Node: &pg.Node_RangeVar{RangeVar: node.Relation}}}, node.UsingClause...),
		WhereClause: node.WhereClause,
		Op:          pg.SetOperation_SETOP_NONE, LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT,
	}
	return &pg.Node{Node: &pg.Node_SubLink{SubLink: &pg.SubLink{
		SubLinkType: pg.SubLinkType_ANY_SUBLINK, Location: noLocation,
		Testexpr:  &pg.Node{Node: &pg.Node_RowExpr{RowExpr: &pg.RowExpr{Args: keys, Location: noLocation}}},
		Subselect: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: joined}},
	}}}
}

// namedColumns returns at least those of a table's columns that a DELETE reads.
func namedColumns(table *Table, qualifier string, statement *pg.DeleteStmt) []Column {
	names, readsRow := map[string]bool{}, false
	pgtree.Walk(statement, func(node proto.Message) bool {
		if reference, isColumn := node.(*pg.ColumnRef); isColumn {
			last := reference.Fields[len(reference.Fields)-1]
			names[strings.ToLower(last.GetString_().GetSval())] = true
			readsRow = readsRow || last.GetAStar() != nil && len(reference.Fields) > 1
		}
		return true
	})
	return slices.DeleteFunc(slices.Clone(table.Columns), func(column Column) bool {
		return !readsRow && !names[strings.ToLower(qualifier)] && !names[strings.ToLower(column.Name)]
	})
}

// nullSafeKey is a value's text after a mark, or else empty. It is equal for two NULLs and for no two other values.
func nullSafeKey(value *pg.Node) *pg.Node {
	text := &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{
		Arg: value, Location: noLocation, TypeName: &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode("text")}},
	}}}
	marked := pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, []*pg.Node{pg.MakeStrNode("||")},
		pg.MakeAConstStrNode("=", noLocation), text, noLocation)
	return &pg.Node{Node: &pg.Node_CoalesceExpr{CoalesceExpr: &pg.CoalesceExpr{
		Args: []*pg.Node{marked, pg.MakeAConstStrNode("", noLocation)}, Location: noLocation,
	}}}
}
