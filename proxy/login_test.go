package proxy

import (
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
	"github.com/clickrunner/clickrunner/wire"
)

func TestOtherHostsNeedAUserWithAPassword(t *testing.T) {
	t.Parallel()
	node := testnode.Start(t, testnode.Options{
		Users: []testnode.User{{Name: "open"}, {Name: "closed", Password: "pw"}},
	})
	server := home.New(home.Options{
		Service: chconn.Endpoint{Address: node.Addr, User: testnode.Admin, Password: testnode.Password},
	})
	t.Cleanup(server.Close)
	p := &Proxy{home: server}

	for _, login := range []wire.Login{{User: "open", Loopback: true}, {User: "closed", Password: "pw"}} {
		if _, err := p.authenticate(t.Context(), login); err != nil {
			t.Errorf("%+v: %v", login, err)
		}
	}
	if _, err := p.authenticate(t.Context(), wire.Login{User: "open"}); err == nil ||
		sqlstate.Of(err).Code != sqlstate.InvalidPassword {
		t.Errorf("a user without a password got %v from another host", err)
	}

	node.Kill()
	_, err := p.authenticate(t.Context(), wire.Login{User: "anyone"})
	if err == nil || sqlstate.Of(err).Code != sqlstate.UnableToConnect || strings.Contains(err.Error(), node.Addr) {
		t.Errorf("with the home server down, a stranger is told %v", err)
	}
}
