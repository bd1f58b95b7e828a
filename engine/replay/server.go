package replay

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// server is what a server said about itself when the replay began.
type server struct {
	name string
	// conn is closed, but still knows the server's settings.
	conn *chconn.Conn
	pool *chconn.Pool
}

// inspect returns nil for a nil endpoint.
func inspect(ctx context.Context, endpoint *chconn.Endpoint) (*server, error) {
	if endpoint == nil {
		return nil, nil
	}
	pool := chconn.NewPool(*endpoint)
	conn, err := pool.Get(ctx, "", chconn.Internal)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return &server{endpoint.String() + " (ClickHouse " + conn.Server().Version.String() + ")", conn, pool}, nil
}

// ask is a compare.Side for our own queries.
func (s *server) ask(ctx context.Context, query chconn.Query, each func(*chblock.Block) error) (compare.Cost, error) {
	return compare.Cost{}, s.pool.Each(ctx, query, each)
}

func (s *server) close() {
	if s != nil {
		s.pool.Close()
	}
}

func (s *server) String() string {
	if s == nil {
		return ""
	}
	return s.name
}

func (s *server) takes(setting string) bool {
	return s == nil || !s.conn.Binds(setting) && (isCustom(setting) || s.conn.Allows(setting))
}

// locks reports whether the server has a setting that the account may not change.
func (s *server) locks(setting string) bool { return !s.takes(setting) && s.conn.Knows(setting) }

// measured adds the setting that has the server report a query's memory.
func (s *server) measured(settings []chconn.Setting) []chconn.Setting {
	if measure := chconn.MeasureMemory(); s.takes(measure.Name) {
		return append(settings, measure)
	}
	return settings
}

// describesServer reports whether a query asks about the server that runs it,
// as drivers and monitoring do all day. Two servers are bound to answer differently.
func describesServer(query string) bool {
	scanner := sqllex.NewScanner(query, sqllex.ClickHouse)
	if scanner.Peek().Is("SHOW") {
		scanner.Next()
		return scanner.Peek().IsAny("PROCESSLIST", "SETTINGS", "CHANGED",
			"CLUSTERS", "CLUSTER", "FUNCTIONS", "ENGINES", "MERGES", "GRANTS")
	}
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.IsAny("version", "revision", "buildId", "uptime", "hostName", "FQDN", "displayName", "serverUUID",
			"tcpPort", "getServerPort", "getMacro", "currentUser", "user") && scanner.Peek().Is("(") {
			return true
		}
		if ahead := scanner; token.IsName() && token.Value() == "system" && ahead.Next().Is(".") &&
			!slices.Contains([]string{"one", "numbers", "numbers_mt", "zeros", "zeros_mt"}, ahead.Next().Value()) {
			return true
		}
	}
	return false
}
