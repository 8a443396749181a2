package column

import (
	"math/rand/v2"
	"slices"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const distinctSampleSize = 1 << 14

// distinctEstimate is the estimated distinct count of a column after it had received writtenRowCount values.
type distinctEstimate struct {
	writtenRowCount, rowCount int
	distinctCount             float64
}

// EstimateDistinctCount estimates the number of distinct non-NULL values of type t. It uses a sample, so neither a bulk
// load nor the first query scans the column.
func (v *Values) EstimateDistinctCount(t types.T) float64 {
	if v.dict != nil {
		return float64(v.dict.Len())
	}
	e := v.estimate.Load()
	if e == nil || v.writtenRowCount > e.writtenRowCount+e.rowCount/4 || 2*v.End() < e.rowCount {
		c := v.GetColumn(t)
		e = &distinctEstimate{v.writtenRowCount, c.Summary().RowCount, c.estimateDistinctCount()}
		v.estimate.Store(e)
	}
	return e.distinctCount
}

func (c *Column) estimateDistinctCount() float64 {
	s := c.Summary()
	upperBound := float64(s.RowCount - s.NullCount)
	if s.Encoding.UsesInts() && s.Min <= s.Max {
		upperBound = min(upperBound, float64(s.Max)-float64(s.Min)+1)
	}
	return c.EstimateDistinct(upperBound, c.appendFingerprints)
}

// EstimateDistinct applies Chao's estimator to a sample of the column's positions, and limits the extrapolation to
// upperBound. fingerprint appends a hash for each non-NULL row in rows.
func (c *Column) EstimateDistinct(
	upperBound float64, fingerprint func(fingerprints []uint64, rows []int64) []uint64,
) float64 {
	rowCount := c.Summary().RowCount
	ids := sampleRows(rowCount)
	if rowCount < c.End() {
		slices.Sort(ids)
		c.ConvertOrdinals(ids)
	}
	fingerprints := fingerprint(make([]uint64, 0, len(ids)), ids)
	slices.Sort(fingerprints)
	var sampleDistinct, singletons, doubletons float64
	for i := 0; i < len(fingerprints); {
		first := i
		for i < len(fingerprints) && fingerprints[i] == fingerprints[first] {
			i++
		}
		sampleDistinct++
		switch i - first {
		case 1:
			singletons++
		case 2:
			doubletons++
		}
	}
	if rowCount <= distinctSampleSize {
		return sampleDistinct
	}
	return max(sampleDistinct, min(upperBound, sampleDistinct+singletons*(singletons-1)/(2*(doubletons+1))))
}

func sampleRows(rowCount int) []int64 {
	ids := make([]int64, min(rowCount, distinctSampleSize))
	random := rand.New(rand.NewPCG(1, 1))
	for i := range ids {
		ids[i] = int64(i)
		if rowCount > distinctSampleSize {
			ids[i] = random.Int64N(int64(rowCount))
		}
	}
	return ids
}

func (c *Column) appendFingerprints(fingerprints []uint64, ids []int64) []uint64 {
	var v vector.Vector
	c.Gather(ids, &v)
	for i := range ids {
		switch {
		case v.IsNull(i):
		case v.Encoding == vector.Float:
			fingerprints = append(fingerprints, uint64(types.ComputeFloatKey(v.Floats[i])))
		case v.Encoding == vector.Int128:
			fingerprints = append(fingerprints, v.Int128s[i].Hi*0x9E3779B97F4A7C15^v.Int128s[i].Lo)
		case v.Encoding == vector.Bytes:
			fingerprints = append(fingerprints, vector.HashString(v.Strs[i]))
		default:
			fingerprints = append(fingerprints, uint64(v.Ints[i]))
		}
	}
	return fingerprints
}
