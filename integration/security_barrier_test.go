package integration

import (
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

// securityBarrierSchema has a row whose body is not an integer. Casting it raises an error whose message contains the
// value.
const securityBarrierSchema = `
CREATE ROLE reader LOGIN;
CREATE ROLE modeller;
GRANT CREATE ON SCHEMA public TO reader, modeller;
CREATE TABLE note (id int PRIMARY KEY, tenant int, body text);
CREATE TABLE membership (tenant int, member text);
INSERT INTO note VALUES (1, 1, '1'), (2, 2, 'secret');
INSERT INTO membership SELECT i, CASE i WHEN 2 THEN 'other' ELSE 'reader' END FROM generate_series(1, 2000) i;
CREATE VIEW filtered AS SELECT * FROM note WHERE tenant IN (SELECT tenant FROM membership WHERE member = 'reader');
CREATE VIEW joined AS SELECT n.* FROM note n JOIN membership m ON m.tenant = n.tenant AND m.member = 'reader';
GRANT ALL ON filtered, joined TO reader, modeller;
SET ROLE modeller;
CREATE VIEW remodelled AS SELECT * FROM joined WHERE body::int > 0;
GRANT SELECT ON remodelled TO reader;
RESET ROLE`

// Each statement fails only if the reader's expression is evaluated on the row that the view filters out.
func TestSecurityBarrierBlocksFalliblePredicates(t *testing.T) {
	server := harness.StartServer(t)
	server.Connect(t).RunQuery(securityBarrierSchema)
	reader := server.Connect(t, "user=reader")
	// Calling get_zero disables speculative planning, where the retry with an exact plan would mask the error.
	reader.RunQuery(`CREATE FUNCTION get_zero() RETURNS int LANGUAGE plpgsql AS $$ BEGIN LOOP RETURN 0; END LOOP; END $$`)
	reader.ExpectResult("SELECT id FROM remodelled", "1")
	statements := []string{
		"SELECT {zero} FROM {view} WHERE body::int = -1",
		"SELECT {zero} FROM {view} WHERE random() * body::int = -1",
		"CREATE TEMP VIEW own AS SELECT * FROM {view} WHERE body::int = -1; SELECT {zero} FROM own",
		"CREATE VIEW own AS SELECT * FROM {view}; CREATE VIEW outermost AS SELECT * FROM own WHERE body::int = -1; SELECT {zero} FROM outermost",
		"CREATE VIEW own WITH (security_invoker) AS SELECT * FROM {view} WHERE body::int = -1; SELECT {zero} FROM own",
		"CREATE FUNCTION count_rows() RETURNS bigint LANGUAGE sql STABLE SECURITY DEFINER AS 'SELECT count(*) FROM {view} WHERE body::int = -1'; SELECT count_rows()",
		"CREATE FUNCTION list_rows() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT id FROM {view} WHERE body::int = -1'; SELECT {zero} FROM list_rows()",
		"CREATE TEMP TABLE probe (id int) WITH ASSOCIATIONS (JOIN {view} AS _hidden ON _hidden.id = probe.id); INSERT INTO probe VALUES (2);" +
			"SELECT {zero}, _hidden[body::int = -1].id FROM probe",
		"WITH shared AS MATERIALIZED (TABLE {view}) SELECT {zero} FROM shared WHERE body::int = -1",
		"SELECT {zero} FROM {view}, LATERAL (SELECT WHERE body::int = -1) x",
		"SELECT {zero} FROM {view}, generate_series(1, body::int)",
		"SELECT {zero} FROM {view} v JOIN (VALUES (1), (2)) k(id) ON k.id = v.body::int",
		"SELECT {zero} FROM (VALUES (2)) k(id) WHERE EXISTS (SELECT FROM {view} v WHERE v.id = k.id AND body::int = -1)",
		"SELECT {zero}, (SELECT max(body::int) FROM {view} v WHERE v.id = k.id) FROM (VALUES (2)) k(id)",
		"SELECT {zero}, sum(body::int) FROM {view} GROUP BY tenant",
		"SELECT {zero} FROM {view} ORDER BY body::int LIMIT 1",
		"SELECT {zero} FROM (TABLE {view} UNION ALL TABLE {view}) u WHERE body::int = -1",
		"UPDATE filtered SET body = body WHERE body::int = {zero}",
		"DELETE FROM filtered WHERE body::int = {zero}",
		"CREATE TEMP VIEW own AS SELECT * FROM filtered WHERE body::int = -1; DELETE FROM own WHERE id > {zero}",
	}
	for _, statement := range statements {
		for _, view := range []string{"filtered", "joined"} {
			for _, zero := range []string{"0", "get_zero()"} {
				sql := strings.NewReplacer("{view}", view, "{zero}", zero).Replace(statement)
				reader.RunQuery("BEGIN")
				if _, err := reader.TryQuery(sql); err != nil {
					t.Errorf("%s: %v", sql, err)
				}
				reader.RunQuery("ROLLBACK")
			}
		}
	}
}
