package console

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
)

const (
	metricPrefix = "clickrunner_"
	maxScrapes   = 8
)

func (c *Console) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, c.Timings.duration, c.Timings.lag)
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		// A replica that is listed twice must not cost the other metrics.
		ErrorHandling: promhttp.ContinueOnError,
	})
}

// Timings are histograms of attempts. They are by cluster and not by
// runner, so that the configuration bounds their number.
type Timings struct {
	duration, lag *prometheus.HistogramVec
}

// NewTimings returns empty histograms.
func NewTimings() Timings {
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 2, 23),
		}, labels)
	}
	return Timings{
		duration: histogram("query_duration_seconds",
			"Time from sending a job's query to its end.", "cluster", "status"),
		lag: histogram("query_lag_seconds", "How long after it was due a job's query began.", "cluster"),
	}
}

// Observe adds an attempt. It is the engine's Config.Observe.
func (t Timings) Observe(outcome *engine.Outcome) {
	if outcome.Started.IsZero() {
		return
	}
	t.duration.WithLabelValues(outcome.Cluster, outcome.Status.String()).Observe(outcome.Duration.Seconds())
	t.lag.WithLabelValues(outcome.Cluster).Observe(outcome.Lag.Seconds())
}

// scrape sends the metrics that are read from the service when they are asked for.
type scrape chan<- prometheus.Metric

// add sends a sample. Labels are names and values in turn.
func (s scrape) add(name, help string, value int64, labels ...string) {
	s.addFloat(name, help, float64(value), labels...)
}

func (s scrape) addFloat(name, help string, value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, strings.ToValidUTF8(labels[i+1], "?"))
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricPrefix+name, help, names, nil),
		kind, value, values...)
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// Describe implements prometheus.Collector. It names nothing, since runners come and go.
func (c *Console) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *Console) Collect(metrics chan<- prometheus.Metric) {
	out := scrape(metrics)
	out.add("build_info", "The version.", 1, "version", c.Version)
	out.add("client_connections", "Sessions.", int64(c.Sessions()))
	out.add("history_waiting_bytes", "History that the home server has yet to take.", c.Engine.History().Waiting())
	out.add("history_refused_rows", "Rows of history that are set aside.", int64(c.Engine.History().SetAside()))
	out.add("disk_full", "Whether new jobs are refused for want of room.", oneIf(c.Engine.DiskIsFull()))
	out.add("memory_used_bytes", "Memory that statements and queues hold, by their estimates.",
		c.Engine.Memory().Used())
	out.add("memory_limit_bytes", "The part of limits.memory that they may hold.", c.Engine.Memory().Limit())
	out.add("memory_refusals_total", "Times that work was refused memory.", c.Engine.Memory().Refusals())
	out.add("spool_used_bytes", "What waits in the spool.", c.Engine.Spool().Used())
	c.Engine.Recount(context.Background())
	out.addStanding(c.Engine)
	hasQueues := c.Engine.Role() != engine.Standby
	for _, table := range c.Engine.Tables() {
		if hasQueues && !table.Detached {
			out.addRunner(table)
		}
	}
	for _, status := range c.Schedules() {
		out.addSchedule(status)
	}
	for _, target := range c.Clusters() {
		out.addCluster(target)
	}
	busy, idle := c.Home.Connections()
	out.addConnections("", busy, idle)
	out.add("home_up", "Whether the service account can log in.", oneIf(c.homeIsUp(context.Background())))
}

func (s scrape) addRunner(table engine.Table) {
	runner := []string{"database", table.Name.Database, "runner", table.Name.Table}
	add := func(name, help string, value int64, labels ...string) {
		s.add("runner_"+name, help, value, append(labels, runner...)...)
	}
	if table.UnresolvedKnown {
		add("jobs_unresolved", "Jobs that have ended without their work being done.", table.Unresolved)
	}
	add("retries_total", "Attempts that led to another.", table.Retries)
	s.addFloat("runner_throttled_seconds_total", "Time in which throttle_query has held some job back.",
		table.Throttled.Seconds(), runner...)
	add("jobs_pending", "Jobs that have not ended.", table.Pending)
	add("jobs_running", "Jobs that are running.", table.Running)
	add("jobs_spooled", "Jobs that wait beyond the queue.", table.Spooled)
	add("jobs_submitted_total", "Jobs inserted.", table.Submitted)
	add("threads", "The threads setting.", int64(table.Options.Threads))
	add("stopped", "Whether the runner is stopped.", oneIf(table.Stopped))
	for outcome, count := range map[string]int64{
		"succeeded": table.Succeeded, "failed": table.Failed, "canceled": table.Canceled, "discarded": table.Discarded,
	} {
		add("jobs_ended_total", "Jobs that have ended.", count, "outcome", outcome)
	}
}

func (s scrape) addSchedule(status schedule.Status) {
	labels := []string{"database", status.Definition.Name.Database, "schedule", status.Definition.Name.Table}
	s.add("schedule_ticks_fired_total", "Ticks whose jobs were queued.", status.Fired, labels...)
	s.add("schedule_ticks_missed_total", "Ticks that a later one took the place of.", status.Missed, labels...)
	s.add("schedule_failures", "Tries to fire that have failed in a row.", int64(status.Failure.Count), labels...)
	var behind time.Duration
	if !status.Stopped && !status.Next.IsZero() {
		behind = max(time.Since(status.Next), 0)
	}
	s.add("schedule_behind_seconds", "How long a tick has been due.", int64(behind.Seconds()), labels...)
}

func (s scrape) addCluster(c *cluster.Cluster) {
	var allBusy, allIdle int
	for shard := range c.Shards() {
		for _, replica := range c.Replicas(shard) {
			s.add("replica_up", "Whether the replica answered when it was last tried.", oneIf(replica.Up()),
				"cluster", c.Name(), "shard", strconv.Itoa(shard+1), "replica", replica.Address())
			busy, idle := replica.Pool().Connections()
			allBusy, allIdle = allBusy+busy, allIdle+idle
		}
	}
	s.addConnections(c.Name(), allBusy, allIdle)
}

func (s scrape) addConnections(clusterName string, busy, idle int) {
	for state, count := range map[string]int{"busy": busy, "idle": idle} {
		s.add("clickhouse_connections", "Connections to ClickHouse.",
			int64(count), "cluster", clusterName, "state", state)
	}
}
