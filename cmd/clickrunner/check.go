package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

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
	role     string
	endpoint chconn.Endpoint
}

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
	lines := make([]string, len(logins))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, login := range logins {
		checks.Go(func() error {
			server, err := chconn.Probe(ctx, login.endpoint)
			lines[i] = fmt.Sprintf("ok      %s: %s, ClickHouse %s", login.role, login.endpoint, server.Version)
			if err != nil {
				lines[i] = fmt.Sprintf("FAILED  %s: %s: %v", login.role, login.endpoint, err)
			}
			return err
		})
	}
	err = checks.Wait()
	if settings.State != "" {
		line, stateErr := checkState(ctx, settings.State)
		lines, err = append(lines, line), errors.Join(err, stateErr)
	}
	fmt.Fprintln(out, "ok      configuration")
	for _, line := range lines {
		fmt.Fprintln(out, line)
	}
	if err != nil {
		return errors.New("the configuration is valid, but not every login in it works")
	}
	return nil
}

func checkState(ctx context.Context, url string) (line string, _ error) {
	leader, err := postgres.Probe(ctx, url)
	if err != nil {
		return fmt.Sprintf("FAILED  state: %s: %v", pgurl.Describe(url), err), err
	}
	return fmt.Sprintf("ok      state: %s, led by %s", pgurl.Describe(url), cmp.Or(leader, "nobody")), nil
}

func loginsOf(settings *config.Config) []login {
	var logins []login
	if settings.ClickHouse != nil {
		logins = append(logins, login{"clickhouse", *settings.ClickHouse})
		for _, user := range slices.Sorted(maps.Keys(settings.Users)) {
			logins = append(logins, login{"user " + user, home.As(*settings.ClickHouse, user, settings.Users[user])})
		}
	}
	if settings.Unrestricted != nil {
		logins = append(logins, login{"unrestricted_clickhouse", *settings.Unrestricted})
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Clusters)) {
		for i, replicas := range settings.Clusters[name] {
			for _, replica := range replicas {
				logins = append(logins, login{fmt.Sprintf("cluster %s, shard %d", name, i+1), replica})
			}
		}
	}
	return logins
}
