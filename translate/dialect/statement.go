package dialect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// Translate decides a statement's dialect and translates it.
func Translate(request Request) (*Translation, error) { return translate(request, nil) }

// clickHouseVerbs start statements that mean the same in any dialect, or that only ClickHouse has.
var clickHouseVerbs = wordSet("SHOW DESCRIBE DESC EXISTS CHECK SYSTEM KILL " +
	"OPTIMIZE GRANT REVOKE RENAME EXCHANGE ATTACH DETACH UNDROP BACKUP RESTORE")

// translate leaves in the statement's claim only the memory of a text that has grown long.
func translate(request Request, holes *[]hole) (*Translation, error) {
	work := quota.Of(request.Environment.Context())
	before := work.Held()
	t, err := translateAnew(request, holes)
	if err == nil && len(t.Text) > maxCachedBytes {
		before += 2 * int64(max(len(t.Text)-len(request.Text), 0))
	}
	work.Keep(before)
	return t, err
}

func translateAnew(request Request, holes *[]hole) (*Translation, error) {
	if request.started.IsZero() {
		request.started = time.Now().Truncate(time.Microsecond)
	}
	if cut, err := rowSlices(request); err != nil {
		return nil, err
	} else if cut != nil {
		return translateSlices(request, cut)
	}
	verb := sqlkind.Verb(request.Text, request.Rules)
	if verb == "EXPLAIN" {
		return explain(request)
	}
	if evidence := evidenceInTokens(request, verb); evidence != "" {
		return asClickHouse(request, evidence)
	}
	c, settings, err := newCompiler(request)
	if err != nil {
		return nil, err
	}
	auto := request.Session.Dialect == Auto
	tree, err := pgtree.Parse(c.ctx, c.Text)
	if err != nil {
		if report := sqlstate.Of(err); auto && !pgtree.Halted(c.ctx, err) &&
			!strings.HasPrefix(report.Message, "invalid Unicode") {
			request.hasBytes = report.Code == sqlstate.CharacterNotInRepertoire
			return asClickHouse(request, "syntax that PostgreSQL lacks ("+report.Message+")")
		}
		return nil, err
	}
	if tree.GetSelectStmt() != nil && tree.GetSelectStmt().IntoClause == nil && !request.Session.Evaluates {
		c.holes = holes
	}
	var t *Translation
	failed := attempt(func() { t = c.forServer(c.statement(tree)) })
	switch {
	case failed == nil && t == nil:
		return asClickHouse(request, "a kind of object that is ClickHouse's own")
	case failed == nil:
		t.Text, t.isFresh = t.Text+settings, c.isFresh
		c.conclude(t)
		return t, nil
	case c.halt != nil:
		return nil, c.halt
	case failed.lift != nil:
		request.lifted = append(request.lifted, *failed.lift)
		if holes != nil {
			*holes = nil
		}
		return translate(request, nil)
	case auto:
		if evidence := cmp.Or(c.foreignName(tree), failed.evidence); evidence != "" {
			if t, err = asClickHouse(request, evidence); err == nil {
				t.byLiteral = evidence == failed.evidence
			}
			return t, err
		}
	}
	report := *sqlstate.Of(failed.err)
	switch {
	case request.Fresh != nil && (report.Code == sqlstate.UndefinedTable || report.Code == sqlstate.UndefinedColumn):
		request.Environment, request.Fresh = request.Fresh, nil
		if holes != nil {
			*holes = nil
		}
		return translate(request, nil)
	case auto && failed.rejected && report.Hint == "":
		report.Hint = "Nothing in the statement is ClickHouse's alone, so it is read as PostgreSQL's. " +
			"SET dialect = 'clickhouse' reads it as ClickHouse's."
		return nil, &report
	}
	return nil, failed.err
}

// forServer checks a translation against the server, and adds its settings.
func (c *compiler) forServer(t *Translation) *Translation {
	if t == nil {
		return nil
	}
	if t.Rows == 0 || c.computesValues {
		c.checkFunctions(t.Text)
	}
	if c.seen.failing > 0 {
		c.relyOn(shortCircuitSetting)
	}
	t.Costs = distinctCosts(c.costs)
	c.pinZone()
	t.Settings = c.pinned(append([]string{t.Count, t.Text}, t.Then...)...)
	t.hasShortCalendar = c.readsRemote || c.calendar() == shortCalendar
	return t
}

// evidenceInTokens says why a statement is ClickHouse's without being parsed, or is empty.
func evidenceInTokens(request Request, verb string) string {
	switch {
	case request.evidence != "":
		return request.evidence
	case request.Session.Dialect == ClickHouse:
		return "the parameter dialect"
	case clickHouseVerbs[verb]:
		return "the command " + verb
	case verb == "INSERT" && sqlkind.InspectInsert(request.Text, request.Rules).Format != "":
		return "data in a FORMAT"
	case request.Session.Dialect == PostgreSQL:
		return ""
	case verb == "INSERT" && len(request.Text) > pgtree.MaxBytes:
		return "a row that is longer than PostgreSQL's parser takes"
	}
	return foreignWord(request.Text, request.Rules)
}

// conclude says why a statement is PostgreSQL's, and how ClickHouse would differ.
func (c *compiler) conclude(t *Translation) {
	t.Evidence, t.pinned = "nothing that PostgreSQL lacks", true
	switch {
	case c.Session.Dialect == PostgreSQL:
		t.Evidence = "the parameter dialect"
	case c.ownFunction != "":
		t.Evidence = "the function " + c.ownFunction + "(), which ClickHouse lacks"
	default:
		t.pinned, t.differences, t.onClickHouseTables = false, c.differenceList, c.onClickHouseTables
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
			Session: Session{Dialect: ClickHouse, Zone: request.Session.Zone}, Environment: request.Environment,
		})
		if err != nil {
			return nil, "", err
		}
		settings = " " + clause.Text
	}
	if end := len(trailing.Body); end < len(tokens) {
		request.Text = request.Text[:tokens[end].Start]
	}
	ctx := request.Environment.Context()
	return &compiler{
		effort:  effort{ctx: ctx, work: quota.Of(ctx)},
		Request: request, parameters: newParameters(request.Declared), tokens: tokens,
		functions: allFunctions(), zone: quotedZone(request.Session), frame: &frame{},
		statedSettings: mapped(trailing.Settings, sqllex.Token.Value),
	}, settings, nil
}

func quotedZone(session Session) string {
	if name := session.Zone.String(); name != "Etc/UTC" && name != "GMT" {
		return sqllex.QuoteString(name)
	}
	return utc
}

// statement returns nil for a statement about something that is ClickHouse's own, such as a user.
func (c *compiler) statement(tree *pg.Node) *Translation {
	c.defining = tree.GetViewStmt() != nil || tree.GetCreateStmt() != nil || tree.GetAlterTableStmt() != nil
	if c.defining {
		// The zone is that of whoever later reads or writes, as in PostgreSQL.
		c.zone = "timezone()"
	}
	if tree.GetSelectStmt() == nil || tree.GetSelectStmt().IntoClause != nil {
		c.pins = slices.Clip(definitionPins)
	}
	switch node := tree.GetNode().(type) {
	case *pg.Node_SelectStmt:
		if into := node.SelectStmt.IntoClause; into != nil {
			return c.createAs(into, false, tree)
		}
		c.showsRows = true
		return c.result(c.settledQuery(tree))
	case *pg.Node_InsertStmt:
		return c.insert(node.InsertStmt)
	case *pg.Node_UpdateStmt:
		return c.notingSelfReads(c.update(node.UpdateStmt), tree, node.UpdateStmt.Relation)
	case *pg.Node_DeleteStmt:
		return c.notingSelfReads(c.delete(node.DeleteStmt), tree, node.DeleteStmt.Relation)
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
		return c.analyze(node.VacuumStmt)
	case *pg.Node_IndexStmt:
		return c.createIndex(node.IndexStmt)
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
	var constants []pgtypes.Value
	if c.Session.Evaluates {
		constants = c.constants(q)
	}
	c.writesResult = true
	fields := mapped(q.columns, func(o output) pgtypes.Field { return o.value.typ.field(o.name) })
	q = c.converted(q, func(_ int, value expr) expr {
		switch {
		case value.typ.padded:
			return c.apply("rightPadUTF8($1, "+itoa(pgtypes.LengthLimit(value.typ.modifier))+")", value.typ, value)
		case value.stored != "" && !q.groups && !q.distinct:
			value.sql = value.stored
		case c.Session.MakesJobs && value.typ.is(pgtypes.Timestamp, pgtypes.Bool):
			// A runner reads that as a column of text or of times would, in the session's zone.
			return c.castToText(value)
		case value.known().undone != "" && q.groups && !c.Session.MakesJobs:
			// ClickHouse takes longer to analyse an exact division than to aggregate a million rows.
			return value.as(value.known().undone, textType)
		case !value.typ.opaque && (value.typ.isPacked() || value.typ.array && value.nullable), value.places != "":
			return c.text(value)
		case value.typ.opaque:
			value.sql = value.unboxed()
		}
		return value
	})
	t := c.translation(PostgreSQL, q.text())
	t.Fields, t.Constants = fields, constants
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
			return asClickHouse(request, "the command EXPLAIN")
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
		return asClickHouse(request, "the command EXPLAIN")
	}
	depth := 0
	for _, option := range options {
		depth += option.Nesting()
		if depth < 0 || !option.IsName() && option.Kind != sqllex.Number && option.Kind != sqllex.String &&
			!option.IsAny("(", ")", ",", "=") {
			return nil, sqllex.SyntaxError(request.Text, option)
		}
	}
	if depth > 0 {
		return nil, sqllex.SyntaxError(request.Text, scanner.Next())
	}
	t, err := Translate(inner)
	if err != nil {
		return nil, err
	}
	head := request.Text[keyword.Start : len(request.Text)-len(inner.Text)]
	selected := t.Fields
	t.Fields, t.selected, t.pinned = nil, nil, true
	if t.Dialect == PostgreSQL && (options == nil || has("(", "VERBOSE", "ANALYZE", "ANALYSE")) {
		if has("ANALYZE", "ANALYSE", "JSON", "XML", "YAML") {
			return nil, refuse("EXPLAIN with ANALYZE or a format other than text").err
		}
		head, t.Fields = "EXPLAIN indexes = 1 ", []pgtypes.Field{textType.field("QUERY PLAN")}
		t.Estimate = estimateOf(t.Text, selected, options)
	}
	t.Text = head + t.Text
	return t, nil
}
