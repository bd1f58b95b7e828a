package forward

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// querier is a pool, or the connection that has a session's temporary tables.
type querier interface {
	Exec(ctx context.Context, q chconn.Query) (chconn.Progress, error)
	Query(ctx context.Context, q chconn.Query) (*chconn.Stream, error)
	Each(ctx context.Context, q chconn.Query, visit func(*chblock.Block) error) error
	Insert(ctx context.Context, q chconn.Query) (*chconn.Insert, error)
}

// temporaryTables is the only state that a session has in ClickHouse. While
// there is any, the session keeps the connection that holds it.
type temporaryTables struct {
	conn     *chconn.Conn
	database string
	names    []string
	listed   []catalog.OwnTable
}

// HasTemporary reports whether the session has a temporary table of that name.
func (f *Forwarder) HasTemporary(name string) bool { return slices.Contains(f.temporary.names, name) }

// DropTemporary drops the session's temporary tables.
func (f *Forwarder) DropTemporary() { f.temporary.drop() }

func (t *temporaryTables) drop() {
	if t.conn != nil {
		t.conn.Close()
	}
	*t = temporaryTables{}
}

// mayConcern reports whether text names a temporary table, or lists them.
func (t *temporaryTables) mayConcern(text string) bool {
	scanner := sqllex.NewScanner(text, sqllex.ClickHouse)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.IsAny("TEMPORARY", "is_temporary") || slices.Contains(t.names, token.Value()) {
			return true
		}
	}
	return false
}

// connection returns where a query must run to see the session's state.
func (f *Forwarder) connection(ctx context.Context, query chconn.Query) (querier, error) {
	t := &f.temporary
	if err := f.Account.Err(); err != nil {
		t.drop()
		return nil, err
	}
	changes := sqlkind.ChangesSession(query.Text, sqllex.ClickHouse)
	switch {
	case t.conn == nil && changes:
		conn, err := f.Account.Pool().Get(ctx, query.Database, chconn.Forwarded)
		if err != nil {
			return nil, err
		}
		conn.KeepAlive()
		t.conn, t.database = conn, query.Database
		return conn, nil
	case t.conn == nil || !changes && !t.mayConcern(query.Text):
		return f.Account.Pool(), nil
	case t.conn.Closed():
		t.drop()
		return nil, sqlstate.Errorf(sqlstate.ConnectionFailure,
			"the session's temporary tables were lost with its ClickHouse connection")
	case t.conn.Busy():
		return nil, sqlstate.Errorf(sqlstate.ObjectInUse,
			"the session's temporary tables are in use by an open cursor").
			WithHint("Read the cursor to its end, or CLOSE it.")
	}
	// The pool checks the password before it hands out a connection, but this one does not go back.
	if err := f.Account.Confirm(ctx); err != nil {
		t.drop()
		return nil, err
	}
	if t.database != query.Database {
		use := ownLookup("USE " + sqllex.QuoteName(query.Database))
		if _, err := t.conn.Exec(ctx, use); err != nil {
			return nil, err
		}
		t.database = query.Database
	}
	return t.conn, nil
}

// Stream starts a query where it sees the session's state.
func (f *Forwarder) Stream(ctx context.Context, query chconn.Query) (*chconn.Stream, error) {
	server, err := f.connection(ctx, query)
	if err != nil {
		return nil, err
	}
	if _, pinned := server.(*chconn.Conn); pinned && query.Purpose == chconn.Internal {
		query.ID = ownID()
	}
	return server.Query(ctx, query)
}

// Look runs a query of our own where it sees the session's state, and where its settings change no answer.
func (f *Forwarder) Look(ctx context.Context, query chconn.Query, visit func(*chblock.Block) error) error {
	server, err := f.connection(ctx, query)
	if err != nil {
		return err
	}
	query.ID, query.IsLookup = ownID(), true
	return server.Each(ctx, query, visit)
}

// ownID marks a query as ours on the connection that has the temporary tables.
func ownID() string { return sqlkind.OwnIDPrefix + rand.Text() }

func ownLookup(text string) chconn.Query {
	query := chconn.Lookup(text)
	query.ID = ownID()
	return query
}

// refresh learns which temporary tables there are, and lets the connection go
// when there are none.
func (t *temporaryTables) refresh(ctx context.Context) error {
	if t.conn == nil || t.conn.Busy() {
		return nil
	}
	if t.conn.Closed() {
		if len(t.names) == 0 {
			t.drop()
		}
		return nil
	}
	rows, err := t.conn.Strings(ctx, ownLookup("SHOW TEMPORARY TABLES"))
	if err != nil {
		return err
	}
	names := slices.Concat(rows...)
	t.names = names
	if len(names) == 0 {
		t.drop()
		return nil
	}
	t.listed, err = listTemporary(ctx, t.conn)
	return err
}
