package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// overlap is how far before the newest row each read of a followed log starts. A server
// can write a row a moment later than its timestamp says.
const overlap = 2 * time.Second

const temporaryDatabase = "_temporary_and_external_tables"

// logRow is a row of a log's query. Its times are in Unix microseconds.
type logRow struct {
	Query          string   `ch:"text"`
	Database       string   `ch:"in_database"`
	SettingNames   []string `ch:"setting_names"`
	SettingValues  []string `ch:"setting_values"`
	Start          int64    `ch:"started"`
	End            int64    `ch:"ended"`
	User           string   `ch:"by_user"`
	Client         string   `ch:"by_client"`
	Code           int32    `ch:"code"`
	TemporaryTable uint8    `ch:"temporary_table"`
	Identity       uint64   `ch:"identity"`
	Server         uint32   `ch:"server"`
}

// Log reads the query log of a server, or those of a cluster through one of its servers.
type Log struct {
	pool    *chconn.Pool
	cluster string
	filter  Filter
	// tables are found by the first read. Later ones need only the first of them.
	tables []logTable
	// newest has each server's latest row that was read, and seen the rows within overlap of it.
	newest  map[uint32]int64
	seen    map[uint64]logged
	pruneAt int
}

// logged is where and when a row was written.
type logged struct {
	server uint32
	end    int64
}

// NewLog returns a reader of the queries that filter chooses. cluster is "" for one server.
func NewLog(pool *chconn.Pool, cluster string, filter Filter) *Log {
	return &Log{pool: pool, cluster: cluster, filter: filter, newest: map[uint32]int64{}, seen: map[uint64]logged{}}
}

// Flush asks the servers to write out the rows that they still hold in memory, and reports
// whether all did. If not, a log lacks the last few seconds.
func (l *Log) Flush(ctx context.Context) bool {
	conn, err := l.pool.Get(ctx, "", chconn.Internal)
	if err != nil {
		return false
	}
	defer conn.Release()
	flush := func(where string) bool { return chwrite.FlushQueryLog(ctx, conn, where) == nil }
	return flush("") && (l.cluster == "" || flush(" ON CLUSTER "+sqllex.QuoteString(l.cluster)))
}

// Read puts the queries on tape that it has not read before. One that started
// before the last read counts as having started then, or a single long query
// would put a followed schedule back. After an error, tape holds what was read,
// and Read may be called again.
func (l *Log) Read(ctx context.Context, tape *Tape) (err error) {
	if l.tables == nil {
		l.tables, err = l.findTables(ctx)
	}
	newest := maps.Clone(l.newest)
	for i := 0; i < len(l.tables) && err == nil; i++ {
		err = l.readTable(ctx, l.tables[i], tape, newest)
	}
	if err != nil {
		return fmt.Errorf("reading the query log of %s: %w", l.pool.Endpoint().Address, err)
	}
	l.newest, l.tables = newest, l.tables[:1]
	l.forgetBefore(newest)
	return nil
}

func (l *Log) readTable(ctx context.Context, table logTable, tape *Tape, newest map[uint32]int64) error {
	filter := l.filter
	filter.Sample = 0 // the server has sampled
	selector := newSelector(filter, tape)
	var r record
	return chconn.Select(ctx, l.pool, readAll(l.query(table)), func(row logRow) error {
		newest[row.Server] = max(newest[row.Server], row.End)
		if !l.isNew(row, newest) {
			return nil
		}
		r.fromLog(row)
		if previous := l.newest[row.Server]; row.Start < previous && !r.Time.Before(filter.Since) {
			r.Time = time.UnixMicro(previous)
		}
		return selector.offer(&r)
	})
}

// readAll asks for small blocks, since a query's text can be long.
func readAll(text string) chconn.Query {
	return chconn.Query{Text: text, Settings: []chconn.Setting{
		{Name: "max_block_size", Value: "2048", Optional: true},
		{Name: "preferred_block_size_bytes", Value: "1000000", Optional: true},
	}}
}

// isNew reports whether a row is read for the first time.
func (l *Log) isNew(row logRow, newest map[uint32]int64) bool {
	if _, seen := l.seen[row.Identity]; seen {
		return false
	}
	if len(l.newest) == 0 && len(l.seen) >= l.pruneAt {
		// The first read may cover days, of which only the end can come again.
		l.forgetBefore(newest)
		l.pruneAt = 2*len(l.seen) + 1024
	}
	l.seen[row.Identity] = logged{row.Server, row.End}
	return true
}

func (l *Log) forgetBefore(newest map[uint32]int64) {
	maps.DeleteFunc(l.seen, func(_ uint64, row logged) bool {
		return newest[row.server]-row.end > overlap.Microseconds()
	})
}

// query applies on the server the filters that save sending rows. The selector checks each
// row again.
func (l *Log) query(table logTable) string {
	conditions := []string{table.selectRows(), "NOT startsWith(query_id, '" + sqlkind.OwnIDPrefix + "')"}
	if since := l.filter.Since; !since.IsZero() {
		conditions = append(conditions, endedSince(since.UnixMicro()))
	}
	// Each server writes its log at its own times, so each has a place of its own.
	for _, server := range slices.Sorted(maps.Keys(l.newest)) {
		recent := endedSince(l.newest[server] - overlap.Microseconds())
		if l.cluster != "" {
			recent = fmt.Sprintf("(server != %d OR %s)", server, recent)
		}
		conditions = append(conditions, recent)
	}
	if !l.filter.Until.IsZero() {
		conditions = append(conditions, fmt.Sprintf("started < %d", l.filter.Until.UnixMicro()))
	}
	if len(l.filter.Users) > 0 {
		conditions = append(conditions, "user IN ("+sqllex.QuoteStrings(l.filter.Users)+")")
	}
	if len(l.filter.Databases) > 0 {
		conditions = append(conditions, "in_database IN ("+sqllex.QuoteStrings(l.filter.Databases)+")")
	}
	if l.filter.Sample > 0 {
		conditions = append(conditions, fmt.Sprintf("identity %% 1000000000 < %.0f", l.filter.Sample*1e9))
	}
	return strings.Join(conditions, " AND ")
}

func endedSince(micros int64) string {
	return fmt.Sprintf("event_date >= toDate(toDateTime(%d)) - 1 AND event_time >= toDateTime(%[1]d) AND ended >= %d",
		max(micros/1e6, 2*24*60*60), micros)
}

func (r *record) fromLog(row logRow) {
	*r = record{
		Entry: Entry{
			Query: row.Query, Database: row.Database, Time: time.UnixMicro(row.Start), Settings: r.Settings[:0],
		},
		user: row.User, client: row.Client, code: cherr.Code(row.Code), failed: row.Code != 0,
		temporaryTable: row.TemporaryTable != 0, logged: true,
	}
	for i, name := range row.SettingNames {
		r.Settings = append(r.Settings, chconn.Setting{Name: name, Value: row.SettingValues[i]})
	}
}
