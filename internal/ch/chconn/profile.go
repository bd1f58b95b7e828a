package chconn

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
)

// profile is a user's settings on a server of one version. It is never changed once read.
type profile struct {
	version  capability.Version
	settings capability.Settings
	// lookups is how our own queries get past the settings.
	lookups lookupPlan
}

func newProfile(version capability.Version, settings capability.Settings) *profile {
	return &profile{version: version, settings: settings, lookups: planLookups(settings)}
}

// isCustom reports whether name can only be a user-defined setting, which
// travels in a form of its own. The server would take "profile" in that form
// as an order to switch profiles.
func (p *profile) isCustom(name string) bool {
	return p.settings != nil && !p.settings.Has(name) && name != "profile"
}

// The answer is one row, since a user's profile may limit the rows of a result.
const profileQuery = "SELECT arrayStringConcat(groupArray(concat(toString(readonly), toString(changed), " +
	"toString(min IS NOT NULL OR max IS NOT NULL), name, '=', value)), char(0)) FROM system.settings"

// readProfile asks up front, so that no query is refused for a setting that its author never wrote, and none has
// to be sent again without it. The settings can spoil this very query, so it is asked in up to three ways.
// It returns nil if the server refuses them all.
func (c *Conn) readProfile(ctx context.Context) (capability.Settings, error) {
	c.info = c.encodeInfo(Internal, false)
	defer func() { c.info = c.encodeInfo(c.route.purpose, false) }()

	for _, q := range []Query{
		{Text: profileQuery},
		{Text: profileQuery, secondary: true},
		{Text: profileQuery, secondary: true, Settings: allNeutral()},
	} {
		settings, err := c.askProfile(ctx, q)
		if settings != nil {
			return settings, c.readPaging(ctx, settings)
		}
		if err != nil && !mayComeFromSetting(err) {
			return nil, err
		}
	}
	return nil, nil
}

var pagingClause = regexp.MustCompile(`(LIMIT|OFFSET)\s+CONSTANT [^\n]*constant_value: UInt64_(\d+)`)

// readPaging finds the settings limit and offset. The analyzer turns them into a query's clauses and then sets
// them to 0, so that no query can select their values.
func (c *Conn) readPaging(ctx context.Context, settings capability.Settings) error {
	hidden := slices.DeleteFunc([]string{"limit", "offset"}, func(name string) bool {
		return !settings[name].Stated || settings[name].Value != "0"
	})
	if len(hidden) == 0 || settings["allow_experimental_analyzer"].Value != "1" {
		return nil
	}
	lines, err := c.Strings(ctx, Query{Text: "EXPLAIN QUERY TREE SELECT 1"})
	values := map[string]string{}
	for _, match := range pagingClause.FindAllStringSubmatch(strings.Join(slices.Concat(lines...), "\n"), -1) {
		values[strings.ToLower(match[1])] = match[2]
	}
	for _, name := range hidden {
		setting := settings[name]
		setting.Value = cmp.Or(values[name], "0")
		if err != nil {
			setting.Value = capability.UnknownValue
		}
		settings[name] = setting
	}
	return err
}

// mayComeFromSetting is false of a broken connection, and of a server that is too busy for any query.
func mayComeFromSetting(err error) bool {
	code := cherr.CodeOf(err)
	return code != 0 && code != cherr.NetworkError && !isBusy(code)
}

func isBusy(code cherr.Code) bool {
	const quotaExceeded = 201
	return code == cherr.TooManySimultaneousQueries || code == cherr.MemoryLimitExceeded ||
		code == cherr.ServerOverloaded || code == quotaExceeded
}

func (c *Conn) askProfile(ctx context.Context, q Query) (settings capability.Settings, err error) {
	err = c.Each(ctx, q, func(block *chblock.Block) error {
		for entry := range strings.SplitSeq(block.Columns[0].String(0), "\x00") {
			const flags = 3
			name, value, isEntry := strings.Cut(entry[min(flags, len(entry)):], "=")
			if !isEntry {
				continue
			}
			if settings == nil {
				settings = capability.Settings{}
			}
			settings[name] = capability.Setting{
				Value: value, Locked: entry[0] != '0', Stated: entry[1] != '0', Bounded: entry[2] != '0',
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// A setting that this query has changed no longer shows what the profile says.
	for _, sent := range q.Settings {
		if setting := settings[sent.Name]; setting.Stated && !setting.Locked {
			setting.Value = capability.UnknownValue
			settings[sent.Name] = setting
		}
	}
	return settings, nil
}

func (c *Conn) setProfile(p *profile) {
	c.profile = p
	// These two only save work, so they are not worth a refusal by a server that has not shown its settings.
	c.mayDiscard = c.Knows(discardSetting) && c.Allows(discardSetting)
	c.mayOmitEvents = c.Knows(profileEventsSetting) && c.Allows(profileEventsSetting)
}

// Settings are the user's settings on this server, before a query changes any.
func (c *Conn) Settings() capability.Settings { return c.profile.settings }

// Allows reports whether the server has a setting and lets this user change it.
func (c *Conn) Allows(setting string) bool { return c.Settings().CanChange(setting) }

// Knows reports whether the server has a setting, be it one that this user may change or not.
func (c *Conn) Knows(setting string) bool { return c.Settings().Has(setting) }
