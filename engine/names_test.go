package engine

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestTheNameIndexAgreesWithAMap(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var index nameIndex
	want := map[string]*job{}
	for step := range 40_000 {
		j, name := new(job), strconv.Itoa(random.IntN(1000))
		j.Init(nil, name, j)
		if index.find(name) != want[name] || index.count != len(want) {
			t.Fatalf("step %d: the index has lost track of %s", step, name)
		}
		index.remove(j) // which was never put
		switch isFilling := step/10_000%2 == 0; {
		case isFilling && random.IntN(4) > 0:
			if index.put(j) != want[name] {
				t.Fatalf("step %d: %s replaced the wrong job", step, name)
			}
			want[name] = j
		case want[name] != nil:
			index.remove(want[name])
			delete(want, name)
		}
	}
}
