package store

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/clickrunner/clickrunner/engine/history"
	"github.com/clickrunner/clickrunner/internal/packed"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// Mark is how far a job has come on one server.
type Mark struct {
	Ordinal int
	// Slot tells this mark from the job's others, of which there are Slots.
	Slot  history.Slot
	Slots int
	// Server is the replica's address, or one of the shard's, by which it is found if the shards are renumbered.
	Server string
	// Attempts counts those that have their history row.
	Attempts int
	// Status is zero until the job has its outcome on this server.
	Status history.Status
	// Last outlasts the outcome only for a job that others may depend on, which need to know where it ran.
	Last Sending
}

// Sending is the last attempt that went to a server.
type Sending struct {
	Stage Stage
	// InDoubt says that this attempt or an earlier one may have left an effect.
	InDoubt bool
	Atomic  runnerdef.Atomic
	Shard   int
	Replica string
	QueryID string
	Started time.Time
}

// Stage is how far an attempt has come.
type Stage uint8

// The stages. Each is stored before the step that it announces.
const (
	NotSent Stage = iota
	// InFlight may be running. An atomic job has not touched its target.
	InFlight
	// Committing may be handing its staged partitions to the target.
	Committing
	// Committed has done so, and may still have its staging table.
	Committed
	// Unanswered has its history row, but the server may be running it yet.
	Unanswered
	// Answered has its history row, and has ended on the server.
	Answered
)

// IsOpen reports whether the attempt is yet to get its history row.
func (s *Sending) IsOpen() bool { return s.Stage >= InFlight && s.Stage <= Committed }

// Append adds the stored form to buffer.
func (s *Sending) Append(buffer []byte) []byte {
	buffer = append(buffer, byte(s.Stage))
	if s.Stage == NotSent {
		return buffer
	}
	buffer = packed.AppendNumbers(buffer, int(flag(s.InDoubt)), s.Shard)
	buffer = packed.AppendTime(buffer, s.Started)
	return packed.AppendTexts(buffer, string(s.Atomic), s.Replica, s.QueryID)
}

// ReadSending undoes Append.
func ReadSending(in *packed.Reader) (s Sending) {
	s.Stage = Stage(in.Int())
	if s.Stage != NotSent {
		s.InDoubt, s.Shard, s.Started = in.Int() != 0, in.Int(), in.Time()
		s.Atomic, s.Replica, s.QueryID = runnerdef.Atomic(in.Text()), in.Text(), in.Text()
	}
	return s
}

// Append adds the stored form to buffer.
func (m *Mark) Append(buffer []byte) []byte {
	buffer = packed.AppendNumbers(buffer, m.Ordinal, int(m.Slot), m.Slots, m.Attempts, int(m.Status))
	return m.Last.Append(packed.AppendTexts(buffer, m.Server))
}

// ReadMark undoes Append.
func ReadMark(in *packed.Reader) (Mark, error) {
	m := Mark{
		Ordinal: in.Int(), Slot: history.Slot(in.Int()), Slots: in.Int(),
		Attempts: in.Int(), Status: history.Status(in.Int()),
		Server: in.Text(), Last: ReadSending(in),
	}
	if in.Damaged() || m.Status > history.Unknown || m.Last.Stage > Answered {
		return m, errors.New("a job's state is damaged")
	}
	return m, nil
}

// appendKey sorts a batch's marks by job.
func (m *Mark) appendKey(key []byte) []byte {
	key = binary.BigEndian.AppendUint32(key, uint32(m.Ordinal))
	key = binary.BigEndian.AppendUint16(key, uint16(m.Slot.Shard()))
	if m.Slot.Replica() == 0 {
		return key // as in version 1
	}
	return binary.BigEndian.AppendUint16(key, uint16(m.Slot.Replica()))
}
