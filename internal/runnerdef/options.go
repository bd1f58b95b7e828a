package runnerdef

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// Overflow says what becomes of jobs that find the queue full.
type Overflow string

// The overflow rules.
const (
	Spool   Overflow = "spool"
	Discard Overflow = "discard"
)

// Atomic says how a staged INSERT's partitions reach its table. It is empty for jobs that are not staged.
type Atomic string

// The ways to hand partitions over.
const (
	Append  Atomic = "append"
	Replace Atomic = "replace"
)

// Rollout is the order in which a job goes to its servers.
type Rollout string

// The orders.
const (
	Parallel Rollout = "parallel"
	// Canary is the first server alone, and then the rest at once.
	Canary Rollout = "canary"
	Serial Rollout = "serial"
)

// Shard is the index of a shard, from 1, or a way to choose shards.
type Shard int

// The ways to choose shards.
const (
	RandomShard Shard = -1
	AllShards   Shard = -2
)

// String is the value of the shard setting.
func (s Shard) String() string {
	switch s {
	case RandomShard:
		return "random"
	case AllShards:
		return "all"
	}
	return strconv.Itoa(int(s))
}

// The limits and defaults of the settings.
const (
	MaxThreads      = 1024
	MaxRetries      = 1000
	MaxShard        = math.MaxUint16
	DefaultPriority = 10
	// MinPriority leaves the more urgent ones to the start-up pools.
	MinPriority = 3
)

// ThrottleSetting is the one setting whose value is SQL.
const ThrottleSetting = "throttle_query"

// Options are a runner's settings with their defaults filled in.
type Options struct {
	// Cluster is empty for a runner whose jobs run on the home server.
	Cluster      string
	Shard        Shard
	Synchronous  bool
	Threads      int
	MaxQueueSize uint64
	Overflow     Overflow
	Priority     int64
	// Speed divides the gaps between event times; 0 ignores them.
	Speed float64
	// MaxQueriesPerSecond is 0 for no limit.
	MaxQueriesPerSecond float64
	MaxRetries          int
	Durable             bool
	CompareWith         string
	// Idempotent says that every job may be run again.
	Idempotent bool
	Atomic     Atomic
	// UnreachableTimeout is how long unsent jobs wait for a server that is away.
	UnreachableTimeout time.Duration
	// AllReplicas runs a job on every replica of its shards.
	AllReplicas bool
	Rollout     Rollout
	// ThrottleQuery is a read. While it is true on a server, or fails there, no job starts on that server.
	ThrottleQuery string
	// MaxConsecutiveFailures is 0 for no limit.
	MaxConsecutiveFailures int
	UniqueNames            bool
}

// DefaultOptions are those of a runner that states no setting.
func DefaultOptions() Options {
	return Options{
		Shard: 1, Threads: 4, MaxQueueSize: 1000, Overflow: Spool,
		Priority: DefaultPriority, Speed: 1, UnreachableTimeout: 10 * time.Minute, Rollout: Parallel,
	}
}

// Mode is the value of the mode setting.
func (o Options) Mode() string {
	if o.Synchronous {
		return "synchronous"
	}
	return "asynchronous"
}

// Replica is the value of the replica setting.
func (o Options) Replica() string {
	if o.AllReplicas {
		return "all"
	}
	return "any"
}

// Capacity is how many jobs the runner holds before it overflows.
func (o Options) Capacity() int64 {
	return int64(min(o.MaxQueueSize, math.MaxInt64-MaxThreads)) + int64(o.Threads)
}

// IsSetting reports whether name is a setting of the engine.
func IsSetting(name string) bool {
	var scratch Options
	return cherr.CodeOf(scratch.apply(Setting{Name: name})) != cherr.UnknownSetting
}

// UnknownSetting is the error for a name that is no setting of the engine.
func UnknownSetting(name string) error {
	return cherr.Errorf(cherr.UnknownSetting, "Unknown setting '%s' for storage QueryRunner", name)
}

// Options resolves the settings.
func (d *Definition) Options() (Options, error) {
	options := DefaultOptions()
	if d.Overflow != "" {
		options.Overflow = d.Overflow
	} else if d.states("max_queue_size") {
		options.Overflow = Discard
	}
	for _, setting := range d.Settings {
		if err := options.apply(setting); err != nil {
			return Options{}, err
		}
	}
	for _, name := range []string{"shard", "replica"} {
		if options.Cluster == "" && d.states(name) {
			return Options{}, cherr.Errorf(cherr.BadArguments, "The setting '%s' requires the setting 'cluster'", name)
		}
	}
	if options.Cluster == "" && d.Column(ColumnShard) != nil {
		return Options{}, cherr.Errorf(cherr.BadArguments, "The column 'shard' requires the setting 'cluster'")
	}
	if options.Atomic != "" && options.CompareWith != "" {
		return Options{}, cherr.Errorf(cherr.BadArguments,
			"The setting 'atomic' is for INSERTs, which a runner with 'compare_with' does not run")
	}
	return options, nil
}

func (d *Definition) states(name string) bool {
	return slices.ContainsFunc(d.Settings, func(s Setting) bool { return s.Name == name })
}

func (o *Options) apply(s Setting) (err error) {
	var number uint64
	var word string
	switch s.Name {
	case "cluster":
		o.Cluster, err = s.text()
	case "compare_with":
		o.CompareWith, err = s.text()
	case "shard":
		o.Shard, err = s.shard()
	case "mode":
		word, err = s.oneOf("asynchronous", "synchronous")
		o.Synchronous = word == "synchronous"
	case "overflow":
		word, err = s.oneOf(string(Spool), string(Discard))
		o.Overflow = Overflow(word)
	case "threads":
		number, err = s.integer(1, MaxThreads)
		o.Threads = int(number)
	case "max_queue_size":
		o.MaxQueueSize, err = s.integer(1, math.MaxUint64)
	case "priority":
		number, err = s.integer(MinPriority, math.MaxInt32)
		o.Priority = int64(number)
	case "max_retries":
		number, err = s.integer(0, MaxRetries)
		o.MaxRetries = int(number)
	case "durable":
		o.Durable, err = s.flag()
	case "idempotent":
		o.Idempotent, err = s.flag()
	case "atomic":
		if s.Value != "" || !s.Quoted {
			word, err = s.oneOf(string(Append), string(Replace))
		}
		o.Atomic = Atomic(word)
	case "unreachable_timeout":
		number, err = s.integer(0, math.MaxInt32)
		o.UnreachableTimeout = time.Duration(number) * time.Second
	case "replica":
		word, err = s.oneOf("any", "all")
		o.AllReplicas = word == "all"
	case "rollout":
		word, err = s.oneOf(string(Parallel), string(Canary), string(Serial))
		o.Rollout = Rollout(word)
	case ThrottleSetting:
		o.ThrottleQuery, err = s.read()
	case "max_consecutive_failures":
		number, err = s.integer(0, math.MaxInt32)
		o.MaxConsecutiveFailures = int(number)
	case "unique_names":
		o.UniqueNames, err = s.flag()
	case "speed":
		o.Speed, err = s.factor()
	case "max_queries_per_second":
		o.MaxQueriesPerSecond, err = s.factor()
	default:
		err = UnknownSetting(s.Name)
	}
	return err
}

func (s Setting) shard() (Shard, error) {
	text, err := s.text()
	switch {
	case err != nil:
		return 0, err
	case text == "random":
		return RandomShard, nil
	case text == "all":
		return AllShards, nil
	}
	index, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 16)
	if err != nil || index == 0 {
		return 0, s.invalid("a shard's number from 1, 'random' or 'all'")
	}
	return Shard(index), nil
}
