package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const (
	password = "a-user's-secret"
	// slow runs until it is cancelled, and uses no CPU.
	slow = "SELECT sleepEachRow(0.05) FROM numbers(2000) SETTINGS max_block_size = 1"
)

// The tests share two nodes. Both are the shards of the cluster "pair", and the
// first is also the home server.
var nodes [2]*testnode.Node

func TestMain(m *testing.M) {
	for i := range nodes {
		node, err := testnode.Launch(testnode.Options{Users: []testnode.User{
			{Name: "alice", Password: password, Grants: []string{"SELECT, INSERT ON *.*"}},
			{Name: "bob", Password: password, Profile: "<readonly>1</readonly>"},
		}})
		if err != nil {
			panic(err)
		}
		nodes[i] = node
	}
	status := m.Run()
	for _, node := range nodes {
		node.Close()
	}
	if err := goleak.Find(); err != nil && status == 0 {
		fmt.Println(err)
		status = 1
	}
	os.Exit(status)
}

// fixture is an engine with a database of its own on both nodes, which also holds its history.
type fixture struct {
	*testing.T
	*Engine
	config   Config
	database string
	// shards are the addresses of the cluster "pair". "second" is its second shard alone.
	shards  [][]string
	session *Session

	mu       sync.Mutex
	outcomes []Outcome
}

func endpointOf(address string) chconn.Endpoint {
	return chconn.Endpoint{Address: address, User: testnode.Admin, Password: testnode.Password}
}

func newFixture(t *testing.T, adjustments ...func(*fixture)) *fixture {
	t.Parallel()
	return newSerialFixture(t, adjustments...)
}

func newSerialFixture(t *testing.T, adjustments ...func(*fixture)) *fixture {
	f := &fixture{
		T: t, database: "db_" + strings.ToLower(rand.Text()), shards: [][]string{{nodes[0].Addr}, {nodes[1].Addr}},
	}
	f.config = Config{Dir: t.TempDir(), HistoryDatabase: f.database, Observe: f.note}
	for _, node := range nodes {
		node.Query(t, "CREATE DATABASE "+f.database)
		node.Query(t, "CREATE TABLE "+f.database+".ran (n UInt64, at DateTime64(6) DEFAULT now64(6)) ENGINE = Memory")
	}
	for _, adjust := range adjustments {
		adjust(f)
	}
	if f.config.Home == nil {
		f.useHome(nodes[0].Addr)
	}
	f.open()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) useHome(address string) {
	f.config.Home = home.New(home.Options{
		Service: endpointOf(address), Users: map[string]string{testnode.Admin: testnode.Password, "alice": password},
	})
	f.Cleanup(f.config.Home.Close)
}

// breakable puts a fault proxy in front of the second shard.
func breakable(proxy **faultproxy.Proxy) func(*fixture) {
	return func(f *fixture) {
		*proxy = faultproxy.Start(f.T, nodes[1].Addr)
		f.shards[1] = []string{(*proxy).Addr}
	}
}

func (f *fixture) note(outcome *Outcome) {
	kept := *outcome
	kept.QueryID, kept.Settings, kept.DependsOn = strings.Clone(kept.QueryID), nil, nil
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outcomes = append(f.outcomes, kept)
}

func (f *fixture) observed() []Outcome {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.outcomes
}

func (f *fixture) newClusters() []*cluster.Cluster {
	var shards [][]chconn.Endpoint
	for _, replicas := range f.shards {
		var endpoints []chconn.Endpoint
		for _, address := range replicas {
			endpoints = append(endpoints, endpointOf(address))
		}
		shards = append(shards, endpoints)
	}
	return []*cluster.Cluster{
		cluster.New("pair", shards, cluster.InOrder), cluster.New("second", shards[1:], cluster.InOrder),
	}
}

func (f *fixture) open() {
	f.Helper()
	config := f.config
	if config.Clusters == nil {
		config.Clusters = f.newClusters()
	}
	var err error
	f.Engine, err = Open(config)
	f.check(err)
	f.session = f.login(testnode.Admin, testnode.Password)
}

func (f *fixture) login(user, password string) *Session {
	f.Helper()
	account, err := f.config.Home.Login(f.Context(), user, password)
	f.check(err)
	return f.NewSession(account)
}

// close also checks that nothing is left of the jobs.
func (f *fixture) close() {
	f.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	f.check(f.Close(ctx))
	if spooled, kept := f.spool.Used(), f.memory.used.Load(); spooled != 0 || kept != 0 {
		f.Errorf("%d bytes of the spool and %d of memory are still counted", spooled, kept)
	}
}

func (f *fixture) restart() {
	f.Helper()
	f.close()
	f.open()
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) name(table string) runnerdef.Name {
	return runnerdef.Name{Database: f.database, Table: table}
}

// parseSettings reads "threads=1 cluster='pair'".
func parseSettings(text string) (settings []runnerdef.Setting) {
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		settings = append(settings, runnerdef.Setting{
			Name: name, Value: strings.Trim(value, "'"), Quoted: value[0] == '\'',
		})
	}
	return settings
}

func define(name runnerdef.Name, settings string) *runnerdef.Definition {
	return &runnerdef.Definition{
		Name: name, Columns: []runnerdef.Column{{Name: "query", Type: "String"}}, Settings: parseSettings(settings),
	}
}

func (f *fixture) create(table, settings string) *Runner {
	f.Helper()
	return f.createAs(define(f.name(table), settings))
}

func (f *fixture) createAs(definition *runnerdef.Definition) *Runner {
	f.Helper()
	_, err := f.Create(f.Context(), definition, CreateOptions{})
	f.check(err)
	return f.runner(definition.Name.Table)
}

func (f *fixture) runner(table string) *Runner {
	f.Helper()
	r, err := f.Runner(f.Context(), f.name(table))
	f.check(err)
	return r
}

func (f *fixture) alter(r *Runner, settings string) {
	f.Helper()
	f.check(f.Alter(f.Context(), r.Name(), modifying(settings)))
}

func modifying(settings string) func(*runnerdef.Definition) (*runnerdef.Definition, error) {
	return func(d *runnerdef.Definition) (*runnerdef.Definition, error) {
		return d.Modify(parseSettings(settings), nil)
	}
}

func batchOf(s *Session, r *Runner, rows ...Row) (*Batch, error) {
	b, err := s.NewBatch(r)
	for i := 0; err == nil && i < len(rows); i++ {
		if err = b.Add(&rows[i]); err != nil {
			b.Discard()
		}
	}
	return b, err
}

func submit(s *Session, r *Runner, rows ...Row) (*Batch, error) {
	b, err := batchOf(s, r, rows...)
	if err == nil {
		err = s.Submit(context.Background(), b)
	}
	return b, err
}

func (f *fixture) insert(r *Runner, rows ...Row) *Batch {
	f.Helper()
	b, err := submit(f.session, r, rows...)
	f.check(err)
	return b
}

func repeat(count int, row func(n int) Row) []Row {
	rows := make([]Row, count)
	for n := range rows {
		rows[n] = row(n)
	}
	return rows
}

// leaving is a job that leaves its number in the table ran.
func (f *fixture) leaving(n int) Row {
	return Row{Query: fmt.Sprintf("INSERT INTO ran (n) VALUES (%d)", n), Database: f.database}
}

// free is a job that fails at once, without a server.
func free(int) Row { return Row{Query: "INSERT INTO nowhere VALUES"} }

func named(row Row, name string, needs ...string) Row {
	row.Name, row.DependsOn = name, needs
	return row
}

func (f *fixture) wait(r *Runner, want Tally) Summary {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	summary, err := f.session.Wait(ctx, r, nil)
	if err != nil || summary.Tally != want {
		f.Fatalf("got %+v, %v; want %+v", summary, err, want)
	}
	return summary
}

func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

// awaitRunning waits until so many of the fixture's queries are running on a node.
func (f *fixture) awaitRunning(node, count int) {
	f.Helper()
	f.eventually("running queries", func() bool {
		return nodes[node].Query(f.T,
			"SELECT count() FROM system.processes WHERE query_id LIKE '"+f.instance+"-%'") == fmt.Sprint(count)
	})
}

// wantRows runs a query, in which "$." is the fixture's database. Columns are
// joined by a space, and rows by "; ".
func (f *fixture) wantRows(node int, query, want string) {
	f.Helper()
	got := nodes[node].Query(f.T, strings.ReplaceAll(query, "$.", f.database+".")+" FORMAT TSVRaw")
	if got = strings.NewReplacer("\t", " ", "\n", "; ").Replace(got); got != want {
		f.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

func (f *fixture) wantHistory(columns, rest, want string) {
	f.Helper()
	f.check(f.History().Flush(f.Context()))
	f.wantRows(0, "SELECT "+columns+" FROM $.query_runner_log "+rest, want)
}

func (f *fixture) wantCode(err error, code cherr.Code, parts ...string) {
	f.Helper()
	if cherr.CodeOf(err) != code {
		f.Fatalf("got %v, want %s", err, code)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			f.Errorf("%v does not say %q", err, part)
		}
	}
}

func (f *fixture) wantState(err error, state sqlstate.Code) {
	f.Helper()
	if err == nil || sqlstate.Of(err).Code != state {
		f.Fatalf("got %v, want SQLSTATE %s", err, state)
	}
}
