package history

import "strings"

func stat(name, chType, comment, expression string) Column {
	return Column{Name: name, Type: chType, Comment: comment, derived: expression}
}

func countOf(name, comment, condition string) Column {
	return stat(name, "UInt64", comment, "countIf("+condition+")")
}

func percentile(name, level, value, condition string) Column {
	return stat(name, "Nullable(Float64)", "The "+level+"th percentile of "+value+".",
		"round(quantileOrNullIf(0."+level+")(q."+value+", "+condition+"), 3)")
}

// StatsColumns lists the columns of [StatsQuery].
func StatsColumns() []Column {
	const answered = "q.query_id != '' AND q.status IN ('OK', 'FAILED')"
	stats := []Column{
		stat("runner", "String", "The runner table.", "toString(q.runner)"),
		stat("runner_database", "String", "Its database.", "toString(q.runner_database)"),
		stat("normalized_query_hash", "UInt64", "The same for queries that differ only in their literals.",
			"normalizedQueryHash(q.query)"),
		stat("normalized_query", "String", "Such a query, without its literals.", "normalizeQuery(any(q.query))"),
		countOf("count", "Outcomes: one for each job and server.", "q.is_final"),
		countOf("succeeded", "Those that are OK.", "q.status = 'OK'"),
		countOf("errors", "Those that are FAILED or UNKNOWN.", "q.is_final AND q.status IN ('FAILED', 'UNKNOWN')"),
		countOf("canceled", "Those that are CANCELED.", "q.is_final AND q.status = 'CANCELED'"),
		countOf("discarded", "Those that are DISCARDED.", "q.status = 'DISCARDED'"),
		countOf("retries", "Attempts that led to another.", "NOT q.is_final"),
	}
	for _, verdict := range strings.Fields(verdicts) {
		stats = append(stats,
			countOf(verdict, "Outcomes with this verdict.", "q.is_final AND q.verdict = '"+verdict+"'"))
	}
	stats = append(stats, workOf("", answered)...)
	stats = append(stats, workOf("baseline_", "q.verdict NOT IN ('', 'skipped')")...)
	return append(stats, percentile("lag_p99_ms", "99", "lag_ms", answered))
}

const verdicts = "same renamed order_dependent different unstable error_new error_gone error_changed error_same skipped"

// workOf sums up one side of a comparison. Latencies count only the rows that meet timed.
func workOf(prefix, timed string) (stats []Column) {
	duration := prefix + "duration_ms"
	for _, level := range []string{"50", "90", "95", "99"} {
		stats = append(stats, percentile(prefix+"p"+level+"_ms", level, duration, timed))
	}
	stats = append(stats,
		stat(prefix+"max_ms", "Nullable(Float64)", "The largest "+duration+".",
			"maxOrNullIf(q."+duration+", "+timed+")"),
		stat(prefix+"total_ms", "Float64", "The sum of "+duration+".", "round(sum(q."+duration+"), 3)"))
	for _, read := range []string{prefix + "read_rows", prefix + "read_bytes"} {
		stats = append(stats, stat(read, "UInt64", "The sum of "+read+".", "sum(q."+read+")"))
	}
	return stats
}

// StatsQuery returns the SELECT that sums up the history rows in source, by runner and normalized query.
func StatsQuery(source string) string {
	var list []string
	for _, column := range StatsColumns() {
		list = append(list, column.derived+" AS "+column.Name)
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + source +
		" AS q WHERE q.resolved_by = '' GROUP BY runner, runner_database, normalized_query_hash"
}
