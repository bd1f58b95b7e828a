package history

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Scope is a runner whose history is read.
type Scope struct {
	RunnerID uint64
	// Shards is their number if each job runs on all of them, and otherwise 0.
	Shards int
	// AllReplicas says that each job runs on all replicas of its shards.
	AllReplicas bool
}

// Share is what history says of a job's work on one of its servers, through all
// its attempts and retries. Unless it runs on all shards or replicas, a job has one share.
type Share struct {
	RunnerID uint64 `ch:"runner_id"`
	// Root is the id that the job first had.
	Root            uint64 `ch:"root"`
	OriginalShard   uint32 `ch:"shard_slot"`
	OriginalReplica uint32 `ch:"original_replica"`
	RequestedShard  uint32 `ch:"own_shard"`
	// JobIDs are the ids that it has had. Earliest was User's, and Latest is the last with an outcome, or 0.
	JobIDs       []uint64 `ch:"ids"`
	Earliest     uint64   `ch:"earliest"`
	Latest       uint64   `ch:"latest"`
	User         string   `ch:"first_user"`
	Name         string   `ch:"job_name"`
	Dependencies []uint64 `ch:"needed"`

	// Done says that it has ended OK, or was resolved so.
	Done bool `ch:"done"`
	// These are of its last outcome.
	Status     string `ch:"outcome"`
	Attempt    uint32 `ch:"last_attempt"`
	CanceledBy string `ch:"canceler"`
	// InDoubt says that an attempt may have left an effect, and nobody has since said that none is left.
	InDoubt    bool `ch:"in_doubt"`
	HasCleanup bool `ch:"has_cleanup"`
	Masked     bool `ch:"has_secret"`
	// Skipped is a write that a comparing runner does not run.
	Skipped bool `ch:"skipped"`

	// These are of the last attempt that was sent, or else of the last that names a server.
	Shard    uint32    `ch:"last_shard"`
	Replica  string    `ch:"last_replica"`
	QueryID  string    `ch:"last_query_id"`
	Started  time.Time `ch:"last_start"`
	Answered bool      `ch:"answered"`
}

// Slot tells the share from its job's others.
func (s *Share) Slot() Slot { return NewSlot(int(s.OriginalShard), int(s.OriginalReplica)) }

// unresolved is the condition on a share that [Share.IsUnresolved] tests.
const unresolved = "latest > 0 AND NOT done AND (canceler = '' OR in_doubt)"

// IsUnresolved reports whether the work is missing, or may be, and nobody has called it off.
func (s *Share) IsUnresolved() bool {
	return s.Latest > 0 && !s.Done && (s.CanceledBy == "" || s.InDoubt)
}

// sharesQuery finds the shares of the jobs that have at some time not ended OK. A row of
// an older release that names no shard, because the cluster was gone, stands for all of them.
// more is further columns, each after a comma.
func sharesQuery(source string, scopes []Scope, more string) string {
	var ids, counts []string
	for _, scope := range scopes {
		ids = append(ids, fmt.Sprint(scope.RunnerID))
		counts = append(counts, fmt.Sprint(scope.Shards))
	}
	return fmt.Sprintf(`WITH (job_id, attempt) AS turn, (query_id != '', replica != '', turn) AS located,
		transform(runner_id, CAST([%[2]s] AS Array(UInt64)), CAST([%[3]s] AS Array(UInt32)), 0) AS shards
	SELECT runner_id, if(retry_of = 0, job_id, retry_of) AS root,
		toUInt32(arrayJoin(multiIf(
			shards = 0, [0], original_shard = 0, range(1, shards + 1), [original_shard]))) AS shard_slot,
		original_replica, max(requested_shard) AS own_shard,
		groupUniqArray(job_id) AS ids, min(job_id) AS earliest, maxIf(job_id, is_final) AS latest,
		argMin(toString(user), turn) AS first_user, any(name) AS job_name, groupUniqArrayArray(dependencies) AS needed,
		toBool(max(status = 'OK')) AS done, argMaxIf(toString(status), turn, is_final) AS outcome,
		argMaxIf(attempt, turn, is_final) AS last_attempt, argMaxIf(toString(canceled_by), turn, is_final) AS canceler,
		toBool(maxIf(turn, effect = 'possible') > maxIf(turn, effect = 'none' AND resolved_by != '')) AS in_doubt,
		toBool(argMax(cleanup != '', turn)) AS has_cleanup, toBool(max(is_masked)) AS has_secret,
		toBool(max(verdict = 'skipped' AND query_id = '')) AS skipped,
		argMax(shard, located) AS last_shard, argMax(toString(replica), located) AS last_replica,
		argMax(query_id, located) AS last_query_id, argMax(ifNull(start_time, finish_time), located) AS last_start,
		toBool(argMax(status = 'FAILED', located)) AS answered%[4]s
	FROM %[1]s WHERE runner_id IN (%[2]s) AND root IN (
		SELECT if(retry_of = 0, job_id, retry_of) FROM %[1]s WHERE runner_id IN (%[2]s) AND status != 'OK' AND is_final)
	GROUP BY runner_id, root, shard_slot, original_replica`,
		source, strings.Join(ids, ", "), strings.Join(counts, ", "), more)
}

// read flushes, and then runs the query that text returns, which may depend on what the flush found.
func read[Row any](ctx context.Context, w *Writer, text func() string, visit func(Row) error) error {
	if err := w.Flush(ctx); err != nil {
		return err
	}
	return selectWhole(ctx, w.Locator, text(), visit)
}

// checkScopes fails if the table cannot tell a job's replicas apart, since an OK on one would then stand for all.
func (w *Writer) checkScopes(ctx context.Context, scopes ...Scope) error {
	if !slices.ContainsFunc(scopes, func(scope Scope) bool { return scope.AllReplicas }) {
		return nil
	}
	if err := w.Flush(ctx); err != nil {
		return err
	}
	return w.RequireColumns()
}

// Shares visits the shares of a runner's jobs that have at some time not ended OK: by root, then in a rollout's order.
func (w *Writer) Shares(ctx context.Context, scope Scope, visit func(Share)) error {
	if err := w.flushFor(ctx, scope.RunnerID); err != nil {
		return err
	}
	if err := w.checkScopes(ctx, scope); err != nil {
		return err
	}
	text := func() string {
		return sharesQuery(w.Source(""), []Scope{scope}, "") + " ORDER BY root, shard_slot, original_replica"
	}
	return read(ctx, w, text, func(share Share) error {
		visit(share)
		return nil
	})
}

// CountUnresolved returns the number of unresolved jobs of each runner that has any.
func (w *Writer) CountUnresolved(ctx context.Context, scopes []Scope) (map[uint64]int64, error) {
	type row struct {
		RunnerID uint64 `ch:"runner_id"`
		Jobs     uint64 `ch:"jobs"`
	}
	if err := w.checkScopes(ctx, scopes...); err != nil {
		return nil, err
	}
	text := func() string {
		return "SELECT runner_id, uniqExact(root) AS jobs FROM (" +
			sharesQuery(w.Source(""), scopes, "") + ") WHERE " + unresolved +
			" GROUP BY runner_id"
	}
	counts := map[uint64]int64{}
	return counts, read(ctx, w, text, func(r row) error {
		counts[r.RunnerID] = int64(r.Jobs)
		return nil
	})
}

// RunnerOf finds the runner of any job from first to last that has a row, and reports whether it found one.
func (w *Writer) RunnerOf(ctx context.Context, first, last uint64) (runnerID uint64, found bool, err error) {
	type row struct {
		RunnerID uint64 `ch:"runner_id"`
	}
	text := func() string {
		return fmt.Sprintf("SELECT runner_id FROM %s WHERE job_id BETWEEN %d AND %d LIMIT 1",
			w.table.SQL(), first, last)
	}
	err = read(ctx, w, text, func(r row) error {
		runnerID, found = r.RunnerID, true
		return nil
	})
	return runnerID, found, err
}

// Inserted is a job as it was inserted, with its secrets masked.
type Inserted struct {
	JobID          uint64     `ch:"job_id"`
	Query          string     `ch:"query"`
	Cleanup        string     `ch:"cleanup"`
	Database       string     `ch:"database"`
	SettingNames   []string   `ch:"setting_names"`
	SettingValues  []string   `ch:"setting_values"`
	Name           string     `ch:"name"`
	DependsOn      []string   `ch:"depends_on"`
	OriginalTime   *time.Time `ch:"original_time"`
	Scheduled      time.Time  `ch:"schedule_time"`
	RunAt          *time.Time `ch:"run_at"`
	RequestedShard uint32     `ch:"requested_shard"`
}

// Settings pairs the names with their values.
func (i *Inserted) Settings() (settings []chconn.Setting) {
	for n, name := range i.SettingNames {
		settings = append(settings, chconn.Setting{Name: name, Value: i.SettingValues[n]})
	}
	return settings
}

// EventTime is zero if the job had none.
func (i *Inserted) EventTime() time.Time { return orZero(i.OriginalTime) }

// NotBefore is zero if the job had no run_at.
func (i *Inserted) NotBefore() time.Time { return orZero(i.RunAt) }

func orZero(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}

// Jobs visits, once each and in order, a runner's jobs with ids in a range that have not ended OK everywhere.
func (w *Writer) Jobs(ctx context.Context, runnerID, first, last uint64, visit func(Inserted) error) error {
	return read(ctx, w, func() string {
		return fmt.Sprintf(`SELECT job_id, query, cleanup, database, name, depends_on, original_time, schedule_time,
			run_at, requested_shard,
			CAST(mapKeys(settings) AS Array(String)) AS setting_names, mapValues(settings) AS setting_values
		FROM %s WHERE runner_id = %d AND job_id BETWEEN %d AND %d AND status != 'OK' ORDER BY job_id LIMIT 1 BY job_id`,
			w.Source(""), runnerID, first, last)
	}, visit)
}

// RequireColumns fails if the service account was not allowed to add this release's columns.
func (w *Writer) RequireColumns() error {
	if w.Lacking() == nil {
		return nil
	}
	return cherr.Errorf(cherr.AccessDenied, "Job history lacks the columns %s, which the service account may not add. "+
		"Grant it ALTER ADD COLUMN ON %s", strings.Join(w.Lacking(), ", "), w.table.SQL())
}
