package dialect

import (
	"math"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// intervalFields are the units that can follow an interval literal, smallest first, by their bits in a type modifier.
var intervalFields = []struct {
	bit  int32
	unit string
}{{1 << 12, "second"}, {1 << 11, "minute"}, {1 << 10, "hour"}, {1 << 3, "day"}, {1 << 1, "month"}, {1 << 2, "year"}}

const minuteToSecond, dayToHour = 1<<11 | 1<<12, 1<<3 | 1<<10

var (
	endsInNumber = regexp.MustCompile(`(^|\s)[+-]?[\d.]+$`)
	twoNumbers   = regexp.MustCompile(`^([+-]?\d+)\s+([+-]?[\d.]+)$`)
	shortClock   = regexp.MustCompile(`(^|\s)([+-]?)(\d+:\d+)$`)
)

// intervalWithFields reads a literal such as INTERVAL '1 2:03' DAY TO MINUTE, or one with a precision.
func (c *compiler) intervalWithFields(text string, modifiers []*pg.Node) expr {
	fields, unit := modifiers[0].GetAConst().GetIval().GetIval(), "second"
	for _, field := range slices.Backward(intervalFields) {
		if fields&field.bit != 0 {
			unit = field.unit
		}
	}
	text = strings.TrimSpace(text)
	switch fields {
	case minuteToSecond:
		text = shortClock.ReplaceAllString(text, "${1}${2}0:${3}")
	case dayToHour:
		text = twoNumbers.ReplaceAllString(text, "$1 days $2")
	}
	span := must(pgtypes.ParseInterval(text + when(endsInNumber.MatchString(text), " "+unit)))
	switch smallest, _ := pgtypes.UnitSpan(unit); {
	case smallest.Months != 0:
		span = pgtypes.Span{Months: span.Months - span.Months%smallest.Months}
	case smallest.Days != 0:
		span.Micros = 0
	case unit != "second":
		span.Micros -= span.Micros % smallest.Micros
	case len(modifiers) > 1:
		step := int64(math.Pow10(6 - min(int(modifiers[1].GetAConst().GetIval().GetIval()), 6)))
		rest := span.Micros % step
		span.Micros += rest*2/step*step - rest
	}
	return c.typed(literal{text: string(pgtypes.AppendInterval(nil, span)), location: -1}, intervalType)
}

// justifyDays turns each 30 days into a month, and gives the months and the days one sign.
func (c *compiler) justifyDays(args []expr) expr {
	parts := c.partsOf(args[0])
	days := "(toInt64(" + parts.months + ") * 30 + " + parts.days + ")"
	return c.interval(intervalParts{
		c.checkedPart(call("intDiv", days, "30")), call("modulo", days, "toInt64(30)"), parts.micros,
	},
		args[0].nullable)
}

// justifyInterval does that with hours and days at once.
func (c *compiler) justifyInterval(args []expr) expr {
	parts := c.partsOf(args[0])
	const day, month = "toInt128(" + microsPerDay + ")", "toInt128(30 * " + microsPerDay + ")"
	micros := "(toInt128(" + parts.months + ") * " + month + " + toInt128(" +
		parts.days + ") * " + day + " + " + parts.micros + ")"
	return c.interval(intervalParts{
		c.checkedPart(call("intDiv", micros, month)),
		call("toInt64", call("intDiv", call("modulo", micros, month), day)),
		call("toInt64", call("modulo", micros, day)),
	}, args[0].nullable)
}

// overlaps compiles OVERLAPS, where each period has its start but not its end, and a NULL is an unknown end.
func (c *compiler) overlaps(args []expr) expr {
	var starts, ends []expr
	for period := range slices.Chunk(args, 2) {
		from, to := period[0], period[1]
		if to.typ.is(pgtypes.Interval) {
			to = c.invoke("+", from, to)
		}
		both := []expr{from.orNull(), to.orNull()}
		starts = append(starts, c.extremeOf("LEAST", "<=", both))
		ends = append(ends, c.extremeOf("GREATEST", ">=", both).unless(from.isNull()+" OR "+to.isNull()))
	}
	// The later period overlaps if it starts before the other ends. Otherwise it must have a known end.
	const within = "if($1 < $2, 1, if(isNull($2) OR isNull($3), NULL, 0))"
	return expr{typ: boolType, nullable: true, sql: c.fill(
		"multiIf(isNull($1) OR isNull($2), NULL, $1 > $2, $5, $1 < $2, $6, isNull($3) OR isNull($4), NULL, 1)",
		starts[0].sql, starts[1].sql, ends[0].sql, ends[1].sql,
		c.fill(within, starts[0].sql, ends[1].sql, ends[0].sql),
		c.fill(within, starts[1].sql, ends[0].sql, ends[1].sql))}
}
