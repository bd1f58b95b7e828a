package cherr

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"
)

// Code is a ClickHouse error code.
type Code int32

// The codes that clickrunner raises or acts on.
const (
	NotFoundColumnInBlock           Code = 10
	DuplicateColumn                 Code = 15
	NoSuchColumnInTable             Code = 16
	NumberOfColumnsDoesntMatch      Code = 20
	CannotParseInputAssertionFailed Code = 27
	BadArguments                    Code = 36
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
	IncorrectQuery                  Code = 80
	UnknownDatabase                 Code = 81
	DatabaseAlreadyExists           Code = 82
	UnknownSetting                  Code = 115
	TimeoutExceeded                 Code = 159
	Readonly                        Code = 164
	BadGet                          Code = 170
	UnknownUser                     Code = 192
	TooManySimultaneousQueries      Code = 202
	NoFreeConnection                Code = 203
	SocketTimeout                   Code = 209
	NetworkError                    Code = 210
	QueryIsAlreadyRunning           Code = 216
	MemoryLimitExceeded             Code = 241
	TableIsReadOnly                 Code = 242
	TooManyParts                    Code = 252
	AllConnectionTriesFailed        Code = 279
	TooFewLiveReplicas              Code = 285
	UnknownStatusOfInsert           Code = 319
	Unfinished                      Code = 341
	TableTooLargeToDrop             Code = 359
	QueryIsProhibited               Code = 392
	QueryWasCancelled               Code = 394
	CannotScheduleTask              Code = 439
	SettingConstraintViolation      Code = 452
	ViolatedConstraint              Code = 469
	AccessDenied                    Code = 497
	AuthenticationFailed            Code = 516
	ClusterDoesntExist              Code = 701
	AsyncLoadWaitFailed             Code = 722
	QueryWasCancelledByClient       Code = 735
	ServerOverloaded                Code = 745
	KeeperException                 Code = 999
)

// namesTable is the output of ClickHouse's errorCodeToName: a code and its
// name on each line. A server sends only the code.
//
//go:embed names.tsv
var namesTable string

var names = sync.OnceValue(func() map[Code]string {
	byCode := map[Code]string{}
	for line := range strings.Lines(namesTable) {
		number, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		code, _ := strconv.Atoi(number) // a test compares the table with a server's
		byCode[Code(code)] = name
	}
	return byCode
})

// String returns ClickHouse's name for the code.
func (c Code) String() string {
	if name, known := names()[c]; known {
		return name
	}
	return "UNKNOWN"
}
