package history

import (
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/chconn"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/testnode"
)

func TestABatchThatIsSentAgainIsThereOnce(t *testing.T) {
	node := testnode.Start(t, testnode.Options{})
	pool := chconn.NewPool(chconn.Endpoint{Address: node.Addr, User: testnode.Admin, Password: testnode.Password})
	defer pool.Close()
	w := &Writer{pool: pool, table: runnerdef.Name{Database: "h", Table: tableName}, ttl: time.Hour}
	w.insert = insertStatement(w.table.SQL())
	batch := Batch{Token: "token", Rows: (&Record{Status: OK, JobID: 7, Finished: time.Now()}).Append(nil)}

	for _, c := range []struct{ state, statement string }{
		{"has nothing", "SELECT 1"},
		{"has the rows", "SELECT 1"},
		{"has the token but not the rows", "DELETE FROM h.query_runner_log WHERE 1"},
		{"has the rows but not the token", "ALTER TABLE h.query_runner_log MODIFY SETTING non_replicated_deduplication_window = 0"},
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
