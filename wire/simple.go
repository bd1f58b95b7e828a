package wire

import "github.com/clickrunner/clickrunner/internal/pg/pgtypes"

// simpleQuery runs the statements of a Query message, up to the first error.
func (c *conn) simpleQuery(message *payload) error {
	sql := message.text()
	if err := message.finish(); err != nil {
		return err
	}
	c.dropStatement("")
	c.closeUnnamedPortal()
	statements, err := c.parseQuery(sql)
	if err != nil {
		return err
	}
	var tag commandTag
	for i, statement := range statements {
		if i > 0 {
			c.out.commandComplete(tag)
		}
		// Let go of the statement, so that what it allocates is freed once it has run.
		statements[i] = nil
		c.statementSize = len(sql) / len(statements)
		if tag, err = c.runSimple(statement); err != nil {
			return err
		}
	}
	// The last statement is complete only once batched writes have been sent.
	if err := c.commit(); err != nil {
		return err
	}
	if len(statements) == 0 {
		c.out.signal(emptyQueryResponse)
	} else {
		c.out.commandComplete(tag)
	}
	return nil
}

// parseQuery makes sql the query that errors are about, and splits it.
func (c *conn) parseQuery(sql []byte) ([]Statement, error) {
	sql, err := c.session.Charset().DecodeValue(pgtypes.Text, pgtypes.TextFormat, sql)
	if err != nil {
		return nil, err
	}
	c.query = string(sql)
	return c.session.Parse(c.statementContext(), c.query)
}

func (c *conn) runSimple(statement Statement) (commandTag, error) {
	ctx := c.statementContext()
	p := c.openUnnamedPortal()
	defer c.closeUnnamedPortal()
	defer c.work.Keep(c.work.Held())
	if err := c.start(ctx, p, statement); err != nil {
		return commandTag{}, err
	}
	if p.rows != nil {
		format := pgtypes.TextFormat
		if p.options.Binary {
			format = pgtypes.BinaryFormat
		}
		p.formats = append(p.formats, format)
		if err := p.expandFormats(len(p.fields)); err != nil {
			return commandTag{}, err
		}
		c.out.rowDescription(p.fields, p.formats)
		if _, err := c.sendRows(ctx, p, 0); err != nil {
			return commandTag{}, err
		}
	}
	c.watch.stopClock()
	return p.tag, nil
}
