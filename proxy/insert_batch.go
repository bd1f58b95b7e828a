package proxy

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// A batch is written early when it reaches either bound.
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
}

type pendingInsert struct {
	first    *valuesInsert
	settings []dialect.Setting
	// query lacks its text, which grows with each statement.
	query chconn.Query
	text  []byte
}

// batchedInsert is a forwarded INSERT ... VALUES.
type batchedInsert struct {
	*forwarded
	// values is the shape of translation, or nil if its rows cannot join others.
	translation *dialect.Translation
	values      *valuesInsert
}

// insertOperation owns the INSERTs of values that are not for a runner.
func (s *session) insertOperation(_ context.Context, generic *translate.Generic) (operation, error) {
	if generic.Verb != "INSERT" || sqlkind.InspectInsert(generic.Text, generic.Rules).Source != sqlkind.FromValues {
		return nil, nil
	}
	return &batchedInsert{forwarded: s.forwardOperation(generic)}, nil
}

func (*batchedInsert) effect() effect { return batches }

// Execute implements wire.Statement.
func (b *batchedInsert) Execute(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	s := b.session
	if !s.client.InBatch() && len(s.inserts.pending) == 0 {
		return b.executeAlone(ctx, params)
	}
	translation, arguments, err := s.bind(ctx, b.generic, params)
	if err != nil {
		return wire.Result{}, err
	}
	if translation != b.translation {
		b.translation, b.values = translation, parseValuesInsert(translation.Text, arguments)
	}
	if b.values == nil || translation.Then != nil || translation.Fields != nil {
		return b.executeAlone(ctx, params)
	}
	pending, err := s.inserts.pendingFor(ctx, s, translation, b.values)
	if err != nil {
		return wire.Result{}, err
	}
	before := len(pending.text)
	pending.text = b.values.appendRows(pending.text, arguments)
	s.inserts.size += len(pending.text) - before
	if s.inserts.size > maxBatchBytes || !s.client.InBatch() {
		err = s.inserts.flush(ctx, s)
	}
	return wire.Result{Command: b.generic.Command(), Counted: true, Count: b.values.rows}, err
}

func (b *batchedInsert) executeAlone(ctx context.Context, params []pgtypes.Value) (wire.Result, error) {
	if err := b.session.inserts.flush(ctx, b.session); err != nil {
		return wire.Result{}, err
	}
	outcome, err := b.forwarded.Execute(ctx, params)
	if err == nil {
		b.session.tx.wrote()
	}
	return outcome, err
}

// pendingFor returns the INSERT that a statement's rows are to join.
func (b *insertBatch) pendingFor(
	ctx context.Context, s *session, translation *dialect.Translation, values *valuesInsert,
) (*pendingInsert, error) {
	i := slices.IndexFunc(b.pending, func(pending pendingInsert) bool { return pending.first.table == values.table })
	if i >= 0 && b.pending[i].first.head == values.head && slices.Equal(b.pending[i].settings, translation.Settings) {
		return &b.pending[i], nil
	}
	// The rows of one table keep their order, which decides which replaces which.
	if i >= 0 || len(b.pending) == maxBatchTables {
		if err := b.flush(ctx, s); err != nil {
			return nil, err
		}
	}
	query, err := s.boundQuery(ctx, translation, values.head, nil)
	if err != nil {
		return nil, err
	}
	b.pending = append(b.pending, pendingInsert{
		first: values, settings: translation.Settings, query: query, text: []byte(values.head),
	})
	return &b.pending[len(b.pending)-1], nil
}

// flush writes the gathered rows, if there are any.
func (b *insertBatch) flush(ctx context.Context, s *session) error {
	all := b.pending
	b.discard()
	for i, pending := range all {
		pending.query.Text = string(pending.text[:len(pending.text)-len(",")])
		server, err := s.clickHouse(ctx, pending.query)
		if err == nil {
			_, err = server.Exec(ctx, pending.query)
		}
		if err != nil {
			report := *sqlstate.Of((&forwarded{session: s, kind: writes}).explainFailure(err))
			report.Where = "writing the batch's rows for table " + pending.first.table
			if i > 0 {
				report.Where += "; those for the tables before it were written"
			}
			return &report
		}
		s.tx.wrote()
	}
	return nil
}

func (b *insertBatch) discard() { *b = insertBatch{} }
