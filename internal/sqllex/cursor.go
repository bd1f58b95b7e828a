package sqllex

// Cursor is a parser's place in a text. Copying a Cursor saves its place.
type Cursor struct {
	// Token is the next one to be taken, and Scanner reads those after it.
	Token   Token
	Scanner Scanner
	// Taken is the offset at which the last token that was taken ends.
	Taken int
}

// NewCursor returns a Cursor at the first token of src.
func NewCursor(src string, rules Rules) Cursor {
	c := Cursor{Scanner: NewScanner(src, rules)}
	c.Token = c.Scanner.Next()
	return c
}

// AtEnd reports whether no token is left.
func (c *Cursor) AtEnd() bool { return c.Token.Kind == EOF }

// Stop drops the tokens that are left.
func (c *Cursor) Stop() { c.Token = Token{Kind: EOF, Start: len(c.Scanner.src)} }

// Take returns the next token and moves on.
func (c *Cursor) Take() Token {
	token := c.Token
	if token.Kind != EOF {
		c.Taken, c.Token = token.End(), c.Scanner.Next()
	}
	return token
}

// Accept takes a run of keywords or symbols if all of it comes next.
func (c *Cursor) Accept(texts ...string) bool {
	if !c.Token.Is(texts[0]) {
		return false
	}
	ahead := c.Scanner
	for _, text := range texts[1:] {
		if !ahead.Next().Is(text) {
			return false
		}
	}
	for range texts {
		c.Take()
	}
	return true
}

// AcceptAny takes one of several keywords or symbols if it comes next.
func (c *Cursor) AcceptAny(texts ...string) bool {
	found := c.Token.IsAny(texts...)
	if found {
		c.Take()
	}
	return found
}

// AcceptStrings takes a list such as ('a', 'b') if one comes next, and appends its values. It also takes a
// comma that leads straight to another bracket. This is quicker than taking the tokens one by one.
func (c *Cursor) AcceptStrings(values []string, most int) (_ []string, found bool) {
	if c.Token.Kind != Symbol || c.Token.Text[0] != '(' {
		return values, false
	}
	s := c.Scanner
	for separator := byte(','); separator != ')'; s.pos++ {
		s.skipSpace()
		start := s.pos
		if separator != ',' || len(values) == most || s.at(start) != '\'' ||
			s.quoted(String, s.rules != Standard) != String {
			return values, false
		}
		values = append(values, Token{Text: s.src[start:s.pos], Kind: String, rules: s.rules}.Value())
		s.skipSpace()
		separator = s.at(s.pos)
	}
	c.Taken, c.Scanner.pos = s.pos, s.pos
	if s.at(s.pos) == ',' {
		s.pos++
		s.skipSpace()
		if s.at(s.pos) == '(' {
			c.Taken, c.Token.Start, c.Scanner.pos = c.Taken+1, s.pos, s.pos+1
			return values, true
		}
	}
	c.Token = c.Scanner.Next()
	return values, true
}

// SkipTo takes the tokens before one of stops outside brackets, or before a
// closing bracket that it did not open.
func (c *Cursor) SkipTo(stops ...string) {
	for !c.AtEnd() && !c.Token.IsAny(stops...) && c.Token.Nesting() >= 0 {
		c.Skip()
	}
}

// Skip takes the next token and, if that opens a bracket, all up to the one that closes it.
func (c *Cursor) Skip() {
	c.Taken = c.Scanner.Close(c.Token).End()
	c.Token = c.Scanner.Next()
}
