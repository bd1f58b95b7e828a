package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/compare/cause"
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
	out.slowdowns(r.RealSlowdowns())
	out.growths(r.Growths)
	out.remedy(r.Remedy)
	out.findings("Accepted by --ignore", r.Accepted)
	out.findings("Renamed columns", r.Renamed)
	out.findings("Unstable answers", r.Unstable)
	out.counts("Skipped", r.Skipped)
	out.settings("Settings sent to the target", r.SentSettings)
	out.settings("Settings kept from the target", r.WithheldSettings)
	out.counts("Sent without settings that the target lacks", r.MissingSettings)
	out.counts("Sent without settings that the account may not change", r.RefusedSettings)
	out.ramp(r.Load)

	out.line("Replayed  %s in %s, %s a second", queries(r.Replayed), r.Elapsed, r.Rate())
	var verdicts []string
	for _, verdict := range r.VerdictCounts() {
		verdicts = append(verdicts, Number(verdict.Count)+" "+verdict.Name)
	}
	if len(verdicts) > 0 {
		out.line("Verdicts  %s", strings.Join(verdicts, ", "))
		out.distribution("Baseline", r.BaselineLatency, r.BaselineUsage)
	}
	out.distribution("Target", r.Latency, r.Usage)
	if r.Scheduled {
		out.distribution("Lag", r.Lag, Usage{})
	}
	if r.Load != nil {
		out.line("Rate      %s", r.Load.Summary())
		if r.Load.Limit != "" {
			out.line("Limit     %s", r.Load.Explanation)
		}
	}
	for _, check := range r.Thresholds {
		out.line("Threshold %s", check.String())
	}
	if r.Unfinished != nil {
		out.line("Cut off   %s", r.Unfinished.String())
	}
	for _, note := range r.Notes {
		out.line("Note      %s", note)
	}
	if r.Stopped != "" {
		out.line("Stopped   %s", r.Stopped)
	}
	out.line("")
	fmt.Fprintf(out, "%s.\n", r.Headline)
	return out.Flush()
}

type textWriter struct{ *bufio.Writer }

// line keeps users' text on one line, and from steering the terminal.
func (w textWriter) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = cut(strings.Join(strings.FieldsFunc(text, func(r rune) bool {
				return unicode.IsSpace(r) || unicode.IsControl(r)
			}), " "), 240)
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
		w.diagnosis(found.Diagnosis)
	}
	w.more(len(all))
}

func (w textWriter) diagnosis(found *cause.Cause) {
	switch {
	case found == nil:
	case found.BaselinePlan != found.TargetPlan:
		w.line("    cause:    %s; the plans differ, as --report and --json show", found.Summary)
	default:
		w.line("    cause:    %s", found.Summary)
	}
}

func (w textWriter) slowdowns(all []Slowdown) {
	if len(all) == 0 {
		return
	}
	w.line("Slower")
	for _, s := range all[:min(len(all), listedInText)] {
		w.line("  %s lost in %s: %s, was %s", s.Extra, counted(s.Runs, "run", "runs"), s.Target, s.Baseline)
		w.line("    %s", s.Query)
		w.diagnosis(s.Diagnosis)
	}
	w.more(len(all))
}

func (w textWriter) growths(all []Growth) {
	if len(all) == 0 {
		return
	}
	w.line("Heavier")
	for _, g := range all[:min(len(all), listedInText)] {
		w.line("  %s in %s: %s, was %s", g.Resource, counted(g.Runs, "run", "runs"), g.Target, g.Baseline)
		w.line("    %s", g.Query)
		w.diagnosis(g.Diagnosis)
	}
	w.more(len(all))
}

func (w textWriter) remedy(remedy *Remedy) {
	if remedy == nil {
		return
	}
	w.line("To keep the old behaviour, put this in the target's users.d")
	for line := range strings.Lines(remedy.ProfileXML) {
		indent := len(line) - len(strings.TrimLeft(line, " "))
		w.line(strings.Repeat(" ", 2+indent)+"%s", line)
	}
	w.line("")
}

func (w textWriter) settings(title string, all []SettingUse) {
	const listed = 10
	if len(all) == 0 {
		return
	}
	w.line("%s", title)
	for _, use := range all[:min(len(all), listed)] {
		w.line("  %s: %s", queries(use.Count), use.String())
	}
	if len(all) > listed {
		w.line("  and %d more, which --report and --json list", len(all)-listed)
	}
	w.line("")
}

func (w textWriter) ramp(load *Load) {
	if load == nil || len(load.Steps) == 0 {
		return
	}
	const row = "%9s %9s %9s %9s %9s  %s"
	w.line(row, "asked/s", "achieved", "p50", "p99", "memory", "")
	for _, step := range load.Steps {
		w.line(row, significant(step.Asked), significant(step.Achieved),
			step.Latency.P50, step.Latency.P99, step.Usage.MaxMemory, step.Outcome())
	}
	w.line("")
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

func (w textWriter) distribution(name string, d Distribution, usage Usage) {
	if d.Max == 0 { // No query was timed.
		return
	}
	line := fmt.Sprintf("p50 %s, p90 %s, p99 %s, max %s", d.P50, d.P90, d.P99, d.Max)
	if usage != (Usage{}) {
		line += fmt.Sprintf("; memory up to %s; %s read on average", usage.MaxMemory, usage.MeanRead)
	}
	w.line("%-9s %s", name, line)
}
