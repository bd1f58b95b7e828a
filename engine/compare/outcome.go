package compare

import "strings"

// Verdict says how a target's answer relates to the baseline's.
type Verdict uint8

// The verdicts.
const (
	None           Verdict = iota // nothing was to be compared
	Same                          // a client would see the same
	Renamed                       // equal values under other column names
	OrderDependent                // the query does not determine its answer, and both are right
	Different                     // a client would see something else, also when rerun
	Unstable                      // the answer changes from run to run
	ErrorNew                      // only the target fails
	ErrorGone                     // only the baseline fails
	ErrorChanged                  // both fail, with different codes
	ErrorSame                     // both fail with the same code
	Skipped                       // could not be compared
)

// String returns the verdict as history spells it.
func (v Verdict) String() string {
	return [...]string{
		"", "same", "renamed", "order_dependent", "different", "unstable",
		"error_new", "error_gone", "error_changed", "error_same", "skipped",
	}[v]
}

// ParseVerdict undoes String. What is no verdict's name is None.
func ParseVerdict(name string) Verdict {
	for v := Same; v <= Skipped; v++ {
		if v.String() == name {
			return v
		}
	}
	return None
}

// Agrees reports whether the target's values are known to be right.
func (v Verdict) Agrees() bool { return v == Same || v == Renamed || v == OrderDependent }

// Fails reports whether the target is at fault.
func (v Verdict) Fails() bool { return v == Different || v == ErrorNew || v == ErrorChanged }

// Answer is what one side's first run came to.
type Answer struct {
	Cost
	Rows uint64
	Err  error
}

// Grew reports whether a query's memory, or the bytes that it reads, have grown by more
// than two servers differ by chance.
func Grew(baseline, target uint64) bool { return target > 2*baseline && target > baseline+16<<20 }

// Column is a result column.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Excerpt is a few rows of one side's answer, as text.
type Excerpt struct {
	Columns []Column   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// Sample holds rows that each side has and the other lacks. Rows at the same
// index are those most alike. If the columns differ, it holds the first rows.
type Sample struct {
	Baseline Excerpt `json:"baseline"`
	Target   Excerpt `json:"target"`
}

// Outcome is the result of a comparison.
type Outcome struct {
	Verdict Verdict
	// Reason explains a verdict that is not Same or about an error.
	Reason           string
	Baseline, Target Answer
	Sample           Sample
	// Notes are what a caller has added.
	Notes []string
}

// Detail is the reason, the sample rows and the notes, a line each.
func (o *Outcome) Detail() string {
	var text strings.Builder
	text.WriteString(o.Reason)
	for _, row := range o.Sample.Baseline.Rows {
		text.WriteString("\nbaseline: " + strings.Join(row, " | "))
	}
	for _, row := range o.Sample.Target.Rows {
		text.WriteString("\ntarget: " + strings.Join(row, " | "))
	}
	for _, note := range o.Notes {
		text.WriteString("\n" + note)
	}
	return strings.TrimPrefix(text.String(), "\n")
}

// SetDetail undoes Detail, as far as that can be done: the sample gets no columns.
func (o *Outcome) SetDetail(detail string) {
	reason, rest, _ := strings.Cut(detail, "\n")
	o.Reason = reason
	for line := range strings.Lines(rest) {
		line = strings.TrimSuffix(line, "\n")
		if row, is := strings.CutPrefix(line, "baseline: "); is {
			o.Sample.Baseline.Rows = append(o.Sample.Baseline.Rows, strings.Split(row, " | "))
		} else if row, is := strings.CutPrefix(line, "target: "); is {
			o.Sample.Target.Rows = append(o.Sample.Target.Rows, strings.Split(row, " | "))
		} else {
			o.Notes = append(o.Notes, line)
		}
	}
}
