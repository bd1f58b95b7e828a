package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/clickrunner/clickrunner/engine/history"
)

// migrations has, at index N, the step from version N of the file to the next.
// A released step never changes: a new layout adds one.
var migrations = []func(*bolt.Tx) error{
	func(tx *bolt.Tx) error { return setMeta(tx, instanceKey, rand.Uint64()) },
	fromVersion1,
}

// version covers the entries' layout, and the jobs' rows in them.
var version = uint64(len(migrations))

// migrate runs in one transaction, so a crash leaves the file as it was.
func migrate(tx *bolt.Tx) error {
	found := getMeta(tx, versionKey)
	if err := checkVersion(found); err != nil {
		return err
	}
	for _, step := range migrations[found:] {
		if err := step(tx); err != nil {
			return fmt.Errorf("upgrade it from version %d: %w", found, err)
		}
	}
	return setMeta(tx, versionKey, version)
}

// ErrNewer is wrapped by the error for what a newer version has stored.
var ErrNewer = errors.New("from a newer clickrunner")

func checkVersion(found uint64) error {
	if found > version {
		return fmt.Errorf("it has version %d, %w: this one reads version %d", found, ErrNewer, version)
	}
	return nil
}

func getMeta(tx *bolt.Tx, key string) uint64 {
	return readNumber(tx.Bucket([]byte(metaBucket)).Get([]byte(key)))
}

func setMeta(tx *bolt.Tx, key string, value uint64) error {
	return tx.Bucket([]byte(metaBucket)).Put([]byte(key), number(value))
}

// fromVersion1 puts their own version in front of the history rows, and gives marks and stops their new form.
func fromVersion1(tx *bolt.Tx) error {
	err := rewrite(tx.Bucket([]byte(historyBucket)), func(_, rows []byte) []byte { return append([]byte{1}, rows...) })
	if err != nil {
		return err
	}
	if err := stopsFromVersion1(tx); err != nil {
		return err
	}
	queues, instance := tx.Bucket([]byte(queuesBucket)), getMeta(tx, instanceKey)
	for _, queueKey := range bucketKeys(queues) {
		queue := queues.Bucket(queueKey)
		for _, batchKey := range bucketKeys(queue) {
			firstID := binary.BigEndian.Uint64(batchKey)
			err = errors.Join(err, rewrite(queue.Bucket(batchKey), func(key, value []byte) []byte {
				return markFromVersion1(key, value, instance, firstID)
			}))
		}
	}
	return err
}

// stopsFromVersion1 finds the stopped tables by a flag, which did not say who had set it.
func stopsFromVersion1(tx *bolt.Tx) error {
	const stoppedFlag = 2
	return tx.Bucket([]byte(tablesBucket)).ForEach(func(_, value []byte) error {
		if len(value) < tableHeader || value[8]&stoppedFlag == 0 {
			return nil
		}
		stop := putStop(readNumber(value[:idSize]), &Stop{By: "(unknown)", Reason: "SYSTEM STOP QUERY RUNNER"})
		return putInFile(tx, &stop)
	})
}

func bucketKeys(parent *bolt.Bucket) (keys [][]byte) {
	_ = parent.ForEachBucket(func(key []byte) error { // only the visit can fail
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	return keys
}

// markFromVersion1 returns nil for what is no mark. A damaged one becomes one that is refused when it is loaded.
func markFromVersion1(key, value []byte, instance, firstID uint64) []byte {
	if key[0] != markKey {
		return nil
	}
	if len(key) != 7 || len(value) < 14 {
		return []byte{}
	}
	order := binary.BigEndian
	status, isFinal := history.Status(value[0]), value[1] != 0
	attempt, shard, replica := int(order.Uint16(value[2:])), int(order.Uint16(value[4:])), string(value[14:])
	mark := Mark{
		Ordinal: int(order.Uint32(key[1:])), Slot: history.Slot(order.Uint16(key[5:])),
		Server: replica, Attempts: attempt,
	}
	if isFinal {
		mark.Status = status
		return mark.Append(nil)
	}
	if status == 0 {
		mark.Attempts--
	}
	// Version 1 repeated some writes without proof, so a job that waited to be repeated is looked into as well.
	mark.Last = Sending{
		Stage: InFlight, Shard: shard, Replica: replica, Started: time.UnixMicro(int64(order.Uint64(value[6:]))),
		QueryID: fmt.Sprintf("%012x-%d-%d-%d", instance>>16, firstID+uint64(mark.Ordinal), shard, attempt),
	}
	return mark.Append(nil)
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
