package dispatch

import (
	"fmt"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
)

// A query may rightly take hours without a word from its server. So the
// watchdog never times queries: while one hears nothing, it checks that the server still
// answers a ping. Its times are in ticks.
const (
	tickLength = 250 * time.Millisecond

	waitBeforeProbe = 2   // of a lane
	probeInterval   = 4   // since a server was last heard from
	suspectAfter    = 4   // of a probe without an answer
	forgetAfter     = 240 // since a lane last cared
)

type health uint8

const (
	answering health = iota
	// A suspect server is slow to answer a ping. Other replicas are preferred.
	suspect
	// A silent server has let a ping time out, and has answered no query since.
	silent
)

// server is what is known of a server that some lane has waited for.
type server struct {
	replica *cluster.Replica // nil for the home server
	health  health
	probing bool
	// The ticks at which it last answered, was last asked about, and began to keep silent.
	heard, wanted, quietSince int64
}

func (d *Dispatcher) health(pool *chconn.Pool) health {
	s := d.watched[pool]
	if s == nil {
		return answering
	}
	s.wanted = d.tick
	return s.health
}

func (d *Dispatcher) heardFrom(pool *chconn.Pool) {
	if s := d.watched[pool]; s != nil {
		s.health, s.heard, s.quietSince = answering, d.tick, d.tick
	}
}

func (d *Dispatcher) startTicking() {
	switch {
	case d.ticking || d.ctx.Err() != nil:
	case d.timer == nil:
		d.ticking, d.timer = true, time.AfterFunc(tickLength, d.inspect)
	default:
		d.ticking = true
		d.timer.Reset(tickLength)
	}
}

func (d *Dispatcher) inspect() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ticking = false
	if d.ctx.Err() != nil {
		return
	}
	d.tick++
	for _, l := range d.busy {
		if l.conn != nil && l.conn.Received() != l.received {
			l.received, l.since = l.conn.Received(), d.tick
			l.setStalled(false)
			d.heardFrom(l.Pool())
		} else if d.tick-l.since >= waitBeforeProbe {
			d.inspectLane(l)
		}
	}
	for pool, s := range d.watched {
		d.inspectServer(pool, s)
	}
	if len(d.busy)+len(d.watched) > 0 {
		d.startTicking()
	}
}

func (d *Dispatcher) watch(pool *chconn.Pool, replica *cluster.Replica) health {
	if d.watched[pool] == nil {
		d.watched[pool] = &server{replica: replica, heard: d.tick - probeInterval}
	}
	return d.health(pool)
}

func (d *Dispatcher) inspectLane(l *Lane) {
	// A lane that is still connecting may be waiting for any of its replicas.
	own, best := answering, silent
	if l.route.Cluster == nil {
		own = d.watch(l.route.Pool, nil)
	} else {
		for _, replica := range l.route.Cluster.Candidates(l.route.Choice) {
			if l.conn == nil || replica == l.replica {
				own = max(own, d.watch(replica.Pool(), replica))
			}
			best = min(best, d.health(replica.Pool()))
		}
	}
	l.setStalled(own != answering && best == answering || own == silent && l.route.Spread)
	if own != silent || l.conn == nil {
		return
	}
	if quiet := time.Duration(d.tick-d.watched[l.Pool()].quietSince) * tickLength; quiet >= d.patience {
		l.conn.Interrupt(&chconn.Error{
			Address: l.conn.Address(), Sent: true, Err: fmt.Errorf("%w for %v", errFrozen, d.patience),
		})
	}
}

func (d *Dispatcher) inspectServer(pool *chconn.Pool, s *server) {
	if s.probing && s.health == answering && d.tick-s.quietSince >= suspectAfter {
		s.health = suspect
	}
	if s.health != answering && s.replica != nil {
		s.replica.MarkDown()
	}
	switch {
	case s.probing:
	case s.wanted != d.tick && (s.health == answering || d.tick-s.wanted > forgetAfter):
		delete(d.watched, pool)
	case d.tick-s.heard >= probeInterval:
		s.probing = true
		if s.health == answering {
			s.quietSince = d.tick
		}
		d.probes.Go(func() { d.probe(pool, s) })
	}
}

func (d *Dispatcher) probe(pool *chconn.Pool, s *server) {
	began := time.Now()
	var err error
	if s.replica != nil {
		err = s.replica.Probe(d.ctx)
	} else {
		err = pool.Ping(d.ctx)
	}
	// A refusal is an answer too: it keeps nobody waiting.
	timedOut := chconn.NotSent(err) && time.Since(began) >= tickLength

	d.mu.Lock()
	defer d.mu.Unlock()
	s.probing = false
	switch {
	case !timedOut:
		d.heardFrom(pool)
	case s.health != answering || d.tick-s.heard > probeInterval:
		s.health = silent
	}
}
