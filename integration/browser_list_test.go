package integration

import (
	"testing"

	"github.com/go-rod/rod"

	"github.com/coppicedb/coppice/server"
)

var queryListTests = map[string]browserTest{
	"password": testListWithPassword, "failed commit": testListFailedCommit, "focus": testListKeepsFocus,
	"search": testListSearchAndBack,
}

func testListWithPassword(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{Password: "boss"})
	s.Connect(t).RunQuery(`CREATE ROLE ann LOGIN PASSWORD 'a'; SELECT 'of admin'`)
	s.Connect(t, "user=ann", "password=a").RunQuery(`SELECT 'of ann'`)
	openTab(t, browser, s, "http://ann:a@"+s.HTTPAddr().String()+"/").waitForTexts(".statement", `SELECT 'of ann'`)
}

func testListFailedCommit(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(deferredSchema)
	c.ExpectError(`INSERT INTO child VALUES (2)`, "23503")
	p := openTab(t, browser, s, formatPageURL(s, "/"))
	p.waitForTexts("#recent .chip", "23503")
	p.MustElement("#recent a").MustClick()
	p.waitForTexts(".summary .chip", "failed")
	p.waitForTexts(".callout b", "Failed with 23503")
}

func testListKeepsFocus(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	c, holder := s.Connect(t), s.Connect(t)
	holder.RunQuery(`SELECT pg_advisory_lock(1) AS held`)
	const query, focusedText = `SELECT pg_advisory_lock(1)`, `document.activeElement.textContent`
	done := c.StartQuery(query)
	p := openTab(t, browser, s, formatPageURL(s, "/"))
	p.MustElement("#running a").MustFocus()
	p.waitUntilChanged(`document.querySelector('#running td.number').textContent`)
	p.waitForValue(focusedText, query)

	holder.RunQuery(`SELECT pg_advisory_unlock(1)`)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	p.waitForValue(`document.activeElement.closest('table')?.id`, "recent")
	for range 150 { // exceeds the list's page size
		c.RunQuery(`SELECT 'newer'`)
	}
	p.waitForValue(`document.querySelectorAll('#recent tbody tr').length`, "101")
	p.waitForValue(focusedText, query)
	for _, width := range screenWidths {
		p.setWidth(width)
		p.waitForValue(fitsScreen, "true")
		p.saveScreenshotWithWidth("list", width)
	}
}

func testListSearchAndBack(t *testing.T, browser *rod.Browser) {
	const query, search = `SELECT 'a/b 100%'`, "a/b 100%"
	s := startHTTPServer(t, server.Config{})
	s.Connect(t).RunQuery(query + `; SELECT 'other'`)
	p := openTab(t, browser, s, formatPageURL(s, "/"))
	p.MustElement("input[type=search]").MustInput(search)
	p.waitForTexts("#recent .statement", query)
	p.MustElement("#recent a").MustClick()
	p.waitForTexts("#sql", query)
	p.MustNavigateBack()
	p.waitForTexts("#recent .statement", query)
	p.waitForValue(`document.querySelector('input').value`, search)
	p.waitForValue(`document.activeElement.textContent`, query)

	p.MustElementR(".tabs a", "Slowest").MustClick()
	p.waitForTexts("#slowest .statement", query)
}
