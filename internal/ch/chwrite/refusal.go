package chwrite

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/scan"
)

// Refused reports whether err proves that the server turned a statement down
// before it began. No code does so alone: nearly each can also come from a
// shard, a view or a later step, after something was written.
//
// It may ask the server on conn, which may be nil.
func Refused(ctx context.Context, conn *chconn.Conn, q chconn.Query, err error) bool {
	exception, answered := errors.AsType[*cherr.Exception](err)
	if !answered || cameFromWithin(exception.Message) {
		return false
	}
	if keptOut(exception) {
		return true
	}
	tokens := tokensOf(q.Text)
	if len(tokens) == 0 || has(tokens, "PARALLEL", "WITH") {
		return false
	}
	if verbOf(q.Text) != "INSERT" {
		return failsInPlanning(exception.Code) && refusedWhole(tokens, exception.Code)
	}
	// In the background, a Distributed table writes to its shards in turn, and does not mark a local one's error.
	if States(q, foregroundInsert...) || conn != nil && !conn.Allows(foregroundName(conn)) {
		return false
	}
	switch exception.Code {
	case cherr.TooManyParts:
		return conn != nil && targetWasFull(ctx, conn, q, exception.Message)
	case cherr.TableIsReadOnly:
		// Any other wording comes from committing a part, which need not be the first.
		return strings.Contains(exception.Message, "table metadata was not found")
	}
	return failsInPlanning(exception.Code)
}

// cameFromWithin looks for the words that a server adds to an error that leaves a
// running pipeline, a view, a mutation or another server.
func cameFromWithin(message string) bool {
	return containsAny(strings.ToLower(message), "while executing", "while pushing to view", "received from",
		"insertion status", "there was an error on", "execution of mutation")
}

// keptOut reports an error of parsing a statement or admitting it, which comes before any of it runs.
func keptOut(exception *cherr.Exception) bool {
	switch exception.Code {
	case cherr.Readonly, cherr.QueryIsAlreadyRunning, cherr.ServerOverloaded:
		return true
	case cherr.SyntaxError:
		return containsAny(exception.Message, "Syntax error", "Empty query")
	case cherr.TooManySimultaneousQueries:
		return !strings.Contains(exception.Message, "for table") // which a read raises
	}
	return false
}

// failsInPlanning lists the errors of finding a statement's names and checking its rights.
func failsInPlanning(code cherr.Code) bool {
	switch code {
	case cherr.UnknownTable, cherr.UnknownDatabase, cherr.UnknownIdentifier, cherr.UnknownFunction, cherr.UnknownType,
		cherr.UnknownStorage, cherr.UnknownSetting, cherr.ClusterDoesntExist, cherr.NoSuchColumnInTable,
		cherr.NotFoundColumnInBlock, cherr.NumberOfColumnsDoesntMatch, cherr.DuplicateColumn,
		cherr.TableAlreadyExists, cherr.DatabaseAlreadyExists, cherr.TableTooLargeToDrop,
		cherr.AccessDenied, cherr.QueryIsProhibited, cherr.SettingConstraintViolation, cherr.TooManySimultaneousQueries:
		return true
	}
	return false
}

// refusedWhole reports whether a statement other than INSERT does all its planning
// before its first change. One with several steps plans each in turn.
func refusedWhole(tokens sqllex.List, code cherr.Code) bool {
	switch verb := tokens[0]; {
	case has(tokens, "ON", "CLUSTER"):
		return false
	case verb.Is("CREATE"):
		return createsInOneStep(tokens, code)
	case verb.Is("ALTER") && hasSeveralSteps(tokens):
		// Its rights are checked together, and its own table is found first.
		namesNoOther := !slices.ContainsFunc(tokens, func(t sqllex.Token) bool { return t.IsAny("FROM", "TO", "IN") })
		return code == cherr.AccessDenied ||
			namesNoOther && (code == cherr.UnknownTable || code == cherr.UnknownDatabase)
	case verb.IsAny("DROP", "DETACH", "TRUNCATE") && tokens.At(1).IsAny("DATABASE", "ALL", "TABLES"):
		return code == cherr.UnknownDatabase
	case verb.IsAny("ALTER", "DELETE", "UPDATE", "DROP", "DETACH", "ATTACH", "TRUNCATE", "RENAME", "EXCHANGE"),
		verb.Is("OPTIMIZE"):
		return !hasSeveralSteps(tokens)
	}
	return code == cherr.AccessDenied && tokens[0].IsAny("SYSTEM", "GRANT", "REVOKE")
}

// hasSeveralSteps looks for a comma that parts commands or tables, and not assignments.
func hasSeveralSteps(tokens sqllex.List) bool {
	for i, token := range scan.Outer(tokens) {
		if token.Is(",") && !tokens.At(i+2).Is("=") {
			return true
		}
	}
	return false
}

// createsInOneStep allows for a table that is made first, and then filled.
func createsInOneStep(tokens sqllex.List, code cherr.Code) bool {
	if code == cherr.TableAlreadyExists {
		return true
	}
	hasQuery := slices.ContainsFunc(tokens, func(t sqllex.Token) bool { return t.Is("SELECT") })
	if has(tokens, "POPULATE") || has(tokens, "CLONE") {
		return false
	}
	if !hasQuery || has(tokens, "VIEW") {
		return true
	}
	// Without a list of columns, the query has to be planned to find them.
	first := slices.IndexFunc(tokens, func(t sqllex.Token) bool { return t.IsAny("(", "ENGINE", "ORDER", "AS") })
	return !tokens.At(first).Is("(") &&
		slices.Contains([]cherr.Code{cherr.UnknownTable, cherr.UnknownDatabase, cherr.UnknownIdentifier}, code)
}

// targetWasFull reports whether "Too many parts" came from the INSERT's own table.
// A table checks that only as a writer starts, so with one writer nothing was stored.
func targetWasFull(ctx context.Context, conn *chconn.Conn, q chconn.Query, message string) bool {
	target, found := Target(q.Text)
	if !found || States(chconn.Query{Text: q.Text}, "max_insert_threads") {
		return false
	}
	rows, err := conn.Strings(ctx, chconn.Query{
		Text:     "SELECT " + DatabaseOf(target) + ", toString(getSetting('max_insert_threads'))",
		Settings: slices.Concat(q.Settings, chconn.Unlogged()), IsLookup: true,
	})
	if err != nil || len(rows) == 0 {
		return false
	}
	database, writers := rows[0][0], rows[0][1]
	isSelect := sqlkind.InspectInsert(q.Text, sqllex.ClickHouse).Source == sqlkind.FromQuery
	unquoted := strings.ReplaceAll(message, "`", "")
	return (!isSelect || writers == "0" || writers == "1") && strings.Contains(message, "Too many parts (") &&
		containsAny(unquoted, "in table '"+database+"."+target.Table+" (", "in table '"+database+"."+target.Table+"'")
}
