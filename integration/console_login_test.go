package integration

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testcert"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func TestConsoleLogin(t *testing.T) {
	t.Parallel()
	home, files := testnode.Start(t, testnode.Options{Users: []testnode.User{userWith("leaver")}}), testcert.New(t)
	s := startServer(t, serverOptions{home: home.DSN(), config: fmt.Sprintf(
		"tls: {cert_file: %q, key_file: %q}\nhttp_hosts: ops.example", files.Cert, files.Key)})
	admin := s.database("default")
	mustExec(t, admin.connect(t), "CREATE TABLE r (query String) ENGINE = QueryRunner")
	isStopped := func() string { return queryText(t, admin.connect(t), "SELECT is_stopped FROM system.query_runners") }

	t.Run("a stranger gets only the login and the monitors' paths", func(t *testing.T) {
		u := s.webUser(t)
		for _, path := range []string{"/runners/default/r?state=ok", "/jobs/1", "/reports/default/r", "/nothing"} {
			page := u.get(path)
			if got := page.header.Get("Location"); got != "/login?next="+url.QueryEscape(path) {
				t.Errorf("%s leads to %q", path, got)
			}
		}
		u.want(u.get("/", "Clickrunner-Live", "1"), http.StatusUnauthorized)
		u.want(u.post("/runners/default/r/stop", nil), http.StatusSeeOther)
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			u.want(u.get(path, "Host", "any.example"), http.StatusOK)
		}
		if isStopped() != "0" {
			t.Error("a stranger stopped the runner")
		}
	})
	t.Run("every failure reads the same", func(t *testing.T) {
		u := s.webUser(t)
		for _, user := range []string{testnode.Admin, "nobody", ""} {
			page := u.logIn(user, "not-the-password")
			u.want(page, http.StatusUnauthorized, `Password authentication failed for user "`+user+`"`)
			wantMissing(t, page.source+page.header.Get("Set-Cookie"), "not-the-password", "clickrunner_session")
		}
		u.want(u.logIn("admin", strings.Repeat("x", 20_000)), http.StatusBadRequest, "too long")
	})
	t.Run("the cookie is safe, and ends with the logout", func(t *testing.T) {
		u := s.webUser(t)
		page := u.post("/login", url.Values{
			"user": {admin.user}, "password": {admin.password}, "next": {"//elsewhere.example/"},
		})
		cookie := must(http.ParseSetCookie(page.header.Get("Set-Cookie")))(t)
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || page.header.Get("Location") != "/" {
			t.Errorf("the login answered with %v", page.header)
		}
		page = u.get("/")
		u.want(page, http.StatusOK, "default.r")
		wantContains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		wantMissing(t, page.header.Get("Content-Security-Policy"), "unsafe")
		u.want(u.post("/logout", nil), http.StatusSeeOther)
		u.want(u.get("/", "Cookie", cookie.Name+"="+cookie.Value), http.StatusSeeOther)
	})
	t.Run("TLS shares the port", func(t *testing.T) {
		u := s.webUser(t)
		u.base = "https://" + s.httpAddr
		u.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: files.Pool}
		wantContains(t, u.logIn(admin.user, admin.password).header.Get("Set-Cookie"), "Secure")
		u.want(u.get("/"), http.StatusOK, "default.r")
		u.want(u.get("/healthz"), http.StatusOK)
	})
	t.Run("other sites and other host names are refused", func(t *testing.T) {
		u := admin.browse(t)
		for _, header := range [][]string{
			{"Origin", "http://elsewhere.example"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
			{"Host", "elsewhere.example"},
		} {
			for _, path := range []string{"/runners/default/r/stop", "/login", "/logout"} {
				u.want(u.post(path, nil, header...), http.StatusForbidden)
			}
		}
		u.want(u.get("/runners/default/r/stop"), http.StatusOK, "Stop default.r?")
		u.want(u.get("/login", "Host", "elsewhere.example"), http.StatusForbidden, "http_hosts")
		u.want(u.get("/login", "Host", "ops.example:8080"), http.StatusOK)
		if isStopped() != "0" {
			t.Error("the runner was stopped")
		}
	})
	t.Run("a changed password ends the session for good", func(t *testing.T) {
		u := admin.as("leaver", "pw").browse(t)
		home.RestartWithUsers(t, testnode.User{Name: "leaver", Password: "another"})
		eventually(t, "the session to end", func() bool { return u.get("/").status == http.StatusSeeOther })
		home.RestartWithUsers(t, userWith("leaver"))
		admin.as("leaver", "pw").browse(t)
		u.want(u.get("/"), http.StatusSeeOther)
	})
	t.Run("guesses on either port count together", func(t *testing.T) {
		// One login at a time is never turned away, unless the other port's guesses are ahead of it.
		var guesses sync.WaitGroup
		defer guesses.Wait()
		eventually(t, "the console to turn a login away", func() bool {
			var queueIsFull atomic.Bool
			var answered atomic.Int32
			for range 12 {
				guesses.Go(func() {
					if _, err := admin.as("guessed", "wrong").dial(t); stateOf(err) == sqlstate.TooManyConnections {
						queueIsFull.Store(true)
					}
					answered.Add(1)
				})
			}
			eventually(t, "the guesses to arrive", func() bool { return queueIsFull.Load() || answered.Load() == 12 })
			return s.webUser(t).logIn("guessed", "wrong").status == http.StatusTooManyRequests
		})
	})
	t.Run("an outage leaves what is in memory", func(t *testing.T) {
		conn := admin.connect(t)
		mustExec(t, conn, "SYSTEM STOP QUERY RUNNER r; INSERT INTO r VALUES ('SELECT ''kept''')")
		job := "/jobs/" + queryText(t, conn, "SELECT job_id FROM system.query_runner_jobs")
		u := admin.browse(t)
		u.await("/runners/default/r", "SELECT 'kept'")
		home.Kill()
		u.await("/runners/default/r?state=pending", "The history cannot be read", "SELECT 'kept'", "Cancel jobs")
		u.await(job, "The history cannot be read", "Waits for the runner to be started")
		u.want(u.confirm("/runners/default/r/cancel"), http.StatusSeeOther)
		page := s.webUser(t).logIn("anyone", "pw")
		u.want(page, http.StatusServiceUnavailable)
		wantMissing(t, page.source, home.Addr)
	})
	wantMissing(t, s.output(), "not-the-password", testnode.Password)
}
