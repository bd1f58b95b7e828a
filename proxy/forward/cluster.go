package forward

import (
	"context"
	"slices"

	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/chtype"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/translate"
	"github.com/clickrunner/clickrunner/translate/dialect"
)

// Clusters answers the calls of on_cluster.
type Clusters interface {
	SurveyHeader(ctx context.Context, survey cluster.Survey) (*chblock.Block, error)
	Survey(ctx context.Context, survey cluster.Survey, send func(*chblock.Block) error) error
}

// originColumns say which server a row is from. A * leaves them out.
var originColumns = []string{cluster.ShardColumn, cluster.ReplicaColumn}

func surveyOf(call translate.ClusterCall) cluster.Survey {
	return cluster.Survey{Cluster: call.Cluster, Query: call.Query, AllReplicas: call.AllReplicas}
}

// withClusterCalls is an environment that also has the tables that stand for calls of on_cluster.
type withClusterCalls struct {
	environment
	calls []translate.ClusterCall
}

// Table implements dialect.Environment.
func (e withClusterCalls) Table(database, name string) (*dialect.Table, error) {
	at := slices.IndexFunc(e.calls, func(call translate.ClusterCall) bool { return call.Table == name })
	if at < 0 || database != "" {
		return e.environment.Table(database, name)
	}
	header, err := e.Clusters.SurveyHeader(e.ctx, surveyOf(e.calls[at]))
	if err != nil {
		return nil, err
	}
	table := &dialect.Table{Name: name}
	for _, column := range header.Columns {
		table.Columns = append(table.Columns, dialect.Column{
			Name: column.Name, Type: column.Type.Name,
			Hidden: slices.Contains(originColumns, column.Name),
		})
	}
	return table, nil
}

// attachClusterRows sends the servers' rows along with a query, as external tables.
func (e execution) attachClusterRows(ctx context.Context, query *chconn.Query) (err error) {
	for _, call := range e.clusterCalls {
		wanted := originColumns
		if e.translation.Dialect == dialect.ClickHouse {
			query.Text, wanted, err = translate.HideFromStar(query.Text, call.Table, originColumns...)
		}
		if err != nil {
			return err
		}
		// It cannot run again from the query log, so a replay must pass it over.
		query.Purpose = chconn.Internal
		query.External = append(query.External, chconn.Table{
			Name: call.Table, Blocks: func(send func(*chblock.Block) error) error {
				return e.forwarder.Clusters.Survey(ctx, surveyOf(call), func(block *chblock.Block) error {
					if err := checkRelayable(block); err != nil {
						return err
					}
					return send(withOrigin(block, wanted))
				})
			},
		})
	}
	return nil
}

// withOrigin returns a block with only the wanted ones of originColumns.
func withOrigin(block *chblock.Block, wanted []string) *chblock.Block {
	return &chblock.Block{Columns: slices.DeleteFunc(slices.Clone(block.Columns), func(column *chblock.Column) bool {
		return slices.Contains(originColumns, column.Name) && !slices.Contains(wanted, column.Name)
	})}
}

func checkRelayable(block *chblock.Block) error {
	for _, column := range block.Columns {
		if column.Type.Contains(chtype.Opaque, chtype.Dynamic, chtype.JSON) {
			return sqlstate.Errorf(sqlstate.FeatureNotSupported,
				"on_cluster cannot return the column %s of type %s", column.Name, column.Type.Name).
				WithHint("Cast it inside the SELECT, for example with toString.")
		}
	}
	return nil
}
