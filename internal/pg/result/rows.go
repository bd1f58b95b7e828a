// Package result is the row stream that every owner of a statement hands to
// the wire.
package result

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// ChunkSize is the buffer length at which Rows.Append stops adding rows.
const ChunkSize = 128 << 10

// Rows is an open result. It is used by one goroutine at a time and can
// outlive the call that made it, as a suspended portal does.
type Rows interface {
	// Fields describes the columns.
	Fields() []pgtypes.Field
	// Append adds whole DataRow messages to buf, with column i in formats[i],
	// and says how many. It stops after limit rows (0 is no limit), soon after
	// buf passes ChunkSize, or when more would mean waiting; it adds at least
	// one row unless it returns an error. The end of the result is io.EOF. Rows
	// may come with any error, and buf never holds part of one.
	Append(ctx context.Context, buf []byte, formats []pgtypes.Format, limit int) ([]byte, int, error)
	// Close stops the work behind the result and frees it. It is safe twice.
	Close()
}
