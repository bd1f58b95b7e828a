package pgtypes

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const formsFile, formsZone = "testdata/forms.jsonl", "America/New_York"

// form is what PostgreSQL makes of an input: its text and binary, or an error.
type form struct {
	Type   string `json:"type"`
	Input  string `json:"input"`
	Text   string `json:"text,omitempty"`
	Binary string `json:"binary,omitempty"`
	Error  string `json:"error,omitempty"`
}

func readForms(t testing.TB) (forms []form) {
	data, err := os.ReadFile(formsFile)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var f form
		if err := json.Unmarshal(line, &f); err != nil {
			t.Fatal(err)
		}
		forms = append(forms, f)
	}
	return forms
}

func ourForm(typeName, input string, zone *time.Location) form {
	f := form{Type: typeName, Input: input}
	t, _ := ByName(typeName)
	text, err := Canonical(t.OID, input, zone)
	var data []byte
	if err == nil {
		data, err = AppendBinary(nil, t.OID, text)
	}
	if err != nil {
		f.Error = string(sqlstate.Of(err).Code)
		return f
	}
	f.Text, f.Binary = text, hex.EncodeToString(data)
	return f
}

func TestForms(t *testing.T) {
	for _, want := range readForms(t) {
		if got := ourForm(want.Type, want.Input, ZoneNamed(formsZone)); got != want {
			t.Errorf("\n got %+v\nwant %+v", got, want)
		}
	}
}

func TestAmbiguousDates(t *testing.T) {
	for _, c := range []struct {
		text  string
		order DateOrder
		want  string
	}{
		{"03/04/2024", EitherOrder, "ambiguous"},
		{"03/04/2024", MonthFirst, "2024-03-04"},
		{"03.04.2024", DayFirst, "2024-04-03"},
		{"29.02.2024", EitherOrder, "2024-02-29"},
		{"29/02/2024", MonthFirst, "out of range"},
	} {
		m, err := ParseMoment(Date, c.text, c.order, nil)
		got := string(AppendDate(nil, m.Days))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s in order %d: got %s, want %s", c.text, c.order, got, c.want)
		}
	}
}

func TestNumbersMatchTheLibraries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.Int64().Draw(t, "whole")
		if got := string(AppendInt(nil, whole)); got != strconv.FormatInt(whole, 10) {
			t.Fatalf("%d printed as %s", whole, got)
		}
		places, scale := rapid.IntRange(0, 22).Draw(t, "places"), rapid.IntRange(-3, 22).Draw(t, "scale")
		number := decimal.New(whole, int32(-places))
		text := number.StringFixed(int32(places))
		if got, want := string(Rescale([]byte("x"+text), 1, scale)), "x"+number.StringFixed(int32(scale)); got != want {
			t.Fatalf("%s at scale %d: got %s, want %s", text, scale, got, want)
		}
		value := float64(whole%1e15) / math.Pow10(places%8)
		if got, want := string(AppendFloat(nil, Float8, value)), strconv.FormatFloat(value,
			'f', -1, 64); math.Abs(value) >= 1e-4 && got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		if got, err := ParseFloat(Float8, strconv.FormatFloat(value, 'f', -1, 64)); got != value {
			t.Fatalf("%v read as %v, %v", value, got, err)
		}
	})
}

func TestFractionsHaveTheLibrarysDigits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 300_000 {
		value := math.Ldexp(1+random.Float64(), random.IntN(49))
		switch i % 3 {
		case 1: // few bits, which makes ties
			value = math.Round(value*64) / 64
		case 2: // few digits, or the float beside them
			value = math.Nextafter(math.Round(value*1e7)/1e7, value*float64(random.IntN(3)))
		}
		if value < 1e-4 || value >= 1e15 {
			continue
		}
		got, want := string(AppendFloat([]byte("x"), Float8, -value)), strconv.FormatFloat(-value, 'f', -1, 64)
		if got != "x"+want {
			t.Fatalf("got %s, want %s", got, want)
		}
		if value = float64(float32(value)); value >= 1e6 {
			continue
		}
		got, want = string(AppendFloat(nil, Float4, value)), strconv.FormatFloat(value, 'f', -1, 32)
		if got != want {
			t.Fatalf("float4: got %s, want %s", got, want)
		}
	}
}

func TestTextIsAlwaysValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.SliceOf(rapid.SampledFrom([]string{"a", "abcdefgh", "é", "\uFFFD", "\x00", "\xff", "\xe2\x82"})).
			Draw(t, "parts")
		text := strings.Join(value, "")
		want := strings.ReplaceAll(string([]rune(text)), "\x00", "\uFFFD")
		if got := AppendText(nil, []byte(text)); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// FuzzForms holds that whatever is accepted, in either form, prints as text
// that reads back the same.
func FuzzForms(f *testing.F) {
	for _, form := range readForms(f) {
		data, _ := hex.DecodeString(form.Binary)
		t, _ := ByName(form.Type)
		f.Add(uint16(t.OID), form.Input, data)
	}
	f.Fuzz(func(t *testing.T, number uint16, input string, data []byte) {
		oid := OID(number)
		if decoded, err := BinaryToText(oid, data); err == nil && len(data) > 0 {
			input = decoded
		}
		text, err := Canonical(oid, input, nil)
		if err != nil {
			if sqlstate.Of(err).Code == sqlstate.InternalError || !utf8.ValidString(err.Error()) {
				t.Fatalf("%s %q: %q", oid, input, err)
			}
			return
		}
		if again, err := Canonical(oid, text, nil); err != nil || again != text {
			t.Fatalf("%s %q became %q, then %q, %v", oid, input, text, again, err)
		}
	})
}

func TestQuotientsHaveSixteenDigitsRightlyRounded(t *testing.T) {
	numerics := rapid.StringMatching(`-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,12})?`)
	rapid.Check(t, func(t *rapid.T) {
		dividend, divisor := numerics.Draw(t, "dividend"), numerics.Draw(t, "divisor")
		x, y := decimal.RequireFromString(dividend), decimal.RequireFromString(divisor)
		quotient, err := AppendQuotient(nil, dividend, divisor)
		if y.IsZero() {
			if sqlstate.Of(err).Code != sqlstate.DivisionByZero {
				t.Fatalf("got %s, %v", quotient, err)
			}
			return
		}
		got := decimal.RequireFromString(string(quotient))
		places := -got.Exponent()
		if want := x.DivRound(y, places).StringFixed(places); string(quotient) != want {
			t.Fatalf("got %s, want %s", quotient, want)
		}
		if !x.IsZero() && got.NumDigits() < 16 || places < max(-x.Exponent(), -y.Exponent()) {
			t.Fatalf("%s is too short", quotient)
		}
	})
}
