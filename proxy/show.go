package proxy

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/proxy/operation"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/wire"
)

func (s *session) showStatement(name string) wire.Statement {
	if name == "" {
		return operation.Listing("SHOW", operation.TextFields("name", "setting", "description"), s.showAll)
	}
	fields := operation.TextFields(parameters.Title(name))
	return operation.Listing("SHOW", fields, func(ctx context.Context) ([][]pgtypes.Value, error) {
		value, err := s.currentSetting(ctx, name)
		return [][]pgtypes.Value{result.Texts(value)}, err
	})
}

func (s *session) showAll(context.Context) (rows [][]pgtypes.Value, _ error) {
	for _, parameter := range s.values.All() {
		rows = append(rows, result.Texts(parameter.Name, parameter.Value, parameter.Description))
	}
	for _, setting := range s.values.Settings {
		rows = append(rows, result.Texts(setting.Name, setting.Value, "A ClickHouse setting of this session."))
	}
	return rows, nil
}

// currentSetting returns a PostgreSQL parameter or a ClickHouse setting. The
// error for a name that is neither has the code sqlstate.UndefinedObject.
func (s *session) currentSetting(ctx context.Context, name string) (string, error) {
	value, known := s.values.Get(name)
	if !known && !parameters.IsPostgres(name) {
		value, known = s.values.Setting(name)
		var err error
		if chconn.Overrides(name) {
			value, known, err = s.overriddenSetting(ctx, name)
		} else {
			query := s.home.OwnQuery(s.values, "SELECT value FROM system.settings WHERE name = {name:String}")
			query.Params, query.IsLookup = append(query.Params, chconn.StringParam("name", name)), true
			err = s.account.Pool().Each(ctx, query, func(block *chblock.Block) error {
				value, known = block.Columns[0].String(0), true
				return nil
			})
		}
		if err != nil {
			return "", err
		}
	}
	if !known {
		return "", sqlstate.Errorf(sqlstate.UndefinedObject,
			"unrecognized configuration parameter %q", strings.ToLower(name))
	}
	return value, nil
}

// overriddenSetting returns a setting that no query can be asked for, since it would spoil that query.
func (s *session) overriddenSetting(ctx context.Context, name string) (value string, known bool, _ error) {
	if value, known = s.values.Setting(name); known {
		return value, true, nil
	}
	server, err := s.account.Capabilities(ctx)
	setting, known := server.Settings()[name]
	return setting.Value, known, err
}
