package catalog

import (
	"slices"

	"github.com/clickrunner/clickrunner/catalog/eval"
)

// databases are the schemas that can also be logged in to.
func (s *snapshot) databases() []*namespace {
	return where(s.namespaces(), func(n *namespace) bool { return !n.isBuiltin() && n.Name != TemporarySchema })
}

func namespaceID(n *namespace) eval.Value   { return eval.Int(n.id) }
func namespaceName(n *namespace) eval.Value { return eval.Text(n.Name) }

// accessMethod is a row of pg_am.
type accessMethod struct {
	id         int64
	name, kind string
}

// methodID gives an engine, or a type of index, an OID in the range of PostgreSQL's own objects.
// With any other, pg_dump would write a statement to create it.
func (s *snapshot) methodID(name string) int64 {
	const first, count = 10_000, 6_000
	if s.methods == nil {
		var names []string
		for _, r := range s.relations() {
			names = append(names, r.methodName())
		}
		slices.Sort(names)
		s.methods = map[string]int64{}
		taken := map[int64]*string{}
		for _, name := range slices.Compact(names) {
			s.methods[name] = claim(taken, first+objectID('a', name)%count, &name)
		}
	}
	return s.methods[name]
}

// methodName is the engine of a table, or the type of an index.
func (r *relation) methodName() string {
	if r.index != nil {
		return r.index.Type
	}
	return r.Engine
}

func (s *snapshot) accessMethods() []accessMethod {
	methods := []accessMethod{{heapID, "heap", "t"}, {btreeID, "btree", "i"}}
	for _, r := range s.relations() {
		method := accessMethod{r.method(), r.methodName(), "t"}
		if r.index != nil {
			method.kind = "i"
		}
		if method.name != "" && r.kind != "v" && !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	return methods
}

func databaseTables() map[string]contents {
	same := fixed[*namespace]
	return map[string]contents{
		"pg_namespace": listed[*namespace]{size: fewRows, rows: (*snapshot).namespaces, cells: cells[*namespace]{
			"oid": namespaceID, "nspname": namespaceName, "nspowner": same(eval.Int(userID)),
		}},
		"pg_database": listed[*namespace]{size: fewRows, rows: (*snapshot).databases, cells: cells[*namespace]{
			"oid": namespaceID, "datname": namespaceName, "datdba": same(eval.Int(userID)),
			"encoding": same(eval.Int(utf8Encoding)), "datlocprovider": same(eval.Text("c")), "datallowconn": same(yes),
			"datconnlimit": same(eval.Int(-1)), "dattablespace": same(eval.Int(defaultSpaceID)),
			"datcollate": same(eval.Text("C")), "datctype": same(eval.Text("C.UTF-8")),
		}},
		"pg_shdescription": listed[*namespace]{
			size: fewRows,
			rows: func(s *snapshot) []*namespace {
				return where(s.databases(), func(n *namespace) bool { return n.Comment != "" })
			},
			cells: cells[*namespace]{
				"objoid": namespaceID, "classoid": same(eval.Int(findBuiltin("", "pg_database").id)),
				"description": func(n *namespace) eval.Value { return eval.Text(n.Comment) },
			},
		},
		"pg_am": listed[accessMethod]{size: fewRows, rows: (*snapshot).accessMethods, cells: cells[accessMethod]{
			"oid":    func(m accessMethod) eval.Value { return eval.Int(m.id) },
			"amname": func(m accessMethod) eval.Value { return eval.Text(m.name) },
			"amtype": func(m accessMethod) eval.Value { return eval.Text(m.kind) },
		}},
	}
}
