package integration

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

func withBasicAuth(user, password string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(user, password) }
}

func withHost(host string) func(*http.Request) { return func(r *http.Request) { r.Host = host } }

func TestHistoryRecordsAllExecutionModes(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(`CREATE TABLE t (k int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 5000); SELECT 'second'`)
	for _, k := range []string{"1", "2", "3"} {
		c.RunQuery(`SELECT k FROM t WHERE k = ` + k)
	}
	if _, err := c.Exec(t.Context(), `SELECT k FROM t WHERE k < $1`, 3); err != nil {
		t.Fatal(err)
	}
	c.ExpectError(`INSERT INTO t VALUES (1)`, "23505")
	c.RunQuery(`BEGIN; DECLARE c CURSOR FOR SELECT k FROM t; FETCH 1 FROM c`)
	c.ExpectResult(`SELECT query FROM coppice.queries WHERE state = 'running'`, "DECLARE c CURSOR FOR SELECT k FROM t")
	c.RunQuery(`COMMIT`)
	c.ExpectResult(`SELECT query, state, sqlstate, role, database, rows_out FROM coppice.queries WHERE query NOT LIKE 'DECLARE%' ORDER BY query_id`,
		`INSERT INTO t SELECT generate_series(1, 5000)|finished||postgres|postgres|0
SELECT 'second'|finished||postgres|postgres|1
SELECT k FROM t WHERE k = 1|finished||postgres|postgres|1
SELECT k FROM t WHERE k = 2|finished||postgres|postgres|1
SELECT k FROM t WHERE k = 3|finished||postgres|postgres|1
SELECT k FROM t WHERE k < $1|finished||postgres|postgres|2
INSERT INTO t VALUES (1)|failed|23505|postgres|postgres|0`)
	c.ExpectResult(`SELECT state FROM coppice.queries WHERE query LIKE 'DECLARE%'`, "finished")
	c.RunQuery(`SELECT k FROM t ORDER BY -k`)
	c.ExpectResult(`SELECT duration_ms > 0, peak_memory_bytes >= 5000, started <= now() FROM coppice.queries ORDER BY query_id DESC LIMIT 1`, "t|t|t")
}

func TestHistoryIsFilteredByRole(t *testing.T) {
	s := startHTTPServer(t, server.Config{Password: "boss"})
	admin := s.Connect(t)
	admin.RunQuery(`CREATE ROLE ann LOGIN PASSWORD 'a'; CREATE ROLE bob LOGIN PASSWORD 'b' IN ROLE ann;
		CREATE VIEW everything AS SELECT query FROM coppice.queries; GRANT SELECT ON everything TO PUBLIC`)
	ann, bob := s.Connect(t, "user=ann", "password=a"), s.Connect(t, "user=bob", "password=b")
	ann.RunQuery(`SELECT 'of ann'`)
	bob.RunQuery(`SELECT 'of bob'`)
	admin.RunQuery(`SELECT 'of admin'`)
	annQueryID := ann.RunQuery(`SELECT query_id FROM coppice.queries`)

	admin.ExpectResult(`SELECT string_agg(role, ' ' ORDER BY query_id) FROM coppice.queries`, "ann bob postgres")
	bob.ExpectResult(`SELECT query FROM coppice.queries`, "SELECT 'of bob'")
	bob.ExpectResult(`SELECT query FROM everything`, "SELECT 'of bob'")
	bob.ExpectResult(`SELECT count(*) FROM coppice.query_operators WHERE query_id = `+annQueryID, "0")
	admin.RunQuery(`SET ROLE ann`)
	admin.ExpectResult(`SELECT query FROM coppice.queries`, "SELECT 'of ann'")

	for _, test := range []struct {
		user, password, path string
		isVisible            bool
	}{
		{"ann", "a", "/api/queries", true}, {"ann", "a", "/api/queries/" + annQueryID, true},
		{"bob", "b", "/api/queries", false}, {"bob", "b", "/api/queries/" + annQueryID, false},
		{"bob", "b", "/api/queries?search=ann", false},
		{"postgres", "boss", "/api/queries", true}, {"postgres", "boss", "/api/queries/" + annQueryID, true},
	} {
		if _, body := fetchURL(t, formatPageURL(s, test.path),
			withBasicAuth(test.user, test.password)); strings.Contains(body, "of ann") != test.isVisible {
			t.Errorf("GET %s as %s returned %s", test.path, test.user, body)
		}
	}
}

func TestHTTPAuthenticationMatchesSQLAuthentication(t *testing.T) {
	const roles = `CREATE ROLE open LOGIN; CREATE ROLE locked LOGIN PASSWORD 'pässword'; CREATE ROLE grouping PASSWORD 'p';
		CREATE ROLE expired LOGIN PASSWORD 'p' VALID UNTIL '2001-01-01'`
	servers := map[string]*harness.Server{
		"no password":        startHTTPServer(t, server.Config{}),
		"password":           startHTTPServer(t, server.Config{Password: "boss"}),
		"password set later": startHTTPServer(t, server.Config{}),
	}
	for name, s := range servers {
		c := s.Connect(t)
		c.RunQuery(roles)
		if name == "password set later" {
			c.RunQuery(`ALTER ROLE postgres PASSWORD 'boss'`)
		}
		for _, user := range []string{"postgres", "open", "locked", "grouping", "expired", "unknown"} {
			for _, password := range []string{"", "boss", "pässword", "p"} {
				_, dialErr := s.Dial(t, "user="+user, "password="+url.QueryEscape(password))
				if status, _ := fetchURL(t, formatPageURL(s, "/api/queries"),
					withBasicAuth(user, password)); (status == http.StatusOK) != (dialErr == nil) {
					t.Errorf("%s, %s with %q: HTTP status %d, SQL login error %v", name, user, password,
						status, dialErr)
				}
			}
		}
		for _, path := range []string{"/", "/main.js", "/api/queries", "/api/models"} {
			expected := map[bool]int{true: http.StatusOK, false: http.StatusUnauthorized}[name == "no password"]
			if status, _ := fetchURL(t, formatPageURL(s, path)); status != expected {
				t.Errorf("%s: %s without credentials: got status %d, expected %d", name, path, status, expected)
			}
		}
		for _, path := range []string{"/metrics", "/healthz"} {
			if status, _ := fetchURL(t, formatPageURL(s, path), withHost("coppice:9432")); status != http.StatusOK {
				t.Errorf("%s: %s: got status %d, expected 200", name, path, status)
			}
		}
	}
}

func TestHTTPValidatesHostAndMethod(t *testing.T) {
	s := startHTTPServer(t, server.Config{})
	s.Connect(t).RunQuery(`CREATE ROLE locked LOGIN PASSWORD 'p'; CREATE ROLE open LOGIN`)
	type options = []func(*http.Request)
	for name, test := range map[string]struct {
		path     string
		options  options
		expected int
	}{
		"localhost":       {"/", options{withHost("localhost:9432")}, http.StatusOK},
		"an IPv6 address": {"/", options{withHost("[::1]:9432")}, http.StatusOK},
		"another name":    {"/api/queries", options{withHost("rebound.example")}, http.StatusForbidden},
		"a name with a local prefix": {"/api/queries", options{withHost("localhost.example:9432")},
			http.StatusForbidden},
		"another name, as a role": {"/api/queries",
			options{withHost("rebound.example"), withBasicAuth("open", "any")}, http.StatusForbidden},
		"another name, with password": {"/api/queries", options{withHost("db.example"), withBasicAuth("locked", "p")},
			http.StatusOK},
		"a POST": {"/api/queries", options{func(r *http.Request) { r.Method = http.MethodPost }},
			http.StatusMethodNotAllowed},
		"a malformed id":     {"/api/queries/x", nil, http.StatusNotFound},
		"a missing database": {"/api/models?database=missing", nil, http.StatusNotFound},
		"a missing view": {"/api/model?database=postgres&schema=public&name=missing", nil,
			http.StatusNotFound},
		"a profile for a plain role": {"/debug/cpu-profile?seconds=1", options{withBasicAuth("open", "")},
			http.StatusForbidden},
		"an overlong profile": {"/debug/cpu-profile?seconds=99999", nil, http.StatusBadRequest},
	} {
		if status, body := fetchURL(t, formatPageURL(s, test.path), test.options...); status != test.expected {
			t.Errorf("%s: got %d %s, expected %d", name, status, body, test.expected)
		}
	}
}
