package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/engine/compare/outline"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// maxPicked bounds the rows that are held, without their text, to test a pick.
	maxPicked = 100_000
	// nearTies are read past a limit, for the floats that tie only within their tolerance.
	nearTies = 1000
)

var (
	errTooManyRows = fmt.Errorf("that cannot be done for more than %d rows", maxPicked)
	errDecided     = errors.New("the rest of the rows does not matter")
)

// pick is an answer to a query that may return any of several sets of rows, or orders of them.
type pick struct {
	*digest
	rows []row
	// filters holds, by column, its values as literals, if they make a cheap condition.
	filters map[int][]string
}

// checkPicks reports whether each side's answer is one that the other could have given.
func checkPicks(
	ctx context.Context, choices *outline.Choices, first *digest, baseline, target reading,
) (right, differ bool, err error) {
	sides, picks := [2]reading{baseline, target}, [2]*pick{}
	for i, side := range sides {
		picks[i] = readPick(ctx, side)
		if picks[i].Err != nil {
			return false, false, picks[i].Err
		}
	}
	var summary difference
	summary.addSummary(picks[0].digest, picks[1].digest, chconn.Totals)
	onlyBaseline, _ := unmatched(picks[0].rows, picks[1].rows)
	if len(onlyBaseline) == 0 {
		summary.addSummary(picks[0].digest, picks[1].digest, chconn.Extremes)
	}
	if summary.certain() || picks[0].Rows != picks[1].Rows {
		return false, false, nil
	}
	for i, side := range sides {
		search := &search{wanted: picks[1-i].rows, only: side.only}
		keys := first.sequence.keys
		if len(keys) > 0 {
			search.orderBy(keys, len(first.columns), choices.Offset())
		}
		universe := choices.Universe(keys, search.offset+len(search.wanted)+nearTies)
		if right, err = search.narrowed(ctx, side, universe, picks[1-i].condition(picks[i].columns)); !right {
			return false, false, err
		}
	}
	// Floats that nearly tie may fall on either side of a limit.
	if choices.InRows() && (first.sequence.hidden || len(first.sequence.previous) == 0) {
		right, err = sameUniverse(ctx, sides,
			choices.Universe(first.sequence.keys, choices.Offset()+len(picks[0].rows)))
	}
	return right, len(onlyBaseline) > 0, err
}

// sameUniverse finds a changed row that neither side happened to pick. It lets pass a universe
// that is too large to read for every query.
func sameUniverse(ctx context.Context, sides [2]reading, text string) (bool, error) {
	for i := range sides {
		rows := 0
		sides[i].query.Text = text
		sides[i].onRow = func(*row, *chblock.Block, int) error {
			rows++
			if rows > 2*maxPicked {
				return errTooManyRows
			}
			return nil
		}
	}
	same, err := agree(ctx, &sides[0], &sides[1])
	if errors.Is(err, errTooManyRows) {
		return true, nil
	}
	return same, err
}

func readPick(ctx context.Context, side reading) *pick {
	p := &pick{filters: map[int][]string{}}
	side.onRow = func(r *row, block *chblock.Block, index int) error {
		if len(p.rows) == maxPicked {
			return errTooManyRows
		}
		for i, column := range block.Columns {
			if literal := literalOf(column, index); literal != "" && len(p.rows) < headRows {
				p.filters[i] = append(p.filters[i], literal)
			}
		}
		p.rows = append(p.rows, r.clone())
		return nil
	}
	p.digest = side.read(ctx, nil)
	return p
}

// literalOf returns "" for all but integers and short strings.
func literalOf(column *chblock.Column, index int) string {
	column, index = column.At(index)
	switch {
	case column == nil:
	case column.Type.Kind == chtype.Int, column.Type.Kind == chtype.UInt:
		return scalarText(column, index)
	case column.Type.Kind == chtype.String && len(column.Bytes(index)) <= maxCellBytes:
		return sqllex.QuoteString(column.String(index))
	}
	return ""
}

// condition holds for all of the pick's rows, and lets a server with a large table leave out most others.
func (p *pick) condition(columns []Column) string {
	const most = 3
	var terms []string
	for i, column := range columns {
		if values := p.filters[i]; len(values) == len(p.rows) && len(values) > 0 && len(terms) < most {
			terms = append(terms, sqllex.QuoteName(column.Name)+" IN ("+strings.Join(values, ", ")+")")
		}
	}
	return strings.Join(terms, " AND ")
}

// search looks for a pick's rows in all the rows that it could be made from. Each must be
// found among the ties at its own place in the order. Without an order, all rows tie.
type search struct {
	wanted []row
	only   []int
	keys   []int
	offset int

	// position counts the rows read. Of wanted, those before taken have been looked for, and
	// missing are not found yet. ties are the rows that they have not been held against.
	position, taken int
	missing, ties   []row
}

// orderBy takes the sort keys of a result with so many columns.
func (s *search) orderBy(keys []int, columns, offset int) {
	s.keys, s.offset = slices.Clone(keys), offset
	for i, at := range keys {
		if at == outline.Hidden {
			s.keys[i] = columns
		}
	}
}

// narrowed tries the condition first, which fails if a column's name is not unique.
func (s *search) narrowed(ctx context.Context, side reading, universe, condition string) (bool, error) {
	if condition != "" && len(s.keys) == 0 {
		found, err := s.run(ctx, side, "SELECT * FROM ("+universe+") WHERE "+condition)
		if found || err != nil && cherr.CodeOf(err) == 0 {
			return found, err
		}
	}
	return s.run(ctx, side, universe)
}

func (s *search) run(ctx context.Context, side reading, text string) (bool, error) {
	s.position, s.taken, s.missing, s.ties = 0, 0, nil, nil
	isWanted := map[uint64]bool{}
	for _, r := range s.wanted {
		isWanted[r.key] = true
	}
	var rows, keys reducer
	var tie row
	side.query.Text = text
	_, err := side.side(ctx, side.query, func(block *chblock.Block) error {
		values, err := project(block, s.only)
		if err != nil {
			return err
		}
		sorted, err := project(block, s.keys)
		for i := 0; i < block.Rows() && err == nil; i++ {
			if len(s.keys) > 0 {
				if key := keys.reduce(sorted, i); s.position == 0 || !key.equals(&tie) {
					s.match()
					if len(s.missing) > 0 || s.taken == len(s.wanted) {
						return errDecided
					}
					tie = key.clone()
				}
			}
			if r := rows.reduce(values, i); isWanted[r.key] {
				s.ties = append(s.ties, r.clone())
			}
			s.position++
		}
		return errors.Join(err, s.endBlock())
	})
	if err == nil {
		s.match()
	} else if !errors.Is(err, errDecided) {
		return false, err
	}
	return s.complete(), nil
}

// endBlock matches the ties so far once they reach past the pick, when no more places can join them.
func (s *search) endBlock() error {
	if s.position >= s.offset+len(s.wanted) {
		s.match()
	}
	switch {
	case s.complete():
		return errDecided
	case len(s.ties) > 2*maxPicked:
		return errTooManyRows
	}
	return nil
}

func (s *search) match() {
	reached := min(max(s.position-s.offset, 0), len(s.wanted))
	s.missing, s.taken = append(s.missing, s.wanted[s.taken:reached]...), reached
	if len(s.missing) > 0 && len(s.ties) > 0 {
		s.missing, _ = unmatched(s.missing, s.ties)
	}
	s.ties = s.ties[:0]
}

func (s *search) complete() bool { return s.taken == len(s.wanted) && len(s.missing) == 0 }
