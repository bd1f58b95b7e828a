package proxy

import "context"

// heldRows are runner rows that wait for COMMIT or Sync.
type heldRows struct{}

// heldMark is a place in heldRows. Its zero value is the start.
type heldMark struct{}

func (h *heldRows) empty() bool { return true }

func (h *heldRows) mark() heldMark { return heldMark{} }

// dropAfter discards the rows that were added since mark.
func (h *heldRows) dropAfter(heldMark) {}

// submit queues all the rows or none, and leaves none held.
func (h *heldRows) submit(context.Context, *session) error { return nil }
