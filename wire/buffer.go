package wire

import (
	"sync"

	"github.com/clickrunner/clickrunner/internal/pg/result"
)

const (
	// idleBufferSize is the most that an idle connection keeps, each way.
	idleBufferSize = 4 << 10
	bulkInputSize  = 128 << 10
	// bulkOutputSize leaves room for the row that passes result.ChunkSize.
	bulkOutputSize = result.ChunkSize + 32<<10
	// flushSize is how much output is worth a write before a batch ends.
	flushSize = 32 << 10
)

// bufferPool lends large buffers to the connections that are moving data.
type bufferPool struct {
	size int
	free sync.Pool
}

func (p *bufferPool) get() *[]byte {
	if buf, ok := p.free.Get().(*[]byte); ok {
		return buf
	}
	return new(make([]byte, 0, p.size))
}

func (p *bufferPool) put(buf *[]byte) {
	if buf != nil {
		p.free.Put(buf)
	}
}
