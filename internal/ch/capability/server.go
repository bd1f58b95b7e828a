// Package capability says what a ClickHouse server can do, from the server's own answers. It does no I/O:
// chconn asks, and any package may read. No value changes once it is made.
package capability

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
)

// Version is a server's release.
type Version struct{ Major, Minor, Patch int }

// String returns the version as in "26.7.2".
func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// Release returns the version as in "26.7".
func (v Version) Release() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// Before reports whether v is older than other.
func (v Version) Before(other Version) bool {
	return cmp.Or(v.Major-other.Major, v.Minor-other.Minor, v.Patch-other.Patch) < 0
}

// OldestHome is the first release that can be a home server.
func OldestHome() Version { return Version{Major: 24, Minor: 3} }

// OldestMember is the first release that can be a cluster's server or the source of a replay.
func OldestMember() Version { return Version{Major: 23, Minor: 3} }

// Setting is a setting as one user has it.
type Setting struct {
	// Value is spelled as in system.settings, where a Bool is 0 or 1.
	Value string
	// Stated says that a profile gives the value, be it through `compatibility`.
	Stated bool
	// Locked says that the user may not change it, under `readonly` or a constraint.
	Locked bool
	// Bounded says that a constraint gives it a least or a greatest value.
	Bounded bool
}

// UnknownValue is the Value of a setting that the profile states, but that the server would not show.
const UnknownValue = "?"

// Settings are all of a server's settings, by name. They are nil when the server would not say.
type Settings map[string]Setting

// Has reports whether the server is known to have a setting.
func (s Settings) Has(name string) bool {
	_, has := s[name]
	return has
}

// CanChange reports whether the server has a setting and lets the user change it, as far as is known.
func (s Settings) CanChange(name string) bool {
	setting, has := s[name]
	return s == nil || has && !setting.Locked
}

// Build is what all users of a server have in common, until it is upgraded.
type Build struct {
	Version Version
	// Functions has the name of every function, as system.functions spells it.
	Functions map[string]bool
	// Privileges has every privilege, as system.privileges spells it.
	Privileges map[string]Privilege
	// Passed has the features whose Probe the server has passed.
	Passed map[Feature]bool
}

// Privilege is something that can be granted.
type Privilege struct {
	// Level is the narrowest thing that it can be granted on, such as TABLE. It may be empty for a group.
	Level string
	// Parent is the group that includes it, and is empty for ALL.
	Parent string
}

// Server is what one user can do on a server. A nil Server stands for one that has not been asked: it
// is taken to have every function and feature, and no setting is known.
type Server struct {
	build    *Build
	settings Settings
	digest   uint64
}

var digestSeed = maphash.MakeSeed()

// New puts a server's answers together.
func New(build *Build, settings Settings) *Server {
	type namedSetting struct {
		name string
		Setting
	}
	s := &Server{build: build, settings: settings, digest: maphash.Comparable(digestSeed, build.Version)}
	for name, setting := range settings {
		s.digest += maphash.Comparable(digestSeed, namedSetting{name, setting})
	}
	for name := range build.Functions {
		s.digest += maphash.String(digestSeed, name)
	}
	for _, feature := range s.Lacking() {
		s.digest += maphash.Comparable(digestSeed, feature)
	}
	return s
}

// Digest is the same, within a process, for servers that answered alike. It is for the keys of caches.
func (s *Server) Digest() uint64 {
	if s == nil {
		return 0
	}
	return s.digest
}

// Version is for messages. To decide something, ask for the function, the setting or the feature.
func (s *Server) Version() Version {
	if s == nil {
		return Version{}
	}
	return s.build.Version
}

// HasFunction reports whether system.functions lists a name. It lists no name with a combinator, such as sumIf.
func (s *Server) HasFunction(name string) bool { return s == nil || s.build.Functions[name] }

// Privileges has them by name, and must not be changed.
func (s *Server) Privileges() map[string]Privilege {
	if s == nil {
		return nil
	}
	return s.build.Privileges
}

// Settings are the user's settings, before a session or a query changes any.
func (s *Server) Settings() Settings {
	if s == nil {
		return nil
	}
	return s.settings
}

// HasSetting reports whether the server is known to have a setting.
func (s *Server) HasSetting(name string) bool { return s.Settings().Has(name) }

// Has reports whether the server has a feature.
func (s *Server) Has(feature Feature) bool {
	test := features[feature]
	return s == nil ||
		(test.function == "" || s.HasFunction(test.function)) &&
			(test.setting == "" || s.settings == nil || s.HasSetting(test.setting)) &&
			(test.probe == "" || s.build.Passed[feature])
}

// Lacking lists the features that the server does not have.
func (s *Server) Lacking() []Feature { return slices.DeleteFunc(Features(), s.Has) }
