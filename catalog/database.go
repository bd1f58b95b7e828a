package catalog

import (
	"slices"

	"github.com/clickrunner/clickrunner/catalog/eval"
)

// databases are the schemas that can also be logged in to.
func (s *snapshot) databases() []*namespace {
	return where(s.namespaces(), func(n *namespace) bool { return !n.isBuiltin() })
}

func namespaceID(n *namespace) eval.Value   { return eval.Int(n.id) }
func namespaceName(n *namespace) eval.Value { return eval.Text(n.Name) }

// accessMethod is a row of pg_am.
type accessMethod struct {
	id         int64
	name, kind string
}

func (s *snapshot) accessMethods() []accessMethod {
	methods := []accessMethod{{heapID, "heap", "t"}, {btreeID, "btree", "i"}}
	for _, r := range s.relations() {
		if r.Engine != "" && r.kind != "v" && !slices.ContainsFunc(methods, func(m accessMethod) bool {
			return m.name == r.Engine
		}) {
			methods = append(methods, accessMethod{r.method(), r.Engine, "t"})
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
