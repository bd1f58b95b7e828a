package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/store/postgres"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/config"
	"github.com/clickrunner/clickrunner/internal/pg/pgurl"
	"github.com/clickrunner/clickrunner/wire"
)

const checksAtOnce = 32

// login is an account on a server that the configuration names.
type login struct {
	role     role
	name     string
	endpoint chconn.Endpoint
}

// role is what an account is used for.
type role int

const (
	serviceRole role = iota
	userRole
	unrestrictedRole
	memberRole
)

// finding is a line of the report.
type finding struct {
	level level
	text  string
}

type level string

const (
	passed level = "ok"
	// noted is something that will not work, or works another way, and that not everybody needs.
	noted  level = "note"
	failed level = "FAILED"
)

// checkConfig reports on each login. It takes no port and no lock, so it can
// run beside the server that it is meant for.
func checkConfig(ctx context.Context, settings *config.Config, out io.Writer) error {
	front, err := wireConfig(settings)
	if err != nil {
		return err
	}
	if _, err := wire.Resolve(settings.Listen, front); err != nil {
		return err
	}
	logins := loginsOf(settings)
	findings := make([][]finding, len(logins))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, login := range logins {
		checks.Go(func() error {
			findings[i] = inspect(ctx, settings, login)
			return nil
		})
	}
	_ = checks.Wait() // each keeps its own failures
	if settings.State != "" {
		findings = append(findings, []finding{checkState(ctx, settings.State)})
	}
	findings = append(findings, checkDataDir(settings))
	fmt.Fprintln(out, "ok      configuration")
	for _, found := range slices.Concat(findings...) {
		fmt.Fprintf(out, "%-7s %s\n", found.level, found.text)
		if found.level == failed {
			err = errors.New("the configuration is valid, but a check has FAILED")
		}
	}
	return err
}

// checkDataDir has nothing to say of a directory that is yet to be made, or is another user's.
func checkDataDir(settings *config.Config) []finding {
	dir := filepath.Join(settings.DataDir, runnersDir)
	if _, err := os.ReadDir(dir); err != nil {
		return nil
	}
	if err := engine.CheckDir(dir, settings.State != ""); err != nil {
		return []finding{{failed, "data_dir: " + err.Error()}}
	}
	return nil
}

func checkState(ctx context.Context, url string) finding {
	leader, err := postgres.Probe(ctx, url)
	if err != nil {
		return finding{failed, fmt.Sprintf("state: %s: %v", pgurl.Describe(url), err)}
	}
	return finding{passed, fmt.Sprintf("state: %s, led by %s", pgurl.Describe(url), cmp.Or(leader, "nobody"))}
}

func loginsOf(settings *config.Config) []login {
	var logins []login
	if settings.ClickHouse != nil {
		logins = append(logins, login{serviceRole, "clickhouse", *settings.ClickHouse})
		for _, user := range slices.Sorted(maps.Keys(settings.Users)) {
			logins = append(logins, login{
				userRole, "user " + user, home.As(*settings.ClickHouse, user, settings.Users[user]),
			})
		}
	}
	if settings.Unrestricted != nil {
		logins = append(logins, login{unrestrictedRole, "unrestricted_clickhouse", *settings.Unrestricted})
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Clusters)) {
		for i, replicas := range settings.Clusters[name] {
			for _, replica := range replicas {
				logins = append(logins, login{memberRole, fmt.Sprintf("cluster %s, shard %d", name, i+1), replica})
			}
		}
	}
	return logins
}
