package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const (
	listedJobs     = 25
	listedFailures = 10
	// listedNext is how many pending jobs are shown beside those that have ended.
	listedNext = 5
	// searchedPending bounds a search, since the backlog has no index.
	searchedPending = 20_000
	// historyPatience is how long the home server has to show that it is there.
	historyPatience = 5 * time.Second
)

// jobFilter is what a runner's address asks for.
type jobFilter struct {
	history.Filter
	ids  history.Span
	page int
	// last is how far back the charts go, or 0 for all the way.
	last                   time.Duration
	hasEnded, hasPending   bool
	stateLinks, chartLinks []link
}

func filterOf(a address, compares bool) (f jobFilter, _ error) {
	var errs [6]error
	f.Search, f.Replica = a.Get("q"), a.Get("server")
	f.ids.First, errs[0] = wholeNumber("from", a.Get("from"))
	f.ids.Last, errs[1] = wholeNumber("to", a.Get("to"))
	f.ids.Last = cmp.Or(f.ids.Last, math.MaxUint64)
	f.Cause, errs[2] = wholeNumber("cause", a.Get("cause"))
	f.page, errs[3] = a.page()
	f.chartLinks, errs[4] = a.choose("last",
		choice{"", "All"}, choice{"24h", "24 h"}, choice{"1h", "1 h"}, choice{"10m", "10 min"})
	f.last, _ = time.ParseDuration(a.Get("last")) // It is one of those, and 0 for all.
	states := []choice{
		{"", "All"}, {"pending", "Pending"}, {"unresolved", "Unresolved"}, {"ok", "OK"}, {"canceled", "Cancelled"},
	}
	if compares {
		states = append(states, choice{"different", "Different"})
	}
	f.stateLinks, errs[5] = a.choose("state", states...)
	f.States = map[string][]history.State{
		"unresolved": {history.StateFailed, history.StateInDoubt, history.StateRetrying},
		"ok":         {history.StateOK, history.StateRecovered},
		"canceled":   {history.StateCanceled},
		"different":  {history.StateDifferent},
	}[a.Get("state")]
	f.hasEnded, f.hasPending = a.Get("state") != "pending", f.States == nil && f.Cause == 0
	return f, cmp.Or(errs[:]...)
}

// jobsReader reads the tab Jobs of a runner's page.
type jobsReader struct {
	view     *control.View
	filter   jobFilter
	address  address
	mayQueue bool
}

// jobsTab is what the tab shows of history and of the backlog.
type jobsTab struct {
	Address address
	At      time.Time
	// HistoryErr says that only the pending jobs are known.
	HistoryErr error
	MayQueue   bool
	HasCluster bool
	Compares   bool

	Failures   []failureRow
	Grid       grid
	Charts     *charts
	ChartLinks []link

	StateLinks []link
	// Narrowings each lead to the list without one of its filters.
	Narrowings  []link
	Pending     []engine.PendingJob
	MorePending bool
	// Searched is how many pending jobs were looked at, if those were not all.
	Searched int64
	Ended    []history.Outcome
	Pager    pager
}

type failureRow struct {
	history.Failure
	Name, ListURL string
}

func (j jobsReader) read(ctx context.Context) reading {
	tab := jobsTab{
		Address: j.address, At: time.Now(), MayQueue: j.mayQueue, HasCluster: j.view.Options.Cluster != "",
		Compares:   j.view.Options.CompareWith != "",
		StateLinks: j.filter.stateLinks, ChartLinks: j.filter.chartLinks, Narrowings: narrowingsOf(j.address),
	}
	// What is pending comes first, so that a job that ends meanwhile is found in history.
	tab.Grid = newGrid(j.view, j.address, j.filter.ids)
	var backlog sync.WaitGroup
	if j.filter.hasPending {
		backlog.Go(func() { j.addPending(&tab) })
	}
	tab.HistoryErr = j.addHistory(ctx, &tab)
	if tab.HistoryErr != nil {
		tab.Grid.arrange(history.Outline{})
		tab.Grid.fill(nil)
	}
	backlog.Wait()
	upper, upperErr := fragment("jobs-upper", tab)
	lower, lowerErr := fragment("jobs-lower", tab)
	return reading{Upper: upper, Lower: lower, Err: errors.Join(tab.HistoryErr, upperErr, lowerErr)}
}

var errHistoryAway = sqlstate.Errorf(sqlstate.UnableToConnect, "the home server does not answer")

// historyOf does not wait long for a home server that is frozen.
func historyOf(ctx context.Context, view *control.View, ids history.Span) (*history.View, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, historyPatience, errHistoryAway)
	defer cancel()
	return view.History(ctx, ids)
}

func (j jobsReader) addHistory(ctx context.Context, tab *jobsTab) error {
	past, err := historyOf(ctx, j.view, j.filter.ids)
	if err != nil {
		return err
	}
	past.Retrying = tab.Grid.census.Retried
	outline, err := past.Outline(ctx)
	if err != nil {
		return err
	}
	tab.Grid.arrange(outline)
	if outline.Began.IsZero() {
		tab.Grid.fill(nil)
		return nil
	}

	var counts []history.Count
	var reads errgroup.Group
	reads.Go(func() (err error) {
		counts, err = past.Counts(ctx, tab.Grid.starts())
		return err
	})
	reads.Go(func() (err error) {
		tab.Charts, err = readCharts(ctx, past, outline, j.filter.last, isMoving(j.view.Table))
		return err
	})
	reads.Go(func() error { return j.addFailures(ctx, tab, past) })
	if j.filter.hasEnded {
		reads.Go(func() error { return j.addEnded(ctx, tab, past) })
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	tab.Grid.fill(counts)
	return nil
}

func (j jobsReader) addFailures(ctx context.Context, tab *jobsTab, past *history.View) error {
	failures, err := past.Failures(ctx, listedFailures)
	for _, failure := range failures {
		row := failureRow{Failure: failure, Name: "No answer, or never run"}
		if failure.Code != 0 {
			row.Name = fmt.Sprintf("%s (code %d)", cherr.Code(failure.Code), failure.Code)
		}
		row.ListURL = j.address.With("cause", fmt.Sprint(failure.Cause), "state", "unresolved", "q", "", "server", "")
		tab.Failures = append(tab.Failures, row)
	}
	return err
}

func (j jobsReader) addEnded(ctx context.Context, tab *jobsTab, past *history.View) error {
	ended, err := past.Outcomes(ctx, j.filter.Filter, j.filter.page*listedJobs, listedJobs+1)
	tab.Ended, tab.Pager = ended[:min(len(ended), listedJobs)], j.address.pager(j.filter.page, len(ended) > listedJobs)
	return err
}

// addPending searches only the text that the account may see.
func (j jobsReader) addPending(tab *jobsTab) {
	f := j.filter
	skip, limit := 0, listedNext
	if !f.hasEnded {
		skip, limit = f.page*listedJobs, listedJobs
	}
	// A number may be the id of a job far down the backlog.
	id, err := strconv.ParseUint(f.Search, 10, 64)
	if err == nil && skip == 0 && f.ids.Has(id) {
		for job := range j.view.PendingJobs(history.Span{First: id, Last: id}) {
			tab.Pending = append(tab.Pending, *job)
		}
	}
	var searched int64
	var lastID uint64
	for job := range j.view.PendingJobs(f.ids) {
		if job.ID != lastID { // A job comes once for each of its servers.
			searched++
			lastID = job.ID
		}
		if searched > searchedPending {
			tab.Searched = searchedPending
			break
		}
		isMatch := job.ID != id && (f.Replica == "" || job.Replica == f.Replica) &&
			(f.Search == "" || containsFold(job.Name+"\n"+job.Query+"\n"+job.LastError, f.Search))
		switch {
		case !isMatch:
		case job.WaitReason == "" && f.hasEnded && f.Search == "": // The running ones have a table of their own.
		case skip > 0:
			skip--
		case len(tab.Pending) < limit:
			tab.Pending = append(tab.Pending, *job)
		default:
			tab.MorePending = true
		}
		if tab.MorePending {
			break
		}
	}
	if !f.hasEnded {
		tab.Pager = j.address.pager(f.page, tab.MorePending)
	}
}

func narrowingsOf(a address) (links []link) {
	if from, to := a.Get("from"), a.Get("to"); from+to != "" {
		links = append(links, link{Text: "jobs " + from + "–" + to, URL: a.With("from", "", "to", "")})
	}
	if server := a.Get("server"); server != "" {
		links = append(links, link{Text: "on " + server, URL: a.With("server", "")})
	}
	if a.Get("cause") != "" {
		links = append(links, link{Text: "one error", URL: a.With("cause", "")})
	}
	if search := a.Get("q"); search != "" {
		links = append(links, link{Text: "“" + clip(40, search) + "”", URL: a.With("q", "")})
	}
	return links
}

func stateBadge(state string) badge {
	return map[history.State]badge{
		history.StateOK:        {"OK", good},
		history.StateRecovered: {"Recovered", good},
		history.StateRetrying:  {"Retrying", busy},
		history.StateFailed:    {"Failed", bad},
		history.StateInDoubt:   {"In doubt", warn},
		history.StateDifferent: {"Different", bad},
		history.StateCanceled:  {"Cancelled", quiet},
	}[history.State(state)]
}
