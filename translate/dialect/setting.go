package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// This file has every ClickHouse setting that could change the answer to a PostgreSQL statement. Where a profile
// or a session has another value, the statement is sent with the right one. If the user may not change it,
// a statement that it concerns is refused.
//
// Left alone are limits that raise an error, and what says which rows a table has: final,
// additional_table_filters and optimize_skip_unused_shards. A translation is right under either join_use_nulls,
// and under the old and the new behaviour of greatest and dateTrunc.

// pin is a setting and the value that a translation needs.
type pin struct {
	name, value string
	// alsoRight is another value that will do, if any.
	alsoRight string
	// words limits a refusal to statements whose translation has one of them.
	words string
	// limits limits it to profiles where one of these settings is not 0.
	limits string
	// onRequest limits it to translations that have called relyOn. Without such a call the pin is never insisted
	// on, since the other value gives an error of its own, a result that was right a moment ago, or a float's last bit.
	onRequest bool
	// choice names settings by which a session, or the statement's SETTINGS, asks for other behaviour and gets it.
	choice string
}

// chosen is a pin that gives way to the session's own value.
func chosen(name, value string) pin { return pin{name: name, value: value, choice: name} }

// overflow is a setting that cuts work short in silence at a limit.
func overflow(name, limits string) pin {
	return pin{name: name, value: "throw", limits: limits, choice: name}
}

const (
	foregroundSetting   = "distributed_foreground_insert"
	emptyMatchSetting   = "count_matches_stop_at_empty_match"
	quotedWideSetting   = "output_format_json_quote_64bit_integers"
	shortCircuitSetting = "short_circuit_function_evaluation"
	zoneSetting         = "session_timezone"
	foregroundChoice    = foregroundSetting + " insert_distributed_sync"
	asynchronousChoice  = "async_insert wait_for_async_insert"
	duplicatesChoice    = "insert_deduplicate deduplicate_insert deduplicate_insert_select " +
		"async_insert_deduplicate insert_deduplication_token"
)

var statementPins = []pin{
	// How the text is read.
	{name: "dialect", value: "clickhouse"},
	{name: "allow_experimental_analyzer", value: "1", words: "JOIN RECURSIVE"},
	{name: "analyzer_inline_views", value: "0", words: "JOIN"},
	{name: "enable_global_with_statement", value: "1", words: "WITH"},
	{name: "enable_time_time64_type", value: "1", onRequest: true},
	{name: "enforce_strict_identifier_format", value: "0", onRequest: true},
	{name: "implicit_table_at_top_level", value: ""},

	// What operators and functions give.
	{name: "aggregate_functions_null_for_empty", value: "0"},
	{name: "cast_ipv4_ipv6_default_on_conversion_error", value: "0", words: "toIPv6 IPv4 IPv6 accurateCastOrNull"},
	{name: "cast_keep_nullable", value: "0", words: "CAST"},
	{name: emptyMatchSetting, value: "0", onRequest: true},
	{name: "date_time_overflow_behavior", value: "ignore", alsoRight: "throw", words: "toDate32 toDateTime64"},
	{name: "decimal_check_overflow", value: "1"},
	{name: "empty_result_for_aggregation_by_empty_set", value: "0"},
	{name: "force_grouping_standard_compatibility", value: "1", words: "grouping"},
	{name: "group_by_use_nulls", value: "0", words: "GROUPING"},
	{name: "inject_random_order_for_select_without_order_by", value: "0", words: "groupArray ARRAY"},
	{name: "optimize_if_transform_strings_to_enum", value: "0", words: "if multiIf transform"},
	{name: "optimize_trivial_approximate_count_query", value: "0", words: "count"},
	{name: "precise_float_parsing", value: "1", onRequest: true},
	{name: "rewrite_in_to_join", value: "0", words: "IN"},
	{name: shortCircuitSetting, value: "enable", alsoRight: "force_enable", onRequest: true},
	{name: "transform_null_in", value: "0", words: "IN"},
	{name: "validate_enum_literals_in_operators", value: "0", onRequest: true},

	// How values are written as text.
	{name: "bool_false_representation", value: "false", words: "toBool"},
	{name: "bool_true_representation", value: "true", words: "toBool"},
	{name: "date_time_64_output_format_cut_trailing_zeros_align_to_groups_of_thousands", value: "0", words: "toString"},
	{name: "date_time_output_format", value: "simple", words: "toString toJSONString"},
	{name: "output_format_always_write_decimal_point_in_float_and_decimal", value: "0", words: "toString toJSONString"},
	{name: "output_format_decimal_trailing_zeros", value: "0", words: "toString toJSONString"},
	{name: "output_format_float_precision", value: "0", words: "toString toJSONString"},
	{name: "output_format_json_escape_forward_slashes", value: "1", words: "toJSONString"},
	{name: "output_format_json_map_as_array_of_tuples", value: "0", words: "toJSONString"},
	{name: "output_format_json_named_tuples_as_objects", value: "1", words: "toJSONString"},
	{name: "output_format_json_quote_64bit_floats", value: "0", words: "toJSONString"},
	{name: quotedWideSetting, value: "0", words: "toJSONString", onRequest: true},
	{name: "output_format_json_quote_decimals", value: "0", words: "toJSONString"},
	{name: "output_format_json_skip_null_value_in_named_tuples", value: "0", words: "toJSONString"},
	{name: "output_format_trim_fixed_string", value: "0", words: "toJSONString"},

	// Whether the answer is whole and current.
	chosen("additional_result_filter", ""),
	chosen("apply_deleted_mask", "1"),
	chosen("apply_patch_parts", "1"),
	chosen("discard_query_data", "0"),
	chosen("distributed_group_by_no_merge", "0"),
	chosen("ignore_cold_parts_seconds", "0"),
	chosen("limit", "0"),
	chosen("offset", "0"),
	chosen("parallel_replicas_count", "0"),
	chosen("partial_result_on_first_cancel", "0"),
	{name: "skip_unavailable_shards", value: "0", choice: "skip_unavailable_shards", onRequest: true},
	{name: "use_query_cache", value: "0", choice: "use_query_cache", onRequest: true},
	overflow("distinct_overflow_mode", "max_rows_in_distinct max_bytes_in_distinct"),
	overflow("group_by_overflow_mode", "max_rows_to_group_by"),
	overflow("join_overflow_mode", "max_rows_in_join max_bytes_in_join"),
	overflow("read_overflow_mode", "max_rows_to_read max_bytes_to_read"),
	overflow("read_overflow_mode_leaf", "max_rows_to_read_leaf max_bytes_to_read_leaf"),
	overflow("result_overflow_mode", "max_result_rows max_result_bytes"),
	overflow("set_overflow_mode", "max_rows_in_set max_bytes_in_set"),
	overflow("sort_overflow_mode", "max_rows_to_sort max_bytes_to_sort"),
	overflow("timeout_overflow_mode", "max_execution_time"),
	overflow("timeout_overflow_mode_leaf", "max_execution_time_leaf"),
	overflow("transfer_overflow_mode", "max_rows_to_transfer max_bytes_to_transfer"),
}

// insertPins make an INSERT store the rows that it reports, before it returns.
var insertPins = []pin{
	// ClickHouse writes a queue's INSERTs as one, so a bad row of another session would fail ours.
	// Before 24.9 the queue also loses parameters. A table's own setting can still ask for it.
	{name: "async_insert", value: "0", choice: asynchronousChoice, onRequest: true},
	chosen("wait_for_async_insert", "1"),
	{name: foregroundSetting, value: "1", choice: foregroundChoice, onRequest: true},
	// The shards' own INSERTs would report no rows.
	{
		name: "parallel_distributed_insert_select", value: "0",
		choice: "parallel_distributed_insert_select", onRequest: true,
	},
	chosen("insert_shard_id", "0"),
	{name: "insert_deduplicate", value: "0", choice: duplicatesChoice},
	{name: "async_insert_deduplicate", value: "0", choice: duplicatesChoice},
	{name: "deduplicate_insert", value: "disable", alsoRight: "backward_compatible_choice", choice: duplicatesChoice},
	{name: "deduplicate_insert_select", value: "disable", alsoRight: "enable_when_possible", choice: duplicatesChoice},
	{name: "insert_deduplication_token", value: "", choice: duplicatesChoice},
	{name: "input_format_defaults_for_omitted_fields", value: "1"},
	{name: "input_format_values_accurate_types_of_literals", value: "1"},
	{name: "input_format_values_interpret_expressions", value: "1", onRequest: true},
}

// computedValuesPins are for VALUES with expressions. A template made from one row's would give
// the next row's literals its types.
var computedValuesPins = []pin{{name: "input_format_values_deduce_templates_of_expressions", value: "0"}}

// mutationPins make a mutation wait until it is done, and read the clock and other tables once.
var mutationPins = []pin{
	{name: "mutations_sync", value: "2"},
	{name: "lightweight_deletes_sync", value: "2"},
	{name: "mutations_execute_nondeterministic_on_initiator", value: "1"},
	{name: "mutations_execute_subqueries_on_initiator", value: "1"},
}

var definitionPins = []pin{
	{name: "alter_sync", value: "1", alsoRight: "2", choice: "alter_sync", words: "ALTER TRUNCATE"},
	{name: "create_if_not_exists", value: "0", words: "CREATE"},
	{name: "data_type_default_nullable", value: "0", words: "CREATE ALTER"},
	{name: "ignore_drop_queries_probability", value: "0", words: "DROP"},
}

// relyOn says that the translation would be wrong if a setting could not be given its pin's value.
func (c *compiler) relyOn(setting string) {
	if !slices.Contains(c.reliesOn, setting) {
		c.reliesOn = append(c.reliesOn, setting)
	}
}

// sessionValue returns what the session has set a ClickHouse setting to.
func (s Session) sessionValue(name string) (value string, isSet bool) {
	if at := slices.IndexFunc(s.Settings, func(set Setting) bool { return set.Name == name }); at >= 0 {
		return s.Settings[at].Value, true
	}
	return "", false
}

// settingValue returns a ClickHouse setting as the session has it, or "" if it is not known.
func (c *compiler) settingValue(name string) string {
	value, _ := c.Session.sessionValue(name)
	return cmp.Or(value, c.Server.Settings()[name].Value)
}

// pinned returns the settings to send with a translation's texts.
func (c *compiler) pinned(texts ...string) (settings []Setting) {
	// These change other settings, to values that we have not been told.
	_, hasCompatibility := c.Session.sessionValue("compatibility")
	_, hasProfile := c.Session.sessionValue("profile")
	_, hasAnalyzer := c.Session.sessionValue("enable_analyzer")
	for _, pins := range [][]pin{statementPins, c.pins} {
		for _, p := range pins {
			current, exists := c.Server.Settings()[p.name]
			_, isSet := c.Session.sessionValue(p.name)
			isRight := current.Value == p.value || p.alsoRight != "" && current.Value == p.alsoRight
			switch isInDoubt := isSet || hasCompatibility || hasProfile || hasAnalyzer; {
			case !exists, isRight && (!isInDoubt || current.Locked), c.hasChosen(p):
			case !current.Locked:
				settings = append(settings, Setting{p.name, p.value})
			case c.isConcerned(p, texts):
				panic(failure{err: lockedSetting(p, current.Value)})
			}
		}
	}
	return settings
}

func (c *compiler) hasChosen(p pin) bool {
	for name := range strings.FieldsSeq(p.choice) {
		if _, isSet := c.Session.sessionValue(name); isSet || slices.Contains(c.statedSettings, name) {
			return true
		}
	}
	return false
}

// isConcerned reports whether a setting's wrong value could change the statement's answer.
func (c *compiler) isConcerned(p pin, texts []string) bool {
	switch {
	case p.onRequest && !slices.Contains(c.reliesOn, p.name):
		return false
	case p.limits != "":
		return slices.ContainsFunc(strings.Fields(p.limits), func(limit string) bool {
			return cmp.Or(c.settingValue(limit), "0") != "0"
		})
	case p.words == "" || c.readsView:
		return true
	}
	words, scanner := wordSet(p.words), sqllex.NewScanner(strings.Join(texts, "\n"), sqllex.ClickHouse)
	for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
		if token.Kind == sqllex.Word && words[token.Text] {
			return true
		}
	}
	return false
}

func lockedSetting(p pin, value string) error {
	return sqlstate.Errorf(sqlstate.FeatureNotSupported,
		"this statement needs %s = %s to get PostgreSQL's answer, and the user's profile fixes it at %s",
		p.name, sqllex.QuoteString(p.value), sqllex.QuoteString(value)).
		WithHint("Change it in the profile, or mark it there as changeable_in_readonly. " +
			"SET dialect = 'clickhouse' gives ClickHouse's answer.")
}

// noteJSON notes a column whose text as JSON may have integers of 64 bits.
func (c *compiler) noteJSON(e expr) {
	var hasWide func(t *chtype.Type) bool
	hasWide = func(t *chtype.Type) bool {
		return (t.Kind == chtype.Int || t.Kind == chtype.UInt) && t.Size >= 8 || t.Kind == chtype.JSON ||
			t.Kind == chtype.Dynamic || slices.ContainsFunc(t.Elems, hasWide)
	}
	if e.native != nil && e.typ.element().isJSON() && hasWide(e.native) {
		c.relyOn(quotedWideSetting)
	}
}

// pinZone overrides a profile's time zone, in which a view would show its times. A table would keep one for its keys.
func (c *compiler) pinZone() {
	if c.Server.Settings()[zoneSetting].Value != "" {
		zone := when(c.creates == nil && !c.defining, c.Session.Zone.String())
		c.pins = append(c.pins, pin{name: zoneSetting, value: zone, onRequest: true})
	}
}

// inserting notes that the statement stores rows in a table.
func (c *compiler) inserting(table *Table) {
	c.pins = append(c.pins, insertPins...)
	if table.mayBeRemote() {
		c.relyOn(foregroundSetting)
		c.relyOn("parallel_distributed_insert_select")
		c.relyOn("skip_unavailable_shards")
	}
}

// CopySettings returns the settings for a COPY into a table.
func CopySettings(request Request, table *Table) (settings []Setting, _ error) {
	c := &compiler{Request: request}
	c.inserting(table)
	if failed := attempt(func() { settings = c.pinned() }); failed != nil {
		return nil, failed.err
	}
	return settings, nil
}
