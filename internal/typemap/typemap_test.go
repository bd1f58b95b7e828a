package typemap

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// repeated gives one block so many times.
type repeated struct {
	block *chblock.Block
	times int
}

func (r *repeated) Next(context.Context) (*chblock.Block, error) {
	r.times--
	if r.times < 0 {
		return nil, io.EOF
	}
	return r.block, nil
}

func (*repeated) Close() {}

func columnOf(t testing.TB, typeName string, texts ...string) *chblock.Column {
	in := NewInput("c", chtype.MustParse(typeName))
	for _, text := range texts {
		if err := NewDecoder(time.UTC).Text(in, text); err != nil {
			t.Fatal(err)
		}
	}
	return in.Column
}

func TestColumnsAsOtherTypes(t *testing.T) {
	tokyo, _ := time.LoadLocation("Asia/Tokyo")
	field := func(oid pgtypes.OID) pgtypes.Field { return pgtypes.NewField("c", oid) }
	cents := pgtypes.Field{Type: pgtypes.Numeric, Modifier: pgtypes.NumericModifier(10, 2)}
	for _, c := range []struct {
		clickHouse, value string
		field             pgtypes.Field
		want              string // the text, or else the SQLSTATE
	}{
		{"UInt64", "7", field(pgtypes.Int2), "7"},
		{"UInt64", "18446744073709551615", field(pgtypes.Int8), "22003"},
		{"Int64", "-32769", field(pgtypes.Int2), "22003"},
		{"Int128", "-5", field(pgtypes.Int4), "-5"},
		{"UInt8", "2", field(pgtypes.Bool), "t"},
		{"Bool", "t", field(pgtypes.Int4), "1"},
		{"Int32", "3", field(pgtypes.Float8), "3"},
		{"Float64", "1e20", field(pgtypes.Numeric), "100000000000000000000"},
		{"Float64", "1e300", field(pgtypes.Float4), "22003"},
		{"Float64", "2.675", cents, "2.68"},
		{"Decimal(38, 10)", "1.50", field(pgtypes.Numeric), "1.5"},
		{"Decimal(38, 10)", "-0.004", cents, "0.00"},
		{"Decimal(9, 1)", "2.5", field(pgtypes.Int4), "3"},
		{"DateTime64(3)", "2024-02-29 23:00:00.5", field(pgtypes.Timestamp), "2024-02-29 23:00:00.5"},
		{"DateTime64(3)", "2024-02-29 23:00:00.5", field(pgtypes.TimestampTZ), "2024-03-01 08:00:00.5+09"},
		{"Date", "2024-02-29", field(pgtypes.Timestamp), "2024-02-29 00:00:00"},
		{"Time64(6)", "01:02:03", field(pgtypes.Time), "01:02:03"},
		{"String", "14 mons", field(pgtypes.Interval), "1 year 2 mons"},
		{"String", `{"a": 1}`, field(pgtypes.JSONB), `{"a": 1}`},
		{"String", "ab", field(pgtypes.Bytea), `\x6162`},
		{"String", "x", field(pgtypes.Int4), "22P02"},
		{
			"Array(Array(Nullable(UInt64)))", "[[1,null],[3,4]]",
			field(pgtypes.ArrayOf(pgtypes.Int4)), "{{1,NULL},{3,4}}",
		},
		{"Array(Array(UInt8))", "[[1],[]]", field(pgtypes.ArrayOf(pgtypes.Int4)), "2202E"},
		{"Map(String, Tuple(UInt8, String))", `{'a:\'': (1, 'x,y')}`, field(pgtypes.Text), `{"a:'":[1,"x,y"]}`},
	} {
		for _, format := range []pgtypes.Format{pgtypes.TextFormat, pgtypes.BinaryFormat} {
			fields, formats := []pgtypes.Field{c.field}, []pgtypes.Format{format}
			block := &chblock.Block{Columns: []*chblock.Column{columnOf(t, c.clickHouse, c.value)}}
			got, _, err := NewRows(&repeated{block, 1}, fields, tokyo).Append(t.Context(), nil, formats, 0)
			want, _ := result.AppendRow(nil, fields, formats, result.Texts(c.want))
			if err != nil && (string(sqlstate.Of(err).Code) != c.want || len(got) > 0) ||
				err == nil && !bytes.Equal(got, want) {
				t.Errorf("%s %s as %s in format %d: got %q, %v; want %s",
					c.clickHouse, c.value, c.field.Type, format, got, err, c.want)
			}
		}
	}
}

func TestNanosecondsAreKeptOnTheWayIn(t *testing.T) {
	for typeName, c := range map[string][2]string{
		"DateTime64(9)": {"2001-09-09 01:46:40.123456789", "1000000000.123456789"},
		"Time64(9)":     {"-01:02:03.123456789", "-01:02:03.123456789"},
	} {
		if got, err := ParamText(pgtypes.Value{Text: c[0]}, chtype.MustParse(typeName), time.UTC); got != c[1] {
			t.Errorf("%s: got %s, %v", typeName, got, err)
		}
	}
}

// usualColumns are the types of the hot paths, each with a value for any row.
func usualColumns() map[string]func(row int) string {
	return map[string]func(int) string{
		"Int64":   strconv.Itoa,
		"Int32":   func(row int) string { return strconv.Itoa(row % 1000) },
		"Float64": func(row int) string { return strconv.FormatFloat(float64(row)/7, 'g', -1, 64) },
		"String":  func(row int) string { return "name " + strconv.Itoa(row) },
		"DateTime": func(row int) string {
			return time.Unix(1.7e9+int64(row), 0).UTC().Format(time.DateTime)
		},
		"UInt64":                           strconv.Itoa,
		"Decimal(38, 4)":                   func(row int) string { return strconv.Itoa(row) + ".25" },
		"Date":                             func(int) string { return "2024-02-29" },
		"UUID":                             func(int) string { return "00112233-4455-6677-8899-aabbccddeeff" },
		"LowCardinality(Nullable(String))": func(int) string { return "low" },
		"Array(Int32)":                     func(int) string { return "{1,2,3}" },
		"Map(String, Int64)":               func(int) string { return `{"a":1}` },
	}
}

func textsOf(value func(int) string) []string {
	texts := make([]string, 1000)
	for row := range texts {
		texts[row] = value(1_000_000 + row)
	}
	return texts
}

// forEachPath gives a function that encodes or decodes a thousand values.
func forEachPath(t testing.TB, visit func(name string, run func())) {
	zone, _ := time.LoadLocation("America/New_York")
	for typeName, value := range usualColumns() {
		texts := textsOf(value)
		column := columnOf(t, typeName, texts...)
		for _, format := range []pgtypes.Format{pgtypes.TextFormat, pgtypes.BinaryFormat} {
			source := &repeated{&chblock.Block{Columns: []*chblock.Column{column}}, 1 << 40}
			rows, formats := NewRows(source, []pgtypes.Field{Field("c", column.Type)}, zone), []pgtypes.Format{format}
			var buf []byte
			visit(typeName+[...]string{" to text", " to binary"}[format], func() {
				buf, _, _ = rows.Append(t.Context(), buf[:0], formats, 0)
			})
		}
		in, decoder := NewInput("c", column.Type), NewDecoder(zone)
		visit(typeName+" from text", func() {
			in.Reset()
			for _, text := range texts {
				_ = decoder.Text(in, text) // columnOf has checked them
			}
		})
	}
}

func TestValuesCostNoAllocation(t *testing.T) {
	forEachPath(t, func(name string, run func()) {
		if allocations := testing.AllocsPerRun(3, run); allocations > 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	})
}

func BenchmarkThousandValues(b *testing.B) {
	forEachPath(b, func(name string, run func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	})
}

// FuzzBinaryAdder holds that a column's own way to add values agrees with the general one.
func FuzzBinaryAdder(f *testing.F) {
	types := []string{"Int64", "Nullable(Int32)", "UInt32", "Float64", "LowCardinality(String)", "DateTime",
		"Nullable(DateTime64(3, 'Etc/Universal'))", "DateTime64(9)"}
	for i := range types {
		for _, data := range []string{"", "\xff\xff\xff\xfe", "\x00\x02\x03\x04\x05\x06\x07\x08", "\x7f1234567"} {
			f.Add(uint8(i), []byte(data))
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		target, decoder := chtype.MustParse(types[int(choice)%len(types)]), NewDecoder(time.UTC)
		got, want := NewInput("c", target), NewInput("c", target)
		err, wantErr := decoder.BinaryAdder(got, oidOf(target))(data), decoder.Binary(want, oidOf(target), data)
		if (err == nil) != (wantErr == nil) ||
			err == nil && !slices.Equal(got.AppendKey(nil, 0), want.AppendKey(nil, 0)) {
			t.Fatalf("%s: %x is added differently: %v, %v", target, data, err, wantErr)
		}
	})
}

// FuzzDecode holds that a value that is accepted prints as text that gives the
// same value again.
func FuzzDecode(f *testing.F) {
	types := []string{"Int256", "UInt8", "Decimal(20, 3)", "DateTime64(6)",
		"Time64(3)", "IntervalDay", "Array(Array(Nullable(Date32)))",
		"Map(Int8, Tuple(a Nullable(Float32), b Array(Enum8('x' = 1))))", "Tuple(IPv6, Tuple(), Bool)"}
	for i, text := range []string{
		"-1e70", "t", "1.0005", "2024-02-29 01:02:03.5 PST", "1:02:03", "2 weeks",
		"{{2024-02-29,NULL},{}}", `{"1":{"b":['x']}}`, "('::1', (), true)",
	} {
		f.Add(uint8(i), text)
	}
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		in := NewInput("c", chtype.MustParse(types[int(choice)%len(types)]))
		if NewDecoder(time.UTC).Text(in, text) != nil {
			return
		}
		value, err := NewEncoder(time.UTC).Value(in.Column, 0)
		if err != nil {
			return // an Interval can hold more than an interval
		}
		if err := NewDecoder(time.UTC).Text(in, value.Text); err != nil ||
			in.Len() != 2 || !slices.Equal(in.AppendKey(nil, 0), in.AppendKey(nil, 1)) {
			t.Fatalf("%s: %q printed as %q, which reads differently: %v", in.Type, text, value.Text, err)
		}
	})
}

// FuzzCalculation holds that any text gives an error or a numeric in canonical form.
func FuzzCalculation(f *testing.F) {
	for _, seed := range []string{"10 / 4 * 100.0 round 1", "-1 / 3 + 0.5 - 2", "1 / 0", "1.50", "a / b", "1e9 * -"} {
		f.Add(seed)
	}
	write := calculatingWriter(true)
	f.Fuzz(func(t *testing.T, text string) {
		column, encoder := chblock.NewColumn("", chtype.MustParse("String")), NewEncoder(time.UTC)
		column.AppendString(text)
		got := string(write(encoder, nil, column, 0))
		if canonical, err := pgtypes.ParseNumeric(nil, got); encoder.err == nil && len(got) < 1000 &&
			(err != nil || string(canonical) != got) {
			t.Errorf("%q gives %q", text, got)
		}
	})
}
