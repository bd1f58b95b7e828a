package source

import (
	"errors"
	"hash/maphash"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
)

// maxRemembered bounds the rows in which a query that appears twice is looked for.
const maxRemembered = 200_000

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

func (row exported) blank() bool {
	for column := range row {
		if row.first(column) != "" {
			return false
		}
	}
	return true
}

// exportReader turns the rows of an export into records.
type exportReader struct {
	into *selector
	// columns has those that any row had.
	columns      map[string]bool
	rows, starts int
	time         time.Time
	// zone is that of the times that name none, or nil if it is not known.
	zone *time.Location
	// seen has the runs of queries so far, if no type tells a start from an end.
	seen map[uint64]bool
	seed maphash.Seed
}

func newExportReader(into *selector) *exportReader {
	return &exportReader{
		into: into, columns: map[string]bool{}, zone: into.Zone, seen: map[uint64]bool{}, seed: maphash.MakeSeed(),
	}
}

func (e *exportReader) add(row exported) error {
	for column := range row {
		if len(e.columns) < 1000 {
			e.columns[column] = true
		}
	}
	switch query := row.first("query"); {
	case query == "String": // the second line of the ...WithNamesAndTypes formats
		return e.learnZone(row)
	case strings.EqualFold(query, "query"): // the header of an export that was appended
		return nil
	case query == "":
		if !row.blank() || len(row) == 1 && row["query"] == `\N` {
			e.into.tape.Skipped[NoQuery]++
		}
		return nil
	case strings.HasPrefix(row.first("query_id"), sqlkind.OwnIDPrefix):
		return nil
	}
	r, err := row.record()
	if err == nil {
		r.Time, err = e.timeOf(row)
	}
	if err == nil && e.rows == 0 {
		err = e.into.requires(!r.Time.IsZero(), row.has("user") || row.has("initial_user"),
			row.has("current_database") || row.has("database"))
	}
	if err == nil && !r.secondary && row.first("type") == "" && e.repeats(row) {
		err = errors.New("this run of a query is here twice, as when the log has a row for its start and one " +
			"for its end: export the column type too, or only WHERE type != 'QueryStart'")
	}
	if err != nil {
		return err
	}
	e.rows++
	if r.started {
		e.starts++
	}
	return e.into.offer(r)
}

var exceptionCode = regexp.MustCompile(`^Code: (\d+)`)

// record reads all of a row but its time. Each fact has several columns that can tell it.
func (row exported) record() (*record, error) {
	kind := strings.TrimSuffix(strings.ToLower(row.first("type")), ".0") // A spreadsheet may have made 2 into 2.0.
	code, _ := strconv.ParseFloat(row.first("exception_code"), 64)
	if match := exceptionCode.FindStringSubmatch(row.first("exception")); code == 0 && match != nil {
		code, _ = strconv.ParseFloat(match[1], 64)
	}
	id, initial := row.first("query_id"), row.first("initial_query_id")
	r := &record{
		Entry: Entry{Query: row["query"], Database: row.first("current_database", "database")},
		user:  row.first("user", "initial_user"), client: row.first("client_name"),
		started: kind == "querystart" || kind == "1",
		failed: code != 0 || row.first("exception") != "" ||
			strings.HasPrefix(kind, "exception") || kind == "3" || kind == "4",
		code: cherr.Code(code),
		secondary: isFlag(row.first("is_initial_query"), false) || isFlag(row.first("is_internal"), true) ||
			!row.has("is_initial_query") &&
				(id != "" && initial != "" && id != initial || isFlag(row.first("distributed_depth"), true)),
		temporaryTable: strings.Contains(row["databases"]+row["tables"], temporaryDatabase),
		logged:         true,
	}
	var err error
	r.Settings, err = row.settings()
	return r, err
}

// repeats reports whether an earlier row was about the same run of the same query.
func (e *exportReader) repeats(row exported) bool {
	id, start := row.first("query_id"), row.first("query_start_time_microseconds")
	if id == "" && start == "" {
		return false
	}
	run := maphash.Comparable(e.seed, [...]string{id, start, row.first("query_start_time"), row["query"]})
	repeated := e.seen[run]
	if len(e.seen) < maxRemembered {
		e.seen[run] = true
	}
	return repeated
}

// finish says what the export's missing columns leave in doubt.
func (e *exportReader) finish() error {
	if e.rows > 0 && e.starts == e.rows {
		return errors.New("every row is of type QueryStart, which does not say how its query ended: " +
			"export the rows WHERE type != 'QueryStart'")
	}
	for _, need := range []struct{ columns, doubt string }{
		{
			"type query_id query_start_time_microseconds",
			"any query with a row for its start and one for its end is sent twice",
		},
		{"is_initial_query initial_query_id distributed_depth", "the parts of distributed queries are sent as queries"},
		{"exception_code type exception", "queries that failed originally are sent too"},
		{"current_database database", "every query runs in the database of the DSN"},
		{"settings settings.names", "queries run without their settings"},
		{"client_name", "runner jobs and earlier replays are sent too"},
		{"databases tables", "queries on temporary tables are sent, and fail"},
	} {
		columns := strings.Fields(need.columns)
		if !slices.ContainsFunc(columns, func(name string) bool { return e.columns[name] }) {
			e.into.tape.Notes = append(e.into.tape.Notes, "The export has no column "+columns[0]+", so "+need.doubt)
		}
	}
	return nil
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
