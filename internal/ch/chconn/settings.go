package chconn

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
)

// profile is a user's settings on a server of one version. It is never changed once read.
type profile struct {
	version  capability.Version
	settings capability.Settings
}

// isCustom reports whether name can only be a user-defined setting, which
// travels in a form of its own. The server would take "profile" in that form
// as an order to switch profiles.
func (p *profile) isCustom(name string) bool {
	return p.settings != nil && !p.settings.Has(name) && name != "profile"
}

// The answer is one row, since a user's profile may limit the rows of a result.
const profileQuery = `SELECT groupArray(concat(toString(readonly), toString(changed), name, '=', value))
FROM system.settings`

// readProfile asks up front, so that no query is refused for a setting
// that its author never wrote, and none has to be sent again without it.
func (c *Conn) readProfile(ctx context.Context) (*profile, error) {
	info := c.info
	c.info = c.encodeInfo(Internal)
	defer func() { c.info = info }()

	read := &profile{version: c.server.Version}
	stream, err := c.Query(ctx, Query{Text: profileQuery})
	if err != nil {
		return read, err
	}
	return read, stream.Each(ctx, func(block *chblock.Block) error {
		entries := block.Columns[0].Strings(0)
		read.settings = make(capability.Settings, len(entries))
		for _, entry := range entries {
			name, value, _ := strings.Cut(entry[2:], "=")
			read.settings[name] = capability.Setting{Value: value, Locked: entry[0] != '0', Stated: entry[1] != '0'}
		}
		return nil
	})
}

func (c *Conn) setProfile(p *profile) {
	c.profile = p
	c.mayDiscard, c.mayOmitEvents = c.Allows(discardSetting), c.Allows(profileEventsSetting)
}

// Settings are the user's settings on this server, before a query changes any.
func (c *Conn) Settings() capability.Settings { return c.profile.settings }

// Allows reports whether the server has a setting and lets this user change it.
func (c *Conn) Allows(setting string) bool { return c.Settings().CanChange(setting) }

// Knows reports whether the server has a setting, be it one that this user may change or not.
func (c *Conn) Knows(setting string) bool { return c.Settings().Has(setting) }
