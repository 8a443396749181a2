package importexport

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/coppicedb/coppice/integration/harness"
)

type fixture struct {
	*harness.Conn
	t     *testing.T
	dir   string
	notes bytes.Buffer
}

func newFixture(t *testing.T) *fixture {
	return &fixture{Conn: harness.StartServer(t).Connect(t), t: t, dir: t.TempDir()}
}

func (f *fixture) writeFile(name, content string) string {
	path := filepath.Join(f.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		f.t.Fatal(err)
	}
	return path
}

func (f *fixture) loadFiles(configure func(*LoadOptions), paths ...string) error {
	o := LoadOptions{Encoding: "utf-8", Skip: Detect, SkipLast: Detect, Report: io.Discard, Notes: &f.notes}
	if configure != nil {
		configure(&o)
	}
	return Load(f.t.Context(), f.Config().ConnString(), paths, o)
}

const columnTypesQuery = "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0"

func encodeUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestDialectVariantsLoadIdentically(t *testing.T) {
	const plain = "Zip Code,name,amount,day\n01067,Zoë,1234.50,2026-03-04\n90210,,-7.25,2026-11-23\n"
	replaceAll := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	var compressed bytes.Buffer
	gzipWriter := gzip.NewWriter(&compressed)
	if _, err := io.WriteString(gzipWriter, plain); err != nil || gzipWriter.Close() != nil {
		t.Fatal(err)
	}
	f := newFixture(t)
	for name, content := range map[string]string{
		"plain.csv":     plain,
		"zipped.csv.gz": compressed.String(),
		"windows.CSV":   "\ufeff" + replaceAll("\n", "\r\n"),
		"mac.csv":       replaceAll("\n", "\r"),
		"tabs.txt":      replaceAll(",", "\t"),
		"german.csv": replaceAll(",", ";", "1234.50", "1.234,50", "7.25", "7,25", "2026-03-04", "04.03.2026",
			"2026-11-23", "23.11.2026"),
		"american.csv": replaceAll("1234.50", `"1,234.50"`, "-7.25", "(7.25)", "2026-03-04", "3/4/2026",
			"2026-11-23", "11/23/2026"),
		"british.csv":    replaceAll("2026-03-04", "04/03/26", "2026-11-23", "23/11/26"),
		"named.csv":      replaceAll("2026-03-04", "4-Mar-26", "2026-11-23", `"November 23, 2026"`),
		"titled.csv":     "Orders,,,\nExported:,2026-12-01,,\n\n" + replaceAll("04\n", "04\n,,,\n\n") + ",,,\n",
		"declared.csv":   "sep=|\n" + replaceAll(",", "|"),
		"spaced.csv":     replaceAll(",", " , ", "Zip Code", "ZIP_CODE"),
		"terminated.csv": replaceAll("\n", ",\n"),
		"ragged_end.csv": replaceAll("04\n", "04,\n", "23\n", "23,,\n"),
		"quoted.csv":     `"` + strings.TrimSuffix(replaceAll(",", `","`, "\n", "\"\n\""), `"`),
		"padded.csv":     replaceAll(",Zoë,", `, "Zoë" , `),
		"unended.csv":    strings.TrimSpace(plain),
		"dos.csv":        replaceAll("\n", "\r\n") + "\x1a",
		"utf16.txt":      encodeUTF16(replaceAll(",", "\t", "\n", "\r\n")),
		"joined.csv":     replaceAll("04\n", "04\n\ufeffZip Code,name,amount,day\n"),
		"commented.csv":  "# Orders, all of them\n# Source: shop\n" + plain,
		"groups.csv":     "Customer,,Order,\n" + plain,
		"facts.csv":      "Report,Orders,2026\n\n" + plain,
		"commas.csv":     "Orders, north\nMarch, April\nEuro, net\n" + replaceAll(",", ";", ".", ","),
		"french.csv": replaceAll(",", ";", "1234.50", "1\u202f234,50 €", "7.25", "7,25 €", "2026-03-04",
			"4 mars 2026", "2026-11-23", "23/11/2026"),
		"dollars.csv": replaceAll("1234.50", `"$1,234.50 "`, "-7.25", "($7.25)", "2026-03-04",
			`"Wednesday, March 4, 2026"`),
		"swiss.csv": replaceAll(",", ";", "1234.50", "1'234.50", "2026-03-04", "4.3.2026",
			"2026-11-23", "23.11.2026"),
		"upper.csv": replaceAll("Zip Code,name,amount,day", "ZIP CODE,NAME,Amount,Day", "2026-03-04",
			"04-MAR-2026", "2026-11-23", "2026/11/23"),
	} {
		f.RunQuery("DROP TABLE IF EXISTS orders")
		for range 2 { // first into a new table, then into the existing one
			if err := f.loadFiles(func(o *LoadOptions) { o.Table, o.DropCurrency = "orders", true },
				f.writeFile(name, content)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		got := f.RunQuery(columnTypesQuery) + "\n" +
			f.RunQuery("SELECT *, name IS NULL, count(*) FROM orders GROUP BY 1, 2, 3, 4 ORDER BY 1")
		if got != "zip_code text, name text, amount numeric, day date\n01067|Zoë|1234.50|2026-03-04|f|2\n90210||-7.25|2026-11-23|t|2" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestInferredTypes(t *testing.T) {
	for values, expected := range map[string]string{
		"1;-20;n/a": "bigint", "1;2.5;1e3.": "text", "1;2.5;1.5e3;NaN": "numeric", "99999999999999999999": "numeric",
		"7;007":       "text",
		"+4930123456": "text", "12E3;14E5": "text", "192.168.100.200": "text", "1.2.10": "text",
		"TRUE;false": "boolean", "F;T": "text",
		"2026-02-30": "text", "13/01/2026;01/13/2026": "text",
		"2026-01-02;2026-01-02 3:04 PM": "timestamp without time zone",
		"2026-01-02T03:04:05Z":          "timestamp with time zone", "03:04:05": "time without time zone",
		"00112233-4455-6677-8899-aabbccddeeff": "uuid", "NA": "unknown",
		"$1,200.50;-$3;($4.00)": "numeric", "1,50 €;2 €": "numeric", "$1;€2": "text",
		"EUR123;EUR124": "text", "12%": "text",
		"1 234;2 345": "bigint", "1.234.567;12,5": "numeric", "1'234'567": "bigint", "046 454 286;123 456 789": "text",
		"123 456 789":  "text",
		"12,34,567.80": "numeric", "WAHR;FALSCH": "boolean",
		"9:30 AM;21:30:00": "time without time zone", "3:45": "text",
		"04MAR2026;2026-Mar-04;Wednesday, March 4, 2026;4. März 2026": "date", "12.31.2026;01.02.2026": "date",
		"4 jui 2026": "text",
	} {
		s := &columnTypeInference{kinds: anyKind, marks: eitherMark, orders: anyOrder}
		for i, field := range strings.Split(values, ";") {
			s.observeField(field, i+1)
		}
		if got := s.inferType(intersectConventions(conventions{eitherMark, anyOrder}, []*columnTypeInference{s})).
			String(); got != expected {
			t.Errorf("%s: got %s, expected %s", values, got, expected)
		}
	}
}

func TestAmbiguityErrorsNameTheResolvingFlag(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		content, message string
		configure        func(*LoadOptions)
		expected         string
	}{
		{"a,b\n1,03/04/2026\n", `line 2, column "b": the date 03/04/2026 is ambiguous: pass --dates dmy`,
			func(o *LoadOptions) { o.Dates = "mdy" }, "1|2026-03-04"},
		{"a;b\nx;1.234\n", "pass --decimal", func(o *LoadOptions) { o.Decimal = "comma" }, "x|1234"},
		{"a,b\n1,\"1,234\"\n", "pass --decimal", func(o *LoadOptions) { o.Decimal = "point" }, "1|1234"},
		{"a,b\n1,Zo\xeb\n", "--encoding", func(o *LoadOptions) { o.Encoding = "windows-1252" }, "1|Zoë"},
		{"a,b\n1,2\nTotal,2\n", "line 3 looks like a row of totals", func(o *LoadOptions) { o.SkipLast = 1 }, "1|2"},
		{"a,b\n1,2\nPrinted on Monday,\n", "a footer: pass --skip-last 1",
			func(o *LoadOptions) { o.SkipLast = 1 }, "1|2"},
		{"a,b\n1\n2,3\n", "--short-rows", func(o *LoadOptions) { o.ShortRows = true }, "1|\n2|3"},
		{"1,Ann\n2,Bo\n", "--no-header", func(o *LoadOptions) { o.NoHeader = true }, "1|Ann\n2|Bo"},
		{"1,2\n", "--no-header", func(o *LoadOptions) { o.NoHeader = true }, "1|2"},
		{"a,b\n1,2\n3,4\n5\n", "line 4", func(o *LoadOptions) { o.SkipLast = 1 }, "1|2\n3|4"},
	} {
		path := f.writeFile("orders.csv", c.content)
		if err := f.loadFiles(nil, path); err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%q: got %v", c.content, err)
		}
		if err := f.loadFiles(c.configure, path); err != nil {
			t.Fatal(err)
		}
		f.ExpectResult("TABLE orders", c.expected)
		f.RunQuery("DROP TABLE orders")
	}
}

func TestInvalidFileErrors(t *testing.T) {
	f := newFixture(t)
	f.RunQuery("CREATE TABLE orders (n numeric, d date)")
	for content, expected := range map[string]string{
		"n,d\n1,\"2026-01-01\n2,2026-01-02\n": "line 2: a quote is opened and never closed",
		"n,d\n\"1\"2\",2026-01-01\n":          "line 2: a quoted field continues",
		"n,d\n1,5,2026-01-01\n":               "line 2 has 3 fields",
		"n,d\n1,03 04 2026\n":                 `line 2, column "d": "03 04 2026" is not a date`,
		"n,d\n1,030426\n":                     `"030426" is not a date`,
		"n,d\n1,46085\n":                      `"46085" is not a date`,
		"n,d\n1,13/01/2026\n1,01/13/2026\n":   "line 3, column \"d\": 01/13/2026 is not in the order",
		"n;d\nn/a;\n1,5;\n2.5;\n":             "line 4, column \"n\": 2.5 has another decimal mark",
		"n,d\n$1,\n€2,\n3,\n":                 "€2 has another decimal mark or currency",
		"n,d\n12%,\n":                         "line 2, column n",
		"PK\x03\x04....":                      "save the sheet as CSV",
		"":                                    "the file is empty",
	} {
		if err := f.loadFiles(nil, f.writeFile("orders.csv", content)); err == nil ||
			!strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %s", content, err, expected)
		}
	}
	f.ExpectResult("SELECT count(*) FROM orders", "0")
}

func TestHeaderDetectionInNarrowAndTextFiles(t *testing.T) {
	f := newFixture(t)
	for content, expected := range map[string]string{
		"name\nAnn\nBo\n":                              "name text",
		"Staff\n\nname,city\nAnn,Rome\n":               "name text, city text",
		"Staff,\nname,city\nAnn,Rome\n":                "name text, city text",
		"Office:,North,\nname,city,role\nAnn,Rome,x\n": "name text, city text, role text",
		"Region,2025,2026\nNorth,1,2\n":                "region text, 2025 bigint, 2026 bigint",
		",name,city\n0,Ann,Rome\n1,Bo,Oslo\n":          "column1 bigint, name text, city text",
		"id,tags\n1,a|b|c\n2,d|e|f\n":                  "id bigint, tags text",
		"a,A,a\n1,2,\n":                                "a bigint, a_2 bigint, a_3 text",
		"amount\n1,5\n2,25\n":                          "amount numeric",
		"id,name\n":                                    "id text, name text",
	} {
		if err := f.loadFiles(nil, f.writeFile("orders.csv", content)); err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		if got := f.RunQuery(columnTypesQuery); got != expected {
			t.Errorf("%q: got %s, expected %s", content, got, expected)
		}
		f.RunQuery("DROP TABLE orders")
	}
}

func TestColumnTypesWidenAcrossFiles(t *testing.T) {
	f := newFixture(t)
	january, february := f.writeFile("jan.csv", "zip,amount,due\n90210,1,\n"),
		f.writeFile("feb.csv", "Due;Amount;ZIP\n04.03.2026;2,5;01067\n")
	if err := f.loadFiles(func(o *LoadOptions) { o.Table = "orders" }, january, february); err != nil {
		t.Fatal(err)
	}
	f.ExpectResult(columnTypesQuery, "zip text, amount numeric, due date")
	f.ExpectResult("TABLE orders", "90210|1|\n01067|2.5|2026-03-04")
}

func TestColumnarFileIsMatchedByName(t *testing.T) {
	f := newFixture(t)
	f.RunQuery(`CREATE TABLE "Orders" (unit_price int, id int)`)
	for _, name := range []string{"orders.parquet", "orders.arrow"} {
		path := filepath.Join(f.dir, name)
		if err := Export(t.Context(), f.Config().ConnString(), `SELECT 1 AS "ID", 'x' AS extra, 2 AS "Unit Price"`,
			path, "", io.Discard); err != nil {
			t.Fatal(err)
		}
		f.expectLoad(func(o *LoadOptions) { o.IgnoreExtra = true }, path)
	}
	f.ExpectResult(`TABLE "Orders"`, "2|1\n2|1")
}

func TestLoadIntoExistingTable(t *testing.T) {
	f := newFixture(t)
	f.RunQuery(`CREATE TABLE "order" (id serial, "unitPrice" int, note text NOT NULL)`)
	if err := f.loadFiles(nil, f.writeFile("Order.csv", "Note,Unit Price\n5\" pipe,12.0\n,N/A\n")); err != nil {
		t.Fatal(err)
	}
	f.ExpectResult(`TABLE "order"`, "1|12|5\" pipe\n2||")
	if err := f.loadFiles(nil, f.writeFile("order.csv", "note,unit prise\na,1\n")); err == nil ||
		!strings.Contains(err.Error(), "--ignore-extra") {
		t.Errorf("misspelled column: got %v, expected a hint for --ignore-extra", err)
	}
	err := f.loadFiles(nil, f.writeFile("other.csv", "a\n1\n"),
		f.writeFile("order.csv", "note,unit_price\n\"two\nlines\",1\n\nb,1.5\n"))
	if err == nil || !strings.Contains(err.Error(), "order.csv: line 5, column unitPrice") {
		t.Errorf("invalid value: got %v, expected its line and column", err)
	}
	f.ExpectResult(`SELECT count(*), to_regclass('other') FROM "order"`, "2|")
}

func TestExportRoundTrip(t *testing.T) {
	f := newFixture(t)
	f.RunQuery(`CREATE TABLE source AS SELECT g::int8 AS n, g / 8.0 AS x, (ARRAY[E'a,"\t', ' a ', '', NULL, E'a\r\nb\rc\n', 'NULL', E'\\N'])[g % 7 + 1] AS s, date '2026-01-01' + g AS d, g % 2 = 0 AS b FROM generate_series(1, 3000) g`)
	for _, name := range []string{"orders.csv", "orders.tsv", "orders.parquet", "orders.arrow", "orders.arrows"} {
		path := f.writeFile(name, "older")
		if err := Export(t.Context(), f.Config().ConnString(), "SELECT 1 / (n - 3000) FROM source;", path, "",
			io.Discard); err == nil {
			t.Errorf("%s: a failing query was exported", name)
		}
		if tempFiles, _ := filepath.Glob(path + ".*"); len(tempFiles) > 0 {
			t.Errorf("a failed export left %s", tempFiles)
		}
		if err := Export(t.Context(), f.Config().ConnString(), "source", path, "", io.Discard); err != nil {
			t.Fatal(err)
		}
		if err := f.loadFiles(nil, path); err != nil {
			t.Fatal(err)
		}
		f.ExpectResult("SELECT count(*) FROM (TABLE orders INTERSECT ALL TABLE source) s", "3000")
		f.RunQuery("DROP TABLE orders")
	}
}
