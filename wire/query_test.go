package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/clickrunner/clickrunner/internal/testkit/pgscript"
)

// These are exchanges that PostgreSQL has no match for. Those that it has are
// in the integration tests, which check them against it.
func TestExchanges(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	for name, script := range map[string]string{
		"a held write fails before its query completes": `
			> Query "write; hold"
			< CommandComplete INSERT 0 1
			< ErrorResponse ERROR 53100 no room
			< ReadyForQuery I`,
		"a held write fails at Sync or Flush": `
			> Parse "" hold
			> Bind "" ""
			> Execute ""
			> Sync
			< ParseComplete
			< BindComplete
			< CommandComplete DONE
			< ErrorResponse ERROR 53100 no room
			< ReadyForQuery I
			> Bind "" ""
			> Execute ""
			> Flush
			< BindComplete
			< CommandComplete DONE
			< ErrorResponse ERROR 53100 no room
			> Sync
			< ReadyForQuery I`,
		"only the last statement is known to end its batch": `
			> Parse "" batched
			> Bind "" ""
			> Execute ""
			> Bind "" ""
			> Execute ""
			> Sync
			> Query batched
			< ParseComplete
			< BindComplete
			< CommandComplete true
			< BindComplete
			< CommandComplete false
			< ReadyForQuery I
			< CommandComplete false
			< ReadyForQuery I`,
		"notices from among the rows follow them": `
			> Query "noisy 2"
			< RowDescription...
			< DataRow "1"
			< DataRow "2"
			< NoticeResponse NOTICE 00000 row 1
			< NoticeResponse NOTICE 00000 row 2
			< CommandComplete SELECT 2
			< ReadyForQuery I`,
		"an error does not repeat a password": `
			> Query "CREATE USER u IDENTIFIED BY 'pw'"
			< ErrorResponse ERROR 42601 cannot read '[HIDDEN]'
			< ReadyForQuery I`,
		"an error is valid text": `
			> Query "nonsense a\xffb"
			< ErrorResponse ERROR 42601 cannot read a` + "\uFFFD" + `b
			< ReadyForQuery I`,
		"a portal cannot fetch from itself": `
			> Parse "" "fetch p"
			> Bind p ""
			> Execute p
			> Sync
			< ParseComplete
			< BindComplete
			< ErrorResponse ERROR 55000 portal "p" cannot be run
			< ReadyForQuery I`,
		"a suspended fetch outlives its cursor": `
			> Query "begin; declare c"
			> Parse "" "fetch c"
			> Bind p ""
			> Execute p 1
			> Close P c
			> Execute p 1
			> Sync
			> Query commit
			< CommandComplete DONE
			< CommandComplete DONE
			< ReadyForQuery T
			< ParseComplete
			< BindComplete
			< DataRow "1"
			< PortalSuspended
			< CloseComplete
			< ErrorResponse ERROR 55000 portal "c" cannot be run
			< ReadyForQuery E
			< CommandComplete DONE
			< ReadyForQuery I`,
		"the rest of a failed COPY is dropped": `
			> Query "copy 3"
			> CopyData "0123456789"
			> CopyData "more"
			> CopyDone
			< CopyInResponse 0 [0]
			< ErrorResponse ERROR 22P04 bad row
			< ReadyForQuery I`,
	} {
		t.Run(name, func(t *testing.T) {
			client := pgscript.LogIn(t, f.url(unlistedUser, password, "sslmode=disable"))
			client.Play(script)
			expectWorking(client)
		})
	}
}

func TestAPortalThatRunsAtOnceIsNotDescribedApart(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	f.logIn().Play(`
		> Parse "" "rows 1" 23
		> Bind "" "" 7
		> Describe P ""
		> Execute ""
		> Sync
		< ParseComplete
		< BindComplete
		< RowDescription n:23...
		< DataRow "1"`)
	if count := f.describes.Load(); count != 0 {
		t.Errorf("the statement was described %d times", count)
	}
}

func TestChangedResultTypeAsksDriversToPrepareAgain(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{})
	conn, err := pgconn.Connect(t.Context(), f.url(unlistedUser, password, "sslmode=disable"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Prepare(t.Context(), "s", "rows 1", nil); err != nil {
		t.Fatal(err)
	}
	if err := conn.Exec(t.Context(), "retype").Close(); err != nil {
		t.Fatal(err)
	}
	outcome := conn.ExecPrepared(t.Context(), "s", nil, nil, []int16{1}).Read()
	if report := asPgError(outcome.Err); report.Code != "0A000" ||
		report.Routine != "RevalidateCachedQuery" || len(outcome.Rows) > 0 {
		t.Errorf("got %q and %#v", outcome.Rows, outcome.Err)
	}
}

func TestMessagesMayArriveInAnyPieces(t *testing.T) {
	t.Parallel()
	client := serve(t, Config{}).logIn()
	long := strings.Repeat(" ", 3*bulkInputSize)
	stream := pgscript.Encode(t, `Parse "" "write`+long+`"`, `Bind "" "" "`+long+`"`, `Execute ""`, "Sync",
		"Query copy", `CopyData "`+long+`"`, `CopyData ""`, "Flush", "CopyData x", "CopyDone")
	for _, size := range []int{len(stream), 70001, 4095} {
		for rest := stream; len(rest) > 0; rest = rest[min(size, len(rest)):] {
			if _, err := client.Write(rest[:min(size, len(rest))]); err != nil {
				t.Fatal(err)
			}
		}
		client.Expect("ParseComplete", "BindComplete", "CommandComplete INSERT 0 1", "ReadyForQuery I",
			"CopyInResponse 0 [0]", fmt.Sprint("CommandComplete COPY ", len(long)+1), "ReadyForQuery I")
	}
}

func TestLimitsOfASession(t *testing.T) {
	t.Parallel()
	f := serve(t, Config{Limits: Limits{MessageSize: 1000, Statements: 2, Portals: 1}})
	client := f.logIn()

	// The refusal comes at the header, and the body is dropped as it arrives.
	query := pgscript.Encode(t, `Query "`+strings.Repeat("x", 100_000)+`"`)
	_, _ = client.Write(query[:5])
	client.Expect("ErrorResponse ERROR 54000 a message of 100001 bytes is over the limit of 1000")
	_, _ = client.Write(query[5:])
	client.Expect("ReadyForQuery I")

	padded := `"write` + strings.Repeat(" ", 600) + `"`
	client.Play(`
		> Parse a ` + padded + `
		> Parse b ` + padded + `
		> Sync
		< ParseComplete
		< ErrorResponse ERROR 54000 a session's prepared statements and cursors can take at most 1000 bytes
		< ReadyForQuery I
		> Close S a
		> Parse b ` + padded + `
		> Parse c "rows 9"
		> Parse "" write
		> Parse d write
		> Sync
		< CloseComplete
		< ParseComplete
		< ParseComplete
		< ParseComplete
		< ErrorResponse ERROR 54000 a session can have at most 2 prepared statements
		< ReadyForQuery I
		> Bind "" c
		> Bind p c
		> Bind q c
		> Sync
		< BindComplete
		< BindComplete
		< ErrorResponse ERROR 54000 a session can have at most 1 open cursors and portals
		< ReadyForQuery I`)
	expectWorking(client)
}

func TestLimitsOfLoggingIn(t *testing.T) {
	t.Parallel()
	t.Run("connections", func(t *testing.T) {
		f := serve(t, Config{Limits: Limits{Connections: 1}})
		first := f.logIn()
		if code := f.refusal(unlistedUser, password, "sslmode=disable").Code; code != "53300" {
			t.Errorf("a second client got %s", code)
		}
		first.Send("Query sleep")
		<-f.started
		first.Cancel()
		first.Send("Terminate")
		first.Expect(canceled, "ReadyForQuery I", pgscript.Closed)
		expectWorking(f.logIn())
	})
	t.Run("silent connections make way", func(t *testing.T) {
		f := serve(t, Config{Limits: Limits{PendingLogins: 2}})
		oldest := pgscript.Dial(t, f.address)
		pgscript.Dial(t, f.address)
		expectWorking(f.logIn())
		oldest.Expect("ErrorResponse FATAL 53300...", pgscript.Closed)
	})
	t.Run("time", func(t *testing.T) {
		f := serve(t, Config{Limits: Limits{LoginTime: 1}})
		pgscript.Dial(t, f.address).
			Expect("ErrorResponse FATAL 57014 canceling authentication due to timeout", pgscript.Closed)
	})
	t.Run("message size", func(t *testing.T) {
		f := serve(t, Config{})
		client := pgscript.Dial(t, f.address)
		_, _ = client.Write([]byte{0x3f, 0xff, 0xff, 0xff})
		client.Expect("ErrorResponse FATAL 08P01 invalid length of startup packet...", pgscript.Closed)

		client = pgscript.Dial(t, f.address)
		client.SendMessages(&pgproto3.StartupMessage{
			ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": unlistedUser},
		})
		client.Expect("AuthenticationCleartextPassword")
		_, _ = client.Write([]byte{'p', 0x3f, 0xff, 0xff, 0xff})
		client.Expect("ErrorResponse FATAL 08P01 invalid message length...", pgscript.Closed)
	})
}
