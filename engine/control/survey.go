package control

import (
	"context"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/chblock"
	"github.com/clickrunner/clickrunner/internal/ch/cluster"
	"github.com/clickrunner/clickrunner/internal/ch/home"
)

// SurveyHeader returns the columns of Survey.
func (c *Caller) SurveyHeader(ctx context.Context, survey cluster.Survey) (*chblock.Block, error) {
	if err := c.account.Require(ctx, home.Remote); err != nil {
		return nil, err
	}
	return c.engine.SurveyHeader(ctx, survey)
}

// Survey reads from a cluster's servers. It takes the grant that a cluster runner's jobs do.
func (c *Caller) Survey(ctx context.Context, survey cluster.Survey, send func(*chblock.Block) error) error {
	if err := c.account.Require(ctx, home.Remote); err != nil {
		return err
	}
	return c.engine.Survey(ctx, survey, send)
}

// SeesReplicas reports whether the account may use the clusters, or read system.clusters.
func (c *Caller) SeesReplicas(ctx context.Context) bool {
	return c.account.Sees(ctx, home.Remote) || c.account.Sees(ctx, home.OnTable("SELECT", "system", "clusters"))
}

// Replicas lists the clusters' servers, for an account that may see them.
func (c *Caller) Replicas(ctx context.Context) []engine.ReplicaHealth {
	if !c.SeesReplicas(ctx) {
		return nil
	}
	return c.engine.Replicas(ctx)
}
