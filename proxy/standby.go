package proxy

import (
	"context"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/proxy/operation"
)

// Campaign is one round of a standby's work: see [engine.Engine.Campaign].
func (p *Proxy) Campaign(ctx context.Context) error {
	tookOver, err := p.engine.Campaign(ctx, p.control.Schedules.Load)
	if tookOver {
		p.control.Schedules.Start()
	}
	return err
}

// EndSessions disconnects every session, also those that are still logging in, so that their clients look
// for the leader.
func (p *Proxy) EndSessions(cause error) { p.endSessions(cause) }

// followRole keeps the session's parameters in step with a role that may have changed.
func (s *session) followRole() {
	role := s.proxy.engine.Role()
	isStandby, forwardsWrites := role != engine.Leading, role != engine.Standby
	s.values = s.values.WithRole(isStandby, forwardsWrites)
	s.lasting = s.lasting.WithRole(isStandby, forwardsWrites)
}

// checkRole refuses on a standby what only the leader can do. A leader that has only lost sight of the
// shared state knows of no other, so it goes on forwarding writes.
func (s *session) checkRole(route operation.Route) error {
	switch {
	case route.Effect < operation.Waits:
		return nil
	case route.Owner == operation.ClickHouse:
		return s.proxy.engine.CheckHasQueues()
	}
	return s.proxy.engine.CheckLeads()
}
