package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

const (
	// maxSettingNames is several times the number that ClickHouse has.
	maxSettingNames = 10_000
	maxValues       = 3
)

// Fate is what became of a query's setting on the way to the target.
type Fate uint8

// The fates.
const (
	Sent     Fate = iota
	Withheld      // it pins old behaviour, or was to be dropped
	Missing       // the target lacks it
	Refused       // the account may not change it
)

// SettingUse counts the queries with a setting, and has its first few values.
type SettingUse struct {
	Name   string   `json:"name"`
	Values []string `json:"values"`
	Count  int64    `json:"count"`
}

func (u SettingUse) String() string {
	if len(u.Values) == 0 {
		return u.Name
	}
	return u.Name + " = " + strings.Join(u.Values, " or ")
}

type settingKey struct {
	fate Fate
	name string
}

type settingCounts map[settingKey]*SettingUse

func (c settingCounts) add(fate Fate, setting chconn.Setting) {
	use := c[settingKey{fate, setting.Name}]
	if use == nil {
		if len(c) == maxSettingNames {
			return
		}
		use = &SettingUse{Name: strings.Clone(setting.Name), Values: []string{}}
		c[settingKey{fate, use.Name}] = use
	}
	use.Count++
	if setting.Value == "" || len(use.Values) > maxValues || slices.Contains(use.Values, setting.Value) {
		return
	}
	switch value := cut(secrets.MaskSetting(setting.Name, setting.Value), 100); {
	case slices.Contains(use.Values, value):
	case len(use.Values) == maxValues:
		use.Values = append(use.Values, "…")
	default:
		use.Values = append(use.Values, value)
	}
}

func (c settingCounts) uses(fate Fate) []SettingUse {
	all := []SettingUse{}
	for key, use := range c {
		if key.fate == fate {
			all = append(all, *use)
		}
	}
	slices.SortFunc(all, func(a, b SettingUse) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (c settingCounts) counts(fate Fate) []Count {
	all := []Count{}
	for _, use := range c.uses(fate) {
		all = append(all, Count{use.Name, use.Count})
	}
	return all
}
