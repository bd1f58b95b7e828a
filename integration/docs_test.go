//go:build clients

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/internal/testkit/testnode"
)

func manualPages(t *testing.T) []string {
	return append(must(filepath.Glob("../*.md"))(t), must(filepath.Glob("../docs/*.md"))(t)...)
}

// Each page's examples run in one psql session, as a reader would paste them.
func TestDocsExamplesRun(t *testing.T) {
	t.Parallel()
	home := testnode.Start(t, testnode.Options{})
	nodes := oneReplicaEach(shared(t).shards[0])
	server := startServer(t, serverOptions{
		home: home.DSN(), clusters: clusterDSNs{"staging": nodes, "production": nodes},
	})
	block := regexp.MustCompile("(?s)```sql\n(.*?)```")
	examples := 0
	for _, page := range manualPages(t) {
		var script strings.Builder
		for _, match := range block.FindAllStringSubmatch(string(must(os.ReadFile(page))(t)), -1) {
			// The embedded engine has no GRANT: the access tests give those grants in its users file.
			if !strings.HasPrefix(match[1], "GRANT") {
				script.WriteString(match[1] + ";\n")
				examples++
			}
		}
		psql := server.database("default").client("psql", "-X", "-v", "ON_ERROR_STOP=1")
		psql.Dir, psql.Stdin = t.TempDir(), strings.NewReader(script.String())
		if output, status := runCommand(t, psql); status != 0 || strings.Contains(output, "ERROR:") {
			t.Errorf("%s:\n%s", page, output)
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	link := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	for _, page := range manualPages(t) {
		for _, match := range link.FindAllStringSubmatch(string(must(os.ReadFile(page))(t)), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
				continue
			}
			heading := regexp.MustCompile(`(?im)^#+ ` +
				strings.ReplaceAll(regexp.QuoteMeta(match[2]), "-", `\W+`) + `$`)
			if match[2] != "" && !heading.Match(must(os.ReadFile(target))(t)) {
				t.Errorf("%s: %s has no heading %s", page, target, match[2])
			}
		}
	}
}
