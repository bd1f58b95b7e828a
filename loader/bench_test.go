//go:build bench

package loader_test

import (
	"fmt"
	"testing"
)

func TestEmptyJobRates(*testing.T) {
	fmt.Println("\nthe scheduler alone, empty jobs:")
	for name, benchmark := range emptyJobBenchmarks {
		fmt.Printf("  %-24s %12.0f jobs/s\n", name, testing.Benchmark(benchmark).Extra["jobs/s"])
	}
}
