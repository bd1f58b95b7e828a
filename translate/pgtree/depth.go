package pgtree

import pg "github.com/pganalyze/pg_query_go/v5"

// level measures the text between one pair of brackets, or CASE and END.
type level struct {
	isCase bool
	// chain counts joins and set operations, which nest across list items.
	chain int
	// operators and inner are the current list item's own tokens that can add
	// a node, and its deepest bracket.
	operators, inner int
	deepestItem      int
	// betweens counts the BETWEENs whose AND is still to come.
	betweens int
}

func (l *level) endItem() {
	l.deepestItem = max(l.deepestItem, l.operators+l.inner)
	l.operators, l.inner = 0, 0
}

// depthBound is an upper estimate of the depth of the tokens' tree. Lists,
// including those joined by AND and OR, are flat however long they are.
func depthBound(tokens []*pg.ScanToken) int {
	levels := []level{{}}
	closeLevel := func() int {
		closed := levels[len(levels)-1]
		closed.endItem()
		depth := closed.chain + closed.deepestItem + 1
		if levels = levels[:len(levels)-1]; len(levels) > 0 {
			outer := &levels[len(levels)-1]
			outer.inner = max(outer.inner, depth)
		}
		return depth
	}
	previous := pg.Token_NUL
	for _, token := range tokens {
		kind, top := token.Token, &levels[len(levels)-1]
		if kind == pg.Token_C_COMMENT || kind == pg.Token_SQL_COMMENT {
			continue
		}
		if token.KeywordKind != pg.KeywordKind_NO_KEYWORD &&
			(previous == pg.Token_ASCII_46 || previous == pg.Token_AS && kind == pg.Token_CASE) {
			kind = pg.Token_IDENT
		}
		previous = kind
		switch kind {
		case pg.Token_IDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_PARAM, pg.Token_ASCII_46:
		case pg.Token_ASCII_40, pg.Token_ASCII_91, pg.Token_CASE:
			levels = append(levels, level{isCase: kind == pg.Token_CASE})
		case pg.Token_ASCII_41, pg.Token_ASCII_93, pg.Token_END_P:
			if len(levels) > 1 && (top.isCase || kind != pg.Token_END_P) {
				closeLevel()
			}
		case pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, pg.Token_JOIN:
			top.chain++
			top.endItem()
		case pg.Token_BETWEEN:
			top.betweens++
			top.operators++
		case pg.Token_AND:
			if top.betweens > 0 {
				top.betweens--
			} else {
				top.endItem()
			}
		case pg.Token_ASCII_44, pg.Token_OR, pg.Token_WHEN:
			top.endItem()
		default:
			top.operators++
		}
	}
	depth := 0
	for len(levels) > 0 {
		depth = closeLevel()
	}
	return depth
}
