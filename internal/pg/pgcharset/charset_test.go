package pgcharset

import (
	"bytes"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
)

func TestEverySessionEncodingConverts(t *testing.T) {
	for name := range ianaNames {
		if charset, _ := ForSession(name); !charset.Converts() || charset.IsWide() || charset.Name != name {
			t.Errorf("%s is found as %+v", name, charset)
		}
	}
}

// Every byte is a character in LATIN1, so a value must come back as it was, however malformed.
func FuzzBinaryArray(f *testing.F) {
	valid, _ := pgtypes.AppendBinary(nil, pgtypes.TextArray, "{a\xe9,NULL,\"\"}")
	f.Add(valid)
	f.Add(valid[:len(valid)-6])
	latin1, _ := ForSession("LATIN1")
	f.Fuzz(func(t *testing.T, array []byte) {
		decoded, err := latin1.DecodeValue(pgtypes.TextArray, pgtypes.BinaryFormat, array)
		if err != nil {
			t.Fatal(err)
		}
		again, err := conversion(latin1.Encode).ofValue(nil, pgtypes.TextArray, pgtypes.BinaryFormat, decoded)
		if err != nil || !bytes.Equal(again, array) {
			t.Errorf("%q came back as %q, %v", array, again, err)
		}
	})
}
