package embedded_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/clickrunner/clickrunner/internal/ch/embedded"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func options(t *testing.T) embedded.Options {
	library, err := embedded.Library(t.Context(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	return embedded.Options{
		Library: library, Dir: filepath.Join(t.TempDir(), "it's <a> dir"), Users: []embedded.User{embedded.Admin("pw")},
	}
}

func TestOnlyConfiguredUsersLogIn(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	for user, want := range map[string]string{"default": "Code: 700", "admin": "Code: 516", "stranger": "Code: 516"} {
		password := map[string]string{"admin": "wrong"}[user]
		if _, err := node.QueryAs(user, password, "SELECT 1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s got %v, want %s", user, err, want)
		}
	}
	// Neither those failures nor a reset connection may end the engine.
	conn, err := net.Dial("tcp", node.Addr)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()); err != nil {
		t.Fatal(err)
	}
	if got := node.Query(t, "SELECT count() FROM system.processes"); got != "1" {
		t.Errorf("%s queries are running, want only this one", got)
	}
}

func TestDataAndQueryLogSurviveRestarts(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{})
	node.Query(t, "CREATE TABLE t (x Int8) ORDER BY x")
	for _, end := range []func(){node.Stop, node.Kill} {
		node.Query(t, "INSERT INTO t VALUES (1)") // Its start is logged before it answers.
		node.Query(t, "SYSTEM FLUSH LOGS")
		end()
		node.Restart(t)
	}
	got := node.Query(t, "SELECT (SELECT count() FROM t), "+
		"count() FROM system.query_log WHERE type = 'QueryStart' AND query_kind = 'Insert'")
	if got != "2\t2" {
		t.Errorf("rows and logged inserts: %q", got)
	}
}

func TestEngineSeesNoSecretsOfItsParent(t *testing.T) {
	t.Setenv("PARENT_SECRET", "hunter2")
	node := testnode.Start(t, testnode.Options{})
	if got := node.Query(t, "SELECT * FROM file('/proc/self/environ', RawBLOB)"); strings.Contains(got, "hunter2") {
		t.Errorf("the engine's environment is %q", got)
	}
	node.Query(t, "INSERT INTO FUNCTION file('own.csv') SELECT 5")
	if got := node.Query(t, "SELECT * FROM file('own.csv')"); got != "5" {
		t.Errorf("its own file holds %q", got)
	}

	outside := filepath.Join(t.TempDir(), "outside")
	if err := os.WriteFile(outside, []byte("hunter2"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := node.QueryAs(testnode.Admin, testnode.Password, "SELECT file('"+outside+"')")
	if confined := err != nil; confined != embedded.CanConfine() {
		t.Errorf("reading an outside file gave %q, %v", got, err)
	}
}

func TestStopIsOrderlyAndFilesArePrivate(t *testing.T) {
	t.Parallel()
	options := options(t)
	process, err := embedded.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	process.Stop()
	if got := process.Err().Error(); !strings.HasPrefix(got, "exit status 0") {
		t.Errorf("the engine ended with %s", got)
	}
	err = filepath.Walk(options.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&fs.ModeSymlink == 0 &&
			(info.Mode().Perm()&0o077 != 0 || strings.HasSuffix(path, ".xml")) {
			t.Errorf("%s is left with mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestStartFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	for want, spoil := range map[string]func(*embedded.Options){
		"address already in use": func(o *embedded.Options) { o.Port = busy.Addr().(*net.TCPAddr).Port },
		"load libchdb":           func(o *embedded.Options) { o.Library = os.DevNull },
		"SAXParseException":      func(o *embedded.Options) { o.Config = "<unclosed>" },
	} {
		options := options(t)
		spoil(&options)
		if _, err := embedded.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// An engine whose parent is killed while it starts has not taken ClickHouse's own lock yet.
func TestTwoStartsAtOnceTakeTurns(t *testing.T) {
	t.Parallel()
	options := options(t)
	var starts sync.WaitGroup
	for range 2 {
		starts.Go(func() {
			process, err := embedded.Start(t.Context(), options)
			if err != nil {
				t.Error(err)
				return
			}
			process.Stop()
		})
	}
	starts.Wait()
}

// startedPIDs is a log that passes on the process id of each engine started.
type startedPIDs chan int

func (s startedPIDs) Write(line []byte) (int, error) {
	var event struct{ PID int }
	err := json.Unmarshal(line, &event)
	if event.PID != 0 {
		s <- event.PID
	}
	return len(line), err
}

func TestSupervisorRestartsOnTheSamePort(t *testing.T) {
	t.Parallel()
	started := make(startedPIDs, 2)
	ctx, cancel := context.WithCancel(t.Context())
	supervisor, err := embedded.Supervise(ctx, options(t), zerolog.New(started))
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer supervisor.Stop()
	if err := syscall.Kill(<-started, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	select {
	case <-started:
	case <-time.After(time.Minute):
		t.Fatal("the engine was not restarted")
	}
	conn, err := net.Dial("tcp", supervisor.Addr())
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}
