package dialect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/scan"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// Under Auto, a statement is ClickHouse's only if it has something that PostgreSQL lacks.
// This file finds that evidence, and refuses what such a statement would leave in doubt.

// JoinSetting says whether ClickHouse fills an outer join with NULLs. An Environment
// knows it only if the session or the user's profile states it.
const JoinSetting = "join_use_nulls"

// Foreign reports whether text has a word that PostgreSQL's parser would take
// for something else: an alias, or the type bigint.
func Foreign(text string, rules sqllex.Rules) bool { return foreignWord(text, rules) != "" }

// foreignWord describes what Foreign has found, or is empty.
func foreignWord(text string, rules sqllex.Rules) string {
	scanner := sqllex.NewScanner(text, rules)
	var previous sqllex.Token
	for token := scanner.Next(); token.Kind != sqllex.EOF; previous, token = token, scanner.Next() {
		switch {
		case token.Kind == sqllex.QuotedName && token.Text[0] == '`':
			return "a back-quoted name"
		case token.Kind != sqllex.Word:
		case token.Text == "Int8":
			return "the type Int8"
		case token.Text == JoinSetting && previous.IsAny("SETTINGS", ","):
			if ahead := scanner; ahead.Next().Is("=") &&
				slices.Contains([]string{"0", "false", "'0'"}, ahead.Next().Text) {
				return "the setting " + JoinSetting + " = 0"
			}
		case token.Is("format") && previous.IsAny("FROM", "JOIN"):
			// PostgreSQL's format() would give just the name of the format.
			if ahead := scanner; ahead.Next().Is("(") &&
				!strings.Contains(ahead.Next().Text, "%") && ahead.Next().Is(",") {
				return "the table function format()"
			}
		case !scan.EndsOperand(previous):
		case token.Is("FINAL") && !scanner.Peek().IsAny("(", ".", "FROM"),
			token.IsAny("ASOF", "SEMI", "ANTI", "GLOBAL", "PASTE") &&
				scanner.Peek().IsAny("JOIN", "LEFT", "RIGHT", "INNER", "FULL", "CROSS"):
			return "the keyword " + strings.ToUpper(token.Text)
		}
	}
	return ""
}

// foreignName describes a function, an operator or a type in a tree that PostgreSQL lacks, or is empty.
func (c *compiler) foreignName(tree *pg.Node) (evidence string) {
	pgtree.Walk(tree, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.FuncCall:
			evidence = cmp.Or(evidence, c.foreignCall(node))
		case *pg.A_Expr:
			if name := pgtree.LastName(node.Name); pgtree.IsOperator(name) && sem.Signatures(name) == nil {
				evidence = cmp.Or(evidence, "the operator "+name)
			}
		case *pg.TypeName:
			if len(node.Names) > 0 && !isPostgresType(pgtree.LastName(node.Names)) {
				evidence = cmp.Or(evidence, "the type "+c.spelled(node.Location, node.Names))
			}
		}
		return evidence == ""
	})
	return evidence
}

func (c *compiler) foreignCall(node *pg.FuncCall) string {
	name, spelled := pgtree.LastName(node.Funcname), c.spelled(node.Location, node.Funcname)
	arguments := len(node.Args)
	if node.AggWithinGroup {
		arguments += len(node.AggOrder)
	}
	takesThem := func(s *sem.Signature) bool {
		return len(s.Params) == arguments || s.Variadic && len(s.Params) < arguments
	}
	_, isCast := typesByName[name]
	switch overloads := sem.Signatures(name); {
	case slipFunctions[name], sem.IsSupportFunction(name), name == "unnest",
		isCast && arguments == 1, node.AggStar && overloads != nil:
		return ""
	case overloads == nil, spelled == "isFinite", name == "count" && arguments == 0:
		return "the function " + spelled + "()"
	case !slices.ContainsFunc(overloads, takesThem):
		return "the function " + spelled + "() with " + itoa(arguments) + " arguments"
	case node.Over == nil && (name == "first_value" || name == "last_value"):
		return "the function " + spelled + "() without OVER"
	}
	return ""
}

// spelled returns the last part of a dotted name as the statement has it.
func (c *compiler) spelled(location int32, name []*pg.Node) string {
	return c.identifiers(location, pgtree.Names(name)...)[len(name)-1].spelled
}

// foreignColumn stops at a name that only ClickHouse would find: a virtual column, or a part of a column.
func (c *compiler) foreignColumn(names []identifier) {
	name := names[len(names)-1].spelled
	if virtualColumns[name] {
		panic(foreign("the virtual column "+name, reject(sqlstate.UndefinedColumn, "column %q does not exist", name)))
	}
	for f := c.frame; f != nil && len(names) > 1; f = f.parent {
		if f.source == nil {
			continue
		}
		dotted := strings.Join(mapped(names, func(part identifier) string { return part.spelled }), ".")
		if slices.ContainsFunc(f.source.columns, func(col *column) bool {
			isWhole := strings.Contains(col.name, ".") && strings.HasSuffix("."+dotted, "."+col.name)
			return isWhole || col.name == names[len(names)-2].spelled && f.source.relationsNamed(names[0]) == nil ||
				len(names) > 2 && (col.name == names[0].spelled || col.name == names[1].spelled)
		}) {
			panic(
				foreign("the subcolumn "+dotted, reject(sqlstate.UndefinedColumn, "column %q does not exist", dotted)))
		}
	}
}

var virtualColumns = wordSet(`_part _part_index _part_uuid _part_offset _part_starting_offset _part_data_version
	_partition_id _partition_value _sample_factor _row_exists _block_number _block_offset _disk_name
	_table _database _shard_num _path _file _size _time _topic _key _offset _timestamp _partition`)

// asClickHouse takes a statement for ClickHouse's, unless its reader could expect PostgreSQL's meaning of a part.
func asClickHouse(request Request, evidence string) (*Translation, error) {
	t, err := respell(request)
	if err != nil {
		return nil, err
	}
	t.Evidence, t.pinned, t.byLiteral = evidence, request.Session.Dialect != Auto, request.hasBytes
	if t.doubt != nil {
		t.doubt.Detail = "The statement is ClickHouse's because of " + evidence + "."
		return nil, t.doubt
	}
	return t, nil
}

// doubt returns the refusal of a part that a PostgreSQL user and a ClickHouse user would read differently, or nil.
func (r *respeller) doubt() *sqlstate.Error {
	auto := r.Session.Dialect == Auto
	if r.Rules == sqllex.Standard && (auto || r.Session.Rules != sqllex.Standard) && r.hasDoubtfulString() {
		hint := `Write it as E'...', which both read alike, or first SET dialect = 'clickhouse'.`
		if !auto {
			hint = "It was parsed before the dialect changed. Send it again."
		}
		return sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"a string with a backslash has one value in PostgreSQL and another in ClickHouse").WithHint(hint)
	}
	if join := r.outerJoin(); auto && join != "" {
		if _, isStated := r.Environment.Setting(JoinSetting); !isStated {
			return sqlstate.Errorf(sqlstate.FeatureNotSupported,
				"a %s JOIN in ClickHouse SQL needs %s to be stated: it fills in zeros where PostgreSQL has NULL",
				join, JoinSetting).
				WithHint(
					"SET join_use_nulls = 1 for NULLs, or 0 for zeros; or end the statement with that in SETTINGS.")
		}
	}
	return nil
}

func (r *respeller) hasDoubtfulString() bool {
	if r.hasBytes || !strings.Contains(r.Text, `\`) {
		return false
	}
	inCondition := false
	for i, token := range r.tokens {
		switch {
		case token.IsAny("WHERE", "PREWHERE", "HAVING", "ON", "SELECT"):
			inCondition = !token.Is("SELECT")
		case token.Kind != sqllex.String || token.Text[0] != '\'' || r.Session.MakesJobs && !inCondition:
		case r.at(i+1).Is("::") && r.at(i+2).Is("bytea"):
		default:
			scanner := sqllex.NewScanner(token.Text, sqllex.Backslash)
			if other := scanner.Next(); other.Kind != sqllex.String || other.Value() != token.Value() {
				return true
			}
		}
	}
	return false
}

// outerJoin returns LEFT, RIGHT or FULL if the statement has such a join and does not state JoinSetting.
func (r *respeller) outerJoin() (side string) {
	for i, token := range r.tokens {
		if token.Text == JoinSetting && r.at(i+1).Is("=") {
			return ""
		}
		if side != "" || !token.Is("JOIN") {
			continue
		}
		for j := i - 1; r.at(j).IsAny("LEFT", "RIGHT", "FULL", "OUTER", "ANY", "ALL", "ASOF", "SEMI", "ANTI"); j-- {
			if r.at(j).IsAny("SEMI", "ANTI") {
				side = ""
				break
			}
			if r.at(j).IsAny("LEFT", "RIGHT", "FULL") {
				side = strings.ToUpper(r.at(j).Text)
			}
		}
	}
	return side
}
