package forward

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// A batch is written early when it reaches either bound, or when memory is short.
const (
	maxBatchBytes  = 32 << 20
	maxBatchTables = 32
)

// insertBatch gathers the rows of a driver's batch of forwarded INSERTs, so
// that each table gets one part instead of one for each row. They are written
// before the batch's Sync or Flush is answered, and before any other statement.
type insertBatch struct {
	// pending are in the order in which their tables first came.
	pending []pendingInsert
	size    int
	memory  quota.Claim
}

// fits reports whether there is memory to spare for a batch. A small one always fits.
func (b *insertBatch) fits(bytes int) bool { return bytes < 1<<20 || b.memory.ReachSpare(int64(bytes)) }

type pendingInsert struct {
	first    *dialect.ValuesInsert
	settings []dialect.Setting
	// query lacks its text, which grows with each statement.
	query chconn.Query
	text  []byte
}

// batchedInsert is an INSERT ... VALUES, whose rows may join the batch.
type batchedInsert struct{ *Statement }

// Execute implements wire.Statement.
func (b batchedInsert) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	f := b.forwarder
	if !f.Client.InBatch() && len(f.batch.pending) == 0 {
		return b.executeAlone(ctx, params)
	}
	e, err := b.bind(ctx, params)
	if err != nil {
		return wire.Result{}, err
	}
	values := e.translation.Insert
	if values == nil {
		return b.executeAlone(ctx, params)
	}
	pending, err := b.pendingFor(ctx, e.translation)
	if err != nil {
		return wire.Result{}, err
	}
	before := len(pending.text)
	pending.text = values.AppendRows(pending.text, e.arguments)
	if f.batch.size == 0 {
		f.batch.memory = quota.Of(ctx).Another()
	}
	f.batch.size += len(pending.text) - before
	// The text is copied twice on its way out.
	if f.batch.size > maxBatchBytes || !f.Client.InBatch() || !f.batch.fits(3*f.batch.size) {
		err = f.Flush(ctx)
	}
	return wire.Result{Command: b.generic.Command(), Counted: true, Count: values.Rows}, err
}

func (b batchedInsert) executeAlone(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	if err := b.forwarder.Flush(ctx); err != nil {
		return wire.Result{}, err
	}
	outcome, err := b.Statement.Execute(ctx, params)
	if err == nil {
		b.forwarder.Session.Wrote()
	}
	return outcome, err
}

// pendingFor returns the INSERT that a translation's rows are to join.
func (b batchedInsert) pendingFor(ctx context.Context, translation *dialect.Translation) (*pendingInsert, error) {
	batch, values := &b.forwarder.batch, translation.Insert
	i := slices.IndexFunc(batch.pending, func(pending pendingInsert) bool {
		return pending.first.Table == values.Table
	})
	if i >= 0 && batch.pending[i].first.Head == values.Head &&
		slices.Equal(batch.pending[i].settings, translation.Settings) {
		return &batch.pending[i], nil
	}
	// The rows of one table keep their order, which decides which replaces which.
	if i >= 0 || len(batch.pending) == maxBatchTables {
		if err := b.forwarder.Flush(ctx); err != nil {
			return nil, err
		}
	}
	query, err := execution{Statement: b.Statement, translation: translation}.query(ctx, values.Head)
	if err != nil {
		return nil, err
	}
	batch.pending = append(batch.pending, pendingInsert{
		first: values, settings: translation.Settings, query: query, text: []byte(values.Head),
	})
	return &batch.pending[len(batch.pending)-1], nil
}

// Flush writes the gathered rows, if there are any.
func (f *Forwarder) Flush(ctx context.Context) error {
	all := f.batch.pending
	defer f.Discard()
	for i, pending := range all {
		pending.query.Text = string(pending.text[:len(pending.text)-len(",")])
		server, err := f.connection(ctx, pending.query)
		if err == nil {
			_, err = server.Exec(ctx, pending.query)
		}
		if err != nil {
			report := *sqlstate.Of(f.explainFailure(err, operation.Writes))
			report.Where = "writing the batch's rows for table " + pending.first.Table
			if i > 0 {
				report.Where += "; those for the tables before it were written"
			}
			return &report
		}
		f.Session.Wrote()
	}
	return nil
}

// Discard drops the gathered rows.
func (f *Forwarder) Discard() {
	f.batch.memory.Release()
	f.batch = insertBatch{}
}
