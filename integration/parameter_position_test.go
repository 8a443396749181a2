package integration

import (
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

func TestParameterIsRejectedWhereLiteralIsRequired(t *testing.T) {
	s := harness.StartServer(t)
	c := s.Connect(t)
	c.RunQuery("CREATE ROLE r LOGIN PASSWORD 'old'")
	for _, sql := range []string{"ALTER ROLE r PASSWORD $1", "SELECT interval $1 day", "SET application_name = $1"} {
		_, err := c.PgConn().ExecParams(t.Context(), sql, [][]byte{[]byte("1")}, nil, nil, nil).Close()
		harness.ExpectSQLState(t, err, "42601")
		c.ExpectError(sql, "42601")
		c.ExpectError("DO $$ BEGIN EXECUTE '"+sql+"' USING '1'; END $$", "42601")
		c.ExpectError("CREATE FUNCTION f(text) RETURNS void LANGUAGE sql AS $$ "+sql+" $$", "42601")
		c.ExpectError("CREATE FUNCTION f(text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN "+sql+"; END $$", "42601")
	}
	_, err := s.Dial(t, "user=r")
	harness.ExpectSQLState(t, err, "28P01")
	s.Connect(t, "user=r", "password=old")
}
