package catalog

import (
	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/typemap"
)

// attribute is a relation's column.
type attribute struct {
	*schema.Column
	typ      *columnType
	relation *relation
	number   int
}

// columnType is a ClickHouse type as a client sees it.
type columnType struct {
	pgtypes.Field
	notNull bool
}

func mapType(name, declared string) *columnType {
	t, err := chtype.Parse(name)
	if err != nil {
		return &columnType{Field: pgtypes.NewField("", pgtypes.Text)}
	}
	return &columnType{Field: typemap.DeclaredField("", t, declared), notNull: !t.HoldsNull()}
}

func (s *snapshot) typeNamed(name string) *columnType {
	if s.types == nil {
		s.types = map[string]*columnType{}
	}
	if s.types[name] == nil {
		s.types[name] = mapType(name, "")
	}
	return s.types[name]
}

// attributes returns a relation's columns. A nil relation has none.
func (r *relation) attributes() []*attribute {
	if r == nil {
		return nil
	}
	if r.loaded != nil {
		return r.loaded
	}
	columns := r.own
	switch {
	case r.builtin != nil:
		columns = each(r.builtin.fields, func(f pgtypes.Field) []schema.Column {
			return []schema.Column{{Name: f.Name}}
		})
	case r.indexed != nil:
		columns = each(r.keyParts(), func(part keyPart) []schema.Column {
			if column := r.keyColumn(part); column != nil {
				return []schema.Column{{Name: column.Name, Type: column.Type}}
			}
			return []schema.Column{{Name: part.text, Type: "String"}}
		})
	case columns == nil:
		columns = r.snapshot.columnsOf(r.Name)
	}
	slab := make([]attribute, len(columns))
	r.loaded = make([]*attribute, len(columns))
	for i := range columns {
		slab[i], r.loaded[i] = attribute{Column: &columns[i], relation: r, number: i + 1}, &slab[i]
		if r.builtin != nil {
			slab[i].typ = &columnType{r.builtin.fields[i], r.builtin.notNull[i]}
		} else if columns[i].Declared != "" {
			slab[i].typ = mapType(columns[i].Type, columns[i].Declared)
		} else {
			slab[i].typ = r.snapshot.typeNamed(columns[i].Type)
		}
	}
	return r.loaded
}

// attribute returns a relation's column by number, or nil.
func (r *relation) attribute(number int64) *attribute {
	if columns := r.attributes(); number >= 1 && number <= int64(len(columns)) {
		return columns[number-1]
	}
	return nil
}

// isGenerated reports whether ClickHouse computes the column and takes no value for it.
func (a *attribute) isGenerated() bool {
	return a.DefaultKind == "MATERIALIZED" || a.DefaultKind == "ALIAS"
}

func (a *attribute) hasDefault() bool { return a.Default != "" }

// typeFact is a cell that repeats what pg_type says of the column's type.
func typeFact(name string) func(*attribute) eval.Value {
	return func(a *attribute) eval.Value { return typeFacts().byID[int64(a.typ.Type)][name] }
}

// pick is a cell with one of two values.
func pick[Row any](test func(Row) bool, ifSo, ifNot eval.Value) func(Row) eval.Value {
	return func(row Row) eval.Value {
		if test(row) {
			return ifSo
		}
		return ifNot
	}
}

// description is a comment on a relation, a column or a schema.
type description struct {
	object int64
	class  string
	column int
	text   string
}

func (r *relation) descriptions() (comments []description) {
	if r == nil || r.builtin != nil || r.indexed != nil {
		return nil
	}
	if r.Comment != "" {
		comments = append(comments, description{r.id, "pg_class", 0, r.Comment})
	}
	for _, a := range r.attributes() {
		if a.Comment != "" {
			comments = append(comments, description{r.id, "pg_class", a.number, a.Comment})
		}
	}
	return comments
}

func (n *namespace) descriptions() []description {
	if n == nil || n.Comment == "" {
		return nil
	}
	return []description{{n.id, "pg_namespace", 0, n.Comment}}
}

func attributeName(a *attribute) eval.Value     { return eval.Text(a.Name) }
func attributeNumber(a *attribute) eval.Value   { return eval.Int(a.number) }
func attributeRelation(a *attribute) eval.Value { return eval.Int(a.relation.id) }

func columnTables() map[string]contents {
	same := fixed[*attribute]
	all := func(s *snapshot) []*attribute { return s.allAttributes(func(*relation) bool { return true }) }
	ofRelation := func(s *snapshot, id eval.Value) []*attribute { return s.relation(id.Int()).attributes() }
	return map[string]contents{
		"pg_attribute": listed[*attribute]{size: columnRows, rows: all,
			key: "attrelid", lookup: ofRelation, cells: cells[*attribute]{
				"attrelid": attributeRelation, "attname": attributeName, "attnum": attributeNumber,
				"atttypid":   func(a *attribute) eval.Value { return eval.Int(a.typ.Type) },
				"atttypmod":  func(a *attribute) eval.Value { return eval.Int(a.typ.Modifier) },
				"attnotnull": func(a *attribute) eval.Value { return eval.Bool(a.typ.notNull) },
				"atthasdef":  pick((*attribute).hasDefault, yes, no),
				"attndims": pick(func(a *attribute) bool {
					return pgtypes.ElemOf(a.typ.Type) != 0
				}, eval.Int(1), zero),
				// attgenerated stays empty: postgres_fdw would have PostgreSQL compute ClickHouse's expression.
				"attlen": typeFact("typlen"), "attbyval": typeFact("typbyval"), "attalign": typeFact("typalign"),
				"attstorage": typeFact("typstorage"), "attcollation": typeFact("typcollation"),
				"attstattarget attcacheoff": same(eval.Int(-1)), "attislocal": same(yes),
			}},
		"pg_attrdef": listed[*attribute]{
			size: manyRows, key: "adrelid",
			rows:   func(s *snapshot) []*attribute { return where(all(s), (*attribute).hasDefault) },
			lookup: func(s *snapshot, id eval.Value) []*attribute { return s.relation(id.Int()).notes().defaults },
			cells: cells[*attribute]{
				"oid": func(a *attribute) eval.Value {
					return eval.Int(objectID('d', a.relation.Database, a.relation.name(), a.Name))
				},
				"adrelid": attributeRelation, "adnum": attributeNumber,
				"adbin": func(a *attribute) eval.Value { return eval.Text(a.Default) },
			},
		},
		"pg_description": listed[description]{
			size: manyRows, key: "objoid",
			rows: func(s *snapshot) []description {
				return append(each(s.relations(), (*relation).descriptions),
					each(s.namespaces(), (*namespace).descriptions)...)
			},
			lookup: func(s *snapshot, id eval.Value) []description {
				if comments := s.namespace(id.Int()).descriptions(); comments != nil {
					return append(comments, s.relation(id.Int()).notes().comments...)
				}
				return s.relation(id.Int()).notes().comments
			},
			cells: cells[description]{
				"objoid":      func(d description) eval.Value { return eval.Int(d.object) },
				"classoid":    func(d description) eval.Value { return eval.Int(findBuiltin("", d.class).id) },
				"objsubid":    func(d description) eval.Value { return eval.Int(d.column) },
				"description": func(d description) eval.Value { return eval.Text(d.text) },
			},
		},
	}
}

// notes are a relation's defaults and comments. A join looks them up once for
// every column, so they are gathered once.
type notes struct {
	defaults []*attribute
	comments []description
}

func (r *relation) notes() notes {
	if r == nil {
		return notes{}
	}
	if r.noted == nil {
		r.noted = &notes{where(r.attributes(), (*attribute).hasDefault), r.descriptions()}
	}
	return *r.noted
}
