package schedule

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// world is a store and a runner that outlive their Scheduler.
type world struct {
	mu     sync.Mutex
	stored map[runnerdef.Name]store.Schedule
	// queued has the tick of each batch, by its id.
	queued map[uint64]time.Time
	lastID uint64
	// busyUntil is when the jobs end.
	busyUntil time.Time
	// steps counts down to a crash, from which on nothing has an effect.
	steps int
}

var errCrashed = errors.New("crashed")

func (w *world) step(effect func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.steps == 0 {
		return errCrashed
	}
	w.steps--
	effect()
	return nil
}

func (w *world) Schedules() (all []store.Schedule, _ error) {
	return slices.Collect(maps.Values(w.stored)), nil
}

func (w *world) PutSchedule(s *store.Schedule) error {
	return w.step(func() { w.stored[s.Definition.Name] = *s })
}

func (w *world) RemoveSchedule(name runnerdef.Name) error {
	return w.step(func() { delete(w.stored, name) })
}

func (w *world) HasPending(context.Context, runnerdef.Name, uint64) (pending bool, err error) {
	err = w.step(func() { pending = time.Now().Before(w.busyUntil) })
	return pending, err
}

func (w *world) EverQueued(_ context.Context, _ runnerdef.Name, id uint64, _ int) (queued bool, err error) {
	err = w.step(func() { _, queued = w.queued[id] })
	return queued, err
}

func (w *world) insert(_ context.Context, _ *runnerdef.Schedule, tick time.Time, use func(Jobs) error) error {
	var id uint64
	if err := w.step(func() { w.lastID++; id = w.lastID }); err != nil {
		return err
	}
	return use(Jobs{FirstID: id, Count: 1, Queue: func(context.Context) error {
		return w.step(func() { w.queued[id] = tick })
	}})
}

func newWorld() *world {
	return &world{stored: map[runnerdef.Name]store.Schedule{}, queued: map[uint64]time.Time{}, steps: -1}
}

func (w *world) open(t *testing.T) *Scheduler {
	s := New(Options{Store: w, Runners: w, Insert: w.insert})
	if err := s.Load(); err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// hours lists the ticks that were queued. A test's clock starts at midnight.
func (w *world) hours() string {
	var hours []int
	for _, id := range slices.Sorted(maps.Keys(w.queued)) {
		hours = append(hours, w.queued[id].UTC().Hour())
	}
	return fmt.Sprint(hours)
}

func anyone(*runnerdef.Schedule) error { return nil }

func createHourly(t *testing.T, s *Scheduler, name string, catchUp bool) runnerdef.Name {
	definition := runnerdef.Schedule{
		Name: runnerdef.Name{Table: name}, Timing: runnerdef.Timing{Every: 1, Unit: "HOUR"}, CatchUp: catchUp,
	}
	if err := s.Create(t.Context(), definition, anyone); err != nil {
		t.Fatal(err)
	}
	return definition.Name
}

func TestEachTickFiresOnceWhereverACrashComes(t *testing.T) {
	for steps := 1; steps < 16; steps++ {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld()
			w.steps = steps
			s := w.open(t)
			createHourly(t, s, "s", true)
			time.Sleep(210 * time.Minute)
			s.Close()
			w.steps = -1
			s = w.open(t)
			time.Sleep(time.Hour)
			s.Close()
			if got := w.hours(); got != "[1 2 3 4]" || s.List()[0].Fired != 4 {
				t.Errorf("with a crash after %d steps: %s, %+v", steps, got, s.List())
			}
		})
	}
}

func TestMissedTicks(t *testing.T) {
	for catchUp, want := range map[bool]string{false: "[1 4 7] 4", true: "[1 2 3 4 5 6 7] 0"} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld()
			w.busyUntil = time.Now().Add(250 * time.Minute)
			s := w.open(t)
			name := createHourly(t, s, "s", catchUp)
			time.Sleep(150 * time.Minute)
			if err := s.Run(t.Context(), name, anyone); !errors.Is(err, errPending) || s.List()[0].State != "blocked" {
				t.Errorf("while jobs are pending: %v, %+v", err, s.List())
			}
			time.Sleep(2 * time.Hour)
			err := s.SetStopped(t.Context(), name, true, anyone)
			createHourly(t, s, "s", catchUp) // replacing it neither starts it nor forgets its ticks
			time.Sleep(3 * time.Hour)
			err = errors.Join(err, s.SetStopped(t.Context(), name, false, anyone))
			time.Sleep(time.Second)
			s.Close()
			if got := fmt.Sprint(w.hours(), " ", s.List()[0].Missed); got != want || err != nil {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
		})
	}
}

func TestANewTimingKeepsTheTicksThatAreDue(t *testing.T) {
	for stopped, want := range map[bool]string{true: "[1 2 2 3 3 4]", false: "[1 2 3 4]"} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld()
			s := w.open(t)
			name := createHourly(t, s, "s", true)
			time.Sleep(70 * time.Minute)
			err := s.SetStopped(t.Context(), name, stopped, anyone)
			time.Sleep(150 * time.Minute)
			halfHourly := runnerdef.Schedule{
				Name: name, Timing: runnerdef.Timing{Every: 30, Unit: "MINUTE"}, CatchUp: true,
			}
			err = errors.Join(err, s.Create(t.Context(), halfHourly, anyone))
			err = errors.Join(err, s.SetStopped(t.Context(), name, false, anyone))
			time.Sleep(30 * time.Minute)
			s.Close()
			if got := w.hours(); got != want || err != nil {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
		})
	}
}

func TestIdleSchedulesHaveNoGoroutines(t *testing.T) {
	before, s := runtime.NumGoroutine(), newWorld().open(t)
	for i := range 1000 {
		definition := runnerdef.Schedule{
			Name: runnerdef.Name{Table: fmt.Sprint(i)}, Timing: runnerdef.Timing{Every: 100, Unit: "YEAR"},
		}
		if err := s.Create(t.Context(), definition, anyone); err != nil {
			t.Fatal(err)
		}
	}
	if after := runtime.NumGoroutine(); after > before {
		t.Errorf("%d goroutines became %d", before, after)
	}
}
