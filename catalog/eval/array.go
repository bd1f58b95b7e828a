package eval

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// maxArrayItems bounds an array that a function builds.
const maxArrayItems = 1 << 22

func checkItems(count int) {
	if count > maxArrayItems {
		fail(sqlstate.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)", maxArrayItems)
	}
}

func (v Value) upper() int64 { return v.n + int64(len(v.Items())) - 1 }

// withItems returns an array that starts at the same subscript as v.
func (v Value) withItems(items []Value) Value {
	checkItems(len(items))
	array := Array(items)
	if len(v.Items()) > 0 && len(items) > 0 {
		array.n = v.n
	}
	return array
}

// arrayExpr binds ARRAY[...]. A cast around it gives the element type.
func (b *binder) arrayExpr(n *pg.A_ArrayExpr, s *scope, element pgtypes.OID) *expr {
	items := b.exprs(n.Elements, s)
	if slices.ContainsFunc(items, func(item *expr) bool { return sem.ElementOf(item.typ) != 0 }) {
		lack("an array of several dimensions")
	}
	of := plain(element)
	switch {
	case element != pgtypes.Unspecified:
		items = mapped(items, func(item *expr) *expr { return b.cast(item, element) })
	case len(items) == 0:
		b.failAt(n.Location, sqlstate.IndeterminateDatatype, "cannot determine type of empty array")
	default:
		of = b.unify("ARRAY", items)
	}
	e := newExpr(arrayOf(of.typ), "array", func(r *Run) Value { return Array(evalAll(r, items)) }, items...)
	e.modifier = of.modifier
	return b.fold(e)
}

func (b *binder) indirection(n *pg.A_Indirection, s *scope) *expr {
	e := b.expr(n.Arg, s)
	if len(n.Indirection) > 1 || n.Indirection[0].GetAStar() != nil {
		lack("a chain of subscripts, or .*")
	}
	indices := n.Indirection[0].GetAIndices()
	if indices == nil {
		return field(e, n.Indirection[0].GetString_().GetSval())
	}
	if e.typ == tName && !indices.IsSlice {
		return nameByte(e, b.cast(b.expr(indices.Uidx, s), tInt4))
	}
	if sem.ElementOf(e.typ) == 0 {
		lack("a subscript of type %s", e.typ)
	}
	bound := func(node *pg.Node, absent int32) *expr {
		if node == nil {
			return newConstant(tInt4, Int(absent))
		}
		return b.cast(b.expr(node, s), tInt4)
	}
	from, to := bound(indices.Lidx, -1<<31), bound(indices.Uidx, 1<<31-1)
	if indices.IsSlice {
		return slice(e, from, to)
	}
	item := newExpr(sem.ElementOf(e.typ), "subscript", func(r *Run) Value {
		if array, at := e.eval(r), to.eval(r); !at.IsNull() && at.n >= array.n && at.n <= array.upper() {
			return array.Items()[at.n-array.n]
		}
		return Value{}
	}, e, to)
	item.modifier = e.modifier
	return item
}

func slice(e, from, to *expr) *expr {
	return newExpr(arrayOf(sem.ElementOf(e.typ)), "slice", func(r *Run) Value {
		array, first, last := e.eval(r), from.eval(r), to.eval(r)
		if array.IsNull() || first.IsNull() || last.IsNull() {
			return Value{}
		}
		if start, end := max(first.n, array.n)-array.n, min(last.n, array.upper())-array.n; start <= end {
			return Array(array.Items()[start : end+1])
		}
		return Array(nil)
	}, e, from, to)
}

func field(record *expr, name string) *expr {
	i := slices.IndexFunc(record.fields, func(f pgtypes.Field) bool { return f.Name == name })
	if i < 0 {
		fail(sqlstate.UndefinedColumn, "could not identify column %q in type %s", name, record.typ)
	}
	return strictly(record.fields[i].Type, "."+name, record, func(_ *Run, v Value) Value { return v.Items()[i] })
}

// dimension is a function of the first dimension, which an empty array lacks.
func dimension(measure func(Value) int64) func(*Call) Value {
	return func(c *Call) Value {
		if len(c.Args[0].Items()) == 0 || c.Args[1].n != 1 {
			return Value{}
		}
		return Int(measure(c.Args[0]))
	}
}

func arrayFunctions(t functionTable) {
	t.scalar("array_lower", dimension(func(v Value) int64 { return v.n }))
	t.scalar("array_upper", dimension(Value.upper))
	t.scalar("array_length", dimension(func(v Value) int64 { return int64(len(v.Items())) }))
	t.scalar("cardinality", func(c *Call) Value { return Int(len(c.Args[0].Items())) })
	t.scalar("array_to_string", arrayToString)
	t.scalar("string_to_array(text, text)", stringToArray)
	t.scalar("array_position(*, *)", func(c *Call) Value {
		if i := slices.IndexFunc(c.Args[0].Items(), c.equalTo(c.Args[1])); i >= 0 {
			return Int(c.Args[0].n + int64(i))
		}
		return Value{}
	})
	t.scalar("array_remove", func(c *Call) Value {
		if c.Args[0].IsNull() {
			return Value{}
		}
		return c.Args[0].withItems(slices.DeleteFunc(slices.Clone(c.Args[0].Items()), c.equalTo(c.Args[1])))
	})
	t.scalar("@>(anyarray, anyarray)", func(c *Call) Value { return Bool(c.shared(1, 0) == len(c.Args[1].Items())) })
	t.scalar("<@(anyarray, anyarray)", func(c *Call) Value { return Bool(c.shared(0, 1) == len(c.Args[0].Items())) })
	t.scalar("&&(anyarray, anyarray)", func(c *Call) Value { return Bool(c.shared(0, 1) > 0) })
	t.scalar("array_cat ||(anycompatiblearray, anycompatiblearray)", concatenateArrays)
	t.scalar("array_append ||(anycompatiblearray, anycompatible)", func(c *Call) Value {
		return c.Args[0].withItems(slices.Concat(c.Args[0].Items(), c.Args[1:]))
	})
	t.scalar("array_prepend ||(anycompatible, anycompatiblearray)", func(c *Call) Value {
		return c.Args[1].withItems(slices.Concat(c.Args[:1], c.Args[1].Items()))
	})
}

func (c *Call) equalTo(v Value) func(Value) bool {
	checkOrdered(c.types[0])
	return func(item Value) bool { c.ticks(1 + len(item.s)/largeValue); return compare(item, v) == 0 }
}

// shared counts the elements of one argument that another has too.
func (c *Call) shared(of, in int) (count int) {
	for _, item := range c.Args[of].Items() {
		if !item.IsNull() && slices.ContainsFunc(c.Args[in].Items(), c.equalTo(item)) {
			count++
		}
	}
	return count
}

func concatenateArrays(c *Call) Value {
	first, second := c.Args[0], c.Args[1]
	if len(first.Items()) == 0 && !second.IsNull() {
		return second
	}
	if second.IsNull() {
		return first
	}
	return first.withItems(slices.Concat(first.Items(), second.Items()))
}

func arrayToString(c *Call) Value {
	if c.Args[0].IsNull() || c.Args[1].IsNull() {
		return Value{}
	}
	var texts []string
	for _, item := range c.Args[0].Items() {
		if !item.IsNull() {
			texts = append(texts, c.Format(sem.ElementOf(c.types[0]), item))
		} else if len(c.Args) > 2 && !c.Args[2].IsNull() {
			texts = append(texts, c.Args[2].s)
		}
	}
	return c.joined(texts, c.Args[1].s)
}

func stringToArray(c *Call) Value {
	switch whole, separator := c.Args[0], c.Args[1]; {
	case whole.IsNull():
		return whole
	case whole.s == "":
		return Array(nil)
	case separator.s == "" && !separator.IsNull():
		return Array([]Value{whole})
	default:
		c.makesItems(strings.Count(whole.s, separator.s))
		return Value{}.withItems(mapped(strings.Split(whole.s, separator.s), Text))
	}
}

// nameSize is the room that a name has. Zero bytes fill it up.
const nameSize = 64

// nameByte subscripts a name, whose bytes count from 0.
func nameByte(name, index *expr) *expr {
	return newExpr(tChar, "subscript", func(r *Run) Value {
		text, at := name.eval(r), index.eval(r)
		if text.IsNull() || at.IsNull() || at.n < 0 || at.n >= nameSize {
			return Value{}
		}
		if at.n >= int64(len(text.s)) {
			return Text("")
		}
		return parseChar(text.s[at.n : at.n+1])
	}, name, index)
}
