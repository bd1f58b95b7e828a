package typemap

import (
	"sync"

	"github.com/clickrunner/clickrunner/internal/pg/result"
)

// aheadChunks is how much work is worth waking another core for.
const aheadChunks = 8

// lookahead encodes later rows of the current block on a second goroutine,
// while its owner encodes and sends those before them. The block must not
// change until drop has returned.
type lookahead struct {
	working sync.WaitGroup
	encoder Encoder
	// buf has the rows from up to to. from is 0 while there are none.
	buf      []byte
	from, to int
}

func (a *lookahead) start(columns outputColumns, from, end int) {
	a.from, a.to, a.encoder.err = from, from, nil
	a.working.Go(func() {
		// A row that fails or panics is left to the owner, where it does so again.
		defer func() { _ = recover() }()
		a.buf, a.to = columns.appendRows(&a.encoder, a.buf[:0], from, end, aheadChunks*result.ChunkSize)
	})
}

// drop gives up the rows, if there are any.
func (a *lookahead) drop() {
	a.working.Wait()
	a.from = 0
}

// take adds the rows to buf, and returns the row after them.
func (a *lookahead) take(buf []byte) ([]byte, int) {
	from := a.from
	a.drop()
	if a.to > from {
		buf = append(buf, a.buf...)
	}
	return buf, a.to
}
