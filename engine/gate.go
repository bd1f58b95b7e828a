package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/loader"
)

const (
	// The pause between a gate's scouts doubles from firstBackoff up to these.
	maxAwayPause     = time.Second
	maxOverloadPause = 2 * time.Second
	// scoutTrust is how long a scout must run without being refused for its server to count as relieved.
	scoutTrust = time.Second
	// overloadPatience is how long an overload holds jobs back. After it, each has only its own backoff.
	overloadPatience = 10 * time.Minute
	// forgetOutage is the gap between tries after which a failure counts as a new outage.
	forgetOutage = time.Minute
)

// errAtGate ends a try that has to wait for its server.
var errAtGate = errors.New("the attempt waits for its server")

// destination is where a part goes: a shard, one server, or with neither the home server or any shard.
type destination struct {
	shard  uint16
	server string
	// near is the replica of the shard that the job's group is on.
	near string
	// user is set where a server may be throttled for one user and not for another.
	user string
}

// gateKind is why a gate is closed.
type gateKind uint8

const (
	away gateKind = iota + 1
	overloaded
	throttled
)

// gate holds back a runner's jobs for a destination that is away, overloaded or throttled,
// without a thread and without using their attempts. One at a time goes ahead as a
// scout, and when a scout gets through, the gate is gone. The runner's mu guards it.
type gate struct {
	cause error
	kind  gateKind
	// since is when the trouble began. The last try that met it lasted from triedAt to failedAt.
	since, triedAt, failedAt time.Time
	pause                    time.Duration
	nextScout                time.Time
	// scout is the part that has been called to go ahead, and scoutLeft is when it did.
	scout     *part
	scoutLeft time.Time
	waiting   []waitingPart
}

type waitingPart struct {
	job  *job
	part *part
}

// destinationOf takes the replica that the job's group is on, if any.
func (p *part) destinationOf(setup *setup, user, near string) destination {
	to := destination{shard: p.shard, server: p.server, near: near}
	if p.trouble != nil && isPinned(setup, &p.trouble.last) {
		to = destination{server: p.trouble.last.Replica}
	}
	if setup.throttlesByUser() {
		to.user = user
	}
	return to
}

// throughGate runs the attempt, unless its destination's gate holds it back.
func (a *attempt) throughGate() error {
	r, began := a.batch.runner, time.Now()
	if a.followsGroup() {
		r.mu.Lock()
		a.near = r.serverNear(a.job, a.part)
		r.mu.Unlock()
	}
	a.to = a.part.destinationOf(a.setup, a.User, a.near)
	if r.gateCount.Load() > 0 {
		if err := r.enterGate(a); err != nil {
			return err
		}
	}
	err := a.run()
	if kind := a.gateFor(err); kind != 0 {
		return r.closeGate(a, kind, err, began)
	}
	if r.gateCount.Load() > 0 {
		r.leaveGate(a)
	}
	return err
}

// gateFor returns 0 for an error that holds no other job back.
func (a *attempt) gateFor(err error) gateKind {
	switch {
	case err == nil:
	case isThrottled(err):
		return throttled
	case chconn.NotSent(err) && a.setup.UnreachableTimeout > 0 && !a.batch.isAbandoned() &&
		(a.QueryID == "" || a.part.isOpen()):
		return away
	// Without retries each scout would be a job lost, so an overload is then left to fail them all.
	case isOverload(err) && a.setup.MaxRetries > 0:
		return overloaded
	}
	return 0
}

// enterGate returns nil if the attempt may go on, errAtGate if it waits, or the error that it fails with.
func (r *Runner) enterGate(a *attempt) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.openGatesLeftBy(a)
	g, now := r.gates[a.to], time.Now()
	// A throttle holds back only what is yet to be sent.
	if g == nil || g.kind == throttled && g.scout != a.part && (a.sent.IsOpen() || a.batch.isAbandoned()) {
		return nil
	}
	if g.kind == away && a.setup.UnreachableTimeout == 0 ||
		g.kind == overloaded && now.Sub(g.since) > overloadPatience ||
		g.isDeserted() && now.Sub(g.failedAt) > forgetOutage {
		r.openGate(a.to)
		return nil
	}
	if g.scout == a.part || g.isDeserted() && !now.Before(g.nextScout) {
		g.scout, g.scoutLeft = a.part, now
		r.advance()
		return nil
	}
	// A job that came after the last try waits for the next, since the server may be back.
	if g.hasExpired(a.setup.UnreachableTimeout) && a.batch.submitted.Before(g.triedAt) {
		a.noteOutage()
		return g.cause
	}
	r.waitAt(g, a, len(g.waiting))
	return errAtGate
}

// openGatesLeftBy opens a gate whose scout goes elsewhere by now, as the jobs behind it may.
func (r *Runner) openGatesLeftBy(a *attempt) {
	if a.part.trouble == nil {
		return
	}
	for to, g := range r.gates {
		if g.scout == a.part && to != a.to {
			r.openGate(to)
		}
	}
}

func (g *gate) isDeserted() bool { return g.scout == nil && len(g.waiting) == 0 }

func (g *gate) hasExpired(timeout time.Duration) bool {
	return g.kind == away && g.failedAt.Sub(g.since) >= timeout
}

func (a *attempt) noteOutage() {
	a.note = fmt.Sprintf("The server was away for longer than unreachable_timeout, %v.", a.setup.UnreachableTimeout)
}

// waitAt puts the attempt's part at a place in a gate's line, unless it is in the line already.
func (r *Runner) waitAt(g *gate, a *attempt, place int) {
	if again := a.part.troubled(); again.gate != g {
		again.gate = g
		g.waiting = slices.Insert(g.waiting, place, waitingPart{a.job, a.part})
	}
	if len(g.waiting) == 1 || place == 0 {
		r.advance()
	}
}

// closeGate notes that a try has met with trouble, and returns as enterGate does.
func (r *Runner) closeGate(a *attempt, kind gateKind, err error, began time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, now := r.gates[a.to], time.Now()
	if g == nil {
		g = new(gate)
		r.gates[a.to] = g
		r.gateCount.Store(int32(len(r.gates)))
	}
	r.countThrottled(g, now)
	if g.kind != kind || began.Sub(g.failedAt) > forgetOutage {
		g.kind, g.since, g.pause = kind, now, 0
	}
	place := len(g.waiting)
	// The tries that were under way when the gate closed say nothing new.
	if g.scout == a.part || g.pause == 0 {
		g.pause = g.nextPause()
		g.cause, g.triedAt, g.failedAt, g.nextScout = err, began, now, now.Add(g.pause)
		g.scout, place = nil, 0 // it stays first, so that one thread keeps its order
	}
	switch {
	case kind == overloaded:
		r.advance()
		return err
	case g.hasExpired(a.setup.UnreachableTimeout):
		r.releaseAll(g)
		a.noteOutage()
		return err
	}
	r.waitAt(g, a, place)
	return errAtGate
}

func (g *gate) nextPause() time.Duration {
	switch g.kind {
	case throttled:
		return throttleInterval
	case away:
		return min(max(2*g.pause, firstBackoff), maxAwayPause)
	}
	return min(max(2*g.pause, firstBackoff), maxOverloadPause)
}

// reachedServer opens the gate of a server that was away or throttled, as soon as it has let the attempt through.
func (a *attempt) reachedServer() {
	r := a.batch.runner
	if r.gateCount.Load() == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.gates[a.to]; g != nil && g.kind != overloaded {
		r.openGate(a.to)
	}
}

// leaveGate notes the end of a try that met with no trouble. A scout that
// never went to the server has shown nothing, and makes way for another.
func (r *Runner) leaveGate(a *attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch g := r.gates[a.to]; {
	case g == nil || g.scout != a.part:
	case a.QueryID == "":
		g.scout = nil
		r.advance()
	default:
		r.openGate(a.to)
	}
}

func (r *Runner) openGate(to destination) {
	r.countThrottled(r.gates[to], time.Now())
	r.releaseAll(r.gates[to])
	delete(r.gates, to)
	r.gateCount.Store(int32(len(r.gates)))
}

func (r *Runner) releaseAll(g *gate) {
	jobs := make([]*loader.Job, len(g.waiting))
	for i, w := range g.waiting {
		w.part.trouble.gate, jobs[i] = nil, &w.job.Job
	}
	g.waiting = nil
	r.engine.loader.Release(jobs...)
}

// tendGates calls the scouts that are due, and returns when to do so again.
func (r *Runner) tendGates(now time.Time) (next time.Time) {
	for to, g := range r.gates {
		next = earliest(next, r.tendGate(to, g, now))
	}
	return next
}

func (r *Runner) tendGate(to destination, g *gate, now time.Time) (next time.Time) {
	isOut := g.scout != nil && !g.scoutLeft.IsZero()
	switch {
	case isOut && g.kind != overloaded:
		return time.Time{}
	case isOut && now.Sub(g.scoutLeft) < scoutTrust:
		return g.scoutLeft.Add(scoutTrust)
	case isOut:
		r.openGate(to)
		return time.Time{}
	case now.Before(g.nextScout) && len(g.waiting) > 0:
		return g.nextScout
	case now.Before(g.nextScout):
		return time.Time{}
	}
	// A scout that was called and has not come may have been cancelled, so the next is called.
	g.scout = nil
	for g.scout == nil && len(g.waiting) > 0 {
		first := g.waiting[0]
		g.waiting[0] = waitingPart{}
		g.waiting = g.waiting[1:]
		first.part.trouble.gate = nil
		if first.job.Status() == loader.Pending {
			g.scout, g.scoutLeft, g.nextScout = first.part, time.Time{}, now.Add(maxAwayPause)
			r.engine.loader.Release(&first.job.Job)
			next = g.nextScout
		}
	}
	return next
}

// obstacle says what keeps jobs at a gate, with mu held. It is empty if nothing does.
func (r *Runner) obstacle() string {
	var oldest *gate
	for _, g := range r.gates {
		if !g.isDeserted() && (oldest == nil || g.since.Before(oldest.since)) {
			oldest = g
		}
	}
	switch {
	case oldest == nil:
		return ""
	case oldest.kind == throttled:
		held, _ := errors.AsType[*throttleError](oldest.cause)
		return fmt.Sprintf("jobs wait for the throttle_query on %s, since %s", held.address, held.brief)
	case oldest.kind == away:
		return fmt.Sprintf("jobs wait for a server that is unreachable, for up to unreachable_timeout (%v): %v",
			r.setup.Load().UnreachableTimeout, oldest.cause)
	}
	return fmt.Sprintf("jobs wait for a server that is overloaded (%s)", codeOf(oldest.cause))
}
