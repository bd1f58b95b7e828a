package embedded

import (
	"context"
	"time"

	"github.com/rs/zerolog"
)

const (
	firstRestartDelay = 50 * time.Millisecond
	lastRestartDelay  = 5 * time.Second
)

// Supervisor keeps an engine running at one address.
type Supervisor struct {
	addr string
	stop context.CancelFunc
	done chan struct{}
}

// Supervise starts an engine, and starts it again whenever it exits before
// Stop. The context covers the first start only.
func Supervise(ctx context.Context, options Options, log zerolog.Logger) (*Supervisor, error) {
	process, err := Start(ctx, options)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Supervisor{addr: process.Addr(), stop: stop, done: make(chan struct{})}
	go s.watch(ctx, process, log)
	return s, nil
}

func (s *Supervisor) watch(ctx context.Context, process *Process, log zerolog.Logger) {
	defer close(s.done)
	delay := firstRestartDelay
	for {
		log.Info().Str("address", s.addr).Int("pid", process.PID()).Msg("embedded ClickHouse started")
		started := time.Now()
		select {
		case <-ctx.Done():
			process.Stop()
			return
		case <-process.Done():
		}
		log.Error().Err(process.Err()).Msg("embedded ClickHouse exited; restarting it")
		if time.Since(started) > lastRestartDelay {
			delay = firstRestartDelay
		}
		for options := process.Options(); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(delay):
			}
			delay = min(2*delay, lastRestartDelay)
			var err error
			if process, err = Start(ctx, options); err == nil {
				break
			}
			log.Error().Err(err).Msg("embedded ClickHouse did not restart")
		}
	}
}

// Addr is the host and port of the native protocol.
func (s *Supervisor) Addr() string { return s.addr }

// Stop shuts the engine down and waits for it.
func (s *Supervisor) Stop() {
	s.stop()
	<-s.done
}
