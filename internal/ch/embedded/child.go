package embedded

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
)

// childName is the program name that makes a process the engine.
const childName = "clickrunner-engine"

// The child's ends of its two pipes.
const (
	// holdPipe is a script file to which nothing is ever written. The engine waits for it,
	// and serves until it is closed.
	holdPipe  = "/dev/fd/3"
	readyPipe = "/dev/fd/4"
)

// The engine takes over before main, so test binaries need no hook for it.
func init() {
	if len(os.Args) != 3 || os.Args[0] != childName {
		return
	}
	status := 0
	if err := runChild(os.Args[1], Options{Dir: os.Args[2]}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	syscall.Exit(status) // os.Exit would sleep for a second under the race detector.
}

func runChild(library string, options Options) error {
	// The confinement holds for this thread and the threads it starts.
	runtime.LockOSThread()
	// Only the parent stops the engine, after its own jobs have ended.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	syscall.Umask(0o077)

	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return fmt.Errorf("load libchdb: %w", err)
	}
	setSignalHandlers, errSignals := purego.Dlsym(handle, "chdb_set_signal_handlers_enabled")
	commandLine, errCommand := purego.Dlsym(handle, "chdb_query_cmdline")
	resultError, errResult := purego.Dlsym(handle, "chdb_result_error")
	if err := errors.Join(errSignals, errCommand, errResult); err != nil {
		return fmt.Errorf("%s is not a libchdb like %s: %w", library, Version, err)
	}
	// The engine's handlers would turn signals that Go handles into crashes.
	purego.SyscallN(setSignalHandlers, 0)
	if err := confine(options.Dir, library); err != nil {
		return fmt.Errorf("confine the engine to its directory: %w", err)
	}

	// Unless it is interactive, one failed login aborts the engine.
	argv, err := syscall.SlicePtrFromStrings([]string{
		"clickhouse", "--interactive", "--disable_suggestion", "--history_file=/dev/null",
		"--config-file=" + options.path(configFile), "--path=" + options.Dir,
		"--queries-file", options.path(scriptFile), "--queries-file", holdPipe,
	})
	if err != nil {
		return err
	}
	var run func(argc int32, argv **byte) uintptr
	purego.RegisterFunc(&run, commandLine)
	var errorOf func(result uintptr) string
	purego.RegisterFunc(&errorOf, resultError)
	message := errorOf(run(int32(len(argv)-1), &argv[0]))
	runtime.KeepAlive(argv)
	if message != "" {
		return errors.New(message)
	}
	return nil
}
