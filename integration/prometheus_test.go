package integration

import (
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

const monitoringExamples = "../examples/monitoring"

// prometheusAPI is the address of a running Prometheus's API.
type prometheusAPI string

// startPrometheus starts Prometheus with the example configuration, modified to scrape s every second.
func startPrometheus(t *testing.T, s *harness.Server) prometheusAPI {
	program, dir := harness.RequireProgram(t, "prometheus"), t.TempDir()
	example, err := os.ReadFile(filepath.Join(monitoringExamples, "prometheus.yml"))
	if err != nil {
		t.Fatal(err)
	}
	alerts, err := filepath.Abs(filepath.Join(monitoringExamples, "alerts.yml"))
	if err != nil {
		t.Fatal(err)
	}
	config := strings.NewReplacer("coppice:9432", s.HTTPAddr().String(), "15s", "1s", "alerts.yml", alerts).
		Replace(string(example))
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	process := exec.CommandContext(t.Context(), program, "--config.file=prometheus.yml", "--storage.tsdb.path=data",
		"--log.level=error",
		"--web.listen-address="+listener.Addr().String())
	process.Dir, process.Stderr = dir, t.Output()
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = process.Wait() }) // cancellation of t.Context has killed the process
	waitUntil(t, "Prometheus to start", func() bool {
		response, err := http.Get("http://" + listener.Addr().String() + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return prometheusAPI("http://" + listener.Addr().String() + "/api/v1/")
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", description)
		}
	}
}

func fetchJSON(t *testing.T, url string, target any) {
	t.Helper()
	if status, body := fetchURL(t, url); status != http.StatusOK || json.Unmarshal([]byte(body), target) != nil {
		t.Fatalf("%s: %d %s", url, status, body)
	}
}

// hasSeries reports whether the PromQL expression returns any series. It fails the test on an evaluation error.
func (p prometheusAPI) hasSeries(t *testing.T, expression string) bool {
	t.Helper()
	var response struct{ Data struct{ Result []any } }
	fetchJSON(t, string(p)+"query?query="+url.QueryEscape(expression), &response)
	return len(response.Data.Result) > 0
}

// runMonitoredWorkload generates samples for every dashboard panel and alert.
func runMonitoredWorkload(c *harness.Conn) {
	c.RunQuery(`SELECT sum(v) FROM fact JOIN twice USING (k)`)
	c.RunQuery(`SELECT fact.k FROM fact LEFT MANY TO ONE JOIN twice USING (k) LEFT JOIN (SELECT DISTINCT k FROM twice) once USING (k) LIMIT 1`)
	c.ExpectError(`SELECT missing`, "42703")
}

func TestPromtoolReportsNoProblems(t *testing.T) {
	promtool, s := harness.RequireProgram(t, "promtool"), startHTTPServer(t, server.Config{})
	c := s.Connect(t)
	c.RunQuery(rowCountSchema)
	runMonitoredWorkload(c)
	_, exposition := fetchURL(t, formatPageURL(s, "/metrics"))
	check := exec.Command(promtool, "check", "metrics")
	check.Stdin = strings.NewReader(exposition)
	if out, err := check.CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("check metrics: %v\n%s", err, out)
	}
	if out, err := exec.Command(promtool, "check", "config", filepath.Join(monitoringExamples, "prometheus.yml")).
		CombinedOutput(); err != nil {
		t.Errorf("check config: %v\n%s", err, out)
	}
}

func TestPrometheusEvaluatesTheDashboardAndAlerts(t *testing.T) {
	t.Parallel()
	s := startHTTPServer(t, server.Config{DataDir: t.TempDir(), MemoryLimit: 1 << 30})
	prometheus, c := startPrometheus(t, s), s.Connect(t)
	c.RunQuery(rowCountSchema)
	waitForSeries := func(expression string) {
		waitUntil(t, expression, func() bool {
			runMonitoredWorkload(c)
			return prometheus.hasSeries(t, expression)
		})
	}
	waitForSeries(`ALERTS{alertname="CoppiceBrokenDeclaration", alertstate="firing"}`)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	content, err := os.ReadFile(filepath.Join(monitoringExamples, "grafana-dashboard.json"))
	if err != nil || json.Unmarshal(content, &dashboard) != nil {
		t.Fatalf("cannot read the dashboard: %v", err)
	}
	expressionCount := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			waitForSeries(strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
			expressionCount++
		}
	}

	var rules struct {
		Data struct {
			Groups []struct {
				Rules []struct{ Name, Query, Health string }
			}
		}
	}
	fetchJSON(t, string(prometheus)+"rules", &rules)
	alerts := rules.Data.Groups[0].Rules
	threshold := regexp.MustCompile(` (>|==) [0-9.e+]+$`)
	for _, alert := range alerts {
		// An alert on a nonexistent series would evaluate without error and never fire.
		waitForSeries(threshold.ReplaceAllString(alert.Query, ""))
		if alert.Health == "err" {
			t.Errorf("%s cannot be evaluated", alert.Name)
		}
	}
	t.Logf("%d dashboard expressions and %d alerts", expressionCount, len(alerts))
	if expressionCount == 0 || len(alerts) == 0 {
		t.Error("nothing was evaluated")
	}
}
