package importexport

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

var exportExtensions = []string{".csv", ".tsv", ".parquet", ".arrow", ".arrows"}

var edgeCaseTexts = []string{
	"", " ", " a ", "a", "Ann", "NULL", "NA", `\N`, `\.`, "Total", "1,2", "38,40", "1.234", "007", "$5", "03/04/2026",
	"a;b", "a|b\nc|d", "a\tb",
	`"`, `5" pipe`, `\"`, `C:\`, "x\r\ny", "\r", "\n", "\ufeffa", "a\x1a", "\u00a0", `{"a": 1}`, "sep=;", "Zoë",
}

// edgeCaseValues has input texts for each column type.
var edgeCaseValues = []struct {
	sqlType string
	texts   []string
}{
	{"text", edgeCaseTexts}, {"text", edgeCaseTexts}, {"text", edgeCaseTexts}, {"varchar(12)", edgeCaseTexts},
	{"char(12)", edgeCaseTexts},
	{"name", edgeCaseTexts}, {"label", edgeCaseTexts},
	{"mood", []string{"", "NULL", " sad ", "1,5"}},
	{`"char"`, []string{"", " ", "a", `"`, `\377`}},
	{"boolean", []string{"t", "f"}},
	{"smallint", []string{"0", "-32768", "2026"}},
	{"integer", []string{"1", "-2147483648", "1000"}},
	{"bigint", []string{"9223372036854775807", "-9223372036854775808", "4930123456"}},
	{"oid", []string{"0", "4294967295"}},
	{"regtype", []string{"integer", "timestamptz", `"char"`}},
	{"real", []string{"1.234", "-0", "NaN", "-Infinity", "1e-45", "3.4028235e38", "1234567"}},
	{"double precision", []string{
		"1.234", "0.30000000000000004", "1.234e20", "5e-324", "Infinity", "123456789012345680",
	}},
	{"numeric", []string{"1.234", "2.500", "1.5", "1.50", "0.000", "-100", "123.456"}},
	{"numeric", []string{"1.000", "NaN", "-Infinity", "1e40", "1e-40"}},
	{"numeric(8,3)", []string{"1.234", "2.5", "-999.999", "NaN"}},
	{"numeric(50,10)", []string{"1e39", "-0.0000000001"}},
	{"numeric(5,-2)", []string{"1200", "0"}},
	{"weight", []string{"1.234", "52.52"}},
	{"date", []string{
		"2026-03-04", "0001-01-01", "0099-12-31", "0044-03-15 BC", "5874897-12-31", "infinity", "-infinity",
	}},
	{"time", []string{"00:00", "24:00", "03:04:05.000006"}},
	{"timetz", []string{"03:04:05+05:30", "24:00-15:59"}},
	{"timestamp", []string{
		"2026-03-04", "1969-12-31 23:59:59.999999", "4713-01-01 BC", "294276-12-31 23:59:59", "-infinity",
	}},
	{"timestamp(0)", []string{"2026-03-04 05:06:07"}},
	{"timestamptz", []string{
		"2026-10-25 00:30+00", "2026-10-25 01:30+00", "1800-01-01 00:00+00", "0044-03-15 12:00+00 BC", "infinity",
	}},
	{"interval", []string{"0", "-1 year 2 days -00:00:00.000001", "-1 day +2 hours", "2562047788 hours", "100:00"}},
	{"uuid", []string{"00112233-4455-6677-8899-aabbccddeeff"}},
	{"bytea", []string{"", "NULL", `\x00ff20`}},
	{"json", []string{"null", " null ", `""`, "1.234", `{"a": 1,  "a": 2}`, "[1,\r\n2]", `"NA"`}},
	{"jsonb", []string{"null", `"null"`, `""`, "1.50", "true", "{}", "[]", `{"a": "\"\\"}`}},
	{"jsonpath", []string{"null", "true", `"NA"`, "1.234", `$.a ? (@ == null)`}},
	{"integer[]", []string{"{}", "{1,NULL}", "{NULL}"}},
	{"integer[]", []string{"{1}", "{{1,2},{3,4}}", "[0:1]={1,2}"}},
	{"text[]", []string{"{}", `{""}`, `{"NULL",NULL," a ","\"\\"}`}},
	{"numeric[]", []string{"{1.50,1.5,NaN}"}},
	{"numeric(4,1)[]", []string{"{1.5}", "{NaN}"}},
	{"timestamptz[]", []string{`{"2026-03-04 05:06:07+00",infinity}`}},
	{"interval[]", []string{`{"1 mon -1 day"}`}},
	{"jsonb[]", []string{`{"null",NULL,"{}"}`}},
	{"bytea[]", []string{`{"\\x00",""}`}},
	{"mood[]", []string{`{""," sad "}`}},
}

var edgeCaseNames = []string{
	"a", "A", " a ", "b", "Unit Price", "1", "2026-03-04", "x;y", "x,y", `"`, "Total", "PAR1", "sep=;", `{"a"}`,
	" ", "é\n", "Ann",
}

const edgeCaseTypes = `CREATE TYPE mood AS ENUM ('', 'NULL', ' sad ', '1,5'); CREATE DOMAIN label AS text; CREATE DOMAIN weight AS numeric(8,3)`

func quoteLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// generateTable returns the column definitions and the rows of a small table.
func generateTable(random *rand.Rand) (definitions string, rows []string) {
	columns := make([]string, 1+random.IntN(4))
	values := make([][]string, random.IntN(6))
	nameOrder := random.Perm(len(edgeCaseNames))
	isAllText := random.IntN(4) == 0
	headerRow := random.IntN(len(values) + 3)
	for i := range columns {
		name, kind := edgeCaseNames[nameOrder[i]], edgeCaseValues[0]
		if !isAllText {
			kind = edgeCaseValues[random.IntN(len(edgeCaseValues))]
		}
		columns[i] = pgx.Identifier{name}.Sanitize() + " " + kind.sqlType
		for row := range values {
			value := quoteLiteral(kind.texts[random.IntN(len(kind.texts))])
			if isAllText && row == headerRow {
				value = quoteLiteral(name)
			} else if random.IntN(4) == 0 {
				value = "NULL"
			}
			values[row] = append(values[row], value)
		}
	}
	for _, row := range values {
		rows = append(rows, "("+strings.Join(row, ", ")+")")
	}
	return strings.Join(columns, ", "), rows
}

// expectRoundTrip exports the table source in every format, and loads each file into an identical table.
func (f *fixture) expectRoundTrip(definitions string, rows []string) {
	f.t.Helper()
	f.RunQuery(fmt.Sprintf("DROP TABLE IF EXISTS source, target; CREATE TABLE source (%s); CREATE TABLE target (%[1]s)", definitions))
	if len(rows) > 0 {
		f.RunQuery("INSERT INTO source VALUES " + strings.Join(rows, ", "))
	}
	expected := f.RunQuery("SELECT source::text FROM source")
	for _, extension := range exportExtensions {
		path := filepath.Join(f.dir, "target"+extension)
		f.RunQuery("TRUNCATE target")
		f.notes.Reset()
		err := Export(f.t.Context(), f.Config().ConnString(), "source", path, "", io.Discard)
		if err == nil {
			err = f.loadFiles(nil, path)
		}
		if got := f.RunQuery("SELECT target::text FROM target"); err != nil || got != expected ||
			strings.Contains(f.notes.String(), "truncate") {
			content, _ := os.ReadFile(path)
			f.t.Errorf("(%q) as %s: %v\ngot      %q\nexpected %q\nfile     %.200q\n%s", definitions, extension, err,
				got, expected, content, &f.notes)
		}
	}
}

func TestEdgeCaseValuesRoundTrip(t *testing.T) {
	f := newFixture(t)
	f.RunQuery(edgeCaseTypes)
	// Set database defaults that make text output lossy or ambiguous. Export and Load must override them.
	for _, setting := range []string{
		"extra_float_digits = -3", "intervalstyle = sql_standard", "datestyle = 'SQL, DMY'",
		"timezone = 'Europe/Amsterdam'",
	} {
		f.RunQuery("ALTER DATABASE postgres SET " + setting)
	}
	for _, kind := range edgeCaseValues {
		rows := []string{"(NULL)"}
		for _, text := range kind.texts {
			rows = append(rows, "("+quoteLiteral(text)+")")
		}
		f.expectRoundTrip("a "+kind.sqlType, append(rows, "(NULL)"))
	}
}

func TestRandomTablesRoundTrip(t *testing.T) {
	f := newFixture(t)
	f.RunQuery(edgeCaseTypes)
	for seed := range uint64(150) {
		f.expectRoundTrip(generateTable(rand.New(rand.NewPCG(seed, 0))))
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func TestHeaderAndFooterLikeRowsRoundTrip(t *testing.T) {
	f := newFixture(t)
	f.expectRoundTrip("id int, weight numeric(8,3), sizes text", []string{"(1, 1.234, '38,40')", "(2, 2.5, '42,44')"})
	f.expectRoundTrip("label text, amount int", []string{"('a', 1)", "('Total', 1)"})
	f.expectRoundTrip("zip text, city text", []string{"('90210', 'a')", "('none', NULL)"})
	f.expectRoundTrip(`"a,b" text, "c,d" text`, []string{"('a,b', 'c,d')"})
	f.expectRoundTrip("a int, b int", []string{"(NULL, NULL)", "(NULL, NULL)"})
	f.expectRoundTrip("a int, b int GENERATED ALWAYS AS (2 * a) STORED", []string{"(1, DEFAULT)"})
}

func TestColumnarExportPreservesTypes(t *testing.T) {
	f := newFixture(t)
	f.RunQuery(`CREATE TABLE source (n numeric, i interval, j jsonb, matrix int[]);
		INSERT INTO source VALUES (1.5, '1 mon', '{}', '{{1},{2}}'), (2.250, NULL, 'null', NULL)`)
	for _, name := range []string{"orders.parquet", "orders.arrow"} {
		path := filepath.Join(f.dir, name)
		if err := Export(t.Context(), f.Config().ConnString(), "source", path, "", io.Discard); err != nil {
			t.Fatal(err)
		}
		f.expectLoad(nil, path)
		f.ExpectResult(columnTypesQuery, "n numeric, i interval, j jsonb, matrix integer[]")
		f.ExpectResult("TABLE orders", "1.5|1 mon|{}|{{1},{2}}\n2.250||null|")
		f.RunQuery("DROP TABLE orders")
	}
}
