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
	call.Query = strings.TrimRight(arguments[1], "; \t\r\n")
	if sqlkind.Verb(call.Query, sqllex.ClickHouse) != "SELECT" || !sqlkind.IsRead(call.Query, sqllex.ClickHouse) {
		p.fail(sqlstate.Errorf(sqlstate.ReadOnlyTransaction, "on_cluster only reads: its query must be a SELECT").
			WithHint("To change something on every server, use a runner with shard = 'all'."))
	}
	call.Table = fmt.Sprintf("_on_cluster_%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", call)))
	return call
}

// HideFromStar returns ClickHouse text in which * leaves out some columns, in each SELECT that reads a table.
func HideFromStar(text, table string, columns ...string) (string, error) {
	tokens, err := sqllex.Tokens(text, sqllex.ClickHouse)
	if err != nil {
		return "", err
	}
	var stars []int
	for i, token := range tokens {
		if token.IsName() && token.Value() == table {
			stars = append(stars, starsBefore(tokens, i)...)
		}
	}
	slices.Sort(stars)
	for _, end := range slices.Backward(slices.Compact(stars)) {
		text = text[:end] + " EXCEPT (" + strings.Join(columns, ", ") + ")" + text[end:]
	}
	return text, nil
}

// starsBefore returns where each * ends in the select list of the query that a token is in.
func starsBefore(tokens sqllex.List, index int) (ends []int) {
	depth := 0
	for i := index; i >= 0 && depth <= 0 && (depth < 0 || !tokens[i].Is("SELECT")); i-- {
		depth += tokens[i].Nesting()
		if depth == 0 && tokens[i].Is("*") && tokens.At(i-1).IsAny("SELECT", "DISTINCT", "ALL", ",", ".") {
			ends = append(ends, tokens[i].End())
		}
	}
	return ends
}
