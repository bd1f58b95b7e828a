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
	for p.err == nil && !p.Accept("CURSOR") {
		switch {
		case p.Accept("BINARY"):
			declare.Binary = true
		case p.Accept("SCROLL"):
			p.refuse("DECLARE SCROLL")
		case !p.Accept("NO", "SCROLL") && !p.AcceptAny("INSENSITIVE", "ASENSITIVE"):
			p.unexpected()
		}
	}
	p.Accept("WITHOUT", "HOLD")
	declare.Hold = p.Accept("WITH", "HOLD")
	p.expect("FOR")
	declare.Query = p.body("SELECT")
	return declare
}

func (p *parser) fetch(move bool) Statement {
	fetch := &Fetch{Move: move, Count: 1}
	// A lone word is the cursor's name, even if it is a keyword.
	if p.Scanner.Peek().Kind != sqllex.EOF {
		fetch.Count = p.fetchCount()
		p.AcceptAny("FROM", "IN")
	}
	fetch.Name = p.foldedName()
	return fetch
}

func (p *parser) fetchCount() int64 {
	if p.Accept("NEXT") {
		return 1
	}
	p.Accept("FORWARD")
	p.Accept("+")
	switch {
	case p.Accept("ALL"):
		return AllRows
	case p.Token.IsAny("PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD", "-"):
	case p.Token.Kind != sqllex.Number:
		return 1
	default:
		count, err := strconv.ParseInt(p.Token.Text, 10, 64)
		if err != nil {
			p.unexpected()
		}
		p.Take()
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
