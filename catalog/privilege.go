package catalog

import (
	"slices"
	"strings"
	"unicode"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// clickHousePrivileges has ClickHouse's name for each of PostgreSQL's
// privileges on a table. Nobody holds those that it lacks.
var clickHousePrivileges = map[string]string{
	"SELECT": "SELECT", "INSERT": "INSERT", "UPDATE": "ALTER UPDATE", "DELETE": "ALTER DELETE", "TRUNCATE": "TRUNCATE",
	"REFERENCES": "", "TRIGGER": "",
}

// granted asks about the widest scope first, which settles most tables at once.
func (s *snapshot) granted(privilege string, on schema.Name, column string) bool {
	for _, scope := range []schema.Name{{}, {Database: on.Database}, on} {
		if s.session.Granted(s.Context(), privilege, scope, "") {
			return true
		}
	}
	return column != "" && s.session.Granted(s.Context(), privilege, on, column)
}

// allows reports whether the user has a privilege on the relation, or else on the column.
func (r *relation) allows(privilege, column string) bool {
	mapped, known := clickHousePrivileges[privilege]
	switch {
	case !known:
		eval.Raise(sqlstate.Errorf(sqlstate.InvalidParameterValue, "unrecognized privilege type: %q", privilege))
	case r.isTemporary():
		return mapped != ""
	case r.builtin != nil || r.own != nil && r.Database == "system":
		return privilege == "SELECT"
	}
	return mapped != "" && r.snapshot.granted(mapped, r.Name, column)
}

// A privilegeTest takes an object, by name or by OID, and one privilege. Its
// answer is NULL for an OID that is no such object's.
type privilegeTest func(s *snapshot, object []eval.Value, privilege string) eval.Value

func onRelation(test func(r *relation, rest []eval.Value, privilege string) bool) privilegeTest {
	return func(s *snapshot, object []eval.Value, privilege string) eval.Value {
		r := s.relation(object[0].Int())
		if object[0].Text() != "" {
			r = s.mustFindRelation(object[0].Text())
		}
		if r == nil {
			return eval.Value{}
		}
		return eval.Bool(test(r, object[1:], privilege))
	}
}

// onNamespace grants the use of any schema that the user can see.
func onNamespace(what string, missing sqlstate.Code) privilegeTest {
	return func(s *snapshot, object []eval.Value, privilege string) eval.Value {
		n := s.namespace(object[0].Int())
		if name := object[0].Text(); name != "" {
			if n = s.findNamespace(name); n == nil {
				eval.Raise(sqlstate.Errorf(missing, "%s %q does not exist", what, name))
			}
		}
		switch {
		case n == nil:
			return eval.Value{}
		case privilege == "CREATE":
			return eval.Bool(!n.isBuiltin() && s.granted("CREATE TABLE", schema.Name{Database: n.Name}, ""))
		case strings.HasPrefix(privilege, "TEMP"):
			return eval.Bool(s.granted("CREATE TEMPORARY TABLE", schema.Name{}, ""))
		}
		return eval.Bool(privilege == "USAGE" || privilege == "CONNECT")
	}
}

func allowsColumn(r *relation, column []eval.Value, privilege string) bool {
	name := column[0].Text()
	if numbered := r.attribute(column[0].Int()); numbered != nil {
		name = numbered.Name
	}
	return r.allows(privilege, name)
}

func allowsAnyColumn(r *relation, _ []eval.Value, privilege string) bool {
	return r.allows(privilege, "") || slices.ContainsFunc(r.attributes(), func(a *attribute) bool {
		return r.allows(privilege, a.Name)
	})
}

func (s *snapshot) isUser(role eval.Value) bool { return role.Text() == s.User || role.Int() == userID }

// privilegeFunction defines a function for each way of naming its object,
// with and without a user before it. Any one of a list of privileges will do.
func privilegeFunction(functionName string, test privilegeTest, objects ...[]pgtypes.OID) (overloads []function) {
	call := func(s *snapshot, args []eval.Value) (answer eval.Value) {
		for privilege := range strings.SplitSeq(strings.ToUpper(args[len(args)-1].Text()), ",") {
			privilege, passOn := strings.CutSuffix(strings.TrimSpace(privilege), " WITH GRANT OPTION")
			answer = test(s, args[:len(args)-1], privilege)
			if passOn {
				answer = no
			}
			if answer.Bool() {
				break
			}
		}
		return answer
	}
	forUser := func(s *snapshot, args []eval.Value) eval.Value {
		if !s.isUser(args[0]) {
			eval.Raise(
				sqlstate.Errorf(sqlstate.FeatureNotSupported, "%s can ask only about the current user", functionName))
		}
		return call(s, args[1:])
	}
	for _, object := range objects {
		args := append(slices.Clone(object), text)
		overloads = append(overloads, define(functionName, call, args...),
			define(functionName, forUser, append([]pgtypes.OID{name}, args...)...),
			define(functionName, forUser, append([]pgtypes.OID{oid}, args...)...))
	}
	return overloads
}

// defaultPrivileges has, for each kind of object, the letters of what everyone and what its owner may do.
var defaultPrivileges = map[string][2]string{
	"c": {}, "r": {"", "arwdDxt"}, "s": {"", "rwU"}, "d": {"Tc", "CTc"}, "f": {"X", "X"}, "l": {"U", "U"},
	"L": {"", "rw"}, "n": {"", "UC"}, "p": {"", "sA"}, "t": {"", "C"}, "F": {"", "U"}, "S": {"", "U"}, "T": {"U", "U"},
}

// defaultACL is what an ACL of NULL stands for.
func defaultACL(s *snapshot, args []eval.Value) eval.Value {
	letters, known := defaultPrivileges[args[0].Text()]
	if !known {
		eval.Raise(sqlstate.Errorf(sqlstate.InternalError, "unrecognized object type abbreviation: %s", args[0].Text()))
	}
	owner := s.Format(oid, args[1])
	if args[1].Int() == userID {
		owner = s.User
	}
	if strings.ContainsFunc(owner, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}) {
		owner = sqllex.StandardName(owner)
	}
	var items []string
	for i, grantee := range []string{"", owner} {
		if letters[i] != "" {
			items = append(items, grantee+"="+letters[i]+"/"+owner)
		}
	}
	return eval.TextArray(items)
}

func privilegeFunctions() []function {
	single := [][]pgtypes.OID{{text}, {oid}}
	everyone := func(*snapshot, []eval.Value, string) eval.Value { return yes }
	return slices.Concat(
		[]function{define("acldefault", defaultACL, pgtypes.Char, oid)},
		privilegeFunction("has_table_privilege", onRelation(func(r *relation, _ []eval.Value, privilege string) bool {
			return r.allows(privilege, "")
		}), single...),
		privilegeFunction("has_any_column_privilege", onRelation(allowsAnyColumn), single...),
		privilegeFunction("has_column_privilege", onRelation(allowsColumn),
			[][]pgtypes.OID{{text, text}, {text, pgtypes.Int2}, {oid, text}, {oid, pgtypes.Int2}}...),
		privilegeFunction("has_schema_privilege", onNamespace("schema", sqlstate.InvalidSchemaName), single...),
		privilegeFunction("has_database_privilege", onNamespace("database", sqlstate.InvalidCatalogName), single...),
		privilegeFunction("has_function_privilege", everyone, []pgtypes.OID{oid}),
		privilegeFunction("has_type_privilege", everyone, []pgtypes.OID{oid}),
		privilegeFunction("pg_has_role", func(s *snapshot, role []eval.Value, _ string) eval.Value {
			return eval.Bool(s.isUser(role[0]))
		}, []pgtypes.OID{name}, []pgtypes.OID{oid}),
	)
}
