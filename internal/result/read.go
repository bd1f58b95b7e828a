package result

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/clickrunner/clickrunner/internal/pgtypes"
	"github.com/clickrunner/clickrunner/internal/sqlstate"
)

// Count reads rows to their end, closes them and says how many there were.
func Count(ctx context.Context, rows Rows) (count int64, err error) {
	defer rows.Close()
	formats := make([]pgtypes.Format, len(rows.Fields()))
	for buf, added := []byte(nil), 0; err == nil; count += int64(added) {
		buf, added, err = rows.Append(ctx, buf[:0], formats, 0)
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return count, nil
	}
	return count, err
}

// Scalar returns the first value of a result that must have one row, and
// closes the result.
func Scalar(ctx context.Context, rows Rows) (pgtypes.Value, error) {
	defer rows.Close()
	row, count, err := rows.Append(ctx, nil, make([]pgtypes.Format, len(rows.Fields())), 1)
	more := int64(0)
	if err == nil {
		more, err = Count(ctx, rows)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return pgtypes.Value{}, err
	}
	if int64(count)+more != 1 {
		return pgtypes.Value{}, sqlstate.Errorf(sqlstate.CardinalityViolation, "an expression must give exactly one value")
	}
	const header = 1 + 4 + 2 // the message's type and length, and the count of values
	value := pgtypes.Value{Type: rows.Fields()[0].Type}
	if length := int32(binary.BigEndian.Uint32(row[header:])); length < 0 {
		value.Null = true
	} else {
		value.Text = string(row[header+4:][:length])
	}
	return value, nil
}
