package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// logTables matches the log, and the tables that it is renamed to when an upgrade changes its columns.
const logTables = `'^query_log(_[0-9]+)?$'`

// logTable is something to read a log from, and the columns that it has.
type logTable struct {
	from    string
	columns []string
	// server numbers the server that a row comes from.
	server string
}

// tableColumns is a table's name and columns, on one server.
type tableColumns struct {
	Table   string   `ch:"table"`
	Columns []string `ch:"names"`
	Server  uint32   `ch:"server"`
}

// findTables returns the current log first.
func (l *Log) findTables(ctx context.Context) (tables []logTable, err error) {
	server := "toUInt32(0)"
	if l.cluster != "" {
		server = "toUInt32(shardNum())"
	}
	found, err := chconn.SelectAll[tableColumns](ctx, l.pool, readAll(
		"SELECT table, groupArray(name) AS names, "+server+" AS server FROM "+l.onCluster("system.columns")+
			" WHERE database = 'system' AND match(table, "+logTables+") GROUP BY table, server ORDER BY table, server"))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || found[0].Table != "query_log" {
		return nil, errors.New("there is no system.query_log, or this account may not read it")
	}
	if l.cluster != "" {
		// The servers need not have the same tables, so each merges its own.
		merged := logTable{from: l.onCluster("merge('system', " + logTables + ")"), server: server}
		for _, column := range found[0].Columns {
			if !slices.ContainsFunc(found, func(t tableColumns) bool {
				return t.Table == "query_log" && !slices.Contains(t.Columns, column)
			}) {
				merged.columns = append(merged.columns, column)
			}
		}
		return []logTable{merged}, nil
	}
	for _, table := range found {
		tables = append(tables, logTable{"system." + sqllex.QuoteName(table.Table), table.Columns, server})
	}
	return tables, nil
}

func (l *Log) onCluster(table string) string {
	if l.cluster == "" {
		return table
	}
	return "clusterAllReplicas(" + sqllex.QuoteString(l.cluster) + ", " + table + ")"
}

// pick returns the first expression whose column the table has. They come in pairs, and
// the last stands alone, for a table that has none.
func (t logTable) pick(choices ...string) string {
	for ; len(choices) > 1; choices = choices[2:] {
		if slices.Contains(t.columns, choices[0]) {
			return choices[1]
		}
	}
	return choices[0]
}

// micros also suits the rows of an older table in a merge, which are zero in the newer column.
func (t logTable) micros(column string) string {
	seconds := "toInt64(toUnixTimestamp(" + column + ")) * 1000000"
	return t.pick(column+"_microseconds",
		fmt.Sprintf("if(toUnixTimestamp64Micro(%s_microseconds) > 0, toUnixTimestamp64Micro(%[1]s_microseconds), %s)",
			column, seconds), seconds)
}

// selectRows is a query for logRow, up to its first conditions.
func (t logTable) selectRows() string {
	columns := []string{
		"query AS text", "toString(user) AS by_user", "toString(client_name) AS by_client", t.server + " AS server",
		t.micros("query_start_time") + " AS started", t.micros("event_time") + " AS ended",
		"cityHash64(query_id, ended) AS identity",
		t.pick("current_database", "toString(current_database)", "''") + " AS in_database",
		t.pick("Settings", "mapKeys(Settings)", "Settings.Names", "`Settings.Names`", "emptyArrayString()") +
			" AS setting_names",
		t.pick("Settings", "mapValues(Settings)", "Settings.Values", "`Settings.Values`", "emptyArrayString()") +
			" AS setting_values",
		t.pick("exception_code", "exception_code", `toInt32OrZero(extract(exception, '^Code: ([0-9]+)'))`) + " AS code",
		t.pick("databases", "has(databases, '"+temporaryDatabase+"')", "0") + " AS temporary_table",
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM " +
		t.from + " WHERE toInt8(type) != 1 AND is_initial_query" +
		" AND NOT endsWith(client_name, 'QueryRunner')" + t.pick("is_internal", " AND NOT is_internal", "")
}
