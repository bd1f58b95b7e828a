// Package runnerdef holds the definition of a runner table: what CREATE TABLE
// said, whether it is valid, and what it means. It does no I/O.
package runnerdef

import (
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Name is the qualified name of a runner table.
type Name struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

// String is the name for people, and that of the runner's pool.
func (n Name) String() string { return n.Database + "." + n.Table }

// Security is the word after SQL SECURITY.
type Security string

// The security modes. A definition with no clause has the empty one, which
// acts as Invoker.
const (
	Invoker Security = "INVOKER"
	Definer Security = "DEFINER"
	None    Security = "NONE"
)

// Constraint is a CONSTRAINT clause among the columns.
type Constraint struct {
	Name string `json:"name"`
	// Expression is ClickHouse SQL.
	Expression string `json:"expression"`
	// Assume is true for ASSUME, which is never checked.
	Assume bool `json:"assume,omitempty"`
}

// Definition is a runner table. Its JSON form is what the engine stores.
type Definition struct {
	Name        Name         `json:"name"`
	Columns     []Column     `json:"columns"`
	Constraints []Constraint `json:"constraints,omitempty"`
	// Settings are the engine settings as typed.
	Settings []Setting `json:"settings,omitempty"`
	Security Security  `json:"security,omitempty"`
	// Definer is a user's name: the caller has replaced CURRENT_USER, and has
	// named the current user for SQL SECURITY DEFINER alone.
	Definer string `json:"definer,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Overflow is settled once, by Normalize, so that setting max_queue_size
	// later never turns loss on.
	Overflow Overflow `json:"overflow,omitempty"`
}

// Clone returns a copy that shares nothing with d.
func (d *Definition) Clone() *Definition {
	clone := *d
	clone.Columns = slices.Clone(d.Columns)
	clone.Constraints = slices.Clone(d.Constraints)
	clone.Settings = slices.Clone(d.Settings)
	return &clone
}

// Column returns the column of that name, or nil.
func (d *Definition) Column(name string) *Column {
	if i := slices.IndexFunc(d.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &d.Columns[i]
	}
	return nil
}

// RunsAsInvoker reports whether, under its options, each job runs as the user who queued it.
func (d *Definition) RunsAsInvoker(options Options) bool {
	return options.Cluster == "" && d.Security != Definer && d.Security != None
}

// Normalize checks d, with the error codes of ClickHouse's QueryRunner, and
// brings it into its stored form. Doing so again changes nothing. Whether a
// cluster or a user exists is for the caller to check.
func (d *Definition) Normalize() (Options, error) {
	if err := d.normalizeColumns(); err != nil {
		return Options{}, err
	}
	options, err := d.Options()
	if err != nil {
		return Options{}, err
	}
	d.Overflow = options.Overflow
	if d.Definer != "" && d.Security == "" {
		d.Security = Definer
	}
	switch {
	case !slices.Contains([]Security{"", Invoker, Definer, None}, d.Security):
		return Options{}, cherr.Errorf(cherr.BadArguments, "Unknown SQL SECURITY %q", d.Security)
	case d.Security == Definer && d.Definer == "":
		return Options{}, cherr.Errorf(cherr.BadArguments, "SQL SECURITY DEFINER needs a definer")
	case d.Security != "" && (options.Cluster != "" || options.CompareWith != "" && d.Security != Invoker):
		return Options{}, cherr.Errorf(cherr.BadArguments,
			"DEFINER and SQL SECURITY cannot be used together with a cluster, whose own credentials run the queries")
	}
	return options, nil
}

// Modify returns d as ALTER TABLE ... MODIFY SETTING and RESET SETTING leave it.
func (d *Definition) Modify(set []Setting, reset []string) (*Definition, error) {
	changed := d.Clone()
	for _, setting := range set {
		if err := checkAlterable(setting.Name); err != nil {
			return nil, err
		}
		known := false
		for i := range changed.Settings {
			if changed.Settings[i].Name == setting.Name {
				changed.Settings[i], known = setting, true
			}
		}
		if !known {
			changed.Settings = append(changed.Settings, setting)
		}
	}
	for _, name := range reset {
		if err := checkAlterable(name); err != nil {
			return nil, err
		}
		if name == "overflow" {
			changed.Overflow = Spool
		}
		changed.Settings = slices.DeleteFunc(changed.Settings, func(s Setting) bool { return s.Name == name })
	}
	if _, err := changed.Normalize(); err != nil {
		return nil, err
	}
	return changed, nil
}

// checkAlterable keeps what queued jobs were accepted under: where they run,
// and whether they are on disk.
func checkAlterable(name string) error {
	switch name {
	case "cluster", "shard", "replica", "compare_with", "durable", "priority":
		return cherr.Errorf(cherr.BadArguments,
			"The setting '%s' is fixed when a QueryRunner table is created; use CREATE OR REPLACE TABLE to change it",
			name)
	}
	if !IsSetting(name) {
		return UnknownSetting(name)
	}
	return nil
}
