package dialect

import (
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func byteaFunctions(t functionTable) {
	ofBytes := func(pattern string, build builder) {
		t.builder(pattern, func(c *compiler, args []expr) expr {
			result := build(c, args)
			return result.as(result.sql, byteaType)
		})
	}
	const (
		head = "substring($1, 1, toInt64($3) - 1)"
		// kept has the positions of the bytes in $1 that are not in $2.
		kept = "arrayFilter(_at -> position($2, substring($1, _at, 1)) = 0, range(1, toUInt64(length($1)) + 1))"
	)
	ofBytes("substring substr(bytea, int4)", keepingNulls("substring($1, greatest(toInt64($2), 1))"))
	ofBytes("substring substr(bytea, int4, int4)", keepingNulls(guarded("$3 < 0", sqlstate.SubstringError,
		"negative substring length not allowed",
		"substring($1, greatest(toInt64($2), 1), greatest(toInt64($3) + least(toInt64($2), 1) - 1, 0))")))
	for pattern, length := range map[string]string{"int4": "toInt64(length($2))", "int4, int4": "$4"} {
		t.template("overlay(bytea, bytea, "+pattern+")", guarded("$3 < 1", sqlstate.SubstringError,
			"negative substring length not allowed",
			"concat("+head+", $2, substring($1, greatest($3 + "+length+", 1) + 0 * "+length+"))"))
	}
	for name, part := range map[string]string{
		"btrim": "_kept[1], toInt64(_kept[-1]) - toInt64(_kept[1]) + 1", "ltrim": "_kept[1]", "rtrim": "1, _kept[-1]",
	} {
		t.builder(name+"(bytea, bytea)", func(c *compiler, args []expr) expr {
			positions := c.apply(kept, arrayOf(int8Type), args...)
			return c.apply("arrayMap(_kept -> if(empty(_kept), '', substring($1, "+part+")), [$2])[1]",
				byteaType, args[0], positions)
		})
	}
	t.template("position(bytea, bytea)", "toInt32(position($1, $2))")
	t.template("bit_count(bytea)", "toInt64(bitCount($1))")
	inRange := func(bits, value string) string {
		return guarded("$2 < 0 OR $2 >= length($1) * "+bits,
			sqlstate.ArraySubscriptError, "index out of valid range", value)
	}
	const byteOfBit = "reinterpretAsUInt8(substring($1, intDiv($2, 8) + 1, 1))"
	t.template("get_byte", inRange("1", "toInt32(reinterpretAsUInt8(substring($1, $2 + 1, 1)))"))
	t.template("get_bit(bytea, int8)", inRange("8", "toInt32(bitAnd(bitShiftRight("+byteOfBit+", abs($2 % 8)), 1))"))
	t.template("set_byte", inRange("1", "concat(substring($1, 1, $2), char(bitAnd($3, 255)), substring($1, $2 + 2))"))
	for _, bits := range []string{"224", "256", "384", "512"} {
		t.template("sha"+bits, "unhex(hex(SHA"+bits+"($1)))")
	}
}

// escapedBytes doubles a backslash, and writes NUL and the bytes outside ASCII in octal.
const escapedBytes = `if(isNull($1), NULL, arrayStringConcat(arrayMap(_byte -> multiIf(_byte = 92, '\\\\', ` +
	`_byte BETWEEN 1 AND 127, char(_byte), ` +
	`char(92, 48 + intDiv(_byte, 64), 48 + intDiv(_byte, 8) % 8, 48 + _byte % 8)), ` +
	`arrayMap(_pair -> reinterpretAsUInt8(unhex(_pair)), extractAll(hex(ifNull($1, '')), '..')))))`

// parseBytes reads a text that is in hex or has no backslash.
var parseBytes = "if(" + failIf(`position($1, '\\') > 0 AND NOT match($1, '^\\\\x([0-9a-fA-F]{2})*$')`,
	sqlstate.FeatureNotSupported, "a cast from text to bytea is not supported for escapes other than plain hex") +
	` = 0 AND startsWith($1, '\\x'), unhex(substring($1, 3)), $1)`
