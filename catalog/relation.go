package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// relation is a row of pg_class. A table's sorting key and its skipping indexes
// are shown as indexes that are not unique.
type relation struct {
	*schema.Table
	snapshot  *snapshot
	namespace *namespace
	id        int64
	// kind is relkind.
	kind string

	// At most one of these says where the columns come from, if not ClickHouse.
	builtin *builtin
	own     []schema.Column
	indexed *relation

	index    *schema.Index
	hasIndex bool
	loaded   []*attribute
	noted    *notes
}

func (r *relation) name() string { return r.Name.Table }

// isVisible reports whether the name alone finds the relation.
func (r *relation) isVisible() bool {
	return r.Database == catalogSchema || r.isTemporary() ||
		r.Database == r.snapshot.Schema && findBuiltin("", r.name()) == nil && !r.snapshot.hasTemporary(r.name())
}

func (r *relation) isTemporary() bool { return r.Database == TemporarySchema }

func (r *relation) isView() bool { return r.builtin == nil && (r.kind == "v" || r.kind == "m") }

func (r *relation) qualifiedName() string {
	return sem.QuoteName(r.Database) + "." + sem.QuoteName(r.name())
}

// shortName is the name that regclass shows.
func (r *relation) shortName() string {
	if r.isVisible() {
		return sem.QuoteName(r.name())
	}
	return r.qualifiedName()
}

// method is relam. A table's access method is its engine.
func (r *relation) method() int64 {
	switch {
	case r.kind == "i" && r.index.Type == "btree":
		return btreeID
	case r.kind == "v":
		return 0
	case r.builtin != nil:
		return heapID
	}
	return r.snapshot.methodID(r.methodName())
}

// size has -1 rows where they are not known. An index takes no room of its own.
func (r *relation) size() schema.Size {
	s := r.snapshot
	if r.indexed != nil {
		return schema.Size{Rows: r.indexed.size().Rows}
	}
	if s.sizes == nil {
		s.sizes = eval.Must(s.session.Schema().Sizes(s.Context()))
	}
	if size, known := s.sizes[r.Name]; known && r.own == nil && r.builtin == nil {
		return size
	}
	return schema.Size{Rows: -1}
}

// definition is a view's SELECT, and NULL for any other relation.
func (r *relation) definition() eval.Value {
	if !r.isView() {
		return eval.Value{}
	}
	return eval.Text(" " + r.query() + ";")
}

func (r *relation) query() string {
	s := r.snapshot
	if s.views == nil {
		s.views = eval.Must(s.session.Schema().Views(s.Context()))
	}
	return s.views[r.Name]
}

// keyPart is one item of an index's key.
type keyPart struct {
	text string
	// column is empty for an expression.
	column     string
	descending bool
}

// keyParts splits an index's key at its outer commas.
func (r *relation) keyParts() (parts []keyPart) {
	key := r.index.Key
	tokens, _ := sqllex.Tokens(key, sqllex.ClickHouse) // ClickHouse wrote it
	if tokens.At(0).Is("(") && len(scan.Inside(tokens, 0)) == len(tokens)-2 {
		tokens = scan.Inside(tokens, 0)
	}
	for _, item := range scan.Items(tokens) {
		part := keyPart{descending: len(item) > 1 && item[len(item)-1].Is("DESC")}
		if part.descending {
			item = item[:len(item)-1]
		}
		part.text = scan.Span(key, item)
		if len(item) == 1 && item[0].IsName() {
			part.column = item[0].Value()
			part.text = sem.QuoteName(part.column)
		}
		parts = append(parts, part)
	}
	return parts
}

// keyColumn returns the column that a part of an index's key is, or nil.
func (r *relation) keyColumn(part keyPart) *attribute {
	columns := r.indexed.attributes()
	if i := slices.IndexFunc(columns, func(a *attribute) bool { return a.Name == part.column }); i >= 0 {
		return columns[i]
	}
	return nil
}

func (r *relation) indexDefinition(table string) eval.Value {
	keys := each(r.keyParts(), func(part keyPart) []string {
		if part.descending {
			return []string{part.text + " DESC"}
		}
		return []string{part.text}
	})
	return eval.Text(fmt.Sprintf("CREATE INDEX %s ON %s USING %s (%s)",
		sem.QuoteName(r.name()), table, sem.QuoteName(r.index.Type), strings.Join(keys, ", ")))
}

// keyVector is a cell of pg_index with a number for each part of the key.
func keyVector(number func(*relation, keyPart) int) func(*relation) eval.Value {
	return func(r *relation) eval.Value {
		return eval.Vector(each(r.keyParts(), func(part keyPart) []eval.Value {
			return []eval.Value{eval.Int(number(r, part))}
		}))
	}
}

// ofKind lists the relations whose relkind is among kinds.
func ofKind(kinds string) func(*snapshot) []*relation {
	return func(s *snapshot) []*relation {
		return where(s.relations(), func(r *relation) bool { return strings.Contains(kinds, r.kind) })
	}
}

func relationID(r *relation) eval.Value     { return eval.Int(r.id) }
func relationName(r *relation) eval.Value   { return eval.Text(r.name()) }
func relationSchema(r *relation) eval.Value { return eval.Text(r.Database) }
func relationOwner(r *relation) eval.Value  { return eval.Text(r.snapshot.User) }
func hasIndex(r *relation) eval.Value       { return eval.Bool(r.hasIndex) }

func relationTables() map[string]contents {
	same := fixed[*relation]
	statistics := listed[*relation]{size: manyRows, rows: ofKind("rm"), cells: cells[*relation]{
		"relid": relationID, "schemaname": relationSchema, "relname": relationName,
		"n_live_tup": func(r *relation) eval.Value { return eval.Int(max(r.size().Rows, 0)) },
		"n_dead_tup": same(zero),
	}}
	userStatistics := statistics
	userStatistics.rows = func(s *snapshot) []*relation {
		return where(statistics.rows(s), func(r *relation) bool { return r.builtin == nil })
	}
	return map[string]contents{
		"pg_stat_all_tables": statistics, "pg_stat_user_tables": userStatistics,
		"pg_statio_user_tables": listed[*relation]{size: manyRows, rows: userStatistics.rows, cells: cells[*relation]{
			"relid": relationID, "schemaname": relationSchema, "relname": relationName,
		}},
		"pg_class": listed[*relation]{size: manyRows, rows: (*snapshot).relations, cells: cells[*relation]{
			"oid relfilenode": relationID, "relname": relationName, "relhasindex": hasIndex,
			"relnamespace": func(r *relation) eval.Value { return eval.Int(r.namespace.id) },
			"relam":        func(r *relation) eval.Value { return eval.Int(r.method()) },
			"relpages": func(r *relation) eval.Value {
				return eval.Int(min((r.size().Bytes+pageSize-1)/pageSize, 1<<31-1))
			},
			"reltuples": func(r *relation) eval.Value { return eval.Float(float64(float32(r.size().Rows))) },
			"relkind":   func(r *relation) eval.Value { return eval.Text(r.kind) },
			"relnatts":  func(r *relation) eval.Value { return eval.Int(len(r.attributes())) },
			"relreplident": func(r *relation) eval.Value {
				if r.kind == "r" || r.kind == "m" {
					return eval.Text("d")
				}
				return eval.Text("n")
			},
			"relpersistence": pick((*relation).isTemporary, eval.Text("t"), eval.Text("p")),
			"relhasrules":    pick((*relation).isView, yes, no),
			"relowner":       same(eval.Int(userID)), "relispopulated": same(yes),
		}},
		"pg_index": listed[*relation]{size: manyRows, rows: ofKind("i"), cells: indexCells()},
		"pg_indexes": listed[*relation]{size: manyRows, rows: ofKind("i"), cells: cells[*relation]{
			"schemaname": relationSchema, "indexname": relationName,
			"tablename": func(r *relation) eval.Value { return relationName(r.indexed) },
			"indexdef":  func(r *relation) eval.Value { return r.indexDefinition(r.indexed.qualifiedName()) },
		}},
		"pg_tables": listed[*relation]{size: manyRows, rows: ofKind("r"), cells: cells[*relation]{
			"schemaname": relationSchema, "tablename": relationName,
			"tableowner": relationOwner, "hasindexes": hasIndex,
			"hasrules hastriggers rowsecurity": same(no),
		}},
		"pg_views": listed[*relation]{size: manyRows, rows: ofKind("v"), cells: cells[*relation]{
			"schemaname": relationSchema, "viewname": relationName,
			"viewowner": relationOwner, "definition": (*relation).definition,
		}},
		"pg_matviews": listed[*relation]{size: manyRows, rows: ofKind("m"), cells: cells[*relation]{
			"schemaname": relationSchema, "matviewname": relationName,
			"matviewowner": relationOwner, "hasindexes": hasIndex,
			"definition": (*relation).definition, "ispopulated": same(yes),
		}},
	}
}

// descendingOption is indoption's bit for DESC.
const descendingOption = 1

func indexCells() cells[*relation] {
	return cells[*relation]{
		"indexrelid":           relationID,
		"indrelid":             func(r *relation) eval.Value { return relationID(r.indexed) },
		"indnatts indnkeyatts": func(r *relation) eval.Value { return eval.Int(len(r.keyParts())) },
		"indkey": keyVector(func(r *relation, part keyPart) int {
			if column := r.keyColumn(part); column != nil {
				return column.number
			}
			return 0
		}),
		"indcollation indclass": keyVector(func(*relation, keyPart) int { return 0 }),
		"indoption": keyVector(func(_ *relation, part keyPart) int {
			if part.descending {
				return descendingOption
			}
			return 0
		}),
		"indexprs": func(r *relation) eval.Value {
			expressions := where(r.keyParts(), func(part keyPart) bool { return part.column == "" })
			return eval.TextOrNull(
				strings.Join(each(expressions, func(part keyPart) []string { return []string{part.text} }), ", "))
		},
		"indisclustered": func(r *relation) eval.Value { return eval.Bool(r.method() == btreeID) },
		"indimmediate indisvalid indisready indislive": fixed[*relation](yes),
	}
}
