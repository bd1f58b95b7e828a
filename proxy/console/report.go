package console

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/engine/compare"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// reportedJobs bounds a report, to the newest.
const reportedJobs = 100_000

// showReport serves the page that `clickrunner replay --report` writes, from a comparing runner's history.
func showReport(v *visit) error {
	view, err := v.caller.View(v.ctx, v.name())
	if err != nil {
		return err
	}
	if view.Options.CompareWith == "" {
		return sqlstate.Errorf(sqlstate.UndefinedObject, "only a runner with compare_with has a replay report")
	}
	page := v.console.readings.get(v.ctx, readingRequest{
		key:      readingKey{account: v.session.account, readsAll: view.ReadsAll, runnerID: view.ID(), what: "report"},
		revision: view.Revision, maxAge: keptFor, patience: wholePatience,
		read: func(ctx context.Context) reading { return readReport(ctx, view) },
	})
	if page.At.IsZero() {
		return sqlstate.Errorf(sqlstate.UnableToConnect, "the report is still being made; reload the page")
	}
	if page.Err != nil {
		return page.Err
	}
	// The report is one file, so its style is inline. That comes before any text of a user's could spell a tag.
	_, style, _ := strings.Cut(string(page.Upper), "<style>")
	style, _, _ = strings.Cut(style, "</style>")
	hash := sha256.Sum256([]byte(style))
	v.w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'sha256-"+
		base64.StdEncoding.EncodeToString(hash[:])+"'; form-action 'none'; base-uri 'none'; frame-ancestors 'self'")
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(v.w, string(page.Upper)) // The browser may have gone.
	return nil
}

func readReport(ctx context.Context, view *control.View) reading {
	past, err := historyOf(ctx, view, history.AllJobs())
	if err != nil {
		return reading{Err: err}
	}
	// The collector's clock follows the jobs, from the start of the first.
	now := time.Now()
	rules := report.Rules{Now: func() time.Time { return now }}
	results, count := report.NewCollector(rules), 0
	err = past.Comparisons(ctx, reportedJobs, func(c history.Comparison) {
		if count == 0 {
			now = c.Finished.Add(-seconds((c.Millis + c.BaselineMillis) / 1000))
			results = report.NewCollector(rules)
		}
		now = c.Finished
		count++
		if c.Verdict == "" {
			results.Skip("not compared: "+strings.ToLower(c.Status), 1, true)
		} else {
			results.Add(resultOf(c))
		}
	})
	if err != nil {
		return reading{Err: err}
	}

	var gaps []string
	if view.Pending > 0 {
		gaps = append(gaps, counted(view.Pending, "job")+" still pending")
	}
	if count == reportedJobs {
		gaps = append(gaps, "only the newest "+counted(reportedJobs, "job")+" are covered")
	}
	if !view.ReadsAll {
		gaps = append(gaps, "only your own jobs are covered")
	}
	var page strings.Builder
	err = conclude(results, view, gaps).WriteHTML(&page)
	return reading{Upper: template.HTML(page.String()), Err: err}
}

// conclude calls no replay clean of which a part is missing.
func conclude(results *report.Collector, view *control.View, gaps []string) *report.Report {
	summary := results.Report(report.Setup{
		Source: "the history of " + view.Name.String(), Pace: counted(int64(view.Options.Threads), "thread"),
		Target: "cluster " + view.Options.Cluster, Baseline: "cluster " + view.Options.CompareWith,
	}, "")
	if view.Options.Cluster == "" {
		summary.Target = "the home server"
	}
	if gaps != nil {
		summary.Headline += " (" + strings.Join(gaps, "; ") + ")"
	}
	if gaps != nil && summary.Status == report.Clean {
		summary.Status = report.Incomplete
	}
	return summary
}

func resultOf(c history.Comparison) *report.Result {
	r := &report.Result{Query: c.Query, Database: c.Database, Lag: seconds(c.LagMillis / 1000)}
	r.Duration, r.ReadBytes = seconds(c.Millis/1000), c.ReadBytes
	if c.Status != history.OK.String() {
		r.Err = errorOf(cherr.Code(c.Code), c.Error)
	}
	out := &r.Comparison
	out.Verdict = compare.ParseVerdict(c.Verdict)
	out.SetDetail(c.Detail)
	// The report has no place for notes, which name the setting behind a difference.
	out.Reason = strings.Join(append([]string{out.Reason}, out.Notes...), " · ")
	out.Baseline.Duration, out.Baseline.ReadBytes = seconds(c.BaselineMillis/1000), c.BaselineReadBytes
	if c.BaselineError != "" {
		out.Baseline.Err = errors.New(c.BaselineError)
	}
	return r
}

// errorOf makes an exception of its text again, since the report groups those by their cause.
func errorOf(code cherr.Code, text string) error {
	message, isException := strings.CutPrefix(text, fmt.Sprintf("Code: %d. ", code))
	if !isException {
		return errors.New(text)
	}
	return &cherr.Exception{Code: code, Message: strings.TrimSuffix(message, " ("+code.String()+")")}
}
