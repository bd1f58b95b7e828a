package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

const (
	// throttleInterval is how long an answer to throttle_query stands.
	throttleInterval = time.Second
	// answerPatience is how long a job keeps its thread while another one asks.
	answerPatience = 100 * time.Millisecond
)

var (
	errThrottleTrue = errors.New("it is true")
	errThrottleSlow = errors.New("it has not answered yet")
)

// throttleError ends a try on a server whose throttle_query holds jobs back.
type throttleError struct {
	address string
	// brief is for anyone who may wait for the runner. full may quote data, and is for the job's user.
	brief, full string
}

func newThrottleError(address, query string, cause error) *throttleError {
	held := &throttleError{address: address, brief: cause.Error(), full: cause.Error()}
	if !errors.Is(cause, errThrottleTrue) && !errors.Is(cause, errThrottleSlow) {
		held.brief = "it fails with " + codeOf(cause).String()
		held.full = "it fails: " + shorten(secrets.MaskMessage(cause.Error(), query), maxPassedOn)
	}
	return held
}

func (e *throttleError) Error() string {
	return fmt.Sprintf("throttle_query holds back the jobs for %s, since %s", e.address, e.full)
}

func isThrottled(err error) bool {
	_, is := errors.AsType[*throttleError](err)
	return is
}

// throttlesByUser reports whether each user's jobs get an answer of their own, since it is asked as them.
func (s *setup) throttlesByUser() bool {
	return s.ThrottleQuery != "" && s.definition.RunsAsInvoker(s.Options)
}

// throttleAnswer is what one server last said to one account. The runner's mu guards it.
type throttleAnswer struct {
	query string
	at    time.Time
	held  *throttleError // nil lets jobs go
	// asking is closed when the next answer is in. It is nil unless a job is asking.
	asking chan struct{}
}

func (answer *throttleAnswer) err() error {
	if answer.held == nil {
		return nil
	}
	return answer.held
}

// checkThrottle returns nil if the job may start on the lane's server. It is the jobs that ask, one at a
// time, so a server that has none due is asked nothing.
func (a *attempt) checkThrottle(lane *dispatch.Lane) error {
	query, r := a.setup.ThrottleQuery, a.batch.runner
	if query == "" {
		return nil
	}
	r.mu.Lock()
	answer := r.answerFrom(lane.Pool(), query)
	age, last, asking := time.Since(answer.at), answer.err(), answer.asking
	if age >= throttleInterval && asking == nil {
		answer.asking = make(chan struct{})
	}
	r.mu.Unlock()
	switch {
	case age < throttleInterval:
		return last
	case asking == nil:
		return a.renewAnswer(lane, answer)
	case age < 2*throttleInterval:
		return last
	}
	select {
	case <-asking:
		return a.checkThrottle(lane)
	case <-time.After(answerPatience):
		return newThrottleError(lane.Conn().Address(), query, errThrottleSlow)
	}
}

// answerFrom needs mu. It forgets the servers and accounts that have not been asked for long.
func (r *Runner) answerFrom(pool *chconn.Pool, query string) *throttleAnswer {
	if answer := r.answers[pool]; answer != nil && answer.query == query {
		return answer
	}
	if r.answers == nil {
		r.answers = map[*chconn.Pool]*throttleAnswer{}
	}
	maps.DeleteFunc(r.answers, func(_ *chconn.Pool, old *throttleAnswer) bool {
		return old.asking == nil && time.Since(old.at) > forgetOutage
	})
	r.answers[pool] = &throttleAnswer{query: query}
	return r.answers[pool]
}

func (a *attempt) renewAnswer(lane *dispatch.Lane, answer *throttleAnswer) error {
	err := a.askThrottle(lane.Pool())
	if chconn.NotSent(err) {
		lane.Pool().Reset() // so that the next try finds the server away, and not an old connection to it
	}
	r := a.batch.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	close(answer.asking)
	answer.asking = nil
	if statusOf(err) == history.Canceled {
		return err
	}
	answer.at, answer.held = time.Now(), nil
	if err != nil {
		answer.held = newThrottleError(lane.Conn().Address(), answer.query, err)
	}
	return answer.err()
}

// askThrottle has a connection of its own, so that the answer does not depend on the job's database.
func (a *attempt) askThrottle(pool *chconn.Pool) error {
	lane, _, err := a.batch.runner.engine.dispatcher.Connect(a.job, dispatch.Route{Pool: pool}, "", chconn.Internal)
	if err != nil {
		return err
	}
	defer lane.Release()
	ctx, cancel := context.WithTimeoutCause(context.Background(), errandTimeout,
		cherr.Errorf(cherr.TimeoutExceeded, "No answer within %v", errandTimeout))
	defer cancel()
	question := chconn.Lookup(a.setup.ThrottleQuery)
	question.Settings = []chconn.Setting{{Name: "readonly", Value: "2", Optional: true}}
	stream, err := lane.Conn().Query(ctx, question)
	if err != nil {
		return err
	}
	defer stream.Close()
	if header := stream.Header(); header == nil || len(header.Columns) != 1 || !isTruthValue(header.Columns[0].Type) {
		return cherr.Errorf(cherr.TypeMismatch, "It must give one column, with true, false or an integer")
	}
	holds := false
	err = stream.Each(ctx, chblock.EachRow(func(columns []*chblock.Column, row int) {
		holds = holds || !columns[0].IsNull(row) && columns[0].Uint(row) != 0
	}))
	if err == nil && holds {
		return errThrottleTrue
	}
	return err
}

func isTruthValue(t *chtype.Type) bool {
	t = t.Base()
	return t.Kind == chtype.Bool || t.Kind == chtype.Nothing ||
		(t.Kind == chtype.Int || t.Kind == chtype.UInt) && t.Size <= 8
}

// countThrottled adds the time since a gate's server was last found throttled, with mu held.
func (r *Runner) countThrottled(g *gate, now time.Time) {
	// After a longer gap, no job was waiting, or the runner was stopped.
	if g.kind == throttled && now.Sub(g.failedAt) < 2*errandTimeout {
		r.throttledFor += now.Sub(latest(g.failedAt, r.throttledUntil))
		r.throttledUntil = now
	}
}
