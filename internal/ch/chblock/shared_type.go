package chblock

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// plainTypeName knows the type codes that nothing follows.
func plainTypeName(code int) string {
	names := [...]string{
		"Nothing", "UInt8", "UInt16", "UInt32", "UInt64", "UInt128", "UInt256",
		"Int8", "Int16", "Int32", "Int64", "Int128", "Int256", "Float32", "Float64", "Date", "Date32", "DateTime",
		0x15: "String", 0x1d: "UUID", 0x28: "IPv4", 0x29: "IPv6", 0x2d: "Bool", 0x31: "BFloat16", 0x32: "Time",
	}
	if code >= len(names) {
		return ""
	}
	return names[code]
}

// typeName reads a type in ClickHouse's binary encoding.
func (v *valueReader) typeName() string {
	defer func() { v.depth-- }()
	if !v.descend() {
		return ""
	}
	code := v.byte()
	if name := plainTypeName(code); name != "" {
		return name
	}
	switch code {
	case 0x12:
		return "DateTime(" + sqllex.QuoteString(v.text()) + ")"
	case 0x13:
		return fmt.Sprintf("DateTime64(%d)", v.byte())
	case 0x14:
		return fmt.Sprintf("DateTime64(%d, %s)", v.byte(), sqllex.QuoteString(v.text()))
	case 0x16:
		return fmt.Sprintf("FixedString(%d)", v.count())
	case 0x17:
		return "Enum8(" + v.list(func() string {
			return sqllex.QuoteString(v.text()) + " = " + strconv.Itoa(int(int8(v.byte())))
		}) + ")"
	case 0x18:
		return "Enum16(" + v.list(func() string {
			return sqllex.QuoteString(v.text()) + " = " + strconv.Itoa(int(int16(unsigned(v.take(2)))))
		}) + ")"
	case 0x19, 0x1a, 0x1b, 0x1c:
		return fmt.Sprintf("Decimal(%d, %d)", v.byte(), v.byte())
	case 0x1e:
		return "Array(" + v.typeName() + ")"
	case 0x1f:
		return "Tuple(" + v.list(v.typeName) + ")"
	case 0x20:
		return "Tuple(" + v.list(v.namedType) + ")"
	case 0x22:
		units := chtype.IntervalUnits()
		return "Interval" + units[min(v.byte(), len(units)-1)]
	case 0x23:
		return "Nullable(" + v.typeName() + ")"
	case 0x26:
		return "LowCardinality(" + v.typeName() + ")"
	case 0x27:
		return "Map(" + v.typeName() + ", " + v.typeName() + ")"
	case 0x2a:
		return "Variant(" + v.list(v.typeName) + ")"
	case 0x2b:
		return fmt.Sprintf("Dynamic(max_types=%d)", v.byte())
	case 0x2c:
		return v.text()
	case 0x2e:
		function := v.text()
		if parameters := v.count(); parameters == 0 {
			return "SimpleAggregateFunction(" + function + ", " + v.list(v.typeName) + ")"
		}
	case 0x2f:
		return "Nested(" + v.list(v.namedType) + ")"
	case 0x30:
		return v.jsonTypeName()
	case 0x34:
		return fmt.Sprintf("Time64(%d)", v.byte())
	}
	v.fail(ErrUnreadable)
	return ""
}

func (v *valueReader) namedType() string { return sqllex.QuoteName(v.text()) + " " + v.typeName() }

func (v *valueReader) jsonTypeName() string {
	v.byte() // the version of the encoding
	limits := fmt.Sprintf("max_dynamic_paths=%d, max_dynamic_types=%d", v.count(), v.byte())
	if typed := v.list(v.namedType); typed != "" {
		limits += ", " + typed
	}
	v.list(v.text) // paths to skip
	v.list(v.text) // patterns of paths to skip
	return "JSON(" + limits + ")"
}

// list reads a count and that many items, and joins them with commas.
func (v *valueReader) list(item func() string) string {
	var items []string
	for count := v.count(); count > 0 && v.err == nil; count-- {
		items = append(items, item())
	}
	return strings.Join(items, ", ")
}
