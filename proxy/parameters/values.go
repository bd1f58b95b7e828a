// Package parameters holds what a session can SET: PostgreSQL's run-time
// parameters and ClickHouse's settings.
package parameters

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// maxAssigned bounds the parameters and settings that one session holds, and
// maxValueBytes each one's value.
const (
	maxAssigned   = 2000
	maxValueBytes = 1 << 20
)

// Values is one state of a session's parameters. It never changes, so a
// transaction can go back to it and a cache can be keyed on its address.
type Values struct {
	// Database is where names without one are looked up.
	Database string
	Zone     *time.Location
	Timeout  time.Duration
	ReadOnly bool
	Rules    sqllex.Rules
	Charset  pgcharset.Charset
	// ISOIntervals says that IntervalStyle is iso_8601.
	ISOIntervals bool
	// Settings are the ClickHouse settings, in the order they were set.
	Settings []chconn.Setting

	// isStandby says that the proxy does not lead. It then refuses ClickHouse's writes too, if RefusesWrites is set.
	isStandby     bool
	RefusesWrites bool

	// assigned is keyed by lower-case name.
	assigned map[string]string
}

// New returns the values of a session that has set nothing.
func New(user, database string, zone *time.Location) *Values {
	return &Values{Database: database, Zone: zone, assigned: map[string]string{
		"session_authorization": user,
		"search_path":           PathOf(database),
		"timezone":              zone.String(),
	}}
}

// Get returns a PostgreSQL parameter as SHOW does.
func (v *Values) Get(name string) (value string, known bool) {
	name = strings.ToLower(name)
	if v.isStandby && (name == "in_hot_standby" || name == "transaction_read_only") {
		return "on", true
	}
	return v.stated(name)
}

// stated is a parameter's value whatever the proxy's role. The name is in lower case.
func (v *Values) stated(name string) (value string, known bool) {
	if value, known = v.assigned[name]; known {
		return value, true
	}
	builtIn := definitionsByName[name]
	switch {
	case builtIn == nil:
		return "", false
	case strings.HasPrefix(name, "transaction_"):
		return v.Get("default_" + name)
	}
	return builtIn.initial, true
}

// Text is Get for a parameter that is built in.
func (v *Values) Text(name string) string {
	value, _ := v.Get(name)
	return value
}

// SearchPath returns the names in search_path, as spelled.
func (v *Values) SearchPath() []string {
	names, _ := parseNames(v.Text("search_path")) // checked when it was set
	return names
}

// With returns v with a PostgreSQL parameter changed.
func (v *Values) With(name, value string) (*Values, error) {
	name, title := strings.ToLower(name), Title(name)
	if builtIn := definitionsByName[name]; builtIn != nil {
		if builtIn.check == nil {
			return nil, sqlstate.Errorf(sqlstate.CantChangeRuntimeParam, "parameter %q cannot be changed", title)
		}
		checked, err := builtIn.check(value)
		if err != nil {
			return nil, invalidValue(title, value, err)
		}
		value = checked
	}
	next := *v
	next.assigned = maps.Clone(v.assigned)
	next.assigned[name] = value
	if err := next.derive(name, value, v); err != nil {
		return nil, invalidValue(title, value, err)
	}
	return &next, next.checkSize(value)
}

// derive keeps the typed fields in step with the parameter that changed.
func (v *Values) derive(name, value string, before *Values) (err error) {
	switch name {
	case "timezone":
		v.Zone, v.assigned[name], err = parseZone(value)
	case "client_encoding":
		v.Charset, _ = pgcharset.ForSession(value) // it has been checked
	case "intervalstyle":
		v.ISOIntervals = value == "iso_8601"
	case "statement_timeout":
		v.Timeout, err = parseDuration(value)
	case "transaction_read_only", "default_transaction_read_only":
		mode, _ := v.stated("transaction_read_only")
		v.ReadOnly = mode == "on"
	case "dialect":
		// ClickHouse's dialect brings its strings with it.
		if isClickHouse := value == "clickhouse"; isClickHouse != (before.Text(name) == "clickhouse") {
			const plainStrings = "standard_conforming_strings"
			v.assigned[plainStrings] = map[bool]string{true: "off", false: "on"}[isClickHouse]
			return v.derive(plainStrings, v.assigned[plainStrings], before)
		}
	case "standard_conforming_strings":
		v.Rules = sqllex.Standard
		if value == "off" {
			v.Rules = sqllex.Backslash
		}
	case "role", "session_authorization":
		// Accepting another name would seem to drop rights, and drop none.
		if value != before.Text("session_authorization") && (name != "role" || value != "none") {
			return unsupported("the user who logged in")
		}
	}
	return err
}

func invalidValue(name, value string, cause error) error {
	code := sqlstate.InvalidParameterValue
	if errors.Is(cause, errUnsupported) {
		code = sqlstate.FeatureNotSupported
	}
	return sqlstate.Errorf(code, "invalid value for parameter %q: %.100q", name, value).WithHint(cause.Error())
}

func (v *Values) checkSize(value string) error {
	if len(v.assigned)+len(v.Settings) > maxAssigned || len(value) > maxValueBytes {
		return sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a session holds at most %d settings of %d bytes each", maxAssigned, maxValueBytes)
	}
	return nil
}

// Size is about the memory that the values take.
func (v *Values) Size() int64 {
	const entry = 64
	size := 0
	for name, value := range v.assigned {
		size += entry + len(name) + len(value)
	}
	for _, setting := range v.Settings {
		size += entry + len(setting.Name) + len(setting.Value)
	}
	return int64(size)
}

// WithModesOf returns v with the transaction modes that are in force in other.
func (v *Values) WithModesOf(other *Values) (_ *Values, err error) {
	for _, name := range []string{"transaction_isolation", "transaction_read_only", "transaction_deferrable"} {
		mode, _ := other.stated(name)
		if v, err = v.With(name, mode); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// ForbidsWrites reports READ ONLY, or ClickHouse's own readonly setting.
func (v *Values) ForbidsWrites() bool {
	level, isSet := v.Setting("readonly")
	return v.ReadOnly || isSet && level != "0"
}

// WithRole returns v for a proxy in that role, which is v itself if that is no change.
func (v *Values) WithRole(isStandby, forwardsWrites bool) *Values {
	if v.isStandby == isStandby && v.RefusesWrites != forwardsWrites {
		return v
	}
	next := *v
	next.isStandby, next.RefusesWrites = isStandby, !forwardsWrites
	return &next
}

// WithDatabase returns v with names looked up in another database.
func (v *Values) WithDatabase(database string) *Values {
	next := *v
	next.Database = database
	return &next
}

// Setting returns a ClickHouse setting, if the session has set it.
func (v *Values) Setting(name string) (value string, isSet bool) {
	if i := slices.IndexFunc(v.Settings, func(s chconn.Setting) bool { return s.Name == name }); i >= 0 {
		return v.Settings[i].Value, true
	}
	return "", false
}

// WithSetting returns v with a ClickHouse setting, which it does not check.
func (v *Values) WithSetting(name, value string) (*Values, error) {
	next := v.WithoutSetting(name)
	next.Settings = append(next.Settings, chconn.Setting{Name: name, Value: value})
	return next, next.checkSize(value)
}

// WithoutSetting returns v with a ClickHouse setting left to the user's profile.
func (v *Values) WithoutSetting(name string) *Values {
	next := *v
	next.Settings = slices.DeleteFunc(slices.Clone(v.Settings), func(s chconn.Setting) bool { return s.Name == name })
	return &next
}

// Parameter is a built-in parameter and its value.
type Parameter struct {
	Name        string
	Value       string
	Description string
	// Fixed says that no session can change it.
	Fixed bool
}

// All lists the built-in parameters by name.
func (v *Values) All() (all []Parameter) {
	for _, d := range definitions {
		all = append(all, Parameter{
			Name: d.name, Value: v.Text(d.name), Description: d.description, Fixed: d.check == nil,
		})
	}
	return all
}

// Changed lists the parameters that a client must be told of, having last
// been told of before, which is nil at login.
func (v *Values) Changed(before *Values) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, d := range definitions {
			if !d.reported {
				continue
			}
			if value := v.Text(d.name); (before == nil || before.Text(d.name) != value) && !yield(d.name, value) {
				return
			}
		}
	}
}
