package main

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clickrunner/clickrunner/internal/ch/embedded"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/internal/logging"
)

func newServeCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Accept PostgreSQL clients and run their runner tables",
		Long: `Accept PostgreSQL clients and run their runner tables.

With no --clickhouse, serve starts an embedded ClickHouse and prints the psql
line that logs in to it. Flags beat CLICKRUNNER_* variables, which beat the file.

SIGHUP reloads clusters, users, dialects and the log level. SIGINT or SIGTERM stops in
order, and a second one exits at once.`,
		Example: `  clickrunner serve
  clickrunner serve --clickhouse 'clickhouse://svc:${SVC_PW}@db1:9000'
  clickrunner serve --config /etc/clickrunner/clickrunner.yaml --check`,
		Args: cobra.NoArgs,
	}
	readSources := addConfigFlags(cmd, "listen", "http-listen", "data-dir", "clickhouse", "state")
	cmd.Flags().BoolVar(&check, "check", false, "check the configuration, log in to each server in it, and exit")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		sources := readSources()
		settings, err := config.Load(sources)
		if err != nil {
			return err
		}
		if check {
			return checkConfig(cmd.Context(), settings, cmd.OutOrStdout())
		}
		return serve(cmd.Context(), sources, settings, cmd.OutOrStdout())
	}
	return cmd
}

var keyFlagUsages = map[string]string{
	"listen":      "`HOST:PORT` for PostgreSQL clients (default " + config.DefaultListen + ")",
	"http-listen": "`HOST:PORT` for the web console, /metrics, /healthz and /readyz (default: off)",
	"data-dir":    "`DIR` for definitions, queues and the embedded ClickHouse (default ~/.local/share/clickrunner)",
	"clickhouse":  "`DSN` of the home server and service account (default: the embedded ClickHouse)",
	"state":       "`URL` of a PostgreSQL in which several proxies share runners, queues and schedules",
}

// addConfigFlags adds --config and the flags of some keys. Once they are parsed, its result says what was given.
func addConfigFlags(cmd *cobra.Command, names ...string) func() config.Sources {
	keys := pflag.NewFlagSet("keys", pflag.ContinueOnError)
	for _, name := range names {
		keys.String(name, "", keyFlagUsages[name])
	}
	cmd.Flags().AddFlagSet(keys)
	file := cmd.Flags().String("config", "", "configuration `FILE`, in YAML (default $"+config.Variable("config")+")")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml"))
	cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
	return func() config.Sources {
		sources := config.Sources{
			File:     cmp.Or(*file, os.Getenv(config.Variable("config"))),
			Variable: os.LookupEnv, Flags: map[string]string{},
		}
		keys.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				sources.Flags[strings.ReplaceAll(flag.Name, "-", "_")] = flag.Value.String()
			}
		})
		return sources
	}
}

func newLogger(settings *config.Config) zerolog.Logger {
	zerolog.SetGlobalLevel(settings.LogLevel)
	text := settings.LogFormat == config.LogText ||
		settings.LogFormat == config.LogAuto && logging.IsTerminal(os.Stderr)
	return logging.New(os.Stderr, text)
}

// printPsqlLine tells how to log in to the embedded engine, without showing the password.
func printPsqlLine(out io.Writer, address *net.TCPAddr, n *node) {
	password := ""
	if n.passwordPath != "" {
		password = `PGPASSWORD="$(cat ` + shellQuote(n.passwordPath) + `)" `
	}
	fmt.Fprintf(out, "\nConnect with:\n\n  %spsql -h %s -p %d -U %s default\n\n",
		password, reachableHost(address), address.Port, embedded.AdminUser)
}

// printConsoleLine tells where the console is, and where the embedded engine's password is.
func printConsoleLine(out io.Writer, address *net.TCPAddr, n *node) {
	password := "its configured password"
	if n.passwordPath != "" {
		password = "the password in " + shellQuote(n.passwordPath)
	}
	fmt.Fprintf(out, "Watch in a browser, as %s with %s:\n\n  http://%s/\n\n",
		embedded.AdminUser, password, net.JoinHostPort(reachableHost(address), strconv.Itoa(address.Port)))
}

func reachableHost(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return "127.0.0.1"
	}
	return address.IP.String()
}
