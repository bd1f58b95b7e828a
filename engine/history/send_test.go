package history

import (
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func startWriter(t *testing.T) (*testnode.Node, *Writer) {
	node := testnode.Start(t, testnode.Options{})
	pool := chconn.NewPool(chconn.Endpoint{Address: node.Addr, User: testnode.Admin, Password: testnode.Password})
	t.Cleanup(pool.Close)
	w := &Writer{Locator: NewLocator(pool, "h", "", nil), ttl: time.Hour}
	return node, w
}

func TestABatchThatIsSentAgainIsThereOnce(t *testing.T) {
	node, w := startWriter(t)
	batch := Batch{
		Token: "token", Version: RowsVersion, Rows: (&Record{Status: OK, JobID: 7, Finished: time.Now()}).Append(nil),
	}

	for _, c := range []struct{ state, statement string }{
		{"has nothing", "SELECT 1"},
		{"has the rows", "SELECT 1"},
		{"has the token but not the rows", "DELETE FROM h.query_runner_log WHERE 1"},
		{
			"has the rows but not the token",
			"ALTER TABLE h.query_runner_log MODIFY SETTING non_replicated_deduplication_window = 0",
		},
		{"has lost the table", "DROP DATABASE h"},
	} {
		node.Query(t, c.statement)
		if err := w.send(t.Context(), batch); err != nil {
			t.Fatalf("a server that %s: %v", c.state, err)
		}
		if got := node.Query(t, "SELECT job_id, batch FROM h.query_runner_log"); got != "7\ttoken" {
			t.Errorf("a server that %s ends with %q", c.state, got)
		}
	}
}

// A batch is forgotten once any of its rows is found, so it must arrive whole and for good.
func TestABatchIsOnePartThatIsSynced(t *testing.T) {
	node, w := startWriter(t)
	rows := (&Record{Status: OK, JobID: 1, Finished: time.Now()}).Append(nil)
	rows = (&Record{Status: OK, JobID: 2, Finished: time.Now().AddDate(0, 2, 0)}).Append(rows)
	if err := w.send(t.Context(), Batch{Token: "token", Version: RowsVersion, Rows: rows}); err != nil {
		t.Fatal(err)
	}
	if got := node.Query(t, "SELECT count(), uniqExact(_part) FROM h.query_runner_log"); got != "2\t1" {
		t.Errorf("rows and parts: %q", got)
	}
	node.Query(t, "SYSTEM FLUSH LOGS query_log")
	if got := node.Query(t,
		"SELECT sum(ProfileEvents['FileSync']) FROM system.query_log WHERE query_id = 'token'"); got == "0" {
		t.Error("no file was synced")
	}
}
