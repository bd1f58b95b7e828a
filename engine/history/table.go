package history

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// version covers the table's columns, and with them the rows that wait on disk.
const version = 1

const (
	tableName    = "query_runner_log"
	tableComment = "clickrunner job history, version %d"
	label        = "LowCardinality(String)"
	defaultTTL   = 30 * 24 * time.Hour
)

// Column is a column of the table.
type Column struct {
	Name, Type, Comment string
	// derived is the expression of a column that the server fills in.
	derived string
}

// Columns lists the table's columns.
func Columns() []Column {
	return []Column{
		{"job_id", "UInt64", "The job, as in system.asynchronous_loader.", ""},
		{"runner", label, "The runner table's name when the row was written.", ""},
		{"runner_database", label, "The runner table's database.", ""},
		{"name", "String", "The job's name, if it has one.", ""},
		{"user", label, "Who inserted or retried the job.", ""},
		{"status", "Enum8('OK' = 1, 'FAILED' = 2, 'CANCELED' = 3, 'DISCARDED' = 4, 'UNKNOWN' = 5)",
			"How the attempt ended. UNKNOWN was sent and never answered.", ""},
		{"query", "String", "The query, with its secrets masked.", ""},
		{"database", label, "The job's default database.", ""},
		{"settings", "Map(" + label + ", String)", "The job's settings, with their secrets masked.", ""},
		{"depends_on", "Array(String)", "The names of the jobs that had to end OK first.", ""},
		{"dependencies", "Array(UInt64)", "The ids of those jobs.", ""},
		{"exception_code", "Int32", "ClickHouse's error code, or 0.", ""},
		{"exception", "String", "Why the attempt did not end OK.", ""},
		{"cluster", label, "The runner's cluster; empty for the home server.", ""},
		{"shard", "UInt32", "The shard, from 1; 0 for the home server, or if none was picked.", ""},
		{"replica", label, "The address of the server that was asked.", ""},
		{"query_id", "String", "The query's id on that server; empty if it was not sent.", ""},
		{"attempt", "UInt32", "The attempt on this shard, from 1.", ""},
		{"is_final", "UInt8", "1 for the job's outcome on this shard, 0 if max_retries led to another attempt.", ""},
		{"retry_of", "UInt64", "For a job queued by SYSTEM RETRY, the id that it first had; otherwise 0.", ""},
		{"original_time", "Nullable(DateTime64(6))", "The event_time that the job was inserted with.", ""},
		{"schedule_time", "DateTime64(6)", "When the job was queued.", ""},
		{"start_time", "Nullable(DateTime64(6))", "When the attempt began; NULL if the job did not run.", ""},
		{"finish_time", "DateTime64(6)", "When it ended.", ""},
		{"lag_ms", "Float64", "How long after it was due the attempt began.", ""},
		{"duration_ms", "Float64", "How long the query took, from sending it to its answer.", ""},
		{"read_rows", "UInt64", "Rows that the query read.", ""},
		{"read_bytes", "UInt64", "Bytes that it read.", ""},
		{"written_rows", "UInt64", "Rows that it wrote.", ""},
		{"written_bytes", "UInt64", "Bytes that it wrote.", ""},
		{"result_rows", "UInt64", "Rows that came back, which they do only to be compared.", ""},
		{"result_bytes", "UInt64", "Bytes that came back.", ""},
		{
			"verdict", label, "With compare_with: same, different, unstable, " +
				"error_new, error_gone, error_changed, error_same or skipped.", "",
		},
		{"verdict_detail", "String", "The reason for the verdict, and a few of the rows that differ.", ""},
		{"baseline_duration_ms", "Float64", "How long the query took on the baseline.", ""},
		{"baseline_read_rows", "UInt64", "Rows that it read on the baseline.", ""},
		{"baseline_read_bytes", "UInt64", "Bytes that it read on the baseline.", ""},
		{"baseline_exception", "String", "The baseline's error.", ""},
		{"is_masked", "UInt8", "1 if query or settings had a secret, so that the job cannot be retried from here.", ""},
		{
			"run_as", label,
			"The home server's user that ran the job; empty for a cluster and for SQL SECURITY NONE.", "",
		},
		{"runner_id", "UInt64", "Identifies the runner table through renames.", ""},
		{"proxy", label, "Identifies the clickrunner that ran the job.", ""},
		{"batch", label, "Identifies the write that brought the row.", "queryID()"},
		{"event_date", "Date", "The date of finish_time.", "toDate(finish_time)"},
		{"event_time", "DateTime", "finish_time, to the second.", "toDateTime(finish_time)"},
	}
}

func insertStatement(table string) string {
	var names []string
	for _, column := range Columns() {
		if column.derived == "" {
			names = append(names, column.Name)
		}
	}
	return "INSERT INTO " + table + " (" + strings.Join(names, ", ") + ") FORMAT RowBinary\n"
}

// createStatement has a deduplication window, for a batch that arrives after it has been sent again.
// Without partitions a batch is one part, and so is stored whole or not at all. The part is
// synced, since our copy of the rows goes once the server has answered.
func createStatement(table string, ttl time.Duration) string {
	var columns []string
	for _, column := range Columns() {
		declaration := column.Name + " " + column.Type
		if column.derived != "" {
			declaration += " DEFAULT " + column.derived
		}
		columns = append(columns, declaration+" COMMENT "+sqllex.QuoteString(column.Comment))
	}
	return fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = MergeTree
ORDER BY (runner_id, job_id) TTL %s
SETTINGS non_replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1
COMMENT '`+tableComment+`'`,
		table, strings.Join(columns, ", "), expiry(ttl), version)
}

// expiry is spelled as the server shows it.
func expiry(ttl time.Duration) string {
	return fmt.Sprintf("event_time + toIntervalSecond(%d)", int64(ttl.Seconds()))
}

// prepare makes the table if it is missing, and refuses one that is not ours to write.
func (w *Writer) prepare(ctx context.Context) error {
	comment, engine, exists := "", "", false
	err := w.pool.Each(ctx, chconn.Query{
		Text: "SELECT comment, engine_full FROM system.tables WHERE database = " +
			sqllex.QuoteString(w.table.Database) +
			" AND name = '" + tableName + "'",
	}, func(block *chblock.Block) error {
		comment, engine, exists = block.Columns[0].String(0), block.Columns[1].String(0), true
		return nil
	})
	if err != nil {
		return err
	}
	if exists {
		if err := w.checkVersion(comment); err != nil {
			return err
		}
		return w.applyTTL(ctx, engine)
	}
	// The database may have been made for an account that cannot make one.
	_, err = w.pool.Exec(ctx, chconn.Query{Text: "CREATE DATABASE IF NOT EXISTS " + sqllex.QuoteName(w.table.Database)})
	if err == nil || cherr.CodeOf(err) == cherr.AccessDenied {
		_, err = w.pool.Exec(ctx, chconn.Query{Text: createStatement(w.table.SQL(), cmp.Or(w.ttl, defaultTTL))})
	}
	return err
}

// applyTTL changes the table's TTL to one that was asked for. It does so once,
// lest two proxies that disagree keep changing it.
func (w *Writer) applyTTL(ctx context.Context, engine string) error {
	if w.ttl != 0 && !w.ttlApplied && !strings.Contains(engine, expiry(w.ttl)) {
		_, err := w.pool.Exec(ctx, chconn.Query{
			Text:     "ALTER TABLE " + w.table.SQL() + " MODIFY TTL " + expiry(w.ttl),
			Settings: []chconn.Setting{{Name: "alter_sync", Value: "0", Optional: true}},
		})
		if err != nil && cherr.CodeOf(err) == 0 {
			return err
		}
		if err != nil { // which must not keep history from being written
			w.log.Warn().Err(err).Msg("cannot change how long job history is kept")
		}
	}
	w.ttlApplied = true
	return nil
}

func (w *Writer) checkVersion(comment string) error {
	var found int
	if _, err := fmt.Sscanf(comment, tableComment, &found); err != nil {
		return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
			"table %s exists, but is not clickrunner's job history", w.table)
	}
	if found > version {
		return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
			"table %s has version %d, from a newer clickrunner: this one writes version %d", w.table, found, version)
	}
	return nil
}
