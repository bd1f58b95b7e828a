package compare_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func startPool(t *testing.T) (*testnode.Node, *chconn.Pool) {
	node := testnode.Start(t, testnode.Options{})
	endpoint, err := chconn.ParseDSN(node.DSN())
	if err != nil {
		t.Fatal(err)
	}
	pool := chconn.NewPool(endpoint)
	t.Cleanup(pool.Close)
	return node, pool
}

func startNode(t *testing.T) (*testnode.Node, func(queries ...string) compare.Server) {
	node, pool := startPool(t)
	// The side runs its queries in turn, and then keeps to the last.
	return node, func(queries ...string) compare.Server {
		return compare.Server{Side: func(
			ctx context.Context, query chconn.Query, each func(*chblock.Block) error,
		) (compare.Cost, error) {
			query.Text, queries = queries[0], queries[min(1, len(queries)-1):]
			return compare.OnPool(pool, "")(ctx, query, each)
		}}
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	_, side := startNode(t)
	const many = " FROM numbers(50000)"
	for _, c := range []struct{ name, baseline, target, want string }{
		{"equal", "SELECT 1, 'a'", "", "same"},
		{"empty", "SELECT 1 WHERE 0", "", "same"},
		{"row order", "SELECT number FROM numbers(9)", "SELECT number FROM numbers(9) ORDER BY 1 DESC", "same"},
		{"row order and blocks", "SELECT toLowCardinality(toString(number % 999)) s" + many,
			"SELECT toLowCardinality(toString(number % 999)) s" + many + " ORDER BY 1 SETTINGS max_block_size = 777",
			"same"},
		{"rounding", "SELECT 0.1 + 0.2 x", "SELECT 0.3 x", "same"},
		{"rounding near zero", "SELECT 0.1 + 0.2 - 0.3 x", "SELECT -0. x", "same"},
		{
			"nested rounding", "SELECT map('k', [(1, 0.1 + 0.2)]) x, (0.1 + 0.2)::Dynamic d",
			"SELECT map('k', [(1, 0.3)]) x, 0.3::Float64::Dynamic d", "same",
		},
		{"rounding in JSON", `SELECT '{"a":0.30000000000000004}'::JSON j`, `SELECT '{"a":0.3}'::JSON j`, "same"},
		{"not a number", "SELECT nan x, inf y", "SELECT -nan x, inf y", "same"},
		{"infinities", "SELECT inf x", "SELECT -inf x", "different: the rows differ\nbaseline: inf\ntarget: -inf"},
		{
			"a float", "SELECT 1000.0 x", "SELECT 1000.00001 x",
			"different: the rows differ\nbaseline: 1000\ntarget: 1000.00001",
		},
		{
			"a huge float", "SELECT 1e308 x", "SELECT 1.1e308 x",
			"different: the rows differ\nbaseline: 1e+308\ntarget: 1.1e+308",
		},
		{"swapped values", "SELECT arrayJoin([(1, 1.5), (2, 2.5)]) x", "SELECT arrayJoin([(1, 2.5), (2, 1.5)]) x",
			"different: the rows differ\nbaseline: (1,1.5)\nbaseline: (2,2.5)\ntarget: (1,2.5)\ntarget: (2,1.5)"},
		{
			"column borders", "SELECT 'ab' x, 'c' y", "SELECT 'a' x, 'bc' y",
			"different: the rows differ\nbaseline: 'ab' | 'c'\ntarget: 'a' | 'bc'",
		},
		{
			"NULL", "SELECT toNullable('') x", "SELECT NULL::Nullable(String) x",
			"different: the rows differ\nbaseline: ''\ntarget: NULL",
		},
		{
			"repeats", "SELECT arrayJoin([1, 1, 2]) x", "SELECT arrayJoin([2, 1, 2]) x",
			"different: the rows differ\nbaseline: 1\ntarget: 2",
		},
		{"counterparts", "SELECT number k, 'a' v FROM numbers(2)",
			"SELECT number k, 'b' v FROM numbers(2) ORDER BY k DESC",
			"different: the rows differ\nbaseline: 0 | 'a'\nbaseline: 1 | 'a'\ntarget: 0 | 'b'\ntarget: 1 | 'b'"},
		{"one row among many", "SELECT number k, 'a' v" + many, "SELECT number k, if(k = 43210, 'b', 'a') v" + many,
			"different: the rows differ\nbaseline: 43210 | 'a'\ntarget: 43210 | 'b'"},
		{"a row among many equal ones", "SELECT 1 x" + many, "SELECT 1 x FROM numbers(50001)",
			"different: the number of rows went from 50000 to 50001\ntarget: 1"},
		{"a row past the kept ones", "SELECT number FROM numbers(100)", "SELECT number FROM numbers(101)",
			"different: the number of rows went from 100 to 101\ntarget: 100"},
		{
			"type", "SELECT 1::UInt8 x", "SELECT 1::Int64 x",
			"different: the type of column x changed from UInt8 to Int64\nbaseline: 1\ntarget: 1",
		},
		{
			"type without rows", "SELECT 1 x WHERE 0", "SELECT '' x WHERE 0",
			"different: the type of column x changed from UInt8 to String",
		},
		{"name", "SELECT 1 x", "SELECT 1 y", "renamed: column x is now named y"},
		{"name and value", "SELECT 1 x", "SELECT 2 y", "different: the rows differ\nbaseline: 1\ntarget: 2"},
		{
			"swapped names", "SELECT 1 x, 2 y", "SELECT 1 y, 2 x",
			"different: column x moved from place 1 to 2\nbaseline: 1 | 2\ntarget: 1 | 2",
		},
		{
			"new names each run", "SELECT 1 a;SELECT 1 b", "SELECT 7 c",
			"different: the rows differ\nbaseline: 1\ntarget: 7",
		},
		{
			"columns", "SELECT 1 x", "SELECT 1 x, 2",
			"different: the number of columns went from 1 to 2\nbaseline: 1\ntarget: 1 | 2",
		},
		{"random", "SELECT rand64()", "", "unstable: the baseline disagrees with itself"},
		{"many random floats", "SELECT randCanonical()" + many, "", "unstable: the baseline disagrees with itself"},
		{"clock", "SELECT now64(9)", "", "unstable: the baseline disagrees with itself"},
		{"baseline fails later", "SELECT 1 x;SELECT nope()", "SELECT 2 x", "unstable: the baseline failed when rerun"},
		{
			"a tick", "SELECT 2 x", "SELECT 1 x;SELECT 2 x",
			"unstable: the difference went away when rerun\nbaseline: 2\ntarget: 1",
		},
		{"target wanders", "SELECT 1 x", "SELECT 2 x;SELECT 3 x", "different: the rows differ\nbaseline: 1\ntarget: 3"},
		{"new error", "SELECT 1", "SELECT nope()", "error_new"},
		{
			"late error", "SELECT 0 x" + many,
			"SELECT throwIf(number = 49999) x" + many + " SETTINGS max_block_size = 1000", "error_new",
		},
		{"error gone", "SELECT nope()", "SELECT 1", "error_gone"},
		{"error changed", "SELECT nope()", "SELECT * FROM nowhere", "error_changed"},
		{"same error", "SELECT nope()", "SELECT other()", "error_same"},
		{
			"aggregate states", "SELECT sumState(1)", "",
			"skipped: the result holds aggregate states, which only ClickHouse can read",
		},
		{"aggregate states, then an error", "SELECT sumState(1)", "SELECT nope()", "error_new"},
		{"wide spaces", "\ufeffSELECT\u00a0number\u2003FROM\u3000numbers(1)", "", "same"},
		{
			"a write with wide spaces", "WITH 1 AS x INSERT\u00a0INTO FUNCTION null('x UInt8') SELECT x",
			"", "skipped: not a read",
		},
		{"write", "INSERT INTO FUNCTION null('x UInt8') SELECT 1", "", "skipped: not a read"},
	} {
		if c.target == "" {
			c.target = c.baseline
		}
		out := compare.Run(t.Context(), compare.Pair{
			Baseline: side(strings.Split(c.baseline, ";")...),
			Target:   side(strings.Split(c.target, ";")...), Text: strings.Split(c.baseline, ";")[0],
		})
		if got := strings.TrimSuffix(fmt.Sprint(out.Verdict, ": ", out.Detail()), ": "); got != c.want {
			t.Errorf("%s:\n%s\nwant\n%s\n%v, %v", c.name, got, c.want, out.Baseline.Err, out.Target.Err)
		}
	}
}

func TestSamplesSpellValuesAsClickHouseDoes(t *testing.T) {
	t.Parallel()
	node, side := startNode(t)
	values := `SELECT toUInt64(-1), -5, toInt128(-3), toUInt256(7), toDecimal64(-1.25, 3), 0.1::Float32,
		123456789.5, true,
		toDate('2024-02-29'), toDateTime64('2024-02-29 01:02:03.456', 3, 'UTC'),
		toUUID('00112233-4455-6677-8899-aabbccddeeff'),
		toIPv4('1.2.3.4'), toIPv6('2001:db8::1'), ['it''s', 'é\n', NULL], map('a', (1, 'x'::Enum('x' = 1)))`
	out := compare.Run(t.Context(), compare.Pair{
		Baseline: side(values), Target: side(values + " WHERE 0"), Text: values,
	})
	if got, want := strings.Join(out.Sample.Baseline.Rows[0], "\t"), node.Query(t, values); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	long := "SELECT repeat('é', 5000) || "
	out = compare.Run(t.Context(), compare.Pair{
		Baseline: side(long + "'a' x"), Target: side(long + "'b' x"), Text: long,
	})
	if a, b := out.Sample.Baseline.Rows[0][0], out.Sample.Target.Rows[0][0]; a == b || len(a) > 220 {
		t.Errorf("long values are shown as %s and %s", a, b)
	}
}
