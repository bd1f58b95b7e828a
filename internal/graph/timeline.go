package graph

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	plotWidth   = 800
	stripHeight = 56.0
	stripGap    = 18.0
	// Past the limit on labelled rows, jobs are thin lines, and at most this many.
	maxLines = 200

	blockedColour = "#c5d8fa"
	readyColour   = "#fbc995"
)

// period is a stretch of a job's life.
type period struct {
	from, to time.Time
	colour   string
}

// periods returns how long a job was blocked, was ready and ran, up to now.
func periods(job *Job, now time.Time) [3]period {
	end := cmp.Or(job.Finished, now)
	started := cmp.Or(job.Started, end)
	enqueued := cmp.Or(job.Enqueued, started)
	return [3]period{
		{job.Scheduled, enqueued, blockedColour},
		{enqueued, started, readyColour}, {started, end, runColour(job.Stage)},
	}
}

func runColour(stage Stage) string {
	switch stage {
	case OK:
		return "#2e9b4f"
	case Failed, Canceled:
		return stage.look().fill
	default:
		return Executing.look().outline
	}
}

// timeline maps times to the plot, which starts at left.
type timeline struct {
	canvas
	start, now time.Time
	span       time.Duration
	left       float64
}

// WriteTimeline draws when each job waited and ran, under a count of those waiting and running.
func (p Picture) WriteTimeline(w io.Writer, now time.Time) error {
	// Jobs go on while they are being read.
	for i := range p.Jobs {
		now = slices.MaxFunc([]time.Time{
			now, p.Jobs[i].Scheduled, p.Jobs[i].Started, p.Jobs[i].Finished,
		}, time.Time.Compare)
	}
	t := timeline{start: now, now: now, left: 96}
	var end time.Time
	for i := range p.Jobs {
		job := &p.Jobs[i]
		t.start = slices.MinFunc([]time.Time{t.start, job.Scheduled}, time.Time.Compare)
		end = slices.MaxFunc([]time.Time{end, cmp.Or(job.Finished, now)}, time.Time.Compare)
	}
	t.span = max(end.Sub(t.start), time.Millisecond)

	rows, labelled := p.rows(now)
	rowHeight := min(math.Floor(2*maxLines/float64(len(rows))), 18)
	if labelled {
		rowHeight = 18
		for _, job := range rows {
			t.left = max(t.left, textWidth(shorten(job.Name), 12)+12)
		}
	}
	top := 2 * (stripHeight + stripGap)
	bottom := top + rowHeight*float64(len(rows))
	t.canvas = newCanvas(w, t.left+plotWidth+margin, bottom+64, p.Title,
		summary(p.Jobs)+" · from "+t.start.UTC().Format("2006-01-02 15:04:05 UTC"))
	t.grid(bottom)
	t.strip(p.Jobs, 0, "waiting", readyColour, func(all [3]period) (time.Time, time.Time) {
		return all[0].from, all[1].to
	})
	t.strip(p.Jobs, stripHeight+stripGap, "running", runColour(OK), func(all [3]period) (time.Time, time.Time) {
		return all[2].from, all[2].to
	})
	for i, job := range rows {
		t.row(job, top+rowHeight*float64(i), rowHeight, labelled)
	}
	if !labelled {
		t.text(t.left-8, top+12, 12, "end", ink, fmt.Sprintf("%d jobs", len(rows)))
		t.text(t.left-8, top+27, 11, "end", faint, fmt.Sprintf("of %d", len(p.Jobs)))
	}
	t.legend(bottom + 52)
	return t.close()
}

// rows returns the jobs in the order they started or, of too many, an even
// sample in which a failed job stands for its neighbours.
func (p Picture) rows(now time.Time) (rows []*Job, labelled bool) {
	for i := range p.Jobs {
		rows = append(rows, &p.Jobs[i])
	}
	slices.SortFunc(rows, func(a, b *Job) int {
		return cmp.Or(cmp.Or(a.Started, a.Finished, now).Compare(cmp.Or(b.Started, b.Finished, now)),
			cmp.Compare(a.ID, b.ID))
	})
	if p.MaxNodes == 0 || len(rows) <= p.MaxNodes {
		return rows, true
	}
	var sample []*Job
	for neighbours := range slices.Chunk(rows, (len(rows)+maxLines-1)/maxLines) {
		sample = append(sample,
			neighbours[max(0, slices.IndexFunc(neighbours, func(job *Job) bool { return job.Stage == Failed }))])
	}
	return sample, false
}

// offset is a time's distance from the plot's left edge.
func (t timeline) offset(at time.Time) float64 {
	return min(max(float64(at.Sub(t.start))/float64(t.span), 0), 1) * plotWidth
}

func (t timeline) grid(bottom float64) {
	step := tickStep(t.span)
	for tick := time.Duration(0); tick <= t.span; tick += step {
		x := t.left + t.offset(t.start.Add(tick))
		t.rect(x, 0, 1, bottom+4, rule)
		t.text(x, bottom+18, 11, "middle", faint, strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(tick.String()))
	}
}

// tickStep returns a round duration that cuts span in at most ten.
func tickStep(span time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Millisecond / 10, time.Second / 10} {
		for _, count := range []time.Duration{1, 2, 5, 10, 20, 50, 100, 200} {
			if span <= 10*count*unit {
				return count * unit
			}
		}
	}
	for _, minutes := range []time.Duration{1, 2, 5, 10, 30} {
		if span <= 10*minutes*time.Minute {
			return minutes * time.Minute
		}
	}
	return (span/10 + time.Hour).Truncate(time.Hour)
}

// strip plots how many jobs are within a period, averaged over each pixel.
func (t timeline) strip(jobs []Job, top float64, label, colour string, within func([3]period) (from, to time.Time)) {
	var changes [plotWidth + 2]float64
	step := func(at time.Time, by float64) {
		whole, part := math.Modf(t.offset(at))
		changes[int(whole)] += by * (1 - part)
		changes[int(whole)+1] += by * part
	}
	for i := range jobs {
		from, to := within(periods(&jobs[i], t.now))
		step(from, 1)
		step(to, -1)
	}
	counts := changes[:plotWidth]
	for x := range counts[1:] {
		counts[x+1] += counts[x]
	}
	peak := math.Ceil(max(slices.Max(counts), 0.5) - 1e-6)
	var path strings.Builder
	for _, count := range counts {
		fmt.Fprintf(&path, "V%.1fh1", top+stripHeight*(1-count/peak))
	}
	t.printf(`<path d="M%.1f %g%sV%[2]gz" fill="%[4]s"/>`, t.left, top+stripHeight, path.String(), colour)
	t.text(t.left-8, top+stripHeight/2-2, 12, "end", ink, label)
	t.text(t.left-8, top+stripHeight/2+13, 11, "end", faint, fmt.Sprintf("up to %.0f", peak))
}

func (t timeline) row(job *Job, top, height float64, labelled bool) {
	all := periods(job, t.now)
	t.printf(`<g class="job"><title>%s</title>`,
		escape(fmt.Sprintf("%s\nwaited %s, ran %s", (&node{jobs: []*Job{job}}).tooltip(),
			all[1].to.Sub(all[0].from).Round(time.Microsecond), all[2].to.Sub(all[2].from).Round(time.Microsecond))))
	if labelled {
		t.text(t.left-8, top+13, 12, "end", ink, shorten(job.Name))
		top, height = top+2, height-4
	}
	for i, part := range all {
		width := t.offset(part.to) - t.offset(part.from)
		if i == 2 && job.Stage >= Executing {
			width = max(width, 3) // however short, a run or a cancellation shows
		}
		if width > 0 {
			t.rect(t.left+t.offset(part.from), top, width, height, part.colour)
		}
	}
	t.printf("</g>")
}

func (t timeline) legend(y float64) {
	x := t.left
	for _, entry := range [][2]string{
		{"blocked", blockedColour}, {"ready", readyColour}, {"executing", runColour(Executing)},
		{"ran, OK", runColour(OK)}, {"ran, FAILED", runColour(Failed)}, {"CANCELED", runColour(Canceled)},
	} {
		t.rect(x, y-10, 22, 12, entry[1])
		t.text(x+28, y, 12, "start", ink, entry[0])
		x += 28 + textWidth(entry[0], 12) + 18
	}
}
