package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// A scan asks for few entries at first, since its caller may want no more, and then for more each time.
const firstPage, pageGrowth, maxPage = 2, 4, 32_768

var (
	errAway = sqlstate.Errorf(sqlstate.UnableToConnect, "%w, so nothing was changed", store.ErrAway).
		WithHint("The proxy's log says what is wrong with its PostgreSQL. It goes on by itself once that is back.")
	errDeposed = sqlstate.Errorf(sqlstate.ReadOnlyTransaction, "%w, so nothing was changed", store.ErrDeposed)
)

// rowKey puts a key behind its bucket's name and a slash.
func rowKey(bucket store.Bucket, key []byte) []byte {
	return append(append(append(make([]byte, 0, len(bucket)+1+len(key)), bucket...), '/'), key...)
}

func rowSpan(span store.Span) (from, to []byte) {
	if span.To == nil {
		return rowKey(span.Bucket, span.From), append([]byte(span.Bucket), '/'+1)
	}
	return rowKey(span.Bucket, span.From), rowKey(span.Bucket, span.To)
}

// netChange is what writes come to, if the spans are removed first and the values stored then.
type netChange struct{ starts, ends, keys, values [][]byte }

func netOf(writes []store.Write) (net netChange) {
	type entry struct {
		key       []byte
		order     int
		isRemoved bool
	}
	puts := make([]entry, 0, len(writes))
	for i, write := range writes {
		if !write.Removes {
			puts = append(puts, entry{key: rowKey(write.Bucket, write.From), order: i})
		}
	}
	slices.SortStableFunc(puts, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	for i, write := range writes {
		if !write.Removes {
			continue
		}
		from, to := rowSpan(write.Span)
		net.starts, net.ends = append(net.starts, from), append(net.ends, to)
		at, _ := slices.BinarySearchFunc(puts, from, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
		for ; at < len(puts) && bytes.Compare(puts[at].key, to) < 0; at++ {
			puts[at].isRemoved = puts[at].isRemoved || puts[at].order < i
		}
	}
	for i, e := range puts {
		isReplaced := i+1 < len(puts) && bytes.Equal(e.key, puts[i+1].key)
		if !isReplaced && !e.isRemoved {
			net.keys, net.values = append(net.keys, e.key), append(net.values, writes[e.order].Value)
		}
	}
	return net
}

// Commit implements [store.Backend]. After a lost answer it sends the commit again, which does no harm.
func (s *State) Commit(writes []store.Write) error {
	if !s.Holds() {
		return s.failure(store.ErrAway)
	}
	net := netOf(writes)
	s.sent++
	var isMade, inDoubt bool
	err := s.insist(&s.writer, func(ctx context.Context, conn *pgx.Conn) error {
		err := conn.QueryRow(ctx, "SELECT clickrunner_commit($1, $2, $3, $4, $5, $6, $7)",
			s.Fence(), s.made, s.sent, net.starts, net.ends, net.keys, net.values).Scan(&isMade)
		inDoubt = inDoubt || err != nil && !wasRolledBack(err) && !pgconn.SafeToRetry(err)
		return err
	})
	switch {
	case err == nil && isMade:
		s.made = s.sent
		return nil
	case err == nil:
		s.options.Log.Error().Int64("fence", s.Fence()).
			Msg("a commit was refused: another proxy has taken over, or PostgreSQL has lost earlier commits")
		s.endLife()
	}
	if inDoubt {
		return doubt(s.failure(err))
	}
	return s.failure(err)
}

func doubt(failure error) error {
	cause := fmt.Errorf("%w: %w", store.ErrInDoubt, errors.Unwrap(failure))
	return sqlstate.Errorf(sqlstate.StatementCompletionUnknown, "%w", cause).
		WithHint("It takes effect only if it was stored and another proxy takes over. " +
			"Look before you repeat it, or give jobs names on a runner with unique_names.")
}

// failure words an error for a client, who is not told where the state is.
func (s *State) failure(err error) error {
	switch {
	case s.life.Err() != nil:
		return errDeposed
	case IsOutage(err):
		return errAway
	}
	s.options.Log.Error().Err(err).Msg("the shared state refuses a statement")
	code := sqlstate.IOError
	if codeOf(err) == string(sqlstate.DiskFull) {
		code = sqlstate.DiskFull
	}
	return sqlstate.Errorf(code, "%w", fmt.Errorf("the shared state's PostgreSQL has answered with SQLSTATE %s; "+
		"the proxy's log has its message", codeOf(err)))
}

// insist repeats a step through an outage while the lease holds, but for about that length at most.
// A step that is merely slow gets twice the time on each try, since a removal may be of any size.
func (s *State) insist(l *link, step func(context.Context, *pgx.Conn) error) error {
	timeout, giveUp := 2*s.options.Lease, time.Now().Add(s.options.Lease)
	for {
		ctx, began := s.currentTenure(), time.Now()
		err := l.use(ctx, timeout, step)
		if time.Since(began) >= timeout {
			timeout, giveUp = 2*timeout, time.Now().Add(s.options.Lease)
		}
		if !IsOutage(err) || !s.Holds() || !sleep(ctx, retryPause) {
			return err
		}
		if time.Now().After(giveUp) {
			s.options.Log.Error().Err(err).Msg("cannot use the shared state")
			return err
		}
	}
}

// Scan implements [store.Backend]. It reads in pages, so it sees one moment only of what nobody is changing.
func (s *State) Scan(span store.Span, visit func(key, value []byte) error) error {
	from, to := rowSpan(span)
	var visitErr error
	for limit, isLast := firstPage, false; !isLast && visitErr == nil; limit = min(limit*pageGrowth, maxPage) {
		err := s.insist(&s.reader, func(ctx context.Context, conn *pgx.Conn) error {
			rows, _ := conn.Query(ctx, // rows.Err has its error
				"SELECT key, value FROM clickrunner_entries WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3",
				pgx.QueryResultFormats{pgx.BinaryFormatCode}, from, to, limit)
			count := 0
			for ; visitErr == nil && rows.Next(); count++ {
				key, value := rows.RawValues()[0], rows.RawValues()[1]
				visitErr = visit(key[len(span.Bucket)+1:], value)
				from = append(append(from[:0], key...), 0) // where another page or try goes on
			}
			rows.Close()
			isLast = count < limit
			return rows.Err()
		})
		if err != nil {
			return s.failure(err)
		}
	}
	return visitErr
}
