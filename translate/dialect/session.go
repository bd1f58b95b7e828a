package dialect

import (
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// Besides run-time parameters, an Environment has these settings.
const (
	// VersionSetting is what version() returns.
	VersionSetting = "version()"
	// PIDSetting is what pg_backend_pid() returns.
	PIDSetting = "pg_backend_pid()"
	// TransactionSetting is what now() returns within a transaction block, and empty outside one.
	TransactionSetting = "now()"
	// ImplicitSetting is that also outside a block, for a batch or for the statements of one message.
	ImplicitSetting = "transaction_timestamp()"
)

func (c *compiler) transactionStart([]expr) expr {
	if c.isOnce() {
		return c.drawnTime(c.transactionTime())
	}
	if !c.defining {
		if start, _ := c.Environment.Setting(TransactionSetting); start != "" {
			return c.typed(literal{text: start, location: -1}, timestampTZType).bare()
		}
	}
	return c.statementStart()
}

// transactionTime is now() by our own clock.
func (c *compiler) transactionTime() time.Time {
	if start, _ := c.Environment.Setting(ImplicitSetting); start != "" {
		return must(time.Parse(time.RFC3339Nano, start))
	}
	return c.started
}

func (c *compiler) statementStart() expr {
	if c.isOnce() {
		return c.drawnTime(c.started)
	}
	c.seen.clock++
	return expr{sql: now, typ: timestampTZType}.knowing(shortcuts{room: columnRoom})
}

func (c *compiler) today() expr { return c.cast(c.invoke("now"), dateType) }

func (c *compiler) valueFunction(node *pg.SQLValueFunction) expr {
	switch node.Op {
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_DATE:
		return c.today()
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP:
		return c.invoke("now")
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP_N:
		return roundedMoment(c.invoke("now"), int(node.Typmod))
	case pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP:
		return c.cast(c.invoke("now"), timestampType)
	case pg.SQLValueFunctionOp_SVFOP_LOCALTIME:
		return c.cast(c.invoke("now"), timeType)
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_CATALOG, pg.SQLValueFunctionOp_SVFOP_CURRENT_SCHEMA:
		return c.invoke("current_database")
	case pg.SQLValueFunctionOp_SVFOP_USER:
		// PostgreSQL reserves the word, but it is also a column of ClickHouse's own tables.
		if found := c.findColumn(identifier{"user", "user"}); found != nil {
			return found.read()
		}
		fallthrough
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_USER,
		pg.SQLValueFunctionOp_SVFOP_CURRENT_ROLE, pg.SQLValueFunctionOp_SVFOP_SESSION_USER:
		// A view must not keep the name of whoever made it.
		return expr{sql: "currentUser()", typ: nameType}
	}
	panic(refuse("time with time zone, or a time with a precision,"))
}

func (c *compiler) setting(name string, typ sqlType, optional bool) expr {
	value, known := c.Environment.Setting(name)
	switch {
	case known:
		return c.typed(literal{text: value, location: -1}, typ)
	case optional:
		return null(typ)
	}
	panic(invalid(sqlstate.UndefinedObject, "unrecognized configuration parameter %q", name))
}

func (c *compiler) currentSetting(args []expr) expr {
	optional := len(args) == 2 && must(pgtypes.ParseBool(constantText(args[1], "a flag", "true")))
	return c.setting(constantText(args[0], "the name of a setting", "TimeZone"), textType, optional)
}

func sessionFunctions(t functionTable) {
	t.builder("current_database current_schema", func(c *compiler, _ []expr) expr {
		return c.cast(c.textLiteral(c.Session.Database), nameType)
	})
	t.builder("version", func(c *compiler, _ []expr) expr { return c.setting(VersionSetting, textType, false) })
	t.builder("pg_backend_pid", func(c *compiler, _ []expr) expr { return c.setting(PIDSetting, int4Type, false) })
	t.builder("current_setting", (*compiler).currentSetting)
	t.builder("pg_typeof", func(c *compiler, args []expr) expr { return c.textLiteral(args[0].typ.String()) })
}
