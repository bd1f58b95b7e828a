package integration

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

// webUser uses the console as a browser without scripts would, but follows no redirect.
type webUser struct {
	t      testing.TB
	base   string
	client *http.Client
}

// webPage is an answer of the console.
type webPage struct {
	status int
	header http.Header
	source string
}

func (s *server) webUser(t testing.TB) *webUser {
	transport := &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	return &webUser{t: t, base: "http://" + s.httpAddr, client: &http.Client{
		Jar: must(cookiejar.New(nil))(t), Transport: transport, Timeout: patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// browse logs in to the console.
func (d database) browse(t testing.TB) *webUser {
	t.Helper()
	user := d.server.webUser(t)
	user.want(user.logIn(d.user, d.password), http.StatusSeeOther)
	return user
}

// runnerPath is the page of a runner whose name needs no escaping.
func (d database) runnerPath(runner string) string { return "/runners/" + d.name + "/" + runner }

func (u *webUser) logIn(user, password string) webPage {
	return u.post("/login", url.Values{"user": {user}, "password": {password}})
}

// send takes headers as names and values in turn.
func (u *webUser) send(method, path string, form url.Values, headers ...string) webPage {
	u.t.Helper()
	request := must(http.NewRequest(method, u.base+path, strings.NewReader(form.Encode())))(u.t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := u.client.Do(request)
	if err != nil {
		u.t.Fatal(err)
	}
	defer response.Body.Close()
	return webPage{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(u.t))}
}

// outOfPatience is what the console says rather than wait any longer, as it may on a loaded machine.
var outOfPatience = regexp.MustCompile("Still reading|still being made|home server does not answer")

// get loads a page again until it is whole.
func (u *webUser) get(path string, headers ...string) (page webPage) {
	u.t.Helper()
	eventually(u.t, path, func() bool {
		page = u.send(http.MethodGet, path, nil, headers...)
		return !outOfPatience.MatchString(page.source)
	})
	return page
}

func (u *webUser) post(path string, form url.Values, headers ...string) webPage {
	u.t.Helper()
	return u.send(http.MethodPost, path, form, headers...)
}

// confirm posts the form of an action's question.
func (u *webUser) confirm(path string) webPage {
	u.t.Helper()
	return u.post(path, url.Values{"confirmed": {"1"}})
}

// want checks a page's status, and that its text has some parts.
func (u *webUser) want(page webPage, status int, parts ...string) {
	u.t.Helper()
	if page.status != status {
		u.t.Fatalf("status %d, want %d:\n%s", page.status, status, page.text())
	}
	wantContains(u.t, page.text(), parts...)
}

// await loads a page until its text has some parts.
func (u *webUser) await(path string, parts ...string) (page webPage) {
	u.t.Helper()
	if !poll(func() bool { page = u.get(path); return hasAll(page.text(), parts) }) {
		u.t.Fatalf("%s never had %q:\n%s", path, parts, page.text())
	}
	return page
}

func hasAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

var (
	inlineTag = regexp.MustCompile(`</?(span|b|code)\b[^>]*>`)
	anyTag    = regexp.MustCompile(`<[^>]*>`)
)

// text is what a person would read, with one space between words.
func (p webPage) text() string {
	text := anyTag.ReplaceAllString(inlineTag.ReplaceAllString(p.source, ""), " ")
	return strings.Join(strings.Fields(html.UnescapeString(text)), " ")
}

func wantMissing(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

// startWithUsers starts a server whose home node has some users and the database shop, and is the cluster prod.
func startWithUsers(t testing.TB, users ...testnode.User) (database, *testnode.Node) {
	t.Helper()
	home := testnode.Start(t, testnode.Options{Users: users})
	home.Query(t, "CREATE DATABASE shop")
	s := startServer(t, serverOptions{home: home.DSN(), clusters: clusterDSNs{"prod": oneReplicaEach(home)}})
	return s.database("shop"), home
}

// userWith has the password pw.
func userWith(name string, grants ...string) testnode.User {
	return testnode.User{Name: name, Password: "pw", Grants: grants}
}
