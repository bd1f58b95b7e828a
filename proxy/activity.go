package proxy

import (
	"strings"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/wire"
)

// maxActivityText is how much of a query pg_stat_activity shows.
const maxActivityText = 1024

// activity is what a user's other sessions can see of this one.
type activity struct {
	mu sync.Mutex
	// shown has the running or last query, whose secrets are not masked yet.
	shown catalog.Backend
}

// Two of the states that pg_stat_activity shows.
const idle, active = "idle", "active"

// abridge cuts a long query, so that an idle session does not keep it.
func abridge(sql string) string {
	if len(sql) <= maxActivityText {
		return sql
	}
	return strings.Clone(strings.ToValidUTF8(sql[:maxActivityText], ""))
}

func (a *activity) start(query string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if a.shown.State == idle {
		a.shown.TransactionStart = now
	}
	a.shown.State, a.shown.StateChange = active, now
	a.shown.Query, a.shown.QueryStart = query, now
}

// endTransaction dates a transaction that follows with no rest in between.
func (a *activity) endTransaction() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shown.TransactionStart = a.shown.QueryStart
}

func (a *activity) rest(status wire.TxStatus) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shown.StateChange = time.Now()
	switch status {
	case wire.TxOpen:
		a.shown.State = "idle in transaction"
	case wire.TxFailed:
		a.shown.State = "idle in transaction (aborted)"
	default:
		a.shown.State = idle
	}
}

func (a *activity) name(application string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shown.Application = application
}

func (a *activity) snapshot() catalog.Backend {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.shown
}
