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
		p.acceptAny("WORK", "TRANSACTION")
	}
	return &Begin{Command: verb, Modes: p.transactionModes("transaction_")}
}

// transactionModes reads modes as assignments to the parameters named prefix*.
func (p *parser) transactionModes(prefix string) []Assignment {
	var modes []Assignment
	for !p.atEnd() {
		var name, value string
		switch {
		case p.accept("ISOLATION", "LEVEL"):
			name, value = "isolation", p.isolationLevel()
		case p.accept("READ", "ONLY"):
			name, value = "read_only", "on"
		case p.accept("READ", "WRITE"):
			name, value = "read_only", "off"
		case p.accept("DEFERRABLE"):
			name, value = "deferrable", "on"
		case p.accept("NOT", "DEFERRABLE"):
			name, value = "deferrable", "off"
		default:
			p.unexpected()
		}
		modes = append(modes, Assignment{Name: prefix + name, Values: []string{value}})
		p.accept(",")
	}
	return modes
}

func (p *parser) isolationLevel() string {
	switch {
	case p.accept("READ", "COMMITTED"):
		return "read committed"
	case p.accept("READ", "UNCOMMITTED"):
		return "read uncommitted"
	case p.accept("REPEATABLE", "READ"):
		return "repeatable read"
	}
	p.expect("SERIALIZABLE")
	return "serializable"
}

// transactionEnd reads what follows COMMIT or ROLLBACK, and whether it chains.
func (p *parser) transactionEnd() bool {
	if p.accept("PREPARED") {
		p.refuse("two-phase commit")
	}
	p.acceptAny("WORK", "TRANSACTION")
	p.accept("AND", "NO", "CHAIN")
	return p.accept("AND", "CHAIN")
}

func (p *parser) rollback() Statement {
	chain := p.transactionEnd()
	if !chain && p.accept("TO") {
		return &RollbackTo{Name: p.savepointName()}
	}
	return &Rollback{Chain: chain}
}

func (p *parser) savepointName() string {
	if p.scanner.Peek().Kind != sqllex.EOF {
		p.accept("SAVEPOINT")
	}
	return p.foldedName()
}
