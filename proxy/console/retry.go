package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/history"
)

// listedDecisions is how many of a DRY RUN's rows are shown, of each kind.
const listedDecisions = 50

// retryPlan is the answer of DRY RUN.
type retryPlan struct {
	Retried, HeldBack int64
	// Decisions has the first of those that are held back, and then of the others.
	Decisions []engine.Decision
	// Unlisted counts the rest.
	Unlisted int64
	// ForceURL is set if one chosen job is held back since it may have taken effect.
	ForceURL string
}

// retryAction takes all jobs, the one in the parameter job, or those with the error in code.
func retryAction(v *visit, view *control.View) (*action, error) {
	job, jobErr := wholeNumber("job", v.r.FormValue("job"))
	code, codeErr := wholeNumber("code", v.r.FormValue("code"))
	if err := cmp.Or(jobErr, codeErr); err != nil {
		return nil, err
	}
	a := &action{
		Question: "Retry the unresolved jobs of " + view.Name.String() + "?", Done: "Retried.", IsFinal: true,
		Effect: "Only jobs that are safe to repeat are queued again.",
		SQL:    "SYSTEM RETRY QUERY RUNNER " + view.Name.SQL(),
	}
	retry := control.Retry{Force: v.r.FormValue("force") == "1"}
	where := func(column string, value uint64) {
		a.SQL += fmt.Sprintf(" WHERE %s = %d", column, value)
		retry.Choose = func(uint64) (map[uint64]bool, error) {
			past, err := view.History(v.ctx, history.AllJobs())
			if err != nil {
				return nil, err
			}
			return past.Unsuccessful(v.ctx, column, value)
		}
	}
	switch {
	case v.r.FormValue("job") != "":
		where("job_id", job)
		a.Question, a.Back = fmt.Sprintf("Retry job %d?", job), link{Text: fmt.Sprint("Job ", job), URL: jobURL(job)}
	case v.r.FormValue("code") != "":
		where("exception_code", code)
		a.Question = fmt.Sprintf("Retry the jobs of %s that have had error %d?", view.Name, code)
	}
	if retry.Force {
		a.SQL += " FORCE"
		a.Effect = "FORCE runs a job although it may have taken effect. Its rows may then be written twice."
	}
	if view.Options.Synchronous {
		a.Effect += " The runner is synchronous: the page waits for the jobs, and leaving it cancels them."
	}
	a.do = func() error { return v.caller.Retry(v.ctx, view.Name, retry) }
	a.preview = func() error {
		decisions, err := v.caller.PlanRetry(v.ctx, view.Name, retry)
		a.Plan = planOf(decisions)
		a.Button = "Retry " + counted(a.Plan.Retried, "job")
		isInDoubt := func(d engine.Decision) bool { return !d.Retried && d.Effect == history.PossibleEffect }
		if job != 0 && !retry.Force && slices.ContainsFunc(decisions, isInDoubt) {
			a.Plan.ForceURL = fmt.Sprintf("%s/retry?job=%d&force=1", runnerURL(view.Name), job)
		}
		return err
	}
	return a, nil
}

func planOf(decisions []engine.Decision) *retryPlan {
	plan := &retryPlan{}
	var heldBack, retried []engine.Decision
	for _, d := range decisions {
		listed, count := &heldBack, &plan.HeldBack
		if d.Retried {
			listed, count = &retried, &plan.Retried
		}
		*count++
		if len(*listed) < listedDecisions {
			*listed = append(*listed, d)
		}
	}
	plan.Decisions = slices.Concat(heldBack, retried)
	plan.Unlisted = int64(len(decisions) - len(plan.Decisions))
	return plan
}
