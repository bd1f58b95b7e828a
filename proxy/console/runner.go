package console

import (
	"cmp"
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

const (
	// listedRunning is how many running attempts are shown, the oldest first.
	listedRunning = 16
)

// runnerPage is the part of a runner's page that is always current, and a reading with the rest.
type runnerPage struct {
	runnerStatus
	Address            address
	MaySteer, MayQueue bool
	ReadsAll           bool
	Facts              []string
	Tabs               []link
	Attempts           []engine.PendingJob
	Reading            reading

	view *control.View
}

func showRunner(v *visit) error {
	page, err := v.runnerPage()
	if err != nil {
		return err
	}
	switch tab := page.Address.Get("tab"); tab {
	case "":
		filter, err := filterOf(page.Address, page.Options.CompareWith != "")
		if err != nil {
			return err
		}
		jobs := jobsReader{filter: filter, view: page.view, address: page.Address, mayQueue: page.MayQueue}
		page.Reading = v.read(page, page.Address.String(), jobs.read)
		page.addAttempts()
	case "graph", "timeline":
		page.Reading = v.read(page, tab, func(context.Context) reading { return draw(page.view, tab) })
	}
	name := page.Name.String()
	v.renderLive("runner", v.frame(name+" · "+page.Badge.Label, link{Text: name, URL: page.Address.Path}), page)
	return nil
}

func (v *visit) runnerPage() (*runnerPage, error) {
	name := v.name()
	view, err := v.caller.View(v.ctx, name)
	if err == nil && !view.UnresolvedCurrent {
		v.recount(view.Table)
		view, err = v.caller.View(v.ctx, name)
	}
	if err != nil {
		return nil, err
	}
	page := &runnerPage{
		runnerStatus: statusOfRunner(view.Table), view: view, Facts: factsOf(view.Options), ReadsAll: view.ReadsAll,
		MaySteer: v.caller.MaySteer(v.ctx, name), MayQueue: v.caller.MayQueue(v.ctx, name),
	}
	if page.needsExplaining() {
		page.explain(view)
	}
	page.Address, err = addressOf(runnerURL(name), v.r.URL.Query(),
		"tab", "q", "state", "server", "cause", "from", "to", "last", "page")
	if err != nil {
		return nil, err
	}
	tabs := []choice{{"", "Jobs"}, {"graph", "Dependencies"}, {"timeline", "Timeline"}}
	if view.Options.CompareWith != "" {
		tabs = append(tabs, choice{"report", "Replay report"})
	}
	page.Tabs, err = page.Address.choose("tab", tabs...)
	return page, err
}

// read returns a reading of a runner. A script sees each change of one that stands still at once.
func (v *visit) read(page *runnerPage, what string, read func(context.Context) reading) reading {
	want := readingRequest{
		key: readingKey{
			account: v.session.account, runnerID: page.view.ID(), what: what,
			readsAll: page.ReadsAll, mayQueue: page.MayQueue,
		},
		revision: page.view.Revision, maxAge: keptFor, patience: pagePatience, read: read,
	}
	if isLive(v.r) {
		want.isPaced, want.patience = isMoving(page.Table), livePatience
	}
	if isLive(v.r) && !want.isPaced {
		want.maxAge = maxRest
	}
	return v.console.readings.get(v.ctx, want)
}

func (page *runnerPage) addAttempts() {
	for job := range page.view.RunningJobs() {
		page.Attempts = append(page.Attempts, *job)
		if len(page.Attempts) == listedRunning {
			break
		}
	}
	slices.SortStableFunc(page.Attempts, func(a, b engine.PendingJob) int { return a.Started.Compare(b.Started) })
}

// ReportURL is where a comparing runner's report is.
func (page *runnerPage) ReportURL() string {
	return "/reports/" + segment(page.Name.Database) + "/" + segment(page.Name.Table)
}

// factsOf words the settings that decide where jobs go, and what a failure means.
func factsOf(options runnerdef.Options) []string {
	facts := []string{"home server"}
	if options.Cluster != "" {
		facts = []string{"cluster " + options.Cluster, "shard " + options.Shard.String()}
	}
	add := func(holds bool, fact string) {
		if holds {
			facts = append(facts, fact)
		}
	}
	add(options.AllReplicas, "every replica")
	add(cmp.Or(options.Rollout, runnerdef.Parallel) != runnerdef.Parallel, string(options.Rollout)+" rollout")
	add(options.CompareWith != "", "compared with "+options.CompareWith)
	add(true, counted(int64(options.Threads), "thread"))
	add(options.MaxQueriesPerSecond > 0, "at most "+rate(options.MaxQueriesPerSecond))
	add(options.MaxRetries > 0, "up to "+counted(int64(options.MaxRetries)+1, "attempt"))
	add(options.ThrottleQuery != "", "has a throttle")
	add(options.Atomic != "", "atomic "+string(options.Atomic))
	add(options.Idempotent, "idempotent")
	add(options.Durable, "durable")
	add(options.Synchronous, "synchronous")
	return facts
}
