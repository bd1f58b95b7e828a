package chconn

import "time"

// A server sends even the shortest reply in six pieces, and waking for each
// costs more than all the rest of a quick query. So a connection that keeps
// getting quick replies sleeps until it has as many bytes as the shortest one so
// far. A shorter one is noticed after gatherLimit, and sets the new minimum.
const (
	gatherAfter = 32 // replies
	gatherLimit = 5 * time.Millisecond
	// maxGathered keeps clear of the sizes that change the TCP window.
	maxGathered = 1024
)

// replySizes is what a link has learned of the replies to Exec and Read.
type replySizes struct {
	count, shortest int
	gathering       bool
	early           int // the bytes that had come when gathering stopped
}

func (l *link) beginReply() {
	reply := &l.reply
	reply.early, reply.gathering = 0, reply.count >= gatherAfter && reply.shortest > 1 && !l.isChunked
	if !reply.gathering {
		l.socket.Await(0)
		return
	}
	l.socket.Await(min(reply.shortest, maxGathered))
	l.setReadDeadline(time.Now().Add(gatherLimit))
}

func (l *link) stopGathering() {
	l.reply.early, l.reply.gathering = l.socket.Await(0), false
	l.setReadDeadline(time.Time{})
}

func (l *link) endReply() {
	reply := &l.reply
	if reply.gathering {
		l.stopGathering()
	}
	if size := reply.early + l.socket.Await(0); reply.count == 0 || size < reply.shortest {
		reply.shortest = size
	}
	reply.count++
}

// setReadDeadline leaves alone the deadline of an interruption.
func (l *link) setReadDeadline(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended == nil && l.interrupted == nil {
		_ = l.conn.SetReadDeadline(at) // fails only once closed
	}
}
