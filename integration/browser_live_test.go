package integration

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

var livePageTests = map[string]browserTest{
	"running query": testLiveRunningQuery, "growing counts": testLiveRowCounts, "planning": testLivePlanningState,
	"failed poll": testLiveFailedPoll, "focus in a plan": testLivePlanKeepsFocus,
}

// startLongQuery starts statement, which must run until it is cancelled. It returns the URL of its plan page and a
// cancel function.
func startLongQuery(t *testing.T, s *harness.Server, c *harness.Conn, statement string) (url string, cancel func()) {
	observer, done := s.Connect(t), make(chan error, 1)
	go func() { done <- c.PgConn().Exec(t.Context(), statement).Close() }() // without the harness's timeout
	const fromRunningQueries = ` FROM coppice.queries WHERE state = 'running'`
	observer.WaitForResult(`SELECT count(*)`+fromRunningQueries, "1")
	var id string
	for id == "" { // a statement is briefly absent from coppice.queries between planning and execution
		id = observer.RunQuery(`SELECT query_id` + fromRunningQueries)
	}
	return formatPageURL(s, "/#/queries/"+id), func() {
		observer.RunQuery(fmt.Sprintf(`SELECT pg_cancel_backend(%d)`, c.PgConn().PID()))
		harness.ExpectSQLState(t, <-done, "57014")
	}
}

// startBlockedQuery calls startLongQuery with a join that blocks on an advisory lock and so uses no CPU time.
func startBlockedQuery(t *testing.T, s *harness.Server) (url string, cancel func()) {
	s.Connect(t).RunQuery(adviceSchema + `; SELECT pg_advisory_lock(1)`)
	return startLongQuery(t, s, s.Connect(t),
		`SELECT pg_advisory_lock(1) FROM item i JOIN note n ON n.header = i.header`)
}

const elapsedText = `document.querySelector('.figure b').textContent`

func testLiveRunningQuery(t *testing.T, browser *rod.Browser) {
	const query = `SELECT pg_advisory_lock(1)`
	s := startHTTPServer(t, server.Config{})
	holder, waiter := s.Connect(t), s.Connect(t)
	holder.RunQuery(`SELECT pg_advisory_lock(1) AS held`)
	p := openTab(t, browser, s, formatPageURL(s, "/#/slowest"))
	p.waitForTexts("#slowest .statement", `SELECT pg_advisory_lock(1) AS held`)
	done := waiter.StartQuery(query)
	p.waitForTexts("#running .statement", query)
	p.MustEval(`() => document.querySelector('#running a').click()`)
	p.waitForTexts(".summary .chip", "running")
	holder.RunQuery(`SELECT pg_advisory_unlock(1)`)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	p.waitForTexts(".summary .chip", "finished")
}

func testLiveRowCounts(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(`CREATE TABLE n AS SELECT i, 0 AS k FROM generate_series(1, 2000) i`)
	// Each table is one morsel, which the joins multiply to 16 trillion rows.
	url, cancel := startLongQuery(t, s, c,
		`SELECT max(a.i # b.i # c.i # d.i) FROM n a JOIN n b USING (k) JOIN n c USING (k) JOIN n d USING (k)`)
	defer cancel()
	pid := strconv.Itoa(int(c.PgConn().PID()))
	p := openTab(t, browser, s, formatPageURL(s, "/"))
	p.waitForTexts("#running .pid", pid)
	p.MustNavigate(url)
	p.waitForValue(`document.querySelector('.context')?.textContent.includes('pid `+pid+` ')`, "true")
	const largestCount = `document.querySelector('#largest b')?.textContent`
	p.waitForValue(`/\d[MB]$/.test(`+largestCount+`)`, "true")
	for range 2 { // the first change could be the end of a build side
		p.waitUntilChanged(largestCount)
	}
	p.waitUntilChanged(`[...document.querySelectorAll('.operator .time')].map(e => e.textContent)`)
	p.saveScreenshot("running-plan")
}

func testLivePlanningState(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	_, cancel := startLongQuery(t, s, s.Connect(t), slowConstant)
	p := openTab(t, browser, s, formatPageURL(s, "/"))
	p.waitForTexts("#running .statement", slowConstant)
	p.MustElement("#running a").MustClick()
	p.waitForTexts(".empty h2", "Planning")
	cancel()
	p.waitForTexts(".summary .chip", "failed")
	p.waitForTexts(".callout b", "Failed with 57014")
}

func testLiveFailedPoll(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	url, cancel := startBlockedQuery(t, s)
	p := openTab(t, browser, s, url)
	p.waitForTexts(".summary .chip", "running")
	blockURLs := func(patterns ...string) {
		if err := (proto.NetworkSetBlockedURLs{Urls: patterns}).Call(p); err != nil {
			t.Fatal(err)
		}
	}
	blockURLs("*/api/*")
	p.waitForTexts(".trouble", "Not up to date: Failed to fetch")
	p.waitForValue(`document.querySelectorAll('.operator').length > 2`, "true")
	cancel()
	blockURLs("*/nothing")
	p.waitForTexts(".summary .chip", "failed")
	p.waitForTexts(".trouble", "")
}

func testLivePlanKeepsFocus(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	url, cancel := startBlockedQuery(t, s)
	defer cancel()
	p := openTab(t, browser, s, url)
	p.MustElement("#largest").MustFocus()
	// The tab stops are the link, the copy button, the graph and its first card.
	for range 4 {
		p.MustEval(`() => { window.focused = document.activeElement }`)
		p.waitUntilChanged(elapsedText)
		p.waitForValue(`document.activeElement === window.focused && window.focused !== document.body`, "true")
		p.Keyboard.MustType(input.Tab)
	}
	p.waitForValue(`document.activeElement.closest('.operator').dataset.id`, "1")
}
