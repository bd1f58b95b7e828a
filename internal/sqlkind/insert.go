package sqlkind

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// Source is where an INSERT's rows come from.
type Source uint8

// The sources of an INSERT.
const (
	NotInsert  Source = iota
	FromQuery         // INSERT ... SELECT
	FromValues        // VALUES or FORMAT Values, with the rows in the text
	FromFormat        // any other FORMAT, with the data in the text
	FromStream        // the rows are not in the text: the server would wait for them
)

// Insert describes the data of an INSERT.
type Insert struct {
	Source Source
	// Format is the name after FORMAT, if there is one.
	Format string
	// DataStart is the offset just after VALUES or the format's name.
	DataStart int
}

// InspectInsert reads text only as far as its data, which need not be SQL.
func InspectInsert(text string, rules sqllex.Rules) Insert {
	scanner := sqllex.NewScanner(text, rules)
	if verb(&scanner) != "INSERT" {
		return Insert{}
	}
	previous := scanner.Next()
	for {
		token := scanner.Next()
		// The target may be called values, format or select.
		isName := previous.IsAny("INTO", "TABLE", "FUNCTION", ".", "=")
		switch {
		case token.Kind == sqllex.EOF, token.Is(";"), token.Is("FROM") && scanner.Peek().Is("INFILE"):
			return Insert{Source: FromStream}
		case isName:
		case token.Is("VALUES"):
			return inlineData(text, "", token, scanner)
		case token.Is("FORMAT"):
			name := scanner.Next()
			return inlineData(text, name.Value(), name, scanner)
		case token.IsAny("SELECT", "WITH", "FROM", "EXPLAIN", "DEFAULT"), token.Is("(") && opensQuery(scanner):
			return Insert{Source: querySource(text, rules)}
		}
		previous = scanner.Close(token)
	}
}

func opensQuery(scanner sqllex.Scanner) bool {
	first := scanner.Next()
	return first.Is("(") || first.IsAny("SELECT", "WITH") && !scanner.Peek().IsAny(",", ")")
}

// querySource finds input(), which reads a stream whatever the text holds.
func querySource(text string, rules sqllex.Rules) Source {
	for table := range scan.Tables(text, rules) {
		if table.Role == scan.Function && table.FoldedTable == "input" {
			return FromStream
		}
	}
	return FromQuery
}

func inlineData(text, format string, last sqllex.Token, scanner sqllex.Scanner) Insert {
	insert := Insert{Source: FromFormat, Format: format, DataStart: last.End()}
	if format == "" || strings.EqualFold(format, "Values") {
		insert.Source = FromValues
		if next := scanner.Next(); next.Kind == sqllex.EOF || next.Is(";") {
			insert.Source = FromStream
		}
	} else if strings.Trim(text[last.End():], " \t\r\n;") == "" {
		insert.Source = FromStream
	}
	return insert
}

// CountValues counts the rows in the data of an INSERT from values. Trailing
// says that more than semicolons follows the first semicolon, which ClickHouse
// would ignore without a word.
func CountValues(data string, rules sqllex.Rules) (rows int64, trailing bool) {
	scanner := sqllex.NewScanner(data, rules)
	ended := false
	for token := scanner.NextOuter(); token.Kind != sqllex.EOF; token = scanner.NextOuter() {
		switch {
		case token.Is(";"):
			ended = true
		case ended:
			return rows, true
		case token.Is("("):
			rows++
		}
	}
	return rows, false
}
