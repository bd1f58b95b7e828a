package catalog

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

func statements(t testing.TB, file string) []string {
	data, err := os.ReadFile("testdata/" + file + ".sql")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(data), ";\n"), ";\n")
}

// bareSession has no server behind it.
type bareSession struct{ Session }

func (bareSession) Identity() Identity {
	return Identity{Zone: time.UTC, TransactionStart: time.Now()}
}
func (bareSession) MemoryTable(schema.Name) *MemoryTable { return nil }

// FuzzQuery swaps tokens between queries, which leaves far more of them valid
// than changing bytes does. Each must end in rows or in an error with a SQLSTATE,
// within a cap on its time and its memory.
func FuzzQuery(f *testing.F) {
	var queries [][]sqllex.Token
	for i, sql := range statements(f, "language") {
		tokens, _ := sqllex.Tokens(sql, sqllex.Standard)
		queries = append(queries, tokens)
		f.Add(uint8(i), []byte{})
		f.Add(uint8(i), []byte{byte(i * 7), 1, byte(i + 3), byte(i * 5), 2})
	}
	f.Fuzz(func(t *testing.T, query uint8, edits []byte) {
		tokens := queries[int(query)%len(queries)]
		for ; len(edits) >= 5; edits = edits[5:] {
			donor := queries[int(edits[2])%len(queries)]
			at, from := int(edits[0])%(len(tokens)+1), int(edits[3])%len(donor)
			// Some edits repeat what they put in, to find what grows faster than its text.
			copies := max(int(edits[4])-240, 0)*100 + 1
			tokens = slices.Concat(tokens[:at],
				slices.Repeat(donor[from:min(from+int(edits[4]%12), len(donor))], copies),
				tokens[min(at+int(edits[1]%8), len(tokens)):])
		}
		sql := strings.Join(each(tokens, func(token sqllex.Token) []string { return []string{token.Text} }), " ")
		if err := runBare(t, sql); err != nil &&
			sqlstate.Of(err).Code == sqlstate.InternalError && !errors.Is(err, io.EOF) {
			t.Errorf("%s: %v", sql, err)
		}
	})
}

// checkAllocations returns a check that little has been allocated since. The bound leaves room for garbage,
// and for the tables that the first query builds.
func checkAllocations(t *testing.T, sql string) func() {
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before := allocated()
	return func() {
		if size := allocated() - before; size > 512<<20 {
			t.Errorf("%s: %d MB were allocated", sql, size>>20)
		}
	}
}

func runBare(t *testing.T, sql string) error {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	pool := quota.NewPool(32 << 20)
	work := pool.Claim("")
	ctx = quota.With(ctx, &work)
	defer checkAllocations(t, sql)()
	defer func() {
		work.Release()
		if left := pool.Used(); left != 0 {
			t.Errorf("%s: %d bytes were not given back", sql, left)
		}
	}()
	query, err := Parse(ctx, bareSession{}, sql, sqllex.Standard)
	if query == nil {
		return err
	}
	plan, err := query.Plan(ctx, nil)
	if err != nil {
		return err
	}
	rows, err := plan.Execute(ctx, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	_, _, err = rows.Append(ctx, nil, make([]pgtypes.Format, len(plan.Fields)), 0)
	return err
}
