package runnerdef

import (
	"regexp"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// The columns that a runner table may have.
const (
	ColumnQuery     = "query"
	ColumnDatabase  = "database"
	ColumnSettings  = "settings"
	ColumnName      = "name"
	ColumnDependsOn = "depends_on"
	ColumnEventTime = "event_time"
	ColumnCleanup   = "cleanup"
	ColumnShard     = "shard"
	ColumnRunAt     = "run_at"
)

// Column is a column of a runner table.
type Column struct {
	Name string `json:"name"`
	// Type is the type as typed, and ClickHouse's name for it after Normalize.
	Type string `json:"type"`
	// DefaultKind is DEFAULT, or one of the kinds that a runner refuses:
	// MATERIALIZED, EPHEMERAL and ALIAS. It may be left empty for DEFAULT.
	DefaultKind string `json:"default_kind,omitempty"`
	// Default is a ClickHouse expression.
	Default string `json:"default,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Codec is what stands between the brackets of CODEC(...).
	Codec string `json:"codec,omitempty"`
}

// The spellings of the column types, without spaces. PostgreSQL's names for
// the same things are accepted too.
const (
	stringType = `(?:String|(?i:(?:TINY|MEDIUM|LONG)?(?:TEXT|BLOB)|CLOB|BYTEA|` +
		`(?:N?VARCHAR|VARCHAR2|N?CHAR(?:VARYING)?|CHARACTER(?:VARYING)?)(?:\(\d+\))?))`
	lowCardinalityType = `LowCardinality\(` + stringType + `\)`
)

var (
	stringPattern = regexp.MustCompile(`^` + stringType + `$`)
	mapPattern    = regexp.MustCompile(`^(?:Map\(` + stringType + `,` + stringType + `\)|(?i:jsonb|hstore))$`)
	lowMapPattern = regexp.MustCompile(`^Map\(` + lowCardinalityType + `,` + stringType + `\)$`)
	arrayPattern  = regexp.MustCompile(`^(?:Array\(` + stringType + `\)|` + stringType + `\[\])$`)
	timePattern   = regexp.MustCompile(
		`^(?:DateTime64\(6\)|(?i:timestamptz(?:\(6\))?|timestamp(?:\(6\))?(?:withtimezone)?))$`)
	zonedPattern    = regexp.MustCompile(`^DateTime64\(6,('[\w/+-]+')\)$`)
	shardPattern    = regexp.MustCompile(`^(?:UInt32|(?i:smallint|int|integer|bigint|int[24]))$`)
	miscasedPattern = regexp.MustCompile(`^(?i:string)$`)
)

func (d *Definition) normalizeColumns() error {
	if len(d.Columns) == 0 {
		return cherr.Errorf(cherr.IncorrectQuery, "A QueryRunner table needs a list of columns, such as (query String)")
	}
	for i := range d.Columns {
		column := &d.Columns[i]
		if d.Column(column.Name) != column {
			return cherr.Errorf(cherr.IllegalColumn,
				"Cannot add column %s: column with this name already exists", column.Name)
		}
	}
	for i := range d.Columns {
		if err := d.Columns[i].normalize(); err != nil {
			return err
		}
	}
	if d.Column(ColumnQuery) == nil {
		return cherr.Errorf(cherr.BadArguments, "A QueryRunner table must have the column 'query' of type String")
	}
	return nil
}

func (c *Column) normalize() error {
	if c.DefaultKind != "" && c.DefaultKind != "DEFAULT" {
		return cherr.Errorf(cherr.BadArguments,
			"A QueryRunner table cannot have the %s column '%s'", c.DefaultKind, c.Name)
	}
	if c.Default != "" {
		c.DefaultKind = "DEFAULT"
	}
	typed := withoutSpace(c.Type)
	if miscasedPattern.MatchString(typed) && typed != "String" {
		return cherr.Errorf(cherr.UnknownType, "Unknown data type family: %s. Maybe you meant: String", typed)
	}
	var want string
	var matches bool
	switch c.Name {
	case ColumnQuery, ColumnDatabase, ColumnName, ColumnCleanup:
		want, matches = "String", stringPattern.MatchString(typed)
	case ColumnSettings:
		want, matches = "Map(String, String)", mapPattern.MatchString(typed)
		if lowMapPattern.MatchString(typed) {
			want, matches = "Map(LowCardinality(String), String)", true
		}
	case ColumnDependsOn:
		want, matches = "Array(String)", arrayPattern.MatchString(typed)
	case ColumnShard:
		want, matches = "UInt32", shardPattern.MatchString(typed)
	case ColumnEventTime, ColumnRunAt:
		want, matches = "DateTime64(6)", timePattern.MatchString(typed)
		if zone := zonedPattern.FindStringSubmatch(typed); zone != nil {
			want, matches = "DateTime64(6, "+zone[1]+")", true
		}
	default:
		return cherr.Errorf(cherr.BadArguments, "A QueryRunner table cannot have the column '%s'; "+
			"its columns are query, database, settings, name, depends_on, event_time, cleanup, shard and run_at",
			c.Name)
	}
	// A column with a default and no type takes the only type it can have.
	if !matches && (typed != "" || c.Default == "") {
		return cherr.Errorf(cherr.BadArguments,
			"The column '%s' of a QueryRunner table must have type %s, not %s", c.Name, want, c.Type)
	}
	c.Type = want
	return nil
}

func withoutSpace(text string) string {
	var joined strings.Builder
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		joined.WriteString(token.Text)
	}
	return joined.String()
}
