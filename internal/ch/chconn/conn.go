package chconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

const (
	// A server checks for a cancel ten times a second. If it has not stopped after
	// cancelGrace, we close the connection. One with session state, such as temporary
	// tables, gets longer.
	cancelGrace         = 300 * time.Millisecond
	statefulCancelGrace = 5 * time.Second

	// keptBuffer is the most that an idle connection keeps of its buffers.
	keptBuffer = 256 << 10
)

// Conn is a connection. Only Interrupt and Received may be called from a second goroutine.
type Conn struct {
	link       link
	in         *proto.Reader
	out        proto.Buffer
	compressor *compress.Writer
	block      chblock.Block // the last one received
	ignored    chblock.Block // totals, extremes, logs and profile events
	// driver is the connection that Select uses. It is opened on first use, and
	// lives as long as this one.
	driver clickhouse.Conn

	endpoint *Endpoint
	address  string
	route    route
	server   Server
	revision int
	info     []byte

	profile                   *profile
	mayDiscard, mayOmitEvents bool

	progress  Progress
	headway   liveHeadway
	onSummary func(Summary, *chblock.Block)
	running   bool
	// needsPing is set after an exception, since after some the server closes the
	// connection.
	needsPing bool
	// hasState says that a statement may have left session state behind, so no pool reuses
	// the connection.
	hasState  bool
	closed    bool
	oversized bool // its blocks are too large to keep while it is idle

	pool              *Pool
	generation        uint64
	opened, idleSince time.Time
}

// Server describes the server at the other end.
func (c *Conn) Server() Server { return c.server }

// Address is the host and port that the connection was made to.
func (c *Conn) Address() string { return c.address }

// Busy reports whether a query is still running on the connection.
func (c *Conn) Busy() bool { return c.running }

// Closed reports whether the connection is gone, and its state with it.
func (c *Conn) Closed() bool { return c.closed }

// Interrupt cancels the running query, and any later one until Release. They
// fail with cause, within a moment even if the server is frozen.
func (c *Conn) Interrupt(cause error) { c.link.interrupt(cause) }

// Received counts the bytes that have come from the server, progress reports too.
func (c *Conn) Received() uint64 { return c.link.received.Load() }

// Release gives the connection back to its pool, or else closes it.
func (c *Conn) Release() {
	c.headway.store(Progress{}, 0)
	if pool := c.pool; pool != nil {
		pool.put(c)
	} else {
		c.Close()
	}
}

// Close ends the connection. It can take the place of Release.
func (c *Conn) Close() {
	c.hangUp()
	if c.pool != nil {
		c.Release()
	}
}

func (c *Conn) hangUp() {
	if !c.closed {
		c.closed, c.running = true, false
		c.link.close()
		if c.driver != nil {
			c.driver.Close()
		}
	}
}

// Exec runs a query and throws its rows away, on the server if the user may
// set discard_query_data. It allocates nothing as long as ctx has the same Done
// channel as in the connection's last call.
func (c *Conn) Exec(ctx context.Context, q Query) (Progress, error) {
	if err := c.send(ctx, &q, true); err != nil {
		return Progress{}, err
	}
	c.link.beginReply()
	err := c.receiveHeader(q.Text)
	for err == nil {
		err = c.receiveRows()
	}
	c.link.endReply()
	if err == io.EOF { //nolint:errorlint // a lost connection wraps io.EOF
		err = nil
	}
	return c.progress, err
}

// Ping checks that the server still answers on this connection.
func (c *Conn) Ping(ctx context.Context) error {
	bounded, cancel := withDialTimeout(ctx, c.endpoint)
	defer cancel()
	defer c.link.unwatch()
	if err := c.link.watch(bounded); err != nil {
		return err
	}
	proto.ClientCodePing.Encode(&c.out)
	var code byte
	err := c.flush()
	if err == nil {
		code, err = c.in.ReadByte()
	}
	if err == nil && proto.ServerCode(code) != proto.ServerCodePong {
		err = unexpectedPacket(code)
	}
	if err != nil {
		c.hangUp()
		return dialError(ctx, c.address, err)
	}
	c.needsPing = false
	return nil
}

var errClosed = errors.New("the connection is closed")

func (c *Conn) send(ctx context.Context, q *Query, discard bool) error {
	if c.running {
		return cherr.Errorf(cherr.LogicalError, "The connection is still busy with another query")
	}
	if c.closed {
		return &Error{Address: c.address, Err: errClosed}
	}
	if err := c.check(q); err != nil {
		return err
	}
	if c.needsPing {
		if err := c.Ping(ctx); err != nil {
			return err
		}
	}
	if err := c.link.watch(ctx); err != nil {
		return err
	}
	c.hasState = c.hasState || sqlkind.ChangesSession(q.Text, sqllex.ClickHouse)
	c.progress, c.onSummary, c.running = Progress{}, q.OnSummary, true
	c.headway.store(Progress{}, 0)
	c.link.cancelSent, c.link.grace = false, cancelGrace
	if c.hasState {
		c.link.grace = statefulCancelGrace
	}

	c.encodeQuery(q, discard)
	for _, table := range q.External {
		if err := c.sendTable(table); err != nil {
			return err
		}
	}
	return c.sendBlock("", &chblock.Block{}, true)
}

func (c *Conn) sendTable(table Table) error {
	err := table.Blocks(func(block *chblock.Block) error { return c.sendBlock(table.Name, block, false) })
	if err != nil {
		c.hangUp()
	}
	return err
}

// sendBlock writes a data packet at once if flush is set, and otherwise when
// enough has gathered. A block without columns ends the data.
func (c *Conn) sendBlock(table string, block *chblock.Block, flush bool) error {
	proto.ClientCodeData.Encode(&c.out)
	c.out.PutString(table)
	start := len(c.out.Buf)
	block.Write(&c.out)
	if c.compressor != nil {
		if err := c.compressor.Compress(c.out.Buf[start:]); err != nil {
			return c.lose(err)
		}
		c.out.Buf = append(c.out.Buf[:start], c.compressor.Data...)
	}
	if !flush && len(c.out.Buf) < keptBuffer/2 {
		return nil
	}
	if err := c.flush(); err != nil {
		return c.writeFailed(err)
	}
	return nil
}

func (c *Conn) flush() error {
	_, err := c.link.conn.Write(c.out.Buf)
	c.out.Reset()
	return err
}

// writeFailed returns the server's exception if it sent one before it stopped reading, and
// otherwise err.
func (c *Conn) writeFailed(err error) error {
	if c.link.cause() == nil && c.link.readable() {
		if refusal := c.receiveRows(); cherr.CodeOf(refusal) != 0 {
			c.hangUp()
			return refusal
		}
	}
	return c.lose(err)
}

// lose ends a connection that broke while a query was on it.
func (c *Conn) lose(err error) error {
	cause := c.link.cause()
	c.hangUp()
	if cause != nil {
		return cause
	}
	if errors.Is(err, chblock.ErrUnreadable) {
		return cherr.Errorf(cherr.NotImplemented,
			"Cannot read %v; convert it in the query, as finalizeAggregation or toString do", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		// Callers must not take it for the end of a result.
		err = errors.New("it hung up")
	}
	return &Error{Address: c.address, Sent: true, Err: err}
}

// receiveHeader reads the block that names a result's columns. A query without
// a result ends first, with io.EOF. An INSERT sends one only to ask for data.
func (c *Conn) receiveHeader(text string) error {
	code, err := c.receive()
	if err != nil {
		return err
	}
	if code == proto.ServerCodeTableColumns ||
		len(c.block.Columns) > 0 && sqlkind.Verb(text, sqllex.ClickHouse) == "INSERT" {
		c.cancel()
		return cherr.Errorf(cherr.NotImplemented, "An INSERT that takes its data from a separate "+
			"stream is not supported: put the data in the query, after VALUES or FORMAT, or use SELECT")
	}
	return nil
}

// receiveRows reads the next block that has rows, or the end, as io.EOF.
func (c *Conn) receiveRows() error {
	for {
		code, err := c.receive()
		if err != nil || code == proto.ServerCodeData && c.block.Rows() > 0 {
			return err
		}
	}
}

// receive reads packets up to the next Data or TableColumns.
func (c *Conn) receive() (proto.ServerCode, error) {
	for {
		code, err := c.receivePacket()
		if err != nil || code == proto.ServerCodeData || code == proto.ServerCodeTableColumns {
			return code, err
		}
	}
}

func (c *Conn) receivePacket() (proto.ServerCode, error) {
	first, err := c.in.ReadByte()
	if err != nil {
		return 0, c.lose(err)
	}
	code := proto.ServerCode(first)
	switch code {
	case proto.ServerCodeEndOfStream:
		return code, c.finish(io.EOF)
	case proto.ServerCodeException:
		var exception *cherr.Exception
		if exception, err = readException(c.in); err == nil {
			c.needsPing = true
			return code, c.finish(exception)
		}
	case proto.ServerCodeData:
		err = c.readBlock(&c.block, c.compressor != nil)
		c.progress.ResultRows += uint64(c.block.Rows())
		c.oversized = c.oversized || c.block.Size() > keptBuffer
	case proto.ServerCodeTotals:
		err = c.readSummary(Totals)
	case proto.ServerCodeExtremes:
		err = c.readSummary(Extremes)
	case proto.ServerCodeLog:
		err = c.readBlock(&c.ignored, false)
	case proto.ServerProfileEvents:
		err = c.readProfileEvents()
	case proto.ServerCodeProgress:
		err = c.readProgress()
	case proto.ServerCodeProfile:
		var profile proto.Profile
		err = profile.DecodeAware(c.in, c.revision)
		c.progress.ResultBytes = profile.Bytes
	case proto.ServerCodeTableColumns:
		if _, err = c.in.StrRaw(); err == nil {
			_, err = c.in.StrRaw()
		}
	default:
		err = unexpectedPacket(first)
	}
	if err != nil {
		return code, c.lose(err)
	}
	return code, nil
}

func unexpectedPacket(code byte) error { return fmt.Errorf("unexpected packet %d", code) }

func (c *Conn) readBlock(block *chblock.Block, compressed bool) error {
	if _, err := c.in.StrRaw(); err != nil { // the table's name
		return err
	}
	if compressed {
		c.in.EnableCompression()
		defer c.in.DisableCompression()
	}
	return block.Read(c.in)
}

func (c *Conn) readSummary(kind Summary) error {
	err := c.readBlock(&c.ignored, c.compressor != nil)
	if err == nil && c.onSummary != nil {
		c.onSummary(kind, &c.ignored)
	}
	return err
}

// readProfileEvents takes the peak of memory from rows that end in a name and a value.
func (c *Conn) readProfileEvents() error {
	if err := c.readBlock(&c.ignored, false); err != nil || len(c.ignored.Columns) < 2 {
		return err
	}
	last := c.ignored.Columns[len(c.ignored.Columns)-2:]
	for row := range c.ignored.Rows() {
		if string(last[0].Bytes(row)) == "MemoryTrackerPeakUsage" {
			c.progress.PeakMemory = max(c.progress.PeakMemory, uint64(max(last[1].Int(row), 0)))
		}
	}
	return nil
}

func (c *Conn) readProgress() error {
	var step proto.Progress
	err := step.DecodeAware(c.in, c.revision)
	c.progress.ReadRows += step.Rows
	c.progress.ReadBytes += step.Bytes
	c.progress.WrittenRows += step.WroteRows
	c.progress.WrittenBytes += step.WroteBytes
	c.headway.store(c.progress, c.headway.totalRows.Load()+step.TotalRows)
	return err
}

// finish ends the query with outcome. A server ends a cancelled query as it
// does a complete one, so after a cancel the outcome is the cancel's cause.
func (c *Conn) finish(outcome error) error {
	c.running, c.onSummary, c.link.grace = false, nil, 0
	if c.link.cancelSent {
		return c.link.cause()
	}
	return outcome
}

var errAbandoned = errors.New("the query was abandoned")

// cancel stops the running query, and waits a moment for its end.
func (c *Conn) cancel() {
	if !c.running {
		return
	}
	if c.link.cause() == nil {
		c.link.interrupt(errAbandoned)
		defer c.link.clearInterrupt()
	}
	for c.running {
		_, _ = c.receive() // any error ends the query
	}
}

// trim lets go of buffers that one large query has grown.
func (c *Conn) trim() {
	if cap(c.out.Buf) > keptBuffer {
		c.out.Buf = nil
	}
	if c.oversized {
		c.block, c.ignored, c.oversized = chblock.Block{}, chblock.Block{}, false
	}
}
