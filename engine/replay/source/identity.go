package source

import (
	"context"
	"fmt"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
)

// Identify returns a name that only the server at an endpoint has. It fails if several
// servers answer there, since each has only its own part of the log.
func Identify(ctx context.Context, endpoint chconn.Endpoint) (string, error) {
	pool := chconn.NewPool(endpoint)
	defer pool.Close()
	var nodes []chconn.Node
	err := pool.Survey(ctx, func(_ *chconn.Conn, node chconn.Node) error {
		nodes = append(nodes, node)
		return nil
	})
	switch {
	case len(nodes) == 0:
		return "", fmt.Errorf("reading the query log of %s: %w", endpoint.Address, err)
	case len(nodes) > 1:
		return "", fmt.Errorf("%s looks like a balancer: both %s and %s answer there, and each has only a part "+
			"of the log. Add --from-cluster NAME, or give --from once for each server", endpoint, nodes[0], nodes[1])
	case nodes[0].ID == "":
		return endpoint.Address, nil
	}
	return nodes[0].String(), nil
}

// LargestCluster returns the largest cluster that the server is a part of, and its number of
// servers. That is 0 if there is none, or the account may not see it.
func LargestCluster(ctx context.Context, pool *chconn.Pool) (name string, servers uint64) {
	_ = pool.Each(ctx, chconn.Lookup(`SELECT cluster, uniqExact(host_address, port) AS servers FROM system.clusters
		WHERE NOT startsWith(cluster, 'test_') GROUP BY cluster HAVING max(is_local)
		ORDER BY servers DESC, cluster LIMIT 1`),
		chblock.EachRow(func(columns []*chblock.Column, row int) {
			name, servers = columns[0].String(row), columns[1].Uint(row)
		}))
	return name, servers
}
