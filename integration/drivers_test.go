//go:build clients

package integration

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// Every driver makes the same journey at its default settings. It queues 11
// jobs that write 1 to 11 to sink, waits and reads their history. It loads 1,000
// rows into bulk and streams them back. It reads sample, which has a column of
// every type, and writes its own values back to copied, 8 times. Last, it
// meets an error.
const journeyReport = "history OK 11\nstreamed 500500\nerror 42P01\n"

const historyOfDatabase = "SELECT status, count(*) FROM system.query_runner_log WHERE database = $1 GROUP BY 1"

func driverFile(t *testing.T, name string) string {
	return must(filepath.Abs(filepath.Join("testdata", "drivers", name)))(t)
}

// newJourney returns a database with the journey's tables.
func newJourney(t *testing.T) database {
	db := newDatabase(t)
	var columns, values []string
	for line := range strings.Lines(string(must(os.ReadFile(driverFile(t, "sample.tsv")))(t))) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		columns, values = append(columns, fields[0]+" "+fields[1]), append(values, fields[2])
	}
	for _, statement := range []string{
		"CREATE TABLE %s.sink (x Int32) ENGINE = Memory",
		"CREATE TABLE %s.bulk (id Int32, note String) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE %s.sample (" + strings.Join(columns, ", ") + ") ENGINE = Memory",
		"CREATE TABLE %s.copied (" + strings.Join(columns, ", ") + ") ENGINE = Memory",
		"INSERT INTO %s.sample VALUES (" + strings.Join(values, ", ") + ")",
	} {
		shared(t).home.Query(t, strings.Replace(statement, "%s", db.name, 1))
	}
	mustExec(t, db.connect(t), "CREATE TABLE r (query String, database String) ENGINE = QueryRunner")
	return db
}

// checkJourney asks ClickHouse itself what a driver left behind.
func checkJourney(t *testing.T, db database, report string) {
	t.Helper()
	if report != journeyReport {
		t.Errorf("the driver reported:\n%s\nwant:\n%s", report, journeyReport)
	}
	home := shared(t).home
	for query, want := range map[string]string{
		"SELECT count(), sum(x) FROM %s.sink":                                       "11\t66",
		"SELECT count(), countIf(note = concat('note ', id)), sum(id) FROM %s.bulk": "1000\t1000\t500500",
		"SELECT * FROM %s.copied": strings.TrimSpace(
			strings.Repeat(home.Query(t, "SELECT * FROM "+db.name+".sample")+"\n", 8)),
	} {
		if got := home.Query(t, fmt.Sprintf(query, db.name)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", query, got, want)
		}
	}
}

// standardOutput runs a client in a directory of its own, unless it has one.
func standardOutput(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	if cmd.Dir == "" {
		cmd.Dir = t.TempDir()
	}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &complaints)
	}
	return string(output)
}

func TestDriverPrograms(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3" // the one that has Debian's packages
	for name, args := range map[string][]string{
		"psql":     {"psql", "-XAt", "-F", " ", "-v", "ON_ERROR_STOP=1", "-f", driverFile(t, "script.psql")},
		"psycopg2": {python, driverFile(t, "psycopg_any.py"), "psycopg2"},
		"psycopg3": {python, driverFile(t, "psycopg_any.py"), "psycopg"},
		"asyncpg":  {python, driverFile(t, "with_asyncpg.py")},
		"pgjdbc": {
			"java", "-ea", "-Duser.timezone=America/Sao_Paulo", "-cp",
			"/usr/share/java/postgresql.jar", driverFile(t, "WithJdbc.java"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newJourney(t)
			checkJourney(t, db, standardOutput(t, db.client(args[0], args[1:]...)))
		})
	}
}

func TestDriverNodePostgres(t *testing.T) {
	t.Parallel()
	db, dir := newJourney(t), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(driverFile(t, ""))); err != nil {
		t.Fatal(err)
	}
	install, run := exec.Command("npm", "install", "--no-audit",
		"--no-fund", "--ignore-scripts"), db.client("node", "with-pg.mjs")
	install.Dir, run.Dir = dir, dir
	standardOutput(t, install)
	checkJourney(t, db, standardOutput(t, run))
}

func placeholders(count int) string {
	places := make([]string, count)
	for i := range places {
		places[i] = "$" + strconv.Itoa(i+1)
	}
	return strings.Join(places, ", ")
}

func sinkJob(value int) string { return fmt.Sprintf("INSERT INTO sink VALUES (%d)", value) }

func TestDriverPgx(t *testing.T) {
	t.Parallel()
	db, ctx := newJourney(t), t.Context()
	conn := db.connect(t)
	var batch pgx.Batch
	for i := 1; i <= 10; i++ {
		batch.Queue("INSERT INTO r (query, database) VALUES ($1, $2)", sinkJob(i), db.name)
	}
	if err := errors.Join(conn.Ping(ctx), conn.SendBatch(ctx, &batch).Close()); err != nil {
		t.Fatal(err)
	}
	must(conn.CopyFrom(ctx, pgx.Identifier{"r"}, []string{"query", "database"},
		pgx.CopyFromRows([][]any{{sinkJob(11), db.name}})))(t)
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER r STRICT")
	history := must(
		pgx.CollectExactlyOneRow(must(conn.Query(ctx, historyOfDatabase, db.name))(t), pgx.RowToStructByPos[struct {
			Status string
			Count  int64
		}]))(t)

	must(conn.CopyFrom(ctx, pgx.Identifier{"bulk"}, []string{"id", "note"},
		pgx.CopyFromSlice(1000, func(i int) ([]any, error) {
			return []any{i + 1, fmt.Sprint("note ", i+1)}, nil
		})))(t)
	var id, sum int
	must(pgx.ForEachRow(must(conn.Query(ctx, "SELECT id FROM bulk WHERE id > $1", 0))(t), []any{&id}, func() error {
		sum += id
		return nil
	}))(t)

	for range 8 {
		values := must(
			pgx.CollectExactlyOneRow(must(conn.Query(ctx, "SELECT * FROM sample"))(t), pgx.CollectableRow.Values))(t)
		mustExec(t, conn, "INSERT INTO copied VALUES ("+placeholders(len(values))+")", values...)
	}
	failure, _ := errors.AsType[*pgconn.PgError](conn.QueryRow(ctx, "SELECT * FROM absent").Scan())
	checkJourney(t, db,
		fmt.Sprintf("history %s %d\nstreamed %d\nerror %s\n", history.Status, history.Count, sum, failure.Code))
}

func TestDriverLibPq(t *testing.T) {
	t.Parallel()
	db := newJourney(t)
	pool := must(sql.Open("postgres", db.url()+"?sslmode=disable"))(t)
	defer pool.Close()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	copyIn := func(target string, rows int, row func(int) []any) {
		tx := must(pool.Begin())(t)
		statement := must(tx.Prepare("COPY " + target + " FROM STDIN"))(t)
		for i := 1; i <= rows; i++ {
			must(statement.Exec(row(i)...))(t)
		}
		must(statement.Exec())(t)
		check(errors.Join(statement.Close(), tx.Commit()))
	}
	check(pool.Ping())
	for i := 1; i <= 10; i++ {
		must(pool.Exec("INSERT INTO r (query, database) VALUES ($1, $2)", sinkJob(i), db.name))(t)
	}
	copyIn("r (query, database)", 1, func(int) []any { return []any{sinkJob(11), db.name} })
	must(pool.Exec("SYSTEM WAIT QUERY RUNNER r STRICT"))(t)
	var status string
	var count, sum int64
	check(pool.QueryRow(historyOfDatabase, db.name).Scan(&status, &count))

	copyIn("bulk", 1000, func(i int) []any { return []any{i, fmt.Sprint("note ", i)} })
	check(pool.QueryRow("SELECT sum(id) FROM bulk WHERE id > $1", 0).Scan(&sum))

	for range 8 {
		rows := must(pool.Query("SELECT * FROM sample WHERE $1", true))(t)
		values := make([]any, len(must(rows.Columns())(t)))
		targets := make([]any, len(values))
		for i := range values {
			targets[i] = &values[i]
		}
		rows.Next()
		check(errors.Join(rows.Scan(targets...), rows.Close()))
		must(pool.Exec("INSERT INTO copied VALUES ("+placeholders(len(values))+")", values...))(t)
	}
	failure, _ := errors.AsType[*pq.Error](pool.QueryRow("SELECT * FROM absent").Scan())
	checkJourney(t, db, fmt.Sprintf("history %s %d\nstreamed %d\nerror %s\n", status, count, sum, failure.Code))
}

// pgbench has no COPY and keeps no values, so it makes a journey of its own.
func TestDriverPgbench(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "script.sql")
	err := os.WriteFile(script, []byte(`\set id random(1, 1000)
INSERT INTO r (query, database) VALUES ('INSERT INTO sink VALUES (' || :client_id || ')', currentDatabase());
SYSTEM WAIT QUERY RUNNER r STRICT;
SELECT count(*) AS done FROM system.query_runner_log WHERE database = current_database() AND status = 'OK' \gset
\set proof 1 / :done
INSERT INTO bulk VALUES (:id, 'note');
SELECT * FROM sample WHERE i32 < :id;
`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	db := newJourney(t)
	for _, mode := range []string{"simple", "extended", "prepared"} {
		output := standardOutput(t,
			db.client(testpg.Program("pgbench"), "-n", "-M", mode, "-c", "2", "-t", "3", "-f", script))
		wantContains(t, output, "actually processed: 6/6")
	}
	wantText(t, db.connect(t), "SELECT count(), sum(x), (SELECT count() FROM bulk) FROM sink", "18|9|18")
}
