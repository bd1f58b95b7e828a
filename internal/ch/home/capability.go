package home

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/clickrunner/clickrunner/internal/ch/capability"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// maxBuilds is more versions than the nodes of a home have during an upgrade.
const maxBuilds = 8

// builds remembers what each version of the home server can do, for all accounts.
type builds struct {
	byVersion *lru.Cache[capability.Version, *capability.Build]
	// turn is held while a server is examined, so that many logins at once make one examination.
	turn chan struct{}
}

func newBuilds() *builds {
	byVersion, _ := lru.New[capability.Version, *capability.Build](maxBuilds) // The size is valid.
	return &builds{byVersion: byVersion, turn: make(chan struct{}, 1)}
}

func (b *builds) of(ctx context.Context, conn *chconn.Conn) (*capability.Build, error) {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if build, known := b.byVersion.Get(conn.Server().Version); known {
		return build, nil
	}
	build, err := conn.Examine(ctx)
	if err == nil {
		b.byVersion.Add(build.Version, build)
	}
	return build, err
}

type knownCapabilities struct {
	server *capability.Server
	at     time.Time
}

// Capabilities says what the account can do on the home server. It is cheap enough to call for each statement,
// and follows an upgrade or a changed profile within seconds. While the server is away, its last answer stands.
func (a *Account) Capabilities(ctx context.Context) (*capability.Server, error) {
	known := a.capabilities.Load()
	if known != nil && (time.Since(known.at) < trustFor || recent(a.unansweredAt.Load())) {
		return known.server, nil
	}
	if known != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, outagePatience,
			sqlstate.Errorf(sqlstate.UnableToConnect, "the home server does not answer"))
		defer cancel()
	}
	server, err := a.askCapabilities(ctx)
	switch {
	case err == nil:
		a.capabilities.Store(&knownCapabilities{server: server, at: time.Now()})
	case known != nil && IsOutage(err):
		a.unansweredAt.Store(new(time.Now()))
		return known.server, nil
	}
	return server, err
}

func (a *Account) askCapabilities(ctx context.Context) (*capability.Server, error) {
	conn, err := a.pool.Get(ctx, "", chconn.Internal)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	build, err := a.builds.of(ctx, conn)
	if err != nil && !IsOutage(err) && a.service != nil {
		// A user may be held to limits that are too tight for the list of functions, which is the same for all.
		if _, serviceErr := a.service.Capabilities(ctx); serviceErr == nil {
			build, err = a.builds.of(ctx, conn)
		}
	}
	if err != nil {
		return nil, err
	}
	return capability.New(build, conn.Settings()), nil
}
