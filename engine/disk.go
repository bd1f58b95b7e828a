package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/datadir"
)

const (
	diskInterval = time.Second
	// markBytes is about the room that a durable job's marks take in the store until its batch has ended.
	markBytes = 200
	// paceTimeout bounds a wait for history to leave a full disk.
	paceTimeout = 5 * time.Second
)

// diskWatch keeps the engine going on a full disk, and brings it back when there is room.
type diskWatch struct {
	// reserve is nil in an engine that keeps none.
	reserve  *datadir.Reserve
	watching sync.WaitGroup
	// unpaced counts the bytes of history since the last wait for it.
	unpaced atomic.Int64

	mu sync.Mutex
	// unrecorded are the dropped tables whose jobs could not be read back for their history rows.
	unrecorded []store.Table
}

// DiskIsFull reports whether new jobs are refused for want of room.
func (e *Engine) DiskIsFull() bool {
	if e.disk.reserve != nil {
		e.tendReserve()
	}
	return e.disk.reserve.IsShort()
}

func (e *Engine) tendReserve() {
	var pending int64
	for _, t := range e.sortedTables() {
		if r := t.runner.Load(); r != nil && e.state == nil && r.Options().Durable {
			r.mu.Lock()
			pending += r.tally.Pending
			r.mu.Unlock()
		}
	}
	e.disk.reserve.Tend(pending * markBytes)
}

// watchDisk runs until the engine closes.
func (e *Engine) watchDisk() {
	var wasFull bool
	// Loading is tried again only with more room than it has last failed with.
	var triedWith int64
	for ticks := time.Tick(diskInterval); ; {
		select {
		case <-e.life.Done():
			return
		case <-ticks:
		}
		isFull := e.DiskIsFull()
		switch {
		case isFull && !wasFull:
			e.log.Error().Msg("the disk is full; new jobs are refused")
		case wasFull && !isFull:
			e.log.Info().Msg("the disk has room again")
		}
		wasFull = isFull
		if isFull {
			if err := e.store.Shrink(); err != nil {
				e.log.Error().Err(err).Msg("cannot shrink the store")
			}
		}
		free := e.disk.reserve.Free()
		if !e.awaitsRoom() {
			triedWith = 0
		} else if free > triedWith+e.disk.reserve.Piece() {
			triedWith = free
			e.loadWithRoom()
		}
	}
}

func (t *table) awaitsRoom() bool { return datadir.IsFull(t.loadError()) }

func (e *Engine) awaitsRoom() bool {
	for _, t := range e.sortedTables() {
		if t.awaitsRoom() || t.startup != nil && !t.ready() && t.attached() && t.loadError() == nil {
			return true
		}
	}
	e.disk.mu.Lock()
	defer e.disk.mu.Unlock()
	return len(e.disk.unrecorded) > 0
}

// loadWithRoom gives another try to what a full disk has kept from loading.
func (e *Engine) loadWithRoom() {
	e.reloadWhere((*table).awaitsRoom)
	e.disk.mu.Lock()
	unrecorded := e.disk.unrecorded
	e.disk.unrecorded = nil
	e.disk.mu.Unlock()
	e.ddl.Lock()
	defer e.ddl.Unlock()
	for _, stored := range unrecorded {
		if !e.closed {
			e.destroy(&table{Table: stored, detached: true})
		}
	}
}

// recordLater keeps a dropped table until its jobs can be read back. The store keeps it for the next start too.
func (d *diskWatch) recordLater(stored store.Table) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unrecorded = append(d.unrecorded, stored)
}

// paceHistory keeps rows from piling up on a full disk faster than the home server takes them.
func (e *Engine) paceHistory(bytes int) {
	d := &e.disk
	if e.history == nil || !d.reserve.IsShort() || d.unpaced.Add(int64(bytes)) < d.reserve.Piece()/2 {
		return
	}
	ctx, cancel := context.WithTimeout(e.life, paceTimeout)
	defer cancel()
	_ = e.history.Flush(ctx) // if the server is away, the rows take what room there is
	d.unpaced.Store(0)
}
