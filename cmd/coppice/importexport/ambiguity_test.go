package importexport

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (f *fixture) expectLoad(configure func(*LoadOptions), paths ...string) {
	f.t.Helper()
	if err := f.loadFiles(configure, paths...); err != nil {
		f.t.Fatal(err)
	}
}

// loadCase is a test case that loads content into the table orders.
type loadCase struct {
	content string
	// definitions are the column definitions of orders. If empty, the load creates the table.
	definitions string
	options     func(*LoadOptions)
	// columns and rows are the expected column types and records. If rows is empty, message is a substring of the
	// expected error. Otherwise it is a substring of the expected notes, and an empty message expects no notes.
	columns, rows, message string
}

func runLoadCases(t *testing.T, cases map[string]loadCase) {
	f := newFixture(t)
	for name, c := range cases {
		f.RunQuery("DROP TABLE IF EXISTS orders")
		f.notes.Reset()
		if c.definitions != "" {
			f.RunQuery("CREATE TABLE orders (" + c.definitions + ")")
		}
		err := f.loadFiles(c.options, f.writeFile("orders.txt", c.content))
		if err != nil || c.rows == "" {
			if err == nil || c.rows != "" || !strings.Contains(err.Error(), c.message) {
				t.Errorf("%s: got the error %v", name, err)
			}
			continue
		}
		if got := f.RunQuery("SELECT string_agg(orders::text, ' ') FROM orders"); got != c.rows {
			t.Errorf("%s: got %q, expected %q", name, got, c.rows)
		}
		if got := f.RunQuery(columnTypesQuery); c.columns != "" && got != c.columns {
			t.Errorf("%s: got the columns %s, expected %s", name, got, c.columns)
		}
		if notes := f.notes.String(); !strings.Contains(notes, c.message) || c.message == "" && notes != "" {
			t.Errorf("%s: got the notes %q, expected %q", name, notes, c.message)
		}
	}
}

func makeDecimalOption(flag string) func(*LoadOptions) {
	return func(o *LoadOptions) { o.Decimal = flag }
}

func TestPerColumnDecimalMark(t *testing.T) {
	const weights = "id,weight,sizes\n1,1.234,\"38,40\"\n2,2.500,\"42,44\"\n"
	const coordinates = "city;lat;price\na;52.520;12,50\nb;48.137;3,20\n"
	const tags = "post,tag_ids\na,\"1,2\"\nb,\"3,14\"\nc,7\n"
	runLoadCases(t, map[string]loadCase{
		"text is no evidence": {content: weights, definitions: "id int, weight numeric(8,3), sizes text",
			rows: `(1,1.234,"38,40") (2,2.500,"42,44")`},
		"list or decimal comma": {content: weights,
			message: `line 2, column "weight": 1.234 is 1.234 with a decimal point, and 1234 with a decimal comma: pass --decimal`},
		"flag keeps lists": {content: weights, options: makeDecimalOption("point"),
			rows: `(1,1.234,"38,40") (2,2.500,"42,44")`},
		"list beside a point": {content: "a,b\n1.5,\"38,40\"\n", rows: `(1.5,"38,40")`,
			message: "--decimal b=comma"},
		"coordinates": {content: coordinates, message: "--decimal lat=point"},
		"flag for one column": {content: coordinates, options: makeDecimalOption("comma,lat=point"),
			rows: "(a,52.520,12.50) (b,48.137,3.20)"},
		"flag for no column": {content: coordinates, options: makeDecimalOption("lng=point"),
			message: `--decimal names the column "lng"`},
		"identifiers": {content: tags, rows: "(a,1.2) (b,3.14) (c,7)",
			message: "read 1,2 as the number 1.2; --decimal point keeps the column as text"},
		"identifiers into text": {content: tags, definitions: "post text, tag_ids text",
			rows: `(a,"1,2") (b,"3,14") (c,7)`},
		"grouping in the file": {content: "a;b\n1.234;1.234,50\n", rows: "(1234,1234.50)",
			message: "read 1.234 as 1234"},
		"grouping into integers": {content: "a;b\n1.234;2,5\n", definitions: "a int, b numeric", rows: "(1234,2.5)",
			message: "read 1.234 as 1234"},
		"one column":      {content: "a\n1.234\n", rows: "(1.234)"},
		"both separators": {content: "a,b\n1.234,x\n\"1,234\",y\n", message: "pass --decimal"},
	})
}

func TestPointGroupingRequiresConfirmation(t *testing.T) {
	const addresses = "id,ip\n1,192.168.100.200\n2,10.100.200.250\n"
	runLoadCases(t, map[string]loadCase{
		"addresses": {content: addresses, columns: "id bigint, ip text",
			rows: "(1,192.168.100.200) (2,10.100.200.250)", message: "--decimal ip=comma"},
		"versions": {content: "id;v\n1;1.100.200\n2;2.100\n3;3\n", rows: "(1,1.100.200) (2,2.100) (3,3)",
			message: "1.100.200 stays text"},
		"no evidence for others": {content: "ip,lat\n192.168.100.200,52.520\n10.100.200.250,7\n",
			rows: "(192.168.100.200,52.520) (10.100.200.250,7)", message: "stays text"},
		"flag": {content: "id,n\n1,1.234.567\n", options: makeDecimalOption("n=comma"),
			columns: "id bigint, n bigint", rows: "(1,1234567)"},
		"same column comma": {content: "id;n\n1;1.234.567\n2;2,5\n", rows: "(1,1234567) (2,2.5)"},
		"other decimal comma": {content: "a;b\n1.234.567;2,5\n12;3\n", rows: "(1234567,2.5) (12,3)",
			message: "read 1.234.567 as 1234567"},
		"into a number": {content: addresses, definitions: "id int, ip bigint",
			rows: "(1,192168100200) (2,10100200250)", message: "load it into a text column"},
		"into text": {content: addresses, definitions: "id int, ip text",
			rows: "(1,192.168.100.200) (2,10.100.200.250)"},
	})
}

func makeDatesOption(flag string) func(*LoadOptions) { return func(o *LoadOptions) { o.Dates = flag } }

func TestDateOrderInDelimitedText(t *testing.T) {
	const array = "a\n\"{05/06/2024}\"\n"
	runLoadCases(t, map[string]loadCase{
		"array": {content: array, definitions: "a date[]", message: "--dates dmy"},
		"array, day first": {content: array, definitions: "a date[]", options: makeDatesOption("dmy"),
			rows: "({2024-06-05})"},
		"array, month first": {content: array, definitions: "a date[]", options: makeDatesOption("mdy"),
			rows: "({2024-05-06})"},
		"array, ISO": {content: "a\n{2024-05-06}\n", definitions: "a date[]", rows: "({2024-05-06})"},
		"dotted":     {content: "a,b\n05.06.2026,1\n", rows: "(2026-06-05,1)"},
		"dotted, other column": {content: "a,b\n05.06.2026,11/23/2026\n", rows: "(2026-05-06,2026-11-23)",
			message: "read 05.06.2026 as 2026-05-06, month first"},
		"dotted, same column": {content: "a\n05.06.2026\n11/23/2026\n", rows: "(2026-05-06) (2026-11-23)",
			message: "month first"},
		"dotted, flag": {content: "a,b\n05.06.2026,1\n", options: makeDatesOption("mdy"),
			rows: "(2026-05-06,1)"},
	})
}

func TestQuotedEmptyFields(t *testing.T) {
	const ambiguous = "\"a\",\"b\"\n\"\",1\n\"x\",2\n"
	withQuotedEmpty := func(flag string) func(*LoadOptions) { return func(o *LoadOptions) { o.QuotedEmpty = flag } }
	runLoadCases(t, map[string]loadCase{
		"ambiguous": {content: ambiguous, definitions: "a text, b int", rows: "(,1) (x,2)",
			message: "--quoted-empty string"},
		"flag for string": {content: ambiguous, definitions: "a text, b int", options: withQuotedEmpty("string"),
			rows: `("",1) (x,2)`},
		"flag for NULL":  {content: "a,b\n\"\",1\n", options: withQuotedEmpty("null"), rows: "(,1)"},
		"invalid flag":   {content: ambiguous, options: withQuotedEmpty("keep"), message: "--quoted-empty must be"},
		"ambiguous row":  {content: "\"a\"\n\"\"\n\"x\"\n", rows: "(x)", message: "--quoted-empty string"},
		"flag for a row": {content: "\"a\"\n\"\"\n\"x\"\n", options: withQuotedEmpty("string"), rows: `("") (x)`},
		"NULL row":       {content: "\"a\"\n\"x\"\n\n\"y\"\n", rows: "(x) () (y)", message: "--empty-rows skip"},
		"both rows": {content: "\"a\"\n\"x\"\n\n\"\"\n", rows: `(x) () ("")`,
			message: "read 1 row without values as NULLs, first line 3"},
		"both in one row": {content: "\"a\",\"b\"\n\"x\",1\n\"\",\n", rows: `(x,1) ("",)`},
		"row of NULLs":    {content: "\"a\",\"b\"\n\"\",1\n,\n", rows: `("",1) (,)`, message: "--empty-rows skip"},
		"into a number": {content: "\"a\",\"b\"\n\"1\",\n\"\",2\n", rows: "(1,) (,2)",
			message: `line 3, column "a": "", and any like it, was read as NULL`},
		"into bytea": {content: "a,b\n\"\",1\n", definitions: "a bytea, b int", rows: `("\\x",1)`},
	})
}

func TestEmptyRows(t *testing.T) {
	withEmptyRows := func(flag string) func(*LoadOptions) { return func(o *LoadOptions) { o.EmptyRows = flag } }
	runLoadCases(t, map[string]loadCase{
		"empty strings": {content: "a,b\nx,y\n\"\",\n\"\",\"\"\n,\n", rows: `(x,y) ("",) ("","") (,)`,
			message: "first line 5; --empty-rows skip"},
		"one column": {content: "quantity\n1\n\n3\n", rows: "(1) () (3)",
			message: "first line 3; --empty-rows skip"},
		"spreadsheet": {content: "a,b\r\n1,2\r\n,\r\n,\r\n", rows: "(1,2)",
			message: "skipped 2 rows without values, first line 3; --empty-rows load"},
		"not null": {content: "a,b\n1,2\n,\n", definitions: "a int NOT NULL, b int", rows: "(1,2)",
			message: "--empty-rows load"},
		"blank lines":  {content: "a,b\n\n1,2\n\n", rows: "(1,2)"},
		"flag to skip": {content: "a,b\n1,2\n,\n", options: withEmptyRows("skip"), rows: "(1,2)"},
		"flag to load": {content: "a;b\r\n1;2\r\n;\r\n", options: withEmptyRows("load"), rows: "(1,2) (,)"},
		"all fields quoted": {content: "\"a\",\"b\"\n\"x\",\"\"\n", rows: "(x,)",
			message: `line 2, column "b": "", and any like it, was read as NULL`},
		"values quoted": {content: "a,b\n\"x\",\"\"\n", rows: `(x,"")`},
	})
}

func TestHeaderDetectionKeepsDataRows(t *testing.T) {
	runLoadCases(t, map[string]loadCase{
		"row equal to header": {content: "word,translation\nhouse,Haus\nword,translation\ncat,Katze\n",
			rows:    "(house,Haus) (cat,Katze)",
			message: "equal to the header, first line 3"},
		"quoted like data": {content: "a,b\n\"a\",b\n", rows: "(a,b)"},
		"one column": {content: "tags\na;b\nc;d\ne;f\n", columns: "tags text", rows: "(a;b) (c;d) (e;f)",
			message: "pass --skip 1"},
		"one column of a table": {content: "tags\na;b\nc|d;e\n", definitions: "tags text", rows: "(a;b) (c|d;e)"},
		"title": {content: "Staff\nname;age\nAnn;3\n", columns: "name text, age bigint",
			rows: "(Ann,3)", message: "took line 2"},
		"partly named": {content: "name,,\nAnn,Leeds,red\nBob,York,blue\n",
			columns: "name text, column2 text, column3 text",
			rows:    "(Ann,Leeds,red) (Bob,York,blue)", message: "pass --skip 1"},
		"last unnamed": {content: "name,city,\nAnn,Leeds,red\nBob,York,blue\n",
			columns: "name text, city text, column3 text",
			rows:    "(Ann,Leeds,red) (Bob,York,blue)", message: "pass --skip 1"},
		"after a row of NULLs": {content: "a,b\n,\nx,y\nz,1\n", columns: "a text, b text",
			rows: "(,) (x,y) (z,1)", message: "--empty-rows"},
		"delimiters in a quoted text": {content: "a,b\n1,\"c|d\ne|f\ng|h\ni|j\"\n", columns: "a bigint, b text",
			rows: "(1,\"c|d\ne|f\ng|h\ni|j\")"},
	})
}

func TestQuoteStyles(t *testing.T) {
	const unpaired = "id\ttitle\n1\t\"Open\n2\tmiddle\n3\t12 inch\"\n4\tlast\n"
	withQuotes := func(flag string) func(*LoadOptions) { return func(o *LoadOptions) { o.Quotes = flag } }
	runLoadCases(t, map[string]loadCase{
		"unpaired": {content: unpaired, rows: "(1,\"Open\n2\tmiddle\n3\t12 inch\") (4,last)",
			message: "line 2 starts a quoted value of several lines, each of which could be a row; --quotes none"},
		"no quotes": {content: unpaired, options: withQuotes("none"),
			rows: `(1,"""Open") (2,middle) (3,"12 inch""") (4,last)`},
		"line ends": {content: "a,b\r\n\"x\r\ny\",1\r\n", rows: "(\"x\r\ny\",1)"},
		"backslashes": {content: "a,b\n1,\"say \\\"hi\\\", C:\\\\\"\n2,\"5\\\"\"\n",
			rows: `(1,"say ""hi"", C:\\") (2,"5""")`, message: "--quotes double"},
		"before a delimiter": {content: "a,b\n1,\"x\\\",y\"\n", rows: `(1,"x"",y")`, message: "--quotes double"},
		"outside quotes":     {content: "a,b\n1,5\\\" pipe\n", rows: `(1,"5"" pipe")`, message: "--quotes double"},
		"path":               {content: "a,b\n\"C:\\x, y\\\",1\n", rows: `("C:\\x, y\\",1)`},
		"flag": {content: "a,b\n1,\"x\\\"y\"\n", options: withQuotes("double"),
			message: "line 2: a quoted field continues"},
	})
}

func TestValueChangesAreReportedOrRejected(t *testing.T) {
	runLoadCases(t, map[string]loadCase{
		"extra column": {content: "a,b\n1,2\n", definitions: "a int",
			message: `has no column "b": add it, or pass --ignore-extra`},
		"ignored": {content: "a,b\n1,2\n", definitions: "a int",
			options: func(o *LoadOptions) { o.IgnoreExtra = true }, rows: "(1)", message: `left out "b"`},
		"currency": {content: "a,b\n1,$2.50\n",
			message: `line 2, column "b": $2.50 has a currency: pass --drop-currency`},
		"dropped": {content: "a,b\n1,$2.50\n", options: func(o *LoadOptions) { o.DropCurrency = true },
			rows: "(1,2.50)"},
		"JSON null": {content: "id,document\n1,null\n2,\"\"\"x\"\"\"\n3,\n",
			definitions: "id int, document jsonb", rows: `(1,null) (2,"""x""") (3,)`},
		"marker as value": {content: "a,b\nnull,NA\nNA,\\N\n", definitions: "a jsonpath, b bytea",
			rows: `(null,"\\x4e41") (,)`, message: "line 3"},
		"duplicate key": {content: "a,b\n1,\"{\"\"k\"\":1,\"\"k\"\":2}\"\n", definitions: "a int, b jsonb",
			rows: `(1,"{""k"": 2}")`, message: "has duplicate keys"},
		"null marker": {content: "a,b\n1,2\n2,NA\n", rows: "(1,2) (2,)",
			message: `line 3, column "b": "NA", and any like it, was read as NULL`},
		"spaces": {content: "a,b\n1, x\n", rows: "(1,x)", message: "--keep-spaces"},
		"spaces kept": {content: "a,b\n 1, x\n", options: func(o *LoadOptions) { o.KeepSpaces = true },
			rows: `(1," x")`},
		"rounding": {content: "a\n1.5\n1.25\n", definitions: "a numeric(3,1)", rows: "(1.5) (1.3)",
			message: `line 3, column "a": "1.25", and any like it, was rounded`},
		"time of day": {content: "a\n2026-03-04 05:06\n", definitions: "a date", rows: "(2026-03-04)",
			message: "truncated to type date"},
		"short year": {content: "a,b\n1,4-Mar-65\n", rows: "(1,2065-03-04)",
			message: "read 4-Mar-65 as 2065-03-04"},
		"another order": {content: "a,b\n03/04/2026,23/11/2026\n", rows: "(2026-04-03,2026-11-23)",
			message: "read 03/04/2026 as 2026-04-03"},
		"text's order": {content: "a,b\n03/04/2026,23/11/2026\n", definitions: "a date, b text",
			message: "pass --dates"},
		"JSON numbers":  {content: "{\"id\": 1, \"qty\": 5}\n{\"id\": 2, \"qty\": 6}\n", message: "JSON Lines"},
		"JSON texts":    {content: "{\"id\": 1, \"name\": \"login\"}\n", message: "JSON Lines"},
		"JSON arrays":   {content: "[\"id\", \"qty\"]\n[1, 5]\n", message: "JSON Lines"},
		"JSON document": {content: "[\n  {\n    \"id\": 1\n  }\n]\n", message: "JSON"},
	})
}

func TestColumnarRoundingIsReported(t *testing.T) {
	f := newFixture(t)
	f.RunQuery("CREATE TABLE orders (price numeric(3,1))")
	path := filepath.Join(f.dir, "orders.parquet")
	if err := Export(t.Context(), f.Config().ConnString(), "SELECT * FROM (VALUES (1.5), (1.25)) v (price)", path, "",
		io.Discard); err != nil {
		t.Fatal(err)
	}
	f.expectLoad(nil, path, "../../../engine/format/testdata/pyarrow.parquet")
	for _, expected := range []string{
		`column "price" of type numeric(3,1) rounds or truncates values, first "1.25" in row 2`,
		`column "ts" has values that are finer`,
	} {
		if !strings.Contains(f.notes.String(), expected) {
			t.Errorf("got the notes %q, expected %q", &f.notes, expected)
		}
	}
}

// exportQuery writes the result of query to relativePath in f.dir, and returns the absolute path.
func (f *fixture) exportQuery(query, relativePath string) string {
	f.t.Helper()
	path := filepath.Join(f.dir, relativePath)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		f.t.Fatal(err)
	}
	if err := Export(f.t.Context(), f.Config().ConnString(), query, path, "", io.Discard); err != nil {
		f.t.Fatal(err)
	}
	return path
}

func TestDateOrderOfServerParsedValues(t *testing.T) {
	f := newFixture(t)
	f.RunQuery("CREATE TYPE event AS (id int, day date); CREATE DOMAIN birthday AS date; ALTER DATABASE postgres SET datestyle = 'ISO, YMD'")
	for _, c := range []struct{ path, value, sqlType, expected string }{
		{"orders.parquet", "'05/06/2024'", "date", "2024-06-05"},
		{"orders.arrow", "'23/11/2024'", "birthday", "2024-11-23"},
		{"orders.arrow", "'05.06.2024 07:08'", "timestamp", "2024-06-05 07:08:00"},
		{"orders.parquet", "ARRAY['05/06/2024']", "date[]", "{2024-06-05}"},
		{"orders.csv", "'(1,05/06/2024)'", "event", "(1,2024-06-05)"},
		{"a=05-06-2024/orders.csv", "", "date", "2024-06-05"},
		{"a=05-06-2024/orders.parquet", "", "date", "2024-06-05"},
	} {
		f.RunQuery("DROP TABLE IF EXISTS orders; CREATE TABLE orders (id int, a " + c.sqlType + ")")
		query := "SELECT 1 AS id"
		if c.value != "" {
			query += ", " + c.value + " AS a"
		}
		path := f.exportQuery(query, c.path)
		if err := f.loadFiles(nil, path); err == nil || !strings.Contains(err.Error(), "--dates dmy") {
			t.Errorf("%v: got the error %v", c, err)
		}
		f.expectLoad(makeDatesOption("dmy"), path)
		f.ExpectResult("SELECT a FROM orders", c.expected)
	}
}

func TestTextFlagsAreNotSilentlyIgnoredForColumnarFiles(t *testing.T) {
	f := newFixture(t)
	f.RunQuery("CREATE TABLE orders (a numeric, b text)")
	path := f.exportQuery("SELECT '1.234' AS a, 'NA' AS b", "orders.parquet")
	if err := f.loadFiles(makeDecimalOption("comma"), path); err == nil ||
		!strings.Contains(err.Error(), "--decimal comma applies only") {
		t.Errorf("got the error %v", err)
	}
	f.expectLoad(func(o *LoadOptions) { o.Null = "NA" }, path)
	if !strings.Contains(f.notes.String(), `row 1, column "b": "NA" is not read as NULL`) {
		t.Errorf("got the notes %q", &f.notes)
	}
}

func TestPartitionConflictsAreReported(t *testing.T) {
	f := newFixture(t)
	const years = "SELECT CASE g WHEN 5000 THEN 2024 ELSE 2025 END AS year FROM generate_series(1, 5000) g ORDER BY g"
	for _, c := range []struct{ directory, query, expected, note string }{
		{"k=NULL", "SELECT 1 AS id", "(1,)", "read the directory k=NULL as NULL; rename it to k=%4EULL"},
		{"k=%4EULL", "SELECT 1 AS id", "(1,NULL)", ""},
		{"k=__HIVE_DEFAULT_PARTITION__", "SELECT 1 AS id", "(1,)", ""},
		{"y=1/y=2", "SELECT 1 AS id", "(1,2)", "ignored the directory y=1, because y=2"},
		{"y=2/y=2", "SELECT 1 AS id", "(1,2)", ""},
		{"year=2025", years, "(2024) (2025)",
			`column "year": "2024", and any like it, contradicts the directory year=2025`},
		{"year=2025", "SELECT 1 AS id, NULL::int AS year", "(1,)", "contradicts"},
		{"month=03/city=a%5Cb/k=NULL", `SELECT 3 AS month, 'a\b' AS city, 'NULL' AS k`, `(3,"a\\b",NULL)`, ""},
	} {
		for _, extension := range []string{".csv", ".parquet", ".arrow"} {
			f.RunQuery("DROP TABLE IF EXISTS orders")
			f.notes.Reset()
			f.expectLoad(nil, f.exportQuery(c.query, c.directory+"/orders"+extension))
			f.ExpectResult("SELECT string_agg(DISTINCT orders::text, ' ' ORDER BY orders::text) FROM orders",
				c.expected)
			notes := f.notes.String()
			if c.note == "" && strings.Contains(notes, "directory") || !strings.Contains(notes, c.note) {
				t.Errorf("%s%s: got the notes %q, expected %q", c.directory, extension, notes, c.note)
			}
		}
	}
}

func TestPartitionDirectoriesBecomeColumns(t *testing.T) {
	f := newFixture(t)
	for _, extension := range exportExtensions {
		var paths []string
		for _, directory := range []string{
			"year=2025/city=__HIVE_DEFAULT_PARTITION__/id=9", "year=2026/city=O'Hare%2F%5C%22%09/id=9",
		} {
			paths = append(paths,
				f.exportQuery("SELECT 1::int8 AS id", filepath.Join("lake", directory, "orders"+extension)))
		}
		f.expectLoad(nil, paths...)
		f.ExpectResult(columnTypesQuery, "id bigint, year bigint, city text")
		f.ExpectResult("SELECT *, city IS NULL FROM orders", "1|2025||t\n1|2026|O'Hare/\\\"\t|f")
		f.RunQuery("DELETE FROM orders; ALTER TABLE orders DROP year")
		if err := f.loadFiles(nil, paths...); err == nil || !strings.Contains(err.Error(), `no column "year"`) {
			t.Errorf("%s: got %v, expected an error for the missing partition column", extension, err)
		}
		f.expectLoad(func(o *LoadOptions) { o.IgnoreExtra = true }, paths[1])
		f.expectLoad(func(o *LoadOptions) { o.NoPartitions = true }, paths[1])
		f.ExpectResult("SELECT id, left(city, 6) FROM orders", "1|O'Hare\n1|")
		f.RunQuery("DROP TABLE orders")
	}
}
