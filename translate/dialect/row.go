package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// A table's whole row, written t or t.*, can be counted or made into JSON.

var rowToJSONNames = wordSet("row_to_json to_json to_jsonb json_agg jsonb_agg")

// argument compiles an argument of a call.
func (c *compiler) argument(called *pg.FuncCall, node *pg.Node) expr {
	function := pgtree.LastName(called.Funcname)
	if function != "count" && !rowToJSONNames[function] {
		return c.exprOrRow(node)
	}
	row := c.wholeRow(node.GetColumnRef())
	if row == nil {
		return c.exprOrRow(node)
	}
	c.frame.references++
	value := expr{sql: "1", typ: int4Type}
	if function != "count" || called.AggDistinct {
		value = c.rowJSON(row)
	}
	if row.optional {
		return value.unless(witness(row).isNull())
	}
	return value
}

// wholeRow returns the relation that a reference stands for, or nil if it is not one.
func (c *compiler) wholeRow(ref *pg.ColumnRef) *relation {
	if ref == nil || c.frame.source == nil {
		return nil
	}
	names := c.identifiers(ref.Location, pgtree.Names(ref.Fields)...)
	if last := len(names) - 1; last > 0 && ref.Fields[last].GetAStar() != nil {
		names = names[last-1 : last]
	} else if last > 0 || c.findColumn(names[0]) != nil {
		return nil
	}
	if found := c.frame.source.relationsNamed(names[0]); len(found) == 1 && !found[0].isScalar {
		return found[0]
	}
	return nil
}

func (c *compiler) rowJSON(row *relation) expr {
	pieces, before := []string{"'{'"}, "''"
	for _, col := range row.columns {
		if !col.hidden {
			pieces = append(pieces, before, call("toJSONString", sqllex.QuoteString(col.name)),
				"':'", orText(c.toJSON(col.read()), "null").sql)
			before = "','"
		}
	}
	return expr{sql: call("concat", append(pieces, "'}'")...), typ: jsonType}
}

// witness returns a column that is NULL only where an outer join has no row.
func witness(row *relation) expr {
	at := slices.IndexFunc(row.columns, func(col *column) bool {
		for col.inner != nil {
			col = col.inner
		}
		return !col.value.nullable
	})
	if at < 0 {
		panic(refuse("the whole row of an outer join's table without a NOT NULL column"))
	}
	return row.columns[at].read()
}

// output compiles a result column. The statement's own can be a row, which the client gets as text.
func (c *compiler) output(node *pg.Node) expr {
	if !c.showsRows || c.frame.parent.parent != nil {
		return c.expr(node)
	}
	if row := c.wholeRow(node.GetColumnRef()); row != nil && !row.optional {
		visible := slices.DeleteFunc(slices.Clone(row.columns), func(col *column) bool { return col.hidden })
		return c.rowText(mapped(visible, (*column).read))
	}
	value := c.exprOrRow(node)
	if value.fields == nil {
		return value
	}
	return c.rowText(value.fields)
}

const rowFieldText = `multiIf(isNull($1), '', match($1, '^$|[\\s(),"\\\\]'), ` +
	`concat('"', replaceRegexpAll($1, '["\\\\]', '\\0\\0'), '"'), $1)`

func (c *compiler) rowText(fields []expr) expr {
	texts := mapped(fields, func(field expr) string {
		return call("assumeNotNull", c.fill(rowFieldText, c.text(field).sql))
	})
	return expr{sql: "concat('(', " + strings.Join(texts, ", ',', ") + ", ')')", typ: textType, isRow: true}
}
