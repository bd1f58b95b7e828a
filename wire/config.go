package wire

import (
	"cmp"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/auth"
	"github.com/clickrunner/clickrunner/internal/quota"
)

// Config is how a Server behaves. The zero value is a server without TLS that
// accepts only loopback clients.
type Config struct {
	// Certificate turns TLS on.
	Certificate *Certificate
	// AllowPlaintext lets clients on other hosts do without TLS.
	AllowPlaintext bool
	// BackendTime is how much longer than Limits.LoginTime a login may take once it waits for the Backend.
	BackendTime time.Duration
	// SCRAMOnly says that Backend.Password knows every user. Other names then
	// go through the same exchange, so that it does not give them away.
	SCRAMOnly bool
	// Throttle is shared with the other ways to log in. Nil is one of the server's own.
	Throttle *auth.Throttle
	Limits   Limits
	// Memory is what sessions draw on, or nil for no limit.
	Memory *quota.Pool
	Logger zerolog.Logger
}

// Limits bound what clients can make the server hold. Zero means the default.
type Limits struct {
	// Connections is the most sessions at a time.
	Connections int
	// PendingLogins is the most connections that have not logged in yet. The
	// oldest makes way for a new one, so silent ones cannot keep users out.
	PendingLogins int
	// LoginTime is how long a connection has to log in.
	LoginTime time.Duration
	// MessageSize is the longest message after login, other than COPY data. It
	// also bounds a session's named statements and portals together.
	MessageSize int
	// Statements is the most prepared statements of a session.
	Statements int
	// Portals is the most named portals and cursors of a session.
	Portals int
}

// maxLoginMessageSize is the longest message before login.
const maxLoginMessageSize = 16 << 10

func (l Limits) withDefaults() Limits {
	return Limits{
		Connections:   cmp.Or(l.Connections, 10_000),
		PendingLogins: cmp.Or(l.PendingLogins, 5_000),
		LoginTime:     cmp.Or(l.LoginTime, 30*time.Second),
		MessageSize:   cmp.Or(l.MessageSize, 256<<20),
		Statements:    cmp.Or(l.Statements, 20_000),
		Portals:       cmp.Or(l.Portals, 256),
	}
}
