package catalog

import (
	"strconv"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

var (
	sqlYes = eval.Text("YES")
	sqlNo  = eval.Text("NO")
)

// isStandard reports whether information_schema shows a relation, which for a
// materialized view it does not.
func (r *relation) isStandard() bool { return r.kind == "r" || r.kind == "v" }

func (r *relation) isInsertable() bool {
	return r.kind == "r" && r.Database != "system" && r.builtin == nil
}

func tableType(r *relation) eval.Value {
	switch {
	case r.kind == "v":
		return eval.Text("VIEW")
	case r.isTemporary():
		return eval.Text("LOCAL TEMPORARY")
	}
	return eval.Text("BASE TABLE")
}

func relationCatalog(r *relation) eval.Value { return eval.Text(r.snapshot.Database) }

// ofOwner makes a relation's cell into one of its column.
func ofOwner(cell func(*relation) eval.Value) func(*attribute) eval.Value {
	return func(a *attribute) eval.Value { return cell(a.relation) }
}

// byType is a cell that depends on the column's type alone, and is NULL for
// the types that are not listed.
func byType(values map[pgtypes.OID]int) func(*attribute) eval.Value {
	return func(a *attribute) eval.Value {
		if n, ok := values[a.typ.Type]; ok {
			return eval.Int(n)
		}
		return eval.Value{}
	}
}

// numericLimit is a cell with a numeric's precision (0) or scale (1).
func numericLimit(which int, others map[pgtypes.OID]int) func(*attribute) eval.Value {
	otherwise := byType(others)
	return func(a *attribute) eval.Value {
		if a.typ.Type != pgtypes.Numeric || a.typ.Modifier == pgtypes.NoModifier {
			return otherwise(a)
		}
		precision, scale := pgtypes.NumericLimits(a.typ.Modifier)
		return eval.Int([]int{precision, scale}[which])
	}
}

// expression is a cell with the column's expression, if it is generated or if it is not.
func expression(generated bool) func(*attribute) eval.Value {
	return func(a *attribute) eval.Value {
		if a.isGenerated() != generated {
			return eval.Value{}
		}
		return eval.TextOrNull(a.Default)
	}
}

func informationColumns() contents {
	const int2, float4, float8 = pgtypes.Int2, pgtypes.Float4, pgtypes.Float8
	same := fixed[*attribute]
	return listed[*attribute]{
		size: columnRows, key: "table_name",
		rows: func(s *snapshot) []*attribute { return s.allAttributes((*relation).isStandard) },
		lookup: func(s *snapshot, name eval.Value) []*attribute {
			return each(where(s.named(name.Text()), (*relation).isStandard), (*relation).attributes)
		},
		cells: cells[*attribute]{
			"table_catalog udt_catalog": ofOwner(relationCatalog), "table_schema": ofOwner(relationSchema),
			"table_name": ofOwner(relationName), "column_name": attributeName, "ordinal_position": attributeNumber,
			"column_default": expression(false), "generation_expression": expression(true),
			"is_nullable":  pick(func(a *attribute) bool { return a.typ.notNull }, sqlNo, sqlYes),
			"is_generated": pick((*attribute).isGenerated, eval.Text("ALWAYS"), eval.Text("NEVER")),
			"is_updatable": ofOwner(pick((*relation).isInsertable, sqlYes, sqlNo)),
			"data_type": func(a *attribute) eval.Value {
				if t, _ := pgtypes.Lookup(a.typ.Type); t.Elem == 0 || t.Size >= 0 {
					return eval.Text(t.SQLName)
				}
				return eval.Text("ARRAY")
			},
			"character_octet_length": byType(map[pgtypes.OID]int{pgtypes.Text: 1 << 30, pgtypes.Varchar: 1 << 30}),
			"numeric_precision": numericLimit(0, map[pgtypes.OID]int{
				int2: 16, int4: 32, bigint: 64, float4: 24, float8: 53,
			}),
			"numeric_scale": numericLimit(1, map[pgtypes.OID]int{int2: 0, int4: 0, bigint: 0}),
			"numeric_precision_radix": byType(map[pgtypes.OID]int{
				int2: 2, int4: 2, bigint: 2, float4: 2, float8: 2, pgtypes.Numeric: 10,
			}),
			"datetime_precision": byType(map[pgtypes.OID]int{
				pgtypes.Date: 0, pgtypes.Time: 6, pgtypes.Timestamp: 6, pgtypes.TimestampTZ: 6, pgtypes.Interval: 6,
			}),
			"udt_schema": same(eval.Text(catalogSchema)), "udt_name": typeFact("typname"),
			"dtd_identifier": func(a *attribute) eval.Value { return eval.Text(strconv.Itoa(a.number)) },
			"is_self_referencing is_identity identity_cycle": same(sqlNo),
		},
	}
}

// tablePrivilege is a row of table_privileges.
type tablePrivilege struct {
	*relation
	name string
}

func (s *snapshot) tablePrivileges(relations []*relation) []tablePrivilege {
	return each(where(relations, (*relation).isStandard), func(r *relation) (granted []tablePrivilege) {
		for _, name := range []string{"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE"} {
			if r.allows(name, "") {
				granted = append(granted, tablePrivilege{r, name})
			}
		}
		return granted
	})
}

func informationTables() map[string]contents {
	same := fixed[*relation]
	currentDatabase := func(s *snapshot) eval.Value { return eval.Text(s.Database) }
	privileges := listed[tablePrivilege]{
		size: manyRows, key: "table_name",
		rows:   func(s *snapshot) []tablePrivilege { return s.tablePrivileges(s.relations()) },
		lookup: func(s *snapshot, name eval.Value) []tablePrivilege { return s.tablePrivileges(s.named(name.Text())) },
		cells: cells[tablePrivilege]{
			"grantor grantee":             func(p tablePrivilege) eval.Value { return relationOwner(p.relation) },
			"table_catalog":               func(p tablePrivilege) eval.Value { return relationCatalog(p.relation) },
			"table_schema":                func(p tablePrivilege) eval.Value { return relationSchema(p.relation) },
			"table_name":                  func(p tablePrivilege) eval.Value { return relationName(p.relation) },
			"privilege_type":              func(p tablePrivilege) eval.Value { return eval.Text(p.name) },
			"is_grantable with_hierarchy": fixed[tablePrivilege](sqlNo),
		},
	}
	type schemaRow struct {
		*snapshot
		name string
	}
	return map[string]contents{
		"columns": informationColumns(), "table_privileges": privileges, "role_table_grants": privileges,
		"tables": listed[*relation]{size: manyRows, rows: ofKind("rv"), cells: cells[*relation]{
			"table_catalog": relationCatalog, "table_schema": relationSchema,
			"table_name": relationName, "is_typed": same(sqlNo),
			"table_type":         tableType,
			"is_insertable_into": pick((*relation).isInsertable, sqlYes, sqlNo),
		}},
		"views": listed[*relation]{size: manyRows, rows: ofKind("v"), cells: cells[*relation]{
			"table_catalog": relationCatalog, "table_schema": relationSchema, "table_name": relationName,
			"view_definition": (*relation).definition, "check_option": same(eval.Text("NONE")),
			"is_updatable is_insertable_into is_trigger_updatable " +
				"is_trigger_deletable is_trigger_insertable_into": same(sqlNo),
		}},
		"schemata": listed[schemaRow]{
			size: fewRows,
			rows: func(s *snapshot) []schemaRow {
				return each(s.namespaces(), func(n *namespace) []schemaRow { return []schemaRow{{s, n.Name}} })
			},
			cells: cells[schemaRow]{
				"catalog_name": func(row schemaRow) eval.Value { return currentDatabase(row.snapshot) },
				"schema_name":  func(row schemaRow) eval.Value { return eval.Text(row.name) },
				"schema_owner": func(row schemaRow) eval.Value { return userName(row.snapshot) },
			},
		},
		"character_sets": listed[*snapshot]{size: 1, rows: once, cells: cells[*snapshot]{
			"character_set_name form_of_use": fixed[*snapshot](eval.Text("UTF8")),
			"character_repertoire":           fixed[*snapshot](eval.Text("UCS")),
			"default_collate_catalog":        currentDatabase,
		}},
		"information_schema_catalog_name": listed[*snapshot]{
			size: 1, rows: once, cells: cells[*snapshot]{"catalog_name": currentDatabase},
		},
		"enabled_roles": listed[*snapshot]{
			size: 1, rows: once, cells: cells[*snapshot]{"role_name": userName},
		},
	}
}
