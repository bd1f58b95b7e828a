// Package rights works out what CHECK GRANT would answer, for servers that lack it, from what SHOW GRANTS
// says of a user and of its roles. It does no I/O.
package rights

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
)

// Rights are a user's. They never change.
type Rights struct {
	privileges privileges
	leaves     []string
	settings   capability.Settings
	// holders are the user and its roles, each with its rules from the widest to the narrowest.
	// A revocation takes only from its own holder.
	holders [][]rule
}

// New takes the lines of SHOW GRANTS for the user, and for each role that is enabled, however deeply.
func New(server *capability.Server, holders [][]string) (*Rights, error) {
	if server.Settings() == nil {
		return nil, errors.New("the server does not show the user's settings, on which its rights depend")
	}
	r := &Rights{privileges: server.Privileges(), settings: server.Settings()}
	r.leaves = r.privileges.leaves()
	for _, statements := range holders {
		var rules []rule
		for _, statement := range statements {
			some, err := parseStatement(statement)
			if err != nil {
				return nil, err
			}
			rules = append(rules, r.modernized(some)...)
		}
		r.holders = append(r.holders, rules)
	}
	return r, nil
}

// modernized turns the old spelling of a source's grant into READ and WRITE, on a server that has those.
func (r *Rights) modernized(rules []rule) (all []rule) {
	_, hasRead := r.privileges["READ"]
	for _, old := range rules {
		if !hasRead || old.privilege != "SOURCES" && old.privilege != "REMOTE" {
			all = append(all, old)
			continue
		}
		source := scope{isParameter: true}
		if old.privilege != "SOURCES" {
			source.names = []string{old.privilege}
		}
		all = append(all, rule{old.revokes, "READ", source}, rule{old.revokes, "WRITE", source})
	}
	return all
}

// Has takes what follows CHECK GRANT. It knows nothing of the system tables that a server's configuration opens to all.
func (r *Rights) Has(grant string) (bool, error) {
	wanted, err := parseGrant(grant)
	if err != nil {
		return false, err
	}
	for _, want := range r.modernized(wanted) {
		leaves := slices.DeleteFunc(slices.Clone(r.leaves), func(leaf string) bool {
			return !r.privileges.concerns(want, leaf)
		})
		if len(leaves) == 0 {
			return false, fmt.Errorf("the server has no such privilege as %s", grant)
		}
		for _, leaf := range leaves {
			if r.privileges.isForbidden(leaf, r.settings) || !r.holdsThroughout(leaf, want.scope.names) {
				return false, nil
			}
		}
	}
	return true, nil
}

// place is one database, table or column. Within a scope, it may stand for all those that no rule names.
type place []string

// unnamed ends a name that no rule has, since no name of ClickHouse's holds it.
const unnamed = "\x00"

// placesIn returns a place for each way in which the rules can treat one of a depth within a scope.
func (r *Rights) placesIn(within place, depth int) []place {
	padded := func(names place) place {
		names = slices.Clone(names[:min(len(names), depth)])
		for len(names) < depth {
			names = append(names, unnamed)
		}
		return names
	}
	places := []place{padded(within)}
	for _, rules := range r.holders {
		for _, rule := range rules {
			names := slices.Clone(rule.scope.names)
			if len(names) > len(within) && slices.Equal(names[:len(within)], within) {
				if rule.scope.isPrefix {
					names[len(names)-1] += unnamed
				}
				places = append(places, padded(names))
			}
		}
	}
	return places
}

func (s scope) contains(p place) bool {
	if len(s.names) > len(p) {
		return false
	}
	for i, name := range s.names {
		if name != p[i] && (!s.isPrefix || i < len(s.names)-1 || !strings.HasPrefix(p[i], name)) {
			return false
		}
	}
	return true
}

func (r *Rights) holdsThroughout(leaf string, within place) bool {
	return !slices.ContainsFunc(r.placesIn(within, r.privileges.depth(leaf)), func(p place) bool {
		return !r.isGranted(leaf, p) && !r.isImplied(leaf, p)
	})
}

// isGranted reports whether the last rule of some holder about a place gives the privilege.
func (r *Rights) isGranted(leaf string, p place) bool {
	return slices.ContainsFunc(r.holders, func(rules []rule) bool {
		for _, rule := range slices.Backward(rules) {
			if rule.scope.contains(p) && r.privileges.concerns(rule, leaf) {
				return !rule.revokes
			}
		}
		return false
	})
}

// isGrantedWithin reports whether a privilege is given anywhere in a place.
func (r *Rights) isGrantedWithin(leaf string, within place) bool {
	return slices.ContainsFunc(r.placesIn(within, r.privileges.depth(leaf)),
		func(p place) bool { return r.isGranted(leaf, p) })
}

// isImplied reports whether a privilege comes with others: above all, whoever may use a thing may see it.
func (r *Rights) isImplied(leaf string, p place) bool {
	anyOf := func(levels ...string) bool {
		return slices.ContainsFunc(r.leaves, func(other string) bool {
			return slices.Contains(levels, r.privileges[other].Level) && r.isGrantedWithin(other, p)
		})
	}
	switch leaf {
	case "SHOW COLUMNS":
		return anyOf("COLUMN")
	case "SHOW TABLES":
		return anyOf("COLUMN", "TABLE")
	case "SHOW DATABASES":
		return anyOf("COLUMN", "TABLE", "DICTIONARY", "DATABASE")
	case "CREATE VIEW":
		return r.isGranted("CREATE TABLE", p)
	case "DROP VIEW":
		return r.isGranted("DROP TABLE", p)
	case "CREATE TEMPORARY TABLE", "CREATE ARBITRARY TEMPORARY TABLE":
		return r.isGrantedWithin("CREATE TABLE", nil)
	}
	return false
}
