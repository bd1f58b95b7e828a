//go:build !linux

package chconn

import (
	"net"
	"syscall"
)

// socket is a plain one: only Linux's is tuned.
type socket struct{ net.Conn }

func newSocket(conn net.Conn, _ syscall.RawConn) *socket { return &socket{conn} }

func (*socket) await(int) (received int) { return 0 }
