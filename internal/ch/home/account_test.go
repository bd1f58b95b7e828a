package home_test

import (
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/ch/chconn"
	"github.com/clickrunner/clickrunner/internal/ch/home"
	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func isRefusal(err error) bool {
	return err != nil && sqlstate.Of(err).Code == sqlstate.InvalidPassword
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came true that " + what)
		}
	}
}

func TestChangedUsersLoseTheirOpenConnections(t *testing.T) {
	t.Parallel()
	before := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "busy", Password: "pw"}, {Name: "resting", Password: "pw"},
		{Name: "demoted", Password: "pw"}, {Name: "open"},
	}})
	after := testnode.Start(t, testnode.Options{Users: []testnode.User{
		{Name: "busy", Password: "new"}, {Name: "demoted", Password: "pw", Profile: "<readonly>1</readonly>"},
	}})
	relay := faultproxy.Start(t, before.Addr)
	server := home.New(home.Options{
		Service: chconn.Endpoint{Address: relay.Addr, User: testnode.Admin, Password: testnode.Password},
	})
	t.Cleanup(server.Close)
	logIn := func(user, password string) *home.Account {
		account, err := server.Login(t.Context(), user, password)
		if err != nil {
			t.Fatal(err)
		}
		return account
	}
	run := func(account *home.Account) error {
		_, err := account.Pool().Exec(t.Context(), chconn.Query{Text: "SELECT 1 SETTINGS max_block_size = 5"})
		return err
	}
	busy, resting, demoted := logIn("busy", "pw"), logIn("resting", "pw"), logIn("demoted", "pw")
	if run(busy) != nil || run(demoted) != nil || busy.RequirePassword(t.Context()) != nil {
		t.Fatal("the users do not work to begin with")
	}
	if err := logIn("open", "").RequirePassword(t.Context()); !isRefusal(err) {
		t.Errorf("a user without a password got %v", err)
	}
	revoked := make(chan error, 1)
	busy.OnRevoke(func(cause error) { revoked <- cause })

	relay.Switch(after.Addr)
	if cause := <-revoked; !isRefusal(cause) {
		t.Errorf("the account ended with %v", cause)
	}
	eventually(t, "the old password's connections are gone", func() bool { return run(busy) != nil })
	eventually(t, "an account without connections is refused", func() bool {
		return isRefusal(resting.Confirm(t.Context()))
	})
	eventually(t, "a new profile applies", func() bool { return run(demoted) != nil })

	relay.Switch(before.Addr)
	if again := logIn("busy", "pw"); again != busy || busy.Err() != nil || run(busy) != nil {
		t.Error("a password that works again does not revive its account")
	}
}
