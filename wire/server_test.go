package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/clickrunner/clickrunner/internal/testkit/pgscript"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a server on the toy backend. When its test ends it must be left
// with no session and no open result.
type fixture struct {
	*toyBackend
	t       testing.TB
	server  *Server
	address string
}

func serve(t testing.TB, config Config) *fixture {
	t.Helper()
	listener, err := Listen("127.0.0.1:0", config)
	if err != nil {
		t.Fatal(err)
	}
	return serveOn(t, listener, config)
}

func serveOn(t testing.TB, listener net.Listener, config Config) *fixture {
	f := &fixture{toyBackend: newToyBackend(), t: t, address: listener.Addr().String()}
	f.server = NewServer(f.toyBackend, config)
	served := make(chan struct{})
	go func() {
		f.server.Serve(listener)
		close(served)
	}()
	t.Cleanup(func() {
		f.server.Shutdown(t.Context())
		<-served
		if sessions, rows := f.sessions.Load(), f.openRows.Load(); sessions != 0 ||
			rows != 0 || f.server.Connections() != 0 {
			t.Errorf("%d sessions and %d results are still open", sessions, rows)
		}
	})
	return f
}

func (f *fixture) url(user, password, query string) string {
	return fmt.Sprintf("postgres://%s@%s/db?%s", url.UserPassword(user, password), f.address, query)
}

func (f *fixture) logIn() *pgscript.Client {
	f.t.Helper()
	return pgscript.LogIn(f.t, f.url(unlistedUser, password, "sslmode=disable"))
}

func expectWorking(client *pgscript.Client) {
	client.Send(`Query "rows 1"`)
	client.Expect("RowDescription n:23...", `DataRow "1"`, "CommandComplete SELECT 1", "ReadyForQuery I")
}

const canceled = "ErrorResponse ERROR 57014 canceling statement due to user request"

func TestCancelStopsTheStatementAndTheRestOfItsQuery(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	client := f.logIn()
	client.Cancel()
	expectWorking(client)

	client.Send(`Query "sleep; write"`)
	<-f.started
	client.Key.SecretKey[0]++
	client.Cancel()
	if len(f.stopped) > 0 {
		t.Fatal("the wrong secret cancelled the statement")
	}
	client.Key.SecretKey[0]--
	client.Cancel()
	client.Expect(canceled, "ReadyForQuery I")
	expectWorking(client)
}

func TestCancelStopsRowsAndAStalledCopy(t *testing.T) {
	t.Parallel()
	client := serve(t, Config{}).logIn()
	client.Send(`Query "rows 2000000000"`)
	client.Expect("RowDescription...")
	client.Cancel()
	last := client.Receive()
	for strings.HasPrefix(last, "DataRow") {
		last = client.Receive()
	}
	if last != canceled {
		t.Fatalf("the rows ended with %s", last)
	}
	client.Expect("ReadyForQuery I")

	data := pgscript.Encode(t, `CopyData "some bytes"`)
	client.Send("Query copy")
	client.Expect("CopyInResponse 0 [0]")
	_, _ = client.Write(data[:8])
	client.Cancel()
	client.Expect(canceled, "ReadyForQuery I")
	_, _ = client.Write(data[8:])
	expectWorking(client)
}

func TestStatementTimeout(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	for _, timeout := range []time.Duration{5 * time.Millisecond, 250 * time.Millisecond} {
		client, start := f.logIn(), time.Now()
		client.Play(`
			> Query "timeout ` + timeout.String() + `; sleep"
			< CommandComplete DONE
			< ErrorResponse ERROR 57014 canceling statement due to statement timeout
			< ReadyForQuery I`)
		if took := time.Since(start); took < timeout {
			t.Errorf("a timeout of %v came after %v", timeout, took)
		}
	}
}

func TestVanishedClientCancelsItsStatement(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	for _, lastWords := range [][]string{nil, {"Sync", "Terminate"}} {
		client := f.logIn()
		client.Send("Query sleep")
		<-f.started
		client.Send(lastWords...)
		_ = client.Close()
		if cause := <-f.stopped; !errors.Is(cause, errClientGone) {
			t.Errorf("after %q the statement ended with %v", lastWords, cause)
		}
	}
}

func TestShutdownEndsIdleSessionsFirst(t *testing.T) {
	t.Parallel()
	const terminated = "ErrorResponse FATAL 57P01 terminating connection due to administrator command"
	f := serve(t, Config{})
	idle, copying, sleeping, stuck := f.logIn(), f.logIn(), f.logIn(), f.logIn()
	stuck.Send(`Query "rows 2000000000"`)
	stuck.Expect("RowDescription...")
	copying.Play("> Query copy\n< CopyInResponse...")
	sleeping.Send("Query sleep")
	<-f.started

	ctx, giveUp := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		f.server.Shutdown(ctx)
		close(done)
	}()
	idle.Expect(terminated, pgscript.Closed)
	copying.Send("CopyData abc", "CopyDone")
	copying.Expect("CommandComplete COPY 3", "ReadyForQuery I", terminated, pgscript.Closed)
	giveUp()
	sleeping.Expect(terminated, pgscript.Closed)
	<-done
}

func TestPanicEndsOneConnection(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	bystander := f.logIn()
	f.logIn().Play(`
		> Query "begin; declare c; panic"
		< CommandComplete DONE
		< CommandComplete DONE
		< ErrorResponse FATAL XX000 terminating connection due to an internal error
		< closed`)
	f.logIn().Play(`
		> Query "explode 5"
		< RowDescription...
		< ErrorResponse FATAL XX000...
		< closed`)
	expectWorking(bystander)
}

func TestListenBeyondLoopbackNeedsTLSOrConsent(t *testing.T) {
	t.Parallel()
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := Listen(address, Config{}); !errors.Is(err, errPlaintextListen) {
			t.Errorf("%s: %v", address, err)
		}
	}
}
