package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/spool"
	"github.com/clickrunner/clickrunner/loader"
)

// checksNames reports whether unique_names applies to the batch. It does not to those of SYSTEM RETRY.
func (b *Batch) checksNames() bool {
	return b.tracked() && b.links == nil && b.runner.setup.Load().UniqueNames
}

// submitUnique submits batches, some of which must first be rid of the names that are pending or have ended OK.
func (s *Session) submitUnique(ctx context.Context, batches []*Batch) error {
	sortByRunner(batches)
	checked := slices.DeleteFunc(slices.Clone(batches), func(b *Batch) bool { return !b.checksNames() })
	for i, b := range checked {
		if i == 0 || b.runner != checked[i-1].runner {
			// Two at once would both find a name free.
			b.runner.requeuing.Lock()
			defer b.runner.requeuing.Unlock()
		}
	}
	if err := byRunner(checked, func(r *Runner, own []*Batch) error { return s.screen(ctx, r, own) }); err != nil {
		return err
	}
	return s.engine.submit(ctx, batches)
}

// screening is what is known of the names that a submission has, or depends on.
type screening struct {
	session *Session
	runner  *Runner
	// earlier are those that are pending or have ended OK, and unfinished those that have ended otherwise.
	earlier    map[string]earlierJob
	unfinished map[string]*lineage
	plan       *retryPlan
}

func (s *Session) screen(ctx context.Context, r *Runner, batches []*Batch) error {
	names := map[string]bool{}
	for _, b := range batches {
		cost := int64(b.count) * screenedCost
		if err := s.engine.memory.take(b.sender, cost, cost); err != nil {
			return err
		}
		defer s.engine.memory.give(b.sender.user, cost)
		err := b.eachRow(ctx, func(_ int, _ span, row *Row) error {
			names[strings.Clone(row.Name)] = true
			for _, name := range row.DependsOn {
				names[strings.Clone(name)] = true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	delete(names, "")

	known := &screening{session: s, runner: r, earlier: map[string]earlierJob{}, unfinished: map[string]*lineage{}}
	s.engine.awaitRecovery(ctx)
	// Memory comes before history, so that a job that ends in between is found in one of them.
	known.takeListed(names)
	if err := known.readHistory(ctx, slices.Collect(maps.Keys(names))); err != nil {
		return err
	}
	for _, b := range batches {
		if err := known.apply(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// takeListed moves the names of the jobs that the runner lists as pending or OK from names to earlier.
func (known *screening) takeListed(names map[string]bool) {
	r := known.runner
	for name := range names {
		r.mu.Lock()
		listed, found := r.listedAs(name)
		if j := listed.job; found && (j == nil || j.state != ended || j.Status() == loader.OK) {
			known.earlier[name] = listed
			delete(names, name)
		}
		r.mu.Unlock()
	}
}

func (known *screening) readHistory(ctx context.Context, names []string) (err error) {
	log := known.session.engine.history
	if log == nil {
		return nil
	}
	var troubled []history.Trace
	err = log.TracesByName(ctx, known.runner.id, names, func(trace history.Trace) {
		if trace.Troubled {
			troubled = append(troubled, trace)
		} else {
			known.earlier[trace.Name] = earlierJob{servers: trace.Servers}
		}
	})
	if err != nil || len(troubled) == 0 {
		return err
	}
	if known.plan, err = known.session.readLineages(ctx, known.runner); err != nil {
		return err
	}
	known.plan.RetryRequest = RetryRequest{Only: map[uint64]bool{}}
	byRoot := make(map[uint64]*lineage, len(known.plan.lineages))
	for _, l := range known.plan.lineages {
		byRoot[l.root] = l
	}
	for _, trace := range troubled {
		if l := byRoot[trace.Root]; l != nil && l.isDone() {
			known.earlier[trace.Name] = earlierJob{servers: trace.Servers}
		} else if l != nil {
			known.unfinished[trace.Name] = l
		}
	}
	return nil
}

// apply skips the rows with earlier names. Those with unfinished ones become retries, so that they run only
// on the servers that lack them, and only if that is safe.
func (known *screening) apply(ctx context.Context, b *Batch) error {
	b.links = &links{earlier: known.earlier}
	space, rewrites := b.spool(), len(known.unfinished) > 0
	var rewritten rowLog
	var rows []byte
	err := b.eachRow(ctx, func(ordinal int, _ span, row *Row) (err error) {
		if earlier, skips := known.earlier[row.Name]; skips {
			b.place.skipped, b.leftOut = b.place.skipped.Add(ordinal), b.leftOut+1
			b.sender.reliesOnOthers = b.sender.reliesOnOthers || earlier.job != nil && earlier.job.Status() != loader.OK
		} else if l := known.unfinished[row.Name]; l != nil {
			err = known.makeRetry(row, b.firstID+uint64(ordinal), l)
		}
		if err != nil || !rewrites {
			return err
		}
		var flags byte
		rows, flags = row.encode(rows)
		b.flags |= flags
		if len(rows) >= spool.PageSize {
			rows, err = rewritten.writePages(space, rows)
		}
		return err
	})
	if err == nil && rewrites {
		err = rewritten.end(space, rows)
		b.rows, rewritten = rewritten, b.rows
	}
	rewritten.close(space)
	return err
}

// makeRetry has a row, which is to be the job with that id, carry on the unfinished job of its name.
func (known *screening) makeRetry(row *Row, id uint64, l *lineage) error {
	plan, name := known.plan, known.runner.Name().SQL()
	refuse := func(code sqlstate.Code, why, remedy string) error {
		return sqlstate.Errorf(code,
			"nothing was queued in %s: job %d, which is also named '%s', has not ended OK, and %s",
			name, l.latest, row.Name, why).WithHint(remedy)
	}
	isOwn, isSameShard := l.user == known.session.sender(known.runner).user,
		int(l.shares[0].RequestedShard) == row.Shard
	switch {
	case (!isOwn || !isSameShard) && !l.isUnresolved() && countDone(l.shares) == 0:
		return nil // it was called off before it did anything
	case !isOwn:
		return refuse(sqlstate.ObjectNotInPrerequisiteState, "it is another user's",
			"That user can insert it again. One who may steer the runner can retry or resolve it.")
	case !isSameShard:
		return refuse(sqlstate.ObjectNotInPrerequisiteState,
			"it is for another shard", "Give the new job another name.")
	case l.latest > id:
		return refuse(sqlstate.SerializationFailure,
			"it was queued after this statement began", "Run the statement again.")
	}
	for i := range l.shares {
		s := &l.shares[i]
		s.HasCleanup, s.Masked, s.Skipped = row.Cleanup != "", false, false // it is the new text that runs
	}
	plan.Only[l.latest], l.owed = true, nil
	plan.judge(l)
	if l.hindrance != unhindered {
		why, remedy := (&RetryReport{plan: plan}).explain(l)
		return refuse(sqlstate.ObjectNotInPrerequisiteState, why, remedy)
	}
	row.retryOf, row.shares = l.root, l.owed
	return nil
}
