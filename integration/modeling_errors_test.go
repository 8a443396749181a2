package integration

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coppicedb/coppice/integration/harness"
)

func TestModelingErrorsReportPositionAndHint(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery(`CREATE TABLE item (order_id int, qty int);
		CREATE TABLE orders (id int) WITH ASSOCIATIONS (ONE TO MANY JOIN item AS _items ON order_id = id)`)
	// The caret marks the expected error position.
	for _, c := range []struct{ sql, state, suggestion string }{
		{"SELECT 'é', ^_itms.qty FROM orders", "42P01", "_items"},
		{"SELECT ^o._itme.qty FROM orders o", "42703", "_items"},
		{"SELECT id FROM orders WHERE EXISTS ^_itms[qty > 1]", "42703", "_items"},
		{"SELECT * FROM orders:^_itms", "42703", "_items"},
		{"SELECT _items[^qyt > 1].qty FROM orders", "42703", "qty"},
		{"SELECT _items[^qty].qty FROM orders", "42804", ""},
		{"SELECT _items[^2: qty > 1].qty FROM orders", "42601", ""},
		{"SELECT FROM orders LEFT MANY TO ^TWO JOIN item ON true", "42601", ""},
		{"SELECT FROM orders LEFT TEXT JOIN item ON true LANGUAGE ^item.spras", "42703", ""},
		{"SELECT FROM orders WITH CONSTANTS (id ^'x')", "42601", ""},
		{"CREATE VIEW v AS SELECT 'é' FROM orders WITH ASSOCIATIONS (JOIN item AS _i ON ^_i.orderid = id)",
			"42703", "order_id"},
		{"CREATE VIEW v AS SELECT 1 FROM orders WITH ASSOCIATIONS (^orders._itms)", "42703", "_items"},
		{"CREATE FUNCTION f (x int) RETURNS r int AS $$ BEGIN r := 1 + ^; END $$", "42601", ""},
	} {
		before, after, _ := strings.Cut(c.sql, "^")
		err := conn.ExpectError(before+after, c.state)
		if int(err.Position) != utf8.RuneCountInString(before)+1 || !strings.Contains(err.Hint, c.suggestion) {
			t.Errorf("%s: position %d, hint %q", c.sql, err.Position, err.Hint)
		}
	}
}

// SQL permits these errors, but PostgreSQL avoids them through predicate and LIMIT pushdown. So does Coppice, unless
// pushdown is disabled.
func TestDiscardedRowsRaiseNoError(t *testing.T) {
	conn := harness.StartServer(t).Connect(t)
	conn.RunQuery("CREATE TABLE p (id int, g int); INSERT INTO p VALUES (1, 1), (2, 1), (3, 2)")
	conn.ExpectResult("SELECT v FROM (SELECT g, (SELECT id FROM p q WHERE q.g = p.g) AS v FROM p) s WHERE g = 2", "3")
	conn.ExpectResult("SELECT (SELECT id FROM p q WHERE q.g = p.g) FROM p ORDER BY p.id DESC LIMIT 1", "3")
	conn.ExpectResult("SELECT v FROM (SELECT g, 6 / (g - 1) AS v FROM p) s WHERE g = 2", "6")
}
