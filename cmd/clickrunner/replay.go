package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clickrunner/clickrunner/engine/replay"
	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/engine/replay/source"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// The exit statuses of a replay, beside 0.
const (
	foundProblems = 1
	couldNotRun   = 2
)

type replayFlags struct {
	replay.Options
	from, to, baseline   string
	since, until, sample string
	report               string
	compare, json        bool
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay (--from DSN | --file FILE) --to DSN",
		Short: "Replay queries on a ClickHouse server, and compare its answers with another's",
		Long: `Replay a server's query log, or a file, on a target at the original pace. With
--compare, each query also runs on a baseline and the answers are compared.

A DSN is clickhouse://user:password@host:9000. Write ${NAME} in it, inside single
quotes, to take a password from the environment and keep it out of the process list.

Exit status: 0 clean, 1 differences or new errors, 2 could not run (to the end).`,
		Example: `  clickrunner replay --from 'clickhouse://ro:${PW}@prod' --to 'clickhouse://ro:${PW}@next' \
      --compare --since 1h --speed 2 --report report.html
  clickrunner replay --from clickhouse://prod --to clickhouse://next --follow --sample 10%
  clickrunner replay --file queries.sql --to clickhouse://next --rate 500 --duration 1m`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(
					errors.New("replay takes only flags: name a file with --file, and servers with --from and --to"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := f.run(cmd)
			switch {
			case err != nil:
				return exitError{err, couldNotRun}
			case result.Status == report.Problems:
				return exitError{status: foundProblems}
			case result.Status == report.Incomplete:
				return exitError{status: couldNotRun}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.from, "from", "", "replay the query log of the server at this `DSN`")
	flags.StringVar(&f.File, "file", "",
		"replay this `FILE`: a SQL script, or a log exported as CSV, TSV or JSON lines (- is standard input)")
	flags.StringVar(&f.to, "to", "", "send the queries to the server at this `DSN`")
	flags.BoolVar(&f.compare, "compare", false, "run each read on the baseline too, and compare the answers")
	flags.StringVar(&f.baseline, "baseline", "", "compare with the server at this `DSN` (default: that of --from)")
	flags.StringVar(&f.since, "since", "",
		"take queries from this `TIME` on: 90m or 2d ago, or 2026-01-31 14:00 in UTC (default: 1h with --from)")
	flags.StringVar(&f.until, "until", "", "take queries before this `TIME`")
	flags.StringSliceVar(&f.Filter.Users, "user", nil, "take only the queries of these `USERS`")
	flags.StringSliceVar(&f.Filter.Databases, "database", nil, "take only the queries that ran in these `DATABASES`")
	flags.StringVar(&f.sample, "sample", "", "take this `SHARE` of the queries: 0.1 or 10%")
	flags.BoolVar(&f.Follow, "follow", false, "go on replaying what the server logs, until interrupted")
	flags.BoolVar(&f.Filter.Writes, "allow-writes", false, "also send what is not a read, to the target only")
	flags.Float64Var(&f.Speed, "speed", 1, "divide the gaps between queries by this; 0 is as fast as possible")
	flags.Float64Var(&f.Rate, "rate", 0, "send this many queries a second; with --speed, at most this many")
	flags.IntVar(&f.Concurrency, "concurrency", 0,
		"run at most this many queries at once (default: 64 on a schedule, else 4, or 1 with --allow-writes)")
	flags.IntVar(&f.Iterations, "iterations", 0,
		"go through the queries this many times (default: once, or until --duration is over)")
	flags.DurationVar(&f.Duration, "duration", 0, "stop after this long")
	flags.StringVar(&f.report, "report", "", "write the report to this HTML `FILE`")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command) (*report.Report, error) {
	if f.Rate > 0 && !cmd.Flags().Changed("speed") && !f.Follow {
		f.Speed = 0
	}
	if err := cmp.Or(f.check(), f.readServers(), f.readFilter()); err != nil {
		return nil, err
	}
	if f.report != "" {
		if err := checkOutput(f.report); err != nil {
			return nil, err
		}
	}
	bar := newProgressBar(cmd.ErrOrStderr())
	f.Stdin, f.OnProgress = cmd.InOrStdin(), bar.show
	result, err := replay.Run(cmd.Context(), f.Options)
	bar.clear()
	if err != nil {
		return nil, err
	}
	summary := result.WriteText
	if f.json {
		summary = result.WriteJSON
	}
	if f.report != "" {
		err = writeOutput(f.report, result.WriteHTML)
	}
	return result, errors.Join(err, summary(cmd.OutOrStdout()))
}

func (f *replayFlags) check() error {
	switch {
	case f.to == "":
		return errors.New("name the target with --to DSN")
	case (f.from == "") == (f.File == ""):
		return errors.New("name one source: --from DSN or --file FILE")
	case f.compare && f.from == "" && f.baseline == "":
		return errors.New("--compare with --file needs --baseline DSN")
	case sameFile(f.report, f.File):
		return errors.New("--report would overwrite the queries in --file")
	case f.Follow && (f.File != "" || f.until != "" || f.Iterations != 0):
		return errors.New("--follow goes with neither --file, --until nor --iterations")
	case !(f.Speed >= 0 && f.Rate >= 0) || math.IsInf(f.Speed+f.Rate, 0) || f.Iterations < 0 || f.Duration < 0:
		return errors.New("--speed, --rate, --iterations and --duration take a number that is not negative")
	case f.Concurrency < 0 || f.Concurrency > runnerdef.MaxThreads:
		return fmt.Errorf("--concurrency takes 1 to %d", runnerdef.MaxThreads)
	}
	return nil
}

func (f *replayFlags) readServers() error {
	if f.compare {
		f.baseline = cmp.Or(f.baseline, f.from)
	}
	var errs [3]error
	f.Target, errs[0] = readDSN("--to", f.to)
	f.From, errs[1] = readDSN("--from", f.from)
	f.Baseline, errs[2] = readDSN("--baseline", f.baseline)
	return cmp.Or(errs[:]...)
}

// readDSN returns nil for "".
func readDSN(flag, dsn string) (*chconn.Endpoint, error) {
	if dsn == "" {
		return nil, nil
	}
	var endpoint chconn.Endpoint
	dsn, err := config.Expand(dsn, os.LookupEnv)
	if err == nil {
		endpoint, err = chconn.ParseDSN(dsn)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return &endpoint, nil
}

func (f *replayFlags) readFilter() (err error) {
	now := time.Now()
	if f.Follow {
		f.since = cmp.Or(f.since, "0s")
	} else if f.from != "" && f.until == "" {
		f.since = cmp.Or(f.since, "1h")
	}
	if f.Filter.Since, err = readTime(f.since, now); err != nil {
		return fmt.Errorf("--since: %w", err)
	}
	if f.Filter.Until, err = readTime(f.until, now); err != nil {
		return fmt.Errorf("--until: %w", err)
	}
	if f.sample == "" {
		return nil
	}
	number, percent := strings.CutSuffix(f.sample, "%")
	f.Filter.Sample, err = strconv.ParseFloat(number, 64)
	if percent {
		f.Filter.Sample /= 100
	}
	if err != nil || !(0 < f.Filter.Sample && f.Filter.Sample <= 1) {
		return errors.New("--sample takes a share above 0 and up to 1, such as 0.1 or 10%")
	}
	return nil
}

// readTime reads how long ago something was, or when. "" is the zero time.
func readTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	if days, found := strings.CutSuffix(text, "d"); found {
		if ago, err := time.ParseDuration(days + "h"); err == nil {
			return now.Add(-24 * ago.Abs()), nil
		}
	}
	at, err := source.ParseTime(text)
	if err != nil {
		err = fmt.Errorf("%w, or how long ago it was, as in 90m", err)
	}
	return at, err
}
