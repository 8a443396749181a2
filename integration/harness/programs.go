package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// probeTimeout bounds the subprocess that queries a program's version.
const probeTimeout = time.Minute

// programRequirement specifies the supported versions of an external program.
type programRequirement struct {
	// versionArguments make the program print its version, which follows versionPrefix. The default is --version.
	versionArguments []string
	versionPrefix    string
	// minVersion and maxVersion are inclusive bounds, compared on their own number of components. An empty string means
	// unbounded.
	minVersion, maxVersion string
}

// programRequirements has an upper bound wherever a test depends on details that change between major versions.
var programRequirements = map[string]programRequirement{
	"psql": {minVersion: "15", maxVersion: "18"},
	// Older versions reject a version 16 server, and newer ones restore with settings that version 16 does not have.
	"pg_dump":    {minVersion: "16", maxVersion: "16"},
	"pg_restore": {minVersion: "16", maxVersion: "16"},
	"postgres":   {minVersion: "16", maxVersion: "16"},
	// A runtime without the compiler module cannot run a source file.
	"java":       {versionArguments: []string{"--list-modules"}, versionPrefix: "jdk.compiler@", minVersion: "17"},
	"node":       {minVersion: "26"},
	"chromium":   {versionPrefix: "Chromium ", minVersion: "120"},
	"prometheus": {minVersion: "2.42", maxVersion: "3"},
	"promtool":   {minVersion: "2.42", maxVersion: "3"},
	// Version 1 spells its name in lower case, and some builds of later ones have no number.
	"docker":         {versionArguments: []string{"compose", "version"}, versionPrefix: "Docker Compose version"},
	"docker-compose": {versionArguments: []string{"version"}, versionPrefix: "Docker Compose version"},
	"buildah":        {minVersion: "1.28"},
	"busybox":        {versionArguments: []string{"--help"}, minVersion: "1.35"},
	"git":            {minVersion: "2.31"},
}

// RequireProgram returns the result of FindProgram, or calls SkipForMissingDependency on error.
func RequireProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := FindProgram(t, name)
	if err != nil {
		SkipForMissingDependency(t, name, err.Error())
	}
	return path
}

// FindProgram returns the path of the first supported version of the program name in PATH, then in COPPICE_TEST_PATH.
func FindProgram(t testing.TB, name string) (string, error) {
	t.Helper()
	requirement, ok := programRequirements[name]
	if !ok {
		t.Fatalf("programRequirements has no entry for %q", name)
	}
	errs := []error{fmt.Errorf("no %s %s is in PATH or COPPICE_TEST_PATH", name, requirement)}
	for _, directory := range slices.Concat(filepath.SplitList(os.Getenv("PATH")),
		filepath.SplitList(os.Getenv("COPPICE_TEST_PATH"))) {
		path, err := exec.LookPath(filepath.Join(directory, name))
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		if err = requirement.checkVersion(t.Context(), path); err == nil {
			return path, nil
		}
		errs = append(errs, err)
	}
	return "", errors.Join(errs...)
}

// SkipForMissingDependency skips the test with reason. If COPPICE_TEST_MAY_SKIP is set and its space-separated list
// does not contain dependency, the test fails instead.
func SkipForMissingDependency(t testing.TB, dependency, reason string) {
	t.Helper()
	if optional, ok := os.LookupEnv("COPPICE_TEST_MAY_SKIP"); ok &&
		!slices.Contains(strings.Fields(optional), dependency) {
		t.Fatalf("COPPICE_TEST_MAY_SKIP does not list %s: %s", dependency, reason)
	}
	t.Skip(reason)
}

func (r programRequirement) String() string {
	switch {
	case r.minVersion == "":
		return "that reports " + strconv.Quote(r.versionPrefix)
	case r.maxVersion == "":
		return "of version " + r.minVersion + " or later"
	case r.maxVersion == r.minVersion:
		return "of version " + r.minVersion
	}
	return "of version " + r.minVersion + " to " + r.maxVersion
}

func (r programRequirement) checkVersion(ctx context.Context, path string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	arguments := r.versionArguments
	if arguments == nil {
		arguments = []string{"--version"}
	}
	output, err := exec.CommandContext(ctx, path, arguments...).CombinedOutput()
	if r.minVersion == "" && err == nil && strings.Contains(string(output), r.versionPrefix) {
		return nil
	}
	match := regexp.MustCompile(regexp.QuoteMeta(r.versionPrefix) + `v?(\d+(?:\.\d+)*)`).FindSubmatch(output)
	if err != nil || match == nil {
		return fmt.Errorf("%s %s reports no version", path, strings.Join(arguments, " "))
	}
	version := string(match[1])
	if compareVersions(version, r.minVersion) < 0 || r.maxVersion != "" && compareVersions(version, r.maxVersion) > 0 {
		return fmt.Errorf("%s has version %s", path, version)
	}
	return nil
}

// compareVersions ignores the components of version that bound does not have.
func compareVersions(version, bound string) int {
	versionNumbers, boundNumbers := parseVersion(version), parseVersion(bound)
	return slices.Compare(versionNumbers[:min(len(versionNumbers), len(boundNumbers))], boundNumbers)
}

func parseVersion(version string) (numbers []int) {
	for component := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(component) // callers pass only digits
		numbers = append(numbers, number)
	}
	return numbers
}
