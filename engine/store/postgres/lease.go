package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// A leader renews its lease after each fifth of it, and stops acting on it with one fifth left.
	leaseParts = 5
	// retryPause spaces the tries at a PostgreSQL that is away.
	retryPause = 100 * time.Millisecond
)

const (
	takeLease = `
WITH taken AS (
	UPDATE clickrunner_lease
	SET fence = fence + 1, expires = clock_timestamp() + $1, address = $2, console = $3
	WHERE expires <= clock_timestamp() AND version = $4
	RETURNING fence
)
UPDATE clickrunner_fence SET fence = taken.fence, last_commit = 0 FROM taken RETURNING taken.fence`
	// A lease that has run out is still renewed if nobody has taken it, but not one that was given up.
	renewLease = "UPDATE clickrunner_lease SET expires = " +
		"clock_timestamp() + $2 WHERE fence = $1 AND isfinite(expires)"
	releaseLease = "UPDATE clickrunner_lease SET expires = '-infinity' WHERE fence = $1"
)

// Look finds out who leads, and reports whether this proxy should try to. It makes the tables if there are none.
func (s *State) Look(ctx context.Context) (isFree bool, err error) {
	var found lease
	err = s.leaser.use(ctx, s.leaser.patience, func(ctx context.Context, conn *pgx.Conn) (err error) {
		found, err = readOrCreateLease(ctx, conn)
		return err
	})
	s.isUp.Store(err == nil)
	if found.isHeld && err == nil {
		s.leader.Store(&found.holder)
	} else {
		s.leader.Store(nil)
	}
	if err != nil {
		// The leader may have been kept from renewing too, and it loses less by going on than another by taking over.
		s.yieldsUntil = time.Now().Add(s.options.Lease)
		return false, err
	}
	return !found.isHeld && time.Now().After(s.yieldsUntil), found.checkVersion()
}

// Take takes the lease if it has run out, and then keeps it until Resign or until another proxy has it.
func (s *State) Take(ctx context.Context) (taken bool, err error) {
	var fence int64
	var asked time.Time
	err = s.leaser.use(ctx, s.leaser.patience, func(ctx context.Context, conn *pgx.Conn) error {
		asked = time.Now()
		self := s.options.Self
		return conn.QueryRow(ctx, takeLease, s.options.Lease, self.Address, self.Console, schemaVersion).Scan(&fence)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	s.fence.Store(fence)
	s.leader.Store(nil)
	s.extend(asked)
	s.renewer.Go(s.keepLease)
	return true, nil
}

// extend counts from before the lease was asked for, so that it ends here before it does in PostgreSQL.
func (s *State) extend(asked time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	until := asked.Add(s.options.Lease - s.options.Lease/leaseParts)
	if s.tenure.Err() != nil && s.life.Err() == nil {
		s.tenure, s.endTenure = context.WithCancel(s.life)
		s.options.Log.Info().Int64("fence", s.Fence()).Msg("the lease is renewed; this proxy leads again")
	}
	s.heldFor.Store(int64(until.Sub(s.opened)))
	if s.lapse == nil {
		s.lapse = time.AfterFunc(time.Until(until), s.noteLapse)
	} else {
		s.lapse.Reset(time.Until(until))
	}
}

func (s *State) noteLapse() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Holds() && s.tenure.Err() == nil {
		s.endTenure()
		s.isUp.Store(false)
		s.options.Log.Error().Msg("the lease was not renewed in time; this proxy is a standby and starts no jobs")
	}
}

func (s *State) currentTenure() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tenure
}

func (s *State) keepLease() {
	for pause := s.options.Lease / leaseParts; sleep(s.life, pause); {
		isOurs, err := s.renew()
		s.isUp.Store(err == nil)
		if isFirst := pause != retryPause; isFirst && err != nil && s.life.Err() == nil {
			s.options.Log.Error().Err(err).Msg("cannot renew the lease")
		}
		switch {
		case err != nil:
			pause = retryPause
		case isOurs:
			pause = s.options.Lease / leaseParts
		default:
			s.endLife()
		}
	}
}

func (s *State) renew() (isOurs bool, err error) {
	err = s.leaser.use(s.life, s.leaser.patience, func(ctx context.Context, conn *pgx.Conn) error {
		asked := time.Now()
		tag, err := conn.Exec(ctx, renewLease, s.Fence(), s.options.Lease)
		isOurs = tag.RowsAffected() > 0
		if err == nil && isOurs {
			s.extend(asked)
		}
		return err
	})
	return isOurs, err
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// Resign ends this State's writing for good, and lets another proxy take over at once. It is safe twice.
func (s *State) Resign() {
	s.resign.Do(func() {
		s.endLife()
		s.renewer.Wait()
		if s.Fence() == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), s.leaser.patience)
		defer cancel()
		err := s.leaser.use(ctx, s.leaser.patience, func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, releaseLease, s.Fence())
			return err
		})
		if err != nil {
			s.options.Log.Warn().Err(err).Msg("cannot give up the lease; the next leader waits for its end")
		}
	})
}

// Holds reports whether this proxy may act as the leader now.
func (s *State) Holds() bool {
	return time.Since(s.opened) < time.Duration(s.heldFor.Load()) && s.life.Err() == nil
}

// Lost is closed once this State can never lead again.
func (s *State) Lost() <-chan struct{} { return s.life.Done() }

// Fence is the number under which this proxy took the lease, or 0.
func (s *State) Fence() int64 { return s.fence.Load() }

// IsUp reports whether PostgreSQL answered when it was last asked about the lease.
func (s *State) IsUp() bool { return s.isUp.Load() }

// Leader is the holder of the lease as far as this proxy knows, or else zero.
func (s *State) Leader() Leader {
	if s.Holds() {
		return s.options.Self
	}
	if other := s.leader.Load(); other != nil {
		return *other
	}
	return Leader{}
}
