package report

import "github.com/clickrunner/clickrunner/engine/compare/outline"

// Ignored is the shapes of the queries whose differences, errors and slowdowns are accepted.
type Ignored struct{ shapes map[uint64]bool }

// Add takes a query, as it was sent or as ClickHouse's normalizeQuery writes it.
func (i *Ignored) Add(query string) {
	if i.shapes == nil {
		i.shapes = map[uint64]bool{}
	}
	i.shapes[outline.Shape(query)] = true
}

func (i *Ignored) has(query string) bool {
	return i != nil && (i.shapes[outline.Shape(query)] || i.shapes[outline.LooseShape(query)])
}
