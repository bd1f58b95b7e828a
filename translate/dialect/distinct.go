package dialect

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate/pgtree"
)

// writtenValue is an expression and its translation.
type writtenValue struct {
	node *pg.Node
	sql  string
}

func writtenValues(nodes []*pg.Node, values []expr) (written []writtenValue) {
	for i, node := range nodes {
		written = append(written, writtenValue{node, values[i].sql})
	}
	return written
}

// equals compares the trees too, since a subquery gets new aliases each time that it is translated.
func (w writtenValue) equals(other writtenValue) bool {
	return w.sql == other.sql || proto.Equal(withoutLocations(w.node), withoutLocations(other.node))
}

func withoutLocations(node *pg.Node) *pg.Node {
	copied := proto.Clone(node).(*pg.Node)
	pgtree.Walk(copied, func(part proto.Message) bool {
		message := part.ProtoReflect()
		if location := message.Descriptor().Fields().ByName("location"); location != nil {
			message.Clear(location)
		}
		return true
	})
	return copied
}

// checkDistinctOn rejects an ORDER BY that has another value before one of the keys of DISTINCT ON.
func checkDistinctOn(keys, sorted []writtenValue) {
	unsorted := slices.Clone(keys)
	for _, value := range sorted {
		if len(unsorted) > 0 && !slices.ContainsFunc(keys, value.equals) {
			panic(reject(sqlstate.InvalidColumnReference,
				"SELECT DISTINCT ON expressions must match initial ORDER BY expressions"))
		}
		unsorted = slices.DeleteFunc(unsorted, value.equals)
	}
}

// checkDistinctOrder rejects an aggregate with DISTINCT that is sorted by other than
// its arguments, since it would keep a value once for each sort key that it has.
func (a aggregator) checkDistinctOrder(node *pg.FuncCall, args []expr) {
	if !node.AggDistinct || node.AggOrder == nil {
		return
	}
	written := writtenValues(node.Args, args)
	for _, item := range node.AggOrder {
		key := item.GetSortBy().Node
		if !slices.ContainsFunc(written, writtenValue{key, a.argument(node, key).sql}.equals) {
			panic(reject(sqlstate.InvalidColumnReference,
				"in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"))
		}
	}
}
