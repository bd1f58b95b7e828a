package chconn

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket reads and writes with raw system calls, which is safe because the
// socket never blocks. An ordinary call wakes the runtime's monitor thread
// whenever the process was idle, as one that waits on ClickHouse nearly always
// is, and that took a quarter of a short query's CPU time.
type socket struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer

	// received counts the bytes since await, and awaited is its argument.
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

func newSocket(conn net.Conn, raw syscall.RawConn) *socket {
	s := &socket{Conn: conn, raw: raw, lowWater: 1}
	s.setLowWater = func(fd uintptr) {
		value := int32(s.lowWater)
		_, _, _ = syscall.RawSyscall6(unix.SYS_SETSOCKOPT, fd, syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
	}
	s.in = transfer{call: syscall.SYS_READ, attempt: s.in.try}
	s.out = transfer{call: syscall.SYS_WRITE, attempt: s.out.try}
	return s
}

// await has Read sleep until size more bytes have come, or its deadline. It
// returns how many bytes were read since the last call.
func (s *socket) await(size int) (received int) {
	received, s.received, s.awaited = s.received, 0, size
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
func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if missing := max(s.awaited-s.received, 1); missing != s.lowWater {
		s.lowWater = missing
		_ = s.raw.Control(s.setLowWater) // the read reports a closed socket
	}
	s.in.data = p
	n, err := s.in.result("read", s.raw.Read(s.in.attempt))
	s.received += n
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// Write implements io.Writer.
func (s *socket) Write(p []byte) (written int, err error) {
	for n := 0; err == nil && written < len(p); written += n {
		s.out.data = p[written:]
		n, err = s.out.result("write", s.raw.Write(s.out.attempt))
	}
	return written, err
}
