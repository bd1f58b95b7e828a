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

	"github.com/clickrunner/clickrunner/engine/replay/report"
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
	// A file has no pools and no logs.
	pools []*chconn.Pool
	logs  []*source.Log
}

func readQueries(ctx context.Context, o *Options) (*queries, error) {
	q := &queries{space: spool.New("", math.MaxInt64)}
	q.tape = source.NewTape(q.space)
	var err error
	if len(o.From) > 0 {
		err = q.readLogs(ctx, o)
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
	q.logged = len(o.From) > 0 || q.tape.Logged
	return q, nil
}

func (q *queries) readLogs(ctx context.Context, o *Options) error {
	var names []string
	for _, endpoint := range o.From {
		pool := chconn.NewPool(endpoint)
		q.pools, q.logs = append(q.pools, pool), append(q.logs, source.NewLog(pool, o.Cluster, o.Filter))
		names = append(names, endpoint.String())
	}
	switch {
	case o.Cluster != "":
		q.description = "the query logs of the cluster " + o.Cluster + ", through " + names[0]
	case len(names) > 1:
		q.description = "the query logs of " + strings.Join(names, " and ")
	default:
		q.description = "the query log of " + names[0]
	}
	q.description += describeWindow(o.Filter)
	if o.Cluster == "" {
		if err := q.checkServers(ctx, o.From); err != nil {
			return err
		}
	}
	for _, log := range q.logs {
		if !log.Flush(ctx) && !o.Follow && time.Since(cmp.Or(o.Filter.Until, time.Now())) < time.Minute {
			q.tape.Notes = append(q.tape.Notes,
				"Not every log could be flushed, so the last few seconds may be missing")
		}
		if err := log.Read(ctx, q.tape); err != nil {
			return err
		}
	}
	return nil
}

// checkServers makes sure that each source is one server, and no two are the same.
func (q *queries) checkServers(ctx context.Context, sources []chconn.Endpoint) error {
	seen := map[string]chconn.Endpoint{}
	for _, endpoint := range sources {
		name, err := source.Identify(ctx, endpoint)
		if err != nil {
			return err
		}
		if other, twice := seen[name]; twice {
			return fmt.Errorf("%s and %s are the same server, whose queries would be sent twice", other, endpoint)
		}
		seen[name] = endpoint
	}
	if name, servers := source.LargestCluster(ctx, q.pools[0]); servers > uint64(len(sources)) {
		q.tape.Notes = append(q.tape.Notes, fmt.Sprintf(
			"The source is in the cluster %s, of %d servers; --from-cluster reads the logs of all", name, servers))
	}
	return nil
}

// readIgnored returns nil for "".
func readIgnored(path string) (*report.Ignored, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	ignored, tape := &report.Ignored{}, source.NewTape(spool.New("", math.MaxInt64))
	defer tape.Close()
	if err := source.ReadFile(path, file, source.Filter{Everything: true}, tape); errors.Is(err, source.ErrEmpty) {
		return ignored, nil
	} else if err != nil {
		return nil, err
	}
	for entry, err := range tape.Play() {
		if err != nil {
			return nil, err
		}
		ignored.Add(entry.Query)
	}
	return ignored, nil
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
	var errs []error
	for _, log := range q.logs {
		errs = append(errs, log.Read(ctx, q.tape))
	}
	return errors.Join(errs...)
}

func (q *queries) close() {
	q.tape.Close()
	for _, pool := range q.pools {
		pool.Close()
	}
}
