package chconn

import (
	"fmt"
	"io"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cherr"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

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
		c.room.dropOverflows()
		if err = c.readBlock(&c.block, c.compressor != nil); err == nil {
			err = c.room.fitRows(&c.block)
		}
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
		err = c.readResultSize()
	case proto.ServerCodePong: // of a ping that kept the connection alive
	case serverCodeTimeZone:
		_, err = c.in.StrRaw()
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
	return block.ReadWithin(c.in, &c.room)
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

func (c *Conn) readResultSize() error {
	var profile proto.Profile
	err := profile.DecodeAware(c.in, c.revision)
	c.progress.ResultBytes = profile.Bytes
	if err == nil && c.revision >= revisionWithRowsBeforeAggregation {
		if _, err = c.in.Bool(); err == nil {
			_, err = c.in.UVarInt()
		}
	}
	return err
}

// readProgress does not use ch-go's Progress, which lacks a later revision's field in its middle.
func (c *Conn) readProgress() (err error) {
	next := func() (value uint64) {
		if err == nil {
			value, err = c.in.UVarInt()
		}
		return value
	}
	c.progress.ReadRows += next()
	c.progress.ReadBytes += next()
	totalRows := next()
	if c.revision >= revisionWithTotalBytes {
		next()
	}
	c.progress.WrittenRows += next()
	c.progress.WrittenBytes += next()
	if proto.FeatureServerQueryTimeInProgress.In(c.revision) {
		next()
	}
	c.headway.store(c.progress, c.headway.totalRows.Load()+totalRows)
	return err
}
