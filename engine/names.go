package engine

import (
	"hash/maphash"
	"math/bits"
)

// nameIndex finds jobs by their names. It is a hash table of bare pointers, in which a job lies at the first free
// place from its name's own. A map would hold every name again, and take over three times the memory.
type nameIndex struct {
	places []*job // none, or a power of two
	count  int
}

var nameSeed = maphash.MakeSeed()

func (x *nameIndex) ownPlace(name string) int {
	return int(maphash.String(nameSeed, name)) & (len(x.places) - 1)
}

func (x *nameIndex) after(place int) int { return (place + 1) & (len(x.places) - 1) }

// placeOf returns where the job of that name is, or would go.
func (x *nameIndex) placeOf(name string) int {
	place := x.ownPlace(name)
	for x.places[place] != nil && x.places[place].name() != name {
		place = x.after(place)
	}
	return place
}

// find returns nil if no job has the name.
func (x *nameIndex) find(name string) *job {
	if x.count == 0 {
		return nil
	}
	return x.places[x.placeOf(name)]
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
	for _, j := range old {
		if j != nil {
			x.places[x.placeOf(j.name())] = j
		}
	}
}

// put adds a job, and returns the one whose name it has taken over, or nil.
func (x *nameIndex) put(j *job) (replaced *job) {
	x.reserve(1)
	place := x.placeOf(j.name())
	replaced, x.places[place] = x.places[place], j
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
	place := x.placeOf(j.name())
	x.places[place] = nil
	x.count--
	// A search would stop at the gap, so the jobs behind it are placed again.
	for place = x.after(place); x.places[place] != nil; place = x.after(place) {
		moved := x.places[place]
		x.places[place] = nil
		x.places[x.placeOf(moved.name())] = moved
	}
	if x.count < len(x.places)/16 {
		x.resize(2 * x.count)
	}
}
