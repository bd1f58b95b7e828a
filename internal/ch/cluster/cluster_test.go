package cluster

import (
	"maps"
	"slices"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestFirstChoices(t *testing.T) {
	hosts := []string{"db-eu-9", "xdb-us-1", "db-us-22", "db-us-3x"}
	for name, want := range map[string][]string{
		"random":                        hosts,
		"round_robin":                   hosts,
		"in_order":                      hosts[:1],
		"first_or_random":               hosts[:1],
		"nearest_hostname":              hosts[2:],
		"hostname_levenshtein_distance": hosts[1:2],
	} {
		balancing, err := ParseBalancing(name)
		if err != nil {
			t.Fatal(err)
		}
		var s shard
		for i, host := range hosts {
			s.replicas = append(s.replicas, &Replica{address: host, rank: balancing.rank(i, host, "db-us-1")})
		}
		first, second := map[string]int{}, map[string]int{}
		for range 400 {
			order := s.order(nil, balancing)
			first[order[0].address]++
			second[order[1].address]++
		}
		if got := slices.Sorted(maps.Keys(first)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
		if balancing == RoundRobin && first[hosts[2]] != 100 ||
			balancing == InOrder && len(second) != 1 || balancing == FirstOrRandom && len(second) != 3 {
			t.Errorf("%s: first choices %v, second choices %v", name, first, second)
		}
	}
}

func TestFailover(t *testing.T) {
	nodes := []*testnode.Node{testnode.Start(t, testnode.Options{}), testnode.Start(t, testnode.Options{})}
	var endpoints []chconn.Endpoint
	for _, node := range nodes {
		endpoints = append(endpoints, chconn.Endpoint{
			Address: node.Addr, User: testnode.Admin, Password: testnode.Password, Database: "default",
		})
	}
	c := New("c", [][]chconn.Endpoint{endpoints, endpoints[:1]}, InOrder)
	defer c.Close()
	wantReplica := func(want *testnode.Node) {
		t.Helper()
		conn, replica, err := c.Connect(t.Context(), Choice{Shard: 0}, "", chconn.Job)
		if err != nil || replica.Address() != want.Addr {
			t.Fatalf("got %s, %v", replica.Address(), err)
		}
		conn.Release()
	}
	wantReplica(nodes[0])

	nodes[0].Kill()
	wantReplica(nodes[1])
	if _, _, err := c.Connect(t.Context(), Choice{Shard: 0}, "absent",
		chconn.Job); cherr.CodeOf(err) != cherr.UnknownDatabase {
		t.Errorf("unknown database: got %v", err)
	}
	if _, _, err := c.Connect(t.Context(), Choice{Shard: 1}, "", chconn.Job); !chconn.NotSent(err) {
		t.Errorf("dead shard: got %v", err)
	}
	for range 50 {
		if c.RandomShard() != 0 {
			t.Fatal("a dead shard was picked")
		}
	}

	// A replica that is remembered as down is still the last resort.
	nodes[0].Restart(t)
	c.shards[0].replicas[0].MarkDown()
	wantReplica(nodes[1])
	nodes[1].Kill()
	wantReplica(nodes[0])
}
