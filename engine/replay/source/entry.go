// Package source reads the queries that a replay sends: from a server's query
// log, an export of one, or a SQL script.
package source

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Entry is a query to replay.
type Entry struct {
	Query    string
	Database string
	Settings []chconn.Setting
	// Time is when the query started. It is zero if the source has no times.
	Time time.Time
}

// Reason says why a query is not replayed.
type Reason string

// The reasons.
const (
	NotARead       Reason = "not a read"
	CutOff         Reason = "the log cut its text off"
	HiddenSecret   Reason = "the log hid a secret in it"
	TemporaryTable Reason = "uses a temporary table"
	NoData         Reason = "an INSERT without its data"
	Session        Reason = "changes only its session"
	Canceled       Reason = "was cancelled originally"
	FailedBefore   Reason = "failed originally"
	NoQuery        Reason = "a record with no query"
)

// Unchecked reports whether the query may be a read that a client relies on.
func (r Reason) Unchecked() bool {
	return r == CutOff || r == HiddenSecret || r == TemporaryTable || r == NoQuery
}

// Filter chooses among a source's queries. Its zero value takes every read that succeeded.
type Filter struct {
	// Since and Until bound the start times; Until is not included. Zero is no bound.
	Since, Until time.Time
	// Zone is that of an export's times, if they name none. Without it they are taken as they
	// are written, which will not do if Instants says that the bounds are more than a clock's reading.
	Zone             *time.Location
	Instants         bool
	Users, Databases []string
	// Sample is the share of the queries to take, from above 0 to 1. Zero takes all.
	Sample float64
	Writes bool
	// Failures takes the queries that failed, which only a comparison can judge.
	Failures bool
	// Everything skips no query, for a list that is not to be sent.
	Everything bool
}

// record is a row of a query log, or a statement of a script.
type record struct {
	Entry
	user, client   string
	started        bool // marks the start of a query, whose end has a row of its own
	secondary      bool // started by a server, not by a client
	failed         bool
	code           cherr.Code
	logged         bool
	temporaryTable bool
}

// selector puts each record on the tape, counts it as skipped, or ignores it if the filter
// leaves it out.
type selector struct {
	Filter
	tape   *Tape
	random *rand.Rand
}

// The sample is the same from run to run.
func newSelector(filter Filter, tape *Tape) *selector {
	return &selector{Filter: filter, tape: tape, random: rand.New(rand.NewPCG(1, 1))}
}

func (s *selector) offer(r *record) error {
	if !s.selects(r) {
		return nil
	}
	if reason := s.reasonToSkip(r); reason != "" {
		s.tape.Skipped[reason]++
		return nil
	}
	s.tape.Logged = r.logged
	return s.tape.add(&r.Entry)
}

func (s *selector) selects(r *record) bool {
	own := strings.HasPrefix(r.client, chconn.Internal.ClientName()) || strings.HasSuffix(r.client, "QueryRunner")
	return !own && !r.started && !r.secondary &&
		!r.Time.Before(s.Since) && (s.Until.IsZero() || r.Time.Before(s.Until)) &&
		(len(s.Users) == 0 || slices.Contains(s.Users, r.user)) &&
		(len(s.Databases) == 0 || slices.Contains(s.Databases, r.Database)) &&
		(s.Sample == 0 || s.random.Float64() < s.Sample)
}

func (s *selector) reasonToSkip(r *record) Reason {
	switch {
	case strings.TrimSpace(r.Query) == "":
		return NoQuery
	case s.Everything:
	case r.logged && isCutOff(r.Query):
		return CutOff
	case !s.Writes && !sqlkind.IsRead(r.Query, sqllex.ClickHouse):
		return NotARead
	case r.logged && strings.Contains(r.Query, secrets.Hidden):
		return HiddenSecret
	case r.temporaryTable:
		return TemporaryTable
	case s.Writes && sqlkind.ChangesSession(r.Query, sqllex.ClickHouse):
		return Session
	case s.Writes && sqlkind.InspectInsert(r.Query, sqllex.ClickHouse).Source == sqlkind.FromStream:
		return NoData
	case r.code == cherr.QueryWasCancelled, r.code == cherr.QueryWasCancelledByClient, r.code == cherr.NetworkError:
		// Nobody would be there to cancel it this time, and it may never end.
		return Canceled
	case r.failed && (!s.Failures || !sqlkind.IsRead(r.Query, sqllex.ClickHouse)):
		return FailedBefore
	}
	return ""
}

var cutMark = regexp.MustCompile(`\.\.\. \(truncated \d+ characters\)$`)

// isCutOff knows the mark of newer servers, and the length at which older ones cut without one.
func isCutOff(query string) bool {
	const defaultCut = 100_000
	return len(query) == defaultCut ||
		strings.HasSuffix(query, " characters)") && cutMark.MatchString(query[max(0, len(query)-64):])
}
