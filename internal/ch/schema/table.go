// Package schema knows which databases, tables and columns of the home server
// a user may see.
package schema

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Database is a ClickHouse database.
type Database struct {
	Name    string `ch:"name"`
	Comment string `ch:"comment"`
}

// Name is a table's full name.
type Name struct {
	Database string `ch:"database"`
	Table    string `ch:"table"`
}

// Table is a table, view or dictionary, without its columns.
type Table struct {
	Name
	Engine  string `ch:"engine"`
	Comment string `ch:"comment"`
	// SortingKey is the ORDER BY of a MergeTree table, as ClickHouse writes it.
	SortingKey string `ch:"sorting_key"`
}

// Layout is what a translation needs to know of a table.
type Layout struct {
	Engine  string
	Columns []Column
}

// Size is how much a table holds.
type Size struct {
	// Rows is -1 when the engine does not know it.
	Rows  int64 `ch:"rows"`
	Bytes int64 `ch:"bytes"`
}

// Column is a table's column.
type Column struct {
	Name string `ch:"name"`
	// Type is ClickHouse's name for the type, such as Nullable(Int32).
	Type    string `ch:"type"`
	Comment string `ch:"comment"`
	// DefaultKind is DEFAULT, MATERIALIZED, ALIAS or EPHEMERAL, and Default
	// its expression. Both are empty for a plain column.
	DefaultKind string `ch:"default_kind"`
	Default     string `ch:"default_expression"`
	// Declared is the PostgreSQL type that the column was made with, if Type does not tell it.
	Declared string `ch:"-"`
	// Required says that an INSERT must give the column a value.
	Required bool `ch:"-"`
}

// declaredMark comes before the declared type, at the end of a column's comment.
const declaredMark = "[PostgreSQL type "

// StoredComment returns a column's comment as ClickHouse is to keep it.
func StoredComment(comment, declared string) string {
	if declared == "" {
		return comment
	}
	return comment + declaredMark + declared + "]"
}

// Shown takes apart what we add to a column: the declared type, and the default that enforces NOT NULL.
func (c Column) Shown() Column {
	if strings.Contains(c.Default, cherr.Required) {
		c.DefaultKind, c.Default, c.Required = "", "", true
	}
	if at := strings.LastIndex(c.Comment, declaredMark); at >= 0 && strings.HasSuffix(c.Comment, "]") {
		c.Comment, c.Declared = c.Comment[:at], c.Comment[at+len(declaredMark):len(c.Comment)-1]
	}
	return c
}

// InStar reports whether SELECT * includes the column.
func (c Column) InStar() bool { return c.DefaultKind == "" || c.DefaultKind == "DEFAULT" }

// Function is a function made by CREATE FUNCTION.
type Function struct {
	Name string `ch:"name"`
	// Definition is its CREATE statement.
	Definition string `ch:"create_query"`
}
