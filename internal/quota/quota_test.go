package quota

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
)

const mebibyte = 1 << 20

// fill takes all that a user's large work can have.
func fill(pool *Pool, user string) (taken int64) {
	for pool.Take(user, mebibyte, pool.Limit()) {
		taken += mebibyte
	}
	return taken
}

func TestNoUserTakesAll(t *testing.T) {
	pool := NewPool(1024 * mebibyte)
	if ann, bob := fill(pool, "ann"), fill(pool, "bob"); ann != 768*mebibyte || bob != 192*mebibyte {
		t.Errorf("the users have taken %d and %d MiB", ann/mebibyte, bob/mebibyte)
	}
	if !pool.Take("ann", mebibyte, mebibyte) {
		t.Error("a user's small work is refused beside their large work")
	}
	if pool.TakeSpare("eve", 1) {
		t.Error("a pool that is nearly full has memory to spare")
	}
	pool.Force("ann", pool.Limit())
	small := pool.Claim("ann")
	if err := small.Take(t.Context(), step); err != nil {
		t.Errorf("the smallest work is refused: %v", err)
	}
}

func TestAClaimWaitsAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(100 * mebibyte)
		first, second := pool.Claim("ann"), pool.Claim("ann")
		take := func(ctx context.Context, c *Claim, size int64) (time.Duration, error) {
			began := time.Now()
			err := c.Take(ctx, size*mebibyte)
			return time.Since(began), err
		}
		if waited, err := take(t.Context(), &first, 80); waited != 0 || sqlstate.Of(err).Code != sqlstate.OutOfMemory {
			t.Errorf("what can never fit got %v after %v", err, waited)
		}
		if _, err := take(t.Context(), &first, 70); err != nil {
			t.Fatal(err)
		}
		if waited, err := take(t.Context(), &second, 70); waited != patience || !errors.Is(err, errTaken) {
			t.Errorf("got %v after %v", err, waited)
		}
		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := take(hurried, &second, 70); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a cancelled claim got %v", err)
		}
		time.AfterFunc(patience/2, first.Release)
		if waited, err := take(t.Context(), &second, 70); waited != patience/2 || err != nil {
			t.Errorf("got %v after %v", err, waited)
		}
	})
}

func TestOfTwoThatNeedEachOthersMemoryOneGetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, outcomes := NewPool(100*mebibyte), make(chan error)
		for _, start := range []int64{30, 40} {
			claim := pool.Claim("ann")
			if err := claim.Take(t.Context(), start*mebibyte); err != nil {
				t.Fatal(err)
			}
			go func() {
				time.Sleep(time.Millisecond)
				err := claim.Reach(t.Context(), 70*mebibyte)
				claim.Release()
				outcomes <- err
			}()
		}
		if first, second := <-outcomes, <-outcomes; (first == nil) == (second == nil) {
			t.Errorf("got %v and %v", first, second)
		}
	})
}

func TestClaimsGiveEverythingBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool := NewPool(1 << 40)
		claims := []*Claim{new(pool.Claim("ann")), new(pool.Claim("bob"))}
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			c := claims[rapid.IntRange(0, len(claims)-1).Draw(t, "claim")]
			size := rapid.Int64Range(0, 4*step).Draw(t, "size")
			switch rapid.IntRange(0, 3).Draw(t, "action") {
			case 0:
				_ = c.Take(context.Background(), size) // the pool is far larger
			case 1:
				c.Give(min(size, c.Held()))
			case 2:
				c.ReachSpare(size)
			case 3:
				claims = append(claims, new(c.Split(min(size, c.Held()))))
			}
		}
		var held int64
		for _, c := range claims {
			held += c.Held()
		}
		if used := pool.Used(); used > held || used < held-step*int64(len(claims)) {
			t.Fatalf("the claims hold %d, and the pool has given %d", held, used)
		}
		for _, c := range claims {
			c.Release()
		}
		if pool.Used() != 0 || len(pool.byUser) != 0 {
			t.Fatalf("%d bytes are left, of %v", pool.Used(), pool.byUser)
		}
	})
}
