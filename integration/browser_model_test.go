package integration

import (
	"testing"

	"github.com/go-rod/rod"

	"github.com/coppicedb/coppice/server"
)

var modelPageTests = map[string]browserTest{
	"model": testModelPage, "broken dependency": testModelViolatedDependency,
	"unchecked": testModelUncheckedDeclarations,
}

func testModelPage(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	s.Connect(t).RunQuery(browserSchema)
	p := openTab(t, browser, s, formatPageURL(s, "/"))
	p.MustElementR("nav a", "Models").MustClick()
	p.waitForTexts(".names a", "<script>", "document")
	p.MustElement(".names a").MustClick()

	p.waitForTexts("h1", "<script>")
	p.waitForTexts(".source b", "<script>", "item", injectedMarkup, "document", "header", "header")
	p.waitForTexts(".source .chip", "broken", "prunable", "prunable", "on demand")
	p.waitForTexts(".source .joined", "left join", "left join", "left join", "association")
	p.waitForTexts(".cardinality", "n : 0..1", "n : 0..1")
	p.waitForTexts(".callout b", "Broken declaration: n", "Not NULL-preserving: d.filled")
	p.waitForTexts(".callout.bad p:not(.fix)",
		"It is declared MANY TO ONE, but 2 rows of item have more than one match in "+injectedMarkup+".",
		"For example (i.header)=(1)")
	p.waitForValue(`document.querySelectorAll('main img, main script').length`, "0")
	p.saveScreenshot("model")

	p.MustElement("a.source").MustClick()
	p.waitForTexts(".source b", "document", "header")
	p.waitForTexts(".callout b", "Nothing to change")
}

const nestedViewSchema = adviceSchema + `;
	CREATE VIEW bottom AS SELECT i.id FROM item i REFERENTIAL JOIN header h ON h.id = i.header;
	CREATE VIEW middle AS SELECT id FROM bottom;
	CREATE VIEW upper AS SELECT id FROM middle`

func testModelViolatedDependency(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(nestedViewSchema)
	p := openTab(t, browser, s, formatPageURL(s, "/#/models/postgres/public/upper"))
	p.waitForTexts(".callout b", "Broken declaration: bottom")
	p.waitForTexts(".source .chip", "broken inside")
	p.waitForTexts(".callout a", "bottom")
	for _, width := range screenWidths {
		p.setWidth(width)
		p.waitForValue(fitsScreen, "true")
		p.saveScreenshotWithWidth("broken-dependency", width)
	}

	const checkTime = `document.querySelector('#checked')?.dateTime`
	firstCheck := p.MustEval(`() => ` + checkTime).Str()
	c.RunQuery(`DELETE FROM item WHERE id > 3`)
	p.MustElement("input[type=search]").MustInput("upp")
	p.MustElement(".names .current").MustClick()
	p.waitForTexts(".callout b", "Nothing to change")
	p.waitForValue(`new Date(`+checkTime+`) > new Date('`+firstCheck+`')`, "true")
	p.waitForValue(`document.querySelector('input').value + ' ' + document.activeElement.textContent`, "upp upper")

	c.RunQuery(`INSERT INTO item VALUES (4, 9)`)
	p.MustElementR("a", "Check again").MustClick()
	p.waitForTexts(".callout b", "Broken declaration: bottom")
}

func testModelUncheckedDeclarations(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{Password: "boss"})
	s.Connect(t).RunQuery(nestedViewSchema + `;
		CREATE VIEW invoking WITH (security_invoker) AS SELECT i.id FROM item i REFERENTIAL JOIN header h ON h.id = i.header;
		CREATE VIEW sampled AS SELECT h.id FROM (SELECT (random() * 9)::int AS id) r REFERENTIAL JOIN header h ON h.id = r.id;
		CREATE ROLE bi LOGIN PASSWORD 'b'; GRANT SELECT ON bottom, upper, invoking, sampled TO bi`)
	modelsURL := "http://bi:b@" + s.HTTPAddr().String() + "/#/models/postgres/public/"
	p := openTab(t, browser, s, modelsURL+"upper")
	p.waitForTexts(".callout b", "Not checked: bottom")
	for _, view := range []string{"bottom", "invoking", "sampled"} {
		p.MustElementR(".names a", "^"+view+"$").MustClick()
		p.waitForTexts("h1", view)
		p.waitForValue(`document.querySelector('[data-kind=unchecked] b')?.textContent`, "Not checked: h")
		p.waitForTexts(".callout.good, .callout.bad")
	}
}
