package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/engine/store"
)

// schemaVersion covers the tables and the function below. What the entries mean has the store's own version.
const schemaVersion = 1

// createSchema is one message, and so one transaction that waits for no client.
const createSchema = `
SET LOCAL lock_timeout = 0; -- another proxy may be making them too

CREATE TABLE clickrunner_lease (
	version integer NOT NULL,
	fence bigint NOT NULL,
	expires timestamptz NOT NULL,
	address text NOT NULL,
	console text NOT NULL
);
INSERT INTO clickrunner_lease VALUES (1, 0, '-infinity', '', '');

-- Every commit locks this row, so it is kept apart from the one that the lease is renewed in.
CREATE TABLE clickrunner_fence (fence bigint NOT NULL, last_commit bigint NOT NULL);
INSERT INTO clickrunner_fence VALUES (0, 0);

CREATE TABLE clickrunner_entries (key bytea PRIMARY KEY, value bytea NOT NULL)
	WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false, toast.vacuum_truncate = false);
ALTER TABLE clickrunner_entries ALTER value SET STORAGE EXTERNAL;

-- A commit is refused under an old fence, after a later one, or if the last one that was made has been lost.
CREATE FUNCTION clickrunner_commit(
	own_fence bigint, last_made bigint, this_commit bigint,
	span_starts bytea[], span_ends bytea[], new_keys bytea[], new_values bytea[]
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
	UPDATE clickrunner_fence SET last_commit = this_commit
		WHERE fence = own_fence AND last_commit BETWEEN last_made AND this_commit;
	IF NOT FOUND THEN
		RETURN false;
	END IF;
	FOR i IN 1 .. coalesce(cardinality(span_starts), 0) LOOP
		DELETE FROM clickrunner_entries WHERE key >= span_starts[i] AND key < span_ends[i];
	END LOOP;
	INSERT INTO clickrunner_entries SELECT * FROM unnest(new_keys, new_values)
		ON CONFLICT (key) DO UPDATE SET value = excluded.value;
	RETURN true;
END $$`

// PostgreSQL's error codes.
const (
	undefinedTable   = "42P01"
	duplicateTable   = "42P07"
	duplicateObject  = "42710"
	uniqueViolation  = "23505"
	lockNotAvailable = "55P03"
	readOnly         = "25006"
)

// lease is the row of clickrunner_lease.
type lease struct {
	version int
	isHeld  bool
	holder  Leader
}

func readLease(ctx context.Context, conn *pgx.Conn) (found lease, err error) {
	err = conn.QueryRow(ctx, "SELECT version, expires > clock_timestamp(), address, console FROM clickrunner_lease").
		Scan(&found.version, &found.isHeld, &found.holder.Address, &found.holder.Console)
	return found, err
}

// readOrCreateLease makes the tables if there are none.
func readOrCreateLease(ctx context.Context, conn *pgx.Conn) (lease, error) {
	found, err := readLease(ctx, conn)
	if codeOf(err) != undefinedTable {
		return found, err
	}
	_, err = conn.Exec(ctx, createSchema)
	switch codeOf(err) {
	case duplicateTable, duplicateObject, uniqueViolation: // another proxy was quicker
		err = nil
	}
	if err != nil {
		return found, err
	}
	return readLease(ctx, conn)
}

func (l lease) checkVersion() error {
	if l.version > schemaVersion {
		return fmt.Errorf("its tables have version %d, %w: this one reads version %d",
			l.version, store.ErrNewer, schemaVersion)
	}
	return nil
}

// Probe logs in and looks at the tables, without making them. It returns who leads, if anyone does.
func Probe(ctx context.Context, url string) (leader string, err error) {
	s, err := Open(Options{URL: url, Lease: time.Minute}) // which only makes it patient
	if err != nil {
		return "", err
	}
	defer s.Close()
	err = s.leaser.use(ctx, s.leaser.patience, func(ctx context.Context, conn *pgx.Conn) error {
		if err := checkTakesWrites(ctx, conn); err != nil {
			return err
		}
		found, err := readLease(ctx, conn)
		if codeOf(err) == undefinedTable {
			return checkMayCreate(ctx, conn)
		}
		if found.isHeld {
			leader = found.holder.Address
		}
		return cmp.Or(err, found.checkVersion())
	})
	return leader, err
}

func checkTakesWrites(ctx context.Context, conn *pgx.Conn) error {
	var isReadOnly bool
	err := conn.QueryRow(ctx, "SELECT current_setting('transaction_read_only')::boolean").Scan(&isReadOnly)
	if err == nil && isReadOnly {
		return errors.New("it is read-only, so no proxy could lead: " +
			"name the primary, or with several hosts add target_session_attrs=read-write")
	}
	return err
}

func checkMayCreate(ctx context.Context, conn *pgx.Conn) error {
	var may bool
	err := conn.QueryRow(ctx, "SELECT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)").Scan(&may)
	if err == nil && !may {
		return errors.New("the role may not create tables in the first schema of its search_path")
	}
	return err
}
