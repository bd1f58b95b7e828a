package engine

import (
	"fmt"
	"slices"
)

// jobState is where a job is in its life. The runner's mu guards it.
//
//	inBacklog → queued → running → (recording →) ended
//	               ↓      ↑  ↓  ↑
//	  awaitingTurn → hasTurn  betweenAttempts
//
// A job that is between attempts takes a turn again, and any job can be ended by a cancel.
type jobState uint8

const (
	// inBacklog waits for its statement's turn, or for its time. A job without
	// a name or dependencies is only a row of its batch until then.
	inBacklog jobState = iota
	// queued waits in the loader, for its dependencies and then for a thread.
	queued
	// awaitingTurn had a thread, but max_queries_per_second sent it back to wait.
	awaitingTurn
	// hasTurn has waited out max_queries_per_second, and needs a thread again.
	hasTurn
	// running makes an attempt on each of its servers that is due one.
	running
	// betweenAttempts waits to try again on some server, or to go on to the next.
	betweenAttempts
	// recording has not ended OK, and is giving a history row to each server that lacks one.
	recording
	// ended has its outcome, and a history row for each of its servers.
	ended
)

// nextStates lists where a job may go from each state.
var nextStates = [...][]jobState{
	inBacklog:       {queued, recording},
	queued:          {awaitingTurn, running, recording},
	awaitingTurn:    {hasTurn, recording},
	hasTurn:         {running, recording},
	running:         {betweenAttempts, recording, ended},
	betweenAttempts: {awaitingTurn, running, recording},
	recording:       {ended},
	ended:           nil,
}

// moveTo is the only way that a job changes its state. It needs the runner's mu.
func (j *job) moveTo(next jobState) {
	if !slices.Contains(nextStates[j.state], next) {
		panic(fmt.Sprintf("job %d cannot go from state %d to %d", j.ID(), j.state, next))
	}
	j.state = next
}

// jobRoom says which limit a job's memory counts against.
type jobRoom uint8

const (
	// inItsBatch has been paid for with its batch.
	inItsBatch jobRoom = iota
	// inWindow takes one of the places in its runner's window.
	inWindow
	// inBudget has left the window to others, and counts against the engine's memory.
	inBudget
)

// batchState is where a statement's rows are on their way in. Only its session changes it.
type batchState uint8

const (
	// gathering takes rows.
	gathering batchState = iota
	// sealed has all its rows, and their job ids.
	sealed
	// discarded was dropped instead of submitted.
	discarded
	// admitted is counted by its runner, which is still scheduling its jobs.
	admitted
	// enqueued is in its runner's backlog, or past it. Its jobs can be steered.
	enqueued
)
