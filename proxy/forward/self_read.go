package forward

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// carrySubqueries runs the subqueries of a mutation that reads its own table, and writes their rows into
// its text. ClickHouse would run them again for each part, and so see the parts that it has changed.
func (f *Forwarder) carrySubqueries(ctx context.Context, mutation *chconn.Query) error {
	tokens, err := sqllex.Tokens(mutation.Text, sqllex.ClickHouse)
	if err != nil {
		return err
	}
	partner, _ := scan.Pair(tokens)
	var edits scan.Edits
	room := maxCarriedBytes
	for i := 0; i < len(tokens); i++ {
		if !tokens[i].Is("(") || !tokens.At(i+1).IsAny("SELECT", "WITH") {
			continue
		}
		start, end := tokens[i].End(), tokens.At(partner[i]).Start
		subquery := *mutation
		subquery.Text, subquery.Purpose = mutation.Text[start:end], chconn.Internal
		rows, err := f.resultAsText(ctx, subquery, &room)
		if err != nil {
			return err
		}
		edits.Replace(start, end, "SELECT * FROM "+rows)
		i = partner[i]
	}
	mutation.Text = edits.Apply(mutation.Text)
	mutation.Settings = append(mutation.Settings, chconn.Setting{Name: "max_query_size", Value: "0", Optional: true})
	return nil
}

// resultAsText returns a table function that has a query's rows.
func (f *Forwarder) resultAsText(ctx context.Context, query chconn.Query, room *int) (string, error) {
	each := func(before, after string, visit func(*chblock.Block) error) error {
		wrapped := query
		wrapped.Text = before + query.Text + after
		stream, err := f.Stream(ctx, wrapped)
		if err != nil {
			return err
		}
		return stream.Each(ctx, visit)
	}
	var structure []string
	err := each("DESCRIBE (", ")", chblock.EachRow(func(columns []*chblock.Column, row int) {
		structure = append(structure, fmt.Sprintf("c%d %s", len(structure), columns[1].String(row)))
	}))
	if err != nil {
		return "", err
	}
	var data []byte
	err = each("SELECT formatRow('RowBinary', *) FROM (", ")", func(block *chblock.Block) error {
		for row := range block.Rows() {
			data = append(data, block.Columns[0].Bytes(row)...)
		}
		if len(data) <= *room {
			return nil
		}
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"the subqueries of an UPDATE or a DELETE that reads its own table can give at most %d MiB",
			maxCarriedBytes>>20).
			WithHint("Put their rows in another table first.")
	})
	*room -= len(data)
	return inlineRows(structure, data), err
}

// inlineRows returns a table function that has rows given in RowBinary.
func inlineRows(structure []string, data []byte) string {
	columns := sqllex.QuoteString(strings.Join(structure, ", "))
	if len(data) == 0 { // format() would have no columns
		return "null(" + columns + ")"
	}
	return "format(RowBinary, " + columns + ", base64Decode('" + base64.StdEncoding.EncodeToString(data) + "'))"
}
