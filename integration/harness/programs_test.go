package harness

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// writeFakeProgram returns a directory with a pg_dump that prints versionText.
func writeFakeProgram(t *testing.T, versionText string) string {
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "pg_dump"), []byte("#!/bin/sh\necho '"+versionText+"'\n"),
		0o700); err != nil {
		t.Fatal(err)
	}
	return directory
}

func TestFindProgramChecksVersions(t *testing.T) {
	older := writeFakeProgram(t, "pg_dump (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)")
	newer := writeFakeProgram(t, "pg_dump (PostgreSQL) 17beta1")
	broken := writeFakeProgram(t, "no version is installed")
	suitable := writeFakeProgram(t, "pg_dump (PostgreSQL) 16.4")
	t.Setenv("PATH", older+":"+newer+":"+broken)
	t.Setenv("COPPICE_TEST_PATH", "")
	_, err := FindProgram(t, "pg_dump")
	for _, expected := range []string{
		"no pg_dump of version 16", "has version 15.18", "has version 17", "reports no version",
	} {
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
	t.Setenv("COPPICE_TEST_PATH", suitable)
	if path, err := FindProgram(t, "pg_dump"); path != filepath.Join(suitable, "pg_dump") {
		t.Errorf("got %q, %v", path, err)
	}
}

// outcomeRecorder records whether a test was skipped or failed.
type outcomeRecorder struct {
	testing.TB
	outcome string
}

func (r *outcomeRecorder) Skip(...any) {
	r.outcome = "skipped"
	runtime.Goexit()
}

func (r *outcomeRecorder) Fatalf(string, ...any) {
	r.outcome = "failed"
	runtime.Goexit()
}

func TestOnlyListedDependenciesMaySkip(t *testing.T) {
	t.Setenv("COPPICE_TEST_MAY_SKIP", "superset java")
	for dependency, expected := range map[string]string{"java": "skipped", "pg_dump": "failed"} {
		recorder := &outcomeRecorder{TB: t}
		var test sync.WaitGroup
		test.Go(func() { SkipForMissingDependency(recorder, dependency, "not installed") })
		test.Wait()
		if recorder.outcome != expected {
			t.Errorf("%s: the test %s, expected: %s", dependency, recorder.outcome, expected)
		}
	}
}
