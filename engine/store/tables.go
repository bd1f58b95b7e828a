package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

const (
	definitionVersion = 1
	// tableHeader is the id and the flags, which precede the definition
	// so that a table whose definition is unreadable can still be dropped.
	tableHeader = 9

	detachedFlag = 1
)

// Table is a stored runner table.
type Table struct {
	Name runnerdef.Name
	// ID stays the same through renames, and names the table's queue.
	ID       uint64
	Detached bool
	// Encoded is the definition, made by Encode.
	Encoded []byte
}

type versionedDefinition struct {
	Version    int             `json:"version"`
	Definition json.RawMessage `json:"definition"`
}

// Encode sets the table's definition.
func (t *Table) Encode(definition *runnerdef.Definition) {
	// Neither value has anything that JSON refuses.
	text, _ := json.Marshal(definition)
	t.Encoded, _ = json.Marshal(versionedDefinition{definitionVersion, text})
}

// Decode returns the table's definition, checked, under the table's name.
func (t *Table) Decode() (*runnerdef.Definition, runnerdef.Options, error) {
	var stored versionedDefinition
	definition := new(runnerdef.Definition)
	err := json.Unmarshal(t.Encoded, &stored)
	if err == nil && stored.Version > definitionVersion {
		err = fmt.Errorf("it has version %d, from a newer clickrunner: this one reads version %d",
			stored.Version, definitionVersion)
	}
	if err == nil {
		err = json.Unmarshal(stored.Definition, definition)
	}
	if err != nil {
		return nil, runnerdef.Options{}, fmt.Errorf("cannot read the definition of %s: %w", t.Name, err)
	}
	definition.Name = t.Name
	options, err := definition.Normalize()
	if err != nil {
		return nil, options, err
	}
	return definition, options, nil
}

func tableKey(name runnerdef.Name) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(name.Database))), name.Database+name.Table...)
}

func readTable(key, value []byte) Table {
	var table Table
	if len(key) >= 2 {
		split := min(2+int(binary.BigEndian.Uint16(key)), len(key))
		table.Name = runnerdef.Name{Database: string(key[2:split]), Table: string(key[split:])}
	}
	if len(value) >= tableHeader {
		table.ID, table.Encoded = binary.BigEndian.Uint64(value), bytes.Clone(value[tableHeader:])
		table.Detached = value[8]&detachedFlag != 0
	}
	return table
}

// Tables returns every table.
func (s *Store) Tables() (tables []Table, err error) {
	err = s.backend.Scan(Span{Bucket: tablesBucket}, func(key, value []byte) error {
		tables = append(tables, readTable(key, value))
		return nil
	})
	return tables, err
}

// Edition changes whenever a table does. It fails for the entries of a newer version.
func (s *Store) Edition() (uint64, error) {
	found, err := s.readMeta()
	return found[editionKey], err
}

// Dropped returns the tables that were removed or temporary, but whose queues were not dropped before a crash.
func (s *Store) Dropped() ([]Table, error) { return readAll[Table](s, droppedBucket) }

// KeepUnlisted notes, soon, a table that has a queue but is not among Tables, until [Queue.Drop].
func (s *Store) KeepUnlisted(table Table) { s.post(nil, putDropped(table)) }

func putDropped(table Table) Write {
	value, _ := json.Marshal(table) // It has nothing that JSON refuses.
	return put(droppedBucket, number(table.ID), value)
}

// ChangeTables removes some tables and then stores others, all or nothing. Its calls must not overlap.
func (s *Store) ChangeTables(removed []runnerdef.Name, added []Table) error {
	if err := s.Flush(); err != nil {
		return err
	}
	writes := []Write{putMeta(editionKey, rand.Uint64())}
	for _, name := range removed {
		key := tableKey(name)
		value, err := s.get(tablesBucket, key)
		if err != nil {
			return err
		}
		old := readTable(key, value)
		if s.hasQueue(&old) && !slices.ContainsFunc(added, func(renamed Table) bool { return renamed.ID == old.ID }) {
			writes = append(writes, putDropped(old))
		}
		writes = append(writes, remove(only(tablesBucket, key)))
	}
	for _, table := range added {
		value := append(number(table.ID), flag(table.Detached)*detachedFlag)
		writes = append(writes, put(tablesBucket, tableKey(table.Name), append(value, table.Encoded...)))
	}
	return s.updateOrUndo(writes...)
}

func (s *Store) hasQueue(table *Table) bool {
	_, options, err := table.Decode()
	return err == nil && (options.Durable || s.hasEveryQueue)
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// orphanRemovals remove the queues that no definition is left to read.
func (s *Store) orphanRemovals() (writes []Write, _ error) {
	listed, err := s.Tables()
	if err != nil {
		return nil, err
	}
	dropped, err := s.Dropped()
	if err != nil {
		return nil, err
	}
	var ids []uint64
	for _, table := range slices.Concat(listed, dropped) {
		ids = append(ids, table.ID)
	}
	slices.Sort(ids)
	from := number(0)
	for _, id := range slices.Compact(ids) {
		writes = append(writes, remove(Span{Bucket: queuesBucket, From: from, To: number(id)}))
		from = number(id + 1)
	}
	return append(writes, remove(Span{Bucket: queuesBucket, From: from})), nil
}
