package runnerdef

import (
	"regexp"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// ambiguousName matches the words that ClickHouse quotes when it prints them.
	ambiguousName = regexp.MustCompile(
		`^(?i:null|true|false|inf|infinity|nan|all|distinct|table|select|from|values|current_user)$`)
)

func showName(name string) string {
	if plainName.MatchString(name) && !ambiguousName.MatchString(name) {
		return name
	}
	return sqllex.QuoteName(name)
}

// SQL is the name as ClickHouse SQL, quoted where it has to be.
func (n Name) SQL() string { return showName(n.Database) + "." + showName(n.Table) }

// ShowCreate is the text of SHOW CREATE TABLE. Running it makes the same table.
func (d *Definition) ShowCreate() string {
	elements := make([]string, 0, len(d.Columns)+len(d.Constraints))
	for _, column := range d.Columns {
		elements = append(elements, column.declaration())
	}
	for _, constraint := range d.Constraints {
		kind := " CHECK "
		if constraint.Assume {
			kind = " ASSUME "
		}
		elements = append(elements, "CONSTRAINT "+showName(constraint.Name)+kind+constraint.Expression)
	}
	lines := []string{
		"CREATE TABLE " + d.Name.SQL(), "(", "    " + strings.Join(elements, ",\n    "), ")", "ENGINE = QueryRunner",
	}
	if settings := d.ShowSettings(); settings != "" {
		lines = append(lines, "SETTINGS "+settings)
	}
	if d.Definer != "" {
		lines = append(lines, "DEFINER = "+showName(d.Definer)+" SQL SECURITY "+string(d.Security))
	} else if d.Security != "" {
		lines = append(lines, "SQL SECURITY "+string(d.Security))
	}
	if d.Comment != "" {
		lines = append(lines, "COMMENT "+sqllex.QuoteString(d.Comment))
	}
	return strings.Join(lines, "\n")
}

// ShowSettings lists the settings as typed, and overflow too once they no
// longer imply the rule that was settled at CREATE.
func (d *Definition) ShowSettings() string {
	var pairs []string
	for _, setting := range d.Settings {
		pairs = append(pairs, setting.Name+" = "+setting.Literal())
	}
	if d.Overflow != "" && !d.states("overflow") && d.states("max_queue_size") != (d.Overflow == Discard) {
		pairs = append(pairs, "overflow = '"+string(d.Overflow)+"'")
	}
	return strings.Join(pairs, ", ")
}

func (c Column) declaration() string {
	text := sqllex.QuoteName(c.Name) + " " + c.Type
	if c.Default != "" {
		text += " DEFAULT " + c.Default
	}
	if c.Comment != "" {
		text += " COMMENT " + sqllex.QuoteString(c.Comment)
	}
	if c.Codec != "" {
		text += " CODEC(" + c.Codec + ")"
	}
	return text
}
