package history

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Reader reads the rows of history that one account may see. What it returns is bounded, however long the history.
type Reader struct {
	// Pool is the account's own. Relay takes its place if it is set.
	Pool  *chconn.Pool
	Relay *Locator
	// Rows is a table or a subquery.
	Rows string
}

func readEach[Row any](ctx context.Context, r Reader, text string, visit func(Row) error) error {
	if r.Relay == nil {
		return chconn.Select(ctx, r.Pool, chconn.Lookup(text), visit)
	}
	return selectWhole(ctx, r.Relay, text, visit)
}

func readAll[Row any](ctx context.Context, r Reader, format string, args ...any) (rows []Row, err error) {
	err = readEach(ctx, r, fmt.Sprintf(format, args...), func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// View sums up some of a runner's jobs. A job that was retried counts once, under the id that it first had.
type View struct {
	Reader
	Scope Scope
	Jobs  Span
	// Retrying are the jobs that are pending again. Only the first maxRetrying are known as such.
	Retrying []uint64
	// isUntroubled says that Outline found only jobs that ended OK, which allows much cheaper queries.
	isUntroubled bool
}

const (
	rootID = "if(retry_of = 0, job_id, retry_of)"
	// maxRetrying keeps a query's text within a server's default limit.
	maxRetrying = 10_000
	// maxOutlined is how many INSERTs an Outline goes back.
	maxOutlined = 5000
)

// State is where a job's work on one server stands, by its history.
type State string

// The states. A job is unresolved while it is StateFailed or StateInDoubt on some server.
const (
	StateOK State = "ok"
	// StateRecovered is OK after another attempt, or by a person's word.
	StateRecovered State = "retried"
	StateRetrying  State = "retrying"
	StateFailed    State = "failed"
	StateInDoubt   State = "doubt"
	// StateDifferent ended OK, with another answer than the baseline's.
	StateDifferent State = "different"
	// StateCanceled was called off by a person, and had no effect.
	StateCanceled State = "canceled"
)

// within is the condition for the view's rows. A retry's id is above its first, so the table's order helps.
func (v *View) within() string {
	return fmt.Sprintf("runner_id = %[1]d AND job_id >= %[2]d AND %[4]s BETWEEN %[2]d AND %[3]d",
		v.Scope.RunnerID, v.Jobs.First, v.Jobs.Last, rootID)
}

// outcomes is a subquery with the columns of Outcome, for the rows that meet a condition on them.
// tail may cut short the rows of jobs that simply ended OK, of which there are the most.
func (v *View) outcomes(condition, tail string) string {
	simple := fmt.Sprintf(`SELECT %s AS id, name AS title, shard AS on_shard, toString(replica) AS on_replica,
		multiIf(verdict = 'different', 'different', attempt > 1 OR retry_of != 0, 'retried', 'ok') AS state,
		toInt32(0) AS code, '' AS error,
		toUInt64(0) AS cause, query AS text, duration_ms AS took, finish_time AS ended, written_rows AS written
		FROM %s WHERE %s AND status = 'OK' AND (%s)`, rootID, v.Rows, v.within(), condition)
	if v.isUntroubled {
		return "(" + simple + tail + ")"
	}
	return fmt.Sprintf(
		`((%s AND id NOT IN (SELECT %s FROM %s WHERE %s AND status != 'OK' AND is_final)%s) UNION ALL %s)`,
		simple, rootID, v.Rows, v.within(), tail, v.troubled(condition))
}

// errorNoise is what differs between errors of one cause: numbers, and the query that met it.
const errorNoise = `(?is)\d+|[.:,]? (in scope|while |in query|maybe you meant|at position).*`

// troubled is outcomes for the jobs that have at some time not ended OK.
func (v *View) troubled(condition string) string {
	shares := sharesQuery(v.Rows, []Scope{v.Scope}, `,
		max(status != 'OK') AS has_failed, max(verdict = 'different') AS differs,
		argMax(exception_code, turn) AS last_code,
		argMax(exception, turn) AS last_error, any(query) AS job_query, argMax(duration_ms, turn) AS last_duration,
		max(finish_time) AS last_finish, argMax(written_rows, turn) AS last_written`)
	return fmt.Sprintf(`(SELECT root AS id, job_name AS title, last_shard AS on_shard, last_replica AS on_replica,
		multiIf(differs, 'different', done, if(has_failed, 'retried', 'ok'), root IN (%s), 'retrying',
			NOT (%s), 'canceled', in_doubt, 'doubt', 'failed') AS state,
		last_code AS code, last_error AS error,
		cityHash64(code, if(outcome IN ('CANCELED', 'DISCARDED'), outcome,
			replaceRegexpAll(substring(error, 1, 300), %s, ''))) AS cause,
		job_query AS text, last_duration AS took, last_finish AS ended, last_written AS written
		FROM (%s) WHERE latest > 0 AND root BETWEEN %d AND %d AND (%s))`,
		idList(v.Retrying[:min(len(v.Retrying), maxRetrying)]), unresolved, sqllex.QuoteString(errorNoise),
		shares, v.Jobs.First, v.Jobs.Last, condition)
}

// idList starts with 0, which is no job's, so that it is never empty.
func idList(ids []uint64) string {
	list := []byte{'0'}
	for _, id := range ids {
		list = strconv.AppendUint(append(list, ','), id, 10)
	}
	return string(list)
}

// Outline is the extent of a View.
type Outline struct {
	// Spans cover the jobs of the latest INSERTs. IsCut says that there are earlier ones.
	Spans []Span
	IsCut bool
	// Servers is about how many the jobs have run on.
	Servers int
	// Began and Ended are when the first and the last attempt ended.
	Began, Ended time.Time
}

// Outline should be read first, since the view's other queries profit from it.
func (v *View) Outline(ctx context.Context) (outline Outline, _ error) {
	type insert struct {
		First      uint64    `ch:"first"`
		Last       uint64    `ch:"last"`
		IsRetry    bool      `ch:"is_retry"`
		IsTroubled bool      `ch:"is_troubled"`
		Servers    []string  `ch:"servers"`
		Began      time.Time `ch:"began"`
		Ended      time.Time `ch:"ended"`
	}
	inserts, err := readAll[insert](ctx, v.Reader, `SELECT min(%[1]s) AS first, max(%[1]s) AS last,
		toBool(retry_of != 0) AS is_retry, toBool(max(status != 'OK' AND is_final)) AS is_troubled,
		CAST(groupUniqArray(16)(replica) AS Array(String)) AS servers,
		min(finish_time) AS began, max(finish_time) AS ended
		FROM %[2]s WHERE %[3]s GROUP BY schedule_time, is_retry ORDER BY last DESC LIMIT %[4]d`,
		rootID, v.Rows, v.within(), maxOutlined)
	outline.IsCut = len(inserts) == maxOutlined
	v.isUntroubled = err == nil && !outline.IsCut
	servers := map[string]bool{}
	for _, one := range inserts {
		if !one.IsRetry {
			outline.Spans = append(outline.Spans, Span{one.First, one.Last})
		}
		for _, server := range one.Servers {
			servers[server] = true
		}
		if outline.Began.IsZero() || one.Began.Before(outline.Began) {
			outline.Began = one.Began
		}
		if one.Ended.After(outline.Ended) {
			outline.Ended = one.Ended
		}
		v.isUntroubled = v.isUntroubled && !one.IsTroubled
	}
	outline.Servers = len(servers)
	return outline, err
}

// Count is how many jobs of a group are in one state on one server.
type Count struct {
	// Group is the first id of the group.
	Group   uint64 `ch:"first"`
	Shard   uint32 `ch:"on_shard"`
	Replica string `ch:"on_replica"`
	State   string `ch:"state"`
	Jobs    uint64 `ch:"jobs"`
}

// Counts groups the jobs from the first of starts on. Each group reaches up to the next.
func (v *View) Counts(ctx context.Context, starts []uint64) ([]Count, error) {
	return readAll[Count](ctx, v.Reader, `SELECT toUInt64(roundDown(id, [%s])) AS first, on_shard, on_replica, state,
		count() AS jobs FROM %s GROUP BY first, on_shard, on_replica, state HAVING first > 0`,
		idList(starts), v.outcomes("1", ""))
}

// Outcome is how a job's work on one server last ended.
type Outcome struct {
	JobID       uint64    `ch:"id"`
	Name        string    `ch:"title"`
	Shard       uint32    `ch:"on_shard"`
	Replica     string    `ch:"on_replica"`
	State       string    `ch:"state"`
	Query       string    `ch:"short_text"`
	Error       string    `ch:"short_error"`
	Millis      float64   `ch:"took"`
	Ended       time.Time `ch:"ended"`
	WrittenRows uint64    `ch:"written"`
}

// Filter chooses outcomes. Its zero value takes all.
type Filter struct {
	// Search is a job's id, or a part of its name, query or error.
	Search  string
	States  []State
	Replica string
	// Cause is that of a Failure.
	Cause uint64
	IDs   []uint64
}

func (f Filter) condition() string {
	all := []string{"1"}
	if f.Search != "" {
		all = append(all, fmt.Sprintf("(toString(id) = %[1]s OR positionCaseInsensitiveUTF8(title, %[1]s) OR "+
			"positionCaseInsensitiveUTF8(text, %[1]s) OR positionCaseInsensitiveUTF8(error, %[1]s))",
			sqllex.QuoteString(f.Search)))
	}
	var states []string
	for _, state := range f.States {
		states = append(states, string(state))
	}
	if states != nil {
		all = append(all, "state IN ("+sqllex.QuoteStrings(states)+")")
	}
	if f.Replica != "" {
		all = append(all, "on_replica = "+sqllex.QuoteString(f.Replica))
	}
	if f.Cause != 0 {
		all = append(all, fmt.Sprint("cause = ", f.Cause))
	}
	if f.IDs != nil {
		all = append(all, "id IN ("+idList(f.IDs)+")")
	}
	return strings.Join(all, " AND ")
}

// Outcomes lists the newest jobs first, with the beginnings of their texts.
func (v *View) Outcomes(ctx context.Context, filter Filter, offset, limit int) ([]Outcome, error) {
	tail := fmt.Sprint(" ORDER BY job_id DESC LIMIT ", offset+limit, " WITH TIES")
	return readAll[Outcome](ctx, v.Reader, `SELECT id, title, on_shard, on_replica, state, took, ended, written,
		substring(text, 1, 400) AS short_text, substring(error, 1, 400) AS short_error
		FROM %s ORDER BY id DESC, on_shard, on_replica LIMIT %d OFFSET %d`,
		v.outcomes(filter.condition(), tail), limit, offset)
}

// Failure is the unresolved jobs with one cause.
type Failure struct {
	Cause    uint64    `ch:"cause"`
	Code     int32     `ch:"error_code"`
	Jobs     uint64    `ch:"jobs"`
	InDoubt  uint64    `ch:"doubtful"`
	Replicas []string  `ch:"replicas"`
	Last     time.Time `ch:"last"`
	// Error is that of the job Example.
	Example uint64 `ch:"example"`
	Error   string `ch:"example_error"`
}

// Failures lists the most frequent causes. Those of jobs that were only cancelled come last.
func (v *View) Failures(ctx context.Context, limit int) ([]Failure, error) {
	if v.isUntroubled {
		return nil, nil
	}
	return readAll[Failure](ctx, v.Reader, `SELECT cause, any(code) AS error_code, uniqExact(id) AS jobs,
		uniqExactIf(id, state = 'doubt') AS doubtful, max(ended) AS last, min(id) AS example,
		arraySort(groupUniqArrayIf(100)(on_replica, on_replica != '')) AS replicas,
		substring(argMin(error, id), 1, 2000) AS example_error
		FROM %s GROUP BY cause ORDER BY max(took) = 0, jobs DESC, example LIMIT %d`,
		v.troubled("state IN ('failed', 'doubt')"), limit)
}

// Interval is the attempts that ended in one step of time.
type Interval struct {
	Index  int64   `ch:"step"`
	OK     uint64  `ch:"succeeded"`
	Failed uint64  `ch:"failed"`
	P50    float64 `ch:"p50"`
	P99    float64 `ch:"p99"`
}

// Intervals leaves out the steps in which nothing ended.
func (v *View) Intervals(ctx context.Context, from time.Time, step time.Duration, steps int) ([]Interval, error) {
	return readAll[Interval](ctx, v.Reader, `WITH quantiles(0.5, 0.99)(duration_ms) AS durations
		SELECT toInt64(intDiv(toUnixTimestamp64Milli(finish_time) - %[1]d, %[2]d)) AS step,
			countIf(status = 'OK') AS succeeded, countIf(status != 'OK') AS failed,
			durations[1] AS p50, durations[2] AS p99
		FROM %[3]s WHERE %[4]s AND toUnixTimestamp64Milli(finish_time) >= %[1]d AND step < %[5]d
			AND status IN ('OK', 'FAILED', 'UNKNOWN') AND resolved_by = ''
		GROUP BY step ORDER BY step`, from.UnixMilli(), step.Milliseconds(), v.Rows, v.within(), steps)
}
