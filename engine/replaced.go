package engine

import (
	"cmp"
	"crypto/sha256"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// maxReplaced bounds the partitions that a runner remembers having replaced.
const maxReplaced = 50_000

// replacedPartitions keeps a job from wiping out the rows of another from the same
// INSERT, as a job for each day would on a table that is partitioned by month.
type replacedPartitions struct {
	mu     sync.Mutex
	claims *simplelru.LRU[partitionKey, partitionClaim]
}

type partitionKey struct{ server, table, partition string }

// partitionClaim is a job, by the id that it first had, and the ids of its batch.
type partitionClaim struct {
	root, first, count uint64
	query              [sha256.Size]byte
}

// excludes reports whether another job is of the same batch, and no mere repeat of this one.
func (c partitionClaim) excludes(other partitionClaim) bool {
	return other.root != c.root && other.root-c.first < c.count && other.query != c.query
}

// claimPartitions fails if a sibling of the job has replaced one of a table's partitions, or is about to.
func (a *attempt) claimPartitions(table string, partitions []string) error {
	own := partitionClaim{
		root: cmp.Or(a.RetryOf, a.JobID), first: a.batch.firstID,
		count: uint64(a.batch.count), query: sha256.Sum256([]byte(a.Query)),
	}
	replaced := &a.batch.runner.replaced
	replaced.mu.Lock()
	defer replaced.mu.Unlock()
	if replaced.claims == nil {
		replaced.claims, _ = simplelru.NewLRU[partitionKey, partitionClaim](maxReplaced, nil) // The size is valid.
	}
	for _, partition := range partitions {
		other, found := replaced.claims.Get(partitionKey{a.Replica, table, partition})
		if found && other.excludes(own) {
			return cherr.Errorf(cherr.BadArguments, "Nothing was written, since the job would replace partition %s "+
				"of %s, and so remove the rows of job %d from the same INSERT. With atomic = 'replace', one job "+
				"must produce a whole partition. To add rows to it, use atomic = 'append'",
				partition, table, other.root)
		}
	}
	for _, partition := range partitions {
		key := partitionKey{a.Replica, table, partition}
		// A retry leaves its job's claim as it is, since that names the first batch.
		if other, _ := replaced.claims.Peek(key); other.root != own.root {
			replaced.claims.Add(key, own)
		}
	}
	return nil
}
