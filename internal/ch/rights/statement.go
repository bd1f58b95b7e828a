package rights

import (
	"fmt"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// rule gives or takes one privilege in one scope.
type rule struct {
	revokes   bool
	privilege string
	scope     scope
}

// scope is a database, a table in it and a column of that, as far as they are named. For a privilege
// with a parameter, such as a user or an engine, it is that parameter.
type scope struct {
	names []string
	// isPrefix says that the last name stands for all that start with it.
	isPrefix    bool
	isParameter bool
}

// parseStatement reads a line of SHOW GRANTS. It gives no rules for the grant of a role, for one that
// holds only for some of a source's addresses, or for the revocation of just the right to pass a grant on.
func parseStatement(text string) ([]rule, error) {
	p, err := newParser(text)
	if err != nil {
		return nil, err
	}
	revokes := p.take("REVOKE")
	if !revokes && !p.take("GRANT") {
		return nil, p.failure()
	}
	if revokes && p.tokens.At(1).IsAny("GRANT", "ADMIN") && p.tokens.At(2).Is("OPTION") {
		return nil, nil
	}
	var rules []rule
	for more := true; more; more = p.take(",") {
		some, isWhole := p.element()
		if !isWhole && revokes {
			return nil, p.failure() // to pass over it would leave the user too much
		}
		if !isWhole {
			return rules, nil
		}
		if p.take("(") { // a filter
			if !p.skipPast(")") {
				return nil, p.failure()
			}
			if !revokes {
				continue
			}
		}
		for _, r := range some {
			r.revokes = revokes
			rules = append(rules, r)
		}
	}
	return rules, nil
}

// parseGrant reads what follows CHECK GRANT.
func parseGrant(text string) ([]rule, error) {
	p, err := newParser(text)
	if err != nil {
		return nil, err
	}
	rules, isWhole := p.element()
	if !isWhole || p.at < len(p.tokens) {
		return nil, p.failure()
	}
	return rules, nil
}

type parser struct {
	text   string
	tokens sqllex.List
	at     int
}

func newParser(text string) (*parser, error) {
	tokens, err := sqllex.Tokens(text, sqllex.ClickHouse)
	return &parser{text: text, tokens: tokens}, err
}

func (p *parser) failure() error { return fmt.Errorf("cannot read the grant %q", p.text) }

func (p *parser) next() sqllex.Token { return p.tokens.At(p.at) }

func (p *parser) take(word string) bool {
	found := p.next().Is(word)
	if found {
		p.at++
	}
	return found
}

func (p *parser) skipPast(word string) bool {
	for ; p.at < len(p.tokens); p.at++ {
		if p.take(word) {
			return true
		}
	}
	return false
}

// element reads privileges, ON and a scope.
func (p *parser) element() (rules []rule, isWhole bool) {
	type listed struct {
		privilege string
		columns   []string
	}
	var list []listed
	for more := true; more; more = p.take(",") {
		var words []string
		for ; p.next().IsName() && !p.next().IsAny("ON", "TO", "FROM"); p.at++ {
			words = append(words, strings.ToUpper(p.next().Text))
		}
		list = append(list, listed{strings.Join(words, " "), p.columns()})
	}
	if !p.take("ON") {
		return nil, false
	}
	on, isWhole := p.scope()
	for _, item := range list {
		if item.columns == nil {
			rules = append(rules, rule{privilege: item.privilege, scope: on})
		}
		for _, column := range item.columns {
			if len(on.names) != 2 || on.isPrefix {
				return nil, false
			}
			rules = append(rules,
				rule{privilege: item.privilege, scope: scope{names: []string{on.names[0], on.names[1], column}}})
		}
	}
	return rules, isWhole
}

func (p *parser) columns() (columns []string) {
	if !p.take("(") {
		return nil
	}
	for ; p.next().IsName() || p.next().Is(","); p.at++ {
		if p.next().IsName() {
			columns = append(columns, p.next().Value())
		}
	}
	if !p.take(")") {
		p.at = len(p.tokens)
	}
	return columns
}

// scope reads *.*, db.*, db.table or a parameter, where a name may end in a star.
func (p *parser) scope() (s scope, isWhole bool) {
	for part := range 2 {
		if p.next().IsName() {
			if s.isPrefix || len(s.names) < part {
				return s, false
			}
			s.names = append(s.names, p.next().Value())
			p.at++
			s.isPrefix = p.take("*")
		} else if !p.take("*") {
			return s, false
		}
		if part == 0 && !p.take(".") {
			s.isParameter = true
			break
		}
	}
	return s, true
}
