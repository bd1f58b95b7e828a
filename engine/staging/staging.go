// Package staging makes an INSERT all or nothing. The INSERT fills a table of
// its own beside the target, whose partitions are then handed to the target.
//
// Until Commit, the target is untouched. Commit reads what is left to do from
// the server, so it can be repeated after any failure.
package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/ch/chwrite"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// Prefix starts the name of every staging table.
const Prefix = "_clickrunner_"

// partitionsPerAlter keeps an ALTER well under max_query_size.
const partitionsPerAlter = 250

// stagingSettings give each part a UUID, by which it is recognized in the target.
// Parts are not merged, which would change it, and so their number must not slow the INSERT.
const stagingSettings = "assign_part_uuids = 1, max_bytes_to_merge_at_max_space_in_pool = 0, " +
	"parts_to_delay_insert = 1000000, parts_to_throw_insert = 1000000"

// Table is the staging table of one attempt at a job. Its methods take a
// connection with the job's account and database.
type Table struct {
	insert  string
	queryID string
	mode    runnerdef.Atomic
	target  scan.Reference
	name    string
	// replicated is known after Create or Resume.
	replicated bool
}

// Check refuses a query that cannot be staged, as far as its text tells.
func Check(q chconn.Query) error {
	_, found := chwrite.Target(q.Text)
	switch {
	case sqlkind.Verb(q.Text, sqllex.ClickHouse) != "INSERT" || chwrite.IsCompound(q.Text):
		return cannot("the job is not a single INSERT")
	case !found:
		return cannot("the job inserts into a table function")
	case chwrite.States(q, "wait_for_async_insert"):
		return cannot("the job sets wait_for_async_insert")
	}
	return nil
}

// For returns the staging table of the attempt with that query id at an INSERT that has passed Check.
func For(insert, queryID string, mode runnerdef.Atomic) *Table {
	target, _ := chwrite.Target(insert)
	name := Prefix + strings.ReplaceAll(queryID, "-", "_")
	return &Table{insert: insert, queryID: queryID, mode: mode, target: target, name: name}
}

func cannot(reason string) error {
	return cherr.Errorf(cherr.NotImplemented, "Nothing was written, since an atomic runner cannot stage the job: %s. "+
		"Use a runner without `atomic`, and give the job a `cleanup` that undoes a partial run", reason)
}

// SQL is the staging table's name in a statement.
func (t *Table) SQL() string {
	if t.target.Database == "" {
		return sqllex.QuoteName(t.name)
	}
	return sqllex.QuoteName(t.target.Database) + "." + sqllex.QuoteName(t.name)
}

// Target names the job's table, given the job's database.
func (t *Table) Target(database string) string {
	return cmp.Or(t.target.Database, database, "default") + "." + t.target.Table
}

// Insert is the job's INSERT, into the staging table.
func (t *Table) Insert() string {
	return t.insert[:t.target.Start] + t.SQL() + t.insert[t.target.End():]
}

// StepID is the query_id of every statement that changes a table, but for the
// INSERT. The server runs one query of an id at a time, so a step whose answer
// was lost never overlaps its repeat.
func (t *Table) StepID() string { return t.queryID + "-staging" }

func (t *Table) exec(ctx context.Context, conn *chconn.Conn, text string, settings ...chconn.Setting) error {
	settings = append(settings, chconn.Setting{Name: "replace_running_query", Value: "0", Optional: true},
		// Staged parts are not merged, and under `compatibility` this limit is 0.
		chconn.Setting{Name: "max_parts_to_move", Value: "1000000", Optional: true})
	_, err := conn.Exec(ctx, chconn.Query{
		ID: t.StepID(), Text: text, IsLookup: true, Settings: chwrite.AppendWaits(settings, conn, text),
	})
	return err
}

// Create makes the staging table, if the target is one that staging serves rightly.
func (t *Table) Create(ctx context.Context, conn *chconn.Conn) error {
	rows, err := chwrite.Ask(ctx, conn, `SELECT engine, engine_full, arrayStringConcat(dependencies_table, ', ')
		FROM system.tables WHERE database = %s AND name = %s`, t.database(), sqllex.QuoteString(t.target.Table))
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return cherr.Errorf(cherr.UnknownTable, "Table %s does not exist", t.target.Text)
	}
	engine, definition, views := rows[0][0], rows[0][1], rows[0][2]
	if !strings.HasSuffix(engine, "MergeTree") || strings.HasPrefix(engine, "Shared") {
		return cannot(fmt.Sprintf("%s is a %s table", t.target.Text, engine))
	}
	// As with a plain INSERT, a view that is made later does not count.
	if views != "" {
		return cannot(fmt.Sprintf("%s feeds materialized views (%s), which would miss the rows", t.target.Text, views))
	}
	t.replicated = strings.HasPrefix(engine, "Replicated")
	return t.exec(ctx, conn, fmt.Sprintf("CREATE TABLE %s AS %s ENGINE = %s",
		t.SQL(), t.target.Text, stagingEngine(definition)))
}

func (t *Table) database() string { return chwrite.DatabaseOf(t.target) }

// stagingEngine is the target's engine clause, without replication.
func stagingEngine(definition string) string {
	tokens, _ := sqllex.Tokens(definition, sqllex.ClickHouse) // the server wrote it
	var edits scan.Edits
	if engine, replicated := strings.CutPrefix(tokens.At(0).Text, "Replicated"); replicated {
		edits.Replace(0, tokens[0].End(), engine)
		// The first two arguments are the path in Keeper and the replica's name.
		if tokens.At(1).Is("(") && tokens.At(2).Kind == sqllex.String && tokens.At(5).IsAny(",", ")") {
			end := tokens[5].Start
			if tokens[5].Is(",") {
				end = tokens[5].End()
			}
			edits.Replace(tokens[2].Start, end, "")
		}
	}
	separator := " SETTINGS "
	for _, token := range scan.Outer(tokens) {
		if token.Is("SETTINGS") {
			separator = ", "
		}
	}
	return edits.Apply(definition) + separator + stagingSettings
}

// ErrGone says that the staging table, or its target, no longer exists.
var ErrGone = errors.New("the staging table or its target has been dropped")

// Partitions lists those that the staging table has yet to hand over.
func (t *Table) Partitions(ctx context.Context, conn *chconn.Conn) (partitions []string, _ error) {
	rows, err := chwrite.Ask(ctx, conn, `SELECT DISTINCT partition_id FROM system.parts
		WHERE database = %s AND table = %s AND active AND rows > 0`, t.database(), sqllex.QuoteString(t.name))
	if err == nil && len(rows) == 0 {
		err = t.checkExists(ctx, conn)
	}
	for _, row := range rows {
		partitions = append(partitions, row[0])
	}
	slices.Sort(partitions)
	return partitions, err
}

func (t *Table) checkExists(ctx context.Context, conn *chconn.Conn) error {
	rows, err := chwrite.Ask(ctx, conn, "SELECT engine FROM system.tables WHERE database = %s AND name IN (%s)",
		t.database(), sqllex.QuoteStrings([]string{t.name, t.target.Table}))
	if err == nil && len(rows) < 2 {
		return ErrGone
	}
	t.replicated = slices.ContainsFunc(rows, func(row []string) bool { return strings.HasPrefix(row[0], "Replicated") })
	return err
}

// Commit hands the partitions to the target.
func (t *Table) Commit(ctx context.Context, conn *chconn.Conn, partitions []string) error {
	altered, verb, other := t.SQL(), "MOVE", "TO TABLE "+t.target.Text
	switch {
	case t.mode == runnerdef.Replace:
		altered, verb, other = t.target.Text, "REPLACE", "FROM "+t.SQL()
	case t.replicated:
		// MOVE needs two tables of one kind. A replicated table skips a part that it has attached before.
		altered, verb, other = t.target.Text, "ATTACH", "FROM "+t.SQL()
	}
	for some := range slices.Chunk(partitions, partitionsPerAlter) {
		commands := make([]string, len(some))
		for i, partition := range some {
			commands[i] = verb + " PARTITION ID " + sqllex.QuoteString(partition) + " " + other
		}
		if err := t.exec(ctx, conn, "ALTER TABLE "+altered+" "+strings.Join(commands, ", ")); err != nil {
			return err
		}
	}
	return nil
}

// Resume finishes a Commit whose end was not seen.
func (t *Table) Resume(ctx context.Context, conn *chconn.Conn) error {
	if err := chwrite.CheckEnded(ctx, conn, t.StepID()); err != nil {
		return err
	}
	if err := t.checkExists(ctx, conn); err != nil {
		return err
	}
	if t.mode == runnerdef.Append {
		// A server that dies in a MOVE can wake with a part in both tables.
		doubled, err := t.landed(ctx, conn, "active")
		for i := 0; err == nil && i < len(doubled); i++ {
			err = t.exec(ctx, conn, "ALTER TABLE "+t.SQL()+" DROP PART "+sqllex.QuoteString(doubled[i][0]))
		}
		if err != nil {
			return err
		}
	}
	partitions, err := t.Partitions(ctx, conn)
	if err != nil {
		return err
	}
	return t.Commit(ctx, conn, partitions)
}

// Untouched reports whether a Commit that has just failed has left the target as it was.
func (t *Table) Untouched(ctx context.Context, conn *chconn.Conn, before []string, failure error) bool {
	if code := cherr.CodeOf(failure); t.replicated && code != cherr.AccessDenied && code != cherr.UnknownTable {
		return false // Keeper may have taken a change that this replica does not show yet
	}
	landed, err := t.landed(ctx, conn, "1")
	if err != nil || len(landed) > 0 {
		return false
	}
	after, err := t.Partitions(ctx, conn)
	return err == nil && slices.Equal(before, after)
}

// landed names the staged parts that meet a condition and that the target has, or had until a recent merge.
func (t *Table) landed(ctx context.Context, conn *chconn.Conn, condition string) ([][]string, error) {
	return chwrite.Ask(ctx, conn, `SELECT name FROM system.parts
		WHERE database = %[1]s AND table = %[2]s AND %[4]s AND rows > 0
		AND uuid IN (SELECT uuid FROM system.parts WHERE database = %[1]s AND table = %[3]s AND notEmpty(uuid))`,
		t.database(), sqllex.QuoteString(t.name), sqllex.QuoteString(t.target.Table), condition)
}

// Drop removes the staging table, if it exists. The server deletes its files at
// once if it has rows of its own, and otherwise in its own time, which is quicker.
func (t *Table) Drop(ctx context.Context, conn *chconn.Conn, committed bool) error {
	drop := "DROP TABLE IF EXISTS " + t.SQL()
	if !committed {
		drop += " SYNC"
	}
	err := t.exec(ctx, conn, drop, chconn.Setting{Name: "max_table_size_to_drop", Value: "0", Optional: true})
	if cherr.CodeOf(err) == cherr.UnknownDatabase {
		return nil
	}
	return err
}
