package rawsock

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Conn reads and writes with raw system calls, which is safe because the
// socket never blocks. An ordinary call wakes the runtime's monitor thread
// whenever the process was idle, as one that waits on ClickHouse nearly always
// is, and that took a quarter of a short query's CPU time.
type Conn struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer

	// received counts the bytes since Await, and awaited is its argument.
	received, awaited int
	lowWater          int
	setLowWater       func(fd uintptr)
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
	c := &Conn{Conn: conn, raw: raw, lowWater: 1}
	c.setLowWater = func(fd uintptr) {
		value := int32(c.lowWater)
		_, _, _ = syscall.RawSyscall6(unix.SYS_SETSOCKOPT, fd, syscall.SOL_SOCKET,
			syscall.SO_RCVLOWAT, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
	}
	c.in = transfer{call: syscall.SYS_READ, attempt: c.in.try}
	c.out = transfer{call: syscall.SYS_WRITE, attempt: c.out.try}
	return c
}

// Await has Read sleep until size more bytes have come, or its deadline. It
// returns how many bytes were read since the last call.
func (c *Conn) Await(size int) (received int) {
	received, c.received, c.awaited = c.received, 0, size
	return received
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
	if missing := max(c.awaited-c.received, 1); missing != c.lowWater {
		c.lowWater = missing
		_ = c.raw.Control(c.setLowWater) // the read reports a closed socket
	}
	c.in.data = p
	n, err := c.in.result("read", c.raw.Read(c.in.attempt))
	c.received += n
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
