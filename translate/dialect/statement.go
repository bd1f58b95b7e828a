package dialect

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/scan"
	"github.com/clickrunner/clickrunner/translate/sem"
)

// Translate decides a statement's dialect and translates it.
func Translate(request Request) (*Translation, error) { return translate(request, nil) }

// clickHouseVerbs start statements that mean the same in any dialect, or that only ClickHouse has.
var clickHouseVerbs = wordSet("SHOW DESCRIBE DESC EXISTS CHECK SYSTEM KILL " +
	"OPTIMIZE GRANT REVOKE RENAME EXCHANGE ATTACH DETACH UNDROP BACKUP RESTORE")

func translate(request Request, holes *[]hole) (*Translation, error) {
	if bounds := rowSlices(request); bounds != nil {
		return translateSlices(request, bounds)
	}
	verb := sqlkind.Verb(request.Text, request.Rules)
	auto := request.Session.Dialect == Auto
	switch {
	case verb == "EXPLAIN":
		return explain(request)
	case request.Session.Dialect == ClickHouse, clickHouseVerbs[verb],
		verb == "INSERT" && sqlkind.InspectInsert(request.Text, request.Rules).Format != "",
		auto && (len(request.Text) > pgtree.MaxBytes || Foreign(request.Text, request.Rules)):
		return respell(request)
	}
	c, settings, err := newCompiler(request)
	if err != nil {
		return nil, err
	}
	tree, err := pgtree.Parse(c.Text)
	if err != nil {
		if auto && sqlstate.Of(err).Code != sqlstate.StatementTooComplex {
			return respell(request)
		}
		return nil, err
	}
	if tree.GetSelectStmt() != nil && tree.GetSelectStmt().IntoClause == nil {
		c.holes = holes
	}
	var t *Translation
	switch failed := attempt(func() { t = c.statement(tree) }); {
	case failed == nil && t != nil:
		t.Text += settings
		return t, nil
	case failed == nil, auto && namesClickHouse(tree):
		return respell(request)
	case request.Fresh != nil && slices.Contains([]sqlstate.Code{
		sqlstate.UndefinedTable, sqlstate.UndefinedColumn,
	}, sqlstate.Of(failed.err).Code):
		request.Environment, request.Fresh = request.Fresh, nil
		if holes != nil {
			*holes = nil
		}
		return translate(request, nil)
	case auto && failed.rejected:
		if t, err = respell(request); err == nil {
			t.Rejection = failed.err
		}
		return t, err
	default:
		return nil, failed.err
	}
}

// newCompiler prepares a statement for PostgreSQL's parser. Its closing SETTINGS and
// FORMAT have no say in its dialect; settings is the text to add to its translation.
func newCompiler(request Request) (c *compiler, settings string, err error) {
	tokens, err := sqllex.Tokens(request.Text, request.Rules)
	if err != nil {
		return nil, "", err
	}
	if request.Rules != sqllex.Standard {
		request.Text, request.Rules = sqllex.WithStandardStrings(request.Text, request.Rules), sqllex.Standard
		return newCompiler(request)
	}
	trailing := scan.TrailingClauses(tokens)
	if trailing.Settings != nil {
		clause, err := respell(Request{
			Text:    scan.Span(request.Text, trailing.Settings),
			Session: request.Session, Environment: request.Environment,
		})
		if err != nil {
			return nil, "", err
		}
		settings = " " + clause.Text
	}
	if end := len(trailing.Body); end < len(tokens) {
		request.Text = request.Text[:tokens[end].Start]
	}
	return &compiler{
		Request: request, parameters: newParameters(request.Declared), tokens: tokens,
		functions: allFunctions(), zone: quotedZone(request.Session), frame: &frame{},
	}, settings, nil
}

func quotedZone(session Session) string {
	if name := session.Zone.String(); name != "Etc/UTC" && name != "GMT" {
		return sqllex.QuoteString(name)
	}
	return utc
}

// namesClickHouse reports whether a tree has a function or a type that PostgreSQL lacks.
func namesClickHouse(tree *pg.Node) (found bool) {
	pgtree.Walk(tree, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.FuncCall:
			name := pgtree.LastName(node.Funcname)
			found = found || sem.Signatures(name) == nil || name == "count" && node.Args == nil && !node.AggStar
		case *pg.TypeName:
			found = found || len(node.Names) > 0 && !isPostgresType(pgtree.LastName(node.Names))
		}
		return !found
	})
	return found
}

// statement returns nil for a statement about something that is ClickHouse's own, such as a user.
func (c *compiler) statement(tree *pg.Node) *Translation {
	c.defining = tree.GetViewStmt() != nil || tree.GetCreateStmt() != nil || tree.GetAlterTableStmt() != nil
	switch node := tree.GetNode().(type) {
	case *pg.Node_SelectStmt:
		if into := node.SelectStmt.IntoClause; into != nil {
			return c.createAs(into, false, tree)
		}
		return c.result(c.settledQuery(tree))
	case *pg.Node_InsertStmt:
		return c.insert(node.InsertStmt)
	case *pg.Node_UpdateStmt:
		return c.update(node.UpdateStmt)
	case *pg.Node_DeleteStmt:
		return c.delete(node.DeleteStmt)
	case *pg.Node_TruncateStmt:
		return c.truncate(node.TruncateStmt)
	case *pg.Node_CreateStmt:
		return c.create(node.CreateStmt)
	case *pg.Node_CreateTableAsStmt:
		if node.CreateTableAsStmt.Objtype != pg.ObjectType_OBJECT_TABLE {
			panic(refuse("a materialized view without an ENGINE or TO"))
		}
		return c.createAs(node.CreateTableAsStmt.Into, node.CreateTableAsStmt.IfNotExists, node.CreateTableAsStmt.Query)
	case *pg.Node_ViewStmt:
		return c.createView(node.ViewStmt)
	case *pg.Node_CreateSchemaStmt:
		return c.createSchema(node.CreateSchemaStmt)
	case *pg.Node_AlterTableStmt:
		return c.alter(node.AlterTableStmt)
	case *pg.Node_RenameStmt:
		return c.rename(node.RenameStmt)
	case *pg.Node_DropStmt:
		return c.drop(node.DropStmt)
	case *pg.Node_CommentStmt:
		return c.comment(node.CommentStmt)
	case *pg.Node_VacuumStmt:
		panic(refuse("VACUUM or ANALYZE"))
	case *pg.Node_IndexStmt:
		panic(refuse("CREATE INDEX without a ClickHouse TYPE"))
	case *pg.Node_CreatedbStmt, *pg.Node_DropdbStmt, *pg.Node_CreateRoleStmt,
		*pg.Node_AlterRoleStmt, *pg.Node_DropRoleStmt, *pg.Node_CreatePolicyStmt:
		return nil
	}
	panic(refuse(nodeName(tree)))
}

// result writes a query whose rows go to the client. What ClickHouse has no type for goes as text.
func (c *compiler) result(q *query) *Translation {
	if q.columns == nil {
		panic(refuse("a SELECT without columns"))
	}
	fields := mapped(q.columns, func(o output) pgtypes.Field { return o.value.typ.field(o.name) })
	q = c.converted(q, func(_ int, value expr) expr {
		switch {
		case value.stored != "" && !q.groups && !q.distinct:
			value.sql = value.stored
		case !value.typ.opaque && (value.typ.isPacked() || value.typ.array && value.nullable), value.places != "":
			return c.text(value)
		case value.typ.opaque:
			value.sql = value.unboxed()
		}
		return value
	})
	t := c.translation(PostgreSQL, q.text())
	t.Fields = fields
	return t
}

// explain translates the statement within an EXPLAIN, which has its own dialect.
func explain(request Request) (*Translation, error) {
	scanner := sqllex.NewScanner(request.Text, request.Rules)
	keyword := scanner.Next()
	inner := request
	var options []sqllex.Token
	for {
		ahead := scanner
		token := ahead.Next()
		if token.Kind == sqllex.EOF {
			return respell(request)
		} else if token.IsAny("SELECT", "WITH", "VALUES") ||
			token.Is("(") && ahead.Peek().IsAny("SELECT", "WITH", "(") {
			inner.Text = request.Text[token.Start:]
			break
		}
		options = append(options, scanner.Next())
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(options, func(option sqllex.Token) bool { return option.IsAny(words...) })
	}
	if has("INSERT", "CREATE", "ALTER", "UPDATE", "DELETE", "OVERRIDE") {
		return respell(request)
	}
	t, err := Translate(inner)
	if err != nil {
		return nil, err
	}
	head := request.Text[keyword.Start : len(request.Text)-len(inner.Text)]
	t.Fields, t.selected = nil, nil
	if t.Dialect == PostgreSQL && (options == nil || has("(", "VERBOSE", "ANALYZE", "ANALYSE")) {
		if has("ANALYZE", "ANALYSE", "JSON", "XML", "YAML") {
			return nil, refuse("EXPLAIN with ANALYZE or a format other than text").err
		}
		head, t.Fields = "EXPLAIN indexes = 1 ", []pgtypes.Field{textType.field("QUERY PLAN")}
	}
	t.Text = head + t.Text
	return t, nil
}
