package dialect

import (
	"maps"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

func stringFunctions() []definition {
	const (
		// A start before the first character uses up part of the length.
		substring = "substringUTF8($1, greatest(toInt64($2), 1), greatest(toInt64($3) + least(toInt64($2), 1) - 1, 0))"
		leftPart  = "substringUTF8($1, 1, if($2 < 0, greatest(toInt64(lengthUTF8($1)) + $2, 0), toInt64($2)))"
		rightPart = "substringUTF8($1, if($2 < 0, 1 - toInt64($2), greatest(toInt64(lengthUTF8($1)) - $2, 0) + 1))"
	)
	return []definition{
		{"||(text, text) text", template("concat($1, $2)")},
		{"||(bytea, bytea) bytea", template("concat($1, $2)")},
		{"||(any, any) any", builder((*compiler).concatenate)},
		{"concat(any...) any", builder((*compiler).concat)},
		{"concat_ws(text, any...) any", builder((*compiler).concatWithSeparator)},
		{"format(text) any", builder((*compiler).format)},
		{"format(text, any...) any", builder((*compiler).format)},
		{"length|char_length|character_length(text) int4", template("toInt32(lengthUTF8($1))")},
		{"octet_length(text) int4", template("toInt32(length($1))")},
		{"length|octet_length(bytea) int4", template("toInt32(length($1))")},
		{"bit_length(text) int4", template("toInt32(length($1) * 8)")},
		{"lower(text) text", template(lowerCase)},
		{"upper(text) text", template(upperCase)},
		{"initcap(text) text", template("initcapUTF8($1)")},
		{"reverse(text) text", template("reverseUTF8($1)")},
		{"substring|substr(text, int4) any", strict("substringUTF8($1, greatest(toInt64($2), 1))", textType)},
		{"substring|substr(text, int4, int4) any", builder(func(c *compiler, args []expr) expr {
			if length := args[2].literal; length == nil || strings.HasPrefix(length.text, "-") {
				args[2] = c.apply(guarded("$1 < 0", sqlstate.SubstringError,
					"negative substring length not allowed", "$1"), int4Type, args[2])
			}
			return c.strictly(substring, textType, args)
		})},
		{"left(text, int4) any", strict(leftPart, textType)},
		{"right(text, int4) any", strict(rightPart, textType)},
		{"overlay(text, text, int4) text", template("overlayUTF8($1, $2, $3)")},
		{"overlay(text, text, int4, int4) text", template("overlayUTF8($1, $2, $3, $4)")},
		{"position|strpos(text, text) int4", template("toInt32(positionUTF8($1, $2))")},
		{"starts_with|^@(text, text) bool", template("startsWith($1, $2)")},
		{"replace(text, text, text) text", template("replaceAll($1, $2, $3)")},
		{"translate(text, text, text) any", builder((*compiler).translate)},
		{"repeat(text, int4) any", strict("repeat($1, greatest($2, 0))", textType)},
		{"lpad(text, int4) any", strict("leftPadUTF8($1, greatest($2, 0), ' ')", textType)},
		{"rpad(text, int4) any", strict("rightPadUTF8($1, greatest($2, 0), ' ')", textType)},
		{"lpad(text, int4, text) any", strict("concat("+padding+", substringUTF8($1, 1, greatest($2, 0)))", textType)},
		{"rpad(text, int4, text) any", strict("concat(substringUTF8($1, 1, greatest($2, 0)), "+padding+")", textType)},
		{"btrim(text) text", template("trimBoth($1, ' ')")},
		{"ltrim(text) text", template("trimLeft($1, ' ')")},
		{"rtrim(text) text", template("trimRight($1, ' ')")},
		{"btrim(text, text) any", trimming("^[$]+|[$]+\\z")},
		{"ltrim(text, text) any", trimming("^[$]+")},
		{"rtrim(text, text) any", trimming("[$]+\\z")},
		{"split_part(text, text, int4) any", builder((*compiler).splitPart)},
		{
			"ascii(text) int4",
			template("toInt32(reinterpretAsUInt32(convertCharset(substringUTF8($1, 1, 1), 'UTF-8', 'UTF-32LE')))"),
		},
		{"chr(int4) text", template("decodeXMLComponent(concat('&#', toString($1), ';'))")},
		{"md5(text) text", template("lower(hex(MD5($1)))")},
		{"md5(bytea) text", template("lower(hex(MD5($1)))")},
		{"sha256(bytea) bytea", template("unhex(hex(SHA256($1)))")},
		{"to_hex(int4) text", template("replaceRegexpOne(lower(hex(toUInt32($1))), '^0(.)', '\\\\1')")},
		{"to_hex(int8) text", template("replaceRegexpOne(lower(hex(toUInt64($1))), '^0(.)', '\\\\1')")},
		{
			"encode(bytea, text) any", coding(map[string]string{
				"hex": "lower(hex($1))", "base64": `replaceRegexpAll(base64Encode($1), '.{76}', '\\0\n')`,
			}, textType),
		},
		{
			"decode(text, text) any", coding(map[string]string{
				"hex": "unhex($1)", "base64": `base64Decode(replaceRegexpAll($1, '\\s', ''))`,
			}, byteaType),
		},
		{"convert_to(text, name) any", coding(map[string]string{"utf8": "$1"}, byteaType)},
		{"convert_from(bytea, name) any", coding(map[string]string{"utf8": "$1"}, textType)},
		{"quote_literal(any) any", builder(func(c *compiler, args []expr) expr { return c.quoteLiteral(args[0]) })},
		{
			"quote_nullable(any) any",
			builder(func(c *compiler, args []expr) expr { return orText(c.quoteLiteral(args[0]), "NULL") }),
		},
		{"gen_random_uuid() any", builder(func(c *compiler, _ []expr) expr {
			return expr{sql: call("generateUUIDv4", c.newName("")), typ: uuidType}
		})},
		{"host(inet) text", template("$1")},
		{"<<=(inet, inet) bool", template(inNetwork)},
		{"<<(inet, inet) bool", template(inLargerNetwork)},
		{">>=(inet, inet) bool", template(swapped(inNetwork))},
		{">>(inet, inet) bool", template(swapped(inLargerNetwork))},
		{"pg_size_pretty(int8) any", builder((*compiler).prettySize)},
		{"pg_size_pretty(numeric) any", builder((*compiler).prettySize)},
		{"num_nulls(any...) any", counting(expr.isNull)},
		{"num_nonnulls(any...) any", counting(func(e expr) string { return "(NOT " + e.isNull() + ")" })},
	}
}

// PostgreSQL changes case one character for one. ClickHouse makes SS of ß, two
// characters of İ, and a different letter of a Σ that ends a word.
const (
	lowerCase   = "lowerUTF8(replaceAll(replaceAll($1, 'İ', 'i'), 'Σ', 'σ'))"
	upperLetter = "if(lengthUTF8(upperUTF8(_letter)) = 1, upperUTF8(_letter), " +
		"translateUTF8(_letter, 'ᾀᾁᾂᾃᾄᾅᾆᾇᾐᾑᾒᾓᾔᾕᾖᾗᾠᾡᾢᾣᾤᾥᾦᾧᾳῃῳ', 'ᾈᾉᾊᾋᾌᾍᾎᾏᾘᾙᾚᾛᾜᾝᾞᾟᾨᾩᾪᾫᾬᾭᾮᾯᾼῌῼ'))"
	upperCase = "if(lengthUTF8(upperUTF8($1)) > lengthUTF8($1), " +
		"arrayStringConcat(arrayMap(_letter -> " + upperLetter + ", ngrams(ifNull($1, ''), 1))), upperUTF8($1))"
)

// An address $1 is in the network $2, whose text has no mask if it is one address.
const (
	inNetwork = "if(isNull($1) OR isNull($2), NULL, isIPAddressInRange($1, ifNull(concat($2, " +
		"multiIf(position($2, '/') > 0, '', position($2, ':') > 0, '/128', '/32')), '::/0')))"
	inLargerNetwork = "if(position($2, '/') > 0, " + inNetwork + ", " + inNetwork + " > 1)"
)

// swapped is a template with its two arguments exchanged.
func swapped(template string) string {
	return strings.NewReplacer("$1", "$2", "$2", "$1").Replace(template)
}

// prettySize takes the first unit in which the size, rounded, is under 10240.
func (c *compiler) prettySize(args []expr) expr {
	template := "multiIf(abs($1) < 10240, concat($2, ' bytes')"
	for i, unit := range []string{"kB", "MB", "GB", "TB", "PB"} {
		halves := "intDiv($1, " + itoa(512<<(10*i)) + ")"
		template += when(unit != "PB", ", abs("+halves+") < 20479") +
			", concat(toString(intDiv(" + halves + " + sign($1), 2)), ' " + unit + "')"
	}
	return c.apply(template+")", textType, args[0].as(call("toInt128", args[0].sql), int8Type), c.text(args[0]))
}

// padding is as much of $3, repeated, as makes $1 as long as $2.
const padding = "substringUTF8(repeat($3, greatest($2, 0)), 1, greatest($2 - toInt64(lengthUTF8($1)), 0))"

// strict makes a function whose template, by using greatest or least, would lose a NULL.
func strict(template string, result sqlType) builder {
	return func(c *compiler, args []expr) expr { return c.strictly(template, result, args) }
}

func (c *compiler) strictly(template string, result sqlType, args []expr) expr {
	e := c.apply(template, result, args...)
	for _, arg := range args[1:] {
		if arg.nullable {
			e = e.unless(arg.isNull())
		}
	}
	return e
}

func counting(test func(expr) string) builder {
	return func(c *compiler, args []expr) expr {
		return expr{sql: call("toInt32", strings.Join(mapped(mapped(args, c.settled), test), " + ")), typ: int4Type}
	}
}

// concatenate compiles || on anything but two texts.
func (c *compiler) concatenate(args []expr) expr {
	left, right := args[0], args[1]
	switch {
	case left.typ.array || right.typ.array:
		return c.concatArrays(args)
	case left.typ.isJSON() && !right.typ.isText(), right.typ.isJSON() && !left.typ.isText():
		panic(refuse("operator || on json"))
	case !slices.ContainsFunc(args, func(e expr) bool { return e.typ.isText() || e.typ.isUnknown() }):
		panic(noOperator("||", args...))
	}
	return c.apply("concat($1, $2)", textType, c.cast(left, textType), c.cast(right, textType))
}

// orText is a text with another in place of NULL.
func orText(e expr, text string) expr {
	if e.nullable {
		e.sql = call("ifNull", e.sql, sqllex.QuoteString(text))
	}
	return expr{sql: e.sql, typ: textType}
}

func (c *compiler) concat(args []expr) expr {
	texts := mapped(args, func(e expr) string { return orText(c.text(e), "").sql })
	return expr{sql: call("concat", texts...), typ: textType}
}

func (c *compiler) concatWithSeparator(args []expr) expr {
	texts := mapped(args[1:], func(e expr) string { return c.text(e).sql })
	return c.arrayToString([]expr{{sql: "[" + strings.Join(texts, ", ") + "]", typ: arrayOf(textType)}, args[0]})
}

func (c *compiler) quoteLiteral(e expr) expr {
	return c.apply(`concat(if(position($1, '\\') > 0, 'E\'', '\''), replaceRegexpAll($1, '[\'\\\\]', '\\0\\0'), '\'')`,
		textType, c.cast(e, textType))
}

func (c *compiler) format(args []expr) expr {
	format, values := constantText(args[0], "a format", "YYYY"), args[1:]
	if len(values) > 0 && c.Session.Dialect == Auto && sqlkind.IsBraceFormat(format) {
		panic(reject(sqlstate.InvalidParameterValue, "format() has {} in place of %%s"))
	}
	var pieces []expr
	for {
		text, rest, found := strings.Cut(format, "%")
		pieces = append(pieces, c.textLiteral(text))
		switch {
		case !found:
			return c.concat(pieces)
		case strings.HasPrefix(rest, "%"):
			pieces = append(pieces, c.textLiteral("%"))
		case rest == "" || rest[0] != 's' && rest[0] != 'L':
			panic(refuse("a format specifier other than %s and %L"))
		case len(values) == 0:
			panic(invalid(sqlstate.InvalidParameterValue, "too few arguments for format()"))
		case rest[0] == 's':
			pieces, values = append(pieces, values[0]), values[1:]
		default:
			pieces, values = append(pieces, orText(c.quoteLiteral(c.text(values[0])), "NULL")), values[1:]
		}
		format = rest[1:]
	}
}

// trimming makes a trim whose pattern has $ for the characters, since ClickHouse's trims bytes.
func trimming(pattern string) builder {
	return func(c *compiler, args []expr) expr {
		class := c.fill(`replaceRegexpAll($1, '[[:punct:]]', '\\\\\\0')`, args[1].sql)
		pieces := mapped(strings.Split(pattern, "$"), sqllex.QuoteString)
		regex := call("concat", strings.Join(pieces, ", "+class+", "))
		trimmed := c.fill("replaceRegexpAll($1, if(empty($2), '^\\\\z', $3), '')", args[0].sql, args[1].sql, regex)
		return expr{sql: trimmed, typ: textType, nullable: anyNullable(args)}
	}
}

func (c *compiler) translate(args []expr) expr {
	from, to := []rune(constantText(args[1], "a set of characters", "a")),
		[]rune(constantText(args[2], "a set of characters", "a"))
	var kept, replacements, removed []rune
	for i, char := range from {
		switch {
		case slices.Index(from, char) < i:
		case i < len(to):
			kept, replacements = append(kept, char), append(replacements, to[i])
		default:
			removed = append(removed, char)
		}
	}
	return args[0].as(call("translateUTF8", args[0].sql, sqllex.QuoteString(string(kept)+string(removed)),
		sqllex.QuoteString(string(replacements))), textType)
}

// split is the array of the parts of $1 between the separators $2, which must be a constant.
const split = "if(empty($2), [$1], splitByString($2, $1))"

func (c *compiler) splitPart(args []expr) expr {
	if !args[1].fixed {
		panic(refuse("a separator that is not a constant"))
	}
	parts := c.apply(split, arrayOf(textType), args[:2]...)
	return c.apply("arrayElement($1, $2)", textType, parts, args[2])
}

// coding makes a function whose second argument names one of the templates.
func coding(templates map[string]string, result sqlType) builder {
	return func(c *compiler, args []expr) expr {
		name := strings.ToLower(strings.ReplaceAll(
			constantText(args[1], "an encoding", slices.Min(slices.Collect(maps.Keys(templates)))), "-", ""))
		if templates[name] == "" {
			panic(refuse("the encoding " + name))
		}
		return c.apply(templates[name], result, args[0])
	}
}
