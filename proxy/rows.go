package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate/dialect"
)

// rowsOf takes over the stream of a translation's text, and returns it as a
// result. A read whose header shows values that only ClickHouse can decode is
// stopped there, and asked again with those values as text.
func (f *forwarded) rowsOf(
	ctx context.Context, stream *chconn.Stream, translation *dialect.Translation, arguments []dialect.Argument,
) (_ result.Rows, err error) {
	fields := translation.Fields
	if fields == nil {
		fields = typemap.Fields(stream.Header(), translation.Text)
	}
	if printable := typemap.Printable(stream.Header(), translation.Text); printable != "" && f.kind == reads {
		stream.Close()
		if stream, err = f.session.start(ctx, translation, printable, arguments); err != nil {
			return nil, err
		}
	}
	return typemap.NewRows(stream, fields, f.session.values.Zone), nil
}
