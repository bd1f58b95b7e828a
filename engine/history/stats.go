package history

import "strings"

// StatsColumns lists the columns of [StatsQuery].
func StatsColumns() []Column {
	const answered = "q.query_id != '' AND q.status IN ('OK', 'FAILED')"
	count := func(name, comment, condition string) Column {
		return Column{name, "UInt64", comment, "countIf(" + condition + ")"}
	}
	percentile := func(name, level, value, condition string) Column {
		return Column{name, "Nullable(Float64)", "The " + level + "th percentile of " + value + ".",
			"round(quantileOrNullIf(0." + level + ")(q." + value + ", " + condition + "), 3)"}
	}
	columns := []Column{
		{"runner", "String", "The runner table.", "toString(q.runner)"},
		{"runner_database", "String", "Its database.", "toString(q.runner_database)"},
		{
			"normalized_query_hash", "UInt64", "The same for queries that differ only in their literals.",
			"normalizedQueryHash(q.query)",
		},
		{"normalized_query", "String", "Such a query, without its literals.", "normalizeQuery(any(q.query))"},
		count("count", "Outcomes: one for each job and shard.", "q.is_final"),
		count("succeeded", "Those that are OK.", "q.status = 'OK'"),
		count("errors", "Those that are FAILED or UNKNOWN.", "q.is_final AND q.status IN ('FAILED', 'UNKNOWN')"),
		count("canceled", "Those that are CANCELED.", "q.status = 'CANCELED'"),
		count("discarded", "Those that are DISCARDED.", "q.status = 'DISCARDED'"),
		count("retries", "Attempts that led to another.", "NOT q.is_final"),
	}
	for _, verdict := range []string{
		"same", "different", "unstable", "error_new", "error_gone", "error_changed", "error_same", "skipped",
	} {
		columns = append(columns,
			count(verdict, "Outcomes with this verdict.", "q.is_final AND q.verdict = '"+verdict+"'"))
	}
	for _, side := range []struct{ prefix, counted string }{
		{"", answered}, {"baseline_", "q.verdict NOT IN ('', 'skipped')"},
	} {
		duration := side.prefix + "duration_ms"
		for _, level := range []string{"50", "90", "95", "99"} {
			columns = append(columns, percentile(side.prefix+"p"+level+"_ms", level, duration, side.counted))
		}
		columns = append(columns,
			Column{
				side.prefix + "max_ms", "Nullable(Float64)", "The largest " + duration + ".",
				"maxOrNullIf(q." + duration + ", " + side.counted + ")",
			},
			Column{
				side.prefix + "total_ms", "Float64", "The sum of " + duration + ".",
				"round(sum(q." + duration + "), 3)",
			})
		for _, read := range []string{side.prefix + "read_rows", side.prefix + "read_bytes"} {
			columns = append(columns, Column{read, "UInt64", "The sum of " + read + ".", "sum(q." + read + ")"})
		}
	}
	return append(columns, percentile("lag_p99_ms", "99", "lag_ms", answered))
}

// StatsQuery returns the SELECT that sums up the history rows in source, by
// runner and normalized query. Latencies count only queries that were answered.
func StatsQuery(source string) string {
	var list []string
	for _, column := range StatsColumns() {
		list = append(list, column.derived+" AS "+column.Name)
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + source +
		" AS q GROUP BY runner, runner_database, normalized_query_hash"
}
