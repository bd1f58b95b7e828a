package dialect

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// Difference is a construct that both systems accept, and give different values.
type Difference struct {
	// Construct names it, and Postgres and ClickHouse say what each system makes of it.
	Construct, Postgres, ClickHouse string
	// common says that ordinary data shows it, not only NULLs, empty sets or text outside ASCII.
	common bool
}

// The differences. The tests run an example of each in both systems, and look for others.
var (
	integerDivision = &Difference{"integer division", "drops the fraction", "keeps it", true}
	enumOrder       = &Difference{"the order of an Enum", "goes by the labels' text", "by their numbers", true}
	columnZone      = &Difference{
		"a time without an offset for a column in another zone",
		"reads it in the session's zone", "in the column's", true,
	}
	newName         = &Difference{"a new column name with capitals", "folds it to lower case", "keeps them", true}
	logarithmBase   = &Difference{"log()", "has the base 10", "the base e", true}
	decimalDivision = &Difference{"division of a decimal", "adds places", "keeps those of the dividend", false}
	roundingCast    = &Difference{"a cast that drops decimal places", "rounds", "cuts them off", false}
	lengthCast      = &Difference{"a cast to varchar(n)", "cuts the text short", "keeps all of it", false}
	timeText        = &Difference{
		"a timestamp as text", "shows the offset and no trailing zeros", "does the opposite", false,
	}
	timeDifference   = &Difference{"the difference of two timestamps", "gives an interval", "seconds", false}
	secondFraction   = &Difference{"extract() of seconds", "keeps their fraction", "drops it", false}
	characters       = &Difference{"a text function outside ASCII", "works on characters", "on bytes", false}
	firstReplacement = &Difference{"regexp_replace() without flags", "replaces the first match", "all", false}
	missingMatch     = &Difference{"regexp_substr() without a match", "gives NULL", "an empty text", false}
	fromTheEnd       = &Difference{
		"a position outside a text or an array", "finds nothing there",
		"counts from the end, or gives a default", false,
	}
	filledJoin      = &Difference{"an outer join", "fills in NULL", "zeros, unless join_use_nulls is 1", false}
	rolledUpKey     = &Difference{"a key that a grouping set leaves out", "shows NULL", "a zero", false}
	noRows          = &Difference{"an aggregate or a window function over no rows", "gives NULL", "a zero", false}
	keptNull        = &Difference{"NULL in array_agg(), first_value() or last_value()", "keeps it", "skips it", false}
	concatNull      = &Difference{"NULL in concat()", "skips it", "gives NULL", false}
	unknownMember   = &Difference{"NULL in the set of IN", "makes a miss unknown", "passes over it", false}
	caseNull        = &Difference{"NULL after CASE and WHEN", "finds no match", "matches them", false}
	descendingNull  = &Difference{"NULL in a descending order", "puts it first", "last", false}
	distinctSets    = &Difference{"INTERSECT or EXCEPT", "drops repeated rows", "keeps them", false}
	shadowedColumn  = &Difference{"an alias with the name of a column", "reads the column", "the alias", false}
	computedColumns = &Difference{
		"* on a table with MATERIALIZED or ALIAS columns", "includes them", "does not", false,
	}
)

// Differences lists all that a translation can report.
func Differences() []*Difference {
	return []*Difference{
		integerDivision, enumOrder, columnZone, newName, logarithmBase, decimalDivision, roundingCast, lengthCast,
		timeText, timeDifference, secondFraction, characters, firstReplacement, missingMatch, fromTheEnd, filledJoin,
		rolledUpKey, noRows, keptNull, concatNull, unknownMember, caseNull, descendingNull, distinctSets,
		shadowedColumn, computedColumns,
	}
}

// sharedFunctions are PostgreSQL's functions that ClickHouse has too. A call of any other settles the dialect.
var sharedFunctions = wordSet(`abs acos acosh age any_value array_agg array_remove array_to_string ascii asin asinh atan
	atan2 atanh avg bit_and bit_or bit_xor btrim cardinality cbrt ceil ceiling char_length character_length concat
	concat_ws corr cos cosh count covar_pop covar_samp cume_dist current_database date date_bin date_part date_trunc
	degrees dense_rank exp extract factorial first_value floor format gcd ifnull initcap json_array_length lag
	last_value lcm lead left length ln log log10 lower lpad ltrim max min mod now nth_value ntile octet_length overlay
	percent_rank pi position pow power radians rank regexp_instr regexp_replace regexp_substr repeat replace reverse
	right round row_number rpad rtrim sign sin sinh sqrt stddev stddev_pop stddev_samp string_agg substr substring sum
	tan tanh timezone translate trunc unnest upper var_pop var_samp version width_bucket`)

var byteFunctions = wordSet(`ascii initcap left length lower lpad overlay position regexp_instr reverse right rpad
	substr substring upper`)

func (d *Difference) String() string {
	return d.Construct + ": PostgreSQL " + d.Postgres + "; ClickHouse " + d.ClickHouse
}

type differenceList []*Difference

// differ notes a difference if the statement has it.
func (l *differenceList) differ(d *Difference, has bool) {
	if has && !slices.Contains(*l, d) {
		*l = append(*l, d)
	}
}

func (c *compiler) noteFunction(name string) {
	if c.ownFunction == "" && !sharedFunctions[name] {
		c.ownFunction = name
	}
}

// noteCall notes the differences of a function or an operator that the statement itself calls.
func (c *compiler) noteCall(name string, args []expr) {
	if len(args) == 0 {
		return
	}
	first, last := args[0], args[len(args)-1]
	switch name {
	case "/":
		c.differ(integerDivision, len(args) == 2 && dividesIntegers(first, last))
		c.differ(decimalDivision, first.typ.scale > 0 && !first.typ.loose && first.literal == nil &&
			last.typ.isExact() && (last.literal == nil || last.typ.scale == 0))
	case "-":
		c.differ(timeDifference,
			len(args) == 2 && first.typ.isMoment() && last.typ.is(pgtypes.TimestampTZ, pgtypes.Timestamp))
	case "log":
		c.differ(logarithmBase, len(args) == 1)
	case "concat", "concat_ws":
		c.differ(concatNull, anyNullable(args))
	case "regexp_replace":
		c.differ(firstReplacement, len(args) == 3)
	case "regexp_substr":
		c.differ(missingMatch, true)
	case "extract":
		unit := first.literal != nil && slices.Contains([]string{"second", "epoch"}, first.literal.text)
		c.differ(secondFraction, unit && last.native != nil && last.native.Base().Scale > 0)
	case "substr", "substring":
		c.differ(fromTheEnd, len(args) > 1 && args[1].isNegative())
	case "~", "~*", "!~", "!~*":
		c.differ(characters, last.literal != nil && strings.Contains(strings.ToLower(last.literal.text), `\w`))
	}
	switch {
	case !byteFunctions[name] || !first.typ.isText() && !first.typ.isUnknown():
	case first.param > 0:
		c.measured = append(c.measured, first.param)
	default:
		c.differ(characters, first.literal == nil || !isASCII(first.literal.text))
	}
}

func dividesIntegers(a, b expr) bool {
	isInteger := func(e expr) bool { return e.typ.isInteger() || e.typ.isUnknown() && e.param > 0 }
	if !isInteger(a) || !isInteger(b) {
		return false
	}
	if a.literal == nil || b.literal == nil {
		return b.literal == nil || b.literal.text != "1"
	}
	dividend, isSmall := smallInteger(a.literal.text)
	divisor, _ := smallInteger(b.literal.text)
	return !isSmall || divisor == 0 || dividend%divisor != 0
}

func isASCII(text string) bool { return utf8.RuneCountInString(text) == len(text) }

// noteCast notes the differences of a cast that the statement itself has.
func (c *compiler) noteCast(e expr, to sqlType) {
	hasPlaces := e.typ.isFloat() || e.typ.is(pgtypes.Numeric) && e.typ.scale > to.scale
	c.differ(roundingCast, hasPlaces && to.isExact() && !to.loose)
	c.differ(lengthCast, to.is(pgtypes.Varchar) && to.modifier != 0)
	c.differ(timeText, e.typ.is(pgtypes.Timestamp, pgtypes.TimestampTZ) && to.isText())
}

// noteOrder notes that values are put in order, or compared for it.
func (c *compiler) noteOrder(values ...expr) {
	for _, e := range values {
		c.differ(enumOrder, e.native != nil && !slices.IsSortedFunc(e.native.Base().Labels,
			func(a, b chtype.Label) int { return strings.Compare(a.Text, b.Text) }))
	}
}

// noteNulls notes a sort key that decides which rows come out, or what they hold.
func (c *compiler) noteNulls(by *pg.SortBy, key expr) {
	c.differ(descendingNull, key.nullable && by.SortbyDir == pg.SortByDir_SORTBY_DESC &&
		by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_DEFAULT)
}

// noteShadow notes a bare name that is both a column's and the alias of another result column.
func (c *compiler) noteShadow(name identifier) {
	f := c.frame
	if f.aliases == nil {
		f.aliases = map[string]*pg.Node{}
		for _, item := range f.targets {
			target := item.GetResTarget()
			if ref := target.Val.GetColumnRef(); target.Name != "" &&
				(ref == nil || pgtree.LastName(ref.Fields) != target.Name) {
				f.aliases[target.Name] = target.Val
			}
		}
	}
	value := f.aliases[name.folded]
	c.differ(shadowedColumn, value != nil && value != f.compiling)
}

// noteZone notes a literal or a parameter that is stored in a column, or compared with it.
// It reports whether the column has a zone that is not the session's.
func (c *compiler) noteZone(native *chtype.Type, e expr) (inOtherZone bool) {
	if native == nil || !e.typ.isUnknown() && e.param == 0 || !typemap.HasOtherZone(native, c.Session.Zone) {
		return false
	}
	if e.param > 0 {
		c.zoned = append(c.zoned, zonedParameter{e.param, native})
	} else if !e.literal.null {
		c.differ(columnZone, typemap.DependsOnZone(pgtypes.Value{Text: e.literal.text}, native, c.Session.Zone))
	}
	return true
}

// zonedParameter is a parameter whose value is for a column with a zone of its own.
type zonedParameter struct {
	number int
	column *chtype.Type
}

// Use is what becomes of a statement's values.
type Use uint8

// The uses.
const (
	Shown Use = iota
	// Queued values become a runner's jobs, or choose among them.
	Queued
	Stored
)

// Differences returns those that the statement has with these values for its parameters, if its dialect is not settled.
func (t *Translation) Differences(values []pgtypes.Value, zone *time.Location) []*Difference {
	if t.pinned || t.Dialect == ClickHouse {
		return nil
	}
	found := slices.Clip(t.differences)
	for _, p := range t.zoned {
		found.differ(columnZone, p.number <= len(values) && typemap.DependsOnZone(values[p.number-1], p.column, zone))
	}
	for _, number := range t.measured {
		found.differ(characters, number <= len(values) && !isASCII(values[number-1].Text))
	}
	return found
}

const settleHint = "SET dialect = 'postgresql' or SET dialect = 'clickhouse' says which is meant."

// Refusal returns the error for a difference that must not decide what is written, or nil.
// Tables made by PostgreSQL's CREATE TABLE show what their users mean, except for the common differences.
func (t *Translation) Refusal(d *Difference, use Use) error {
	// Over no rows PostgreSQL's NULL fails in a column that cannot hold it, and matches nothing.
	if use == Shown || d == noRows || !d.common && (use == Queued || !t.onClickHouseTables) {
		return nil
	}
	return d.refusal()
}

func (d *Difference) refusal() error {
	return sqlstate.Errorf(sqlstate.FeatureNotSupported, "this write has two meanings, because of %s", d).
		WithHint(settleHint)
}

// ZoneRefusal is the error for a time in a COPY that has two readings.
func ZoneRefusal() error { return columnZone.refusal() }

// Notice tells a client whose statement has got PostgreSQL's answer.
func (d *Difference) Notice() sqlstate.Notice {
	notice := sqlstate.Noticef("this is PostgreSQL's answer, and ClickHouse's may differ, because of %s", d)
	notice.Hint = settleHint
	return notice
}
