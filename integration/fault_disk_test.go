//go:build clients

package integration

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// smallDisk is a 64 MB file system in a namespace of its own, which outlasts the servers that use it.
type smallDisk struct{ keeper *process }

func newSmallDisk(t *testing.T) smallDisk {
	keeper := startProcess(t, exec.Command("unshare", "--map-root-user", "--mount", "sh", "-ec",
		`mount -t tmpfs -o size=64m tmpfs /mnt; echo mounted; exec sleep 3600`))
	keeper.awaitOutput(t, "mounted")
	return smallDisk{keeper}
}

// wrapper runs a server with its data directory on the disk.
func (d smallDisk) wrapper() []string {
	return []string{
		"nsenter", "--target", strconv.Itoa(d.keeper.pid()), "--user", "--mount", "--preserve-credentials",
		"sh", "-c", `exec "$@" --data-dir /mnt/data`, "sh",
	}
}

// fill leaves no room until free is called.
func (d smallDisk) fill(t *testing.T) (free func()) {
	ballast := fmt.Sprintf("/proc/%d/root/mnt/%s", d.keeper.pid(), rand.Text())
	if err := os.WriteFile(ballast, make([]byte, 65<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { must(0, os.Remove(ballast))(t) }
}

func (s *server) awaitReadiness(t *testing.T, want int) {
	t.Helper()
	eventually(t, fmt.Sprint("/readyz to answer ", want), func() bool {
		status, _ := s.get(t, "/readyz")
		return status == want
	})
}

func TestFullDiskRefusesWorkAndLosesNone(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"durable = 0", "durable = 1"} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			home, disk := ledgerNode(t), newSmallDisk(t)
			r := newTrial(t, serverOptions{home: home.DSN(), wrapper: disk.wrapper()}, settings)
			mustExec(t, r.conn, "SYSTEM STOP QUERY RUNNER r")
			r.submit(t, 200, 0)

			free := disk.fill(t)
			wantError(t, r.conn, "INSERT INTO r (query) SELECT 'SELECT 1 -- ' "+
				"|| hex(randomString(50000)) FROM numbers(2000)", sqlstate.DiskFull)
			wantError(t, r.conn, "CREATE TABLE other (query String) ENGINE = QueryRunner "+
				"SETTINGS durable = 1 COMMENT '"+strings.Repeat("x", 1<<20)+"'", sqlstate.DiskFull)
			wantText(t, r.conn, "SELECT name, pending FROM system.query_runners", "r|200")
			mustExec(t, r.conn, "SYSTEM START QUERY RUNNER r")
			awaitText(t, r.conn, "SELECT count(*) FROM system.query_runner_log WHERE status = 'OK'", "200")
			r.awaitReadiness(t, http.StatusServiceUnavailable)
			free()
			r.awaitReadiness(t, http.StatusOK)

			r.awaitService(t)
			if got := r.audit(t, home.Query(t, readLedger)); got["OK"] != r.submitted {
				t.Errorf("the outcomes are %v", got)
			}
			mustExec(t, r.conn, "CREATE TABLE other (query String) ENGINE = QueryRunner")
		})
	}
}

// onSmallDisk starts a server whose jobs can write to the table done.
func onSmallDisk(t *testing.T) (smallDisk, *server) {
	disk, home := newSmallDisk(t), testnode.Start(t, testnode.Options{})
	home.Query(t, "CREATE TABLE done (n UInt64) ENGINE = Memory")
	return disk, startServer(t, serverOptions{home: home.DSN(), wrapper: disk.wrapper()})
}

// durableBacklog makes a stopped durable runner with jobs of about that size.
func durableBacklog(runner string, jobs, size int) string {
	return fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %[1]s (query String) ENGINE = QueryRunner
			SETTINGS durable = 1, overflow = 'spool';
		SYSTEM STOP QUERY RUNNER %[1]s;
		INSERT INTO %[1]s SELECT format('INSERT INTO done SELECT {} -- {}', number, hex(randomString(%[3]d)))
		FROM numbers(%[2]d)`, runner, jobs, size/2)
}

const outcomesByRunner = "SELECT runner, status, count(*), count(DISTINCT job_id) FROM system.query_runner_log " +
	"GROUP BY 1, 2 ORDER BY 1"

func TestJobsCancelledOnAFullDiskStayCancelled(t *testing.T) {
	t.Parallel()
	disk, s := onSmallDisk(t)
	conn := s.connect(t)
	mustExec(t, conn, durableBacklog("r", 3000, 5000)) // their history is twice the reserve
	free := disk.fill(t)
	mustExec(t, conn, "SYSTEM CANCEL QUERY RUNNER r")
	s.kill()
	free()
	s.restart(t)
	conn = s.connect(t)
	mustExec(t, conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r")
	wantText(t, conn, "SELECT count(*) FROM done", "0")
	wantText(t, conn, outcomesByRunner, "r|CANCELED|3000|3000")
}

func TestRunnersThatAFullDiskKeepsFromLoadingLoseNothing(t *testing.T) {
	t.Parallel()
	disk, s := onSmallDisk(t)
	mustExec(t, s.connect(t), durableBacklog("dropped", 1500, 5000)+";"+durableBacklog("kept", 150, 50_000))
	s.stop(t)
	free := disk.fill(t)
	s.restart(t)
	conn := s.connect(t)
	wantError(t, conn, "SYSTEM START QUERY RUNNER kept", sqlstate.DiskFull)
	mustExec(t, conn, "DROP TABLE dropped")
	s.awaitReadiness(t, http.StatusServiceUnavailable)

	free()
	eventually(t, "the runner to load", func() bool {
		_, err := tryQuery(t, conn, "SYSTEM START QUERY RUNNER kept")
		return err == nil
	})
	awaitText(t, conn, outcomesByRunner, "dropped|CANCELED|1500|1500\nkept|OK|150|150")
	wantText(t, conn, "SELECT count(*) FROM done", "150")
	s.awaitReadiness(t, http.StatusOK)
}

func TestABacklogThatFillsTheDiskRuns(t *testing.T) {
	t.Parallel()
	disk, s := onSmallDisk(t)
	conn, accepted := s.connect(t), 0
	for ; ; accepted += 10 {
		if _, err := tryQuery(t, conn, durableBacklog("r", 10, 50_000)); err != nil {
			wantState(t, err, sqlstate.DiskFull)
			break
		}
	}
	disk.fill(t)
	s.awaitReadiness(t, http.StatusServiceUnavailable)
	mustExec(t, conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT")
	wantText(t, conn, "SELECT count(*) FROM done", strconv.Itoa(accepted))
	wantText(t, conn, outcomesByRunner, fmt.Sprintf("r|OK|%d|%[1]d", accepted))
	s.awaitReadiness(t, http.StatusOK)
}

func TestAStoreThatHasEmptiedGivesItsRoomBack(t *testing.T) {
	t.Parallel()
	disk, s := onSmallDisk(t)
	conn := s.connect(t)
	mustExec(t, conn, durableBacklog("r", 300, 50_000))
	mustExec(t, conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT")
	s.awaitMetric(t, "spool_used_bytes 0")
	wantText(t, conn, outcomesByRunner, "r|OK|300|300")
	s.signal(t, syscall.SIGSTOP) // or the ballast could take what it gives back
	disk.fill(t)
	s.signal(t, syscall.SIGCONT)
	s.awaitReadiness(t, http.StatusOK)

	mustExec(t, conn, durableBacklog("r", 10, 50_000))
	s.kill()
	s.restart(t)
	conn = s.connect(t)
	mustExec(t, conn, "SYSTEM START QUERY RUNNER r; SYSTEM WAIT QUERY RUNNER r STRICT")
	wantText(t, conn, "SELECT count(*) FROM done", "310")
}
