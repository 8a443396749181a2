package integration

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const modulePrefix = "github.com/coppicedb/coppice/"

// allowedImports lists each package's imports from this module. Imports of the lowest layer, sql, are allowed
// everywhere and are not listed. The packages under integration and bench may import anything.
var allowedImports = map[string][]string{
	"cmd/coppice": {
		"cmd/coppice/client", "cmd/coppice/demo", "cmd/coppice/importexport", "cmd/coppice/script", "engine/storage",
		"server", "server/ddl", "server/settings",
	},
	"cmd/coppice/demo":         {"examples/purchasing"},
	"cmd/coppice/importexport": {"cmd/coppice/client", "engine/format"},
	"cmd/coppice/script":       {"cmd/coppice/client", "server"},

	"server": {
		"catalog", "engine/exec", "engine/storage", "engine/storage/accounting", "engine/storage/transaction",
		"engine/tuning", "metrics",
		"server/ddl", "server/peer", "server/pgwire", "server/session", "server/settings", "server/web",
	},
	"server/coppicetest": {"server"},
	"server/ddl": {
		"catalog", "catalog/system", "engine/expr", "engine/storage/lock", "engine/storage/table",
		"engine/storage/transaction", "plan", "planner/bind", "planner/deparse", "server/settings",
	},
	"server/pgwire": {"catalog", "engine/format", "server/ddl", "server/peer", "server/session"},
	"server/plancache": {
		"catalog", "engine/storage/lock", "metrics", "plan", "planner", "planner/bind", "planner/explain",
		"server/ddl", "views",
	},
	"server/plpgsql": {"catalog"},
	"server/session": {
		"catalog", "catalog/system", "engine/batch", "engine/dml", "engine/exec", "engine/expr", "engine/format",
		"engine/storage/lock", "engine/storage/transaction", "engine/tuning", "metrics", "plan", "planner",
		"planner/advice", "planner/bind", "planner/deparse", "planner/explain", "planner/rules", "server/ddl",
		"server/plancache", "server/plpgsql", "server/settings",
	},
	"server/settings": {"planner"},
	"server/web": {
		"catalog", "engine/storage/transaction", "metrics", "planner/advice", "planner/explain", "server/pgwire",
		"server/session",
	},

	"engine/batch": {"engine/keys", "engine/storage/column", "plan"},
	"engine/dml": {
		"catalog", "engine/batch", "engine/exec", "engine/expr", "engine/storage/lock", "engine/storage/table",
		"engine/storage/transaction", "plan",
	},
	"engine/exec": {
		"catalog", "engine/batch", "engine/expr", "engine/keys", "engine/sorter", "engine/storage/column",
		"engine/storage/btree", "engine/storage/index", "engine/storage/inverted", "engine/storage/table",
		"engine/storage/transaction",
		"engine/tuning", "engine/window", "metrics", "plan",
	},
	"engine/expr":   {"engine/batch", "engine/keys", "engine/tuning", "plan"},
	"engine/sorter": {"engine/keys", "engine/tuning"},
	"engine/storage": {
		"engine/storage/checkpoint", "engine/storage/datadir", "engine/storage/table", "engine/storage/transaction",
		"engine/storage/wal",
	},
	"engine/storage/checkpoint": {
		"engine/storage/column", "engine/storage/datadir", "engine/storage/table", "engine/storage/wal",
	},
	"engine/storage/column":      {"engine/storage/accounting"},
	"engine/storage/index":       {"engine/storage/column"},
	"engine/storage/btree":       {"engine/storage/index", "engine/storage/table"},
	"engine/storage/inverted":    {"engine/storage/index", "engine/storage/table"},
	"engine/storage/lock":        {"catalog"},
	"engine/storage/storagetest": {"catalog", "engine/storage/table", "engine/storage/transaction"},
	"engine/storage/table": {
		"catalog", "engine/storage/accounting", "engine/storage/column", "engine/storage/index", "engine/storage/lock",
	},
	"engine/storage/transaction": {
		"catalog", "engine/storage/accounting", "engine/storage/column", "engine/storage/lock", "engine/storage/table",
		"engine/storage/wal",
	},
	"engine/storage/wal":       {"catalog", "engine/storage/column", "engine/storage/datadir", "engine/storage/table"},
	"engine/tuning/tuningtest": {"engine/tuning"},
	"engine/window": {
		"engine/batch", "engine/expr", "engine/keys", "engine/sorter", "engine/tuning", "plan",
	},

	"planner": {"catalog", "plan", "planner/physical", "planner/rules"},
	"planner/advice": {
		"catalog", "plan", "plan/props", "planner", "planner/bind", "planner/explain", "views",
	},
	"planner/bind":     {"catalog", "plan", "views"},
	"planner/cost":     {"plan"},
	"planner/deparse":  {"catalog", "catalog/system", "plan", "planner/bind", "views"},
	"planner/explain":  {"catalog", "metrics", "plan"},
	"planner/physical": {"catalog", "plan", "plan/props", "planner/cost", "planner/rules"},
	"planner/rules":    {"catalog", "plan", "plan/props", "planner/cost"},

	"views": {"catalog", "plan"},

	"metrics": {"catalog", "plan"},

	"plan":       {"catalog"},
	"plan/props": {"catalog", "plan"},

	"catalog/system": {"catalog"},
}

// parseTreeImporters lists the packages that import PostgreSQL's parse tree.
var parseTreeImporters = []string{
	"catalog/system", "planner/bind", "planner/deparse", "server/ddl", "server/plancache", "server/plpgsql",
	"server/session", "server/settings", "sql/parser", "views",
}

// importEdge is one import of a file that is not a test. Packages of this module are relative to its root.
type importEdge struct {
	importer, imported string
	isInternal         bool
}

func getTopLevelDirectory(pkg string) string {
	directory, _, _ := strings.Cut(pkg, "/")
	return directory
}

func readImportEdges(t *testing.T) (edges []importEdge) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(".."), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && file != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return nil
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), path.Join("..", file), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			importPath, _ := strconv.Unquote(spec.Path.Value)
			imported, isInternal := strings.CutPrefix(importPath, modulePrefix)
			edges = append(edges, importEdge{path.Dir(file), imported, isInternal})
		}
		return nil
	})
	if err != nil || len(edges) == 0 {
		t.Fatalf("read %d imports: %v", len(edges), err)
	}
	return edges
}

func TestTopLevelDirectoriesHaveNoImportCycle(t *testing.T) {
	graph := map[string]map[string]bool{}
	for _, edge := range readImportEdges(t) {
		from, to := getTopLevelDirectory(edge.importer), getTopLevelDirectory(edge.imported)
		if edge.isInternal && from != to {
			if graph[from] == nil {
				graph[from] = map[string]bool{}
			}
			graph[from][to] = true
		}
	}
	var visitImports func(chain []string)
	visitImports = func(chain []string) {
		for next := range graph[chain[len(chain)-1]] {
			if start := slices.Index(chain, next); start >= 0 {
				t.Fatalf("import cycle: %s -> %s", strings.Join(chain[start:], " -> "), next)
			}
			visitImports(append(chain, next))
		}
	}
	for _, directory := range slices.Sorted(maps.Keys(graph)) {
		visitImports([]string{directory})
	}
}

func TestImportsEqualAllowedEdges(t *testing.T) {
	edges := readImportEdges(t)
	for _, edge := range edges {
		from := getTopLevelDirectory(edge.importer)
		if !edge.isInternal || getTopLevelDirectory(edge.imported) == "sql" || from == "integration" ||
			from == "bench" {
			continue
		}
		if !slices.Contains(allowedImports[edge.importer], edge.imported) {
			t.Errorf("%s imports %s, which allowedImports does not list", edge.importer, edge.imported)
		}
	}
	for importer, allowed := range allowedImports {
		for _, imported := range allowed {
			if !slices.Contains(edges, importEdge{importer, imported, true}) {
				t.Errorf("allowedImports lists %s for %s, which does not import it", imported, importer)
			}
		}
	}
}

func TestOnlyListedPackagesImportTheParseTree(t *testing.T) {
	var importers []string
	for _, edge := range readImportEdges(t) {
		if strings.Contains(edge.imported, "pg_query_go") {
			importers = append(importers, edge.importer)
		}
	}
	slices.Sort(importers)
	if importers = slices.Compact(importers); !slices.Equal(importers, parseTreeImporters) {
		t.Errorf("the parse tree is imported by %v, expected %v", importers, parseTreeImporters)
	}
}
