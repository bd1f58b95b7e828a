// Package graph draws the scheduler's jobs: their dependencies as SVG or DOT,
// and their waiting and running times as SVG.
package graph

import "time"

// Job is a row of system.asynchronous_loader. Times are zero until they happen.
type Job struct {
	ID           uint64
	Name         string
	Dependencies []uint64
	Stage        Stage
	PoolID       uint64
	Pool         string
	Exception    string

	Scheduled, Enqueued, Started, Finished time.Time
}

// Stage is a job's status or, while that is PENDING, its state.
type Stage uint8

// The stages.
const (
	Blocked Stage = iota
	Ready
	Executing
	OK
	Failed
	Canceled
	stageCount
)

// look is how a stage is drawn: the fill gives the status, the outline the state.
type look struct {
	name               string
	fill, outline, ink string
	outlineWidth       float64
}

const (
	ink   = "#1f2430"
	faint = "#667085"
	rule  = "#e4e7ec"
)

func (s Stage) look() look {
	return [...]look{
		Blocked:   {"blocked", "#ffffff", "#2f6fde", ink, 2.5},
		Ready:     {"ready", "#ffffff", "#f07c13", ink, 2.5},
		Executing: {"executing", "#ffffff", "#e8c500", ink, 4},
		OK:        {"OK", "#c4efc0", ink, ink, 1},
		Failed:    {"FAILED", "#dc2f2f", ink, "#ffffff", 1},
		Canceled:  {"CANCELED", "#7a1616", ink, "#ffffff", 1},
	}[s]
}

// shape tells pools apart. The first three are those of the start-up pools with these ids.
type shape uint8

const (
	box shape = iota
	hexagon
	ellipse
	rounded
)

func shapeOf(poolID uint64) shape { return shape(min(poolID, uint64(rounded))) }

// shapeNames are for the legend.
func shapeNames() []string {
	return []string{"ForegroundLoad", "BackgroundLoad", "BackgrndStartup", "a runner"}
}

// plain is the look of a shape in the legend.
func plain() look { return look{fill: "#ffffff", outline: ink, ink: ink, outlineWidth: 1} }
