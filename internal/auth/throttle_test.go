package auth

import (
	"net/netip"
	"strconv"
	"testing"
	"time"
)

func TestThrottle(t *testing.T) {
	t.Parallel()
	host, now := netip.MustParseAddr("2001:db8::1"), time.Now()
	victim, colleague := newAttempt(host, "victim"), newAttempt(host, "colleague")

	t.Run("a burst of guesses gets few answers", func(t *testing.T) {
		throttle := NewThrottle()
		answered := 0
		for range 1000 {
			if throttle.schedule(victim, true, now) <= maxWait {
				answered++
			}
		}
		if answered != 10 {
			t.Errorf("%d guesses were answered", answered)
		}
		if delay := throttle.schedule(newAttempt(host.Next(), "victim"), false, now); delay <= maxWait {
			t.Errorf("the right password, from the same network, waits only %v", delay)
		}
		for _, other := range []attempt{colleague, newAttempt(netip.MustParseAddr("192.0.2.1"), "victim")} {
			if delay := throttle.schedule(other, false, now); delay != 0 {
				t.Errorf("someone else waits %v", delay)
			}
		}
		if delay := throttle.schedule(victim, false, now.Add(failureMemory+time.Second)); delay != 0 {
			t.Errorf("old failures still cost %v", delay)
		}
	})
	t.Run("so does a burst of names", func(t *testing.T) {
		throttle := NewThrottle()
		throttle.succeeded(colleague)
		answered := 0
		for i := range 1000 {
			if throttle.schedule(newAttempt(host, strconv.Itoa(i)), true, now) <= maxWait {
				answered++
			}
		}
		if delay := throttle.schedule(colleague, false, now); answered != 27 || delay != 0 {
			t.Errorf("%d names were answered, and a regular user waits %v", answered, delay)
		}
	})
}
