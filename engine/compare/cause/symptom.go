package cause

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Symptom is what is wrong with a query on the target.
type Symptom uint8

// The symptoms.
const (
	Answer Symptom = iota // another answer, or an error
	Time
	Memory
	BytesRead
)

// timedRuns is how often a query runs for its best time, since chance only ever adds to it.
const timedRuns = 3

// test reports whether the target behaves as the baseline does, given some settings.
type test func(ctx context.Context, settings []chconn.Setting) (bool, error)

func newTest(ctx context.Context, pair compare.Pair, symptom Symptom) (test, error) {
	if symptom == Answer {
		reference, err := compare.NewReference(ctx, pair)
		return reference.Matches, err
	}
	before, err := symptom.least(ctx, pair.Baseline, pair.Text, 0)
	if err != nil {
		return nil, err
	}
	after, err := symptom.least(ctx, pair.Target, pair.Text, before)
	if err != nil {
		return nil, err
	}
	// A run counts as restored if it is nearer to the baseline's cost than to the target's.
	enough := max(math.Sqrt(before*after), before+(after-before)/4, 1.2*before)
	if symptom == Time {
		enough = max(enough, before+float64(time.Millisecond))
	}
	return func(ctx context.Context, settings []chconn.Setting) (bool, error) {
		cost, err := symptom.least(ctx, compare.Server{Side: pair.Target.Side, Settings: settings}, pair.Text, enough)
		if cherr.CodeOf(err) != 0 {
			return false, nil
		}
		return cost <= enough, err
	}, nil
}

// least returns a query's lowest cost in a few runs. It stops at one that is low enough.
func (s Symptom) least(ctx context.Context, server compare.Server, text string, enough float64) (float64, error) {
	lowest := math.Inf(1)
	for run := 0; run < timedRuns && lowest > enough; run++ {
		cost, err := server.Side(ctx, chconn.Query{Text: text, Settings: server.Settings},
			func(*chblock.Block) error { return nil })
		if err != nil {
			return lowest, errors.Join(context.Cause(ctx), err)
		}
		switch s {
		case Memory:
			return float64(cost.PeakMemory), nil
		case BytesRead:
			return float64(cost.ReadBytes), nil
		default:
			lowest = min(lowest, float64(cost.Duration))
		}
		if enough > 0 && lowest > 2*enough+float64(250*time.Millisecond) {
			break // That is no hiccup.
		}
	}
	return lowest, nil
}
