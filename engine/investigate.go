package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// maxInquiries is how often, a postponement apart, a query log is asked that may still be catching
// up, or is another node's. A server writes it every 7.5 seconds unless told to.
const maxInquiries = 10

var errUnsettled = cherr.Errorf(cherr.UnknownStatusOfInsert,
	"The job was in flight when clickrunner stopped, and its server's query log does not say how it ended")

var errCutShort = cherr.Errorf(cherr.UnknownStatusOfInsert,
	"The job was in flight when clickrunner stopped, and its server gave it up, maybe after it had taken effect")

// followsHangUp reports whether a server may log code because its client has
// gone. It does so also for a write that it has just committed.
func followsHangUp(code cherr.Code) bool {
	const unexpectedEnd, readAfterEOF, cannotWriteToSocket, aborted = 3, 32, 96, 236
	switch code {
	case cherr.NetworkError, cherr.SocketTimeout, cherr.QueryWasCancelled, cherr.QueryWasCancelledByClient,
		unexpectedEnd, readAfterEOF, cannotWriteToSocket, aborted:
		return true
	}
	return false
}

// loggedEnd is how a query ended, by its server's log.
type loggedEnd struct {
	Code         int32     `ch:"exception_code"`
	Exception    string    `ch:"exception"`
	BeforeStart  bool      `ch:"before_start"`
	Finished     time.Time `ch:"event_time_microseconds"`
	Milliseconds uint64    `ch:"query_duration_ms"`
	ReadRows     uint64    `ch:"read_rows"`
	ReadBytes    uint64    `ch:"read_bytes"`
	WrittenRows  uint64    `ch:"written_rows"`
	WrittenBytes uint64    `ch:"written_bytes"`
}

// investigate asks the server what became of a query that a crash left unanswered.
func (a *attempt) investigate() error {
	end, isWhole, err := a.inquire()
	inquiries := a.part.trouble.postponed
	switch {
	case end != nil:
		return a.adopt(end)
	case statusOf(err) == history.Canceled:
		return err
	case errors.Is(err, chwrite.ErrRunning):
		a.part.trouble.postponed = 0 // it is waited for, however long it takes
		return errPostponed
	case chconn.NotSent(err) && a.setup.UnreachableTimeout > 0 && !a.batch.isAbandoned():
		return err // for the gate
	case a.mayArriveYet():
		return errPostponed
	// Even a whole log is asked twice, since the server may have been yet to read the query.
	case cherr.CodeOf(err) == 0 && inquiries < maxInquiries && (!isWhole || inquiries == 0):
		return errPostponed
	}
	a.interrupted = true
	return errUnsettled
}

// inquire returns no end if the log has none. A log is whole if it is the right node's, and has been flushed.
func (a *attempt) inquire() (end *loggedEnd, isWhole bool, err error) {
	lane, err := a.connectForLog()
	if err != nil {
		return nil, false, err
	}
	defer lane.Release()
	a.reachedServer()
	// The server may not have noticed yet that its client is gone.
	if err := chwrite.CheckEnded(context.Background(), lane.Conn(), a.QueryID); err != nil {
		return nil, false, err
	}
	notFlushed := chwrite.FlushQueryLog(context.Background(), lane.Conn(), "")

	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	query := chconn.Lookup(fmt.Sprintf(`
		SELECT exception_code, exception, toBool(type = 'ExceptionBeforeStart') AS before_start,
			event_time_microseconds, query_duration_ms, read_rows, read_bytes, written_rows, written_bytes
		FROM system.query_log
		WHERE event_date >= toDate(toDateTime(%d)) - 1 AND query_id = %s AND type != 'QueryStart' AND query != %s
		LIMIT 1`, a.Started.Unix(), sqllex.QuoteString(a.QueryID), sqllex.QuoteString(chwrite.Probe)))
	err = chconn.SelectOn(ctx, lane.Conn(), query, func(logged loggedEnd) error {
		end = &logged
		return nil
	})
	sentTo := nodeOf(a.QueryID)
	isRightNode := sentTo == "" || sentTo == lane.Conn().KnownNode()
	return end, err == nil && notFlushed == nil && isRightNode, err
}

// adopt makes the logged end the attempt's own.
func (a *attempt) adopt(end *loggedEnd) error {
	a.Finished, a.Duration = end.Finished, time.Duration(end.Milliseconds)*time.Millisecond
	a.Progress = chconn.Progress{
		ReadRows: end.ReadRows, ReadBytes: end.ReadBytes, WrittenRows: end.WrittenRows, WrittenBytes: end.WrittenBytes,
	}
	if end.Code == 0 {
		return nil
	}
	failure := end.failure()
	// Any other statement does its work before it counts as started.
	neverBegan := end.BeforeStart && sqlkind.Verb(a.Query, sqllex.ClickHouse) == "INSERT" &&
		!chwrite.IsCompound(a.Query)
	if neverBegan || chwrite.Refused(context.Background(), nil, a.query(), failure) {
		a.Effect = history.NoEffect
	}
	a.interrupted = followsHangUp(failure.Code) || failure.Code == cherr.QueryIsAlreadyRunning
	if a.interrupted && a.Effect == history.PossibleEffect {
		return errCutShort
	}
	return failure
}

// loggedText is what a query log puts around an exception's message.
var loggedText = regexp.MustCompile(`(?s)^Code: \d+\. (?:[\w:]+Exception: )?(.*)\. \(\w+\) \(version [^\n]*\)$`)

// failure reads as it would have from the query's own connection, so that equal errors are grouped together.
func (end *loggedEnd) failure() *cherr.Exception {
	return &cherr.Exception{Code: cherr.Code(end.Code), Message: loggedText.ReplaceAllString(end.Exception, "$1")}
}

// connectForLog goes to the very server that the query was sent to.
func (a *attempt) connectForLog() (*dispatch.Lane, error) {
	e := a.batch.runner.engine
	route, err := a.route(a.setup.Cluster)
	if a.setup.Cluster == "" {
		route, err = a.routeBack(e.home.Service().Pool()), nil // the job's own user may not read the log
	}
	if err != nil {
		return nil, err
	}
	lane, _, err := e.dispatcher.Connect(a.job, route, "", chconn.Internal)
	return lane, err
}
