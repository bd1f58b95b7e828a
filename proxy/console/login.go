package console

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/clickrunner/clickrunner/internal/auth"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

type loginPage struct {
	User, Next, Error string
	IsPrivate         bool
}

func (c *Console) showLogin(w http.ResponseWriter, r *http.Request) {
	c.renderLogin(w, r, http.StatusOK, "")
}

func (c *Console) renderLogin(w http.ResponseWriter, r *http.Request, status int, failure string) {
	isPrivate, _ := c.checkChannel(r) // The guard has let it through.
	c.render(w, status, "login", frame{Title: "Log in"}, loginPage{
		User: r.PostFormValue("user"), Next: localPath(r.FormValue("next")), Error: failure, IsPrivate: isPrivate,
	})
}

func (c *Console) logIn(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		c.renderLogin(w, r, http.StatusBadRequest, "The form is too long, or cannot be read.")
		return
	}
	user := r.PostFormValue("user")
	account, err := c.checkPassword(r, user, r.PostFormValue("password"))
	if err := c.Throttle.Answer(r.Context(), auth.Peer(r.RemoteAddr), user, err, &c.Log); err != nil {
		c.renderLogin(w, r, statusOf(err), sqlstate.Of(err).Message)
		return
	}
	c.logins.end(tokenOf(r))
	c.Control.As(account, &client{}).LearnGrants(r.Context())
	http.SetCookie(w, sessionCookie(r, c.logins.start(account, time.Now())))
	http.Redirect(w, r, localPath(r.FormValue("next")), http.StatusSeeOther)
}

func (c *Console) checkPassword(r *http.Request, user, password string) (*home.Account, error) {
	isPrivate, _ := c.checkChannel(r) // The guard has let it through.
	if _, isListed := c.Home.Password(user); !isPrivate && !isListed {
		return nil, sqlstate.Errorf(sqlstate.InvalidPassword, "the user is not listed")
	}
	return c.Authenticate(r.Context(), auth.Peer(r.RemoteAddr), user, password)
}

func (c *Console) logOut(w http.ResponseWriter, r *http.Request) {
	c.logins.end(tokenOf(r))
	expired := sessionCookie(r, "")
	expired.MaxAge = -1
	http.SetCookie(w, expired)
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}

// sessionOf returns nil unless the request has a session whose password still works.
func (c *Console) sessionOf(r *http.Request) *session {
	s := c.logins.find(tokenOf(r), time.Now())
	if s == nil || s.account.Confirm(r.Context()) != nil {
		return nil
	}
	return s
}

// askForLogin leads back to the page afterwards, but never repeats an action.
func askForLogin(w http.ResponseWriter, r *http.Request) {
	switch {
	case isLive(r):
		http.Error(w, "the session has ended", http.StatusUnauthorized)
	case r.Method == http.MethodGet && r.URL.RequestURI() != "/":
		http.Redirect(w, r, "/login?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
	default:
		http.Redirect(w, r, "/login", http.StatusSeeOther)
	}
}

// cookieName has the port, since a browser would share one cookie among a host's consoles.
func cookieName(r *http.Request) string {
	return "clickrunner_session" + (&url.URL{Host: r.Host}).Port()
}

func tokenOf(r *http.Request) string {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func sessionCookie(r *http.Request, token string) *http.Cookie {
	return &http.Cookie{
		Name: cookieName(r), Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// The origin tells of TLS that a reverse proxy has ended.
		Secure: hasTLS(r) || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

// ownPath leaves out what a browser would read as another host: two slashes, a backslash or white space.
var ownPath = regexp.MustCompile(`^/[a-z][!-\[\]-~]*$|^/\?[!-\[\]-~]*$`)

// localPath returns a path of the console to go on to.
func localPath(path string) string {
	if !ownPath.MatchString(path) {
		return "/"
	}
	return path
}
