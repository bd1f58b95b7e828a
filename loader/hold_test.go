package loader_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/loader"
)

func TestHeldJobsHoldNothingBack(t *testing.T) {
	scenario(t, func(r *rig) {
		high, low := r.AddPool("high", 0, 1), r.AddPool("low", 1, 1)
		start := time.Now()
		at := func(name string, delay time.Duration) *loader.Job {
			job := r.job(high, name, nothing)
			job.HoldUntil(start.Add(delay))
			return job
		}
		manual, moved, dropped := r.job(high, "manual", nothing), at("moved", time.Hour), at("dropped", time.Second)
		manual.Hold()
		r.schedule(manual, moved, dropped, at("b", 2*time.Second), at("c", 2*time.Second), at("d", 2*time.Second),
			at("a", time.Second), at("past", -time.Second), r.job(low, "low", nothing))
		r.wantOrder("past low")
		equal(r, "state", manual.Info().State, loader.Held)
		r.Cancel(nil, dropped)
		r.ReleaseAt(start.Add(3*time.Second), moved)
		r.must(r.Wait(r.t.Context(), moved))
		equal(r, "start", moved.Info().Started.Sub(start), 3*time.Second)
		r.Release(manual)
		r.wantOrder("past low a b c d moved manual")
	})
}

func TestRetry(t *testing.T) {
	scenario(t, func(r *rig) {
		high, low := r.AddPool("high", 0, 1), r.AddPool("low", 1, 1)
		start := time.Now()
		flaky := r.job(high, "flaky", func(context.Context, *loader.Job) error {
			if time.Since(start) < 2*time.Second {
				return loader.RetryAt(time.Now().Add(time.Second))
			}
			return nil
		})
		after := r.job(high, "after", nothing, flaky)
		r.schedule(after, r.job(low, "low", nothing))
		r.must(r.Wait(r.t.Context(), after))
		r.wantOrder("flaky low flaky flaky after")
	})
}

// parksOnce returns a body that does something and parks on its first run.
func parksOnce(first func(*loader.Job)) loader.Func {
	ran := false
	return func(_ context.Context, self *loader.Job) error {
		if ran {
			return nil
		}
		ran = true
		first(self)
		return loader.ErrParked
	}
}

func TestParkedJobKeepsItsPlace(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		g := make(gate)
		parked := r.job(pool, "parked", parksOnce(func(*loader.Job) {}))
		r.schedule(parked, r.job(pool, "busy", g.pass), r.job(pool, "last", nothing))
		r.Release(parked)
		g.open()
		r.wantOrder("parked busy parked last")
	})
}

func TestReleaseAndCancelMayComeBeforeTheJobHasParked(t *testing.T) {
	scenario(t, func(r *rig) {
		pool := r.AddPool("p", 0, 1)
		released := r.job(pool, "released", parksOnce(func(self *loader.Job) { r.Release(self) }))
		canceled := r.job(pool, "canceled", parksOnce(func(self *loader.Job) { r.Cancel(errBoom, self) }))
		r.schedule(released, canceled)
		r.wantOrder("released released canceled")
		r.wantStatus(loader.Canceled, canceled)
		equal(r, "cause", errors.Is(canceled.Err(), errBoom), true)
	})
}
