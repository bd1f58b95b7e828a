package home

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// maxGrants bounds the answers that an account remembers.
	maxGrants    = 1 << 16
	checkTimeout = 10 * time.Second
)

// Grant is what follows CHECK GRANT. One that holds a name must be made by a
// function here, which quotes it.
type Grant string

// The grants that name nothing of a user's.
const (
	QueryRunnerEngine Grant = "TABLE ENGINE ON QueryRunner"
	SecurityNone      Grant = "ALLOW SQL SECURITY NONE ON *.*"
	Remote            Grant = "READ, WRITE ON REMOTE"
	System            Grant = "SYSTEM ON *.*"
	QueryLog          Grant = "SELECT ON system.query_log"
)

// Waiting is the privilege to wait for a runner's jobs.
const Waiting = "SYSTEM WAIT QUERY RUNNER"

// OnTable is a privilege, such as "INSERT", on a table or on some of its columns.
func OnTable(privilege, database, table string, columns ...string) Grant {
	if len(columns) > 0 {
		privilege += "(" + sqllex.QuoteNames(columns) + ")"
	}
	return Grant(privilege + " ON " + sqllex.QuoteName(database) + "." + sqllex.QuoteName(table))
}

// OnDatabase is a privilege on all of a database.
func OnDatabase(privilege, database string) Grant {
	return Grant(privilege + " ON " + sqllex.QuoteName(database) + ".*")
}

// Everywhere is a privilege on every database.
func Everywhere(privilege string) Grant { return Grant(privilege + " ON *.*") }

// SetDefiner is the right to make a table run as user.
func SetDefiner(user string) Grant { return Grant("SET DEFINER ON " + sqllex.QuoteName(user)) }

type answer struct {
	granted bool
	at      time.Time
}

// Require fails unless the account has every grant, also when it cannot tell.
func (a *Account) Require(ctx context.Context, grants ...Grant) error {
	for _, grant := range grants {
		granted, err := a.Has(ctx, grant)
		if err != nil {
			return err
		}
		if !granted {
			return a.denial(ctx, grant)
		}
	}
	return nil
}

// denial returns the error for a grant that CHECK GRANT refused. It also refuses a grant
// that the user has, if the user's profile forbids using it.
func (a *Account) denial(ctx context.Context, grant Grant) error {
	bounded, cancel := context.WithTimeout(ctx, outagePatience)
	defer cancel()
	server, _ := a.Capabilities(bounded) // without an answer, the grant is the likeliest cause
	settings := server.Settings()
	privilege, _, _ := strings.Cut(string(grant), " ")
	switch isDDL := privilege == "CREATE" || privilege == "ALTER" || privilege == "DROP"; {
	case privilege == "SHOW" || privilege == "SELECT" || settings == nil:
	case settings["readonly"].Value != "0":
		return cherr.Errorf(cherr.Readonly, "%s: Cannot execute query in readonly mode", a.Name)
	case isDDL && settings["allow_ddl"].Value == "0":
		return cherr.Errorf(cherr.QueryIsProhibited,
			"%s: Cannot execute query. DDL queries are prohibited for the user", a.Name)
	}
	return cherr.Errorf(cherr.AccessDenied,
		"%s: Not enough privileges. To execute this query, it's necessary to have the grant %s",
		a.Name, grant.Spelled(server))
}

// IsDenial tells a refusal by Require from a failure to check.
func IsDenial(err error) bool {
	code := cherr.CodeOf(err)
	return code == cherr.AccessDenied || code == cherr.Readonly || code == cherr.QueryIsProhibited
}

// Has reports whether the account has a grant, as of a moment ago.
func (a *Account) Has(ctx context.Context, grant Grant) (bool, error) {
	if known, ok := a.grants.Get(grant); ok && time.Since(known.at) < trustFor {
		return known.granted, nil
	}
	return a.check(ctx, grant, checkTimeout)
}

// Sees is Has for a grant that only allows seeing something. While the home server is
// unreachable its last answer is used, and without one the answer is no.
func (a *Account) Sees(ctx context.Context, grant Grant) bool {
	known, asked := a.grants.Get(grant)
	if asked && time.Since(known.at) < trustFor || recent(a.unansweredAt.Load()) {
		return known.granted
	}
	patience := checkTimeout
	if asked {
		patience = outagePatience
	}
	if granted, err := a.check(ctx, grant, patience); !IsOutage(err) {
		return granted
	}
	return known.granted
}

// learnEvery is how old an answer may be that is kept for an outage.
const learnEvery = time.Minute

// Learn asks about a grant unless it has lately, so that there is an answer
// during an outage. What it returns is too old to allow anything.
func (a *Account) Learn(ctx context.Context, grant Grant) bool {
	if known, asked := a.grants.Get(grant); asked && time.Since(known.at) < learnEvery {
		return known.granted
	}
	return a.Sees(ctx, grant)
}

// RequireLastKnown is Require, except that while the home server is unreachable the later
// of its answers decides: that on the grant, or a yes on a wider one that includes it.
func (a *Account) RequireLastKnown(ctx context.Context, grant, wider Grant) error {
	known, _ := a.grants.Get(grant)
	if widely, _ := a.grants.Get(wider); widely.granted && widely.at.After(known.at) {
		known = widely
	}
	if !known.granted {
		return a.Require(ctx, grant)
	}
	if recent(a.unansweredAt.Load()) {
		return nil
	}
	granted, err := a.check(ctx, grant, outagePatience)
	switch {
	case granted, IsOutage(err):
		return nil
	case err == nil:
		return a.denial(ctx, grant)
	}
	return err
}

// IsOutage reports whether a check failed because the home server did not answer.
func IsOutage(err error) bool {
	return chconn.NotSent(err) || chconn.Unanswered(err) ||
		err != nil && sqlstate.Of(err).Code == sqlstate.UnableToConnect
}

func (a *Account) check(ctx context.Context, grant Grant, patience time.Duration) (bool, error) {
	if patience == checkTimeout { // there is no older answer, so a server that wakes up is waited for
		endpoint := a.pool.Endpoint()
		patience = max(patience, endpoint.Patience())
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		sqlstate.Errorf(sqlstate.UnableToConnect, "cannot check the grant %s: the home server does not answer", grant))
	defer cancel()
	fresh, err := a.ask(ctx, grant)
	switch {
	case err == nil:
		a.grants.Add(grant, fresh)
		a.unansweredAt.Store(nil)
		return fresh.granted, nil
	case chconn.RefusesLogin(err):
		a.revoke()
		return false, cmp.Or(a.Err(), err)
	case IsOutage(err):
		a.unansweredAt.Store(new(time.Now()))
	}
	return false, err
}
