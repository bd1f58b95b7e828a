package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Over the native protocol a server leaves FORMAT to the client. So both servers are sent the
// baseline's rows, and asked to write them in that format. The very same rows go to both,
// which keeps rounding and the order of rows out of it.

var (
	errNotWritable   = errors.New("the rows cannot be written in the format on request")
	errFormatDiffers = errors.New("the format differs")
)

// keptBlocks is a small answer, as it came.
type keptBlocks struct {
	encoded proto.Buffer
	count   int
	partial bool
}

func (k *keptBlocks) add(block *chblock.Block) {
	k.partial = k.partial || len(k.encoded.Buf)+block.Size() > keptBytes || !canSend(block)
	if !k.partial {
		block.Write(&k.encoded)
		k.count++
	}
}

func (k *keptBlocks) each(visit func(*chblock.Block) error) (err error) {
	reader := k.encoded.Reader()
	for i := 0; i < k.count && err == nil; i++ {
		var block chblock.Block
		if err = block.Read(reader); err == nil {
			err = visit(&block)
		}
	}
	return err
}

func canSend(block *chblock.Block) bool { return !slices.ContainsFunc(block.Columns, isSelfDescribing) }

func isSelfDescribing(column *chblock.Column) bool {
	return column.Type.Contains(chtype.Dynamic) || column.Type.Contains(chtype.JSON)
}

func (c *comparison) namesFormat() bool {
	return c.outline != nil &&
		!slices.Contains([]string{"", "native", "null"}, strings.ToLower(c.outline.Format))
}

// judgeFormat changes the verdict of answers that agree, unless their format does too.
func (c *comparison) judgeFormat(ctx context.Context, out *Outcome, baseline *digest) {
	var written Outcome
	notWritable := false
	visit := func(block *chblock.Block) error {
		if block.Rows() == 0 {
			return nil
		}
		notWritable = notWritable || !canSend(block)
		return c.writeOnBoth(ctx, block, &written)
	}
	var err error
	if baseline.blocks.partial {
		_, err = c.baseline.side(ctx, c.baseline.query, visit)
	} else {
		err = baseline.blocks.each(visit)
	}
	switch {
	case errors.Is(err, errFormatDiffers):
		out.Verdict, out.Sample = Different, written.Sample
		out.Reason = "the values are equal, but not as FORMAT " + c.outline.Format + " writes them"
	case err != nil && !errors.Is(err, errNotWritable):
		out.Verdict, out.Reason = Skipped, "FORMAT "+c.outline.Format+" could not be compared"
	case err != nil || notWritable:
		c.judgeFormatSettings(ctx, out)
	}
}

// writeOnBoth leaves the rows that differ in written.
func (c *comparison) writeOnBoth(ctx context.Context, block *chblock.Block, written *Outcome) error {
	var rows chblock.Block
	for i, column := range block.Columns {
		if !isSelfDescribing(column) {
			renamed := *column // since a table's names must be unique
			renamed.Name = fmt.Sprint("c", i+1)
			rows.Columns = append(rows.Columns, &renamed)
		}
	}
	if len(rows.Columns) == 0 {
		return errNotWritable
	}
	baseline, target := c.readings(c.outline.WithSettings(writingQuery(c.outline.Format)))
	baseline.query.External = []chconn.Table{{
		Name: "_rows", Blocks: func(send func(*chblock.Block) error) error { return send(&rows) },
	}}
	target.query.External = baseline.query.External

	before, after := baseline.read(ctx, nil), target.read(ctx, nil)
	if before.Err != nil || after.Err != nil {
		return errNotWritable
	}
	found := contrast(before, after)
	if !found.certain() {
		return nil
	}
	written.confirm(ctx, &baseline, &target, before, found)
	if written.Verdict != Different {
		return errNotWritable // It has something random in it, as Avro has.
	}
	return errFormatDiffers
}

// writingQuery writes each row of the table _rows. Some formats wrap each in a document, whose
// statistics are dropped, and whose head goes in a column of its own so that a sample shows the values.
func writingQuery(format string) string {
	text, name := "formatRowNoNewline("+sqllex.QuoteString(format)+", *)", sqllex.QuoteName(format)
	if !slices.Contains([]string{
		"json", "jsonstrings", "jsoncompact", "jsoncompactstrings", "xml",
	}, strings.ToLower(format)) {
		return "SELECT " + text + " AS " + name + " FROM _rows"
	}
	const head = `^.*?(?:\n\t"data":\n\t\\[|<data>)\\s*`
	return fmt.Sprintf(`SELECT replaceRegexpAll(text, '(?s)%s|(?:\n\t"statistics":|<statistics>).*', '') AS %s, `+
		`extract(text, '(?s)%[1]s') AS head FROM (SELECT %[3]s AS text FROM _rows)`, head, name, text)
}

// judgeFormatSettings is for what a server cannot be asked to write: formats that work on whole
// blocks, such as Parquet and Pretty, and JSON columns. They count as equal if their settings are.
func (c *comparison) judgeFormatSettings(ctx context.Context, out *Outcome) {
	before, errBefore := c.Baseline.Values(ctx)
	after, errAfter := c.Target.Values(ctx)
	format := strings.ToLower(c.outline.Format)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		rest, isOutput := strings.CutPrefix(name, "output_format_")
		family, _, _ := strings.Cut(rest, "_")
		applies := isOutput && (strings.HasPrefix(format, family) || family == "decimal") ||
			name == "date_time_output_format"
		if value, known := after[name]; applies && known && value.Text != before[name].Text {
			out.Verdict = Skipped
			out.Reason = "FORMAT " + c.outline.Format + " cannot be compared here, and the servers differ in " + name
			return
		}
	}
	if errBefore != nil || errAfter != nil {
		out.Verdict, out.Reason = Skipped, "FORMAT "+c.outline.Format+" could not be compared"
	}
}
