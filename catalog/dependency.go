package catalog

import (
	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
)

// dependency says that a view reads a relation. PostgreSQL records that of the view's rule.
type dependency struct{ view, source *relation }

func (s *snapshot) userViews() []*relation { return where(s.relations(), (*relation).isView) }

func (r *relation) dependencies() (found []dependency) {
	for _, name := range schema.Sources(r.query()) {
		for _, source := range r.snapshot.named(name.Table) {
			if source.Name == name && source.kind != "i" {
				found = append(found, dependency{r, source})
			}
		}
	}
	return found
}

func ruleID(view *relation) eval.Value { return eval.Int(objectID('w', view.Database, view.name())) }

func dependencyTables() map[string]contents {
	rule, same := fixed[*relation], fixed[dependency]
	ofView := func(cell func(*relation) eval.Value) func(dependency) eval.Value {
		return func(d dependency) eval.Value { return cell(d.view) }
	}
	ofSource := func(cell func(*relation) eval.Value) func(dependency) eval.Value {
		return func(d dependency) eval.Value { return cell(d.source) }
	}
	return map[string]contents{
		"pg_rewrite": listed[*relation]{size: manyRows, rows: (*snapshot).userViews, cells: cells[*relation]{
			"oid": ruleID, "ev_class": relationID, "rulename": rule(eval.Text("_RETURN")),
			"ev_type": rule(eval.Text("1")), "ev_enabled": rule(eval.Text("O")), "is_instead": rule(yes),
			"ev_qual": rule(eval.Text("<>")), "ev_action": (*relation).definition,
		}},
		"pg_depend": listed[dependency]{
			size: manyRows,
			rows: func(s *snapshot) []dependency {
				// A rule is also a part of its own view.
				return each(s.userViews(), func(view *relation) []dependency {
					return append(view.dependencies(), dependency{view, view})
				})
			},
			cells: cells[dependency]{
				"classid": same(eval.Int(findBuiltin("", "pg_rewrite").id)), "objid": ofView(ruleID),
				"refclassid": same(eval.Int(findBuiltin("", "pg_class").id)), "refobjid": ofSource(relationID),
				"deptype": pick(func(d dependency) bool { return d.view == d.source }, eval.Text("i"), eval.Text("n")),
			},
		},
		"view_table_usage": listed[dependency]{
			size: manyRows,
			rows: func(s *snapshot) []dependency {
				return each(where(s.userViews(), (*relation).isStandard), (*relation).dependencies)
			},
			cells: cells[dependency]{
				"view_catalog table_catalog": ofView(relationCatalog),
				"view_schema":                ofView(relationSchema), "view_name": ofView(relationName),
				"table_schema": ofSource(relationSchema), "table_name": ofSource(relationName),
			},
		},
	}
}
