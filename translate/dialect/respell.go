package dialect

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// respeller edits the PostgreSQL spellings in a ClickHouse statement. It
// writes each token as it is unless a rule has replaced it.
type respeller struct {
	Request
	parameters
	tokens sqllex.List
	// partner is the index of a bracket's other half, and parent that of the
	// bracket around a token. Either is -1 when there is none.
	partner, parent []int
	edits           map[int]*edit
	// casts has the operand's first token for the last token of each :: cast or JSON operator.
	casts map[int]int
	// tables are the statement's tables, once a parameter has needed them.
	tables []*Table
	// aliases has the index of the first AS before each name, once a parameter has needed it.
	aliases map[string]int
	guesses int
	// guessed is the column that the last guess took a type from, if any.
	guessed *Column
	err     error
}

// edit is what is written in a token's place, and before it, innermost first.
type edit struct {
	opening []string
	text    string
}

func respell(request Request) (t *Translation, _ error) {
	sql, data := request.Text, ""
	insert := sqlkind.InspectInsert(sql, request.Rules)
	if insert.Source == sqlkind.FromFormat {
		sql, data = sql[:insert.DataStart], sql[insert.DataStart:]
	}
	tokens, err := sqllex.Tokens(sql, request.Rules)
	if err != nil {
		return nil, err
	}
	r := &respeller{
		Request: request, parameters: newParameters(request.Declared),
		tokens: tokens, edits: map[int]*edit{}, casts: map[int]int{},
	}
	r.Text = sql
	r.partner, r.parent = scan.Pair(tokens)
	if insert.Source == sqlkind.NotInsert {
		r.dropFormat()
	}
	firstRow, _ := r.tokens.Index(insert.DataStart)
	var values ValuesInsert
	if insert.Source == sqlkind.FromValues && r.onlyRowsVary(firstRow) {
		values = ValuesInsert{Table: r.insertedTable(), Rows: joinableRows(r.tokens[firstRow:])}
	}
	r.marksSlots = values.Table != "" && values.Rows > 0 && !strings.Contains(sql, slotMark)
	for i := 0; i < len(tokens) && r.err == nil; i++ {
		if r.edits[i] == nil {
			r.token(i)
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	text, rowsStart := r.write(firstRow)
	if r.marksSlots {
		values.Head = text[:rowsStart]
		t = r.insertTranslation(ClickHouse, values, text[rowsStart:])
	} else {
		t = r.translation(ClickHouse, text+data)
		t.rowsStart, t.selected = rowsStart, countsOf(tokens)
	}
	t.doubt = r.doubt()
	return t, nil
}

// onlyRowsVary reports whether an INSERT has no parameter before its first row.
func (r *respeller) onlyRowsVary(firstRow int) bool {
	return !slices.ContainsFunc(r.tokens[:firstRow], func(token sqllex.Token) bool {
		return token.Kind == sqllex.Param || token.Is("{")
	})
}

// insertedTable returns an INSERT's table without its database, or "" for a table function.
func (r *respeller) insertedTable() string {
	for table := range scan.Tables(r.Text, r.Rules) {
		if table.Role == scan.Target {
			return table.Table
		}
	}
	return ""
}

func (r *respeller) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *respeller) at(i int) sqllex.Token { return r.tokens.At(i) }

func (r *respeller) edit(i int) *edit {
	if r.edits[i] == nil {
		r.edits[i] = &edit{text: r.tokens[i].Text}
	}
	return r.edits[i]
}

// replace writes text in place of the tokens first to last.
func (r *respeller) replace(first, last int, text string) {
	for i := first; i <= last; i++ {
		r.edit(i).text, text = text, ""
	}
}

// write returns the edited text, and the offset in it at which the tokens before firstRow end.
func (r *respeller) write(firstRow int) (text string, rowsStart int) {
	var out strings.Builder
	out.Grow(len(r.Text))
	end := 0
	for i, token := range r.tokens {
		if i == firstRow {
			rowsStart = out.Len()
		}
		change := r.edits[i]
		gap := r.Text[end:token.Start]
		end = token.End()
		if change != nil && change.text == "" && change.opening == nil && r.edits[i-1] != nil {
			continue
		}
		// Only PostgreSQL ends a comment at a carriage return.
		out.WriteString(strings.ReplaceAll(strings.ReplaceAll(gap, "\r\n", "\n"), "\r", "\n"))
		if change == nil {
			out.WriteString(token.Text)
			continue
		}
		if gap == "" && r.at(i-1).Kind == sqllex.Word &&
			(change.opening != nil || token.Kind == sqllex.String && token.Text[0] == '$') {
			out.WriteByte(' ')
		}
		for _, opening := range slices.Backward(change.opening) {
			out.WriteString(opening)
		}
		out.WriteString(change.text)
	}
	return strings.TrimRight(out.String(), " "), rowsStart
}

// dropFormat removes an output format, since rows come back as rows.
func (r *respeller) dropFormat() {
	if format := scan.TrailingClauses(r.tokens).Format; format != nil && !format[1].Is("Null") {
		at, _ := r.tokens.Index(format[0].Start)
		r.replace(at, at+1, "")
	}
}

func (r *respeller) token(i int) {
	switch token := r.tokens[i]; token.Kind {
	case sqllex.String:
		// A line break is escaped so that no string can outlast a # comment.
		if token.Text[0] != '\'' || strings.Contains(token.Text, "\n") ||
			r.Rules == sqllex.Standard && strings.Contains(token.Text, `\`) {
			r.replace(i, i, sqllex.QuoteString(token.Value()))
		}
	case sqllex.QuotedName:
		if token.Text[0] == '"' && strings.ContainsAny(token.Text, "\\\n") {
			r.replace(i, i, sqllex.QuoteName(token.Value()))
		}
	case sqllex.Param:
		r.parameter(i)
	case sqllex.Word:
		r.word(i)
	case sqllex.Symbol:
		r.symbol(i)
	}
}

func (r *respeller) word(i int) {
	token, next := r.tokens[i], r.at(i+1)
	switch {
	case r.at(i - 1).Is("."):
	case token.Is("pg_catalog") && next.Is(".") && r.at(i+3).Is("("):
		r.replace(i, i+1, "")
	case token.Is("ARRAY") && next.Is("[") && token.Text != "array":
		r.replace(i, i, "")
	case token.Is("ARRAY") && next.Is("[") && r.partner[i+1] != i+3:
		// With one element it may be a subscript of a column called array.
		r.replace(i, i, "")
	case token.IsAny("ANY", "SOME", "ALL") && next.Is("("):
		r.quantifier(i)
	case token.IsAny("current_user", "session_user", "current_role", "current_schema", "current_catalog"):
		r.sessionValue(i)
	case token.Is("current_setting") && next.Is("(") && r.at(i+2).Kind == sqllex.String && r.at(i+3).Is(")"):
		if value, known := r.Environment.Setting(r.at(i + 2).Value()); known {
			r.replace(i, i+3, sqllex.QuoteString(value))
		}
	case token.Is("AS") && r.at(r.parent[i]-1).Is("CAST"):
		r.castCall(i)
	case next.Kind == sqllex.String || next.IsAny("WITH", "WITHOUT", "PRECISION"):
		r.typedLiteral(i)
	case r.at(0).IsAny("CREATE", "ALTER") && r.at(i-1).IsName() && r.at(i-2).IsAny("(", ",", "COLUMN"):
		r.columnType(i)
	}
}

func (r *respeller) symbol(i int) {
	switch r.tokens[i].Text {
	case "::":
		r.postfixCast(i)
	case "~", "~*", "!~", "!~*":
		r.regexMatch(i)
	case "->", "->>":
		r.jsonOperator(i)
	case "~~":
		r.replace(i, i, " LIKE ")
	case "!~~":
		r.replace(i, i, " NOT LIKE ")
	case "~~*":
		r.replace(i, i, " ILIKE ")
	case "!~~*":
		r.replace(i, i, " NOT ILIKE ")
	}
}

// regexMatch handles the operators on regular expressions, of which ClickHouse has only the plain one.
func (r *respeller) regexMatch(i int) {
	operator := r.tokens[i].Text
	if operator[0] == '!' && i > 0 {
		// NOT binds less tightly than any operator, so it may go before the whole left side.
		start := r.operandStart(i - 1)
		for start > 1 && r.at(start-1).Is("||") {
			start = r.operandStart(start - 2)
		}
		r.edit(start).opening = append(r.edit(start).opening, "NOT ")
	}
	r.replace(i, i, " REGEXP "+when(strings.HasSuffix(operator, "*"), "'(?i)' || "))
}

// quantifier turns = ANY(array) and <> ALL(array) into IN, which can use a key.
func (r *respeller) quantifier(i int) {
	token, operator, first := r.tokens[i], r.at(i-1), r.at(i+2)
	// any(column) is ClickHouse's aggregate.
	if first.IsAny("SELECT", "WITH") || token.Text == "any" && first.IsName() && !first.Is("ARRAY") {
		return
	}
	switch {
	case operator.Is("=") && !token.Is("ALL"):
		r.replace(i-1, i, " IN ")
	case operator.IsAny("<>", "!=") && token.Is("ALL"):
		r.replace(i-1, i, " NOT IN ")
	default:
		return
	}
	if first.Kind == sqllex.String && r.partner[i+1] == i+3 {
		r.literal(i+2, i+2, first.Value(), arrayOf(textType))
	}
}

func (r *respeller) sessionValue(i int) {
	if r.at(i-1).IsAny("AS", "TO", "FOR", "DEFINER") ||
		r.at(0).IsAny("SHOW", "GRANT", "REVOKE") || r.at(i-2).Is("DEFINER") {
		return
	}
	function := "currentUser"
	if r.tokens[i].IsAny("current_schema", "current_catalog") {
		function = "currentDatabase"
	}
	if !r.at(i + 1).Is("(") {
		function += "()"
	}
	r.replace(i, i, function)
}

// operandStart returns the first token of the operand that ends at last.
func (r *respeller) operandStart(last int) int {
	for i := last; i >= 0; i-- {
		if start, isCast := r.casts[i]; isCast {
			return start
		}
		if open := r.partner[i]; open >= 0 && open < i {
			before := r.at(open - 1)
			i = open
			switch {
			case before.Is("OVER"), before.Is("FILTER"):
				i--
				continue
			case r.at(open).Is("[") && scan.EndsOperand(before),
				r.at(open).Is("(") && (before.Is(")") || before.IsName() && scan.EndsOperand(before)):
				continue
			}
			return open
		}
		if !r.at(i - 1).Is(".") {
			return i
		}
		i--
	}
	return 0
}

// The names that mean one thing to each system are ClickHouse's when they are
// spelled its way.
var clickHouseTypeSpellings = wordSet("Int8 Bool Date Time UUID JSON Decimal")

// typeAt reads the name of a PostgreSQL type that starts at i, and returns its last token.
func (r *respeller) typeAt(i int) (typ sqlType, last int, found bool) {
	if r.at(i).Is("pg_catalog") && r.at(i+1).Is(".") {
		i += 2
	}
	if !r.at(i).IsName() || clickHouseTypeSpellings[r.at(i).Text] {
		return sqlType{}, i, false
	}
	name, last := strings.ToLower(r.at(i).Value()), i
	if r.at(last+1).IsAny("PRECISION", "VARYING") {
		last++
		name += " " + strings.ToLower(r.at(last).Text)
	}
	var modifiers []int
	if r.at(last+1).Is("(") && r.partner[last+1] > 0 {
		for _, token := range r.tokens[last+2 : r.partner[last+1]] {
			if number, ok := smallInteger(token.Text); ok {
				modifiers = append(modifiers, number)
			}
		}
		last = r.partner[last+1]
	}
	if r.at(last+1).IsAny("WITH", "WITHOUT") && r.at(last+2).Is("TIME") && r.at(last+3).Is("ZONE") {
		if r.at(last + 1).Is("WITH") {
			name += "tz"
		}
		last += 3
	}
	typ, found = namedType(name, modifiers)
	if typ.oid == pgtypes.Timestamp {
		// ClickHouse has no time without a zone.
		typ = timestampTZType
	}
	if r.at(last+1).Is("[") && r.at(last+2).Is("]") {
		typ, last = arrayOf(typ), last+2
	}
	return typ, last, found && !r.at(last+1).IsAny("UNSIGNED", "SIGNED")
}

func (r *respeller) postfixCast(i int) {
	if i == 0 {
		return
	}
	start := r.operandStart(i - 1)
	typ, last, found := r.typeAt(i + 1)
	if !found {
		if last = i + 1; r.at(last + 1).Is("(") {
			last = r.partner[last+1]
		}
		r.casts[last] = start
		return
	}
	r.casts[last] = start
	if operand := r.at(start); start == i-1 && operand.Kind == sqllex.String {
		r.literal(start, last, operand.Value(), typ)
		return
	}
	opening, closing, _ := strings.Cut(r.conversion(typ), "$1")
	r.edit(start).opening = append(r.edit(start).opening, opening)
	r.replace(i, last, closing)
}

// castCall handles the AS of CAST(value AS type).
func (r *respeller) castCall(as int) {
	open := r.parent[as]
	typ, last, found := r.typeAt(as + 1)
	if !found || r.partner[open] != last+1 {
		return
	}
	if operand := r.at(open + 1); open+2 == as && operand.Kind == sqllex.String {
		r.literal(open-1, last+1, operand.Value(), typ)
		return
	}
	opening, closing, _ := strings.Cut(r.conversion(typ), "$1")
	r.replace(open-1, open, opening)
	r.replace(as, last+1, closing)
}

// conversion is a template for a cast that, unlike ClickHouse's, lets NULL through.
func (r *respeller) conversion(typ sqlType) string {
	switch {
	case typ.array:
		return "CAST($1 AS " + typ.storage(false) + ")"
	case typ.oid == pgtypes.Numeric:
		return "toDecimal" + typ.decimalWidth() + "($1, " + itoa(typ.scale) + ")"
	case typ.oid == pgtypes.TimestampTZ:
		return "toDateTime64($1, 6)"
	case typ.oid == pgtypes.Time:
		return "CAST($1 AS Nullable(Time64(6)))"
	case typ.oid == pgtypes.Interval:
		return "($1)"
	}
	return "to" + typ.storage(false) + "($1)"
}

func (r *respeller) typedLiteral(i int) {
	typ, last, found := r.typeAt(i)
	value := r.at(last + 1)
	if !found || value.Kind != sqllex.String || scan.EndsOperand(r.at(i-1)) ||
		r.at(0).IsAny("CREATE", "ALTER") && r.at(i-1).IsAny("(", ",") {
		return
	}
	if typ.oid == pgtypes.Date || typ.oid == pgtypes.Interval && isClickHouseInterval(value.Value()) {
		return
	}
	r.literal(i, last+1, value.Value(), typ)
}

// isClickHouseInterval reports whether text is a count, with or without its unit.
func isClickHouseInterval(text string) bool {
	count, unit, _ := strings.Cut(text, " ")
	_, isCount := smallInteger(count)
	return isCount && clickHouseIntervalUnits[strings.TrimSuffix(strings.ToLower(unit), "s")] || isCount && unit == ""
}

var clickHouseIntervalUnits = wordSet(
	"nanosecond microsecond millisecond second minute hour day week month quarter year")

// literal writes a value given in PostgreSQL's text form.
func (r *respeller) literal(first, last int, text string, typ sqlType) {
	sql, err := nativeLiteral(text, typ, r.Session.Zone)
	r.fail(err)
	r.replace(first, last, sql)
}

// columnType replaces the names of column types that ClickHouse lacks or misreads.
func (r *respeller) columnType(i int) {
	if !r.tokens[i].IsAny("int2", "int4", "int8", "float4", "float8", "timestamptz", "jsonb") {
		return
	}
	if typ, last, found := r.typeAt(i); found {
		r.replace(i, last, typ.columnStorage(false))
	}
}
