package integration

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// command returns the program with args, free of the caller's CLICKRUNNER_* variables.
func command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return newCommand(program(t), args...)
}

func newCommand(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "CLICKRUNNER_") || strings.HasPrefix(variable, "PG")
	})
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// runCommand runs cmd to its end, and returns all that it printed and its exit status.
func runCommand(t testing.TB, cmd *exec.Cmd) (output string, status int) {
	t.Helper()
	p := startProcess(t, cmd)
	status = p.wait(t)
	return p.output(), status
}

// process is a running program and all that it has printed.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}

	mu      sync.Mutex
	printed bytes.Buffer
}

// startProcess starts a program that is killed when the test ends.
func startProcess(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := must(launchProcess(cmd))(t)
	t.Cleanup(p.kill)
	return p
}

func launchProcess(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Nothing outlives a test binary that panics or times out.
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // The status is in cmd.ProcessState.
	}()
	return p, nil
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.Write(data)
}

// output is standard output and standard error so far.
func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.String()
}

// lastOutput is as much of the output as helps in a failure's report.
func (p *process) lastOutput() string {
	output := p.output()
	return output[max(0, len(output)-8000):]
}

// awaitOutput waits for the program to print a match, and returns it with its groups.
func (p *process) awaitOutput(t testing.TB, pattern string) []string {
	t.Helper()
	return must(p.match(pattern))(t)
}

func (p *process) match(pattern string) ([]string, error) {
	expression := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		over := p.exited() || time.Now().After(deadline)
		if match := expression.FindStringSubmatch(p.output()); match != nil {
			return match, nil
		}
		if over {
			return nil, fmt.Errorf("%s did not print %s:\n%s", p.cmd, pattern, p.lastOutput())
		}
	}
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) signal(t testing.TB, signal os.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// wait waits for the program to exit, and returns its status.
func (p *process) wait(t testing.TB) int {
	t.Helper()
	return must(p.status())(t)
}

func (p *process) status() (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(patience):
		_ = p.cmd.Process.Signal(syscall.SIGQUIT) // A Go program says where it is stuck.
		time.Sleep(time.Second)
		p.kill()
		return 0, fmt.Errorf("%s did not exit:\n%s", p.cmd, p.output())
	}
}

// kill ends the program as kill -9 does.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the program has exited.
	<-p.done
}

// memoryOf reads a size in bytes, such as VmRSS or VmHWM, from /proc.
func memoryOf(t testing.TB, pid int, field string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(t)), field+":")
	return must(strconv.Atoi(strings.Fields(rest)[0]))(t) << 10
}
