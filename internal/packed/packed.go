// Package packed is the compact encoding of what the engine stores on its hot
// paths: numbers as varints, and texts behind their lengths.
package packed

import (
	"encoding/binary"
	"time"
)

// AppendNumbers adds numbers that are not negative.
func AppendNumbers[T int | uint64](buffer []byte, numbers ...T) []byte {
	for _, number := range numbers {
		buffer = binary.AppendUvarint(buffer, uint64(number))
	}
	return buffer
}

// AppendText adds a text.
func AppendText(buffer []byte, text string) []byte {
	return append(binary.AppendUvarint(buffer, uint64(len(text))), text...)
}

// AppendTexts adds texts.
func AppendTexts(buffer []byte, texts ...string) []byte {
	for _, text := range texts {
		buffer = AppendText(buffer, text)
	}
	return buffer
}

// AppendTime adds a time, to the microsecond.
func AppendTime(buffer []byte, t time.Time) []byte {
	return binary.AppendUvarint(buffer, uint64(t.UnixMicro()))
}

// Reader reads values in the order they were added. Past the end it reads zeros.
type Reader struct {
	rest    string
	damaged bool
}

// NewReader returns a reader whose texts are views of encoded.
func NewReader(encoded string) Reader { return Reader{rest: encoded} }

// Rest is what has not been read.
func (r *Reader) Rest() string { return r.rest }

// Damaged reports whether a value was cut short.
func (r *Reader) Damaged() bool { return r.damaged }

// Number reads a number.
func (r *Reader) Number() uint64 {
	value, n := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if n <= 0 {
		r.rest, r.damaged = "", true
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

// Int reads a number that was an int.
func (r *Reader) Int() int { return int(r.Number()) }

// Count reads the length of a text or a list, which cannot be more than the bytes that are left.
func (r *Reader) Count() int {
	count := r.Number()
	if count > uint64(len(r.rest)) {
		r.damaged = true
		return len(r.rest)
	}
	return int(count)
}

// Text reads a text.
func (r *Reader) Text() string {
	size := r.Count()
	text := r.rest[:size]
	r.rest = r.rest[size:]
	return text
}

// Time reads a time.
func (r *Reader) Time() time.Time { return time.UnixMicro(int64(r.Number())) }

// AppendList adds a list of numbers.
func AppendList[T int64 | uint64](buffer []byte, list []T) []byte {
	buffer = AppendNumbers(buffer, len(list))
	for _, number := range list {
		buffer = AppendNumbers(buffer, uint64(number))
	}
	return buffer
}

// ReadList undoes AppendList.
func ReadList[T int64 | uint64](r *Reader) (list []T) {
	for range r.Count() {
		list = append(list, T(r.Number()))
	}
	return list
}
