package pgcopy

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func textFields(count int) []pgtypes.Field {
	return slices.Repeat([]pgtypes.Field{pgtypes.NewField("name", pgtypes.Text)}, count)
}

func layouts() []Options {
	odd := Options{Format: CSV, Delimiter: ';', Quote: '\'', Escape: '\\', Null: "N"}
	return []Options{Defaults(Text), Defaults(CSV), Defaults(Binary), odd, {Format: Text, Delimiter: '|'}}
}

// write returns the data of the CopyData messages for rows.
func write(t testing.TB, options Options, width int, rows [][]pgtypes.Value) (data []byte) {
	var out bytes.Buffer
	writer, err := NewWriter(options, textFields(width))
	if err == nil {
		_, err = writer.Copy(t.Context(), &out, result.NewStatic(textFields(width), rows))
	}
	if err != nil {
		t.Fatal(err)
	}
	for out.Len() > 0 {
		data = append(data, out.Next(int(binary.BigEndian.Uint32(out.Next(5)[1:]))-4)...)
	}
	return data
}

func read(options Options, width int, source io.Reader) (rows [][]pgtypes.Value, err error) {
	text, _ := NewTextReader(options, textFields(width))
	text.Start(source)
	for packed := NewBinaryReader(source, width); ; {
		var row []pgtypes.Value
		var raw [][]byte
		if options.Format == Binary {
			raw, err = packed.Next()
		} else {
			row, err = text.Next()
		}
		if err == io.EOF { //nolint:errorlint // only the end itself
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		row = slices.Clone(row)
		for _, value := range raw {
			row = append(row, pgtypes.Value{Text: string(value), Null: value == nil})
		}
		rows = append(rows, row)
	}
}

func same(a, b [][]pgtypes.Value) bool {
	return slices.EqualFunc(a, b, func(a, b []pgtypes.Value) bool {
		return slices.EqualFunc(a, b, func(a, b pgtypes.Value) bool {
			return a.Null == b.Null && (a.Null || a.Text == b.Text)
		})
	})
}

func TestRowsComeBackWhereverAChunkEnds(t *testing.T) {
	piece := rapid.SampledFrom([]string{`\`, `\.`, `\N`, "N", `"`, "'", ",", ";", "|", "\t", "\n", "\r", " ", "é", "7"})
	value := rapid.Custom(func(t *rapid.T) pgtypes.Value {
		return pgtypes.Value{
			Text: strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(t, "text"), ""),
			Null: rapid.IntRange(0, 5).Draw(t, "null") == 0,
		}
	})
	rapid.Check(t, func(r *rapid.T) {
		options, width := rapid.SampledFrom(layouts()[:4]).Draw(r, "options"), rapid.IntRange(1, 3).Draw(r, "width")
		filler := slices.Repeat([]pgtypes.Value{{Text: "x"}}, width)
		filler[0].Text = strings.Repeat("x", chunkSize-rapid.IntRange(0, 40).Draw(r, "room"))
		rows := append([][]pgtypes.Value{filler},
			rapid.SliceOfN(rapid.SliceOfN(value, width, width), 0, 5).Draw(r, "rows")...)
		data := write(t, options, width, rows)
		if got, err := read(options, width, iotest.HalfReader(bytes.NewReader(data))); err != nil || !same(got, rows) {
			r.Fatalf("%q: %v", bytes.TrimLeft(data, "x"), err)
		}
	})
}

func TestLinesAreCountedThroughQuotes(t *testing.T) {
	reader, _ := NewTextReader(Defaults(CSV), textFields(2))
	reader.Start(strings.NewReader("a,\"b\r\nc\"\r\n\r\nd\r\n"))
	if _, err := reader.Next(); err != nil || reader.Line() != 1 {
		t.Fatal(reader.Line(), err)
	}
	if _, err := reader.Next(); err == nil || reader.Line() != 4 {
		t.Fatal(reader.Line(), err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }

func TestAnEndlessRowIsRefused(t *testing.T) {
	for format, start := range map[Format]string{
		CSV: `"`, Binary: signature + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x7f",
	} {
		_, err := read(Defaults(format), 1, io.MultiReader(strings.NewReader(start), endless{}))
		if err == nil || sqlstate.Of(err).Code != sqlstate.ProgramLimitExceeded {
			t.Errorf("format %d: %v", format, err)
		}
	}
}

func TestRowsCostNoAllocation(t *testing.T) {
	const rows = 10_000
	for _, options := range layouts()[:3] {
		data := write(t, options, 2, slices.Repeat([][]pgtypes.Value{result.Texts("plain", "a\t\"b\"")}, rows))
		allocations := testing.AllocsPerRun(1, func() {
			text, _ := NewTextReader(options, textFields(2))
			text.Start(bytes.NewReader(data))
			packed := NewBinaryReader(bytes.NewReader(data), 2)
			for err := error(nil); err == nil; {
				if options.Format == Binary {
					_, err = packed.Next()
				} else {
					_, err = text.Next()
				}
			}
		})
		if allocations > rows/100 {
			t.Errorf("format %d: %v allocations", options.Format, allocations)
		}
	}
}

// FuzzRead holds that rows that were read can be written and read again.
func FuzzRead(f *testing.F) {
	for i, options := range layouts() {
		f.Add(uint8(i),
			write(f, options, 2, [][]pgtypes.Value{result.Texts("a\\\n", `"';,|`), {{Null: true}, {Text: "b"}}}))
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		rows, err := read(layouts()[int(choice)%len(layouts())], 2, bytes.NewReader(data))
		if err != nil {
			if sqlstate.Of(err).Code == sqlstate.InternalError {
				t.Fatal(err)
			}
			return
		}
		if again, err := read(Defaults(Binary), 2, bytes.NewReader(write(t, Defaults(Binary), 2, rows))); err != nil ||
			!same(again, rows) {
			t.Fatalf("%+v came back as %+v, %v", rows, again, err)
		}
	})
}

func TestAPanicAheadReachesTheCaller(t *testing.T) {
	reader, _ := NewTextReader(Defaults(Text), textFields(1))
	reader.Start(strings.NewReader(strings.Repeat("a\n", 10*batchValues)))
	defer func() {
		if got := recover(); got != "in take" {
			t.Errorf("recovered %v", got)
		}
	}()
	_ = reader.EachAhead(func([]pgtypes.Value) error { panic("in take") })
}

func FuzzReadExports(f *testing.F) {
	f.Add(false, "['it\\'s','a\\\\b']\t(1,('a\\0',[]))\n")
	f.Add(true, "\"['a']\",1,\"a\x00\",[]\n")
	types := []*chtype.Type{
		chtype.MustParse("Array(String)"), chtype.MustParse("Tuple(Int8, Tuple(FixedString(2), Array(Int8)))"),
	}
	f.Fuzz(func(t *testing.T, isCSV bool, data string) {
		options := Defaults(Text)
		if isCSV {
			options = Defaults(CSV)
		}
		reader, _ := NewTextReader(options, textFields(len(types)))
		reader.ExpectExports(types)
		reader.Start(strings.NewReader(data))
		err := reader.Each(func(row []pgtypes.Value) error {
			if len(row) != len(types) {
				t.Errorf("a row has %d values", len(row))
			}
			return nil
		})
		if err != nil && sqlstate.Of(err).Code == sqlstate.InternalError {
			t.Error(err)
		}
	})
}
