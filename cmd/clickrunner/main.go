// Command clickrunner is a PostgreSQL-wire proxy that queues and runs queries on ClickHouse.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // Sessions name time zones, also where the system has none installed.

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := context.WithCancel(context.Background())
	go watchSignals(stop)
	root := newRootCommand()
	root.SetArgs(takeArguments())
	if err := root.ExecuteContext(ctx); err != nil {
		exit, ok := errors.AsType[exitError](err)
		if !ok {
			exit = exitError{err, 1}
		}
		if exit.error != nil {
			fmt.Fprintln(os.Stderr, "clickrunner:", exit.error)
		}
		os.Exit(exit.status)
	}
}

// exitError is a failure with an exit status of its own. Without an error, the
// command has said all there is to say.
type exitError struct {
	error
	status int
}

func usageError(err error) error { return exitError{err, 2} }

// watchSignals asks for an orderly stop at the first signal, and exits at the second.
func watchSignals(stop context.CancelFunc) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	<-signals
	stop()
	second := <-signals
	fmt.Fprintln(os.Stderr, "clickrunner: exiting at once")
	os.Exit(128 + int(second.(syscall.Signal)))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "clickrunner",
		Short: "Queue and run ClickHouse queries from any PostgreSQL client",
		Long: `clickrunner is a PostgreSQL-wire proxy for ClickHouse. INSERT queries into a runner
table from psql or any driver; it queues them, runs them and shows each job in SQL.

Start with "clickrunner serve", which needs no ClickHouse of your own.`,
		Version:       versionText(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return usageError(fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath()))
	})
	root.AddCommand(
		newServeCommand(),
		newMoveCommand(),
		newNodeCommand(),
		newReplayCommand(),
		newGraphCommand(),
		newVersionCommand(),
	)
	return root
}
