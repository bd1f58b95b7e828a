//go:build bench

package integration

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const raceRounds = 5

// race times one path beside its peer. The two take turns, so that a change in
// the machine's speed hits both.
type race struct {
	path string
	// count is how many units, such as queries or rows, one lap handles.
	count      int
	unit       string
	ours, peer entrant
}

// entrant is one side of a race.
type entrant struct {
	name string
	// lap does the timed work. before and after, which may be nil, are not timed.
	before, lap, after func()
	// pids are the processes whose CPU time counts as this side's.
	pids []int
}

// lapTime is the median of an entrant's laps.
type lapTime struct{ wall, cpu time.Duration }

// run warms both sides up, races them, and prints the medians with their ratios.
func (r race) run(t *testing.T) (ours, peer lapTime) {
	t.Helper()
	var walls, cpus [2][]time.Duration
	for round := range raceRounds + 1 {
		for turn := range 2 {
			side := (round + turn) % 2
			lap := [2]entrant{r.ours, r.peer}[side].time(t)
			if round > 0 {
				walls[side], cpus[side] = append(walls[side], lap.wall), append(cpus[side], lap.cpu)
			}
		}
	}
	ours, peer = lapTime{median(walls[0]), median(cpus[0])}, lapTime{median(walls[1]), median(cpus[1])}
	fmt.Printf("\n%s: %.2fx the peer's speed", r.path, peer.wall.Seconds()/ours.wall.Seconds())
	if ours.cpu > 0 && peer.cpu > 0 {
		fmt.Printf(", on %.2fx its CPU", ours.cpu.Seconds()/peer.cpu.Seconds())
	}
	fmt.Printf("\n%s\n%s\n", r.line("clickrunner", ours), r.line(r.peer.name, peer))
	return ours, peer
}

func (r race) line(name string, lap lapTime) string {
	return fmt.Sprintf("  %-24s %12.0f %s/s %10.3f s %10.2f us CPU each",
		name, float64(r.count)/lap.wall.Seconds(), r.unit, lap.wall.Seconds(), lap.cpu.Seconds()*1e6/float64(r.count))
}

func (e entrant) time(t *testing.T) lapTime {
	if e.before != nil {
		e.before()
	}
	cpu, start := cpuTime(t, e.pids), time.Now()
	e.lap()
	lap := lapTime{time.Since(start), cpuTime(t, e.pids) - cpu}
	if e.after != nil {
		e.after()
	}
	return lap
}

func median(values []time.Duration) time.Duration {
	slices.Sort(values)
	return values[len(values)/2]
}

// cpuTime is the user and system time that processes have used, from /proc.
func cpuTime(t testing.TB, pids []int) (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, pid := range pids {
		stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))(t))
		for _, ticks := range strings.Fields(stat[strings.LastIndexByte(stat, ')'):])[12:14] {
			total += time.Duration(must(strconv.Atoi(ticks))(t)) * tick
		}
	}
	return total
}

// inParallel has each of several clients do a step so many times.
func inParallel(t testing.TB, clients, times int, step func(client int) error) {
	var group sync.WaitGroup
	for client := range clients {
		group.Go(func() {
			for range times {
				if err := step(client); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
}
