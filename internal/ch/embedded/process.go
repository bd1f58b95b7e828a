package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/clickrunner/clickrunner/internal/datadir"
)

const (
	startTimeout = 2 * time.Minute
	// stopTimeout outlasts the five seconds that the engine gives running queries.
	stopTimeout = 15 * time.Second
	stderrKept  = 4096
)

// Process is one run of an engine.
type Process struct {
	options Options
	cmd     *exec.Cmd
	// Closing these stops the engine, so it also stops if this process is killed.
	hold, terminal *os.File

	stderr tail // read only after done
	done   chan struct{}
}

// Start starts an engine and waits until it accepts connections.
func Start(ctx context.Context, options Options) (*Process, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %v", startTimeout))
	defer cancel()
	process, err := start(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("start the embedded ClickHouse: %w", err)
	}
	return process, nil
}

func start(ctx context.Context, options Options) (_ *Process, err error) {
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	if err := datadir.MakeDir(options.Dir); err != nil {
		return nil, err
	}
	lock, err := datadir.WaitLock(ctx, options.path(lockFile))
	if err != nil {
		return nil, err
	}
	defer lock.Close() // the engine inherits it
	if err := awaitLastEngine(ctx, options); err != nil {
		return nil, err
	}
	defer os.RemoveAll(options.path(startDir))
	if err := options.writeFiles(); err != nil {
		return nil, err
	}
	ready, childReady, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ready.Close()
	p := &Process{options: options, done: make(chan struct{})}
	err = p.spawn(childReady, lock)
	childReady.Close()
	if err != nil {
		return nil, err
	}

	defer context.AfterFunc(ctx, func() { ready.Close() })()
	if _, err := fmt.Fscanln(ready, &p.options.Port, &p.options.HTTPPort); err != nil {
		p.Kill()
		return nil, errors.Join(context.Cause(ctx), p.Err())
	}
	return p, nil
}

// awaitLastEngine waits for an earlier engine that has only ClickHouse's own lock. It
// also checks that the ports are free, since an engine that cannot listen does not exit.
func awaitLastEngine(ctx context.Context, options Options) error {
	if status := options.path(statusFile); exists(status) {
		ctx, cancel := context.WithTimeout(ctx, stopTimeout)
		defer cancel()
		lock, err := datadir.WaitLock(ctx, status)
		if err != nil {
			return err
		}
		lock.Close()
	}
	for _, port := range []int{options.Port, options.HTTPPort} {
		if port == 0 {
			continue
		}
		listener, err := net.Listen("tcp", address(port))
		if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}

func (p *Process) spawn(ready, lock *os.File) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	childHold, hold, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childHold.Close()
	terminal, childTerminal, err := pty.Open()
	if err != nil {
		hold.Close()
		return fmt.Errorf("open a pseudo-terminal: %w", err)
	}
	defer childTerminal.Close()

	p.hold, p.terminal = hold, terminal
	p.cmd = &exec.Cmd{
		Path:       program,
		Args:       []string{childName, p.options.Library, p.options.Dir},
		Dir:        p.options.path(userFilesDir),
		Env:        p.options.environment(),
		Stdin:      childTerminal,
		Stderr:     &p.stderr,
		ExtraFiles: []*os.File{childHold, ready, lock},
		// SYSTEM SHUTDOWN signals the engine's whole process group.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := p.cmd.Start(); err != nil {
		p.release()
		return err
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // Err reports the exit status.
		p.release()
	}()
	return nil
}

// environment leaves out the parent's variables, which hold passwords
// that a query could read from /proc.
func (o Options) environment() []string {
	environment := []string{"HOME=" + o.Dir}
	for _, name := range []string{"TZ", "LD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			environment = append(environment, name+"="+value)
		}
	}
	if o.TimeZone != "" {
		environment = append(environment, "TZ="+o.TimeZone)
	}
	return environment
}

func (p *Process) release() {
	p.hold.Close()
	p.terminal.Close()
}

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Options returns what starts this engine again, on the same ports.
func (p *Process) Options() Options { return p.options }

// Addr is the host and port of the native protocol.
func (p *Process) Addr() string { return address(p.options.Port) }

// HTTPAddr is the host and port of the HTTP interface, if it was asked for.
func (p *Process) HTTPAddr() string { return address(p.options.HTTPPort) }

// PID is the engine's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal to the engine.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Done is closed when the engine has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err waits for the engine to exit, and says how it did.
func (p *Process) Err() error {
	<-p.done
	if output := bytes.TrimSpace(p.stderr); len(output) > 0 {
		return fmt.Errorf("%v: %s", p.cmd.ProcessState, output)
	}
	return errors.New(p.cmd.ProcessState.String())
}

// Stop shuts the engine down in order, or kills it if that takes too long.
func (p *Process) Stop() {
	p.release()
	select {
	case <-p.done:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Kill ends the engine at once, as a crash would.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the engine has exited.
	<-p.done
}

// tail keeps the last bytes written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-stderrKept):]
	return len(data), nil
}
