package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare/outline"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

const (
	// The queries that test an excuse get excuseTime in all, and excuseRuns times what the query took.
	excuseTime = 10 * time.Second
	excuseRuns = 20
	// excuseMemory limits each of them, unless the query has a limit of its own.
	excuseMemory = "1073741824"
)

var errNoTime = errors.New("that took too long")

// excuse is the answer to whether a difference comes only from the order in which the two
// servers hold their rows. It needs proof: without one, the difference stands.
type excuse struct {
	holds bool
	// err is why it could not be tested.
	err error
}

func (e excuse) applyTo(out *Outcome, found difference) {
	switch {
	case e.holds && found.in == inOrder:
		out.Verdict, out.Reason, out.Sample = Same, "", Sample{}
	case e.holds:
		out.Verdict, out.Reason, out.Sample = OrderDependent, "the query does not determine its answer", found.sample
	case e.err != nil && out.Verdict == Different:
		cause := e.err.Error()
		if code := cherr.CodeOf(e.err); code != 0 {
			cause = "that failed with " + code.String()
		}
		out.Reason += fmt.Sprintf(" (tested whether only the order of storage is to blame, but %s)", cause)
	}
}

func (c *comparison) excuse(ctx context.Context, baseline *digest, found difference) excuse {
	if c.outline == nil {
		c.outline = outline.Parse(c.Text)
	}
	choices := c.outline.Choices()
	mayBeTies := found.in == inOrder && baseline.sequence.hidden
	if !mayBeTies && !choices.InRows() && !choices.InValues() {
		return excuse{}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, excuseTime+excuseRuns*baseline.Duration, errNoTime)
	defer cancel()

	// chose is the evidence that there was a choice to make.
	chose := false
	if fixed := choices.Fixed(len(baseline.columns)); len(fixed) > 0 {
		right, differ, err := c.checkFixedColumns(ctx, choices, baseline, fixed)
		if !right {
			return excuse{err: err}
		}
		chose = differ || mayBeTies
		if mayBeTies && len(fixed) == len(baseline.columns) {
			return excuse{holds: true}
		}
	}
	if !choices.InValues() {
		return excuse{holds: chose}
	}
	return c.checkChoices(ctx, choices, chose)
}

// checkFixedColumns tests the columns that no function's choice affects. They must be
// equal or, if the query may pick among rows, each side's must be a pick that the other could make.
func (c *comparison) checkFixedColumns(
	ctx context.Context, choices *outline.Choices, first *digest, fixed []int,
) (right, differ bool, err error) {
	baseline, target := c.readings(c.Text)
	baseline.only, target.only = fixed, fixed
	if !choices.InRows() && len(first.sequence.keys) == 0 {
		right, err = agree(ctx, &baseline, &target)
		return right, false, err
	}
	return checkPicks(ctx, choices, first, baseline, target)
}

// checkChoices needs both servers to agree once every choice is made for them, and to have
// the same to choose from.
func (c *comparison) checkChoices(ctx context.Context, choices *outline.Choices, chose bool) excuse {
	baseline, target := c.probes(choices.Settled(outline.Least), true)
	if same, err := agree(ctx, &baseline, &target); !same {
		return excuse{err: err}
	}
	if !chose {
		reversed, _ := c.probes(choices.Settled(outline.Greatest), true)
		if same, err := agree(ctx, &baseline, &reversed); same || err != nil {
			return excuse{err: err}
		}
	}
	for _, text := range choices.Candidates() {
		baseline, target = c.probes(text, false)
		if same, err := agree(ctx, &baseline, &target); !same {
			return excuse{err: err}
		}
	}
	return excuse{holds: true}
}

// probes are the two sides of a rewritten query.
func (c *comparison) probes(text string, ordered bool) (baseline, target reading) {
	baseline, target = c.readings(text)
	for _, r := range []*reading{&baseline, &target} {
		r.query.Settings = slices.Concat(
			[]chconn.Setting{{Name: "max_memory_usage", Value: excuseMemory, Optional: true}}, r.query.Settings)
		if ordered {
			r.order = outline.Parse(text)
		}
	}
	return baseline, target
}

// agree runs two readings once, and again only to tell rounding from a difference.
func agree(ctx context.Context, a, b *reading) (bool, error) {
	var found difference
	for range 2 {
		x := a.read(ctx, found.suspects)
		if x.Err != nil {
			return false, x.Err
		}
		y := b.read(ctx, found.suspects)
		if y.Err != nil {
			return false, y.Err
		}
		if found = contrast(x, y); found.certain() || found.suspects == nil {
			break
		}
	}
	return !found.certain(), nil
}
