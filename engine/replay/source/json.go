package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// readJSON reads objects that follow one another, or that an array holds.
func readJSON(in io.Reader, inArray bool, into *selector) error {
	decoder := json.NewDecoder(in)
	if inArray {
		if _, err := decoder.Token(); err != nil {
			return err
		}
	}
	rows := exportReader{into: into}
	for number := 1; !inArray || decoder.More(); number++ {
		var object map[string]json.RawMessage
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) && !inArray {
			return nil
		}
		if err == nil {
			row := make(exported, len(object))
			for name, value := range object {
				row[columnKey(name)] = jsonText(value)
			}
			err = rows.add(row)
		}
		if err != nil {
			return fmt.Errorf("object %d: %w", number, err)
		}
	}
	if _, err := decoder.Token(); err != nil || decoder.More() {
		return errors.New("the file is not one JSON array")
	}
	return nil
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
