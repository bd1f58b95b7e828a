package chconn

import (
	"strconv"
	"sync"
	"time"

	"github.com/ClickHouse/ch-go/proto"
)

// maxQuiet is well under the time after which balancers commonly drop a connection that says nothing.
const maxQuiet = 20 * time.Second

// keepalive pings a connection between its queries. It only writes: the next query passes over the pongs.
type keepalive struct {
	interval time.Duration

	mu sync.Mutex // held while it writes
	// timer is nil while the connection is in use.
	timer *time.Timer
}

// KeepAlive keeps the server, and any balancer before it, from closing the connection for being idle. It is for one
// that has a session's temporary tables, and lasts until Close. It must not be released to a pool afterwards.
func (c *Conn) KeepAlive() {
	interval := maxQuiet
	timeout, err := strconv.ParseFloat(c.Settings()["idle_connection_timeout"].Value, 64)
	if err == nil && timeout > 0 && timeout < 3*maxQuiet.Seconds() {
		interval = time.Duration(timeout * float64(time.Second) / 3)
	}
	c.keepalive, c.hasState = &keepalive{interval: interval}, true
}

// rest starts the pings, at the end of a query.
func (c *Conn) rest() {
	k := c.keepalive
	if k == nil || c.closed {
		return
	}
	c.link.unwatch() // or the end of the last query's context would fail a write
	k.mu.Lock()
	defer k.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(k.interval, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.timer != timer {
			return
		}
		if _, err := c.link.conn.Write([]byte{byte(proto.ClientCodePing)}); err == nil {
			timer.Reset(k.interval)
		}
	})
	k.timer = timer
}

// wake ends the pings, before the connection is used or closed.
func (c *Conn) wake() {
	k := c.keepalive
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.timer != nil {
		k.timer.Stop()
		k.timer = nil
	}
}
