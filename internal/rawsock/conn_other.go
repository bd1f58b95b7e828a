//go:build !linux

package rawsock

import (
	"net"
	"syscall"
)

// New returns conn as it is: only Linux's sockets are tuned.
func New(conn net.Conn, _ syscall.RawConn) net.Conn { return conn }
