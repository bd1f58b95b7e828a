package history

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/datadir"
)

const (
	flushInterval = time.Second
	sendTimeout   = 20 * time.Second
	// closeTimeout is how long a shutdown waits for the server before it leaves the rows on disk.
	closeTimeout = 3 * time.Second
	// preparedFor is how long a reader trusts that nobody has dropped the table.
	preparedFor = 5 * time.Second

	// spillAfter is how long rows that the server does not take wait before they are synced to disk.
	spillAfter = 5 * time.Second

	// BatchSize is how many bytes of rows are worth sending at once.
	BatchSize = 4 << 20
	// maxBuffered is how many bytes of rows wait in memory before they go to disk.
	maxBuffered = 2 * BatchSize
)

// Batch is rows that are always sent together under one token, by which a
// repeat is recognized.
type Batch struct {
	Token string
	// Version is the RowsVersion that Rows were written in.
	Version int
	Rows    []byte
	// MaybeSent says that the table may have it already.
	MaybeSent bool
}

// Backlog is rows on disk.
type Backlog interface {
	// Oldest returns the same batch until Forget, also after a restart. It has
	// no token if the backlog is empty.
	Oldest() (Batch, error)
	Forget() error
}

// Journal has a copy of the rows that are in memory, under their tokens.
type Journal interface {
	// Undelivered returns, once, the rows that a crash took from memory.
	Undelivered() []Batch
	// Delivered is told of a batch that the server or the disk has.
	Delivered(token string)
	// Tidy is called about once a second.
	Tidy()
}

// Options say where history goes.
type Options struct {
	// Pool is the service account's.
	Pool     *chconn.Pool
	Database string
	// Node is the one of the home's nodes that is to have the history. If empty, Places has it, or it is found.
	Node   chconn.NodeID
	Places Places
	// TTL is how long rows are kept. Zero leaves the TTL of an existing table as it is.
	TTL time.Duration
	// Dir holds up to DiskLimit bytes of rows while the server is away.
	Dir       string
	DiskLimit int64
	Reserve   *datadir.Reserve
	// Durable holds the rows that were stored along with their jobs' outcomes.
	Durable  Backlog
	Journal  Journal
	Refusals Refusals
	// BeforeFlush waits for rows that are known to be coming.
	BeforeFlush func(context.Context)
	// BeforeWrite, if set, is the last use of a connection before a batch is sent on it.
	BeforeWrite func(context.Context, *chconn.Conn) error
	Log         zerolog.Logger
}

// Writer sends records to the table. It is safe for concurrent use.
type Writer struct {
	*Locator
	ttl         time.Duration
	lacking     atomic.Pointer[[]string]
	durable     Backlog
	journal     Journal
	beforeFlush func(context.Context)
	beforeWrite func(context.Context, *chconn.Conn) error
	log         zerolog.Logger

	aside   setAside
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu        sync.Mutex
	rows      []byte
	token     string    // that rows will be sent under
	cutAt     time.Time // when rows last left memory
	outbox    *outbox
	flushes   []chan error
	roundDone sync.Cond
	impatient bool
	lost      int

	// Only the sender uses these.
	spare      []byte
	unsaved    []Batch // neither the server nor the disk has them yet
	preparedAt time.Time
	ttlApplied bool
	failing    bool
	// sure says that no batch that waits has been sent before.
	sure bool
}

// Open starts a writer without connecting to anything.
func Open(options Options) (*Writer, error) {
	outbox, err := openOutbox(options.Dir, options.DiskLimit, options.Reserve)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &Writer{
		Locator: NewLocator(options.Pool, options.Database, options.Node, options.Places), ttl: options.TTL,
		durable: options.Durable, journal: options.Journal, beforeFlush: options.BeforeFlush,
		unsaved: options.Journal.Undelivered(), token: rand.Text(), cutAt: time.Now(),
		beforeWrite: options.BeforeWrite, log: options.Log, outbox: outbox, aside: setAside{stored: options.Refusals},
		wake: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}),
	}
	w.roundDone.L = &w.mu
	go w.run(ctx)
	return w, nil
}

// Waiting is the number of bytes of rows that the server does not have yet.
func (w *Writer) Waiting() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return int64(len(w.rows)) + w.outbox.size
}

// Write queues rows made by [Record.Append]. If neither the server nor the disk
// takes any more it waits, so that jobs pause instead of going unrecorded.
// It calls keepCopy with their token before they can be sent.
func (w *Writer) Write(rows []byte, keepCopy func(token string)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.rows) >= maxBuffered && w.spill() != nil {
		if w.impatient {
			w.lost += len(rows)
			return
		}
		w.roundDone.Wait()
	}
	keepCopy(w.token)
	w.rows = append(w.rows, rows...)
	if len(w.rows) >= BatchSize {
		w.nudge()
	}
}

// spill moves the rows in memory to disk, with mu held.
func (w *Writer) spill() error {
	if len(w.rows) == 0 {
		return nil
	}
	if err := w.outbox.keep(Batch{Token: w.token, Version: RowsVersion, Rows: w.rows}); err != nil {
		return err
	}
	w.journal.Delivered(w.cut(w.rows).Token)
	return nil
}

// cut ends the batch that is in memory, and starts another in spare, with mu held.
func (w *Writer) cut(spare []byte) Batch {
	batch := Batch{Token: w.token, Version: RowsVersion, Rows: w.rows}
	w.rows, w.token, w.cutAt = spare[:0], rand.Text(), time.Now()
	return batch
}

func (w *Writer) nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Flush returns once the table exists and has every row written so far.
func (w *Writer) Flush(ctx context.Context) error {
	w.beforeFlush(ctx)
	done := make(chan error, 1)
	w.mu.Lock()
	w.flushes = append(w.flushes, done)
	w.mu.Unlock()
	w.nudge()
	select {
	case err := <-done:
		return err
	case <-w.stopped:
		return errors.New("job history is closed")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// StopWaiting makes Write give up on rows that have nowhere to go, so that a
// shutdown can end.
func (w *Writer) StopWaiting() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.impatient = true
	w.roundDone.Broadcast()
}

// Close sends what it can in a moment, and leaves the rest on disk.
func (w *Writer) Close() error {
	w.stop()
	<-w.stopped
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	w.round(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.spill()
	if w.lost > 0 {
		return fmt.Errorf("%d bytes of job history are lost: the home server is away and the disk is full", w.lost)
	}
	if err != nil || len(w.unsaved) > 0 {
		return errors.Join(
			errors.New("job history is left to the journal: the home server is away and the disk is full"), err)
	}
	return nil
}

func (w *Writer) run(ctx context.Context) {
	defer close(w.stopped)
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-w.wake:
		}
		w.round(ctx)
		w.journal.Tidy()
	}
}

// round sends everything that waits, and answers the flushes that came before it.
func (w *Writer) round(ctx context.Context) {
	w.mu.Lock()
	flushes := w.flushes
	w.flushes = nil
	w.mu.Unlock()

	err := w.sendAll(ctx)
	if err == nil {
		err = w.offerAside(ctx)
	}
	if err == nil && len(flushes) > 0 && time.Since(w.preparedAt) > preparedFor {
		w.preparedAt = time.Time{}
		err = w.send(ctx, Batch{})
	}
	w.sure = err == nil
	if failing := err != nil; failing != w.failing && ctx.Err() == nil {
		w.failing = failing
		if failing {
			w.log.Error().Err(err).Msg("cannot write job history; it is kept, and sent again")
		} else {
			w.log.Info().Msg("job history is written again")
		}
	}
	for _, done := range flushes {
		done <- err
	}
	w.roundDone.Broadcast()
}

func (w *Writer) sendAll(ctx context.Context) error {
	err := w.sendUnsaved(ctx)
	if err == nil {
		err = w.drain(ctx, lockedOutbox{w})
	}
	w.mu.Lock()
	if err != nil {
		defer w.mu.Unlock()
		if time.Since(w.cutAt) > spillAfter {
			err = errors.Join(err, w.spill())
		}
		return err
	}
	batch := w.cut(w.spare)
	w.spare = nil
	w.mu.Unlock()

	if len(batch.Rows) > 0 {
		w.unsaved = append(w.unsaved, batch)
		if err := w.sendUnsaved(ctx); err != nil {
			return err
		}
	}
	if cap(batch.Rows) <= 2*maxBuffered {
		w.spare = batch.Rows
	}
	// Rows may have gone from memory to disk between the two steps above.
	if err := w.drain(ctx, lockedOutbox{w}); err != nil {
		return err
	}
	return w.drain(ctx, w.durable)
}

// sendUnsaved puts on disk what the server does not take.
func (w *Writer) sendUnsaved(ctx context.Context) (err error) {
	for len(w.unsaved) > 0 {
		batch := w.unsaved[0]
		if err == nil {
			err = w.deliver(ctx, batch)
		}
		if err != nil {
			if diskErr := (lockedOutbox{w}).keep(batch); diskErr != nil {
				return errors.Join(err, diskErr)
			}
		}
		w.journal.Delivered(batch.Token)
		w.unsaved = slices.Delete(w.unsaved, 0, 1)
	}
	return err
}

// drain ends with the first batch that is not full, or a busy backlog would keep it for ever.
func (w *Writer) drain(ctx context.Context, backlog Backlog) error {
	for first := true; ; first = false {
		batch, err := backlog.Oldest()
		if err != nil || batch.Token == "" {
			return err
		}
		if err := w.deliver(ctx, batch); err != nil {
			return err
		}
		if err := backlog.Forget(); err != nil {
			return err
		}
		// The first may have been cut in an earlier round.
		if backlog == w.durable && !first && len(batch.Rows) < BatchSize {
			return nil
		}
	}
}

// lockedOutbox is the outbox as a Backlog.
type lockedOutbox struct{ w *Writer }

func (o lockedOutbox) keep(batch Batch) error {
	o.w.mu.Lock()
	defer o.w.mu.Unlock()
	return o.w.outbox.keep(batch)
}

func (o lockedOutbox) Oldest() (Batch, error) {
	o.w.mu.Lock()
	defer o.w.mu.Unlock()
	return o.w.outbox.oldest()
}

func (o lockedOutbox) Forget() error {
	o.w.mu.Lock()
	defer o.w.mu.Unlock()
	return o.w.outbox.forget()
}
