package engine

import (
	"cmp"
	"slices"
	"sort"
)

// What finds a job by its id is made when someone asks, so that queueing pays nothing for it.
// All of it needs the runner's mu.

const (
	// maxUnindexed is how many new batches are searched one by one.
	maxUnindexed = 1024
	// landmarkRows is how many rows lie between two whose offsets are known.
	landmarkRows = 64
)

// batchIndex has a runner's open batches by id, as they were at some time.
type batchIndex struct {
	sorted []*Batch
	// upTo is the newest one's sequence, and ended counts the batches that have ended since.
	upTo  uint64
	ended int
}

// find returns the batch that has a job, which may have ended, or nil.
func (x *batchIndex) find(open *batchList, id uint64) *Batch {
	has := func(b *Batch) bool { return id-b.firstID < uint64(b.accepted) }
	for b, searched := open.newest, 0; b != nil && b.sequence > x.upTo; b, searched = b.older, searched+1 {
		if has(b) {
			return b
		}
		if searched == maxUnindexed {
			*x = batchIndex{upTo: open.newest.sequence, sorted: slices.SortedFunc(open.all(), byFirstID)}
		}
	}
	after := sort.Search(len(x.sorted), func(i int) bool { return x.sorted[i].firstID > id })
	if after > 0 && has(x.sorted[after-1]) {
		return x.sorted[after-1]
	}
	return nil
}

func byFirstID(a, b *Batch) int { return cmp.Compare(a.firstID, b.firstID) }

// noteEnd drops the index before it keeps many ended batches alive.
func (x *batchIndex) noteEnd() {
	x.ended++
	if x.ended > len(x.sorted)/2 {
		*x = batchIndex{}
	}
}

// rowFinder finds the rows of an untracked batch by their ordinals.
type rowFinder struct {
	// positions has each row's place in a timetable. Without one, landmarks has the offsets of some rows.
	positions []uint32
	landmarks []int64
}

// isWaiting reports whether a row of an untracked batch is still in the backlog.
func (b *Batch) isWaiting(ordinal int) bool {
	return b.place.next < b.accepted && b.positionOf(ordinal) >= b.place.next && !b.place.skipped.Has(ordinal)
}

// positionOf undoes ordinalAt.
func (b *Batch) positionOf(ordinal int) int {
	if b.timetable == nil {
		return ordinal
	}
	if b.finder == nil {
		b.finder = &rowFinder{positions: make([]uint32, b.accepted)}
		for position, s := range b.timetable.slots {
			b.finder.positions[s.ordinal] = uint32(position)
		}
	}
	return int(b.finder.positions[ordinal])
}

// locate finds a row. One that cannot be read has no place, which fails its job.
func (b *Batch) locate(ordinal int) (where span) {
	if b.timetable != nil {
		return b.timetable.slots[b.positionOf(ordinal)].where()
	}
	if b.finder == nil {
		b.finder = &rowFinder{landmarks: []int64{0}}
	}
	nearest := min(ordinal/landmarkRows, len(b.finder.landmarks)-1)
	at := cursor{offset: b.finder.landmarks[nearest]}
	for row := nearest * landmarkRows; row <= ordinal; row++ {
		if row == len(b.finder.landmarks)*landmarkRows {
			b.finder.landmarks = append(b.finder.landmarks, at.offset)
		}
		var err error
		if _, where, err = b.rows.skim(&at); err != nil {
			return span{}
		}
	}
	return where
}
