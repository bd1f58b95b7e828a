//go:build clients

package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
)

var (
	failoverSeed   = flag.Uint64("failover-seed", 1, "the seed of the faults that strike the leader")
	failoverRounds = flag.Int("failover-rounds", 1, "how often each kind of fault strikes it")
)

// failoverWays are runners, by the table that each fills.
var failoverWays = []way{
	{name: "cleaned", settings: ", durable = 1", cleanup: "ALTER TABLE cleaned DROP PARTITION {}"},
	{name: "appended", settings: ", durable = 1, atomic = 'append'"},
	{name: "unstored", settings: ", atomic = 'append'"},
	{name: "plain", settings: ", durable = 1"},
}

// failoverBackfill is a backfill in each way, and a schedule, on two proxies.
type failoverBackfill struct {
	*team
	random *rand.Rand
	jobs   int
}

// TestABackfillLandsExactlyOnceThroughFailovers judges by the tables' rows.
func TestABackfillLandsExactlyOnceThroughFailovers(t *testing.T) {
	t.Parallel()
	b := &failoverBackfill{team: newTeam(t), random: rand.New(rand.NewPCG(*failoverSeed, 0))}
	b.join(shortLease)
	b.join(shortLease)
	for _, w := range failoverWays {
		b.home.Query(t, "CREATE TABLE "+w.name+" (job UInt32, n UInt64) ENGINE = MergeTree PARTITION BY job ORDER BY n")
		b.query("CREATE TABLE IF NOT EXISTS fill_" + w.name + " (query String, cleanup String, name String) " +
			"ENGINE = QueryRunner SETTINGS threads = 3, unique_names = 1, max_retries = 50" + w.settings)
	}
	b.query(`CREATE TABLE IF NOT EXISTS ticks (at DateTime) ENGINE = MergeTree ORDER BY at;
		CREATE TABLE IF NOT EXISTS ticker (query String) ENGINE = QueryRunner SETTINGS durable = 1, atomic = 'append';
		CREATE SCHEDULE IF NOT EXISTS s EVERY 1 SECOND CATCH UP AS
		INSERT INTO ticker VALUES ('INSERT INTO ticks SELECT {scheduled_time:DateTime}')`)

	faults := slices.Repeat([]func(leader, standby *member){
		b.kill, b.freeze, b.cutOff, b.loseAnswer, b.restartPostgres, b.stop,
	}, *failoverRounds)
	b.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for _, strike := range faults {
		b.queue(12)
		leader := b.awaitLeader(b.members...)
		b.pause(400 * time.Millisecond)
		strike(leader, b.members[1-slices.Index(b.members, leader)])
	}

	b.query("SYSTEM STOP SCHEDULE s")
	for _, w := range failoverWays {
		b.finish(w)
	}
	b.query("SYSTEM WAIT QUERY RUNNER ticker STRICT ALL")
	t.Log("attempts:\n" + b.query("SELECT runner, toString(status), toString(effect), count() "+
		"FROM system.query_runner_log GROUP BY ALL ORDER BY ALL"))
	b.want("SELECT job_id FROM system.query_runner_log WHERE resolved_by = '' GROUP BY job_id, attempt "+
		"HAVING count(*) > 1", "")
	eventually(t, "the staging tables to go", func() bool { return b.home.Query(t, countStaging) == "0" })
	// Whatever a former leader has still had under way has ended once it has exited.
	for _, m := range b.members {
		m.stop(t)
	}
	for _, w := range failoverWays {
		wantOn(t, b.home, "SELECT count(), uniqExact(job, n) FROM "+w.name,
			fmt.Sprintf("%[1]d\t%[1]d", b.jobs*rowsPerJob))
	}
	wantOn(t, b.home,
		"SELECT count() > 0, count() - uniqExact(at), dateDiff('second', min(at), max(at)) + 1 - count() "+
			"FROM ticks", "1\t0\t0")
}

func (b *failoverBackfill) pause(most time.Duration) {
	time.Sleep(time.Duration(b.random.Int64N(int64(most))))
}

// queue gives every way jobs at the same moment. They differ in length, and each stores its rows in one block.
func (b *failoverBackfill) queue(count int) {
	var inserts strings.Builder
	for _, w := range failoverWays {
		fmt.Fprintf(&inserts, "INSERT INTO fill_%[1]s SELECT format('INSERT INTO %[1]s "+
			"SELECT {0}, number + sleep({0} %% 4 / 6) FROM numbers(%[2]d)', number), "+
			"replaceAll('%[3]s', '{}', toString(number)), toString(number) FROM numbers(%[4]d, %[5]d);",
			w.name, rowsPerJob, w.cleanup, b.jobs, count)
	}
	_, err := b.try("BEGIN; " + inserts.String() + " COMMIT")
	if err != nil { // An earlier try has queued them all, and one of them is in doubt by now.
		wantState(b.t, err, sqlstate.ObjectNotInPrerequisiteState)
	}
	b.jobs += count
}

func (b *failoverBackfill) kill(leader, standby *member) {
	leader.kill()
	b.awaitLeader(standby)
	leader.restart(b.t)
}

func (b *failoverBackfill) stop(leader, _ *member) { leader.restart(b.t) }

// freeze lets the leader come back only when its successor has settled its jobs and run them again.
func (b *failoverBackfill) freeze(leader, standby *member) {
	leader.signal(b.t, syscall.SIGSTOP)
	b.awaitSettled(standby)
	leader.signal(b.t, syscall.SIGCONT)
}

// cutOff holds back all that the leader sends from one of its jobs on, and delivers it when that has been settled.
func (b *failoverBackfill) cutOff(leader, standby *member) {
	select {
	case <-leader.toHome.StallAt("INSERT INTO cleaned SELECT"):
	case <-time.After(time.Second): // none is left
	}
	leader.setLinks(faultproxy.Stall)
	b.awaitSettled(standby)
	leader.toHome.StallAt("")
	leader.setLinks(faultproxy.Pass)
}

func (b *failoverBackfill) awaitSettled(leader *member) {
	both := b.members
	b.members = []*member{leader}
	b.query("SYSTEM WAIT QUERY RUNNER fill_cleaned; SYSTEM WAIT QUERY RUNNER fill_appended")
	b.members = both
}

// loseAnswer breaks the leader's connection in the middle of a commit, and keeps it away until it is replaced.
func (b *failoverBackfill) loseAnswer(leader, standby *member) {
	leader.toState.LoseReplyTo("queues/")
	b.pause(100 * time.Millisecond)
	leader.toState.Set(faultproxy.Reset)
	b.awaitLeader(standby)
	leader.toState.Set(faultproxy.Pass)
}

func (b *failoverBackfill) restartPostgres(_, _ *member) {
	b.crashPostgres()
	b.pause(3 * time.Second)
	b.recoverPostgres()
}

// finish does what an operator would: look whether a job in doubt has left its rows, and retry what is not done.
func (b *failoverBackfill) finish(w way) {
	runner := "QUERY RUNNER fill_" + w.name
	var strict error
	isDone := poll(func() bool {
		b.query("SYSTEM WAIT " + runner)
		for line := range strings.Lines(b.query("SYSTEM RETRY " + runner + " DRY RUN")) {
			if job := strings.Split(line, "|"); job[5] == "hold back" && w.name == "plain" {
				outcome := b.home.Query(b.t, "SELECT if(count() > 0, 'OK', 'FAILED') FROM plain WHERE job = "+job[1])
				_, _ = b.try("SYSTEM RESOLVE JOB " + job[0] + " AS " + outcome) // The strict wait shows a failure.
			}
		}
		if w.name == "plain" || w.name == "unstored" {
			b.query("SYSTEM RETRY " + runner)
		}
		_, strict = b.try("SYSTEM WAIT " + runner + " STRICT ALL")
		return strict == nil
	})
	if !isDone {
		b.t.Errorf("%s: %v\n%s", w.name, strict, b.query("SYSTEM RETRY "+runner+" DRY RUN"))
	}
}
