// Package schema knows which databases, tables and columns of the home server
// a user may see.
package schema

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
}

// InStar reports whether SELECT * includes the column.
func (c Column) InStar() bool { return c.DefaultKind == "" || c.DefaultKind == "DEFAULT" }

// Function is a function made by CREATE FUNCTION.
type Function struct {
	Name string `ch:"name"`
	// Definition is its CREATE statement.
	Definition string `ch:"create_query"`
}
