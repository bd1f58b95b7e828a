package dialect

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// View is a view that reads a table. In ClickHouse it reads whichever table has the name.
// In PostgreSQL it stays with its table through a rename, and goes with it in a DROP with CASCADE.
type View struct {
	Database, Name string
	Materialized   bool
}

// withDependents returns some tables, then the views on them, and the views on those.
func (c *compiler) withDependents(tables ...*Table) []*Table {
	for i := 0; i < len(tables); i++ {
		for _, view := range must(c.Environment.Dependents(tables[i])) {
			if found := (&Table{Database: view.Database, Name: view.Name}); !slices.ContainsFunc(tables, found.isSame) {
				tables = append(tables, found)
			}
		}
	}
	return tables
}

func (t *Table) isSame(other *Table) bool {
	return t.Database == other.Database && t.Name == other.Name
}

func (c *compiler) dropDependents(tables []*Table) []string {
	return mapped(c.withDependents(tables...)[len(tables):], func(view *Table) string {
		return "DROP VIEW IF EXISTS " + view.Qualified()
	})
}

// notingSelfReads marks a mutation whose statement names its table a second time, or a view on it.
func (c *compiler) notingSelfReads(t *Translation, statement *pg.Node, target *pg.RangeVar) *Translation {
	pgtree.Walk(statement, func(node proto.Message) bool {
		if name, isTable := node.(*pg.RangeVar); isTable && name != target && !t.ReadsItself {
			read := c.findTable(name)
			t.ReadsItself = read != nil && slices.ContainsFunc(c.withDependents(c.table(target)), read.isSame)
		}
		return true
	})
	return t
}

// followRename returns the statements that point a table's views at its new name.
func (c *compiler) followRename(table *Table, name string) (statements []string) {
	for _, view := range must(c.Environment.Dependents(table)) {
		if view.Materialized { // it has its own rows, which a new definition would lose
			continue
		}
		definition := must(c.Environment.Definition(&Table{Database: view.Database, Name: view.Name}))
		if strings.Contains(definition, "'[HIDDEN]'") {
			panic(refuse("renaming a table under a view whose definition has a secret"))
		}
		statements = append(statements,
			"CREATE OR REPLACE"+strings.TrimPrefix(readingRenamed(definition, table, name), "CREATE"))
	}
	return statements
}

// readingRenamed edits a view's definition, which ClickHouse wrote. The table's old name stays as its alias.
func readingRenamed(definition string, table *Table, name string) string {
	tokens := must(sqllex.Tokens(definition, sqllex.ClickHouse))
	var edits scan.Edits
	for _, read := range scan.Reads(definition, sqllex.ClickHouse) {
		if read.Database != table.Database || read.Table != table.Name {
			continue
		}
		const nameTokens = 3
		source := qualified(table.Database, name)
		if at, _ := tokens.Index(read.Start); read.Role == scan.Source && !tokens.At(at+nameTokens).Is("AS") {
			source += " AS " + sqllex.QuoteName(table.Name)
		}
		edits.Replace(read.Start, read.End(), source)
	}
	for i, token := range tokens {
		if token.Value() == table.Database && tokens.At(i+1).Is(".") &&
			tokens.At(i+2).Value() == table.Name && tokens.At(i+3).Is(".") {
			edits.Replace(token.Start, tokens[i+2].Start, "")
		}
	}
	return edits.Apply(definition)
}
