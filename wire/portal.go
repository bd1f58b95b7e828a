package wire

import (
	"context"
	"io"
	"slices"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

var errTransactionFailed = sqlstate.Errorf(sqlstate.InFailedTransaction,
	"current transaction is aborted, commands ignored until end of transaction block")

// commandTag is what CommandComplete says.
type commandTag struct {
	command string
	counted bool
	count   int64
}

// portal is a statement with its parameters, and then its place in the result.
// A cursor is a portal that SQL made, already started.
type portal struct {
	name string
	// size counts against the session's limit, and claimed against the process's.
	size    int
	claimed int64
	source  *prepared // nil for a cursor and a simple query
	params  []pgtypes.Value
	// valueSize is that of the Bind message.
	valueSize int
	formats   []pgtypes.Format
	options   CursorOptions

	// running is set while the statement executes, when its portal must not be closed.
	// failed follows an error or a close. committed is set on a WITH HOLD cursor at
	// COMMIT, after which it outlives transactions.
	started, running, failed, committed bool

	// fields is nil without a result set, and rows also after the last row.
	fields []pgtypes.Field
	rows   result.Rows
	tag    commandTag
}

// expandFormats turns the formats that were asked for (none, or one for all) into one per
// column.
func (p *portal) expandFormats(columns int) error {
	switch len(p.formats) {
	case columns:
		return nil
	case 0:
		p.formats = append(p.formats, pgtypes.TextFormat)
	case 1:
	default:
		return protocolViolation("bind message has %d result formats but query has %d columns", len(p.formats), columns)
	}
	for len(p.formats) < columns {
		p.formats = append(p.formats, p.formats[0])
	}
	p.formats = p.formats[:columns]
	return nil
}

func (p *portal) adopt(rows result.Rows) {
	p.rows, p.fields = rows, rows.Fields()
	if p.fields == nil {
		p.fields = []pgtypes.Field{}
	}
}

func (p *portal) closeRows() {
	if rows := p.rows; rows != nil {
		p.rows = nil
		rows.Close()
	}
}

func (p *portal) fail() {
	p.failed = true
	p.closeRows()
}

// next is Rows.Append that frees the rows as soon as they end.
func (p *portal) next(
	ctx context.Context, buf []byte, formats []pgtypes.Format, limit int, charset pgcharset.Charset,
) ([]byte, int, error) {
	switch {
	case p.failed:
		return buf, 0, cannotRun(p)
	case p.rows == nil:
		return buf, 0, io.EOF
	case ctx.Err() != nil:
		p.fail()
		return buf, 0, context.Cause(ctx)
	}
	buf, count, err := charset.EncodeRows(p.rows).Append(ctx, buf, formats, limit)
	if isEnd(err) {
		p.closeRows()
	} else if err != nil {
		p.fail()
	}
	return buf, count, err
}

// isEnd tells the end of a result from a lost connection that wraps io.EOF.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped EOF is a failure
}

func cannotRun(p *portal) error {
	return sqlstate.Errorf(sqlstate.ObjectNotInPrerequisiteState, `portal "%s" cannot be run`, p.name)
}

func noSuchPortal(noun, name string) error {
	return sqlstate.Errorf(sqlstate.InvalidCursorName, `%s "%s" does not exist`, noun, name)
}

// start runs a portal's statement, up to its first row.
func (c *conn) start(ctx context.Context, p *portal, statement Statement) error {
	p.started = true
	if ctx.Err() != nil {
		p.fail()
		return context.Cause(ctx)
	}
	p.running = true
	outcome, err := statement.Execute(ctx, p.params)
	p.running, p.params = false, nil
	if err == nil {
		if outcome.Rows != nil {
			p.adopt(outcome.Rows)
		}
		if err = c.finishCopyIn(); err == nil {
			err = checkWidth(len(p.fields))
		}
	}
	if err != nil {
		p.fail()
		return err
	}
	p.tag = commandTag{command: outcome.Command, counted: outcome.Counted, count: outcome.Count}
	p.options.Binary = outcome.Binary
	return nil
}

func (c *conn) checkResumable(p *portal) error {
	if c.session.Status() == TxFailed {
		return errTransactionFailed
	}
	if p.fields == nil || p.failed {
		return cannotRun(p)
	}
	return nil
}

// sendRows sends a portal's next rows: all of them, or limit if that is not
// zero. It leaves their count in the portal's tag.
func (c *conn) sendRows(ctx context.Context, p *portal, limit int) (suspended bool, err error) {
	c.out.grow(&c.server.outputs)
	p.tag.count = 0
	for left := limit; ; {
		var count int
		c.out.reserved = true
		c.out.buf, count, err = p.next(ctx, c.out.buf, p.formats, left, c.session.Charset())
		c.out.release()
		p.tag.count += int64(count)
		if err != nil && !isEnd(err) {
			return false, err
		}
		if len(c.out.buf) >= flushSize || err == nil && c.watch.slow.Load() {
			if err := c.flush(); err != nil {
				return false, err
			}
		}
		if limit > 0 {
			left -= count
			if left <= 0 {
				return true, nil
			}
		}
		if err != nil {
			return false, nil
		}
	}
}

func (c *conn) portal(name string) *portal {
	for _, p := range c.portals {
		if p.name == name {
			return p
		}
	}
	return nil
}

func (c *conn) openUnnamedPortal() *portal {
	c.closeUnnamedPortal()
	c.unnamed = portal{formats: c.unnamed.formats[:0]}
	c.portals = append(c.portals, &c.unnamed)
	return &c.unnamed
}

func (c *conn) openPortal(name string, size int) (*portal, error) {
	if c.portal(name) != nil {
		return nil, sqlstate.Errorf(sqlstate.DuplicateCursor, `cursor "%s" already exists`, name)
	}
	named := len(c.portals)
	if c.portal("") != nil {
		named--
	}
	if limit := c.server.config.Limits.Portals; named >= limit {
		return nil, sqlstate.Errorf(sqlstate.ProgramLimitExceeded,
			"a session can have at most %d open cursors and portals", limit).
			WithHint("CLOSE those that are no longer used.")
	}
	if err := c.retain(size); err != nil {
		return nil, err
	}
	p := &portal{name: name, size: size}
	c.portals = append(c.portals, p)
	return p, c.claimPortal(p, size+portalCost)
}

// portalCost is about what an open result takes before it has rows.
const portalCost = 256 << 10

// claimPortal takes the memory of a new portal, or else closes it.
func (c *conn) claimPortal(p *portal, size int) error {
	if err := c.kept.Take(c.statementContext(), int64(size)); err != nil {
		c.closePortal(p)
		return err
	}
	p.claimed = int64(size)
	return nil
}

func (c *conn) closeUnnamedPortal() { c.closePortal(&c.unnamed) }

func (c *conn) closePortal(target *portal) {
	c.closePortals(func(p *portal) bool { return p == target })
}

func (c *conn) closePortals(matches func(*portal) bool) {
	for i := len(c.portals) - 1; i >= 0; i-- {
		if p := c.portals[i]; matches(p) {
			c.portals = slices.Delete(c.portals, i, i+1)
			c.retained -= p.size
			c.kept.Give(p.claimed)
			p.source, p.params = nil, nil
			p.fail()
		}
	}
}

// EndTransaction implements Client.
func (c *conn) EndTransaction(committed bool) {
	c.closePortals(func(p *portal) bool {
		p.committed = p.committed || committed && p.options.Hold
		return !p.committed && !p.running
	})
}
