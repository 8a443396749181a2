package session

import (
	"fmt"
	"log/slog"
	"strconv"
	"testing"

	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// encodingClient encodes rows and discards them. It does not support COPY.
type encodingClient struct {
	Client
	row []byte
}

func (*encodingClient) SendRowDescription(*RowDescription)        {}
func (*encodingClient) SendCommandComplete(string)                {}
func (*encodingClient) SendParameterStatus(_, _ string)           {}
func (*encodingClient) SendReport(Severity, *pgerr.Error, string) {}

func (c *encodingClient) SendRows(encoder *format.RowEncoder, rows int) error {
	for row := range rows {
		c.row = encoder.AppendFields(c.row[:0], row)
	}
	return nil
}

type fixture struct {
	testing.TB
	*Session
}

func newFixture(t testing.TB) fixture {
	budget := memory.NewBudget(0)
	cluster, err := transaction.NewCluster(transaction.Options{
		Memory: budget, Bootstrap: func(tx *transaction.Tx) error { return ddl.Bootstrap(tx, "u", "d") },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cluster.Close() })
	manager := NewManager(Config{
		Cluster: cluster, Memory: budget, Pool: exec.NewPool(1), Workers: 1, MaxConnections: 1,
		Defaults: settings.NewDefaultValues(), Metrics: metrics.NewCollector(), Logger: slog.New(slog.DiscardHandler),
	})
	s, err := manager.OpenSession(&encodingClient{}, Login{User: "u", Database: "d"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return fixture{t, s}
}

func (f fixture) requireSuccess(handler func() error) {
	if err := f.HandleMessage(handler); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) runQuery(sql string) {
	f.requireSuccess(func() error { return f.ExecuteSimpleQuery(sql) })
	f.EnterIdleState()
}

func (f fixture) runAndGetPlan(sql string) *plan.Query {
	f.runQuery(sql)
	return f.lastProfile.Query
}

func TestCachedPlanInvalidation(t *testing.T) {
	const query = "SELECT sum(s.amount) FROM sale s REFERENTIAL JOIN customer c ON c.id = s.customer"
	f := newFixture(t)
	f.runQuery("CREATE TABLE customer AS SELECT 1 AS id; CREATE TABLE sale AS SELECT 1 AS customer, 5 AS amount")
	f.runQuery(query)
	for _, step := range []struct {
		sql     string
		replans bool
	}{
		{"INSERT INTO sale VALUES (1, 6)", false},
		{"SET application_name = 'other'", false},
		{"INSERT INTO sale SELECT 1, g FROM generate_series(1, 1000) g", true},
		{"INSERT INTO sale VALUES (2, 7)", true}, // violates the declaration by which the join was pruned
		{"SET coppice.enable_join_pruning = off", true},
		{"SET search_path = public", true},
		{"ALTER TABLE sale ADD note text", true},
	} {
		previousPlan := f.runAndGetPlan(query)
		f.runQuery(step.sql)
		if isReplanned := f.runAndGetPlan(query) != previousPlan; isReplanned != step.replans {
			t.Errorf("%s: got replanned = %v, expected %v", step.sql, isReplanned, step.replans)
		}
	}
}

func BenchmarkSmallStatements(b *testing.B) {
	const rowCount = 100_000
	for name, sql := range map[string]string{
		"select": "SELECT balance FROM account WHERE id = ",
		"update": "UPDATE account SET balance = balance + 1 WHERE id = ",
	} {
		createFixture := func(b *testing.B) fixture {
			f := newFixture(b)
			f.runQuery(fmt.Sprintf(`CREATE TABLE account (id int PRIMARY KEY, balance int, filler char(84));
				INSERT INTO account SELECT g, 0, '' FROM generate_series(0, %d) g`, rowCount))
			b.ReportAllocs()
			return f
		}
		b.Run(name+"/literal", func(b *testing.B) {
			f := createFixture(b)
			for i := 0; b.Loop(); i++ {
				f.runQuery(sql + strconv.Itoa(i*7919%rowCount))
			}
		})
		b.Run(name+"/prepared", func(b *testing.B) {
			f := createFixture(b)
			f.requireSuccess(func() error { return f.CreatePreparedStatement("s", sql+"$1", nil) })
			for i := 0; b.Loop(); i++ {
				f.requireSuccess(func() error {
					return f.BindPortal("", "s",
						Arguments{Values: [][]byte{strconv.AppendInt(nil, int64(i*7919%rowCount), 10)}})
				})
				f.requireSuccess(func() error { return f.ExecutePortal("", 0) })
				f.requireSuccess(f.CommitImplicitTransaction)
				f.EnterIdleState()
			}
		})
	}
}
