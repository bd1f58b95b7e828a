package translate

import (
	"strconv"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Declare is DECLARE CURSOR.
type Declare struct {
	node
	Name   string
	Binary bool
	Hold   bool
	Query  *Generic
}

// AllRows is the Count of FETCH ALL.
const AllRows = -1

// Fetch is FETCH or MOVE, forwards.
type Fetch struct {
	node
	Name  string
	Count int64
	Move  bool
}

// CloseCursor is CLOSE. With no Name it is CLOSE ALL.
type CloseCursor struct {
	node
	Name string
}

func (p *parser) declare() Statement {
	declare := &Declare{Name: p.foldedName()}
	for p.err == nil && !p.accept("CURSOR") {
		switch {
		case p.accept("BINARY"):
			declare.Binary = true
		case p.accept("SCROLL"):
			p.refuse("DECLARE SCROLL")
		case !p.accept("NO", "SCROLL") && !p.acceptAny("INSENSITIVE", "ASENSITIVE"):
			p.unexpected()
		}
	}
	p.accept("WITHOUT", "HOLD")
	declare.Hold = p.accept("WITH", "HOLD")
	p.expect("FOR")
	declare.Query = p.body("SELECT")
	return declare
}

func (p *parser) fetch(move bool) Statement {
	fetch := &Fetch{Move: move, Count: 1}
	// A lone word is the cursor's name, even if it is a keyword.
	if p.scanner.Peek().Kind != sqllex.EOF {
		fetch.Count = p.fetchCount()
		p.acceptAny("FROM", "IN")
	}
	fetch.Name = p.foldedName()
	return fetch
}

func (p *parser) fetchCount() int64 {
	if p.accept("NEXT") {
		return 1
	}
	p.accept("FORWARD")
	p.accept("+")
	switch {
	case p.accept("ALL"):
		return AllRows
	case p.token.IsAny("PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD", "-"):
	case p.token.Kind != sqllex.Number:
		return 1
	default:
		count, err := strconv.ParseInt(p.token.Text, 10, 64)
		if err != nil {
			p.unexpected()
		}
		p.take()
		if count > 0 {
			return count
		}
	}
	p.fail(sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState, "cursor can only scan forward"))
	return 0
}

func (p *parser) closeCursor() Statement {
	return &CloseCursor{Name: p.nameOrAll()}
}
