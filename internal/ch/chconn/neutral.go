package chconn

// harm is what a setting does to a lookup when it is not at its neutral value.
type harm uint8

const (
	// fails makes the query fail, which is at least seen.
	fails harm = iota
	// bendsSome changes what some expressions mean. Plain listings have none of them.
	bendsSome
	// dropsRows takes rows from any answer, in silence.
	dropsRows
	// capsRows limits the rows of an answer, maybe in silence.
	capsRows
)

type neutralSetting struct {
	name, value string
	harm        harm
}

// neutralSettings are all the settings that could break or change a lookup, with the values at which they do not.
var neutralSettings = []neutralSetting{
	{"dialect", "clickhouse", fails},
	{queryCacheSetting, "0", fails},
	{"implicit_transaction", "0", fails},
	{"implicit_table_at_top_level", "", fails},
	{"final", "0", fails},
	{"force_index_by_date", "0", fails},
	{"force_primary_key", "0", fails},
	{"force_data_skipping_indices", "", fails},
	{"force_optimize_projection", "0", fails},
	{"force_optimize_projection_name", "", fails},
	{"allow_experimental_parallel_reading_from_replicas", "0", fails},
	{"extremes", "0", fails}, // clickhouse-go takes them for rows; see suitsDriver
	{"max_execution_time", "0", fails},
	{"max_estimated_execution_time", "0", fails},
	{"min_execution_speed", "0", fails},
	{"min_execution_speed_bytes", "0", fails},
	{"max_columns_to_read", "0", fails},
	{"max_temporary_columns", "0", fails},
	{"max_temporary_non_const_columns", "0", fails},
	{"max_partitions_to_read", "-1", fails},
	{"max_subquery_depth", "100", fails},
	{"max_ast_depth", "1000", fails},
	{"max_ast_elements", "50000", fails},
	{"max_expanded_ast_elements", "500000", fails},
	{"max_parser_depth", "1000", fails},
	{"max_result_bytes", "0", fails},
	{"describe_compact_output", "0", fails},

	// What these limits do in silence is found afterwards; see overflows.
	{"max_rows_to_read", "0", fails}, {"max_bytes_to_read", "0", fails},
	{"max_rows_to_read_leaf", "0", fails}, {"max_bytes_to_read_leaf", "0", fails},
	{"max_rows_to_group_by", "0", fails},
	{"max_rows_to_sort", "0", fails}, {"max_bytes_to_sort", "0", fails},
	{"max_rows_in_set", "0", fails}, {"max_bytes_in_set", "0", fails},
	{"max_rows_in_distinct", "0", fails}, {"max_bytes_in_distinct", "0", fails},

	{"aggregate_functions_null_for_empty", "0", bendsSome},
	{"empty_result_for_aggregation_by_empty_set", "0", bendsSome},
	{"prefer_column_name_to_alias", "0", bendsSome},
	{"cast_keep_nullable", "0", bendsSome},
	{"data_type_default_nullable", "0", bendsSome},
	{"apply_deleted_mask", "1", bendsSome},
	{"describe_include_subcolumns", "0", bendsSome},
	{"describe_include_virtual_columns", "0", bendsSome},
	{"skip_unavailable_shards", "0", bendsSome},

	{"offset", "0", dropsRows},
	{"additional_result_filter", "", dropsRows},
	{tableFiltersSetting, "{}", dropsRows},
	{discardSetting, "0", dropsRows},

	{"limit", "0", capsRows},
	{"max_result_rows", "0", capsRows},
}

const (
	queryCacheSetting   = "use_query_cache"
	tableFiltersSetting = "additional_table_filters"
)

// overflow is a limit that, in any mode but `throw`, ends a query early as if it were complete.
type overflow struct {
	limit, mode string
	measure     measure
}

// measure is what of a query's work shows whether it may have met a limit.
type measure uint8

const (
	rowsRead measure = iota
	bytesRead
	// bytesHeld is the size of a table in memory, which the server does not report.
	bytesHeld
	bytesSent
	seconds
)

var overflows = []overflow{
	{"max_rows_to_read", "read_overflow_mode", rowsRead},
	{"max_bytes_to_read", "read_overflow_mode", bytesRead},
	{"max_rows_to_read_leaf", "read_overflow_mode_leaf", rowsRead},
	{"max_bytes_to_read_leaf", "read_overflow_mode_leaf", bytesRead},
	{"max_rows_to_group_by", "group_by_overflow_mode", rowsRead},
	{"max_rows_to_sort", "sort_overflow_mode", rowsRead},
	{"max_bytes_to_sort", "sort_overflow_mode", bytesHeld},
	{"max_rows_in_set", "set_overflow_mode", rowsRead},
	{"max_bytes_in_set", "set_overflow_mode", bytesHeld},
	{"max_rows_in_distinct", "distinct_overflow_mode", rowsRead},
	{"max_bytes_in_distinct", "distinct_overflow_mode", bytesHeld},
	{"max_result_bytes", "result_overflow_mode", bytesSent},
	{"max_execution_time", "timeout_overflow_mode", seconds},
}

// allNeutral is for a secondary query, from which the server leaves out what the user may not change.
func allNeutral() (settings []Setting) {
	for _, neutral := range neutralSettings {
		settings = append(settings, Setting{Name: neutral.name, Value: neutral.value, Optional: true})
	}
	return settings
}
