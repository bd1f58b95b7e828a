package translate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/sqlkind"
	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// ClusterCall is a use of the table function on_cluster.
type ClusterCall struct {
	// Table stands in the call's place. Equal calls have the same.
	Table          string
	Cluster, Query string
	AllReplicas    bool
}

// WithoutClusterCalls returns a statement with a table's name in place of each call of on_cluster.
func WithoutClusterCalls(g *Generic) (*Generic, []ClusterCall, error) {
	if !strings.Contains(g.Text, "_cluster") && !strings.Contains(g.Text, "_CLUSTER") {
		return g, nil, nil
	}
	var calls []ClusterCall
	var text strings.Builder
	p, copied := newParser(g.Text, g.Rules), 0
	for previous := (sqllex.Token{}); !p.AtEnd(); {
		token := p.Take()
		isCall := token.Is("on_cluster") && p.Token.Is("(") && previous.IsAny("FROM", "JOIN", ",", "(", "IN", "USING")
		previous = token
		if !isCall {
			continue
		}
		call := p.clusterCall()
		text.WriteString(g.Text[copied:token.Start] + call.Table)
		copied = p.Taken
		if !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
	}
	switch {
	case p.err != nil || calls == nil:
		return g, nil, p.err
	case strings.HasSuffix(g.Command(), "VIEW") || g.Verb == "UPDATE" || g.Verb == "DELETE" || g.Verb == "ALTER":
		return g, nil, sqlstate.Errorf(sqlstate.FeatureNotSupported,
			"%s cannot use on_cluster, since ClickHouse would read it after the statement has ended", g.Command()).
			WithHint("Store its rows in a table first.")
	}
	return NewGeneric(text.String()+g.Text[copied:], g.Rules), calls, nil
}

func (p *parser) clusterCall() (call ClusterCall) {
	var arguments []string
	p.expect("(")
	for more := true; more && p.Token.Kind == sqllex.String; more = p.Accept(",") {
		arguments = append(arguments, p.Take().Value())
	}
	if len(arguments) == 2 {
		arguments = append(arguments, "any")
	}
	if !p.Accept(")") || len(arguments) != 3 ||
		!slices.Contains([]string{"all", "any"}, strings.ToLower(arguments[2])) {
		p.fail(sqlstate.Errorf(sqlstate.InvalidParameterValue,
			"on_cluster takes a cluster's name, a SELECT and optionally 'all', each as a string literal"))
		return call
	}
	call.Cluster, call.AllReplicas = arguments[0], strings.EqualFold(arguments[2], "all")
	query, err := enclosable(arguments[1])
	if err != nil {
		p.fail(err)
		return call
	}
	call.Query = query
	if sqlkind.Verb(call.Query, sqllex.ClickHouse) != "SELECT" || !sqlkind.IsRead(call.Query, sqllex.ClickHouse) {
		p.fail(sqlstate.Errorf(sqlstate.ReadOnlyTransaction, "on_cluster only reads: its query must be a SELECT").
			WithHint("To change something on every server, use a runner with shard = 'all'."))
	}
	call.Table = fmt.Sprintf("_on_cluster_%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", call)))
	return call
}

// enclosable returns a query without its final semicolons and comments, to stand in parentheses.
func enclosable(query string) (string, error) {
	tokens, err := sqllex.Tokens(query, sqllex.ClickHouse)
	end, depth := 0, 0
	for _, token := range tokens {
		depth += token.Nesting()
		if depth < 0 {
			return "", sqlstate.Errorf(sqlstate.SyntaxError, "on_cluster's query has an unmatched %s", token.Text)
		}
		if token.Kind != sqllex.EOF && !token.Is(";") {
			end = token.End()
		}
	}
	return query[:end], err
}

// HideFromStar makes * leave out some columns of a table, in ClickHouse text. It returns those of them
// that the text names. The table must be sent without the others, which hides them for certain.
func HideFromStar(text, table string, columns ...string) (_ string, named []string, _ error) {
	tokens, err := sqllex.Tokens(text, sqllex.ClickHouse)
	if err != nil {
		return "", nil, err
	}
	for _, column := range columns {
		if slices.ContainsFunc(tokens, func(t sqllex.Token) bool { return t.IsName() && t.Value() == column }) {
			named = append(named, column)
		}
	}
	if named == nil {
		return text, nil, nil
	}
	for _, star := range slices.Backward(starsOver(tokens, table)) {
		end := tokens[star].End()
		text = text[:end] + " EXCEPT (" + strings.Join(named, ", ") + ")" + text[end:]
	}
	return text, named, nil
}

// starScope is a SELECT, or something else in parentheses.
type starScope struct {
	selects bool
	stars   []int
	// tableNames are what it calls the table, if it reads that.
	tableNames []string
}

// starsOver returns the index of each * that stands for the columns of a table, in order.
func starsOver(tokens sqllex.List, table string) (found []int) {
	var outer []starScope
	var scope starScope
	endSelect := func() {
		for _, star := range scope.stars {
			isBare := !tokens.At(star - 1).Is(".")
			if scope.tableNames != nil && isBare ||
				!isBare && slices.Contains(scope.tableNames, tokens.At(star-2).Value()) {
				found = append(found, star)
			}
		}
		scope = starScope{}
	}
	for i, token := range tokens {
		switch {
		case token.Nesting() > 0:
			outer, scope = append(outer, scope), starScope{}
		case token.Nesting() < 0 && len(outer) > 0:
			parent := outer[len(outer)-1]
			if scope.selects {
				endSelect()
			}
			parent.stars = append(parent.stars, scope.stars...)
			outer, scope = outer[:len(outer)-1], parent
		case token.IsAny("UNION", "INTERSECT"):
			endSelect()
		case token.Is("SELECT"):
			if scope.selects {
				endSelect()
			}
			scope.selects = true
		case isColumnStar(tokens, i):
			scope.stars = append(scope.stars, i)
		case token.IsName() && token.Value() == table && !tokens.At(i-1).Is("IN"):
			alias := tokens.At(i + 1)
			if alias.Is("AS") {
				alias = tokens.At(i + 2)
			}
			scope.tableNames = append(scope.tableNames, alias.Value())
		}
	}
	endSelect()
	slices.Sort(found)
	return found
}

// isColumnStar is false for a multiplication, and for the * of count(*).
func isColumnStar(tokens sqllex.List, i int) bool {
	before, after := tokens.At(i-1), tokens.At(i+1)
	if !tokens[i].Is("*") || before.Is("(") && strings.HasPrefix(strings.ToLower(tokens.At(i-2).Text), "count") {
		return false
	}
	return before.IsAny("SELECT", "DISTINCT", "ALL", ",", ".", "(") ||
		after.IsAny(",", "FROM", "EXCEPT", "APPLY", "REPLACE")
}
