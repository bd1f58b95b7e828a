package schema

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

const (
	// trustFor is how long a change made behind the proxy's back can go unseen.
	trustFor = 2 * time.Second
	// maxListings bounds each kind of whole listing, of which a user has one.
	// Those of all columns are far the largest.
	maxListings       = 128
	maxColumnListings = 16
	// maxTables bounds the column lists of single tables.
	maxTables = 8192
)

// Cache remembers what the home server told each user. Its results are shared
// and must not be changed.
type Cache struct {
	generation atomic.Uint64
	// silentAt is when the server was last found not to answer.
	silentAt atomic.Pointer[time.Time]

	databases  answers[[]Database]
	tables     answers[[]Table]
	layouts    answers[Layout]
	allColumns answers[map[Name][]Column]
	views      answers[map[Name]string]
	indexes    answers[map[Name][]Index]
	sizes      answers[map[Name]Size]
	functions  answers[[]Function]
	zones      answers[[]string]

	remoteViews answers[bool]
}

// NewCache returns an empty Cache.
func NewCache() *Cache {
	return &Cache{
		databases: newAnswers[[]Database](maxTables), tables: newAnswers[[]Table](maxListings),
		layouts: newAnswers[Layout](maxTables), allColumns: newAnswers[map[Name][]Column](maxColumnListings),
		views: newAnswers[map[Name]string](maxListings), functions: newAnswers[[]Function](maxListings),
		sizes: newAnswers[map[Name]Size](maxListings), zones: newAnswers[[]string](maxListings),
		indexes: newAnswers[map[Name][]Index](maxListings), remoteViews: newAnswers[bool](maxTables),
	}
}

// Invalidate says that a definition or a grant may have changed.
func (c *Cache) Invalidate() {
	c.generation.Add(1)
	c.silentAt.Store(nil)
}

// As returns the cache as one user sees it, through that user's connections.
func (c *Cache) As(user string, pool *chconn.Pool) Reader {
	return Reader{cache: c, user: user, pool: pool}
}

type key struct {
	user  string
	table Name
}

// entry is one answer. turn is a lock whose wait can be cancelled. It makes sessions that
// ask at the same time share one query.
type entry[V any] struct {
	turn       chan struct{}
	value      V
	loaded     time.Time
	generation uint64
}

// answers holds one kind of listing, for each user and table.
type answers[V any] struct{ entries *lru.Cache[key, *entry[V]] }

func newAnswers[V any](size int) answers[V] {
	entries, _ := lru.New[key, *entry[V]](size) // fails only for a size below 1
	return answers[V]{entries}
}

// get returns a fresh answer, or the last one while the server cannot be reached.
func (s answers[V]) get(
	ctx context.Context, r Reader, table Name, load func(context.Context) (V, error),
) (value V, err error) {
	k := key{r.user, table}
	e, known := s.entries.Get(k)
	if !known {
		e = &entry[V]{turn: make(chan struct{}, 1)}
		if first, raced, _ := s.entries.PeekOrAdd(k, e); raced {
			e = first
		}
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
	generation := r.cache.generation.Load()
	hasOlder := !e.loaded.IsZero()
	if e.generation == generation && time.Since(e.loaded) < trustFor || hasOlder && r.cache.silent() {
		return e.value, nil
	}
	if value, err = whileAnswering(ctx, r, hasOlder, load); err == nil {
		e.value, e.loaded, e.generation = value, time.Now(), generation
	} else if _, IsOutage := errors.AsType[*chconn.Error](err); IsOutage && hasOlder {
		return e.value, nil
	}
	return value, err
}
