//go:build clients

package integration

import (
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/clickrunner/clickrunner/engine/replay/report"
)

// renderedPage returns a page's document as headless Chromium has built it.
func renderedPage(t *testing.T, path string) string {
	t.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync",
		"--user-data-dir=" + t.TempDir(), "--dump-dom", "file://" + path,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	return string(must(exec.CommandContext(t.Context(), "chromium", args...).Output())(t))
}

func TestUpgradeCheckExampleFindsExactlyWhatItPlants(t *testing.T) {
	page := filepath.Join(t.TempDir(), "report.html")
	cmd := newCommand("../examples/upgrade-check/run.sh", page, "--json")
	cmd.Env = append(cmd.Env, "CLICKRUNNER="+program(t))
	r := replayResult(t, startProcess(t, cmd), 1)

	wantEqual(t, "verdicts", r.Verdicts, "map[different:2 error_new:1 order_dependent:1 same:1001 unstable:1]")
	wantEqual(t, "left out", fmt.Sprint(r.Skipped, r.MissingSettings, r.RefusedSettings), "[] [] []")
	queries := func(findings []report.Finding) (all []string) {
		for _, found := range findings {
			all = append(all, found.Examples[0].Query)
		}
		return all
	}
	wantEqual(t, "different", queries(r.Differences),
		"[SELECT country, least(rate, reduced) AS lowest FROM tax_rates WHERE country = 'DK' "+
			"SELECT country, rate, since FROM tax_rates]")
	wantEqual(t, "cause", r.Differences[0].Diagnosis.Summary,
		"restored by least_greatest_legacy_null_behavior = 1 (changed in 24.12)")
	wantEqual(t, "new errors", queries(r.NewErrors),
		"[SELECT id, with_shipping(amount) FROM orders WHERE customer = 7]")
	wantEqual(t, "unstable", queries(r.Unstable), "[SELECT id FROM products ORDER BY rand() LIMIT 10]")
	if slow := r.RealSlowdowns(); len(slow) != 1 || !strings.Contains(slow[0].Query, "daily_revenue") {
		t.Errorf("slowdowns: %+v", slow)
	}

	dom := renderedPage(t, page)
	wantEqual(t, "parts", submatches(`<(?:header|section) id="([^"]+)"`, dom),
		"[verdict causes differences new-errors slowdowns timing "+
			"order-dependent unstable sent-settings withheld-settings]")
	wantEqual(t, "headline", submatches(`<h1>(.*)</h1>`, dom), "[2 different answers and 1 new error in 1,006 queries]")
	wantEqual(t, "marked cells", submatches(`<td class="differs">([^<]*)`, dom), "[NULL 0.25 0.255 0.24 'air' 'road']")
	wantEqual(t, "charts", len(submatches(`(<svg)`, dom)), "3")
	wantEqual(t, "other files", submatches(`(src=|href=|url\(|@import)`, dom), "[]")
}

func TestReplayReportKeepsQueryTextAsText(t *testing.T) {
	p := newReplayPair(t)
	const markup = `</pre></td><img src=x onerror="document.title=1"><script>document.title=2</script>`
	script := "SELECT '" + markup + "' AS `" + markup +
		"`, getServerPort('tcp_port'); SELECT throwIf(getServerPort('tcp_port') = " +
		strings.Split(p.new.Addr, ":")[1] + ", '" + markup + "')"
	page := filepath.Join(t.TempDir(), "report.html")
	runReplay(t, 1, script, "--file", "-", "--to", p.new.DSN(), "--baseline", p.old.DSN(), "--report", page)
	dom := renderedPage(t, page)
	wantEqual(t, "elements", submatches(`<(img|script)`, dom), "[]")
	if !slices.Contains(submatches(`<td>([^<]*)</td>`, dom), "'"+markup+"'") {
		t.Errorf("the value is not in:\n%s", dom)
	}
}

func submatches(pattern, dom string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(dom, -1) {
		all = append(all, html.UnescapeString(match[1]))
	}
	return all
}
