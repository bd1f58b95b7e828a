package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/clickrunner/clickrunner/internal/pg/pgcharset"
	"github.com/clickrunner/clickrunner/internal/pg/pgtypes"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

func (c *conn) parse(message *payload) error {
	size := len(message.rest)
	name, sql := message.text(), message.text()
	types := message.take(4 * message.count())
	if err := message.finish(); err != nil {
		return err
	}
	if len(name) == 0 {
		c.dropStatement("")
	}
	statements, err := c.parseQuery(sql)
	if err != nil {
		return err
	}
	if len(statements) > 1 {
		return sqlstate.Errorf(sqlstate.SyntaxError, "cannot insert multiple commands into a prepared statement")
	}
	parsed := &prepared{query: c.query, declared: declaredTypes(types), size: size}
	if len(statements) == 1 {
		parsed.statement = statements[0]
	}
	// If Sync or Flush comes next, the client wants to learn now whether the statement is
	// valid.
	if c.in.nextEndsBatch() {
		if err := parsed.describe(c.statementContext()); err != nil {
			return err
		}
	}
	if err := c.keepStatement(string(name), parsed); err != nil {
		return err
	}
	c.out.signal(parseComplete)
	return nil
}

func declaredTypes(encoded []byte) []pgtypes.OID {
	types := make([]pgtypes.OID, len(encoded)/4)
	for i := range types {
		if oid := pgtypes.OID(binary.BigEndian.Uint32(encoded[4*i:])); oid != pgtypes.Unknown {
			types[i] = oid
		}
	}
	return types
}

// formatCodes is a list of formats as Bind has it: none for all text, one for
// all, or one each.
type formatCodes []byte

func (f formatCodes) len() int { return len(f) / 2 }

func (f formatCodes) at(i int) pgtypes.Format {
	if len(f) == 0 {
		return pgtypes.TextFormat
	}
	return pgtypes.Format(binary.BigEndian.Uint16(f[2*min(i, f.len()-1):]))
}

func (f formatCodes) check() error {
	for i := range f.len() {
		if format := f.at(i); format != pgtypes.TextFormat && format != pgtypes.BinaryFormat {
			return sqlstate.Errorf(sqlstate.InvalidParameterValue, "unsupported format code: %d", format)
		}
	}
	return nil
}

// binding is a Bind message, whose values are checked for length only.
type binding struct {
	portal, statement []byte
	formats           formatCodes
	count             int
	values            payload
	resultFormats     formatCodes
}

func readBinding(message *payload) (binding, error) {
	b := binding{portal: message.text(), statement: message.text()}
	b.formats = message.take(2 * message.count())
	b.count = message.count()
	b.values = *message
	for i := 0; i < b.count && message.err == nil; i++ {
		message.value()
	}
	b.resultFormats = message.take(2 * message.count())
	if err := message.finish(); err != nil {
		return b, err
	}
	if b.formats.len() > 1 && b.formats.len() != b.count {
		return b, protocolViolation("bind message has %d parameter formats but %d parameters", b.formats.len(), b.count)
	}
	if err := b.formats.check(); err != nil {
		return b, err
	}
	return b, b.resultFormats.check()
}

func (b *binding) decode(types []pgtypes.OID, charset pgcharset.Charset) ([]pgtypes.Value, error) {
	if len(types) != b.count {
		return nil, protocolViolation(`bind message supplies %d parameters, but prepared statement "%s" requires %d`,
			b.count, b.statement, len(types))
	}
	params := make([]pgtypes.Value, b.count)
	for i, oid := range types {
		data, null := b.values.value()
		data, err := charset.DecodeValue(oid, b.formats.at(i), data)
		params[i] = pgtypes.Value{Type: oid, Null: null}
		if null || b.formats.at(i) == pgtypes.TextFormat {
			params[i].Text = string(data)
		} else if err == nil {
			params[i].Text, err = pgtypes.BinaryToText(oid, data)
		}
		if err != nil {
			report := *sqlstate.Of(err)
			report.Where = fmt.Sprintf("parameter $%d", i+1)
			return nil, &report
		}
	}
	return params, nil
}

func (c *conn) bind(message *payload) error {
	size := len(message.rest)
	b, err := readBinding(message)
	if err != nil {
		return err
	}
	source := c.statements[string(b.statement)]
	if source == nil {
		return noSuchStatement(string(b.statement))
	}
	c.query = source.query
	types, err := source.parameterTypes(c.statementContext(), b.count)
	if err != nil {
		return err
	}
	params, err := b.decode(types, c.session.Charset())
	if err != nil {
		return err
	}
	var p *portal
	if len(b.portal) == 0 {
		p = c.openUnnamedPortal()
		err = c.claimPortal(p, size)
	} else {
		p, err = c.openPortal(string(b.portal), size+source.size)
	}
	if err != nil {
		return err
	}
	p.source, p.params, p.valueSize = source, params, size
	for i := range b.resultFormats.len() {
		p.formats = append(p.formats, b.resultFormats.at(i))
	}
	if fields := source.description.Fields; fields != nil {
		if err := p.expandFormats(len(fields)); err != nil {
			c.closePortal(p)
			return err
		}
	}
	c.out.signal(bindComplete)
	return nil
}

func (c *conn) describe(message *payload) error {
	kind, name := message.byte(), message.text()
	if err := message.finish(); err != nil {
		return err
	}
	switch kind {
	case 'S':
		return c.describeStatement(name)
	case 'P':
		return c.describePortal(name)
	}
	return protocolViolation("invalid DESCRIBE message subtype %d", kind)
}

func (c *conn) describeStatement(name []byte) error {
	source := c.statements[string(name)]
	if source == nil {
		return noSuchStatement(string(name))
	}
	c.query = source.query
	if err := source.describe(c.statementContext()); err != nil {
		return err
	}
	if err := source.promise(source.description.Fields); err != nil {
		return err
	}
	c.out.parameterDescription(source.description.Params)
	c.out.rowDescription(source.description.Fields, nil)
	return nil
}

func (c *conn) describePortal(name []byte) error {
	p := c.portal(string(name))
	if p == nil {
		return noSuchPortal("portal", string(name))
	}
	if p.started {
		c.out.rowDescription(p.fields, p.formats)
		return nil
	}
	// If Execute comes next, its result gives the columns, which saves a query.
	if kind, next := c.in.peek(); kind == 'E' && len(next) == len(name)+5 && bytes.HasPrefix(next, name) {
		c.describePending = true
		return nil
	}
	if err := p.source.describe(c.statementContext()); err != nil {
		return err
	}
	return c.announce(p, p.source.description.Fields)
}

// announce answers a portal's Describe.
func (c *conn) announce(p *portal, fields []pgtypes.Field) error {
	if err := p.source.promise(fields); err != nil {
		return err
	}
	if fields != nil {
		if err := p.expandFormats(len(fields)); err != nil {
			return err
		}
	}
	c.out.rowDescription(fields, p.formats)
	return nil
}

// answerPendingDescribe sends NoData for a pending Describe, when the statement turns out
// to have no rows.
func (c *conn) answerPendingDescribe() {
	if c.describePending {
		c.describePending = false
		c.out.signal(noData)
	}
}

func (c *conn) execute(message *payload) error {
	name, limit := message.text(), max(message.int32(), 0)
	if err := message.finish(); err != nil {
		return err
	}
	p := c.portal(string(name))
	if p == nil {
		return noSuchPortal("portal", string(name))
	}
	if p.source != nil && p.source.statement == nil {
		c.answerPendingDescribe()
		c.out.signal(emptyQueryResponse)
		return nil
	}
	c.executing = true
	suspended, err := c.runPortal(c.statementContext(), p, int(limit))
	c.executing = false
	switch {
	case err != nil:
		return err
	case suspended:
		c.out.signal(portalSuspended)
	default:
		c.out.commandComplete(p.tag)
	}
	c.watch.stopClock()
	return nil
}

func (c *conn) runPortal(ctx context.Context, p *portal, limit int) (suspended bool, err error) {
	if p.started {
		err = c.checkResumable(p)
	} else {
		err = c.startBound(ctx, p)
	}
	if err != nil || p.fields == nil {
		return false, err
	}
	return c.sendRows(ctx, p, limit)
}

// startBound runs the statement of a portal that Bind made.
func (c *conn) startBound(ctx context.Context, p *portal) (err error) {
	c.query, c.statementSize = p.source.query, p.source.size
	if err := c.claimCopies(ctx, p.source.size+p.valueSize); err != nil {
		return err
	}
	if err := c.start(ctx, p, p.source.statement); err != nil {
		return err
	}
	if c.describePending {
		c.describePending = false
		err = c.announce(p, p.fields)
	} else if p.fields != nil {
		if err = p.source.checkPromise(p.fields); err == nil {
			err = p.expandFormats(len(p.fields))
		}
	}
	if err != nil {
		p.fail()
	}
	return err
}

func (c *conn) closeNamed(message *payload) error {
	kind, name := message.byte(), message.text()
	if err := message.finish(); err != nil {
		return err
	}
	switch kind {
	case 'S':
		c.dropStatement(string(name))
	case 'P':
		if p := c.portal(string(name)); p != nil {
			c.closePortal(p)
		}
	default:
		return protocolViolation("invalid CLOSE message subtype %d", kind)
	}
	c.out.signal(closeComplete)
	return nil
}

func (c *conn) sync() {
	if !c.skipping {
		if err := c.commit(); err != nil {
			c.fail(err)
		}
	}
	c.skipping = false
	c.work.Release()
	if c.life.Err() == nil {
		c.ready()
	}
}
