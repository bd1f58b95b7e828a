package engine

import (
	"fmt"
	"slices"
	"sync"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// hasBegun reports whether this job has made an attempt at the part.
func (p *part) hasBegun() bool { return p.attempts > 0 || p.isOpen() }

// reach returns how many of a job's parts, from the first, a rollout has come to.
func reach(rollout runnerdef.Rollout, parts []part) int {
	if rollout == runnerdef.Parallel {
		return len(parts)
	}
	done := slices.IndexFunc(parts, func(p part) bool { return p.status != history.OK })
	if done < 0 || done > 0 && rollout == runnerdef.Canary {
		return len(parts)
	}
	return done + 1
}

// rollOut makes an attempt at each part that is due one, and reports whether any was made. The job gives up its
// thread between the steps of a rollout, so that SYSTEM STOP takes effect there.
func (j *job) rollOut(encoded string) (tried bool) {
	r := j.batch.runner
	rollout := r.setup.Load().Rollout
	j.haltAfterFailure(rollout, encoded) // which may have come just before a restart
	reached := reach(rollout, j.parts)
	tried = j.tryAtOnce(encoded, reached)
	j.haltAfterFailure(rollout, encoded)
	if reach(rollout, j.parts) > reached {
		r.engine.loader.Release(&j.Job) // so that it keeps its place
	}
	return tried
}

func (j *job) tryAtOnce(encoded string, reached int) (tried bool) {
	r := j.batch.runner
	var servers sync.WaitGroup
	r.mu.Lock()
	j.isFannedOut = true
	for i := range j.parts {
		p := &j.parts[i]
		p.busy = p.status == 0 && (i < reached || p.hasBegun())
		if !p.busy {
			continue
		}
		servers.Go(func() {
			made := j.try(p, encoded)
			r.mu.Lock()
			defer r.mu.Unlock()
			p.busy, tried = false, tried || made
		})
	}
	r.mu.Unlock()
	servers.Wait()
	return tried
}

// haltAfterFailure cancels the parts that have not begun, once any has ended other than OK.
func (j *job) haltAfterFailure(rollout runnerdef.Rollout, encoded string) {
	failed := slices.IndexFunc(j.parts, func(p part) bool { return p.status > history.OK })
	if rollout == runnerdef.Parallel || failed < 0 {
		return
	}
	b, r := j.batch, j.batch.runner
	cause := j.Stopped()
	if cause == nil {
		cause = canceled(fmt.Sprintf("its %s rollout stopped, since it did not end OK on %s", rollout,
			j.parts[failed].describe()))
	} else if r.suspended() {
		return
	}
	r.mu.Lock()
	j.isFannedOut = false
	r.mu.Unlock()
	b.recordParts(j, j.ordinal(), encoded, j.parts, history.Canceled, cause, (*part).hasBegun)
}

func (p *part) describe() string {
	if p.isForReplica() {
		return fmt.Sprintf("%s of shard %d", p.server, p.shard)
	}
	return fmt.Sprint("shard ", p.shard)
}
