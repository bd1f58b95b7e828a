package engine

import (
	"maps"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Session is one client's use of the engine, from one goroutine at a time. It
// needs no closing.
type Session struct {
	engine  *Engine
	account *home.Account
	senders map[*Runner]*sender
	// scratch is lent to one batch at a time.
	scratch []byte
}

// sender is whose jobs a batch has.
type sender struct {
	user string
	// account is nil for jobs that have come back from disk, or that another user retries.
	account *home.Account
	// crashed says that its batches have come back from disk.
	crashed bool
	// The session's dealings with the runner are the same for every user that it queues for.
	*dealings
}

// dealings are how a session's jobs on a runner have gone since it last waited.
type dealings struct {
	result result // guarded by the runner's mu
	// hasQueued is never reset.
	hasQueued bool
	// reliesOnOthers says that unique_names has skipped a row for a job that was pending.
	reliesOnOthers bool
	// leftOut has the first ids of the unresolved jobs that its retries held back.
	leftOut map[uint64]bool
}

// NewSession starts a session of a user. Without a home server account is nil.
func (e *Engine) NewSession(account *home.Account) *Session {
	return &Session{engine: e, account: account}
}

func (s *Session) sender(r *Runner) *sender {
	if known := s.senders[r]; known != nil {
		return known
	}
	if s.senders == nil {
		s.senders = map[*Runner]*sender{}
	}
	if known := len(s.senders); known&(known-1) == 0 { // each time that it has doubled
		maps.DeleteFunc(s.senders, func(r *Runner, _ *sender) bool { return r.Closed() })
	}
	from := &sender{account: s.account, dealings: new(dealings)}
	if s.account != nil {
		from.user = s.account.Name
	}
	s.senders[r] = from
	return from
}

// senderFor returns the sender of the jobs that the session queues again for a user. It lends them no rights.
func (s *Session) senderFor(r *Runner, user string) *sender {
	own := s.sender(r)
	if user == own.user {
		return own
	}
	return &sender{user: user, dealings: own.dealings}
}

// account returns the home server's account that runs a local job, and its name for history.
func (e *Engine) account(
	definition *runnerdef.Definition, from *sender,
) (account *home.Account, runAs string, err error) {
	switch definition.Security {
	case runnerdef.None:
		return e.home.Unrestricted(), "", nil
	case runnerdef.Definer:
		account, err = e.definer(definition.Definer)
		return account, definition.Definer, err
	}
	if from.account != nil && from.account.Err() == nil {
		return from.account, from.user, nil
	}
	account, err = e.durableInvoker(from.user)
	if err != nil && from.account != nil {
		err = cherr.Errorf(cherr.AuthenticationFailed, "%v", from.account.Err())
	}
	return account, from.user, err
}

func (e *Engine) definer(user string) (*home.Account, error) {
	if account, ok := e.home.Configured(user); ok {
		return account, nil
	}
	return nil, cherr.Errorf(cherr.UnknownUser,
		"The definer `%s` is not listed under `users` in clickrunner's configuration, "+
			"so there is no password to run its queries with", user)
}

func (e *Engine) durableInvoker(user string) (*home.Account, error) {
	if account, ok := e.home.Configured(user); ok {
		return account, nil
	}
	return nil, cherr.Errorf(cherr.AccessDenied, "%s is not listed under `users` in clickrunner's configuration. "+
		"A durable runner with SQL SECURITY INVOKER takes only such users, "+
		"since it stores no password to resume their jobs with", user)
}

// checkAccount refuses jobs that nobody could run.
func (r *Runner) checkAccount(from *sender) (err error) {
	switch setup := r.setup.Load(); {
	case setup.Cluster != "":
		_, err = r.engine.cluster(setup.Cluster)
	case setup.definition.Security == runnerdef.Definer:
		_, err = r.engine.definer(setup.definition.Definer)
	case setup.definition.Security != runnerdef.None && (setup.Durable || from.account == nil):
		_, err = r.engine.durableInvoker(from.user)
	}
	return err
}
