package chconn

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// maxPackedRows is the lowest cap on rows that a lookup does not get around by packing its answer into one row.
const maxPackedRows = 100_000

// Lookup returns a query of clickrunner's own, which no profile and no session may change. It is answered whole and
// as by default, or fails with the name of the setting that is in the way and that the user may not change.
func Lookup(text string, params ...Param) Query {
	return Query{Text: text, Params: params, IsLookup: true}
}

// Overrides reports whether a lookup gives a setting a value of its own.
func Overrides(setting string) bool {
	return slices.ContainsFunc(neutralSettings, func(n neutralSetting) bool { return n.name == setting })
}

// lookupPlan is what lookups do about a profile. It is empty for the default one.
type lookupPlan struct {
	// settings undo those of the profile's that the user may change.
	settings []Setting
	// stuck are the others, with the profile's values.
	stuck []neutralSetting
	// secondary gets past a query cache that is locked on: a server keeps it for queries that come first hand.
	secondary bool
	// rowCap is the lowest stuck cap on the rows of an answer, if there is any.
	rowCap ceiling
	// ceilings are the stuck limits that would end a query in silence.
	ceilings []ceiling
}

// ceiling is a setting with its value as a number, which is 0 for no limit.
type ceiling struct {
	setting string
	value   float64
	measure measure
}

func planLookups(settings capability.Settings) (plan lookupPlan) {
	for _, neutral := range neutralSettings {
		current, known := settings[neutral.name]
		override := Setting{Name: neutral.name, Value: neutral.value, Optional: true}
		switch {
		case settings == nil && neutral.harm >= dropsRows:
			plan.settings = append(plan.settings, override) // the server refuses the query if it is locked otherwise
		case !known, current.Value == neutral.value, isRoomier(current.Value, neutral):
		case !current.Locked && !current.Bounded:
			plan.settings = append(plan.settings, override)
		default:
			plan.addStuck(neutralSetting{neutral.name, current.Value, neutral.harm})
		}
	}
	for _, o := range overflows {
		if limit := plan.stuckNumber(o.limit); limit > 0 && settings[o.mode].Value != "throw" {
			plan.ceilings = append(plan.ceilings, ceiling{o.limit, limit, o.measure})
		}
	}
	return plan
}

// isRoomier reports whether a limit whose default is not "none" has been raised.
func isRoomier(value string, neutral neutralSetting) bool {
	current, _ := strconv.ParseFloat(value, 64) // what is no number is 0
	usual, _ := strconv.ParseFloat(neutral.value, 64)
	return usual > 1 && current > usual
}

func (p *lookupPlan) addStuck(setting neutralSetting) {
	p.stuck = append(p.stuck, setting)
	p.secondary = p.secondary || setting.name == queryCacheSetting
	rows := max(p.stuckNumber(setting.name), 1) // at worst, if it is not known
	if setting.harm == capsRows && (p.rowCap.value == 0 || rows < p.rowCap.value) {
		p.rowCap = ceiling{setting: setting.name, value: rows}
	}
}

func (p *lookupPlan) stuckNumber(name string) float64 {
	for _, setting := range p.stuck {
		if setting.name == name {
			number, _ := strconv.ParseFloat(setting.value, 64) // what is no number is no limit
			return number
		}
	}
	return 0
}

func isSelect(text string) bool { return sqlkind.Verb(text, sqllex.ClickHouse) == "SELECT" }

// admit refuses a lookup that would lose rows whatever it found.
func (p *lookupPlan) admit(text string) error {
	for _, setting := range p.stuck {
		if setting.harm == dropsRows && isSelect(text) &&
			(setting.name != tableFiltersSetting || filtersTableOf(setting.value, text)) {
			return inTheWay(setting.name)
		}
	}
	return nil
}

// filtersTableOf reports whether a value of additional_table_filters is about a table that a query names.
// A filter on the lists of tables is how an operator hides some from a user, and so it stands.
func filtersTableOf(filters, text string) bool {
	tokens, _ := sqllex.Tokens(filters, sqllex.ClickHouse) // the server wrote it
	for i, token := range tokens {
		table := token.Value()
		if tokens.At(i+1).Is(":") && strings.Contains(text, table[strings.LastIndexByte(table, '.')+1:]) &&
			!slices.Contains([]string{"system.databases", "system.tables", "system.columns"}, table) {
			return true
		}
	}
	return false
}

// sentLookup is a running lookup that a stuck limit could cut short.
type sentLookup struct {
	at time.Time
	// isCapped is false of one whose answer is a single row by its nature.
	isCapped bool
}

// checkWhole refuses the answer of a lookup that has come near a limit, since it may be a part.
func (p *lookupPlan) checkWhole(sent *sentLookup, work Progress) error {
	if sent.isCapped && p.rowCap.value > 0 && float64(work.ResultRows) >= p.rowCap.value {
		return inTheWay(p.rowCap.setting)
	}
	for _, limit := range p.ceilings {
		const growth, leastHeld = 8, 1 << 20 // generous guesses at how a table in memory outgrows its rows
		used := [...]float64{
			rowsRead: float64(work.ReadRows), bytesRead: float64(work.ReadBytes),
			bytesHeld: growth*float64(work.ReadBytes) + leastHeld, bytesSent: float64(work.ResultBytes),
			seconds: time.Since(sent.at).Seconds(),
		}[limit.measure]
		if used >= limit.value && (limit.measure != bytesSent || sent.isCapped) {
			return inTheWay(limit.setting)
		}
	}
	return nil
}

func inTheWay(setting string) error {
	return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
		"the setting %s could leave rows out of a query of clickrunner's own, and this user may not change it",
		setting).WithHint("Take it out of the user's profile, or mark it CHANGEABLE_IN_READONLY there.")
}

// RequireNeutral fails if the user is held to a setting that changes what expressions mean. It is for
// lookups that are more than listings.
func (c *Conn) RequireNeutral() error {
	for _, setting := range c.profile.lookups.stuck {
		if setting.harm == bendsSome {
			return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState,
				"the setting %s would change a query of clickrunner's own, and the user %s may not change it",
				setting.name, c.endpoint.User).WithHint("Take it out of the user's profile.")
		}
	}
	return nil
}

// settingsOf returns those that go with a query: the endpoint's, and then its own.
func (c *Conn) settingsOf(q *Query) (first, second []Setting) {
	if !q.IsLookup {
		return c.endpoint.Settings, q.Settings
	}
	// The endpoint's settings show in the profile, and so the plan undoes them too. A session's do not.
	own := slices.DeleteFunc(slices.Clone(q.Settings), func(s Setting) bool { return Overrides(s.Name) })
	kept := slices.DeleteFunc(slices.Clone(c.endpoint.Settings), func(s Setting) bool { return Overrides(s.Name) })
	return kept, append(own, c.profile.lookups.settings...)
}

// Each runs a query and calls visit for every block of its rows.
func (c *Conn) Each(ctx context.Context, q Query, visit func(*chblock.Block) error) error {
	if rows := c.profile.lookups.rowCap.value; q.IsLookup && !q.isOneRow && rows > 0 && rows < maxPackedRows &&
		isSelect(q.Text) {
		return c.eachPacked(ctx, q, visit)
	}
	stream, err := c.Query(ctx, q)
	if err != nil {
		return err
	}
	return stream.Each(ctx, visit)
}

// eachPacked has the server send all the rows as one, which no cap on rows cuts.
func (c *Conn) eachPacked(ctx context.Context, q Query, visit func(*chblock.Block) error) error {
	rows := " FROM (" + q.Text + "\n)"
	q.Text, q.isOneRow = "SELECT *"+rows+" LIMIT 0", true
	stream, err := c.Query(ctx, q)
	if err != nil {
		return err
	}
	header := stream.Header()
	if err := stream.Each(ctx, visit); err != nil {
		return err
	}
	q.Text = "SELECT groupArray(tuple(*))" + rows
	return c.Each(ctx, q, func(packed *chblock.Block) error {
		block := &chblock.Block{Columns: packed.Columns[0].Children[0].Children}
		for i, column := range block.Columns {
			column.Name = header.Columns[i].Name
		}
		if block.Rows() == 0 {
			return nil
		}
		return visit(block)
	})
}
