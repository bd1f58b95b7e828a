package history

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Origin is where a job comes from.
type Origin struct {
	JobID    uint64 `ch:"job_id"`
	RunnerID uint64 `ch:"runner_id"`
	// Root is the id that it first had.
	Root uint64 `ch:"root"`
	// OnAllShards says that it has run on each shard.
	OnAllShards bool `ch:"on_all_shards"`
}

// Origins finds the jobs that have a row, in no order.
func (r Reader) Origins(ctx context.Context, ids ...uint64) ([]Origin, error) {
	return readAll[Origin](ctx, r, `SELECT job_id, runner_id, %s AS root,
		toBool(max(original_shard) != 0) AS on_all_shards
		FROM %s WHERE job_id IN (%s) GROUP BY job_id, runner_id, root`, rootID, r.Rows, idList(ids))
}

// OutcomesOf returns how some of the runner's jobs have ended, by any id that they have had.
func (v *View) OutcomesOf(ctx context.Context, ids []uint64) (map[uint64][]Outcome, error) {
	const maxOutcomes = 10_000
	origins, err := v.Origins(ctx, ids...)
	if len(origins) == 0 {
		return nil, err
	}
	var roots []uint64
	for _, origin := range origins {
		roots = append(roots, origin.Root)
	}
	theirs := View{Reader: v.Reader, Scope: v.Scope, Jobs: Span{slices.Min(roots), slices.Max(roots)}}
	outcomes, err := theirs.Outcomes(ctx, Filter{IDs: roots}, 0, maxOutcomes)
	byID := map[uint64][]Outcome{}
	for _, origin := range origins {
		for _, outcome := range outcomes {
			if outcome.JobID == origin.Root {
				byID[origin.JobID] = append(byID[origin.JobID], outcome)
			}
		}
	}
	return byID, err
}

// Attempt is a row of history.
type Attempt struct {
	Inserted
	RunnerDatabase string   `ch:"runner_database"`
	Runner         string   `ch:"runner"`
	User           string   `ch:"user"`
	RunAs          string   `ch:"run_as"`
	Dependencies   []uint64 `ch:"dependencies"`

	Number      uint32     `ch:"attempt"`
	Shard       uint32     `ch:"shard"`
	Replica     string     `ch:"replica"`
	QueryID     string     `ch:"query_id"`
	Status      string     `ch:"status"`
	Effect      string     `ch:"effect"`
	Error       string     `ch:"exception"`
	CanceledBy  string     `ch:"canceled_by"`
	ResolvedBy  string     `ch:"resolved_by"`
	Started     *time.Time `ch:"start_time"`
	Finished    time.Time  `ch:"finish_time"`
	Millis      float64    `ch:"duration_ms"`
	ReadRows    uint64     `ch:"read_rows"`
	ReadBytes   uint64     `ch:"read_bytes"`
	WrittenRows uint64     `ch:"written_rows"`

	Verdict       string `ch:"verdict"`
	VerdictDetail string `ch:"verdict_detail"`
	BaselineError string `ch:"baseline_exception"`
}

// Attempts lists those of the view's jobs and their retries, newest first. Only the first has its
// query and cleanup, since a job's are all the same and can be long.
func (v *View) Attempts(ctx context.Context, limit int) (attempts []Attempt, _ error) {
	text := fmt.Sprintf(
		`SELECT job_id, query, cleanup, database, name, depends_on, original_time, schedule_time,
		run_at, requested_shard, CAST(mapKeys(settings) AS Array(String)) AS setting_names,
		mapValues(settings) AS setting_values, runner_database, runner, user, run_as, dependencies, attempt, shard,
		replica, query_id, status, effect, exception, canceled_by, resolved_by, start_time, finish_time, duration_ms,
		read_rows, read_bytes, written_rows, verdict, verdict_detail, baseline_exception
		FROM %s WHERE %s ORDER BY job_id DESC, attempt DESC, shard, replica LIMIT %d`, v.Rows, v.within(), limit)
	err := readEach(ctx, v.Reader, text, func(a Attempt) error {
		if len(attempts) > 0 {
			a.Query, a.Cleanup = "", ""
		}
		attempts = append(attempts, a)
		return nil
	})
	return attempts, err
}

// Unsuccessful returns the ids of the rows that are not OK and have a value in a column, which must be ours to name.
func (v *View) Unsuccessful(ctx context.Context, column string, value uint64) (map[uint64]bool, error) {
	type row struct {
		JobID uint64 `ch:"job_id"`
	}
	text := fmt.Sprintf("SELECT DISTINCT job_id FROM %s WHERE runner_id = %d AND status != 'OK' AND %s = %d",
		v.Rows, v.Scope.RunnerID, column, value)
	ids := map[uint64]bool{}
	return ids, readEach(ctx, v.Reader, text, func(r row) error {
		ids[r.JobID] = true
		return nil
	})
}

// Comparison is the last outcome of a job of a runner with compare_with.
type Comparison struct {
	Query    string    `ch:"short_query"`
	Database string    `ch:"database"`
	Status   string    `ch:"status"`
	Code     int32     `ch:"exception_code"`
	Error    string    `ch:"exception"`
	Verdict  string    `ch:"verdict"`
	Detail   string    `ch:"verdict_detail"`
	Finished time.Time `ch:"finish_time"`

	LagMillis         float64 `ch:"lag_ms"`
	Millis            float64 `ch:"duration_ms"`
	ReadBytes         uint64  `ch:"read_bytes"`
	BaselineMillis    float64 `ch:"baseline_duration_ms"`
	BaselineReadBytes uint64  `ch:"baseline_read_bytes"`
	BaselineError     string  `ch:"baseline_exception"`
}

// Comparisons visits those of the newest jobs, in the order in which they ended.
func (v *View) Comparisons(ctx context.Context, limit int, visit func(Comparison)) error {
	text := fmt.Sprintf(`SELECT * FROM (
		SELECT substring(query, 1, 8000) AS short_query, database, status, exception_code, exception, verdict,
			verdict_detail, finish_time, lag_ms, duration_ms, read_bytes, baseline_duration_ms, baseline_read_bytes,
			baseline_exception
		FROM %s WHERE %s AND is_final AND resolved_by = ''
		ORDER BY job_id DESC LIMIT 1 BY %s, original_shard, original_replica LIMIT %d) ORDER BY finish_time`,
		v.Rows, v.within(), rootID, limit)
	return readEach(ctx, v.Reader, text, func(c Comparison) error {
		visit(c)
		return nil
	})
}
