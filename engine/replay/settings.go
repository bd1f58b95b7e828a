package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// isCustom goes by the usual prefixes of user-defined settings, which no server lists.
func isCustom(name string) bool {
	return strings.HasPrefix(name, "SQL_") || strings.HasPrefix(name, "custom_")
}

// isTransport finds what the original client chose for its own connection.
func isTransport(setting chconn.Setting) bool {
	return setting.Name == "discard_query_data" || setting.Name == "send_profile_events" ||
		setting.Name == "send_logs_level"
}

// checkOverrides refuses a setting that was asked for and cannot be sent.
func (r *replay) checkOverrides() error {
	for _, setting := range r.Set {
		switch {
		case r.target.takes(setting.Name):
		case r.target.conn.Knows(setting.Name):
			return fmt.Errorf("--set: the target's account may not change %s", setting.Name)
		default:
			return fmt.Errorf("--set: the target has no setting %s", setting.Name)
		}
	}
	return nil
}

// original turns, in place, a source's settings into those that the query had.
func (r *replay) original(settings []chconn.Setting) []chconn.Setting {
	settings = slices.DeleteFunc(settings, isTransport)
	for i, setting := range settings {
		if isCustom(setting.Name) && r.queries.logged {
			// The log has such a value as a literal.
			scanner := sqllex.NewScanner(setting.Value, sqllex.ClickHouse)
			if token := scanner.Next(); token.Kind == sqllex.String {
				settings[i].Value = token.Value()
			}
		}
	}
	return settings
}

// withoutPins leaves a script its settings, since its author asked for each.
func (r *replay) withoutPins(original []chconn.Setting) (rest, pins []chconn.Setting, implied int) {
	if !r.queries.logged {
		return original, nil, 0
	}
	return r.catalog.Unpin(original)
}

// forBaseline keeps the pins, so that the baseline answers as it did. It leaves out what only
// the target's account may not change, which would otherwise show as a difference.
func (r *replay) forBaseline(original []chconn.Setting) []chconn.Setting {
	rest, pins, _ := r.withoutPins(original)
	kept := slices.DeleteFunc(slices.Clone(original), func(s chconn.Setting) bool {
		return !r.baseline.takes(s.Name) || r.target.locks(s.Name) && (len(pins) == 0 || slices.Contains(rest, s))
	})
	return r.baseline.measured(kept)
}

// forTarget tells count what becomes of each setting.
func (r *replay) forTarget(original []chconn.Setting, count func(report.Fate, chconn.Setting)) []chconn.Setting {
	rest, pins, implied := r.withoutPins(original)
	for _, pin := range pins {
		if !r.overrides(pin.Name) {
			count(report.Withheld, pin)
		}
	}
	if implied > 0 {
		count(report.Withheld, chconn.Setting{Name: "the settings that compatibility implies"})
	}
	sent := make([]chconn.Setting, 0, len(rest)+len(r.Set)+1)
	for _, setting := range rest {
		name := r.catalog.Name(setting.Name)
		switch {
		case r.overrides(name):
		case slices.ContainsFunc(r.Drop, func(dropped string) bool { return r.catalog.Name(dropped) == name }):
			count(report.Withheld, setting)
		case r.target.locks(setting.Name):
			count(report.Refused, setting)
		case !r.target.takes(setting.Name):
			count(report.Missing, setting)
		case r.baseline.locks(setting.Name):
			count(report.Refused, chconn.Setting{Name: setting.Name + " (on the baseline)"})
		default:
			sent = append(sent, setting)
		}
	}
	sent = append(sent, r.Set...)
	for _, setting := range sent {
		count(report.Sent, setting)
	}
	return r.target.measured(sent)
}

func (r *replay) overrides(name string) bool {
	return slices.ContainsFunc(r.Set, func(s chconn.Setting) bool {
		return r.catalog.Name(s.Name) == r.catalog.Name(name)
	})
}

func countNothing(report.Fate, chconn.Setting) {}
