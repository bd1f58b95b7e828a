// Package loader runs jobs in the order that their priorities and dependencies
// dictate, after the model of ClickHouse's AsyncLoader.
//
// A [Job] belongs to a [Pool], which has a fixed priority and a changeable
// number of workers. A job is ready when its dependencies have finished, and
// each pool starts its ready jobs in the order they became ready. Priority is
// strict: no job starts while a pool with a smaller priority value has a job
// running or ready to run. Pools of equal priority run side by side. Running
// jobs are never interrupted.
//
// A job that is blocked, held, waiting to be retried or in a paused pool
// occupies no worker and holds no other pool back. Workers are goroutines that
// start on demand and end when idle, so an idle pool costs only its memory.
//
// A finished job stays listed in [Loader.Snapshot] until it is removed.
//
// All methods may be called from any goroutine, except those that prepare a
// job before it is scheduled.
package loader
