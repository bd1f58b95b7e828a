package rawsock

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Conn reads and writes with raw system calls, which is safe because the
// socket never blocks. An ordinary call wakes the runtime's monitor thread
// whenever the process was idle, as one that waits on ClickHouse nearly always
// is, and that took a quarter of a short query's CPU time.
type Conn struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer
}

// transfer is the state of one direction, kept so that a call allocates nothing.
type transfer struct {
	call    uintptr
	attempt func(fd uintptr) (done bool)
	data    []byte
	count   int
	errno   syscall.Errno
}

// New wraps conn, whose descriptor is raw.
func New(conn net.Conn, raw syscall.RawConn) *Conn {
	c := &Conn{Conn: conn, raw: raw}
	c.in = transfer{call: syscall.SYS_READ, attempt: c.in.try}
	c.out = transfer{call: syscall.SYS_WRITE, attempt: c.out.try}
	return c
}

func (t *transfer) try(fd uintptr) bool {
	for {
		count, _, errno := syscall.RawSyscall(t.call, fd, uintptr(unsafe.Pointer(&t.data[0])), uintptr(len(t.data)))
		if errno != syscall.EINTR {
			t.count, t.errno = int(count), errno
			return errno != syscall.EAGAIN
		}
	}
}

// result ends a transfer for which the wait gave err.
func (t *transfer) result(operation string, err error) (int, error) {
	t.data = nil
	if err == nil && t.errno != 0 {
		err = os.NewSyscallError(operation, t.errno)
	}
	if err != nil {
		return 0, err
	}
	return t.count, nil
}

// Read implements io.Reader.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.in.data = p
	n, err := c.in.result("read", c.raw.Read(c.in.attempt))
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// Write implements io.Writer.
func (c *Conn) Write(p []byte) (written int, err error) {
	for n := 0; err == nil && written < len(p); written += n {
		c.out.data = p[written:]
		n, err = c.out.result("write", c.raw.Write(c.out.attempt))
	}
	return written, err
}
