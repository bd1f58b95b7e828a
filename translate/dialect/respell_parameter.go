package dialect

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// parameter replaces $n with a server-side parameter. Without a parse tree,
// its type is the client's, or else is guessed from the tokens around it.
func (r *respeller) parameter(i int) {
	number, _ := smallInteger(r.tokens[i].Text[1:])
	if err := r.mention(number); err != nil {
		r.fail(err)
		return
	}
	if column := r.insertedColumn(i); column != nil {
		if native := parseColumnType(column.Type); typemap.HasOtherZone(native, r.Session.Zone) {
			r.zoned = append(r.zoned, zonedParameter{number, native})
		}
		r.replace(i, i, r.columnPlaceholder(number, *column))
		return
	}
	typ, known := r.typeOf(number)
	if !known || typ.oid == pgtypes.Timestamp || typ.oid == pgtypes.TimestampTZ {
		r.guessed = nil
		r.guess(i)
		if r.guessed != nil && typemap.HasOtherZone(parseColumnType(r.guessed.Type), r.Session.Zone) {
			r.zoned = append(r.zoned, zonedParameter{number, parseColumnType(r.guessed.Type)})
		}
	}
	if !known {
		typ = r.guess(i)
		r.infer(number, typ)
	}
	if typ.oid == pgtypes.Numeric && r.isAmongWholeNumbers(i) {
		// ClickHouse does not look for an integer in a set of Decimals.
		storage := "Nullable(Int256)"
		if typ.array {
			storage = call("Array", storage)
		}
		r.replace(i, i, r.placeholder(placeholder{number: number}, storage))
		return
	}
	r.replace(i, i, r.nativePlaceholder(number, typ, !typ.array && !r.needsPlainConstant(i)))
}

// isAmongWholeNumbers reports whether the token at i is in, or is, the set that a whole numeric is looked for in.
func (r *respeller) isAmongWholeNumbers(i int) bool {
	if !r.at(i-1).Is("IN") && !r.at(r.parent[i]-1).IsAny("IN", "ANY", "SOME", "ALL") {
		return false
	}
	sought := r.guess(i)
	return sought.oid == pgtypes.Numeric && sought.scale == 0
}

// needsPlainConstant reports whether ClickHouse refuses a Nullable value at i.
func (r *respeller) needsPlainConstant(i int) bool {
	if r.isCount(i) || r.at(0).Is("SHOW") {
		return true
	}
	for open := r.parent[i]; open > 0; open = r.parent[open] {
		name := r.at(open - 1).Text
		isTableFunction := r.at(open-2).IsAny("FROM", "JOIN") && r.at(open-1).IsName()
		isParametric := r.at(open).Is("(") && r.at(r.partner[open]+1).Is("(")
		switch {
		case isTableFunction, isParametric, name == "range", name == "map",
			strings.HasPrefix(name, "splitBy"), strings.HasPrefix(name, "extractAll"):
			return true
		case r.at(open+1).IsAny("SELECT", "WITH"):
			return false
		}
	}
	return false
}

// isCount reports whether the token at i is a number of rows or of time units.
func (r *respeller) isCount(i int) bool {
	return r.at(i-1).IsAny("LIMIT", "OFFSET", "TOP", "FIRST", "NEXT", "INTERVAL") ||
		r.at(i-1).Is(",") && r.at(i-3).Is("LIMIT")
}

func (r *respeller) guess(i int) sqlType {
	before, after, open := r.at(i-1), r.at(i+1), r.parent[i]
	function := r.at(open - 1)
	if after.Is("::") || after.Is("AS") && function.Is("CAST") {
		if typ, _, found := r.typeAt(i + 2); found {
			return typ
		}
		return typeSpelled(r.at(i + 2).Text)
	}
	switch {
	case r.isCount(i), function.IsAny("numbers", "numbers_mt", "zeros", "range"):
		return int8Type
	case function.IsAny("ANY", "SOME", "ALL"):
		return arrayOf(r.operandType(open - 3).element())
	case before.Is("IN"):
		return arrayOf(r.operandType(r.beforeNot(i - 2)).element())
	case function.Is("IN") && before.IsAny("(", ","):
		return r.operandType(r.beforeNot(open - 2))
	case function.Is("has") && before.Is("("):
		return arrayOf(r.operandType(r.nameEnd(i + 2)).element())
	case function.Is("has") && before.Is(","):
		return r.operandType(i - 2).element()
	case before.Is("BETWEEN"):
		return r.operandType(r.beforeNot(i - 2))
	case before.Is("AND") && r.at(i-3).Is("BETWEEN"):
		return r.operandType(r.beforeNot(i - 4))
	case isComparison(before.Text):
		return r.operandType(i - 2)
	case isComparison(after.Text):
		return r.operandType(r.nameEnd(i + 2))
	case before.IsAny("+", "-", "*", "/", "%"):
		return arithmeticPartner(r.operandType(i - 2))
	case after.IsAny("+", "-", "*", "/", "%"):
		return arithmeticPartner(r.operandType(r.nameEnd(i + 2)))
	case before.Is("(") && after.IsAny(")", ","):
		return conversionResult(function.Text)
	}
	return textType
}

func isComparison(operator string) bool {
	return slices.Contains([]string{"=", "==", "<>", "!=", "<", "<=", ">", ">="}, operator)
}

func arithmeticPartner(typ sqlType) sqlType {
	if typ.isNumber() && !typ.isInteger() {
		return typ
	}
	return int8Type
}

// conversionResult is the type that a function such as toUInt32 converts to, or else text.
func conversionResult(function string) sqlType {
	if name, converts := strings.CutPrefix(function, "to"); converts {
		if strings.HasPrefix(name, "Interval") {
			return int8Type
		}
		return typeSpelled(name)
	}
	return textType
}

// typeSpelled is the type of a ClickHouse number or time with this name, or else text.
func typeSpelled(name string) sqlType {
	if name == "DateTime64" {
		return timestampTZType
	}
	if typ := columnType(name); typ.isNumber() || typ.isMoment() || typ == boolType || typ == uuidType {
		return typ
	}
	return textType
}

func (r *respeller) beforeNot(i int) int {
	if r.at(i).Is("NOT") {
		return i - 1
	}
	return i
}

// nameEnd returns the last token of the dotted name or call that starts at i.
func (r *respeller) nameEnd(i int) int {
	for r.at(i + 1).Is(".") {
		i += 2
	}
	if r.at(i+1).Is("(") && r.partner[i+1] > 0 {
		return r.partner[i+1]
	}
	return i
}

// maxGuesses bounds the work on aliases that are made of each other.
const maxGuesses = 1_000_000

// operandType guesses the type of the operand that ends at last. Text is the
// safe guess, since ClickHouse converts a constant string to what it meets.
func (r *respeller) operandType(last int) sqlType {
	r.guesses++
	if r.guesses > maxGuesses {
		return textType
	}
	switch token := r.at(last); {
	case token.Kind == sqllex.Number && strings.ContainsAny(token.Text, ".eE"):
		return float8Type
	case token.Kind == sqllex.Number:
		return int8Type
	case token.IsName():
		if as := r.aliasAt(token.Value()); as > 0 && as+1 < last && !r.at(last-1).Is(".") {
			if typ := r.expressionType(as - 1); typ != textType {
				return typ
			}
		}
		for _, table := range r.statementTables() {
			if column := table.column(token.Value()); column != nil {
				r.guessed = column
				return columnType(column.Type)
			}
		}
		if token.Text == "number" {
			return int8Type
		}
	case token.Is(")") && r.partner[last] > 0:
		switch function := r.at(r.partner[last] - 1); {
		case function.IsAny("count", "countIf", "uniq", "uniqExact", "length", "dateDiff", "toUnixTimestamp",
			"toYYYYMM", "toYYYYMMDD", "toYear", "toQuarter", "toMonth",
			"toDayOfMonth", "toDayOfWeek", "toHour", "toMinute"):
			return int8Type
		case function.IsAny("min", "max", "any", "abs", "sum"):
			return r.expressionType(last - 1).widened()
		case function.IsAny("avg", "avgIf", "round"):
			return float8Type
		default:
			return conversionResult(function.Text)
		}
	}
	return textType
}

// expressionType is operandType for operands that may be joined by arithmetic.
func (r *respeller) expressionType(last int) sqlType {
	typ := r.operandType(last)
	for start := r.operandStart(last); !r.at(start-1).
		IsAny(",", "(", "SELECT", "DISTINCT", "WITH"); start = r.operandStart(start - 2) {
		operator := r.at(start - 1)
		if operator.Is("/") {
			return float8Type
		} else if !operator.IsAny("+", "-", "*", "%") || !typ.isNumber() {
			return textType
		}
		left := r.operandType(start - 2)
		if !left.isNumber() {
			return textType
		} else if implicit(typ, left) {
			typ = left
		}
		typ = typ.widened()
	}
	return typ
}

// aliasAt returns the index of the AS that gives a name, or 0.
func (r *respeller) aliasAt(name string) int {
	if r.aliases == nil {
		r.aliases = map[string]int{}
		for i := range slices.Backward(r.tokens) {
			if r.tokens[i].Is("AS") && r.at(i+1).IsName() {
				r.aliases[r.at(i+1).Value()] = i
			}
		}
	}
	return r.aliases[name]
}

// maxGuessedTables bounds the look-ups that guessing types may cause.
const maxGuessedTables = 32

func (r *respeller) statementTables() []*Table {
	if r.tables != nil {
		return r.tables
	}
	r.tables = []*Table{}
	lookups := 0
	for name := range scan.Tables(r.Text, r.Rules) {
		if lookups == maxGuessedTables || name.Role != scan.Source && name.Role != scan.Target {
			continue
		}
		lookups++
		table, err := r.Environment.Table(name.Database, name.Table)
		r.fail(err)
		if table != nil {
			r.tables = append(r.tables, table)
		}
	}
	return r.tables
}

// insertedColumn returns the column that the parameter at i is the whole value of.
func (r *respeller) insertedColumn(i int) *Column {
	row := r.parent[i]
	if !r.at(0).Is("INSERT") || row < 0 || r.parent[row] >= 0 ||
		!r.at(i-1).IsAny("(", ",") || !r.at(i+1).IsAny(")", ",") {
		return nil
	}
	values := slices.IndexFunc(r.tokens[:row], func(token sqllex.Token) bool { return token.IsAny("VALUES", "SELECT") })
	if values < 0 || r.tokens[values].Is("SELECT") || r.at(2).Is("FUNCTION") || len(r.statementTables()) == 0 {
		return nil
	}
	position := 0
	for j := row + 1; j < i; j++ {
		if r.parent[j] == row && r.tokens[j].Is(",") {
			position++
		}
	}
	table := r.statementTables()[0]
	if list := slices.IndexFunc(r.tokens[:values], func(token sqllex.Token) bool { return token.Is("(") }); list >= 0 {
		return table.column(r.at(list + 1 + 2*position).Value())
	}
	if visible := table.visibleColumns(); position < len(visible) {
		return &visible[position]
	}
	return nil
}

func (t *Table) column(name string) *Column {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return &t.Columns[i]
		}
	}
	return nil
}

func (t *Table) visibleColumns() []Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(column Column) bool { return column.Hidden })
}

// widened is the type that holds a sum of values of this one.
func (t sqlType) widened() sqlType {
	if t.isInteger() {
		return int8Type
	}
	if t.oid == pgtypes.Float4 {
		return float8Type
	}
	return t
}
