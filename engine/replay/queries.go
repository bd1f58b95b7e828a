package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine/replay/source"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/spool"
)

// queries is an opened source, and the tape with what was last read from it.
type queries struct {
	description string
	// logged is false for a script, whose author has chosen every query.
	logged bool
	tape   *source.Tape
	space  *spool.Space
	// pool and log are nil for a file.
	pool *chconn.Pool
	log  *source.Log
}

func readQueries(ctx context.Context, o *Options) (*queries, error) {
	q := &queries{space: spool.New("", math.MaxInt64)}
	q.tape = source.NewTape(q.space)
	var err error
	if o.From != nil {
		err = q.readLog(ctx, o)
	} else {
		err = q.readFile(ctx, o)
	}
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted while reading " + q.description)
	}
	if err == nil && q.tape.Len == 0 && !o.Follow {
		err = q.nothingToReplay(o.Filter)
	}
	if err != nil {
		q.close()
		return nil, err
	}
	q.logged = o.From != nil || q.tape.Logged
	return q, nil
}

func (q *queries) readLog(ctx context.Context, o *Options) error {
	q.description = "the query log of " + o.From.String() + describeWindow(o.Filter)
	q.pool = chconn.NewPool(*o.From)
	q.log = source.NewLog(q.pool, o.Filter)
	q.log.Flush(ctx)
	return q.log.Read(ctx, q.tape)
}

func (q *queries) readFile(ctx context.Context, o *Options) error {
	if o.File == "-" {
		q.description = "standard input" + describeWindow(o.Filter)
		// A read of a terminal or a pipe cannot be interrupted, so the copy is left to end with the input.
		in, out := io.Pipe()
		go func() {
			_, err := io.Copy(out, o.Stdin)
			out.CloseWithError(err)
		}()
		defer in.Close()
		defer context.AfterFunc(ctx, func() { in.Close() })()
		return source.ReadFile("standard input", in, o.Filter, q.tape)
	}
	q.description = o.File + describeWindow(o.Filter)
	file, err := os.Open(o.File)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })() // which ends the reading
	err = source.ReadFile(o.File, file, o.Filter, q.tape)
	return cmp.Or(ctx.Err(), err)
}

func describeWindow(filter source.Filter) string {
	const layout = time.DateTime + " UTC"
	text := ""
	if !filter.Since.IsZero() {
		text = " since " + filter.Since.UTC().Format(layout)
	}
	if !filter.Until.IsZero() {
		text += " until " + filter.Until.UTC().Format(layout)
	}
	return text
}

func (q *queries) nothingToReplay(filter source.Filter) error {
	var text strings.Builder
	text.WriteString("there is nothing to replay in " + q.description)
	for _, reason := range slices.Sorted(maps.Keys(q.tape.Skipped)) {
		fmt.Fprintf(&text, "\n  %d skipped: %s", q.tape.Skipped[reason], reason)
		if reason == source.NotARead {
			text.WriteString(" (--allow-writes sends these)")
		}
	}
	if len(filter.Databases) > 0 && len(q.tape.Skipped) == 0 {
		text.WriteString("\n  --database chooses queries by where they ran; " +
			"to run a script in a database, end the target's DSN with /NAME")
	}
	return errors.New(text.String())
}

// readMore replaces the tape by one with what has been logged since.
func (q *queries) readMore(ctx context.Context) error {
	q.tape.Close()
	q.tape = source.NewTape(q.space)
	return q.log.Read(ctx, q.tape)
}

func (q *queries) close() {
	q.tape.Close()
	if q.pool != nil {
		q.pool.Close()
	}
}
