package capability

import "github.com/clickrunner/clickrunner/internal/pg/sqlstate"

// Feature is something that not every supported server has.
type Feature int

// The features. Each has its line in the table below.
const (
	CheckGrant Feature = iota
	QueryRunnerGrant
	SourceReadWrite
	NamedLogFlush
	FormatQuery
	Analyzer
	RecursiveWith
	ComputedPlaces
	LongCalendar
	EmptyMatches
	RepeatedAnchors
	TimeType
	ClockTimestamp
)

// description says how to tell that a server has a feature: it has the function, has the setting and passes
// the probe, as far as they are given.
type description struct {
	name string
	// since is the first release that has it. It decides nothing, and is only for messages.
	since string
	// without is what a user notices where it is lacking. `clickrunner serve --check` prints it.
	without string

	function, setting, probe string
}

var features = [...]description{
	CheckGrant: {
		name: "CHECK GRANT", since: "24.11", without: "rights are worked out from each user's grants and roles",
		probe: "CHECK GRANT SELECT ON system.one",
	},
	QueryRunnerGrant: {
		name: "the QueryRunner engine", since: "26.6",
		without: "creating a runner needs no grant on the engine, and waiting for one needs SYSTEM FLUSH DISTRIBUTED",
		probe:   "SELECT count() > 0 FROM system.privileges WHERE toString(privilege) = 'SYSTEM WAIT QUERY RUNNER'",
	},
	SourceReadWrite: {
		name: "READ and WRITE on a source", since: "25.7", without: "cluster runners need REMOTE ON *.* instead",
		probe: "SELECT count() > 0 FROM system.privileges WHERE toString(privilege) = 'READ'",
	},
	NamedLogFlush: {
		name: "SYSTEM FLUSH LOGS for one log", since: "25.2", probe: "EXPLAIN AST SYSTEM FLUSH LOGS query_log",
	},
	FormatQuery: {name: "formatQuery", since: "23.10", probe: "SELECT notEmpty(formatQuery('SELECT 1'))"},
	Analyzer: {
		name: "the analyzer", since: "24.3", without: "joins on anything but equality fail",
		setting: "allow_experimental_analyzer",
	},
	RecursiveWith: {
		name: "WITH RECURSIVE", since: "24.4", without: "recursive queries are refused",
		setting: "max_recursive_cte_evaluation_depth",
	},
	ComputedPlaces: {
		name: "rounding to computed places", since: "24.6", without: "avg and division of numerics are slower",
		probe: "SELECT round(toDecimal32(1, 1), materialize(1)) = 1",
	},
	LongCalendar: {
		name: "the years 1 to 9999", since: "26.7", without: "dates outside the years 1900 to 2299 are refused",
		probe: "SELECT toYear(toDateTime64('9999-01-01', 0, 'UTC')) = 9999",
	},
	EmptyMatches: {
		name: "regexp_count of a pattern that may match nothing", since: "25.6", without: "it is refused",
		setting: "count_matches_stop_at_empty_match",
	},
	RepeatedAnchors: {
		name: "finding every match of a pattern with ^ or a word boundary", since: "26.7", without: "it is refused",
		probe: "SELECT length(extractAllGroupsVertical('aa', '(^a)')) = 1",
	},
	TimeType:       {name: "a column of type time", since: "25.6", without: "it is refused", function: "toTime64"},
	ClockTimestamp: {name: "clock_timestamp", since: "25.8", without: "it is refused", function: "nowInBlock64"},
}

// Features lists them all.
func Features() []Feature {
	all := make([]Feature, len(features))
	for i := range all {
		all[i] = Feature(i)
	}
	return all
}

func (f Feature) String() string { return features[f].name }

// Since is the first release with the feature, as in "24.11".
func (f Feature) Since() string { return features[f].since }

// Without says what a user notices on a server that lacks the feature. It is empty if nothing.
func (f Feature) Without() string { return features[f].without }

// Probe is a statement that changes nothing and needs no grant, or is empty. A server passes it by understanding
// it and, if it is a SELECT, answering with one UInt8 that is not 0. It is asked once for all users.
func (f Feature) Probe() string { return features[f].probe }

// Require returns an error that names the feature and the release that it needs, unless the server has it.
func (s *Server) Require(feature Feature) error {
	if s.Has(feature) {
		return nil
	}
	return s.Refuse(feature.String(), feature.Since())
}

// Refuse returns the error for something that needs a later release, such as "25.6".
func (s *Server) Refuse(what, since string) error {
	return sqlstate.Errorf(sqlstate.FeatureNotSupported,
		"%s needs ClickHouse %s or later, and the server is %s", what, since, s.Version())
}
