package clients

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/examples/purchasing"
	"github.com/coppicedb/coppice/integration/harness"
)

func TestPsqlDescribesViewAssociations(t *testing.T) {
	s := harness.StartServer(t)
	s.Connect(t).RunQuery(readFile(t, "testdata/model.sql"))
	description := captureOutput(t, newCommand(t, "psql", "-X", "-c", `\d+ purchases`, s.URL()))
	if _, definition, _ := strings.Cut(description, "View definition:"); !strings.Contains(definition,
		"MANY TO ONE JOIN vendors AS _vendor ON _vendor.id = purchase.vendor_id") {
		t.Errorf("the association is not in the definition:\n%s", description)
	}
}

func TestDumpPreservesAssociations(t *testing.T) {
	const tableAssociation = `CREATE TABLE note (vendor_id int, body text) WITH ASSOCIATIONS (MANY TO ONE JOIN vendors AS _vendor ON _vendor.id = vendor_id);
		INSERT INTO note VALUES (2, E'two\nlines')`
	const extendedViews = `CREATE TABLE label (id int, lang varchar(1), name text); INSERT INTO label VALUES (2, 'E', 'two');
		CREATE VIEW labeled AS SELECT n.body, l.name, n._vendor[1: id > 0].id FROM note n LEFT TEXT JOIN label l ON l.id = n.vendor_id LANGUAGE l.lang
			WHERE EXISTS n._vendor._purchases[amount BETWEEN 1 AND 10] WITH ASSOCIATIONS (n._vendor AS _supplier);
		CREATE VIEW combined (name, origin, amount) AS SELECT name, source FROM labeled WITH CONSTANTS (source = 'note')
			UNION ALL BY NAME SELECT amount FROM note[vendor_id = 2]:_vendor._purchases p REFERENTIAL JOIN label ON label.id = p.vendor_id;
		ALTER TABLE label RENAME name TO caption; ALTER TABLE note RENAME TO remark`
	catalogQueries := []string{
		"SELECT * FROM coppice.associations ORDER BY 1, 2, 3",
		"SELECT viewname, definition FROM pg_views WHERE schemaname = 'public' ORDER BY 1",
		"SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace",
		"SELECT relname, relacl FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1",
	}
	for name, model := range map[string]struct{ script, query, expected string }{
		"paths": {readFile(t, "testdata/model.sql") + tableAssociation,
			"SELECT body, _vendor._purchases.amount FROM note", "two\nlines|7.25"},
		"renamed": {
			readFile(t, "testdata/model.sql") + tableAssociation + ";" + extendedViews,
			"SELECT max(name), max(origin), sum(amount), (SELECT _supplier.id FROM labeled) FROM combined",
			"two|note|7.25|2",
		},
		"purchasing": {purchasing.Script(0),
			"SELECT period_of('20240229'), count(vendor_name) FROM purchase_order_item", "202402|0"},
	} {
		t.Run(name, func(t *testing.T) {
			s, archive := harness.StartServer(t), filepath.Join(t.TempDir(), "archive")
			original := s.Connect(t)
			original.RunQuery(model.script)
			captureOutput(t, newCommand(t, "pg_dump", "--format=custom", "--file", archive, s.URL()))
			original.RunQuery("CREATE DATABASE restored")
			captureOutput(t, newCommand(t, "pg_restore", "--exit-on-error", "--dbname",
				s.URL()+"&dbname=restored", archive))
			restored := s.Connect(t, "dbname=restored")
			for _, catalogQuery := range catalogQueries {
				restored.ExpectResult(catalogQuery, original.RunQuery(catalogQuery))
			}
			restored.ExpectResult(model.query, model.expected)
		})
	}
}

func TestDumpPreservesSettingDependentConstants(t *testing.T) {
	const settings = "SET timezone = 'Asia/Kolkata'; SET datestyle = 'SQL, DMY'; SET intervalstyle = sql_standard"
	s, archive := harness.StartServer(t), filepath.Join(t.TempDir(), "archive")
	ddlConn := s.Connect(t)
	ddlConn.RunQuery(settings)
	ddlConn.RunQuery(`CREATE TABLE archive (); CREATE TYPE grade AS ENUM ('a', 'b'); CREATE TYPE stay AS (day date, length interval);
		CREATE VIEW constants AS SELECT '2024-06-30 12:00'::timestamptz AS instant, date '01/02/2024' AS day, '-1 2:03:04'::interval AS span,
			'{archive}'::regclass[] AS relations, 'grade'::regtype AS type, '{a}'::grade[] AS grades, '(01/02/2024,-1 2:03:04)'::stay AS stay,
			interval '1' year AS year, '12:00'::timetz AS noon, '01/02/2024 12:00' BETWEEN date '2024-02-01' AND timestamp '2024-02-01 11:00' AS early;
		CREATE VIEW repeated AS SELECT DISTINCT ON (d > '01/02/2024') d > '01/02/2024' AS is_later, (d = ANY ('{01/02/2024}'))::int AS is_listed
			FROM (VALUES (date '2024-02-01')) days (d) GROUP BY d > '01/02/2024', d = ANY ('{01/02/2024}') ORDER BY d > '01/02/2024';
		CREATE VIEW moments AS SELECT 'now'::timestamptz AS instant, 'today'::timestamptz AS midnight;
		CREATE FUNCTION get_day(days date[] DEFAULT '{05/06/2024}') RETURNS date[] RETURN days || '03/04/2024'::date;
		CREATE DOMAIN listed AS date CHECK (VALUE = ANY ('{01/02/2024}'));
		CREATE TABLE booking (day listed CHECK (day = ANY ('{01/02/2024}')), at timestamptz DEFAULT '2024-06-30 12:00',
			span interval DEFAULT interval '1' day, is_first boolean GENERATED ALWAYS AS (CASE day WHEN '01/02/2024' THEN true END) STORED);
		CREATE UNIQUE INDEX ON booking (day) WHERE day = ANY ('{01/02/2024}')`)
	ddlConn.RunQuery("ALTER TYPE grade RENAME VALUE 'a' TO 'z'")
	captureOutput(t, newCommand(t, "pg_dump", "--format=custom", "--file", archive, s.URL()))
	original := s.Connect(t)
	original.RunQuery("CREATE DATABASE restored")
	captureOutput(t, newCommand(t, "pg_restore", "--exit-on-error", "--dbname", s.URL()+"&dbname=restored", archive))

	restored := s.Connect(t, "dbname=restored")
	restored.ExpectResult("TABLE moments", original.RunQuery("TABLE moments"))
	for _, c := range []*harness.Conn{original, restored} {
		c.ExpectResult("TABLE constants",
			`2024-06-30 06:30:00+00|2024-02-01|-1 days -02:03:04|{archive}|grade|{z}|(2024-02-01,"-1 days -02:03:04")|1 year|12:00:00+05:30|f`)
		c.ExpectResult("TABLE repeated", "f|1")
		c.ExpectResult("SELECT get_day()", "{2024-06-05,2024-04-03}")
		c.ExpectResult("INSERT INTO booking VALUES ('2024-02-01') RETURNING *",
			"2024-02-01|2024-06-30 06:30:00+00|1 day|t")
		c.ExpectError("INSERT INTO booking VALUES ('2024-02-01')", "23505")
	}

	// A definition that is deparsed with one session's settings is parsed with different settings.
	ddlConn.RunQuery("CREATE VIEW copied AS " + original.RunQuery("SELECT pg_get_viewdef('constants')"))
	original.ExpectResult("TABLE copied", original.RunQuery("TABLE constants"))
	ddlConn.ExpectResult("SELECT routine_definition FROM information_schema.routines WHERE routine_name = 'get_day'",
		"RETURN (days || '03/04/2024'::date)")
}
