package schedule

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/clickrunner/clickrunner/internal/pg/sqlstate"
	"github.com/clickrunner/clickrunner/internal/runnerdef"
)

func mustClock(t *testing.T, timing runnerdef.Timing) clock {
	t.Helper()
	ticks, err := newClock(timing)
	if err != nil {
		t.Fatal(err)
	}
	return ticks
}

func TestTicks(t *testing.T) {
	paris := func(expression string) runnerdef.Timing {
		return runnerdef.Timing{Cron: expression, Zone: "Europe/Paris"}
	}
	every := func(count int64, unit string) runnerdef.Timing { return runnerdef.Timing{Every: count, Unit: unit} }
	// Times are in UTC. Paris goes from 02:00 to 03:00 on 2027-03-28, and from 03:00 to 02:00 on 2027-10-31.
	for name, c := range map[string]struct {
		timing runnerdef.Timing
		times  string
	}{
		"hours":    {every(1, "HOUR"), "2027-01-02 13:27, 2027-01-02 14:00, 2027-01-02 15:00"},
		"weeks":    {every(1, "WEEK"), "2027-01-02 13:27, 2027-01-04 00:00, 2027-01-11 00:00"},
		"quarters": {every(3, "MONTH"), "2027-11-30 00:00, 2028-01-01 00:00, 2028-04-01 00:00"},
		"left out": {
			paris("30 2 * * *"), "2027-03-27 00:00, 2027-03-27 01:30, 2027-03-28 01:00, 2027-03-29 00:30",
		},
		"left out twice":  {paris("0,30 2 * * *"), "2027-03-28 00:00, 2027-03-28 01:00, 2027-03-29 00:00"},
		"at the change":   {paris("0 2,3 * * *"), "2027-03-28 00:00, 2027-03-28 01:00, 2027-03-29 00:00"},
		"repeated":        {paris("30 2 * * *"), "2027-10-30 12:00, 2027-10-31 00:30, 2027-11-01 01:30"},
		"from the repeat": {paris("30 2 * * *"), "2027-10-31 01:10, 2027-11-01 01:30"},
		"hourly, spring":  {paris("30 * * * *"), "2027-03-28 00:00, 2027-03-28 00:30, 2027-03-28 01:30"},
		"hourly, autumn": {
			paris("0 * * * *"), "2027-10-30 23:30, 2027-10-31 00:00, 2027-10-31 01:00, 2027-10-31 02:00",
		},
		"either day": {paris("0 1 13 * FRI"), "2027-01-07 12:00, 2027-01-08 00:00, 2027-01-13 00:00"},
		"leap day":   {paris("0 1 29 2 *"), "2027-01-02 00:00, 2028-02-29 00:00, 2032-02-29 00:00"},
		"descriptor": {paris("@daily"), "2027-07-01 12:00, 2027-07-01 22:00"},
	} {
		const layout = "2006-01-02 15:04"
		ticks, times := mustClock(t, c.timing), strings.Split(c.times, ", ")
		at, _ := time.Parse(layout, times[0])
		for _, want := range times[1:] {
			if at = ticks(at); at.UTC().Format(layout) != want {
				t.Errorf("%s: got %v, want %s", name, at.UTC(), want)
			}
		}
	}
}

func TestADailyTimeFiresOnceEachDayInAnyZone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca", "America/New_York"} {
		zone, _ := time.LoadLocation(name)
		for _, expression := range []string{"0 0 * * *", "45 1 * * *", "15 2 * * *", "30 23 * * *"} {
			ticks := mustClock(t, runnerdef.Timing{Cron: expression, Zone: name})
			at := ticks(time.Date(2027, 1, 1, 0, 0, 0, 0, zone).Add(-time.Second))
			for days := 1; days < 800; days++ {
				next := ticks(at)
				want := time.Date(2027, 1, 1+days, 12, 0, 0, 0, zone).Format(time.DateOnly)
				between := at.Add(time.Duration(random.Int64N(int64(next.Sub(at)))))
				if next.In(zone).Format(time.DateOnly) != want || !ticks(between).Equal(next) {
					t.Fatalf("%s in %s: after %v comes %v, and after %v %v", expression, name, at, next, between,
						ticks(between))
				}
				at = next
			}
		}
	}
}

func TestBadTimingsAreRefused(t *testing.T) {
	for _, timing := range []runnerdef.Timing{
		{Unit: "HOUR"}, {Every: 1, Unit: "FORTNIGHT"}, {Every: 1 << 62, Unit: "DAY"},
		{Cron: "0 3 * *", Zone: "UTC"}, {Cron: "61 * * * *", Zone: "UTC"}, {Cron: "0 0 30 2 *", Zone: "UTC"},
		{Cron: "@every 1h", Zone: "UTC"}, {Cron: "TZ=UTC 0 3 * * *", Zone: "UTC"}, {Zone: "UTC"},
		{Cron: "0 3 * * *", Zone: "Mars/Olympus"}, {Cron: "0 3 * * *", Zone: "Local"},
	} {
		if _, err := newClock(timing); err == nil || sqlstate.Of(err).Code != sqlstate.InvalidParameterValue {
			t.Errorf("%+v: got %v", timing, err)
		}
	}
}
