package dialect

import (
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/sem"
)

func nullLiteral() expr {
	return expr{sql: "NULL", typ: unknownType, nullable: true, literal: &literal{null: true}, fixed: true}
}

func null(typ sqlType) expr {
	e := nullLiteral()
	e.typ, e.sql = typ, "CAST(NULL AS "+typ.storage(true)+")"
	if typ.array {
		e.sql = "CAST([] AS " + typ.storage(true) + ")"
	}
	return e
}

func (c *compiler) constant(node *pg.A_Const) expr {
	value := literal{location: node.Location}
	switch given := node.Val.(type) {
	case nil:
		return nullLiteral()
	case *pg.A_Const_Sval:
		value.text = given.Sval.Sval
		return expr{typ: unknownType, literal: &value, fixed: true}
	case *pg.A_Const_Boolval:
		value.text = strconv.FormatBool(given.Boolval.Boolval)
		return c.typed(value, boolType)
	case *pg.A_Const_Ival:
		value.text = itoa(int(given.Ival.Ival))
		return c.typed(value, int4Type)
	case *pg.A_Const_Fval:
		value.text = given.Fval.Fval
		typ := typeOfOID(sem.NumberType(value.text))
		if strings.ContainsAny(value.text, "eE") &&
			len(must(pgtypes.Canonical(pgtypes.Numeric, value.text, nil))) > maxDigits {
			typ = float8Type
		}
		return c.typed(value, typ)
	}
	panic(refuse("a bit string"))
}

func (c *compiler) textLiteral(text string) expr {
	return c.typed(literal{text: text, location: -1}, textType)
}

// typed reads a literal as a value of a type, with PostgreSQL's rules and errors.
func (c *compiler) typed(value literal, typ sqlType) expr {
	if value.null {
		return null(typ)
	}
	e := expr{typ: typ.plain(), literal: &value, fixed: true}
	switch {
	case typ.opaque:
		panic(reject(sqlstate.CannotCoerce, "cannot read a literal of type %s", typ))
	case typ.array:
		if elements := c.elementsOf(value, typ.element()); len(elements) > 0 {
			e = c.arrayLiteral(elements)
		} else {
			e.sql = "CAST([] AS " + typ.storage(false) + ")"
		}
		e.literal = &value
	case typ.isText():
		e.sql = sqllex.QuoteString(value.text)
	case typ.is(pgtypes.Interval):
		span := must(pgtypes.ParseInterval(value.text))
		e = c.interval(intervalParts{
			itoa(int(span.Months)), itoa(int(span.Days)), strconv.FormatInt(span.Micros, 10),
		}, false)
		e.literal, e.fixed = &value, true
	case typ.is(pgtypes.Numeric):
		value.text = must(pgtypes.Canonical(typ.oid, value.text, nil))
		e.typ = numericLiteralType(value.text)
		e.sql = call("toDecimal"+e.typ.decimalWidth(), "'"+value.text+"'", itoa(e.typ.scale))
		if _, err := strconv.ParseUint(value.text, 10, 64); err == nil {
			e.sql = value.text
		}
	case typ.isMoment():
		value.text = c.inDateStyle(value.text, typ)
		return c.momentLiteral(e)
	default:
		e.sql = scalarLiteral(value.text, typ, c.Session.Zone)
	}
	return e
}

// inDateStyle rewrites a date such as 03/04/2024 by the session's DateStyle. It leaves any other as it is.
func (c *compiler) inDateStyle(text string, typ sqlType) string {
	either, err := pgtypes.ParseMoment(typ.oid, text, pgtypes.EitherOrder, c.Session.Zone)
	if err == nil && either.Inferred == pgtypes.EitherOrder || c.Environment == nil {
		return text
	}
	style, _ := c.Environment.Setting("DateStyle")
	if err == nil {
		// Its one reading must be the style's.
		must(pgtypes.ParseMomentInStyle(typ.oid, text, style, c.Session.Zone))
		return text
	}
	order, found := map[string]pgtypes.DateOrder{"ISO, MDY": pgtypes.MonthFirst, "ISO, DMY": pgtypes.DayFirst}[style]
	m, err := pgtypes.ParseMoment(typ.oid, text, order, c.Session.Zone)
	if !found || err != nil {
		return text
	}
	const layout = "2006-01-02 15:04:05.999999999"
	if m.HasOffset {
		return time.Unix(m.Instant(nil)).In(time.FixedZone("", int(m.Offset))).Format(layout + "-07:00:00")
	}
	return time.Unix(m.Wall()).UTC().Format(layout)
}

// arrayLiteral keeps integers and texts bare, so that a long list stays short.
func (c *compiler) arrayLiteral(elements []expr) expr {
	typ := elements[0].typ
	if !typ.isInteger() && !typ.isText() {
		return c.arrayConstructor(elements)
	}
	return expr{
		sql: "CAST([" + strings.Join(mapped(elements, sqlOf), ", ") + "] AS " + arrayOf(typ).storage(false) + ")",
		typ: arrayOf(typ), fixed: true,
	}
}

func (c *compiler) elementsOf(array literal, typ sqlType) []expr {
	parsed := must(pgtypes.ParseArray(array.text))
	if len(parsed.Dims) > 1 {
		panic(refuse("an array of more than one dimension"))
	}
	return mapped(parsed.Elems, func(element pgtypes.Value) expr {
		return c.typed(literal{text: element.Text, null: element.Null, location: -1}, typ)
	})
}

func numericLiteralType(canonical string) sqlType {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(canonical, "-"), ".")
	if !pgtypes.IsFinite([]byte(canonical)) || len(whole)+len(fraction) > maxDigits {
		panic(refuse("a numeric that is not finite, or has more than " + itoa(maxDigits) + " digits,"))
	}
	return decimalType(len(whole), len(fraction))
}

// The first and last moments that ClickHouse can write.
const firstMicros, lastMicros = -62135596800_000000, 253402300799_999999

func scalarLiteral(text string, typ sqlType, zone *time.Location) string {
	switch {
	case typ.isInteger():
		number := must(pgtypes.ParseInt(typ.oid, text))
		if number < 0 {
			return "(" + strconv.FormatInt(number, 10) + ")"
		}
		return strconv.FormatInt(number, 10)
	case typ.isFloat():
		digits := strings.ToLower(strconv.FormatFloat(must(pgtypes.ParseFloat(typ.oid, text)), 'e', -1, 64))
		return call("to"+typ.storage(false), digits)
	case typ.is(pgtypes.Bool):
		return strconv.FormatBool(must(pgtypes.ParseBool(text)))
	case typ.is(pgtypes.Bytea):
		return "unhex('" + must(pgtypes.Canonical(typ.oid, text, zone))[len(`\x`):] + "')"
	case typ.is(pgtypes.UUID):
		return "toUUID('" + must(pgtypes.Canonical(typ.oid, text, zone)) + "')"
	case typ.is(pgtypes.Time):
		return "toInt64(" + strconv.FormatInt(must(pgtypes.ParseTime(text, zone)), 10) + ")"
	}
	return sqllex.QuoteString(must(pgtypes.Canonical(typ.oid, text, zone)))
}

func dayNumber(days int64) (string, error) {
	if days < firstMicros/pgtypes.MicrosPerDay || days > lastMicros/pgtypes.MicrosPerDay {
		return "", refuse("a date outside the years 1 to 9999").err
	}
	return strconv.FormatInt(days, 10), nil
}

// nativeLiteral writes a value in the type that ClickHouse SQL expects.
func nativeLiteral(text string, typ sqlType, zone *time.Location) (sql string, err error) {
	c := &compiler{Request: Request{Session: Session{Zone: zone}}}
	failed := attempt(func() {
		e := c.typed(literal{text: text}, typ)
		switch {
		case typ.is(pgtypes.Interval):
			sql = nativeInterval(must(pgtypes.ParseInterval(text)))
		case typ.is(pgtypes.Time):
			sql = "CAST('" + must(pgtypes.Canonical(typ.oid, text, zone)) + "' AS Time64(6))"
		case typ.is(pgtypes.TimestampTZ):
			sql = inZone(e.sql, sqllex.QuoteString(zone.String()))
		case typ.isInteger():
			sql = c.stored(e, typ).sql
		default:
			sql = c.limit(e, typ).sql
		}
	})
	if failed != nil {
		return "", failed.err
	}
	return sql, nil
}

func nativeInterval(span pgtypes.Span) string {
	var terms []string
	if span.Months != 0 {
		terms = append(terms, call("toIntervalMonth", itoa(int(span.Months))))
	}
	if span.Days != 0 {
		terms = append(terms, call("toIntervalDay", itoa(int(span.Days))))
	}
	if span.Micros%pgtypes.MicrosPerSecond != 0 {
		terms = append(terms, call("toIntervalMicrosecond", itoa(int(span.Micros))))
	} else if span.Micros != 0 || terms == nil {
		terms = append(terms, call("toIntervalSecond", itoa(int(span.Micros/pgtypes.MicrosPerSecond))))
	}
	return call("", terms...)
}

// packed returns a date, a time or an interval as a number of the given size in bytes.
// In 8 bytes an interval is only its microseconds, with 24 hours to a day.
func packed(value pgtypes.Value, size int, zone *time.Location) (string, error) {
	if value.Type == pgtypes.Date {
		days, err := pgtypes.ParseDate(value.Text, zone)
		if err != nil {
			return "", err
		}
		return dayNumber(days)
	}
	if value.Type == pgtypes.Time {
		micros, err := pgtypes.ParseTime(value.Text, zone)
		return strconv.FormatInt(micros, 10), err
	}
	span, err := pgtypes.ParseInterval(value.Text)
	if size == 8 {
		if span.Months != 0 {
			err = refuse("an interval parameter with months in ClickHouse SQL").err
		}
		return strconv.FormatInt(int64(span.Days)*pgtypes.MicrosPerDay+span.Micros, 10), err
	}
	return typemap.PackedInterval(span), err
}

// zoneName returns ClickHouse's name for a time zone. An abbreviation is a
// fixed offset, also where a zone has the same name.
func zoneName(name string) (string, error) {
	offset, isFixed := pgtypes.AbbreviationOffset(strings.ToUpper(name))
	if strings.EqualFold(name, "MSK") {
		return "", sem.Unsupported("the zone MSK, other than after AT TIME ZONE,")
	}
	if seconds, known := pgtypes.POSIXOffset(name); known {
		offset, isFixed = seconds, seconds%(15*60) == 0 // ClickHouse has zones for quarters of an hour only
	}
	switch {
	case isFixed && offset == 0, strings.EqualFold(name, "Z"), name == "Etc/UTC":
		return "UTC", nil
	case isFixed:
		return "Fixed/UTC" + time.Unix(0, 0).In(time.FixedZone("", int(offset))).Format("-07:00:00"), nil
	}
	if zone := pgtypes.ZoneNamed(name); zone != nil {
		return zone.String(), nil
	}
	if _, isOffset := pgtypes.POSIXOffset(name); isOffset || pgtypes.IsRareZone(name) {
		return "", sem.Unsupported("the time zone " + strconv.Quote(name))
	}
	return "", sqlstate.Errorf(sqlstate.InvalidParameterValue, "time zone %q not recognized", name)
}
