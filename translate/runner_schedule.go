package translate

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// CreateSchedule is CREATE SCHEDULE.
type CreateSchedule struct {
	node
	Name                   TableName
	OrReplace, IfNotExists bool
	Timing                 runnerdef.Timing
	CatchUp                bool
	// Insert is the text after AS.
	Insert string
}

// ControlSchedule is DROP SCHEDULE, or SYSTEM STOP, START or RUN SCHEDULE.
type ControlSchedule struct {
	node
	Action   Action
	Name     TableName
	IfExists bool
}

// createSchedule begins after the word SCHEDULE.
func (p *parser) createSchedule(orReplace bool) (Statement, error) {
	create := &CreateSchedule{OrReplace: orReplace, IfNotExists: p.Accept("IF", "NOT", "EXISTS")}
	create.Name = p.tableName()
	create.Timing = p.timing()
	create.CatchUp = p.Accept("CATCH", "UP")
	p.expect("AS")
	if !p.Token.IsAny("INSERT", "WITH") {
		p.unexpected()
	}
	create.Insert = p.rest()
	if untypedTick.MatchString(create.Insert) {
		p.fail(sqlstate.Errorf(sqlstate.SyntaxError, "{scheduled_time} needs a type").
			WithHint("Write {scheduled_time:DateTime} or {scheduled_time:Date}."))
	}
	if create.OrReplace && create.IfNotExists {
		p.fail(sqlstate.Errorf(sqlstate.SyntaxError, "OR REPLACE and IF NOT EXISTS cannot be used together"))
	}
	return create, p.err
}

func (p *parser) timing() runnerdef.Timing {
	if p.Accept("CRON") {
		timing := runnerdef.Timing{Cron: p.stringLiteral(), Zone: "UTC"}
		if p.Accept("TIME", "ZONE") {
			timing.Zone = p.stringLiteral()
		}
		return timing
	}
	p.expect("EVERY")
	count, err := strconv.ParseInt(p.Token.Text, 10, 64)
	if err != nil {
		p.unexpected()
	}
	p.Take()
	unit := strings.ToUpper(p.name())
	return runnerdef.Timing{Every: count, Unit: cmp.Or(strings.TrimSuffix(unit, "S"), unit)}
}

// dropSchedule begins after the word SCHEDULE.
func (p *parser) dropSchedule() (Statement, error) {
	drop := &ControlSchedule{Action: Drop, IfExists: p.Accept("IF", "EXISTS")}
	drop.Name = p.tableName()
	p.expectEnd()
	return drop, p.err
}

var (
	tickPlaceholder = regexp.MustCompile(`\{\s*scheduled_time\s*:\s*([^{}]+?)\s*\}`)
	untypedTick     = regexp.MustCompile(`\{\s*scheduled_time\s*:?\s*\}`)
	dateType        = regexp.MustCompile(`(?i)\bDate(32)?\b`)
)

// tickAs returns an expression for a tick. A date is that of the tick's own zone, whatever the server's is.
func tickAs(kind string, tick time.Time, isPostgres bool) string {
	year, month, day := tick.Date()
	switch isDate := dateType.MatchString(kind); {
	case isDate && isPostgres:
		return fmt.Sprintf("make_date(%d, %d, %d)", year, month, day)
	case isDate:
		return fmt.Sprintf("CAST(makeDate32(%d, %d, %d) AS %s)", year, month, day, kind)
	case kind != "DateTime":
		return fmt.Sprintf("CAST(toDateTime(%d) AS %s)", tick.Unix(), kind)
	case isPostgres:
		return fmt.Sprintf("to_timestamp(%d)", tick.Unix())
	}
	return fmt.Sprintf("toDateTime(%d)", tick.Unix())
}

// WithTick returns a schedule's INSERT with the tick in place of {scheduled_time:Type}. That is
// also done in its strings, which are the jobs' queries, so what it writes has no quotes.
// isPostgres says that the INSERT itself is held to PostgreSQL's dialect.
func WithTick(insert string, rules sqllex.Rules, tick time.Time, isPostgres bool) string {
	fill := func(text string, isPostgres bool) string {
		return tickPlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
			return tickAs(tickPlaceholder.FindStringSubmatch(placeholder)[1], tick, isPostgres)
		})
	}
	if !isPostgres {
		return fill(insert, false)
	}
	var filled strings.Builder
	scanner, end := sqllex.NewScanner(insert, rules), 0
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.Kind == sqllex.String {
			filled.WriteString(fill(insert[end:token.Start], true))
			filled.WriteString(fill(token.Text, false))
			end = token.End()
		}
	}
	return filled.String() + fill(insert[end:], true)
}
