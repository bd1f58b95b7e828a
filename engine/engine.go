package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/dispatch"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/journal"
	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/engine/store/postgres"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/quota"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/spool"
	"github.com/clickrunner/clickrunner/loader"
)

// The defaults of Config.
const (
	DefaultSpoolLimit      = 16 << 30
	DefaultHistoryDatabase = "clickrunner"
	DefaultPatience        = 30 * time.Second
)

// Config is what an engine is made of. Zero limits and names are the defaults.
type Config struct {
	// Dir keeps definitions, durable queues and the spool. Without one nothing
	// is stored, and there can be no Home.
	Dir string
	// Home runs the jobs of runners without a cluster, and keeps history.
	Home *home.Server
	// SharedHome says that other proxies may write to the same history. Job ids
	// then start from a number of this directory's own instead of from 1.
	SharedHome bool
	// State, if set, takes the place of all in Dir but the spool, and is the engine's to close. It needs a Home.
	// The engine then begins as a standby: see [Engine.Campaign].
	State *postgres.State
	// Clusters are the engine's to close.
	Clusters []*cluster.Cluster

	// Reserve is that of Dir's disk, or nil for none.
	Reserve *datadir.Reserve
	// SpoolLimit bounds the spool, and separately the history that waits on disk.
	SpoolLimit int64
	// Memory is the process's, or nil for no limit. QueueMemory may further bound what queued jobs need
	// of it although their text is spooled: their statements, names, dependencies and times.
	Memory          *quota.Pool
	QueueMemory     int64
	HistoryDatabase string
	HistoryTTL      time.Duration
	// HistoryNode is empty unless the history is to be on a certain one of the home's nodes.
	HistoryNode chconn.NodeID
	// Patience is how long a query is waited for after its server has stopped
	// answering anyone.
	Patience time.Duration
	// ShutdownTimeout is how long Close waits for the running writes of a durable runner. Zero is no time.
	ShutdownTimeout time.Duration

	Log zerolog.Logger
	// Observe sees every history row, from many goroutines, and must not keep it.
	Observe func(*Outcome)
	// Compare, if set, does the comparisons of runners with compare_with. Both sides have the job's settings.
	Compare func(context.Context, compare.Pair) compare.Outcome
}

// Engine is a set of runner tables. It is safe for concurrent use.
type Engine struct {
	home    *home.Server
	store   *store.Store     // nil without a directory
	history *history.Writer  // nil without a home server
	journal *journal.Journal // the same, and with state
	state   *postgres.State  // nil unless it is shared with other proxies
	log     zerolog.Logger
	observe func(*Outcome)
	compare func(context.Context, compare.Pair) compare.Outcome
	// instance tells the history rows and query ids of this store from another's.
	instance string

	loader                          *loader.Loader
	foreground, background, startup *loader.Pool
	dispatcher                      *dispatch.Dispatcher
	spool                           *spool.Space
	memory                          budget
	disk                            diskWatch
	ids                             jobIDs
	spareAttempts                   chan *attempt
	// longRecords has the buffers of long history rows, until the garbage collector takes them.
	longRecords     sync.Pool
	clusters        atomic.Pointer[map[string]*cluster.Cluster]
	abort           stopper
	sweeper         *sweeper
	recounter       recounter
	shutdownTimeout time.Duration
	// resumed is when the stored queues began to be read.
	resumed atomic.Pointer[time.Time]
	// abandoned counts the batches that have come back only to be recorded, and have not been yet.
	abandoned atomic.Int64
	// hasLed says that a standby has taken over. Until then, edition is that of the tables that it lists.
	hasLed  atomic.Bool
	edition uint64
	// life ends when Close begins.
	life    context.Context
	endLife context.CancelFunc

	// ddl is held by whoever changes tables, also while the change is stored.
	// mu is held for the change itself, so either lock allows reading them.
	ddl     sync.Mutex
	mu      sync.RWMutex
	tables  map[runnerdef.Name]*table
	closed  bool
	version atomic.Uint64
	closing sync.WaitGroup // of runners
}

// Open returns at once: the stored tables load in the background.
func Open(config Config) (*Engine, error) {
	if config.Home != nil && config.Dir == "" {
		return nil, errors.New("job history needs a directory")
	}
	e := &Engine{
		home: config.Home, log: config.Log, observe: config.Observe,
		compare: config.Compare, instance: instanceName(rand.Uint64()),
		state: config.State, shutdownTimeout: config.ShutdownTimeout,
		loader:        loader.New(),
		dispatcher:    dispatch.New(cmp.Or(config.Patience, DefaultPatience)),
		spool:         spool.New(config.Dir, cmp.Or(config.SpoolLimit, DefaultSpoolLimit)),
		spareAttempts: make(chan *attempt, maxSpareAttempts),
		tables:        map[runnerdef.Name]*table{},
	}
	e.memory.open(config.Memory, config.QueueMemory)
	e.disk.reserve, e.spool.Reserve = config.Reserve, config.Reserve
	e.life, e.endLife = context.WithCancel(context.Background())
	e.resumed.Store(new(time.Now()))
	e.sweeper = newSweeper(e)
	e.ids.loader = e.loader
	e.foreground = e.loader.AddPool("ForegroundLoad", 0, 0)
	e.background = e.loader.AddPool("BackgroundLoad", 1, 0)
	e.startup = e.loader.AddPool("BackgrndStartup", 2, 0)
	e.SetClusters(config.Clusters)
	if config.Dir == "" {
		return e, nil
	}
	if err := e.openDir(config); err != nil {
		if e.history != nil {
			err = errors.Join(err, e.history.Close())
		}
		if e.store != nil {
			err = errors.Join(err, e.store.Close())
		}
		return nil, err
	}
	if config.Reserve != nil {
		e.disk.watching.Go(e.watchDisk)
	}
	return e, nil
}

func instanceName(number uint64) string { return fmt.Sprintf("%012x", number>>16) }

const journalDir = "journal"

func (e *Engine) openDir(config Config) (err error) {
	if err := errors.Join(datadir.MakeDir(config.Dir), CheckDir(config.Dir, e.state != nil)); err != nil {
		return err
	}
	if e.state != nil {
		return e.openShared(config)
	}
	if e.store, err = store.Open(filepath.Join(config.Dir, storeFile), config.Reserve); err != nil {
		return err
	}
	if e.home != nil {
		if err := e.openHistory(config); err != nil {
			return err
		}
	}
	return e.resume(config.SharedHome)
}

func (e *Engine) openHistory(config Config) (err error) {
	if e.journal, err = journal.Open(filepath.Join(config.Dir, journalDir),
		config.Dir, config.Reserve, e.log); err != nil {
		return err
	}
	options := historyOptions(config)
	options.Durable, options.Journal, options.BeforeFlush = e.store, e.journal, e.awaitRecovery
	options.Places, options.Refusals = e.store, e.store
	e.history, err = history.Open(options)
	e.journal.History = e.history
	return err
}

// historyOptions lacks the sources of rows.
func historyOptions(config Config) history.Options {
	return history.Options{
		Pool:     config.Home.Service().Pool(),
		Database: cmp.Or(config.HistoryDatabase, DefaultHistoryDatabase), TTL: config.HistoryTTL,
		Node: config.HistoryNode,
		Dir:  filepath.Join(config.Dir, "history"), DiskLimit: cmp.Or(config.SpoolLimit, DefaultSpoolLimit),
		Reserve: config.Reserve, Log: config.Log,
	}
}

// Spool is the space that others may share.
func (e *Engine) Spool() *spool.Space { return e.spool }

// Memory is the process's memory, which queued jobs and statements draw on.
func (e *Engine) Memory() *quota.Pool { return e.memory.process }

// Store is what the engine keeps on disk; nil without a directory.
func (e *Engine) Store() *store.Store { return e.store }

// History is the job history; nil without a home server.
func (e *Engine) History() *history.Writer { return e.history }

// SetClusters replaces the clusters, and closes those that are gone. Queued
// jobs go to the new ones. Tables that could not load try again.
func (e *Engine) SetClusters(clusters []*cluster.Cluster) {
	byName := make(map[string]*cluster.Cluster, len(clusters))
	for _, c := range clusters {
		byName[c.Name()] = c
	}
	old := e.clusters.Swap(&byName)
	if old == nil {
		return
	}
	for name, c := range *old {
		if byName[name] != c {
			c.Close()
		}
	}
	e.reloadWhere(func(t *table) bool { return t.loadError() != nil })
}

func (e *Engine) cluster(name string) (*cluster.Cluster, error) {
	if c := (*e.clusters.Load())[name]; c != nil {
		return c, nil
	}
	return nil, cherr.Errorf(cherr.ClusterDoesntExist, "Requested cluster '%s' not found", name)
}

var errShuttingDown = sqlstate.Errorf(sqlstate.AdminShutdown, "the server is shutting down")

// Close cancels the queued jobs and the running jobs on clusters, and waits for
// the running local jobs. It cancels those too once ctx ends. Durable queues
// stay on disk, and their running writes get ShutdownTimeout. It is safe twice.
//
// A leader hands over within a moment, even if jobs are still running. One that is
// deposed leaves every queue as it is, and waits for its running writes until ctx ends.
func (e *Engine) Close(ctx context.Context) error {
	how := shutdown
	if e.isDeposed() {
		how = deposed
	} else if e.state != nil {
		defer time.AfterFunc(handoverGrace, e.handOver).Stop()
	}
	defer e.disk.watching.Wait() // it may be waiting for ddl
	e.ddl.Lock()
	defer e.ddl.Unlock()
	if e.closed {
		return nil
	}
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	e.recounter.mu.Lock()
	e.endLife()
	e.recounter.mu.Unlock()
	e.recounter.running.Wait()
	if e.history != nil {
		e.history.StopWaiting()
	}
	for _, t := range e.tables {
		e.abandonLoad(t)
	}
	for _, t := range e.tables {
		if r := t.runner.Load(); r != nil {
			r.close(how)
		}
	}
	defer context.AfterFunc(ctx, func() { e.interrupt(&e.abort, shutdown.cause()) })()
	e.closing.Wait()

	e.sweeper.close()
	e.dispatcher.Close()
	e.SetClusters(nil)
	if e.state != nil {
		return e.closeShared()
	}
	var err error
	if e.history != nil {
		err = e.history.Close()
		e.journal.Close()
	}
	if e.store != nil {
		err = errors.Join(err, e.ids.release(), e.store.Close())
	}
	return err
}
