package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// jobNamed returns the first id of a job that has ended.
func (d database) jobNamed(t testing.TB, conn *pgx.Conn, name string) (id string) {
	t.Helper()
	return queryText(t, conn, fmt.Sprintf("SELECT job_id FROM system.query_runner_log "+
		"WHERE runner_database = '%s' AND name = '%s' ORDER BY job_id LIMIT 1", d.name, name))
}

func (d database) ofRunner(columns, runner string) string {
	return fmt.Sprintf("SELECT %s FROM system.query_runners WHERE database = '%s' AND name = '%s'",
		columns, d.name, runner)
}

// onOwnServer reaches a database of the shared home node through a new server, with a history of its own.
func onOwnServer(t testing.TB, db database, clusters clusterDSNs) database {
	t.Helper()
	return startServer(t, serverOptions{
		home: shared(t).home.DSN(), clusters: clusters, config: "history_database: " + db.name + "_history",
	}).database(db.name)
}

func TestConsoleShowsAndAllowsWhatSQLDoes(t *testing.T) {
	t.Parallel()
	db, home := startWithUsers(t,
		userWith("nobody"), userWith("watcher", "SHOW TABLES ON shop.r"), userWith("writer", "INSERT ON shop.r"))
	conn, runner := db.connect(t), db.runnerPath("r")
	mustExec(t, conn, `CREATE TABLE r (name String, query String, settings Map(String, String)) ENGINE = QueryRunner;
		INSERT INTO r (name, query) VALUES ('theirs', 'SELECT throwIf(1, ''private error'')');
		SYSTEM WAIT QUERY RUNNER r; SYSTEM STOP QUERY RUNNER r;
		CREATE SCHEDULE s EVERY 1 DAY AS INSERT INTO r (query) VALUES ('SELECT ''private tick''');
		SYSTEM STOP SCHEDULE s;
		INSERT INTO r VALUES ('waiting', 'SELECT ''private query''', {'log_comment': 'private setting'})`)
	ended := "/jobs/" + db.jobNamed(t, conn, "theirs")
	pending := "/jobs/" + queryText(t, conn,
		"SELECT job_id FROM system.query_runner_jobs WHERE runner_database = '"+db.name+"'")
	schedule := "/schedules/" + db.name + "/s"
	pages := []string{"/?q=" + db.name, runner, runner + "?tab=graph", runner + "?tab=timeline", pending}
	actions := []string{
		runner + "/start", runner + "/stop", runner + "/resize?threads=9", runner + "/cancel", runner + "/retry",
		pending + "/cancel", pending + "/prioritize", ended + "/resolve?as=ok", schedule + "/run", schedule + "/start",
	}

	// The administrator goes first, so that the others would be served any reading that was shared by mistake.
	admin, all := db.browse(t), ""
	for _, path := range append(pages, ended) {
		all += admin.get(path).source
	}
	wantContains(t, all, "private error", "private query", "private setting", "private tick")

	nobody := db.as("nobody", "pw").browse(t)
	page := nobody.get("/")
	nobody.want(page, http.StatusOK, "No runners yet", "ENGINE = QueryRunner")
	wantMissing(t, page.text(), db.name+".", "prod")
	for _, path := range append(pages[1:], ended) {
		nobody.want(nobody.get(path), http.StatusNotFound)
	}
	if hidden, absent := nobody.get(runner), nobody.get(runner+"x"); hidden.source != strings.Replace(absent.source,
		".rx", ".r", 1) {
		t.Errorf("a hidden runner can be told from none:\n%s\n%s", hidden.text(), absent.text())
	}
	watcher := db.as("watcher", "pw").browse(t)
	for _, path := range pages {
		page := watcher.get(path)
		watcher.want(page, http.StatusOK, db.name+".r")
		wantMissing(t, page.source, "private", "/cancel", "/start")
	}
	watcher.want(watcher.get(runner+"?q=private"), http.StatusOK, "No job matches")
	watcher.want(watcher.get(ended), http.StatusNotFound)
	for _, path := range actions {
		nobody.want(nobody.confirm(path), http.StatusNotFound)
		watcher.want(watcher.confirm(path), http.StatusForbidden, "Not enough privileges")
	}
	wantText(t, conn, db.ofRunner("is_stopped, threads, pending, unresolved", "r"), "1|4|1|1")

	// Whoever may queue sees and cancels their own jobs, and retries no others.
	writer := db.as("writer", "pw")
	mustExec(t, writer.connect(t), "INSERT INTO r (name, query) VALUES ('mine', 'SELECT ''my query''')")
	own := "/jobs/" + queryText(t, conn, "SELECT job_id FROM system.query_runner_jobs WHERE name = 'mine'")
	web := writer.browse(t)
	web.want(web.confirm(own+"/cancel"), http.StatusSeeOther)
	web.await(own, "my query", "cancelled by "+writer.user)
	wantMissing(t, web.await(runner+"?state=canceled", "mine").source, "private")
	web.want(web.get(runner+"/retry"), http.StatusOK, "0 jobs would be queued again")

	home.RestartWithUsers(t, userWith("writer"))
	eventually(t, "the runner to go", func() bool { return web.get(runner).status == http.StatusNotFound })
}

func TestConsoleActionsDoWhatTheirSQLSays(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, runner, u := db.connect(t), db.runnerPath("r"), db.browse(t)
	mustExec(t, conn, `CREATE TABLE t (n UInt8) ENGINE = Memory;
		CREATE TABLE r (name String, query String) ENGINE = QueryRunner;
		CREATE SCHEDULE s EVERY 1 DAY AS INSERT INTO r VALUES ('tick', 'SELECT 1'); SYSTEM STOP SCHEDULE s;
		INSERT INTO r VALUES ('read', 'SELECT * FROM missing'), ('write',
			'INSERT INTO `+db.name+`.t SELECT throwIf(1, ''no'')');
		SYSTEM WAIT QUERY RUNNER r`)
	name, write := db.name+".r", db.jobNamed(t, conn, "write")
	for _, step := range []struct{ path, sql, state string }{
		{runner + "/stop", "SYSTEM STOP QUERY RUNNER " + name, "1|4|0|2"},
		{runner + "/resize?threads=7", "ALTER TABLE " + name + " MODIFY SETTING threads =", "1|7|0|2"},
		{runner + "/retry?code=60", "SYSTEM RETRY QUERY RUNNER " + name + " WHERE exception_code = 60", "1|7|1|2"},
		{"/schedules/" + db.name + "/s/run", "SYSTEM RUN SCHEDULE " + db.name + ".s", "1|7|2|2"},
		{runner + "/cancel", "SYSTEM CANCEL QUERY RUNNER " + name, "1|7|0|1"},
		{runner + "/retry?force=1&job=" + write, "WHERE job_id = " + write + " FORCE", "1|7|1|1"},
		{runner + "/start", "SYSTEM START QUERY RUNNER " + name, "0|7|0|1"},
		{"/jobs/" + write + "/resolve?as=ok", "SYSTEM RESOLVE JOB " + write + " AS OK", "0|7|0|0"},
	} {
		u.want(u.get(step.path), http.StatusOK, step.sql)
		if !regexp.MustCompile("/(stop|start|resize)").MatchString(step.path) {
			u.want(u.post(step.path, nil), http.StatusOK, step.sql, "Go back") // It asks first.
		}
		done := u.confirm(step.path)
		u.want(done, http.StatusSeeOther)
		u.want(u.get(done.header.Get("Location")), http.StatusOK, step.sql)
		awaitText(t, conn, db.ofRunner("is_stopped, threads, pending, unresolved", "r"), step.state)
	}
	u.await("/jobs/"+write, "Recovered", "Resolved by admin", "of the retry", "effect: possible")
	wantContains(t, db.server.output(), fmt.Sprintf(`"action":"RESOLVE","object":%q,"user":"admin"`, name))

	for _, path := range []string{
		runner + "/resize?threads=0", runner + "/resize?threads=x",
		runner + "/retry?force=1", runner + "/retry?job=1+OR+1",
		"/jobs/x/cancel", "/jobs/" + write + "/resolve", "/jobs/" + write + "/resolve?as=ok&shard=0",
	} {
		u.want(u.confirm(path), http.StatusBadRequest)
	}
	u.want(u.confirm("/jobs/"+write+"/resolve?as=ok"), http.StatusConflict, "nothing to resolve")
	for _, query := range []string{
		"from=-1", "state=x", "tab=report", "last=9", "page=x", "q=" + strings.Repeat("x", 2000),
	} {
		u.want(u.get(runner+"?"+query), http.StatusBadRequest)
	}
	for _, query := range []string{
		"from=9&to=1", "from=18446744073709551615", "page=99999999999", "q=%ff%00", "last=1h",
	} {
		page := u.get(runner + "?" + query)
		u.want(page, http.StatusOK)
		wantMissing(t, page.text(), "cannot be read")
	}
}

func TestConsoleKeepsUsersTextAsText(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, u := db.connect(t), db.browse(t)
	const markup = `<img src=x onerror=alert(1)>"'{{.}}\`
	for _, name := range []string{`<img src=x>/?#%`, "..", "~"} {
		table := pgx.Identifier{name}.Sanitize()
		mustExec(t, conn,
			"CREATE TABLE "+table+" (name String, query String) ENGINE = QueryRunner COMMENT '<img src=x>'")
		mustExec(t, conn, "INSERT INTO "+table+" VALUES ($1, $2), ('secret', $3)", markup,
			"SELECT throwIf(1, '</pre></title><img src=x>')", "CREATE USER u IDENTIFIED BY 'hunter2' nonsense")
		mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER "+table+"; SYSTEM STOP QUERY RUNNER "+table)
		mustExec(t, conn, "INSERT INTO "+table+" VALUES ('<img src=x>', $1)", "CREATE USER u IDENTIFIED BY 'hunter2'")
	}

	overview := u.get("/?q=" + db.name)
	runners := regexp.MustCompile(`href="(/runners/[^"?]+)"`).FindAllStringSubmatch(overview.source, -1)
	if len(runners) != 3 {
		t.Fatalf("the overview links to %q", runners)
	}
	all := overview.source
	for _, runner := range runners {
		page := u.await(runner[1], markup)
		all += page.source
		for _, rest := range []string{"?tab=graph", "?tab=timeline", "/retry", "/cancel"} {
			page := u.get(runner[1] + rest)
			u.want(page, http.StatusOK)
			all += page.source
		}
		for _, job := range regexp.MustCompile(`title="Job (\d+)`).FindAllStringSubmatch(page.source, -1) {
			all += u.await("/jobs/"+job[1], "queued by admin").source
		}
		found := u.await(runner[1]+"?state=unresolved&q="+url.QueryEscape(markup), "Failed")
		all += found.source + u.get(runner[1]+"?server="+url.QueryEscape(markup)).source
	}
	wantContains(t, all, "&lt;img src=x&gt;", "[HIDDEN]")
	wantMissing(t, all, "<img src=x", "hunter2", "cannot be read")
}

var gridCell = regexp.MustCompile(`<a class="is-(\w+)" href="([^"]+)" title="([^"]+)"`)

// cellsOf counts a grid's cells by their look, and returns the address of the last of each.
func cellsOf(page webPage) (counts map[string]int, addresses map[string]string) {
	counts, addresses = map[string]int{}, map[string]string{}
	for _, cell := range gridCell.FindAllStringSubmatch(page.source, -1) {
		counts[cell[1]]++
		addresses[cell[1]] = strings.ReplaceAll(cell[2], "&amp;", "&")
	}
	return counts, addresses
}

func TestConsoleGridLeadsToOneFailureAmongManyJobs(t *testing.T) {
	t.Parallel()
	db := onOwnServer(t, newDatabase(t), clusterDSNs{sharedCluster: oneReplicaEach(shared(t).shards...)})
	conn, runner, u := db.connect(t), db.runnerPath("r"), db.browse(t)
	defer db.server.kill() // which spares it recording the whole backlog as cancelled
	mustExec(t, conn, "CREATE TABLE r (query String) ENGINE = QueryRunner "+
		"SETTINGS cluster = '"+sharedCluster+"', shard = 'all', threads = 1, max_consecutive_failures = 1")
	shared(t).shards[0].Query(t, "CREATE DATABASE "+db.name+"_first")
	mustExec(t, conn, `INSERT INTO r SELECT if(number = 7, 'SHOW TABLES FROM `+db.name+`_first',
		concat('SELECT ''job ', toString(number), '.''')) FROM numbers(100000)`)
	awaitText(t, conn, db.ofRunner("is_stopped, running, unresolved", "r"), "1|0|1")

	page := u.await(runner, "It stopped itself", "a cell is 500 jobs", "UNKNOWN_DATABASE (code 81)", "Throughput")
	counts, cells := cellsOf(page)
	if counts["failed"] != 1 || counts["partly"] != 1 || counts["pending"] != 398 {
		t.Fatalf("two servers have the cells %v", counts)
	}
	_, cells = cellsOf(u.await(cells["failed"], "a cell is 2 jobs"))
	_, cells = cellsOf(u.await(cells["failed"], "a cell is a job"))
	failed := cells["failed"]
	u.await(failed, "SHOW TABLES FROM", "It had no effect", "shard 2 "+shared(t).shards[1].Addr, "effect: full")

	last := fmt.Sprint(must(strconv.ParseUint(strings.TrimPrefix(failed, "/jobs/"), 10, 64))(t) - 7 + 99_999)
	u.await("/jobs/"+last, "job 99999.", "Waits for the runner to be started")
	u.await(runner+"?q="+last, "job 99999.")
	u.await(runner+"?q=job+19000.", "SELECT 'job 19000.'", "only the first 20,000 were searched")
	u.await(runner+"?state=pending&page=2", "job 20.", "Previous", "Next")
	wantMissing(t, u.await(runner+"?state=ok&q=job+3.", "SELECT 'job 3.'").text(), "job 4.")

	u.want(u.confirm(runner+"/retry"), http.StatusSeeOther)
	eventually(t, "the failed cell to be retrying", func() bool {
		counts, _ := cellsOf(u.get(runner))
		return counts["failed"] == 0 && counts["retrying"] == 1
	})
	u.await(failed, "Pending", "Waits for the runner to be started", "effect: none")
}

func TestConsoleSaysWhyJobsWait(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, u := db.connect(t), db.browse(t)
	mustExec(t, conn, `CREATE TABLE held (name String, depends_on Array(String), query String) ENGINE = QueryRunner
			SETTINGS throttle_query = 'SELECT 1';
		INSERT INTO held VALUES ('second', ['first'], 'SELECT 2'), ('first', [], 'SELECT 1');
		CREATE TABLE later (query String, run_at DateTime64(6)) ENGINE = QueryRunner;
		INSERT INTO later SELECT 'SELECT 1', now() + INTERVAL 50 HOUR FROM numbers(1);
		CREATE TABLE busy (query String) ENGINE = QueryRunner;
		INSERT INTO busy VALUES ('SELECT sleepEachRow(0.1) FROM numbers(5000) SETTINGS max_block_size = 1')`)
	defer mustExec(t, conn,
		"SYSTEM CANCEL QUERY RUNNER busy; SYSTEM CANCEL QUERY RUNNER held; SYSTEM CANCEL QUERY RUNNER later")
	u.await("/?q="+db.name, "Jobs wait for a server that is throttled", "Jobs wait for the time to start, in 2 d",
		db.name+".busy Running", sharedCluster+" 2 of 2 up")
	u.await(db.runnerPath("busy"), "Running now", "of about 5,000 rows")
	u.await("/jobs/"+queryText(t, conn, "SELECT job_id FROM system.query_runner_jobs "+
		"WHERE runner_database = '"+db.name+"' AND name = 'second'"),
		"Waits for another job", "Depends on Pending first")
}

func TestConsoleHasTheReplayReportOfAComparingRunner(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	for value, node := range map[string]*testnode.Node{"<new>": shared(t).home, "<old>": shared(t).shards[0]} {
		node.Query(t, "CREATE TABLE default."+db.name+" ENGINE = Memory AS SELECT '"+value+"' AS s")
	}
	db = onOwnServer(t, db, clusterDSNs{
		"new": oneReplicaEach(shared(t).home), "old": oneReplicaEach(shared(t).shards[0]),
	})
	conn, u := db.connect(t), db.browse(t)
	mustExec(t, conn,
		`CREATE TABLE r (query String) ENGINE = QueryRunner SETTINGS cluster = 'new', compare_with = 'old';
		INSERT INTO r VALUES ('SELECT 1'); SYSTEM WAIT QUERY RUNNER r; SYSTEM STOP QUERY RUNNER r;
		INSERT INTO r VALUES ('SELECT s FROM default.`+db.name+`')`)
	report := "/reports/" + db.name + "/r"
	wantContains(t, u.await(report, "No differences", "1 job still pending").source, `class="incomplete"`)

	mustExec(t, conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")
	page := u.await(report, "1 different answer in 2 queries", "<old>", "<new>")
	wantMissing(t, page.source+page.header.Get("Content-Security-Policy"), "<old>", "still pending")
	wantContains(t, u.get(db.runnerPath("r")+"?tab=report").source, `src="`+report+`"`)
	if counts, _ := cellsOf(u.get(db.runnerPath("r"))); counts["different"] != 1 || counts["ok"] != 1 {
		t.Errorf("the cells are %v", counts)
	}
}
