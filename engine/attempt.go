package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/staging"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// postponement is the pause of an attempt that could not begin.
	postponement = time.Second
	// errandTimeout bounds a short query of our own about an attempt.
	errandTimeout = 5 * time.Second
	// cleanupSuffix makes the query_id of an attempt's cleanup from its own.
	cleanupSuffix = "-cleanup"
)

// errPostponed ends a try that does not count as an attempt.
var errPostponed = errors.New("the attempt is postponed")

// attempt is one try at a job on one server, and the memory to record it with.
// The engine reuses attempts.
type attempt struct {
	Outcome
	batch *Batch
	setup *setup
	job   *job // nil for a row that never reached the loader
	parts []part
	part  *part
	row   Row
	// sent is the part's last attempt that went to a server: an earlier one, until this one does.
	sent store.Sending
	// interrupted says that only a crash or a lost connection kept it from its end.
	interrupted bool
	// note is added to its error.
	note    string
	repicks int // of a random shard
	to      destination
	// near is the replica that its job's group is on, or empty.
	near string
	// throttled are the servers that it has passed over.
	throttled []string

	queryID  []byte
	settings []chconn.Setting
	encoded  []byte // the history row
}

// try reports whether it made an attempt, as opposed to finding that the part must wait.
func (j *job) try(p *part, encoded string) bool {
	if p.trouble != nil && time.Now().Before(p.trouble.notBefore) {
		return false // the job was woken for another of its parts
	}
	a := j.batch.newAttempt(j, j.ordinal(), encoded, j.parts)
	defer a.release()
	err := errCalledOff
	for errors.Is(err, errCalledOff) {
		mayGoOn := j.awaitLease()
		a.begin(p)
		if !a.sent.IsOpen() {
			a.Started = time.Now()
			a.Lag = max(a.Started.Sub(j.due), 0)
		}
		err = errPostponed
		if mayGoOn {
			err = a.throughGate()
		}
	}

	switch {
	case errors.Is(err, errAtGate):
		p.trouble.notBefore = time.Time{}
		return false
	case errors.Is(err, errPostponed), a.waitsForRestart(err):
		a.postpone()
	default:
		a.finish(err)
	}
	return true
}

// waitsForRestart reports whether a shutdown came before the attempt had anything
// to record, so that it stays in its durable queue as it is.
func (a *attempt) waitsForRestart(err error) bool {
	return a.batch.runner.suspended() && statusOf(err) == history.Canceled && (a.QueryID == "" || a.part.isOpen())
}

func (a *attempt) postpone() {
	again := a.part.troubled()
	if again.postponed == 0 {
		again.stuckSince = time.Now()
	}
	again.postponed++
	again.last, again.notBefore = a.keptSending(), time.Now().Add(postponement)
}

// mayPostpone reports whether the part has not yet waited as long as it would for a server that is away.
func (a *attempt) mayPostpone() bool {
	const atLeast = 10 * time.Second
	again := a.part.trouble
	return again == nil || again.postponed == 0 ||
		time.Since(again.stuckSince) < max(a.setup.UnreachableTimeout, atLeast)
}

// keptSending is a.sent, for use beyond the attempt.
func (a *attempt) keptSending() store.Sending {
	kept := a.sent
	kept.QueryID = strings.Clone(kept.QueryID)
	return kept
}

func (a *attempt) run() error {
	switch {
	case a.sent.IsOpen() && a.sent.Atomic != "":
		return a.resumeStaged()
	case a.sent.IsOpen():
		return a.investigate()
	case a.batch.isAbandoned():
		return errCrashed
	case a.setup.CompareWith != "":
		return a.compare()
	}
	return a.execute()
}

func (a *attempt) query() chconn.Query {
	return chconn.Query{ID: a.QueryID, Text: a.Query, Settings: a.Settings}
}

func (a *attempt) execute() error {
	if err := a.check(); err != nil {
		return err
	}
	earlier := a.sent
	lane, err := a.connectTarget()
	if err != nil {
		return err
	}
	defer lane.Release()
	if earlier.Stage != store.NotSent && a.Cleanup != "" {
		err := a.cleanUp(lane)
		if err == nil && a.needsFence() {
			err = a.announce(lane.Conn(), a.sent, earlier)
		}
		if err != nil {
			return err
		}
	}
	if a.setup.Atomic != "" {
		return a.executeStaged(lane)
	}
	if err = a.send(lane.Conn(), a.Query); err != nil {
		a.weigh(lane, a.query(), err)
	}
	return err
}

// check refuses what must not be sent at all.
func (a *attempt) check() error {
	if err := checkInsert(a.Query); err != nil {
		return err
	}
	if err := checkInsert(a.Cleanup); err != nil {
		return fmt.Errorf("its cleanup cannot be run: %w", err)
	}
	if a.setup.Atomic == "" {
		return nil
	}
	if err := staging.Check(a.query()); err != nil {
		return err
	}
	return a.batch.runner.engine.sweeper.admit(a.RunnerID)
}

// checkInsert refuses the INSERTs that a server would wait for, or run only in part.
func checkInsert(query string) error {
	insert := sqlkind.InspectInsert(query, sqllex.ClickHouse)
	switch {
	case insert.Source == sqlkind.FromStream:
		return cherr.Errorf(cherr.NotImplemented, "An INSERT that waits for a stream of data cannot be a job: "+
			"put the data in the query, after VALUES or FORMAT, or use SELECT")
	case insert.Source == sqlkind.FromValues,
		insert.Source == sqlkind.FromFormat && strings.HasPrefix(strings.ToUpper(insert.Format), "JSON"):
		data := query[insert.DataStart:]
		if !strings.Contains(strings.TrimRight(data, "; \t\r\n"), ";") {
			return nil
		}
		if _, trailing := sqlkind.CountValues(data, sqllex.ClickHouse); trailing {
			return cherr.Errorf(cherr.SyntaxError, "Text follows the data of the INSERT, "+
				"which ClickHouse would ignore: make each statement a job of its own")
		}
	}
	return nil
}

// send runs the job's statement, and returns once its effect is there.
func (a *attempt) send(conn *chconn.Conn, text string) (err error) {
	a.settings = append(chwrite.AppendWaits(a.settings[:0], conn, text), a.Settings...)
	began := time.Now()
	a.Progress, err = conn.Exec(context.Background(), chconn.Query{ID: a.QueryID, Text: text, Settings: a.settings})
	if err == nil {
		err = chwrite.Complete(context.Background(), conn, chconn.Query{Text: text, Settings: a.Settings}, began)
	}
	a.Duration = time.Since(began)
	return err
}

// cleanUp undoes what an earlier attempt may have left. It is waited for whatever the job's settings say.
func (a *attempt) cleanUp(lane *dispatch.Lane) error {
	conn, began := lane.Conn(), time.Now()
	a.settings = chwrite.AppendWaits(append(a.settings[:0], a.Settings...), conn, a.Cleanup)
	cleanup := chconn.Query{ID: a.QueryID + cleanupSuffix, Text: a.Cleanup, Settings: a.settings}
	_, err := conn.Exec(context.Background(), cleanup)
	cleanup.Settings = nil
	if err == nil {
		err = chwrite.Complete(context.Background(), conn, cleanup, began)
	}
	if err != nil {
		a.weigh(lane, cleanup, err)
		a.note = strings.TrimSpace("The job was not run again, since its cleanup did not succeed. " + a.note)
	}
	return err
}

// weigh finds the effect of a statement that failed, and stops a mutation that it leaves behind.
func (a *attempt) weigh(lane *dispatch.Lane, q chconn.Query, err error) {
	if chconn.NotSent(err) || sqlkind.IsRead(q.Text, sqllex.ClickHouse) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), errandTimeout)
	defer cancel()
	if statusOf(err) == history.Failed && chwrite.Refused(ctx, lane.Conn(), q, err) {
		return
	}
	a.Effect = history.PossibleEffect
	if !chconn.Unanswered(err) {
		sent := chwrite.Sent{QueryID: q.ID, Text: q.Text, At: a.Started, Node: lane.Conn().KnownNode()}
		a.note = chwrite.Abort(ctx, lane.Pool(), a.Database, sent, err)
	}
}

// connectTarget returns a lane on which the query may be sent under QueryID.
func (a *attempt) connectTarget() (*dispatch.Lane, error) {
	lane, err := a.chooseServer()
	if err != nil {
		return nil, err
	}
	a.reachedServer()
	if err = a.awaitEarlier(lane.Conn()); err == nil {
		err = a.markSent(lane.Conn())
	}
	if err != nil {
		lane.Release()
		return nil, err
	}
	return lane, nil
}

// awaitEarlier returns nil once an attempt that may have had an effect is known to have stopped.
func (a *attempt) awaitEarlier(conn *chconn.Conn) error {
	earlier := &a.sent
	if !earlier.InDoubt || earlier.QueryID == "" {
		return nil
	}
	if a.mayOvertakeFormerLeader() {
		return errPostponed
	}
	err := chwrite.Quiesce(context.Background(), conn,
		chwrite.Sent{QueryID: earlier.QueryID, Text: a.Query, At: earlier.Started})
	if err == nil && a.Cleanup != "" {
		err = chwrite.Quiesce(context.Background(), conn,
			chwrite.Sent{QueryID: earlier.QueryID + cleanupSuffix, Text: a.Cleanup, At: earlier.Started})
	}
	switch {
	case err == nil && earlier.Stage == store.Unanswered:
		// A server that has just come back may be yet to read it from the old connection, so look twice.
		earlier.Stage = store.Answered
		return errPostponed
	case err == nil, statusOf(err) == history.Canceled:
		return err
	case (errors.Is(err, chwrite.ErrRunning) || chconn.Unanswered(err)) && a.mayPostpone():
		return errPostponed
	}
	return cherr.Errorf(cherr.Unfinished, "The job was not run again, since its earlier attempt %s is not known "+
		"to have stopped: %v. Once it has, SYSTEM RETRY runs the job", earlier.QueryID, err)
}

func appendQueryID(
	id []byte, proxy string, jobID uint64, shard, attempt int, slot history.Slot, node chconn.NodeID,
) []byte {
	id = append(id, proxy...)
	for _, number := range [...]uint64{jobID, uint64(shard), uint64(attempt)} {
		id = strconv.AppendUint(append(id, '-'), number, 10)
	}
	if slot.Replica() != 0 {
		id = strconv.AppendUint(append(id, "-r"...), uint64(slot.Replica()), 10)
	}
	if node != "" {
		id = append(append(id, '-'), node...)
	}
	return id
}

// markSent names the query, and stores that it is about to be sent.
func (a *attempt) markSent(conn *chconn.Conn) error {
	id := appendQueryID(a.queryID[:0], a.Proxy, a.JobID, a.Shard, a.Attempt, a.Slot, conn.KnownNode())
	a.queryID = id
	sending := store.Sending{
		Stage: store.InFlight, InDoubt: a.sent.InDoubt, Atomic: a.setup.Atomic, Shard: a.Shard, Replica: a.Replica,
		QueryID: unsafe.String(&id[0], len(id)), Started: a.Started, // the id is not used beyond the attempt
	}
	if err := a.announce(conn, sending, a.sent); err != nil {
		return err
	}
	a.QueryID = sending.QueryID
	return nil
}

// advanceTo stores how far the attempt is about to go. If it cannot, the attempt must go no further.
func (a *attempt) advanceTo(next store.Sending) error {
	if r := a.batch.runner; r.queue != nil {
		mark := a.mark()
		mark.Last = next
		err := r.queue.Start(a.batch.firstID, mark)
		if errors.Is(err, store.ErrInDoubt) {
			a.restoreMark()
		}
		if err != nil && !isOutOfReach(err) {
			r.engine.log.Error().Err(err).Stringer("runner", a.Runner).
				Uint64("job", a.JobID).Msg("cannot store a job's progress; it waits")
		}
		if err != nil {
			return errors.Join(errPostponed, err)
		}
	}
	a.sent = next
	return nil
}
