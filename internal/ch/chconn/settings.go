package chconn

import (
	"context"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
)

// settingRights has every setting of a server, and whether a user may change
// it. It is nil when the server would not say, and is never changed once read.
type settingRights map[string]bool

func (r settingRights) allows(name string) bool { return r == nil || r[name] }

// isCustom reports whether name can only be a user-defined setting, which
// travels in a form of its own. The server would take "profile" in that form
// as an order to switch profiles.
func (r settingRights) isCustom(name string) bool {
	_, builtIn := r[name]
	return r != nil && !builtIn && name != "profile"
}

// The answer is one row, since a user's profile may limit the rows of a result.
const settingRightsQuery = `SELECT arrayStringConcat(groupArray(concat(toString(readonly), ` +
	`name)), ' ') FROM system.settings`

// readSettingRights asks up front, so that no query is refused for a setting
// that its author never wrote, and none has to be sent again without it.
func (c *Conn) readSettingRights(ctx context.Context) (settingRights, error) {
	info := c.info
	c.info = c.encodeInfo(Internal)
	defer func() { c.info = info }()

	rights := settingRights{}
	stream, err := c.Query(ctx, Query{Text: settingRightsQuery})
	if err == nil {
		err = stream.Each(ctx, func(block *chblock.Block) error {
			for entry := range strings.FieldsSeq(block.Columns[0].String(0)) {
				rights[entry[1:]] = entry[0] == '0'
			}
			return nil
		})
	}
	if err != nil || len(rights) == 0 {
		return nil, err
	}
	return rights, nil
}

func (c *Conn) setRights(rights settingRights) {
	c.settings = rights
	c.mayDiscard, c.mayOmitEvents = rights.allows(discardSetting), rights.allows(profileEventsSetting)
}

// Allows reports whether the server has a setting and lets this user change it.
func (c *Conn) Allows(setting string) bool { return c.settings.allows(setting) }

// Knows reports whether the server has a setting, be it one that this user may change or not.
func (c *Conn) Knows(setting string) bool {
	_, known := c.settings[setting]
	return known
}
