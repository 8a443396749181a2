package basic

import (
	"cmp"
	"math"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// registrationOrder fixes the OIDs of min and max in pg_proc. A new type needs no entry: its overloads are registered
// after these.
var registrationOrder = []types.T{
	types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric, types.Oid, types.Text, types.Bpchar,
	types.Date, types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ, types.Interval,
	types.AnyArray, types.AnyEnum,
}

// registerMinMax registers min and max for t if its declaration has them.
func registerMinMax(t types.T) {
	if t.Ordering != types.OrderingMinMax {
		return
	}
	for _, name := range []string{"min", "max"} {
		a := &function.Aggregate{
			Signature: function.NewSignature(name, t, t), Strict: true, IgnoresDuplicates: true,
			AcceptsFixedPoint: true,
			New: func(call *function.Call) function.Accumulator {
				return &minMaxAccumulator{t: call.Result, isMax: name == "max", keepsFirstOnTie: t.Is(types.Bpchar)}
			},
		}
		a.Combine = a
		function.Register(a)
	}
}

// minMaxAccumulator computes min or max. It stores the current extremes in the input's encoding until that encoding
// changes.
type minMaxAccumulator struct {
	nonEmptyGroups
	t     types.T
	isMax bool
	// keepsFirstOnTie keeps the first of equal values, as PostgreSQL does for bpchar. For other types the last is kept.
	keepsFirstOnTie bool
	best            vector.Vector
	isInitialized   bool
	scratch         vector.Vector
	stringBytes     int64
}

func (e *minMaxAccumulator) Grow(groups int) { e.growGroups(groups) }
func (e *minMaxAccumulator) Size() int64     { return 17*int64(e.best.Len()) + e.stringBytes }

// prepareState extends e.best to one entry per group, and returns v in the same encoding as e.best.
func (e *minMaxAccumulator) prepareState(v *vector.Vector) *vector.Vector {
	switch {
	case !e.isInitialized:
		e.best.ResetLike(v, 0)
		e.isInitialized = true
	case !e.best.HasSameEncoding(v):
		e.best.Flatten(&e.best)
		v = v.Flatten(&e.scratch)
	}
	oldLength, groups := e.best.Len(), len(e.seen)
	switch b := &e.best; b.Encoding {
	case vector.Float:
		b.Floats = vector.ExtendSlice(b.Floats, groups)
	case vector.Int128:
		b.Int128s = vector.ExtendSlice(b.Int128s, groups)
	case vector.Bytes:
		b.Strs = vector.ExtendSlice(b.Strs, groups)
	default:
		b.Ints = vector.ExtendSlice(b.Ints, groups)
		for i := oldLength; i < groups; i++ {
			b.Ints[i] = math.MaxInt64 + types.BoolToInt(e.isMax)
		}
	}
	return v
}

func (e *minMaxAccumulator) Add(groups []int32, args []*vector.Vector) error {
	switch v := e.prepareState(args[0]); {
	case v.Encoding.UsesInts():
		e.addInts(groups, v.Ints)
	case v.Encoding == vector.Float:
		e.addFloats(groups, v.Floats)
	case v.Encoding == vector.Int128:
		updateBest(e, e.best.Int128s, groups, v.Int128s, func(a, b types.Int128) bool {
			return e.t.Compare(types.NewInt128Value(a), types.NewInt128Value(b)) < 0
		})
	default:
		less := func(a, b string) bool { return e.t.Compare(types.NewStringValue(a), types.NewStringValue(b)) < 0 }
		if e.t.HasLayoutOrder() {
			less = cmp.Less[string]
		}
		emptyCount := e.emptyCount
		updateBest(e, e.best.Strs, groups, v.Strs, less)
		e.stringBytes += int64((emptyCount - e.emptyCount) * len(v.Strs[0]))
	}
	return nil
}

func (e *minMaxAccumulator) addInts(groups []int32, values []int64) {
	e.markGroups(groups)
	best := e.best.Ints
	if len(best) == 1 {
		lo, hi := kernel.FindBounds(values)
		groups, values = []int32{0, 0}, []int64{lo, hi}
	}
	if e.isMax {
		for i, group := range groups {
			if values[i] > best[group] {
				best[group] = values[i]
			}
		}
		return
	}
	for i, group := range groups {
		if values[i] < best[group] {
			best[group] = values[i]
		}
	}
}

func (e *minMaxAccumulator) addFloats(groups []int32, values []float64) {
	best, seen, sign := e.best.Floats, e.seen, float64(1-2*types.BoolToInt(e.isMax))
	less := func(a, b float64) bool { return a < b || math.IsNaN(b) && !math.IsNaN(a) }
	for i, group := range groups {
		// Fast path: most values are strictly worse than the group's current extreme.
		if isStrictlyWorse := sign*values[i] > sign*best[group]; !isStrictlyWorse || !seen[group] {
			updateBest(e, best, groups[i:i+1], values[i:i+1], less)
		}
	}
}

// updateBest replaces best[groups[i]] with values[i] where that is smaller (min) or greater (max) under less.
func updateBest[E any](e *minMaxAccumulator, best []E, groups []int32, values []E, less func(a, b E) bool) {
	for i, group := range groups {
		switch value := values[i]; {
		case !e.seen[group]:
			e.markGroup(group)
			best[group] = value
		case e.keepsFirstOnTie:
			if e.isMax && less(best[group], value) || !e.isMax && less(value, best[group]) {
				best[group] = value
			}
		case e.isMax && !less(value, best[group]), !e.isMax && !less(best[group], value):
			best[group] = value
		}
	}
}

func (e *minMaxAccumulator) Merge(other function.Accumulator, from, into []int32) error {
	o := other.(*minMaxAccumulator)
	sources, targets := make([]int32, 0, len(from)), make([]int32, 0, len(from))
	for i, group := range from {
		if o.seen[group] {
			sources, targets = append(sources, group), append(targets, into[i])
		}
	}
	if len(sources) == 0 {
		return nil
	}
	var values vector.Vector
	values.Gather(&o.best, sources)
	return e.Add(targets, []*vector.Vector{&values})
}

func (e *minMaxAccumulator) Finalize(groups []int32, out *vector.Vector) error {
	switch {
	case !e.isInitialized:
		out.Fill(e.t, types.Null, len(groups))
	case e.emptyCount == 0:
		out.Gather(&e.best, groups)
	default:
		positions := make([]int32, len(groups))
		for i, group := range groups {
			positions[i] = group | int32(types.BoolToInt(e.seen[group])-1)
		}
		out.GatherOrNull(&e.best, positions)
	}
	out.UpdateBits()
	return nil
}

func (e *minMaxAccumulator) Reset() {
	e.seen, e.emptyCount, e.isInitialized, e.stringBytes = e.seen[:0], 0, false, 0
}
