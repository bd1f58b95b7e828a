package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/spf13/cobra"

	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/embedded"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/internal/graph"
	"github.com/clickrunner/clickrunner/internal/logging"
)

type graphFlags struct {
	runner, output, format string
	timeline               bool
	maxNodes               uint
}

func newGraphCommand() *cobra.Command {
	var flags graphFlags
	cmd := &cobra.Command{
		Use:   "graph [CONNECTION]",
		Short: "Draw the jobs of a running clickrunner",
		Long: `Draw the runners' jobs: each with its dependencies, status, state
and pool, or with --timeline when it waited and ran.

CONNECTION is a PostgreSQL URL or connection string. Without one, PGHOST, PGPORT,
PGUSER and PGDATABASE apply, and then admin on ` + config.DefaultListen + `. The password
comes from PGPASSWORD or ~/.pgpass.`,
		Example: `  clickrunner graph -o jobs.svg
  clickrunner graph postgres://alice@db1:5490/shop --runner backfill --timeline -o backfill.svg
  clickrunner graph --format dot | dot -Tpdf > jobs.pdf`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.run(cmd.Context(), strings.Join(args, ""), cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&flags.runner, "runner", "", "draw only the jobs of this runner, given as [DATABASE.]NAME")
	cmd.Flags().BoolVar(&flags.timeline, "timeline", false, "draw waiting and running times instead of dependencies")
	cmd.Flags().StringVarP(&flags.output, "output", "o", "", "write to this file (default: standard output)")
	cmd.Flags().StringVar(&flags.format, "format", "", "svg or dot (default: by the file's ending, or svg)")
	cmd.Flags().UintVar(&flags.maxNodes, "max-nodes", 100,
		"past this many jobs, draw those that are alike as one; 0 draws each")
	return cmd
}

func (f graphFlags) run(ctx context.Context, connection string, stdout io.Writer) error {
	format := strings.ToLower(cmp.Or(f.format, strings.TrimPrefix(filepath.Ext(f.output), "."), "svg"))
	switch {
	case format != "svg" && format != "dot" && format != "gv":
		return usageError(fmt.Errorf("cannot write %s: choose --format svg or --format dot", format))
	case f.timeline && format != "svg":
		return usageError(errors.New("the timeline is drawn only as SVG"))
	case f.output == "" && format == "svg" && logging.IsTerminal(stdout):
		return usageError(errors.New("name a file for the picture, as in -o jobs.svg"))
	}
	conn, err := pgx.Connect(ctx, cmp.Or(connection, defaultConnection()))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)

	picture := graph.Picture{Title: "Jobs", MaxNodes: int(f.maxNodes)}
	pool := f.runner
	if pool != "" {
		if pool, err = findPool(ctx, conn, f.runner); err != nil {
			return err
		}
		picture.Title = "Jobs of " + pool
	}
	var now time.Time
	if picture.Jobs, err = readJobs(ctx, conn, pool); err != nil {
		return err
	}
	if err := conn.QueryRow(ctx, "SELECT now()").Scan(&now); err != nil {
		return err
	}
	draw := picture.WriteSVG
	if f.timeline {
		draw = func(w io.Writer) error { return picture.WriteTimeline(w, now) }
	} else if format != "svg" {
		draw = picture.WriteDOT
	}
	if f.output == "" {
		return draw(stdout)
	}
	return writeOutput(f.output, draw)
}

// defaultConnection fills in what libpq's variables leave open.
func defaultConnection() string {
	host, port, _ := net.SplitHostPort(config.DefaultListen)
	var settings []string
	for _, s := range [][3]string{
		{"PGHOST", "host", host}, {"PGPORT", "port", port},
		{"PGUSER", "user", embedded.AdminUser}, {"PGDATABASE", "dbname", "default"},
	} {
		if os.Getenv(s[0]) == "" && os.Getenv("PGSERVICE") == "" {
			settings = append(settings, s[1]+"="+s[2])
		}
	}
	return strings.Join(settings, " ")
}

// findPool returns the name of a runner's pool.
func findPool(ctx context.Context, conn *pgx.Conn, runner string) (pool string, err error) {
	err = conn.QueryRow(ctx, `SELECT database || '.' || name FROM system.query_runners
		WHERE database || '.' || name = $1 OR database = current_database() AND name = $1`, runner).Scan(&pool)
	if errors.Is(err, pgx.ErrNoRows) {
		err = fmt.Errorf("there is no runner %s, or you may not see it", runner)
	}
	return pool, err
}

// readJobs reads the jobs of one pool, or with "" of all.
func readJobs(ctx context.Context, conn *pgx.Conn, pool string) ([]graph.Job, error) {
	rows, _ := conn.Query(ctx, `SELECT job_id, job, dependencies, pool_id, pool, coalesce(exception, ''),
		status, is_ready, is_executing, schedule_time, enqueue_time, start_time, finish_time
		FROM system.asynchronous_loader WHERE job_id < $2::int8 AND ($1 = '' OR pool = $1)`,
		pool, int64(control.HomeIDOffset))
	finished := map[string]graph.Stage{"OK": graph.OK, "FAILED": graph.Failed, "CANCELED": graph.Canceled}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (job graph.Job, err error) {
		var status string
		var ready, executing int
		var enqueued, started, ended pgtype.Timestamptz
		err = row.Scan(&job.ID, &job.Name, &job.Dependencies, &job.PoolID, &job.Pool, &job.Exception,
			&status, &ready, &executing, &job.Scheduled, &enqueued, &started, &ended)
		job.Stage, job.Enqueued, job.Started, job.Finished = finished[status], enqueued.Time, started.Time, ended.Time
		if ready != 0 {
			job.Stage = graph.Ready
		} else if executing != 0 {
			job.Stage = graph.Executing
		}
		return job, err
	})
}
