package eval

import (
	"slices"
	"strings"
	"unsafe"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// column is a name for a value of the current row.
type column struct {
	name  string
	value *expr
	// system columns are left out of *.
	system bool
}

// relation is a name in FROM.
type relation struct {
	schema, name string
	columns      []column
}

// names is what a FROM clause, or a part of one, lets a query refer to.
type names struct {
	relations []relation
	// columns are those that need no qualifier, in the order of *.
	columns []column
}

func (n names) plus(other names) names {
	for _, added := range other.relations {
		if added.name != "" && slices.ContainsFunc(n.relations, func(r relation) bool {
			return r.name == added.name && r.schema == added.schema
		}) {
			fail(sqlstate.DuplicateAlias, "table name %q specified more than once", added.name)
		}
	}
	return names{slices.Concat(n.relations, other.relations), slices.Concat(n.columns, other.columns)}
}

// scope is the names of one query level.
type scope struct {
	names
	parent *scope
	with   map[string]*derivedTable
	// level gathers aggregates, windows and set-returning calls. It is nil in
	// the clauses that may have none.
	level *level
}

func findColumn(columns []column, name string) (found *expr) {
	for _, c := range columns {
		if c.name != name {
			continue
		}
		if found != nil {
			fail(sqlstate.AmbiguousColumn, "column reference %q is ambiguous", name)
		}
		found = c.value
	}
	return found
}

// qualified returns the columns of the relation that a qualifier names.
func (b *binder) qualified(qualifier []string, location int32, s *scope) []column {
	name := qualifier[len(qualifier)-1]
	for ; s != nil; s = s.parent {
		for _, r := range s.relations {
			if r.name == name && (len(qualifier) == 1 || r.schema == qualifier[len(qualifier)-2]) {
				return r.columns
			}
		}
	}
	b.failAt(location, sqlstate.UndefinedTable, "missing FROM-clause entry for table %q", name)
	return nil
}

func (b *binder) columnRef(n *pg.ColumnRef, s *scope) *expr {
	parts := pgtree.Names(n.Fields)
	qualifier, name := parts[:len(parts)-1], parts[len(parts)-1]
	if name == "" && len(qualifier) > 0 {
		return b.wholeRow(b.qualified(qualifier, n.Location, s))
	}
	if len(qualifier) > 0 {
		found := findColumn(b.qualified(qualifier, n.Location, s), name)
		if found == nil {
			b.failAt(n.Location, sqlstate.UndefinedColumn, "column %s does not exist", strings.Join(parts, "."))
		}
		return b.read(found)
	}
	isRelation := false
	for s := s; s != nil; s = s.parent {
		b.folder.ticks(len(s.columns))
		if found := findColumn(s.columns, name); found != nil {
			return b.read(found)
		}
		isRelation = isRelation || slices.ContainsFunc(s.relations, func(r relation) bool { return r.name == name })
	}
	if isRelation {
		return b.wholeRow(b.qualified(parts, n.Location, s))
	}
	b.failAt(n.Location, sqlstate.UndefinedColumn, "column %q does not exist", name)
	return nil
}

// wholeRow is a relation's row as a record, which is NULL where an outer join found none.
func (b *binder) wholeRow(columns []column) *expr {
	b.grow(len(columns))
	var items []*expr
	var fields []pgtypes.Field
	for _, c := range columns {
		if !c.system {
			items, fields = append(items, b.read(c.value)), append(fields, pgtypes.NewField(c.name, c.value.typ))
		}
	}
	slots := slotsRead(items...)
	if len(slots) != 1 {
		lack("this whole row as a value")
	}
	e := newExpr(tRecord, "row", func(r *Run) Value {
		if r.slots[slots[0]].rows == nil {
			return Value{}
		}
		return Array(evalAll(r, items))
	}, items...)
	e.fields = fields
	return e
}

// read notes the columns behind e as used.
func (b *binder) read(e *expr) *expr {
	e.has(func(part *expr) bool {
		b.folder.tick()
		if part.role == columnRead {
			b.folder.hold(int(unsafe.Sizeof(part)))
			b.reads = append(b.reads, part)
		}
		return false
	})
	return e
}

// targets binds a select list, expanding its stars.
func (b *binder) targets(list []*pg.Node, s *scope) (outputs []column) {
	for _, node := range list {
		checkWidth(len(outputs))
		target := node.GetResTarget()
		ref := target.Val.GetColumnRef()
		if ref == nil || pgtree.LastName(ref.Fields) != "" {
			outputs = append(outputs, column{name: pgtree.ColumnName(target), value: b.expr(target.Val, s)})
			continue
		}
		columns := s.columns
		if qualifier := ref.Fields[:len(ref.Fields)-1]; len(qualifier) > 0 {
			columns = b.qualified(pgtree.Names(qualifier), ref.Location, s)
		} else if len(s.relations) == 0 {
			b.failAt(ref.Location, sqlstate.SyntaxError, "SELECT * with no tables specified is not valid")
		}
		for _, c := range columns {
			if !c.system {
				outputs = append(outputs, column{name: c.name, value: b.read(c.value)})
			}
		}
	}
	checkWidth(len(outputs))
	return outputs
}

func checkWidth(columns int) {
	if err := pgtree.CheckWidth(columns); err != nil {
		Raise(err)
	}
}
