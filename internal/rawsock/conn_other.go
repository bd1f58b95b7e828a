//go:build !linux

package rawsock

import (
	"net"
	"syscall"
)

// Conn is a plain socket: only Linux's is tuned.
type Conn struct{ net.Conn }

// New wraps conn.
func New(conn net.Conn, _ syscall.RawConn) *Conn { return &Conn{conn} }

// Await does nothing.
func (*Conn) Await(int) (received int) { return 0 }
