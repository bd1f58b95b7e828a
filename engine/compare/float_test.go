package compare_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// table is a made-up result: a key, and floats that every run rounds anew.
type table struct {
	floatType    string
	rows, floats int
	keys         int // how many different keys there are
	noise        float64
	changedRow   int
	change       float64
}

func (tb table) side(random *rand.Rand) source {
	return func(each func(*chblock.Block) error) error {
		defs := []chblock.Def{{Name: "k", Type: "UInt64"}}
		for i := range tb.floats {
			defs = append(defs, chblock.Def{Name: fmt.Sprint("f", i), Type: tb.floatType})
		}
		block, err := chblock.New(defs...)
		for i, offset := 0, random.IntN(tb.rows); i < tb.rows && err == nil; i++ {
			row := (i + offset) % tb.rows
			block.Columns[0].AppendInt(int64(row % tb.keys))
			for j, column := range block.Columns[1:] {
				// Round numbers and powers of two, where any rounding scheme has its edges.
				value := math.Ldexp(float64(1+row/(j+1)), row%7-3) * (1 + tb.noise*(2*random.Float64()-1))
				if row == tb.changedRow && j == 0 {
					value *= 1 + tb.change
				}
				column.AppendFloat(value)
			}
			if block.Rows() == 1000 || i == tb.rows-1 {
				err = each(block)
				block.Reset()
			}
		}
		return err
	}
}

// source makes up an answer.
type source func(each func(*chblock.Block) error) error

func (s source) server() compare.Server {
	return compare.Server{Side: func(
		_ context.Context, _ chconn.Query, each func(*chblock.Block) error,
	) (compare.Cost, error) {
		return compare.Cost{}, s(each)
	}}
}

func run(baseline, target source) compare.Outcome {
	return compare.Run(context.Background(), compare.Pair{
		Baseline: baseline.server(), Target: target.server(), Text: "SELECT",
	})
}

func TestNoiseIsSameAndOneChangedFloatIsFound(t *testing.T) {
	t.Parallel()
	for seed := range uint64(48) {
		random := rand.New(rand.NewPCG(seed, 7))
		tb := table{floatType: "Float64", rows: []int{1, 100, 101, 8000}[seed%4], floats: 1 + random.IntN(3)}
		tb.keys = []int{1, 7, tb.rows}[random.IntN(3)]
		tolerance := 1e-9
		if random.IntN(2) == 0 {
			tb.floatType, tolerance = "Float32", 1e-5
		}
		tb.noise = tolerance * []float64{0, 0.01, 0.45}[random.IntN(3)]
		if out := run(tb.side(random), tb.side(random)); out.Verdict != compare.Same {
			t.Errorf("seed %d, %+v: %s %s", seed, tb, out.Verdict, out.Detail())
		}

		changed := tb
		changed.changedRow, changed.change = random.IntN(min(tb.rows, 500)),
			tolerance*[]float64{20, 12345}[random.IntN(2)]
		out := run(tb.side(random), changed.side(random))
		if out.Verdict != compare.Different || len(out.Sample.Baseline.Rows) != 1 || len(out.Sample.Target.Rows) != 1 ||
			out.Sample.Target.Rows[0][0] != fmt.Sprint(changed.changedRow%tb.keys) {
			t.Errorf("seed %d, %+v: %s %s", seed, changed, out.Verdict, out.Detail())
		}
	}
}

func TestMemoryDoesNotGrowWithTheResult(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	tb := table{floatType: "Float64", rows: 300_000, floats: 1, keys: 300_000}
	changed := tb
	changed.changedRow, changed.change = 123_456, 1e-7
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	out := run(tb.side(random), changed.side(random))
	runtime.ReadMemStats(&after)
	if !strings.Contains(out.Detail(), "target: 123456 | ") {
		t.Errorf("%s %s", out.Verdict, out.Detail())
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 8<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

// Equal rows share a bucket, which then holds more than a rerun would keep.
func TestOneRowIsSampledFromBucketsTooLargeToKeep(t *testing.T) {
	t.Parallel()
	side := func(odd int) source {
		return func(each func(*chblock.Block) error) error {
			block, err := chblock.New(chblock.Def{Name: "s", Type: "String"})
			for row := range 40_000 {
				block.Columns[0].AppendString(fmt.Sprint(row == odd))
			}
			return errors.Join(err, each(block))
		}
	}
	if out := run(side(-1), side(20_000)); out.Detail() != "the rows differ\nbaseline: 'false'\ntarget: 'true'" {
		t.Errorf("%s %s", out.Verdict, out.Detail())
	}
}

func TestOrderOfSidesAndABaselineThatIsDown(t *testing.T) {
	var calls string
	side := func(name string, err error) source {
		return func(func(*chblock.Block) error) error {
			calls += name
			return err
		}
	}
	for _, targetFirst := range []bool{false, true} {
		pair := compare.Pair{
			Baseline: side("b", errors.New("no route")).server(), Target: side("t", nil).server(),
			Text: "SELECT", TargetFirst: targetFirst,
		}
		if out := compare.Run(t.Context(), pair); out.Verdict != compare.Skipped || out.Reason != compare.NoBaseline {
			t.Errorf("%s %s", out.Verdict, out.Detail())
		}
	}
	if calls != "bttb" {
		t.Errorf("calls = %s", calls)
	}
}

func BenchmarkLargeResult(b *testing.B) {
	tb := table{floatType: "Float64", rows: 1_000_000, floats: 2, keys: 1000, noise: 1e-15}
	side := tb.side(rand.New(rand.NewPCG(1, 1)))
	for b.Loop() {
		run(side, side)
	}
	b.ReportMetric(float64(2*tb.rows*b.N)/b.Elapsed().Seconds(), "rows/s")
}
