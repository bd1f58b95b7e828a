package dialect

import (
	"cmp"
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// The bits of a window's frame options. Those of its end are those of its start, shifted by one.
const (
	frameGiven           = 0x1
	frameRange           = 0x2
	frameGroups          = 0x8
	frameCurrentRow      = 0x200
	frameOffsetPreceding = 0x800
	frameOffsetFollowing = 0x2000
	frameExcludeCurrent  = 0x8000
	frameExcludeGroup    = 0x10000
	frameExcludeTies     = 0x20000
	frameExclusions      = frameExcludeCurrent | frameExcludeGroup | frameExcludeTies
)

// maxPickedRows bounds the rows that a frame is picked from, since each row gets a copy of them.
const maxPickedRows = 1000

// rowID tells a row from its peers. ClickHouse computes it once for a row, however often it is written.
const rowID = "rowNumberInAllBlocks()"

// windowRows are the rows that a window function sees. The zero value is those of a group.
//
// ClickHouse has no GROUPS or EXCLUDE, and measures RANGE in small whole numbers only.
// Such a frame is picked from a wider one, which is collected as an array.
type windowRows struct {
	// overAll is over with the whole partition as its frame.
	over, overAll string
	// overNull takes the place of over where keyIsNull, if such a row's frame has its peers and no other's has.
	overNull, keyIsNull string
	// tests pick a _row, which is a tuple of a value, the rowID, the peers' common text and the key.
	// Its _place is what places gives for _rows, and the current row's is _at.
	tests              []string
	peers, key, places string
}

// call applies an aggregate function.
func (w windowRows) call(function string, args ...string) string {
	if w.tests == nil {
		return w.framed(call(function, args...))
	}
	if args == nil {
		args = []string{"1"}
	}
	return call("arrayReduce", append([]string{"'" + function + "'"}, mapped(args, w.values)...)...)
}

// framed adds the OVER clause to a call, for a frame that ClickHouse has.
func (w windowRows) framed(function string) string {
	if w.keyIsNull == "" {
		return function + w.over
	}
	return call("if", w.keyIsNull, function+w.overNull, function+w.over)
}

// values is the array of a value over a frame that is picked.
func (w windowRows) values(sql string) string {
	rows := "groupArray(" + itoa(maxPickedRows+1) + ")" +
		"(" + call("tuple", sql, rowID, w.peers, cmp.Or(w.key, "0")) + ")" + w.over
	places := cmp.Or(w.places, "arrayEnumerate(_rows)")
	tooMany := failIf("length(_rows) > "+itoa(maxPickedRows), sqlstate.FeatureNotSupported,
		"a window frame with GROUPS, EXCLUDE or such a RANGE over more than "+itoa(maxPickedRows)+
			" rows is not supported")
	at := "toInt128(" + places + "[indexOf(arrayMap(_row -> _row.2, _rows), _id)]) + " + tooMany
	picked := "arrayFilter((_row, _place) -> ifNull(" + strings.Join(w.tests, " AND ") + ", 0), _rows, " + places + ")"
	return "arrayMap((_rows, _id, _peers, _key) -> arrayMap(_at -> arrayMap(_row -> _row.1, " + picked + "), [" + at +
		"])[1], [" + rows + "], [" + rowID + "], [" + w.peers + "], [" + cmp.Or(w.key, "0") + "])[1]"
}

// frameBound is one end of a frame.
type frameBound struct {
	options int32
	isEnd   bool
	offset  expr
}

func (b frameBound) hasOffset() bool {
	return b.options&(frameOffsetPreceding|frameOffsetFollowing) != 0
}
func (b frameBound) precedes() bool { return b.options&frameOffsetPreceding != 0 }

func (b frameBound) skipsPeers() bool { return b.hasOffset() && b.precedes() == b.isEnd }

// text writes the bound with a distance. Without one, a bound that needs it is left open.
func (b frameBound) text(distance string) string {
	switch {
	case b.options&frameCurrentRow != 0:
		return "CURRENT ROW"
	case distance != "" && b.precedes():
		return distance + " PRECEDING"
	case distance != "":
		return distance + " FOLLOWING"
	case b.isEnd:
		return "UNBOUNDED FOLLOWING"
	}
	return "UNBOUNDED PRECEDING"
}

// frameOf compiles a window's frame. It may change the order's key into one that ClickHouse can measure.
func (c *compiler) frameOf(window *pg.WindowDef, order []sortItem) (rows windowRows, text string) {
	options := window.FrameOptions
	bounds := []frameBound{{options: options}, {options: options >> 1, isEnd: true}}
	for i, node := range []*pg.Node{window.StartOffset, window.EndOffset} {
		if bounds[i].hasOffset() {
			bounds[i].offset = c.frameOffset(node, window)
		}
	}
	rows.peers = "toString(tuple(" + cmp.Or(strings.Join(mapped(order, func(item sortItem) string {
		return item.key.sql
	}), ", "), "0") + "))"
	if options&frameGroups != 0 {
		rows.places = "arrayEnumerateDense(arrayMap(_row -> _row.3, _rows))"
	}
	given := slices.Clone(order)
	distances, isNative := c.nativeDistances(options, bounds, order)
	for _, bound := range bounds {
		switch {
		case isNative || !bound.hasOffset():
		case options&frameRange != 0:
			key := c.value(window.OrderClause[0].GetSortBy().Node)
			rows.key, rows.tests = key.sql, append(rows.tests,
				c.withinRange(bound, key, window.OrderClause[0].GetSortBy()))
		default:
			rows.tests = append(rows.tests, "_place "+pick(bound.isEnd, "<=", ">=")+
				" _at "+pick(bound.precedes(), "-", "+")+" "+c.windowOffset(bound.offset))
		}
	}
	switch {
	case options&frameExcludeCurrent != 0:
		rows.tests = append(rows.tests, "_row.2 != _id")
	case options&frameExcludeGroup != 0:
		rows.tests = append(rows.tests, "_row.3 != _peers")
	case options&frameExcludeTies != 0:
		rows.tests = append(rows.tests, "(_row.3 != _peers OR _row.2 = _id)")
	}
	if isNative && options&frameRange != 0 && len(given) == 1 && given[0].key.nullable &&
		slices.ContainsFunc(bounds, frameBound.skipsPeers) {
		atPeers := mapped(bounds, func(b frameBound) string { return pick(b.hasOffset(), "CURRENT ROW", b.text("")) })
		rows.keyIsNull, rows.overNull = given[0].key.isNull(), " RANGE BETWEEN "+strings.Join(atPeers, " AND ")
	}
	return rows, pick(options&(frameRange|frameGroups) != 0, " RANGE", " ROWS") +
		" BETWEEN " + bounds[0].text(distances[0]) + " AND " + bounds[1].text(distances[1])
}

// frameOffset compiles a bound's distance, in the type that it is measured in.
func (c *compiler) frameOffset(node *pg.Node, window *pg.WindowDef) expr {
	offset, options := c.expr(node), window.FrameOptions
	switch {
	case options&frameGroups != 0 && window.OrderClause == nil, options&frameRange != 0 && len(window.OrderClause) != 1:
		panic(invalid(sqlstate.WindowingError, "a frame with this offset needs ORDER BY, and RANGE just one column"))
	case !offset.isConstant():
		panic(invalid(sqlstate.InvalidColumnReference, "a frame's offset must not contain variables"))
	case offset.isNullLiteral():
		panic(invalid(sqlstate.NullValueNotAllowed, "a frame's offset must not be null"))
	case options&frameRange == 0:
		offset = c.assigned(offset, int8Type)
	default:
		switch key := c.value(window.OrderClause[0].GetSortBy().Node).typ; {
		case key.isInteger():
			offset = c.coerce(offset, int8Type)
		case key.isFloat():
			offset = c.coerce(offset, float8Type)
		case key.isNumber():
			offset = c.coerce(offset, numericType)
		case key.isMoment(), key.is(pgtypes.Time, pgtypes.Interval):
			offset = c.coerce(offset, intervalType)
		default:
			panic(refuse("RANGE with an offset on " + key.String()))
		}
	}
	if offset.literal != nil && (strings.HasPrefix(offset.literal.text, "-") || offset.literal.text == "NaN") {
		panic(invalid(sqlstate.InvalidFrameSize, "invalid preceding or following size in window function"))
	}
	return offset
}

// nativeDistances returns the bounds' distances if ClickHouse can measure them itself.
func (c *compiler) nativeDistances(options int32, bounds []frameBound, order []sortItem) (distances [2]string, _ bool) {
	isRange := options&frameRange != 0
	positions := [2]int{math.MinInt, math.MaxInt}
	for i, bound := range bounds {
		offset := bound.offset
		switch {
		case !bound.hasOffset():
			continue
		case options&frameGroups != 0, isRange && len(order) != 1,
			isRange && options&frameExclusions != 0 && order[0].key.nullable && bound.skipsPeers():
			return [2]string{}, false
		case isRange && order[0].key.typ.is(pgtypes.Date) && offset.parts != nil &&
			offset.parts.months == "0" && offset.parts.micros == "0":
			distances[i] = offset.parts.days
		case isRange && !order[0].key.typ.isInteger():
			return [2]string{}, false
		default:
			distances[i] = c.windowOffset(offset)
		}
		position, isSmall := smallInteger(distances[i])
		if offset.literal != nil && (!isSmall || position == math.MaxInt32) {
			return [2]string{}, false
		} else if isSmall {
			positions[i] = map[bool]int{true: -position, false: position}[bound.precedes()]
		}
	}
	if positions[0] > positions[1] {
		return [2]string{}, false
	}
	if isRange && distances != [2]string{} {
		order[0].key = c.measurable(order[0])
	}
	return distances, true
}

// measurable makes a key an Int64. ClickHouse takes NULL to be near its neighbours, so it is put far from all values.
func (c *compiler) measurable(item sortItem) expr {
	const far = "9000000000000000000"
	sql := call("toInt64", item.key.sql)
	if item.key.nullable {
		if item.key.typ.is(pgtypes.Int8) {
			sql = c.fill(
				guarded("$1 NOT BETWEEN -8999999990000000000 AND 8999999990000000000", sqlstate.FeatureNotSupported,
					"RANGE over a key that can be NULL and is this large is not supported", "$1"), sql)
		}
		sql = call("ifNull", sql, "toInt64("+when(item.nullsFirst != item.descending, "-")+far+")")
	}
	return expr{sql: sql, typ: int8Type}
}

// withinRange tests that a _row's key is on the inner side of a bound.
func (c *compiler) withinRange(bound frameBound, key expr, by *pg.SortBy) string {
	descending, nullsFirst := pgtree.Direction(by)
	current, other, offset := key.as("_key", key.typ), key.as("_row.4", key.typ), bound.offset
	switch {
	case key.typ.isInteger():
		current = c.cast(current, numericType)
	case key.typ.is(pgtypes.Time):
		current, other = c.cast(current, intervalType), c.cast(other, intervalType)
		offset = c.interval(intervalParts{"0", "0", c.partsOf(offset).micros}, offset.nullable)
	}
	limit := c.invoke(pick(bound.precedes() != descending, "-", "+"), current, offset)
	inside := c.compare(pick(bound.isEnd != descending, "<=", ">="), other, limit).sql
	if nullsFirst == bound.isEnd {
		return "multiIf(isNull(_row.4), 1, isNull(_key), 0, " + inside + ")"
	}
	return "multiIf(isNull(_key), 1, isNull(_row.4), 0, " + inside + ")"
}
