package typemap

import (
	"strings"

	"github.com/shopspring/decimal"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

// A translation can leave the last steps of a calculation on numerics undone, as a text such as
// "10 / 4 * 100.0 round 1". The steps are taken from left to right.

// calculatingWriter writes the numeric that a text is, or that its calculation gives.
func calculatingWriter(inText bool) writer {
	convert := convertingWriter(pgtypes.Numeric, inText)
	return func(e *Encoder, buf []byte, c *chblock.Column, row int) []byte {
		words := strings.Fields(string(c.StringAt(row)))
		if len(words) < 3 || len(words)%2 == 0 {
			return convert(e, buf, c, row)
		}
		result := words[0]
		for steps := words[1:]; len(steps) > 0; steps = steps[2:] {
			var err error
			if result, err = calculate(result, steps[0], steps[1]); err != nil {
				e.fail(err)
				return buf
			}
		}
		if inText {
			return append(buf, result...)
		}
		return pgtypes.AppendNumericBinary(buf, []byte(result))
	}
}

// isPlain reports whether text is only a sign, digits and a point.
func isPlain(text string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return whole != "" && strings.Trim(whole+fraction, "0123456789") == ""
}

func calculate(left, operator, right string) (string, error) {
	if !isPlain(left) || !isPlain(right) {
		return "", pgtypes.SyntaxError(pgtypes.Numeric, left+" "+operator+" "+right)
	}
	if operator == "/" {
		quotient, err := pgtypes.AppendQuotient(nil, left, right)
		return string(quotient), err
	}
	x, y := decimal.RequireFromString(left), decimal.RequireFromString(right)
	switch operator {
	case "round":
		return x.StringFixed(int32(uint8(y.IntPart()))), nil
	case "+":
		return withAllPlaces(x.Add(y)), nil
	case "-":
		return withAllPlaces(x.Sub(y)), nil
	case "*":
		return withAllPlaces(x.Mul(y)), nil
	}
	return "", pgtypes.SyntaxError(pgtypes.Numeric, operator)
}

func withAllPlaces(d decimal.Decimal) string { return d.StringFixed(-d.Exponent()) }
