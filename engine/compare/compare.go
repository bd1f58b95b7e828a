// Package compare runs a query on two servers and tells whether they answer
// alike. Row order does not count, floats have a tolerance, and memory does not
// grow with the result.
package compare

import (
	"context"
	"errors"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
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

// Side runs the query once on one server, and passes on the header, even of an
// empty result, and then every block.
type Side func(ctx context.Context, each func(*chblock.Block) error) error

// Pair is a query and the two ways to run it.
type Pair struct {
	Baseline, Target Side
	Text             string
	// TargetFirst should alternate, so that neither side always finds warm caches.
	TargetFirst bool
}

// Run compares the answers of both sides, one after the other. It runs nothing
// unless the query is a read, and runs it again if the answers disagree.
func Run(ctx context.Context, pair Pair) Outcome {
	if !sqlkind.IsRead(pair.Text, sqllex.ClickHouse) {
		return Outcome{Verdict: Skipped, Reason: NotARead}
	}
	var baseline, target *digest
	if pair.TargetFirst {
		target = read(ctx, pair.Target, nil)
	}
	baseline = read(ctx, pair.Baseline, nil)
	if target == nil {
		target = read(ctx, pair.Target, nil)
	}

	out := Outcome{Baseline: baseline.Answer, Target: target.Answer}
	if baseline.Err != nil || target.Err != nil {
		out.judgeErrors()
	} else if first := contrast(baseline, target); first.certain || first.suspects != nil {
		out.confirm(ctx, pair, baseline, first)
	} else {
		out.Verdict = Same
	}
	return out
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

// confirm reruns both sides. The baseline runs both before and after the target, so an
// answer that changes with time shows as unstable, not as different.
func (o *Outcome) confirm(ctx context.Context, pair Pair, baseline *digest, found difference) {
	o.Verdict, o.Reason, o.Sample = Different, found.reason, found.sample
	for start, reruns := time.Now(), 1; ; reruns++ {
		target := read(ctx, pair.Target, found.suspects)
		again := read(ctx, pair.Baseline, found.suspects)
		if again.Err != nil || target.Err != nil {
			o.rerunFailed(again.Err, found.certain)
			return
		}
		drift := contrast(baseline, again)
		if drift.certain {
			o.Verdict, o.Reason, o.Sample = Unstable, "the baseline disagrees with itself", Sample{}
			return
		}
		latest := contrast(again, target)
		switch {
		case latest.certain:
			o.Reason, o.Sample, found.certain = latest.reason, latest.sample, true
		case found.certain:
			o.Verdict, o.Reason = Unstable, "the difference went away when rerun"
			return
		default:
			o.Verdict, o.Reason = Same, ""
			return
		}
		// The first run kept no suspect rows, so only a second rerun can tell whether the
		// baseline has drifted.
		if doubt := reruns == 1 && drift.suspects != nil; !doubt &&
			(reruns == maxReruns || time.Since(start) > rerunBudget) {
			return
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
