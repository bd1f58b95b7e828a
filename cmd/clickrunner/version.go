package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/clickrunner/clickrunner/internal/ch/embedded"
)

// release is set by the linker for packages. Other builds take Go's module version.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

func versionText() string {
	return fmt.Sprintf("clickrunner %s (%s, %s/%s, chDB %s)", version(),
		runtime.Version(), runtime.GOOS, runtime.GOARCH, embedded.Version)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), versionText()) },
	}
}
