package typemap

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Whatever the limits and formats asked for, and wherever a value fails, each
// row before it comes once and in order.
func TestRowsEncodedAheadKeepTheirOrder(t *testing.T) {
	const count = 20_000
	fields := []pgtypes.Field{pgtypes.NewField("n", pgtypes.Int4), pgtypes.NewField("pad", pgtypes.Text)}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		failing := random.IntN(2 * count) // half of the time, none
		block, err := chblock.New(chblock.Def{Name: "n", Type: "Int64"}, chblock.Def{Name: "pad", Type: "String"})
		if err != nil {
			t.Fatal(err)
		}
		for row := range count {
			number := int64(row)
			if row == failing {
				number = 1 << 40
			}
			block.Columns[0].AppendInt(number)
			block.Columns[1].AppendString(strings.Repeat("x", 40+row/3000%2*400))
		}
		rows, seen := NewRows(&repeated{block, 2}, fields, time.UTC), 0
		formats := make([]pgtypes.Format, 2)
		for err == nil {
			limit := 0
			if random.IntN(10) == 0 {
				limit, formats[0] = random.IntN(2)*7, pgtypes.Format(random.IntN(2))
			}
			var buf []byte
			var added int
			buf, added, err = rows.Append(t.Context(), nil, formats, limit)
			for ; len(buf) > 0; added, seen, buf = added-1, seen+1, buf[1+binary.BigEndian.Uint32(buf[1:]):] {
				value := buf[11:][:binary.BigEndian.Uint32(buf[7:])]
				got, _ := strconv.Atoi(string(value))
				if formats[0] == pgtypes.BinaryFormat {
					got = int(binary.BigEndian.Uint32(value))
				}
				if got != seen%count {
					t.Fatalf("seed %d: row %d came in place of %d", seed, got, seen%count)
				}
			}
			if added != 0 {
				t.Fatalf("seed %d: the count is off by %d", seed, added)
			}
		}
		rows.Close()
		ended := err == io.EOF && seen == 2*count //nolint:errorlint // only the end itself
		failed := sqlstate.Of(err).Code == sqlstate.NumericValueOutOfRange && seen == failing
		if failing < count && !failed || failing >= count && !ended {
			t.Errorf("seed %d: %v after %d rows, with row %d too large", seed, err, seen, failing)
		}
	}
}
