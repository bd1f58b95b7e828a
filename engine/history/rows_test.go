package history

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// rowsOf splits a batch down to single rows.
func rowsOf(batch Batch) []Batch {
	halves := batch.halves()
	if halves == nil {
		return []Batch{batch}
	}
	return slices.Concat(rowsOf(halves[0]), rowsOf(halves[1]))
}

func TestABatchSplitsIntoItsRows(t *testing.T) {
	record := rapid.Custom(func(t *rapid.T) *Record {
		text := func() string { return rapid.StringN(0, 200, -1).Draw(t, "text") }
		r := &Record{
			RunnerID: rapid.Uint64().Draw(t, "runner"), Query: text(), Name: text(), Exception: text(),
			DependsOn:    rapid.SliceOfN(rapid.String(), 0, 3).Draw(t, "names"),
			Dependencies: rapid.SliceOfN(rapid.Uint64(), 0, 3).Draw(t, "ids"),
		}
		if rapid.Bool().Draw(t, "started") {
			r.Started, r.Settings = time.Unix(1, 0), []chconn.Setting{{Name: text(), Value: text()}}
		}
		return r
	})
	rapid.Check(t, func(t *rapid.T) {
		records, batch := rapid.SliceOfN(record, 1, 9).Draw(t, "records"), Batch{Token: "t", Version: RowsVersion}
		for _, r := range records {
			batch.Rows = r.Append(batch.Rows)
		}
		rows, tokens := rowsOf(batch), map[string]bool{}
		if len(rows) != len(records) {
			t.Fatalf("%d records became %d rows", len(records), len(rows))
		}
		for i, row := range rows {
			if !bytes.Equal(row.Rows, records[i].Append(nil)) ||
				row.runnerID() != records[i].RunnerID || tokens[row.Token] {
				t.Fatalf("row %d, %s, is not its record", i, row.Token)
			}
			tokens[row.Token] = true
		}
	})
}

func FuzzDamagedRowsAreNotLost(f *testing.F) {
	f.Add((&Record{Query: "q", DependsOn: []string{"a"}}).Append((&Record{}).Append(nil)))
	f.Fuzz(func(t *testing.T, rows []byte) {
		var joined []byte
		for _, row := range rowsOf(Batch{Version: RowsVersion, Rows: rows}) {
			row.runnerID()
			row.shortened()
			joined = append(joined, row.Rows...)
		}
		if !bytes.Equal(joined, rows) {
			t.Error("the parts are not the whole")
		}
	})
}
