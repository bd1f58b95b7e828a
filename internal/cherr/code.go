package cherr

import "github.com/clickrunner/clickrunner/internal/sqlstate"

// Code is a ClickHouse error code.
type Code int32

// The codes that clickrunner raises or acts on.
const (
	CannotParseText                 Code = 6
	DuplicateColumn                 Code = 15
	NoSuchColumnInTable             Code = 16
	NumberOfColumnsDoesntMatch      Code = 20
	CannotParseInputAssertionFailed Code = 27
	BadArguments                    Code = 36
	CannotParseDate                 Code = 38
	CannotParseDatetime             Code = 41
	NumberOfArgumentsDoesntMatch    Code = 42
	IllegalTypeOfArgument           Code = 43
	IllegalColumn                   Code = 44
	UnknownFunction                 Code = 46
	UnknownIdentifier               Code = 47
	NotImplemented                  Code = 48
	LogicalError                    Code = 49
	UnknownType                     Code = 50
	TypeMismatch                    Code = 53
	UnknownStorage                  Code = 56
	TableAlreadyExists              Code = 57
	UnknownTable                    Code = 60
	SyntaxError                     Code = 62
	ArgumentOutOfBound              Code = 69
	CannotConvertType               Code = 70
	CannotParseNumber               Code = 72
	IncorrectQuery                  Code = 80
	UnknownDatabase                 Code = 81
	DatabaseAlreadyExists           Code = 82
	UnknownSetting                  Code = 115
	IllegalDivision                 Code = 153
	TimeoutExceeded                 Code = 159
	Readonly                        Code = 164
	BadGet                          Code = 170
	UnknownUser                     Code = 192
	TooManySimultaneousQueries      Code = 202
	SocketTimeout                   Code = 209
	NetworkError                    Code = 210
	MemoryLimitExceeded             Code = 241
	AllConnectionTriesFailed        Code = 279
	QueryWasCancelled               Code = 394
	ViolatedConstraint              Code = 469
	AccessDenied                    Code = 497
	AuthenticationFailed            Code = 516
	ClusterDoesntExist              Code = 701
	QueryWasCancelledByClient       Code = 735
)

var codes = map[Code]struct {
	name  string
	state sqlstate.Code
}{
	CannotParseText:                 {"CANNOT_PARSE_TEXT", sqlstate.InvalidTextRepresentation},
	DuplicateColumn:                 {"DUPLICATE_COLUMN", sqlstate.DuplicateColumn},
	NoSuchColumnInTable:             {"NO_SUCH_COLUMN_IN_TABLE", sqlstate.UndefinedColumn},
	NumberOfColumnsDoesntMatch:      {"NUMBER_OF_COLUMNS_DOESNT_MATCH", sqlstate.SyntaxError},
	CannotParseInputAssertionFailed: {"CANNOT_PARSE_INPUT_ASSERTION_FAILED", sqlstate.InvalidTextRepresentation},
	BadArguments:                    {"BAD_ARGUMENTS", sqlstate.InvalidParameterValue},
	CannotParseDate:                 {"CANNOT_PARSE_DATE", sqlstate.InvalidDatetimeFormat},
	CannotParseDatetime:             {"CANNOT_PARSE_DATETIME", sqlstate.InvalidDatetimeFormat},
	NumberOfArgumentsDoesntMatch:    {"NUMBER_OF_ARGUMENTS_DOESNT_MATCH", sqlstate.UndefinedFunction},
	IllegalTypeOfArgument:           {"ILLEGAL_TYPE_OF_ARGUMENT", sqlstate.UndefinedFunction},
	IllegalColumn:                   {"ILLEGAL_COLUMN", sqlstate.InvalidTableDefinition},
	UnknownFunction:                 {"UNKNOWN_FUNCTION", sqlstate.UndefinedFunction},
	UnknownIdentifier:               {"UNKNOWN_IDENTIFIER", sqlstate.UndefinedColumn},
	NotImplemented:                  {"NOT_IMPLEMENTED", sqlstate.FeatureNotSupported},
	LogicalError:                    {"LOGICAL_ERROR", sqlstate.InternalError},
	UnknownType:                     {"UNKNOWN_TYPE", sqlstate.UndefinedObject},
	TypeMismatch:                    {"TYPE_MISMATCH", sqlstate.DatatypeMismatch},
	UnknownStorage:                  {"UNKNOWN_STORAGE", sqlstate.UndefinedObject},
	TableAlreadyExists:              {"TABLE_ALREADY_EXISTS", sqlstate.DuplicateTable},
	UnknownTable:                    {"UNKNOWN_TABLE", sqlstate.UndefinedTable},
	SyntaxError:                     {"SYNTAX_ERROR", sqlstate.SyntaxError},
	ArgumentOutOfBound:              {"ARGUMENT_OUT_OF_BOUND", sqlstate.NumericValueOutOfRange},
	CannotConvertType:               {"CANNOT_CONVERT_TYPE", sqlstate.CannotCoerce},
	CannotParseNumber:               {"CANNOT_PARSE_NUMBER", sqlstate.InvalidTextRepresentation},
	IncorrectQuery:                  {"INCORRECT_QUERY", sqlstate.SyntaxError},
	UnknownDatabase:                 {"UNKNOWN_DATABASE", sqlstate.InvalidCatalogName},
	DatabaseAlreadyExists:           {"DATABASE_ALREADY_EXISTS", sqlstate.DuplicateDatabase},
	UnknownSetting:                  {"UNKNOWN_SETTING", sqlstate.UndefinedObject},
	IllegalDivision:                 {"ILLEGAL_DIVISION", sqlstate.DivisionByZero},
	TimeoutExceeded:                 {"TIMEOUT_EXCEEDED", sqlstate.QueryCanceled},
	Readonly:                        {"READONLY", sqlstate.ReadOnlyTransaction},
	BadGet:                          {"BAD_GET", sqlstate.DatatypeMismatch},
	UnknownUser:                     {"UNKNOWN_USER", sqlstate.UndefinedObject},
	TooManySimultaneousQueries:      {"TOO_MANY_SIMULTANEOUS_QUERIES", sqlstate.TooManyConnections},
	SocketTimeout:                   {"SOCKET_TIMEOUT", sqlstate.ConnectionFailure},
	NetworkError:                    {"NETWORK_ERROR", sqlstate.ConnectionFailure},
	MemoryLimitExceeded:             {"MEMORY_LIMIT_EXCEEDED", sqlstate.OutOfMemory},
	AllConnectionTriesFailed:        {"ALL_CONNECTION_TRIES_FAILED", sqlstate.UnableToConnect},
	QueryWasCancelled:               {"QUERY_WAS_CANCELLED", sqlstate.QueryCanceled},
	ViolatedConstraint:              {"VIOLATED_CONSTRAINT", sqlstate.CheckViolation},
	AccessDenied:                    {"ACCESS_DENIED", sqlstate.InsufficientPrivilege},
	AuthenticationFailed:            {"AUTHENTICATION_FAILED", sqlstate.InvalidPassword},
	ClusterDoesntExist:              {"CLUSTER_DOESNT_EXIST", sqlstate.UndefinedObject},
	QueryWasCancelledByClient:       {"QUERY_WAS_CANCELLED_BY_CLIENT", sqlstate.QueryCanceled},
}

// String returns ClickHouse's name for the code.
func (c Code) String() string { return codes[c].name }

// SQLState returns the closest SQLSTATE.
func (c Code) SQLState() sqlstate.Code {
	if known, ok := codes[c]; ok {
		return known.state
	}
	return sqlstate.ExternalRoutineException
}
