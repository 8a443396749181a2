package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/coppicedb/coppice/integration/harness"
)

// browserTab is a page in headless Chromium.
type browserTab struct {
	*rod.Page
	t *testing.T
}

func startBrowser(t *testing.T) *rod.Browser {
	chromium := launcher.New().Bin(harness.RequireProgram(t, "chromium")).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").
		Set("no-first-run").Set("disable-background-networking").Set("disable-sync").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	address, err := chromium.Launch()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(chromium.Cleanup)
	t.Cleanup(chromium.Kill)
	browser := rod.New().ControlURL(address)
	if err := browser.Connect(); err != nil {
		t.Fatal(err)
	}
	return browser
}

// openTab opens url. It fails the test if a script throws or opens a dialog, or if the page sends a request to a server
// other than s.
func openTab(t *testing.T, browser *rod.Browser, s *harness.Server, url string) browserTab {
	page := browser.WithPanic(func(cause any) { t.Fatal(cause) }).MustPage().MustSetViewport(1440, 900, 1, false)
	watchedPage, stop := page.WithCancel()
	var watcher sync.WaitGroup
	watcher.Go(watchedPage.EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			t.Errorf("a script threw %s", e.ExceptionDetails.Exception.Description)
		},
		func(e *proto.PageJavascriptDialogOpening) { t.Errorf("unexpected dialog with message %q", e.Message) },
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.Contains(e.Request.URL, s.HTTPAddr().String()+"/") {
				t.Errorf("unexpected request for %s", e.Request.URL)
			}
		}))
	t.Cleanup(func() {
		stop()
		watcher.Wait()
		_ = page.Close() // the browser may have exited
	})
	return browserTab{page.Timeout(2 * time.Minute).MustNavigate(url), t}
}

// waitForTexts polls until the text contents of the elements that match selector equal expected.
func (p browserTab) waitForTexts(selector string, expected ...string) {
	p.t.Helper()
	p.waitForValue(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join('|')`, selector),
		strings.Join(expected, "|"))
}

func (p browserTab) waitForValue(expression, expected string) {
	p.t.Helper()
	var got string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if got = p.MustEval(`() => String(` + expression + `)`).Str(); got == expected {
			return
		}
	}
	p.t.Fatalf("%s:\ngot      %q\nexpected %q", expression, got, expected)
}

// waitUntilChanged polls until the JavaScript expression differs from its current value.
func (p browserTab) waitUntilChanged(expression string) {
	p.t.Helper()
	p.MustEval(`() => { window.previousValue = String(` + expression + `) }`)
	p.waitForValue(`String(`+expression+`) !== window.previousValue`, "true")
}

// screenWidths are the viewport widths of a phone and a laptop, in CSS pixels.
var screenWidths = []int{390, 1280}

// fitsScreen is a JavaScript expression that is true if the page has no horizontal overflow.
const fitsScreen = `[document.documentElement, document.querySelector('main')].every(e => e.scrollWidth <= e.clientWidth)`

func (p browserTab) setWidth(width int) { p.MustSetViewport(width, 800, 1, false) }

func (p browserTab) saveScreenshotWithWidth(name string, width int) {
	p.saveScreenshot(fmt.Sprintf("%s-%d", name, width))
}

// saveScreenshot writes name.png to the directory COPPICE_SCREENSHOTS, if that variable is set.
func (p browserTab) saveScreenshot(name string) {
	if dir := os.Getenv("COPPICE_SCREENSHOTS"); dir != "" {
		p.MustScreenshot(filepath.Join(dir, name+".png"))
	}
}

const injectedMarkup = `<img src=x onerror=alert(1)>`

// browserTest is one scenario, which starts a separate server and opens separate tabs.
type browserTest func(*testing.T, *rod.Browser)

func TestWebUIInBrowser(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	for _, tests := range []map[string]browserTest{queryListTests, planPageTests, livePageTests, modelPageTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(t, browser) })
		}
	}
}

const browserSchema = adviceSchema + `;
	ALTER TABLE note RENAME TO "` + injectedMarkup + `";
	CREATE VIEW "<script>" AS
	SELECT i.id, n.words, d.filled, h.state FROM item i
	LEFT MANY TO ONE JOIN "` + injectedMarkup + `" n ON n.header = i.header
	LEFT JOIN document d ON d.id = i.header
	LEFT JOIN header h ON h.id = i.header
	WITH ASSOCIATIONS (MANY TO ONE JOIN header AS "</script>" ON "</script>".id = i.header)`
