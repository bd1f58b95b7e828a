package integration

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// clusterDSNs are shards of replicas, by cluster name.
type clusterDSNs map[string][][]string

func oneReplicaEach(nodes ...*testnode.Node) (shards [][]string) {
	for _, node := range nodes {
		shards = append(shards, []string{node.DSN()})
	}
	return shards
}

type serverOptions struct {
	// home is the service account's DSN. Empty is the embedded engine.
	home     string
	clusters clusterDSNs
	// users are configured beside testnode.Admin.
	users map[string]string
	// config is further YAML, from the top level.
	config string
	env    []string
	// wrapper is a command, run in the server's directory, that executes the arguments after its own.
	wrapper []string
}

// server is a running `clickrunner serve`. Its output is its JSON log.
type server struct {
	*process
	// addr and httpAddr change at a restart, and so may options.
	addr, httpAddr string
	options        serverOptions
	// dir holds the configuration and the data directory.
	dir string
}

// startServer starts a server that ends with the test. A data race, a panic or
// an unclean exit fails the test. A server that is not the embedded engine's
// should have a home node to itself if its test counts rows of history.
func startServer(t testing.TB, options serverOptions) *server {
	t.Helper()
	s := &server{dir: t.TempDir(), options: options}
	t.Cleanup(func() {
		if err := s.close(); err != nil {
			t.Error(err)
		} else if t.Failed() && s.process != nil {
			t.Logf("the server's log:\n%s", s.lastOutput())
		}
	})
	if err := s.launch(); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *server) dataDir() string    { return filepath.Join(s.dir, "data") }
func (s *server) configFile() string { return filepath.Join(s.dir, "clickrunner.yaml") }

func (s *server) writeConfig() error {
	type (
		shard   struct{ Replicas []string }
		cluster struct{ Shards []shard }
		user    struct{ Password string }
	)
	file := struct {
		ClickHouse string             `yaml:",omitempty"`
		Clusters   map[string]cluster `yaml:",omitempty"`
		Users      map[string]user
	}{s.options.home, map[string]cluster{}, map[string]user{testnode.Admin: {testnode.Password}}}
	for name, password := range s.options.users {
		file.Users[name] = user{password}
	}
	for name, shards := range s.options.clusters {
		for _, replicas := range shards {
			file.Clusters[name] = cluster{append(file.Clusters[name].Shards, shard{replicas})}
		}
	}
	text, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	return os.WriteFile(s.configFile(), append(text, s.options.config...), 0o600)
}

func (s *server) launch() error {
	path, err := suite.program()
	if err := cmp.Or(err, s.writeConfig()); err != nil {
		return err
	}
	// The server picks its own ports, so none can be taken in between.
	args := slices.Concat(s.options.wrapper, []string{
		path, "serve", "--config", s.configFile(), "--data-dir", s.dataDir(),
	})
	cmd := newCommand(args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Env, "CLICKRUNNER_LISTEN=127.0.0.1:0", "CLICKRUNNER_HTTP_LISTEN=127.0.0.1:0")
	cmd.Env = append(cmd.Env, s.options.env...)
	if s.process, err = launchProcess(cmd); err != nil {
		return err
	}
	match, err := s.match(`"listen":"([^"]+)","http_listen":"([^"]+)"`)
	if err == nil {
		s.addr, s.httpAddr = match[1], match[2]
	}
	return err
}

var crashReport = regexp.MustCompile(`(?s)(WARNING: DATA RACE|fatal error: |panic: |goroutine \d+ \[running).*`)

func (s *server) close() error {
	if s.process == nil {
		return nil
	}
	if s.cmd.Process.Signal(syscall.SIGTERM) == nil {
		if status, err := s.status(); err != nil {
			return err
		} else if status != 0 && !crashReport.MatchString(s.output()) {
			return fmt.Errorf("the server exited with status %d:\n%s", status, s.lastOutput())
		}
	}
	<-s.done
	if report := crashReport.FindString(s.output()); report != "" {
		return fmt.Errorf("%.8000s", report)
	}
	return nil
}

// stop shuts the server down in order, unless it has exited.
func (s *server) stop(t testing.TB) {
	t.Helper()
	if err := s.close(); err != nil {
		t.Fatal(err)
	}
}

// restart stops the server if it runs, and starts it on the same data directory.
func (s *server) restart(t testing.TB) {
	t.Helper()
	s.stop(t)
	if err := s.launch(); err != nil {
		t.Fatal(err)
	}
}

// reload writes s.options to the configuration file, and waits for the server to take it.
func (s *server) reload(t testing.TB) {
	t.Helper()
	if err := s.writeConfig(); err != nil {
		t.Fatal(err)
	}
	reloads := func() int { return strings.Count(s.output(), "configuration reloaded") }
	before := reloads()
	s.signal(t, syscall.SIGHUP)
	eventually(t, "the reload", func() bool { return reloads() > before })
}
