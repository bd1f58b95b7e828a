package engine

import (
	"hash/maphash"
	"math/bits"
)

// nameIndex finds jobs by their names. It is a hash table of bare pointers, in which a job lies at the first free
// place from its name's own. A map would hold every name again, and take over three times the memory.
type nameIndex struct {
	places []*job // none, or a power of two
	// tags has a byte of each place's hash, or 0 if it is free, so that a search seldom has to look at another job.
	tags  []byte
	count int
}

var nameSeed = maphash.MakeSeed()

func (x *nameIndex) after(place int) int { return (place + 1) & (len(x.places) - 1) }

// placeOf returns where the job of that name is, or would go, and its tag.
func (x *nameIndex) placeOf(name string) (place int, tag byte) {
	hash := maphash.String(nameSeed, name)
	place, tag = int(hash)&(len(x.places)-1), byte(hash>>56)|1
	for x.tags[place] != 0 && (x.tags[place] != tag || x.places[place].name() != name) {
		place = x.after(place)
	}
	return place, tag
}

// set puts a job in its place, and returns the one that was there.
func (x *nameIndex) set(j *job) (replaced *job) {
	place, tag := x.placeOf(j.name())
	if x.tags[place] != 0 {
		replaced = x.places[place]
	}
	x.places[place], x.tags[place] = j, tag
	return replaced
}

// find returns nil if no job has the name.
func (x *nameIndex) find(name string) *job {
	if x.count == 0 {
		return nil
	}
	place, _ := x.placeOf(name)
	return x.places[place]
}

// reserve makes room for so many more jobs.
func (x *nameIndex) reserve(more int) {
	if 3*(x.count+more) > 2*len(x.places) {
		x.resize(x.count + more)
	}
}

func (x *nameIndex) resize(jobs int) {
	old := x.places
	x.places = make([]*job, 1<<bits.Len(uint(jobs+jobs/2+1)))
	x.tags = make([]byte, len(x.places))
	for _, j := range old {
		if j != nil {
			x.set(j)
		}
	}
}

// put adds a job, and returns the one whose name it has taken over, or nil.
func (x *nameIndex) put(j *job) (replaced *job) {
	x.reserve(1)
	replaced = x.set(j)
	if replaced == nil {
		x.count++
	}
	return replaced
}

// remove does nothing if another job has taken over the name.
func (x *nameIndex) remove(j *job) {
	if x.find(j.name()) != j {
		return
	}
	place, _ := x.placeOf(j.name())
	x.places[place], x.tags[place] = nil, 0
	x.count--
	// A search would stop at the gap, so the jobs behind it are placed again.
	for place = x.after(place); x.places[place] != nil; place = x.after(place) {
		moved := x.places[place]
		x.places[place], x.tags[place] = nil, 0
		x.set(moved)
	}
	if x.count < len(x.places)/16 {
		x.resize(2 * x.count)
	}
}
