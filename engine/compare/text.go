package compare

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqllex"
	"github.com/clickrunner/clickrunner/internal/typemap"
)

const maxCellBytes = 200

// cellText writes a value for a sample, in ClickHouse's notation and with times
// in UTC. A long one is cut, and ends in a hash that tells it from its like.
func cellText(column *chblock.Column, index int) string {
	var cell cellWriter
	cell.value(column, index)
	if cell.Len() <= maxCellBytes {
		return cell.String()
	}
	hash := uint32(xxhash.Sum64(column.AppendKey(nil, index)))
	return fmt.Sprintf("%s… #%08x", strings.ToValidUTF8(cell.String()[:maxCellBytes], ""), hash)
}

type cellWriter struct{ strings.Builder }

func (w *cellWriter) value(column *chblock.Column, index int) {
	if column, index = column.At(index); column == nil {
		w.WriteString("NULL")
		return
	}
	switch column.Type.Kind {
	case chtype.Array:
		from, to := column.Range(index)
		w.list("[]", to-from, func(i int) { w.value(column.Children[0], from+i) })
	case chtype.Map:
		from, to := column.Range(index)
		w.list("{}", to-from, func(i int) {
			w.value(column.Children[0], from+i)
			w.WriteByte(':')
			w.value(column.Children[1], from+i)
		})
	case chtype.Tuple, chtype.QBit:
		w.list("()", len(column.Children), func(i int) { w.value(column.Children[i], index) })
	case chtype.JSON:
		paths := column.Paths(index)
		w.list("{}", len(paths), func(i int) {
			w.WriteString(paths[i].Path + ":")
			w.value(paths[i].Column, paths[i].Row)
		})
	default:
		w.WriteString(scalarText(column, index))
	}
}

func (w *cellWriter) list(brackets string, length int, item func(i int)) {
	w.WriteByte(brackets[0])
	for i := 0; i < length && w.Len() <= maxCellBytes; i++ {
		if i > 0 {
			w.WriteByte(',')
		}
		item(i)
	}
	w.WriteByte(brackets[1])
}

func scalarText(column *chblock.Column, index int) string {
	t := column.Type
	raw := column.Bytes(index)
	switch t.Kind {
	case chtype.String, chtype.FixedString:
		return stringText(raw)
	case chtype.Enum:
		return sqllex.QuoteString(column.String(index))
	case chtype.Bool:
		return strconv.FormatBool(raw[0] != 0)
	case chtype.Float:
		return floatText(column.Float(index), 8*max(t.Size, 4))
	case chtype.Date:
		return column.Time(index).Format(time.DateOnly)
	case chtype.DateTime:
		return column.Time(index).Format("2006-01-02 15:04:05.999999999")
	case chtype.UUID, chtype.IPv4:
		value, _ := typemap.NewEncoder(time.UTC).Value(column, index) // neither type can fail
		return value.Text
	case chtype.IPv6:
		return netip.AddrFrom16([16]byte(raw)).String()
	default:
		return string(pgtypes.TrimScale(typemap.AppendNumber(nil, column, index), 0))
	}
}

// stringText shows bytes that are not text, and those that are invisible, as escapes.
func stringText(raw []byte) string {
	var text strings.Builder
	for text.WriteByte('\''); len(raw) > 0 && text.Len() <= maxCellBytes; {
		r, size := utf8.DecodeRune(raw)
		switch {
		case r == '\'' || r == '\\':
			text.WriteString(`\` + string(r))
		case r == utf8.RuneError || !strconv.IsPrint(r):
			quoted := strconv.QuoteToASCII(string(raw[:size]))
			text.WriteString(quoted[1 : len(quoted)-1])
		default:
			text.WriteRune(r)
		}
		raw = raw[size:]
	}
	return text.String() + "'"
}

func floatText(value float64, bits int) string {
	if size := max(value, -value); size == 0 || 1e-6 <= size && size < 1e21 {
		return strconv.FormatFloat(value, 'f', -1, bits)
	}
	return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(value, 'e', -1, bits), "+"))
}
