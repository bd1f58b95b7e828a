package wire

import (
	"context"
	"io"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/result"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

var errUnnamedCursor = sqlstate.Errorf(sqlstate.InvalidCursorName, "invalid cursor name: must not be empty")

// Declare implements Client.
func (c *conn) Declare(name string, rows result.Rows, options CursorOptions) error {
	if rows == nil {
		return sqlstate.Errorf(sqlstate.InvalidCursorState, "a cursor's query must return rows")
	}
	if name == "" {
		rows.Close()
		return errUnnamedCursor
	}
	p, err := c.openPortal(strings.Clone(name), c.statementSize)
	if err != nil {
		rows.Close()
		return err
	}
	p.started, p.options, p.tag = true, options, commandTag{command: "SELECT", counted: true}
	p.adopt(rows)
	return p.expandFormats(len(p.fields))
}

// Cursor implements Client.
func (c *conn) Cursor(ctx context.Context, name string, limit int64) (result.Rows, CursorOptions, error) {
	p, err := c.cursor(name)
	if err != nil {
		return nil, CursorOptions{}, err
	}
	if !p.started && p.source.statement != nil {
		// A pending Describe is about the FETCH, not about the portal that it starts.
		pending := c.describePending
		c.describePending = false
		err = c.startBound(ctx, p)
		c.describePending = pending
	}
	if err == nil {
		err = c.checkResumable(p)
	}
	if err != nil {
		return nil, CursorOptions{}, err
	}
	return &fetched{portal: p, left: limit}, p.options, nil
}

func (c *conn) cursor(name string) (*portal, error) {
	switch p := c.portal(name); {
	case name == "":
		return nil, errUnnamedCursor
	case p == nil:
		return nil, noSuchPortal("cursor", name)
	case p.running:
		return nil, cannotRun(p)
	default:
		return p, nil
	}
}

// CloseCursor implements Client.
func (c *conn) CloseCursor(name string) error {
	p, err := c.cursor(name)
	if err == nil {
		c.closePortal(p)
	}
	return err
}

// CloseCursors implements Client.
func (c *conn) CloseCursors() {
	c.closePortals(func(p *portal) bool { return !p.running })
}

// fetched is the next rows of a cursor.
type fetched struct {
	portal *portal
	left   int64 // negative is all
}

func (f *fetched) Fields() []pgtypes.Field { return f.portal.fields }

func (f *fetched) Append(ctx context.Context, buf []byte, formats []pgtypes.Format, limit int) ([]byte, int, error) {
	if f.left == 0 {
		return buf, 0, io.EOF
	}
	if f.left > 0 && (limit == 0 || int64(limit) > f.left) {
		limit = int(f.left)
	}
	buf, count, err := f.portal.next(ctx, buf, formats, limit, pgcharset.Charset{}) // FETCH's own portal converts them
	if f.left > 0 {
		f.left -= int64(count)
	}
	return buf, count, err
}

func (f *fetched) Close() { f.left = 0 }
