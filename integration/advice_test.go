package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/integration/harness"
)

// Three items have no header: two of order 9, and one with no order. Order 1 has two items, and two notes.
const adviceSchema = `
	CREATE TABLE header (id int PRIMARY KEY, state text);
	CREATE TABLE item (id int PRIMARY KEY, header int);
	CREATE TABLE note (header int, lang text, words text);
	INSERT INTO header VALUES (1, 'X'), (2, NULL), (3, 'R');
	INSERT INTO item VALUES (1, 1), (2, 1), (3, 2), (4, 9), (5, 9), (6, NULL);
	INSERT INTO note VALUES (1, 'E', 'a'), (1, 'D', 'b'), (2, 'E', 'c');
	CREATE VIEW document AS SELECT id, coalesce(state, '') AS filled, upper(state) AS strict, 1 AS one FROM header`

func TestModelAdvice(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(adviceSchema)
	for name, test := range map[string]struct{ view, expected string }{
		"a key":            {`SELECT i.id, h.state FROM item i LEFT MANY TO ONE JOIN header h ON h.id = i.header`, ""},
		"true in the data": {`SELECT n.words, h.state FROM note n REFERENTIAL JOIN header h ON h.id = n.header`, ""},
		"a text join":      {`SELECT i.id, n.words FROM item i LEFT TEXT JOIN note n ON n.header = i.header LANGUAGE n.lang`, ""},
		"orphans": {`SELECT i.id, h.state FROM item i REFERENTIAL JOIN header h ON h.id = i.header`,
			"broken_declaration|h|3|(i.header)=(9)"},
		"a NULL key": {`SELECT h.state FROM (SELECT * FROM item WHERE id = 6) i REFERENTIAL JOIN header h ON h.id = i.header`,
			"broken_declaration|h|1|(item.header)=(null)"},
		"duplicates": {`SELECT i.id, n.words FROM item i LEFT MANY TO ONE JOIN note n ON n.header = i.header`,
			"broken_declaration|n|2|(i.header)=(1)"},
		"the source side": {`SELECT i.id, h.state FROM item i LEFT ONE TO ONE JOIN header h ON h.id = i.header`,
			"broken_declaration|h|1|(h.id)=(1)"},
		"a right join": {`SELECT i.id, n.words FROM note n RIGHT ONE TO MANY JOIN item i ON n.header = i.header`,
			"broken_declaration|n|2|(i.header)=(1)"},
		"in a CTE": {`WITH i AS MATERIALIZED (SELECT * FROM item WHERE id < 6) SELECT h.state FROM i REFERENTIAL JOIN header h ON h.id = i.header`,
			"broken_declaration|h|2|(header)=(9)"},
		"an unused association": {`SELECT id FROM item WITH ASSOCIATIONS (MANY TO ONE JOIN note AS _note ON _note.header = item.header)`,
			"broken_declaration|_note|2|(v.header)=(1)"},
		"a used association": {`SELECT id, _note.words FROM item WITH ASSOCIATIONS (MANY TO ONE JOIN note AS _note ON _note.header = item.header)`,
			"broken_declaration|_note|2|(item.header)=(1)"},
		"rows that an earlier join repeats": {`SELECT 1 AS one FROM header h LEFT JOIN item i ON i.header = h.id
			LEFT MANY TO ONE JOIN note n ON n.header = h.id`, "unprunable_join|i||\nbroken_declaration|n|1|(h.id)=(1)"},
		"a missing target": {`SELECT id FROM item WITH ASSOCIATIONS (MANY TO ONE JOIN later AS _later ON _later.id = item.id)`, "unchecked|_later||"},
		"a join to many": {`SELECT i.id, n.words FROM item i LEFT JOIN note n ON n.header = i.header`,
			"unprunable_join|n||"},
		"a filtering join": {`SELECT i.id FROM item i JOIN header h ON h.id = i.header AND h.state = 'X'`,
			"unprunable_join|h||"},
		"a full join": {`SELECT i.id FROM item i FULL JOIN header h ON h.id = i.header`, "unprunable_join|h||"},
		"read by WHERE": {`SELECT i.id FROM item i LEFT JOIN header h ON h.id = i.header WHERE h.state IS NULL`,
			"unprunable_join|h||"},
		"calculations": {`SELECT d.filled, d.strict, d.one FROM item i LEFT JOIN document d ON d.id = i.header`,
			"not_null_preserving|d.filled||\nnot_null_preserving|d.one||"},
		"a calculation under an inner join": {`SELECT d.filled FROM note n REFERENTIAL JOIN document d ON d.id = n.header`, ""},
		"a view of the advice":              {`SELECT a.kind FROM coppice.model_advice a REFERENTIAL JOIN note n ON n.words = a.fix`, "unchecked|n||\nunprunable_join|n||"},
	} {
		c.RunQuery(`CREATE VIEW v AS ` + test.view)
		if got := c.RunQuery(`SELECT kind, subject, row_count, sample_key FROM coppice.model_advice WHERE view = 'v' AND fix <> '' ORDER BY 2, 1`); got != test.expected {
			t.Errorf("%s:\ngot      %q\nexpected %q\n%s", name, got, test.expected,
				c.RunQuery(`SELECT problem FROM coppice.model_advice`))
		}
		c.RunQuery(`DROP VIEW v`)
	}
}

func TestAdviceReflectsDataChanges(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(adviceSchema + `; CREATE VIEW v AS SELECT i.id FROM item i REFERENTIAL JOIN header h ON h.id = i.header`)
	c.ExpectResult(`SELECT schema, view, problem FROM coppice.model_advice`,
		"public|v|It is declared MANY TO EXACT ONE, but 3 rows of item have no match in header.")
	c.RunQuery(`SET coppice.trust_declarations = on; DELETE FROM item WHERE id > 4`)
	c.ExpectResult(`SELECT row_count FROM coppice.model_advice`, "1")
	c.RunQuery(`INSERT INTO header VALUES (9)`)
	c.ExpectResult(`SELECT count(*) FROM coppice.model_advice`, "0")
}

func TestAdviceSamplesRequireSelectPrivilege(t *testing.T) {
	s := harness.StartServer(t)
	admin := s.Connect(t)
	admin.RunQuery(adviceSchema + `; CREATE ROLE bi LOGIN; CREATE SEQUENCE counter;
		CREATE VIEW v AS SELECT i.id FROM item i REFERENTIAL JOIN header h ON h.id = i.header;
		CREATE VIEW failing AS SELECT h.id FROM note n REFERENTIAL JOIN header h ON h.id = n.words::int;
		CREATE VIEW counting AS SELECT h.id FROM (SELECT nextval('counter') AS id) n REFERENTIAL JOIN header h ON h.id = n.id`)
	bi := s.Connect(t, "user=bi")
	const adviceQuery = `SELECT view, row_count, sample_key, problem LIKE '%"a"%' FROM coppice.model_advice WHERE kind <> 'unprunable_join' ORDER BY 1`
	bi.ExpectResult(adviceQuery, "")
	admin.RunQuery(`GRANT SELECT ON v, failing TO bi`)
	bi.ExpectResult(adviceQuery, "failing|||f\nv|||f")
	admin.RunQuery(`GRANT SELECT ON item, header, note TO bi`)
	bi.ExpectResult(adviceQuery, "failing|||t\nv|3|(i.header)=(9)|f")
	admin.RunQuery(adviceQuery)
	admin.ExpectResult(`SELECT is_called FROM counter`, "f")
}

func TestCreateViewReportsViolatedDeclaration(t *testing.T) {
	t.Parallel()
	config, err := pgconn.ParseConfig(harness.StartServer(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	var notices []string
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
		notices = append(notices, n.Severity+": "+n.Message+" "+n.Detail)
	}
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for _, test := range []struct{ sql, expected string }{
		{adviceSchema, ""},
		{`CREATE VIEW sound AS SELECT n.words FROM note n REFERENTIAL JOIN header h ON h.id = n.header`, ""},
		{`CREATE VIEW undeclared AS SELECT i.id FROM item i LEFT JOIN note n ON n.header = i.header`, ""},
		{`CREATE VIEW early AS SELECT id FROM item WITH ASSOCIATIONS (MANY TO ONE JOIN later ON later.id = item.id)`,
			""},
		{`CREATE VIEW failing AS SELECT h.id FROM note n REFERENTIAL JOIN header h ON h.id = n.words::int`, ""},
		{`CREATE VIEW broken AS SELECT i.id FROM item i REFERENTIAL JOIN header h ON h.id = i.header`,
			`NOTICE: the data breaks the declaration of "h" in view "broken" ` +
				`It is declared MANY TO EXACT ONE, but 3 rows of item have no match in header. One key is (i.header)=(9).`},
		{`CREATE VIEW above AS SELECT * FROM broken`, ""},
		{`SET statement_timeout = '2s'`, ""},
		{`CREATE VIEW endless AS SELECT h.id FROM generate_series(1, 1e15::int8) g REFERENTIAL JOIN header h ON h.id = g % 2 + 1`,
			`NOTICE: the declaration of "h" in view "endless" was not checked It could not be checked: the check took too long.`},
	} {
		notices = nil
		if err := conn.Exec(t.Context(), test.sql).Close(); err != nil || strings.Join(notices, "\n") != test.expected {
			t.Errorf("%s:\ngot      %q, %v\nexpected %q", test.sql, notices, err, test.expected)
		}
	}
}

func TestAdviceSupportsAllViewQueryShapes(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(adviceSchema +
		`; CREATE TABLE owner (id int) WITH ASSOCIATIONS (MANY TO EXACT ONE JOIN header AS _h ON _h.id = owner.id);
		CREATE VIEW passing AS SELECT id FROM owner WITH ASSOCIATIONS (owner._h)`)
	const validJoin = `note n REFERENTIAL JOIN header h ON h.id = n.header`
	for i, query := range []string{
		`SELECT 1`, `VALUES (1), (2)`, `SELECT _h.state FROM passing`, `SELECT id FROM owner:_h`,
		`SELECT id FROM owner WHERE EXISTS _h`,
		`SELECT i.id FROM item i, header h WHERE h.id = i.header`, `SELECT i.id FROM item i CROSS JOIN header`,
		`SELECT * FROM item JOIN header USING (id)`, `SELECT * FROM document FULL JOIN item USING (id)`,
		`SELECT e FROM item LEFT JOIN LATERAL unnest(ARRAY[id, header]) e ON true`,
		`SELECT e FROM item, generate_series(1, id) e`,
		`SELECT (SELECT max(h.state) FROM ` + validJoin + ` WHERE n.header = i.header) FROM item i`,
		`SELECT id FROM item i WHERE EXISTS (SELECT FROM note n LEFT MANY TO ONE JOIN header h ON h.id = i.header)`,
		`WITH a AS (SELECT h.id FROM ` + validJoin +
			`), b AS (SELECT a.id FROM a LEFT JOIN a c USING (id)) SELECT b.id FROM b LEFT JOIN b d USING (id)`,
		`WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT h.id + 1 FROM r LEFT MANY TO ONE JOIN header h ON h.id = r.id) SELECT id FROM r JOIN item USING (id)`,
		`SELECT h.id FROM ` + validJoin + ` INTERSECT SELECT id FROM item EXCEPT ALL SELECT 2`,
		`SELECT h.state, count(*), rank() OVER (ORDER BY h.state) FROM ` + validJoin +
			` GROUP BY ROLLUP (h.state) ORDER BY 1 LIMIT 2`,
		`SELECT DISTINCT ON (h.id) h.id, n.words FROM ` + validJoin,
		`SELECT j.id FROM (SELECT id, to_json(id) AS doc FROM header) j REFERENTIAL JOIN header h ON h.id::text = j.doc::text`,
		`SELECT c.relname FROM pg_class c LEFT MANY TO ONE JOIN pg_namespace n ON n.oid = c.relnamespace`,
		`SELECT i.id FROM item i LEFT MANY TO ONE JOIN (SELECT max(id) FROM header) m ON true`,
	} {
		c.RunQuery(fmt.Sprintf(`CREATE VIEW v%d AS %s`, i, query))
	}
	c.ExpectResult(`SELECT view, problem FROM coppice.model_advice WHERE kind IN ('unchecked', 'broken_declaration')`, "")
}

func TestAdviceDoesNotDependOnUnauthorizedRows(t *testing.T) {
	s := harness.StartServer(t)
	admin := s.Connect(t)
	admin.RunQuery(adviceSchema + `; CREATE ROLE bi LOGIN;
		CREATE VIEW referential AS SELECT i.id FROM item i REFERENTIAL JOIN header h ON h.id = i.header;
		CREATE VIEW undeclared AS SELECT i.id FROM item i LEFT JOIN note n ON n.header = i.header;
		CREATE VIEW keyed AS SELECT i.id FROM item i LEFT MANY TO ONE JOIN header h ON h.id = i.header;
		CREATE VIEW invoking WITH (security_invoker) AS SELECT i.id FROM item i REFERENTIAL JOIN header h ON h.id = i.header;
		CREATE VIEW english AS SELECT header FROM note WHERE lang = 'E';
		GRANT SELECT ON referential, undeclared, keyed, invoking, english TO bi; GRANT CREATE ON SCHEMA public TO bi`)
	bi := s.Connect(t, "user=bi")
	bi.RunQuery(`CREATE VIEW own AS SELECT a.header FROM english a LEFT JOIN english b USING (header)`)
	bi.ExpectResult(`SELECT view, kind FROM coppice.model_advice ORDER BY 1`,
		"invoking|unchecked\nown|unchecked\nreferential|unchecked\nundeclared|unchecked")
	const allAdviceQuery = `SELECT * FROM coppice.model_advice`
	initialAdvice := bi.RunQuery(allAdviceQuery)
	admin.RunQuery(`DELETE FROM item WHERE id > 3; DELETE FROM note WHERE lang = 'D'`)
	bi.ExpectResult(allAdviceQuery, initialAdvice)

	// row_count is reported for a view on which the role has SELECT: header 2 has no match.
	bi.RunQuery(`CREATE VIEW counted AS SELECT a.header FROM english a REFERENTIAL JOIN english b ON b.header = a.header + 1`)
	bi.ExpectResult(`SELECT row_count, sample_key FROM coppice.model_advice WHERE kind = 'broken_declaration'`, "1|")
}
