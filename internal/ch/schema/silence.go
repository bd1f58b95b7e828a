package schema

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

const (
	// checkEvery is how long a listing may take before we check that its server still
	// answers.
	checkEvery = 500 * time.Millisecond
	// loginPatience is how long that check waits when an older listing could be used
	// instead.
	loginPatience = 2 * time.Second
	// silentFor is how long older listings are then used without asking, unless a
	// definition changes.
	silentFor = 10 * time.Second
)

var errSilent = errors.New("it has stopped answering")

// whileAnswering lets load take as long as it needs, provided that the server
// still answers a ping. A frozen one would keep it waiting for ever.
func whileAnswering[V any](
	ctx context.Context, r Reader, hasOlder bool, load func(context.Context) (V, error),
) (V, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkEvery):
			}
			if !r.answers(ctx, hasOlder) && ctx.Err() == nil {
				r.cache.silentAt.Store(new(time.Now()))
				cancel(errSilent)
			}
		}
	})
	value, err := load(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		err = &chconn.Error{Address: r.pool.Endpoint().Address, Err: errSilent}
	}
	return value, err
}

func (r Reader) answers(ctx context.Context, hasOlder bool) bool {
	if hasOlder {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, loginPatience)
		defer cancel()
	}
	err := r.pool.Ping(ctx)
	return err == nil || cherr.CodeOf(err) != 0
}

// silent reports whether the server was recently found not to answer, so that each of a
// query's listings need not wait to find that out.
func (c *Cache) silent() bool {
	at := c.silentAt.Load()
	return at != nil && time.Since(*at) < silentFor
}
