package history

import (
	"context"
	"fmt"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// Trace is what history has of a job and its retries.
type Trace struct {
	// Root is the id that it first had.
	Root uint64
	Name string
	// Troubled says that it has at some time not ended OK, so that only its shares tell whether it is done.
	Troubled bool
	// Servers are those on which it has ended OK.
	Servers []string
}

// TracesByName visits a runner's jobs with one of the names, oldest first.
func (w *Writer) TracesByName(ctx context.Context, runnerID uint64, names []string, visit func(Trace)) error {
	keys, err := chblock.New(chblock.Def{Name: "key", Type: "String"})
	if err != nil {
		return err
	}
	for _, name := range names {
		keys.Columns[0].AppendString(name)
	}
	return w.traces(ctx, runnerID, "name", keys, visit)
}

// TracesByRoot visits a runner's jobs that first had one of the ids.
func (w *Writer) TracesByRoot(ctx context.Context, runnerID uint64, roots []uint64, visit func(Trace)) error {
	keys, err := chblock.New(chblock.Def{Name: "key", Type: "UInt64"})
	if err != nil {
		return err
	}
	for _, root := range roots {
		keys.Columns[0].AppendUint(root)
	}
	return w.traces(ctx, runnerID, "root", keys, visit)
}

// traces sends the keys as a table, since there may be more than a query's text can hold.
func (w *Writer) traces(
	ctx context.Context, runnerID uint64, column string, keys *chblock.Block, visit func(Trace),
) error {
	if keys.Rows() == 0 {
		return nil
	}
	if err := w.flushFor(ctx, runnerID); err != nil {
		return err
	}
	query := chconn.Query{
		Text: fmt.Sprintf(`SELECT if(retry_of = 0, job_id, retry_of) AS root, any(name),
			max(status != 'OK' AND is_final) OR NOT max(status = 'OK'),
			groupUniqArrayIf(toString(replica), status = 'OK' AND cluster != '')
		FROM %s WHERE runner_id = %d AND %s IN _keys GROUP BY root ORDER BY root`, w.table.SQL(), runnerID, column),
		External: []chconn.Table{
			{Name: "_keys", Blocks: func(send func(*chblock.Block) error) error { return send(keys) }},
		},
	}
	eachRow := chblock.EachRow(func(columns []*chblock.Column, row int) {
		visit(Trace{
			Root: columns[0].Uint(row), Name: columns[1].String(row), Troubled: columns[2].Uint(row) != 0,
			Servers: columns[3].Strings(row),
		})
	})
	return w.readWhole(ctx, query, func(conn *chconn.Conn, q chconn.Query) error { return conn.Each(ctx, q, eachRow) })
}
