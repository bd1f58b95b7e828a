package dialect

import (
	"errors"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// Some arguments, such as the format of to_char, shape the translation. Drivers
// send those as parameters too, so such a statement is translated at each run.

// valueNeeded is the refusal of a parameter that would do as a literal.
type valueNeeded struct {
	refusal error
	param   int
	// sample stands in for the value while the statement is only described.
	sample string
}

func (v *valueNeeded) Error() string { return v.refusal.Error() }

func (v *valueNeeded) Unwrap() error { return v.refusal }

// constantText returns the text of an argument that must be a literal, such as sample.
func constantText(e expr, what, sample string) string {
	if e.literal != nil && !e.literal.null {
		return e.literal.text
	}
	refusal := refuse(what + " that is not a literal")
	if e.param > 0 {
		refusal.err = &valueNeeded{refusal.err, e.param, sample}
	}
	panic(refusal)
}

// maxInlined bounds how often one statement is translated again.
const maxInlined = 64

// inlining translates a statement that has failed with err again, with a literal
// in place of each parameter whose value is needed.
func inlining(request Request, err error) (t *Translation, _ error) {
	if request.literals == nil {
		request.literals = map[int]pgtypes.Value{}
	}
	for range maxInlined {
		needed, isNeeded := errors.AsType[*valueNeeded](err)
		if !isNeeded {
			break
		}
		request.literals[needed.param] = pgtypes.Value{Text: needed.sample}
		if needed.param <= len(request.Values) {
			request.literals[needed.param] = request.Values[needed.param-1]
		}
		t, err = Translate(request)
	}
	return t, err
}
