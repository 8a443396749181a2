package clients

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// recipeBlock matches a Markdown heading and the fenced code block that follows it.
var recipeBlock = regexp.MustCompile("(?m)^##+ (.+)\n(?:[^#`\n].*\n|`[^`].*\n|\n)*```(\\w+)\n((?s).*?)```")

func getPort(s *harness.Server) string {
	_, port, _ := net.SplitHostPort(s.Addr().String())
	return port
}

func TestRecipes(t *testing.T) {
	document := readFile(t, "../../docs/clients.md")
	blocks := recipeBlock.FindAllStringSubmatch(document, -1)
	if expectedCount := strings.Count(document, "```") / 2; len(blocks) != expectedCount || expectedCount < 2 {
		t.Fatalf("found %d of %d blocks", len(blocks), expectedCount)
	}
	s := harness.StartServerWithConfig(t, server.Config{Password: "admin"})
	s.Connect(t).RunQuery(blocks[0][3])
	for _, block := range blocks[1:] {
		t.Run(block[1], func(t *testing.T) {
			code := strings.ReplaceAll(block[3], "5432", getPort(s))
			expectEqual(t, captureOutput(t, newRecipeCommand(t, block[2], code)), "Acme")
		})
	}
}

func newRecipeCommand(t *testing.T, language, code string) *exec.Cmd {
	words := strings.Fields(code)
	switch language {
	case "sh":
		return prependToPath(t, exec.CommandContext(t.Context(), "sh", "-c", code), words[0])
	case "java":
		return newJavaCommand(t, writeFile(t, t.TempDir(), "Recipe.java", code))
	case "python":
		module, _, _ := strings.Cut(words[1], ".")
		return newPythonCommand(t, module, "-c", code)
	case "js":
		if newCommand(t, "node", "-e", `process.exit(parseInt(require("pg/package.json").version) >= 8 ? 0 : 1)`).
			Run() != nil {
			harness.SkipForMissingDependency(t, "node-postgres", "node finds no module pg of version 8 or later")
		}
		return newCommand(t, "node", "-e", code)
	case "go":
		return newGoRecipeCommand(t, code)
	}
	t.Fatalf("unsupported recipe language %q", language)
	return nil
}

func newGoRecipeCommand(t *testing.T, code string) *exec.Cmd {
	if os.Getenv("COPPICE_TEST_GO_CLIENTS") == "" {
		harness.SkipForMissingDependency(t, "go-clients", "COPPICE_TEST_GO_CLIENTS is not set")
	}
	source := strings.Replace(readFile(t, "testdata/go/main.go"), `panic("the recipe goes here")`, code, 1)
	return exec.CommandContext(t.Context(), "go", "run", "-C", "testdata/go",
		writeFile(t, t.TempDir(), "main.go", source))
}
