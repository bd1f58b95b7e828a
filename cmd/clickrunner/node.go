package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/clickrunner/clickrunner/internal/ch/embedded"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/internal/datadir"
	"github.com/clickrunner/clickrunner/internal/logging"
)

// passwordFile holds the embedded engine's generated password, in the data directory.
const passwordFile = "admin.password"

func newNodeCommand() *cobra.Command {
	var dataDir string
	var port uint16
	var library bool
	cmd := &cobra.Command{
		Use:   "node --data-dir DIR [--port N]",
		Short: "Run the embedded ClickHouse alone, to try clusters",
		Long: `Run the embedded ClickHouse alone, on loopback, and print its DSN.

Its one user is admin. The password is ` + config.AdminPasswordVariable + `, or else is
generated and kept in DIR/` + passwordFile + `.`,
		Example: `  clickrunner node --data-dir shard1 --port 9001`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, log := cmd.Context(), logging.New(os.Stderr, logging.IsTerminal(os.Stderr))
			if library {
				path, err := embedded.Library(ctx, log)
				if err == nil {
					fmt.Fprintln(cmd.OutOrStdout(), path)
				}
				return err
			}
			dir, err := datadir.Open(dataDir)
			if err != nil {
				return err
			}
			defer dir.Close()
			node, err := startNode(ctx, dir, int(port), os.Getenv(config.AdminPasswordVariable), log)
			if err != nil {
				return err
			}
			defer node.Stop()
			password := "${" + config.AdminPasswordVariable + "}"
			if node.passwordPath != "" {
				password = "$(cat " + shellQuote(node.passwordPath) + ")"
			}
			fmt.Fprintf(cmd.OutOrStdout(), "clickhouse://%s:%s@%s\n", embedded.AdminUser, password, node.Addr())
			<-ctx.Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", "", "directory for the node's data")
	cmd.Flags().Uint16Var(&port, "port", 0, "port of the native protocol (default: a free one)")
	cmd.Flags().BoolVar(&library, "print-library", false, "print the path of libchdb, fetching it if need be, and exit")
	cmd.MarkFlagsOneRequired("data-dir", "print-library")
	cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
	return cmd
}

// node is the embedded engine of a data directory.
type node struct {
	*embedded.Supervisor
	password string
	// passwordPath is empty unless the password was generated.
	passwordPath string
}

func startNode(ctx context.Context, dir *datadir.Dir, port int, password string, log zerolog.Logger) (*node, error) {
	library, err := embedded.Library(ctx, log)
	if err != nil {
		return nil, err
	}
	n := &node{password: password}
	if password == "" {
		n.passwordPath = dir.Path(passwordFile)
		if n.password, err = dir.Secret(passwordFile); err != nil {
			return nil, err
		}
	}
	n.Supervisor, err = embedded.Supervise(ctx, embedded.Options{
		Library: library, Dir: dir.Path("clickhouse"), Port: port, Users: []embedded.User{embedded.Admin(n.password)},
	}, log)
	return n, err
}

var shellWord = regexp.MustCompile(`^[\w./:-]+$`)

func shellQuote(word string) string {
	if shellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
