package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/compare/cause"
)

//go:embed page.html
var page string

// WriteHTML writes the report as one page that needs no other file and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	layout, err := template.New("page").Funcs(template.FuncMap{
		"number": Number, "queries": queries, "sides": sides, "plans": plans,
		"charts": r.charts, "rampCharts": r.rampCharts, "significant": significant,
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

// plans marks the lines that only one of two plans has.
func plans(found *cause.Cause) []side {
	if found.BaselinePlan == "" && found.TargetPlan == "" {
		return nil
	}
	half := func(name, own, other string) side {
		s, others := side{Name: name}, map[string]bool{}
		for line := range strings.Lines(other) {
			others[strings.TrimSpace(line)] = true
		}
		for line := range strings.Lines(own) {
			s.Rows = append(s.Rows, []marked[string]{{line, !others[strings.TrimSpace(line)]}})
		}
		return s
	}
	return []side{
		half("Baseline's plan", found.BaselinePlan, found.TargetPlan),
		half("Target's plan", found.TargetPlan, found.BaselinePlan),
	}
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
