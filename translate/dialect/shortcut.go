package dialect

import (
	"math"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// A value's sql is in a type that holds any value of its PostgreSQL type, which is often far wider than the
// column that it comes from. Its shortcuts are narrower ways to the same value. What is computed from
// it uses them where it can, and ClickHouse then never computes the wide form for each row.

// shortcuts are what is known of a value. Any of them may be missing.
type shortcuts struct {
	// of is the sql that they stand for. They lapse when it is changed.
	of string
	// held is the exact ClickHouse type of the sql.
	held *chtype.Type
	// keys are equal for two rows just when the values are. The sql and all other shortcuts are made of them,
	// so grouping by them leaves the rest to be computed once for each group.
	keys []string

	// units is an exact number, or a moment's time since 1970. ratio is a quotient before it is rounded.
	units *units
	ratio *ratio
	// undone is a calculation with a division in it, as a text that is worked out on its way to the client.
	undone string
	// narrow is a loose numeric in a type with a scale of its own, and float what a numeric was cast from.
	narrow, float *expr
	// elapsed is the seconds in an interval without months. units is set too if it has no days either.
	elapsed *units
	// days or months are all that there is in an interval.
	days, months *units
	// extent is read with extentOf.
	extent float64
	// magnitude says that a finite float is 0, or between 10^-magnitude and 10^magnitude.
	magnitude int

	// day is a moment's date, and clock is the moment in a zone where it shows its fields.
	day, clock string
	// isDaily says that no two values have the same day.
	isDaily bool
	// room is how many years a moment is sure to be from the ends of the short calendar.
	room int
	// inverse leads back to what a value never falls with.
	inverse *inverse

	// part is JSON as the Map, the Tuple or the path that it comes from. shownPart is the same for its text.
	part, shownPart *jsonPart
}

// columnRoom is that of a Date or a DateTime, which start in 1970.
const columnRoom = 69

// roomAfter is the room of a value that is at most two years from e.
func roomAfter(e expr) int { return max(e.known().room-2, 0) }

func (e expr) known() shortcuts {
	if e.shortcuts == nil || e.shortcuts.of != e.sql {
		return shortcuts{}
	}
	return *e.shortcuts
}

func (e expr) knowing(s shortcuts) expr {
	s.of = e.sql
	e.shortcuts = &s
	return e
}

// heldAs notes what follows from the ClickHouse type of e's sql.
func (e expr) heldAs(native *chtype.Type) expr {
	t := native.Base()
	s := shortcuts{held: t}
	bits := float64(8 * t.Size)
	switch {
	case t.Kind == chtype.UInt && t.Size <= 8:
		s.units = &units{sql: e.sql, holder: t.Name, high: math.Exp2(bits) - 1}
	case t.Kind == chtype.Int && t.Size <= 8:
		s.units = &units{sql: e.sql, holder: t.Name, low: -math.Exp2(bits - 1), high: math.Exp2(bits-1) - 1}
	case t.Kind == chtype.Float && t.Size == 4:
		s.magnitude = 46
	case t.Kind == chtype.Date:
		if t.Size == 2 {
			s.room = columnRoom
		}
	case t.Kind == chtype.DateTime && t.Size == 4:
		s.room, s.units = columnRoom, &units{sql: call("toUInt32", e.sql), holder: "UInt32", high: math.MaxUint32}
	case t.Kind == chtype.DateTime && t.Scale <= 3:
		s.units = ticks(call("toUnixTimestamp64Milli", e.sql), 3)
	}
	return e.knowing(s)
}

// movedTo is e as a query around its own sees it, under a name.
func (e expr) movedTo(name string) expr {
	moved, s := e.as(name, e.typ), e.known()
	moved.native = e.native
	switch {
	case s.held != nil:
		return moved.heldAs(s.held)
	case s.units != nil && s.units.sql == e.sql:
		u := *s.units
		u.sql = name
		return moved.knowing(shortcuts{units: &u})
	}
	return moved.knowing(shortcuts{magnitude: s.magnitude, room: s.room})
}

// grouped is e with only those shortcuts that can be computed from what it is grouped by.
func (e expr) grouped() expr {
	key, s := e.bare(), e.known()
	if s.keys == nil && s.held == nil {
		key.shortcuts = e.movedTo(e.sql).shortcuts
		return key
	}
	key.shortcuts = e.shortcuts
	if s.keys != nil {
		key.stored, key.maxBytes = e.stored, e.maxBytes
	}
	return key
}

// groupingKeys are the texts to group by, for a value that is compared only for equality.
func (e expr) groupingKeys() []string {
	if keys := e.known().keys; keys != nil && !e.isConstant() {
		return keys
	}
	return []string{e.sql}
}

// keyedLike gives e the keys of a value that it is a one-to-one function of.
func (e expr) keyedLike(from expr) expr {
	if keys := from.known().keys; keys != nil && from.stored == "" {
		s := e.known()
		s.keys = keys
		return e.knowing(s)
	}
	return e
}

// isEnum reports whether e is the text of an Enum column, which stored names.
func (e expr) isEnum() bool {
	return e.stored != "" && e.native != nil && e.native.Base().Kind == chtype.Enum && e.typ.is(pgtypes.Text)
}

func (e expr) isUInt64() bool {
	held := e.known().held
	return held != nil && held.Kind == chtype.UInt && held.Size == 8
}
