package catalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/catalog/eval"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/scan"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// spellings returns the ways to read a dotted name: as spelled, then in lower case.
func spellings(name string) [][]string {
	asSpelled := eval.SplitName(name, true)
	if asSpelled == nil || len(asSpelled) > 3 {
		eval.Raise(sqlstate.Errorf(sqlstate.InvalidName, "invalid name syntax"))
	}
	return [][]string{asSpelled, eval.SplitName(name, false)}
}

// findRelation returns 0 if there is none of the name.
func (s *snapshot) findRelation(name string) int64 {
	for _, parts := range spellings(name) {
		schemaName, table := "", parts[len(parts)-1]
		if len(parts) > 1 {
			schemaName = parts[len(parts)-2]
		}
		if schemaName == "pg_temp" {
			schemaName = TemporarySchema
		}
		if b := findBuiltin(schemaName, table); b != nil && b.id != 0 {
			return b.id
		}
		for _, r := range s.named(table) {
			if r.Database == schemaName || schemaName == "" && r.isVisible() {
				return r.id
			}
		}
	}
	return 0
}

func (s *snapshot) mustFindRelation(name string) *relation {
	return s.relation(s.mustFind(regclass, name))
}

func findType(s *snapshot, name string) int64 {
	ctx := s.Context()
	work := quota.Of(ctx)
	defer work.Keep(work.Held())
	tree := eval.Must(pgtree.Parse(ctx, "SELECT NULL::"+name))
	targets := tree.GetSelectStmt().GetTargetList()
	if len(targets) != 1 || targets[0].GetResTarget().Name != "" ||
		targets[0].GetResTarget().Val.GetTypeCast().GetArg().GetAConst() == nil {
		eval.Raise(sqlstate.Errorf(sqlstate.SyntaxError, "invalid type name %q", name))
	}
	t, _, _ := pgtree.Type(targets[0].GetResTarget().Val.GetTypeCast().TypeName) // 0 on error
	return int64(t)
}

func (s *snapshot) findFunction(name string) int64 {
	for _, parts := range spellings(name) {
		isNamed := func(f factRow) bool { return f["proname"].Text() == parts[len(parts)-1] }
		matches := where(functionFacts().rows, isNamed)
		if matches == nil {
			matches = where(s.userFunctions(), isNamed)
		}
		if len(matches) > 1 {
			eval.Raise(sqlstate.Errorf(sqlstate.UndefinedFunction, "more than one function named %q", name))
		} else if matches != nil {
			return matches[0]["oid"].Int()
		}
	}
	return 0
}

// findProcedure takes a function's name with the types of its arguments.
func (s *snapshot) findProcedure(signature string) int64 {
	name, list, opens := strings.Cut(signature, "(")
	list, closes := strings.CutSuffix(strings.TrimSpace(list), ")")
	tokens, err := sqllex.Tokens(list, sqllex.Standard)
	if !opens || !closes || err != nil {
		eval.Raise(sqlstate.Errorf(sqlstate.InvalidTextRepresentation, "expected a function's name and its arguments"))
	}
	var types []int64
	for _, item := range scan.Items(tokens) {
		types = append(types, s.mustFind(pgtypes.RegType, scan.Span(list, item)))
	}
	for _, parts := range spellings(name) {
		isMeant := func(f factRow) bool {
			return f["proname"].Text() == parts[len(parts)-1] &&
				slices.EqualFunc(f["proargtypes"].Items(), types,
					func(v eval.Value, id int64) bool { return v.Int() == id })
		}
		matches := where(functionFacts().rows, isMeant)
		if matches == nil {
			matches = where(s.userFunctions(), isMeant)
		}
		if matches != nil {
			return matches[0]["oid"].Int()
		}
	}
	return 0
}

func (s *snapshot) findSchema(name string) int64 {
	for _, parts := range spellings(name) {
		if n := s.findNamespace(strings.Join(parts, ".")); n != nil {
			return n.id
		}
	}
	return 0
}

func (s *snapshot) findRole(name string) int64 {
	if slices.ContainsFunc(spellings(name), func(parts []string) bool {
		return slices.Equal(parts, []string{s.User})
	}) {
		return userID
	}
	return 0
}

// objectClass is a reg* type whose values can be written by name.
type objectClass struct {
	what    string
	missing sqlstate.Code
	// find returns 0 for a name that is no object's.
	find func(*snapshot, string) int64
}

func objectClasses() map[pgtypes.OID]objectClass {
	return map[pgtypes.OID]objectClass{
		regclass:          {"relation", sqlstate.UndefinedTable, (*snapshot).findRelation},
		pgtypes.RegType:   {"type", sqlstate.UndefinedObject, findType},
		pgtypes.RegProc:   {"function", sqlstate.UndefinedFunction, (*snapshot).findFunction},
		eval.RegProcedure: {"function", sqlstate.UndefinedFunction, (*snapshot).findProcedure},
		pgtypes.RegSchema: {"schema", sqlstate.InvalidSchemaName, (*snapshot).findSchema},
		pgtypes.RegRole:   {"role", sqlstate.UndefinedObject, (*snapshot).findRole},
	}
}

func (s *snapshot) mustFind(t pgtypes.OID, name string) int64 {
	class, known := objectClasses()[t]
	if !known {
		eval.Raise(sqlstate.Errorf(sqlstate.FeatureNotSupported, "reading a %s by name %w", t, eval.ErrUnsupported))
	}
	id := class.find(s, name)
	if id == 0 {
		eval.Raise(
			sqlstate.Errorf(class.missing, "%s %q does not exist", class.what, strings.ReplaceAll(name, `"`, "")))
	}
	return id
}

func (e *environment) ObjectID(r *eval.Run, class pgtypes.OID, name string) int64 {
	return e.snapshot(r).mustFind(class, name)
}

func (e *environment) ObjectName(r *eval.Run, class pgtypes.OID, id int64) string {
	switch s := e.snapshot(r); {
	case class == regclass && s.relation(id) != nil:
		return s.relation(id).shortName()
	case class == pgtypes.RegType && typeFacts().byID[id] != nil:
		return pgtypes.FormatType(pgtypes.OID(id), pgtypes.NoModifier)
	case class == pgtypes.RegProc && s.function(id) != nil:
		return sem.QuoteName(s.function(id)["proname"].Text())
	case class == eval.RegProcedure && s.function(id) != nil:
		arguments := strings.ReplaceAll(functionArguments(s.function(id)).Text(), ", ", ",")
		return sem.QuoteName(s.function(id)["proname"].Text()) + "(" + arguments + ")"
	case class == pgtypes.RegSchema && s.namespace(id) != nil:
		return sem.QuoteName(s.namespace(id).Name)
	case class == pgtypes.RegRole && id == userID:
		return sem.QuoteName(s.User)
	}
	return strconv.FormatInt(id, 10)
}

// nameFunctions are to_regclass and its like.
func nameFunctions() (functions []function) {
	for t, class := range objectClasses() {
		functions = append(functions, define("to_"+t.String(), func(s *snapshot, args []eval.Value) eval.Value {
			if id := class.find(s, args[0].Text()); id != 0 {
				return eval.Int(id)
			}
			return eval.Value{}
		}, text))
	}
	return functions
}
