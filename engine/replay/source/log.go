package source

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// overlap is how far before the newest row each read of a followed log starts. A server
// can write a row a moment later than its timestamp says.
const overlap = 2 * time.Second

const temporaryDatabase = "_temporary_and_external_tables"

// logRow is a row of logQuery.
type logRow struct {
	Query          string    `ch:"query"`
	Database       string    `ch:"current_database"`
	SettingNames   []string  `ch:"setting_names"`
	SettingValues  []string  `ch:"setting_values"`
	Start          time.Time `ch:"query_start_time_microseconds"`
	End            time.Time `ch:"event_time_microseconds"`
	User           string    `ch:"user"`
	Client         string    `ch:"client_name"`
	Code           int32     `ch:"exception_code"`
	TemporaryTable bool      `ch:"temporary_table"`
	Identity       uint64    `ch:"identity"`
	Internal       uint8     `ch:"is_internal"`
}

// COLUMNS gives no column on a server that lacks is_internal.
const logQuery = `SELECT query, current_database, query_start_time_microseconds, event_time_microseconds,
    mapKeys(Settings) AS setting_names, mapValues(Settings) AS setting_values,
    user, client_name, exception_code, toBool(has(databases, '` + temporaryDatabase + `')) AS temporary_table,
    cityHash64(query_id, event_time_microseconds) AS identity, COLUMNS('^is_internal$')
FROM system.query_log
WHERE type != 'QueryStart' AND is_initial_query AND NOT endsWith(client_name, 'QueryRunner')
    AND NOT startsWith(query_id, '` + sqlkind.OwnIDPrefix + `')`

// Log reads a server's query log.
type Log struct {
	pool   *chconn.Pool
	filter Filter
	// newest is the time of the latest row read, and seen has the rows within overlap of it.
	newest  time.Time
	seen    map[uint64]time.Time
	pruneAt int
}

// NewLog returns a reader of the queries that filter chooses.
func NewLog(pool *chconn.Pool, filter Filter) *Log {
	return &Log{pool: pool, filter: filter, seen: map[uint64]time.Time{}}
}

// Flush asks the server to write out the rows that it still holds in memory. If
// it will not, the log lacks the last few seconds.
func (l *Log) Flush(ctx context.Context) {
	for _, text := range []string{"SYSTEM FLUSH LOGS query_log", "SYSTEM FLUSH LOGS"} { // Older servers take no name.
		if _, err := l.pool.Exec(ctx, chconn.Query{Text: text}); err == nil {
			return
		}
	}
}

// Read puts the queries on tape that it has not read before. One that started
// before the last read counts as having started then, or a single long query
// would put a followed schedule back. After an error, tape holds what was read,
// and Read may be called again.
func (l *Log) Read(ctx context.Context, tape *Tape) error {
	filter := l.filter
	filter.Sample = 0 // the server has sampled
	selector := newSelector(filter, tape)
	previous, newest := l.newest, l.newest
	// Limits that are meant for the account's other queries must not cut the log short.
	query := chconn.Query{Text: l.query(), Settings: []chconn.Setting{
		{Name: "max_block_size", Value: "2048", Optional: true},
		{Name: "preferred_block_size_bytes", Value: "1000000", Optional: true},
		{Name: "max_result_rows", Value: "0", Optional: true},
		{Name: "max_result_bytes", Value: "0", Optional: true},
	}}
	var r record
	err := chconn.Select(ctx, l.pool, query, func(row logRow) error {
		if row.End.After(newest) {
			newest = row.End
		}
		if !l.isNew(row.Identity, row.End, newest) {
			return nil
		}
		r.fromLog(row)
		if r.Time.Before(previous) && !r.Time.Before(filter.Since) {
			r.Time = previous
		}
		return selector.offer(&r)
	})
	if err != nil {
		return fmt.Errorf("reading the query log of %s: %w", l.pool.Endpoint().Address, err)
	}
	l.newest = newest
	l.forgetBefore(newest)
	return nil
}

// isNew reports whether a row is read for the first time.
func (l *Log) isNew(identity uint64, end, newest time.Time) bool {
	if _, seen := l.seen[identity]; seen {
		return false
	}
	if l.newest.IsZero() && len(l.seen) >= l.pruneAt {
		// The first read may cover days, of which only the end can come again.
		l.forgetBefore(newest)
		l.pruneAt = 2*len(l.seen) + 1024
	}
	l.seen[identity] = end
	return true
}

func (l *Log) forgetBefore(newest time.Time) {
	maps.DeleteFunc(l.seen, func(_ uint64, end time.Time) bool { return newest.Sub(end) > overlap })
}

// query applies on the server the filters that save sending rows. The selector checks each
// row again.
func (l *Log) query() string {
	conditions := []string{logQuery}
	from := l.filter.Since
	if recent := l.newest.Add(-overlap); recent.After(from) {
		from = recent
	}
	if !from.IsZero() {
		conditions = append(conditions,
			fmt.Sprintf("event_date >= toDate(toDateTime(%d)) - 1 AND event_time >= toDateTime(%[1]d)"+
				" AND toUnixTimestamp64Micro(event_time_microseconds) >= %d",
				max(from.Unix(), 2*24*60*60), from.UnixMicro()))
	}
	if !l.filter.Until.IsZero() {
		conditions = append(conditions,
			fmt.Sprintf("toUnixTimestamp64Micro(query_start_time_microseconds) < %d", l.filter.Until.UnixMicro()))
	}
	if len(l.filter.Users) > 0 {
		conditions = append(conditions, "user IN ("+sqllex.QuoteStrings(l.filter.Users)+")")
	}
	if len(l.filter.Databases) > 0 {
		conditions = append(conditions, "current_database IN ("+sqllex.QuoteStrings(l.filter.Databases)+")")
	}
	if l.filter.Sample > 0 {
		conditions = append(conditions, fmt.Sprintf("identity %% 1000000000 < %.0f", l.filter.Sample*1e9))
	}
	return strings.Join(conditions, " AND ")
}

func (r *record) fromLog(row logRow) {
	*r = record{
		Entry: Entry{Query: row.Query, Database: row.Database, Time: row.Start, Settings: r.Settings[:0]},
		user:  row.User, client: row.Client, code: cherr.Code(row.Code), failed: row.Code != 0,
		temporaryTable: row.TemporaryTable, secondary: row.Internal != 0, logged: true,
	}
	for i, name := range row.SettingNames {
		r.Settings = append(r.Settings, chconn.Setting{Name: name, Value: row.SettingValues[i]})
	}
}
