package pgtypes

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"
)

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

func isDigit(c byte) bool { return c-'0' <= 9 }

// trim drops the white space that PostgreSQL allows around a value.
func trim(text string) string {
	for text != "" && isSpace(text[0]) {
		text = text[1:]
	}
	for text != "" && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// AppendBool adds "t" or "f".
func AppendBool(buf []byte, value bool) []byte {
	if value {
		return append(buf, 't')
	}
	return append(buf, 'f')
}

// ParseBool reads any of PostgreSQL's spellings of a boolean.
func ParseBool(text string) (bool, error) {
	word := trim(text)
	starts := func(full string, least int) bool {
		return least <= len(word) && len(word) <= len(full) && strings.EqualFold(word, full[:len(word)])
	}
	switch {
	case starts("true", 1), word == "1", starts("yes", 1), starts("on", 2):
		return true, nil
	case starts("false", 1), word == "0", starts("no", 1), starts("off", 2):
		return false, nil
	}
	return false, SyntaxError(Bool, text)
}

// AppendText adds bytes as text that any client can hold: NUL, and each byte
// that is not UTF-8, becomes U+FFFD.
func AppendText(buf, value []byte) []byte {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	plain := 0
	for ; plain+8 <= len(value); plain += 8 {
		if word := binary.LittleEndian.Uint64(value[plain:]); (word|(word-ones))&highs != 0 {
			break
		}
	}
	// The last bytes are checked as a word too, which overlaps the one before.
	if last := len(value) - 8; last >= 0 && last < plain {
		if word := binary.LittleEndian.Uint64(value[last:]); (word|(word-ones))&highs == 0 {
			return append(buf, value...)
		}
	}
	for plain < len(value) {
		if value[plain]-1 < utf8.RuneSelf-1 {
			plain++
		} else if _, size := utf8.DecodeRune(value[plain:]); size > 1 {
			plain += size
		} else {
			buf = utf8.AppendRune(append(buf, value[:plain]...), utf8.RuneError)
			value, plain = value[plain+1:], 0
		}
	}
	return append(buf, value...)
}

// IsValidText reports whether text is UTF-8 without NUL, which any client can hold.
func IsValidText(text string) bool { return utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 }

// ValidText is AppendText for a string.
func ValidText(text string) string {
	if IsValidText(text) {
		return text
	}
	return string(AppendText(nil, []byte(text)))
}

// AppendJSONString is AppendText as a JSON string. It escapes what PostgreSQL
// does, which is less than encoding/json.
func AppendJSONString(buf, value []byte) []byte {
	const hexDigits = "0123456789abcdef"
	buf = append(buf, '"')
	plain := 0
	for i, c := range value {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		buf, plain = AppendText(buf, value[plain:i]), i+1
		if short := strings.IndexByte("\"\\\b\f\n\r\t", c); short >= 0 {
			buf = append(buf, '\\', `"\bfnrt`[short])
		} else {
			buf = append(buf, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	return append(AppendText(buf, value[plain:]), '"')
}

// AppendBytea adds bytes in the hex form.
func AppendBytea(buf, value []byte) []byte { return hex.AppendEncode(append(buf, `\x`...), value) }

// ParseBytea adds to buf the bytes that text has in the hex or escape form.
func ParseBytea(buf []byte, text string) ([]byte, error) {
	if digits, isHex := strings.CutPrefix(text, `\x`); isHex {
		buf, err := hex.AppendDecode(buf, []byte(strings.Join(strings.Fields(digits), "")))
		if err != nil {
			return nil, SyntaxError(Bytea, text)
		}
		return buf, nil
	}
	for rest := text; ; {
		before, after, escaped := strings.Cut(rest, `\`)
		buf = append(buf, before...)
		if !escaped {
			return buf, nil
		}
		if strings.HasPrefix(after, `\`) {
			buf, rest = append(buf, '\\'), after[1:]
		} else if code, err := strconv.ParseUint(after[:min(3, len(after))], 8, 8); err == nil && len(after) >= 3 {
			buf, rest = append(buf, byte(code)), after[3:]
		} else {
			return nil, SyntaxError(Bytea, text)
		}
	}
}

// AppendUUID adds a UUID given in network order.
func AppendUUID(buf []byte, id [16]byte) []byte {
	buf = append(hex.AppendEncode(buf, id[:4]), '-')
	for i := 4; i < 10; i += 2 {
		buf = append(hex.AppendEncode(buf, id[i:i+2]), '-')
	}
	return hex.AppendEncode(buf, id[10:])
}

// ParseUUID reads a UUID, with or without braces and hyphens.
func ParseUUID(text string) (id [16]byte, err error) {
	rest := text
	if len(rest) > 2 && rest[0] == '{' && rest[len(rest)-1] == '}' {
		rest = rest[1 : len(rest)-1]
	}
	var digits [32]byte
	for i := 0; i < len(digits); i += 4 {
		if i > 0 {
			rest = strings.TrimPrefix(rest, "-")
		}
		rest = rest[copy(digits[i:i+4], rest):]
	}
	if _, err := hex.Decode(id[:], digits[:]); err != nil || rest != "" {
		return id, SyntaxError(UUID, text)
	}
	return id, nil
}

// ParseInet reads an address with an optional mask length.
func ParseInet(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			return prefix, nil
		}
	} else if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	return netip.Prefix{}, SyntaxError(Inet, text)
}

// AppendInet adds an address, and its mask unless that covers all of it.
func AppendInet(buf []byte, prefix netip.Prefix) []byte {
	address := prefix.Addr()
	if raw := address.As16(); [12]byte(raw[:12]) == [12]byte{} && raw[12]|raw[13] != 0 {
		// PostgreSQL shows an IPv4-compatible address with dots.
		buf, address = append(buf, "::"...), netip.AddrFrom4([4]byte(raw[12:]))
	}
	buf = address.AppendTo(buf)
	if prefix.IsSingleIP() {
		return buf
	}
	return AppendInt(append(buf, '/'), int64(prefix.Bits()))
}

// The address families of inet's binary form.
const familyIPv4, familyIPv6 = 2, 3

// AppendInetBinary adds the binary form of an inet.
func AppendInetBinary(buf []byte, prefix netip.Prefix) []byte {
	raw := prefix.Addr().As16()
	if prefix.Addr().Is4() {
		return append(append(buf, familyIPv4, byte(prefix.Bits()), 0, 4), raw[12:]...)
	}
	return append(append(buf, familyIPv6, byte(prefix.Bits()), 0, 16), raw[:]...)
}

func decodeInet(data []byte) (netip.Prefix, bool) {
	if len(data) < 4 || int(data[3]) != len(data)-4 {
		return netip.Prefix{}, false
	}
	address, _ := netip.AddrFromSlice(data[4:])
	prefix := netip.PrefixFrom(address, int(data[1]))
	return prefix, prefix.IsValid()
}
