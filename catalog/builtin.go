package catalog

import (
	"embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// facts are taken from PostgreSQL 15 by TestFacts, as tab-separated rows under
// a line of column names. relations.tsv lists the catalog's own tables, and
// each other file has the rows of the table that it is named after.
//
//go:embed facts/*.tsv
var facts embed.FS

const (
	catalogSchema     = "pg_catalog"
	informationSchema = "information_schema"
)

// Guesses at tables' sizes, for ordering joins.
const (
	fewRows    = 10
	manyRows   = 2000
	columnRows = 60_000
)

// builtin is a table or view of pg_catalog or information_schema.
type builtin struct {
	schema.Name
	// id is 0 where PostgreSQL has no fixed OID.
	id      int64
	kind    string
	fields  []pgtypes.Field
	notNull []bool
}

// readFacts returns a file's column names and rows, or nothing if there is none.
func readFacts(table string) (header []string, rows [][]string) {
	data, _ := facts.ReadFile("facts/" + table + ".tsv")
	for line := range strings.Lines(string(data)) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if header == nil {
			header = cells
		} else {
			rows = append(rows, cells)
		}
	}
	return header, rows
}

// builtins are in order of name. A column is written name:type, with any
// :modifier, and then ! for NOT NULL.
var builtins = sync.OnceValues(func() (ordered []*builtin, byName map[schema.Name]*builtin) {
	byName = map[schema.Name]*builtin{}
	_, rows := readFacts("relations")
	for _, row := range rows {
		b := &builtin{
			Name: schema.Name{Database: row[0], Table: row[1]},
			id:   int64(eval.Must(strconv.Atoi(row[2]))), kind: row[3],
		}
		for column := range strings.FieldsSeq(row[4]) {
			column, notNull := strings.CutSuffix(column, "!")
			b.fields, b.notNull = append(b.fields, parseField(column)), append(b.notNull, notNull)
		}
		ordered, byName[b.Name] = append(ordered, b), b
	}
	return ordered, byName
})

func parseField(column string) pgtypes.Field {
	parts := strings.Split(column, ":")
	field := pgtypes.NewField(parts[0], pgtypes.Text)
	// One column, of a table that is always empty, has a table's row type.
	if t, known := pgtypes.ByName(parts[1]); known {
		field.Type = t.OID
	}
	if len(parts) > 2 {
		field.Modifier = int32(eval.Must(strconv.Atoi(parts[2])))
	}
	return field
}

// findBuiltin looks in pg_catalog when no schema is named.
func findBuiltin(schemaName, name string) *builtin {
	if schemaName == "" {
		schemaName = catalogSchema
	}
	_, byName := builtins()
	return byName[schema.Name{Database: schemaName, Table: name}]
}

// contents is how a builtin gets its rows. One that has none is empty.
type contents interface {
	fill(e *environment, b *builtin, table *eval.Table)
}

var contentsByName = sync.OnceValue(func() map[string]contents {
	all := relationTables()
	for _, more := range []map[string]contents{
		columnTables(), databaseTables(), sessionTables(), typeTables(), informationTables(), dependencyTables(),
	} {
		maps.Copy(all, more)
	}
	return all
})

var systemColumns = []pgtypes.Field{
	pgtypes.NewField("tableoid", pgtypes.ObjectID), pgtypes.NewField("xmin", pgtypes.XID),
}

func (b *builtin) open(e *environment) *eval.Table {
	table := &eval.Table{
		Schema: b.Database, Name: b.Table, Fields: b.fields, Rows: func(*eval.Run) *eval.Rows { return &eval.Rows{} },
	}
	if b.kind == "r" {
		table.Fields, table.System = slices.Concat(b.fields, systemColumns), len(systemColumns)
	}
	if filled := contentsByName()[b.Table]; filled != nil {
		filled.fill(e, b, table)
	}
	return table
}

// absent is the value of a column that nothing fills: NULL where that is
// allowed, and otherwise zero, false or empty.
func (b *builtin) absent(column int) eval.Value {
	if system := column - len(b.fields); system >= 0 {
		return eval.Int([]int64{b.id, eval.TransactionID}[system])
	}
	switch t := b.fields[column].Type; {
	case !b.notNull[column]:
		return eval.Value{}
	case t == pgtypes.Char || t == pgtypes.Text || t == pgtypes.Name:
		return eval.Text("")
	case t == pgtypes.Float4:
		return eval.Float(0)
	case t == pgtypes.OIDVector || t == pgtypes.Int2Vector:
		return eval.Vector(nil)
	}
	return eval.Int(0)
}

// cells computes a table's columns from a Row. A key may list several columns.
type cells[Row any] map[string]func(Row) eval.Value

// listed is contents with a row for each Row.
type listed[Row any] struct {
	size  int
	rows  func(*snapshot) []Row
	cells cells[Row]
	// lookup, if set, finds the rows for a value of column key without listing all.
	key    string
	lookup func(*snapshot, eval.Value) []Row
}

func (l listed[Row]) fill(e *environment, b *builtin, table *eval.Table) {
	position := func(name string) int {
		return slices.IndexFunc(b.fields, func(f pgtypes.Field) bool { return f.Name == name })
	}
	byColumn := make([]func(Row) eval.Value, len(table.Fields))
	for names, cell := range l.cells {
		for name := range strings.FieldsSeq(names) {
			byColumn[position(name)] = cell
		}
	}
	view := func(rows []Row) *eval.Rows {
		return &eval.Rows{Len: len(rows), At: func(row, column int) eval.Value {
			if cell := byColumn[column]; cell != nil {
				return cell(rows[row])
			}
			return b.absent(column)
		}}
	}
	table.Size = l.size
	table.Rows = func(r *eval.Run) *eval.Rows { return view(l.rows(e.snapshot(r))) }
	if l.lookup != nil {
		table.Key = position(l.key)
		table.Lookup = func(r *eval.Run, key eval.Value) *eval.Rows { return view(l.lookup(e.snapshot(r), key)) }
	}
}

// fixed is a cell that is the same in every row.
func fixed[Row any](v eval.Value) func(Row) eval.Value { return func(Row) eval.Value { return v } }

var (
	yes  = eval.Bool(true)
	no   = eval.Bool(false)
	zero = eval.Int(0)
)

func where[Item any](items []Item, keep func(Item) bool) (kept []Item) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// each gathers what every item gives.
func each[Item, Part any](items []Item, parts func(Item) []Part) (all []Part) {
	for _, item := range items {
		all = append(all, parts(item)...)
	}
	return all
}

// once lists the one row of a table that describes the session itself.
func once(s *snapshot) []*snapshot { return []*snapshot{s} }
