package proxy

import (
	"context"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// session is the wire.Session of one client.
type session struct {
	proxy   *Proxy
	client  wire.Client
	account *home.Account
	// stopWatchingAccount undoes the session's ending with its password.
	stopWatchingAccount func() bool
	// database is the one logged in to. Names are looked up in values.Database.
	database string
	address  string
	activity activity

	// values are in force now, and lasting leaves out SET LOCAL. RESET goes
	// back to initial, and the client was last told of reported.
	values, lasting, initial, reported *parameters.Values

	tx        transaction
	held      heldRows
	inserts   insertBatch
	temporary temporaryTables

	// These stay empty until the session uses a runner, or makes a temporary one.
	submitter         *engine.Session
	temporaryDatabase string
}

// Parse implements wire.Session.
func (s *session) Parse(sql string) ([]wire.Statement, error) {
	parsed, err := translate.Split(sql, s.values.Rules)
	if err != nil {
		return nil, err
	}
	text := abridge(sql)
	statements := make([]wire.Statement, len(parsed))
	for i := range parsed {
		statements[i] = &statement{session: s, parsed: parsed[i], text: text}
	}
	return statements, nil
}

// nested returns a statement that runs as part of another.
func (s *session) nested(generic *translate.Generic) *statement {
	return &statement{session: s, parsed: generic}
}

// Flush implements wire.Session.
func (s *session) Flush(ctx context.Context) error { return s.inserts.flush(ctx, s) }

// Sync implements wire.Session.
func (s *session) Sync(ctx context.Context) error {
	if err := s.inserts.flush(ctx, s); err != nil {
		return err
	}
	if !s.tx.open && !s.held.empty() {
		if err := s.held.submit(ctx, s); err != nil {
			return err
		}
	}
	s.rest()
	return nil
}

// Abort implements wire.Session.
func (s *session) Abort() {
	s.inserts.discard()
	if s.tx.open {
		s.tx.failed = true
	} else {
		s.held.dropAfter(heldMark{})
	}
	s.rest()
}

// rest ends a round of statements.
func (s *session) rest() {
	if !s.tx.open {
		s.values = s.lasting
	}
	s.report()
	s.activity.rest(s.Status())
}

// report tells the client of the parameters that have changed.
func (s *session) report() {
	if s.reported == s.values {
		return
	}
	for name, value := range s.values.Changed(s.reported) {
		s.client.ReportParameter(name, value)
	}
	s.activity.name(s.values.Text("application_name"))
	s.reported = s.values
}

// Status implements wire.Session.
func (s *session) Status() wire.TxStatus {
	switch {
	case s.tx.failed:
		return wire.TxFailed
	case s.tx.open:
		return wire.TxOpen
	}
	return wire.TxIdle
}

// Timeout implements wire.Session.
func (s *session) Timeout() time.Duration { return s.values.Timeout }

// Close implements wire.Session.
func (s *session) Close() {
	s.stopWatchingAccount()
	s.proxy.unregister(s)
	s.inserts.discard()
	s.held.dropAfter(heldMark{})
	s.temporary.drop()
	if err := s.dropTemporaryRunners(context.Background()); err != nil {
		s.proxy.log.Error().Err(err).Uint32("session", s.client.PID()).Msg("cannot drop a session's temporary runners")
	}
	s.proxy.log.Debug().Uint32("session", s.client.PID()).Msg("session ended")
}

// notify sends a notice, unless client_min_messages holds it back.
func (s *session) notify(notice sqlstate.Notice) {
	switch least := s.values.Text("client_min_messages"); {
	case least == "error", least == "warning" && notice.Severity == sqlstate.SeverityNotice:
	default:
		s.client.Notify(notice)
	}
}
