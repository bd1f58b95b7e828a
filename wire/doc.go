// Package wire is the server's side of the PostgreSQL protocol, version 3.0:
// start-up, TLS, the password exchanges, simple and extended queries, portals,
// COPY and cancellation. What a statement means is left to a Backend.
//
// Each connection is one goroutine, which reads messages in place from its
// input buffer and gathers the answers in an output buffer that is written at
// Sync, at Flush or when it is full. Large buffers are borrowed only while
// rows or COPY data flow.
package wire
