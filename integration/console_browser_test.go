//go:build clients

package integration

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/clickrunner/clickrunner/internal/testkit/faultproxy"
)

// browser is a tab of headless Chromium.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string
}

func newBrowser(t *testing.T, address string) *browser {
	// chromedp turns the sandbox off for root, who cannot use it.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(must(exec.LookPath("chromium"))(t)), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.StartTimeout(patience))
	ctx, endBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(endBrowser)
	ctx, endTab := chromedp.NewContext(ctx)
	t.Cleanup(endTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return &browser{t: t, ctx: ctx, base: "http://" + address}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v, on:\n%s", err, b.text("body"))
	}
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

// leadOn takes steps that load another page, and waits for that.
func (b *browser) leadOn(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if _, err := chromedp.RunResponse(ctx, steps...); err != nil {
		b.t.Fatalf("%v, on:\n%s", err, b.text("body"))
	}
}

// press activates a link or a button by keyboard, which a live update cannot move it away from.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.awaitTrue(
		fmt.Sprintf("(e => { e.focus(); return document.activeElement === e })(document.querySelector(%q))", selector))
	b.leadOn(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) logIn(db database) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("[name=user]"), db.user),
		chromedp.SendKeys(chromedp.CSS("[name=password]"), db.password))
	b.leadOn(chromedp.KeyEvent(kb.Enter))
}

// value returns "" for an expression that fails, as it does between two pages.
func (b *browser) value(expression string) string {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
	return value
}

func (b *browser) text(selector string) string {
	return b.value(fmt.Sprintf(`document.querySelector(%q).innerText.replace(/\s+/g, " ")`, selector))
}

// await waits, without loading the page again, until an element's text has some parts.
func (b *browser) await(selector string, parts ...string) {
	b.t.Helper()
	if !poll(func() bool { return hasAll(b.text(selector), parts) }) {
		b.t.Fatalf("%s never had %q:\n%s", selector, parts, b.text("body"))
	}
}

func (b *browser) awaitTrue(expression string) {
	b.t.Helper()
	if !poll(func() bool { return b.value(expression) == "true" }) {
		b.t.Fatalf("%s never held, on:\n%s", expression, b.text("body"))
	}
}

func (b *browser) awaitCount(selector string, want int) {
	b.t.Helper()
	b.awaitTrue(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, want))
}

func TestBrowserTakesAFailingBackfillToACleanFinish(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	conn, b := db.connect(t), newBrowser(t, db.server.httpAddr)
	mustExec(t, conn,
		`CREATE TABLE source ENGINE = Memory
			AS SELECT number AS day, if(day = 9, -1, 1) AS amount FROM numbers(30);
		CREATE TABLE totals (day UInt64, amount Int64) ENGINE = Memory;
		CREATE TABLE backfill (name String, query String, database String) ENGINE = QueryRunner;
		SYSTEM STOP QUERY RUNNER backfill`)
	b.open("/?q=" + db.name)
	b.logIn(db)
	b.await("#list", db.name+".backfill", "admin stopped it")

	// Days 20 to 22 read a table that is missing, and day 9 fails part-way.
	mustExec(t, conn, `INSERT INTO backfill SELECT concat('day ', toString(number)), format(
		'INSERT INTO totals SELECT day, amount + throwIf(amount < 0, ''negative amount'') FROM {} WHERE day = {}',
		if(number BETWEEN 20 AND 22, 'late', 'source'), toString(number)), '`+db.name+`'
		FROM numbers(30)`)
	b.await("#list", "0 of 30 ended")
	b.press(".runners a")
	b.awaitCount(".cells .is-pending", 30)
	b.press("#resize")
	b.do(chromedp.SetValue(chromedp.CSS("[name=threads]"), "2"))
	b.press("#question button")
	b.await("#outcome", "MODIFY SETTING threads = 2")
	b.press("#start button")
	b.await("#outcome", "SYSTEM START QUERY RUNNER "+db.name+".backfill")

	// What is being typed outlasts the updates.
	b.awaitCount("#search", 1)
	b.do(chromedp.KeyEvent("/"))
	b.awaitTrue(`(e => { e.select(); return e.id === "search" })(document.activeElement)`)
	b.do(chromedp.KeyEvent("negative"))
	b.await("#summary", "Needs attention", "4 jobs ended with work undone")
	b.await("#failures", "UNKNOWN_TABLE", "negative amount", "1 may have taken effect")
	b.awaitCount(".cells .is-failed", 3)
	b.awaitCount("#charts svg", 2)
	b.leadOn(chromedp.KeyEvent(kb.Enter))
	wantContains(t, b.value("location.search"), "q=negative")

	mustExec(t, conn, `TRUNCATE TABLE source; INSERT INTO source SELECT number, 1 FROM numbers(30);
		CREATE TABLE late ENGINE = Memory AS SELECT * FROM source`)
	b.press("#retry")
	b.await("#question", "3 jobs would be queued again, and 1 held back", "It may have taken effect")
	wantText(t, conn, db.ofRunner("submitted", "backfill"), "30")
	b.press("#question button")
	b.await("#outcome", "Jobs queued again: 3")
	b.awaitCount(".cells .is-retried", 3)

	// The arrow keys lead from the grid's first cell to day 9.
	b.awaitTrue(`(e => { e.focus(); return e.tabIndex === 0 })(document.querySelector(".cells a"))`)
	for range 9 {
		b.do(chromedp.KeyEvent(kb.ArrowRight))
	}
	b.await("#cell", "in doubt")
	b.leadOn(chromedp.KeyEvent(kb.Enter))
	b.await("main", "day 9", "WHERE day = 9", "effect: possible", "negative amount")
	b.press(`#unresolved a[href*="as=failed"]`)
	b.await("#question", "AS FAILED")
	b.press("#question button")
	b.await("#unresolved", "safe to retry")
	b.press("#retry")
	b.press("#question button")
	b.await("#summary", "Recovered")

	b.press("#runner")
	b.await("#summary", "Done", "Unresolved 0")
	b.awaitCount(".cells .is-retried", 4)
	b.awaitCount(".cells .is-ok", 26)
	b.awaitCount("#failures", 0)
	mustExec(t, conn, "SYSTEM WAIT QUERY RUNNER backfill STRICT ALL")
	wantText(t, conn, "SELECT count(), uniqExact(day), sum(amount) FROM totals", "30|30|30")
	b.press(`#tabs a[href*="graph"]`)
	b.await("#drawing", "Jobs of "+db.name+".backfill")

	wantEachPageToFitAPhone(b, "/", db.runnerPath("backfill"), db.runnerPath("backfill")+"?tab=timeline",
		db.runnerPath("backfill")+"/retry", "/jobs/"+db.jobNamed(t, conn, "day 9"))
}

func wantEachPageToFitAPhone(b *browser, paths ...string) {
	const width = 360
	light := b.value("getComputedStyle(document.body).backgroundColor")
	b.do(chromedp.EmulateViewport(width, 700))
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	}))(b.t)
	for _, path := range paths {
		b.open(path)
		if got := must(strconv.Atoi(b.value("document.documentElement.scrollWidth")))(b.t); got > width {
			b.t.Errorf("%s is %d pixels wide", path, got)
		}
		if b.value("getComputedStyle(document.body).backgroundColor") == light {
			b.t.Errorf("%s has no dark colours", path)
		}
	}
}

func TestBrowserOfAUserWhoMaySeeNothing(t *testing.T) {
	t.Parallel()
	db, home := startWithUsers(t, userWith("nobody"))
	conn, nobody := db.connect(t), db.as("nobody", "pw")
	mustExec(t, conn, `CREATE TABLE payroll (name String, query String) ENGINE = QueryRunner;
		INSERT INTO payroll VALUES ('<img src=x onerror=document.title=1>', 'SELECT 1');
		SYSTEM WAIT QUERY RUNNER payroll`)
	link := faultproxy.Start(t, db.server.httpAddr)
	b := newBrowser(t, link.Addr)
	b.open(db.runnerPath("payroll"))
	b.logIn(nobody)
	b.await("main", "does not exist")
	b.open("/jobs/" + db.jobNamed(t, conn, "<img src=x onerror=document.title=1>"))
	b.await("main", "there is no job")
	b.open("/")
	b.await("main", "No runners yet", "CREATE TABLE first_runner")
	wantMissing(t, b.text("main"), "payroll", "prod")

	// The open page follows a grant, a lost connection and its user's removal by itself.
	home.RestartWithUsers(t, userWith("nobody", "SHOW TABLES ON shop.payroll"))
	b.await("main", db.name+".payroll")
	link.Set(faultproxy.Reset)
	b.await("header", "Offline", "The connection to clickrunner is lost")
	link.Set(faultproxy.Pass)
	b.await("#pulse", "Live")
	b.open(db.runnerPath("payroll") + "?tab=graph")
	b.await("#drawing", "<img src=x")
	b.awaitCount("main img", 0)
	home.RestartWithUsers(t)
	b.await("main", "Log in")

	// Forms need no script.
	must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled,
		emulation.SetScriptExecutionDisabledParams{Value: true}))(t)
	b.do(chromedp.Reload())
	b.logIn(db)
	b.press("#stop button")
	b.await("main", "admin stopped it")
	b.awaitTrue(`document.getElementById("pulse").hidden`)
}
