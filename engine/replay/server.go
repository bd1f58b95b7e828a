package replay

import (
	"context"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// server is what a server said about itself when the replay began.
type server struct {
	name string
	// conn is closed, but still knows the server's settings.
	conn *chconn.Conn
}

// inspect returns nil for a nil endpoint.
func inspect(ctx context.Context, endpoint *chconn.Endpoint) (*server, error) {
	if endpoint == nil {
		return nil, nil
	}
	pool := chconn.NewPool(*endpoint)
	defer pool.Close()
	conn, err := pool.Get(ctx, "", chconn.Internal)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return &server{endpoint.String() + " (ClickHouse " + conn.Server().Version() + ")", conn}, nil
}

func (s *server) String() string {
	if s == nil {
		return ""
	}
	return s.name
}

func (s *server) takes(setting string) bool {
	return s == nil || isCustom(setting) || s.conn.Allows(setting)
}

// noteSetting reports a setting that n queries carry, if it will not be sent.
func (r *replay) noteSetting(name string, n int64) {
	switch {
	case isTransport(name):
	case !r.target.takes(name) && !r.target.conn.Knows(name):
		r.results.MissSetting(name, n)
	case !r.target.takes(name):
		r.results.RefuseSetting(name, n)
	case !r.baseline.takes(name):
		r.results.RefuseSetting(name+" (on the baseline)", n)
	}
}

// isCustom goes by the usual prefixes of user-defined settings, which no server lists.
func isCustom(name string) bool {
	return strings.HasPrefix(name, "SQL_") || strings.HasPrefix(name, "custom_")
}

// isTransport finds what the original client chose for its own connection.
func isTransport(name string) bool {
	return name == "discard_query_data" || name == "send_profile_events" || name == "send_logs_level"
}

// adaptSettings keeps, in place, the settings that both servers take.
func (r *replay) adaptSettings(settings []chconn.Setting) []chconn.Setting {
	kept := settings[:0]
	for _, setting := range settings {
		if isCustom(setting.Name) && r.queries.logged {
			// The log has such a value as a literal.
			scanner := sqllex.NewScanner(setting.Value, sqllex.ClickHouse)
			if token := scanner.Next(); token.Kind == sqllex.String {
				setting.Value = token.Value()
			}
		}
		if !isTransport(setting.Name) && r.target.takes(setting.Name) && r.baseline.takes(setting.Name) {
			kept = append(kept, setting)
		}
	}
	return kept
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
