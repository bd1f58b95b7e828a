package pgtree

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Walk calls visit on root and on all beneath it, parents first, passing over
// the *pg.Node wrappers. It does not enter a node for which visit is false.
func Walk(root proto.Message, visit func(proto.Message) bool) {
	if _, wrapper := root.(*pg.Node); !wrapper && !visit(root) {
		return
	}
	root.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				Walk(value.List().Get(i).Message().Interface(), visit)
			}
		default:
			Walk(value.Message().Interface(), visit)
		}
		return true
	})
}

// Names returns the parts of a dotted name or a list of names. A star is "".
func Names(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.GetString_().GetSval()
	}
	return names
}

// LastName returns the unqualified part of a dotted name.
func LastName(nodes []*pg.Node) string {
	return nodes[len(nodes)-1].GetString_().GetSval()
}

// ColumnName returns the name that PostgreSQL gives a result column.
func ColumnName(target *pg.ResTarget) string {
	if target.Name != "" {
		return target.Name
	}
	if name, _ := impliedName(target.Val); name != "" {
		return name
	}
	return "?column?"
}

// impliedName returns an expression's name. A cast or a CASE keeps the name
// of what is inside it only if that name is firm.
func impliedName(node *pg.Node) (name string, firm bool) {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return LastName(n.ColumnRef.Fields), true
	case *pg.Node_AIndirection:
		for _, step := range n.AIndirection.Indirection {
			if field := step.GetString_(); field != nil {
				name = field.Sval
			}
		}
		if name == "" {
			return impliedName(n.AIndirection.Arg)
		}
		return name, true
	case *pg.Node_FuncCall:
		return LastName(n.FuncCall.Funcname), true
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.Node_TypeCast:
		if name, firm = impliedName(n.TypeCast.Arg); !firm {
			name = LastName(n.TypeCast.TypeName.Names)
		}
	case *pg.Node_CollateClause:
		return impliedName(n.CollateClause.Arg)
	case *pg.Node_CaseExpr:
		if name, firm = impliedName(n.CaseExpr.Defresult); !firm {
			name = "case"
		}
	case *pg.Node_SubLink:
		return subqueryName(n.SubLink)
	case *pg.Node_GroupingFunc:
		return "grouping", true
	case *pg.Node_AArrayExpr:
		return "array", true
	case *pg.Node_RowExpr:
		return "row", true
	case *pg.Node_CoalesceExpr:
		return "coalesce", true
	case *pg.Node_MinMaxExpr:
		return strings.ToLower(strings.TrimPrefix(n.MinMaxExpr.Op.String(), "IS_")), true
	case *pg.Node_SqlvalueFunction:
		op := strings.TrimPrefix(n.SqlvalueFunction.Op.String(), "SVFOP_")
		return strings.ToLower(strings.TrimSuffix(op, "_N")), true
	}
	return name, firm
}

func subqueryName(link *pg.SubLink) (name string, firm bool) {
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array", true
	case pg.SubLinkType_EXPR_SUBLINK:
		query := link.Subselect.GetSelectStmt()
		for query.Larg != nil {
			query = query.Larg
		}
		if len(query.TargetList) == 0 {
			return "column1", true
		}
		return ColumnName(query.TargetList[0].GetResTarget()), true
	}
	return "", false
}

// Kind names what a node is, in lower-case words, such as "merge stmt". It is
// empty for a node that holds nothing.
func Kind(node *pg.Node) string {
	message := node.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
	if field == nil {
		return ""
	}
	return strings.ReplaceAll(string(field.Name()), "_", " ")
}

// IsOperator tells an operator's name from a function's.
func IsOperator(name string) bool { return strings.ContainsAny(name[:1], "+-*/<>=~!@#%^&|`?") }

// Direction reads an item of ORDER BY. NULLs sort above all values unless it says otherwise.
func Direction(by *pg.SortBy) (descending, nullsFirst bool) {
	descending = by.SortbyDir == pg.SortByDir_SORTBY_DESC || by.UseOp != nil && LastName(by.UseOp) == ">"
	if by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST || by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_LAST {
		return descending, by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST
	}
	return descending, descending
}
