package console

import (
	"html/template"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/graph"
	"github.com/clickrunner/clickrunner/loader"
)

const (
	// drawnJobs bounds the jobs of a picture, and drawnNodes those that are drawn one by one.
	drawnJobs  = 15_000
	drawnNodes = 100
)

// draw makes the pictures of `clickrunner graph`.
func draw(view *control.View, tab string) (r reading) {
	picture := graph.Picture{Title: "Jobs of " + view.Name.String(), MaxNodes: drawnNodes}
	var page struct {
		SVG template.HTML
		// Drawn is how many jobs the picture has, if those are not all.
		Drawn int64
	}
	for job := range view.Jobs() {
		if len(picture.Jobs) == drawnJobs {
			page.Drawn = drawnJobs
			break
		}
		picture.Jobs = append(picture.Jobs, graph.Job{
			ID: job.ID, Name: job.Name, Dependencies: job.Dependencies, Stage: stageOf(job),
			PoolID: job.Pool.ID, Pool: job.Pool.Name, Exception: clip(1000, job.Exception),
			Scheduled: job.Scheduled, Enqueued: job.Enqueued, Started: job.Started, Finished: job.Ended,
		})
	}
	var svg strings.Builder
	switch {
	case picture.Jobs == nil:
	case tab == "timeline":
		r.Err = picture.WriteTimeline(&svg, time.Now())
	default:
		r.Err = picture.WriteSVG(&svg)
	}
	if r.Err == nil {
		page.SVG = template.HTML(svg.String()) // The graph package escapes every text.
		r.Upper, r.Err = fragment("drawing", page)
	}
	return r
}

func stageOf(job *engine.JobInfo) graph.Stage {
	switch {
	case job.Status == loader.OK:
		return graph.OK
	case job.Status == loader.Failed:
		return graph.Failed
	case job.Status == loader.Canceled:
		return graph.Canceled
	case job.State == loader.Ready:
		return graph.Ready
	case job.State == loader.Executing:
		return graph.Executing
	}
	return graph.Blocked
}
