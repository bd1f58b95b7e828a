package console

import (
	"context"
	"net/http"

	"github.com/clickrunner/clickrunner/engine/control"
	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/secrets"
)

var errNoPage error = sqlstate.Errorf(sqlstate.UndefinedObject, "there is no such page")

// visit is one request of someone who has logged in.
type visit struct {
	console *Console
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	session *session
	client  *client
	caller  *control.Caller
}

// loggedIn makes a handler of a page. The page's error is shown in its place.
func (c *Console) loggedIn(page func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := c.sessionOf(r)
		if s == nil {
			askForLogin(w, r)
			return
		}
		v := &visit{console: c, ctx: r.Context(), w: w, r: r, session: s, client: &client{}}
		v.caller = c.Control.As(s.account, v.client)
		if err := page(v); err != nil {
			status := statusOf(err)
			c.render(w, status, "error", v.frame(http.StatusText(status)), shownError(err))
		}
	})
}

// isLive tells the script's refreshing of an open page from a person's request.
func isLive(r *http.Request) bool { return r.Header.Get("Clickrunner-Live") != "" }

func (v *visit) frame(title string, trail ...link) frame {
	f := frame{Title: title, Trail: trail, User: v.session.account.Name, Trouble: v.console.trouble()}
	if !isLive(v.r) {
		f.Outcome = v.session.outcome.Swap(nil)
	}
	return f
}

func (v *visit) renderLive(name string, around frame, data any) {
	around.IsLive = true
	v.console.render(v.w, http.StatusOK, name, around, data)
}

// outcome is what became of an action.
type outcome struct {
	Done, SQL string
	Notices   []sqlstate.Notice
	Error     *sqlstate.Error
}

func shownError(err error) *sqlstate.Error {
	shown := *sqlstate.Of(err)
	shown.Message = secrets.MaskMessage(shown.Message, "")
	return &shown
}

func statusOf(err error) int {
	switch code := sqlstate.Of(err).Code; {
	case code == sqlstate.InvalidPassword:
		return http.StatusUnauthorized
	case code == sqlstate.TooManyConnections:
		return http.StatusTooManyRequests
	case home.IsDenial(err):
		return http.StatusForbidden
	case code == sqlstate.UndefinedObject, code == sqlstate.UndefinedTable:
		return http.StatusNotFound
	case code == sqlstate.ObjectNotInPrerequisiteState, code == sqlstate.ReadOnlyTransaction:
		return http.StatusConflict
	case home.IsOutage(err):
		return http.StatusServiceUnavailable
	case code[:2] == "22", code[:2] == "42": // bad data, and bad statements
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// client is the control.Client of a request. It has no settings, and keeps the notices.
type client struct{ notices []sqlstate.Notice }

// maxNotices bounds the progress reports of a long wait.
const maxNotices = 20

// PID is that of no SQL session.
func (*client) PID() uint32 { return 0 }

func (*client) Setting(string) (string, bool) { return "", false }

func (*client) Query(text string) chconn.Query { return chconn.Query{Text: text} }

func (c *client) Notify(notice sqlstate.Notice) {
	if len(c.notices) == maxNotices {
		c.notices = c.notices[:maxNotices-1]
	}
	c.notices = append(c.notices, notice)
}
