package engine

import (
	"cmp"
	"slices"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// retryPlan works out what one SYSTEM RETRY does.
type retryPlan struct {
	RetryRequest
	session *Session
	runner  *Runner
	// lineages are the jobs that have not always ended OK, and byID has them by each id that they have had.
	lineages []*lineage
	byID     map[uint64]*lineage
	// pending has the jobs among these that were unfinished when history was read.
	// retrying has the ids of the retries in open batches.
	pending    map[uint64]*job
	retrying   map[shareKey]uint64
	committing map[uint64]bool
}

// lineage is a job and its retries.
type lineage struct {
	root, earliest, latest uint64
	user                   string
	shares                 []history.Share
	dependencies           []uint64

	// pending are the jobs that are running some of it now.
	pending []*job
	// owed are the shares that can be queued again.
	owed []share
	// hindrance is why any others cannot.
	hindrance hindrance
	// blocker is the dependency that holds it back.
	blocker *lineage

	chosen  bool
	batch   *Batch
	ordinal int
	// dependsOn are the names that a chosen job depends on, and servers those that its group is on.
	dependsOn, servers []string
}

// add takes shares in the order of their roots.
func (plan *retryPlan) add(s history.Share) {
	if count := len(plan.lineages); count == 0 || plan.lineages[count-1].root != s.Root {
		plan.lineages = append(plan.lineages, &lineage{root: s.Root, earliest: s.Earliest, user: s.User})
	}
	l := plan.lineages[len(plan.lineages)-1]
	if s.Earliest < l.earliest {
		l.earliest, l.user = s.Earliest, s.User
	}
	if !s.Done {
		l.latest = max(l.latest, s.Latest)
	}
	for _, id := range s.JobIDs {
		plan.byID[id] = l
	}
	l.dependencies = append(l.dependencies, s.Dependencies...)
	s.Dependencies = nil
	l.shares = append(l.shares, s)
}

func (l *lineage) isDone() bool {
	return !slices.ContainsFunc(l.shares, func(s history.Share) bool { return !s.Done })
}

func (l *lineage) isUnresolved() bool {
	return slices.ContainsFunc(l.shares, func(s history.Share) bool { return s.IsUnresolved() })
}

// isPicked reports whether the request names the job.
func (plan *retryPlan) isPicked(l *lineage) bool {
	return slices.ContainsFunc(l.shares, func(s history.Share) bool {
		return slices.ContainsFunc(s.JobIDs, func(id uint64) bool { return plan.Only[id] })
	})
}

// isUnderWay reports whether a share is yet to get its outcome, and notes the job that will give it.
func (plan *retryPlan) isUnderWay(l *lineage, s *history.Share) bool {
	// A retry that an older release queued does not list its shards.
	retry := max(plan.retrying[shareKey{s.Root, s.Slot()}], plan.retrying[shareKey{root: s.Root}])
	running := plan.pending[max(retry, slices.Max(s.JobIDs))]
	if running != nil {
		l.pending = append(l.pending, running)
	}
	return running != nil || retry > s.Latest || s.Latest == 0
}

// judge finds which of a job's shares can be queued again, leaving its dependencies aside.
func (plan *retryPlan) judge(l *lineage) {
	whole := plan.hindranceOf(l)
	for i := range l.shares {
		s := &l.shares[i]
		if s.Done {
			continue
		}
		owed, why := plan.shareOf(l, s)
		if plan.isUnderWay(l, s) {
			why = stillPending
		} else if whole != unhindered {
			why = whole
		}
		// A rollout does not go past a server on which the job is held back.
		if why == unhindered && (l.hindrance == unhindered || plan.runner.Options().Rollout == runnerdef.Parallel) {
			l.owed = append(l.owed, owed)
		}
		l.hindrance = max(l.hindrance, why)
	}
}

// hindranceOf returns what keeps a job from running on any of its servers.
func (plan *retryPlan) hindranceOf(l *lineage) hindrance {
	some := func(test func(history.Share) bool) bool { return slices.ContainsFunc(l.shares, test) }
	r, s := plan.runner, plan.session
	switch {
	case !plan.Everyone && l.user != s.sender(r).user:
		return anothersJob
	case some(func(s history.Share) bool { return s.CanceledBy != "" && !s.Done }) && !plan.isPicked(l):
		return canceledByPerson
	case some(func(s history.Share) bool { return s.Masked }):
		return hasSecret
	case some(func(s history.Share) bool { return s.Skipped }):
		return notCompared
	case l.user != s.sender(r).user && r.checkAccount(s.senderFor(r, l.user)) != nil:
		return noPassword
	}
	return unhindered
}

// shareOf returns where a share is to run, and after which attempt, or else why it must not.
func (plan *retryPlan) shareOf(l *lineage, s *history.Share) (share, hindrance) {
	setup, forced := plan.runner.setup.Load(), plan.Force && plan.isPicked(l)
	if slices.ContainsFunc(s.JobIDs, func(id uint64) bool { return plan.committing[id] }) {
		return share{}, commitUnfinished
	}
	if !forced && !isRepeatable(&setup.Options, s.InDoubt, s.HasCleanup) {
		return share{}, mayHaveEffect
	}
	owed := share{slot: s.Slot()}
	if s.QueryID != "" {
		owed.last = store.Sending{
			Stage: store.Unanswered, InDoubt: s.InDoubt, Shard: int(s.Shard), Replica: s.Replica, QueryID: s.QueryID,
			Started: s.Started,
		}
		if s.Answered {
			owed.last.Stage = store.Answered
		}
	} else if s.InDoubt { // it may have been sent just before the machine went down
		owed.last = store.Sending{Stage: store.Answered, InDoubt: true}
	}
	switch {
	case setup.AllReplicas:
		return plan.placeReplica(l, s, owed, forced)
	case setup.Cluster == "", shardOf(setup, s) == runnerdef.RandomShard && !s.InDoubt:
		return owed, unhindered
	}
	return plan.place(l, s, owed, forced)
}

// shardOf returns the shard that a job was queued for.
func shardOf(setup *setup, s *history.Share) runnerdef.Shard {
	return cmp.Or(runnerdef.Shard(s.RequestedShard), setup.Shard)
}

// placeReplica is place for a job on every replica. A server that has left is succeeded by the one in its place.
func (plan *retryPlan) placeReplica(l *lineage, s *history.Share, owed share, forced bool) (share, hindrance) {
	c, number := plan.runner.lastCluster(), owed.slot.Replica()
	if c == nil || number == 0 {
		return owed, serverGone
	}
	owed.server = s.Replica
	_, owed.shard = findServer(c, int(s.Shard), s.Replica)
	if owed.shard != 0 {
		return owed, unhindered
	}
	owed.shard, owed.last.Replica, owed.last.QueryID = int(s.Shard), "", ""
	if s.InDoubt && !forced || addressOf(c, owed.shard) == "" || number > len(c.Replicas(owed.shard-1)) {
		return owed, serverGone
	}
	owed.server = c.Replicas(owed.shard - 1)[number-1].Address()
	if slices.ContainsFunc(l.shares, func(other history.Share) bool { return other.Replica == owed.server }) {
		return owed, serverGone
	}
	return owed, unhindered
}

// place follows a share's server to the shard that has it now.
func (plan *retryPlan) place(l *lineage, s *history.Share, owed share, forced bool) (share, hindrance) {
	c, numbered := plan.runner.lastCluster(), shardOf(plan.runner.setup.Load(), s)
	if c == nil {
		return owed, serverGone
	}
	_, owed.shard = findServer(c, int(s.Shard), s.Replica)
	if owed.shard == 0 {
		// Its server has been replaced, or was never noted, so there is only its number to go by.
		if s.InDoubt && s.Replica != "" && !forced {
			return owed, serverGone
		}
		owed.last.Replica, owed.last.QueryID = "", ""
		if numbered == runnerdef.RandomShard {
			return owed, unhindered
		}
		owed.shard = cmp.Or(int(s.Shard), max(int(numbered), owed.slot.Shard()))
		belongsToAnother := slices.ContainsFunc(l.shares, func(other history.Share) bool {
			_, shard := findServer(c, int(other.Shard), other.Replica)
			return shard == owed.shard
		})
		if belongsToAnother || owed.shard > c.Shards() {
			return owed, serverGone
		}
	}
	// Without original_shard, history would take the retry for another server's share.
	if owed.slot != 0 && owed.slot.Shard() != owed.shard && plan.session.engine.history.RequireColumns() != nil {
		return owed, historyLacksColumns
	}
	owed.server = addressOf(c, owed.shard)
	return owed, unhindered
}

// lacking returns the dependencies that have not ended OK.
func (plan *retryPlan) lacking(l *lineage) (lacking []*lineage) {
	for _, id := range l.dependencies {
		if needed := plan.byID[id]; needed != nil && !needed.isDone() {
			lacking = append(lacking, needed)
		}
	}
	return lacking
}

// blocks reports whether a job will not be OK on all its servers even if it is retried.
func (l *lineage) blocks() bool {
	return l.hindrance > stillPending || l.hindrance == stillPending && len(l.pending) == 0
}

// decide chooses the lineages to queue again.
func (plan *retryPlan) decide() *RetryReport {
	var wanted, blocking []*lineage
	dependents := map[*lineage][]*lineage{}
	for _, l := range plan.lineages {
		if l.isDone() {
			continue
		}
		plan.judge(l)
		for _, needed := range plan.lacking(l) {
			dependents[needed] = append(dependents[needed], l)
		}
		if l.blocks() {
			blocking = append(blocking, l)
		}
		if l.hindrance != anothersJob && (plan.Only == nil || plan.isPicked(l)) {
			wanted = append(wanted, l)
		}
	}
	for i := 0; i < len(blocking); i++ { // the list grows
		for _, dependent := range dependents[blocking[i]] {
			if len(dependent.owed) > 0 {
				dependent.owed, dependent.blocker = nil, blocking[i]
				dependent.hindrance = max(dependent.hindrance, dependencyHeldBack)
				blocking = append(blocking, dependent)
			}
		}
	}
	for rest := slices.Clone(wanted); len(rest) > 0; {
		l := rest[len(rest)-1]
		rest = rest[:len(rest)-1]
		if !l.chosen && len(l.owed) > 0 {
			l.chosen = true
			rest = append(rest, plan.lacking(l)...)
		}
	}
	return plan.report(wanted)
}
