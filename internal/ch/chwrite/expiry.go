package chwrite

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// A process may freeze, or its packets be held up, at any moment before a statement arrives. No check of
// its own can then call the statement back. But a server hangs up on an idle connection by its own clock,
// and takes the limit from the connection's last query.
const (
	idleSetting = "idle_connection_timeout"
	idleSeconds = 5

	// SendWithin is how soon after LimitIdle a statement must be sent to be sure of arriving in time.
	SendWithin = 3 * time.Second
	// closedWithin allows for the server's looking only once a second.
	closedWithin = (idleSeconds + 2) * time.Second

	// A statement up to this size arrives in one packet, with its settings. For the rest of a longer
	// one, a server waits its default receive_timeout, which no query can shorten.
	onePacket      = 800
	receiveTimeout = 300 * time.Second
)

// LimitIdle has the server run the connection's next statement only if that arrives within a few seconds.
// Any statement lifts the limit again.
func LimitIdle(ctx context.Context, conn *chconn.Conn) error {
	_, err := conn.Exec(ctx,
		chconn.Query{Text: "SELECT 1", IsLookup: true, Settings: slices.Concat(chconn.Unlogged(), []chconn.Setting{
			{Name: idleSetting, Value: strconv.Itoa(idleSeconds), Optional: true},
			{Name: "poll_interval", Value: "1", Optional: true},
		})})
	return err
}

// CheckLimitsIdle fails if the connection's user could write, and LimitIdle would have no effect.
func CheckLimitsIdle(conn *chconn.Conn) error {
	if conn.Allows(idleSetting) && conn.Allows("poll_interval") || conn.Settings()["readonly"].Value == "1" {
		return nil
	}
	return cherr.Errorf(cherr.Readonly, "The job was not sent, since its user may not change the settings %s and "+
		"poll_interval on %s. With `state` they keep a proxy that no longer leads from sending it late",
		idleSetting, conn.Address())
}

// LiftIdleLimit undoes LimitIdle. If the server has hung up already, the connection is closed.
func LiftIdleLimit(ctx context.Context, conn *chconn.Conn) {
	_, _ = conn.Exec(ctx, aside("SELECT 1"))
}

// ArrivesWithin is how long after LimitIdle a statement may still begin.
func ArrivesWithin(q chconn.Query) time.Duration {
	size := len(q.Text)
	for _, setting := range q.Settings {
		size += len(setting.Name) + len(setting.Value)
	}
	if size > onePacket {
		return closedWithin + receiveTimeout
	}
	return closedWithin
}
