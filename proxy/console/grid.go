package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/history"
)

const (
	// cellsInLine is as in the style sheet. A grid has about gridLines lines, and each server at least one.
	cellsInLine = 60
	gridLines   = 10
	// maxBands bounds the servers shown. Those with unresolved jobs go first.
	maxBands = 100
)

// grid shows jobs by server. A cell stands for a group of jobs that follow each other, and takes
// the look of the one that most needs a person, so that one failure among 100,000 jobs shows.
type grid struct {
	Bands []band
	// PerCell is how many jobs a group has.
	PerCell int64
	// IsCut says that there are earlier jobs, at EarlierURL. HiddenBands counts the servers left out.
	IsCut       bool
	EarlierURL  string
	HiddenBands int64

	address    address
	ids        history.Span
	hasCluster bool
	census     engine.Census
	running    []runningJob
	groups     []jobGroup
}

type server struct {
	Shard   int
	Replica string
}

type runningJob struct {
	id uint64
	on server
}

// jobGroup is a column of the grid.
type jobGroup struct {
	history.Span
	// waiting counts the jobs that are pending and not running. They have no server yet.
	waiting uint64
}

// band is a server's cells, one for each group.
type band struct {
	server
	Label, URL string
	Cells      []cell
	Unresolved int64
}

type cell struct {
	// Class is empty if the group has nothing on that server.
	Class, Title, URL string
	// IsFirst marks the one that Tab stops at.
	IsFirst bool
}

// newGrid notes what is pending now. arrange and fill must follow.
func newGrid(view *control.View, at address, ids history.Span) grid {
	g := grid{address: at, ids: ids, hasCluster: view.Options.Cluster != "", census: view.Census()}
	for job := range view.RunningJobs() {
		g.running = append(g.running, runningJob{job.ID, g.serverOf(job.Shard, job.Replica)})
	}
	return g
}

func (g *grid) serverOf(shard int, replica string) server {
	if !g.hasCluster {
		return server{}
	}
	return server{shard, replica}
}

// arrange makes the groups. Ids have gaps, so a group is a number of jobs and not a fixed range.
func (g *grid) arrange(past history.Outline) {
	var pending []history.Span
	for _, span := range g.census.First {
		if shown, exists := span.Overlap(g.ids); exists {
			pending = append(pending, shown)
		}
	}
	spans := history.Merge(slices.Concat(past.Spans, pending))
	var jobs uint64
	for _, span := range spans {
		jobs += span.Len()
	}
	perCell := roundUp(jobs, cellsInLine*uint64(max(gridLines/max(past.Servers, 1), 1)))
	g.PerCell, g.groups = int64(perCell), groupsOf(spans, perCell)
	g.IsCut = past.IsCut && len(past.Spans) > 0
	if g.IsCut {
		earliest := slices.MinFunc(past.Spans, func(a, b history.Span) int { return cmp.Compare(a.First, b.First) })
		g.EarlierURL = g.address.With("to", strconv.FormatUint(earliest.First-1, 10))
	}
	for _, span := range pending {
		for i := g.groupOf(span.First); i < len(g.groups) && g.groups[i].First <= span.Last; i++ {
			both, _ := span.Overlap(g.groups[i].Span)
			g.groups[i].waiting += both.Len()
		}
	}
}

// roundUp returns the least of 1, 2, 5, 10, 20 and so on that cuts a total into no more than so many parts.
func roundUp(total, parts uint64) uint64 {
	for power := uint64(1); ; power *= 10 {
		for _, digit := range []uint64{1, 2, 5} {
			if digit*power*parts >= total {
				return digit * power
			}
		}
	}
}

func groupsOf(spans []history.Span, size uint64) (groups []jobGroup) {
	var room uint64
	for _, rest := range spans {
		for rest.First <= rest.Last {
			if room == 0 {
				groups, room = append(groups, jobGroup{Span: rest}), size
			}
			taken := min(room, rest.Len())
			rest.First += taken
			room -= taken
			groups[len(groups)-1].Last = rest.First - 1
		}
	}
	return groups
}

// groupOf returns the index of the first group that does not end before an id.
func (g *grid) groupOf(id uint64) int {
	i, _ := slices.BinarySearchFunc(g.groups, id, func(group jobGroup, id uint64) int {
		return cmp.Compare(group.Last, id)
	})
	return i
}

func (g *grid) starts() (ids []uint64) {
	for _, group := range g.groups {
		ids = append(ids, group.First)
	}
	return ids
}

// A cell counts its jobs by state: those of history, and these.
const (
	stateRunning history.State = "running"
	statePending history.State = "pending"
)

// cellStates are in the order in which they decide a cell's look.
var cellStates = [...]struct {
	state history.State
	words string
}{
	{history.StateFailed, "failed"}, {history.StateInDoubt, "in doubt"}, {history.StateDifferent, "different"},
	{stateRunning, "running"},
	{history.StateRetrying, "retrying"}, {statePending, "pending"}, {history.StateCanceled, "cancelled"},
	{history.StateRecovered, "recovered"}, {history.StateOK, "OK"},
}

// tally is a server's jobs, by group and state.
type tally []map[history.State]uint64

func (t tally) add(group int, state history.State, jobs uint64) {
	if t[group] == nil {
		t[group] = map[history.State]uint64{}
	}
	t[group][state] += jobs
}

// fill makes the bands.
func (g *grid) fill(counts []history.Count) {
	tallies := map[server]tally{}
	add := func(on server, id uint64, state history.State, jobs uint64) {
		if i := g.groupOf(id); i < len(g.groups) && g.groups[i].Has(id) {
			if tallies[on] == nil {
				tallies[on] = make(tally, len(g.groups))
			}
			tallies[on].add(i, state, jobs)
		}
	}
	for _, count := range counts {
		add(g.serverOf(int(count.Shard), count.Replica), count.Group, history.State(count.State), count.Jobs)
	}
	for i, job := range g.running {
		add(job.on, job.id, stateRunning, 1)
		at := g.groupOf(job.id)
		if isNew := i == 0 || g.running[i-1].id != job.id; isNew && at < len(g.groups) && g.groups[at].Has(job.id) {
			g.groups[at].waiting -= min(g.groups[at].waiting, 1)
		}
	}
	if len(tallies) == 0 && len(g.groups) > 0 {
		tallies[server{}] = make(tally, len(g.groups))
	}
	servers := slices.SortedFunc(maps.Keys(tallies), func(a, b server) int {
		return cmp.Or(a.Shard-b.Shard, cmp.Compare(a.Replica, b.Replica))
	})
	if len(servers) > maxBands {
		slices.SortStableFunc(servers, func(a, b server) int {
			return cmp.Compare(tallies[b].unresolved(), tallies[a].unresolved())
		})
		servers, g.HiddenBands = servers[:maxBands], int64(len(servers)-maxBands)
	}
	for _, on := range servers {
		g.Bands = append(g.Bands, g.bandOf(on, tallies[on]))
	}
}

func (t tally) unresolved() (jobs int64) {
	for _, states := range t {
		jobs += int64(states[history.StateFailed] + states[history.StateInDoubt])
	}
	return jobs
}

func (g *grid) bandOf(on server, jobs tally) band {
	b := band{server: on, Label: fmt.Sprint("Shard ", on.Shard), Unresolved: jobs.unresolved()}
	switch {
	case !g.hasCluster:
		b.Label = "Home server"
	case on.Shard == 0:
		b.Label = "No server yet"
	}
	if on.Replica != "" {
		b.URL = g.address.With("server", on.Replica) + "#list"
	}
	hasFirst := false
	for i, group := range g.groups {
		// A single job that has ended here may still be pending elsewhere.
		if group.waiting > 0 && (g.PerCell > 1 || jobs[i] == nil) {
			jobs.add(i, statePending, group.waiting)
		}
		c := g.cellOf(group, jobs[i])
		c.IsFirst = !hasFirst && c.Class != ""
		hasFirst = hasFirst || c.IsFirst
		b.Cells = append(b.Cells, c)
	}
	return b
}

func (g *grid) cellOf(group jobGroup, jobs map[history.State]uint64) (c cell) {
	var parts []string
	for _, look := range cellStates {
		if n := jobs[look.state]; n > 0 {
			c.Class = cmp.Or(c.Class, string(look.state))
			parts = append(parts, amount(n)+" "+look.words)
		}
	}
	if c.Class == string(statePending) && len(parts) > 1 {
		c.Class = "partly"
	}
	if group.Len() == 1 {
		c.Title = fmt.Sprintf("Job %d: %s", group.First, strings.ReplaceAll(strings.Join(parts, ", "), "1 ", ""))
		c.URL = jobURL(group.First)
		return c
	}
	c.Title = fmt.Sprintf("Jobs %d–%d: %s", group.First, group.Last, strings.Join(parts, ", "))
	c.URL = fmt.Sprintf("%s?from=%d&to=%d", g.address.Path, group.First, group.Last)
	return c
}
