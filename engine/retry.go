package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// RetryRequest chooses the jobs of SYSTEM RETRY.
type RetryRequest struct {
	// Only has job ids, each of which also stands for its retries. Nil is every
	// job but those that a person cancelled.
	Only map[uint64]bool
	// Everyone includes the jobs of other users.
	Everyone bool
	// Force takes the jobs in Only even if they are not repeatable.
	Force bool
	// DryRun queues nothing.
	DryRun bool
}

// Retry queues again, from history, the runner's jobs that have not ended OK, on
// the servers that lack them and with the dependencies that they lack. Each is
// queued for the user who first queued it, and so there is a batch for each user.
func (s *Session) Retry(ctx context.Context, r *Runner, request RetryRequest) (*RetryReport, []*Batch, error) {
	// Two at once would both find the same jobs owed.
	r.requeuing.Lock()
	defer r.requeuing.Unlock()
	plan, err := s.readLineages(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	plan.RetryRequest = request
	report := plan.decide()
	if request.DryRun {
		return report, nil, nil
	}
	batches, err := plan.gather(ctx)
	if err == nil {
		err = plan.findServers(ctx)
	}
	if err == nil {
		err = s.Submit(ctx, batches...)
	}
	for _, b := range batches {
		b.Discard()
	}
	if err != nil {
		return nil, nil, err
	}
	s.sender(r).noteLeftOut(report)
	return report, batches, nil
}

// shareKey names a job's work on one server, through its retries.
type shareKey struct {
	root uint64
	slot history.Slot
}

// readLineages finds what history and the runner know of the jobs that have at some time not ended OK.
func (s *Session) readLineages(ctx context.Context, r *Runner) (*retryPlan, error) {
	e := s.engine
	e.awaitRecovery(ctx)
	e.sweeper.sweepFor(ctx, r)
	// These come before history, so that a job that ends in between is still taken as unfinished.
	plan := &retryPlan{session: s, runner: r, byID: map[uint64]*lineage{}, committing: e.sweeper.committing()}
	plan.startWatching()
	defer plan.stopWatching()
	if err := e.history.Shares(ctx, r.scope(), plan.add); err != nil {
		return plan, err
	}
	return plan, plan.notePending(ctx)
}

// noteRetry lists an open batch if it runs earlier jobs again, with mu held.
func (r *Runner) noteRetry(b *Batch) {
	if b.flags&isRetry == 0 {
		return
	}
	if r.openRetries == nil {
		r.openRetries = map[*Batch]struct{}{}
	}
	r.openRetries[b] = struct{}{}
}

// startWatching notes the retries that are under way, and has the runner gather the jobs that end from now on.
// The runner's requeuing must be held.
func (plan *retryPlan) startWatching() {
	r := plan.runner
	plan.pending, plan.retrying = map[uint64]*job{}, map[shareKey]uint64{}
	r.admission.Lock()
	defer r.admission.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.justEnded = map[uint64]*job{}
	for b := range r.openRetries {
		for _, retried := range b.retried {
			plan.retrying[retried.shareKey] = max(plan.retrying[retried.shareKey], b.firstID+uint64(retried.ordinal))
		}
	}
}

// stopWatching takes the jobs that have ended meanwhile as pending, along with the loader's untracked ones.
func (plan *retryPlan) stopWatching() {
	r := plan.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.Copy(plan.pending, r.justEnded)
	for _, j := range r.backlog.jobs {
		plan.pending[j.ID()] = j
	}
	r.justEnded = nil
}

// notePending looks up the tracked jobs that the plan can ask about, and none of the rest of the backlog.
func (plan *retryPlan) notePending(ctx context.Context) error {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(plan.byID)), maps.Values(plan.retrying))
	for _, l := range plan.lineages {
		ids = append(ids, l.dependencies...)
	}
	for _, id := range ids {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if j := plan.runner.unendedTracked(id); j != nil {
			plan.pending[id] = j
		}
	}
	return nil
}

// unendedTracked returns nil unless the id is that of a tracked job which has not ended.
func (r *Runner) unendedTracked(id uint64) *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.byID.find(&r.open, id)
	if b == nil || !b.tracked() || b.result.Pending == 0 {
		return nil
	}
	if j := b.jobs[id-b.firstID]; j != nil && j.state != ended {
		return j
	}
	return nil
}

// gather makes batches of the chosen lineages.
func (plan *retryPlan) gather(ctx context.Context) (batches []*Batch, err error) {
	chosen := map[uint64]*lineage{}
	for _, l := range plan.lineages {
		if l.chosen {
			chosen[l.latest] = l
		}
	}
	if len(chosen) == 0 {
		return nil, nil
	}
	ids := slices.Sorted(maps.Keys(chosen))
	byUser := map[string]*Batch{}
	members := map[*Batch][]*lineage{}
	err = plan.session.engine.history.Jobs(ctx, plan.runner.id,
		ids[0], ids[len(ids)-1], func(row history.Inserted) error {
			l := chosen[row.JobID]
			if l == nil {
				return nil
			}
			delete(chosen, row.JobID)
			if byUser[l.user] == nil {
				b, err := plan.session.newBatchFor(plan.runner, plan.session.senderFor(plan.runner, l.user))
				if err != nil {
					return err
				}
				b.links = &links{wired: func(j *job) ([]*job, []string) {
					l := members[b][j.ordinal()]
					return plan.needs(l), l.servers
				}}
				byUser[l.user], batches = b, append(batches, b)
			}
			l.batch, l.ordinal = byUser[l.user], byUser[l.user].Len()
			l.dependsOn = row.DependsOn
			members[l.batch] = append(members[l.batch], l)
			return l.batch.Add(&Row{
				Query: row.Query, Cleanup: row.Cleanup, Database: row.Database,
				Settings: row.Settings(), Name: row.Name,
				DependsOn: row.DependsOn, EventTime: row.EventTime(),
				Shard: int(row.RequestedShard), RunAt: row.NotBefore(),
				retryOf: l.root, shares: l.owed,
			})
		})
	if err == nil && len(chosen) > 0 {
		err = cherr.Errorf(cherr.Unfinished, "Some of the jobs have just left the history; nothing was queued")
	}
	return batches, err
}

// findServers notes where each chosen job must run, or where its dependencies have, for its group to stay there.
func (plan *retryPlan) findServers(ctx context.Context) error {
	r := plan.runner
	if !r.setup.Load().formsGroups() {
		return nil
	}
	chosen := slices.DeleteFunc(slices.Clone(plan.lineages), func(l *lineage) bool { return !l.chosen })
	rootOf := func(id uint64) uint64 {
		if l := plan.byID[id]; l != nil {
			return l.root
		}
		return id
	}
	var roots []uint64
	var names []string
	for _, l := range chosen {
		for _, id := range l.dependencies {
			roots = append(roots, rootOf(id))
		}
		names = append(names, l.dependsOn...)
	}
	// A dependency that had ended before a restart, or was skipped, is known only by its name.
	byRoot, byName, log := map[uint64][]string{}, map[string][]string{}, r.engine.history
	err := log.TracesByRoot(ctx, r.id, roots, func(t history.Trace) { byRoot[t.Root] = t.Servers })
	if err == nil {
		err = log.TracesByName(ctx, r.id, names, func(t history.Trace) { byName[t.Name] = t.Servers })
	}
	for _, l := range chosen {
		for _, owed := range l.owed {
			if isPinned(r.setup.Load(), &owed.last) {
				l.servers = append(l.servers, owed.last.Replica)
			}
		}
		for _, id := range slices.Backward(slices.Sorted(slices.Values(l.dependencies))) {
			l.servers = append(l.servers, byRoot[rootOf(id)]...)
		}
		for _, name := range l.dependsOn {
			l.servers = append(l.servers, byName[name]...)
		}
	}
	return err
}

// needs returns the jobs that a chosen lineage's retry must wait for.
func (plan *retryPlan) needs(l *lineage) (needs []*job) {
	for _, id := range l.dependencies {
		needed := plan.byID[id]
		if needed != nil && needed.chosen {
			needs = append(needs, needed.batch.jobs[needed.ordinal])
		}
		if needed != nil {
			needs = append(needs, needed.pending...)
		} else if plan.pending[id] != nil {
			needs = append(needs, plan.pending[id])
		}
	}
	// A dependency is listed under each id that it has had.
	slices.SortFunc(needs, func(a, b *job) int { return cmp.Compare(a.ID(), b.ID()) })
	return slices.Compact(needs)
}
