package cost

import "github.com/coppicedb/coppice/plan"

const (
	// defaultArrayLength is the assumed number of elements of an array that is not constant.
	defaultArrayLength = 5
	// arrayElementCost is the cost of decoding an element and testing whether it is repeated.
	arrayElementCost = 10
)

// countKeysPerRow returns the number of keys that arm has for a probe row and for a build row.
func countKeysPerRow(arm plan.JoinArm) (probe, build float64) {
	switch {
	case arm.Elements == nil:
		return 1, 1
	case arm.IsArrayOnRight:
		return 1, defaultArrayLength
	}
	return defaultArrayLength, 1
}

// EstimateDisjunctiveHashJoin estimates j with a hash table for each of arms, whose disjunction has the given
// selectivity.
func (j Join) EstimateDisjunctiveHashJoin(arms []plan.JoinArm, selectivity float64) Estimate {
	out := j.estimateHashJoin(1, selectivity)
	for _, arm := range arms {
		probeKeys, buildKeys := countKeysPerRow(arm)
		missCost := cacheMissCost * estimateMissRate(j.Right.Rows*buildKeys)
		out.FixedCost += j.Right.Rows * (buildKeys*(materializeRowCost+buildRowCost+missCost) +
			(buildKeys-1)*arrayElementCost)
		out.VariableCost += j.Left.Rows * (probeKeys*(probeRowCost+missCost) + (probeKeys-1)*arrayElementCost)
	}
	return out
}

// EstimateDisjunctiveLookupJoin estimates j with the index lookups[i] for each arms[i].
func (j Join) EstimateDisjunctiveLookupJoin(arms []plan.JoinArm, lookups []Lookup) Estimate {
	out := j.Left
	out.Rows = j.Rows
	for i, arm := range arms {
		probeKeys, _ := countKeysPerRow(arm)
		armJoin := j
		armJoin.Left, armJoin.Rows = Estimate{Rows: j.Left.Rows * probeKeys}, j.Rows/float64(len(arms))
		armEstimate := armJoin.EstimateLookupJoin(lookups[i])
		out.FixedCost += armEstimate.FixedCost
		out.VariableCost += armEstimate.VariableCost + j.Left.Rows*(probeKeys-1)*arrayElementCost
	}
	return out
}

// estimateAnyElementSelectivity treats an equality with an array that depends on the row as one with each element.
func (e *Estimator) estimateAnyElementSelectivity(cond *plan.AnyElement) float64 {
	key, isKey := plan.MatchJoinKey(cond.Test, plan.NewColSet(cond.Col))
	if !isKey || plan.CollectCols(cond.Array).IsEmpty() {
		return defaultSelectivity
	}
	return min(defaultArrayLength/e.estimateUnfilteredDistinct(key.Left), 1)
}
