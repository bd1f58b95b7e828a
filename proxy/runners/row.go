package runners

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
	"github.com/clickrunner/clickrunner/internal/typemap"
	"github.com/clickrunner/clickrunner/translate"
)

// jobColumn is one of the columns that a runner can have.
type jobColumn uint8

const (
	queryColumn jobColumn = iota
	databaseColumn
	nameColumn
	settingsColumn
	dependsOnColumn
	eventTimeColumn
	cleanupColumn
	shardColumn
	runAtColumn
)

var jobColumns = [...]struct {
	name, clickHouseType string
	oid                  pgtypes.OID
}{
	queryColumn:     {runnerdef.ColumnQuery, "String", pgtypes.Text},
	databaseColumn:  {runnerdef.ColumnDatabase, "String", pgtypes.Text},
	nameColumn:      {runnerdef.ColumnName, "String", pgtypes.Text},
	settingsColumn:  {runnerdef.ColumnSettings, "Map(String, String)", pgtypes.JSON},
	dependsOnColumn: {runnerdef.ColumnDependsOn, "Array(String)", pgtypes.TextArray},
	eventTimeColumn: {runnerdef.ColumnEventTime, "DateTime64(6)", pgtypes.TimestampTZ},
	cleanupColumn:   {runnerdef.ColumnCleanup, "String", pgtypes.Text},
	shardColumn:     {runnerdef.ColumnShard, "UInt32", pgtypes.Int8},
	runAtColumn:     {runnerdef.ColumnRunAt, "DateTime64(6)", pgtypes.TimestampTZ},
}

// jobColumnNamed takes the name of a column in a valid definition.
func jobColumnNamed(name string) (column jobColumn) {
	for jobColumns[column].name != name {
		column++
	}
	return column
}

func (c jobColumn) name() string           { return jobColumns[c].name }
func (c jobColumn) clickHouseType() string { return jobColumns[c].clickHouseType }
func (c jobColumn) oid() pgtypes.OID       { return jobColumns[c].oid }
func (c jobColumn) isTime() bool           { return c == eventTimeColumn || c == runAtColumn }

// reads reports whether setFrom takes values of type t without a cast.
func (c jobColumn) reads(t *chtype.Type) bool {
	isText := func(t *chtype.Type) bool { return t.Base().Kind == chtype.String || t.Base().Kind == chtype.Nothing }
	t = t.Base()
	switch t.Kind {
	case chtype.Map:
		return c == settingsColumn && isText(t.Elems[0]) && isText(t.Elems[1])
	case chtype.Array:
		return c == dependsOnColumn && isText(t.Elems[0])
	case chtype.DateTime:
		return c.isTime()
	case chtype.Int, chtype.UInt:
		return c == shardColumn && t.Size <= 8
	default:
		return isText(t)
	}
}

type columnSet uint16

func (s *columnSet) add(column jobColumn)     { *s |= 1 << column }
func (s columnSet) has(column jobColumn) bool { return s&(1<<column) != 0 }

// jobRow is a row in the making. Its strings may point into buffers that
// change once it has been added. A NULL leaves its column to the default.
type jobRow struct {
	engine.Row
	given columnSet

	zone *time.Location
	// decoded holds the values that came as text but are not strings.
	decoder *typemap.Decoder
	decoded [len(jobColumns)]typemap.Input
}

func (r *jobRow) reset() {
	if r.given&^(1<<queryColumn) == 0 && len(r.Settings)+len(r.DependsOn) == 0 { // as in most long statements
		r.Query, r.given = "", 0
		return
	}
	clear(r.Settings)
	clear(r.DependsOn)
	r.Row, r.given = engine.Row{Settings: r.Settings[:0], DependsOn: r.DependsOn[:0]}, 0
}

func (r *jobRow) setValue(column jobColumn, value pgtypes.Value) error {
	switch {
	case value.Null:
		return nil
	case value.Type == pgtypes.Bytea:
		return r.decode(column, value)
	}
	return r.setText(column, value.Text)
}

func (r *jobRow) setText(column jobColumn, text string) error {
	r.given.add(column)
	switch column {
	case queryColumn:
		r.Query = text
	case databaseColumn:
		r.Database = text
	case nameColumn:
		r.Name = text
	case cleanupColumn:
		r.Cleanup = text
	case settingsColumn:
		return r.parseSettings(strings.TrimSpace(text))
	case shardColumn:
		return r.setShard(strings.TrimSpace(text))
	case dependsOnColumn, eventTimeColumn, runAtColumn:
		if text != "" {
			return r.decode(column, pgtypes.Value{Text: text})
		}
	}
	return nil
}

func (r *jobRow) setShard(text string) error {
	shard, err := strconv.ParseInt(text, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return pgtypes.SyntaxError(pgtypes.Int8, text)
	case err != nil, shard < 0, shard > runnerdef.MaxShard:
		return sqlstate.Errorf(sqlstate.NumericValueOutOfRange, "there is no shard %s", text).
			WithHint("Shards count from 1, and 0 stands for the runner's.")
	}
	r.Shard = int(shard)
	return nil
}

func (r *jobRow) decode(column jobColumn, value pgtypes.Value) error {
	input := &r.decoded[column]
	if r.decoder == nil {
		r.decoder = typemap.NewDecoder(r.zone)
	}
	if input.Column == nil {
		*input = typemap.NewInput(column.name(), chtype.MustParse(column.clickHouseType()))
	}
	input.Reset()
	if err := r.decoder.Value(*input, value); err != nil {
		return err
	}
	return r.setFrom(column, input.Column, 0)
}

var (
	hstorePair = regexp.MustCompile(
		`^(?s)(?:"((?:[^"\\]|\\.)*)"|([^\s=,"]+))\s*=>\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]+))\s*(?:,\s*|$)`)
	hstoreEscape = regexp.MustCompile(`(?s)\\(.)`)
)

// parseSettings reads ClickHouse's form of a map, a JSON object, or hstore.
func (r *jobRow) parseSettings(text string) error {
	if strings.HasPrefix(text, "{") && r.decode(settingsColumn, pgtypes.Value{Text: text}) == nil {
		return nil
	}
	for text != "" {
		pair := hstorePair.FindStringSubmatch(text)
		if pair == nil {
			// The text is not quoted, since it can hold a secret.
			return sqlstate.Errorf(sqlstate.InvalidTextRepresentation, "malformed value for the column settings").
				WithHint(`Write it as {'max_threads': '2'}, as JSON, {"max_threads": 2}, or as hstore, max_threads=>2.`)
		}
		if strings.EqualFold(pair[4], "NULL") {
			return nullWithin(settingsColumn)
		}
		r.Settings = append(r.Settings, chconn.Setting{
			Name:  hstoreEscape.ReplaceAllString(pair[1]+pair[2], "$1"),
			Value: hstoreEscape.ReplaceAllString(pair[3]+pair[4], "$1"),
		})
		text = text[len(pair[0]):]
	}
	return nil
}

func nullWithin(column jobColumn) error {
	return sqlstate.Errorf(sqlstate.NullValueNotAllowed, "the column %s cannot have NULL within it", column.name())
}

func scalarValue(cell translate.Cell, params []pgtypes.Value) (pgtypes.Value, error) {
	switch {
	case cell.Kind != translate.ParameterCell:
		return pgtypes.Value{Text: cell.Text, Null: cell.Kind == translate.DefaultCell}, nil
	case cell.Parameter > len(params):
		return pgtypes.Value{}, pgtypes.NoParameterError(cell.Parameter)
	}
	return params[cell.Parameter-1], nil
}

// setCell takes any cell but an expression.
func (r *jobRow) setCell(column jobColumn, cell translate.Cell, params []pgtypes.Value) error {
	if cell.Kind != translate.MapCell && cell.Kind != translate.ArrayCell {
		value, err := scalarValue(cell, params)
		if err != nil {
			return err
		}
		return r.setValue(column, value)
	}
	if fits := cell.Kind == translate.MapCell && column == settingsColumn ||
		cell.Kind == translate.ArrayCell && column == dependsOnColumn; !fits {
		return sqlstate.Errorf(sqlstate.DatatypeMismatch,
			"the column %s takes a value of type %s", column.name(), column.clickHouseType())
	}
	r.given.add(column)
	for i, item := range cell.Items {
		value, err := scalarValue(item, params)
		switch {
		case err != nil:
			return err
		case value.Null:
			return nullWithin(column)
		case value.Type == pgtypes.Bool:
			truth, _ := pgtypes.ParseBool(value.Text)
			value.Text = strconv.FormatBool(truth)
		}
		switch {
		case column == dependsOnColumn:
			r.DependsOn = append(r.DependsOn, value.Text)
		case i%2 == 0:
			r.Settings = append(r.Settings, chconn.Setting{Name: value.Text})
		default:
			r.Settings[i/2].Value = value.Text
		}
	}
	return nil
}

// setFrom takes a value from a block's column of a type that column reads.
func (r *jobRow) setFrom(column jobColumn, source *chblock.Column, row int) error {
	source, row = source.At(row)
	if source == nil {
		return nil
	}
	switch source.Type.Kind {
	case chtype.String:
		return r.setText(column, viewOf(source, row))
	case chtype.Int:
		return r.setText(column, strconv.FormatInt(source.Int(row), 10))
	case chtype.UInt:
		return r.setText(column, strconv.FormatUint(source.Uint(row), 10))
	case chtype.DateTime:
		*r.time(column) = source.Time(row)
	case chtype.Map, chtype.Array:
		last := source.Children[len(source.Children)-1]
		for i, end := source.Range(row); i < end; i++ {
			switch {
			case last.IsNull(i):
				return nullWithin(column)
			case column == settingsColumn:
				r.Settings = append(r.Settings, chconn.Setting{
					Name: viewOf(source.Children[0], i), Value: viewOf(last, i),
				})
			default:
				r.DependsOn = append(r.DependsOn, viewOf(last, i))
			}
		}
	default:
		return nil
	}
	r.given.add(column)
	return nil
}

func (r *jobRow) time(column jobColumn) *time.Time {
	if column == runAtColumn {
		return &r.RunAt
	}
	return &r.EventTime
}

// viewOf returns a string that is valid until its column changes.
func viewOf(column *chblock.Column, row int) string {
	data := column.Bytes(row)
	return unsafe.String(unsafe.SliceData(data), len(data))
}

// appendTo adds one of the row's values to a column of its own type.
func (r *jobRow) appendTo(target *chblock.Column, column jobColumn) {
	switch column {
	case queryColumn:
		target.AppendString(r.Query)
	case databaseColumn:
		target.AppendString(r.Database)
	case nameColumn:
		target.AppendString(r.Name)
	case settingsColumn:
		for _, setting := range r.Settings {
			target.Children[0].AppendString(setting.Name)
			target.Children[1].AppendString(setting.Value)
		}
		target.EndRow()
	case dependsOnColumn:
		target.AppendStrings(r.DependsOn)
	case cleanupColumn:
		target.AppendString(r.Cleanup)
	case shardColumn:
		target.AppendUint(uint64(r.Shard))
	case eventTimeColumn, runAtColumn:
		target.AppendTime(*r.time(column))
	}
}
