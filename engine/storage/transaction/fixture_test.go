package transaction_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
)

type (
	row       = storagetest.Row
	statement = storagetest.Statement
)

const (
	accounts storagetest.Table = "accounts"
	entries  storagetest.Table = "entries"
)

// fixture is a cluster in which accounts has a primary key and the keys 0 to 9, and entries has neither.
type fixture struct {
	testing.TB
	*transaction.Cluster
}

func newFixture(t testing.TB) fixture { return newLimitedFixture(t, 0) }

func newLimitedFixture(t testing.TB, limit int64) fixture {
	budget := memory.NewBudget(limit)
	c, err := transaction.NewCluster(transaction.Options{Memory: budget, Bootstrap: storagetest.Bootstrap})
	f := fixture{t, c}
	f.requireNoError(err)
	t.Cleanup(func() {
		f.requireNoError(c.Close())
		if budget.Used() != 0 {
			t.Errorf("%d bytes are still charged", budget.Used())
		}
	})
	f.commitStatements(accounts.Create(storagetest.PrimaryKey), entries.Create(),
		accounts.Insert(storagetest.GenerateRows(0, 10)...))
	return f
}

func (f fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) requireSQLState(code pgerr.Code, err error) {
	f.Helper()
	if !pgerr.HasCode(err, code) {
		f.Fatalf("got %v, expected SQLSTATE %s", err, code)
	}
}

func (f fixture) connectDatabase(database catalog.OID) *transaction.Session {
	s, err := f.Connect(database)
	f.requireNoError(err)
	f.Cleanup(s.Close)
	return s
}

func (f fixture) connectDefault() *transaction.Session {
	return f.connectDatabase(catalog.DefaultDatabase)
}

func (f fixture) tryCommit(statements ...statement) error {
	s, err := f.Connect(catalog.DefaultDatabase)
	f.requireNoError(err)
	defer s.Close()
	return storagetest.Commit(s, statements...)
}

func (f fixture) commitStatements(statements ...statement) {
	f.Helper()
	f.requireNoError(f.tryCommit(statements...))
}

// client is an open transaction.
type client struct {
	fixture
	*transaction.Tx
	session *transaction.Session
}

func (f fixture) beginTx(level transaction.Isolation, statements ...statement) client {
	f.Helper()
	s := f.connectDefault()
	c := client{f, s.Begin(), s}
	c.SetIsolation(level)
	c.execute(statements...)
	return c
}

func (c client) tryExecute(statements ...statement) error {
	return storagetest.Run(c.Tx, statements...)
}

func (c client) execute(statements ...statement) {
	c.Helper()
	c.requireNoError(c.tryExecute(statements...))
}

// startBlockedStatement starts s, which must block on a lock, and returns a function that waits for its result.
func (c client) startBlockedStatement(s statement) func() error {
	c.Helper()
	result := make(chan error, 1)
	go func() { result <- c.tryExecute(s) }()
	for !c.session.IsWaiting() {
		select {
		case err := <-result:
			c.Fatalf("the statement returned %v without waiting for a lock", err)
		case <-time.After(100 * time.Microsecond):
		}
	}
	return func() error { return <-result }
}

func sortByKey(rows []row) []row {
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Amount, b.Amount), cmp.Compare(a.Note, b.Note))
	})
	return rows
}

// checkAmount returns a statement that checks the amount of the account key. expected is -1 for a missing account.
func (f fixture) checkAmount(key, expected int64) statement {
	return func(tx *transaction.Tx) error {
		var rows []row
		err := accounts.Scan(&rows)(tx)
		got := int64(-1)
		if i := slices.IndexFunc(rows, func(r row) bool { return r.Key == key }); i >= 0 {
			got = rows[i].Amount
		}
		if got != expected {
			f.Errorf("account %d has amount %d, expected %d", key, got, expected)
		}
		return err
	}
}

func (f fixture) takeSnapshot(t storagetest.Table) (snapshot *table.Snapshot) {
	f.commitStatements(func(tx *transaction.Tx) (err error) {
		snapshot, err = t.OpenSnapshot(tx)
		return err
	})
	return snapshot
}

func (f fixture) waitUntil(description string, condition func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timed out waiting until %s", description)
		}
	}
}
