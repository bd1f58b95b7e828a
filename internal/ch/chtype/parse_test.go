package chtype

import (
	"fmt"
	"strings"
	"testing"
)

// shape prints what the parser has found, leaving out what it has not.
func shape(t *Type) string {
	text := fmt.Sprintf("%d/%d", t.Kind, t.Size)
	for _, part := range []string{
		fmt.Sprint(t.Precision), fmt.Sprint(t.Scale), t.Zone, t.Unit, fmt.Sprint(t.Names), fmt.Sprint(t.Labels),
	} {
		if part != "0" && part != "" && part != "[]" {
			text += " " + part
		}
	}
	for _, elem := range t.Elems {
		text += " <" + shape(elem) + ">"
	}
	return text
}

func TestParse(t *testing.T) {
	for name, want := range map[string]*Type{
		"UInt256":                     {Kind: UInt, Size: 32},
		"BFloat16":                    {Kind: Float, Size: 2},
		"Decimal(19, 4)":              {Kind: Decimal, Size: 16, Precision: 19, Scale: 4},
		"Decimal64(2)":                {Kind: Decimal, Size: 8, Precision: 18, Scale: 2},
		"DateTime64(9, 'Asia/Tokyo')": {Kind: DateTime, Size: 8, Scale: 9, Zone: "Asia/Tokyo"},
		"IntervalWeek":                {Kind: Interval, Size: 8, Unit: "Week"},
		`Enum8('b\'' = 1, 'a,' = -2)`: {Kind: Enum, Size: 1, Labels: []Label{{"a,", -2}, {"b'", 1}}},
		"Tuple(`a b` Date, Date Bool)": {
			Kind: Tuple, Names: []string{"a b", "Date"}, Elems: []*Type{{Kind: Date, Size: 2}, {Kind: Bool, Size: 1}},
		},
		"JSON(max_dynamic_paths=1, z Bool, a.b String, SKIP REGEXP '(')": {
			Kind: JSON, Names: []string{"a.b", "z"}, Elems: []*Type{{Kind: String}, {Kind: Bool, Size: 1}},
		},
		"SimpleAggregateFunction(groupArrayArray(3), String)":    {Kind: String},
		"Array(AggregateFunction(1, quantiles(0.5, 0.9), Int8))": {Kind: Array, Elems: []*Type{{Kind: Opaque}}},
		"NotInventedYet(1, 'x')":                                 {Kind: Opaque},
	} {
		if got, err := Parse(name); err != nil || shape(got) != shape(want) || got.Name != name {
			t.Errorf("%s: got %+v, %v; want %s", name, got, err, shape(want))
		}
	}
}

func TestMalformedNames(t *testing.T) {
	for _, name := range []string{"", "Array", "Array(", "Map(String)",
		"String String", "Decimal(77, 0)", "DateTime64(10)",
		"FixedString(0)", "Tuple(a Int8, Int8)", "Enum8('a", strings.Repeat("Array(", 100_000)} {
		if got, err := Parse(name); err == nil {
			t.Errorf("%.40q: got %s", name, shape(got))
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Map(LowCardinality(String), Nested(a Decimal(9, 2), b JSON(c.d Enum8('x' = 1)), e QBit(Float32, 8)))")
	f.Fuzz(func(t *testing.T, name string) {
		parsed, err := Parse(name)
		if err != nil {
			return
		}
		for _, part := range append(parsed.Elems, parsed) {
			if again, err := Parse(part.Name); err != nil || shape(again) != shape(part) {
				t.Fatalf("%q has a part %q that reads differently: %v", name, part.Name, err)
			}
		}
	})
}
