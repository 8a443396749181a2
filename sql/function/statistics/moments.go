package statistics

import (
	"cmp"
	"math"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

var errOverflow = pgerr.New(pgerr.NumericValueOutOfRange, "value out of range: overflow")

// moments holds the count, sum and sum of squared deviations from the mean of a variable. They are updated with the
// algorithm of Youngs and Cramer, "Some Results Relevant to Choice of Sum and Sum-of-Product Algorithms", which is
// numerically stable for a large mean.
type moments struct{ n, sum, squaredDeviations float64 }

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// withValue returns a copy of m updated with x.
func (m moments) withValue(x float64) moments {
	next := moments{m.n + 1, m.sum + x, m.squaredDeviations}
	distance := x*next.n - next.sum
	next.squaredDeviations += distance * distance / max(next.n*m.n, 1)
	return next
}

// checkOverflow returns errOverflow if m.squaredDeviations is infinite, which only finite inputs cause.
func (m moments) checkOverflow() error {
	if math.IsInf(m.squaredDeviations, 0) {
		return errOverflow
	}
	return nil
}

func addMoments(_ *function.Call, states []moments, groups []int32, args []*vector.Vector) (int, error) {
	values := args[0].Floats[:len(groups)]
	for i, group := range groups {
		before := states[group]
		after := before.withValue(values[i])
		if !isFinite(after.squaredDeviations) && before.isOverflowCause(values[i]) {
			return 0, errOverflow
		}
		states[group] = after
	}
	return 0, nil
}

// isOverflowCause reports whether a non-finite result of adding x to m is an overflow, that is, x and m are both
// finite. A non-finite input makes squaredDeviations NaN instead.
func (m moments) isOverflowCause(x float64) bool { return isFinite(x) && isFinite(m.squaredDeviations) }

// combineMoments returns the moments of the union of the non-empty sets m and o, and the difference of their means.
func (m moments) combineMoments(o moments) (combined moments, distance float64) {
	distance = m.sum/m.n - o.sum/o.n
	return moments{m.n + o.n, m.sum + o.sum,
		m.squaredDeviations + o.squaredDeviations + m.n*o.n*distance*distance/(m.n+o.n)}, distance
}

func mergeMoments(_ *function.Call, into, from *moments) (int, error) {
	switch {
	case into.n == 0:
		*into = *from
	case from.n > 0:
		*into, _ = into.combineMoments(*from)
	}
	return 0, into.checkOverflow()
}

func (s varianceKind) finalizeFloat(_ *function.Call, m *moments) (types.Value, error) {
	if m.n <= float64(s.dofCorrection) {
		return types.Null, nil
	}
	variance := m.squaredDeviations / (m.n - float64(s.dofCorrection))
	if s.isStdDev {
		return types.NewFloatValue(math.Sqrt(variance)), nil
	}
	return types.NewFloatValue(variance), nil
}

// regressionState holds the moments of two variables and the sum of the products of their deviations.
type regressionState struct {
	x, y          moments
	crossProducts float64
}

// regressionFormulas compute each aggregate from a state with at least one pair. They return false if the result is
// undefined.
var regressionFormulas = map[string]func(p *regressionState) (float64, bool){
	"regr_avgx":  func(p *regressionState) (float64, bool) { return p.x.sum / p.x.n, true },
	"regr_avgy":  func(p *regressionState) (float64, bool) { return p.y.sum / p.y.n, true },
	"regr_sxx":   func(p *regressionState) (float64, bool) { return p.x.squaredDeviations, true },
	"regr_syy":   func(p *regressionState) (float64, bool) { return p.y.squaredDeviations, true },
	"regr_sxy":   func(p *regressionState) (float64, bool) { return p.crossProducts, true },
	"covar_pop":  func(p *regressionState) (float64, bool) { return p.crossProducts / p.x.n, true },
	"covar_samp": func(p *regressionState) (float64, bool) { return p.crossProducts / (p.x.n - 1), p.x.n > 1 },
	"regr_slope": func(p *regressionState) (float64, bool) {
		return p.crossProducts / p.x.squaredDeviations, p.x.squaredDeviations != 0
	},
	"regr_intercept": func(p *regressionState) (float64, bool) {
		return (p.y.sum - p.x.sum*p.crossProducts/p.x.squaredDeviations) / p.x.n, p.x.squaredDeviations != 0
	},
	"corr": func(p *regressionState) (float64, bool) {
		return p.crossProducts / math.Sqrt(p.x.squaredDeviations*p.y.squaredDeviations), p.x.squaredDeviations != 0 &&
			p.y.squaredDeviations != 0
	},
	"regr_r2": func(p *regressionState) (float64, bool) {
		if p.y.squaredDeviations == 0 {
			return 1, p.x.squaredDeviations != 0
		}
		return p.crossProducts * p.crossProducts / (p.x.squaredDeviations * p.y.squaredDeviations),
			p.x.squaredDeviations != 0
	},
}

func init() {
	for name, formula := range regressionFormulas {
		fold := function.Fold[regressionState]{Add: addPairs, Merge: mergePairs,
			Finalize: func(_ *function.Call, p *regressionState) (types.Value, error) {
				result, isDefined := formula(p)
				return types.Value{Float: result, Null: p.x.n == 0 || !isDefined}, nil
			}}
		function.Register(&function.Aggregate{
			Signature: function.NewSignature(name, types.Float8, types.Float8, types.Float8), Strict: true,
			New: fold.NewAccumulator,
		})
	}
	function.Register(&function.Aggregate{
		Signature: function.NewSignature("regr_count", types.Int8, types.Float8, types.Float8), Strict: true,
		NeverNull: true, New: pairCountFold.NewAccumulator,
	})
}

var pairCountFold = function.Fold[int64]{
	Add: func(_ *function.Call, counts []int64, groups []int32, _ []*vector.Vector) (int, error) {
		for _, group := range groups {
			counts[group]++
		}
		return 0, nil
	},
	Merge: func(_ *function.Call, into, from *int64) (int, error) {
		*into += *from
		return 0, nil
	},
	Finalize: func(_ *function.Call, count *int64) (types.Value, error) { return types.NewIntValue(*count), nil },
}

// addPairs accumulates (y, x) pairs: as in SQL, args[0] is the dependent variable.
func addPairs(_ *function.Call, states []regressionState, groups []int32, args []*vector.Vector) (int, error) {
	ys, xs := args[0].Floats[:len(groups)], args[1].Floats[:len(groups)]
	for i, group := range groups {
		p := &states[group]
		n := p.x.n + 1
		x, y := moments{n, p.x.sum + xs[i], p.x.squaredDeviations}, moments{n, p.y.sum + ys[i], p.y.squaredDeviations}
		dx, dy, weight := xs[i]*n-x.sum, ys[i]*n-y.sum, 1/max(n*p.x.n, 1)
		x.squaredDeviations += dx * dx * weight
		y.squaredDeviations += dy * dy * weight
		if !isFinite(x.squaredDeviations) && p.x.isOverflowCause(xs[i]) ||
			!isFinite(y.squaredDeviations) && p.y.isOverflowCause(ys[i]) {
			return 0, errOverflow
		}
		p.x, p.y = x, y
		p.crossProducts += dx * dy * weight
	}
	return 0, nil
}

func mergePairs(_ *function.Call, into, from *regressionState) (int, error) {
	switch {
	case into.x.n == 0:
		*into = *from
	case from.x.n > 0:
		x, dx := into.x.combineMoments(from.x)
		y, dy := into.y.combineMoments(from.y)
		*into = regressionState{x, y, into.crossProducts + from.crossProducts + into.x.n*from.x.n*dx*dy/x.n}
	}
	return 0, cmp.Or(into.x.checkOverflow(), into.y.checkOverflow())
}
