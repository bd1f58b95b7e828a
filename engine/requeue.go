package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/loader"
)

// RetryRequest chooses the jobs of SYSTEM RETRY.
type RetryRequest struct {
	// Only has job ids, each of which also stands for its retries. Nil is every
	// job but those that were cancelled after they had written rows.
	Only map[uint64]bool
	// Everyone includes the jobs of other users.
	Everyone bool
}

// lineage is a job and its retries, as history tells of them.
type lineage struct {
	// latest is the id of the newest of them. The fields below are that job's.
	latest       uint64
	dependencies []uint64
	owed         []int // the shards on which it failed, was cancelled or discarded
	// unheard counts the shards of shard = 'all' that history lacks so far.
	unheard int
	// halfDone says that it was cancelled after it had written rows, which may have stayed.
	halfDone bool
	// unsure says that an outcome on some shard is unknown, so it will never be OK on all.
	unsure bool
	// barred says that it is masked, or not to be run at all.
	barred bool
	// foreign says that it is another user's, and the request does not cover those.
	foreign bool
	// pending is the job that is running it now, if one is.
	pending *job
	busy    bool

	named, chosen, refused bool
	ordinal                int
}

// requeue is one SYSTEM RETRY.
type requeue struct {
	RetryRequest
	session *Session
	runner  *Runner
	// lineages has those that have not always ended OK, by the id of each of their jobs.
	lineages map[uint64]*lineage
	pending  map[uint64]*job
	retrying map[uint64]uint64 // the ids of the retries in open batches, by their first ids
	// since is a time before which every job that was queued has ended.
	since time.Time
}

// Retry queues again, from history, the runner's jobs that failed, were cancelled
// or discarded, with the dependencies that they lack. skipped counts the chosen
// jobs that it must leave: those whose outcome is unknown or whose text is
// masked, those half done that the request does not name, and those that depend
// on such a job. The batch has been submitted.
func (s *Session) Retry(ctx context.Context, r *Runner, request RetryRequest) (b *Batch, skipped int, err error) {
	// Two at once would both find the same jobs owed.
	r.requeuing.Lock()
	defer r.requeuing.Unlock()
	if b, err = s.NewBatch(r); err != nil {
		return nil, 0, err
	}
	defer b.Discard()

	// Such a runner would run another user's job with this session's rights.
	if r.Options().Cluster == "" && r.Definition().Security != runnerdef.Definer &&
		r.Definition().Security != runnerdef.None {
		request.Everyone = false
	}
	q := &requeue{RetryRequest: request, session: s, runner: r, lineages: map[uint64]*lineage{}}
	// A job that ends between these two steps is still taken as pending.
	q.notePending()
	if err := s.engine.history.Flush(ctx); err != nil {
		return nil, 0, err
	}
	if err := q.readLineages(ctx); err != nil {
		return nil, 0, err
	}
	skipped = q.choose(q.wanted())
	if err := q.gather(ctx, b); err != nil {
		return nil, 0, err
	}
	return b, skipped, s.Submit(ctx, b)
}

// CheckHistory fails if the session has queued nothing on the runner, and a job in its history has not ended OK.
func (s *Session) CheckHistory(ctx context.Context, r *Runner) error {
	if s.sender(r).hasQueued {
		return nil
	}
	q := &requeue{RetryRequest: RetryRequest{Everyone: true}, session: s, runner: r, lineages: map[uint64]*lineage{}}
	q.notePending()
	if err := s.engine.history.Flush(ctx); err != nil {
		return err
	}
	if err := q.readLineages(ctx); err != nil {
		return err
	}
	if count := len(q.wanted()); count > 0 {
		return sqlstate.Errorf(sqlstate.ExternalRoutineException, "%d jobs did not end OK", count).WithHint(historyHint)
	}
	return nil
}

func (q *requeue) notePending() {
	r := q.runner
	q.pending, q.retrying = map[uint64]*job{}, map[uint64]uint64{}
	r.admission.Lock()
	r.mu.Lock()
	q.since = time.Now()
	for b := range r.open.all() {
		if b.submitted.Before(q.since) {
			q.since = b.submitted
		}
		if b.flags&isRetry != 0 {
			for ordinal, root := range b.roots {
				q.retrying[root] = max(q.retrying[root], b.firstID+uint64(ordinal))
			}
		}
	}
	r.mu.Unlock()
	r.admission.Unlock()
	for info := range r.pool.Snapshot() {
		if info.Status == loader.Pending {
			q.pending[info.Job.ID()] = jobOf(info.Job)
		}
	}
}

// condition selects the runner's final rows.
func (q *requeue) condition() string { return fmt.Sprintf("runner_id = %d AND is_final", q.runner.id) }

func (q *requeue) each(ctx context.Context, text string, visit func(columns []*chblock.Column, row int) error) error {
	return q.session.engine.home.Service().Pool().Each(ctx, chconn.Query{Text: text}, func(block *chblock.Block) error {
		for row := range block.Rows() {
			if err := visit(block.Columns, row); err != nil {
				return err
			}
		}
		return nil
	})
}

func (q *requeue) readLineages(ctx context.Context) error {
	from := " FROM " + q.session.engine.history.Table().SQL() + " WHERE " + q.condition()
	const root = "if(retry_of = 0, job_id, retry_of)"
	user := q.session.sender(q.runner).user
	shards := len(q.runner.plan(nil, ""))
	return q.each(ctx, "SELECT job_id, "+root+
		", toUInt8(status), shard, is_masked OR (verdict = 'skipped' AND query_id = ''), user, dependencies, "+
		"status = 'CANCELED' AND written_rows > 0, schedule_time"+
		from+" AND "+root+" IN (SELECT job_id"+from+" AND status != 'OK' UNION ALL SELECT retry_of"+
		from+" AND status != 'OK') ORDER BY job_id",
		func(columns []*chblock.Column, row int) error {
			id, root := columns[0].Uint(row), columns[1].Uint(row)
			l := q.lineages[root]
			if l == nil {
				l = new(lineage)
			}
			q.lineages[root], q.lineages[id] = l, l
			if l.latest != id {
				l.unheard = shards
				if len(l.owed) > 0 && !slices.Contains(l.owed, 0) {
					l.unheard = len(l.owed)
				}
				if columns[8].Time(row).UnixMicro() < q.since.UnixMicro() || columns[3].Uint(row) == 0 {
					l.unheard = 0 // no more will come
				}
				l.latest, l.owed, l.dependencies, l.halfDone = id, nil, nil, false
				for i, end := columns[6].Range(row); i < end; i++ {
					l.dependencies = append(l.dependencies, columns[6].Children[0].Uint(i))
				}
				l.barred, l.foreign = columns[4].Uint(row) != 0, !q.Everyone && string(columns[5].Bytes(row)) != user
				l.pending = q.pending[max(id, q.retrying[root])]
			}
			// A job that had not reached the loader may since have ended on only some of its shards.
			l.unheard--
			l.busy = l.pending != nil || q.retrying[root] > id || l.unheard > 0
			l.halfDone, l.named = l.halfDone || columns[7].Uint(row) != 0, l.named || q.Only[id]
			switch history.Status(columns[2].Uint(row)) {
			case history.OK:
			case history.Unknown:
				l.unsure = true
			default:
				l.owed = append(l.owed, int(columns[3].Uint(row)))
			}
			return nil
		})
}

// wanted returns the lineages that the request asks for and that have not ended OK.
func (q *requeue) wanted() (wanted []*lineage) {
	seen := map[*lineage]bool{}
	for id, l := range q.lineages {
		if (q.Only == nil || q.Only[id]) && !seen[l] && !l.busy && !l.foreign && (l.unsure || len(l.owed) > 0) {
			seen[l], wanted = true, append(wanted, l)
		}
	}
	return wanted
}

// lacking returns the dependencies that have not ended OK and are not on their way to.
func (q *requeue) lacking(l *lineage) (lacking []*lineage) {
	for _, id := range l.dependencies {
		if needed := q.lineages[id]; needed != nil && needed.pending == nil &&
			(needed.busy || needed.unsure || len(needed.owed) > 0) {
			lacking = append(lacking, needed)
		}
	}
	return lacking
}

// choose marks the wanted lineages that can be retried, and what they lack. It
// returns how many cannot.
func (q *requeue) choose(wanted []*lineage) (skipped int) {
	dependents := map[*lineage][]*lineage{}
	var blocking []*lineage
	q.walk(wanted, func(l *lineage) bool {
		if _, seen := dependents[l]; seen {
			return false
		}
		dependents[l] = nil
		return true
	})
	for l := range dependents {
		for _, needed := range q.lacking(l) {
			dependents[needed] = append(dependents[needed], l)
		}
		l.refused = l.barred || l.halfDone && !l.named || l.foreign || l.busy || len(l.owed) == 0
		if l.refused || l.unsure {
			blocking = append(blocking, l)
		}
	}
	for i := 0; i < len(blocking); i++ {
		for _, dependent := range dependents[blocking[i]] {
			if !dependent.refused {
				dependent.refused, blocking = true, append(blocking, dependent)
			}
		}
	}
	possible := slices.DeleteFunc(slices.Clone(wanted), func(l *lineage) bool { return l.refused })
	q.walk(possible, func(l *lineage) bool {
		fresh := !l.chosen
		l.chosen = true
		return fresh
	})
	return len(wanted) - len(possible)
}

// walk visits lineages and, where visit says so, those that they lack.
func (q *requeue) walk(from []*lineage, visit func(*lineage) bool) {
	for rest := slices.Clone(from); len(rest) > 0; {
		l := rest[len(rest)-1]
		rest = rest[:len(rest)-1]
		if visit(l) {
			rest = append(rest, q.lacking(l)...)
		}
	}
}

// gather adds the rows of the chosen lineages to b.
func (q *requeue) gather(ctx context.Context, b *Batch) error {
	var added []*lineage
	var row Row
	allShards := q.runner.Options().Shard == runnerdef.AllShards
	err := q.each(ctx, "SELECT job_id, if(retry_of = 0, job_id, retry_of), "+
		"query, database, settings, name, depends_on, original_time FROM "+
		q.session.engine.history.Table().SQL()+" WHERE "+q.condition()+" AND status != 'OK' ORDER BY job_id",
		func(columns []*chblock.Column, i int) error {
			l := q.lineages[columns[0].Uint(i)]
			if l == nil || !l.chosen || l.latest != columns[0].Uint(i) || len(added) > 0 && added[len(added)-1] == l {
				return nil
			}
			row = Row{
				retryOf: columns[1].Uint(i), Query: columns[2].String(i),
				Database: columns[3].String(i), Settings: row.Settings[:0],
				Name: columns[5].String(i), DependsOn: columns[6].Strings(i),
			}
			for entry, end := columns[4].Range(i); entry < end; entry++ {
				row.Settings = append(row.Settings, chconn.Setting{
					Name: columns[4].Children[0].String(entry), Value: columns[4].Children[1].String(entry),
				})
			}
			if !columns[7].IsNull(i) {
				row.EventTime = columns[7].Time(i)
			}
			if allShards && !slices.Contains(l.owed, 0) {
				row.shards = l.owed
			}
			l.ordinal, added = len(added), append(added, l)
			return b.Add(&row)
		})
	b.links = &links{wired: func(j *job) (needs []*job) {
		for _, id := range added[j.ordinal()].dependencies {
			switch needed := q.lineages[id]; {
			case needed != nil && needed.chosen:
				needs = append(needs, b.jobs[needed.ordinal])
			case needed != nil && needed.pending != nil:
				needs = append(needs, needed.pending)
			case q.pending[id] != nil:
				needs = append(needs, q.pending[id])
			}
		}
		return needs
	}}
	return err
}
