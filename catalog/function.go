package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Short names, for the function tables.
const (
	boolean  = pgtypes.Bool
	int4     = pgtypes.Int4
	bigint   = pgtypes.Int8
	text     = pgtypes.Text
	name     = pgtypes.Name
	oid      = pgtypes.ObjectID
	regclass = pgtypes.RegClass
)

type implementation func(s *snapshot, args []eval.Value) eval.Value

// function is an overload that reads the catalog or the session.
type function struct {
	eval.Function
	name   string
	params []pgtypes.OID
	call   implementation
	rows   func(*snapshot) *eval.Rows
	// elsewhere says that a query on ClickHouse can call it too.
	elsewhere bool
}

func define(name string, call implementation, params ...pgtypes.OID) function {
	return function{name: name, params: params, call: call}
}

func (f function) withEffects() function {
	f.HasEffects = true
	return f
}

func (f function) shared() function {
	f.elsewhere = true
	return f
}

// always is a function of objects that the catalog never has, or whose answer never varies.
func always(v eval.Value) implementation {
	return func(*snapshot, []eval.Value) eval.Value { return v }
}

// viewFunction returns the rows of the view of its name.
func viewFunction(name string) function {
	view := findBuiltin("", name)
	f := define(name, nil)
	f.Fields = view.fields
	f.rows = func(s *snapshot) *eval.Rows { return view.open(&environment{session: s.session}).Rows(s.Run) }
	return f
}

var functionsByName = sync.OnceValue(func() map[string][]function {
	byName := map[string][]function{}
	for _, f := range slices.Concat(sessionFunctions(), objectFunctions(),
		absentFunctions(), nameFunctions(), privilegeFunctions()) {
		byName[f.name] = append(byName[f.name], f)
	}
	return byName
})

// isCatalogFunction reports whether only the catalog can answer a call.
func isCatalogFunction(name string) bool {
	overloads := functionsByName()[name]
	return overloads != nil && !overloads[0].elsewhere
}

// ofRelation is a function of a relation's OID, and NULL for any other number.
func ofRelation(call func(r *relation, args []eval.Value) eval.Value) implementation {
	return func(s *snapshot, args []eval.Value) eval.Value {
		if r := s.relation(args[0].Int()); r != nil {
			return call(r, args[1:])
		}
		return eval.Value{}
	}
}

func ofFunction(call func(factRow) eval.Value) implementation {
	return func(s *snapshot, args []eval.Value) eval.Value {
		if f := s.function(args[0].Int()); f != nil {
			return call(f)
		}
		return eval.Value{}
	}
}

func formatType(_ *snapshot, args []eval.Value) eval.Value {
	if args[0].IsNull() {
		return args[0]
	}
	t, modifier := pgtypes.OID(args[0].Int()), int32(args[1].Int())
	if args[1].IsNull() {
		modifier = pgtypes.NoModifier
	} else if t == pgtypes.BPChar && modifier < 0 {
		return eval.Text("bpchar")
	}
	return eval.Text(pgtypes.FormatType(t, modifier))
}

func indexDefinition(r *relation, args []eval.Value) eval.Value {
	switch {
	case r.indexed == nil:
		return eval.Value{}
	case len(args) == 0 || args[0].Int() == 0 && !args[1].Bool():
		return r.indexDefinition(r.indexed.qualifiedName())
	case args[0].Int() == 0:
		return r.indexDefinition(r.indexed.shortName())
	}
	if parts, nth := r.keyParts(), args[0].Int(); nth > 0 && nth <= int64(len(parts)) {
		return eval.Text(parts[nth-1].text)
	}
	return eval.Text("")
}

// objectComment takes an OID, and perhaps the name of the table that lists it.
func objectComment(s *snapshot, args []eval.Value) eval.Value {
	in := func(class string) bool { return len(args) == 1 || args[1].Text() == class }
	if n := s.namespace(args[0].Int()); n != nil && in("pg_namespace") {
		return eval.TextOrNull(n.Comment)
	}
	if in("pg_class") && s.relation(args[0].Int()) != nil {
		return eval.TextOrNull(s.relation(args[0].Int()).Comment)
	}
	return eval.Value{}
}

func databaseSize(s *snapshot, database *namespace) eval.Value {
	if database == nil {
		eval.Raise(sqlstate.Errorf(sqlstate.InvalidCatalogName, "database does not exist"))
	}
	var bytes int64
	for _, r := range s.relations() {
		if r.namespace == database {
			bytes += r.size().Bytes
		}
	}
	return eval.Int(bytes)
}

func objectFunctions() []function {
	size := ofRelation(func(r *relation, _ []eval.Value) eval.Value { return eval.Int(r.size().Bytes) })
	viewDefinition := ofRelation(func(r *relation, _ []eval.Value) eval.Value { return r.definition() })
	viewByName := func(s *snapshot, args []eval.Value) eval.Value {
		return s.mustFindRelation(args[0].Text()).definition()
	}
	// An expression is stored as its text.
	expression := func(_ *snapshot, args []eval.Value) eval.Value { return args[0] }
	return []function{
		define("format_type", formatType, oid, int4),
		define("pg_get_expr", expression, pgtypes.NodeTree, oid),
		define("pg_get_expr", expression, pgtypes.NodeTree, oid, boolean),
		define("pg_get_viewdef", viewDefinition, oid),
		define("pg_get_viewdef", viewDefinition, oid, boolean),
		define("pg_get_viewdef", viewDefinition, oid, int4),
		define("pg_get_viewdef", viewByName, text),
		define("pg_get_viewdef", viewByName, text, boolean),
		define("pg_get_indexdef", ofRelation(indexDefinition), oid),
		define("pg_get_indexdef", ofRelation(indexDefinition), oid, int4, boolean),
		define("pg_get_function_arguments", ofFunction(functionArguments), oid),
		define("pg_get_function_identity_arguments", ofFunction(functionArguments), oid),
		define("pg_get_function_result", ofFunction(functionResult), oid),
		define("pg_function_is_visible", ofFunction(func(factRow) eval.Value { return yes }), oid),
		define("pg_table_is_visible",
			ofRelation(func(r *relation, _ []eval.Value) eval.Value { return eval.Bool(r.isVisible()) }), oid),
		define("pg_type_is_visible", func(_ *snapshot, args []eval.Value) eval.Value {
			if typeFacts().byID[args[0].Int()] != nil {
				return yes
			}
			return eval.Value{}
		}, oid),
		define("pg_collation_is_visible", always(yes), oid),
		define("obj_description", objectComment, oid),
		define("obj_description", objectComment, oid, name),
		define("shobj_description", func(s *snapshot, args []eval.Value) eval.Value {
			if n := s.namespace(args[0].Int()); n != nil && args[1].Text() == "pg_database" {
				return eval.TextOrNull(n.Comment)
			}
			return eval.Value{}
		}, oid, name),
		define("col_description", ofRelation(func(r *relation, args []eval.Value) eval.Value {
			if column := r.attribute(args[0].Int()); column != nil {
				return eval.TextOrNull(column.Comment)
			}
			return eval.Value{}
		}), oid, int4),
		define("pg_table_size", size, regclass),
		define("pg_relation_size", size, regclass),
		define("pg_total_relation_size", size, regclass),
		define("pg_indexes_size",
			ofRelation(func(*relation, []eval.Value) eval.Value { return zero }), regclass),
		define("pg_database_size", func(s *snapshot, args []eval.Value) eval.Value {
			return databaseSize(s, s.findNamespace(args[0].Text()))
		}, name),
		define("pg_database_size", func(s *snapshot, args []eval.Value) eval.Value {
			return databaseSize(s, s.namespace(args[0].Int()))
		}, oid),
		define("pg_get_userbyid", func(s *snapshot, args []eval.Value) eval.Value {
			if args[0].Int() == userID {
				return userName(s)
			}
			return eval.Text("unknown (OID=" + s.Format(oid, args[0]) + ")")
		}, oid),
		define("pg_encoding_to_char", func(_ *snapshot, args []eval.Value) eval.Value {
			return eval.Text(map[int64]string{0: "SQL_ASCII", utf8Encoding: "UTF8"}[args[0].Int()])
		}, int4),
		define("pg_char_to_encoding", func(_ *snapshot, args []eval.Value) eval.Value {
			if !strings.EqualFold(strings.ReplaceAll(args[0].Text(), "-", ""), "UTF8") {
				eval.Raise(sqlstate.Errorf(sqlstate.FeatureNotSupported,
					"encoding %q %w", args[0].Text(), eval.ErrUnsupported))
			}
			return eval.Int(utf8Encoding)
		}, name),
		define("pg_get_functiondef", ofFunction(func(f factRow) eval.Value { return f[definitionKey] }), oid),
		define("pg_indexam_has_property", func(_ *snapshot, args []eval.Value) eval.Value {
			if args[0].Int() != btreeID {
				return eval.Value{}
			}
			return eval.Bool(slices.Contains([]string{"can_order", "can_multi_col"}, args[1].Text()))
		}, oid, text),
		viewFunction("pg_timezone_names"),
	}
}

// absentFunctions describe kinds of object that the catalog has none of.
func absentFunctions() []function {
	null := always(eval.Value{})
	noRows := func(f function, fields ...pgtypes.Field) function {
		f.Fields, f.rows = fields, func(*snapshot) *eval.Rows { return &eval.Rows{} }
		return f
	}
	functions := []function{
		define("pg_get_serial_sequence", null, text, text),
		define("pg_relation_is_publishable", always(no), regclass),
		define("pg_relation_filepath", null, regclass),
		define("pg_tablespace_location", always(eval.Text("")), oid),
		define("pg_tablespace_size", null, oid),
		define("pg_stat_get_numscans", always(zero), oid),
		noRows(define("pg_partition_ancestors", nil, regclass), pgtypes.NewField("relid", regclass)),
		noRows(define("pg_available_extensions", nil),
			pgtypes.NewField("name", name), pgtypes.NewField("default_version", text),
			pgtypes.NewField("comment", text)),
		noRows(define("pg_options_to_table", nil, pgtypes.TextArray),
			pgtypes.NewField("option_name", text), pgtypes.NewField("option_value", text)),
		// Every ACL in the catalog is NULL.
		noRows(define("aclexplode", nil, pgtypes.ArrayOf(pgtypes.ACLItem)),
			pgtypes.NewField("grantor", oid),
			pgtypes.NewField("grantee", oid), pgtypes.NewField("privilege_type", text),
			pgtypes.NewField("is_grantable", boolean)),
	}
	for _, name := range []string{"pg_get_constraintdef", "pg_get_ruledef", "pg_get_triggerdef"} {
		functions = append(functions, define(name, null, oid), define(name, null, oid, boolean))
	}
	for _, name := range []string{
		"pg_get_partkeydef", "pg_get_partition_constraintdef", "pg_get_statisticsobjdef",
		"pg_get_statisticsobjdef_columns", "pg_get_function_sqlbody",
	} {
		functions = append(functions, define(name, null, oid))
	}
	for _, kind := range []string{
		"operator", "opclass", "opfamily", "conversion", "statistics_obj",
		"ts_config", "ts_dict", "ts_parser", "ts_template",
	} {
		functions = append(functions, define("pg_"+kind+"_is_visible", null, oid))
	}
	return functions
}
