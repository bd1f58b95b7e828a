package source

import (
	"cmp"
	"errors"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// settings reads the map of today's servers, or the two arrays of those before 21.8.
func (row exported) settings() ([]chconn.Setting, error) {
	if row.first("settings") != "" || !row.has("settings.names") && !row.has("settings.values") {
		return parseSettings(row.first("settings"))
	}
	names, okNames := parseArray(row.first("settings.names"))
	values, okValues := parseArray(row.first("settings.values"))
	if !okNames || !okValues || len(names) != len(values) {
		return nil, errors.New("the columns Settings.Names and Settings.Values are not two arrays of one length")
	}
	var settings []chconn.Setting
	for i, name := range names {
		settings = append(settings, chconn.Setting{Name: name, Value: values[i]})
	}
	return settings, nil
}

func parseArray(text string) (values []string, ok bool) {
	scanner := sqllex.NewScanner(cmp.Or(text, "[]"), sqllex.ClickHouse)
	if !scanner.Next().Is("[") {
		return nil, false
	}
	token := scanner.Next()
	for ; isValue(token) || token.Is(","); token = scanner.Next() {
		if isValue(token) {
			values = append(values, token.Value())
		}
	}
	return values, token.Is("]")
}

func isValue(token sqllex.Token) bool {
	return token.IsName() || token.Kind == sqllex.String || token.Kind == sqllex.Number
}

// parseSettings reads a map as ClickHouse prints it: {'name':'value'}.
func parseSettings(text string) ([]chconn.Setting, error) {
	text = cmp.Or(text, "{}")
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	if scanner.Next().Is("{") {
		if settings, end := scanPairs(text, &scanner, ":"); end.Is("}") && scanner.Next().Kind == sqllex.EOF {
			return settings, nil
		}
	}
	return nil, errors.New("the settings are not a map such as {'max_threads':'4'}")
}

// scanPairs reads names and values with commas between the pairs, and returns
// the first token that does not fit.
func scanPairs(text string, scanner *sqllex.Scanner, separator string) ([]chconn.Setting, sqllex.Token) {
	var settings []chconn.Setting
	for {
		name := scanner.Next()
		if !name.IsName() && name.Kind != sqllex.String {
			return settings, name
		}
		if !scanner.Next().Is(separator) {
			return nil, name
		}
		sign, value := "", scanner.Next()
		if value.Is("-") {
			sign, value = "-", scanner.Next()
		}
		switch {
		case value.Nesting() > 0:
			settings = append(settings, chconn.Setting{
				Name: name.Value(), Value: text[value.Start:scanner.Close(value).End()],
			})
		case isValue(value):
			settings = append(settings, chconn.Setting{Name: name.Value(), Value: sign + value.Value()})
		default:
			return nil, name
		}
		if next := scanner.Next(); !next.Is(",") {
			return settings, next
		}
	}
}
