package bind

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	_ "github.com/coppicedb/coppice/sql/function/builtin"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// testCatalog is a catalog of test tables and views. A table's first column is its primary key if it is named id.
type testCatalog struct {
	testing.TB
	env     *Env
	nextOID catalog.OID
}

func newTestCatalog(t testing.TB, definitions ...string) *testCatalog {
	resolver := &catalog.NameResolver{
		Catalog: catalog.New(), Cluster: catalog.NewCluster("postgres", "postgres"),
		Database: catalog.DefaultDatabase, User: catalog.BootstrapRole, SearchPath: []string{"public"},
	}
	m := &testCatalog{
		t, &Env{Resolver: resolver, Types: types.NewDefaultEnv(), Cache: NewCache()}, catalog.FirstUserOID,
	}
	for _, sql := range definitions {
		m.requireNoError(sql, m.defineRelation(sql))
	}
	return m
}

func (m *testCatalog) requireNoError(sql string, err error) {
	m.Helper()
	if err != nil {
		m.Fatalf("%s: %v", sql, err)
	}
}

func (m *testCatalog) defineRelation(sql string) error {
	stmt, err := parser.ParseSingleStatement(sql)
	if err != nil {
		return err
	}
	m.nextOID += 2
	table := &catalog.Table{OID: m.nextOID, Schema: catalog.PublicSchema, Owner: catalog.BootstrapRole}
	if create := stmt.Node.GetViewStmt(); create != nil {
		view, err := DefineView(m.env, stmt)
		if err != nil {
			return err
		}
		table.Name = create.View.Relname
		table.Kind = catalog.KindView
		table.View = &catalog.View{Query: view.Query}
		table.Columns, table.Associations = view.Columns, view.Associations
	} else if err := m.defineTable(stmt, table); err != nil {
		return err
	}
	m.env.Resolver.Catalog = m.env.Resolver.Catalog.Put(table)
	return nil
}

func (m *testCatalog) defineTable(stmt *parser.Statement, table *catalog.Table) (err error) {
	table.Name = stmt.Node.GetCreateStmt().Relation.Relname
	for _, node := range stmt.Node.GetCreateStmt().TableElts {
		t, err := ResolveTypeName(m.env, node.GetColumnDef().TypeName)
		m.requireNoError(stmt.Text, err)
		table.Columns = append(table.Columns, catalog.Column{Name: node.GetColumnDef().Colname, Type: t})
	}
	if table.Columns[0].Name == "id" {
		table.Indexes = []*catalog.Index{
			{OID: m.nextOID + 1, Name: table.Name + "_pkey", Attrs: []int{0}, Unique: true, Primary: true},
		}
	}
	table.Associations, err = DefineAssociations(m.env, stmt, table)
	return err
}

func (m *testCatalog) tryBind(sql string) (*Result, error) {
	stmt, err := parser.ParseSingleStatement(sql)
	m.requireNoError(sql, err)
	return Statement(m.env, stmt, stmt.Node, nil)
}

func (m *testCatalog) bindStatement(sql string) *Result {
	m.Helper()
	result, err := m.tryBind(sql)
	m.requireNoError(sql, err)
	if outer := plan.CollectOuterCols(result.Query.Root); !outer.IsEmpty() {
		m.Errorf("%s references undefined columns: %v", sql, outer.ToSlice())
	}
	return result
}

// formatScans lists the scans of q as "table:columnCount".
func formatScans(q *plan.Query) string {
	var list []string
	plan.Walk(q.Root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok {
			list = append(list, fmt.Sprint(scan.Table.Name, ":", len(scan.Cols)))
		}
	})
	return strings.Join(list, " ")
}

func newOrderCatalog(t *testing.T) *testCatalog {
	return newTestCatalog(t,
		"CREATE TABLE customer (id int, name varchar(9), city text)",
		"CREATE TABLE line (order_id int, qty int)",
		`CREATE TABLE orders (id int, customer_id int, total numeric(8,2)) WITH ASSOCIATIONS (
			MANY TO ONE JOIN customer AS _customer ON _customer.id = customer_id, JOIN line AS _lines ON _lines.order_id = orders.id)`,
		"CREATE VIEW named AS SELECT id, total, _customer.name FROM orders o WITH ASSOCIATIONS (o._customer AS _buyer)",
		"CREATE VIEW itemised AS SELECT id, _lines.qty FROM orders",
	)
}

func TestParameterTypeInference(t *testing.T) {
	m := newOrderCatalog(t)
	for sql, expected := range map[string]string{
		"SELECT $1": "[text]",
		"SELECT * FROM orders WHERE id = $1 AND total > $2 LIMIT $3": "[integer numeric bigint]",
		"SELECT * FROM customer WHERE name = $1 OR id = ANY ($2)":    "[text integer[]]",
		"SELECT * FROM customer WHERE $1 IS NULL OR id IN ($1, $2)":  "[integer integer]",
		"SELECT $1 UNION ALL SELECT 1.5":                             "[numeric]",
		"SELECT CASE WHEN $1 THEN $2 ELSE 1::int8 END, $3::date":     "[boolean bigint date]",
		"SELECT TOP $2 _lines[qty > $1].qty FROM orders":             "[integer bigint]",
	} {
		if got := fmt.Sprint(m.bindStatement(sql).Query.Params); got != expected {
			t.Errorf("%s: got %s, expected %s", sql, got, expected)
		}
	}
	if _, err := m.tryBind("SELECT $2::int"); !pgerr.HasCode(err, pgerr.IndeterminateDatatype) {
		t.Errorf("an unused parameter: got %v", err)
	}
}

func TestOutputNamesAndTypeModifiers(t *testing.T) {
	const sql = `SELECT name, name::text, 1::int8, 1, coalesce(name, name), coalesce(name, ''), CASE WHEN true THEN id END,
		(SELECT total FROM orders), EXISTS (TABLE line), ARRAY[name] FROM customer`
	expected := []string{
		"name character varying(9)", "name text", "int8 bigint", "?column? integer", "coalesce character varying(9)",
		"coalesce character varying",
		"case integer", "total numeric(8,2)", "exists boolean", "array character varying(9)[]",
	}
	for i, out := range newOrderCatalog(t).bindStatement(sql).Query.Outputs {
		if got := out.Name + " " + out.Type.String(); got != expected[i] || (out.Number == 2) != (i == 0) {
			t.Errorf("column %d is %s from attribute %d, expected %s", i+1, got, out.Number, expected[i])
		}
	}
}

// In each statement, ^ marks the expected error position.
func TestErrorCodesPositionsAndHints(t *testing.T) {
	m := newOrderCatalog(t)
	for _, c := range []struct {
		marked string
		code   pgerr.Code
		hint   string
	}{
		{"SELECT ^nmae FROM customer", pgerr.UndefinedColumn, `"name"`},
		{"SELECT ^_custmer.name FROM orders", pgerr.UndefinedTable, `"_customer"`},
		{"SELECT ^o._custmer.name FROM orders o", pgerr.UndefinedColumn, `"_customer"`},
		{"SELECT ^_buyer.ctiy FROM named", pgerr.UndefinedColumn, `"city"`},
		{"SELECT 1 FROM orders WHERE EXISTS ^_lnes", pgerr.UndefinedColumn, `"_lines"`},
		{"SELECT ^_customer FROM orders", pgerr.UndefinedColumn, "EXISTS"},
		{"SELECT _lines[^2: qty > 1].qty FROM orders", pgerr.SyntaxError, ""},
		{"SELECT ^_customer.name FROM orders a, orders b", pgerr.AmbiguousColumn, ""},
		{"SELECT ^id FROM orders, customer", pgerr.AmbiguousColumn, ""},
		{"SELECT 1 FROM orders o, (SELECT ^o.id) s", pgerr.UndefinedTable, ""},
		{"SELECT sum(total), ^total FROM orders", pgerr.GroupingError, ""},
		{"SELECT 1 FROM orders WHERE (SELECT ^max(total) FROM line) > 1", pgerr.GroupingError, ""},
		{"SELECT 1 FROM orders WHERE id = ^'one'", pgerr.InvalidTextRepresentation, ""},
		{"SELECT id ^+ name FROM customer", pgerr.UndefinedFunction, ""},
		{"SELECT 1 FROM ^nowhere", pgerr.UndefinedTable, ""},
		{"CREATE VIEW v AS SELECT 'é', ^nope FROM orders", pgerr.UndefinedColumn, ""},
		{"CREATE VIEW v AS SELECT id FROM orders WITH ASSOCIATIONS (JOIN line ON line.order_id = ^ordrs.id)",
			pgerr.UndefinedTable, ""},
		{"CREATE VIEW v AS SELECT _l.qty FROM orders WITH ASSOCIATIONS (JOIN line AS _l ON ^_l.nope = id)",
			pgerr.UndefinedColumn, ""},
		{"CREATE VIEW v AS SELECT id FROM orders o WITH ASSOCIATIONS (^o._line)", pgerr.UndefinedColumn, `"_lines"`},
		{"CREATE TABLE t (a int) WITH ASSOCIATIONS (JOIN t AS _t ON true WITH DEFAULT FILTER ^b = 1)",
			pgerr.UndefinedColumn, ""},
	} {
		sql := strings.Replace(c.marked, "^", "", 1)
		var err error
		if strings.HasPrefix(sql, "CREATE") {
			err = m.defineRelation(sql)
		} else {
			_, err = m.tryBind(sql)
		}
		if e := pgerr.ConvertError(err); e.Code != c.code || e.Position != strings.Index(c.marked, "^") ||
			!strings.Contains(e.HintText, c.hint) {
			t.Errorf("%s: got %#v", c.marked, e)
		}
	}
}

func TestViewExpansionPrunesUnusedColumnsAndJoins(t *testing.T) {
	m := newOrderCatalog(t)
	for sql, expected := range map[string]string{
		"SELECT total FROM named":                           "orders:1",
		"SELECT total FROM (SELECT * FROM named) s":         "orders:1",
		"SELECT name FROM named":                            "orders:1 customer:2",
		"SELECT _buyer.city FROM named":                     "orders:1 customer:2",
		"SELECT id FROM itemised":                           "orders:1 line:1",
		"SELECT _customer.name, _customer.city FROM orders": "orders:1 customer:3",
	} {
		if got := formatScans(m.bindStatement(sql).Query); got != expected {
			t.Errorf("%s scans %s, expected %s", sql, got, expected)
		}
	}
	if notes := m.bindStatement("SELECT total FROM named").Query.Notes; len(notes) != 1 ||
		notes[0].Subject != "_customer" {
		t.Errorf("got notes %v, expected one for _customer", notes)
	}
	m.env.KeepJoins = true
	if got := formatScans(m.bindStatement("SELECT total FROM named").Query); got != "orders:2 customer:1" {
		t.Errorf("with KeepJoins: got scans %s, expected orders:2 customer:1", got)
	}
}

func TestRequirementsIncludePrunedJoins(t *testing.T) {
	m := newOrderCatalog(t)
	got := map[string]bool{}
	for _, r := range m.bindStatement("SELECT total, _buyer.city FROM named").Requirements {
		got[fmt.Sprint(m.env.Resolver.Catalog.FindTable(r.Object).Name, r.Attrs, " as owner: ", r.Role != 0)] = true
	}
	for _, expected := range []string{
		"named[1] as owner: false", "customer[0 2] as owner: false", "customer[0 1] as owner: true",
	} {
		if !got[expected] {
			t.Errorf("requirement %s is missing from %v", expected, got)
		}
	}
}

func TestRelativeTimeLiteralMarksPlanTransient(t *testing.T) {
	m := newTestCatalog(t, "CREATE VIEW frozen AS SELECT 'now'::timestamp AS at")
	for sql, expected := range map[string]bool{
		"SELECT 'today'::date": true, "SELECT '2020-01-01'::date, 'now'": false, "TABLE frozen": false,
	} {
		if got := m.bindStatement(sql).Transient; got != expected {
			t.Errorf("%s: got Transient %v, expected %v", sql, got, expected)
		}
	}
}

// newDeepCatalog stacks 8 views over a fact table. Each joins 13 associations, and the outermost has over 500 columns.
func newDeepCatalog(t testing.TB) *testCatalog {
	const levels, joins = 8, 13
	m := newTestCatalog(t, "CREATE TABLE v0 (id int, k int, amount int)")
	for level := 1; level <= levels; level++ {
		var columns, associations []string
		for j := range joins {
			name := fmt.Sprintf("d%d_%d", level, j)
			m.requireNoError(name,
				m.defineRelation("CREATE TABLE "+name+" (id int, a text, b text, c text, d text, e text)"))
			associations = append(associations, fmt.Sprintf("MANY TO ONE JOIN %s ON %[1]s.id = s.k", name))
			for _, c := range "abcde" {
				columns = append(columns, fmt.Sprintf("%s.%c AS %[1]s_%[2]c", name, c))
			}
		}
		sql := fmt.Sprintf("CREATE VIEW v%d AS SELECT s.*, %s FROM v%d s WITH ASSOCIATIONS (%s)",
			level, strings.Join(columns, ", "), level-1, strings.Join(associations, ", "))
		m.requireNoError(sql, m.defineRelation(sql))
	}
	return m
}

const deepQuery = "SELECT amount, d1_3_a, d8_5_e FROM v8"

func TestNestedViewExpansionPrunesJoins(t *testing.T) {
	q := newDeepCatalog(t).bindStatement(deepQuery).Query
	if got := formatScans(q); got != "v0:2 d1_3:2 d8_5:2" || q.Columns.Len() != 6 {
		t.Errorf("got scans %s and %d columns, expected v0:2 d1_3:2 d8_5:2 and 6", got, q.Columns.Len())
	}
}

func BenchmarkBind(b *testing.B) {
	m := newDeepCatalog(b)
	for name, sql := range map[string]string{"deep": deepQuery, "point": "SELECT amount FROM v0 WHERE id = $1"} {
		stmt, err := parser.ParseSingleStatement(sql)
		m.requireNoError(sql, err)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := Statement(m.env, stmt, stmt.Node, nil)
				m.requireNoError(sql, err)
			}
		})
	}
}

func TestExponentialExpansionIsLimited(t *testing.T) {
	m := newTestCatalog(t, "CREATE TABLE v0 (a int)")
	ctes := "c0 AS (TABLE v0)"
	for i := 1; i <= 40; i++ {
		view := fmt.Sprintf("CREATE VIEW v%d AS TABLE v%d UNION ALL TABLE v%[2]d", i, i-1)
		m.requireNoError(view, m.defineRelation(view))
		ctes += fmt.Sprintf(", c%d AS NOT MATERIALIZED (TABLE c%d UNION ALL TABLE c%[2]d)", i, i-1)
	}
	if _, err := m.tryBind("TABLE v40"); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
		t.Errorf("views: got %v", err)
	}
	if n := m.bindStatement("WITH " + ctes + " TABLE c40").Query.Columns.Len(); n > 10_000 {
		t.Errorf("CTEs expand to %d columns, expected at most 10000", n)
	}
}
