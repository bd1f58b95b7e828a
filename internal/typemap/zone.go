package typemap

import (
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// WallClockZone marks a column that holds PostgreSQL's timestamp without time zone.
// It is a rare name for UTC, so the mark stays with the type through views and copies.
const WallClockZone = "Etc/Universal"

// RoundedZone is another such name. It marks a timestamp with time zone that was declared with a precision.
const RoundedZone = "Etc/Zulu"

// Rounds reports whether a type is PostgreSQL's timestamp(p), which rounds a time where ClickHouse cuts it.
func Rounds(t *chtype.Type) bool {
	return t.Kind == chtype.DateTime && t.Scale < 6 && (t.Zone == WallClockZone || t.Zone == RoundedZone)
}

// ownZone returns the zone that a DateTime names, or nil.
func ownZone(t *chtype.Type) *time.Location {
	if t.Zone == "" || t.Zone == WallClockZone || t.Zone == RoundedZone {
		return nil
	}
	return pgtypes.ZoneNamed(t.Zone)
}

// HasOtherZone reports whether a type has a DateTime that names another zone.
func HasOtherZone(t *chtype.Type, zone *time.Location) bool {
	return t.Kind == chtype.DateTime && t.Zone != zone.String() && ownZone(t) != nil ||
		slices.ContainsFunc(t.Elems, func(elem *chtype.Type) bool { return HasOtherZone(elem, zone) })
}

// ZoneOf returns the zone in which ClickHouse reads a time for a column of the type.
func ZoneOf(t *chtype.Type, session *time.Location) *time.Location {
	if own := ownZone(t); own != nil {
		return own
	}
	for _, elem := range t.Elems {
		if zone := ZoneOf(elem, session); zone != session {
			return zone
		}
	}
	return session
}

// DependsOnZone reports whether a value for a column is one instant in the session's zone, and another in the column's.
func DependsOnZone(value pgtypes.Value, t *chtype.Type, session *time.Location) bool {
	inSession, _ := ParamText(value, t, session) // whoever uses the value reports a bad one
	inColumn, _ := ParamText(value, t, ZoneOf(t, session))
	return inSession != inColumn
}

// instant returns a moment's Unix time for a column.
func (d *Decoder) instant(m pgtypes.Moment, t *chtype.Type) (seconds, nanos int64, _ error) {
	if t.Zone == WallClockZone {
		seconds, nanos = m.Wall()
		return seconds, nanos, nil
	}
	seconds, nanos = m.Instant(&d.clock)
	if m.HasOffset || t.Zone == "" || !d.InColumnZones && d.TwoZones == nil {
		return seconds, nanos, nil
	}
	clock := d.columnClocks[t.Zone]
	if clock == nil {
		clock = &pgtypes.Clock{Zone: ZoneOf(t, d.clock.Zone)}
		if d.columnClocks == nil {
			d.columnClocks = map[string]*pgtypes.Clock{}
		}
		d.columnClocks[t.Zone] = clock
	}
	inColumn, _ := m.Instant(clock)
	if inColumn != seconds && !d.InColumnZones {
		return 0, 0, d.TwoZones
	}
	return inColumn, nanos, nil
}
