// Package testpg runs a real PostgreSQL on loopback, from which tests take
// their expected answers and against which benchmarks race.
package testpg

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The superuser's login. It uses SCRAM-SHA-256.
const (
	User     = "postgres"
	Password = "postgres"
	Database = "postgres"
)

// RolePassword is that of the roles that NewSchema makes.
const RolePassword = "role-s3cret"

const (
	debianBinaries = "/usr/lib/postgresql/15/bin"
	startTimeout   = 2 * time.Minute
)

// Server is a running PostgreSQL with UTF-8, the C collation and the UTC zone.
type Server struct {
	Port int

	dir      string
	settings []string
	owner    *syscall.Credential
	process  *exec.Cmd
	exited   chan struct{}
}

// Start runs a server until the test ends. Settings are "name=value".
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	server, err := Launch(settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// Launch runs a server that several tests can share. The caller stops it.
func Launch(settings ...string) (*Server, error) {
	dir, err := os.MkdirTemp("", "testpg")
	if err != nil {
		return nil, err
	}
	server := &Server{dir: dir, settings: settings}
	if err = server.initialize(); err == nil {
		err = server.Recover()
	}
	if err == nil {
		return server, nil
	}
	server.Stop()
	return nil, fmt.Errorf("start PostgreSQL: %w", err)
}

// Program returns the path of one of PostgreSQL's programs, such as pgbench.
// PG_BIN names their directory where it is not Debian's.
func Program(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("PG_BIN"), debianBinaries), name)
}

// Address is the server's host and port.
func (s *Server) Address() string { return "127.0.0.1:" + strconv.Itoa(s.Port) }

// URL is the superuser's connection string.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", User, Password, s.Address(), Database)
}

// NewSchema returns the URL of an empty schema, for one test. Its role owns that, and is no superuser.
func (s *Server) NewSchema(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:10])
	conn, err := pgconn.Connect(t.Context(), s.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	create := fmt.Sprintf("CREATE ROLE %[1]s LOGIN PASSWORD '%[2]s'; CREATE SCHEMA AUTHORIZATION %[1]s",
		name, RolePassword)
	if _, err := conn.Exec(t.Context(), create).ReadAll(); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", name, RolePassword, s.Address(), Database)
}

// Stop ends the server and removes its files.
func (s *Server) Stop() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}

// Crash ends the server at once, without a checkpoint, and keeps its files.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT)
		<-s.exited
		s.process = nil
	}
}

func (s *Server) initialize() error {
	if err := s.leaveRoot(); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644); err != nil {
		return err
	}
	output, err := s.command("initdb", "--pgdata=data", "--username="+User, "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--lc-collate=C", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w: %s", err, output)
	}
	return nil
}

// leaveRoot hands the server to another user, since it refuses to run as root.
func (s *Server) leaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(uidErr, gidErr, os.Chown(s.dir, int(uid), int(gid)))
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(Program(program), args...)
	command.Dir = s.dir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return command
}

// Recover starts the server after Crash. It has another port, since its own may have been taken meanwhile.
func (s *Server) Recover() (err error) {
	// PostgreSQL cannot pick a port itself, so ours may be taken before it listens.
	for range 3 {
		if err = s.run(); err == nil {
			break
		}
	}
	return err
}

func (s *Server) run() error {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.Port = probe.Addr().(*net.TCPAddr).Port
	_ = probe.Close()

	args := []string{"-D", "data", "-p", strconv.Itoa(s.Port)}
	defaults := []string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "TimeZone=UTC", "log_min_messages=fatal",
	}
	for _, setting := range append(defaults, s.settings...) {
		args = append(args, "-c", setting)
	}
	var log bytes.Buffer
	process, exited := s.command("postgres", args...), make(chan struct{})
	process.Stderr = &log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	if err := s.awaitReady(); err != nil {
		s.Crash()
		return fmt.Errorf("%w: %s", err, &log)
	}
	return nil
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, s.URL())
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-s.exited:
			return errors.New("postgres exited")
		case <-ctx.Done():
			return err
		case <-time.After(25 * time.Millisecond):
		}
	}
}
