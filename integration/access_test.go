package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// runWithEachTransport runs test over plaintext, TLS and direct TLS. dial connects with user and password over that
// transport.
func runWithEachTransport(
	t *testing.T, config server.Config,
	test func(t *testing.T, dial func(user, password string) (*harness.Conn, error)),
) {
	config = harness.WithCertificate(t, config)
	verifyFullParameters := "sslmode=verify-full&sslrootcert=" + config.TLSCert
	for name, transport := range map[string]string{
		"clear": "sslmode=disable", "TLS": verifyFullParameters,
		"direct TLS": verifyFullParameters + "&sslnegotiation=direct",
	} {
		t.Run(name, func(t *testing.T) {
			s := harness.StartServerWithConfig(t, config)
			test(t, func(user, password string) (*harness.Conn, error) {
				return s.Dial(t, transport, "user="+user, "password="+password)
			})
		})
	}
}

func requireLogin(t *testing.T) func(*harness.Conn, error) *harness.Conn {
	return func(c *harness.Conn, err error) *harness.Conn {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
}

func TestPasswordAuthentication(t *testing.T) {
	runWithEachTransport(t, server.Config{Password: "secret"},
		func(t *testing.T, dial func(user, password string) (*harness.Conn, error)) {
			requireLogin(t)(dial("postgres", "secret")).
				RunQuery(`CREATE ROLE bi LOGIN PASSWORD 'bi'; CREATE ROLE open LOGIN;
			CREATE ROLE expired LOGIN PASSWORD 'x' VALID UNTIL '2001-01-01'; CREATE ROLE team PASSWORD 'x';
			CREATE ROLE outsider LOGIN PASSWORD 'x'; REVOKE CONNECT ON DATABASE postgres FROM PUBLIC; GRANT CONNECT ON DATABASE postgres TO bi`)
			requireLogin(t)(dial("bi", "bi")).ExpectResult("SELECT current_user, system_user", "bi|scram-sha-256:bi")
			for user, sqlState := range map[string]string{
				"postgres": "28P01", "open": "28P01", "nobody": "28P01", "expired": "28P01", "team": "28000",
				"outsider": "42501",
			} {
				_, err := dial(user, "x")
				harness.ExpectSQLState(t, err, sqlState)
			}
		})
}

func TestTrustModeRequiresPasswordOfRoleThatHasOne(t *testing.T) {
	runWithEachTransport(t, server.Config{Trust: true},
		func(t *testing.T, dial func(user, password string) (*harness.Conn, error)) {
			requireLogin(t)(dial("postgres", "ignored")).RunQuery("ALTER ROLE postgres PASSWORD 'new'")
			_, err := dial("postgres", "ignored")
			harness.ExpectSQLState(t, err, "28P01")
			requireLogin(t)(dial("postgres", "new"))
		})
}

func TestChannelBinding(t *testing.T) {
	s := harness.StartServerWithConfig(t, harness.WithCertificate(t, server.Config{Password: "secret"}))
	s.Connect(t, "sslmode=require", "channel_binding=require").ExpectResult("SHOW ssl", "on")
}

func TestPlaintextAfterTLSRequestIsRejected(t *testing.T) {
	w := dialWireClient(t, harness.StartServerWithConfig(t, harness.WithCertificate(t, server.Config{})))
	w.sendMessages(&pgproto3.SSLRequest{}, &pgproto3.Query{String: "SELECT 1"})
	w.expectMessages("FATAL 08P01")
}

func TestStartRejectsInvalidConfig(t *testing.T) {
	usedAddress := harness.StartServer(t).Addr().String()
	for expected, config := range map[string]server.Config{
		"without a password":     {Listen: ":0"},
		"address already in use": {Listen: usedAddress},
		"certificate and a key":  {TLSCert: "cert.pem"},
		"cannot load the TLS":    {TLSCert: "missing.pem", TLSKey: "missing.pem"},
		`parameter "nothing"`:    {Settings: map[string]string{"nothing": "1"}},
	} {
		s, err := server.Start(config)
		if err == nil {
			err = s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error containing %q", err, expected)
		}
	}
}

func TestUnixSocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "socket") // t.TempDir may exceed the length limit of a socket path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	c := harness.StartServerWithConfig(t, server.Config{SocketDir: dir}).Connect(t, "host="+dir)
	c.ExpectResult("SELECT client_addr IS NULL, client_port FROM pg_stat_activity", "t|-1")
}

func TestPrivilegesAreCheckedAtEveryExecution(t *testing.T) {
	runWithEachTransport(t, server.Config{},
		func(t *testing.T, dial func(user, password string) (*harness.Conn, error)) {
			admin := requireLogin(t)(dial("postgres", ""))
			admin.RunQuery(`CREATE TABLE secret AS SELECT 1 AS a; CREATE VIEW report AS SELECT a FROM secret; CREATE SEQUENCE q;
			CREATE ROLE readers; GRANT SELECT ON report TO readers; CREATE ROLE bi LOGIN IN ROLE readers`)
			bi := requireLogin(t)(dial("bi", ""))
			bi.RunQuery("PREPARE report AS SELECT a FROM report")
			for range 3 { // so that the plans are cached
				admin.ExpectResult("SELECT a FROM secret", "1")
				bi.ExpectResult("EXECUTE report", "1")
			}
			for _, sql := range []string{
				"SELECT a FROM secret", "EXPLAIN SELECT a FROM secret", "SELECT 1 FROM secret WHERE false",
				"COPY secret TO STDOUT",
				"DECLARE c CURSOR WITH HOLD FOR TABLE secret", "CREATE TEMP TABLE mine AS TABLE secret",
				"SELECT 1; LOCK secret",
				"SELECT nextval('q')", "SET ROLE postgres", "SET SESSION AUTHORIZATION postgres",
				"SELECT set_config('role', 'postgres', true)",
				"SET log_statement = 'all'", fmt.Sprintf("SELECT pg_terminate_backend(%d)", admin.PgConn().PID()),
			} {
				bi.ExpectError(sql, "42501")
			}
			bi.ExpectResult("SELECT query, state IS NULL FROM pg_stat_activity WHERE usename = 'postgres'",
				"<insufficient privilege>|t")
			admin.RunQuery("REVOKE readers FROM bi")
			bi.ExpectError("EXECUTE report", "42501")
		})
}

func TestSetRole(t *testing.T) {
	const identityQuery = "SELECT session_user, current_user, current_setting('is_superuser')"
	s := harness.StartServer(t)
	c := s.Connect(t)
	c.RunQuery("CREATE TABLE secret (); CREATE ROLE team; CREATE ROLE ann LOGIN IN ROLE team; CREATE ROLE other")
	c.ExpectResult("SET ROLE ann; RESET ALL; "+identityQuery, "postgres|ann|off")
	c.ExpectError("TABLE secret", "42501")
	c.ExpectResult("BEGIN; SET LOCAL ROLE NONE; TABLE secret; COMMIT; "+identityQuery, "postgres|ann|off")
	c.ExpectResult("SET SESSION AUTHORIZATION ann; SET ROLE team; "+identityQuery, "ann|team|off")
	c.ExpectError("SET ROLE other", "42501")
	c.ExpectResult("DISCARD ALL", "")
	c.ExpectResult(identityQuery, "postgres|postgres|on")

	c.RunQuery("ALTER DATABASE postgres SET lock_timeout = '1s'; ALTER DATABASE postgres SET app.x = 'database'; ALTER ROLE ann SET lock_timeout = '2s'")
	s.Connect(t, "user=ann").ExpectResult("SELECT current_setting('lock_timeout'), current_setting('app.x')",
		"2s|database")
	_, err := s.Dial(t, "user=ann", "role=postgres")
	harness.ExpectSQLState(t, err, "42501")
}

// runAsReader runs test with a connection of role bi, which has SELECT on the model's views but not on its tables.
func runAsReader(t *testing.T, test func(admin, bi *harness.Conn)) {
	const model = `CREATE ROLE modeller; CREATE ROLE bi LOGIN PASSWORD 'bi'; GRANT CREATE ON SCHEMA public TO modeller, bi; SET ROLE modeller;
		CREATE TABLE customer (id int PRIMARY KEY, name text, code text);
		CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES customer, note text, hidden bool)
			WITH ASSOCIATIONS (MANY TO ONE JOIN customer AS _customer ON _customer.id = customer_id);
		INSERT INTO customer VALUES (1, 'ada', '7'), (2, 'bob', 'no number');
		INSERT INTO orders SELECT n, 1, '1', false FROM generate_series(1, 5000) n UNION ALL VALUES (0, 2, 'no number', true);
		CREATE VIEW filtered AS SELECT id, note FROM orders WHERE NOT hidden;
		CREATE VIEW joined AS SELECT o.id, code AS note FROM orders o JOIN customer c ON c.id = customer_id AND name = 'ada';
		CREATE VIEW followed AS SELECT id, _customer.code AS note FROM orders WHERE NOT hidden;
		CREATE VIEW tested AS SELECT id, note FROM orders WHERE EXISTS _customer[name = 'ada'];
		CREATE VIEW excluded AS SELECT id, note FROM orders WHERE id NOT IN (SELECT id FROM orders WHERE hidden);
		CREATE VIEW ranked AS SELECT id, note FROM (SELECT *, rank() OVER (ORDER BY hidden) FROM orders) r WHERE rank = 1;
		CREATE VIEW united AS SELECT id, note FROM orders WHERE id > 10 UNION ALL SELECT id, note FROM orders WHERE id BETWEEN 1 AND 10;
		CREATE VIEW passing AS SELECT id FROM orders WITH ASSOCIATIONS (orders._customer);
		GRANT SELECT ON filtered, joined, followed, tested, excluded, ranked, united, passing TO bi; RESET ROLE`
	runWithEachTransport(t, server.Config{Password: "secret"},
		func(t *testing.T, dial func(user, password string) (*harness.Conn, error)) {
			admin := requireLogin(t)(dial("postgres", "secret"))
			admin.RunQuery(model)
			test(admin, requireLogin(t)(dial("bi", "bi")))
		})
}

func TestAssociationPathsCheckPrivilegesOfTraversingRole(t *testing.T) {
	runAsReader(t, func(admin, bi *harness.Conn) {
		bi.ExpectResult("SELECT DISTINCT note FROM followed", "7")
		for _, sql := range []string{
			"SELECT _customer.name FROM passing", "SELECT id FROM passing WHERE EXISTS _customer",
			"SELECT 1 FROM passing:_customer",
			"CREATE VIEW mine AS SELECT _customer.name FROM passing; TABLE mine",
			// The optimized plans of these queries would not scan the table.
			"SELECT id FROM (SELECT id, _customer.name FROM passing) p",
			"SELECT p.id FROM passing p LEFT JOIN customer c ON c.id = p.id",
			"SELECT id FROM passing UNION ALL SELECT id FROM customer WHERE false",
		} {
			bi.ExpectError(sql, "42501")
		}
		admin.RunQuery("GRANT SELECT (id, name) ON customer TO bi")
		bi.ExpectResult("SELECT _customer.name FROM passing WHERE id = 1", "ada")
		bi.ExpectError("SELECT _customer.code FROM passing", "42501")
		admin.RunQuery("ALTER TABLE customer OWNER TO postgres")
		bi.ExpectError("SELECT id FROM followed", "42501") // checked even though the association join would be pruned
	})
}

func TestErrorsDoNotLeakRowsFilteredByView(t *testing.T) {
	runAsReader(t, func(_, bi *harness.Conn) {
		bi.RunQuery("CREATE FUNCTION positive(note text) RETURNS bool LANGUAGE sql RETURN note::int > 0")
		for view := range strings.FieldsSeq("filtered joined followed tested excluded ranked united") {
			for query, expected := range map[string]string{
				"SELECT count(*) FROM %s WHERE note::int > 0":                                                    "5000",
				"SELECT count(*) FROM %s WHERE positive(note)":                                                   "5000",
				"SELECT count(*) FROM %s WHERE id = 0 AND note::int > 0":                                         "0",
				"SELECT count(*) FROM %s WHERE 5000 / id > 0":                                                    "5000",
				"SELECT count(*) FROM %s JOIN generate_series(1, 9) n ON note::int = n":                          "5000",
				"SELECT count(*) FROM generate_series(1, 9) n WHERE n IN (SELECT note::int FROM %s)":             "1",
				"SELECT count(*) FROM generate_series(1, 9) n WHERE EXISTS (SELECT FROM %s WHERE note::int = n)": "1",
				"SELECT count(*) FROM %s GROUP BY note::int":                                                     "5000",
				"SELECT id FROM %s ORDER BY note::int, id LIMIT 1":                                               "1",
			} {
				bi.ExpectResult(fmt.Sprintf(query, view), expected)
			}
		}
	})
}

func TestUnprivilegedRoleCannotModifyObjects(t *testing.T) {
	runAsReader(t, func(_, bi *harness.Conn) {
		for _, sql := range []string{
			"INSERT INTO filtered VALUES (-1)", "UPDATE filtered SET note = ''", "DELETE FROM filtered",
			"TRUNCATE orders", "COPY orders FROM STDIN",
			"DROP VIEW filtered", "CREATE OR REPLACE VIEW passing AS SELECT 1 AS id",
			"ALTER VIEW filtered OWNER TO bi", "ALTER TABLE orders ADD extra int",
			"CREATE INDEX ON orders (note)", "COMMENT ON TABLE orders IS 'mine'",
			"CREATE TABLE mine (id int REFERENCES customer)",
			"GRANT SELECT ON orders TO bi", "GRANT modeller TO bi", "SET ROLE modeller", "DROP OWNED BY modeller",
			"REASSIGN OWNED BY modeller TO bi",
			"CREATE ROLE friend", "ALTER ROLE bi SUPERUSER", "ALTER ROLE modeller PASSWORD 'mine'",
			"CREATE DATABASE mine", "CREATE SCHEMA mine",
			"TABLE pg_authid", "TABLE pg_shadow",
		} {
			bi.ExpectError(sql, "42501")
		}
	})
}

func TestSQLCannotAccessServerFilesOrPrograms(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	runAsReader(t, func(admin, _ *harness.Conn) {
		for sql, sqlState := range map[string]string{
			"COPY orders TO '%s'": "0A000", "COPY orders FROM '%s'": "0A000",
			"COPY (SELECT 1) TO PROGRAM 'touch %s'": "0A000",
			"COPY orders FROM PROGRAM 'touch %s'":   "0A000", "LOAD '%s'": "0A000",
			"CREATE TABLESPACE place LOCATION '%s'":                   "0A000",
			"CREATE FUNCTION f() RETURNS int LANGUAGE c AS '%s', 'f'": "0A000",
			"ALTER SYSTEM SET log_directory = '%s'":                   "0A000",
			"SELECT pg_read_file('%s')":                               "42883", "SELECT pg_ls_dir('%s')": "42883",
			"SELECT lo_export(1, '%s')": "0A000", "SET timezone = '%s'": "22023",
		} {
			admin.ExpectError(fmt.Sprintf(sql, file), sqlState)
		}
	})
	if _, err := os.Stat(file); err == nil {
		t.Errorf("a statement created the file %s", file)
	}
}

func TestSessionViewsReportTLSAndBlockingPIDs(t *testing.T) {
	s := harness.StartServerWithConfig(t, harness.WithCertificate(t, server.Config{}))
	holder, waiter := s.Connect(t, "sslmode=disable"), s.Connect(t, "sslmode=require")
	holder.ExpectResult("SELECT ssl, version FROM pg_stat_ssl ORDER BY pid", "f|\nt|TLSv1.3")
	holder.RunQuery("CREATE TABLE t AS SELECT 1 AS a")
	holder.RunQuery("BEGIN; UPDATE t SET a = 2")
	done := waiter.StartQuery("UPDATE t SET a = 3")
	holder.WaitForResult(fmt.Sprintf("SELECT pg_blocking_pids(%d) = ARRAY[pg_backend_pid()]", waiter.PgConn().PID()),
		"t")
	holder.ExpectResult(fmt.Sprintf("SELECT pg_cancel_backend(%d)", waiter.PgConn().PID()), "t")
	harness.ExpectSQLState(t, <-done, "57014")
}
