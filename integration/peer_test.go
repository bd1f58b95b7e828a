package integration

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/internal/typemap"
)

// contender is one session, on ClickHouse itself or on clickrunner. Its answers
// are rows as tryQuery gives them, or the name of a ClickHouse error code.
type contender struct {
	database string
	answer   func(sql string) string
}

func dialNode(t testing.TB, node *testnode.Node, database string) *chconn.Conn {
	t.Helper()
	conn := must(chconn.Dial(t.Context(), must(chconn.ParseDSN(node.DSN()))(t), database, chconn.Forwarded))(t)
	t.Cleanup(conn.Close)
	return conn
}

// contenders returns ClickHouse's own engine and clickrunner, on the shared
// nodes, each in a database of its own.
func contenders(t *testing.T) (peer, ours contender) {
	t.Helper()
	peer.database = newDatabase(t).name
	native := dialNode(t, shared(t).home, peer.database)
	peer.answer = func(sql string) string {
		if native.Ping(t.Context()) != nil {
			native = dialNode(t, shared(t).home, peer.database)
		}
		rows, err := nativeRows(t, native, sql)
		if code := cherr.CodeOf(err); code != 0 {
			return codeName(code)
		}
		return must(rows, err)(t)
	}
	db := newDatabase(t)
	conn := db.connect(t)
	mustExec(t, conn, "SET standard_conforming_strings = off")
	return peer, contender{database: db.name, answer: func(sql string) string { return proxiedAnswer(t, conn, sql) }}
}

func codeName(code cherr.Code) string { return fmt.Sprintf("error %d", code) }

func nativeRows(t testing.TB, conn *chconn.Conn, sql string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	stream, err := conn.Query(ctx, chconn.Query{Text: sql})
	if err != nil {
		return "", err
	}
	var lines []string
	encoder := typemap.NewEncoder(time.UTC)
	err = stream.Each(ctx, func(block *chblock.Block) error {
		for row := range block.Rows() {
			var values []string
			for _, column := range block.Columns {
				value := must(encoder.Value(column, row))(t)
				if value.Null {
					value.Text = "NULL"
				}
				values = append(values, value.Text)
			}
			lines = append(lines, strings.Join(values, "|"))
		}
		return nil
	})
	return strings.Join(lines, "\n"), err
}

var clickHouseCode = regexp.MustCompile(`ClickHouse code (\d+)`)

func proxiedAnswer(t testing.TB, conn *pgx.Conn, sql string) string {
	rows, err := tryQuery(t, conn, sql)
	failure, failed := errors.AsType[*pgconn.PgError](err)
	if !failed {
		return must(rows, err)(t)
	}
	if match := clickHouseCode.FindStringSubmatch(failure.Detail); match != nil {
		return codeName(cherr.Code(must(strconv.Atoi(match[1]))(t)))
	}
	if failure.Code == string(sqlstate.SyntaxError) {
		return codeName(cherr.SyntaxError)
	}
	return "state " + failure.Code
}

// play runs statements, one a line, and returns the answers that are not empty.
// In them @ stands for a table's name, and <db> for the contender's database.
func (c contender) play(table, script string) string {
	var answers []string
	for statement := range strings.Lines(script) {
		statement = strings.NewReplacer("@", table, "<db>", c.database).Replace(strings.TrimSpace(statement))
		if statement == "" {
			continue
		}
		if answer := c.answer(statement); answer != "" {
			answers = append(answers, strings.NewReplacer(c.database, "<db>", table, "@").Replace(answer))
		}
	}
	return strings.Join(answers, "\n")
}
