package report

import (
	"strings"

	"github.com/clickrunner/clickrunner/engine/compare"
)

// unproven counts the queries of a comparison that say nothing about the target.
func (r *Report) unproven() int64 {
	n := r.unchecked
	for _, verdict := range []compare.Verdict{compare.Unstable, compare.Skipped, compare.ErrorSame} {
		n += r.Verdicts[verdict.String()]
	}
	return n
}

// problems lists what fails the replay.
func (r *Report) problems() (found []string) {
	var wrong []string
	if r.progress.Different > 0 {
		wrong = append(wrong, counted(r.progress.Different, "different answer", "different answers"))
	}
	if r.progress.NewErrors > 0 && !r.errorsAllowed {
		wrong = append(wrong, counted(r.progress.NewErrors, "new error", "new errors"))
	}
	if len(wrong) > 0 {
		found = append(found, strings.Join(wrong, " and ")+" in "+queries(r.Replayed))
	}
	if r.Load.fails() {
		found = append(found, r.Load.headline())
	}
	for _, check := range r.Thresholds {
		if check.Crossed {
			found = append(found, check.String())
		}
	}
	return found
}

// conclude sets the status and the headline.
func (r *Report) conclude() {
	r.check()
	problems, all := r.problems(), r.Replayed+r.unchecked
	r.Status = Incomplete
	switch {
	case len(problems) > 0:
		r.Status, r.Headline = Problems, strings.Join(problems, "; ")
		if !strings.ContainsAny(problems[0], "<>") { // A threshold is spelled as it was typed.
			r.Headline = strings.ToUpper(r.Headline[:1]) + r.Headline[1:]
		}
	case r.Stopped != "":
		r.Headline = "Stopped early; nothing wrong in " + queries(r.Replayed) + " until then"
	case r.Unfinished != nil && r.Unfinished.stuck:
		r.Headline = r.Unfinished.String() + "; nothing wrong in " + queries(r.Replayed) + " that had"
	case r.unanswered > 0:
		r.Headline = "The baseline gave no answer to " + Number(r.unanswered) + " of " + queries(r.Replayed)
	case r.Replayed == 0:
		r.Headline = "No query was replayed"
	case r.Baseline != "" && 2*r.unproven() > all:
		r.Headline = "This run proved little: " + Number(r.unproven()) + " of " + queries(all) +
			" were unstable, were skipped or failed on both servers"
	default:
		r.Status, r.Headline = Clean, r.cleanHeadline()
	}
}

// cleanHeadline claims nothing for the queries that were not seen to agree.
func (r *Report) cleanHeadline() string {
	var accepted, unproven int64
	for _, found := range r.Accepted {
		accepted += found.Count
	}
	claim, shown := "No errors", r.Replayed-accepted
	if r.Baseline != "" {
		unproven = r.unproven()
		claim, shown = "No differences and no new errors", shown+r.unchecked-unproven
	}
	if n := r.progress.NewErrors; n > 0 {
		claim = counted(n, "error", "errors") + ", within the threshold,"
	}
	parts := []string{claim + " in " + queries(shown)}
	if accepted > 0 {
		parts = append(parts, Number(accepted)+" more accepted by --ignore")
	}
	if unproven > 0 {
		parts = append(parts, Number(unproven)+" more proved nothing")
	}
	if r.Load != nil && len(r.Load.Steps) > 0 {
		parts = append(parts, r.Load.headline())
	}
	return strings.Join(parts, "; ")
}
