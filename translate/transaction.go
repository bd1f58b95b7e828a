package translate

import "github.com/clickrunner/clickrunner/internal/sqllex"

// Begin is BEGIN or START TRANSACTION.
type Begin struct {
	node
	Command string
	// Modes assigns to the transaction_* parameters.
	Modes []Assignment
}

// Commit is COMMIT or END.
type Commit struct {
	node
	Chain bool
}

// Rollback is ROLLBACK or ABORT of the whole transaction.
type Rollback struct {
	node
	Chain bool
}

// Savepoint is SAVEPOINT.
type Savepoint struct {
	node
	Name string
}

// Release is RELEASE SAVEPOINT.
type Release struct {
	node
	Name string
}

// RollbackTo is ROLLBACK TO SAVEPOINT.
type RollbackTo struct {
	node
	Name string
}

func (p *parser) begin(verb string) Statement {
	if verb == "START" {
		p.expect("TRANSACTION")
		verb = "START TRANSACTION"
	} else {
		p.AcceptAny("WORK", "TRANSACTION")
	}
	return &Begin{Command: verb, Modes: p.transactionModes("transaction_")}
}

// transactionModes reads modes as assignments to the parameters named prefix*.
func (p *parser) transactionModes(prefix string) []Assignment {
	var modes []Assignment
	for !p.AtEnd() {
		var name, value string
		switch {
		case p.Accept("ISOLATION", "LEVEL"):
			name, value = "isolation", p.isolationLevel()
		case p.Accept("READ", "ONLY"):
			name, value = "read_only", "on"
		case p.Accept("READ", "WRITE"):
			name, value = "read_only", "off"
		case p.Accept("DEFERRABLE"):
			name, value = "deferrable", "on"
		case p.Accept("NOT", "DEFERRABLE"):
			name, value = "deferrable", "off"
		default:
			p.unexpected()
		}
		modes = append(modes, Assignment{Name: prefix + name, Values: []string{value}})
		p.Accept(",")
	}
	return modes
}

func (p *parser) isolationLevel() string {
	switch {
	case p.Accept("READ", "COMMITTED"):
		return "read committed"
	case p.Accept("READ", "UNCOMMITTED"):
		return "read uncommitted"
	case p.Accept("REPEATABLE", "READ"):
		return "repeatable read"
	}
	p.expect("SERIALIZABLE")
	return "serializable"
}

// transactionEnd reads what follows COMMIT or ROLLBACK, and whether it chains.
func (p *parser) transactionEnd() bool {
	if p.Accept("PREPARED") {
		p.refuse("two-phase commit")
	}
	p.AcceptAny("WORK", "TRANSACTION")
	p.Accept("AND", "NO", "CHAIN")
	return p.Accept("AND", "CHAIN")
}

func (p *parser) rollback() Statement {
	chain := p.transactionEnd()
	if !chain && p.Accept("TO") {
		return &RollbackTo{Name: p.savepointName()}
	}
	return &Rollback{Chain: chain}
}

func (p *parser) savepointName() string {
	if p.Scanner.Peek().Kind != sqllex.EOF {
		p.Accept("SAVEPOINT")
	}
	return p.foldedName()
}

// Lock is LOCK TABLE in ACCESS SHARE mode, which pg_dump asks for. It keeps no reader or writer waiting.
type Lock struct{ node }

func (p *parser) lock() Statement {
	p.until("IN")
	if !p.Accept("IN", "ACCESS", "SHARE", "MODE") {
		p.refuse("LOCK in any mode but ACCESS SHARE")
	}
	p.Accept("NOWAIT")
	return &Lock{}
}
