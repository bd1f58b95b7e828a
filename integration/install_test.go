//go:build clients

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

const nobody = 65534

// cloneWorkingTree commits the working tree to a new repository, and clones that by its URL.
func cloneWorkingTree(t *testing.T, dir string) string {
	repository, clone := filepath.Join(dir, "origin.git"), filepath.Join(dir, "clone")
	mustRun(t, exec.Command("git", "init", "-q", "--bare", repository))
	git := []string{
		"-C", "..", "--git-dir", repository, "--work-tree", ".",
		"-c", "user.name=test", "-c", "user.email=test@localhost",
	}
	mustRun(t, exec.Command("git", append(git, "add", "-A")...))
	mustRun(t, exec.Command("git", append(git, "commit", "-q", "--no-gpg-sign", "-m", "Snapshot")...))
	mustRun(t, exec.Command("git", "clone", "-q", "file://"+repository, clone))
	return clone
}

// runReadmeExample starts a server with serve, and pastes its psql line and then
// the README's first SQL example. Both run as serve says.
func runReadmeExample(t *testing.T, serve *exec.Cmd) {
	example := regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(must(os.ReadFile("../README.md"))(t))
	if example == nil {
		t.Fatal("the README has no SQL example")
	}
	p := startProcess(t, serve)
	defer func() {
		p.signal(t, syscall.SIGTERM)
		p.wait(t)
		p.awaitOutput(t, `"stopped"`)
	}()
	psql := pastedPsql(t, p, string(example[1])+`;
		SELECT 'jobs ran:', countIf(status = 'OK') > 0 FROM system.query_runner_log`)
	psql.Dir, psql.Env, psql.SysProcAttr = serve.Dir, serve.Env, serve.SysProcAttr
	if output := mustRun(t, psql); !regexp.MustCompile(`jobs ran:\|[1t]`).MatchString(output) {
		t.Errorf("no job ran:\n%s", output)
	}
}

// newUserServe is `clickrunner serve` for a user who is not root and has an empty home.
func newUserServe(t *testing.T, home, program string, env ...string) *exec.Cmd {
	if err := os.Mkdir(home, 0o700); err != nil {
		t.Fatal(err)
	}
	serve := exec.Command(program, "serve", "--listen", "127.0.0.1:0")
	serve.Dir, serve.Env = home, append(env, "HOME="+home, "PATH=/usr/bin:/bin")
	if os.Geteuid() == 0 {
		if err := os.Chown(home, nobody, nobody); err != nil {
			t.Fatal(err)
		}
		serve.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return serve
}

func TestInstalledProgramRunsTheReadme(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Dir(dir)} {
		if err := os.Chmod(path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	clone := cloneWorkingTree(t, dir)
	makeIn := func(args ...string) *exec.Cmd {
		return newCommand("make", append([]string{"-C", clone, "VERSION=1.2.3", "ARGS="}, args...)...)
	}
	mustRun(t, makeIn("dist", "install", "PREFIX="+filepath.Join(dir, "git")))
	t.Run("make run", func(t *testing.T) {
		runReadmeExample(t, makeIn("run", "ARGS=--listen 127.0.0.1:0 --http-listen 127.0.0.1:0"))
	})

	mustRun(t, exec.Command("sh", "-ec", `cd "$0"; dist=clone/dist
		(cd $dist; sha256sum --check --quiet SHA256SUMS)
		mkdir slim-tar full-tar
		tar -xf $dist/clickrunner-1.2.3-linux-*.tar.gz --strip-components=1 -C slim-tar
		tar -xf $dist/clickrunner-full-1.2.3-linux-*.tar.zst --strip-components=1 -C full-tar
		dpkg-deb -x $dist/clickrunner_1.2.3_*.deb slim-deb
		dpkg-deb -x $dist/clickrunner-full_1.2.3_*.deb full-deb
		rm -rf clone`, dir))

	library := []string{"CHDB_LIB_PATH=" + filepath.Join(dir, "full-tar/lib/clickrunner/libchdb.so")}
	for prefix, env := range map[string][]string{
		"git": library, "slim-tar": library, "slim-deb/usr": library, "full-tar": nil, "full-deb/usr": nil,
	} {
		t.Run(prefix, func(t *testing.T) {
			installed := filepath.Join(dir, prefix, "bin/clickrunner")
			wantContains(t, mustRun(t, exec.Command(installed, "version")), "clickrunner 1.2.3 ")
			runReadmeExample(t, newUserServe(t, filepath.Join(dir, prefix, "home"), installed, env...))
		})
	}

	for path, want := range map[string]string{
		"full-deb/usr/lib/systemd/system/clickrunner.service": "ExecStart=/usr/bin/clickrunner serve",
		"slim-tar/lib/systemd/system/clickrunner.service":     "ExecStart=/usr/local/bin/clickrunner serve",
		"full-tar/share/doc/clickrunner/LICENSE.libchdb":      "Apache License",
		"slim-deb/usr/share/doc/clickrunner/LICENSES.modules": "==== github.com/jackc/pgproto3/v2",
	} {
		wantContains(t, string(must(os.ReadFile(filepath.Join(dir, path)))(t)), want)
	}
	wantCommand(t, 0, []string{
		"serve", "--check", "--config", filepath.Join(dir, "slim-deb/etc/clickrunner/clickrunner.yaml"),
	})
}
