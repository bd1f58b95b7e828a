package engine

import (
	"context"
	"errors"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/loader"
)

// job is a row that the loader knows. It is the body of its own loader job.
// A tracked batch has one for each row, so every field counts.
type job struct {
	loader.Job
	batch *Batch
	stop  stopper
	where span
	// work is nil for a tracked job that has ended, or that so far only waits. The runner's mu guards the pointer.
	*work

	// The runner's mu guards these.
	group  *group // of a tracked job
	state  jobState
	room   jobRoom
	urgent bool // by SYSTEM PRIORITIZE
	// isFannedOut says that it is running, and that the parts which are not busy may be read.
	isFannedOut bool
	// hasFailed says that it has been counted among the consecutive failures.
	hasFailed bool
	// excused says that it has been resolved as OK, so that new jobs need not depend on it.
	excused bool

	// These are fixed before it is scheduled.
	isTracked, hasNeeds bool
}

// work is what a job needs to run.
type work struct {
	// row is the encoded row, or "" if it is read from where when needed.
	row string

	// These belong to whoever runs or ends the job.
	due   time.Time
	parts []part // nil until planned
	only  [1]part

	// The runner's mu guards these, which an untracked job has.
	round    uint64 // of the feed that loaded it
	loadedAt int    // its index among the backlog's jobs
}

// untrackedJob is a job and its work in one allocation.
type untrackedJob struct {
	job  job
	work work
}

func (u *untrackedJob) of(b *Batch) *job {
	u.job.batch, u.job.work = b, &u.work
	return &u.job
}

func jobOf(listed *loader.Job) *job { return listed.Body().(*job) }

func (j *job) init(b *Batch, ordinal int, name string) {
	j.batch = b
	j.Init(b.runner.pool, name, j)
	j.SetID(b.firstID + uint64(ordinal))
	j.SetScheduleTime(b.submitted)
}

// equip gives a job its work if it has none. It needs the runner's mu.
func (j *job) equip() {
	if j.work == nil {
		j.work = &work{due: j.batch.submitted}
	}
}

// loadedIn returns the round of the feed that loaded an untracked job, and 0 for a tracked one.
func (j *job) loadedIn() uint64 {
	if j.isTracked {
		return 0
	}
	return j.round
}

func (j *job) ordinal() int { return int(j.ID() - j.batch.firstID) }

func (j *job) name() string { return j.GivenName() }

// JobName implements loader.Namer.
func (j *job) JobName() string {
	if name := j.name(); name != "" {
		return name
	}
	return j.batch.runner.setup.Load().jobName
}

// Stopped implements dispatch.Owner.
func (j *job) Stopped() error {
	r := j.batch.runner
	for _, s := range [...]*stopper{&j.stop, &j.batch.stop, &r.abort, &r.engine.abort} {
		if cause := s.Load(); cause != nil {
			return cause
		}
	}
	return nil
}

// Stalled implements dispatch.Owner.
func (j *job) Stalled(stalled bool) {
	if stalled {
		j.batch.runner.adjustWorkers(+1)
	} else {
		j.batch.runner.adjustWorkers(-1)
	}
}

func (j *job) encodedRow() (string, error) {
	if j.work != nil && j.row != "" {
		return j.row, nil
	}
	return j.batch.rows.read(j.where)
}

// Run implements loader.Body: it makes an attempt at each part that is due one.
func (j *job) Run(context.Context, *loader.Job) error {
	r := j.batch.runner
	if cause := j.Stopped(); cause != nil {
		return loader.Abandon(cause)
	}
	if j.isTracked {
		r.mu.Lock()
		j.equip()
		r.mu.Unlock()
	}
	if j.isEarly() || !r.mayStart(j) {
		return loader.ErrParked
	}
	if j.where.size > largeRow {
		giveBack, cause := r.engine.memory.lend(j)
		if cause != nil {
			return loader.Abandon(cause)
		}
		defer giveBack()
	}
	encoded, err := j.encodedRow()
	if err != nil {
		return err
	}
	if j.parts == nil {
		j.parts = r.plan(j.only[:0], encoded)
	}
	if len(j.parts) == 1 {
		return j.verdict(j.try(&j.parts[0], encoded))
	}
	return j.verdict(j.rollOut(encoded))
}

// isEarly reports whether the job's run_at is yet to come, and if so has it released then.
// Its batch's timetable sees to that as a rule, but not if it follows event times.
func (j *job) isEarly() bool {
	if j.batch.flags&hasRunAt == 0 || j.parts != nil {
		return false
	}
	var row Row
	encoded, _ := j.encodedRow() // a row that cannot be read fails its job in a moment
	row.decode(encoded)
	r := j.batch.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if j.state != queued || j.urgent || !row.RunAt.After(time.Now()) {
		return false
	}
	j.due = row.RunAt
	r.engine.loader.ReleaseAt(row.RunAt, &j.Job)
	if r.leaveWindow(j) {
		r.advance()
	}
	return true
}

// verdict tells the loader what the parts come to. tried says that an attempt has just been made.
func (j *job) verdict(tried bool) error {
	var again time.Time
	var failure, canceled error
	unfinished := 0
	for i := range j.parts {
		switch p := &j.parts[i]; p.status {
		case 0:
			unfinished++
			if p.trouble != nil {
				again = earliest(again, p.trouble.notBefore)
			}
		case history.OK:
		case history.Canceled, history.Discarded:
			canceled = p.err
		default:
			failure = p.err
		}
	}
	switch {
	case unfinished > 0:
		return j.pause(again, unfinished < len(j.parts), tried, failure)
	case failure != nil:
		return failure
	case canceled != nil:
		return loader.Abandon(canceled)
	}
	return nil
}

// pause has the job run again at a time or, without one, when it is released.
// It gives its place in the window to another job, unless that would only wait at the same gate.
func (j *job) pause(until time.Time, partlyDone, tried bool, failure error) error {
	r := j.batch.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	j.moveTo(betweenAttempts)
	j.isFannedOut = false
	if failure != nil {
		r.countFailure(j, failure)
	}
	freesTurn := !tried && r.ceiling.giveBack(j)
	freesPlace := (partlyDone || !until.IsZero() || r.backlog.isMixed) && r.leaveWindow(j)
	if freesTurn || freesPlace {
		r.advance()
	}
	if until.IsZero() {
		return loader.ErrParked
	}
	j.due = until
	return loader.RetryAt(until)
}

// Finished implements loader.Finisher. Every job that the loader knows ends here.
func (j *job) Finished(*loader.Job) {
	b, r := j.batch, j.batch.runner
	var status history.Status
	var failure error
	if j.Status() == loader.OK {
		status = history.OK
	} else {
		r.mu.Lock()
		j.equip()
		j.moveTo(recording)
		r.callNextAfter(j)
		r.mu.Unlock()
		status, failure = j.recordRest()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	j.moveTo(ended)
	r.unload(j)
	if j.isTracked {
		j.work = nil
	} else {
		j.row, j.parts, j.only = "", nil, [1]part{}
		r.backlog.forget(j)
	}
	if r.justEnded != nil {
		r.justEnded[j.ID()] = j
	}
	r.remember(j)
	switch status {
	case history.OK:
		r.failures = 0
	case history.Failed:
		r.countFailure(j, failure)
	}
	if status != history.Discarded { // which the submission has counted
		r.settle(b, status, 1, failure)
	}
	if r.backlog.needsFeeding(r.setup.Load().Threads) {
		r.advance()
	}
}

// recordRest gives an outcome to the parts that have none, and returns the job's.
func (j *job) recordRest() (history.Status, error) {
	status, cause := history.Canceled, j.Err()
	end, _ := errors.AsType[*loader.Error](cause)
	//nolint:errorlint // only a dependency's error is wrapped directly
	if _, lostDependency := end.Cause.(*loader.Error); !lostDependency {
		cause = end.Cause
	}
	if j.ordinal() >= j.batch.accepted {
		status, cause = history.Discarded, errOverflow
	} else if j.Status() == loader.Failed {
		status = history.Failed
	}
	encoded, _ := j.encodedRow() // a row that cannot be read is recorded without its text
	if j.parts == nil {
		j.parts = j.batch.runner.plan(j.only[:0], encoded)
	}
	j.batch.recordParts(j, j.ordinal(), encoded, j.parts, status, cause, nil)
	return status, cause
}
