package store

import "encoding/json"

// Stop is why a runner starts no jobs.
type Stop struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Tripped says that the runner has stopped itself, after too many failures.
	Tripped bool `json:"tripped,omitempty"`
}

// SetStop keeps the queue from resuming at start-up, or with nil lets it. It is stored soon.
func (q *Queue) SetStop(stop *Stop) { q.store.post(nil, putStop(q.id, stop)) }

func putStop(queue uint64, stop *Stop) Write {
	if stop == nil {
		return remove(only(stopsBucket, number(queue)))
	}
	value, _ := json.Marshal(stop) // It has nothing that JSON refuses.
	return put(stopsBucket, number(queue), value)
}

// Stop returns what SetStop was last given.
func (q *Queue) Stop() (stop *Stop, err error) {
	if err := q.store.Flush(); err != nil {
		return nil, err
	}
	value, err := q.store.get(stopsBucket, number(q.id))
	if value != nil {
		err = json.Unmarshal(value, &stop)
	}
	return stop, err
}
