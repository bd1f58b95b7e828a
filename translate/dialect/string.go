package dialect

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/translate/sem"
)

func stringFunctions(t functionTable) {
	const (
		// A start before the first character uses up part of the length.
		substring = "substringUTF8($1, greatest(toInt64($2), 1), greatest(toInt64($3) + least(toInt64($2), 1) - 1, 0))"
		leftPart  = "substringUTF8($1, 1, if($2 < 0, greatest(toInt64(lengthUTF8($1)) + $2, 0), toInt64($2)))"
		rightPart = "substringUTF8($1, if($2 < 0, 1 - toInt64($2), greatest(toInt64(lengthUTF8($1)) - $2, 0) + 1))"
	)
	t.template("||(bytea, bytea)", "concat($1, $2)")
	t.builder("||(text|anynonarray, text|anynonarray)", func(c *compiler, args []expr) expr {
		return c.apply("concat($1, $2)", textType, c.cast(args[0], textType), c.cast(args[1], textType))
	})
	t.builder("concat", (*compiler).concat)
	t.builder("concat_ws", (*compiler).concatWithSeparator)
	t.builder("format", (*compiler).format)
	t.template("length char_length character_length(text)", "toInt32(lengthUTF8($1))")
	t.template("octet_length(text|bytea)", "toInt32(length($1))")
	t.template("length(bytea)", "toInt32(length($1))")
	t.template("bit_length(text)", "toInt32(length($1) * 8)")
	t.template("lower(text)", lowerCase)
	t.template("upper(text)", upperCase)
	t.template("initcap", guarded("match($1, '[İıſȺȾɐɑɒɜɡɥɦɪɫɱɽẞΩKÅⱥⱦ]')", sqlstate.FeatureNotSupported,
		"initcap of a letter whose other case has another length is not supported", "initcapUTF8($1)"))
	t.template("reverse", "reverseUTF8($1)")
	t.builder("substring substr(text, int4)", keepingNulls("substringUTF8($1, greatest(toInt64($2), 1))"))
	t.builder("substring substr(text, int4, int4)", func(c *compiler, args []expr) expr {
		if start, _, _ := literalCount(args[1]); start > 0 &&
			args[2].literal != nil && !args[2].nullable && !args[2].isNegative() {
			return c.apply("substringUTF8($1, $2, $3)", textType, args...)
		}
		if length := args[2].literal; length == nil || strings.HasPrefix(length.text, "-") {
			args[2] = c.apply(guarded("$1 < 0", sqlstate.SubstringError,
				"negative substring length not allowed", "$1"), int4Type, args[2])
		}
		return keepingNulls(substring)(c, args)
	})
	t.builder("left", keepingNulls(leftPart))
	t.builder("right", keepingNulls(rightPart))
	for pattern, length := range map[string]string{"int4": "toInt64(lengthUTF8($2))", "int4, int4": "$4"} {
		t.builder("overlay(text, text, "+pattern+")", keepingNulls(guarded("$3 < 1", sqlstate.SubstringError,
			"negative substring length not allowed", "concat(substringUTF8($1, 1, toInt64($3) - 1), $2, "+
				"substringUTF8($1, greatest(toInt64($3) + "+length+", 1)))")))
	}
	t.template("position strpos(text, text)", "toInt32(positionUTF8($1, $2))")
	t.template("starts_with ^@", "startsWith($1, $2)")
	t.template("replace", "replaceAll($1, $2, $3)")
	t.builder("translate", (*compiler).translate)
	t.builder("repeat", keepingNulls("repeat($1, greatest($2, 0))"))
	t.builder("lpad(text, int4)", keepingNulls("leftPadUTF8($1, greatest($2, 0), ' ')"))
	t.builder("rpad(text, int4)", keepingNulls("rightPadUTF8($1, greatest($2, 0), ' ')"))
	t.builder("lpad(text, int4, text)", keepingNulls("concat("+padding+", substringUTF8($1, 1, greatest($2, 0)))"))
	t.builder("rpad(text, int4, text)", keepingNulls("concat(substringUTF8($1, 1, greatest($2, 0)), "+padding+")"))
	t.template("btrim(text)", "trimBoth($1)")
	t.template("ltrim(text)", "trimLeft($1)")
	t.template("rtrim(text)", "trimRight($1)")
	t.builder("btrim(text, text)", trimming(`^[$]+|[$]+\z`))
	t.builder("ltrim(text, text)", trimming(`^[$]+`))
	t.builder("rtrim(text, text)", trimming(`[$]+\z`))
	t.builder("split_part", (*compiler).splitPart)
	t.template("ascii", "toInt32(reinterpretAsUInt32(convertCharset(substringUTF8($1, 1, 1), 'UTF-8', 'UTF-32LE')))")
	t.template("chr", guarded("$1 < 1 OR $1 > 1114111 OR $1 BETWEEN 55296 AND 57343", sqlstate.ProgramLimitExceeded,
		"requested character is not valid", "decodeXMLComponent(concat('&#', toString($1), ';'))"))
	t.template("md5", "lower(hex(MD5($1)))")
	t.template("to_hex(int4)", `replaceRegexpOne(lower(hex(toUInt32($1))), '^0(.)', '\\1')`)
	t.template("to_hex(int8)", `replaceRegexpOne(lower(hex(toUInt64($1))), '^0(.)', '\\1')`)
	t.builder("encode", coding(map[string]string{
		"escape": escapedBytes,
		"hex":    "lower(hex($1))", "base64": `replaceRegexpAll(base64Encode($1), '.{76}', '\\0\n')`,
	}, textType))
	t.builder("decode", coding(map[string]string{
		"hex": "unhex($1)", "base64": `base64Decode(replaceRegexpAll($1, '\\s', ''))`,
	}, byteaType))
	t.builder("convert_to", coding(map[string]string{"utf8": "$1"}, byteaType))
	t.builder("convert_from", coding(map[string]string{"utf8": "$1"}, textType))
	t.builder("quote_ident", func(c *compiler, args []expr) expr { return c.quoteName(args[0]) })
	t.builder("quote_literal", func(c *compiler, args []expr) expr { return c.quoteLiteral(args[0]) })
	t.builder("quote_nullable", func(c *compiler, args []expr) expr { return orText(c.quoteLiteral(args[0]), "NULL") })
	t.builder("gen_random_uuid", (*compiler).randomUUID)
	t.template("host", "$1")
	t.template("<<=(inet, inet)", inNetwork)
	t.template("<<(inet, inet)", inLargerNetwork)
	t.template(">>=(inet, inet)", swapped(inNetwork))
	t.template(">>(inet, inet)", swapped(inLargerNetwork))
	t.builder("pg_size_pretty", (*compiler).prettySize)
	t.builder("num_nulls", counting(expr.isNull))
	t.builder("num_nonnulls", counting(func(e expr) string { return "(NOT " + e.isNull() + ")" }))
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

// keepingNulls makes a function whose template, by using greatest or least, would lose a NULL.
func keepingNulls(template string) builder {
	return func(c *compiler, args []expr) expr {
		e := c.apply(template, textType, args...)
		for _, arg := range args[1:] {
			if arg.nullable {
				e = e.unless(arg.isNull())
			}
		}
		return e
	}
}

func counting(test func(expr) string) builder {
	return func(c *compiler, args []expr) expr {
		return expr{sql: call("toInt32", strings.Join(mapped(mapped(args, c.settled), test), " + ")), typ: int4Type}
	}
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

var reservedWords = sync.OnceValue(func() string {
	words := slices.DeleteFunc(slices.Sorted(maps.Keys(sem.Keywords())), func(word string) bool {
		return !sem.IsReserved(word)
	})
	return "[" + sqllex.QuoteStrings(words) + "]"
})

func (c *compiler) quoteName(e expr) expr {
	return c.apply(`if(match($1, '^[a-z_][a-z0-9_]*$') AND NOT has(`+reservedWords()+`, $1), `+
		`$1, concat('"', replaceAll($1, '"', '""'), '"'))`, textType, e)
}

func (c *compiler) format(args []expr) expr {
	format, values := constantText(args[0], "a format", "YYYY"), args[1:]
	if len(values) > 0 && c.Session.Dialect == Auto && sqlkind.IsBraceFormat(format) {
		panic(foreign("the function format() with {}", reject(sqlstate.InvalidParameterValue, "format() has no %%s")))
	}
	var pieces []expr
	for _, item := range must(sem.SplitFormat(format, len(values))) {
		pieces = append(pieces, c.textLiteral(item.Text))
		switch item.Verb {
		case 's':
			pieces = append(pieces, args[item.Argument])
		case 'L':
			pieces = append(pieces, orText(c.quoteLiteral(c.text(args[item.Argument])), "NULL"))
		case 'I':
			pieces = append(pieces, c.quoteName(c.apply(guarded("isNull($1)", sqlstate.NullValueNotAllowed,
				"null values cannot be formatted as an SQL identifier", "$1"), textType, c.text(args[item.Argument]))))
		}
		last := &pieces[len(pieces)-1]
		if item.Width > 0 || item.WidthArgument > 0 {
			width := itoa(item.Width)
			if item.WidthArgument > 0 {
				width = call("ifNull", c.cast(args[item.WidthArgument], int4Type).sql, "0")
			}
			const spaces = "repeat(' ', greatest(toInt64(abs($2)) - toInt64(lengthUTF8($1)), 0))"
			*last = expr{typ: textType, sql: c.fill("if($3 OR $2 < 0, concat($1, "+spaces+"), concat("+spaces+", $1))",
				orText(c.text(*last), "").sql, width, strconv.FormatBool(item.Left))}
		}
	}
	return c.concat(pieces)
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
	text := args[0].sql
	if removed != nil {
		class := mapped(removed, func(char rune) string { return `\x{` + strconv.FormatInt(int64(char), 16) + "}" })
		text = call("replaceRegexpAll", text, sqllex.QuoteString("["+strings.Join(class, "")+"]"), "''")
	}
	if kept != nil {
		text = call("translateUTF8", text, sqllex.QuoteString(string(kept)), sqllex.QuoteString(string(replacements)))
	}
	return args[0].as(text, textType)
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
