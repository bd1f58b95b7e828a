package dialect

import (
	"slices"
	"strconv"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// ClickHouse takes a date outside its calendar for the first or the last day in it. So whatever
// makes a date is checked. A constant that is sent to a shard must be in the short calendar.

// calendar is the years that a server knows.
type calendar struct {
	firstYear, lastYear int
	// refusal is the message for any other.
	refusal string
}

var (
	longCalendar  = calendar{1, 9999, "a date outside the years 1 to 9999 is not supported"}
	shortCalendar = calendar{1900, 2299, "a date outside the years 1900 to 2299 needs ClickHouse " +
		capability.LongCalendar.Since() + " or later"}
	shardCalendar = calendar{1900, 2299,
		"a computed constant outside the years 1900 to 2299 is not supported beside a Distributed table"}
)

func (c *compiler) calendar() calendar {
	if c.Server.Has(capability.LongCalendar) {
		return longCalendar
	}
	return shortCalendar
}

// first and end are seconds since 1970. The end is just outside.
func (k calendar) first() int64 { return time.Date(k.firstYear, 1, 1, 0, 0, 0, 0, time.UTC).Unix() }
func (k calendar) end() int64   { return time.Date(k.lastYear+1, 1, 1, 0, 0, 0, 0, time.UTC).Unix() }

// side is -1 for a time before the calendar, 1 for one after it, and otherwise 0.
func (k calendar) side(micros int64) int {
	switch {
	case micros < k.first()*pgtypes.MicrosPerSecond:
		return -1
	case micros >= k.end()*pgtypes.MicrosPerSecond:
		return 1
	}
	return 0
}

func (k calendar) failIf(condition string) string {
	return failIf(condition, sqlstate.FeatureNotSupported, k.refusal)
}

// check is 0, but fails for a number of seconds since 1970 that is outside.
func (k calendar) check(seconds string) string { return k.failIf(k.excludes(seconds)) }

func (k calendar) excludes(seconds string) string {
	middle, half := (k.first()+k.end())/2, (k.end()-k.first())/2
	return "abs(" + seconds + " - " + itoa(int(middle)) + " + 0.25) > " + itoa(int(half))
}

// makeDate is a template on a year, a month and a day. It counts, since makeDate32 has the short calendar.
func (c *compiler) makeDate(isConstant bool) string {
	start := pick(c.readsRemote && !isConstant, unfolded("toDate32('2000-01-01')"), "toDate32('2000-01-01')")
	counted, k := "addDays(addMonths("+start+", ($1 - 2000) * 12 + $2 - 1), $3 - 1)", c.calendar()
	return "if(" + k.failIf("$1 != 0 AND $1 NOT BETWEEN "+itoa(k.firstYear)+" AND "+itoa(k.lastYear)) + " OR " +
		failIf("$1 < 1 OR $3 > 31 OR toYYYYMMDD("+counted+") != $1 * 10000 + $2 * 100 + $3",
			sqlstate.DatetimeFieldOverflow, "date field value out of range") +
		", NULL, " + counted + ")"
}

// unfolded keeps ClickHouse from working out what is made of a constant, so that each shard does.
func unfolded(constant string) string { return call("identity", constant) }

// forShards checks a date that ClickHouse works out once, and sends to the shards as text.
func (c *compiler) forShards(e expr) expr {
	if c.readsRemote && e.constant && !e.fixed && e.typ.is(pgtypes.Date) {
		e.sql = c.fill("addDays($1, "+shardCalendar.check("toInt64($1) * 86400")+")", e.sql)
	}
	if e.constant && !e.fixed {
		return c.forPushing(e)
	}
	return e
}

// A condition on a subquery, or in HAVING, is pushed down to the shards with each timestamp as a text of seconds.
// They read most that lack nine or ten digits as NULL or not at all, and take some of the shorter ones for dates.
var pushedCalendar = calendar{firstYear: 1974, lastYear: 2285}

// pushesDown reports whether ClickHouse may push what is being compiled down to shards.
func (c *compiler) pushesDown() bool {
	if !c.readsRemote || c.frame == nil {
		return false
	}
	from := c.frame.source
	return from != nil && (from.first == nil || from.joined || c.frame.hasHaving && !c.frame.filtering)
}

// forPushing has the shards work out a constant timestamp that they would misread, or a date that could become one.
// ClickHouse settles the choice beforehand, so any other stays a constant by which they can search a key.
func (c *compiler) forPushing(e expr) expr {
	if !c.pushesDown() || !e.typ.isMoment() {
		return e
	}
	seconds, onShards := epochMicros("$1")+" / 1e6", fromEpochMicros(perShardRow(epochMicros("$1")))
	if e.typ.is(pgtypes.Date) {
		seconds, onShards = "toInt64($1) * 86400", perShardRow("$1")
	}
	e.sql = c.fill(call("if", "ifNull("+pushedCalendar.excludes(seconds)+", 0)", onShards, "$1"), e.sql)
	return e
}

// perShardRow is no constant to ClickHouse, not even as a subquery's column, which an unfolded one would be.
func perShardRow(constant string) string { return call("materialize", constant) }

func afterEpoch(days string) string { return call("addDays", epochDay, days) }

const epochDay = "toDate32('1970-01-01')"

// momentMicros reads the text of a date or a timestamp.
func momentMicros(text string, oid pgtypes.OID, zone *time.Location) (int64, error) {
	if oid != pgtypes.Date {
		return pgtypes.ParseTimestamp(oid, text, zone)
	}
	days, err := pgtypes.ParseDate(text, zone)
	const farDays = 10_000_000 // beyond any calendar, and small enough to be multiplied
	return min(max(days, -farDays), farDays) * pgtypes.MicrosPerDay, err
}

// momentLiteral completes a date or a timestamp from its literal. Outside the server's calendar it
// fails when it is computed, so that a comparison can still replace it.
func (c *compiler) momentLiteral(e expr) expr {
	micros, isDate := must(momentMicros(e.literal.text, e.typ.oid, c.Session.Zone)), e.typ.is(pgtypes.Date)
	if longCalendar.side(micros) != 0 {
		panic(refuse(pick(isDate, "a date", "a timestamp") + " outside the years 1 to 9999"))
	}
	moment := time.UnixMicro(micros).UTC()
	e.beyond = c.calendar().side(micros)
	switch {
	case e.beyond != 0:
		e.sql = c.stored(e.as(afterEpoch(c.calendar().failIf("1")), e.typ), e.typ).sql
	case c.pushesDown() && pushedCalendar.side(micros) != 0:
		e.sql = fromEpochMicros(perShardRow(wholeUnits(micros).sql))
		if isDate {
			e.sql = afterEpoch(perShardRow(wholeUnits(micros / pgtypes.MicrosPerDay).sql))
		}
	case !isDate:
		e.sql = inUTC("'" + moment.Format("2006-01-02 15:04:05.999999") + "'")
	case shortCalendar.side(micros) == 0:
		e.sql = "toDate32('" + moment.Format(time.DateOnly) + "')"
	default:
		e.sql = call("addDays", pick(c.readsRemote, unfolded(epochDay), epochDay),
			strconv.FormatInt(micros/pgtypes.MicrosPerDay, 10))
	}
	return e
}

// compareWithBeyond compares a value with a literal outside the calendar, which is on one side of all values.
func compareWithBeyond(operator string, value expr, side int) expr {
	holds := operator == "<>" || operator[0] == '<' && side > 0 || operator[0] == '>' && side < 0
	return expr{sql: strconv.FormatBool(holds), typ: boolType}.unless(value.isNull())
}

// parsedInCalendar checks a moment that has been read from a text. One at an end of the calendar must have that year.
func (c *compiler) parsedInCalendar(moment, text expr) expr {
	k := c.calendar()
	if k == longCalendar {
		return moment
	}
	first, last := itoa(k.firstYear), itoa(k.lastYear)
	moment.sql = c.fill("addDays($1, "+k.failIf("toYear($1) <= "+first+" AND position($2, '"+first+"') = 0 OR "+
		"toYear($1) >= "+last+" AND position($2, '"+last+"') = 0")+")", moment.sql, text.sql)
	return moment
}

// checkStored refuses a literal for a column that the server would store as another.
func (c *compiler) checkStored(value pgtypes.Value) {
	if k := c.calendar(); k != longCalendar && isOutside(k, value, c.Session.Zone) {
		panic(invalid(sqlstate.FeatureNotSupported, "%s", k.refusal))
	}
}

// isOutside reports whether a value is, or is an array that has, a date or a timestamp outside a calendar.
func isOutside(k calendar, value pgtypes.Value, zone *time.Location) bool {
	typ := typeOfOID(value.Type)
	if value.Null || !typ.element().isMoment() {
		return false
	}
	moments := []pgtypes.Value{value}
	if typ.array {
		parsed, _ := pgtypes.ParseArray(value.Text) // Bind reports a bad value
		moments = parsed.Elems
	}
	return slices.ContainsFunc(moments, func(moment pgtypes.Value) bool {
		micros, err := momentMicros(moment.Text, typ.oid, zone)
		return err == nil && k.side(micros) != 0
	})
}

// farParameters returns the values that must be written into a translation, since they
// would not survive as parameters.
func (t *Translation) farParameters(request Request) (far map[int]pgtypes.Value) {
	for i, value := range request.Values {
		if !t.hasShortCalendar || i >= len(t.Params) {
			break
		}
		value.Type = t.Params[i]
		if isOutside(shortCalendar, value, request.Session.Zone) {
			if far == nil {
				far = map[int]pgtypes.Value{}
			}
			far[i+1] = value
		}
	}
	return far
}
