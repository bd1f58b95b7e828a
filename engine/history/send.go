package history

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// send returns once the table exists and has the batch, once.
func (w *Writer) send(ctx context.Context, batch Batch) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout+w.wakeTime())
	defer cancel()
	prepared := !w.preparedAt.IsZero()
	if !prepared {
		if err := w.prepare(ctx); err != nil {
			return err
		}
		w.preparedAt = time.Now()
	}
	if len(batch.Rows) == 0 {
		return nil
	}
	var err error
	if w.sure && !batch.MaybeSent {
		err = w.write(ctx, batch, batch.Token)
	} else {
		err = w.rewrite(ctx, batch)
	}
	if err == nil {
		return nil
	}
	if isRefused(err) {
		return err
	}
	w.preparedAt, w.sure = (time.Time{}), false
	if prepared && ctx.Err() == nil {
		return w.send(ctx, batch) // the table may have been dropped
	}
	return err
}

// rewrite writes a batch that may have been written before. Deduplication alone
// will not do: a server forgets old tokens, and one that is killed in mid-write
// can remember the token without having the rows.
func (w *Writer) rewrite(ctx context.Context, batch Batch) error {
	for _, token := range []string{batch.Token, rand.Text()} {
		found, err := w.isInTable(ctx, batch.Token)
		if err == nil && !found {
			err = w.write(ctx, batch, token)
		}
		if err != nil || found {
			return err
		}
	}
	return nil
}

// isInTable reports whether a batch has been written, by itself or within a larger one.
func (w *Writer) isInTable(ctx context.Context, token string) (found bool, _ error) {
	query := chconn.Lookup(fmt.Sprintf(
		"SELECT startsWith(%[2]s, batch || '%[3]s') FROM %[1]s "+
			"WHERE startsWith(%[2]s, batch || '%[3]s') OR startsWith(batch, %[2]s) LIMIT 1",
		w.table.SQL(), sqllex.QuoteString(token+partMark), partMark))
	var isInParts bool
	err := w.readWhole(ctx, query, func(conn *chconn.Conn, q chconn.Query) error {
		return conn.Each(ctx, q, func(block *chblock.Block) error {
			found = block.Columns[0].Uint(0) != 0
			isInParts = !found
			return nil
		})
	})
	if err == nil && isInParts {
		return false, errInParts
	}
	return found, err
}

// write sends the batch under its token as query id, which the rows keep.
func (w *Writer) write(ctx context.Context, batch Batch, deduplication string) error {
	conn, err := w.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	if err := w.remember(); err != nil {
		return err
	}
	if w.beforeWrite != nil {
		if err := w.beforeWrite(ctx, conn); err != nil {
			return err
		}
	}
	_, err = conn.Exec(ctx,
		chconn.Query{ID: batch.Token, IsLookup: true, Text: w.insertStatement(batch.Version) + string(batch.Rows),
			Settings: []chconn.Setting{
				{Name: "insert_deduplication_token", Value: deduplication, Optional: true},
				{Name: "insert_deduplicate", Value: "1", Optional: true},
				{Name: "async_insert", Value: "0", Optional: true},
				{Name: "input_format_with_names_use_header", Value: "1", Optional: true},
				{Name: "input_format_skip_unknown_fields", Value: "1", Optional: true},
			}})
	if mayBeAboutRows(err) {
		return refusal{err}
	}
	return err
}

// wakeTime is how long a home server that was asleep may take to answer at all.
func (w *Writer) wakeTime() time.Duration {
	if endpoint := w.pool.Endpoint(); endpoint.MaySleep() {
		return endpoint.Patience()
	}
	return 0
}
