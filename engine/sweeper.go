package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/staging"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
)

const (
	maxLeftovers = 10_000
	// sweepTimeout bounds one try at a leftover, and sweepPatience a client's wait for a sweep.
	sweepTimeout  = 30 * time.Second
	sweepPatience = 2 * time.Second
	// selfResolver is the resolved_by of an outcome that the sweeper found.
	selfResolver = "clickrunner"
)

// sweeper sees to the staging tables of attempts that have ended without their
// server: it finishes a commit that has begun, and drops the table. Its list is
// stored, and it has a goroutine only while that is not empty.
type sweeper struct {
	engine  *Engine
	ctx     context.Context
	cancel  context.CancelFunc
	hurry   chan struct{}
	running sync.WaitGroup

	mu        sync.Mutex
	leftovers map[*leftover]struct{}
	// swept is closed at the end of the next pass. It is nil while there is no goroutine.
	swept chan struct{}
}

// leftover belongs to the sweeper's goroutine, but for what never changes and the last two fields.
type leftover struct {
	store.Leftover
	tries   int
	nextTry time.Time
	// dropped is when the table was first found to be gone.
	dropped time.Time

	// The sweeper's mu guards these.
	committing bool
	err        error
}

func newSweeper(e *Engine) *sweeper {
	s := &sweeper{engine: e, hurry: make(chan struct{}, 1), leftovers: map[*leftover]struct{}{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// add stores a leftover before its attempt's mark is replaced.
func (s *sweeper) add(left store.Leftover) {
	s.save(&left)
	s.resume(left)
}

func (s *sweeper) save(left *store.Leftover) {
	if e := s.engine; e.store != nil {
		if err := e.store.PutLeftover(left); err != nil {
			e.log.Error().Err(err).Uint64("job", left.Record.JobID).
				Msg("cannot store that a staging table is left; a restart would forget it")
		}
	}
}

func (s *sweeper) resume(left store.Leftover) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leftovers[&leftover{Leftover: left, committing: left.Sending.Stage == store.Committing}] = struct{}{}
	if s.swept == nil && s.ctx.Err() == nil {
		s.swept = make(chan struct{})
		s.running.Go(s.run)
	}
}

// admit refuses to let a runner make more staging tables than can be dropped.
func (s *sweeper) admit(runnerID uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for left := range s.leftovers {
		isStuck := cherr.CodeOf(left.err) == cherr.AccessDenied && !errors.Is(left.err, errNoLogin)
		if left.Record.RunnerID == runnerID && isStuck || len(s.leftovers) >= maxLeftovers {
			return cherr.Errorf(cherr.Unfinished,
				"Nothing was written, since the staging table of job %d cannot be dropped: %v",
				left.Record.JobID, left.err)
		}
	}
	return nil
}

// committing returns the ids of the jobs whose commits are unfinished.
func (s *sweeper) committing() map[uint64]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := map[uint64]bool{}
	for left := range s.leftovers {
		if left.committing {
			ids[left.Record.JobID] = true
		}
	}
	return ids
}

// sweepFor is sweep, if a runner has leftovers.
func (s *sweeper) sweepFor(ctx context.Context, r *Runner) {
	s.mu.Lock()
	hasAny := false
	for left := range s.leftovers {
		hasAny = hasAny || left.Record.RunnerID == r.id
	}
	s.mu.Unlock()
	if hasAny {
		s.sweep(ctx)
	}
}

// sweep tries every leftover now, and waits a moment for that.
func (s *sweeper) sweep(ctx context.Context) {
	s.mu.Lock()
	swept := s.swept
	s.mu.Unlock()
	if swept == nil {
		return
	}
	select {
	case s.hurry <- struct{}{}:
	default:
	}
	select {
	case <-swept:
	case <-ctx.Done():
	case <-time.After(sweepPatience):
	}
}

func (s *sweeper) run() {
	for hurried := false; ; {
		s.mu.Lock()
		due, swept := slices.Collect(maps.Keys(s.leftovers)), s.swept
		isOver := len(due) == 0 || s.ctx.Err() != nil
		s.swept = nil
		if !isOver {
			s.swept = make(chan struct{})
		}
		s.mu.Unlock()
		s.pass(due, hurried || len(s.hurry) > 0)
		close(swept)
		if isOver {
			return
		}
		select {
		case <-s.hurry:
			hurried = true
		case <-time.After(postponement):
			hurried = false
		case <-s.ctx.Done():
		}
	}
}

// pass goes to each server at the same time, and to none again once it has failed to answer.
func (s *sweeper) pass(leftovers []*leftover, hurried bool) {
	byServer := map[string][]*leftover{}
	for _, left := range leftovers {
		if hurried || time.Now().After(left.nextTry) {
			byServer[left.Sending.Replica] = append(byServer[left.Sending.Replica], left)
		}
	}
	var servers sync.WaitGroup
	for _, some := range byServer {
		servers.Go(func() {
			for _, left := range some {
				if err := s.try(left); chconn.NotSent(err) || s.ctx.Err() != nil {
					return
				}
			}
		})
	}
	servers.Wait()
}

func (s *sweeper) try(left *leftover) error {
	ctx, cancel := context.WithTimeout(s.ctx, sweepTimeout)
	defer cancel()
	err := s.clear(ctx, left)
	if err != nil && s.ctx.Err() == nil && !isOutOfReach(err) {
		s.engine.log.Warn().Err(err).Uint64("job", left.Record.JobID).Msg("cannot yet remove a staging table")
	}
	if cherr.CodeOf(err) != 0 {
		left.tries++
		left.nextTry = time.Now().Add(backoff(left.tries))
	}
	if err == nil && left.dropped.IsZero() {
		left.dropped = time.Now()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	left.err, left.committing = err, left.Sending.Stage == store.Committing
	// A server that has just come back may be yet to read the CREATE, so the table is dropped twice.
	if err == nil && time.Since(left.dropped) >= postponement {
		delete(s.leftovers, left)
		if s.engine.store != nil {
			s.engine.store.RemoveLeftover(&left.Leftover)
		}
	}
	return err
}

func (s *sweeper) clear(ctx context.Context, left *leftover) error {
	// Another leader may know the attempt at another stage.
	if s.engine.state != nil {
		if err := s.engine.store.Confirm(); err != nil {
			return err
		}
	}
	record, sent := &left.Record, &left.Sending
	pool, err := s.engine.poolOf(record, sent)
	if err != nil {
		return err
	}
	node := nodeOf(sent.QueryID)
	conn, err := pool.GetOn(ctx, record.Database, chconn.Job, node)
	if cherr.CodeOf(err) == cherr.UnknownDatabase {
		conn, err = pool.GetOn(ctx, "", chconn.Job, node) // the table may be in another, or gone with this one
	}
	if err != nil {
		return err
	}
	defer conn.Release()
	table := staging.For(record.Query, sent.QueryID, sent.Atomic)
	if sent.Stage == store.Committing {
		err := table.Resume(ctx, conn)
		if err != nil && !errors.Is(err, staging.ErrGone) {
			return err
		}
		s.engine.recordLate(*record, err)
		sent.Stage = store.Committed
		s.save(&left.Leftover)
	}
	if err := chwrite.Stop(ctx, conn, sent.QueryID); err != nil {
		return err
	}
	return table.Drop(ctx, conn, sent.Stage == store.Committed)
}

var errNoLogin = cherr.Errorf(cherr.AccessDenied, "Its user is not listed under `users`, and has not logged in")

// poolOf finds the server and the account of an attempt.
func (e *Engine) poolOf(record *history.Record, sent *store.Sending) (*chconn.Pool, error) {
	if record.Cluster != "" {
		c, err := e.cluster(record.Cluster)
		if err != nil {
			return nil, err
		}
		replica, _ := findServer(c, sent.Shard, sent.Replica)
		if replica == nil {
			return nil, serverIsGone(c.Name(), sent.Replica)
		}
		return replica.Pool(), nil
	}
	if record.RunAs == "" {
		return e.home.Unrestricted().Pool(), nil
	}
	if account, known := e.home.Known(record.RunAs); known {
		return account.Pool(), nil
	}
	return nil, errNoLogin
}

// recordLate gives an UNKNOWN job the outcome that its commit has come to.
func (e *Engine) recordLate(record history.Record, err error) {
	record.Attempt++
	record.ResolvedBy, record.Finished, record.CanceledBy = selfResolver, time.Now(), ""
	record.Status, record.Effect, record.Code, record.Exception = history.OK, history.FullEffect, 0, ""
	if err != nil {
		record.Status, record.Effect, record.Exception = history.Failed, history.PossibleEffect, err.Error()
	}
	e.writeResolution(&record)
}

// close makes a last try. What is left waits for the next start.
func (s *sweeper) close() {
	s.sweep(context.Background())
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
}
