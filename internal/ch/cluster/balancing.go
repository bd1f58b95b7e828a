package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Balancing is a way to choose among a shard's replicas, as in ClickHouse's
// load_balancing setting.
type Balancing uint8

// The ways to choose a replica.
const (
	Random Balancing = iota
	NearestHostname
	HostnameLevenshteinDistance
	InOrder
	FirstOrRandom
	RoundRobin
)

var balancingNames = []string{
	"random", "nearest_hostname", "hostname_levenshtein_distance", "in_order", "first_or_random", "round_robin",
}

// ParseBalancing reads a value of load_balancing.
func ParseBalancing(name string) (Balancing, error) {
	if i := slices.Index(balancingNames, strings.ToLower(name)); i >= 0 {
		return Balancing(i), nil
	}
	return 0, fmt.Errorf("unknown load_balancing %q: expected one of %s", name, strings.Join(balancingNames, ", "))
}

func (b Balancing) String() string { return balancingNames[b] }

// rank says how much a replica is preferred: the lowest goes first, and equals
// are chosen among at random.
func (b Balancing) rank(index int, host, localHost string) int {
	switch b {
	case NearestHostname:
		return differingPositions(host, localHost)
	case HostnameLevenshteinDistance:
		return editDistance(strings.ToLower(host), strings.ToLower(localHost))
	case InOrder:
		return index
	case FirstOrRandom:
		return min(index, 1)
	case Random, RoundRobin:
	}
	return 0
}

// order appends the shard's replicas to list, in the order to try them.
func (s *shard) order(list []*Replica, balancing Balancing) []*Replica {
	if balancing == RoundRobin {
		first := int((s.turn.Add(1) - 1) % uint64(len(s.replicas)))
		return append(append(list, s.replicas[first:]...), s.replicas[:first]...)
	}
	list = append(list, s.replicas...)
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	slices.SortStableFunc(list, func(a, b *Replica) int { return a.rank - b.rank })
	return list
}

// differingPositions compares two names as far as the shorter one goes.
func differingPositions(a, b string) int {
	count := 0
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			count++
		}
	}
	return count
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replaced := diagonal
			if a[i] != b[j] {
				replaced++
			}
			diagonal = row[j+1]
			row[j+1] = min(replaced, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
