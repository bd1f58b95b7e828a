package chconn

import (
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/spool"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Purpose says on whose behalf a connection's queries run. The server logs it
// as client_name, which no query text can change.
type Purpose uint8

// The purposes.
const (
	Internal  Purpose = iota // clickrunner's own queries
	Forwarded                // a client's statements
	Job                      // a runner's jobs
)

// ClientName is the purpose as system.query_log shows it. After Select, the
// driver's own name follows it.
func (p Purpose) ClientName() string {
	return [...]string{Internal: "clickrunner internal", Forwarded: "clickrunner", Job: "clickrunner QueryRunner"}[p]
}

// Query is one statement. Nothing in it is kept once it has been sent.
type Query struct {
	// Database and Purpose choose the connection in a Pool. A Conn ignores them.
	Database string
	Purpose  Purpose

	// ID is the query_id. The server makes one up when it is empty.
	ID       string
	Text     string
	Settings []Setting
	Params   []Param
	External []Table
	// Spool, if set, takes the strings of a block that is too large for memory.
	Spool *spool.Share
	// OnSummary sees the result's totals and extremes, which are otherwise left out.
	OnSummary func(Summary, *chblock.Block)
	// OnNode is told which node the query is about to be sent to.
	OnNode func(NodeID)
	// IsLookup is set by Lookup.
	IsLookup bool

	// secondary sends it as a server passes a query on to another.
	secondary bool
	// isOneRow says that the answer is never more.
	isOneRow bool
}

// Summary is a kind of rows that follow a result.
type Summary string

// The summaries.
const (
	Totals   Summary = "totals"
	Extremes Summary = "extremes"
)

// Setting is a query setting. Of two with one name, the later wins.
type Setting struct {
	Name, Value string
	// Optional leaves the setting out where the user may not change it or the
	// server lacks it.
	Optional bool
}

// Param is the value of a {name:Type} placeholder.
type Param struct {
	Name string
	// Value is written as a field of TabSeparated is; \N is NULL.
	Value string
}

var fieldEscaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// StringParam returns the value of a String placeholder.
func StringParam(name, value string) Param {
	return Param{Name: name, Value: fieldEscaper.Replace(value)}
}

// Table is an external table: rows that travel with a query and that it reads
// by name. It needs at least one block, if only an empty one, for its columns.
type Table struct {
	Name string
	// Blocks may send the same block again and again, refilled. If it fails,
	// the query does not run.
	Blocks func(send func(*chblock.Block) error) error
}

// Progress is how much work a query has done.
type Progress struct {
	ReadRows, ReadBytes       uint64
	WrittenRows, WrittenBytes uint64
	// ResultRows and ResultBytes count the rows that were sent.
	ResultRows, ResultBytes uint64
	// PeakMemory is in bytes. A server reports it only under MeasureMemory.
	PeakMemory uint64
}

// MeasureMemory is the setting that has a server report a query's memory.
func MeasureMemory() Setting { return Setting{Name: profileEventsSetting, Value: "1", Optional: true} }

const (
	discardSetting       = "discard_query_data"
	profileEventsSetting = "send_profile_events"
	// These two change the Native format, which the connection must understand.
	encodeTypesSetting = "output_format_native_encode_types_in_binary_format"
	decodeTypesSetting = "input_format_native_decode_types_in_binary_format"
)

// check refuses a query whose answer this client could not decode, or that the server
// would misread.
func (c *Conn) check(q *Query) error {
	for _, setting := range q.Settings {
		if setting.Name == "" {
			return cherr.Errorf(cherr.UnknownSetting, "A setting has an empty name")
		}
	}
	if q.IsLookup {
		if err := c.profile.lookups.admit(q.Text); err != nil {
			return err
		}
	}
	if len(q.Params) > 0 && !proto.FeatureParameters.In(c.revision) {
		return cherr.Errorf(cherr.NotImplemented, "ClickHouse %s is too old for query parameters", c.server.Version)
	}
	if strings.Contains(q.Text, encodeTypesSetting) {
		statement := q.Text
		if dataStart := sqlkind.InspectInsert(statement, sqllex.ClickHouse).DataStart; dataStart > 0 {
			statement = statement[:dataStart]
		}
		scanner := sqllex.NewScanner(statement, sqllex.ClickHouse)
		for token := scanner.Next(); token.Kind != sqllex.EOF; token = scanner.Next() {
			if token.IsName() && token.Value() == encodeTypesSetting &&
				(!scanner.Next().Is("=") || scanner.Peek().Value() != "0") {
				return cherr.Errorf(cherr.NotImplemented, "Setting %s is not supported", encodeTypesSetting)
			}
		}
	}
	return nil
}

// encodeInfo returns the part of a query packet that describes the client.
func (c *Conn) encodeInfo(purpose Purpose, secondary bool) []byte {
	kind := proto.ClientQueryInitial
	if secondary {
		kind = proto.ClientQuerySecondary
	}
	major, minor := clientMajor, clientMinor
	if c.sentSecondary {
		// On such a connection a server takes a low version for an old server's, and turns its analyzer off.
		major, minor = c.server.Version.Major, c.server.Version.Minor
	}
	var info proto.Buffer
	proto.ClientInfo{
		ProtocolVersion: c.offeredRevision(),
		Major:           major,
		Minor:           minor,
		Interface:       proto.InterfaceTCP,
		Query:           kind,
		InitialAddress:  "0.0.0.0:0",
		ClientName:      purpose.ClientName(),
	}.EncodeAware(&info, c.revision)
	return info.Buf
}

func (c *Conn) encodeQuery(q *Query, discard bool) {
	out := &c.out
	proto.ClientCodeQuery.Encode(out)
	out.PutString(q.ID)
	if q.secondary || q.IsLookup && c.profile.lookups.secondary && isSelect(q.Text) {
		c.sentSecondary = true
		c.info = c.encodeInfo(c.route.purpose, false)
		out.PutRaw(c.encodeInfo(Internal, true))
	} else {
		out.PutRaw(c.info)
	}

	endpointSettings, ownSettings := c.settingsOf(q)
	c.encodeSettings(endpointSettings)
	if c.mayOmitEvents {
		proto.Setting{Key: profileEventsSetting, Value: "0"}.Encode(out)
	}
	c.encodeSettings(ownSettings)
	if discard && c.mayDiscard {
		proto.Setting{Key: discardSetting, Value: "1"}.Encode(out)
	}
	out.PutString("")

	out.PutString("") // the secret between servers
	proto.StageComplete.Encode(out)
	out.PutBool(c.compressor != nil)
	out.PutString(q.Text)
	if proto.FeatureParameters.In(c.revision) {
		for _, param := range q.Params {
			proto.Parameter{Key: param.Name, Value: sqllex.QuoteString(param.Value)}.Encode(out)
		}
		out.PutString("")
	}
}

func (c *Conn) leavesOut(setting Setting) bool {
	return setting.Optional && !c.Allows(setting.Name) ||
		setting.Name == encodeTypesSetting || setting.Name == decodeTypesSetting
}

func (c *Conn) encodeSettings(settings []Setting) {
	for _, setting := range settings {
		switch {
		case c.leavesOut(setting):
		case c.profile.isCustom(setting.Name):
			proto.Setting{Key: setting.Name, Value: sqllex.QuoteString(setting.Value), Custom: true}.Encode(&c.out)
		default:
			proto.Setting{Key: setting.Name, Value: setting.Value, Important: !setting.Optional}.Encode(&c.out)
		}
	}
}
