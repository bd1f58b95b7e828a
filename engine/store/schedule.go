package store

import (
	"encoding/json"
	"time"

	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Schedule is a recurring INSERT into a runner, and how far it has come.
type Schedule struct {
	Definition runnerdef.Schedule `json:"definition"`
	Stopped    bool               `json:"stopped"`
	// Through is the time up to which every tick has fired or been missed.
	Through time.Time `json:"through"`
	// Last is the latest firing, if it has a Tick.
	Last Firing `json:"last"`
	// Begun is a firing whose jobs may or may not have been queued.
	Begun *Firing `json:"begun,omitempty"`

	Fired  int64 `json:"fired"`
	Missed int64 `json:"missed"`
}

// Firing is one run of a schedule's INSERT.
type Firing struct {
	Tick time.Time `json:"tick"`
	// ByHand says that it was asked for, and is none of the schedule's own ticks.
	ByHand bool `json:"by_hand"`
	// Missed counts the earlier ticks that it takes the place of.
	Missed int64 `json:"missed"`

	Runner  runnerdef.Name `json:"runner"`
	FirstID uint64         `json:"first_id"`
	Jobs    int            `json:"jobs"`
}

// PutSchedule adds or replaces a schedule.
func (s *Store) PutSchedule(schedule *Schedule) error {
	value, err := json.Marshal(schedule)
	if err != nil {
		return err
	}
	return s.updateOrUndo(put(schedulesBucket, []byte(schedule.Definition.Name.SQL()), value))
}

// RemoveSchedule forgets a schedule.
func (s *Store) RemoveSchedule(name runnerdef.Name) error {
	return s.updateOrUndo(remove(only(schedulesBucket, []byte(name.SQL()))))
}

// Schedules returns them all.
func (s *Store) Schedules() ([]Schedule, error) { return readAll[Schedule](s, schedulesBucket) }
