package chconn

import "sync/atomic"

// Headway is how far a running query has come, by its server's last report.
type Headway struct {
	ReadRows, ReadBytes       uint64
	WrittenRows, WrittenBytes uint64
	// TotalRows is the server's estimate of the rows to read, or 0.
	TotalRows uint64
}

// liveHeadway is written by the connection's user, and read by anyone.
type liveHeadway struct {
	readRows, readBytes, writtenRows, writtenBytes, totalRows atomic.Uint64
}

func (h *liveHeadway) store(progress Progress, totalRows uint64) {
	h.readRows.Store(progress.ReadRows)
	h.readBytes.Store(progress.ReadBytes)
	h.writtenRows.Store(progress.WrittenRows)
	h.writtenBytes.Store(progress.WrittenBytes)
	h.totalRows.Store(totalRows)
}

// Headway is that of the connection's latest query. It may be called from any goroutine.
func (c *Conn) Headway() Headway {
	h := &c.headway
	return Headway{
		ReadRows: h.readRows.Load(), ReadBytes: h.readBytes.Load(), TotalRows: h.totalRows.Load(),
		WrittenRows: h.writtenRows.Load(), WrittenBytes: h.writtenBytes.Load(),
	}
}
