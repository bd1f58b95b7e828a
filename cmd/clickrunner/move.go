package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/store/postgres"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/pg/pgurl"
)

func newMoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move-state",
		Short: "Move a stopped proxy's runners, queues and schedules into PostgreSQL",
		Long: `Move a stopped proxy's runners, queues and schedules from its data directory into
the PostgreSQL that the key "state" names, so that several proxies can share them.

It takes the configuration that serve will be started with. The state must have no
runners yet, and no proxy may be running on it. After a failure, run it again.`,
		Example: "  clickrunner move-state --config /etc/clickrunner/clickrunner.yaml",
		Args:    cobra.NoArgs,
	}
	sources := addConfigFlags(cmd, "data-dir", "clickhouse", "state")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := config.Load(sources())
		if err != nil {
			return err
		}
		if settings.State == "" {
			return usageError(errors.New("there is no `state` to move to: set that key, or give --state"))
		}
		return moveState(cmd.Context(), settings, cmd.OutOrStdout())
	}
	return cmd
}

func moveState(ctx context.Context, settings *config.Config, out io.Writer) error {
	if _, err := os.Stat(settings.DataDir); err != nil {
		return err
	}
	dir, err := datadir.Open(settings.DataDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	options := engineConfig(settings, dir, newLogger(settings))
	options.Home = home.New(home.Options{Service: *settings.ClickHouse})
	defer options.Home.Close()
	options.State, err = postgres.Open(postgres.Options{
		URL: settings.State, Lease: settings.StateLease, Log: options.Log,
	})
	if err != nil {
		return err
	}
	moved, err := engine.Move(ctx, options)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Moved into %s, with their jobs: runners %d, schedules %d.\n",
		pgurl.Describe(settings.State), moved.Runners, moved.Schedules)
	return nil
}
