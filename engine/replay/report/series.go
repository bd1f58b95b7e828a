package report

import (
	"math"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
)

// A histogram's bins are 2% wide, from a microsecond to beyond a day.
const (
	binsPerDoubling = 32
	binCount        = 38 * binsPerDoubling
	// binsPerBar makes the bars of a Distribution a quarter of a doubling wide.
	binsPerBar = 8
)

type histogram struct {
	bins       [binCount]int64
	count      int64
	total, max time.Duration
}

func (h *histogram) add(d time.Duration) {
	d = max(d, 0)
	h.bins[min(int(math.Log2(float64(d.Microseconds()+1))*binsPerDoubling), binCount-1)]++
	h.count, h.total, h.max = h.count+1, h.total+d, max(h.max, d)
}

// binEnd is the least duration past a bin.
func binEnd(bin int) time.Duration {
	return time.Duration((math.Exp2(float64(bin+1)/binsPerDoubling) - 1) * float64(time.Microsecond))
}

func (h *histogram) quantile(q float64) time.Duration {
	left := int64(math.Ceil(q * float64(h.count)))
	for bin, n := range &h.bins {
		left -= n
		if left <= 0 {
			return min(binEnd(bin), h.max)
		}
	}
	return h.max
}

// Distribution describes a set of durations. Percentiles are up to 2% too high.
type Distribution struct {
	Mean Millis `json:"mean_ms"`
	P50  Millis `json:"p50_ms"`
	P90  Millis `json:"p90_ms"`
	P95  Millis `json:"p95_ms"`
	P99  Millis `json:"p99_ms"`
	Max  Millis `json:"max_ms"`

	bars [binCount / binsPerBar]int64
}

func (h *histogram) distribution() Distribution {
	d := Distribution{
		Mean: millis(h.total / time.Duration(max(h.count, 1))), Max: millis(h.max),
		P50: millis(h.quantile(0.5)), P90: millis(h.quantile(0.9)),
		P95: millis(h.quantile(0.95)), P99: millis(h.quantile(0.99)),
	}
	for bin, n := range &h.bins {
		d.bars[bin/binsPerBar] += n
	}
	return d
}

// Usage is what queries took of a server, each.
type Usage struct {
	MeanMemory Bytes `json:"mean_memory_bytes"`
	MaxMemory  Bytes `json:"max_memory_bytes"`
	MeanRead   Bytes `json:"mean_read_bytes"`
	MaxRead    Bytes `json:"max_read_bytes"`
}

// amounts sums up memory and reading.
type amounts struct {
	count                            uint64
	memory, maxMemory, read, maxRead uint64
}

func (a *amounts) add(cost compare.Cost) {
	a.count, a.memory, a.read = a.count+1, a.memory+cost.PeakMemory, a.read+cost.ReadBytes
	a.maxMemory, a.maxRead = max(a.maxMemory, cost.PeakMemory), max(a.maxRead, cost.ReadBytes)
}

func (a *amounts) usage() Usage {
	n := max(a.count, 1)
	return Usage{Bytes(a.memory / n), Bytes(a.maxMemory), Bytes(a.read / n), Bytes(a.maxRead)}
}

// work sums up what queries cost one server.
type work struct {
	latency histogram
	amounts
}

func (w *work) add(cost compare.Cost) {
	w.latency.add(cost.Duration)
	w.amounts.add(cost)
}

// timeline counts results in slots that double in length whenever they run out.
type timeline struct {
	slots     [120]slot
	doublings int
}

type slot struct {
	count            int64
	totalLag, maxLag time.Duration
}

func (s slot) plus(other slot) slot {
	return slot{s.count + other.count, s.totalLag + other.totalLag, max(s.maxLag, other.maxLag)}
}

func (t *timeline) slotLength() time.Duration { return 125 * time.Millisecond << t.doublings }

// slotAt makes room for a time and returns its slot.
func (t *timeline) slotAt(offset time.Duration) int {
	for int(offset/t.slotLength()) >= len(t.slots) {
		half := len(t.slots) / 2
		for i := range half {
			t.slots[i] = t.slots[2*i].plus(t.slots[2*i+1])
		}
		clear(t.slots[half:])
		t.doublings++
	}
	return int(offset / t.slotLength())
}

func (t *timeline) add(offset, lag time.Duration) {
	at := t.slotAt(offset)
	t.slots[at] = t.slots[at].plus(slot{1, lag, lag})
}

// moments adds the last, unfinished slot to the one before, where it cannot distort the rate.
func (t *timeline) moments(elapsed time.Duration) []Moment {
	last := max(t.slotAt(elapsed)-1, 0)
	moments := make([]Moment, last+1)
	for i := range moments {
		s, length := t.slots[i], t.slotLength()
		offset := time.Duration(i) * length
		if i == last {
			s, length = s.plus(t.slots[i+1]), max(elapsed-offset, time.Microsecond)
		}
		moments[i] = Moment{
			Offset: millis(offset), PerSecond: math.Round(float64(s.count)/length.Seconds()*100) / 100,
			MeanLag: millis(s.totalLag / time.Duration(max(s.count, 1))), MaxLag: millis(s.maxLag),
		}
	}
	return moments
}
