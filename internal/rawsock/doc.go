// Package rawsock is a TCP socket that costs little CPU time for short exchanges.
package rawsock
