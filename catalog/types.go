package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// factRow is a row of a table of facts, by column name.
type factRow map[string]eval.Value

// factTable is a table whose rows are PostgreSQL's own. The first column is its key.
type factTable struct {
	columns []string
	rows    []factRow
	byID    map[int64]factRow
}

func loadFacts(table string) func() *factTable {
	return sync.OnceValue(func() *factTable {
		header, rows := readFacts(table)
		loaded, fields := &factTable{columns: header, byID: map[int64]factRow{}}, findBuiltin("", table).fields
		// The files hold nothing whose reading depends on a session.
		reader := eval.Detached()
		for _, texts := range rows {
			row := factRow{}
			for i, name := range header {
				if texts[i] != `\N` {
					row[name] = reader.Parse(
						fields[slices.IndexFunc(fields, func(f pgtypes.Field) bool { return f.Name == name })].Type,
						texts[i])
				}
			}
			loaded.rows, loaded.byID[row[header[0]].Int()] = append(loaded.rows, row), row
		}
		return loaded
	})
}

var (
	typeFacts     = loadFacts("pg_type")
	functionFacts = loadFacts("pg_proc")
)

// listing returns the table's contents. Same has the columns that the file leaves out.
func (t *factTable) listing(same map[string]eval.Value) listed[factRow] {
	l := listed[factRow]{size: len(t.rows), rows: func(*snapshot) []factRow { return t.rows }, cells: cells[factRow]{}}
	for _, name := range t.columns {
		l.cells[name] = func(row factRow) eval.Value { return row[name] }
	}
	for names, v := range same {
		l.cells[names] = fixed[factRow](v)
	}
	return l
}

// sqlLanguage is the OID of the language sql, and anyType that of the type "any".
const (
	sqlLanguage = 14
	anyType     = 2276
)

// definitionKey has a function's CREATE statement, beside its columns.
const definitionKey = "definition"

// userFunctions are ClickHouse's user-defined functions. They belong to no
// database, so they are shown in the current one.
func (s *snapshot) userFunctions() []factRow {
	if s.userDefined == nil {
		s.userDefined = append([]factRow{},
			each(eval.Must(s.session.Schema().Functions(s.Context())), func(f schema.Function) []factRow {
				parameters, body := lambdaOf(f.Definition)
				return []factRow{{
					"oid": eval.Int(objectID('f', f.Name)), "proname": eval.Text(f.Name),
					"pronamespace": eval.Int(objectID('n', s.Schema)),
					"prolang":      eval.Int(sqlLanguage), "prokind": eval.Text("f"),
					"proisstrict": no, "proretset": no, "provolatile": eval.Text("v"),
					"pronargs": eval.Int(len(parameters)), "prorettype": eval.Int(anyType),
					"proargnames": eval.TextArray(parameters),
					"proargtypes": eval.Vector(slices.Repeat([]eval.Value{eval.Int(anyType)}, len(parameters))),
					"prosrc":      eval.Text(body),
					definitionKey: eval.Text(f.Definition + "\n"),
				}}
			})...)
	}
	return s.userDefined
}

// lambdaOf takes apart CREATE FUNCTION f AS (x, y) -> body.
func lambdaOf(definition string) (parameters []string, body string) {
	scanner, inHead := sqllex.NewScanner(definition, sqllex.ClickHouse), false
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.Is("->") {
			return parameters, strings.TrimSpace(definition[token.End():])
		}
		if inHead && token.IsName() {
			parameters = append(parameters, token.Value())
		}
		inHead = inHead || token.Is("AS")
	}
	return nil, definition
}

// function returns a row of pg_proc, or nil.
func (s *snapshot) function(id int64) factRow {
	if row := functionFacts().byID[id]; row != nil {
		return row
	}
	if i := slices.IndexFunc(s.userFunctions(), func(row factRow) bool { return row["oid"].Int() == id }); i >= 0 {
		return s.userFunctions()[i]
	}
	return nil
}

func functionArguments(f factRow) eval.Value {
	var arguments []string
	names := f["proargnames"].Items()
	for i, t := range f["proargtypes"].Items() {
		argument := pgtypes.FormatType(pgtypes.OID(t.Int()), pgtypes.NoModifier)
		if i < len(names) {
			argument = sem.QuoteName(names[i].Text()) + " " + argument
		}
		arguments = append(arguments, argument)
	}
	return eval.Text(strings.Join(arguments, ", "))
}

func functionResult(f factRow) eval.Value {
	result := pgtypes.FormatType(pgtypes.OID(f["prorettype"].Int()), pgtypes.NoModifier)
	if f["proretset"].Bool() {
		result = "SETOF " + result
	}
	return eval.Text(result)
}

func typeTables() map[string]contents {
	owner, inCatalog := eval.Int(userID), eval.Int(catalogID)
	functions := functionFacts().listing(map[string]eval.Value{
		"proowner": owner, "proparallel": eval.Text("s"), "procost": eval.Float(1),
	})
	functions.rows = func(s *snapshot) []factRow { return slices.Concat(functionFacts().rows, s.userFunctions()) }
	functions.cells["proargnames"] = func(row factRow) eval.Value { return row["proargnames"] }
	// Drivers join pg_type to it as they connect, which must not need ClickHouse.
	functions.key, functions.lookup = "oid", func(s *snapshot, id eval.Value) []factRow {
		if id.Int() == 0 || s.function(id.Int()) == nil {
			return nil
		}
		return []factRow{s.function(id.Int())}
	}
	return map[string]contents{
		"pg_proc": functions,
		"pg_type": typeFacts().listing(map[string]eval.Value{
			"typnamespace": inCatalog, "typowner": owner, "typisdefined": yes, "typtypmod": eval.Int(-1),
		}),
		"pg_range":      loadFacts("pg_range")().listing(nil),
		"pg_collation":  loadFacts("pg_collation")().listing(nil),
		"pg_language":   loadFacts("pg_language")().listing(nil),
		"pg_tablespace": loadFacts("pg_tablespace")().listing(nil),
	}
}
