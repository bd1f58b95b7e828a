package result

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// rowHeaderSize covers a DataRow's type and length, and its count of values.
const rowHeaderSize = 1 + 4 + 2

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

// Each calls visit for every row, in text form, and closes the result.
func Each(ctx context.Context, rows Rows, visit func([]pgtypes.Value) error) (err error) {
	defer rows.Close()
	fields := rows.Fields()
	formats, row := make([]pgtypes.Format, len(fields)), make([]pgtypes.Value, len(fields))
	for buf := []byte(nil); err == nil; {
		buf, _, err = rows.Append(ctx, buf[:0], formats, 0)
		for rest := buf; len(rest) > 0; {
			rest = rest[rowHeaderSize:]
			for i, field := range fields {
				length := int32(binary.BigEndian.Uint32(rest))
				size := max(length, 0)
				row[i], rest = pgtypes.Value{
					Type: field.Type, Text: string(rest[4:][:size]), Null: length < 0,
				}, rest[4+size:]
			}
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return nil
	}
	return err
}

// Scalar returns the first value of a result that must have one row, and
// closes the result.
func Scalar(ctx context.Context, rows Rows) (value pgtypes.Value, err error) {
	count := 0
	err = Each(ctx, rows, func(row []pgtypes.Value) error {
		value, count = row[0], count+1
		return nil
	})
	if err == nil && count != 1 {
		err = sqlstate.Errorf(sqlstate.CardinalityViolation, "an expression must give exactly one value")
	}
	return value, err
}
