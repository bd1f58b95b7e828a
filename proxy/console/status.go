package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/history"
)

// tone is how much something needs a person, and its class in the style sheet.
type tone string

const (
	bad   tone = "bad"
	warn  tone = "warn"
	busy  tone = "busy"
	good  tone = "good"
	quiet tone = "quiet"
)

func (t tone) urgency() int { return slices.Index([]tone{quiet, good, busy, warn, bad}, t) }

// badge is a state in a word or two.
type badge struct {
	Label string
	Tone  tone
}

// runnerStatus is a runner in words and figures.
type runnerStatus struct {
	engine.Table
	Badge badge
	// Why says what keeps it from moving, or what is left to do. Detail is a server's own words on that.
	Why, Detail string
}

// statusOfRunner knows only the counters. explain adds what it takes a look at the jobs to tell.
func statusOfRunner(table engine.Table) runnerStatus {
	s := runnerStatus{Table: table}
	switch {
	case table.Err != nil:
		s.Badge, s.Why, s.Detail = badge{"Broken", bad}, "It cannot be loaded.", table.Err.Error()
	case strings.HasPrefix(table.StopReason, "max_consecutive_failures"):
		s.Badge, s.Why = badge{"Stopped", bad}, "It stopped itself, by "+table.StopReason+"."
	case table.Stopped:
		s.Badge = badge{"Stopped", warn}
		s.Why = cmp.Or(table.StoppedBy, "clickrunner") + " stopped it. No job starts until it is started again."
	case table.Running > 0:
		s.Badge = badge{"Running", busy}
	case table.Pending > 0:
		s.Badge = badge{"Waiting", busy}
	case table.Unresolved > 0:
		s.Badge, s.Why = badge{"Needs attention", bad}, counted(table.Unresolved, "job")+" ended with work undone."
	case !table.UnresolvedCurrent:
		s.Badge, s.Why = badge{"Idle", quiet}, "Whether any job is unresolved is not known until the history answers."
	case table.Submitted == 0:
		s.Badge = badge{"Idle", quiet}
	case table.Options.CompareWith != "":
		s.Badge, s.Why = badge{"Ended", quiet}, "Its replay report says whether the answers agree."
	case table.Canceled > 0:
		s.Badge, s.Why = badge{"Ended", quiet}, "Some jobs were cancelled. None is unresolved."
	case table.Succeeded < table.Submitted:
		s.Badge, s.Why = badge{"Done", good}, "Every job that failed has since been retried or resolved."
	default:
		s.Badge = badge{"Done", good}
	}
	return s
}

// waitWords finish "waits for". They are in the order in which they explain a standstill.
var waitWords = []struct {
	reason engine.WaitReason
	words  string
	tone   tone
}{
	{engine.ForServer, "a server that cannot be reached", bad},
	{engine.ForThrottle, "a server that is throttled or overloaded", warn},
	{engine.ForRetry, "another attempt after a failure", warn},
	{engine.ForPriority, "a runner with a more urgent priority", warn},
	{engine.ForTime, "the time to start", busy},
	{engine.ForStart, "the runner to be started", warn},
	{engine.ForThread, "a free thread", busy},
	{engine.ForDependency, "another job, or an earlier server of the rollout", busy},
}

func rankOf(reason engine.WaitReason) int {
	for i := range waitWords {
		if waitWords[i].reason == reason {
			return i
		}
	}
	return len(waitWords) - 1
}

// waitsFor says what keeps a job from running.
func waitsFor(job engine.PendingJob) string {
	words := waitWords[rankOf(job.WaitReason)].words
	switch job.WaitReason {
	case engine.ForRetry, engine.ForTime:
		words += ", " + relative(job.Due)
	case engine.ForServer, engine.ForThrottle:
		if job.Replica != "" {
			words += " (" + job.Replica + ")"
		} else if job.Shard != 0 {
			words += fmt.Sprintf(" (shard\u00a0%d)", job.Shard)
		}
	}
	return words
}

const (
	// sampledJobs is how many of the jobs that are furthest along are asked what they wait for.
	sampledJobs = 200
	// longRun is from when on a running job is worth a remark.
	longRun = 10 * time.Second
)

func (s *runnerStatus) needsExplaining() bool { return s.Pending > 0 && s.Why == "" }

func (s *runnerStatus) explain(view *control.View) {
	if s.Running < min(int64(s.Options.Threads), s.Pending) {
		s.explainWaiting(view)
	}
	if s.Why != "" {
		return
	}
	for job := range view.RunningJobs() {
		if elapsed := time.Since(job.Started); elapsed > longRun {
			s.Why = fmt.Sprintf("Its oldest running job, %s, has run for %s.",
				cmp.Or(clip(80, job.Name), fmt.Sprint(job.ID)), span(elapsed))
		}
		break
	}
}

func (s *runnerStatus) explainWaiting(view *control.View) {
	var telling engine.PendingJob
	sampled := 0
	for job := range view.PendingJobs(history.AllJobs()) {
		isBetter := telling.ID == 0 ||
			cmp.Or(rankOf(job.WaitReason)-rankOf(telling.WaitReason), job.Due.Compare(telling.Due)) < 0
		if job.WaitReason != "" && isBetter {
			telling = *job
		}
		sampled++
		if sampled == sampledJobs {
			break
		}
	}
	if telling.ID == 0 || telling.WaitReason == engine.ForThread {
		return
	}
	s.Why, s.Detail = "Jobs wait for "+waitsFor(telling)+".", telling.LastError
	s.Badge.Tone = waitWords[rankOf(telling.WaitReason)].tone
	if limit := s.Options.MaxQueriesPerSecond; telling.WaitReason == engine.ForTime && limit > 0 {
		s.Badge.Label = "Running"
		s.Why += " max_queries_per_second allows " + rate(limit) + "."
	}
}

// Percent is the share of the jobs that have ended. It is 100 only when all have.
func (s runnerStatus) Percent() int64 { return 100 * s.Ended() / max(s.Submitted, 1) }

// Ended counts the jobs that are not pending.
func (s runnerStatus) Ended() int64 { return s.Submitted - s.Pending }

// Remaining is the ETA in words, or "".
func (s runnerStatus) Remaining() string {
	if s.Pending == 0 || !s.ETAKnown {
		return ""
	}
	return span(seconds(max(s.ETA, 1)))
}

// meterPart is a stretch of a progress bar that is 1000 long.
type meterPart struct {
	Class    string
	X, Width int64
}

// Meter is the progress bar. However few jobs are unresolved or running, they show.
func (s runnerStatus) Meter() (parts []meterPart) {
	const length, least = 1000, 6
	notOK := s.Failed + s.Canceled + s.Discarded
	unresolved := notOK // until a count says that they are settled
	if s.UnresolvedCurrent || s.Unresolved > 0 {
		unresolved = min(notOK, s.Unresolved)
	}
	var x int64
	add := func(class string, jobs int64) {
		if jobs > 0 {
			width := max((length*jobs+s.Submitted-1)/s.Submitted, least)
			parts = append(parts, meterPart{class, min(x, length-width), width})
			x += width
		}
	}
	add("ok", s.Succeeded)
	add("canceled", notOK-unresolved)
	add("failed", unresolved)
	add("running", s.Running)
	return parts
}

// recount has unresolved jobs counted anew, if some runner needs it. While jobs run, an older count will do.
func (v *visit) recount(tables ...engine.Table) {
	isStale := func(t engine.Table) bool { return t.Err == nil && !t.UnresolvedCurrent }
	if !slices.ContainsFunc(tables, isStale) {
		return
	}
	hasEnded := func(t engine.Table) bool { return isStale(t) && !isMoving(t) }
	// The last count can be shown meanwhile, but for a 0, which would say that all is well.
	patience := 50 * time.Millisecond
	if slices.ContainsFunc(tables, func(t engine.Table) bool {
		return isStale(t) && (t.Unresolved == 0 || !isMoving(t))
	}) {
		patience = livePatience
	}
	caller := v.console.Control.As(v.session.account, &client{})
	v.console.readings.get(v.ctx, readingRequest{
		key: readingKey{what: "unresolved"}, patience: patience,
		isPaced: isLive(v.r) && !slices.ContainsFunc(tables, hasEnded),
		read: func(ctx context.Context) reading {
			caller.Recount(ctx)
			return reading{}
		},
	})
}

func isMoving(table engine.Table) bool { return table.Pending > 0 && !table.Stopped }
