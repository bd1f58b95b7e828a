package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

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
	err = s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(tablesBucket)).ForEach(func(key, value []byte) error {
			tables = append(tables, readTable(key, value))
			return nil
		})
	})
	return tables, err
}

// Dropped returns the durable tables that were removed, but whose queues were
// not dropped before a crash.
func (s *Store) Dropped() ([]Table, error) { return readAll[Table](s, droppedBucket) }

// keepDropped notes a removed table if it is durable, until [Queue.Drop].
func keepDropped(tx *bolt.Tx, table Table) error {
	if _, options, _ := table.Decode(); !options.Durable {
		return nil
	}
	value, _ := json.Marshal(table) // It has nothing that JSON refuses.
	return tx.Bucket([]byte(droppedBucket)).Put(number(table.ID), value)
}

// ChangeTables removes some tables and then stores others, all or nothing.
func (s *Store) ChangeTables(remove []runnerdef.Name, put []Table) error {
	return s.update(func(tx *bolt.Tx) error {
		tables := tx.Bucket([]byte(tablesBucket))
		for _, name := range remove {
			key := tableKey(name)
			old := readTable(key, tables.Get(key))
			if !slices.ContainsFunc(put, func(renamed Table) bool { return renamed.ID == old.ID }) {
				if err := keepDropped(tx, old); err != nil {
					return err
				}
			}
			if err := tables.Delete(key); err != nil {
				return err
			}
		}
		for _, table := range put {
			value := append(number(table.ID), flag(table.Detached)*detachedFlag)
			if err := tables.Put(tableKey(table.Name), append(value, table.Encoded...)); err != nil {
				return err
			}
		}
		return nil
	})
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// dropOrphanQueues removes the queues that no definition is left to read.
func dropOrphanQueues(tx *bolt.Tx) error {
	queues, orphans := tx.Bucket([]byte(queuesBucket)), map[string]bool{}
	cursor := queues.Cursor()
	for id, _ := cursor.First(); id != nil; id, _ = cursor.Next() {
		if tx.Bucket([]byte(droppedBucket)).Get(id) == nil {
			orphans[string(id)] = true
		}
	}
	cursor = tx.Bucket([]byte(tablesBucket)).Cursor()
	for key, value := cursor.First(); key != nil && len(orphans) > 0; key, value = cursor.Next() {
		delete(orphans, string(number(readTable(key, value).ID)))
	}
	for id := range orphans {
		if err := queues.DeleteBucket([]byte(id)); err != nil {
			return err
		}
	}
	return nil
}
