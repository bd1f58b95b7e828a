package engine

import "time"

// Load is a runner's work since it was loaded.
type Load struct {
	Tally
	// Submitted is the sum of the Tally.
	Submitted int64
	// Running and Spooled are among the pending jobs. Spooled are those beyond the queue.
	Running, Spooled int64
	// Skipped counts the rows that unique_names has left out, and Retries the attempts that led to another.
	Skipped, Retries int64
	// Throttled is how long throttle_query has held some job back.
	Throttled time.Duration

	Stopped               bool
	StoppedBy, StopReason string
	// Unresolved is the number of such jobs, if that is known, and otherwise the last count.
	// [Engine.Recount] finds it.
	Unresolved      int64
	UnresolvedKnown bool
	// UnresolvedCurrent says more: nothing has happened since the count that could change it.
	UnresolvedCurrent bool
	// JobsPerSecond is how fast jobs have ended lately. It is 0 while the runner is idle or stopped.
	JobsPerSecond float64
	// ETA is the seconds that the pending jobs will take, if that can be told.
	ETA      float64
	ETAKnown bool
}

// Load returns the runner's counters.
func (r *Runner) Load() Load {
	r.mu.Lock()
	defer r.mu.Unlock()
	load := Load{
		Tally: r.tally, Submitted: r.tally.Total(), Stopped: r.stopped(),
		Running: min(int64(r.pool.Stats().Workers), r.tally.Pending),
		Spooled: max(r.tally.Pending-r.setup.Load().Capacity(), 0),
		Skipped: r.skipped, Retries: r.retries.Load(), Throttled: r.throttledFor,
	}
	_, load.UnresolvedCurrent = r.unresolved.current()
	load.Unresolved, load.UnresolvedKnown = r.unresolved.recent()
	if r.stop != nil {
		load.StoppedBy, load.StopReason = r.stop.By, r.stop.Reason
	}
	if load.Pending > 0 && !load.Stopped {
		load.JobsPerSecond = r.speedometer.perSecond(r.tally)
	}
	load.ETAKnown = load.Pending == 0 || load.JobsPerSecond > 0
	if load.JobsPerSecond > 0 {
		load.ETA = float64(load.Pending) / load.JobsPerSecond
		if len(r.backlog.timed) > 0 {
			load.ETA = max(load.ETA, time.Until(r.backlog.lastDue).Seconds())
		}
	}
	return load
}

// A speedometer looks back at least so far, and over so many jobs, once it has run for that long.
const (
	speedSpan = 30 * time.Second
	speedJobs = 10
)

// speedometer measures from the older of two readings of a tally.
type speedometer struct{ older, newer reading }

type reading struct {
	ran int64
	at  time.Time
}

// ran leaves out the cancelled jobs, which say nothing of how long the others will take.
func (t Tally) ran() int64 { return t.Succeeded + t.Failed }

func (s *speedometer) restart(t Tally, now time.Time) {
	s.newer = reading{t.ran(), now}
	s.older = s.newer
}

// note follows the end of a job.
func (s *speedometer) note(t Tally) {
	if t.ran()-s.newer.ran >= speedJobs && time.Since(s.newer.at) >= speedSpan {
		s.older, s.newer = s.newer, reading{t.ran(), time.Now()}
	}
}

func (s *speedometer) perSecond(t Tally) float64 {
	return float64(t.ran()-s.older.ran) / max(time.Since(s.older.at), time.Microsecond).Seconds()
}
