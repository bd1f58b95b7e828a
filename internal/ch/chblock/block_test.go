package chblock

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"pgregory.net/rapid"
)

func mustNew(t testing.TB, types ...string) *Block {
	var defs []Def
	for _, name := range types {
		defs = append(defs, Def{Name: "c", Type: name})
	}
	block, err := New(defs...)
	if err != nil {
		t.Fatal(err)
	}
	return block
}

func encode(block *Block) []byte {
	var buf proto.Buffer
	block.Write(&buf)
	return buf.Buf
}

func sample(t testing.TB) *Block {
	block := mustNew(t, "Int16", "LowCardinality(Nullable(String))",
		"Array(String)", "DateTime64(3)", "Nullable(Float32)", "Enum8('a' = -1)")
	c := block.Columns
	for row := range 2 {
		c[0].AppendInt(-2)
		c[2].AppendStrings([]string{"", "b"}[:2*row])
		c[3].AppendTime(time.UnixMilli(-1500))
		c[5].AppendString("a")
	}
	c[1].AppendString("low")
	c[1].AppendNull()
	c[4].AppendNull()
	c[4].AppendFloat(1.5)
	return block
}

func TestValuesSurviveTheWire(t *testing.T) {
	var block Block
	if err := block.Read(proto.NewReader(bytes.NewReader(encode(sample(t))))); err != nil {
		t.Fatal(err)
	}
	c := block.Columns
	if block.Rows() != 2 || c[0].Int(1) != -2 || c[1].String(0) != "low" ||
		!c[1].IsNull(1) || len(c[2].Strings(0)) != 0 ||
		!slices.Equal(c[2].Strings(1), []string{"", "b"}) || c[3].Time(0).UnixMilli() != -1500 ||
		!c[4].IsNull(0) || c[4].Float(1) != 1.5 || c[5].String(0) != "a" {
		t.Errorf("the block came back as %q", encode(&block))
	}
}

func TestStringsAreReadToTheirEndAndNoFurther(t *testing.T) {
	var block Block
	rapid.Check(t, func(r *rapid.T) {
		lengths := rapid.SliceOf(rapid.SampledFrom([]int{0, 1, 127, 128, 16383, 16384})).Draw(r, "lengths")
		sent := mustNew(t, "String")
		for _, length := range lengths {
			sent.Columns[0].AppendString(strings.Repeat("\x80", length))
		}
		in := proto.NewReader(bytes.NewReader(append(encode(sent), '!')))
		if err := block.Read(in); err != nil || block.Rows() != len(lengths) {
			r.Fatal(block.Rows(), err)
		}
		for row, length := range lengths {
			if got := len(block.Columns[0].Bytes(row)); got != length {
				r.Fatalf("row %d has %d bytes", row, got)
			}
		}
		if rest, _ := io.ReadAll(in); string(rest) != "!" {
			r.Fatalf("%q is left", rest)
		}
	})
}

func TestABlockCutShortIsAnError(t *testing.T) {
	data := encode(sample(t))
	for end := range data {
		if err := new(Block).Read(proto.NewReader(bytes.NewReader(data[:end]))); err == nil {
			t.Errorf("no error after %d of %d bytes", end, len(data))
		}
	}
}

func TestStatesHaveOnlyAHeader(t *testing.T) {
	header := encode(mustNew(t, "AggregateFunction(sum, Int8)"))
	if err := new(Block).Read(proto.NewReader(bytes.NewReader(header))); err != nil {
		t.Error(err)
	}
	withRows := bytes.Replace(header, []byte("\x01\x00\x01c"), []byte("\x01\x01\x01c"), 1)
	if err := new(Block).Read(proto.NewReader(bytes.NewReader(withRows))); !errors.Is(err, ErrUnreadable) {
		t.Errorf("got %v", err)
	}
}

func TestReadingAgainDoesNotAllocate(t *testing.T) {
	pair := append(encode(sample(t)), encode(&Block{})...)
	in := proto.NewReader(bytes.NewReader(bytes.Repeat(pair, 11)))
	var block Block
	if allocations := testing.AllocsPerRun(10, func() {
		if err := errors.Join(block.Read(in), block.Read(in)); err != nil {
			t.Fatal(err)
		}
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzRead holds that every row of a block that was read can be reached.
func FuzzRead(f *testing.F) {
	f.Add(encode(sample(f)))
	const eight = "\x00\x00\x00\x00\x00\x00\x00"
	f.Add([]byte("\x00\x01\x01\x01d\x07Dynamic\x00\x01" + eight + "\x00\x00\x00" + eight + "\x00\x04\x1e\x01\x01\x07"))
	f.Add([]byte("\x00\x01\x01\x01j\x04JSON\x00\x00" + eight + "\x00\x00\x01" + eight + "\x01k\x02\x2d\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var block Block
		if block.Read(proto.NewReader(bytes.NewReader(data))) != nil {
			return
		}
		for _, c := range block.Columns {
			for row := range block.Rows() {
				if key := c.AppendKey(nil, row); c.Len() != block.Rows() ||
					(len(key) == 1 && key[0] == 0) != c.IsNull(row) {
					t.Fatalf("row %d of %d in %s has key %q", row, c.Len(), c.Type, key)
				}
			}
		}
	})
}
