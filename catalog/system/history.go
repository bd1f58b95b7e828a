package system

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// historyTable makes a table that is a query over the history.
func historyTable(name string, columns []history.Column, over func(rows string) string) *Table {
	table := &Table{Name: name, over: over}
	for _, column := range columns {
		table.Columns = append(table.Columns, schema.Column{
			Name: column.Name, Type: column.Type, Comment: column.Comment,
		})
	}
	return table
}

// fromHistory returns a source for a query over the history rows that the
// viewer may see. A user with no grant on the history's own table gets them
// by way of the service account, as few as the query lets us tell.
func (r *tableRead) fromHistory(
	ctx context.Context, columns []string, over func(rows string) string,
) (string, error) {
	visible, err := r.Viewer.History(ctx)
	if err != nil || visible.Relay == nil {
		return "(" + over(visible.Rows) + ")", err
	}
	relayed := chconn.Query{
		Text:     "SELECT " + sqllex.QuoteNames(columns) + " FROM (" + over(visible.Rows) + ")",
		Settings: []chconn.Setting{r.zone},
		Params:   r.query.Params,
	}
	filters := r.use.Filters(r.reference, func(name string) bool { return slices.Contains(columns, name) })
	if len(filters) > 0 {
		relayed.Text += " WHERE " + strings.Join(filters, " AND ")
	}
	if limit := r.use.RowLimit(r.reference); limit > 0 {
		relayed.Text += fmt.Sprint(" LIMIT ", limit)
	}
	return r.attach(func(send func(*chblock.Block) error) error {
		stream, err := visible.Relay.Query(ctx, relayed)
		if err != nil {
			return err
		}
		defer stream.Close()
		if err := send(stream.Header()); err != nil {
			return err
		}
		return stream.Each(ctx, send)
	}), nil
}

// queryLog returns the home server's query log, with our queries marked as
// internal, and with the queries that runners sent to clusters.
func (r *tableRead) queryLog(ctx context.Context) (string, error) {
	all, err := r.QueryLogColumns(ctx)
	if err != nil {
		return "", err
	}
	const isInternal = "is_internal"
	marked := fmt.Sprintf("startsWith(client_name, %s) OR client_name = %s OR startsWith(logged.query_id, %s)",
		sqllex.QuoteString(chconn.Internal.ClientName()),
		sqllex.QuoteString(chconn.Job.ClientName()), sqllex.QuoteString(sqlkind.OwnIDPrefix))
	if slices.ContainsFunc(all, func(column schema.Column) bool { return column.Name == isInternal }) {
		marked += " OR logged." + isInternal
	} else {
		all = append(all, schema.Column{Name: isInternal, Type: "UInt8"})
	}

	names := r.neededColumns(all)
	var logged, dispatched []string
	for _, column := range all {
		if !slices.Contains(names, column.Name) {
			continue
		}
		name, kind := sqllex.QuoteName(column.Name), sqllex.QuoteString(column.Type)
		if column.Name == isInternal {
			logged = append(logged, "CAST("+marked+", 'UInt8') AS "+name)
		} else {
			logged = append(logged, name)
		}
		dispatched = append(dispatched,
			"CAST("+cmp.Or(dispatchValue(column.Name), "defaultValueOfTypeName("+kind+")")+", "+kind+") AS "+name)
	}
	dispatches, err := r.fromHistory(ctx, names, func(rows string) string {
		return "SELECT " + strings.Join(dispatched, ", ") + " FROM " + rows + " AS job " +
			"ARRAY JOIN if(job.query_id = '', [1], [0, 1]) AS ended " +
			"WHERE job.cluster != '' AND job.start_time IS NOT NULL"
	})
	return "(SELECT " + strings.Join(logged, ", ") +
		" FROM system.query_log AS logged UNION ALL SELECT * FROM " + dispatches + ")", err
}

// dispatchValue is a column of the query log for a job of the history, which
// has a row for its start unless it was never sent, and one for its end.
func dispatchValue(column string) string {
	const at = "if(ended, job.finish_time, assumeNotNull(job.start_time))"
	switch column {
	case "type":
		return "multiIf(NOT ended, 'QueryStart', job.status = 'OK', 'QueryFinish', " +
			"job.query_id = '', 'ExceptionBeforeStart', 'ExceptionWhileProcessing')"
	case "event_date", "event_time", "event_time_microseconds":
		return at
	case "query_start_time", "query_start_time_microseconds",
		"initial_query_start_time", "initial_query_start_time_microseconds":
		return "assumeNotNull(job.start_time)"
	case "query_duration_ms":
		return "ended * job.duration_ms"
	case "read_rows", "read_bytes", "written_rows", "written_bytes", "result_rows", "result_bytes", "exception_code":
		return "ended * job." + column
	case "exception":
		return "if(ended, job.exception, '')"
	case "query", "query_id", "user":
		return "job." + column
	case "initial_query_id", "initial_user":
		return "job." + strings.TrimPrefix(column, "initial_")
	case "authenticated_user":
		return "job.user"
	case "current_database":
		return "job.database"
	case "normalized_query_hash":
		return "normalizedQueryHash(job.query)"
	case "Settings":
		return "job.settings"
	case "Settings.Names":
		return "mapKeys(job.settings)"
	case "Settings.Values":
		return "mapValues(job.settings)"
	case "log_comment":
		return "job.settings['log_comment']"
	case "query_kind":
		return "'None'"
	case "client_name":
		return sqllex.QuoteString(chconn.Job.ClientName())
	case "is_internal", "is_initial_query":
		return "1"
	}
	return ""
}

// QueryLogColumns has the server make its query log if it has not yet.
func (r *Reader) QueryLogColumns(ctx context.Context) (columns []schema.Column, err error) {
	describe := func() error {
		return r.Account.Pool().Each(ctx, chconn.Lookup("DESCRIBE system.query_log"), Described(&columns))
	}
	err = describe()
	if cherr.CodeOf(err) == cherr.UnknownTable {
		if _, flushErr := r.Home.Service().Pool().Exec(ctx, chconn.Lookup("SYSTEM FLUSH LOGS")); flushErr == nil {
			err = describe()
		}
	}
	return columns, err
}

// Described returns a visitor that adds the rows of DESCRIBE to columns.
func Described(columns *[]schema.Column) func(*chblock.Block) error {
	return chblock.EachRow(func(values []*chblock.Column, row int) {
		column := schema.Column{Name: values[0].String(row), Type: values[1].String(row)}
		if len(values) > 4 { // a setting can cut DESCRIBE down to names and types
			column.DefaultKind, column.Default = values[2].String(row), values[3].String(row)
			column.Comment = values[4].String(row)
		}
		*columns = append(*columns, column.Shown())
	})
}
