// Package engine runs runner tables: it keeps their definitions, takes in their
// jobs, runs them on ClickHouse and records how each one ended.
//
// A job travels one way. A [Session] gathers rows in a [Batch], which is
// submitted whole or not at all. The batch then waits in its runner's backlog,
// as bytes in memory or in the spool. The runner feeds the loader a window of
// jobs from there, each when it is due, so a long backlog costs no memory per
// job. A loader worker makes an attempt on every shard that the job is for, and
// each attempt becomes a history row. A job that is cancelled or discarded on
// the way gets its rows too.
//
// An attempt stores a mark before it sends anything, so that after a crash it is
// settled and not guessed at. It is made again only if the job is repeatable.
//
// Batches with names or dependencies are the exception: all their jobs enter
// the loader at once, and wait there until their turn in the backlog comes.
//
// The engine checks no grants. It runs each job as the right account, and
// leaves it to its caller to decide who may ask for what.
package engine
