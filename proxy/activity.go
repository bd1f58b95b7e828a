package proxy

import (
	"strings"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/wire"
)

// maxActivityText is how much of a query pg_stat_activity shows.
const maxActivityText = 1024

// activity is what a user's other sessions can see of this one.
type activity struct {
	mu    sync.Mutex
	state activityState
}

type activityState struct {
	application string
	opened      time.Time
	// query is the running or last one. Its secrets are not masked yet.
	query      string
	queryStart time.Time
	running    bool
	status     wire.TxStatus

	transactionStart, rested time.Time
}

// abridge cuts a long query, so that an idle session does not keep it.
func abridge(sql string) string {
	if len(sql) <= maxActivityText {
		return sql
	}
	return strings.Clone(strings.ToValidUTF8(sql[:maxActivityText], ""))
}

func (a *activity) open() { a.state.opened, a.state.status = time.Now(), wire.TxIdle }

func (a *activity) start(query string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if !a.state.running && a.state.status == wire.TxIdle {
		a.state.transactionStart = now
	}
	a.state.query, a.state.queryStart, a.state.running = query, now, true
}

// endTransaction dates a transaction that follows with no rest in between.
func (a *activity) endTransaction() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.transactionStart = a.state.queryStart
}

func (a *activity) rest(status wire.TxStatus) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.running, a.state.status, a.state.rested = false, status, time.Now()
}

func (a *activity) name(application string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.application = application
}

func (a *activity) snapshot() activityState {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}
