// Package forward runs a session's statements on the home server, as its user:
// queries, writes, COPY, and a driver's batches of INSERTs.
package forward

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/catalog"
	"github.com/clickrunner/clickrunner/catalog/system"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/ch/schema"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/spool"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/translate/dialect"
	"github.com/clickrunner/clickrunner/wire"
)

// Session is what a Forwarder asks of the session that it serves.
type Session interface {
	Values() *parameters.Values
	// BlockStart is when the transaction block began, and zero outside one.
	BlockStart() time.Time
	// Wrote records a write that ROLLBACK cannot undo.
	Wrote()
	// Notify sends a notice, unless the client has asked for none.
	Notify(notice sqlstate.Notice)
}

// Forwarder is one session's way to the home server. It must end with Discard and DropTemporary.
type Forwarder struct {
	Session Session
	Client  wire.Client
	Account *home.Account
	Home    *home.Server
	// Schema is the home server's tables, as Account sees them.
	Schema       schema.Reader
	Translations *dialect.Cache
	Spool        spool.Share
	// Runners, Clusters, System and Catalog have the tables that ClickHouse lacks.
	Runners  Runners
	Clusters Clusters
	System   *system.Reader
	Catalog  catalog.Session

	temporary temporaryTables
	batch     insertBatch
}

// UserQuery returns ClickHouse text as a query of the client's, with the
// session's database, time zone and settings.
func (f *Forwarder) UserQuery(text string) chconn.Query {
	query := f.OwnQuery(f.Session.Values(), text)
	query.Purpose = chconn.Forwarded
	return query
}

// OwnQuery is UserQuery for what the proxy asks on the client's behalf.
func (f *Forwarder) OwnQuery(values *parameters.Values, text string) chconn.Query {
	query := chconn.Query{Database: values.Database, Text: text, Spool: &f.Spool}
	if values.Zone.String() != f.Home.Info().Zone.String() {
		query.Settings = append(query.Settings, zoneSetting(values))
	}
	for _, setting := range values.Settings {
		if name, isParam := strings.CutPrefix(setting.Name, "param_"); isParam {
			query.Params = append(query.Params, chconn.Param{Name: name, Value: setting.Value})
		} else {
			query.Settings = append(query.Settings, setting)
		}
	}
	return query
}

const zoneSettingName = "session_timezone"

func zoneSetting(values *parameters.Values) chconn.Setting {
	return chconn.Setting{Name: zoneSettingName, Value: values.Zone.String(), Optional: true}
}

// MapRows has ClickHouse compute expressions for each row of a block, whose
// columns they know as _0, _1 and so on. The session's settings stay out of
// it, since some of them filter results.
func (f *Forwarder) MapRows(
	ctx context.Context, input *chblock.Block, expressions []string, visit func(*chblock.Block) error,
) error {
	sending := quota.Of(ctx).Another()
	defer sending.Release()
	if err := sending.Take(ctx, 2*int64(input.Size())); err != nil {
		return err
	}
	// The rows are numbered, since ClickHouse promises no order.
	numbers := chblock.NewColumn("_row", chtype.MustParse("UInt32"))
	for row := range input.Rows() {
		numbers.AppendUint(uint64(row))
	}
	sent := &chblock.Block{Columns: []*chblock.Column{numbers}}
	for i, column := range input.Columns {
		renamed := *column
		renamed.Name = fmt.Sprint("_", i)
		sent.Columns = append(sent.Columns, &renamed)
	}
	query := chconn.Query{
		Database: f.Session.Values().Database,
		Text:     "SELECT " + strings.Join(expressions, ", ") + " FROM _rows ORDER BY _row",
		Settings: []chconn.Setting{zoneSetting(f.Session.Values())},
		External: []chconn.Table{
			{Name: "_rows", Blocks: func(send func(*chblock.Block) error) error { return send(sent) }},
		},
	}
	missing := input.Rows()
	err := f.Account.Pool().Each(ctx, query, func(block *chblock.Block) error {
		missing -= block.Rows()
		return visit(block)
	})
	if err == nil && missing != 0 {
		return cherr.Errorf(cherr.IncorrectQuery,
			"An expression, or a limit of the user's, changed the number of rows for a QueryRunner table")
	}
	return err
}
