package exec_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/engine/tuning/tuningtest"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// keyType maps small integers, in order, to the values of a table's key column.
type keyType struct {
	name    string
	sqlType types.T
	convert func(int64) types.Value
}

var (
	denseKeys = keyType{"dense", types.Int8, func(i int64) types.Value { return types.NewIntValue(i - 3) }}
	textKeys  = keyType{"text", types.Text, func(i int64) types.Value {
		return types.NewStringValue(fmt.Sprintf("long prefix %05d", i))
	}}
	// keyTypes cover every vector encoding, and integer ranges that suit an array, a bitmap, a hash table and none of
	// them.
	keyTypes = []keyType{
		denseKeys,
		textKeys,
		{"sparse", types.Int8, func(i int64) types.Value { return types.NewIntValue(i * 100) }},
		{"wide", types.Int8, func(i int64) types.Value { return types.NewIntValue(i << 32) }},
		{"extreme", types.Int8, func(i int64) types.Value { return types.NewIntValue((i - 500) << 53) }},
		{"float", types.Float8, func(i int64) types.Value { return types.NewFloatValue(float64(i-3) / 2) }},
		{"uuid", types.UUID, func(i int64) types.Value {
			return types.NewInt128Value(types.Int128{Hi: uint64(i / 3), Lo: uint64(i)})
		}},
		{"numeric", types.Numeric, func(i int64) types.Value {
			return types.NewStringValue(string(decimal.AppendFixedPoint(nil, 5*i-9, 1)))
		}},
	}
)

// The attributes of every test table.
const (
	// idAttr is the row number.
	idAttr catalog.Attr = iota
	keyAttr
	// tagAttr is 0, 1, 2 or NULL.
	tagAttr
	// amountAttr is below 100, or NULL.
	amountAttr
	// noteAttr is one of five strings, or NULL.
	noteAttr
)

// fixture is an in-memory cluster with generated tables, and the column ids of the plans over them.
type fixture struct {
	*testing.T
	random  *rand.Rand
	session *transaction.Session
	columns *plan.Columns
	// tableRows has the visible rows of each table, indexed by attribute.
	tableRows map[*catalog.Table][]row
}

func newFixture(t *testing.T, seed int) *fixture {
	f := &fixture{
		T: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), columns: new(plan.Columns),
		tableRows: map[*catalog.Table][]row{},
	}
	cluster, err := transaction.NewCluster(transaction.Options{
		Memory: memory.NewBudget(0), Bootstrap: storagetest.Bootstrap,
	})
	f.requireNoError(err)
	f.session, err = cluster.Connect(catalog.DefaultDatabase)
	f.requireNoError(err)
	t.Cleanup(func() {
		f.session.Close()
		f.requireNoError(cluster.Close())
	})
	return f
}

// forEachKeyType runs test in a subtest for each key type.
func forEachKeyType(t *testing.T, test func(*fixture, keyType)) {
	for seed, keys := range keyTypes {
		t.Run(keys.name, func(t *testing.T) { test(newFixture(t, seed), keys) })
	}
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// resetColumns starts the column ids of a new plan, which keeps the reference's rows narrow.
func (f *fixture) resetColumns() { f.columns = new(plan.Columns) }

// makeNullable replaces one value in eight by NULL.
func (f *fixture) makeNullable(value types.Value) types.Value {
	if f.random.IntN(8) == 0 {
		return types.Null
	}
	return value
}

// createRandomTable creates a table whose keys are NULL or one of keyCount values.
func (f *fixture) createRandomTable(keys keyType, rowCount int, keyCount int64) *catalog.Table {
	return f.createTable(keys.sqlType, rowCount, func(int64) types.Value {
		return f.makeNullable(keys.convert(f.random.Int64N(keyCount)))
	})
}

// createUniqueTable creates a table whose keys are unique, ascending and not NULL.
func (f *fixture) createUniqueTable(keys keyType, rowCount int) *catalog.Table {
	return f.createTable(keys.sqlType, rowCount, keys.convert)
}

func (f *fixture) createTable(
	keyColumnType types.T, rowCount int, generateKey func(id int64) types.Value,
) *catalog.Table {
	table := &catalog.Table{Schema: catalog.PublicSchema, Name: fmt.Sprint("t", len(f.tableRows)),
		Columns: []catalog.Column{
			{Name: "id", Type: types.Int4}, {Name: "key", Type: keyColumnType}, {Name: "tag", Type: types.Int4},
			{Name: "amount", Type: types.Int4}, {Name: "note", Type: types.Text},
		}}
	rows := make([]row, rowCount)
	for id := range int64(rowCount) {
		rows[id] = row{
			types.NewIntValue(id), generateKey(id), f.makeNullable(types.NewIntValue(f.random.Int64N(3))),
			f.makeNullable(types.NewIntValue(f.random.Int64N(100))),
			f.makeNullable(types.NewStringValue(fmt.Sprint("note ", f.random.IntN(5)))),
		}
	}
	f.requireNoError(storagetest.Commit(f.session, func(tx *transaction.Tx) error {
		table.OID = tx.NewOID()
		tx.SetCatalog(tx.Catalog().Put(table))
		tx.CreateTable(table)
		writer, err := tx.OpenWriter(table)
		if err == nil && rowCount > 0 {
			err = writer.Insert(transaction.Rows{Batch: buildBatch(table, rows)})
		}
		return err
	}))
	f.tableRows[table] = rows
	return table
}

func buildBatch(table *catalog.Table, rows []row) *vector.Batch {
	result := &vector.Batch{Rows: len(rows)}
	for attr, column := range table.Columns {
		values := make([]types.Value, len(rows))
		for i, r := range rows {
			values[i] = r[attr]
		}
		result.Columns = append(result.Columns, vector.NewFromValues(column.Type, values...))
	}
	return result
}

// deleteRows deletes every row of a new table whose id is a multiple of stride.
func (f *fixture) deleteRows(table *catalog.Table, stride int64) {
	var rowIDs []int64
	for id := int64(0); id < int64(len(f.tableRows[table])); id += stride {
		rowIDs = append(rowIDs, id)
	}
	f.requireNoError(storagetest.Commit(f.session, func(tx *transaction.Tx) error {
		snapshot, err := tx.TakeSnapshot().OpenTable(table)
		f.requireNoError(err)
		writer, err := tx.OpenWriter(table)
		f.requireNoError(err)
		_, err = writer.Delete(snapshot, rowIDs)
		return err
	}))
	f.tableRows[table] = slices.DeleteFunc(f.tableRows[table], func(r row) bool { return r[idAttr].Int%stride == 0 })
}

// runOptions configure one execution. Zero values mean the defaults, one worker and no memory limit.
type runOptions struct {
	ctx         context.Context
	thresholds  *tuning.Thresholds
	pool        *exec.Pool
	workerCount int
	memoryLimit int64
	params      []types.Value
	retained    *exec.RetainedPlan
	// onStart, if set, is called before exec.Run.
	onStart func(*exec.Env)
	// onBatch, if set, is called before each result batch is recorded.
	onBatch func() error
	// onReturn, if set, is called as soon as exec.Run returns.
	onReturn func()
}

func (o runOptions) String() string {
	return fmt.Sprintf("%d workers, thresholds: %s", o.workerCount,
		tuningtest.FormatOverrides(o.thresholds.OrDefault()))
}

// yieldingContext yields the processor at each cancellation check, so that workers interleave even on one core.
type yieldingContext struct{ context.Context }

func (c yieldingContext) Err() error {
	runtime.Gosched()
	return c.Context.Err()
}

// generateOptions returns the default options, followed by random thresholds for each of several worker counts.
func (f *fixture) generateOptions() []runOptions {
	options := []runOptions{{workerCount: 1}}
	for _, workerCount := range []int{1, 2, 4} {
		options = append(options, runOptions{
			thresholds: tuningtest.Generate(f.random.Uint64()), workerCount: workerCount,
		})
	}
	return options
}

// newParallelOptions returns options that start workerCount workers immediately, on morsels of 64 rows.
func newParallelOptions(workerCount int) runOptions {
	t := tuning.Default()
	t.MinMorselRows, t.MaxMorselRows = 64, 64
	t.EagerParallelRows, t.ParallelStartDelay, t.GatherStartDelay = 0, 0, 0
	return runOptions{thresholds: t, workerCount: workerCount}
}

// runQuery returns the rows of q in the order of delivery. It requires that the execution frees all its memory and
// cores.
func (f *fixture) runQuery(q *plan.Query, options runOptions) (rows []row, profile *metrics.Profile, err error) {
	f.Helper()
	tx := f.session.Begin()
	defer tx.Rollback()
	serverBudget := memory.NewBudget(options.memoryLimit)
	env := &exec.Env{
		Snapshot: tx.TakeSnapshot(), Workers: options.workerCount,
		Pool: cmp.Or(options.pool, exec.NewPool(options.workerCount)),
	}
	env.Context = function.Context{
		Ctx: cmp.Or(options.ctx, f.Context()), Env: new(types.Env), Memory: serverBudget.NewChild(),
	}
	env.Thresholds, env.Params, env.Retained = options.thresholds, options.params, options.retained
	if options.onStart != nil {
		options.onStart(env)
	}
	if options.workerCount > 1 {
		env.Ctx = yieldingContext{env.Ctx}
	}
	profile, err = exec.Run(q, env, func(output *vector.Batch) error {
		if options.onBatch != nil {
			if err := options.onBatch(); err != nil {
				return err
			}
		}
		rows = appendRows(rows, output)
		return nil
	})
	if options.onReturn != nil {
		options.onReturn()
	}
	env.Memory.Close()
	f.waitUntil("the execution frees its memory and cores", func() bool {
		return serverBudget.Used() == 0 && env.Pool.CountBusyCores() == 0
	})
	return rows, profile, err
}

func appendRows(rows []row, output *vector.Batch) []row {
	for i := range output.Rows {
		r := make(row, len(output.Columns))
		for c, column := range output.Columns {
			r[c] = column.GetValue(i)
			r[c].Str = strings.Clone(r[c].Str)
		}
		rows = append(rows, r)
	}
	return rows
}

const defaultTimeout = time.Minute

func (f *fixture) waitUntil(description string, condition func() bool) {
	f.Helper()
	for deadline := time.Now().Add(defaultTimeout); !condition(); runtime.Gosched() {
		if time.Now().After(deadline) {
			f.Fatalf("timed out waiting until %s", description)
		}
	}
}

// checkRows compares the rows of q with the reference implementation's, in any order.
func (f *fixture) checkRows(q *plan.Query, extraOptions ...runOptions) {
	f.Helper()
	f.compareWithReference(q, extraOptions, func(rows []row) { slices.SortFunc(rows, compareRows) })
}

// checkOrderedRows is checkRows for a plan that determines the row order.
func (f *fixture) checkOrderedRows(q *plan.Query, extraOptions ...runOptions) {
	f.Helper()
	f.compareWithReference(q, extraOptions, func([]row) {})
}

func (f *fixture) compareWithReference(q *plan.Query, extraOptions []runOptions, normalize func([]row)) {
	f.Helper()
	expected := f.evalReference(q)
	normalize(expected)
	for _, options := range append(f.generateOptions(), extraOptions...) {
		actual, _, err := f.runQuery(q, options)
		if err != nil {
			f.Fatalf("%v\n%v", err, options)
		}
		normalize(actual)
		if len(actual) != len(expected) {
			f.Fatalf("got %d rows, expected %d\n%v", len(actual), len(expected), options)
		}
		for i := range actual {
			if compareRows(actual[i], expected[i]) != 0 {
				f.Fatalf("row %d: got %v, expected %v\n%v", i, actual[i], expected[i], options)
			}
		}
	}
}

// checkError requires that q fails with SQLSTATE code.
func (f *fixture) checkError(q *plan.Query, code pgerr.Code, extraOptions ...runOptions) {
	f.Helper()
	for _, options := range append(f.generateOptions(), extraOptions...) {
		if _, _, err := f.runQuery(q, options); !pgerr.HasCode(err, code) {
			f.Fatalf("got error %v, expected SQLSTATE %s\n%v", err, code, options)
		}
	}
}

// compareRows is an arbitrary total order on rows of one type.
func compareRows(a, b row) int {
	return slices.CompareFunc(a, b, func(x, y types.Value) int {
		switch {
		case x.Null || y.Null:
			return int(types.BoolToInt(x.Null) - types.BoolToInt(y.Null))
		case x.Int != y.Int:
			return cmp.Compare(x.Int, y.Int)
		}
		return cmp.Or(cmp.Compare(x.Float, y.Float), strings.Compare(x.Str, y.Str),
			cmp.Compare(x.Int128.Hi, y.Int128.Hi), cmp.Compare(x.Int128.Lo, y.Int128.Lo))
	})
}
