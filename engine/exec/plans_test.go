package exec_test

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"

	// The built-in functions register themselves.
	_ "github.com/coppicedb/coppice/sql/function/builtin"
)

// tableScan is a scan of a test table, with a reference to each of its columns.
type tableScan struct {
	node                       *plan.Scan
	id, key, tag, amount, note *plan.Col
}

func (f *fixture) newScan(table *catalog.Table) tableScan {
	s := tableScan{node: &plan.Scan{Table: table}}
	for attr, col := range []**plan.Col{
		idAttr: &s.id, keyAttr: &s.key, tagAttr: &s.tag, amountAttr: &s.amount, noteAttr: &s.note,
	} {
		*col = f.newColumn(table.Columns[attr].Type)
		s.node.Cols = append(s.node.Cols, plan.ScanCol{Col: (*col).ID, Attr: attr})
	}
	return s
}

func (f *fixture) newColumn(t types.T) *plan.Col { return f.columns.NewRef(f.columns.Add("", t)) }

// newQuery returns a query that outputs cols, or all columns of root if there are none.
func (f *fixture) newQuery(root plan.Node, cols ...*plan.Col) *plan.Query {
	ids := getIDs(cols...)
	if len(cols) == 0 {
		ids = plan.DeriveOutputs(root).ToSlice()
	}
	q := &plan.Query{Root: root, Columns: f.columns}
	for _, id := range ids {
		q.Outputs = append(q.Outputs, plan.Output{Col: id, Type: f.columns.GetType(id)})
	}
	return q
}

func getIDs(cols ...*plan.Col) (ids []plan.ColID) {
	for _, col := range cols {
		ids = append(ids, col.ID)
	}
	return ids
}

// newProjection adds a column with the value of e to input.
func (f *fixture) newProjection(input plan.Node, e plan.Expr) (*plan.Map, *plan.Col) {
	col := f.newColumn(e.Type())
	return &plan.Map{Input: input, Defs: []plan.Def{{Col: col.ID, Expr: e}}}, col
}

func newFilter(input plan.Node, conds ...plan.Expr) *plan.Filter {
	return &plan.Filter{Input: input, Conds: conds}
}

func newLimit(input plan.Node, count int64) *plan.Limit {
	return &plan.Limit{Input: input, Count: newBigint(count)}
}

func newInt(i int64) *plan.Const { return &plan.Const{Value: types.NewIntValue(i), T: types.Int4} }

func newBigint(i int64) *plan.Const { return &plan.Const{Value: types.NewIntValue(i), T: types.Int8} }

func newText(s string) *plan.Const { return &plan.Const{Value: types.NewStringValue(s), T: types.Text} }

func newKey(keys keyType, i int64) *plan.Const {
	return &plan.Const{Value: keys.convert(i), T: keys.sqlType}
}

func newComparison(left plan.Expr, op function.Comparison, right plan.Expr) plan.Expr {
	return &plan.Compare{Op: op, Left: left, Right: right}
}

func newEquality(left, right plan.Expr) plan.Expr { return newComparison(left, function.Eq, right) }

// resolveFunction returns the built-in function that SQL would call for args, and its result type.
func resolveFunction[F function.Function](name string, args []plan.Expr) (F, types.T) {
	argTypes := make([]types.T, len(args))
	for i, arg := range args {
		argTypes[i] = arg.Type()
	}
	resolved, err := function.Resolve(name, function.LookupOverloads(name), argTypes)
	if err != nil {
		panic(err)
	}
	return resolved.Fn.(F), resolved.Result
}

func newCall(name string, args ...plan.Expr) *plan.Call {
	fn, resultType := resolveFunction[*function.Scalar](name, args)
	return &plan.Call{Fn: fn, Args: args, T: resultType}
}

func (f *fixture) newAggregateCall(name string, args ...plan.Expr) plan.AggregateCall {
	fn, resultType := resolveFunction[*function.Aggregate](name, args)
	return plan.AggregateCall{Col: f.newColumn(resultType).ID, Fn: fn, Args: args}
}

// newProbeCall returns a call that has the value of the integer arg and passes each evaluated value to visit.
func newProbeCall(arg plan.Expr, volatility function.Volatility, visit func(int64) error) *plan.Call {
	fn := &function.Scalar{
		Signature: function.NewSignature("probe", types.Int4, types.Int4), Strict: true, CanFail: true,
		Volatility: volatility,
		Eval: function.LiftUnary(func(_ *function.Call, value int64) (int64, error) {
			return value, visit(value)
		}),
	}
	return &plan.Call{Fn: fn, Args: []plan.Expr{arg}, T: types.Int4}
}
