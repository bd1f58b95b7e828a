// Package compare runs a query on two servers and tells whether a client would see the same:
// the rows, the order that the query fixes, totals and extremes, and the format that it
// names. Floats have a tolerance, and memory does not grow with the result.
package compare

import (
	"context"
	"errors"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare/outline"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// A difference is always confirmed by a rerun. A query with few possible
// answers may pass one rerun by chance, so a cheap query gets several.
const (
	maxReruns   = 6
	rerunBudget = 200 * time.Millisecond
)

// Reasons for skipping a query.
const (
	NotARead   = "not a read"
	NoBaseline = "the baseline gave no answer"
)

// Pair is a query and the two servers to run it on.
type Pair struct {
	Baseline, Target Server
	Text             string
	// TargetFirst should alternate, so that neither side always finds warm caches.
	TargetFirst bool
}

// comparison is the work on one Pair.
type comparison struct {
	Pair
	baseline, target reading
	// outline is nil, until it is needed, for a query without ORDER BY and FORMAT.
	outline *outline.Query
}

func newComparison(pair Pair) *comparison {
	c := &comparison{Pair: pair}
	if !outline.Plain(pair.Text) {
		c.outline = outline.Parse(pair.Text)
	}
	c.baseline, c.target = c.readings(pair.Text)
	c.baseline.order, c.target.order = c.outline, c.outline
	c.baseline.keepBlocks = c.namesFormat()
	return c
}

// readings are the two sides of a query, without regard to order.
func (c *comparison) readings(text string) (baseline, target reading) {
	return reading{side: c.Baseline.Side, query: chconn.Query{Text: text, Settings: c.Baseline.Settings}},
		reading{side: c.Target.Side, query: chconn.Query{Text: text, Settings: c.Target.Settings}}
}

// Run compares the answers of both sides, one after the other. It runs nothing
// unless the query is a read, and runs more if the answers disagree.
func Run(ctx context.Context, pair Pair) Outcome {
	if !sqlkind.IsRead(pair.Text, sqllex.ClickHouse) {
		return Outcome{Verdict: Skipped, Reason: NotARead}
	}
	c := newComparison(pair)
	var baseline, target *digest
	if pair.TargetFirst {
		target = c.target.read(ctx, nil)
	}
	baseline = c.baseline.read(ctx, nil)
	if target == nil {
		target = c.target.read(ctx, nil)
	}

	out := Outcome{Baseline: baseline.Answer, Target: target.Answer}
	if baseline.Err != nil || target.Err != nil {
		out.judgeErrors()
		return out
	}
	c.judgeRows(ctx, &out, baseline, target)
	if out.Verdict == Same {
		if reason := nameChange(baseline.columns, target.columns); reason != "" {
			out.Verdict, out.Reason = Renamed, reason
		}
	}
	if out.Verdict.Agrees() && c.namesFormat() {
		c.judgeFormat(ctx, &out, baseline)
	}
	return out
}

func (c *comparison) judgeRows(ctx context.Context, out *Outcome, baseline, target *digest) {
	found := contrast(baseline, target)
	switch {
	case found.in == inColumns:
		out.Verdict, out.Reason, out.Sample = Different, found.reason, found.sample
	case found.certain():
		excuse := c.excuse(ctx, baseline, found)
		if !excuse.holds {
			out.confirm(ctx, &c.baseline, &c.target, baseline, found)
		}
		excuse.applyTo(out, found)
	case found.suspects != nil:
		found = out.confirm(ctx, &c.baseline, &c.target, baseline, found)
		if out.Verdict == Different {
			c.excuse(ctx, baseline, found).applyTo(out, found)
		}
	default:
		out.Verdict = Same
	}
}

func (o *Outcome) judgeErrors() {
	o.Baseline.Err, o.Target.Err = unlessUnreadable(o.Baseline.Err), unlessUnreadable(o.Target.Err)
	before, refusedBefore := errors.AsType[*cherr.Exception](o.Baseline.Err)
	after, refusedAfter := errors.AsType[*cherr.Exception](o.Target.Err)
	switch {
	case o.Baseline.Err == nil && o.Target.Err == nil:
		o.Verdict, o.Reason = Skipped, "the result holds aggregate states, which only ClickHouse can read"
	case o.Baseline.Err == nil:
		o.Verdict = ErrorNew
	case !refusedBefore:
		o.Verdict, o.Reason = Skipped, NoBaseline
	case o.Target.Err == nil:
		o.Verdict = ErrorGone
	case refusedAfter && before.Code == after.Code:
		o.Verdict = ErrorSame
	default:
		o.Verdict = ErrorChanged
	}
}

// unlessUnreadable drops the one error that is no fault of the server.
func unlessUnreadable(err error) error {
	if errors.Is(err, chblock.ErrUnreadable) {
		return nil
	}
	return err
}

// confirm reruns both sides, and returns the last difference. The baseline runs both before and
// after the target, so an answer that changes with time shows as unstable, not as different.
func (o *Outcome) confirm(ctx context.Context, old, next *reading, baseline *digest, found difference) difference {
	o.Verdict, o.Reason, o.Sample = Different, found.reason, found.sample
	suspects := found.suspects
	for start, reruns := time.Now(), 1; ; reruns++ {
		target := next.read(ctx, suspects)
		again := old.read(ctx, suspects)
		if again.Err != nil || target.Err != nil {
			o.rerunFailed(again.Err, found.certain())
			return found
		}
		drift := contrast(baseline, again)
		// Ties that move on the baseline say nothing about values.
		if drift.certain() && (drift.in != inOrder || found.in == inOrder) {
			o.Verdict, o.Reason, o.Sample = Unstable, "the baseline disagrees with itself", Sample{}
			return found
		}
		latest := contrast(again, target)
		switch {
		case latest.certain():
			o.Reason, o.Sample, found = latest.reason, latest.sample, latest
		case found.certain():
			o.Verdict, o.Reason = Unstable, "the difference went away when rerun"
			return found
		default:
			o.Verdict, o.Reason, o.Sample = Same, "", Sample{}
			return latest
		}
		// The first run kept no suspect rows, so only a second rerun can tell whether the
		// baseline has drifted.
		if doubt := reruns == 1 && drift.suspects != nil; !doubt &&
			(reruns == maxReruns || time.Since(start) > rerunBudget) {
			return found
		}
		baseline = again
	}
}

func (o *Outcome) rerunFailed(baselineErr error, certain bool) {
	if _, refused := errors.AsType[*cherr.Exception](baselineErr); refused {
		o.Verdict, o.Reason, o.Sample = Unstable, "the baseline failed when rerun", Sample{}
	} else if !certain {
		o.Verdict, o.Reason = Skipped, "the rerun that would tell rounding from a difference failed"
	}
}
