package translate

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Statement is one of this package's statement types.
type Statement interface{ statement() }

// node makes the struct that embeds it a Statement.
type node struct{}

func (node) statement() {}

// Generic is a statement that is not about the session itself. Who owns it
// depends on the tables that it names.
type Generic struct {
	node
	// Text has no trailing semicolon.
	Text  string
	Rules sqllex.Rules
	// Verb is as sqlkind.Verb gives it.
	Verb string
	// Dumps marks the query that stands for a whole table in COPY TO.
	Dumps bool
}

// NewGeneric classifies the text of one statement.
func NewGeneric(text string, rules sqllex.Rules) *Generic {
	return &Generic{Text: text, Rules: rules, Verb: sqlkind.Verb(text, rules)}
}

// IsRead reports whether the statement changes nothing.
func (g *Generic) IsRead() bool { return sqlkind.IsRead(g.Text, g.Rules) }

// FlushesLogs reports SYSTEM FLUSH LOGS, which only lets a read see more.
func (g *Generic) FlushesLogs() bool {
	p := newParser(g.Text, g.Rules)
	return p.Accept("SYSTEM", "FLUSH", "LOGS")
}

// Command returns the statement's command tag, without a count.
func (g *Generic) Command() string {
	switch g.Verb {
	case "INSERT":
		return "INSERT 0"
	case "TRUNCATE":
		return "TRUNCATE TABLE"
	case "CREATE", "ALTER", "DROP":
		p := newParser(g.Text, g.Rules)
		p.Take()
		for p.AcceptAny("OR", "REPLACE", "TEMPORARY", "TEMP", "LOCAL", "GLOBAL", "UNLOGGED", "UNIQUE") {
		}
		if p.Accept("MATERIALIZED", "VIEW") {
			return g.Verb + " MATERIALIZED VIEW"
		}
		return g.Verb + " " + strings.ToUpper(p.Token.Text)
	}
	return g.Verb
}

// parseStatement reads the text of one statement.
func parseStatement(text string, rules sqllex.Rules) (Statement, error) {
	if err := checkLength(text, rules); err != nil {
		return nil, err
	}
	p := newParser(text, rules)
	statement := p.sessionStatement()
	if statement == nil && p.err == nil {
		return NewGeneric(text, rules), nil
	}
	p.expectEnd()
	return statement, p.err
}

// sessionStatement returns nil for a statement that is not the session's.
func (p *parser) sessionStatement() Statement {
	if p.Token.Kind != sqllex.Word || p.Token.IsAny("SELECT", "INSERT") {
		return nil
	}
	switch verb := strings.ToUpper(p.Take().Text); verb {
	case "BEGIN", "START":
		return p.begin(verb)
	case "COMMIT", "END":
		return &Commit{Chain: p.transactionEnd()}
	case "ROLLBACK", "ABORT":
		return p.rollback()
	case "SAVEPOINT":
		return &Savepoint{Name: p.foldedName()}
	case "RELEASE":
		return &Release{Name: p.savepointName()}
	case "SET":
		return p.set()
	case "RESET":
		return p.reset()
	case "SHOW":
		return p.show()
	case "USE":
		return p.use()
	case "DISCARD":
		return p.discard()
	case "PREPARE":
		return p.prepare()
	case "EXECUTE":
		return p.execute()
	case "DEALLOCATE":
		return p.deallocate()
	case "DECLARE":
		return p.declare()
	case "FETCH", "MOVE":
		return p.fetch(verb == "MOVE")
	case "CLOSE":
		return p.closeCursor()
	case "UNLISTEN":
		if !p.Accept("*") {
			p.name()
		}
		return &Unlisten{}
	case "LOCK":
		return p.lock()
	case "LISTEN", "NOTIFY", "DO", "CALL", "VACUUM":
		p.refuse(verb)
	}
	return nil
}

func (p *parser) refuse(what string) {
	p.fail(sqlstate.Errorf(sqlstate.FeatureNotSupported, "%s is not supported", what))
}
