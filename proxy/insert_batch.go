package proxy

import "context"

// insertBatch gathers the rows of a driver's batch of forwarded INSERTs.
type insertBatch struct{}

// flush writes the gathered rows, if there are any.
func (b *insertBatch) flush(context.Context, *session) error { return nil }

func (b *insertBatch) discard() {}
