package parameters

import "strings"

// ServerVersion is the PostgreSQL release whose behaviour clients may expect.
const ServerVersion = "15.0"

// A check validates a new value and returns it as SHOW gives it.
type check func(value string) (string, error)

// definition describes one parameter. One without a check cannot be changed.
type definition struct {
	name        string
	initial     string
	description string
	check       check
	// reported parameters are announced to the client when they change.
	reported bool
}

const accepted = "Accepted for PostgreSQL clients; it has no effect."

var (
	isolationLevel = oneOf("read committed", "read uncommitted", "repeatable read", "serializable")
	messageLevel   = oneOf("debug5", "debug4", "debug3", "debug2",
		"debug1", "debug", "log", "info", "notice", "warning", "error")
)

// definitions is in the order of SHOW ALL.
var definitions = []definition{
	{"application_name", "", "The name that the client gave itself.", printable, true},
	{"backslash_quote", "safe_encoding", accepted, anyText, false},
	{"block_size", "8192", "The page size that sizes in the catalog are counted in.", nil, false},
	{"bytea_output", "hex", "The text form of bytea values.", only("hex"), false},
	{"check_function_bodies", "on", accepted, boolean, false},
	{"client_encoding", "UTF8", "The client's character set.", encoding, true},
	{"client_min_messages", "notice", "The least important message that the client is sent.", messageLevel, false},
	{"DateStyle", "ISO, MDY", "The text form of dates and times.", dateStyle, true},
	{"default_table_access_method", "heap", accepted, anyText, false},
	{"default_tablespace", "", accepted, anyText, false},
	{"default_transaction_deferrable", "off", accepted, boolean, false},
	{"default_transaction_isolation", "read committed", accepted, isolationLevel, false},
	{"default_transaction_read_only", "off", "Whether each new transaction refuses writes.", boolean, true},
	{
		"dialect", "auto", "Whose SQL statements are read as: postgresql, clickhouse or auto.",
		oneOf("auto", "postgresql", "clickhouse"), false,
	},
	{"enable_seqscan", "on", accepted, boolean, false},
	{"escape_string_warning", "on", accepted, boolean, false},
	{
		"extra_float_digits", "1", "Accepted for PostgreSQL clients; floats always keep every digit.",
		integer(-15, 3), false,
	},
	{"geqo", "on", accepted, boolean, false},
	{"idle_in_transaction_session_timeout", "0", accepted, duration, false},
	{"idle_session_timeout", "0", accepted, duration, false},
	{"in_hot_standby", "off", "Whether the server is a standby.", nil, true},
	{"integer_datetimes", "on", "Whether binary times are integers.", nil, true},
	{"IntervalStyle", "postgres", "The text form of intervals.", intervalStyle, true},
	{"is_superuser", "off", "Rights are ClickHouse grants, so nobody is a superuser.", nil, true},
	{"jit", "off", accepted, boolean, false},
	{"lc_collate", "C", "The order of text: byte by byte.", nil, false},
	{"lc_ctype", "C.UTF-8", "The classes of characters.", nil, false},
	{"lc_messages", "C", accepted, anyText, false},
	{"lc_monetary", "C", accepted, anyText, false},
	{"lc_numeric", "C", accepted, anyText, false},
	{"lc_time", "C", accepted, anyText, false},
	{"lock_timeout", "0", accepted, duration, false},
	{"max_function_args", "100", "PostgreSQL's limit on a function's arguments.", nil, false},
	{"max_identifier_length", "63", "PostgreSQL's limit on a name's length.", nil, false},
	{"max_index_keys", "32", "PostgreSQL's limit on an index's columns.", nil, false},
	{"password_encryption", "scram-sha-256", accepted, anyText, false},
	{"plan_cache_mode", "auto", accepted, anyText, false},
	{"restrict_nonsystem_relation_kind", "", accepted, anyText, false},
	{"role", "none", "Statements always run as the user who logged in.", anyText, false},
	{"row_security", "on", accepted, boolean, false},
	{"search_path", "", "Names without a database are looked up in the first of these that exists.", nameList, false},
	{"server_encoding", "UTF8", "The server's character set.", nil, true},
	{"server_version", ServerVersion, "The PostgreSQL release that clickrunner behaves as.", nil, true},
	{"server_version_num", "150000", "That release as a number.", nil, false},
	{"session_authorization", "", "The user who logged in.", anyText, true},
	{"standard_conforming_strings", "on", "Off gives backslashes in '...' ClickHouse's meaning.", boolean, true},
	{"statement_timeout", "0", "How long a statement may run; 0 is no limit.", duration, false},
	{"synchronize_seqscans", "on", accepted, boolean, false},
	{"synchronous_commit", "on", accepted, anyText, false},
	{"TimeZone", "UTC", "The zone that times are shown and read in.", anyText, true},
	{"transaction_deferrable", "", accepted, boolean, false},
	{"transaction_isolation", "", accepted, isolationLevel, false},
	{"transaction_read_only", "", "Whether this transaction refuses writes.", boolean, false},
	{"transaction_timeout", "0", accepted, duration, false},
	{"work_mem", "4MB", accepted, anyText, false},
	{"xmloption", "content", accepted, anyText, false},
}

var definitionsByName = func() map[string]*definition {
	byName := make(map[string]*definition, len(definitions))
	for i := range definitions {
		byName[strings.ToLower(definitions[i].name)] = &definitions[i]
	}
	return byName
}()

// IsPostgres reports whether name is a PostgreSQL parameter, built in or
// made up by the client with a dot in it. Any other name is ClickHouse's.
func IsPostgres(name string) bool {
	return definitionsByName[strings.ToLower(name)] != nil || strings.Contains(name, ".")
}

// Title returns name as SHOW heads its column.
func Title(name string) string {
	if known := definitionsByName[strings.ToLower(name)]; known != nil {
		return known.name
	}
	return name
}
