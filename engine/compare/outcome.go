package compare

import (
	"strings"
	"time"
)

// Verdict says how a target's answer relates to the baseline's.
type Verdict uint8

// The verdicts.
const (
	None         Verdict = iota // nothing was to be compared
	Same                        // the same columns and rows, in any order
	Different                   // other columns or rows, also when rerun
	Unstable                    // the answer changes from run to run
	ErrorNew                    // only the target fails
	ErrorGone                   // only the baseline fails
	ErrorChanged                // both fail, with different codes
	ErrorSame                   // both fail with the same code
	Skipped                     // could not be compared
)

// String returns the verdict as history spells it.
func (v Verdict) String() string {
	return [...]string{
		"", "same", "different", "unstable", "error_new", "error_gone", "error_changed", "error_same", "skipped",
	}[v]
}

// Answer is what one side's first run came to.
type Answer struct {
	Duration time.Duration
	Rows     uint64
	Err      error
}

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
	// Reason explains Different, Unstable and Skipped.
	Reason           string
	Baseline, Target Answer
	Sample           Sample
}

// Detail is the reason and the sample rows, a line each.
func (o *Outcome) Detail() string {
	var text strings.Builder
	text.WriteString(o.Reason)
	for _, row := range o.Sample.Baseline.Rows {
		text.WriteString("\nbaseline: " + strings.Join(row, " | "))
	}
	for _, row := range o.Sample.Target.Rows {
		text.WriteString("\ntarget: " + strings.Join(row, " | "))
	}
	return text.String()
}
