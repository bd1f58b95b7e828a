package control

import (
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/schedule"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/secrets"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

const password = "secret"

var node *testnode.Node

// grants are each user's. The tests' runners are all in the database default.
var grants = map[string][]string{
	"stranger": nil,
	"viewer":   {"SHOW TABLES ON default.*"},
	"queuer":   {"INSERT ON default.*"},
	"narrow":   {"INSERT(query) ON default.r"},
	"steerer":  {"INSERT, ALTER SETTINGS ON default.*"},
	"auditor":  {"INSERT, ALTER SETTINGS ON default.*", "SELECT ON system.query_log"},
	"waiter":   {"SYSTEM WAIT QUERY RUNNER ON default.*"},
	"maker": {
		"CREATE TABLE, DROP TABLE ON default.*", "TABLE ENGINE ON QueryRunner",
		"CREATE ARBITRARY TEMPORARY TABLE ON *.*",
	},
}

func TestMain(m *testing.M) {
	var users []testnode.User
	for name, held := range grants {
		users = append(users, testnode.User{Name: name, Password: password, Grants: held})
	}
	var err error
	if node, err = testnode.Launch(testnode.Options{Users: users}); err != nil {
		panic(err)
	}
	status := m.Run()
	node.Close()
	os.Exit(status)
}

// client is a Client that has only settings.
type client struct {
	pid      uint32
	settings map[string]string
}

func (c client) PID() uint32                  { return c.pid }
func (client) Query(text string) chconn.Query { return chconn.Query{Text: text} }
func (client) Notify(sqlstate.Notice)         {}

func (c client) Setting(name string) (string, bool) {
	value, isSet := c.settings[name]
	return value, isSet
}

// fixture is an engine of its own with one runner, which is stopped.
type fixture struct {
	*testing.T
	service *Service
	admin   *Caller
	runner  runnerdef.Name
	clients uint32
}

func newName() runnerdef.Name {
	return runnerdef.Name{Database: "default", Table: "t_" + strings.ToLower(rand.Text())}
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	server := home.New(home.Options{
		Service: chconn.Endpoint{Address: node.Addr, User: testnode.Admin, Password: testnode.Password},
		Users:   map[string]string{testnode.Admin: testnode.Password},
	})
	t.Cleanup(server.Close)
	f := &fixture{T: t, runner: runnerdef.Name{Database: "default", Table: "r"}}
	runners, err := engine.Open(engine.Config{Dir: t.TempDir(), Home: server, HistoryDatabase: newName().Table})
	f.check(err)
	t.Cleanup(func() { f.check(runners.Close(t.Context())) })
	reserved := func(name runnerdef.Name) bool { return name.Table == "reserved" }
	schedules := schedule.New(schedule.Options{Store: runners.Store(), Runners: runners})
	f.check(schedules.Load())
	t.Cleanup(schedules.Close)
	f.service = &Service{Engine: runners, Home: server, Schedules: schedules, Reserved: reserved}
	f.admin = f.login(testnode.Admin, testnode.Password, nil)
	f.check(f.admin.Create(t.Context(), Creation{Name: f.runner}, draft()))
	f.check(f.admin.Stop(t.Context(), f.runner, false))
	return f
}

func draft(settings ...runnerdef.Setting) Draft {
	columns := []runnerdef.Column{{Name: "query", Type: "String"}, {Name: "name", Type: "String"}}
	return Draft{Definition: &runnerdef.Definition{Columns: columns, Settings: settings}}
}

func (f *fixture) login(user, password string, settings map[string]string) *Caller {
	f.Helper()
	account, err := f.service.Home.Login(f.Context(), user, password)
	f.check(err)
	f.clients++
	return f.service.As(account, client{f.clients, settings})
}

func (f *fixture) as(user string) *Caller { return f.login(user, password, nil) }

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) want(what string, err error, code cherr.Code) {
	f.Helper()
	if cherr.CodeOf(err) != code || (err == nil) != (code == 0) {
		f.Errorf("%s: got %v, want code %d", what, err, code)
	}
}

// queue returns the id of a new job.
func (f *fixture) queue(c *Caller, name runnerdef.Name, query string, columns ...string) (uint64, error) {
	target, err := c.Target(f.Context(), name, columns)
	if err != nil {
		return 0, err
	}
	insert, err := c.NewInsert(f.Context(), &target)
	if err != nil {
		return 0, err
	}
	f.check(insert.Batch.Add(&engine.Row{Query: query}))
	err = c.Submit(f.Context(), []Insert{insert})
	return insert.Batch.FirstID(), err
}

func (f *fixture) mustQueue(c *Caller, query string) uint64 {
	f.Helper()
	id, err := f.queue(c, f.runner, query)
	f.check(err)
	return id
}

// drain runs the runner's jobs, and stops it again.
func (f *fixture) drain() {
	f.Helper()
	f.check(f.admin.Start(f.Context(), f.runner))
	f.check(f.admin.Wait(f.Context(), f.runner, engine.Lenient))
	f.check(f.admin.Stop(f.Context(), f.runner, false))
}

// request is something that only some users may do.
type request struct {
	do      func(*Caller) error
	allowed string
	isRead  bool
}

func (f *fixture) requests() map[string]request {
	ctx, comment := f.Context(), "changed"
	queue := func(columns ...string) func(*Caller) error {
		return func(c *Caller) error {
			_, err := f.queue(c, f.runner, "SELECT 1", columns...)
			f.check(f.admin.Cancel(ctx, f.runner))
			return err
		}
	}
	create := func(draft Draft) func(*Caller) error {
		return func(c *Caller) error { return c.Create(ctx, Creation{Name: newName()}, draft) }
	}
	alter := func(change Change) func(*Caller) error {
		return func(c *Caller) error { return c.Alter(ctx, f.runner, change) }
	}
	existing := func() runnerdef.Name {
		name := newName()
		f.check(f.admin.Create(ctx, Creation{Name: name}, draft()))
		return name
	}
	asDefiner, unrestricted := draft(), draft()
	asDefiner.Definition.Definer, unrestricted.Definition.Security = testnode.Admin, runnerdef.None
	const steerers = "steerer auditor"
	return map[string]request{
		"queue":            {do: queue(), allowed: "queuer " + steerers},
		"queue one column": {do: queue("query"), allowed: "narrow queuer " + steerers},
		"stop": {
			do: func(c *Caller) error { return c.Stop(ctx, f.runner, false) }, allowed: steerers,
		},
		"cancel": {do: func(c *Caller) error { return c.Cancel(ctx, f.runner) }, allowed: steerers},
		"resize": {
			do: alter(Change{Set: []runnerdef.Setting{{Name: "threads", Value: "2"}}}), allowed: steerers,
		},
		"throttle jobs that run as their users": {
			do: alter(Change{Set: []runnerdef.Setting{{Name: "throttle_query", Value: "SELECT 0", Quoted: true}}}),
		},
		"lift a throttle":   {do: alter(Change{Reset: []string{"throttle_query"}}), allowed: steerers},
		"comment":           {do: alter(Change{Comment: &comment})},
		"create":            {do: create(draft()), allowed: "maker"},
		"create as definer": {do: create(asDefiner)},
		"create as nobody":  {do: create(unrestricted)},
		"create urgent":     {do: create(draft(runnerdef.Setting{Name: "priority", Value: "5"}))},
		"wait": {
			do: func(c *Caller) error { return c.Wait(ctx, f.runner, engine.Lenient) }, allowed: "waiter", isRead: true,
		},
		"drop": {
			do: func(c *Caller) error {
				return c.Drop(ctx, Removal{Names: []runnerdef.Name{existing()}})
			}, allowed: "maker",
		},
		"rename": {do: func(c *Caller) error { return c.Rename(ctx, []Move{{From: existing(), To: newName()}}, nil) }},
	}
}

func TestEachRequestTakesItsGrants(t *testing.T) {
	f := newFixture(t)
	readOnly := f.login(testnode.Admin, testnode.Password, map[string]string{"readonly": "1"})
	for what, request := range f.requests() {
		f.want(what+" as admin", request.do(f.admin), 0)
		if request.isRead {
			f.want(what+" with readonly", request.do(readOnly), 0)
		} else {
			f.want(what+" with readonly", request.do(readOnly), cherr.Readonly)
		}
		for user := range grants {
			code := cherr.AccessDenied
			if slices.Contains(strings.Fields(request.allowed), user) {
				code = 0
			}
			f.want(what+" as "+user, request.do(f.as(user)), code)
		}
	}
}

func TestAStrangerLearnsNothing(t *testing.T) {
	f := newFixture(t)
	id, stranger := f.mustQueue(f.admin, "SELECT 1"), f.as("stranger")
	if seen, hidden := f.as("viewer").Runners(t.Context()), stranger.Runners(t.Context()); len(seen) != 1 ||
		len(hidden) != 0 {
		t.Errorf("a viewer sees %v, and a stranger %v", seen, hidden)
	}
	for job := range stranger.Jobs(t.Context()) {
		t.Errorf("a stranger sees %+v", job)
	}
	for job := range stranger.PendingJobs(t.Context()) {
		t.Errorf("a stranger sees %+v", job)
	}
	for user, want := range map[string]string{"viewer": secrets.Hidden, "auditor": "SELECT 1"} {
		var queries []string
		for job := range f.as(user).PendingJobs(t.Context()) {
			queries = append(queries, job.Query)
		}
		if !slices.Equal(queries, []string{want}) {
			t.Errorf("%s is shown %q", user, queries)
		}
	}
	if err := stranger.CancelJob(t.Context(), id); err == nil || sqlstate.Of(err).Code != sqlstate.UndefinedObject {
		t.Errorf("cancelling a job that cannot be seen: %v", err)
	}
	_, err := stranger.Target(t.Context(), f.runner, []string{"missing"})
	f.want("a wrong column", err, cherr.AccessDenied)
	_, err = stranger.Definition(t.Context(), f.runner)
	f.want("the definition", err, cherr.AccessDenied)
}

func TestOnlyOnesOwnJobIsCancelledWithoutSteering(t *testing.T) {
	f := newFixture(t)
	queuer, steerer := f.as("queuer"), f.as("steerer")
	own, other := f.mustQueue(queuer, "SELECT 1"), f.mustQueue(f.admin, "SELECT 1")
	f.want("prioritizing one's own", queuer.PrioritizeJob(t.Context(), own), cherr.AccessDenied)
	f.want("cancelling another's", queuer.CancelJob(t.Context(), other), cherr.AccessDenied)
	f.want("cancelling one's own", queuer.CancelJob(t.Context(), own), 0)
	f.want("prioritizing as a steerer", steerer.PrioritizeJob(t.Context(), other), 0)
	f.want("cancelling as a steerer", steerer.CancelJob(t.Context(), other), 0)
}

func TestAnothersFailureTakesTheQueryLog(t *testing.T) {
	f := newFixture(t)
	// A runner that acts as its invoker retries nobody else's jobs, whatever the grants.
	definer := draft()
	definer.DefinerIsCaller = true
	f.check(f.admin.Create(t.Context(), Creation{Name: f.runner, OrReplace: true}, definer))
	id := f.mustQueue(f.admin, "SELECT private_column")
	f.drain()
	for _, user := range []string{"steerer", "auditor"} {
		sees := user == "auditor"
		caller, exception := f.as(user), ""
		for job := range caller.Jobs(t.Context()) {
			if job.ID == id {
				exception = job.Exception
			}
		}
		if exception == "" || strings.Contains(exception, "private_column") != sees {
			t.Errorf("%s is shown %q", user, exception)
		}
		visible, err := caller.History(t.Context())
		f.check(err)
		if rows := node.Query(t, "SELECT count() FROM "+visible.Rows); (rows == "1") != sees || visible.Relay == nil {
			t.Errorf("%s has %s rows of history in %+v", user, rows, visible)
		}
		f.check(caller.Retry(t.Context(), f.runner, Retry{}))
		if pending := caller.Runners(t.Context())[0].Pending; (pending == 1) != sees {
			t.Errorf("%s has retried %d jobs", user, pending)
		}
	}
}

func TestATemporaryRunnerIsItsCallersAlone(t *testing.T) {
	f := newFixture(t)
	maker := f.as("maker")
	name := maker.Temporary("scratch")
	f.check(maker.Create(t.Context(), Creation{Name: name}, draft()))
	_, err := f.queue(maker, name, "SELECT 1")
	f.want("its maker, without INSERT", err, 0)
	for _, other := range []*Caller{f.admin, f.as("maker")} {
		_, err = f.queue(other, name, "SELECT 1")
		f.want("queueing", err, cherr.UnknownTable)
		f.want("stopping", other.Stop(t.Context(), name, false), cherr.UnknownTable)
		if listed := other.Runners(t.Context()); len(listed) != 1 {
			t.Errorf("another caller sees %v", listed)
		}
	}
	f.check(maker.DropTemporary(t.Context()))
	if maker.HasTemporary("scratch") {
		t.Error("it is still there")
	}
}

func TestRunnersAndTablesShareTheirNames(t *testing.T) {
	f := newFixture(t)
	ctx, table := t.Context(), newName()
	node.Query(t, "CREATE TABLE "+table.SQL()+" (a Int8) ENGINE = Memory")
	for _, name := range []runnerdef.Name{table, {Database: "default", Table: "reserved"}} {
		f.want("creating "+name.Table, f.admin.Create(ctx, Creation{Name: name}, draft()), cherr.TableAlreadyExists)
		f.want("renaming to "+name.Table,
			f.admin.Rename(ctx, []Move{{From: f.runner, To: name}}, nil), cherr.TableAlreadyExists)
	}
	f.want("a table in a runner's place",
		f.admin.CreateOnHome(ctx, Creation{Name: f.runner}, nil), cherr.TableAlreadyExists)
	f.want("steering a table", f.admin.Cancel(ctx, table), cherr.BadArguments)
	f.want("steering nothing", f.admin.Cancel(ctx, newName()), cherr.UnknownTable)

	f.check(f.admin.Create(ctx, Creation{Name: table, OrReplace: true}, draft()))
	if exists := node.Query(t, "EXISTS "+table.SQL()); exists != "0" || !f.admin.Has(table) {
		t.Error("the runner has not replaced the table")
	}
}
