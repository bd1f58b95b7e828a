package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// hindrance is why SYSTEM RETRY holds a job back. Of several, the last in this list is told.
type hindrance uint8

const (
	unhindered hindrance = iota
	stillPending
	dependencyHeldBack
	commitUnfinished
	historyLacksColumns
	serverGone
	mayHaveEffect
	noPassword
	notCompared
	hasSecret
	canceledByPerson
	anothersJob
)

// namedJobs is how many ids a message lists.
const namedJobs = 5

// RetryReport says what a SYSTEM RETRY did, or would do, with each job that it was asked for or had to add.
type RetryReport struct {
	plan *retryPlan
	jobs []*lineage
}

// Decision is a row of SYSTEM RETRY ... DRY RUN.
type Decision struct {
	// JobID is the job's latest id, and Shards are those on which it has not ended OK, each with
	// its replica if it runs on all of them.
	JobID  uint64
	Name   string
	Shards []string
	Status string
	Effect history.Effect
	// Retried says that it is queued again, on some of its servers at least.
	Retried bool
	Reason  string
}

func (plan *retryPlan) report(wanted []*lineage) *RetryReport {
	isWanted := make(map[*lineage]bool, len(wanted))
	for _, l := range wanted {
		isWanted[l] = true
	}
	told := func(l *lineage) bool { return isWanted[l] || l.chosen }
	report := &RetryReport{plan: plan}
	for _, l := range plan.lineages {
		if told(l) {
			report.jobs = append(report.jobs, l)
		}
	}
	return report
}

// Decisions has a row for each job.
func (report *RetryReport) Decisions() []Decision {
	decisions := make([]Decision, len(report.jobs))
	for i, l := range report.jobs {
		d := Decision{JobID: l.latest, Name: l.shares[0].Name, Retried: l.chosen}
		for _, s := range l.shares {
			if s.Done {
				continue
			}
			server := strconv.Itoa(int(s.Shard))
			if s.OriginalReplica != 0 {
				server += "/" + s.Replica
			}
			d.Shards = append(d.Shards, server)
			// The servers that a rollout has cancelled say less than the one that stopped it.
			if d.Effect == history.NoEffect && (d.Status == "" || s.Status != history.Canceled.String()) {
				d.Status = s.Status
			}
			if s.InDoubt {
				d.Effect = history.PossibleEffect
			}
		}
		d.Reason = report.reasonFor(l)
		decisions[i] = d
	}
	return decisions
}

func (report *RetryReport) reasonFor(l *lineage) string {
	if l.hindrance == unhindered {
		return report.groundsFor(l)
	}
	why, remedy := report.explain(l)
	if l.chosen {
		return fmt.Sprintf("Only on %d of its servers. On the others %s. %s", len(l.owed), why, remedy)
	}
	return strings.ToUpper(why[:1]) + why[1:] + ". " + remedy
}

// groundsFor says why it is safe to run a job again.
func (report *RetryReport) groundsFor(l *lineage) string {
	options := report.plan.runner.Options()
	switch {
	case !slices.ContainsFunc(l.owed, func(s share) bool { return s.last.InDoubt }):
		return "It had no effect."
	case l.shares[0].HasCleanup:
		return "It may have taken effect, so its cleanup runs first."
	case options.Idempotent:
		return "It may have taken effect, but the runner is idempotent."
	case options.Atomic == runnerdef.Replace:
		return "It may have taken effect, but it replaces its partitions."
	}
	return "It may have taken effect, and is taken by FORCE."
}

// explain says why a job is held back, and what to type.
func (report *RetryReport) explain(l *lineage) (why, remedy string) {
	name, id := report.plan.runner.Name(), l.latest
	retryIt := fmt.Sprintf("SYSTEM RETRY QUERY RUNNER %s WHERE job_id = %d", name.SQL(), id)
	resolveIt := fmt.Sprintf("SYSTEM RESOLVE JOB %d AS OK", id)
	switch l.hindrance {
	case stillPending:
		return "it is still pending", "SYSTEM WAIT QUERY RUNNER " + name.SQL() + " waits for it."
	case dependencyHeldBack:
		cause := l.blocker
		for cause.blocker != nil && cause.hindrance == dependencyHeldBack {
			cause = cause.blocker
		}
		l.blocker = cause // which keeps a long chain from being walked for each of its jobs
		_, remedy = report.explain(cause)
		return "it depends on a job that is held back", fmt.Sprintf("That is job %d. %s", cause.latest, remedy)
	case commitUnfinished:
		return "its staged rows are yet to be added to its table",
			"That is done as soon as its server allows. Then run SYSTEM WAIT QUERY RUNNER " +
				name.SQL() + " STRICT ALL."
	case historyLacksColumns:
		return "its shard has been renumbered", fmt.Sprint(report.plan.session.engine.history.RequireColumns(), ".")
	case serverGone:
		return "its server is no longer in the cluster", "Put the server back, or run " + resolveIt +
			". If another has taken its place, run " + retryIt + " FORCE."
	case mayHaveEffect:
		return "it may have taken effect", doubtRemedy(name, id)
	case noPassword:
		return "it must run as the user who queued it, who is not listed under `users`",
			fmt.Sprintf("Have %s run %s, or list that user in the configuration.", l.user, retryIt)
	case notCompared:
		return "it is a write, which a runner with compare_with does not run", "To let it go, run " + resolveIt + "."
	case hasSecret:
		return "its secrets are masked in the history, or its text is cut", "INSERT it again, and then run " +
			resolveIt + "."
	case canceledByPerson:
		return "a person cancelled it", "To run it after all, choose it: " + retryIt + "."
	}
	return "it is another user's", "That user, or one who may steer the runner, can run " + retryIt + "."
}

func doubtRemedy(runner runnerdef.Name, id uint64) string {
	return fmt.Sprintf("Look at its table. If the work is done, run SYSTEM RESOLVE JOB %[2]d AS OK. "+
		"If none of it is there, or once you have removed it, run SYSTEM RESOLVE JOB %[2]d AS FAILED and retry. "+
		"To run it regardless: SYSTEM RETRY QUERY RUNNER %[1]s WHERE job_id = %[2]d FORCE.", runner.SQL(), id)
}

func retryHint(runner runnerdef.Name) string {
	return "SYSTEM RETRY QUERY RUNNER " + runner.SQL() + " queues again those that are safe to repeat. " +
		"With DRY RUN, it shows each job and what to do about it."
}

// Notices has one for each reason that jobs were held back for.
func (report *RetryReport) Notices() (notices []sqlstate.Notice) {
	var byHindrance [anothersJob + 1][]*lineage
	for _, l := range report.jobs {
		byHindrance[l.hindrance] = append(byHindrance[l.hindrance], l)
	}
	for kind := anothersJob; kind > stillPending; kind-- {
		jobs := byHindrance[kind]
		if len(jobs) == 0 {
			continue
		}
		why, remedy := report.explain(jobs[0])
		notice := sqlstate.Warningf(sqlstate.Warning, "jobs not retried: %d, each because %s", len(jobs), why)
		if !slices.ContainsFunc(jobs, (*lineage).isUnresolved) {
			notice = sqlstate.Noticef("%s", notice.Message)
		}
		notice.Detail, notice.Hint = listJobs(jobs), remedy
		notices = append(notices, notice)
	}
	return notices
}

func listJobs(jobs []*lineage) string {
	var ids []string
	for _, l := range jobs[:min(len(jobs), namedJobs)] {
		ids = append(ids, strconv.FormatUint(l.latest, 10))
	}
	list := "Job ids: " + strings.Join(ids, ", ")
	if len(jobs) > namedJobs {
		list += fmt.Sprintf(" and %d more, which DRY RUN lists", len(jobs)-namedJobs)
	}
	return list + "."
}

// noteLeftOut has the session's next strict wait answer for the jobs that were held back.
func (from *sender) noteLeftOut(report *RetryReport) {
	for _, l := range report.jobs {
		if l.hindrance > stillPending && l.isUnresolved() {
			if from.leftOut == nil {
				from.leftOut = map[uint64]bool{}
			}
			from.leftOut[l.root] = true
		}
	}
}
