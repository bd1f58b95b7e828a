package engine

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func setting(name, value string) []chconn.Setting {
	return []chconn.Setting{{Name: name, Value: value}}
}

func TestEveryJobGetsAnOutcome(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "threads=1")
	cases := []struct {
		row  Row
		code cherr.Code
	}{
		{Row{Query: "SELECT * FROM numbers(10) FORMAT Vertical;;"}, 0},
		{Row{Query: ""}, cherr.SyntaxError},
		{Row{Query: "SELECT '\xff\x00;"}, cherr.SyntaxError},
		{Row{Query: "SELECT 1", Database: "missing"}, cherr.UnknownDatabase},
		{Row{Query: "SELECT 1", Settings: setting("no_such_setting", "1")}, cherr.UnknownSetting},
		{Row{Query: "SELECT 1", Settings: setting("max_threads", "x")}, cherr.CannotParseInputAssertionFailed},
		{Row{Query: "SELECT 1 SETTINGS output_format_native_encode_types_in_binary_format = 1"}, cherr.NotImplemented},
		{Row{Query: "INSERT INTO ran VALUES", Database: f.database}, cherr.NotImplemented},
		{Row{Query: "INSERT INTO ran (n) VALUES (1); DROP TABLE ran", Database: f.database}, cherr.SyntaxError},
		{Row{Query: `INSERT INTO ran FORMAT JSONEachRow {"n": 2}; SELECT 1`, Database: f.database}, cherr.SyntaxError},
		{Row{Query: "INSERT INTO ran (n) FORMAT CSV\n3\n4", Database: f.database}, 0},
		{Row{Query: "INSERT INTO ran (n) VALUES (length(';;;;;')); -- the end", Database: f.database}, 0},
		{Row{Query: "SET max_block_size = 7"}, 0},
		{Row{Query: "SELECT throwIf(getSetting('max_block_size') = 7)"}, 0},
	}
	var want []string
	for _, c := range cases {
		f.insert(r, c.row)
		want = append(want, fmt.Sprintf("%d %X", c.code, c.row.Query))
	}
	f.wait(r, Tally{Succeeded: 5, Failed: 9})
	f.wantHistory("exception_code, hex(query)", "ORDER BY job_id", strings.Join(want, "; "))
	f.wantRows(0, "SELECT arraySort(groupArray(n)) FROM $.ran", "[3,4,5]")
}

func TestAnErrorFromTheQueryLogReadsAsFromTheConnection(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "")
	queries := []string{`SELECT throwIf(1, 'two\nlines (ONE) (version 2)')`, "SELECT missing"}
	for _, query := range queries {
		f.insert(r, Row{Query: query, Database: f.database})
	}
	f.wait(r, Tally{Failed: 2})
	for _, query := range queries {
		var end loggedEnd
		f.eventually("the query's end in the log", func() bool {
			nodes[0].Query(t, "SYSTEM FLUSH LOGS query_log")
			end.Exception = nodes[0].Query(t, fmt.Sprintf(`SELECT exception FROM system.query_log
				WHERE current_database = '%s' AND hex(query) = '%X' AND exception != '' FORMAT TSVRaw`,
				f.database, query))
			return end.Exception != ""
		})
		_, err := fmt.Sscanf(end.Exception, "Code: %d.", &end.Code)
		f.check(err)
		f.wantHistory("hex(exception)", fmt.Sprintf("WHERE hex(query) = '%X'", query),
			fmt.Sprintf("%X", end.failure().Error()))
	}
}

func TestHistoryHasEveryColumnAndNoSecret(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "cluster='pair' shard='2'")
	f.insert(r, Row{
		Query: "INSERT INTO ran (n) SELECT * FROM numbers(7)", Database: f.database, Name: "fill",
		Settings: setting("max_threads", "1"), EventTime: time.UnixMicro(1700000000123456),
	}, Row{Query: "CREATE USER u IDENTIFIED BY 'hunter2hunter2' oops"})
	summary := f.wait(r, Tally{Succeeded: 1, Failed: 1})
	f.wantHistory(
		`runner, user, status, settings, cluster, shard, replica, attempt, is_final,
		original_time, read_rows, written_rows,
		schedule_time <= start_time AND start_time < finish_time AND duration_ms > 0
		AND event_date = toDate(finish_time), is_masked`,
		"WHERE name = 'fill'", "r "+testnode.Admin+" OK {'max_threads':'1'} pair 2 "+
			nodes[1].Addr+" 1 1 2023-11-14 22:13:20.123456 7 7 1 0")
	f.wantHistory("is_masked, query, exception LIKE '%hunter2%'",
		"WHERE name = ''", "1 CREATE USER u IDENTIFIED BY '[HIDDEN]' oops 0")
	if strings.Contains(summary.FirstError, "hunter2") || !strings.Contains(summary.FirstError, "SYNTAX_ERROR") {
		t.Errorf("the first error is %q", summary.FirstError)
	}
	f.wantRows(0,
		"SELECT sum(count), sum(errors), sum(read_rows), max(p50_ms) > 0, max(baseline_p50_ms) IS NULL FROM ("+
			history.StatsQuery("$.query_runner_log")+")", "2 1 7 1 1")
}

func TestJobsRunAsTheRightUser(t *testing.T) {
	f := newFixture(t)
	bob := f.login("bob", password)
	for security, user := range map[runnerdef.Security]string{
		runnerdef.Invoker: "bob", runnerdef.Definer: "alice", runnerdef.None: testnode.Admin,
	} {
		definition := define(f.name(string(security)), "")
		definition.Security, definition.Definer = security, "alice"
		b, err := submit(bob, f.createAs(definition), Row{Query: "SELECT throwIf(currentUser() != '" + user + "')"})
		f.check(err)
		if summary, err := b.Wait(t.Context(), nil); err != nil || summary.Succeeded != 1 {
			t.Errorf("%s: got %+v, %v", security, summary, err)
		}
	}
	f.wantHistory("runner, user, run_as", "ORDER BY 1", "DEFINER bob alice; INVOKER bob bob; NONE bob ")

	unlisted := define(f.name("unlisted"), "")
	unlisted.Definer = "bob"
	_, err := f.Create(t.Context(), unlisted, CreateOptions{})
	f.wantCode(err, cherr.UnknownUser, "`users`")
	_, err = bob.NewBatch(f.create("durable", "durable=1"))
	f.wantCode(err, cherr.AccessDenied, "`users`")
}

func TestOnlyTransientErrorsAreRetriedAndNeverAnUnsureWrite(t *testing.T) {
	var link *faultproxy.Proxy
	f := newFixture(t, breakable(&link))
	r := f.create("r", "cluster='second' max_retries=2 threads=1 unreachable_timeout=0")
	failing := func(code cherr.Code) Row {
		return Row{
			Query:    fmt.Sprintf("SELECT throwIf(1, 'planted', toInt16(%d))", code),
			Settings: setting("allow_custom_error_code_in_throwif", "1"),
		}
	}
	f.insert(r, named(failing(cherr.TooManySimultaneousQueries), "busy"), named(failing(cherr.BadArguments), "wrong"))
	f.wait(r, Tally{Failed: 2})
	link.LoseReplyTo("VALUES (1)")
	f.insert(r, named(f.leaving(1), "write"))
	f.wait(r, Tally{Failed: 1})
	f.wantHistory("name, attempt, status, is_final", "ORDER BY 1, 2",
		"busy 1 FAILED 0; busy 2 FAILED 0; busy 3 FAILED 1; write 1 UNKNOWN 1; wrong 1 FAILED 1")

	f.alter(r, "max_retries=100")
	link.Set(faultproxy.Reset)
	f.insert(r, f.leaving(2))
	f.eventually("a failed attempt", func() bool { return len(f.observed()) > 5 })
	link.Set(faultproxy.Pass)
	f.wait(r, Tally{Succeeded: 1})
	f.wantRows(1, "SELECT arraySort(groupArray(n)) FROM $.ran", "[1,2]")
}

func TestARandomShardAvoidsADeadOne(t *testing.T) {
	var link *faultproxy.Proxy
	f := newFixture(t, breakable(&link))
	link.Set(faultproxy.Reset)
	r := f.create("r", "cluster='pair' shard='random'")
	f.insert(r, repeat(30, f.leaving)...)
	f.wait(r, Tally{Succeeded: 30})
}

func TestAFrozenServerHoldsUpNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		spare    bool
		want     string
	}{
		"shard":   {"cluster='pair' shard='all' unreachable_timeout=0", false, "1 OK 42; 2 FAILED 40; 2 UNKNOWN 2"},
		"replica": {"cluster='second'", true, "1 OK 40; 1 UNKNOWN 2"},
	} {
		t.Run(name, func(t *testing.T) {
			var link *faultproxy.Proxy
			f := newFixture(t, breakable(&link), func(f *fixture) {
				f.config.Patience = time.Second
				if c.spare {
					f.shards[1] = append(f.shards[1], nodes[0].Addr)
				}
			})
			r := f.create("r", c.settings+" threads=2")
			slowOnSecond := Row{Query: "SELECT sleepEachRow(0.05) FROM numbers(if(getServerPort('tcp_port') = " +
				nodes[1].Addr[strings.LastIndex(nodes[1].Addr, ":")+1:] + ", 2000, 0)) SETTINGS max_block_size = 1"}
			f.insert(r, slowOnSecond, slowOnSecond)
			f.awaitRunning(1, 2)
			link.Set(faultproxy.Stall)
			f.insert(r, repeat(40, f.leaving)...)
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second) // waiting for each job would take 100
			defer cancel()
			_, err := f.session.Wait(ctx, r, nil)
			f.check(err)
			f.wantHistory("shard, status, count()", "GROUP BY 1, 2 ORDER BY 1, 2", c.want)

			link.Set(faultproxy.Pass)
			f.eventually("the server to be used again", func() bool {
				_, err := f.insert(r, Row{Query: "SELECT 1"}).Wait(t.Context(), nil)
				f.check(err)
				for _, last := range f.observed()[len(f.observed())-2:] {
					if last.Replica == link.Addr && last.Status == history.OK {
						return true
					}
				}
				return false
			})
			if limit := r.pool.Stats().Limit; limit != 2 {
				t.Errorf("%d workers are allowed", limit)
			}
		})
	}
}

func TestCompareWithGivesVerdicts(t *testing.T) {
	f := newFixture(t)
	r := f.create("r", "compare_with='second'")
	nodes[1].Query(t, "INSERT INTO "+f.database+".ran (n) VALUES (1)")
	nodes[1].Query(t, "CREATE VIEW "+f.database+".old AS SELECT 1")
	f.insert(r,
		Row{Query: "SELECT * FROM numbers(5)", Settings: setting("discard_query_data", "1")},
		Row{Query: "SELECT n FROM ran", Database: f.database, Settings: setting("discard_query_data", "1")},
		Row{Query: "SELECT rand64()"},
		Row{Query: "SELECT * FROM old", Database: f.database},
		f.leaving(9))
	f.wait(r, Tally{Succeeded: 3, Failed: 1, Canceled: 1})
	f.wantHistory("verdict, status, baseline_duration_ms > 0, verdict_detail LIKE '%baseline: "+
		"1%', read_rows = 5 AND baseline_read_rows = 5", "ORDER BY job_id",
		"same OK 1 0 1; different OK 1 1 0; unstable OK 1 0 0; error_new FAILED 1 0 0; skipped CANCELED 0 0 0")
	f.wantRows(0, "SELECT count() FROM $.ran", "0")
}
