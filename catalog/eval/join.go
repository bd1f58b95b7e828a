package eval

import (
	"math"
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// A producer moves slots to each combination of rows in turn and calls emit.
// Either returns false to stop.
type producer func(r *Run, emit func() bool) bool

// source is one operand of an inner join.
type source struct {
	slots []int
	// outer is what it reads from other relations, which must come first.
	outer []*expr
	size  int

	// A single relation has rows, which go in slot.
	rows    func(*Run) *Rows
	slot    int
	table   *Table
	derived *derivedTable
	// An outer join produces its own rows.
	produce producer
}

// join is sources that may be joined in any order, and the conditions on them.
type join struct {
	sources    []*source
	conditions []*expr
	// fullJoins counts those inside, each of which doubles the plan.
	fullJoins int
}

const maxFullJoins = 8

func (j join) plus(other join) join {
	return join{
		slices.Concat(j.sources, other.sources),
		slices.Concat(j.conditions, other.conditions), j.fullJoins + other.fullJoins,
	}
}

func (j join) where(conditions []*expr) join { return j.plus(join{conditions: conditions}) }

func (j join) slots() (slots []int) {
	for _, s := range j.sources {
		slots = append(slots, s.slots...)
	}
	return slots
}

// nested wraps a join as a single source.
func (j join) nested(size int, produce producer) join {
	whole := &source{slots: j.slots(), size: size, produce: produce}
	reads := slices.Clone(j.conditions)
	for _, s := range j.sources {
		reads = append(reads, s.outer...)
	}
	for _, slot := range slotsRead(reads...) {
		if !slices.Contains(whole.slots, slot) {
			whole.outer = append(whole.outer, readColumn(shape{}, slot, 0))
		}
	}
	return join{sources: []*source{whole}, fullJoins: j.fullJoins}
}

func setNull(r *Run, slots []int) {
	for _, slot := range slots {
		r.move(slot, cursor{})
	}
}

// optional is the nullable side of an outer join: its rows, or else NULLs.
func (b *binder) optional(j join) join {
	inner, fanOut := b.plan(j)
	slots := j.slots()
	return j.nested(fanOut+1, func(r *Run, emit func() bool) bool {
		matched := false
		if !inner(r, func() bool { matched = true; return emit() }) {
			return false
		}
		if matched {
			return true
		}
		setNull(r, slots)
		return emit()
	})
}

// fullJoin is a left join, then the right rows that matched nothing.
func (b *binder) fullJoin(left, right join, on []*expr) join {
	whole := left.plus(right).where(on)
	whole.fullJoins++
	if whole.fullJoins > maxFullJoins {
		fail(sqlstate.StatementTooComplex, "a catalog query can have at most %d full joins", maxFullJoins)
	}
	leftJoin, size := b.plan(left.plus(b.optional(right.where(on))))
	rightRows, _ := b.plan(right)
	matches, _ := b.plan(left.where(on))
	leftSlots := left.slots()
	return whole.nested(size, func(r *Run, emit func() bool) bool {
		return leftJoin(r, emit) && rightRows(r, func() bool {
			if !matches(r, func() bool { return false }) {
				return true
			}
			setNull(r, leftSlots)
			return emit()
		})
	})
}

// pending is a condition that no step has taken yet.
type pending struct {
	*expr
	slots    []int
	volatile bool
	subquery bool
}

// plan orders a join greedily, by the rows that each next source would add,
// and checks every condition as soon as its columns are there. It also
// returns a guess at the number of rows.
func (b *binder) plan(j join) (producer, int) {
	b.grow(len(j.sources) + len(j.conditions))
	sources, unbound := slices.Clone(j.sources), j.slots()
	conditions := mapped(j.conditions, func(e *expr) pending {
		return pending{e, slotsRead(e), e.hasRole(volatile), e.hasRole(subquery)}
	})
	take := func() (ready []pending) {
		conditions = slices.DeleteFunc(conditions, func(c pending) bool {
			isReady := !overlaps(c.slots, unbound) && (!c.volatile || len(unbound) == 0)
			if isReady {
				ready = append(ready, c)
			}
			return isReady
		})
		slices.SortStableFunc(ready, func(x, y pending) int { return x.expense() - y.expense() })
		return ready
	}
	first, size := take(), 1
	var steps []*step
	for len(sources) > 0 {
		best, least := 0, math.MaxInt
		for i, candidate := range sources {
			b.folder.ticks(len(conditions))
			if overlaps(slotsRead(candidate.outer...), unbound) {
				continue
			}
			if rows := fanOut(candidate, conditions, unbound, len(steps) > 0); rows < least {
				best, least = i, rows
			}
		}
		chosen := sources[best]
		sources = slices.Delete(sources, best, best+1)
		unbound = without(unbound, chosen.slots)
		steps, size = append(steps, b.newStep(chosen, take(), len(steps) == 0)), max(size, least)
	}
	return func(r *Run, emit func() bool) bool { return !allHold(r, first) || runSteps(r, steps, emit) }, size
}

func (c pending) expense() int {
	switch {
	case c.volatile:
		return 2
	case c.subquery:
		return 1
	}
	return 0
}

// What a condition is guessed to divide a source's rows by, and what a source
// that no condition ties to the others is multiplied by.
const (
	filterGain   = 4
	equalityGain = 100
	keyGain      = 2000
	crossPenalty = 1000
)

// fanOut guesses how many rows a source has for each row joined so far.
func fanOut(s *source, conditions []pending, unbound []int, followsOthers bool) int {
	if s.size == 0 {
		return 0
	}
	others := without(unbound, s.slots)
	gain, tied, looksUp := 1, len(s.outer) > 0, false
	for _, c := range conditions {
		if c.volatile || !overlaps(c.slots, s.slots) || overlaps(c.slots, others) {
			continue
		}
		tied = tied || len(without(c.slots, s.slots)) > 0
		switch own, _ := s.equated(c); {
		case own == nil:
			gain = max(gain, filterGain)
		case s.isKey(own):
			gain, looksUp = keyGain, true
		default:
			gain = max(gain, equalityGain)
		}
	}
	// Without its key, such a table has to be loaded whole.
	if s.table != nil && s.table.Lookup != nil && !looksUp {
		gain = 1
	}
	rows := s.size/gain + 1
	if followsOthers && !tied && gain < equalityGain {
		rows *= crossPenalty
	}
	return rows
}

// equated splits a condition of the form own = probe, where own reads only
// this source and probe does not read it.
func (s *source) equated(c pending) (own, probe *expr) {
	if c.role != equality || s.rows == nil || c.volatile {
		return nil, nil
	}
	for i, side := range c.args {
		if other := c.args[1-i]; slices.Equal(slotsRead(side), s.slots) && !overlaps(slotsRead(other), s.slots) {
			return side, other
		}
	}
	return nil, nil
}

func (s *source) isKey(e *expr) bool {
	for e.role == relabelled {
		e = e.args[0]
	}
	return s.table != nil && e.role == columnRead && e.column == s.table.Key
}

func overlaps(x, y []int) bool {
	return slices.ContainsFunc(x, func(slot int) bool { return slices.Contains(y, slot) })
}

func without(slots, removed []int) []int {
	return slices.DeleteFunc(slices.Clone(slots), func(slot int) bool { return slices.Contains(removed, slot) })
}
