package source

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// probes is how many connections ask who answers. A balancer that picks one of two servers at
// random goes unnoticed once in 2,000 times.
const probes = 12

// Identify returns a name that only the server at an endpoint has. It fails if several
// servers answer there, since each has only its own part of the log.
func Identify(ctx context.Context, endpoint chconn.Endpoint) (string, error) {
	var names [probes]string
	addresses := append([]string{endpoint.Address}, endpoint.Fallbacks...)
	var group errgroup.Group
	// A few at once, for a balancer that picks the server with the fewest connections.
	group.SetLimit(3)
	ask := func(i int) (err error) {
		one := endpoint
		first := i % len(addresses)
		one.Address, one.Fallbacks = addresses[first], slices.Delete(slices.Clone(addresses), first, first+1)
		names[i], err = askName(ctx, one)
		return err
	}
	// One wrong password is enough to find that out.
	if err := ask(0); err != nil {
		return "", fmt.Errorf("reading the query log of %s: %w", endpoint.Address, err)
	}
	for i := 1; i < probes; i++ {
		group.Go(func() error { return ask(i) })
	}
	_ = group.Wait() // An account may be allowed only so many sessions. The answers that came still count.
	for _, name := range names {
		if name != "" && name != names[0] {
			return "", fmt.Errorf("%s looks like a balancer: both %s and %s answer there, and each has only a part "+
				"of the log. Add --from-cluster NAME, or give --from once for each server", endpoint, names[0], name)
		}
	}
	return names[0], nil
}

func askName(ctx context.Context, endpoint chconn.Endpoint) (name string, err error) {
	pool := chconn.NewPool(endpoint)
	defer pool.Close()
	// The port is for servers on one machine. One that has only a secure port refuses the first way.
	for _, port := range []string{"getServerPort('tcp_port')", "tcpPort()"} {
		err = pool.Each(ctx, chconn.Query{Text: "SELECT concat(hostName(), ':', toString(" + port + "), " +
			"if(empty(serverUUID()), '', concat(' (', toString(serverUUID()), ')')))"},
			chblock.EachRow(func(columns []*chblock.Column, row int) { name = columns[0].String(row) }))
		if code := cherr.CodeOf(err); code == 0 || code == cherr.AuthenticationFailed {
			break
		}
	}
	return name, err
}

// LargestCluster returns the largest cluster that the server is a part of, and its number of
// servers. That is 0 if there is none, or the account may not see it.
func LargestCluster(ctx context.Context, pool *chconn.Pool) (name string, servers uint64) {
	_ = pool.Each(ctx, chconn.Query{Text: `SELECT cluster, uniqExact(host_address, port) AS servers FROM system.clusters
		WHERE NOT startsWith(cluster, 'test_') GROUP BY cluster HAVING max(is_local)
		ORDER BY servers DESC, cluster LIMIT 1`},
		chblock.EachRow(func(columns []*chblock.Column, row int) {
			name, servers = columns[0].String(row), columns[1].Uint(row)
		}))
	return name, servers
}
