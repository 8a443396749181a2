package differential

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

var deparsedViewCount = flag.Int("views", 360, "how many generated views each deparser test checks")

const viewsPerScript = 60

// definitionCalls are the forms of pg_get_viewdef: plain, pretty and wrapped at a column.
var definitionCalls = []string{
	"pg_get_viewdef('%s'::regclass)", "pg_get_viewdef('%s'::regclass, true)", "pg_get_viewdef('%s'::regclass, 72)",
}

// deliberateDeviation matches what Coppice prints where PostgreSQL's form would change the meaning: the position of an
// output in a grouping set, and BETWEEN or an IN list whose operand is volatile.
var deliberateDeviation = regexp.MustCompile(
	`GROUP BY.*(ROLLUP|CUBE|GROUPING SETS)(.*, |.*\()\d+[,)]|\) (NOT )?(BETWEEN |IN \([^ ])`)

// forEachGeneratedQuery creates the objects of successive scripts on both servers of trial, and calls check with
// generated queries over them until deparsedViewCount queries have been checked.
func forEachGeneratedQuery(t *testing.T, trial *Trial, check func(seed uint64, stmt statement)) {
	for seed, count := *firstSeed, 0; count < *deparsedViewCount && !t.Failed(); seed++ {
		script := NewScript(seed)
		if script.size != tinySize {
			continue
		}
		var definitions []step
		for _, st := range script.steps {
			if st.kind < stepWrite {
				definitions = append(definitions, st)
			}
		}
		if found, _, err := trial.Run(t.Context(), script.withSteps(definitions)); found != nil || err != nil {
			t.Fatalf("seed %d: %v %v", seed, found, err)
		}
		random := rand.New(rand.NewPCG(seed, 1))
		for range viewsPerScript {
			check(seed, script.generateStatement(step{kind: stepQuery}, &choiceSequence{source: random}))
			count++
		}
	}
}

// queryText returns the first value of the result of sql.
func queryText(t *testing.T, p *connection, sql string) string {
	t.Helper()
	result := p.conn.ExecParams(t.Context(), sql, nil, nil, nil, nil).Read()
	if result.Err != nil {
		t.Fatalf("%s: %v", sql, result.Err)
	}
	return string(result.Rows[0][0])
}

// replaceView creates the view name over sql with numbered columns. It reports false if sql is no query that a view can
// have.
func replaceView(t *testing.T, p *connection, name, sql string) bool {
	t.Helper()
	description, err := p.conn.Prepare(t.Context(), "", sql, nil)
	if err != nil || len(description.Fields) == 0 {
		return false
	}
	columns := make([]string, len(description.Fields))
	for i := range columns {
		columns[i] = fmt.Sprint("c", i)
	}
	return p.execSQL(t.Context(),
		fmt.Sprintf("DROP VIEW IF EXISTS %s; CREATE VIEW %[1]s (%s) AS %s", name,
			strings.Join(columns, ", "), sql)) == nil
}

func TestViewDefinitionsMatchPostgreSQL(t *testing.T) {
	url := os.Getenv("COPPICE_TEST_POSTGRES")
	if url == "" {
		t.Skip("COPPICE_TEST_POSTGRES is not set")
	}
	postgres, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = postgres.Close(context.Background()) })
	trial, comparedCount := startTrial(t, connectToNewServer(t), postgres, true), 0
	trial.subject.usesStandardSQL = true // the extended form of a view may have other column types
	forEachGeneratedQuery(t, trial, func(seed uint64, stmt statement) {
		sql := strings.TrimSuffix(trial.reference.renderSQL(stmt.sql), orderedMarker)
		if !replaceView(t, trial.reference, "generated", sql) || !replaceView(t, trial.subject, "generated", sql) {
			return
		}
		for _, call := range definitionCalls {
			query := "SELECT " + fmt.Sprintf(call, "generated")
			actual, expected := queryText(t, trial.subject, query), queryText(t, trial.reference, query)
			if deliberateDeviation.MatchString(actual) {
				return
			}
			if actual != expected {
				t.Errorf("seed %d: %s of %s\ngot:\n%s\nexpected:\n%s", seed, query, sql, actual, expected)
				return
			}
		}
		comparedCount++
	})
	if comparedCount < *deparsedViewCount*9/10 {
		t.Errorf("compared %d of %d queries, expected at least 90%%", comparedCount, *deparsedViewCount)
	}
}

// The queries are in Coppice's dialect, so this test also covers associations, declared joins and WITH CONSTANTS.
func TestDeparsedViewsRoundTrip(t *testing.T) {
	trial, comparedCount := startTrial(t, connectToNewServer(t), connectToNewServer(t), false), 0
	subject := trial.subject
	readView := func(name string, stmt statement) outcome {
		stmt.sql = "TABLE " + name
		observed, err := subject.runStatement(t.Context(), stmt, nil, sessionOptions{})
		if err := errors.Join(err,
			subject.execSQL(t.Context(), resetSequenceSQL+"SELECT setval('private_counter', 1)")); err != nil {
			t.Fatal(err)
		}
		return observed
	}
	// recreateView creates the view name from the definition of source, and returns that definition.
	recreateView := func(name, source, call string) string {
		definition := queryText(t, subject, "SELECT "+fmt.Sprintf(call, source))
		if err := subject.execSQL(t.Context(),
			fmt.Sprintf("DROP VIEW IF EXISTS %s; CREATE VIEW %[1]s AS %s", name, definition)); err != nil {
			t.Fatalf("%s\nfails: %v", definition, err)
		}
		return definition
	}
	forEachGeneratedQuery(t, trial, func(seed uint64, stmt statement) {
		sql := strings.TrimSuffix(subject.renderSQL(stmt.sql), orderedMarker)
		if !replaceView(t, subject, "generated", sql) {
			return
		}
		comparedCount++
		expected := readView("generated", stmt)
		for _, call := range definitionCalls[:2] {
			definition := recreateView("copied", "generated", call)
			if actual := readView("copied", stmt); !actual.equals(expected) {
				t.Errorf("seed %d: %s\ndeparses to %s\ngot:\n%s\nexpected:\n%s", seed, sql, definition,
					actual, expected)
			}
			// As in PostgreSQL, the first round trip may still change the text: it names a subquery's unnamed outputs,
			// and moves a cast of ARRAY to its elements.
			second := recreateView("copied_twice", "copied", call)
			if third := queryText(t, subject, "SELECT "+fmt.Sprintf(call, "copied_twice")); third != second {
				t.Errorf("seed %d: the definition\n%s\ndeparses to\n%s", seed, second, third)
			}
		}
	})
	if comparedCount < *deparsedViewCount*9/10 {
		t.Errorf("compared %d of %d queries, expected at least 90%%", comparedCount, *deparsedViewCount)
	}
}
