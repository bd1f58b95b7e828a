package main

import (
	"fmt"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/clickrunner/clickrunner/internal/quota"
)

// limitMemory gives the process its budget, by default half of the machine's memory or of the cgroup's.
// It returns the part that work draws on. The rest is for garbage, caches and connections.
func limitMemory(budget int64) (*quota.Pool, error) {
	if budget == 0 {
		total, err := memlimit.FromSystem()
		if err != nil {
			return nil, fmt.Errorf("cannot tell how much memory there is, so set limits.memory: %w", err)
		}
		if allowed, err := memlimit.FromCgroup(); err == nil { // it fails where there is no limit
			total = min(total, allowed)
		}
		budget = int64(total / 2)
	}
	fromEnvironment := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(budget, fromEnvironment))
	return quota.NewPool(budget / 4 * 3), nil
}
