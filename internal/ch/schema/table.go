// Package schema knows which databases, tables and columns of the home server
// a user may see.
package schema

// Database is a ClickHouse database.
type Database struct {
	Name    string
	Comment string
}

// Name is a table's full name.
type Name struct{ Database, Table string }

// Table is a table, view or dictionary, without its columns.
type Table struct {
	Name
	Engine  string
	Comment string
	// SortingKey is the ORDER BY of a MergeTree table, as ClickHouse writes it.
	SortingKey string
}

// Size is how much a table holds.
type Size struct {
	// Rows is -1 when the engine does not know it.
	Rows  int64
	Bytes int64
}

// Column is a table's column.
type Column struct {
	Name string
	// Type is ClickHouse's name for the type, such as Nullable(Int32).
	Type    string
	Comment string
	// DefaultKind is DEFAULT, MATERIALIZED, ALIAS or EPHEMERAL, and Default
	// its expression. Both are empty for a plain column.
	DefaultKind string
	Default     string
}

// InStar reports whether SELECT * includes the column.
func (c Column) InStar() bool { return c.DefaultKind == "" || c.DefaultKind == "DEFAULT" }

// Function is a function made by CREATE FUNCTION.
type Function struct {
	Name string
	// Definition is its CREATE statement.
	Definition string
}
