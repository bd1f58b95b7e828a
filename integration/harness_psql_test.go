//go:build clients

package integration

import (
	"strings"
	"testing"
)

// psql runs a script, with flags such as "-At", and returns all that psql
// printed. Any error in the script fails the test.
func (d database) psql(t testing.TB, script string, flags ...string) string {
	t.Helper()
	cmd := d.client("psql", append([]string{"-X", "-v", "ON_ERROR_STOP=1"}, flags...)...)
	cmd.Stdin = strings.NewReader(script)
	output, status := runCommand(t, cmd)
	if status != 0 {
		t.Fatalf("psql exited with status %d:\n%s", status, output)
	}
	return output
}
