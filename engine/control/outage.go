package control

import (
	"context"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// maxLearned bounds the runners whose grants one login asks about.
const maxLearned = 32

// LearnGrants asks now what an outage of the home server would keep the Caller from asking:
// whether it may see and halt the runners. It is for the start of a session.
func (c *Caller) LearnGrants(ctx context.Context) {
	if c.account.Learn(ctx, home.Everywhere(steering)) && c.account.Learn(ctx, home.Everywhere(Seeing)) {
		return
	}
	tables := c.engine.Tables()
	for _, table := range tables[:min(len(tables), maxLearned)] {
		c.learnGrantsOn(ctx, table.Name)
	}
}

func (c *Caller) learnGrantsOn(ctx context.Context, name runnerdef.Name) {
	if IsTemporary(name) || c.account.Learn(ctx, home.Everywhere(steering)) {
		return
	}
	if c.account.Learn(ctx, home.OnTable(Seeing, name.Database, name.Table)) {
		c.account.Learn(ctx, home.OnTable(steering, name.Database, name.Table))
	}
}

// requireHalt is the check for stopping and cancelling. Those are most needed while the
// home server is down, so the last known grants then decide.
func (c *Caller) requireHalt(ctx context.Context, name runnerdef.Name) error {
	if IsTemporary(name) {
		return c.requireChange(ctx, name, steering)
	}
	if err := c.checkWritable(); err != nil {
		return err
	}
	return c.account.RequireLastKnown(ctx, home.OnTable(steering, name.Database, name.Table), home.Everywhere(steering))
}

// halted returns a runner that the account may stop, and whose jobs it may cancel.
func (c *Caller) halted(ctx context.Context, name runnerdef.Name) (*engine.Runner, error) {
	if !c.Has(name) {
		return c.steered(ctx, name)
	}
	if err := c.requireHalt(ctx, name); err != nil {
		return nil, err
	}
	return c.engine.Runner(ctx, name)
}
