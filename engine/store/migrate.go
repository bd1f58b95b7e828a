package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	bolt "go.etcd.io/bbolt"
)

// migrations has, at index N, the step from version N of the file to the next.
// A released step never changes: a new layout adds one.
var migrations = []func(*bolt.Tx) error{
	func(tx *bolt.Tx) error { return putMeta(tx, instanceKey, rand.Uint64()) },
	fromVersion1,
}

// version covers the file's layout, and the jobs' rows in it.
var version = uint64(len(migrations))

// migrate runs in one transaction, so a crash leaves the file as it was.
func migrate(tx *bolt.Tx) error {
	found := getMeta(tx, versionKey)
	if found > version {
		return fmt.Errorf("it has version %d, from a newer clickrunner: this one reads version %d", found, version)
	}
	for _, step := range migrations[found:] {
		if err := step(tx); err != nil {
			return fmt.Errorf("upgrade it from version %d: %w", found, err)
		}
	}
	return putMeta(tx, versionKey, version)
}

// fromVersion1 puts their own version in front of the history rows.
func fromVersion1(tx *bolt.Tx) error {
	return rewrite(tx.Bucket([]byte(historyBucket)), func(_, rows []byte) []byte { return append([]byte{1}, rows...) })
}

// rewrite replaces each value of a bucket for which convert returns another.
func rewrite(bucket *bolt.Bucket, convert func(key, value []byte) []byte) error {
	cursor := bucket.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		converted := convert(key, value)
		if converted == nil {
			continue
		}
		key = bytes.Clone(key)
		if err := bucket.Put(key, converted); err != nil {
			return err
		}
		cursor.Seek(key) // a change leaves the cursor undefined
	}
	return nil
}
