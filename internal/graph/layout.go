package graph

import (
	"cmp"
	"math"
	"slices"
)

const (
	nodeHeight = 40.0
	rowGap     = 14.0
	columnGap  = 48.0
	clusterGap = 22.0
	sweeps     = 8
)

// spot is a place in a column: a node, or a point that a long edge passes through.
type spot struct {
	node        *node
	left, right []*spot
	x, y, width float64 // y is the middle
}

func (s *spot) height() float64 {
	if s.node == nil {
		return 0
	}
	return nodeHeight
}

// layout places nodes in columns, dependencies to the left.
type layout struct {
	spots         []*spot // by node index
	routes        []route
	width, height float64
}

// route is the way of an edge, from right to left.
type route struct {
	spots       []*spot
	pointsRight bool
}

// cluster is a set of connected nodes.
type cluster struct {
	columns       [][]*spot
	width, height float64
}

func place(nodes []*node, minWidth float64) *layout {
	l := &layout{spots: make([]*spot, len(nodes)), width: minWidth}
	var clusters []*cluster
	area := 0.0
	for _, members := range components(nodes) {
		c := l.columnsOf(members)
		c.untangle()
		c.spread()
		clusters = append(clusters, c)
		l.width, area = max(l.width, c.width), area+(c.width+clusterGap)*(c.height+clusterGap)
	}
	l.width = max(l.width, math.Sqrt(area))

	// Clusters go on shelves, the tallest first.
	slices.SortStableFunc(clusters, func(a, b *cluster) int {
		return cmp.Compare(math.Round(b.height), math.Round(a.height))
	})
	var x, y float64
	for _, c := range clusters {
		if x+c.width > l.width {
			x, y = 0, l.height+clusterGap
		}
		for _, s := range slices.Concat(c.columns...) {
			s.x, s.y = s.x+x, s.y+y
		}
		x, l.height = x+c.width+clusterGap, max(l.height, y+c.height)
	}
	return l
}

func components(nodes []*node) [][]*node {
	neighbours := make([][]*node, len(nodes))
	for _, n := range nodes {
		for _, other := range n.needs {
			neighbours[n.index] = append(neighbours[n.index], other)
			neighbours[other.index] = append(neighbours[other.index], n)
		}
	}
	var all [][]*node
	seen := make([]bool, len(nodes))
	for _, n := range nodes {
		if seen[n.index] {
			continue
		}
		seen[n.index] = true
		members := []*node{n}
		for i := 0; i < len(members); i++ {
			for _, other := range neighbours[members[i].index] {
				if !seen[other.index] {
					seen[other.index] = true
					members = append(members, other)
				}
			}
		}
		slices.SortFunc(members, func(a, b *node) int { return a.index - b.index })
		all = append(all, members)
	}
	return all
}

// columnsOf gives each node a spot, and each edge one in every column that it
// crosses. Edges to one node share theirs.
func (l *layout) columnsOf(members []*node) *cluster {
	c := &cluster{}
	add := func(column int, s *spot) *spot {
		for len(c.columns) <= column {
			c.columns = append(c.columns, nil)
		}
		s.y = float64(len(c.columns[column]))
		c.columns[column] = append(c.columns[column], s)
		return s
	}
	join := func(left, right *spot) {
		left.right, right.left = append(left.right, right), append(right.left, left)
	}
	trails := map[*node][]*spot{}
	for _, n := range members {
		l.spots[n.index] = add(n.column, &spot{node: n, width: n.width()})
		trails[n] = []*spot{l.spots[n.index]}
	}
	for _, n := range members {
		for _, other := range n.needs {
			early, late := other, n
			if n.index < other.index {
				early, late = n, other
			}
			span := late.column - early.column
			for len(trails[early]) < span {
				trail := trails[early]
				trails[early] = append(trail, add(early.column+len(trail), &spot{}))
				join(trail[len(trail)-1], trails[early][len(trail)])
			}
			spots := append(slices.Clone(trails[early][:span]), l.spots[late.index])
			join(spots[span-1], spots[span])
			slices.Reverse(spots)
			l.routes = append(l.routes, route{spots, early == n})
		}
	}
	return c
}

// sweep goes over the columns back and forth. It moves each spot to the mean height of its
// neighbours in the previous column, and then lets visit resolve overlaps.
func (c *cluster) sweep(visit func(column []*spot)) {
	for round := range sweeps {
		for i := range c.columns {
			column := c.columns[i]
			if round%2 == 0 {
				column = c.columns[len(c.columns)-1-i]
			}
			for _, s := range column {
				neighbours := s.left
				if round%2 == 0 {
					neighbours = s.right
				}
				if len(neighbours) > 0 {
					s.y = meanY(neighbours)
				}
			}
			visit(column)
		}
	}
}

func meanY(spots []*spot) float64 {
	sum := 0.0
	for _, s := range spots {
		sum += s.y
	}
	return sum / float64(len(spots))
}

// untangle orders each column by its neighbours, which leaves few crossings.
func (c *cluster) untangle() {
	c.sweep(func(column []*spot) {
		slices.SortStableFunc(column, func(a, b *spot) int { return cmp.Compare(a.y, b.y) })
		for i, s := range column {
			s.y = float64(i) - float64(len(column)-1)/2
		}
	})
}

// spread turns the order into coordinates, with the top left corner at 0, 0.
func (c *cluster) spread() {
	for _, column := range c.columns {
		separate(column)
	}
	c.sweep(separate)
	top := math.Inf(1)
	for _, s := range slices.Concat(c.columns...) {
		top = min(top, s.y-s.height()/2)
	}
	c.width = -columnGap
	for _, column := range c.columns {
		width := 0.0
		for _, s := range column {
			width = max(width, s.width)
		}
		for _, s := range column {
			s.x, s.y, s.width = c.width+columnGap, s.y-top, width
			c.height = max(c.height, s.y+s.height()/2)
		}
		c.width += columnGap + width
	}
}

// separate moves spots as little as it can so that none overlap: each run of
// spots that collide is centred on where its members want to be.
func separate(column []*spot) {
	type run struct {
		sum   float64 // of the members' wishes, less their offsets
		count float64
	}
	offsets := make([]float64, len(column))
	var runs []run
	for i, s := range column {
		if i > 0 {
			offsets[i] = offsets[i-1] + rowGap + (column[i-1].height()+s.height())/2
		}
		next := run{s.y - offsets[i], 1}
		for len(runs) > 0 {
			last := runs[len(runs)-1]
			if last.sum/last.count <= next.sum/next.count {
				break
			}
			next, runs = run{last.sum + next.sum, last.count + next.count}, runs[:len(runs)-1]
		}
		runs = append(runs, next)
	}
	i := 0
	for _, r := range runs {
		for range int(r.count) {
			column[i].y = r.sum/r.count + offsets[i]
			i++
		}
	}
}
