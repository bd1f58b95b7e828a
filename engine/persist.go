package engine

import (
	"github.com/clickrunner/clickrunner/engine/journal"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/loader"
)

// queue is where a runner keeps its jobs' progress: the store if it is durable or the state is shared,
// and otherwise the journal.
type queue interface {
	Start(batch uint64, mark store.Mark) error
	Finish(batch uint64, mark store.Mark, historyRow []byte)
	Sync()
	Remove(batch uint64)
	Drop()
	Load(into store.Loader) error
}

// persist stores the batches, all or none.
func (e *Engine) persist(batches []*Batch) error {
	var stored []store.Batch
	journaled := make([]journal.Entry, 0, 1) // small enough to stay on the stack
	for _, b := range batches {
		switch queue := b.runner.queue.(type) {
		case *store.Queue:
			header := b.header()
			header.Queue, header.Rows = queue, b.rows.reader()
			stored = append(stored, header)
		case *journal.Queue:
			entry := journal.Entry{Header: b.header(), Queue: queue, Text: b.rows.text}
			if b.rows.buffer != nil {
				entry.Spooled = b.rows.buffer.Location()
			}
			journaled = append(journaled, entry)
		}
	}
	if len(journaled) > 0 {
		if err := e.disk.reserve.Admit(0); err != nil {
			return err
		}
		if err := e.journal.Add(journaled); err != nil {
			return err
		}
	}
	if stored == nil {
		return nil
	}
	err := e.store.Add(stored)
	for i := 0; err != nil && i < len(journaled); i++ {
		journaled[i].Queue.Remove(journaled[i].Header.FirstID)
	}
	return err
}

func (b *Batch) header() store.Batch {
	header := store.Batch{
		FirstID: b.firstID, Count: b.count, Accepted: b.accepted, User: b.sender.user, Submitted: b.submitted,
		Ended: b.place.skipped,
	}
	if b.tracked() && b.runner.setup.Load().Durable {
		header.Servers = b.groupServers()
	}
	if b.flags&hasDependsOn == 0 {
		return header
	}
	header.Dependencies = make(map[int][]uint64, len(b.jobs))
	var needs []*loader.Job
	for ordinal, j := range b.jobs {
		if j == nil {
			continue
		}
		needs = j.AppendDependencies(needs[:0])
		for _, needed := range needs {
			header.Dependencies[ordinal] = append(header.Dependencies[ordinal], needed.ID())
			if needed.Status() > loader.OK {
				header.Failed = append(header.Failed, needed.ID())
			}
		}
	}
	return header
}
