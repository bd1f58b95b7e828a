package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/clickrunner/clickrunner/engine/replay"
	"github.com/clickrunner/clickrunner/engine/replay/report"
)

// The exit statuses of a replay, beside 0.
const (
	foundProblems = 1
	couldNotRun   = 2
)

type replayFlags struct {
	replay.Options
	from, set, failIf          []string
	to, baseline               string
	since, until, zone, sample string
	rate, report               string
	compare, json              bool
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay (--from DSN | --file FILE) --to DSN",
		Short: "Replay queries on a ClickHouse server, and compare its answers with another's",
		Long: `Replay a server's query log, or a file, on a target at the original pace. With
--compare, each query also runs on a baseline, the answers are compared, and the
setting behind each difference is looked for.

A DSN is clickhouse://user:password@host:9000. Write ${NAME} in it, inside single
quotes, to take a password from the environment and keep it out of the process list.

Exit status: 0 clean; 1 differences, new errors, a rate not held or a threshold
crossed; 2 could not run (to the end), or proved little.`,
		Example: `  clickrunner replay --from 'clickhouse://ro:${PW}@prod' --to 'clickhouse://ro:${PW}@next' \
      --compare --since 1h --speed 2 --report report.html
  clickrunner replay --from clickhouse://prod --to clickhouse://next --follow --sample 10%
  clickrunner replay --file queries.sql --to clickhouse://next --rate 500 --duration 1m
  clickrunner replay --file queries.sql --to clickhouse://next --rate 50..500 --step 30s --fail-if 'rate<300'`,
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
	flags.StringArrayVar(&f.from, "from", nil,
		"replay the query log of the server at this `DSN`; repeat it to merge several")
	flags.StringVar(&f.Cluster, "from-cluster", "",
		"replay the logs of all servers of this `CLUSTER`, read through --from")
	flags.StringVar(&f.File, "file", "",
		"replay this `FILE`: a SQL script, a query a line, or a log exported as CSV, TSV or JSON (- is standard input)")
	flags.StringVar(&f.to, "to", "", "send the queries to the server at this `DSN`")
	flags.BoolVar(&f.compare, "compare", false, "run each read on the baseline too, and compare the answers")
	flags.StringVar(&f.baseline, "baseline", "", "compare with the server at this `DSN` (default: the first --from)")
	flags.StringArrayVar(&f.set, "set", nil, "give every query this setting on the target, as `NAME=VALUE`")
	flags.StringSliceVar(&f.Drop, "drop-setting", nil, "keep the logged settings with these `NAMES` from the target")
	flags.StringVar(&f.Ignore, "ignore", "",
		"accept the differences of the queries in this `FILE`, whatever their literals")
	flags.DurationVar(&f.CauseBudget, "cause-budget", time.Minute,
		"look this long for the settings that explain what was found; 0 does not look")
	flags.StringVar(&f.since, "since", "",
		"take queries from this `TIME` on: 90m or 2d ago, or 2026-01-31 14:00 in UTC (default: 1h with --from)")
	flags.StringVar(&f.until, "until", "", "take queries before this `TIME`")
	flags.StringVar(&f.zone, "time-zone", "", "read times that name no zone, in an export too, as in this `ZONE`")
	flags.StringSliceVar(&f.Filter.Users, "user", nil, "take only the queries of these `USERS`")
	flags.StringSliceVar(&f.Filter.Databases, "database", nil, "take only the queries that ran in these `DATABASES`")
	flags.StringVar(&f.sample, "sample", "", "take this `SHARE` of the queries: 0.1 or 10%")
	flags.BoolVar(&f.Follow, "follow", false, "go on replaying what the server logs, until interrupted")
	flags.BoolVar(&f.Filter.Writes, "allow-writes", false, "also send what is not a read, to the target only")
	flags.Float64Var(&f.Speed, "speed", 1, "divide the gaps between queries by this; 0 is as fast as possible")
	flags.StringVar(&f.rate, "rate", "",
		"send this `NUMBER` of queries a second, or ramp it up, as in 50..500; with --speed, at most this many")
	flags.DurationVar(&f.Step, "step", 0, "hold each rate of a ramp this long (default: 30s, or a tenth of --duration)")
	flags.IntVar(&f.Concurrency, "concurrency", 0,
		"run at most this many queries at once (default: 64 on a schedule, else 4, or 1 with --allow-writes)")
	flags.IntVar(&f.Iterations, "iterations", 0,
		"go through the queries this many times (default: once, or until --duration is over)")
	flags.DurationVar(&f.Duration, "duration", 0, "stop after this long")
	flags.StringSliceVar(&f.failIf, "fail-if", nil,
		"fail at these `THRESHOLDS`: 'p99>500ms', 'errors>1%', 'slowdown>2x', 'memory>1GiB', 'rate<300' and the like")
	flags.StringVar(&f.report, "report", "", "write the report to this HTML `FILE`")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command) (*report.Report, error) {
	if err := f.readRate(cmd.Flags().Changed("speed")); err != nil {
		return nil, err
	}
	if err := cmp.Or(f.check(), f.readServers(), f.readFilter(), f.readRules()); err != nil {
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
