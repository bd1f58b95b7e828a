package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Place is where the history is, among the nodes that may answer at the home server's address.
// A part of it is worse than none: RETRY would take finished work for unfinished.
type Place struct {
	// Home is the addresses and the table. With others in the configuration, the place is looked for anew.
	Home string
	// Node has the history, and so does every node that has the same Sharing.
	Node    chconn.Node
	Sharing Sharing
	// HasOthers says that more nodes than one have answered there.
	HasOthers bool
}

// Sharing names the rows that several nodes have in common. It is empty for a table that is one node's own.
type Sharing string

// replicatedPrefix starts the Sharing of replicas, which must catch up before they are read.
const replicatedPrefix = "replicated at "

// IsReplicated is false of a table on shared storage, and of one that is not shared.
func (s Sharing) IsReplicated() bool { return strings.HasPrefix(string(s), replicatedPrefix) }

// Places remembers the place across restarts.
type Places interface {
	// HistoryPlace is zero if none has been set.
	HistoryPlace() (Place, error)
	SetHistoryPlace(Place) error
}

// Locator connects to a node that has the whole history. It is safe for concurrent use.
type Locator struct {
	pool   *chconn.Pool
	table  runnerdef.Name
	places Places
	// chosen is the node that the configuration names, if it does.
	chosen chconn.NodeID

	// turn is held while the place is looked for.
	turn  chan struct{}
	place atomic.Pointer[Place]
	// stored is what places is known to have.
	stored atomic.Pointer[Place]
	// metOthers says that a connection has reached another node than that of the place.
	metOthers atomic.Bool
}

// NewLocator takes the service account's pool. places may be nil, and chosen empty.
func NewLocator(pool *chconn.Pool, database string, chosen chconn.NodeID, places Places) *Locator {
	return &Locator{
		pool: pool, table: runnerdef.Name{Database: database, Table: tableName}, places: places, chosen: chosen,
		turn: make(chan struct{}, 1),
	}
}

// Table is the history's table on the home server.
func (l *Locator) Table() runnerdef.Name { return l.table }

func (l *Locator) home() string {
	endpoint := l.pool.Endpoint()
	addresses := append([]string{endpoint.Address}, endpoint.Fallbacks...)
	slices.Sort(addresses)
	return strings.Join(addresses, ",") + "/" + l.table.SQL()
}

// connect returns a connection, to be released, to a node that has the history.
func (l *Locator) connect(ctx context.Context) (*chconn.Conn, error) {
	if l.pool.Endpoint().IsOneNode {
		return l.pool.Get(ctx, "", chconn.Internal)
	}
	place, err := l.locate(ctx)
	if err != nil {
		return nil, err
	}
	conn, found, err := l.pool.Find(ctx, "", chconn.Internal, func(conn *chconn.Conn) (bool, error) {
		node, err := conn.Node(ctx)
		if err != nil || node.ID == place.Node.ID {
			return true, err
		}
		l.metOthers.Store(true)
		if place.Sharing == "" {
			return false, nil
		}
		sharing, err := l.sharingOn(ctx, conn)
		return sharing == place.Sharing, err
	})
	if err != nil || found {
		return conn, err
	}
	defer conn.Release()
	return nil, sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
		"job history is on the home server's node %s, which does not answer, and the node %s does not share it. "+
			"Bring that node back; or, if it is gone for good, set `history_node: %[2]s` and restart",
		place.Node, conn.KnownNode())
}

// connectToRead is connect for a node that also has all that was written through other nodes.
// The settings must go with the query.
func (l *Locator) connectToRead(ctx context.Context) (*chconn.Conn, []chconn.Setting, error) {
	conn, err := l.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	var settings []chconn.Setting
	switch place := l.place.Load(); {
	case place == nil || place.Sharing == "":
	case place.Sharing.IsReplicated():
		// Sequential consistency would do nothing for it, since the rows are not written with a quorum.
		err = l.catchUp(ctx, conn)
	default:
		settings = []chconn.Setting{{Name: "select_sequential_consistency", Value: "1"}}
	}
	if err = cmp.Or(err, conn.RequireNeutral()); err != nil {
		conn.Release()
		return nil, nil, err
	}
	return conn, settings, nil
}

func (l *Locator) catchUp(ctx context.Context, conn *chconn.Conn) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sendTimeout, sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
		"the replica of %s has not caught up with the others: see system.replication_queue", l.table))
	defer cancel()
	_, err := conn.Exec(ctx, chconn.Lookup("SYSTEM SYNC REPLICA "+l.table.SQL()+" LIGHTWEIGHT"))
	return err
}

// locate returns the place that is known, or remembered, or else found by a survey.
func (l *Locator) locate(ctx context.Context) (*Place, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	known := l.place.Load()
	if l.stored.Load() != nil {
		return known, nil
	}
	// Until the place is stored, a proxy that shares the store may yet choose another.
	place, err := l.remembered()
	switch {
	case err != nil:
	case place.Home != "" && (l.chosen == "" || l.chosen == place.Node.ID):
		l.stored.Store(new(place))
	case known != nil:
		return known, nil
	case l.chosen != "":
		place = Place{Home: l.home(), Node: chconn.Node{ID: l.chosen, Name: "named by history_node"}, HasOthers: true}
	default:
		var copies []Copy
		if copies, err = l.Survey(ctx); err == nil {
			place, err = l.Choose(copies)
		}
	}
	if err != nil {
		return nil, err
	}
	l.place.Store(&place)
	return &place, nil
}

// remembered is zero unless there is a place for this very home.
func (l *Locator) remembered() (Place, error) {
	if l.places == nil {
		return Place{}, nil
	}
	place, err := l.places.HistoryPlace()
	if err != nil || place.Home != l.home() {
		return Place{}, err
	}
	return place, nil
}

// settle brings the place up to date, now that a node is known to have the table. That may have been made shared.
func (l *Locator) settle(ctx context.Context, conn *chconn.Conn) error {
	known := l.place.Load()
	if known == nil {
		return nil
	}
	place := *known
	node, err := conn.Node(ctx)
	if err == nil && node.ID == place.Node.ID {
		place.Node = node
		place.Sharing, err = l.sharingOn(ctx, conn)
	}
	if err != nil {
		return err
	}
	l.place.Store(&place)
	return nil
}

// remember stores the place. It must come before any rows go there.
func (l *Locator) remember() error {
	known := l.place.Load()
	if known == nil || l.places == nil {
		return nil
	}
	place := *known
	place.HasOthers = place.HasOthers || l.metOthers.Load()
	if stored := l.stored.Load(); stored != nil && *stored == place {
		return nil
	}
	if err := l.places.SetHistoryPlace(place); err != nil {
		return err
	}
	l.stored.Store(&place)
	return nil
}

// sharingOn finds out with whom a node shares its table, or will once it is made.
func (l *Locator) sharingOn(ctx context.Context, conn *chconn.Conn) (Sharing, error) {
	database, name := sqllex.QuoteString(l.table.Database), sqllex.QuoteString(l.table.Table)
	rows, err := chwrite.Ask(ctx, conn, `WITH
			(SELECT any(engine) FROM system.tables WHERE database = %[1]s AND name = %[2]s) AS of_table,
			if(ifNull(of_table, '') = '', engine, of_table) AS deciding
		SELECT multiIf(deciding LIKE 'Shared%%', 'shared', deciding LIKE 'Replicated_%%', 'replicated', ''),
			toString(uuid) FROM system.databases WHERE name = %[1]s`, database, name)
	if err != nil || len(rows) == 0 || rows[0][0] == "" {
		return "", err
	}
	if rows[0][0] == "shared" {
		return Sharing("shared in the database " + rows[0][1]), nil
	}
	// The shards of a replicated database have tables with one UUID and other rows, so only the path tells.
	rows, err = chwrite.Ask(ctx, conn,
		"SELECT zookeeper_path FROM system.replicas WHERE database = %s AND table = %s", database, name)
	if cherr.CodeOf(err) == cherr.AccessDenied || err == nil && len(rows) == 0 {
		return "", nil // without proof, the history keeps to one node
	} else if err != nil {
		return "", err
	}
	return Sharing(replicatedPrefix + rows[0][0]), nil
}

// Copy is what one node has of the history.
type Copy struct {
	Node    chconn.Node
	Sharing Sharing
	// Engine is empty if it has no table.
	Engine string
	Rows   uint64
}

// Survey asks every node that answers at the home server's address.
func (l *Locator) Survey(ctx context.Context) (copies []Copy, err error) {
	type table struct {
		Engine string `ch:"engine"`
		Rows   uint64 `ch:"rows"`
	}
	query := chconn.Lookup(fmt.Sprintf(
		"SELECT engine, ifNull(total_rows, 0) AS rows FROM system.tables WHERE database = %s AND name = %s",
		sqllex.QuoteString(l.table.Database), sqllex.QuoteString(l.table.Table)))
	err = l.pool.Survey(ctx, func(conn *chconn.Conn, node chconn.Node) error {
		sharing, err := l.sharingOn(ctx, conn)
		found := Copy{Node: node, Sharing: sharing}
		if err == nil {
			err = chconn.SelectOn(ctx, conn, query, func(t table) error {
				found.Engine, found.Rows = t.Engine, t.Rows
				return nil
			})
		}
		copies = append(copies, found)
		return err
	})
	return copies, err
}

// Choose returns the place of a history that has none yet, or refuses one that is in pieces.
func (l *Locator) Choose(copies []Copy) (Place, error) {
	// Proxies that see the same nodes make the same choice.
	copies = slices.SortedFunc(slices.Values(copies), func(a, b Copy) int {
		return cmp.Or(cmp.Compare(b.Rows, a.Rows), cmp.Compare(b.Engine, a.Engine), cmp.Compare(a.Node.ID, b.Node.ID))
	})
	best := copies[0]
	for i, other := range copies[1:] {
		switch {
		case slices.ContainsFunc(copies[:i+1], func(c Copy) bool { return c.Node.ID == other.Node.ID }):
			return Place{}, sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
				"the home server's node %s cannot be told from another: delete the file `uuid` in its data "+
					"directory, which was copied, and restart it", other.Node)
		case other.Rows > 0 && (other.Sharing == "" || other.Sharing != best.Sharing):
			return Place{}, sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
				"job history is in pieces: the home server's nodes %s and %s each have rows in %s that the other "+
					"lacks. Move the second's rows to the first with INSERT ... SELECT FROM remote(...), "+
					"and drop its table", best.Node, other.Node, l.table)
		}
	}
	return Place{Home: l.home(), Node: best.Node, Sharing: best.Sharing, HasOthers: len(copies) > 1}, nil
}

// IsOnEveryNode reports whether any connection to the home server can read the table as it is.
func (l *Locator) IsOnEveryNode() bool {
	place := l.place.Load()
	return !l.metOthers.Load() && (place == nil || place.Sharing == "" && !place.HasOthers)
}

// Query runs a query of the service account's where it sees the whole history.
func (l *Locator) Query(ctx context.Context, q chconn.Query) (*chconn.Stream, error) {
	conn, settings, err := l.connectToRead(ctx)
	if err != nil {
		return nil, err
	}
	q.Settings, q.IsLookup = slices.Concat(q.Settings, settings), true
	return conn.QueryAndRelease(ctx, q)
}

// readWhole is Query for a caller that runs the query itself.
func (l *Locator) readWhole(ctx context.Context, q chconn.Query, run func(*chconn.Conn, chconn.Query) error) error {
	conn, settings, err := l.connectToRead(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	q.Settings, q.IsLookup = settings, true
	return run(conn, q)
}

func selectWhole[Row any](ctx context.Context, l *Locator, text string, visit func(Row) error) error {
	return l.readWhole(ctx, chconn.Lookup(text), func(conn *chconn.Conn, q chconn.Query) error {
		return chconn.SelectOn(ctx, conn, q, visit)
	})
}
