package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/clickrunner/clickrunner/engine/compare"
)

// listedInText is how many findings of a kind the text summary shows.
const listedInText = 5

// WriteJSON writes the whole report as one object.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// WriteText writes a summary for a terminal, the verdict last.
func (r *Report) WriteText(w io.Writer) error {
	out := textWriter{bufio.NewWriter(w)}
	out.findings("Different answers", r.Differences)
	out.findings("New errors", r.NewErrors)
	out.findings("Unstable answers", r.Unstable)
	if slow := r.RealSlowdowns(); len(slow) > 0 {
		out.line("Slower")
		for _, s := range slow[:min(len(slow), listedInText)] {
			out.line("  %s lost in %s: %s, was %s", s.Extra, counted(s.Runs, "run", "runs"), s.Target, s.Baseline)
			out.line("    %s", s.Query)
		}
		out.more(len(slow))
	}
	out.counts("Skipped", r.Skipped)
	out.counts("Sent without settings that the target lacks", r.MissingSettings)
	out.counts("Sent without settings that the account may not change", r.RefusedSettings)

	out.line("Replayed  %s in %s, %s a second", queries(r.Replayed), r.Elapsed, r.Rate())
	var verdicts []string
	for _, verdict := range r.VerdictCounts() {
		verdicts = append(verdicts, Number(verdict.Count)+" "+verdict.Name)
	}
	if len(verdicts) > 0 {
		out.line("Verdicts  %s", strings.Join(verdicts, ", "))
		out.distribution("Baseline", r.BaselineLatency)
	}
	out.distribution("Target", r.Latency)
	if r.Scheduled {
		out.distribution("Lag", r.Lag)
	}
	if r.Stopped != "" {
		out.line("Stopped   %s", r.Stopped)
	}
	out.line("")
	out.line("%s.", r.Headline)
	return out.Flush()
}

type textWriter struct{ *bufio.Writer }

// line keeps users' text on one line, and from steering the terminal.
func (w textWriter) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = cut(strings.Join(strings.FieldsFunc(text, func(r rune) bool {
				return unicode.IsSpace(r) || unicode.IsControl(r)
			}), " "), 200)
		}
	}
	fmt.Fprintf(w, format+"\n", args...)
}

func (w textWriter) findings(title string, all []Finding) {
	if len(all) == 0 {
		return
	}
	w.line("%s", title)
	for _, found := range all[:min(len(all), listedInText)] {
		example := found.Examples[0]
		w.line("  %s: %s", queries(found.Count), found.Cause)
		w.line("    %s", example.Query)
		w.firstRow("    baseline: %s", example.Sample.Baseline)
		w.firstRow("    target:   %s", example.Sample.Target)
	}
	w.more(len(all))
}

func (w textWriter) firstRow(format string, excerpt compare.Excerpt) {
	if len(excerpt.Rows) > 0 {
		w.line(format, strings.Join(excerpt.Rows[0], " | "))
	}
}

func (w textWriter) counts(title string, all []Count) {
	if len(all) == 0 {
		return
	}
	w.line("%s", title)
	for _, count := range all {
		w.line("  %s: %s", queries(count.Count), count.Name)
	}
	w.line("")
}

func (w textWriter) more(total int) {
	if total > listedInText {
		w.line("  and %d more, which --report and --json list", total-listedInText)
	}
	w.line("")
}

func (w textWriter) distribution(name string, d Distribution) {
	if d.Max > 0 { // or else no query was timed
		w.line("%-9s p50 %s, p90 %s, p99 %s, max %s", name, d.P50, d.P90, d.P99, d.Max)
	}
}
