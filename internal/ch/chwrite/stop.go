package chwrite

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// ErrRunning says that a statement, or its mutation, is still at work.
var ErrRunning = errors.New("it is still running on its server")

// Probe is the text of the query that takes another's id, in case it shows in the query log.
const Probe = "SELECT 'is this query_id free?'"

// CheckEnded returns ErrRunning while the server runs a query with that id. It
// sends another with the same id, which the server refuses, and so needs no grant.
func CheckEnded(ctx context.Context, conn *chconn.Conn, queryID string) error {
	return takeID(ctx, conn, queryID, "0")
}

// Stop is CheckEnded after telling the query to stop, which only its own user can.
func Stop(ctx context.Context, conn *chconn.Conn, queryID string) error {
	return takeID(ctx, conn, queryID, "1")
}

func takeID(ctx context.Context, conn *chconn.Conn, queryID, replace string) error {
	_, err := conn.Exec(ctx, chconn.Query{ID: queryID, Text: Probe, IsLookup: true, Settings: append([]chconn.Setting{
		{Name: "replace_running_query", Value: replace, Optional: true},
		{Name: "replace_running_query_max_wait_ms", Value: "500", Optional: true},
	}, chconn.Unlogged()...)})
	if cherr.CodeOf(err) == cherr.QueryIsAlreadyRunning {
		return ErrRunning
	}
	return err
}

// MayMutate reports whether a statement can start a mutation, which outlives it.
func MayMutate(text string) bool {
	verb := verbOf(text)
	return verb == "ALTER" || verb == "DELETE" || verb == "UPDATE"
}

// Sent is a statement that went to a server.
type Sent struct {
	QueryID, Text string
	At            time.Time
	// Node is the one that it reached behind a balancer, if that is known.
	Node chconn.NodeID
}

// Quiesce returns nil once neither a statement nor its mutation is at work. It
// stops the statement, and a mutation that keeps failing.
func Quiesce(ctx context.Context, conn *chconn.Conn, sent Sent) error {
	if err := Stop(ctx, conn, sent.QueryID); err != nil || !MayMutate(sent.Text) {
		return err
	}
	found, _, err := findMutation(ctx, conn, sent.Text, sent.At)
	switch {
	case found == nil:
		return err
	case found.failure != "" && found.changesOnlyRows:
		_, err = found.kill(ctx, conn)
		return err
	}
	return errors.Join(ErrRunning, found.failed())
}

// Abort stops the mutation of a statement that was cancelled, or that failed with
// cause. It returns a sentence on what may have changed, or "" if there is nothing to add.
func Abort(ctx context.Context, pool *chconn.Pool, database string, sent Sent, cause error) string {
	if !MayMutate(sent.Text) || !MayOutlive(cause) {
		return ""
	}
	if has(tokensOf(sent.Text), "ON", "CLUSTER") {
		return "It goes on in the background: see system.distributed_ddl_queue and system.mutations."
	}
	conn, err := pool.GetOn(ctx, database, chconn.Internal, sent.Node)
	if err != nil {
		return unreached(err)
	}
	defer conn.Release()
	// A mutation that only waits for a replica is left to finish, or the replicas would differ.
	onlyIfFailing := cherr.CodeOf(cause) == cherr.Unfinished
	for {
		// The statement may be yet to make its mutation, so it must have ended before the last look.
		running := Stop(ctx, conn, sent.QueryID)
		found, others, err := findMutation(ctx, conn, sent.Text, sent.At)
		switch {
		case err != nil:
			return unreached(err)
		case (found == nil || others) && errors.Is(running, ErrRunning):
			continue
		case others:
			return "It may have changed rows, and may still be running: see system.mutations."
		case found == nil:
			return "It has no mutation that is still running, but may have changed some or all of its rows."
		case !found.changesOnlyRows, onlyIfFailing && found.failure == "":
			return fmt.Sprintf("Its mutation %s goes on in the background: see system.mutations.", found.id)
		}
		killed, err := found.kill(ctx, conn)
		if err != nil {
			return unreached(err)
		}
		if killed {
			return fmt.Sprintf("Its mutation %s was killed. Parts that it had finished keep their changes.", found.id)
		}
	}
}

// MayOutlive reports whether a statement that ended with cause may have left its mutation running.
func MayOutlive(cause error) bool {
	switch cherr.CodeOf(cause) {
	case 0, cherr.QueryWasCancelled, cherr.TimeoutExceeded, cherr.Unfinished, cherr.KeeperException:
		return true
	}
	return false
}

func unreached(err error) string {
	return fmt.Sprintf("Its mutation could not be killed, and may still be applied: see system.mutations (%v).", err)
}

// mutation is one that has not finished.
type mutation struct {
	// where finds it in system.mutations.
	id, where string
	failure   string
	// changesOnlyRows is false for part of a change to the table's columns, which must not be left half done.
	changesOnlyRows bool
}

func (m *mutation) failed() error {
	if m.failure == "" {
		return nil
	}
	return cherr.Errorf(cherr.Unfinished, "Exception happened during execution of mutation %s: %s", m.id, m.failure)
}

// kill reports false if the mutation had gone meanwhile.
func (m *mutation) kill(ctx context.Context, conn *chconn.Conn) (bool, error) {
	rows, err := conn.Strings(ctx, chconn.Lookup("KILL MUTATION WHERE "+m.where))
	return len(rows) > 0 && rows[0][0] != "finished", err
}

// findMutation looks for a statement's unfinished mutation. The server does not
// note a mutation's query, so it is the first since then with the statement's
// command. others says that the table has unfinished ones that do not match.
func findMutation(
	ctx context.Context, conn *chconn.Conn, text string, sent time.Time,
) (found *mutation, others bool, err error) {
	target, ok := Target(text)
	if !ok {
		return nil, false, nil
	}
	table := fmt.Sprintf("database = %s AND table = %s", DatabaseOf(target), sqllex.QuoteString(target.Table))
	rows, err := Ask(ctx, conn, `SELECT mutation_id, command, latest_fail_reason, database FROM system.mutations
		WHERE %s AND NOT is_done AND create_time >= now() - %d ORDER BY create_time, length(mutation_id), mutation_id`,
		table, int64(time.Since(sent).Seconds())+1)
	if len(rows) == 0 {
		return nil, false, err
	}
	// A command is kept as the server formats it. One that cannot do so is asked as it is.
	if formatted, _ := Ask(ctx, conn, "SELECT formatQuery(%s)", sqllex.QuoteString(text)); len(formatted) > 0 {
		text = formatted[0][0]
	}
	statement := gist(text)
	match := slices.IndexFunc(rows, func(row []string) bool { return hasCommand(statement, gist(row[1])) })
	if match < 0 {
		match = onlyMatchWithValues(statement, rows)
	}
	if match < 0 {
		canFormat, err := conn.Has(ctx, capability.FormatQuery)
		if canFormat || err != nil {
			return nil, true, err
		}
		// The statement's may be among them in another spelling, so they are waited for, and none is killed.
		return &mutation{id: rows[0][0], failure: rows[0][2]}, true, nil
	}
	id, failure, database := rows[match][0], rows[match][2], rows[match][3]
	return &mutation{
		id: id, failure: failure,
		where: fmt.Sprintf("database = %s AND table = %s AND mutation_id = %s",
			sqllex.QuoteString(database), sqllex.QuoteString(target.Table), sqllex.QuoteString(id)),
		changesOnlyRows: !slices.ContainsFunc(rows, func(row []string) bool {
			return row[0] == id && !slices.Contains(rowCommands, verbOf(row[1]))
		}),
	}, false, nil
}

var rowCommands = []string{"UPDATE", "DELETE", "MATERIALIZE", "APPLY", "CLEAR", "REWRITE"}

// gist is a text's tokens, each followed by a space, without the brackets and
// the qualifiers that a server adds when it stores a command.
func gist(text string) string {
	var words strings.Builder
	tokens := tokensOf(text)
	for i, token := range tokens {
		if !token.IsAny("(", ")", ".", ";") && (!token.IsName() || !tokens.At(i+1).Is(".")) {
			words.WriteString(token.Text + " ")
		}
	}
	return words.String()
}

var placeholder = regexp.MustCompile(`\{ [^{}]* \} `)

// onlyMatchWithValues finds the command of a statement with parameters, which has their
// values in their places. If several have that shape, it is none of them, and -1.
func onlyMatchWithValues(statement string, rows [][]string) int {
	statement, _, _ = strings.Cut(statement, " SETTINGS ")
	start := strings.Index(statement, " UPDATE ")
	if start < 0 {
		start = strings.Index(statement, " WHERE ")
	}
	pieces := placeholder.Split(strings.TrimSpace(statement[start+1:])+" ", -1)
	for i, piece := range pieces {
		pieces[i] = regexp.QuoteMeta(piece)
	}
	shape, err := regexp.Compile("^(UPDATE _row_exists = 0 |DELETE )?" + strings.Join(pieces, ".+") + "$")
	fits := func(row []string) bool { return shape.MatchString(gist(row[1])) }
	if err != nil {
		return -1
	}
	match := slices.IndexFunc(rows, fits)
	if match >= 0 && slices.ContainsFunc(rows[match+1:], fits) {
		return -1
	}
	return match
}

// hasCommand takes the gists of a statement and of a mutation's command.
func hasCommand(statement, command string) bool {
	if strings.HasPrefix(statement, "DELETE ") { // a lightweight one, which is stored as an UPDATE
		command = strings.TrimPrefix(strings.TrimPrefix(command, "UPDATE _row_exists = 0 "), "DELETE ")
	}
	return strings.HasSuffix(statement, " "+command) ||
		containsAny(statement, " "+command+", ", " "+command+"SETTINGS ", " "+command+"FORMAT ")
}
