//go:build clients

package integration

import (
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testpg"
)

func TestSessionScriptIsWhatPostgreSQLAnswers(t *testing.T) {
	t.Parallel()
	url, _, _ := strings.Cut(testpg.Start(t).URL(), "?")
	playSessionScript(t, url)
}
