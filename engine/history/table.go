package history

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	tableName    = "query_runner_log"
	tableComment = "clickrunner job history, version %d"
	// tableVersion is raised only by a change that older proxies cannot write to. A new
	// column is not one: it has a default, so that old and new proxies share the table.
	tableVersion = 1
	defaultTTL   = 30 * 24 * time.Hour
)

// insertStatement is followed by rows of a version. It names their columns, so the
// server skips those that the table lacks, and derives those that the rows lack.
func (w *Writer) insertStatement(version int) string {
	written, lacking := columnsOf(version), w.Lacking()
	names := binary.AppendUvarint(nil, uint64(len(written)))
	var types []byte
	var stored []string
	for _, column := range written {
		names, types = putString(names, column.Name), putString(types, column.Type)
		if !slices.Contains(lacking, column.Name) {
			stored = append(stored, column.Name)
		}
	}
	return fmt.Sprintf("INSERT INTO %s (%s) FORMAT RowBinaryWithNamesAndTypes\n%s%s",
		w.table.SQL(), strings.Join(stored, ", "), names, types)
}

func (c Column) declaration() string {
	declaration := c.Name + " " + c.Type
	if c.derived != "" {
		declaration += " DEFAULT " + c.derived
	}
	return declaration + " COMMENT " + sqllex.QuoteString(c.Comment)
}

// The engines of the table. Each deduplicates, for a batch that arrives after it has been sent again.
const (
	// plainEngine syncs its parts, since our copy of the rows goes once the server has answered.
	plainEngine   = "MergeTree"
	plainSettings = "SETTINGS non_replicated_deduplication_window = 10000, " +
		"fsync_after_insert = 1, fsync_part_directory = 1"
	// replicatedEngine leaves its path to the server. ClickHouse Cloud makes it a SharedMergeTree.
	replicatedEngine = "ReplicatedMergeTree"
)

// createStatement has no partitions, so that a batch is one part, and is stored whole or not at all.
func createStatement(table, engine string, ttl time.Duration) string {
	var declarations []string
	for _, column := range columns {
		declarations = append(declarations, column.declaration())
	}
	settings := ""
	if engine == plainEngine {
		settings = plainSettings
	}
	return fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = %s
ORDER BY (runner_id, job_id) TTL %s %s
COMMENT '`+tableComment+`'`,
		table, strings.Join(declarations, ", "), engine, expiry(ttl), settings, tableVersion)
}

// expiry is spelled as the server shows it.
func expiry(ttl time.Duration) string {
	return fmt.Sprintf("event_time + toIntervalSecond(%d)", int64(ttl.Seconds()))
}

// storedTable is the table as the server has it.
type storedTable struct {
	Comment string   `ch:"comment"`
	Engine  string   `ch:"engine_full"`
	Columns []string `ch:"columns"`
}

// prepare makes the table or brings it up to date, and refuses one that is not ours to write.
func (w *Writer) prepare(ctx context.Context) error {
	conn, err := w.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	var found *storedTable
	err = chconn.SelectOn(ctx, conn, chconn.Lookup(fmt.Sprintf(`
		SELECT comment, engine_full,
			(SELECT groupArray(name) FROM system.columns WHERE database = %[1]s AND table = %[2]s) AS columns
		FROM system.tables WHERE database = %[1]s AND name = %[2]s`,
		sqllex.QuoteString(w.table.Database), sqllex.QuoteString(w.table.Table))),
		func(table storedTable) error {
			found = &table
			return w.checkVersion(table.Comment)
		})
	switch {
	case err != nil:
	case found == nil:
		err = w.create(ctx, conn)
	default:
		err = errors.Join(w.addColumns(ctx, conn, found.Columns), w.applyTTL(ctx, conn, found.Engine))
	}
	if err != nil {
		return err
	}
	return w.settle(ctx, conn)
}

// create makes a table that the home's nodes share, if their database or their default engine is made for that.
func (w *Writer) create(ctx context.Context, conn *chconn.Conn) error {
	w.lacking.Store(nil)
	if err := conn.RequireNeutral(); err != nil {
		return err
	}
	// The database may have been made for an account that cannot make one.
	_, err := conn.Exec(ctx, chconn.Lookup("CREATE DATABASE IF NOT EXISTS "+sqllex.QuoteName(w.table.Database)))
	if err != nil && cherr.CodeOf(err) != cherr.AccessDenied {
		return err
	}
	databases, err := chwrite.Ask(ctx, conn,
		"SELECT engine FROM system.databases WHERE name = %s", sqllex.QuoteString(w.table.Database))
	if err != nil {
		return err
	}
	createWith := func(engine string) error {
		_, err := conn.Exec(ctx, chconn.Lookup(createStatement(w.table.SQL(), engine, cmp.Or(w.ttl, defaultTTL))))
		return err
	}
	if len(databases) > 0 && isForSeveralNodes(databases[0][0]) ||
		isForSeveralNodes(conn.Settings()["default_table_engine"].Value) {
		if err := createWith(replicatedEngine); !lacksReplication(cherr.CodeOf(err)) {
			return err
		}
	}
	return createWith(plainEngine)
}

func isForSeveralNodes(engine string) bool {
	return strings.HasPrefix(engine, "Replicated") || strings.HasPrefix(engine, "Shared")
}

// lacksReplication reports whether an error of CREATE TABLE says that the server is not set up for a replicated one,
// as with a default path that only ON CLUSTER can fill in, or that the account may not use that engine.
func lacksReplication(code cherr.Code) bool {
	const noElementsInConfig, noZooKeeper = 139, 225
	return code == cherr.BadArguments || code == cherr.AccessDenied || code == noElementsInConfig || code == noZooKeeper
}

// addColumns migrates a table that an older release made. An account that may
// not do so goes on without the new columns.
func (w *Writer) addColumns(ctx context.Context, conn *chconn.Conn, present []string) error {
	var lacking, additions []string
	for _, column := range columns {
		if !slices.Contains(present, column.Name) {
			lacking = append(lacking, column.Name)
			additions = append(additions, "ADD COLUMN IF NOT EXISTS "+column.declaration())
		}
	}
	var err error
	if len(lacking) > 0 {
		_, err = conn.Exec(ctx, chconn.Query{
			IsLookup: true,
			Text:     "ALTER TABLE " + w.table.SQL() + " " + strings.Join(additions, ", "),
		})
	}
	if err == nil {
		w.lacking.Store(nil)
	}
	if cherr.CodeOf(err) != cherr.AccessDenied {
		return err
	}
	if w.lacking.Swap(&lacking) == nil {
		w.log.Warn().Err(err).Strs("columns", lacking).Msg("cannot add new columns to job history")
	}
	return nil
}

// Lacking names the columns that the service account was not allowed to add to the table.
func (w *Writer) Lacking() []string {
	if lacking := w.lacking.Load(); lacking != nil {
		return *lacking
	}
	return nil
}

// Source is what to select history from, after a Flush: the table, with the columns that
// it lacks derived. filter is empty, or a clause that follows the table.
func (w *Writer) Source(filter string) string {
	list, lacking := "*", w.Lacking()
	if lacking == nil && filter == "" {
		return w.table.SQL()
	}
	for _, column := range columns {
		if slices.Contains(lacking, column.Name) {
			list += fmt.Sprintf(", CAST(%s AS %s) AS %s", column.derived, column.Type, column.Name)
		}
	}
	return "(SELECT " + list + " FROM " + w.table.SQL() + " " + filter + ")"
}

// applyTTL changes the table's TTL to one that was asked for. It does so once,
// lest two proxies that disagree keep changing it.
func (w *Writer) applyTTL(ctx context.Context, conn *chconn.Conn, engine string) error {
	if w.ttl != 0 && !w.ttlApplied && !strings.Contains(engine, expiry(w.ttl)) {
		_, err := conn.Exec(ctx, chconn.Query{
			IsLookup: true,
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
	if found > tableVersion {
		return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
			"table %s has version %d, from a newer clickrunner: this one writes version %d",
			w.table, found, tableVersion)
	}
	return nil
}
