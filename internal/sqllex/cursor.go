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

// SkipTo takes the tokens before one of stops outside brackets, or before a
// closing bracket that it did not open.
func (c *Cursor) SkipTo(stops ...string) {
	for !c.AtEnd() && !c.Token.IsAny(stops...) && c.Token.Nesting() >= 0 {
		c.Taken = c.Scanner.Close(c.Token).End()
		c.Token = c.Scanner.Next()
	}
}
