package chconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
	driver "github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Select runs a Lookup on clickhouse-go, and calls visit
// for each row as it arrives. Row is a struct, in which every column of the
// result has a field of its exact Go type, tagged `ch:"column"`.
//
// The query's Purpose must be Internal, and it can have no external tables.
func Select[Row any](ctx context.Context, pool *Pool, q Query, visit func(Row) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c, err := pool.Get(ctx, q.Database, Internal)
	if err != nil {
		return err
	}
	defer c.Release()
	q.IsLookup = true
	if !c.suitsDriver() {
		return SelectOn(ctx, c, q, visit)
	}
	if c.driver == nil {
		if c.driver, err = clickhouse.Open(c.driverOptions()); err != nil {
			return err
		}
	}

	// The driver would send a deadline as max_execution_time, which a read-only user may not set.
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	rows, err := c.driver.Query(c.withQuery(running, q), q.Text)
	if err != nil {
		return c.driverError(ctx, err)
	}
	defer rows.Close()
	defer cancel() // before Close, which would otherwise read the rest

	var row, empty Row
	fields, err := fieldsOf(reflect.ValueOf(&row).Elem(), rows.Columns())
	if err != nil {
		return err
	}
	for rows.Next() {
		row = empty
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return c.driverError(ctx, rows.Err())
}

// suitsDriver is false where a lookup takes more than clickhouse-go can do: chunks, or care for a stuck setting.
func (c *Conn) suitsDriver() bool {
	return !c.offersChunks && c.Settings() != nil && len(c.profile.lookups.stuck) == 0
}

// SelectOn is Select on the connection itself, and so on its very node, where the driver's own might reach another.
// The driver only decodes the rows.
func SelectOn[Row any](ctx context.Context, c *Conn, q Query, visit func(Row) error) error {
	q.IsLookup = true
	return c.Each(ctx, q, func(block *chblock.Block) error {
		var encoded proto.Buffer
		block.Write(&encoded)
		decoded := driver.Block{ServerContext: &column.ServerContext{Revision: chblock.Revision, Timezone: time.UTC}}
		if err := decoded.Decode(encoded.Reader(), chblock.Revision); err != nil {
			return err
		}
		var row, empty Row
		fields, err := fieldsOf(reflect.ValueOf(&row).Elem(), decoded.ColumnsNames())
		for i := 0; i < decoded.Rows() && err == nil; i++ {
			row = empty
			for j, values := range decoded.Columns {
				err = cmp.Or(err, values.ScanRow(fields[j], i))
			}
			if err == nil {
				err = visit(row)
			}
		}
		return err
	})
}

// SelectAll is Select for a result that is small enough to hold.
func SelectAll[Row any](ctx context.Context, pool *Pool, q Query) (rows []Row, err error) {
	err = Select(ctx, pool, q, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// fieldsOf returns the address of each column's field. The driver's ScanStruct
// would look them up anew for every row.
func fieldsOf(row reflect.Value, columns []string) (addresses []any, err error) {
	fields := reflect.VisibleFields(row.Type())
	for _, name := range columns {
		i := slices.IndexFunc(fields, func(field reflect.StructField) bool { return field.Tag.Get("ch") == name })
		if i < 0 {
			return nil, fmt.Errorf("%s has no field for the column %s", row.Type(), name)
		}
		addresses = append(addresses, row.FieldByIndex(fields[i].Index).Addr().Interface())
	}
	return addresses, nil
}

// driverOptions describe a second connection to the same server and account.
func (c *Conn) driverOptions() *clickhouse.Options {
	const never = 100 * 365 * 24 * time.Hour
	options := &clickhouse.Options{
		Auth: clickhouse.Auth{
			Database: c.route.database, Username: c.endpoint.User, Password: c.endpoint.Password,
		},
		DialStrategy: c.dialDriver,
		DialTimeout:  c.endpoint.Patience(),
		// The driver applies this to a whole result, not to each read.
		ReadTimeout:     never,
		MaxIdleConns:    1,
		BlockBufferSize: 1,
	}
	options.ClientInfo.Products = []struct{ Name, Version string }{{Internal.ClientName(), fmt.Sprint(clientMajor)}}
	if c.endpoint.Compress {
		options.Compression = &clickhouse.Compression{Method: clickhouse.CompressionLZ4}
	}
	return options
}

// dialDriver gives the driver a socket of ours, because its own login cannot be
// cancelled, and leaves the socket open when it fails.
func (c *Conn) dialDriver(
	ctx context.Context, _ int, options *clickhouse.Options, login clickhouse.Dial,
) (result clickhouse.DialResult, err error) {
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	if err != nil {
		return result, &Error{Address: c.address, Err: err}
	}
	defer context.AfterFunc(ctx, func() { tcp.Close() })()
	onSocket := *options
	onSocket.DialContext = func(context.Context, string) (net.Conn, error) {
		return c.endpoint.secure(tcp, c.address), nil
	}
	if result, err = login(ctx, c.address, &onSocket); err != nil {
		tcp.Close()
		return result, &Error{Address: c.address, Err: err}
	}
	return result, nil
}

// withQuery puts all of a query but its text where the driver looks for it.
func (c *Conn) withQuery(ctx context.Context, q Query) context.Context {
	settings := clickhouse.Settings{}
	noEvents := Setting{Name: profileEventsSetting, Value: "0", Optional: true}
	endpointSettings, ownSettings := c.settingsOf(&q)
	for _, setting := range slices.Concat(endpointSettings, ownSettings, []Setting{noEvents}) {
		switch {
		case c.leavesOut(setting), setting.Optional && !c.Knows(setting.Name):
		case c.profile.isCustom(setting.Name):
			settings[setting.Name] = clickhouse.CustomSetting{Value: setting.Value}
		default:
			settings[setting.Name] = setting.Value
		}
	}
	params := clickhouse.Parameters{}
	for _, param := range q.Params {
		params[param.Name] = param.Value
	}
	return clickhouse.Context(ctx,
		clickhouse.WithQueryID(q.ID), clickhouse.WithSettings(settings), clickhouse.WithParameters(params))
}

// driverError turns the driver's errors into those of the rest of the package.
func (c *Conn) driverError(ctx context.Context, err error) error {
	exception, isException := errors.AsType[*clickhouse.Exception](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isException:
		return &cherr.Exception{Code: cherr.Code(exception.Code), Message: exception.Message}
	case NotSent(err):
		return err
	}
	return c.lose(err)
}
