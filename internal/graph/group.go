package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

const (
	// A picture past one of these is too wide or too tangled to read.
	maxColumns   = 24
	edgesPerNode = 4
	// failuresShown is how many failed jobs keep a node of their own.
	failuresShown = 5
	maxLabel      = 36
)

// node stands for one job, or for several that are alike.
type node struct {
	jobs   []*Job
	needs  []*node
	index  int
	column int
}

// groupKey is what the jobs of a node have in common.
type groupKey struct {
	id, pool uint64
	depth    int
	stage    Stage
	stem     string
}

// grouping says which traits keep jobs apart, beside their stage.
type grouping struct{ id, depth, pool, stem bool }

// group returns the finest grouping that is readable, dependencies first. A
// limit of 0 gives every job a node.
func group(jobs []Job, limit int) []*node {
	ordered, depths := byDepth(jobs)
	var nodes []*node
	for _, by := range []grouping{
		{id: true},
		{depth: true, pool: true, stem: true},
		{pool: true, stem: true},
		{depth: true, pool: true},
		{pool: true},
		{},
	} {
		bound := limit
		if limit == 0 || by == (grouping{}) {
			bound = len(jobs)
		}
		if nodes = by.gather(ordered, depths, bound); nodes == nil {
			continue
		}
		if edges, columns := connect(nodes); limit == 0 || edges <= edgesPerNode*limit && columns <= maxColumns {
			break
		}
	}
	return nodes
}

// gather returns nil as soon as it has more nodes than limit.
func (by grouping) gather(jobs []*Job, depths map[uint64]int, limit int) []*node {
	var nodes []*node
	byKey := map[groupKey]*node{}
	failures := 0
	for _, job := range jobs {
		key := groupKey{stage: job.Stage}
		if job.Stage == Failed {
			failures++
		}
		if by.id || job.Stage == Failed && failures <= failuresShown {
			key.id = job.ID
		}
		if by.depth {
			key.depth = depths[job.ID]
		}
		if by.pool {
			key.pool = job.PoolID
		}
		if by.stem {
			key.stem = stem(job.Name)
		}
		if byKey[key] == nil {
			if len(nodes) == limit {
				return nil
			}
			byKey[key] = &node{index: len(nodes)}
			nodes = append(nodes, byKey[key])
		}
		byKey[key].jobs = append(byKey[key].jobs, job)
	}
	return nodes
}

// byDepth sorts jobs by the length of the longest chain that they depend on.
func byDepth(jobs []Job) ([]*Job, map[uint64]int) {
	depths := make(map[uint64]int, len(jobs))
	all := make([]*Job, len(jobs))
	for i := range jobs {
		all[i], depths[jobs[i].ID] = &jobs[i], 0
	}
	left, dependents := map[uint64]int{}, map[uint64][]uint64{}
	var free []uint64
	for _, job := range all {
		for _, id := range job.Dependencies {
			if _, listed := depths[id]; listed {
				left[job.ID]++
				dependents[id] = append(dependents[id], job.ID)
			}
		}
		if left[job.ID] == 0 {
			free = append(free, job.ID)
		}
	}
	for i := 0; i < len(free); i++ {
		for _, id := range dependents[free[i]] {
			depths[id] = max(depths[id], depths[free[i]]+1)
			left[id]--
			if left[id] == 0 {
				free = append(free, id)
			}
		}
	}
	slices.SortFunc(all, func(a, b *Job) int { return cmp.Or(depths[a.ID]-depths[b.ID], cmp.Compare(a.ID, b.ID)) })
	return all, depths
}

// connect gives nodes their edges and columns. Groups may need each other both
// ways; of two that are connected, the earlier is always to the left.
func connect(nodes []*node) (edges, columns int) {
	home := map[uint64]*node{}
	for _, n := range nodes {
		for _, job := range n.jobs {
			home[job.ID] = n
		}
	}
	for _, n := range nodes {
		needs := map[*node]bool{}
		for _, job := range n.jobs {
			for _, id := range job.Dependencies {
				if other := home[id]; other != nil && other != n {
					needs[other] = true
				}
			}
		}
		n.needs = slices.SortedFunc(maps.Keys(needs), func(a, b *node) int { return a.index - b.index })
		for _, other := range n.needs {
			if other.index < n.index {
				n.column = max(n.column, other.column+1)
			} else {
				other.column = max(other.column, n.column+1)
			}
		}
		edges, columns = edges+len(needs), max(columns, n.column+1)
	}
	return edges, columns
}

// stem replaces each number in a name by a star.
func stem(name string) string {
	var out strings.Builder
	inNumber := false
	for _, r := range name {
		if !unicode.IsDigit(r) {
			out.WriteRune(r)
		} else if !inNumber {
			out.WriteByte('*')
		}
		inNumber = unicode.IsDigit(r)
	}
	return out.String()
}

func (n *node) look() look { return n.jobs[0].Stage.look() }

func (n *node) shape() shape {
	if !n.all(func(job *Job) bool { return shapeOf(job.PoolID) == shapeOf(n.jobs[0].PoolID) }) {
		return rounded
	}
	return shapeOf(n.jobs[0].PoolID)
}

func (n *node) all(holds func(*Job) bool) bool {
	return !slices.ContainsFunc(n.jobs, func(job *Job) bool { return !holds(job) })
}

// labels returns a node's two lines.
func (n *node) labels() (title, detail string) {
	first := n.jobs[0]
	pattern, pool := stem(first.Name), first.Pool
	switch {
	case len(n.jobs) == 1:
		title = shorten(first.Name)
	case n.all(func(job *Job) bool { return job.Name == first.Name }):
		title = fmt.Sprintf("%d × %s", len(n.jobs), shorten(first.Name))
	case n.all(func(job *Job) bool { return stem(job.Name) == pattern }):
		title = fmt.Sprintf("%d × %s", len(n.jobs), shorten(pattern))
	default:
		title = fmt.Sprintf("%d jobs", len(n.jobs))
	}
	if !n.all(func(job *Job) bool { return job.PoolID == first.PoolID }) {
		pool = "several pools"
	}
	return title, n.look().name + " · " + shorten(pool)
}

// tooltip names a node's first jobs, and gives the first one's exception.
func (n *node) tooltip() string {
	var lines []string
	for _, job := range n.jobs[:min(len(n.jobs), 8)] {
		lines = append(lines, fmt.Sprintf("job %d: %s", job.ID, job.Name))
	}
	if rest := len(n.jobs) - len(lines); rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", rest))
	}
	return strings.TrimSpace(strings.Join(append(lines, n.jobs[0].Exception), "\n"))
}

// shorten cuts the middle out of a long name: names tend to differ at their ends.
func shorten(name string) string {
	runes := []rune(name)
	if len(runes) <= maxLabel {
		return name
	}
	return string(runes[:maxLabel/2]) + "…" + string(runes[len(runes)-maxLabel/2+1:])
}

// summary counts the jobs by stage.
func summary(jobs []Job) string {
	var counts [stageCount]int
	for i := range jobs {
		counts[jobs[i].Stage]++
	}
	text := fmt.Sprintf("%d jobs", len(jobs))
	if len(jobs) == 1 {
		text = "1 job"
	}
	for stage, count := range counts {
		if count > 0 {
			text += fmt.Sprintf(" · %d %s", count, Stage(stage).look().name)
		}
	}
	return text
}
