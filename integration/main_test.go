// Package integration tests the built program from outside, with real clients
// and real ClickHouse nodes.
package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// suite is what the tests share. Each part is made on first use.
var suite struct {
	dir     string
	program func() (string, error)
	shared  func() (*environment, error)
	// outside is the shared home server, if testnode.OutsideVariable names one.
	outside *testnode.Node
	// running is set once shared has been called.
	running *environment
}

func TestMain(m *testing.M) {
	var err error
	if suite.outside, err = testnode.Outside(); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
	if suite.outside != nil {
		fmt.Printf("The shared home server is %s. Tests that set up or harm a server still start their own.\n",
			suite.outside.Addr)
	}
	if suite.dir, err = os.MkdirTemp("", "integration"); err != nil {
		panic(err)
	}
	suite.program = sync.OnceValues(build)
	suite.shared = sync.OnceValues(func() (*environment, error) {
		suite.running = &environment{}
		return suite.running, suite.running.launch()
	})

	status := m.Run()
	if err := suite.running.close(); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL: the shared server:", err)
		status = 1
	}
	os.RemoveAll(suite.dir)
	os.Exit(status)
}

// build builds the program, with the race detector if the tests have it.
func build() (string, error) {
	path := filepath.Join(suite.dir, "clickrunner")
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{
		Key: "-race", Value: "true",
	}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "../cmd/clickrunner")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build clickrunner: %w\n%s", err, output)
	}
	return path, nil
}

// program returns the path of the built clickrunner.
func program(t testing.TB) string {
	t.Helper()
	return must(suite.program())(t)
}

// sharedCluster has one replica on each of the shared environment's shards.
// The home node knows it too, for ClickHouse's own QueryRunner.
const sharedCluster = "shards"

// environment is a server with its nodes. Tests must not stop or harm them.
type environment struct {
	*server
	home   *testnode.Node
	shards []*testnode.Node
}

// shared returns the environment of tests that need none of their own.
func shared(t testing.TB) *environment {
	t.Helper()
	return must(suite.shared())(t)
}

func (e *environment) launch() (err error) {
	clusters := map[string][][]*testnode.Node{}
	for range 2 {
		shard, err := testnode.Launch(testnode.Options{})
		if err != nil {
			return err
		}
		e.shards = append(e.shards, shard)
		clusters[sharedCluster] = append(clusters[sharedCluster], []*testnode.Node{shard})
	}
	e.home = suite.outside
	if e.home == nil {
		if e.home, err = testnode.Launch(testnode.Options{Clusters: clusters}); err != nil {
			return err
		}
	}
	e.server = &server{dir: suite.dir, options: serverOptions{
		home:     e.home.DSN(),
		clusters: clusterDSNs{sharedCluster: oneReplicaEach(e.shards...)},
	}}
	return e.server.launch()
}

func (e *environment) close() (err error) {
	if e == nil {
		return nil
	}
	if e.server != nil {
		err = e.server.close()
	}
	for _, node := range append(e.shards, e.home) {
		if node != nil {
			node.Close()
		}
	}
	return err
}
