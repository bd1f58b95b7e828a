package chconn

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/spool"
)

// rowCopies is the memory that converting and sending a row takes, as a multiple of its size.
const rowCopies = 4

// resultRoom is the chblock.Room of a query's result. It draws on the memory of the statement that has asked.
type resultRoom struct {
	// ctx is that of the call which reads.
	ctx   context.Context
	claim quota.Claim
	// forRows is the part of the claim that is for the longest row.
	forRows   int
	spool     *spool.Share
	overflows []*spool.Buffer
}

func (r *resultRoom) open(ctx context.Context, q *Query) {
	r.close()
	r.ctx, r.claim, r.spool = ctx, quota.Of(ctx).Another(), q.Spool
}

// Grow implements chblock.Room.
func (r *resultRoom) Grow(bytes int) error { return r.claim.Take(r.ctx, int64(bytes)) }

// Overflow implements chblock.Room.
func (r *resultRoom) Overflow() *spool.Buffer {
	if r.spool == nil {
		return nil
	}
	buffer := r.spool.NewBuffer()
	r.overflows = append(r.overflows, buffer)
	return buffer
}

// fitRows takes the memory to work on a block's rows, one at a time.
func (r *resultRoom) fitRows(block *chblock.Block) error {
	more := rowCopies*block.LongestRow() - r.forRows
	if more <= 0 {
		return nil
	}
	r.forRows += more
	return r.Grow(more)
}

func (r *resultRoom) dropOverflows() {
	for _, buffer := range r.overflows {
		buffer.Close()
	}
	r.overflows = nil
}

func (r *resultRoom) close() {
	r.dropOverflows()
	r.claim.Release()
	r.forRows = 0
}
