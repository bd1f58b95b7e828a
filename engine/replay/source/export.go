package source

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// exported is a row of an exported log: its values as text, by column.
type exported map[string]string

// columnKey is a column's name, however it was capitalised or spaced.
func columnKey(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "_"), "-", "_")
}

// first returns the first value that is not blank among columns.
func (row exported) first(columns ...string) string {
	for _, column := range columns {
		if value := strings.TrimSpace(row[column]); value != "" && value != `\N` {
			return value
		}
	}
	return ""
}

func (row exported) has(column string) bool {
	_, found := row[column]
	return found
}

// exportReader turns the rows of an export into records.
type exportReader struct {
	into *selector
	rows int
	time time.Time
}

func (e *exportReader) add(row exported) error {
	if !row.has("query") {
		return errors.New("there is no field named query: export the log as JSONEachRow")
	}
	if row.first("query") == "" || strings.HasPrefix(row.first("query_id"), sqlkind.OwnIDPrefix) {
		return nil
	}
	kind := strings.ToLower(row.first("type"))
	code, _ := strconv.ParseFloat(row.first("exception_code"), 64) // A spreadsheet may have made it 60.0.
	r := record{
		Entry: Entry{Query: row["query"], Database: row.first("current_database", "database")},
		user:  row.first("user"), client: row.first("client_name"),
		started:        kind == "querystart",
		failed:         code != 0 || strings.HasPrefix(kind, "exception"),
		code:           cherr.Code(code),
		secondary:      isFlag(row.first("is_initial_query"), false) || isFlag(row.first("is_internal"), true),
		temporaryTable: strings.Contains(row["databases"]+row["tables"], temporaryDatabase),
		logged:         true,
	}
	var err error
	if r.Settings, err = parseSettings(row.first("settings")); err != nil {
		return err
	}
	if r.Time, err = e.timeOf(row); err != nil {
		return err
	}
	e.rows++
	if e.rows == 1 {
		if err := e.into.requires(!r.Time.IsZero(), row.has("user"),
			row.has("current_database") || row.has("database")); err != nil {
			return err
		}
	}
	return e.into.offer(&r)
}

// timeOf gives a row without a time that of the row before it.
func (e *exportReader) timeOf(row exported) (time.Time, error) {
	text := row.first("query_start_time_microseconds", "event_time_microseconds", "query_start_time", "event_time")
	if text == "" {
		return e.time, nil
	}
	if e.rows > 0 && e.time.IsZero() {
		return e.time, errors.New("this row has a time, but those before it have none")
	}
	var err error
	e.time, err = ParseTime(text)
	return e.time, err
}

// requires refuses a filter on something that the file does not say.
func (f *Filter) requires(times, users, databases bool) error {
	switch {
	case !times && (!f.Since.IsZero() || !f.Until.IsZero()):
		return errors.New("the file has no event_time to choose queries by")
	case !users && len(f.Users) > 0:
		return errors.New("the file has no user to choose queries by")
	case !databases && len(f.Databases) > 0:
		return errors.New("the file has no current_database to choose queries by")
	}
	return nil
}

func isFlag(text string, want bool) bool {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return (number != 0) == want
	}
	value, err := strconv.ParseBool(text)
	return err == nil && value == want
}

// parseSettings reads a map as ClickHouse prints it: {'name':'value'}.
func parseSettings(text string) ([]chconn.Setting, error) {
	scanner := sqllex.NewScanner(cmp.Or(text, "{}"), sqllex.ClickHouse)
	if scanner.Next().Is("{") {
		if settings, end := scanPairs(&scanner, ":"); end.Is("}") && scanner.Next().Kind == sqllex.EOF {
			return settings, nil
		}
	}
	return nil, errors.New("the settings are not a map such as {'max_threads':'4'}")
}

// scanPairs reads names and values with commas between the pairs, and returns
// the first token that does not fit.
func scanPairs(scanner *sqllex.Scanner, separator string) ([]chconn.Setting, sqllex.Token) {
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
		if !value.IsName() && value.Kind != sqllex.String && value.Kind != sqllex.Number {
			return nil, name
		}
		settings = append(settings, chconn.Setting{Name: name.Value(), Value: sign + value.Value()})
		if next := scanner.Next(); !next.Is(",") {
			return settings, next
		}
	}
}

// ParseTime reads a time whose day and month cannot be confused, or a Unix time in seconds,
// milliseconds or microseconds. Without a zone it is in UTC.
func ParseTime(text string) (time.Time, error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil && number >= 1e8 && number < 1e17 {
		for number < 1e14 {
			number *= 1000
		}
		return time.UnixMicro(int64(number)).UTC(), nil
	}
	for _, date := range []string{"2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006"} {
		for _, clock := range []string{" 15:04:05", "T15:04:05", " 15:04", "T15:04", " 3:04:05 PM", " 3:04 PM", ""} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
				if parsed, err := time.Parse(date+clock+zone, text); err == nil {
					return parsed, nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("cannot read the time %q: write the year first, as in 2026-01-31 14:05:00", text)
}
