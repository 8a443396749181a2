package packaging

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const modulePath = "github.com/coppicedb/coppice"

const externalTestSource = `package shop

import (
	"context"
	"database/sql"
	"testing"

	"github.com/coppicedb/coppice/server/coppicetest"
	_ "github.com/jackc/pgx/v5/stdlib"
)

var migrated = coppicetest.NewTemplate(func(ctx context.Context, url string) error {
	db, err := sql.Open("pgx", url)
	if err == nil {
		_, err = db.ExecContext(ctx, "CREATE TABLE orders (id serial PRIMARY KEY)")
	}
	return err
})

func TestEachDatabaseIsNew(t *testing.T) {
	for url, query := range map[string]string{
		migrated.Clone(t):    "INSERT INTO orders DEFAULT VALUES RETURNING id",
		migrated.Clone(t):    "INSERT INTO orders DEFAULT VALUES RETURNING id",
		coppicetest.Start(t): "SELECT 1 WHERE to_regclass('orders') IS NULL",
	} {
		var id int
		db, err := sql.Open("pgx", url)
		if err == nil {
			err = db.QueryRow(query).Scan(&id)
		}
		if id != 1 {
			t.Errorf("%s: %d, %v", query, id, err)
		}
	}
}
`

// TestUseFromAnotherModule fetches HEAD with "go get", redirected from the module's host to a local repository.
func TestUseFromAnotherModule(t *testing.T) {
	git := requirePackagingProgram(t, "git")
	goProgram := filepath.Join(runProgram(t, repositoryDir, "go", "env", "GOROOT"), "bin", "go")
	t.Setenv("PATH", filepath.Dir(git)+string(filepath.ListSeparator)+os.Getenv("PATH")) // go runs git too
	repository, commit := runProgram(t, repositoryDir, "git", "rev-parse", "--show-toplevel"),
		runProgram(t, repositoryDir, "git", "rev-parse", "HEAD")
	// A checkout may be shallow or have a detached HEAD, and go requires a branch that contains the commit.
	origin, binDir := t.TempDir(), t.TempDir()
	runProgram(t, origin, "git", "init", "--quiet", "--bare", "--initial-branch=main")
	runProgram(t, origin, "git", "fetch", "--quiet", "--update-shallow", repository, "HEAD:main")
	for name, value := range map[string]string{
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url.file://" + origin + ".insteadOf",
		"GIT_CONFIG_VALUE_0": "https://" + modulePath,
		"GIT_ALLOW_PROTOCOL": "file", "GOPRIVATE": modulePath, "GOWORK": "off", "GOBIN": binDir,
	} {
		t.Setenv(name, value)
	}
	externalModuleDir := createDirectory(t, map[string]string{
		"go.mod": "module example.com/shop\n\ngo 1.27\n", "shop_test.go": externalTestSource,
	})
	runProgram(t, externalModuleDir, goProgram, "get", modulePath+"@"+commit)
	if result := runProgram(t, externalModuleDir, goProgram, "test", "-mod=mod", "-vet=off", "-v",
		"."); !strings.Contains(result, "--- PASS: TestEachDatabaseIsNew") {
		t.Errorf("output of the external module's test:\n%s", result)
	}
	runProgram(t, binDir, goProgram, "install", modulePath+"/cmd/coppice@"+commit)
	if demoOutput := runProgram(t, binDir, filepath.Join(binDir, "coppice"), "demo",
		"--exit"); !strings.Contains(demoOutput, "5. A function") {
		t.Errorf("output of the demo:\n%s", demoOutput)
	}
}
