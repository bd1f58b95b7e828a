package proxy

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate"
)

// systemEngine is the engine that our system tables are said to have.
const systemEngine = "Virtual"

// systemTableNamed returns nil for a table that is not one of ours.
func (s *session) systemTableNamed(table translate.TableName) *systemTable {
	if name := s.spelledName(table); name.Database == systemDatabase {
		return findSystemTable(name.Table)
	}
	return nil
}

// refuseSystemChange keeps a change to one of our system tables from the home
// server, which has no such table, or else another one of that name.
func (s *session) refuseSystemChange(parsed translate.Statement, verb string) error {
	var names []translate.TableName
	switch st := parsed.(type) {
	case *translate.InsertInto:
		names = append(names, st.Name)
	case *translate.ChangeRows:
		names = append(names, st.Name)
	case *translate.AlterTable:
		names = append(names, st.Name)
	case *translate.DropTables:
		names = st.Names
	case *translate.RenameTables:
		for _, pair := range st.Pairs {
			names = append(names, pair.From, pair.To)
		}
	}
	for _, name := range names {
		if table := s.systemTableNamed(name); table != nil {
			return cherr.Errorf(cherr.NotImplemented,
				"%s is not supported by system.%s, which is clickrunner's table and read-only", verb, table.name)
		}
	}
	return nil
}

// inspectOperation answers SHOW CREATE and SHOW COLUMNS. DESCRIBE is left to
// the home server, like any other read of the table.
func (t *systemTable) inspectOperation(inspection translate.Inspection) operation {
	var rows [][]pgtypes.Value
	headings := showColumnsHeadings()
	switch inspection {
	case translate.ShowCreate:
		headings, rows = []string{"statement"}, append(rows, result.Texts(t.showCreate()))
	case translate.ShowColumns:
		for _, column := range t.columns {
			rows = append(rows, showColumnsRow(column.Name, column.Type, ""))
		}
	default:
		return nil
	}
	return textListing("SHOW", headings, func(context.Context) ([][]pgtypes.Value, error) { return rows, nil })
}

func (t *systemTable) showCreate() string {
	declarations := make([]string, len(t.columns))
	for i, column := range t.columns {
		declarations[i] = "    `" + column.Name + "` " + column.Type
		if column.Comment != "" {
			declarations[i] += " COMMENT " + sqllex.QuoteString(column.Comment)
		}
	}
	return "CREATE TABLE system." + t.name + "\n(\n" +
		strings.Join(declarations, ",\n") + "\n)\nENGINE = " + systemEngine
}
