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
	if cut, isShorter := batch.shortened(); isShorter {
		w.log.Warn().Int("bytes", len(batch.Rows)).Msg("the home server refuses a row of job history, so it is cut")
		batch, err = cut, w.send(ctx, cut)
	}
	if !isRefused(err) {
		return err
	}
	return w.aside.keep(batch, err)
}

// Refusals stores the rows that are set aside, each as a batch.
type Refusals interface {
	Refused() ([]Batch, error)
	KeepRefused(row Batch) error
	ForgetRefused(token string) error
}

// setAside is the rows that the server will not take.
type setAside struct {
	stored    Refusals
	offeredAt time.Time // belongs to the sender

	mu sync.Mutex
	// rows is replaced, never changed.
	rows []Batch
}

// LoadRefused takes over the rows that an earlier writer has set aside.
func (w *Writer) LoadRefused() error {
	rows, err := w.aside.stored.Refused()
	w.aside.change(func([]Batch) []Batch { return rows })
	return err
}

func (a *setAside) list() []Batch {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rows
}

func (a *setAside) change(apply func([]Batch) []Batch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rows = apply(slices.Clone(a.rows))
}

func (a *setAside) keep(row Batch, reason error) error {
	switch kept := a.list(); {
	case slices.ContainsFunc(kept, row.isSame):
		return nil
	case len(kept) >= maxSetAside:
		return reason
	}
	row.Rows = slices.Clone(row.Rows)
	if err := a.stored.KeepRefused(row); err != nil {
		return errors.Join(reason, err)
	}
	a.change(func(rows []Batch) []Batch { return append(rows, row) })
	return nil
}

func (b *Batch) isSame(other Batch) bool { return b.Token == other.Token }

// offerAside sends the rows that were set aside again, now and then.
func (w *Writer) offerAside(ctx context.Context) error {
	a := &w.aside
	if time.Since(a.offeredAt) < asideInterval {
		return nil
	}
	a.offeredAt = time.Now()
	for _, row := range a.list() {
		row.MaybeSent = true
		err := w.send(ctx, row)
		if isRefused(err) {
			// The server's message may quote the row.
			w.log.Error().Stringer("code", cherr.CodeOf(err)).Msg("the home server refuses a row of job history")
			continue
		}
		if err == nil {
			err = a.stored.ForgetRefused(row.Token)
		}
		if err != nil {
			return err
		}
		a.change(func(rows []Batch) []Batch { return slices.DeleteFunc(rows, row.isSame) })
	}
	return nil
}

// SetAside counts the rows that the server refuses.
func (w *Writer) SetAside() int { return len(w.aside.list()) }

// flushFor is Flush for a reader who must have every row of a runner.
func (w *Writer) flushFor(ctx context.Context, runnerID uint64) error {
	if err := w.Flush(ctx); err != nil {
		return err
	}
	return w.CheckWhole(runnerID)
}

// CheckWhole fails while any of a runner's rows is set aside.
func (w *Writer) CheckWhole(runnerID uint64) error {
	for _, row := range w.aside.list() {
		if row.runnerID() == runnerID {
			return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
				"the runner's history lacks rows that the home server refuses").
				WithHint(
					"They are kept, and offered again every few seconds. clickrunner's log has the server's reason.")
		}
	}
	return nil
}
