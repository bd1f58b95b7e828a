package chconn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
)

const (
	// surveyLogins is how many connections ask who answers. A balancer that picks one of two nodes at
	// random goes unnoticed once in 2,000 times.
	surveyLogins = 12
	// searchLogins and searchTime bound the search for one node. After it has failed, a search
	// makes only one login for searchPause.
	searchLogins = 24
	searchTime   = 10 * time.Second
	searchPause  = 3 * time.Second
)

// NodeID tells a server from the others that may answer at its address, also after a restart.
// It is empty for one that would not say, or that is known to be the only one.
type NodeID string

var nodeIDForm = regexp.MustCompile(`^n[0-9a-f]{8}$`)

// ParseNodeID reads what an id prints as.
func ParseNodeID(text string) (NodeID, error) {
	if !nodeIDForm.MatchString(text) {
		return "", errors.New("not the id of a node, such as n0a1b2c3d: clickrunner serve --check lists them")
	}
	return NodeID(text), nil
}

// Node is the server that a connection has reached, through any balancer.
type Node struct {
	ID NodeID
	// Name is its own host name and port.
	Name string
}

func (n Node) String() string { return fmt.Sprintf("%s (%s)", n.ID, n.Name) }

// Node asks who answers, once for each connection.
func (c *Conn) Node(ctx context.Context) (Node, error) {
	if c.node != nil {
		return *c.node, nil
	}
	node, err := c.askNode(ctx)
	code := cherr.CodeOf(err)
	switch {
	case Unanswered(err):
		return node, dialError(ctx, c.address, err) // the caller's own query is yet to be sent
	case code == 0 && err != nil && (c.closed || ctx.Err() != nil), isBusy(code):
		return node, err
	}
	c.node = &node
	return node, nil
}

func (c *Conn) askNode(ctx context.Context) (node Node, err error) {
	if c.endpoint.IsOneNode {
		return node, nil
	}
	// The port is for servers on one machine. One that has only a secure port refuses the first way.
	for _, port := range []string{"getServerPort('tcp_port')", "tcpPort()"} {
		q := Lookup("SELECT concat(hostName(), ':', toString(" + port + ")), " +
			"if(empty(serverUUID()), '', toString(serverUUID()))")
		q.ID, q.Settings, q.isOneRow = sqlkind.OwnIDPrefix+rand.Text(), Unlogged(), true
		err = c.Each(ctx, q, func(block *chblock.Block) error {
			node = newNode(block.Columns[0].String(0), block.Columns[1].String(0))
			return nil
		})
		if !mayComeFromSetting(err) {
			break
		}
	}
	return node, err
}

// newNode goes by the UUID where there is one, since a container gets another host name at each start.
func newNode(name, uuid string) Node {
	if uuid == "" {
		uuid = name
	}
	return Node{ID: NodeID(fmt.Sprintf("n%08x", crc32.ChecksumIEEE([]byte(uuid)))), Name: name}
}

// KnownNode is the node's id if the connection has asked for it, as one for jobs always has.
func (c *Conn) KnownNode() NodeID {
	if c.node == nil {
		return ""
	}
	return c.node.ID
}

// Unlogged is the settings that keep a query out of the query log, if the user may.
func Unlogged() []Setting { return []Setting{{Name: "log_queries", Value: "0", Optional: true}} }

// Find is Get for a connection that is wanted. Behind a balancer it logs in again and again until
// it gets one. If it gets none, it returns another, which must be released too.
func (p *Pool) Find(
	ctx context.Context, database string, purpose Purpose, wanted func(*Conn) (bool, error),
) (c *Conn, found bool, err error) {
	// The others are kept until the end, so that a balancer that counts connections turns elsewhere.
	var others []*Conn
	defer func() {
		for _, other := range others {
			if found {
				other.Release()
			} else {
				other.Close()
			}
		}
	}()
	to, allowed, began := p.routeTo(database, purpose), p.allowedLogins(), time.Now()
	for logins := 0; logins < allowed && (others == nil || time.Since(began) < searchTime); {
		if c = p.reuse(ctx, to); c == nil {
			c, err = p.open(ctx, to, logins)
			logins++
		}
		if err != nil && (others == nil || ctx.Err() != nil) {
			return nil, false, err
		} else if err != nil {
			break
		}
		if found, err = wanted(c); err != nil {
			c.Release()
			return nil, false, err
		} else if found {
			return c, true, nil
		}
		others = append(others, c)
	}
	if allowed > 1 {
		p.searchFailedAt.Store(new(time.Now()))
	}
	c, others = others[0], others[1:]
	return c, false, nil
}

func (p *Pool) allowedLogins() int {
	if failed := p.searchFailedAt.Load(); failed != nil && time.Since(*failed) < searchPause {
		return 1
	}
	return searchLogins
}

// GetNear is Get for a connection to a node, or to another if that one cannot be found. An empty id is any node.
func (p *Pool) GetNear(ctx context.Context, database string, purpose Purpose, id NodeID) (*Conn, bool, error) {
	return p.Find(ctx, database, purpose, func(c *Conn) (bool, error) {
		if id == "" {
			return true, nil
		}
		node, err := c.Node(ctx)
		return node.ID == id, err
	})
}

// GetOn is Get for a connection to a node. It fails, as if nobody answered, when only others do.
func (p *Pool) GetOn(ctx context.Context, database string, purpose Purpose, id NodeID) (*Conn, error) {
	c, found, err := p.GetNear(ctx, database, purpose, id)
	if err != nil || found {
		return c, err
	}
	defer c.Release()
	return nil, &Error{Address: c.address, Err: fmt.Errorf("its node %s does not answer, only others do", id)}
}

// GetTogether is Get for callers that must all be on one node, to see each other's writes. They
// move to another only when that one cannot be found.
func (p *Pool) GetTogether(ctx context.Context, database string, purpose Purpose) (*Conn, error) {
	for {
		chosen := p.together.Load()
		var id NodeID
		if chosen != nil {
			id = *chosen
		}
		c, found, err := p.GetNear(ctx, database, purpose, id)
		if err != nil || found && id != "" {
			return c, err
		}
		node, err := c.Node(ctx)
		if err == nil && (node.ID == "" || p.together.CompareAndSwap(chosen, &node.ID)) {
			return c, nil
		}
		c.Release()
		if err != nil {
			return nil, err
		}
	}
}

// Survey logs in several times, and calls visit once for each node that answers at the endpoint.
func (p *Pool) Survey(ctx context.Context, visit func(*Conn, Node) error) error {
	// A few stay open, for a balancer that picks the node with the fewest connections.
	const keptOpen = 3
	var open []*Conn
	defer func() {
		for _, c := range open {
			c.Close()
		}
	}()
	var seen []Node
	began := time.Now()
	for login := 0; login < surveyLogins && (login == 0 || time.Since(began) < searchTime); login++ {
		if len(open) == keptOpen {
			open[0].Close()
			open = open[1:]
		}
		c, err := p.open(ctx, p.routeTo("", Internal), login)
		if err != nil && (login == 0 || ctx.Err() != nil) {
			return err
		} else if err != nil && len(open) > 0 {
			open[0].Close() // an account may be allowed only so many sessions
			open = open[1:]
		}
		if err != nil {
			continue
		}
		open = append(open, c)
		node, err := c.Node(ctx)
		if err == nil && !slices.Contains(seen, node) {
			seen, err = append(seen, node), visit(c, node)
		}
		if err != nil || p.endpoint.IsOneNode {
			return err
		}
	}
	return nil
}
