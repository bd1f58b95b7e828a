// Package cause knows how ClickHouse's settings have changed from release to release. It
// keeps those that pin old behaviour from a target, and finds the ones that explain a difference.
package cause

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

const (
	compatibility = "compatibility"
	// The analyzer's switch has two names.
	analyzer, analyzerAlias = "allow_experimental_analyzer", "enable_analyzer"
)

// Catalog is what a server says of its settings' past.
type Catalog struct {
	// changes has each setting's, the oldest first. It is nil if the server would not say.
	changes map[string][]change
	// aliases leads from a setting's other names to its own.
	aliases map[string]string
}

// change is a release that gave a setting a new default, or brought it in.
type change struct {
	version, before, after, reason string
}

const (
	changesQuery = `SELECT groupArray(change.1), groupArray(version), groupArray(change.2), groupArray(change.3),
    groupArray(change.4) FROM system.settings_changes ARRAY JOIN changes AS change`
	aliasesQuery = `SELECT groupArray(name), groupArray(alias_for) FROM system.settings WHERE alias_for != ''`
)

// ReadCatalog fails only if the server does not answer.
func ReadCatalog(ctx context.Context, side compare.Side) (*Catalog, error) {
	server, c := compare.Server{Side: side}, &Catalog{aliases: map[string]string{}}
	aliases, err := server.Table(ctx, aliasesQuery)
	if err != nil && cherr.CodeOf(err) == 0 {
		return nil, err
	}
	for _, row := range aliases {
		c.aliases[row[0]] = row[1]
	}
	changes, err := server.Table(ctx, changesQuery)
	if cherr.CodeOf(err) != 0 {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	slices.SortStableFunc(changes, func(a, b []string) int { return compareVersions(a[1], b[1]) })
	c.changes = map[string][]change{}
	for _, row := range changes {
		name := c.Name(row[0])
		c.changes[name] = append(c.changes[name], change{row[1], row[2], row[3], row[4]})
	}
	return c, nil
}

// Name returns the one name of a setting that has several.
func (c *Catalog) Name(name string) string {
	if own, isAlias := c.aliases[name]; isAlias {
		return own
	}
	return name
}

// compareVersions looks at the year and the month, since only those change defaults.
func compareVersions(a, b string) int { return release(a) - release(b) }

func release(version string) int {
	year, rest, _ := strings.Cut(version, ".")
	month, _, _ := strings.Cut(rest, ".")
	y, _ := strconv.Atoi(year) // What is no version comes first.
	m, _ := strconv.Atoi(month)
	return 100*y + m
}

// sameValue sees through the ways in which a server spells one value.
func sameValue(a, b string) bool { return a == b || plainValue(a) == plainValue(b) }

func plainValue(value string) string {
	value = strings.Trim(value, "'")
	if number, err := strconv.ParseFloat(value, 64); err == nil && number < 1<<53 {
		return strconv.FormatFloat(number, 'g', 7, 64)
	}
	switch {
	case value == "true":
		return "1"
	case value == "false", strings.HasPrefix(value, "auto"):
		return "0"
	case value == "{}":
		return ""
	}
	return value
}

// HasPins reports whether Unpin would take any of these settings away. It needs no catalog.
func HasPins(settings []chconn.Setting) bool { return slices.ContainsFunc(settings, isPin) }

func isPin(s chconn.Setting) bool {
	return s.Name == compatibility && s.Value != "" ||
		(s.Name == analyzer || s.Name == analyzerAlias) && sameValue(s.Value, "0")
}

// Unpin takes from a query's logged settings those that would make a new server behave as an
// old one: compatibility, what it implies, and the old analyzer. A log has them even if they came
// from a profile. It returns the rest, the pins, and how many settings those implied.
func (c *Catalog) Unpin(settings []chconn.Setting) (rest, pins []chconn.Setting, implied int) {
	if !HasPins(settings) {
		return settings, nil, 0
	}
	version := ""
	for _, s := range settings {
		if s.Name == compatibility {
			version = s.Value
		}
	}
	for _, s := range settings {
		switch {
		case isPin(s):
			pins = append(pins, s)
		case version != "" && c.implies(version, s):
			implied++
		default:
			rest = append(rest, s)
		}
	}
	return rest, pins, implied
}

// implies says yes to all if the catalog is unknown: that may show a difference, but hides none.
func (c *Catalog) implies(version string, s chconn.Setting) bool {
	return c.changes == nil || slices.ContainsFunc(c.changes[c.Name(s.Name)], func(ch change) bool {
		return compareVersions(ch.version, version) > 0 && sameValue(ch.before, s.Value)
	})
}

// changeFrom returns the latest release that moved a setting's default away from a value.
func (c *Catalog) changeFrom(name, old string) (change, bool) {
	for _, ch := range slices.Backward(c.changes[name]) {
		if sameValue(ch.before, old) && !sameValue(ch.after, old) {
			return ch, true
		}
	}
	return change{}, false
}

// valueIn returns what stands for the behaviour of a release that did not have the setting.
func (c *Catalog) valueIn(name, version string) (string, bool) {
	for _, ch := range c.changes[name] {
		if compareVersions(ch.version, version) > 0 {
			return ch.before, true
		}
	}
	return "", false
}
