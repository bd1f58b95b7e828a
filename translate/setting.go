package translate

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Assignment gives a PostgreSQL parameter or a ClickHouse setting a value.
type Assignment struct {
	// Name is as spelled, since ClickHouse's names are case-sensitive.
	Name string
	// Values has several items for a list, and none for DEFAULT.
	Values []string
	// Raw says that the one value is already in the form that SHOW gives.
	Raw bool
}

// Set is SET in all its forms, and RESET of one name.
type Set struct {
	node
	Command     string
	Local       bool
	Assignments []Assignment
}

// ResetAll is RESET ALL.
type ResetAll struct{ node }

// Show is SHOW of a parameter or setting, or, with no Name, SHOW ALL.
type Show struct {
	node
	Name string
}

// Use is ClickHouse's USE.
type Use struct {
	node
	Database string
}

// Discard is DISCARD. What is ALL, PLANS, SEQUENCES or TEMP.
type Discard struct {
	node
	What string
}

// Unlisten is UNLISTEN, which pools send although nothing can be listened to.
type Unlisten struct{ node }

func (p *parser) set() Statement {
	if p.Token.Is("DEFAULT") {
		return nil // ClickHouse's SET DEFAULT ROLE changes a user, not the session
	}
	set := &Set{Command: "SET", Local: p.Accept("LOCAL")}
	if p.Accept("SESSION", "CHARACTERISTICS") {
		p.expect("AS", "TRANSACTION")
		set.Assignments = p.transactionModes("default_transaction_")
		return set
	}
	if !p.Scanner.Peek().Is("AUTHORIZATION") {
		p.Accept("SESSION")
	}
	switch {
	case p.Accept("TRANSACTION", "SNAPSHOT"):
		p.refuse("SET TRANSACTION SNAPSHOT")
	case p.Accept("TRANSACTION"):
		set.Local, set.Assignments = true, p.transactionModes("transaction_")
	case p.Accept("CONSTRAINTS"):
		p.rest() // none can be deferred, so there is nothing to change
		set.Command = "SET CONSTRAINTS"
	default:
		set.Assignments = p.assignments()
	}
	return set
}

func (p *parser) assignments() []Assignment {
	if name := p.phrasedName(); name != "" {
		if p.Accept("LOCAL") {
			return []Assignment{{Name: name}}
		}
		return []Assignment{{Name: name, Values: p.settingValues()}}
	}
	var assignments []Assignment
	for more := true; more; more = p.Accept(",") {
		name := p.dottedName()
		if !p.AcceptAny("=", "TO") {
			p.unexpected()
		}
		assignments = append(assignments, Assignment{Name: name, Values: p.settingValues()})
	}
	return assignments
}

// phrasedName reads the parameters that SQL names with keywords.
func (p *parser) phrasedName() string {
	switch {
	case p.Scanner.Peek().IsAny("=", "TO"):
	case p.Accept("TIME", "ZONE"):
		return "TimeZone"
	case p.Accept("SESSION", "AUTHORIZATION"):
		return "session_authorization"
	case p.Accept("TRANSACTION", "ISOLATION", "LEVEL"):
		return "transaction_isolation"
	case p.Accept("NAMES"):
		return "client_encoding"
	case p.Accept("SCHEMA"):
		return "search_path"
	case p.Accept("ROLE"):
		return "role"
	}
	return ""
}

func (p *parser) settingValues() []string {
	if p.Accept("DEFAULT") {
		return nil
	}
	values := []string{p.settingValue()}
	for p.Token.Is(",") {
		// In ClickHouse's "SET a = 1, b = 2" the comma starts an assignment.
		if ahead := p.Scanner; ahead.Next().IsName() && ahead.Next().Is("=") {
			break
		}
		p.Take()
		values = append(values, p.settingValue())
	}
	return values
}

func (p *parser) settingValue() string {
	switch {
	case p.Token.Nesting() > 0:
		return p.until(",")
	case p.Token.Is("INTERVAL") && p.Scanner.Peek().Kind == sqllex.String:
		p.Take()
		value := "INTERVAL " + p.Take().Value()
		for p.AcceptAny("HOUR", "TO", "MINUTE") {
		}
		return value
	case p.Token.IsName():
		return p.foldedName()
	case p.Token.Kind == sqllex.String:
		return p.Take().Value()
	}
	return p.signedNumber()
}

func (p *parser) reset() Statement {
	if p.Accept("ALL") {
		return &ResetAll{}
	}
	name := p.phrasedName()
	if name == "" {
		name = p.dottedName()
	}
	return &Set{Command: "RESET", Assignments: []Assignment{{Name: name}}}
}

// clickHouseListings are the SHOW statements of ClickHouse that are one word.
var clickHouseListings = []string{
	"ACCESS", "CLUSTERS", "DATABASES", "DICTIONARIES", "ENGINES", "FUNCTIONS", "GRANTS", "MERGES", "POLICIES",
	"PRIVILEGES", "PROCESSLIST", "PROFILES", "QUOTA", "QUOTAS", "ROLES", "SETTINGS", "TABLES", "USERS",
}

func (p *parser) show() Statement {
	if p.Accept("ALL") {
		return &Show{}
	}
	name := p.phrasedName()
	if name == "" && p.Token.IsName() && !p.Token.IsAny(clickHouseListings...) {
		name = p.dottedName()
	}
	if name == "" || !p.AtEnd() {
		return nil
	}
	return &Show{Name: name}
}

func (p *parser) use() Statement {
	if p.Scanner.Peek().IsName() {
		p.Accept("DATABASE")
	}
	return &Use{Database: p.name()}
}

func (p *parser) discard() Statement {
	if p.Accept("TEMPORARY") {
		return &Discard{What: "TEMP"}
	}
	if !p.Token.IsAny("ALL", "PLANS", "SEQUENCES", "TEMP") {
		p.unexpected()
	}
	return &Discard{What: strings.ToUpper(p.Take().Text)}
}
