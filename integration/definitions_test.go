package integration

import (
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

const definitionsModel = `
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE FUNCTION twice(x int) RETURNS int LANGUAGE sql RETURN x * 2;
CREATE TABLE a (id int PRIMARY KEY, x int, m mood);
CREATE TABLE b (id int PRIMARY KEY, a_id int, y int);
CREATE TABLE c (id int, b_id int) WITH ASSOCIATIONS (MANY TO ONE JOIN b AS _b ON _b.id = c.b_id WITH DEFAULT FILTER y > 0);
INSERT INTO a VALUES (1, 10, 'sad'), (2, 20, 'glad');
INSERT INTO b VALUES (1, 2, 5), (3, 1, 6);
INSERT INTO c VALUES (7, 3), (8, NULL)`

var definitionsViews = []string{
	`v AS SELECT * FROM a`,
	`v AS TABLE a`,
	`v AS SELECT x, (x)::text AS t, id::bigint, twice(a.x) FROM ONLY a WHERE m = 'sad' OR m = 'glad'::mood ORDER BY x`,
	`v AS SELECT a.*, y FROM a JOIN b ON a_id = a.id`,
	`v AS SELECT * FROM a JOIN b USING (id)`,
	`v AS SELECT * FROM a NATURAL JOIN b`,
	`v AS SELECT public.a.x FROM public.a`,
	`v AS SELECT q.x, r.p FROM (SELECT * FROM a) q, a r (k, p) WHERE k = q.id`,
	`v AS SELECT x FROM a WHERE EXISTS (SELECT FROM b WHERE y * 4 = x)`,
	`v AS WITH w AS (SELECT x FROM a) SELECT x FROM w UNION ALL SELECT y FROM b`,
	`v (p, q) AS SELECT (x + 1), id AS i FROM a`,
	`v (p) AS SELECT x AS o, count(*) FROM a GROUP BY o ORDER BY o`,
	`v (p) AS VALUES (1)`,
	`v AS SELECT id, m FROM a GROUP BY id`,
	`v AS SELECT c.id, _b.y, _b[y > 5].y AS big FROM c`,
	`v AS SELECT y FROM c:_b`,
	`v AS SELECT * FROM a WITH CONSTANTS (region = 'US')`,
	`v AS SELECT y, _a.x FROM b WITH ASSOCIATIONS (MANY TO ONE JOIN a AS _a ON _a.id = b.a_id)`,
	`v (p) AS SELECT id FROM c WITH ASSOCIATIONS (c._b AS _other)`,
	`v AS SELECT id, _other.y FROM c WHERE EXISTS _other[y > c.id - 9] WITH ASSOCIATIONS (_b AS _other)`,
	`v AS SELECT b.id FROM c, b WHERE EXISTS c._b[y = (SELECT max(y) FROM b WHERE a_id <= _b.a_id)]`,
	`v AS SELECT m.y FROM c[b_id > 0]:_b[1: y > 0] m (k)`,
	`v AS SELECT s.y, _a.x FROM (SELECT y, a_id FROM b) s WITH ASSOCIATIONS (JOIN a AS _a ON _a.id = s.a_id AND y < _a.x)`,
	`v AS SELECT y, _a.x FROM b JOIN c USING (id) WITH ASSOCIATIONS (JOIN a AS _a ON _a.id = a_id WITH DEFAULT FILTER x > y)`,
	`v AS SELECT y FROM b GROUP BY y WITH ASSOCIATIONS (JOIN a AS _a ON _a.x = y * 2)`,
	`v AS SELECT x, extra, y FROM a WITH CONSTANTS (x = 7, extra = 'text') JOIN b WITH CONSTANTS (x = 7) USING (x)`,
	`v (p, q, r) AS SELECT x, id FROM a UNION ALL BY NAME SELECT y, id FROM b`,
	`v AS SELECT a.x FROM a LEFT MANY TO ONE JOIN (b REFERENTIAL JOIN c ON b_id = b.id) ON a_id = a.id`,
	`v (p, id) AS SELECT id, y FROM a FULL JOIN b USING (id) ORDER BY id DESC LIMIT 1`,
	`v AS SELECT to_json(s)::text FROM (SELECT * FROM a, b) s`,
	`v AS SELECT k FROM (SELECT 3 AS k) _b WHERE EXISTS (SELECT FROM c WHERE EXISTS c._b[id = k])`,
	`v AS SELECT * FROM int8(1) i, ifnull(NULL, 2) n`,
	`v AS SELECT to_json(b)::text FROM b`,
	`v AS SELECT x AS p, x AS q FROM a GROUP BY p, ROLLUP (q)`,
	`v AS SELECT * FROM (SELECT 1 AS one, x FROM a GROUP BY GROUPING SETS (1, 2)) s WHERE one IS NULL`,
	`v AS SELECT ROW(ROW(x, NULL::int)) = ROW(ROW(x, NULL::int)) AS nested, (x > 10 OR true) IN (SELECT false) AS listed FROM a`,
}

var definitionsChanges = []string{
	`SELECT`,
	`ALTER TABLE a ADD y int, ADD extra int; ALTER TABLE b ADD x int`,
	`ALTER TABLE a RENAME x TO "New x"; ALTER TABLE b RENAME y TO why; ALTER TABLE c RENAME b_id TO parent`,
	`ALTER TABLE a RENAME x TO y; ALTER TABLE a RENAME id TO key; ALTER TABLE b RENAME a_id TO x`,
	`ALTER TABLE c RENAME TO c2; ALTER FUNCTION twice RENAME TO doubled; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; ALTER TYPE mood RENAME TO feeling`,
	`CREATE SCHEMA s; ALTER TABLE a RENAME TO a2; ALTER TABLE a2 SET SCHEMA s`,
}

// A view created from a deparsed definition must be equivalent to the original after any DDL on its dependencies.
func TestDeparsedViewsRoundTrip(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(definitionsModel)
	describeView := func() string {
		return conn.RunQuery(
			`SELECT attname, atttypid FROM pg_attribute WHERE attrelid = 'public.v'::regclass ORDER BY attnum`) +
			conn.RunQuery(`SELECT name, target, cardinality FROM coppice.associations WHERE source = 'v'`) +
			conn.RunQuery(`SELECT v::text FROM public.v ORDER BY 1`)
	}
	for _, view := range definitionsViews {
		for _, change := range definitionsChanges {
			if strings.Contains(view, "JOIN a AS _a") && strings.Contains(change, "TO a2") {
				continue // an association's target is resolved by name
			}
			conn.RunQuery("BEGIN; CREATE VIEW " + view + "; " + change + "; SET LOCAL search_path = ''")
			expected := describeView()
			for _, isPretty := range []string{"false", "true"} {
				deparsed := conn.RunQuery(`SAVEPOINT original; SELECT pg_get_viewdef('public.v', ` + isPretty + `)`)
				if _, err := conn.TryQuery("DROP VIEW public.v; CREATE VIEW public.v AS " + deparsed); err != nil {
					t.Errorf("%s\nafter %s\ndeparses to %s\nwhich fails: %v", view, change, deparsed, err)
				} else if got := describeView(); got != expected {
					t.Errorf("%s\nafter %s\ndeparses to %s\ngot %q, expected %q", view, change, deparsed, got, expected)
				}
				conn.RunQuery("ROLLBACK TO original")
			}
			conn.RunQuery("ROLLBACK")
		}
	}
}

// pg_dump reconstructs CREATE TABLE from the catalog, so associations must round-trip through the storage parameters.
func TestTableAssociationsAreStorageParameters(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(definitionsModel +
		`; ALTER TABLE c RENAME b_id TO parent; ALTER TABLE c RENAME TO d; ALTER TABLE b RENAME y TO z`)
	parameter := conn.RunQuery(`SELECT option_name || '=' || quote_literal(option_value) FROM pg_class, pg_options_to_table(reloptions) WHERE relname = 'd'`)
	conn.RunQuery(`DROP TABLE d; CREATE TABLE d (id int, parent int) WITH (` + parameter +
		`); INSERT INTO d VALUES (7, 3)`)
	conn.ExpectResult(`SELECT _b.z FROM d`, "6")
	conn.RunQuery(`CREATE VIEW v AS SELECT _b.z FROM d`)
	conn.ExpectError(`ALTER TABLE d RESET (associations)`, "42P16")
	conn.RunQuery(`DROP VIEW v`)
	conn.ExpectError(`ALTER TABLE d DROP parent`, "2BP01")
	conn.RunQuery(`ALTER TABLE d DROP parent CASCADE`)
	conn.ExpectResult(`SELECT count(*) FROM coppice.associations`, "0")
}

func TestDeparsedFunctionsRoundTrip(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(definitionsModel)
	for _, definition := range []string{
		`f(IN n int) RETURNS r nvarchar(3) DETERMINISTIC AS BEGIN r := :n + 10; END`,
		`f(n int) RETURNS text LANGUAGE plpgsql AS $f$ BEGIN RETURN n + 10 + length($function$$function$); END $f$`,
		`f(n int, k int DEFAULT 10) RETURNS text RETURN n + k`,
		`f(n int) RETURNS text BEGIN ATOMIC SELECT twice(n) + x - 1 FROM a WHERE a.id = n; END`,
	} {
		conn.RunQuery("BEGIN; CREATE FUNCTION " + definition +
			"; ALTER TABLE a RENAME x TO z; ALTER TABLE a RENAME TO a2; SET LOCAL search_path = ''")
		for _, quotesAll := range []string{"off", "on"} {
			conn.RunQuery("SET LOCAL quote_all_identifiers = " + quotesAll)
			deparsed := conn.RunQuery(`SELECT pg_get_functiondef('public.f'::regproc)`)
			conn.RunQuery("DROP FUNCTION public.f; " + deparsed)
			conn.ExpectResult("SELECT public.f(1)", "11")
		}
		conn.RunQuery("ROLLBACK")
	}
}

func TestUnsupportedFeaturesAreRejected(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE TABLE t (a int)`)
	for _, statement := range []string{
		`CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()`, `CREATE RULE r AS ON INSERT TO t DO NOTHING`,
		`CREATE TABLE u () INHERITS (t)`, `CREATE TABLE u (a int) PARTITION BY HASH (a)`,
		`CREATE TABLE u (a int, EXCLUDE (a WITH =))`,
		`CREATE EXTENSION hstore`, `CREATE OPERATOR === (function = f)`, `CREATE TYPE r AS RANGE (subtype = int)`,
		`CREATE TABLE u (a point)`, `CREATE TABLE u (a int4range)`, `CREATE TABLE u (a xml)`,
		`CREATE TABLE u (a tsvector)`,
		`ALTER TABLE t ENABLE ROW LEVEL SECURITY`, `CREATE POLICY p ON t`, `CREATE DATABASE d ENCODING 'LATIN1'`,
	} {
		conn.ExpectError(statement, "0A000")
	}
}

func TestDatabaseIsCopiedFromItsTemplate(t *testing.T) {
	server := harness.StartServer(t)
	admin := server.Connect(t)
	admin.RunQuery(`CREATE TABLE t (id serial); INSERT INTO t DEFAULT VALUES`)
	admin.RunQuery(`CREATE DATABASE copy TEMPLATE postgres`)
	admin.RunQuery(`INSERT INTO t VALUES (9)`)
	conn := server.Connect(t, "dbname=copy")
	conn.RunQuery(`INSERT INTO t DEFAULT VALUES`)
	conn.ExpectResult(`SELECT sum(id) FROM t`, "3")
	admin.ExpectError(`CREATE DATABASE copy`, "42P04")
	admin.ExpectError(`DROP DATABASE postgres`, "55006")
	admin.RunQuery(`DROP DATABASE copy WITH (FORCE)`)
}

func TestPermanentObjectsCannotDependOnTemporaryObjects(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE TEMP SEQUENCE s; CREATE TYPE pg_temp.e AS ENUM ('a'); CREATE TEMP TABLE fine (a e, b int DEFAULT nextval('s'))`)
	conn.ExpectError(`CREATE TABLE t (a int DEFAULT nextval('s'))`, "0A000")
	conn.ExpectError(`CREATE TABLE t (a e[])`, "0A000")
}

// A foreign key must be enforced on a statement that started before the constraint was committed.
func TestNewForeignKeyAppliesToBlockedWriter(t *testing.T) {
	server := harness.StartServer(t)
	ddlConn, writer := server.Connect(t), server.Connect(t)
	ddlConn.RunQuery(`CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (p int); INSERT INTO p VALUES (1); INSERT INTO c VALUES (1)`)
	ddlConn.RunQuery(`BEGIN; ALTER TABLE c ADD FOREIGN KEY (p) REFERENCES p`)
	deleteDone := writer.StartQuery(`DELETE FROM p`)
	server.Connect(t).WaitForResult(
		`SELECT count(*) FROM pg_stat_activity WHERE query = 'DELETE FROM p' AND state = 'active'`, "1")
	ddlConn.RunQuery(`COMMIT`)
	harness.ExpectSQLState(t, <-deleteDone, "23503")
}
