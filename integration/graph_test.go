package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGraphCommand(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, `CREATE TABLE r (name String, query String, depends_on Array(String)) ENGINE = QueryRunner;
		INSERT INTO r VALUES ('good', 'SELECT 1', []), ('<bad>', 'SELECT nope()', ['good']),
		('lost', 'SELECT 1', ['<bad>']);
		SYSTEM WAIT QUERY RUNNER r; SYSTEM STOP QUERY RUNNER r;
		INSERT INTO r VALUES ('next', 'SELECT 1', []), ('last', 'SELECT 1', ['next'])`)
	draw := func(wantStatus int, args ...string) string {
		t.Helper()
		output, status := runCommand(t, db.client(program(t), append([]string{"graph"}, args...)...))
		if status != wantStatus {
			t.Fatalf("status %d, want %d:\n%.2000s", status, wantStatus, output)
		}
		return output
	}
	const counts = "5 jobs · 1 blocked · 1 ready · 1 OK · 1 FAILED · 1 CANCELED"
	svg := draw(0, "--runner", "r")
	wantContains(t, svg, "Jobs of "+db.name+".r", counts, ">&lt;bad&gt;<", "UNKNOWN_FUNCTION")
	wantEqual(t, "arrows, with the legend's", strings.Count(svg, `class="edge"`), "4")
	wantContains(t, draw(0, db.url(), "--runner", db.name+".r", "--timeline"), counts, ">waiting<", ">last<")

	file := filepath.Join(t.TempDir(), "jobs.dot")
	draw(0, "--max-nodes", "0", "-o", file)
	wantContains(t, string(must(os.ReadFile(file))(t)), "digraph", `"lost\nCANCELED`)

	mustExec(t, conn, "INSERT INTO r (name, query) SELECT 'part ' || toString(number), 'SELECT 1' FROM numbers(5000)")
	svg = draw(0, "--runner", "r")
	wantContains(t, svg, "5000 × part *")
	wantEqual(t, "nodes", strings.Count(svg, `class="node"`), "6")

	wantContains(t, draw(1, "--runner", "nope"), "there is no runner nope")
	wantContains(t, draw(2, "-o", "jobs.png"), "cannot write png")
	mustExec(t, conn, "DROP TABLE r")
}
