package forward

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// maxCarriedBytes bounds the rows of temporary tables in one mutation.
const maxCarriedBytes = 32 << 20

// carryTemporary writes the rows of the temporary tables that a mutation reads into its text.
// A mutation runs outside the session, where it would look for them for ever.
func (f *Forwarder) carryTemporary(ctx context.Context, query *chconn.Query) error {
	if len(f.temporary.names) == 0 ||
		!slices.Contains([]string{"ALTER", "DELETE", "UPDATE"}, sqlkind.Verb(query.Text, sqllex.ClickHouse)) {
		return nil
	}
	tokens, err := sqllex.Tokens(query.Text, sqllex.ClickHouse)
	if err != nil {
		return err
	}
	var edits scan.Edits
	room := maxCarriedBytes
	for _, table := range scan.Reads(query.Text, sqllex.ClickHouse) {
		if table.Database != "" || !f.HasTemporary(table.Table) || table.Role == scan.Source && !table.Nested {
			continue
		}
		rows, err := f.rowsAsText(ctx, table, tokens, &room)
		if err != nil {
			return err
		}
		at, _ := tokens.Index(table.Start)
		switch next := tokens.At(at + 1); {
		case table.Role == scan.Set:
			rows = "(SELECT * FROM " + rows + ")"
		case !next.IsName() || scan.StartsClause(tokens, at+1) ||
			next.IsAny("JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "ALL", "ANY", "ON", "USING"):
			rows += " AS " + table.Text
		}
		edits.Replace(table.Start, table.End(), rows)
	}
	if edits != nil {
		query.Text = edits.Apply(query.Text)
		query.Settings = append(query.Settings, chconn.Setting{Name: "max_query_size", Value: "0", Optional: true})
	}
	return nil
}

// rowsAsText returns a table function that has a table's rows, with the columns that tokens may use.
func (f *Forwarder) rowsAsText(
	ctx context.Context, reference scan.Reference, tokens sqllex.List, room *int,
) (string, error) {
	tables := environment{Forwarder: f, ctx: ctx}
	table, err := tables.Table("", reference.Table)
	if table == nil {
		return reference.Text, err
	}
	var names, structure []string
	for i, column := range table.Columns {
		isUsed := func(token sqllex.Token) bool {
			return token.Is("*") || token.IsName() && token.Value() == column.Name
		}
		if i == 0 || reference.Role == scan.Set || slices.ContainsFunc(tokens, isUsed) {
			names = append(names, column.Name)
			structure = append(structure, sqllex.QuoteName(column.Name)+" "+column.Type)
		}
	}
	var data []byte
	err = tables.ask("SELECT formatRow('RowBinary', "+sqllex.QuoteNames(names)+") FROM "+table.Qualified(),
		func(block *chblock.Block) error {
			for row := range block.Rows() {
				data = append(data, block.Columns[0].Bytes(row)...)
			}
			if len(data) > *room {
				return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
					"an UPDATE or a DELETE can read at most %d MiB from temporary tables", maxCarriedBytes>>20).
					WithHint("Put the rows in an ordinary table.")
			}
			return nil
		})
	*room -= len(data)
	return inlineRows(structure, data), err
}
