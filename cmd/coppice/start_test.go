package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"
)

// BenchmarkStart measures "serve --ephemeral" from exec to the first query result, and reports the median latency and
// the peak RSS. COPPICE_TEST_BINARY is the path of a prebuilt binary to use.
func BenchmarkStart(b *testing.B) {
	binary := os.Getenv("COPPICE_TEST_BINARY")
	if binary == "" {
		binary = filepath.Join(b.TempDir(), "coppice")
		if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, ".").
			CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
	}
	var durations []time.Duration
	peakKilobytes := 0
	for b.Loop() {
		process := exec.CommandContext(b.Context(), binary, "serve", "--ephemeral", "--listen", "127.0.0.1:0",
			"--http", "127.0.0.1:0")
		process.Env = []string{}
		startTime := time.Now()
		if err := startAndConnect(b, process, "postgres").QueryRow(b.Context(), "SELECT 1").Scan(new(int)); err != nil {
			b.Fatal(err)
		}
		durations = append(durations, time.Since(startTime))
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(process.Process.Pid) + "/status") // Linux only
		if peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); peak != nil {
			n, _ := strconv.Atoi(string(peak[1]))
			peakKilobytes = max(peakKilobytes, n)
		}
		if err := process.Process.Kill(); err != nil {
			b.Fatal(err)
		}
	}
	slices.Sort(durations)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(durations[len(durations)/2].Seconds()*1e3, "ms")
	b.ReportMetric(float64(peakKilobytes)*1024/1e6, "MB")
}
