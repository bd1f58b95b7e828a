// Package translate turns a client's SQL text into typed statements. It does
// no I/O. Its subpackage dialect writes the text that ClickHouse is sent.
package translate
