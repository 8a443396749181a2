package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// fixedStatistics satisfies no data property, and estimates 1,000 rows for every table.
type fixedStatistics struct{}

func (fixedStatistics) Eval(plan.Expr) (types.Value, error) {
	return types.Null, errors.New("not evaluated")
}
func (fixedStatistics) CheckProperty(plan.DataProperty) bool         { return false }
func (fixedStatistics) EstimateRowCount(*catalog.Table) float64      { return 1000 }
func (fixedStatistics) CheckInterrupt() error                        { return nil }
func (fixedStatistics) HasIndex(*catalog.Table, []catalog.Attr) bool { return false }
func (fixedStatistics) SampleSelectivity(*plan.Scan) (float64, bool) { return 0, false }
func (fixedStatistics) GetColumnStats(*catalog.Table, catalog.Attr) plan.ColumnStats {
	return plan.ColumnStats{DistinctCount: 1000}
}

// planBuilder builds plans over tables of five integer columns, the first of which is the key.
type planBuilder struct{ columns plan.Columns }

func (b *planBuilder) newScan() (*plan.Scan, []plan.Expr) {
	table := &catalog.Table{
		OID: catalog.OID(b.columns.Len()), Name: "t",
		Indexes: []*catalog.Index{{Attrs: []catalog.Attr{0}, Unique: true}},
	}
	scan := &plan.Scan{Table: table}
	var refs []plan.Expr
	for attr := range 5 {
		table.Columns = append(table.Columns,
			catalog.Column{Name: fmt.Sprint("c", attr), Type: types.Int4, NotNull: attr == 0})
		scan.Cols = append(scan.Cols,
			plan.ScanCol{Col: b.columns.Add(table.Columns[attr].Name, types.Int4), Attr: attr})
		refs = append(refs, b.columns.NewRef(scan.Cols[attr].Col))
	}
	return scan, refs
}

func (b *planBuilder) newQuery(root plan.Node, outputs ...plan.Expr) *plan.Query {
	q := &plan.Query{Root: root, Columns: &b.columns}
	for _, out := range outputs {
		q.Outputs = append(q.Outputs, plan.Output{Col: out.(*plan.Col).ID, Type: out.Type()})
	}
	return q
}

func newEquality(left, right plan.Expr) plan.Expr {
	return &plan.Compare{Op: function.Eq, Left: left, Right: right}
}

var literalSeven = &plan.Const{Value: types.NewIntValue(7), T: types.Int4}

func newPointQuery() *plan.Query {
	b := &planBuilder{}
	scan, cols := b.newScan()
	return b.newQuery(&plan.Filter{Input: scan, Conds: []plan.Expr{newEquality(cols[0], literalSeven)}},
		cols[1], cols[2])
}

// newJoinChain joins joinCount tables, each below a calculation, to their predecessors. The query outputs a column of
// the first table and, if readsLast is set, of the last.
func newJoinChain(kind plan.JoinKind, joinCount int, readsLast bool) *plan.Query {
	b := &planBuilder{}
	scan, first := b.newScan()
	root, previous := plan.Node(scan), first
	var calculated plan.ColID
	for range joinCount {
		right, cols := b.newScan()
		calculated = b.columns.Add("calculated", types.Int4)
		def := plan.Def{Col: calculated, Expr: &plan.Coalesce{Args: []plan.Expr{cols[2], literalSeven}, T: types.Int4}}
		root = &plan.Join{
			Kind: kind, Left: root, Right: &plan.Map{Input: right, Defs: []plan.Def{def}},
			On: []plan.Expr{newEquality(previous[1], cols[0])},
		}
		previous = cols
	}
	root = &plan.Filter{Input: root, Conds: []plan.Expr{newEquality(first[1], literalSeven)}}
	if readsLast {
		return b.newQuery(root, first[0], b.columns.NewRef(calculated))
	}
	return b.newQuery(root, first[0])
}

func TestPassOrderSatisfiesConstraints(t *testing.T) {
	for i, p := range passes {
		if p.after != "" && !slices.ContainsFunc(passes[:i], func(earlier pass) bool {
			return earlier.name == p.after
		}) {
			t.Errorf("pass %q does not follow pass %q", p.name, p.after)
		}
	}
}

func TestPassStagesAreConsecutive(t *testing.T) {
	if !slices.IsSortedFunc(passes, func(a, b pass) int { return cmp.Compare(a.stage, b.stage) }) {
		t.Error("a pass of the logical stage follows one of the physical stage")
	}
}

func TestPassTableHasEverySwitch(t *testing.T) {
	used := rules.FunctionInlining // the binder inlines functions
	for _, p := range passes {
		used |= p.option | p.fused
	}
	for _, s := range ListSwitches() {
		if used&s.Bit == 0 {
			t.Errorf("no pass has the switch %s", s.Name)
		}
	}
}

func TestSwitchBitsAreDistinct(t *testing.T) {
	for i, s := range ListSwitches() {
		if s.Bit != 1<<i {
			t.Errorf("%s has bit %b", s.Name, s.Bit)
		}
	}
}

func TestOptimizeDoesNotMutateInput(t *testing.T) {
	q := newJoinChain(plan.Left, 3, true)
	root, columns := q.Root, q.Columns.Len()
	result, err := Optimize(q, fixedStatistics{}, Options{Check: true})
	if err != nil {
		t.Fatal(err)
	}
	if result.Root == root || q.Root != root || q.Columns.Len() != columns || q.RewriteCounts != nil ||
		Validate(q) != nil {
		t.Error("the bound query changed, or the plan did not")
	}
}

func TestRewriteAllocationsGrowLinearly(t *testing.T) {
	for _, kind := range []plan.JoinKind{plan.Inner, plan.Left} {
		for _, readsLast := range []bool{false, true} {
			countAllocations := func(joinCount int) float64 {
				q := newJoinChain(kind, joinCount, readsLast)
				return testing.AllocsPerRun(1, func() {
					if _, err := Rewrite(q, fixedStatistics{}, Options{}); err != nil {
						t.Fatal(err)
					}
				})
			}
			if small, large := countAllocations(25), countAllocations(100); large > 6*small {
				t.Errorf("%s joins, last one read %t: %.0f allocations for 25, and %.0f for 100", kind,
					readsLast, small, large)
			}
		}
	}
}

func TestValidateRejectsMalformedPlans(t *testing.T) {
	b := &planBuilder{}
	scan, cols := b.newScan()
	_, otherCols := b.newScan()
	id := cols[0].(*plan.Col).ID
	for expected, root := range map[string]plan.Node{
		"Filter reads c0#6, which is not in scope": &plan.Filter{
			Input: scan, Conds: []plan.Expr{newEquality(otherCols[0], literalSeven)},
		},
		"Sort reads c0#6, which is not in scope": &plan.Sort{
			Input: scan, Keys: []plan.SortKey{{Col: otherCols[0].(*plan.Col).ID}},
		},
		"the result reads c0#1": &plan.Aggregate{Input: scan},
		"defines c0#1 again":    &plan.Join{Left: scan, Right: scan},
		"of type integer, as text": &plan.Filter{
			Input: scan, Conds: []plan.Expr{&plan.IsNull{Arg: &plan.Col{ID: id, T: types.Text}}},
		},
		"outside its With": &plan.SharedScan{ID: id},
	} {
		if err := Validate(b.newQuery(root, cols[0])); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func BenchmarkRewrite(b *testing.B) {
	for name, q := range map[string]*plan.Query{
		"point":            newPointQuery(),
		"100 unused joins": newJoinChain(plan.Left, 100, false),
		"64 inner joins":   newJoinChain(plan.Inner, 64, true),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Rewrite(q, fixedStatistics{}, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
