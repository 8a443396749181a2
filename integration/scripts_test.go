package integration

import (
	"context"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/integration/slt"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/server"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/kernel"
)

const (
	scriptTimeout = 5 * time.Minute
	maxFailures   = 10
)

var (
	// observesPlans matches the records whose result depends on the optimizer settings by design.
	observesPlans = regexp.MustCompile(
		`(?i)coppice\.(last_query_operators|queries|query_operators|model_advice|enable_|workers)|^\s*explain\b`)
	// setsTrust matches a SET or RESET of coppice.trust_declarations. While it is on, a violated declaration makes
	// results depend on join pruning.
	setsTrust     = regexp.MustCompile(`(?i)^(re)?set coppice\.trust_declarations\b`)
	readsTables   = regexp.MustCompile(`(?is)^[\s(]*(select|with)\b.*\bfrom\b`)
	definesWriter = regexp.MustCompile(`(?is)^create function (\w+\().*\b(insert into|update|delete from)\b`)
	// hasEffects matches a statement with side effects, which must run only once. Other such statements are tagged with
	// the word "writes" in an SQL comment.
	hasEffects = regexp.MustCompile(
		`(?i)\b(writes|into|update|delete|nextval|setval|set_config|pg_\w*advisory\w*|pg_sleep\w*)\b`)
)

// scriptVariant is a server configuration. Every script must return the same results in all variants.
type scriptVariant struct {
	name               string
	settings           map[string]string
	usePortableKernels bool
	// retainsPipelines runs the first execution of a plan on a retained pipeline too.
	retainsPipelines bool
	recovery         recoverySource
}

func TestScripts(t *testing.T) {
	allOff := map[string]string{}
	for _, name := range listSwitchSettings() {
		allOff[name] = "off"
	}
	variants := []scriptVariant{
		{name: "defaults"},
		{name: "optimisations-off", settings: allOff},
		{name: "one-worker", settings: map[string]string{"coppice.workers": "1"}},
		{name: "simd-off", usePortableKernels: true},
		{name: "retained-pipelines", retainsPipelines: true},
		{name: "restart-from-log", recovery: recoverFromWAL},
		{name: "restart-from-checkpoint", recovery: recoverFromCheckpoint},
	}
	if testing.Short() {
		variants = variants[:1]
	}
	for _, v := range variants {
		t.Run(v.name, v.runScripts)
	}
}

func listSwitchSettings() []string {
	var names []string
	for _, optimisation := range planner.ListSwitches() {
		names = append(names, settings.SwitchPrefix+optimisation.Name)
	}
	return names
}

func (v scriptVariant) runScripts(t *testing.T) {
	if v.usePortableKernels {
		level := kernel.GetLevel()
		kernel.SetLevel(kernel.Portable)
		t.Cleanup(func() { kernel.SetLevel(level) })
	}
	err := fs.WalkDir(os.DirFS("testdata"), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && path.Ext(name) == ".slt" {
			t.Run(strings.TrimSuffix(name, ".slt"), func(t *testing.T) {
				t.Parallel()
				v.runScript(t, path.Join("testdata", name))
			})
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// runScript runs file on a dedicated server, because roles and databases are cluster-wide.
func (v scriptVariant) runScript(t *testing.T, file string) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	records, err := slt.Parse(string(text))
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), scriptTimeout)
	defer cancel()
	config := server.Config{Workers: 4, Settings: v.settings}
	if v.retainsPipelines {
		thresholds := tuning.Default()
		thresholds.RetainsFirstExecution = true
		config.GetThresholds = func() *tuning.Thresholds { return thresholds }
	}
	if path.Base(path.Dir(file)) != "unicode" { // the other scripts were recorded in the locale C
		config.Locale.Locale = "C"
	}
	session := startScriptSession(t, config, v.recovery, records)
	failureCount, trustsDeclarations := 0, false
	writingFunctions := listWritingFunctions(records)
	for index, record := range records {
		conn := session.getConnection(index)
		if setsTrust.MatchString(record.SQL) {
			trustsDeclarations = conn.RunQuery(record.SQL+"; SHOW coppice.trust_declarations") == "on"
		}
		dependsOnSettings := record.Types != nil && (trustsDeclarations || observesPlans.MatchString(record.SQL))
		if dependsOnSettings && v.settings != nil {
			continue
		}
		setting, err := "", error(nil)
		if v.name == "defaults" && !testing.Short() && !dependsOnSettings && isRepeatable(record, writingFunctions) {
			setting, err = checkWithEachSwitchOff(ctx, conn, record)
		}
		if err == nil {
			err = record.Check(ctx, conn.PgConn())
		}
		if err != nil {
			t.Errorf("%s:%d: %s\n%s\n%v", file, record.Line, setting, record.SQL, err)
			failureCount++
			if failureCount == maxFailures {
				t.FailNow()
			}
		}
	}
}

// listWritingFunctions returns the name, with its opening parenthesis, of each function of a script that changes a
// table.
func listWritingFunctions(records []slt.Record) (names []string) {
	for _, record := range records {
		if match := definesWriter.FindStringSubmatch(record.SQL); match != nil {
			names = append(names, match[1])
		}
	}
	return names
}

func isRepeatable(r slt.Record, writingFunctions []string) bool {
	callsWriter := slices.ContainsFunc(writingFunctions, func(name string) bool {
		return strings.Contains(r.SQL, name)
	})
	return r.Types != nil && readsTables.MatchString(r.SQL) && !hasEffects.MatchString(r.SQL) && !callsWriter
}

// checkWithEachSwitchOff checks record once per optimizer switch, with that switch off. This is much cheaper than
// rerunning the whole script with its data loading.
func checkWithEachSwitchOff(ctx context.Context, conn *harness.Conn, record slt.Record) (setting string, err error) {
	if conn.PgConn().TxStatus() == 'E' {
		return "", nil
	}
	for _, name := range listSwitchSettings() {
		previousValue := conn.RunQuery("SHOW " + name)
		conn.RunQuery("SET " + name + " = off")
		err := record.Check(ctx, conn.PgConn())
		if conn.PgConn().TxStatus() != 'E' {
			conn.RunQuery("SET " + name + " = " + previousValue)
		}
		if err != nil {
			return name + " = off", err
		}
	}
	return "", nil
}
