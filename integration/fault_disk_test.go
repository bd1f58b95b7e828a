//go:build clients

package integration

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// smallDisk runs a server with a 64 MB file system of its own as its data directory.
func smallDisk() []string {
	return []string{
		"unshare", "--map-root-user", "--mount", "sh", "-ec",
		`mkdir -p data; mount -t tmpfs -o size=64m tmpfs data; exec "$@"`, "sh",
	}
}

// fillDisk leaves no room on a server's smallDisk until free is called.
func fillDisk(t *testing.T, s *server) (free func()) {
	ballast := fmt.Sprintf("/proc/%d/root%s/ballast", s.pid(), s.dataDir())
	if err := os.WriteFile(ballast, make([]byte, 65<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() {
		if err := os.Remove(ballast); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFullDiskRefusesWorkAndLosesNone(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"durable = 0", "durable = 1"} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			home := ledgerNode(t)
			r := newTrial(t, serverOptions{home: home.DSN(), wrapper: smallDisk()}, settings)
			mustExec(t, r.conn, "SYSTEM STOP QUERY RUNNER r")
			r.submit(t, 200, 0)

			free := fillDisk(t, r.server)
			wantError(t, r.conn, "INSERT INTO r (query) SELECT 'SELECT 1 -- ' "+
				"|| hex(randomString(50000)) FROM numbers(2000)", sqlstate.DiskFull)
			wantError(t, r.conn, "CREATE TABLE other (query String) ENGINE = QueryRunner "+
				"SETTINGS durable = 1 COMMENT '"+strings.Repeat("x", 1<<20)+"'", sqlstate.DiskFull)
			wantText(t, r.conn, "SELECT name, pending FROM system.query_runners", "r|200")
			mustExec(t, r.conn, "SYSTEM START QUERY RUNNER r")
			time.Sleep(time.Second) // How long the jobs have to make do with the full disk.
			free()

			r.awaitService(t)
			if got := r.audit(t, home.Query(t, readLedger)); got["OK"] != r.submitted {
				t.Errorf("the outcomes are %v", got)
			}
			mustExec(t, r.conn, "CREATE TABLE other (query String) ENGINE = QueryRunner")
		})
	}
}
