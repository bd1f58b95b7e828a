//go:build clients

package store_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/clickrunner/clickrunner/engine/store"
	"github.com/clickrunner/clickrunner/engine/store/postgres"
	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

// longLease runs out only when a test says so.
const longLease = 10 * time.Minute

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func standBy(t *testing.T, url string, lease time.Duration) *postgres.State {
	state, err := postgres.Open(postgres.Options{URL: url, Lease: lease, Self: postgres.Leader{Address: t.Name()}})
	check(t, err)
	t.Cleanup(func() { state.Close() })
	return state
}

func lead(t *testing.T, url string, lease time.Duration) *postgres.State {
	t.Helper()
	state := standBy(t, url, lease)
	eventually(t, "the lease", func() bool {
		isFree, _ := state.Look(t.Context())
		if isFree {
			isFree, _ = state.Take(t.Context())
		}
		return isFree
	})
	return state
}

// run leaves its session open until the test ends.
func run(t *testing.T, url, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	_, err = conn.Exec(t.Context(), sql)
	check(t, err)
}

const expireLease = "UPDATE clickrunner_lease SET expires = now()"

func putValue(state *postgres.State, value string) error {
	return state.Commit([]store.Write{{Span: store.Span{Bucket: "stops", From: []byte("key")}, Value: []byte(value)}})
}

func wantValue(t *testing.T, state *postgres.State, want string) {
	t.Helper()
	var got string
	check(t, state.Scan(store.Span{Bucket: "stops"}, func(_, value []byte) error {
		got += string(value)
		return nil
	}))
	wantEqual(t, got, want)
}

func TestTheContractOnPostgreSQL(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	testContract(t, func(t *testing.T) place {
		url := server.NewSchema(t)
		return func(t *testing.T) store.Backend { return lead(t, url, longLease) }
	})
}

func TestLeadership(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	test := func(name string, body func(t *testing.T, url string)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			body(t, server.NewSchema(t))
		})
	}
	throughLink := func(t *testing.T, url string) (*faultproxy.Proxy, string) {
		link := faultproxy.Start(t, server.Address())
		return link, strings.Replace(url, server.Address(), link.Addr, 1)
	}

	test("of proxies that start together, one leads", func(t *testing.T, url string) {
		var group errgroup.Group
		taken := make(chan bool, 4)
		for range cap(taken) {
			state := standBy(t, url, longLease)
			group.Go(func() error {
				_, err := state.Look(t.Context())
				isTaken, _ := state.Take(t.Context()) // one that is slow may be taken for a frozen one
				taken <- isTaken
				return err
			})
		}
		check(t, group.Wait())
		leaders := 0
		for range cap(taken) {
			if <-taken {
				leaders++
			}
		}
		wantEqual(t, leaders, 1)
	})

	test("a leader that does not know of its successor changes nothing", func(t *testing.T, url string) {
		old := lead(t, url, longLease)
		check(t, putValue(old, "before"))
		run(t, url, expireLease)
		next := lead(t, url, longLease)
		if err := putValue(old, "after"); !errors.Is(err, store.ErrDeposed) || errors.Is(err, store.ErrInDoubt) {
			t.Errorf("got %v", err)
		}
		<-old.Lost()
		old.Resign()
		wantValue(t, next, "before")
		standby := standBy(t, url, longLease)
		isFree, err := standby.Look(t.Context())
		if isFree || err != nil || standby.Leader().Address != t.Name() {
			t.Errorf("the old leader has given up the new one's lease: %v", err)
		}
	})

	test("a frozen leader's open transactions do not block the takeover", func(t *testing.T, url string) {
		check(t, putValue(lead(t, url, longLease), "committed"))
		run(t, url, expireLease)
		run(t, url, "BEGIN; UPDATE clickrunner_lease SET expires = 'infinity'")
		run(t, url, "BEGIN; SELECT clickrunner_commit(1, 1, 2, NULL, NULL, '{stops/key}', '{open}')")
		next := lead(t, url, longLease)
		wantValue(t, next, "committed")
		check(t, putValue(next, "next"))
	})

	test("a commit whose answer is lost succeeds, and a stale copy changes nothing", func(t *testing.T, url string) {
		link, linked := throughLink(t, url)
		state := lead(t, linked, longLease)
		link.LoseReplyTo("unanswered")
		check(t, errors.Join(putValue(state, "unanswered"), putValue(state, "later")))
		run(t, url, "SELECT clickrunner_commit(1, 0, 1, NULL, NULL, '{stops/key}', '{unanswered}')")
		wantValue(t, state, "later")
	})

	test("a leader finds out that PostgreSQL has lost its commits", func(t *testing.T, url string) {
		state := lead(t, url, longLease)
		check(t, errors.Join(putValue(state, "first"), putValue(state, "second")))
		run(t, url, "UPDATE clickrunner_fence SET last_commit = 1")
		if err := putValue(state, "third"); !errors.Is(err, store.ErrDeposed) {
			t.Errorf("got %v", err)
		}
	})

	test("a lease that nobody has taken is renewed after an outage", func(t *testing.T, url string) {
		link, linked := throughLink(t, url)
		state := lead(t, linked, 2*time.Second)
		link.Set(faultproxy.Stall)
		eventually(t, "the lease to lapse", func() bool { return !state.Holds() })
		if err := putValue(state, "away"); !errors.Is(err, store.ErrAway) || errors.Is(err, store.ErrInDoubt) {
			t.Errorf("got %v", err)
		}
		link.Set(faultproxy.Pass)
		eventually(t, "a commit", func() bool { return putValue(state, "back") == nil })
		wantEqual(t, state.Fence(), 1)
	})

	test("newer tables are refused", func(t *testing.T, url string) {
		lead(t, url, longLease).Resign()
		run(t, url, "UPDATE clickrunner_lease SET version = version + 1")
		state := standBy(t, url, longLease)
		_, err := state.Look(t.Context())
		isTaken, _ := state.Take(t.Context())
		if !errors.Is(err, store.ErrNewer) || isTaken {
			t.Errorf("got %v, and taken is %v", err, isTaken)
		}
	})
}
