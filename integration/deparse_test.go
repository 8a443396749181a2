package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

// PostgreSQL has no form for the extensions, so the expected texts follow from the syntax in docs/modeling.md.
func TestDeparserKeepsExtensions(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(definitionsModel + `; CREATE TABLE label (id int, lang varchar(1))`)
	for query, expected := range map[string]string{
		`SELECT _b.y, _b[1: y > c.id].id FROM c`:                              `SELECT c._b.y, c._b[1: y > c.id].id FROM c;`,
		`SELECT id FROM c WHERE NOT EXISTS _b[y IN (1, 2)]`:                   `SELECT id FROM c WHERE NOT (EXISTS c._b[y = ANY (ARRAY[1, 2])]);`,
		`SELECT y FROM c[id > 1]:_b[y < 9]`:                                   `SELECT y FROM c[id > 1]:_b[y < 9] _b;`,
		`SELECT x FROM b LEFT OUTER MANY TO ONE JOIN a ON a_id = a.id`:        `SELECT a.x FROM b LEFT MANY TO ONE JOIN a ON b.a_id = a.id;`,
		`SELECT x FROM b REFERENTIAL JOIN a USING (id)`:                       `SELECT a.x FROM b INNER MANY TO EXACT ONE JOIN a USING (id);`,
		`SELECT x FROM a LEFT TEXT JOIN label l ON l.id = a.id LANGUAGE lang`: `SELECT a.x FROM a LEFT TEXT JOIN label l ON l.id = a.id LANGUAGE l.lang;`,
		`SELECT x, r FROM a WITH CONSTANTS (x = 1, r = 'US')`:                 `SELECT x, r FROM a WITH CONSTANTS (x = 1, r = 'US');`,
		`SELECT x FROM a UNION ALL BY NAME SELECT y FROM b`:                   `SELECT a.x FROM a UNION ALL BY NAME SELECT b.y FROM b;`,
		`SELECT TOP 1 ifnull(x, 0) FROM a`:                                    `SELECT COALESCE(x, 0) AS ifnull FROM a LIMIT 1;`,
	} {
		conn.RunQuery("BEGIN; CREATE VIEW v AS " + query)
		if got := strings.Join(strings.Fields(conn.RunQuery(`SELECT pg_get_viewdef('v', true)`)),
			" "); got != expected {
			t.Errorf("%s\ngot      %s\nexpected %s", query, got, expected)
		}
		conn.RunQuery("ROLLBACK")
	}
}

// PostgreSQL's form of these expressions would repeat the call of nextval.
func TestDeparserDoesNotRepeatVolatileOperands(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE SEQUENCE s;
		CREATE VIEW v AS SELECT nextval('s') BETWEEN 1 AND 1 AS a, nextval('s') IN (x, x + 1) AS b FROM (VALUES (5)) t (x)`)
	conn.RunQuery(`CREATE VIEW copied AS ` + conn.RunQuery(`SELECT pg_get_viewdef('v')`))
	conn.RunQuery(`TABLE copied`)
	conn.ExpectResult(`SELECT currval('s')`, "2")
}

func TestDeparserNeedsNoPrivilegeAndRunsNothing(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE ROLE reader; CREATE SCHEMA private; CREATE TABLE private.t (a int);
		CREATE FUNCTION private.fail(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE 'called'; END $$;
		REVOKE EXECUTE ON FUNCTION private.fail FROM PUBLIC;
		CREATE VIEW v AS SELECT private.fail(1) + 1 / 0 AS a FROM private.t;
		SET ROLE reader`)
	conn.ExpectResult(`SELECT pg_get_viewdef('v')`, " SELECT (private.fail(1) + (1 / 0)) AS a\n   FROM private.t;")
}

// Each BETWEEN or IN doubles the normalized form of its operand.
func TestDeparserKeepsSyntaxPastStepLimit(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	const depth = 40
	for _, test := range []string{" BETWEEN true AND true)", " IN (y, y))"} {
		conn.RunQuery(`BEGIN; CREATE TABLE t (x boolean, y boolean); INSERT INTO t VALUES (false, true);
			CREATE VIEW v AS SELECT ` + strings.Repeat("(", depth) + "x" + strings.Repeat(test, depth) + ` AS a FROM t;
			ALTER TABLE t RENAME x TO z; SET LOCAL search_path = ''`)
		expected := " SELECT " + strings.Repeat("(", depth-1) + "z" + strings.Repeat(test, depth)
		conn.ExpectResult(`SELECT pg_get_viewdef('public.v')`,
			strings.TrimSuffix(expected, ")")+" AS a\n   FROM public.t;")
		conn.RunQuery(`ROLLBACK`)
	}
}

// Each level gains a cast of its argument, which takes the normalized form past the parser's depth limit.
func TestDeparserRejectsTextPastDepthLimit(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	const depth = 240
	conn.RunQuery(`CREATE TABLE t (s varchar);
		CREATE VIEW v AS SELECT ` + strings.Repeat("lower(", depth) + "s" + strings.Repeat(")::varchar",
		depth) + ` FROM t`)
	conn.ExpectError(`SELECT pg_get_viewdef('v')`, "54001")
	conn.ExpectError(`SELECT definition FROM pg_views WHERE viewname = 'v'`, "54001")
}

func TestDeparserKeepsUtilityStatementsOfBody(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE TABLE t (a int); CREATE TABLE u (a int);
		CREATE PROCEDURE p() BEGIN ATOMIC DELETE FROM t; TRUNCATE u; delete from u; END; ALTER TABLE t RENAME TO t2`)
	conn.ExpectResult(`SELECT pg_get_function_sqlbody('p'::regproc)`,
		"BEGIN ATOMIC\n DELETE FROM t2 t;\n TRUNCATE u; delete from u; END")
}

func TestDeparsedBodiesFollowRenamedQualifiers(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE SCHEMA s; CREATE TABLE s.t (a int[] CHECK (s.t.a[1] > 0)); CREATE VIEW v AS SELECT s.t.a FROM s.t;
		CREATE FUNCTION f(n int) RETURNS int BEGIN ATOMIC
			UPDATE s.t SET a[1] = t.a[1] + f.n; UPDATE v SET a[1] = v.a[1] * 2 RETURNING a[1]; END;
		INSERT INTO s.t VALUES ('{1}');
		ALTER TABLE s.t RENAME a TO b; ALTER TABLE s.t RENAME TO u; ALTER SCHEMA s RENAME TO r;
		ALTER VIEW v RENAME a TO c; ALTER FUNCTION f RENAME TO g`)
	conn.ExpectResult(`SELECT g(1)`, "4")
	conn.RunQuery(conn.RunQuery(`SELECT pg_get_functiondef('g'::regproc)`))
	conn.ExpectResult(`SELECT g(1)`, "10")
	conn.ExpectResult(`SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'r.u'::regclass`,
		"CHECK ((b[1] > 0))")
}

func TestDeparserPrintsAssignmentToLaterIdentity(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE TABLE t (id int NOT NULL); CREATE PROCEDURE p() BEGIN ATOMIC INSERT INTO t VALUES (1); UPDATE t SET id = 2; END;
		ALTER TABLE t ALTER id ADD GENERATED ALWAYS AS IDENTITY`)
	conn.ExpectResult(`SELECT pg_get_function_sqlbody('p'::regproc)`,
		"BEGIN ATOMIC\n INSERT INTO t (id)\n   VALUES (1);\n UPDATE t SET id = 2;\nEND")
}

func TestDefinitionDependsOnSelectedField(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE TABLE t (a int, b int, c int); CREATE FUNCTION f(x t) RETURNS int RETURN (x).c; CREATE TYPE pair AS (l int, r int);
		CREATE TABLE u (p pair CHECK ((p).r > 0))`)
	conn.ExpectError(`ALTER TABLE t DROP c`, "2BP01")
	conn.RunQuery(`ALTER TABLE t DROP b`)
	conn.ExpectResult(`SELECT conkey::text, pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'u_p_check'`,
		"{1}|CHECK (((p).r > 0))")
}

func TestDeparsedRowTypesFollowRenamedColumns(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	for query, expected := range map[string]string{
		`SELECT t FROM public.t`:                                                "(1,2)",
		`SELECT array_agg(t) FROM public.t`:                                     `{"(1,2)"}`,
		`SELECT (ROW(3, 4)::t).a, (json_populate_record(ROW(5, 6)::t, '{}')).b`: "3|6",
		`SELECT (ROW(3, 4)::t).*`:                                               "3|4",
	} {
		conn.RunQuery(`BEGIN; CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 2); CREATE VIEW v AS ` +
			query + `;
			ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; SET LOCAL search_path = ''`)
		conn.RunQuery(`CREATE VIEW public.copied AS ` + conn.RunQuery(`SELECT pg_get_viewdef('public.v')`))
		conn.ExpectResult(`TABLE public.copied`, expected)
		conn.RunQuery(`ROLLBACK`)
	}
}

func TestDeparsedAssociationConditionsFollowTheirObjects(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(definitionsModel + `; CREATE VIEW v AS SELECT y, _a.x FROM b WITH ASSOCIATIONS (
		JOIN a AS _a ON _a.id = a_id AND twice(y) > 0 AND EXISTS (SELECT FROM c WHERE c.id = 7)
		WITH DEFAULT FILTER m = 'sad' OR m = NULL::mood)`)
	conn.RunQuery(`ALTER FUNCTION twice RENAME TO doubled; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
		ALTER TYPE mood RENAME TO feeling; ALTER TABLE c RENAME TO d; SET search_path = ''`)
	conn.RunQuery(`CREATE VIEW public.copied AS ` + conn.RunQuery(`SELECT pg_get_viewdef('public.v')`))
	for _, view := range []string{"v", "copied"} {
		conn.ExpectResult(`SELECT y FROM public.`+view+` WHERE x = 10`, "6")
		conn.ExpectResult(`SELECT count(x) FROM public.`+view, "1")
	}
}

func TestDefinitionOfTableAssociationIgnoresSearchPath(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(definitionsModel +
		`; CREATE TABLE d (id int) WITH ASSOCIATIONS (JOIN a AS _a ON _a.id = twice(d.id))`)
	conn.ExpectResult(`SELECT reloptions[1] FROM pg_class WHERE relname = 'd'`,
		"associations=JOIN a AS _a ON _a.id = public.twice(d.id)")
}

// pg_dump turns check_function_bodies off, and does not order a table after the objects that its associations name.
func TestDefinitionOfAssociationMayPrecedeItsObjectsInRestore(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	const create = `CREATE TABLE t (id int) WITH ASSOCIATIONS (JOIN t AS _t ON _t.id IN (SELECT id FROM later))`
	conn.ExpectError(create, "42P01")
	conn.RunQuery(`SET check_function_bodies = off`)
	conn.RunQuery(create + `; CREATE TABLE later AS SELECT 2 AS id; INSERT INTO t VALUES (1), (2)`)
	conn.ExpectResult(`SELECT sum(_t.id) FROM t`, "4")
	conn.RunQuery(`CREATE TABLE u (_t int) WITH ASSOCIATIONS (JOIN t AS _t ON true)`)
}

// PostgreSQL's form parenthesizes each link of a chain, which would exceed the parser's depth limit.
func TestDeparsedLongChainsCanBeParsed(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE TABLE t (a int, s text); INSERT INTO t VALUES (1, 'x')`)
	conn.RunQuery(`CREATE VIEW v AS SELECT a` + strings.Repeat(" + a",
		899) + ` AS total, length(s` + strings.Repeat(" || s", 899) + `),
		0 IN (a` + strings.Repeat(", a", 2000) + `) AS is_listed FROM t`)
	conn.RunQuery(`ALTER TABLE t RENAME a TO b`)
	conn.RunQuery(`CREATE VIEW copied AS ` + conn.RunQuery(`SELECT pg_get_viewdef('v')`))
	conn.ExpectResult(`TABLE copied`, "900|900|f")
}

// The lengths cover the one at which the normalized form reaches the parser's depth limit, and those at which its casts
// would.
func TestDeparsedChainsWithImplicitCastsCanBeParsed(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE TABLE t (s varchar(1)); INSERT INTO t VALUES ('x')`)
	for _, length := range []int{162, 163, 164, 165, 166, 167, 480} {
		conn.RunQuery(`BEGIN; CREATE VIEW v AS SELECT s` + strings.Repeat(" || s || 'y'", length) + ` AS joined FROM t`)
		conn.RunQuery(`CREATE VIEW copied AS ` + conn.RunQuery(`SELECT pg_get_viewdef('v')`))
		conn.ExpectResult(`TABLE copied`, "x"+strings.Repeat("xy", length))
		conn.RunQuery(`ROLLBACK`)
	}
}

func TestDeparserPrintsWidestTable(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	columns := make([]string, 1600)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d bigint DEFAULT %[1]d", i)
	}
	conn.RunQuery(`CREATE TABLE wide (` + strings.Join(columns,
		", ") + `, CHECK (c1599 > 0)); CREATE VIEW v AS TABLE wide`)
	conn.ExpectResult(`SELECT count(*) FROM information_schema.columns WHERE table_name = 'wide' AND column_default = (ordinal_position - 1)::text`, "1600")
	conn.ExpectResult(`SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'wide'::regclass`,
		"CHECK ((c1599 > 0))")
	conn.ExpectResult(`SELECT right(pg_get_viewdef('v'), 24)`, "\n    c1599\n   FROM wide;")
}
