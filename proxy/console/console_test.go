package console

import (
	"context"
	"crypto/tls"
	"html/template"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clickrunner/clickrunner/engine"
	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/auth"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

// homeOf returns a home server that lists some users, and is never connected to.
func homeOf(t *testing.T, users ...string) *home.Server {
	passwords := map[string]string{}
	for _, user := range users {
		passwords[user] = "pw"
	}
	server := home.New(home.Options{Service: chconn.Endpoint{}, Users: passwords})
	t.Cleanup(server.Close)
	return server
}

// The requests are handed to the handler, and only claim to come from another host.
func TestOtherHostsSendAPasswordInTheClearOnlyByConsent(t *testing.T) {
	t.Parallel()
	var checked []string
	options := Options{
		Home: homeOf(t, "listed"), Timings: NewTimings(), Throttle: auth.NewThrottle(), Control: &control.Service{},
		Authenticate: func(_ context.Context, client netip.AddrPort, user, _ string) (*home.Account, error) {
			checked = append(checked, user+" from "+client.Addr().String())
			return nil, sqlstate.Errorf(sqlstate.InvalidPassword, "wrong")
		},
	}
	want := func(method, target string, status int, part string) {
		t.Helper()
		c := New(options)
		defer c.Close()
		path, form, _ := strings.Cut(target, "?")
		request := httptest.NewRequest(method, "http://localhost"+path, strings.NewReader(form))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		answer := httptest.NewRecorder()
		c.guard(c.pageRoutes()).ServeHTTP(answer, request)
		if answer.Code != status || !strings.Contains(answer.Body.String(), part) {
			t.Errorf("%s %s: %d, %s", method, target, answer.Code, answer.Body)
		}
	}
	want("GET", "/login", http.StatusForbidden, "must use TLS")
	want("POST", "/login?user=listed", http.StatusForbidden, "must use TLS")
	options.Certificate = func() *tls.Certificate { return nil }
	want("GET", "/login", http.StatusFound, "https://localhost/login")
	want("POST", "/login?user=listed", http.StatusForbidden, "must use TLS")
	options.AllowPlaintext = true
	want("GET", "/login", http.StatusOK, "unencrypted")
	want("POST", "/login?user=unlisted", http.StatusUnauthorized, "authentication failed")
	want("POST", "/login?user=listed", http.StatusUnauthorized, "authentication failed")
	if len(checked) != 1 || checked[0] != "listed from 192.0.2.1" {
		t.Errorf("the passwords of %q were checked", checked)
	}
}

func TestSessionsAreBounded(t *testing.T) {
	t.Parallel()
	server, all, now := homeOf(t, "a", "b"), newSessions(), time.Now()
	a, _ := server.Configured("a")
	b, _ := server.Configured("b")
	other, first, idle := all.start(b, now), all.start(a, now), ""
	for range maxSessionsOfUser {
		idle = all.start(a, now)
	}
	if all.find(first, now) != nil || all.find(other, now) == nil || all.open.Len() != maxSessionsOfUser+1 {
		t.Errorf("one user's logins leave %d sessions", all.open.Len())
	}
	if all.find(idle, now.Add(sessionIdle+time.Second)) != nil {
		t.Error("an idle session lasts")
	}
	for age := time.Hour; age <= sessionLife+time.Hour; age += time.Hour {
		if lasts := all.find(other, now.Add(age)) != nil; lasts != (age <= sessionLife) {
			t.Fatalf("after %v in use, a session lasts: %t", age, lasts)
		}
	}
}

func TestOpenPagesShareReadingsAndRest(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const cost = 100 * time.Millisecond
		var reads atomic.Int32
		all := newReadings()
		defer all.close()
		want := readingRequest{isPaced: true, patience: time.Second, read: func(context.Context) reading {
			number := int(reads.Add(1))
			time.Sleep(cost)
			return reading{Upper: template.HTML(strings.Repeat("x", number))}
		}}
		for start := time.Now(); time.Since(start) < 10*restFactor*cost; time.Sleep(cost) {
			all.get(t.Context(), want)
		}
		if reads.Load() != 10 {
			t.Errorf("pages that keep asking had it read %d times in ten rests", reads.Load())
		}
		want.isPaced = false
		if got := all.get(t.Context(), want); len(got.Upper) != 11 {
			t.Errorf("a person got the reading %d", len(got.Upper))
		}
		want.key.readsAll, want.patience = true, cost/2
		if got := all.get(t.Context(), want); !got.At.IsZero() {
			t.Error("a reading was served under other rights")
		}
		want.key.readsAll, want.isPaced = false, true
		all.forget()
		if got := all.get(t.Context(), want); !got.At.IsZero() {
			t.Error("a reading outlived its engine")
		}
	})
}

func TestARunnerIsDoneOnlyByACurrentCount(t *testing.T) {
	t.Parallel()
	table := engine.Table{Load: engine.Load{Tally: engine.Tally{Failed: 1}, Submitted: 1, UnresolvedKnown: true}}
	if got := statusOfRunner(table).Badge; got.Tone == good {
		t.Errorf("with a count from before its failure, it is %v", got)
	}
}

func FuzzALoginLeadsOnlyToOurOwnPages(f *testing.F) {
	for _, path := range []string{"/runners/a/b?q=1", "//host", `/\host`, "/\t/host", "https://host", "/a/..//host"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		answer := httptest.NewRecorder()
		http.Redirect(answer, httptest.NewRequest("POST", "/login", nil), localPath(path), http.StatusSeeOther)
		location := answer.Header().Get("Location")
		parsed, err := url.Parse(location)
		if err == nil && (parsed.Host != "" || parsed.Scheme != "") || strings.ContainsAny(location, "\\\t\n ") {
			t.Errorf("%q leads to %q", path, location)
		}
	})
}
