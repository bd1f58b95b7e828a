package graph

import (
	"fmt"
	"io"
	"math"
)

const (
	titleSize, detailSize = 13.0, 10.5
	legendHeight          = 96.0
)

// Picture is what to draw.
type Picture struct {
	Title string
	Jobs  []Job
	// MaxNodes is how many nodes or labelled rows there may be before jobs that
	// are alike are drawn as one. 0 is no limit.
	MaxNodes int
}

// WriteSVG draws the jobs with an arrow from each to each of its dependencies.
func (p Picture) WriteSVG(w io.Writer) error {
	l := place(group(p.Jobs, p.MaxNodes), minWidth)
	c := newCanvas(w, l.width, l.height+legendHeight, p.Title, summary(p.Jobs))
	const marker = `<marker id="%s" viewBox="0 0 10 10" refX="%d" refY="5" ` +
		`markerWidth="7" markerHeight="7"><path d="%s" fill="%s"/></marker>`
	c.printf(marker, "left", 0, "M10 0L0 5L10 10z", faint)
	c.printf(marker, "right", 10, "M0 0L10 5L0 10z", faint)
	for _, route := range l.routes {
		c.arrow(route)
	}
	for _, s := range l.spots {
		c.node(s)
	}
	c.legend(l.height+legendHeight-64, l.width)
	return c.close()
}

func (n *node) width() float64 {
	title, detail := n.labels()
	width := max(textWidth(title, titleSize), textWidth(detail, detailSize)) + 20
	if shape := n.shape(); shape == hexagon || shape == ellipse {
		width = width*1.1 + 12
	}
	return math.Ceil(width)
}

func (c canvas) node(s *spot) {
	n := s.node
	c.printf(`<g class="node"><title>%s</title>`, escape(n.tooltip()))
	if len(n.jobs) > 1 {
		c.shape(n.shape(), n.look(), s.x+4, s.y+4, s.width, nodeHeight)
	}
	c.shape(n.shape(), n.look(), s.x, s.y, s.width, nodeHeight)
	title, detail := n.labels()
	c.text(s.x+s.width/2, s.y-2, titleSize, "middle", n.look().ink, title)
	c.text(s.x+s.width/2, s.y+12, detailSize, "middle", n.look().ink, detail)
	c.printf("</g>")
}

// shape draws from x to the right, centred on y.
func (c canvas) shape(kind shape, style look, x, y, width, height float64) {
	paint := fmt.Sprintf(`fill="%s" stroke="%s" stroke-width="%g"`, style.fill, style.outline, style.outlineWidth)
	half, tip := height/2, height*0.3
	switch kind {
	case hexagon:
		c.printf(`<path d="M%.1f %.1fl%g %gh%.1fl%g %gl%g %gH%.1fz" %s/>`, x,
			y, tip, -half, width-2*tip, tip, half, -tip, half, x+tip, paint)
	case ellipse:
		c.printf(`<ellipse cx="%.1f" cy="%.1f" rx="%.1f" ry="%g" %s/>`, x+width/2, y, width/2, half+2, paint)
	case rounded:
		c.printf(`<rect x="%.1f" y="%.1f" width="%.1f" height="%g" rx="%g" %s/>`, x, y-half, width, height, tip, paint)
	default:
		c.printf(`<rect x="%.1f" y="%.1f" width="%.1f" height="%g" %s/>`, x, y-half, width, height, paint)
	}
}

// arrow leaves the first spot by its left side and reaches the last by its right.
func (c canvas) arrow(r route) {
	route, head := r.spots, `marker-end="url(#left)"`
	if r.pointsRight {
		head = `marker-start="url(#right)"`
	}
	path := fmt.Sprintf("M%.1f %.1f", route[0].x, route[0].y)
	for i, to := range route[1:] {
		from, end := route[i], to.x+to.width
		if to.node != nil && len(to.node.jobs) > 1 {
			end += 4
		}
		path += fmt.Sprintf("C%.1f %.1f %.1f %.1f %.1f %.1fH%.1f",
			from.x-columnGap/2, from.y, end+columnGap*0.6, to.y, end+8, to.y, end+1)
		if to.node == nil {
			path += fmt.Sprintf("H%.1f", to.x)
		}
	}
	c.printf(`<path class="edge" d="%s" fill="none" stroke="%s" stroke-width="1.1" %s/>`, path, faint, head)
}

func (c canvas) legend(y, width float64) {
	c.rect(0, y, width, 1, rule)
	x := 0.0
	entry := func(kind shape, style look, label string) {
		c.shape(kind, style, x+2, y, 26, 14)
		c.text(x+36, y+4, 12, "start", ink, label)
		x += 36 + textWidth(label, 12) + 14
	}
	y += 24
	for stage := range stageCount {
		label := stage.look().name
		if stage < OK {
			label = "PENDING, " + label
		}
		entry(box, stage.look(), label)
	}
	x, y = 0, y+28
	for kind, name := range shapeNames() {
		entry(shape(kind), plain(), name)
	}
	c.arrow(route{spots: []*spot{{x: x + 44, y: y}, {x: x, y: y, node: &node{}}}})
	c.text(x+52, y+4, 12, "start", ink, "points to a dependency")
}
