package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-rod/rod"

	"github.com/coppicedb/coppice/server"
)

var planPageTests = map[string]browserTest{
	"small plan": testSmallPlanPage, "large plan": testLargePlanPage, "largest step": testLargestOperatorLink,
	"restricted": testRestrictedPlanPage,
}

// listCoveredCards is a JavaScript expression that scrolls to each card and returns the text of the cards whose centre
// or corners are occluded by another element.
const listCoveredCards = `[...document.querySelectorAll('.card')].filter((card) => {
	card.scrollIntoView({ block: 'nearest', inline: 'nearest' });
	const { left, right, top, bottom } = card.getBoundingClientRect();
	const points = [[(left + right) / 2, (top + bottom) / 2], [left + 9, top + 9], [right - 9, top + 9], [left + 9, bottom - 9], [right - 9, bottom - 9]];
	return points.some(([x, y]) => !card.contains(document.elementFromPoint(x, y)));
}).map((card) => card.textContent)`

// checkCardsAreReachable asserts at each screen width that no card is occluded and that a click displays the operator
// details.
func (p browserTab) checkCardsAreReachable(screenshotName string) {
	p.t.Helper()
	for _, width := range screenWidths {
		p.setWidth(width)
		p.MustReload().MustElement(".card")
		p.saveScreenshotWithWidth(screenshotName, width)
		p.waitForValue(fitsScreen, "true")
		p.waitForValue(listCoveredCards, "")
		p.MustElement(`.operator[data-id="2"] .face`).MustClick()
		p.waitForValue(`(({ top, bottom }) => top >= 0 && bottom <= innerHeight + 1)(document.querySelector('#operator').getBoundingClientRect())`, "true")
		p.waitForValue(`document.querySelector('#operator').previousSibling.textContent.endsWith('#2')`, "true")
		p.saveScreenshotWithWidth(screenshotName+"-details", width)
	}
}

func testSmallPlanPage(t *testing.T, browser *rod.Browser) {
	const query = `SELECT words || '</script><script>alert(1)</script>' FROM "<script>"`
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(browserSchema)
	c.RunQuery(query)
	p := openTab(t, browser, s, formatPageURL(s, "/"))
	p.MustElement("input[type=search]").MustInput("alert(1)</script>")
	p.waitForTexts("#recent .statement", query)
	p.MustElement("#recent a").MustClick()

	p.waitForTexts("#sql", query)
	p.waitForTexts(".worst .badge", "×1.33") // six items, two of which have two notes
	p.waitForTexts(".worst .actual", "8 rows")
	p.waitForValue(`[...document.querySelectorAll('.pruned b')].map(e => e.textContent).sort()`, "d,h")
	p.waitForValue(`[...document.querySelectorAll('.pruned .subject')].map(e => e.textContent).sort()`,
		"document d,header h")
	p.waitForValue(`[...document.querySelectorAll('#pruned dt')].map(e => e.textContent).sort()`, "document d,header h")
	p.waitForValue(`[...document.querySelectorAll('.pruned .reason')].every(e => e.textContent.includes('at most one match'))`, "true")
	p.waitForTexts(".operator .actual",
		strings.Split(c.RunQuery(`SELECT rows_out || ' rows' FROM coppice.last_query_operators ORDER BY id`), "\n")...)
	p.waitForTexts(".operator .estimate",
		strings.Split(c.RunQuery(`SELECT 'est. ' || estimated_rows FROM coppice.last_query_operators ORDER BY id`),
			"\n")...)
	itemScanID := c.RunQuery(`SELECT id FROM coppice.last_query_operators WHERE relation = 'item'`)
	p.waitForValue(`document.querySelector('path.worst').getAttribute('stroke-width') - document.querySelector('path[data-id="`+itemScanID+`"]').getAttribute('stroke-width') > 0`, "true")
	p.waitForValue(`document.querySelectorAll('main img, main script').length`, "0")
	p.saveScreenshot("small-plan")

	p.MustElement(`.operator[data-id="` + itemScanID + `"] .face`).MustClick()
	p.waitForTexts("#operator dd:first-of-type", "6 in, 6 out")
	secondTab := openTab(t, browser, s, p.MustInfo().URL)
	secondTab.waitForTexts(".chosen b", "item i")
	secondTab.checkCardsAreReachable("small-plan")
	c.RunQuery(`SELECT id FROM "<script>"`)
	secondTab.MustNavigate(formatPageURL(s, "/#/queries/"+c.RunQuery(`SELECT max(query_id) FROM coppice.queries`)))
	secondTab.waitForTexts(".callout.warn b", "The data breaks the declaration of n")
	secondTab.waitForTexts("#kept dd", injectedMarkup+" (header) has duplicates")
	secondTab.MustNavigate(formatPageURL(s, "/#/queries/1"))
	secondTab.waitForTexts(".empty p", "This query has left the history, or belongs to another role.\n")
}

func testLargePlanPage(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(`CREATE TABLE link AS SELECT i AS id, (i * 7) % 2000 AS next FROM generate_series(0, 1999) i;
		CREATE TABLE tag AS SELECT i % 20 AS id, i AS v FROM generate_series(0, 199) i`)
	var branches []string
	for branch := range 7 {
		joins, joinCount := "", 4+branch%3
		for i := 1; i <= joinCount; i++ {
			joins += fmt.Sprintf("\n  JOIN link l%d ON l%d.id = l%d.next", i, i, i-1)
		}
		branches = append(branches,
			fmt.Sprintf("SELECT %d AS branch, sum(l%d.next + t.v) FROM link l0%s\n  JOIN tag t ON t.id = l0.id %% 20 WHERE l0.id %% %d = 0",
				branch, joinCount, joins, 9-branch))
	}
	c.RunQuery(`SET coppice.enable_aggregate_pushdown = off`)
	c.RunQuery(strings.Join(branches, "\nUNION ALL\n"))
	c.ExpectResult(`SELECT count(*) >= 100 FROM coppice.last_query_operators`, "t")
	operatorCount := c.RunQuery(`SELECT count(*) FROM coppice.last_query_operators`)
	p := openTab(t, browser, s, formatPageURL(s, "/#/queries/"+c.RunQuery(`SELECT max(query_id) FROM coppice.queries`)))

	const boxes = `[...document.querySelectorAll('.card')].map(e => e.getBoundingClientRect())`
	const inView = `(b => { const v = document.querySelector('.viewport').getBoundingClientRect();
		return b.left >= v.left && b.right <= v.right && b.top >= v.top && b.bottom <= v.bottom })`
	p.waitForValue(boxes+`.length`, operatorCount)
	p.waitForValue(boxes+
		`.some((a, i, all) => all.slice(0, i).some(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom))`, "false")
	p.waitForValue(`document.querySelector('.worst b').getBoundingClientRect().height >= 13`, "true")
	p.waitForValue(inView+`(document.querySelector('.card.worst').getBoundingClientRect())`, "true")
	p.waitForValue(`document.querySelector('.overview').checkVisibility()`, "true")
	p.saveScreenshot("large-plan")

	p.MustElementR(".zoom button", "Fit").MustClick()
	p.waitForValue(boxes+`.every(`+inView+`)`, "true")
	p.MustEval(`() => document.querySelector('.operator[data-id="1"] .fold').click()`)
	p.waitForValue(boxes+`.length`, "1")
	p.MustElement("#blow-up").MustClick()
	p.waitForValue(boxes+`.length`, operatorCount)
	p.checkCardsAreReachable("large-plan")
}

func testLargestOperatorLink(t *testing.T, browser *rod.Browser) {
	s := startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(adviceSchema)
	c.RunQuery(`SELECT DISTINCT id FROM item WHERE header = 1 UNION ALL SELECT max(id) FROM (SELECT id FROM header, generate_series(1, id) OFFSET 0) h`)
	largestID := c.RunQuery(`SELECT max(id) FROM coppice.last_query_operators WHERE rows_out = 6`) // 1 + 2 + 3
	p := openTab(t, browser, s, formatPageURL(s, "/"))
	p.MustElement("#recent .largest a").MustClick()
	const selectedID = `document.querySelector('.chosen')?.dataset.id`
	p.waitForValue(selectedID, largestID)
	p.MustElement(`.operator[data-id="1"] .face`).MustClick()
	p.MustElement(`.operator[data-id="1"] .fold`).MustClick()
	p.waitForValue(selectedID, "1")
	p.MustElement("#largest").MustClick()
	p.waitForValue(selectedID, largestID)
	p.waitForTexts(".chosen .actual", "6 rows")
}

func testRestrictedPlanPage(t *testing.T, browser *rod.Browser) {
	s, _, reader := startRestrictedServer(t)
	reader.RunQuery(`SELECT id FROM directory WHERE salary = 777`)
	p := openTab(t, browser, s, "http://reader:r@"+s.HTTPAddr().String()+"/")
	p.MustElement("#recent a").MustClick()
	p.waitForTexts(".empty h2", "Restricted plan")
	p.waitForTexts(".figure span", "time", "result rows")
	p.waitForTexts(".card")
	p.saveScreenshot("restricted-plan")
}
