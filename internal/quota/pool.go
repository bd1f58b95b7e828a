// Package quota shares out the process's memory, and the spool, so that no user can take all of either.
package quota

import (
	"sync"
	"sync/atomic"
)

// A user may hold so many times what is still free. One alone can take three quarters of a pool, and the next
// three quarters of the rest. Small work may go further, so that it runs beside the same user's large work.
const (
	largeRatio = 3
	smallRatio = 15
	// Work is small if it holds no more than this part of the pool.
	smallPart = 256
	// What could be done without is kept only while no more than this part of the pool is in use.
	sparePart = 4
)

// Pool is a number of bytes that users draw on. It is safe for concurrent use.
type Pool struct {
	limit    int64
	refusals atomic.Int64

	mu     sync.Mutex
	used   int64
	byUser map[string]int64
	// freed is closed when bytes come back. It is nil while nobody waits.
	freed chan struct{}
}

// NewPool returns a pool of limit bytes.
func NewPool(limit int64) *Pool { return &Pool{limit: limit, byUser: map[string]int64{}} }

// Limit is the size of the pool.
func (p *Pool) Limit() int64 { return p.limit }

// Used is the number of bytes that have been drawn.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Take draws bytes for work that will then hold total of them, if the user's share allows it.
func (p *Pool) Take(user string, bytes, total int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.take(user, bytes, total) {
		p.refusals.Add(1)
		return false
	}
	return true
}

// Refusals counts the work that has gone without.
func (p *Pool) Refusals() int64 { return p.refusals.Load() }

func (p *Pool) take(user string, bytes, total int64) bool {
	free := p.limit - p.used - bytes
	if free <= 0 || (p.byUser[user]+bytes)/p.ratio(total) > free {
		return false
	}
	p.add(user, bytes)
	return true
}

func (p *Pool) ratio(total int64) int64 {
	if total <= p.limit/smallPart {
		return smallRatio
	}
	return largeRatio
}

// takeOrWatch is Take, but on failure returns a channel that is closed when it is worth trying again.
func (p *Pool) takeOrWatch(user string, bytes, total int64) (freed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.take(user, bytes, total) {
		return nil
	}
	if p.freed == nil {
		p.freed = make(chan struct{})
	}
	return p.freed
}

// share is the most that one user's large work can hold.
func (p *Pool) share() int64 { return p.limit / (largeRatio + 1) * largeRatio }

// TakeSpare draws bytes that only save time, if the pool is far from full.
func (p *Pool) TakeSpare(user string, bytes int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used+bytes > p.limit/sparePart {
		return false
	}
	p.add(user, bytes)
	return true
}

// Force draws bytes for work that was accepted earlier, even past the limit.
func (p *Pool) Force(user string, bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(user, bytes)
}

// Give returns bytes that a user has drawn.
func (p *Pool) Give(user string, bytes int64) {
	if bytes == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(user, -bytes)
	if p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}

func (p *Pool) add(user string, bytes int64) {
	p.used += bytes
	p.byUser[user] += bytes
	if p.byUser[user] == 0 {
		delete(p.byUser, user)
	}
}
