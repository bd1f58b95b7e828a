package compare

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Reference is the baseline's answer to a query, to hold many runs of the target against.
type Reference struct {
	comparison *comparison
	answer     *digest
	// stable says that the baseline gave the same rows twice. If not, only its columns count.
	stable bool
}

// NewReference runs the query on the baseline. It fails if there is no answer; an exception is one.
func NewReference(ctx context.Context, pair Pair) (*Reference, error) {
	r := &Reference{comparison: newComparison(pair)}
	r.answer = r.comparison.baseline.read(ctx, nil)
	if err := r.answer.Err; err != nil {
		return r, unlessException(err)
	}
	again := r.comparison.baseline.read(ctx, nil)
	r.stable = again.Err == nil && !contrast(r.answer, again).certain()
	return r, unlessException(again.Err)
}

func unlessException(err error) error {
	if cherr.CodeOf(err) != 0 {
		return nil
	}
	return err
}

// Matches reports whether the target, with these settings in place of the pair's, answers as
// the baseline did. Like the verdicts that pass, it allows other names and another order of storage.
func (r *Reference) Matches(ctx context.Context, settings []chconn.Setting) (bool, error) {
	pair := r.comparison.Pair
	pair.Target.Settings = settings
	c := newComparison(pair)
	target := c.target.read(ctx, nil)
	if r.answer.Err != nil || target.Err != nil {
		return cherr.CodeOf(r.answer.Err) == cherr.CodeOf(target.Err) && r.answer.Err != nil,
			unlessException(target.Err)
	}
	found := contrast(r.answer, target)
	switch {
	case found.in == inColumns:
		return false, nil
	case !r.stable:
	case found.certain() && !c.excuse(ctx, r.answer, found).holds:
		return false, context.Cause(ctx)
	case !found.certain() && found.suspects != nil:
		if same, err := agree(ctx, &c.baseline, &c.target); !same {
			return false, unlessException(err)
		}
	}
	out := Outcome{Verdict: Same}
	if c.namesFormat() {
		c.judgeFormat(ctx, &out, r.answer)
	}
	return out.Verdict != Different, context.Cause(ctx)
}
