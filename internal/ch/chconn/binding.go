package chconn

import (
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// CheckSettings refuses a query that would change one of the endpoint's own settings,
// by the settings that go with it or by a SETTINGS clause.
func (e *Endpoint) CheckSettings(text string, settings []Setting) error {
	if len(e.Settings) == 0 {
		return nil
	}
	for _, setting := range slices.Concat(settings, settingsIn(text)) {
		if setting.Name == "profile" && !e.states(setting) {
			return cherr.Errorf(cherr.SettingConstraintViolation,
				"A job cannot change its profile, since the server's DSN states settings")
		}
		if e.binds(setting.Name) && !e.states(setting) {
			return cherr.Errorf(cherr.SettingConstraintViolation,
				"A job cannot change the setting %s, since the server's DSN states it", setting.Name)
		}
	}
	return nil
}

// Binds reports whether the connection's DSN states a setting, which a job then cannot change.
func (c *Conn) Binds(setting string) bool { return c.endpoint.binds(setting) }

func (e *Endpoint) binds(name string) bool {
	return slices.ContainsFunc(e.Settings, func(own Setting) bool { return own.Name == name })
}

func (e *Endpoint) states(setting Setting) bool {
	return slices.ContainsFunc(e.Settings, func(own Setting) bool {
		return own.Name == setting.Name && asNumber(own.Value) == asNumber(setting.Value)
	})
}

// asNumber gives the two spellings of a switch one form.
func asNumber(value string) string {
	switch strings.ToLower(value) {
	case "true":
		return "1"
	case "false":
		return "0"
	}
	return value
}

// settingsIn lists what a statement's SETTINGS clauses set, those of its subqueries too.
// A value of several tokens, such as a map, stands as its first.
func settingsIn(text string) (settings []Setting) {
	if dataStart := sqlkind.InspectInsert(text, sqllex.ClickHouse).DataStart; dataStart > 0 {
		text = text[:dataStart]
	}
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		for more := token.Is("SETTINGS"); more && scanner.Peek().IsName(); more = scanner.Next().Is(",") {
			setting := Setting{Name: scanner.Next().Value(), Value: "1"} // as ClickHouse reads a bare name
			if scanner.Peek().Is("=") {
				scanner.Next()
				setting.Value = readValue(&scanner)
			}
			settings = append(settings, setting)
			if !scanner.Peek().Is(",") {
				break
			}
		}
	}
	return settings
}

func readValue(scanner *sqllex.Scanner) string {
	value := scanner.NextOuter()
	if value.IsAny("-", "+") {
		return strings.TrimPrefix(value.Text, "+") + scanner.Next().Value()
	}
	return value.Value()
}
