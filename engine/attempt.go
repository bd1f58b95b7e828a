package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// postponement is the pause of an attempt that could not begin.
	postponement = time.Second
)

// errPostponed ends an attempt that sent nothing and does not count.
var errPostponed = errors.New("the attempt is postponed")

// attempt is one try at a job on one shard, and the memory to record it with.
// The engine reuses attempts.
type attempt struct {
	Outcome
	batch   *Batch
	setup   *setup
	job     *job // nil for a row that never reached the loader
	part    *part
	row     Row
	repicks int // of a random shard
	queryID []byte
	encoded []byte // the history row
}

func (j *job) try(p *part, encoded string) {
	a := j.batch.newAttempt(j, j.ordinal(), encoded)
	defer a.release()
	a.begin(p)
	a.Started = time.Now()
	a.Lag = max(a.Started.Sub(j.due), 0)

	var err error
	switch {
	case p.sent != nil:
		err = a.investigate()
	case a.setup.CompareWith != "":
		err = a.compare()
	default:
		err = a.execute()
	}
	status := statusOf(err)
	// What a shutdown kept from being sent stays in a durable queue.
	unsent := status == history.Canceled && (a.QueryID == "" || p.sent != nil)
	if errors.Is(err, errPostponed) || unsent && j.batch.runner.suspended() {
		p.pause = postponement
		return
	}
	again := p.sent == nil && int(p.attempts) < a.setup.MaxRetries && status != history.Canceled && a.transient(err)
	a.conclude(status, err, !again)
	if again {
		p.pause = backoff(int(p.attempts))
	}
}

func statusOf(err error) history.Status {
	if err == nil {
		return history.OK
	}
	if _, ok := errors.AsType[*cancellation](err); ok {
		return history.Canceled
	}
	if chconn.Unanswered(err) || cherr.CodeOf(err) == cherr.UnknownStatusOfInsert {
		return history.Unknown
	}
	return history.Failed
}

// transient reports whether err may pass, and whether sending the query again
// cannot do twice what it does.
func (a *attempt) transient(err error) bool {
	if err == nil || chconn.NotSent(err) {
		return err != nil
	}
	switch cherr.CodeOf(err) {
	case cherr.TooManySimultaneousQueries, cherr.TooManyParts, cherr.TableIsReadOnly, cherr.TooFewLiveReplicas,
		cherr.MemoryLimitExceeded, cherr.SocketTimeout, cherr.NetworkError, cherr.AllConnectionTriesFailed,
		cherr.NoFreeConnection, cherr.CannotScheduleTask, cherr.KeeperException:
	default:
		if !chconn.Unanswered(err) {
			return false
		}
	}
	return sqlkind.IsRead(a.Query, sqllex.ClickHouse)
}

// backoff doubles with each attempt, and is spread so that jobs that failed together do not return together.
func backoff(attempts int) time.Duration {
	pause := min(firstBackoff<<min(attempts-1, 16), maxBackoff)
	return pause + rand.N(pause/2)
}

func (a *attempt) execute() error {
	if err := checkInsert(a.Query); err != nil {
		return err
	}
	lane, err := a.connectTarget()
	if err != nil {
		return err
	}
	defer lane.Release()
	sent := time.Now()
	a.Progress, err = lane.Conn().Exec(context.Background(), chconn.Query{
		ID: a.QueryID, Text: a.Query, Settings: a.Settings,
	})
	a.Duration = time.Since(sent)
	return err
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

// connectTarget returns a lane on which the query may be sent under QueryID.
func (a *attempt) connectTarget() (*dispatch.Lane, error) {
	lane, address, err := a.connect(a.setup.Cluster)
	a.Replica = address
	if err != nil {
		return nil, err
	}
	if r := a.batch.runner; r.queue != nil {
		if err := r.queue.Start(a.batch.firstID, a.mark()); err != nil {
			lane.Release()
			r.engine.log.Error().Err(err).Stringer("runner", a.Runner).
				Uint64("job", a.JobID).Msg("cannot start a durable job; it waits")
			return nil, errPostponed
		}
	}
	a.nameQuery()
	return lane, nil
}

// nameQuery sets QueryID to one that a restart can work out again.
func (a *attempt) nameQuery() {
	id := append(a.queryID[:0], a.Proxy...)
	for _, number := range [...]uint64{a.JobID, uint64(a.Shard), uint64(a.Attempt)} {
		id = strconv.AppendUint(append(id, '-'), number, 10)
	}
	a.queryID, a.QueryID = id, unsafe.String(&id[0], len(id)) // it is not used beyond the attempt
}

// connect goes to the attempt's shard of a cluster, or with "" to the home server.
func (a *attempt) connect(clusterName string) (*dispatch.Lane, string, error) {
	e := a.batch.runner.engine
	for {
		route, err := a.route(clusterName)
		if err != nil {
			return nil, "", err
		}
		route.Text = a.Query
		lane, address, err := e.dispatcher.Connect(a.job, route, a.Database, chconn.Job)
		if !chconn.NotSent(err) || route.Cluster == nil {
			return lane, address, err
		}
		if current, _ := e.cluster(clusterName); current != route.Cluster {
			continue // a reload has closed its connections
		}
		// A random shard that turns out to be dead is left for a live one.
		if a.part.shard != 0 || clusterName != a.setup.Cluster || a.repicks >= route.Cluster.Shards()-1 {
			return nil, address, err
		}
		a.Shard, a.repicks = 0, a.repicks+1
	}
}

func (a *attempt) route(clusterName string) (dispatch.Route, error) {
	e := a.batch.runner.engine
	if clusterName == "" {
		account, runAs, err := e.account(a.setup.definition, a.batch.sender)
		a.RunAs = runAs
		if err != nil {
			return dispatch.Route{}, err
		}
		return dispatch.Route{Pool: account.Pool()}, nil
	}
	c, err := e.cluster(clusterName)
	if err != nil {
		return dispatch.Route{}, err
	}
	if a.Shard == 0 && a.setup.Shard == runnerdef.RandomShard {
		a.Shard = c.RandomShard() + 1
	}
	if a.Shard > c.Shards() || a.Shard == 0 && a.setup.Shard == runnerdef.AllShards {
		return dispatch.Route{}, noSuchShard(c, a.Shard)
	}
	return dispatch.Route{Cluster: c, Shard: max(a.Shard-1, 0), Spread: a.setup.Shard < 0 && c.Shards() > 1}, nil
}

func noSuchShard(c *cluster.Cluster, shard int) error {
	return cherr.Errorf(cherr.BadArguments,
		"Cluster '%s' has no shard %d: its shards are 1 to %d", c.Name(), shard, c.Shards())
}
