package cause

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/compare/outline"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

const (
	// An advisor starts afresh every period, since a server may have been upgraded. In one it
	// searches for at most periodBudget, and remembers so many causes.
	period       = 10 * time.Minute
	periodBudget = time.Minute
	searchBudget = 15 * time.Second
	maxCauses    = 1000
)

// Advisor compares a runner's jobs. Having no report at the end, it looks for causes as it goes,
// and notes them on the outcome. Its zero value is ready, and safe for concurrent use.
type Advisor struct {
	// searching lets one search run at a time, and guards all but the catalog.
	searching sync.Mutex
	began     time.Time
	spent     time.Duration
	finder    Finder
	causes    map[kind]*Cause

	mu        sync.Mutex
	catalog   *Catalog
	catalogAt time.Time
}

type kind struct {
	shape   uint64
	symptom Symptom
	verdict compare.Verdict
}

// Compare is compare.Run with the target spared the settings that pin old behaviour.
func (a *Advisor) Compare(ctx context.Context, pair compare.Pair) compare.Outcome {
	var pins []chconn.Setting
	if HasPins(pair.Target.Settings) {
		pair.Target.Settings, pins, _ = a.catalogOf(ctx, pair.Target.Side).Unpin(pair.Target.Settings)
	}
	for _, server := range []*compare.Server{&pair.Baseline, &pair.Target} {
		server.Settings = append(slices.Clip(server.Settings), chconn.MeasureMemory())
	}
	out := compare.Run(ctx, pair)
	if symptom, note, wrong := symptomOf(&out); wrong {
		out.Notes = append(out.Notes, note...)
		out.Notes = append(out.Notes,
			notesOn(a.find(ctx, pair, kind{outline.Shape(pair.Text), symptom, out.Verdict}))...)
	}
	for _, pin := range pins {
		out.Notes = append(out.Notes, "not sent to the target: "+pin.Name+" = "+pin.Value)
	}
	return out
}

// symptomOf takes a single run for slow only if chance is out of the question.
func symptomOf(out *compare.Outcome) (symptom Symptom, notes []string, wrong bool) {
	before, after := out.Baseline, out.Target
	went := func(what, from, to string) []string { return []string{what + " went from " + from + " to " + to} }
	switch {
	case out.Verdict.Fails():
		return Answer, nil, !chconn.NotSent(after.Err) && !chconn.Unanswered(after.Err)
	case before.Err != nil || after.Err != nil:
	case compare.Grew(before.PeakMemory, after.PeakMemory):
		return Memory, went("memory", humanize.IBytes(before.PeakMemory), humanize.IBytes(after.PeakMemory)), true
	case compare.Grew(before.ReadBytes, after.ReadBytes):
		return BytesRead, went("bytes read", humanize.IBytes(before.ReadBytes), humanize.IBytes(after.ReadBytes)), true
	case after.Duration-before.Duration > max(5*before.Duration, 250*time.Millisecond):
		return Time, nil, true
	}
	return Answer, nil, false
}

// notesOn says nothing where there was no setting to try.
func notesOn(cause *Cause) []string {
	if cause == nil || cause.Tried == 0 {
		return nil
	}
	notes := []string{cause.Summary}
	if cause.BaselinePlan != cause.TargetPlan {
		notes = slices.Concat(notes, indented("baseline's plan", cause.BaselinePlan),
			indented("target's plan", cause.TargetPlan))
	}
	return notes
}

func indented(title, text string) []string {
	return []string{fmt.Sprintf("%s:\n  %s", title, strings.ReplaceAll(text, "\n", "\n  "))}
}

func (a *Advisor) catalogOf(ctx context.Context, target compare.Side) *Catalog {
	a.mu.Lock()
	catalog, stale := a.catalog, time.Since(a.catalogAt) > period
	a.mu.Unlock()
	if !stale {
		return catalog
	}
	catalog, err := ReadCatalog(ctx, target)
	if err != nil {
		return &Catalog{} // The job itself will meet the error.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.catalog, a.catalogAt = catalog, time.Now()
	return catalog
}

// find returns nil once the budget is spent.
func (a *Advisor) find(ctx context.Context, pair compare.Pair, key kind) *Cause {
	a.searching.Lock()
	defer a.searching.Unlock()
	if time.Since(a.began) > period {
		a.began, a.spent, a.causes = time.Now(), 0, map[kind]*Cause{}
	}
	if cause, known := a.causes[key]; known || a.spent >= periodBudget || len(a.causes) == maxCauses {
		return cause
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, searchBudget)
	defer cancel()
	a.finder.Catalog = a.catalogOf(ctx, pair.Target.Side)
	cause := a.finder.Find(ctx, pair, key.symptom)
	a.spent += time.Since(start)
	// The next job of this shape may be another user's, who must not see this one's plans or errors.
	if !cause.failed {
		a.causes[key] = &Cause{Summary: cause.Summary, Tried: cause.Tried}
	}
	return cause
}
