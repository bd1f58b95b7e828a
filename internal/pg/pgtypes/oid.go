package pgtypes

// Unspecified is the type of a parameter that the client left to the server.
const Unspecified OID = 0

// Scalar types.
const (
	Bool        OID = 16
	Bytea       OID = 17
	Char        OID = 18
	Name        OID = 19
	Int8        OID = 20
	Int2        OID = 21
	Int2Vector  OID = 22
	Int4        OID = 23
	RegProc     OID = 24
	Text        OID = 25
	ObjectID    OID = 26
	XID         OID = 28
	OIDVector   OID = 30
	JSON        OID = 114
	NodeTree    OID = 194
	CIDR        OID = 650
	Float4      OID = 700
	Float8      OID = 701
	Unknown     OID = 705
	Inet        OID = 869
	ACLItem     OID = 1033
	BPChar      OID = 1042
	Varchar     OID = 1043
	Date        OID = 1082
	Time        OID = 1083
	Timestamp   OID = 1114
	TimestampTZ OID = 1184
	Interval    OID = 1186
	TimeTZ      OID = 1266
	Numeric     OID = 1700
	RegClass    OID = 2205
	RegType     OID = 2206
	Record      OID = 2249
	Void        OID = 2278
	UUID        OID = 2950
	JSONB       OID = 3802
	RegSchema   OID = 4089
	RegRole     OID = 4096
)

// Array types that are named in code.
const (
	TextArray OID = 1009
)
