package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unique"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/compare/cause"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

const (
	maxFindings = 200
	maxExamples = 3
	// maxText is how much of a query or an error is shown.
	maxText = 4000
	// maxJobText bounds a query that is kept whole, to be run again. It is a server's default limit.
	maxJobText = 256 << 10
	// otherCauses stands for the findings past maxFindings.
	otherCauses = "others, too many to list"
)

// Finding is a group of queries with one shape, or with one cause of error.
type Finding struct {
	Cause    string    `json:"cause"`
	Count    int64     `json:"count"`
	Examples []Example `json:"examples"`
	// Diagnosis is about the first example.
	Diagnosis *cause.Cause `json:"diagnosis,omitempty"`

	job *Job
}

// Example is one query of a Finding.
type Example struct {
	Query         string         `json:"query"`
	Database      string         `json:"database,omitempty"`
	Reason        string         `json:"reason,omitempty"`
	Error         string         `json:"error,omitempty"`
	BaselineError string         `json:"baseline_error,omitempty"`
	Sample        compare.Sample `json:"sample,omitzero"`
}

// Job is a query that can be run again. Its secrets are not masked.
type Job struct {
	Query, Database string
	// Most queries have the same settings, and there can be hundreds.
	settings unique.Handle[string]
}

// newJob returns nil for a query that is longer than limit.
func newJob(r *Result, limit int) *Job {
	if len(r.Query) > limit {
		return nil
	}
	settings, _ := json.Marshal(r.Settings) // Strings cannot fail.
	return &Job{strings.Clone(r.Query), strings.Clone(r.Database), unique.Make(string(settings))}
}

// Settings are those of the job's Result.
func (j *Job) Settings() (settings []chconn.Setting) {
	_ = json.Unmarshal([]byte(j.settings.Value()), &settings) // It is our own.
	return settings
}

type findingKey struct {
	shape uint64
	cause string
}

type findings map[findingKey]*Finding

func (f findings) add(key findingKey, title string, r *Result) {
	if f[key] == nil && len(f) >= maxFindings {
		key, title = findingKey{cause: otherCauses}, otherCauses
	}
	found := f[key]
	if found == nil {
		found = &Finding{Cause: title}
		if r.Comparison.Verdict.Fails() && title != otherCauses && (r.Err == nil || cherr.CodeOf(r.Err) != 0) {
			found.job = newJob(r, maxJobText)
		}
		f[key] = found
	}
	found.Count++
	if len(found.Examples) == maxExamples {
		return
	}
	example := Example{
		Query: shownQuery(r.Query), Database: strings.Clone(r.Database),
		Reason: r.Comparison.Reason, Sample: r.Comparison.Sample,
		Error: shownError(r.Err, r.Query), BaselineError: shownError(r.Comparison.Baseline.Err, r.Query),
	}
	if !slices.ContainsFunc(found.Examples, func(old Example) bool {
		return old.Query == example.Query && old.Database == example.Database
	}) {
		found.Examples = append(found.Examples, example)
	}
}

var (
	// messageTail is where ClickHouse goes from the cause to the query that met it.
	messageTail = regexp.MustCompile(
		`(?i)[.:,]? (in scope|while (executing|processing|reading)|in query|maybe you meant|at position)\b|\n`)
	numbers = regexp.MustCompile(`\b\d+(\.\d+)?\b`)
)

// addError groups errors whose messages differ only in the query and in numbers.
func (f findings) addError(prefix string, err error, r *Result) {
	title := err.Error()
	if exception, ok := errors.AsType[*cherr.Exception](err); ok {
		message := exception.Message
		if tail := messageTail.FindStringIndex(message); tail != nil {
			message = message[:tail[0]]
		}
		title = (&cherr.Exception{Code: exception.Code, Message: message}).Error()
	} else if lost, ok := errors.AsType[*chconn.Error](err); ok {
		title = "no answer from " + lost.Address
	}
	title = prefix + cut(secrets.MaskMessage(title, r.Query), 300)
	f.add(findingKey{cause: numbers.ReplaceAllString(title, "0")}, title, r)
}

func (f findings) ranked() []Finding {
	all := []Finding{}
	for _, found := range f {
		all = append(all, *found)
	}
	slices.SortFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Examples[0].Query, b.Examples[0].Query))
	})
	return all
}

func shownQuery(query string) string { return cut(secrets.Mask(query), maxText) }

func shownError(err error, query string) string {
	if err == nil {
		return ""
	}
	return cut(secrets.MaskMessage(err.Error(), query), maxText)
}

// cut returns a copy, so that a long text is not kept alive by its beginning.
func cut(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, "\ufffd"))
}
