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
	if p.token.Is("DEFAULT") {
		return nil // ClickHouse's SET DEFAULT ROLE changes a user, not the session
	}
	set := &Set{Command: "SET", Local: p.accept("LOCAL")}
	if p.accept("SESSION", "CHARACTERISTICS") {
		p.expect("AS", "TRANSACTION")
		set.Assignments = p.transactionModes("default_transaction_")
		return set
	}
	if !p.scanner.Peek().Is("AUTHORIZATION") {
		p.accept("SESSION")
	}
	switch {
	case p.accept("TRANSACTION", "SNAPSHOT"):
		p.refuse("SET TRANSACTION SNAPSHOT")
	case p.accept("TRANSACTION"):
		set.Local, set.Assignments = true, p.transactionModes("transaction_")
	case p.accept("CONSTRAINTS"):
		p.rest() // none can be deferred, so there is nothing to change
		set.Command = "SET CONSTRAINTS"
	default:
		set.Assignments = p.assignments()
	}
	return set
}

func (p *parser) assignments() []Assignment {
	if name := p.phrasedName(); name != "" {
		if p.accept("LOCAL") {
			return []Assignment{{Name: name}}
		}
		return []Assignment{{Name: name, Values: p.settingValues()}}
	}
	var assignments []Assignment
	for more := true; more; more = p.accept(",") {
		name := p.settingName()
		if !p.acceptAny("=", "TO") {
			p.unexpected()
		}
		assignments = append(assignments, Assignment{Name: name, Values: p.settingValues()})
	}
	return assignments
}

// phrasedName reads the parameters that SQL names with keywords.
func (p *parser) phrasedName() string {
	switch {
	case p.scanner.Peek().IsAny("=", "TO"):
	case p.accept("TIME", "ZONE"):
		return "TimeZone"
	case p.accept("SESSION", "AUTHORIZATION"):
		return "session_authorization"
	case p.accept("TRANSACTION", "ISOLATION", "LEVEL"):
		return "transaction_isolation"
	case p.accept("NAMES"):
		return "client_encoding"
	case p.accept("SCHEMA"):
		return "search_path"
	case p.accept("ROLE"):
		return "role"
	}
	return ""
}

func (p *parser) settingName() string {
	name := p.name()
	for p.accept(".") {
		name += "." + p.name()
	}
	return name
}

func (p *parser) settingValues() []string {
	if p.accept("DEFAULT") {
		return nil
	}
	values := []string{p.settingValue()}
	for p.token.Is(",") {
		// In ClickHouse's "SET a = 1, b = 2" the comma starts an assignment.
		if ahead := p.scanner; ahead.Next().IsName() && ahead.Next().Is("=") {
			break
		}
		p.take()
		values = append(values, p.settingValue())
	}
	return values
}

func (p *parser) settingValue() string {
	switch {
	case p.token.Nesting() > 0:
		return p.until(",")
	case p.token.Is("INTERVAL") && p.scanner.Peek().Kind == sqllex.String:
		p.take()
		value := "INTERVAL " + p.take().Value()
		for p.acceptAny("HOUR", "TO", "MINUTE") {
		}
		return value
	case p.token.IsName():
		return p.foldedName()
	case p.token.Kind == sqllex.String:
		return p.take().Value()
	}
	sign := ""
	if p.token.IsAny("-", "+") {
		sign = strings.TrimPrefix(p.take().Text, "+")
	}
	if p.token.Kind != sqllex.Number {
		p.unexpected()
	}
	return sign + p.take().Text
}

func (p *parser) reset() Statement {
	if p.accept("ALL") {
		return &ResetAll{}
	}
	name := p.phrasedName()
	if name == "" {
		name = p.settingName()
	}
	return &Set{Command: "RESET", Assignments: []Assignment{{Name: name}}}
}

// clickHouseListings are the SHOW statements of ClickHouse that are one word.
var clickHouseListings = []string{
	"ACCESS", "CLUSTERS", "DATABASES", "DICTIONARIES", "ENGINES", "FUNCTIONS", "GRANTS", "MERGES", "POLICIES",
	"PRIVILEGES", "PROCESSLIST", "PROFILES", "QUOTA", "QUOTAS", "ROLES", "SETTINGS", "TABLES", "USERS",
}

func (p *parser) show() Statement {
	if p.accept("ALL") {
		return &Show{}
	}
	name := p.phrasedName()
	if name == "" && p.token.IsName() && !p.token.IsAny(clickHouseListings...) {
		name = p.settingName()
	}
	if name == "" || !p.atEnd() {
		return nil
	}
	return &Show{Name: name}
}

func (p *parser) use() Statement {
	if p.scanner.Peek().IsName() {
		p.accept("DATABASE")
	}
	return &Use{Database: p.name()}
}

func (p *parser) discard() Statement {
	if p.accept("TEMPORARY") {
		return &Discard{What: "TEMP"}
	}
	if !p.token.IsAny("ALL", "PLANS", "SEQUENCES", "TEMP") {
		p.unexpected()
	}
	return &Discard{What: strings.ToUpper(p.take().Text)}
}
