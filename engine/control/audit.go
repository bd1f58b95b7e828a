package control

import (
	"github.com/rs/zerolog"

	"github.com/clickrunner/clickrunner/internal/logging"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

// audit starts the log's line on what the account has done to a runner or a schedule. It ends with audited.
func (c *Caller) audit(action string, name runnerdef.Name) *zerolog.Event {
	return logging.Unlimited(c.service.Log.Info()).Str("action", action).Stringer("object", name).
		Str("user", c.account.Name).Uint32("session", c.client.PID())
}

const audited = "steered"

// logged audits an action unless it failed, and returns its error.
func (c *Caller) logged(action string, name runnerdef.Name, err error) error {
	if err == nil {
		c.audit(action, name).Msg(audited)
	}
	return err
}
