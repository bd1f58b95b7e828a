package proxy

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/proxy/forward"
	"github.com/clickrunner/clickrunner/proxy/parameters"
	"github.com/clickrunner/clickrunner/proxy/runners"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/wire"
)

// session is the wire.Session of one client.
type session struct {
	proxy   *Proxy
	client  wire.Client
	account *home.Account
	// These undo the session's ending with its password, and with its proxy's lead.
	stopWatchingAccount func() bool
	stopWatchingProxy   func() bool
	// database is the one logged in to. Names are looked up in values.Database.
	database string
	activity activity

	// values are in force now, and lasting leaves out SET LOCAL. RESET goes
	// back to initial, and the client was last told of reported.
	values, lasting, initial, reported *parameters.Values

	// state is the memory of the values, and of the savepoints.
	state quota.Claim

	tx transaction

	control *control.Caller
	runners *runners.Front
	home    *forward.Forwarder
}

// Values returns the parameters that are in force.
func (s *session) Values() *parameters.Values { return s.values }

// controlClient is a session as a control.Client.
type controlClient struct{ s *session }

func (c controlClient) PID() uint32                        { return c.s.client.PID() }
func (c controlClient) Setting(name string) (string, bool) { return c.s.values.Setting(name) }
func (c controlClient) Query(text string) chconn.Query     { return c.s.home.UserQuery(text) }
func (c controlClient) Notify(notice sqlstate.Notice)      { c.s.Notify(notice) }

// Parse implements wire.Session.
func (s *session) Parse(ctx context.Context, sql string) ([]wire.Statement, error) {
	parsed, err := translate.Split(ctx, sql, s.values.Rules)
	if err != nil {
		return nil, err
	}
	text := abridge(sql)
	statements := make([]wire.Statement, len(parsed))
	rules := s.values.Rules
	for i := range parsed {
		rules = followDialect(parsed[i], rules)
		st := &statement{session: s, parsed: parsed[i], text: text}
		if generic, isGeneric := parsed[i].(*translate.Generic); isGeneric {
			st.scanCost = generic.ScanCost()
		}
		statements[i] = st
	}
	return statements, nil
}

// followDialect gives ClickHouse's strings to the statements that follow SET dialect = 'clickhouse' in one
// message, provided that each string still ends where it did. It returns the rules for the next statement.
func followDialect(parsed translate.Statement, rules sqllex.Rules) sqllex.Rules {
	switch st := parsed.(type) {
	case *translate.Set:
		for _, assignment := range st.Assignments {
			if strings.EqualFold(assignment.Name, "dialect") {
				if strings.EqualFold(strings.Join(assignment.Values, ""), "clickhouse") {
					return sqllex.Backslash
				}
				return sqllex.Standard
			}
		}
	case *translate.Generic:
		if st.Rules == sqllex.Standard && rules == sqllex.Backslash {
			before, _ := sqllex.Tokens(st.Text, st.Rules) // text without tokens fails when it is run
			after, _ := sqllex.Tokens(st.Text, rules)
			if slices.EqualFunc(before, after, func(a, b sqllex.Token) bool { return a.Text == b.Text }) {
				st.Rules = rules
			}
		}
	}
	return rules
}

// nested returns a statement that runs as part of another.
func (s *session) nested(generic *translate.Generic) *statement {
	return &statement{session: s, parsed: generic, scanCost: generic.ScanCost()}
}

// Flush implements wire.Session.
func (s *session) Flush(ctx context.Context) error { return s.home.Flush(ctx) }

// Sync implements wire.Session.
func (s *session) Sync(ctx context.Context) error {
	if err := s.home.Flush(ctx); err != nil {
		return err
	}
	if !s.tx.open {
		if err := s.runners.Submit(ctx); err != nil {
			return err
		}
	}
	s.rest()
	return nil
}

// Abort implements wire.Session.
func (s *session) Abort() {
	s.home.Discard()
	if s.tx.open {
		s.tx.failed, s.tx.unwinding = true, true
	} else {
		s.runners.DropHeld(0)
	}
	s.rest()
}

// rest ends a round of statements.
func (s *session) rest() {
	if !s.tx.open {
		s.values = s.lasting
	}
	s.followRole()
	if s.state.IsLarge() {
		s.state.Keep(s.stateSize(s.values))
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

// Charset implements wire.Session.
func (s *session) Charset() pgcharset.Charset { return s.values.Charset }

// Close implements wire.Session.
func (s *session) Close() {
	s.stopWatchingAccount()
	s.stopWatchingProxy()
	s.proxy.unregister(s)
	s.home.Discard()
	s.runners.DropHeld(0)
	s.home.DropTemporary()
	s.state.Release()
	if err := s.control.DropTemporary(context.Background()); err != nil {
		s.proxy.log.Error().Err(err).Uint32("session", s.client.PID()).Msg("cannot drop a session's temporary runners")
	}
	s.proxy.log.Debug().Uint32("session", s.client.PID()).Msg("session ended")
}

// Notify sends a notice, unless client_min_messages holds it back.
func (s *session) Notify(notice sqlstate.Notice) {
	switch least := s.values.Text("client_min_messages"); {
	case least == "error", least == "warning" && notice.Severity == sqlstate.SeverityNotice:
	default:
		s.client.Notify(notice)
	}
}
