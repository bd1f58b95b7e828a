package cause

import (
	"fmt"
	"html"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Cause is what a search found. Its secrets are masked.
type Cause struct {
	// Summary says it in a sentence.
	Summary string `json:"summary"`
	// Settings restore the old behaviour, and none of them can be left out. It is empty if none do.
	Settings []Setting `json:"settings,omitempty"`
	// Tried counts the settings that differ and could be tried, and Runs the query's runs on the target.
	Tried int `json:"settings_tried"`
	Runs  int `json:"runs"`
	// The plans are there if no setting is to blame.
	BaselinePlan string `json:"baseline_plan,omitempty"`
	TargetPlan   string `json:"target_plan,omitempty"`

	// failed says that an error ended the search.
	failed bool
}

// Setting is one whose value differs between the servers.
type Setting struct {
	Name     string `json:"name"`
	Baseline string `json:"baseline_value"`
	Target   string `json:"target_value"`
	// Version is the release that changed its default, and Reason that release's words. They
	// are empty if the servers are only set up differently.
	Version string `json:"changed_in,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

func (s Setting) masked() Setting {
	s.Baseline, s.Target = secrets.MaskSetting(s.Name, s.Baseline), secrets.MaskSetting(s.Name, s.Target)
	return s
}

// Assignment gives the setting its old value, in SQL.
func (s Setting) Assignment() string {
	value := s.Baseline
	if _, err := strconv.ParseUint(value, 10, 64); err != nil {
		value = sqllex.QuoteString(value)
	}
	return s.Name + " = " + value
}

func restoredBy(settings []Setting) string {
	var parts []string
	for _, s := range settings {
		origin := "the servers are set up differently"
		if s.Version != "" {
			origin = "changed in " + s.Version
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", s.Assignment(), origin))
	}
	return "restored by " + strings.Join(parts, " with ")
}

// ProfileXML is what to put in a file in users.d to give settings their old values.
func ProfileXML(settings []Setting) string {
	var text strings.Builder
	text.WriteString("<clickhouse>\n  <profiles>\n    <default>\n")
	for _, s := range settings {
		fmt.Fprintf(&text, "      <%s>%s</%[1]s>\n", html.EscapeString(s.Name), html.EscapeString(s.Baseline))
	}
	return text.String() + "    </default>\n  </profiles>\n</clickhouse>"
}

// ProfileSQL does the same for servers whose users are managed in SQL.
func ProfileSQL(settings []Setting) string {
	var assignments []string
	for _, s := range settings {
		assignments = append(assignments, s.Assignment())
	}
	return "CREATE SETTINGS PROFILE old_behaviour SETTINGS\n  " + strings.Join(assignments, ",\n  ") + "\nTO ALL;"
}

// oldValues appends the settings, as the baseline has them, to a query's.
func oldValues(own []chconn.Setting, settings []Setting) []chconn.Setting {
	all := append(make([]chconn.Setting, 0, len(own)+len(settings)), own...)
	for _, s := range settings {
		all = append(all, chconn.Setting{Name: s.Name, Value: s.Baseline})
	}
	return all
}
