package postgres

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/engine/store"
)

const (
	keepAlive = 10 * time.Second
	// pingAfter is how long a connection may be idle and still be trusted. A commit that is sent
	// on a dead one cannot be told from one whose answer was lost.
	pingAfter = 100 * time.Millisecond
)

// sessionSettings override the server's, where those would break a promise. The entries come and go
// too fast for statistics, so plans must use the index whatever those say.
const sessionSettings = `
SET default_transaction_isolation = 'read committed';
SET lock_timeout = '500ms';
SET statement_timeout = 0;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

// evict ends the sessions of our own role that have sat on a write to our tables. A proxy that froze or was
// cut off in mid-commit would otherwise keep its locks for as long as its connection lasts.
const evict = `
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE usename = current_user AND datname = current_database() AND pid <> pg_backend_pid()
	AND xact_start < clock_timestamp() - interval '400 milliseconds'
	AND pid IN (SELECT pid FROM pg_locks WHERE granted AND mode = 'RowExclusiveLock'
		AND relation IN ('clickrunner_lease'::regclass, 'clickrunner_fence'::regclass))`

// link is a connection that is made again when it is needed. It serves one caller at a time.
type link struct {
	config *pgx.ConnConfig
	// patience bounds connecting, and a ping.
	patience time.Duration

	mu       sync.Mutex
	conn     *pgx.Conn
	lastUsed time.Time
}

// use calls step with a working connection. If step meets a lock, it is called again without that.
func (l *link) use(ctx context.Context, timeout time.Duration, step func(context.Context, *pgx.Conn) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.connect(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := step(ctx, l.conn)
	if codeOf(err) == lockNotAvailable {
		if _, err = l.conn.Exec(ctx, evict); err == nil {
			err = step(ctx, l.conn)
		}
	}
	l.lastUsed = time.Now()
	if codeOf(err) == readOnly { // the server has become a standby, and the URL may name another
		l.hangUp()
	}
	return err
}

func (l *link) connect(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if l.conn != nil && !l.conn.IsClosed() && (time.Since(l.lastUsed) < pingAfter || l.ping(ctx) == nil) {
		return nil
	}
	l.hangUp()
	// With connect_timeout, each of the URL's hosts gets that long.
	hosts := time.Duration(1 + len(l.config.Fallbacks))
	ctx, cancel := context.WithTimeout(ctx, l.patience+hosts*l.config.ConnectTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, l.config)
	if err != nil {
		return err
	}
	l.conn = conn
	if _, err = conn.Exec(ctx, sessionSettings); err != nil {
		l.hangUp()
	}
	return err
}

func (l *link) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.patience)
	defer cancel()
	return l.conn.Ping(ctx)
}

func (l *link) hangUp() {
	if l.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), pingAfter)
		defer cancel()
		_ = l.conn.Close(ctx) // the socket is closed in any case
		l.conn = nil
	}
}

func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangUp()
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// IsOutage reports whether an error may pass by itself, unlike a wrong password or a missing right.
func IsOutage(err error) bool {
	if err == nil || errors.Is(err, store.ErrNewer) {
		return false
	}
	const tooManyConnections, connectionClass, rollbackClass, operatorClass = "53300", "08", "40", "57"
	switch code := codeOf(err); code {
	case "", tooManyConnections, lockNotAvailable, readOnly:
		return true
	default:
		return strings.HasPrefix(code, connectionClass) || strings.HasPrefix(code, rollbackClass) ||
			strings.HasPrefix(code, operatorClass)
	}
}

// wasRolledBack reports whether the server has answered a statement with an error, and gone on.
func wasRolledBack(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.SeverityUnlocalized == "ERROR"
}
