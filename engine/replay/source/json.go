package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

var (
	startsDocument = regexp.MustCompile(`^\{\s*"((meta|data)"\s*:\s*\[|(rows|rows_before_limit_at_least|statistics)")`)
	startsNames    = regexp.MustCompile(`^\[\s*"`)
)

// jsonReader reads rows that are objects, or arrays under a list of names.
type jsonReader struct {
	*json.Decoder
	rows   *exportReader
	names  []string
	number int // of the row
}

// readJSON reads rows that follow one another, that an array holds, or that FORMAT JSON wraps.
func readJSON(in io.Reader, start []byte, into *selector) (err error) {
	j := &jsonReader{Decoder: json.NewDecoder(in), rows: newExportReader(into), number: 1}
	switch {
	case startsDocument.Match(start):
		for err == nil && j.More() {
			err = j.readDocument()
		}
	case startsNames.Match(start):
		if err = j.Decode(&j.names); err == nil {
			err = j.readRows()
		}
	case start[0] == '[':
		if err = j.readArray(); errors.Is(err, io.EOF) || err == nil && j.More() {
			return errors.New("the file is not one JSON array")
		}
	default:
		err = j.readRows()
	}
	if err == nil {
		if _, err = j.Token(); errors.Is(err, io.EOF) {
			err = nil
		}
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err == nil && !j.rows.columns["query"] && (j.number > 1 || !slices.Contains(j.names, "query")) {
		j.number, err = 1, errors.New("there is no field named query: export the log as JSONEachRow")
	}
	if err != nil {
		return fmt.Errorf("object %d: %w", j.number, err)
	}
	return j.rows.finish()
}

func (j *jsonReader) readDocument() error {
	_, err := j.Token()
	for err == nil && j.More() {
		var key json.Token
		if key, err = j.Token(); err != nil {
			break
		}
		switch key {
		case "meta":
			err = j.readMeta()
		case "data":
			err = j.readArray()
		case "exception":
			err = errors.New("the export ends in the server's exception, so it is not whole")
		default:
			err = j.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		_, err = j.Token()
	}
	return err
}

func (j *jsonReader) readMeta() error {
	var columns []struct{ Name, Type string }
	err := j.Decode(&columns)
	j.names = nil
	types := exported{}
	for _, column := range columns {
		j.names, types[columnKey(column.Name)] = append(j.names, column.Name), column.Type
	}
	return errors.Join(err, j.rows.learnZone(types))
}

func (j *jsonReader) readArray() error {
	_, err := j.Token()
	if err == nil {
		err = j.readRows()
	}
	if err == nil {
		_, err = j.Token()
	}
	return err
}

func (j *jsonReader) readRows() error {
	for ; j.More(); j.number++ {
		object, err := j.readRow()
		if err != nil {
			return err
		}
		row := make(exported, len(object))
		for name, value := range object {
			if name = columnKey(name); name == "query" && (value[0] == '[' || value[0] == '{') {
				return errors.New("the field query is not a string: export the log as JSONEachRow")
			}
			row[name] = jsonText(value)
		}
		if err := j.rows.add(row); err != nil {
			return err
		}
	}
	return nil
}

func (j *jsonReader) readRow() (object map[string]json.RawMessage, err error) {
	var raw json.RawMessage
	if err := j.Decode(&raw); err != nil {
		return nil, err
	}
	if raw[0] == '{' {
		err = json.Unmarshal(raw, &object)
		return object, err
	}
	var values []json.RawMessage
	if json.Unmarshal(raw, &values) != nil || len(values) != len(j.names) {
		return nil, errors.New("this is neither an object nor a value for each column's name")
	}
	object = map[string]json.RawMessage{}
	for i, name := range j.names {
		object[name] = values[i]
	}
	return object, nil
}

// jsonText returns a value as it would stand in a table.
func jsonText(value json.RawMessage) string {
	var object map[string]json.RawMessage
	if value[0] != '{' || json.Unmarshal(value, &object) != nil {
		return scalarText(value)
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(object)) {
		pairs = append(pairs, sqllex.QuoteString(name)+":"+sqllex.QuoteString(scalarText(object[name])))
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

func scalarText(value json.RawMessage) string {
	var text string
	if (value[0] == '"' || value[0] == 'n') && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}
