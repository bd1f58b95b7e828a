package rights

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
)

// The depths of scopes.
const (
	everywhere = iota
	inDatabase
	inTable
	inColumn
)

// privileges is a server's tree of them, in which a group stands for all that are under it.
type privileges map[string]capability.Privilege

// depth is the narrowest scope that a privilege which is no group can be given in.
func (t privileges) depth(leaf string) int {
	switch t[leaf].Level {
	case "", "GLOBAL":
		return everywhere
	case "TABLE", "VIEW", "DICTIONARY":
		return inTable
	case "COLUMN":
		return inColumn
	}
	return inDatabase // or a parameter, which takes its place
}

func (t privileges) takesParameter(leaf string) bool {
	return t.depth(leaf) == inDatabase && t[leaf].Level != "DATABASE"
}

// isUnder reports whether a privilege is one of the groups, or a part of one.
func (t privileges) isUnder(name string, groups ...string) bool {
	for steps := len(t); name != "" && steps > 0; name, steps = t[name].Parent, steps-1 {
		if slices.Contains(groups, name) {
			return true
		}
	}
	return false
}

// leaves lists those that are no group.
func (t privileges) leaves() (leaves []string) {
	isGroup := map[string]bool{}
	for _, privilege := range t {
		isGroup[privilege.Parent] = true
	}
	for name := range t {
		if !isGroup[name] {
			leaves = append(leaves, name)
		}
	}
	return leaves
}

// concerns reports whether a rule is about a privilege that is no group.
func (t privileges) concerns(r rule, leaf string) bool {
	if len(r.scope.names) > 0 || r.scope.isParameter {
		if r.scope.isParameter != t.takesParameter(leaf) || len(r.scope.names) > t.depth(leaf) {
			return false
		}
	}
	return t.isUnder(leaf, r.privilege)
}

// The groups that a profile takes away, whatever is granted.
var (
	definitions = []string{
		"CREATE DATABASE", "CREATE TABLE", "CREATE VIEW", "CREATE DICTIONARY", "CREATE FUNCTION", "ALTER TABLE",
		"ALTER VIEW", "DROP DATABASE", "DROP TABLE", "DROP VIEW", "DROP DICTIONARY", "DROP FUNCTION", "TRUNCATE",
	}
	otherChanges = []string{"INSERT", "OPTIMIZE", "SYSTEM", "KILL QUERY", "ACCESS MANAGEMENT"}
)

func (t privileges) isForbidden(leaf string, settings capability.Settings) bool {
	readonly := settings["readonly"].Value
	switch {
	case t.isUnder(leaf, definitions...):
		return readonly != "0" || settings["allow_ddl"].Value == "0"
	case t.isUnder(leaf, otherChanges...) && !t.isUnder(leaf, "SHOW ACCESS"):
		return readonly != "0"
	}
	return leaf == "CREATE TEMPORARY TABLE" && readonly == "1"
}
