package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/pgtypes"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
)

// translated returns a statement as ClickHouse is to run it.
func (s *session) translated(_ context.Context, generic *translate.Generic, declared []pgtypes.OID) (*dialect.Translation, error) {
	return dialect.Translate(dialect.Request{
		Text: generic.Text, Rules: generic.Rules, Declared: declared, Environment: environment{s},
		Session: dialect.Session{
			Dialect: dialect.Parse(s.values.Text("dialect")), User: s.account.Name, Database: s.values.Database, Zone: s.values.Zone,
		},
	})
}

type environment struct{ session *session }

func (environment) Table(_, _ string) (*dialect.Table, error) { return nil, nil }

func (e environment) Setting(name string) (string, bool) { return e.session.values.Get(name) }
