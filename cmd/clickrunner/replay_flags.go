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

	"github.com/clickrunner/clickrunner/engine/replay"
	"github.com/clickrunner/clickrunner/engine/replay/report"
	"github.com/clickrunner/clickrunner/engine/replay/source"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

func (f *replayFlags) check() error {
	switch {
	case f.to == "":
		return errors.New("name the target with --to DSN")
	case (len(f.from) == 0) == (f.File == ""):
		return errors.New("name one source: --from DSN or --file FILE")
	case f.Cluster != "" && len(f.from) != 1:
		return errors.New("--from-cluster reads the logs through one server: name it with one --from DSN")
	case f.compare && len(f.from) == 0 && f.baseline == "":
		return errors.New("--compare with --file needs --baseline DSN")
	case sameFile(f.report, f.File):
		return errors.New("--report would overwrite the queries in --file")
	case sameFile(f.report, f.Ignore):
		return errors.New("--report would overwrite the queries in --ignore")
	case f.Follow && (f.File != "" || f.until != "" || f.Iterations != 0):
		return errors.New("--follow goes with neither --file, --until nor --iterations")
	case !(f.Speed >= 0 && f.Rate >= 0) || math.IsInf(f.Speed+f.Rate, 0) ||
		f.Iterations < 0 || f.Duration < 0 || f.CauseBudget < 0:
		return errors.New(
			"--speed, --rate, --iterations, --duration and --cause-budget take a number that is not negative")
	case f.Concurrency < 0 || f.Concurrency > runnerdef.MaxThreads:
		return fmt.Errorf("--concurrency takes 1 to %d", runnerdef.MaxThreads)
	}
	return nil
}

// readRate reads a number or a ramp.
func (f *replayFlags) readRate(hasSpeed bool) (err error) {
	low, high, ramps := strings.Cut(f.rate, "..")
	if f.rate != "" {
		f.Rate, err = strconv.ParseFloat(low, 64)
	}
	if ramps && err == nil {
		f.TopRate, err = strconv.ParseFloat(high, 64)
	}
	switch {
	case err != nil, ramps && !(0 < f.Rate && f.Rate < f.TopRate && f.TopRate < math.Inf(1)):
		return errors.New("--rate takes a number, or a ramp from a lower to a higher one, as in 50..500")
	case !ramps && f.Step != 0:
		return errors.New("--step goes with a ramp, such as --rate 50..500")
	case ramps && (hasSpeed && f.Speed != 0 || f.Follow || f.Iterations != 0):
		return errors.New("a ramp goes with neither --speed, --follow nor --iterations")
	case f.Step < 0, f.Step > 0 && f.Duration > 0 && (f.Duration/f.Step < 2 || f.Duration/f.Step > replay.MaxSteps):
		return fmt.Errorf("--duration must have room for 2 to %d of --step", replay.MaxSteps)
	}
	if f.Rate > 0 && !hasSpeed && !f.Follow {
		f.Speed = 0
	}
	return nil
}

func (f *replayFlags) readRules() error {
	for _, text := range f.set {
		name, value, found := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return errors.New("--set takes NAME=VALUE")
		}
		// The report prints a value as SQL does, and it may be pasted so.
		scanner := sqllex.NewScanner(value, sqllex.ClickHouse)
		if token := scanner.Next(); token.Kind == sqllex.String && scanner.Next().Kind == sqllex.EOF {
			value = token.Value()
		} else {
			value = strings.TrimSpace(value)
		}
		f.Set = append(f.Set, chconn.Setting{Name: name, Value: value})
	}
	for _, text := range f.failIf {
		threshold, err := report.ParseThreshold(text)
		if err != nil {
			return fmt.Errorf("--fail-if: %w", err)
		}
		if threshold.NeedsBaseline() && f.Baseline == nil {
			return fmt.Errorf("--fail-if: %q needs --compare or --baseline", text)
		}
		f.Thresholds = append(f.Thresholds, threshold)
	}
	return nil
}

func (f *replayFlags) readServers() (err error) {
	if f.Target, err = readDSN("--to", f.to); err != nil {
		return err
	}
	for _, dsn := range f.from {
		endpoint, err := readDSN("--from", dsn)
		if endpoint == nil {
			return cmp.Or(err, errors.New("--from is empty"))
		}
		f.From = append(f.From, *endpoint)
	}
	if f.compare && len(f.from) > 0 {
		f.baseline = cmp.Or(f.baseline, f.from[0])
	}
	f.Baseline, err = readDSN("--baseline", f.baseline)
	return err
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
	} else if len(f.from) > 0 && f.until == "" {
		f.since = cmp.Or(f.since, "1h")
	}
	if f.zone != "" {
		if f.Filter.Zone, err = time.LoadLocation(f.zone); err != nil {
			return fmt.Errorf("--time-zone: %w: write it as in America/New_York", err)
		}
	}
	if f.Filter.Since, err = f.readTime(f.since, now); err != nil {
		return fmt.Errorf("--since: %w", err)
	}
	if f.Filter.Until, err = f.readTime(f.until, now); err != nil {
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
func (f *replayFlags) readTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	ago, err := time.ParseDuration(text)
	if days, found := strings.CutSuffix(text, "d"); found {
		ago, err = time.ParseDuration(days + "h")
		ago *= 24
	}
	if err == nil {
		f.Filter.Instants = true
		return now.Add(-ago.Abs()), nil
	}
	at, zoned, err := source.ParseTime(text, f.Filter.Zone)
	if err != nil {
		return at, fmt.Errorf("%w, or how long ago it was, as in 90m", err)
	}
	f.Filter.Instants = f.Filter.Instants || zoned
	return at, nil
}
