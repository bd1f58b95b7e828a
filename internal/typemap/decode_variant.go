package typemap

import (
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// variant adds text as the member that reads it best: first one that prints it
// back unchanged, and of those an integer first and a String last.
func (d *Decoder) variant(in Input, text string, from pgtypes.OID) error {
	best, bestRank, tied := -1, 0, false
	for i, member := range in.Target.Elems {
		trial := NewInput("", member)
		if d.text(trial.present(), text, from) != nil {
			continue
		}
		rank := 1
		if isInteger(member) {
			rank = 0
		} else if member.Base().Kind == chtype.String {
			rank = 2
		}
		if printed, _ := NewEncoder(d.clock.Zone).Value(trial.Column, 0); printed.Text != text {
			rank += 3
		}
		if best < 0 || rank < bestRank {
			best, bestRank, tied = i, rank, false
		} else if rank == bestRank && isComposite(member) {
			tied = true // such as a Ring and a LineString
		}
	}
	switch {
	case best < 0:
		return invalid(in.Target, text)
	case tied:
		return invalid(in.Target, text).
			WithHint("More than one of its types can hold this value. Use an INSERT that casts it to one.")
	}
	return d.text(Input{Column: in.Member(best), Target: in.Target.Elems[best]}.present(), text, from)
}
