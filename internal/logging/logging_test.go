package logging

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatsAreHeldBackAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := New(&out, false)
		for range burst + 7 {
			log.Error().Msg("again")
			log.Debug().Msg("detail")
		}
		log.Error().Msg("other")
		time.Sleep(window)
		log.Error().Msg("again")

		for text, want := range map[string]int{
			`"again"`: burst + 1, `"detail"`: burst + 7, `"other"`: 1, `"suppressed":7,`: 1,
		} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%s is in %d lines, want %d", text, got, want)
			}
		}
	})
}

func TestTextIsPlainOffATerminal(t *testing.T) {
	var out strings.Builder
	log := New(&out, true)
	log.Warn().Int("job", 4).Msg("failed")
	if _, got, _ := strings.Cut(out.String(), " "); got != "WRN failed job=4\n" {
		t.Errorf("got %q", out.String())
	}
}
