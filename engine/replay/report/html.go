package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"

	"github.com/clickrunner/clickrunner/engine/compare"
)

//go:embed page.html
var page string

// WriteHTML writes the report as one page that needs no other file and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	layout, err := template.New("page").Funcs(template.FuncMap{
		"number": Number, "queries": queries, "sides": sides, "charts": r.charts,
	}).Parse(page)
	if err != nil {
		return err
	}
	return layout.Execute(w, r)
}

// side is one half of a sample, with what differs from the other half marked.
type side struct {
	Name    string
	Columns []marked[compare.Column]
	Rows    [][]marked[string]
}

type marked[T comparable] struct {
	Value   T
	Differs bool
}

func mark[T comparable](own, other []T) []marked[T] {
	all := make([]marked[T], len(own))
	for i, value := range own {
		all[i] = marked[T]{value, i >= len(other) || other[i] != value}
	}
	return all
}

func sides(sample compare.Sample) []side {
	if len(sample.Baseline.Rows)+len(sample.Target.Rows) == 0 &&
		slices.Equal(sample.Baseline.Columns, sample.Target.Columns) {
		return nil
	}
	half := func(name string, own, other compare.Excerpt) side {
		s := side{Name: name, Columns: mark(own.Columns, other.Columns)}
		for i, row := range own.Rows {
			var counterpart []string
			if i < len(other.Rows) {
				counterpart = other.Rows[i]
			}
			s.Rows = append(s.Rows, mark(row, counterpart))
		}
		return s
	}
	return []side{half("Baseline", sample.Baseline, sample.Target), half("Target", sample.Target, sample.Baseline)}
}
