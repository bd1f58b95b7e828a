package report

import (
	"cmp"
	"slices"

	"github.com/clickrunner/clickrunner/engine/compare/cause"
)

// Case is something in a report whose cause can be looked for.
type Case struct {
	Job     *Job
	Symptom cause.Symptom

	queries   int64
	diagnosis **cause.Cause
}

// Remedy is the settings that were found to be causes, and how to give them their old values.
type Remedy struct {
	Settings   []Culprit `json:"settings"`
	ProfileXML string    `json:"profile_xml"`
	ProfileSQL string    `json:"profile_sql"`
}

// Culprit is a setting, and how many queries are in the findings that it explains.
type Culprit struct {
	cause.Setting
	Queries int64 `json:"queries"`
}

func (r *Report) cases() (all []Case) {
	for _, findings := range [][]Finding{r.Differences, r.NewErrors} {
		for i, found := range findings {
			all = append(all, Case{found.job, cause.Answer, found.Count, &findings[i].Diagnosis})
		}
	}
	for i, s := range r.Slowdowns {
		if !s.Noise {
			all = append(all, Case{s.job, cause.Time, s.Runs, &r.Slowdowns[i].Diagnosis})
		}
	}
	for i, g := range r.Growths {
		symptom := map[Resource]cause.Symptom{Memory: cause.Memory, BytesRead: cause.BytesRead}[g.Resource]
		all = append(all, Case{g.job, symptom, g.Runs, &r.Growths[i].Diagnosis})
	}
	return slices.DeleteFunc(all, func(c Case) bool { return c.Job == nil })
}

// Diagnose has find look into each case, the worst first. It is told how many it has seen, of how many.
func (r *Report) Diagnose(find func(c Case, done, total int) *cause.Cause) {
	var culprits []Culprit
	cases := r.cases()
	for done, c := range cases {
		found := find(c, done, len(cases))
		*c.diagnosis = found
		for _, setting := range found.Settings {
			at := slices.IndexFunc(culprits, func(known Culprit) bool { return known.Name == setting.Name })
			if at < 0 {
				at, culprits = len(culprits), append(culprits, Culprit{Setting: setting})
			}
			culprits[at].Queries += c.queries
		}
	}
	for i, s := range r.Slowdowns {
		// Many runs may have been slower only under load, which a search does not have.
		if s.Diagnosis != nil && s.Diagnosis.Summary == cause.NotAgain && s.Runs < steadyRuns {
			r.Slowdowns[i].Noise = true
		}
	}
	r.conclude()
	if len(culprits) == 0 {
		return
	}
	slices.SortStableFunc(culprits, func(a, b Culprit) int { return cmp.Compare(b.Queries, a.Queries) })
	var settings []cause.Setting
	for _, culprit := range culprits {
		settings = append(settings, culprit.Setting)
	}
	r.Remedy = &Remedy{culprits, cause.ProfileXML(settings), cause.ProfileSQL(settings)}
}
