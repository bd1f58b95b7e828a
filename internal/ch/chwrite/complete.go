package chwrite

import (
	"context"
	"fmt"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// foregroundInsert has two names, of which servers before 23.10 know only the second.
var foregroundInsert = []string{"distributed_foreground_insert", "insert_distributed_sync"}

// AppendWaits appends the settings that make the server answer a statement only
// once its effect is there. The statement's own settings must follow, so that they win.
func AppendWaits(settings []chconn.Setting, conn *chconn.Conn, text string) []chconn.Setting {
	set := func(name, value string) {
		settings = append(settings, chconn.Setting{Name: name, Value: value, Optional: true})
	}
	verb := verbOf(text)
	if verb == "SELECT" {
		return settings
	}
	set(foregroundName(conn), "1")
	set("wait_for_async_insert", "1")
	if !conn.Allows("wait_for_async_insert") {
		set("async_insert", "0")
	}
	if verb == "INSERT" {
		return settings
	}
	// 2 waits for every replica, since the next job may go to any of them.
	set("mutations_sync", "2")
	set(alterSyncName(conn), "2")
	set("lightweight_deletes_sync", "2")
	// The other modes of ON CLUSTER report a host's failure as a row, or not at all.
	set("distributed_ddl_output_mode", "throw")
	if MayMutate(text) {
		set("distributed_ddl_task_timeout", "-1")
	} else {
		set("distributed_ddl_task_timeout", "600")
	}
	return settings
}

func foregroundName(conn *chconn.Conn) string {
	if conn.Knows(foregroundInsert[0]) {
		return foregroundInsert[0]
	}
	return foregroundInsert[1]
}

// alterSyncName falls back on the older name, for a server that lists no aliases among its settings.
func alterSyncName(conn *chconn.Conn) string {
	if conn.Knows("alter_sync") {
		return "alter_sync"
	}
	return "replication_alter_partitions_sync"
}

// Complete waits for the effect of a statement that has been answered, where the
// user's profile did not let AppendWaits have the server do so.
func Complete(ctx context.Context, conn *chconn.Conn, q chconn.Query, sent time.Time) error {
	if !conn.Allows(foregroundName(conn)) && verbOf(q.Text) == "INSERT" && !States(q, foregroundInsert...) {
		return flushDistributed(ctx, conn, q.Text)
	}
	if conn.Allows("mutations_sync") && conn.Allows(alterSyncName(conn)) || !MayMutate(q.Text) ||
		States(q, "mutations_sync", "alter_sync", "lightweight_deletes_sync") {
		return nil
	}
	for {
		found, _, err := findMutation(ctx, conn, q.Text, sent)
		if found == nil {
			return err
		}
		if err := found.failed(); err != nil {
			return err
		}
		// The server sleeps, so that interrupting the connection ends the wait.
		if _, err := conn.Exec(ctx, aside("SELECT sleep(0.1)")); err != nil {
			return err
		}
	}
}

func flushDistributed(ctx context.Context, conn *chconn.Conn, text string) error {
	target, found := Target(text)
	if !found {
		return nil
	}
	rows, err := Ask(ctx, conn,
		"SELECT name FROM system.tables WHERE database = %s AND name = %s AND engine = 'Distributed'",
		DatabaseOf(target), sqllex.QuoteString(target.Table))
	if len(rows) > 0 {
		_, err = conn.Exec(ctx, chconn.Lookup("SYSTEM FLUSH DISTRIBUTED "+target.Text))
	}
	return err
}

// aside is a look of our own on a user's connection.
func aside(text string) chconn.Query {
	q := chconn.Lookup(text)
	q.Settings = chconn.Unlogged()
	return q
}

// FlushQueryLog has the server write out the rows of its query log that it still holds in memory.
// where is empty, or an ON CLUSTER clause.
func FlushQueryLog(ctx context.Context, conn *chconn.Conn, where string) error {
	isNamed, err := conn.Has(ctx, capability.NamedLogFlush)
	if err != nil {
		return err
	}
	q := chconn.Lookup("SYSTEM FLUSH LOGS" + where)
	if isNamed {
		q.Text += " query_log"
	}
	q.Settings = []chconn.Setting{{Name: "distributed_ddl_task_timeout", Value: "10", Optional: true}}
	_, err = conn.Exec(ctx, q)
	return err
}

// Ask returns the rows of a query about the server's state, whose columns must be strings.
func Ask(ctx context.Context, conn *chconn.Conn, format string, quoted ...any) ([][]string, error) {
	return conn.Strings(ctx, aside(fmt.Sprintf(format, quoted...)))
}
