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
		fmt.Fprintln(os.Stderr, "clickrunner:", err)
		status := 1
		if exit, ok := errors.AsType[exitError](err); ok {
			status = exit.status
		}
		os.Exit(status)
	}
}

// exitError is a failure with an exit status other than 1.
type exitError struct {
	error
	status int
}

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
		return exitError{fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath()), 2}
	})
	root.AddCommand(
		newServeCommand(),
		newNodeCommand(),
		newVersionCommand(),
	)
	return root
}
