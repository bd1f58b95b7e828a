package forward

import (
	"context"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go/proto"
	"golang.org/x/sync/errgroup"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/spool"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// copyBlockSize is how many bytes of values make a block. ClickHouse joins
// blocks into parts of its own size.
const copyBlockSize = 1 << 20

// tableSink checks a COPY's rows into blocks, and spools those until the last
// row is in, since ClickHouse cannot take back what it has been sent.
type tableSink struct {
	forwarder *Forwarder
	query     chconn.Query
	fields    []pgtypes.Field
	decoder   *typemap.Decoder
	// inputs are the columns of block, which has about size bytes.
	inputs []typemap.Input
	adders []typemap.BinaryAdder
	block  chblock.Block
	size   int
	rows   int64

	spooled *spool.Buffer
	blocks  int
	// One block is written to the spool, by writing, while the next is filled.
	encoded proto.Buffer
	writing errgroup.Group
}

// CopyFrom binds a COPY into a ClickHouse table.
func (f *Forwarder) CopyFrom(statement *translate.CopyFrom) operation.Route {
	run := func(ctx context.Context, _ []pgtypes.Value) (wire.Result, error) { return f.copyFrom(ctx, statement) }
	return operation.Route{Owner: operation.ClickHouse, Effect: operation.Writes, Statement: operation.Action{Run: run}}
}

func (f *Forwarder) copyFrom(ctx context.Context, statement *translate.CopyFrom) (wire.Result, error) {
	table, err := f.copyTarget(ctx, statement.Table)
	if err != nil {
		return wire.Result{}, err
	}
	query, err := f.copyQuery(ctx, table, statement.Columns)
	if err != nil {
		return wire.Result{}, err
	}
	// An INSERT of no rows gives the columns, and checks the user's rights.
	trial := query
	trial.Purpose = chconn.Internal
	insert, err := f.startInsert(ctx, trial)
	if err != nil {
		return wire.Result{}, err
	}
	if err := insert.Finish(ctx); err != nil {
		return wire.Result{}, err
	}
	k := &tableSink{
		forwarder: f, query: query, decoder: typemap.NewDecoder(f.Session.Values().Zone),
		spooled: f.Spool.NewBuffer(),
	}
	k.decoder.Order = statement.Options.DateOrder
	f.settleZones(k.decoder)
	declared := map[string]string{}
	for _, column := range table.Columns {
		declared[column.Name] = column.Declared
	}
	var types []*chtype.Type
	for _, column := range insert.Header().Columns {
		types = append(types, column.Type)
		input := typemap.NewInput(column.Name, column.Type)
		input.Declared = declared[column.Name]
		k.inputs, k.block.Columns = append(k.inputs, input), append(k.block.Columns, input.Column)
		field := typemap.DeclaredField(column.Name, column.Type, declared[column.Name])
		k.fields, k.adders = append(k.fields, field), append(k.adders, k.decoder.BinaryAdder(input, field.Type))
	}
	load := operation.CopyIn{CopyFrom: statement, Fields: k.fields, Types: types, Sink: k, ReadAhead: true}
	return load.Run(ctx, f.Client)
}

func (f *Forwarder) startInsert(ctx context.Context, query chconn.Query) (*chconn.Insert, error) {
	server, err := f.connection(ctx, query)
	if err != nil {
		return nil, err
	}
	return server.Insert(ctx, query)
}

// copyTarget matches names as spelled, then in lower case. What it cannot
// find it leaves for ClickHouse to refuse.
func (f *Forwarder) copyTarget(ctx context.Context, name translate.TableName) (*dialect.Table, error) {
	tables := environment{Forwarder: f, ctx: ctx}
	table, err := tables.Table(name.Database, name.Table)
	if table == nil && err == nil && (name.FoldedDatabase != name.Database || name.FoldedTable != name.Table) {
		table, err = tables.Table(name.FoldedDatabase, name.FoldedTable)
	}
	if table == nil {
		table = &dialect.Table{Database: name.Database, Name: name.Table}
	}
	return table, err
}

// copyQuery returns the INSERT for some of a table's columns, or for all if none is named.
func (f *Forwarder) copyQuery(ctx context.Context, table *dialect.Table, named []string) (chconn.Query, error) {
	text := table.Qualified()
	has := func(name string) bool {
		return slices.ContainsFunc(table.Columns, func(column dialect.Column) bool { return column.Name == name })
	}
	columns := make([]string, len(named))
	for i, column := range named {
		if folded := strings.ToLower(column); !has(column) && has(folded) {
			column = folded
		}
		columns[i] = column
	}
	if len(columns) > 0 {
		text += " (" + sqllex.QuoteNames(columns) + ")"
	}
	query := f.UserQuery("INSERT INTO " + text + " VALUES")
	request, err := f.request(ctx, query.Text, sqllex.ClickHouse)
	if err != nil {
		return query, err
	}
	needed, err := dialect.CopySettings(request, table)
	query.Settings = withSettings(query.Settings, needed)
	return query, err
}

func (k *tableSink) AddText(_ context.Context, row []pgtypes.Value) error {
	for i := range row {
		if err := k.decoder.Value(k.inputs[i], row[i]); err != nil {
			return operation.ColumnError{Column: i, Err: err}
		}
		k.size += len(row[i].Text)
	}
	return k.endRow()
}

func (k *tableSink) AddBinary(_ context.Context, row [][]byte) (err error) {
	size, adders := 0, k.adders[:len(row)]
	for i, data := range row {
		if data == nil {
			err = k.inputs[i].Null()
		} else {
			err = adders[i](data)
		}
		if err != nil {
			return operation.ColumnError{Column: i, Err: err}
		}
		size += len(data)
	}
	k.size += size
	return k.endRow()
}

func (k *tableSink) endRow() error {
	k.rows++
	// A value can take more room than its text, so the size is also measured.
	if k.size < copyBlockSize && (k.rows%256 != 0 || k.block.Size() < 2*copyBlockSize) {
		return nil
	}
	if err := k.writing.Wait(); err != nil {
		return err
	}
	k.encoded.Reset()
	k.block.Write(&k.encoded)
	k.block.Reset()
	k.size = 0
	k.blocks++
	k.writing.Go(func() error {
		_, err := k.spooled.Write(k.encoded.Buf)
		return err
	})
	return nil
}

func (k *tableSink) Finish(ctx context.Context) (int64, error) {
	if err := k.writing.Wait(); err != nil || k.rows == 0 {
		return 0, err
	}
	insert, err := k.forwarder.startInsert(ctx, k.query)
	if err != nil {
		return 0, err
	}
	defer insert.Close()
	// ClickHouse would cast the blocks to new types, past our checks.
	if !slices.EqualFunc(insert.Header().Columns, k.inputs, func(now *chblock.Column, then typemap.Input) bool {
		return now.Name == then.Name && now.Type.Name == then.Target.Name
	}) {
		return 0, sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
			"the table's columns changed during COPY; no rows were written")
	}
	if err := k.send(ctx, insert); err != nil {
		k.forwarder.Session.Wrote()
		report := *sqlstate.Of(err)
		report.Message = "COPY failed in ClickHouse, and some rows may have been written: " + report.Message
		return 0, &report
	}
	return k.rows, nil
}

func (k *tableSink) send(ctx context.Context, insert *chconn.Insert) error {
	if k.blocks > 0 {
		var block chblock.Block
		spooled := proto.NewReader(k.spooled.Reader())
		for range k.blocks {
			if err := block.Read(spooled); err != nil {
				return err
			}
			if err := insert.Write(ctx, &block); err != nil {
				return err
			}
		}
		k.writing.Go(k.spooled.Close) // which takes a while for a large file
	}
	if err := insert.Write(ctx, &k.block); err != nil {
		return err
	}
	return insert.Finish(ctx)
}

func (k *tableSink) Discard() {
	_ = k.writing.Wait() // nothing is kept either way
	k.spooled.Close()
}
