package engine

import (
	"sync"
	"sync/atomic"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/loader"
)

const (
	// leaseLength is how many ids are set aside on disk at a time, and so how
	// many a crash may skip.
	leaseLength = 1_000_000
	// Proxies that share a history each pick one of these ranges at random.
	// All stay under 2^53, which tools that read numbers as floats keep exact.
	idRanges    = 900_000
	idRangeSize = 10_000_000_000
)

// jobIDs hands out the loader's ids so that none is used again after a restart.
type jobIDs struct {
	loader *loader.Loader
	store  *store.Store

	mu     sync.Mutex // held to extend the lease
	leased atomic.Uint64
}

func (ids *jobIDs) resume(from *store.Store, shared bool) {
	last := from.LastID()
	if shared {
		last = max(last, (1+from.Instance()%idRanges)*idRangeSize)
	}
	ids.store = from
	ids.loader.ReserveIDs(last)
}

// reserve returns the first of count ids.
func (ids *jobIDs) reserve(count int) (uint64, error) {
	first := ids.loader.ReserveIDs(uint64(count))
	end := first + uint64(count)
	if ids.store == nil || end <= ids.leased.Load() {
		return first, nil
	}
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if end > ids.leased.Load() {
		if err := ids.store.SetLastID(end + leaseLength); err != nil {
			return 0, err
		}
		ids.leased.Store(end + leaseLength)
	}
	return first, nil
}

// release gives back the rest of the lease.
func (ids *jobIDs) release() error {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.leased.Swap(0) == 0 {
		return nil
	}
	return ids.store.SetLastID(ids.loader.ReserveIDs(0) - 1)
}
