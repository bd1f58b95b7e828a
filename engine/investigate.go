package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// maxInquiries is how often, a postponement apart, a query log that may still be
// catching up is asked. A server writes it every 7.5 seconds unless told to.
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

// recall fills in what a mark says of an attempt before the restart.
func (a *attempt) recall(sent *store.Mark) {
	a.Shard, a.Replica, a.Started, a.Lag = sent.Shard, sent.Replica, sent.Started, 0
	a.nameQuery()
}

// investigate asks the server what became of a query that a crash left unanswered.
func (a *attempt) investigate() error {
	a.recall(a.part.sent)
	outcome, err := a.inquire()
	if _, stopped := errors.AsType[*cancellation](err); stopped || errors.Is(err, errPostponed) {
		return err
	}
	if err == nil {
		return outcome
	}
	a.part.inquiries++
	if cherr.CodeOf(err) == 0 && a.part.inquiries < maxInquiries {
		return errPostponed
	}
	return errUnsettled
}

var errNotLoggedYet = errors.New("the query log may not have the query yet")

// inquire returns the query's own error, or else why that is not known.
func (a *attempt) inquire() (outcome, err error) {
	lane, err := a.connectReplica()
	if err != nil {
		return nil, err
	}
	defer lane.Release()
	ask := func(text string, visit func(*chblock.Block) error) error {
		stream, err := lane.Conn().Query(context.Background(), chconn.Query{Text: text})
		if err != nil {
			return err
		}
		return stream.Each(context.Background(), visit)
	}

	// The server may not have noticed yet that its client is gone.
	err = ask("SELECT 1 FROM system.processes WHERE query_id = '"+a.QueryID+"'",
		func(*chblock.Block) error { return errPostponed })
	if err != nil && cherr.CodeOf(err) == 0 {
		return nil, err
	}
	missing := error(errUnsettled)
	if _, err := lane.Conn().Exec(context.Background(), chconn.Query{
		Text: "SYSTEM FLUSH LOGS query_log",
	}); err != nil || a.part.inquiries == 0 {
		missing = errNotLoggedYet
	}
	err = ask(
		fmt.Sprintf(
			`SELECT exception_code, exception, event_time_microseconds, query_duration_ms, read_rows, read_bytes, written_rows, written_bytes
FROM system.query_log WHERE event_date >= toDate(toDateTime(%d)) - 1 AND query_id = '%s' AND type != 'QueryStart' LIMIT 1`, a.Started.Unix(), a.QueryID),
		func(block *chblock.Block) error {
			columns := block.Columns
			if code := cherr.Code(columns[0].Int(0)); code != 0 {
				outcome = &loggedError{&cherr.Exception{Code: code, Message: columns[1].String(0)}}
				if followsHangUp(code) && !sqlkind.IsRead(a.Query, sqllex.ClickHouse) {
					outcome = errCutShort
				}
			}
			a.Finished, a.Duration = columns[2].Time(0), time.Duration(columns[3].Uint(0))*time.Millisecond
			a.Progress = chconn.Progress{
				ReadRows: columns[4].Uint(0), ReadBytes: columns[5].Uint(0),
				WrittenRows: columns[6].Uint(0), WrittenBytes: columns[7].Uint(0),
			}
			missing = nil
			return nil
		})
	if err != nil {
		return nil, err
	}
	return outcome, missing
}

// loggedError is an exception from a query log, whose message is its whole text.
type loggedError struct{ *cherr.Exception }

func (e *loggedError) Error() string { return e.Message }
func (e *loggedError) Unwrap() error { return e.Exception }

// connectReplica goes to the very server that the query was sent to.
func (a *attempt) connectReplica() (*dispatch.Lane, error) {
	e := a.batch.runner.engine
	route, err := a.route(a.setup.Cluster)
	if err != nil {
		return nil, err
	}
	if route.Cluster == nil {
		route.Pool = e.home.Service().Pool() // the job's own user may not read the log
	} else {
		replicas := route.Cluster.Replicas(route.Shard)
		i := slices.IndexFunc(replicas, func(r *cluster.Replica) bool { return r.Address() == a.Replica })
		route = dispatch.Route{Pool: replicas[max(i, 0)].Pool()}
	}
	lane, _, err := e.dispatcher.Connect(a.job, route, "", chconn.Internal)
	return lane, err
}
