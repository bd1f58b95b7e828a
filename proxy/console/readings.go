package console

import (
	"context"
	"html/template"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/home"
)

const (
	maxReadings = 128
	maxUnderWay = 16
	readTimeout = time.Minute

	// Open pages rest restFactor times as long as it takes to read what they all show, but at most maxRest.
	restFactor = 40
	maxRest    = time.Minute
	// A reading counts as shown by an open page for shownFor after its last use.
	shownFor = 10 * time.Second
	// A person waits so long for a reading, and a script for less, before the page comes without it.
	pagePatience = 3 * time.Second
	livePatience = time.Second
	// wholePatience is for a page that is nothing but a reading.
	wholePatience = 8 * time.Second
	// keptFor is how long a reading stands while its runner does not change.
	keptFor = 10 * time.Second
	// retryAfter is how long one stands that has failed.
	retryAfter = 2 * time.Second
)

// readings has the parts of pages that are costly to make, such as sums of history. Open pages share
// them, and renew them so seldom that jobs are not slowed. A person's own request gets a current one.
type readings struct {
	life    context.Context
	endLife context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	entries  *simplelru.LRU[readingKey, *readingEntry]
	underWay int
}

// readingKey has all that decides what a reading may show, so that it never reaches another user.
type readingKey struct {
	account            *home.Account
	readsAll, mayQueue bool
	runnerID           uint64
	what               string
}

// reading is rendered once, for all who see it.
type reading struct {
	// Upper and Lower go above and below what is always current.
	Upper, Lower template.HTML
	// Trail is set if it takes the reading to know the way to its page.
	Trail []link
	Err   error
	// At is when it was begun. It is zero if there is none yet.
	At time.Time
}

type readingEntry struct {
	reading
	revision engine.Revision
	cost     time.Duration
	used     time.Time
	// done is nil unless it is being read.
	done chan struct{}
}

// readingRequest says what is wanted, and how to read it.
type readingRequest struct {
	key      readingKey
	revision engine.Revision
	// isPaced says that an older reading will do, since a script is asking and nothing hangs on the answer.
	isPaced bool
	// maxAge is how old it may be at the same revision.
	maxAge time.Duration
	// isRemote says that reading it mostly waits for others, and so costs jobs nothing.
	isRemote bool
	// patience is how long to wait, before settling for the last reading.
	patience time.Duration
	read     func(context.Context) reading
}

func newReadings() *readings {
	all := &readings{}
	all.entries, _ = simplelru.NewLRU[readingKey, *readingEntry](maxReadings, nil) // The size is valid.
	all.life, all.endLife = context.WithCancel(context.Background())
	return all
}

func (all *readings) close() {
	all.mu.Lock()
	all.endLife()
	all.mu.Unlock()
	all.running.Wait()
}

// forget drops every reading, also those that are under way.
func (all *readings) forget() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.entries.Purge()
}

func (all *readings) get(ctx context.Context, want readingRequest) reading {
	ctx, cancel := context.WithTimeout(ctx, want.patience)
	defer cancel()
	asked := time.Now()
	for {
		last, done := all.renew(want, asked)
		if done == nil {
			return last
		}
		select {
		case <-done:
		case <-ctx.Done():
			return last
		}
	}
}

// renew returns the last reading and, unless that will do, a channel that is closed when there is a newer one.
func (all *readings) renew(want readingRequest, asked time.Time) (last reading, done <-chan struct{}) {
	all.mu.Lock()
	defer all.mu.Unlock()
	e, found := all.entries.Get(want.key)
	if !found {
		e = &readingEntry{}
		all.entries.Add(want.key, e)
	}
	e.used = time.Now()
	if all.willDo(e, want, asked) {
		return e.reading, nil
	}
	if e.done == nil && all.underWay < maxUnderWay && all.life.Err() == nil {
		e.done = make(chan struct{})
		all.underWay++
		all.running.Go(func() { all.read(e, want) })
	}
	return e.reading, e.done
}

func (all *readings) willDo(e *readingEntry, want readingRequest, asked time.Time) bool {
	switch age := asked.Sub(e.At); {
	case e.At.IsZero():
		return false
	case age <= 0:
		return true
	case e.Err != nil:
		return age < retryAfter
	case e.revision == want.revision && age < want.maxAge:
		return true
	default:
		return want.isPaced && age < all.rest()
	}
}

// rest is how long open pages keep their readings.
func (all *readings) rest() time.Duration {
	var cost time.Duration
	for _, e := range all.entries.Values() {
		if time.Since(e.used) < shownFor {
			cost += e.cost
		}
	}
	return min(restFactor*cost, maxRest)
}

func (all *readings) read(e *readingEntry, want readingRequest) {
	ctx, cancel := context.WithTimeout(all.life, readTimeout)
	defer cancel()
	began := time.Now()
	fresh := want.read(ctx)
	fresh.At = began

	all.mu.Lock()
	defer all.mu.Unlock()
	e.reading, e.revision, e.cost = fresh, want.revision, time.Since(began)
	if want.isRemote || fresh.Err != nil {
		e.cost = 0
	}
	close(e.done)
	e.done = nil
	all.underWay--
}
