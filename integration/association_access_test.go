package integration

import "testing"

func TestReaderCannotSupplyUnresolvedAssociationTarget(t *testing.T) {
	_, admin, reader := startRestrictedServer(t)
	admin.RunQuery(`CREATE VIEW staff AS SELECT id FROM employee e WITH ASSOCIATIONS (MANY TO ONE JOIN band AS _band ON _band.salary = e.salary);
		CREATE VIEW colleague AS SELECT id FROM staff WITH ASSOCIATIONS (staff._band);
		GRANT SELECT ON staff, colleague TO reader`)
	const createBand = `CREATE TEMP TABLE band AS SELECT salary FROM guess`
	reader.RunQuery(createBand)
	reader.ExpectError(`SELECT max(_band.salary) FROM staff`, "42501")
	reader.ExpectError(`SELECT max(_band.salary) FROM colleague`, "42501")
	admin.RunQuery(createBand)
	admin.ExpectResult(`SELECT max(_band.salary) FROM staff`, "777")

	admin.RunQuery(`CREATE SCHEMA payroll; CREATE TABLE payroll.band AS SELECT 1 AS salary;
		GRANT USAGE ON SCHEMA payroll TO reader; GRANT SELECT ON payroll.band TO reader`)
	reader.RunQuery(`DROP TABLE band; SET search_path = public, payroll`)
	reader.ExpectResult(`SELECT count(_band.salary) FROM staff`, "100")
}
