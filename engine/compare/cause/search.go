package cause

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/compare/outline"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

const (
	maxKnown = 20
	maxPlan  = 8000
	// planTime is for the plans, which are wanted also when the search has run out of time.
	planTime = 2 * time.Second
)

// The summaries of searches that came to nothing.
const (
	OutOfTime = "the cause was not found in the time allowed"
	NotAgain  = "it did not happen again when the cause was looked for"
)

// Finder looks for causes on one pair of servers. It is not safe for concurrent use.
type Finder struct {
	Catalog *Catalog
	// known has the settings that were to blame before, which are tried first.
	known []string
}

// search is the work on one query.
type search struct {
	pair compare.Pair
	test test
	runs int
	// err is the first failure. After it, nothing restores.
	err error
}

// Find bisects the settings that differ between the servers, on the target, until ctx ends.
func (f *Finder) Find(ctx context.Context, pair compare.Pair, symptom Symptom) *Cause {
	s := &search{pair: pair}
	candidates, locked := f.candidates(ctx, s)
	if s.err == nil {
		s.test, s.err = newTest(ctx, pair, symptom)
	}
	if s.restores(ctx, nil) {
		return &Cause{Summary: NotAgain, Runs: s.runs}
	}
	found := f.smallest(ctx, s, candidates)
	// Time is noisy, and a table may have changed meanwhile.
	holds := len(found) > 0
	for round := 0; holds && (round == 0 || symptom == Time && round < timedRuns); round++ {
		holds = s.restores(ctx, found) && !s.restores(ctx, nil) && s.err == nil
	}

	cause := &Cause{Tried: len(candidates), Runs: s.runs}
	switch {
	case holds:
		for _, setting := range found {
			cause.Settings = append(cause.Settings, setting.masked())
		}
		if len(found) == 1 && len(f.known) < maxKnown && !slices.Contains(f.known, found[0].Name) {
			f.known = append(f.known, found[0].Name)
		}
		cause.Summary = restoredBy(cause.Settings)
		return cause
	case ctx.Err() != nil:
		cause.Summary = OutOfTime
	case s.err != nil:
		cause.failed = true
		cause.Summary = "the search for the cause failed: " + secrets.MaskMessage(s.err.Error(), pair.Text)
	case len(found) > 0:
		cause.Summary = "no setting restores it every time"
	case len(candidates)+locked == 0:
		cause.Summary = "no setting restores it: none differs between the servers"
	case len(candidates) == 0:
		cause.Summary = fmt.Sprintf("no setting was tried: the target's account may not change the %d that differ",
			locked)
	case locked == 0:
		cause.Summary = fmt.Sprintf("no setting restores it, of the %d that differ", len(candidates))
	default:
		cause.Summary = fmt.Sprintf("no setting restores it, of %d tried; the target's account may not change %d more",
			len(candidates), locked)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), planTime)
	defer cancel()
	cause.BaselinePlan, cause.TargetPlan = plan(ctx, pair.Baseline, pair.Text), plan(ctx, pair.Target, pair.Text)
	return cause
}

// candidates lists the settings that differ for this query, and counts those that cannot be tried.
func (f *Finder) candidates(ctx context.Context, s *search) (differing []Setting, locked int) {
	var before, after map[string]compare.Value
	var version [][]string
	before, s.err = s.pair.Baseline.Values(ctx)
	if s.err != nil {
		return nil, 0
	}
	// A query's own readonly would make every setting look locked, though it binds only later changes.
	target := s.pair.Target
	target.Settings = slices.DeleteFunc(slices.Clone(target.Settings), func(s chconn.Setting) bool {
		return s.Name == "readonly"
	})
	after, s.err = target.Values(ctx)
	if s.err != nil {
		return nil, 0
	}
	version, s.err = s.pair.Baseline.Table(ctx, "SELECT [version()]")
	if len(version) == 0 {
		return nil, 0
	}
	// A baseline that lacks a setting behaves as its release did, or the one that it imitates.
	release := cmp.Or(before[compatibility].Text, version[0][0])
	for _, name := range slices.Sorted(maps.Keys(after)) {
		value, known := before[name]
		old := value.Text
		if !known {
			old, known = f.Catalog.valueIn(name, release)
		}
		switch {
		case !known, sameValue(old, after[name].Text), f.Catalog.Name(name) != name, isBookkeeping(name):
		case after[name].Locked:
			locked++
		default:
			differing = append(differing, f.describe(name, old, after[name].Text))
		}
	}
	// The analyzer's switch restores much else too, so it is the last resort.
	if at := slices.IndexFunc(differing, func(s Setting) bool { return s.Name == analyzerAlias }); at >= 0 {
		last := differing[at]
		differing = append(slices.Delete(differing, at, at+1), last)
	}
	return s.accepted(ctx, differing), locked
}

func (f *Finder) describe(name, old, current string) Setting {
	setting := Setting{Name: name, Baseline: old, Target: current}
	if strings.HasPrefix(strings.TrimPrefix(old, "'"), "auto(") {
		setting.Baseline = "auto"
	}
	if ch, changed := f.Catalog.changeFrom(name, old); changed {
		setting.Version = ch.version
		if !strings.EqualFold(strings.TrimSuffix(ch.reason, "."), "New setting") {
			setting.Reason = ch.reason
		}
	}
	if f.Catalog.Name(analyzerAlias) == name {
		setting.Name = analyzerAlias // which is the one in today's manual
	}
	return setting
}

// isBookkeeping finds the settings that change no query, or that stand for others.
func isBookkeeping(name string) bool {
	return strings.HasPrefix(name, "log_") || strings.HasPrefix(name, "send_") ||
		slices.Contains([]string{compatibility, "readonly", "allow_ddl", "discard_query_data"}, name)
}

// accepted leaves out the values that the target refuses, any of which would spoil every trial.
func (s *search) accepted(ctx context.Context, settings []Setting) []Setting {
	if len(settings) == 0 || s.err != nil {
		return nil
	}
	target := compare.Server{Side: s.pair.Target.Side, Settings: oldValues(s.pair.Target.Settings, settings)}
	_, err := target.Table(ctx, "SELECT ['']")
	switch half := len(settings) / 2; {
	case cherr.CodeOf(err) == 0:
		s.err = err
		return settings
	case half == 0:
		return nil
	default:
		return slices.Concat(s.accepted(ctx, settings[:half]), s.accepted(ctx, settings[half:]))
	}
}

func (s *search) restores(ctx context.Context, settings []Setting) (restored bool) {
	if s.err == nil {
		s.runs++
		restored, s.err = s.test(ctx, oldValues(s.pair.Target.Settings, settings))
	}
	return restored && s.err == nil
}

// smallest returns nil if no set of the candidates was seen to restore the old behaviour.
func (f *Finder) smallest(ctx context.Context, s *search, candidates []Setting) []Setting {
	for _, setting := range candidates {
		if slices.Contains(f.known, setting.Name) && setting.Name != analyzerAlias &&
			s.restores(ctx, []Setting{setting}) {
			return []Setting{setting}
		}
	}
	// One old value can break what another mends, so parts of the whole get a try too.
	released := slices.DeleteFunc(slices.Clone(candidates), func(s Setting) bool { return s.Version == "" })
	others := slices.DeleteFunc(slices.Clone(candidates), func(s Setting) bool { return s.Version != "" })
	for i, set := range [][]Setting{candidates, released, others} {
		if len(set) > 0 && (i == 0 || len(set) < len(candidates)) && s.restores(ctx, set) {
			return s.needed(ctx, nil, set)
		}
	}
	return nil
}

// needed returns a part of set from which nothing can be left out. It is known that given and
// set restore the old behaviour together, and given alone does not. Earlier settings are preferred.
func (s *search) needed(ctx context.Context, given, set []Setting) []Setting {
	if len(set) == 1 || s.err != nil {
		return set
	}
	left, right := set[:len(set)/2], set[len(set)/2:]
	if s.restores(ctx, slices.Concat(given, left)) {
		return s.needed(ctx, given, left)
	}
	fromRight := s.needed(ctx, slices.Concat(given, left), right)
	given = slices.Concat(given, fromRight)
	if s.restores(ctx, given) {
		return fromRight
	}
	return slices.Concat(s.needed(ctx, given, left), fromRight)
}

// plan returns what EXPLAIN says, or why it does not.
func plan(ctx context.Context, server compare.Server, query string) string {
	var lines strings.Builder
	// Otherwise a newer server draws its plan in another style.
	settings := append(slices.Clone(server.Settings),
		chconn.Setting{Name: "explain_query_plan_default", Value: "legacy", Optional: true})
	_, err := server.Side(ctx,
		chconn.Query{Text: "EXPLAIN indexes = 1 " + outline.Parse(query).WithoutFormat(), Settings: settings},
		chblock.EachRow(func(columns []*chblock.Column, row int) {
			if lines.Len() < maxPlan {
				lines.WriteString(columns[0].String(row) + "\n")
			}
		}))
	text := lines.String()
	if code := cherr.CodeOf(err); code != 0 {
		text = "no plan: " + code.String()
	} else if err != nil {
		text = "no plan: " + err.Error()
	}
	text = secrets.MaskMessage(strings.TrimSpace(text), query)
	return strings.ToValidUTF8(text[:min(len(text), maxPlan)], "")
}
