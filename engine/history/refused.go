package history

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const (
	// maxSetAside bounds the rows that are set aside. Beyond it the fault is taken for the table's, and all rows wait.
	maxSetAside = 100
	// asideInterval is how often those rows are offered again.
	asideInterval = 5 * time.Second
)

// errInParts says that parts of a batch are in the table, so that the rest must go in the same parts.
var errInParts = errors.New("the batch has been split")

// refusal is a server's answer to an INSERT that may be about its rows, and not about the table or the server.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func mayBeAboutRows(err error) bool {
	code := cherr.CodeOf(err)
	switch code.String() {
	case "MEMORY_LIMIT_EXCEEDED":
		return !strings.Contains(err.Error(), "(total)")
	case "TOO_LARGE_STRING_SIZE", "TOO_LARGE_ARRAY_SIZE", "TOO_MANY_ROWS", "TOO_MANY_BYTES", "TOO_MANY_ROWS_OR_BYTES",
		"VIOLATED_CONSTRAINT", "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO", "CANNOT_READ_ALL_DATA", "INCORRECT_DATA",
		"ATTEMPT_TO_READ_AFTER_EOF", "UNKNOWN_ELEMENT_OF_ENUM", "DECIMAL_OVERFLOW":
		return true
	}
	return false
}

func isRefused(err error) bool {
	_, isRefusal := errors.AsType[refusal](err)
	return isRefusal || errors.Is(err, errInParts)
}

// deliver returns once each row is in the table or set aside. What the server refuses is split until the rows are
// found that are to blame.
func (w *Writer) deliver(ctx context.Context, batch Batch) error {
	err := w.send(ctx, batch)
	if !isRefused(err) {
		return err
	}
	halves := batch.halves()
	for _, half := range halves {
		if err := w.deliver(ctx, half); err != nil {
			return err
		}
	}
	if halves != nil {
		return nil
	}
	if err = w.sendCut(ctx, batch, err); !isRefused(err) {
		return err
	}
	return w.aside.keep(batch, err)
}

// sendCut tries a single row with its long strings cut. If it has none, its refusal stands.
func (w *Writer) sendCut(ctx context.Context, row Batch, refused error) error {
	cut, isShorter := row.shortened()
	if !isShorter {
		return refused
	}
	w.log.Warn().Int("bytes", len(row.Rows)).Msg("the home server refuses a row of job history, so its texts are cut")
	return w.send(ctx, cut)
}

// setAside is the rows that the server will not take, each a batch on disk.
type setAside struct {
	offeredAt time.Time // belongs to the sender

	mu   sync.Mutex
	rows *outbox
	// runners has each row's runner, by its token.
	runners map[string]uint64
}

func openSetAside(rows *outbox) (*setAside, error) {
	a := &setAside{rows: rows, runners: map[string]uint64{}}
	for _, file := range rows.files {
		row, err := rows.read(file)
		if err != nil {
			return nil, err
		}
		a.runners[file.token] = row.runnerID()
	}
	return a, nil
}

func (a *setAside) keep(row Batch, reason error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, isKept := a.runners[row.Token]; !isKept && len(a.runners) == maxSetAside {
		return reason
	}
	if err := a.rows.keep(row); err != nil {
		return errors.Join(reason, err)
	}
	a.runners[row.Token] = row.runnerID()
	return nil
}

// offerAside sends the rows that were set aside again, now and then.
func (w *Writer) offerAside(ctx context.Context) error {
	a := w.aside
	if len(a.rows.files) == 0 || time.Since(a.offeredAt) < asideInterval {
		return nil
	}
	a.offeredAt = time.Now()
	for _, file := range slices.Clone(a.rows.files) {
		row, err := a.rows.read(file)
		if err != nil {
			return err
		}
		row.MaybeSent = true
		if err = w.send(ctx, row); isRefused(err) {
			err = w.sendCut(ctx, row, err)
		}
		if isRefused(err) {
			w.log.Error().Str("error", cherr.CodeOf(err).String()).Msg("the home server refuses a row of job history")
			continue
		}
		if err == nil {
			err = a.forget(file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *setAside) forget(file *outboxFile) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.rows.remove(file)
	if err == nil {
		delete(a.runners, file.token)
	}
	return err
}

// SetAside counts the rows that the server refuses.
func (w *Writer) SetAside() int {
	w.aside.mu.Lock()
	defer w.aside.mu.Unlock()
	return len(w.aside.runners)
}

// flushFor is Flush for a reader who must have every row of a runner.
func (w *Writer) flushFor(ctx context.Context, runnerID uint64) error {
	if err := w.Flush(ctx); err != nil {
		return err
	}
	return w.CheckWhole(runnerID)
}

// CheckWhole fails while any of a runner's rows is set aside.
func (w *Writer) CheckWhole(runnerID uint64) error {
	w.aside.mu.Lock()
	defer w.aside.mu.Unlock()
	for _, id := range w.aside.runners {
		if id == runnerID {
			return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
				"the runner's history lacks rows that the home server refuses").
				WithHint(
					"They are kept, and offered again every few seconds. clickrunner's log has the server's reason.")
		}
	}
	return nil
}
