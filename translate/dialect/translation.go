// Package dialect turns a client's statement into ClickHouse SQL.
//
// A statement in PostgreSQL's dialect is analysed as PostgreSQL does it, and written
// anew so that ClickHouse gives PostgreSQL's answer. In one of ClickHouse's own, only
// the PostgreSQL spellings are edited. evidence.go tells the two apart, and
// difference.go lists what has one value in one and another in the other.
package dialect

import (
	"context"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// Dialect says whose meaning a statement has.
type Dialect uint8

// The dialects. A Translation's is never Auto.
const (
	Auto Dialect = iota
	PostgreSQL
	ClickHouse
)

// Parse returns the dialect that String calls name, or else Auto.
func Parse(name string) Dialect {
	for _, dialect := range [...]Dialect{PostgreSQL, ClickHouse} {
		if dialect.String() == name {
			return dialect
		}
	}
	return Auto
}

func (d Dialect) String() string { return [...]string{"auto", "postgresql", "clickhouse"}[d] }

// Request is one statement to translate.
type Request struct {
	Text  string
	Rules sqllex.Rules
	// Declared has the parameter types that the client gave: maybe too few,
	// and maybe pgtypes.Unspecified.
	Declared    []pgtypes.OID
	Session     Session
	Environment Environment
	// Server is what ClickHouse can do for the user. Nil stands for the newest, with no setting known.
	Server *capability.Server
	// Fresh, if not nil, is asked before a table or a column is found missing,
	// in case Environment is out of date.
	Fresh Environment
	// Values are the parameters' values. A translation made without them only describes the statement.
	Values []pgtypes.Value

	// evidence is set once a part of the statement has shown that all of it is ClickHouse's.
	evidence string
	// hasBytes says that the only evidence is text that is not UTF-8, which a driver has quoted for PostgreSQL.
	hasBytes bool
	// lifted are the aggregates that have been found to belong to an outer query.
	lifted []outerAggregate
	// literals replace the parameters with these numbers.
	literals map[int]pgtypes.Value
	// started is when the first part of the statement was translated.
	started time.Time
}

// Session is what most translations depend on.
type Session struct {
	Dialect  Dialect
	User     string
	Database string
	Zone     *time.Location
	// Settings are those of ClickHouse that the session has set.
	Settings []Setting
	// Rules are those by which the session reads strings now.
	Rules sqllex.Rules
	// MakesJobs says that the statement computes a runner's rows, whose literals are always PostgreSQL's.
	MakesJobs bool
	// Evaluates says that it selects the expressions of VALUES, and asks for their Constants.
	Evaluates bool
	// Dumps says that * stands for the columns that an INSERT takes, as in COPY TO.
	Dumps bool
}

// Environment answers what only some statements ask.
type Environment interface {
	// Context ends when the statement is cancelled, and has the claim that its memory is taken from.
	Context() context.Context
	// Table finds a table by its exact name, or returns nil. An empty
	// database means wherever the session looks for tables.
	Table(database, name string) (*Table, error)
	HasDatabase(name string) (bool, error)
	// Definition returns a table's CREATE statement.
	Definition(table *Table) (string, error)
	// Indexes lists the skipping indexes in a database, or with "" those of the temporary tables.
	Indexes(database string) ([]Index, error)
	// Dependents lists the views that read a table.
	Dependents(table *Table) ([]View, error)
	// Setting returns a run-time parameter, as SHOW does.
	Setting(name string) (value string, known bool)
	// Constant works out an expression, if that needs no server.
	Constant(expression pgtree.Expression, now time.Time) (value pgtypes.Value, done bool)
}

// Table is anything that can be selected from. It must not change.
type Table struct {
	// Database is empty for a temporary table.
	Database string
	Name     string
	Columns  []Column
	// Engine is empty where it is not known.
	Engine string
	// ReadsRemote says that it is a view whose rows may come from other servers.
	ReadsRemote bool
	// FromPostgres says that it has the form which PostgreSQL's CREATE TABLE gives a table.
	FromPostgres bool
}

// Column is a column of a Table.
type Column struct {
	Name string
	// Type is ClickHouse's name for the type.
	Type string
	// Declared is PostgreSQL's name for the type, if Type does not tell it.
	Declared string
	// Hidden columns are left out of an INSERT without a column list, and out of * unless they are Computed.
	Hidden, Computed bool
	Comment          string
}

// Translation is a statement as ClickHouse is to run it. It never changes.
type Translation struct {
	Dialect Dialect
	Text    string
	// Settings must be applied, or the statement must fail.
	Settings []Setting
	// Params are the types of $1, $2 and so on.
	Params []pgtypes.OID
	// Fields are the result columns, or nil if only ClickHouse knows them.
	Fields []pgtypes.Field
	// Constants are the result's one row, if the session Evaluates and ClickHouse need not be asked.
	Constants []pgtypes.Value
	// Count is a query to run first, with the same arguments. It gives the number
	// of rows that Text is about to change, and fails if Text must not run.
	Count string
	// Rows is the number of rows in an INSERT of values.
	Rows int64
	// Insert has the parts of an INSERT ... VALUES whose rows can join those of other statements, or is nil.
	Insert *ValuesInsert
	// Creates is the table or view that a PostgreSQL statement makes, or nil.
	// A ClickHouse statement makes it under the name that the client wrote.
	Creates *CreatedTable
	// Command starts the command tag, where the first words of the statement do not.
	Command string
	// Then are further statements to run after Text.
	Then []string
	// ReadsItself says that Text is a mutation whose subqueries read the table that it changes.
	ReadsItself bool
	// Estimate is set for PostgreSQL's EXPLAIN with costs.
	Estimate *Estimate
	// Costs are the constructs that have a much cheaper spelling.
	Costs []*Cost
	// Evidence says what decided the dialect.
	Evidence string

	// pinned says that the session, or a function that ClickHouse lacks, leaves no doubt of what is meant.
	pinned             bool
	differences        differenceList
	measured           []int
	zoned              []zonedParameter
	onClickHouseTables bool
	// doubt is why a ClickHouse statement must be refused, if it must.
	doubt *sqlstate.Error
	// isFresh says that Text has the time or a random value in it, and is for one use.
	isFresh bool
	// byLiteral says that the evidence may be a literal.
	byLiteral    bool
	placeholders []placeholder
	// hasShortCalendar says that a parameter cannot be a date outside the years 1900 to 2299.
	hasShortCalendar bool
	// selected is a ClickHouse query's select list, if that may have a count.
	selected []selected
	// rowsStart is where Text has the rows of an INSERT ... VALUES.
	rowsStart int
}

// Guessed reports whether the statement was taken for ClickHouse's though the session has not said so.
func (t *Translation) Guessed() bool { return t.Dialect == ClickHouse && !t.pinned }

// CreatedTable is a new table or view, named as ClickHouse will have it.
type CreatedTable struct {
	// Database is empty if the statement names none.
	Database, Name         string
	Temporary, IfNotExists bool
}

// Setting is a ClickHouse setting.
type Setting struct {
	Name  string
	Value string
}
