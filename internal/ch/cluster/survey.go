package cluster

// Survey is a SELECT that is asked of each shard of a cluster, or of each replica.
type Survey struct {
	Cluster, Query string
	AllReplicas    bool
}

// The columns that come before a survey's own.
const (
	ShardColumn   = "_shard"
	ReplicaColumn = "_replica"
)
