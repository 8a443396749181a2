package window

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// computeRanking computes the functions that depend only on a row's position and peer group in its partition.
func (p *Partitions) computeRanking(call *Call) (out *vector.Vector, err error) {
	out = &vector.Vector{Encoding: vector.Encoding(call.CallSite.Result.Layout), Bits: 31}
	if out.Encoding == vector.Float {
		out.Floats, err = memory.AllocUninitialized[float64](p.context.Memory, len(p.rows))
	} else {
		out.Ints, err = memory.AllocUninitialized[int64](p.context.Memory, len(p.rows))
	}
	if err != nil {
		return nil, err
	}
	if call.Fn.Kind == function.Ntile && call.Values[0].Nulls != nil {
		out.EnsureNullMask()
	}
	return out, p.forEachPartition(func(s partitionRange) error {
		switch call.Fn.Kind {
		case function.RowNumber:
			kernel.FillSequence(out.Ints[s.lo:s.hi], 1)
		case function.Rank:
			fillPeerGroups(out.Ints, s, func(group int) int64 { return int64(s.peerStarts[group]-s.lo) + 1 })
		case function.DenseRank:
			fillPeerGroups(out.Ints, s, func(group int) int64 { return int64(group) + 1 })
		case function.PercentRank:
			fillPeerGroups(out.Floats, s, func(group int) float64 {
				return float64(s.peerStarts[group]-s.lo) / float64(max(s.hi-s.lo-1, 1))
			})
		case function.CumeDist:
			fillPeerGroups(out.Floats, s, func(group int) float64 {
				return float64(s.peerStarts[group+1]-s.lo) / float64(s.hi-s.lo)
			})
		default:
			return p.computeNtile(out, s, call.Values[0])
		}
		return nil
	})
}

func fillPeerGroups[E any](out []E, s partitionRange, value func(group int) E) {
	for group := range len(s.peerStarts) - 1 {
		v := value(group)
		for position := s.peerStarts[group]; position < s.peerStarts[group+1]; position++ {
			out[position] = v
		}
	}
}

// computeNtile reads the bucket count from the partition's first row. The remainder is distributed over the first
// buckets.
func (p *Partitions) computeNtile(out *vector.Vector, s partitionRange, counts *vector.Vector) error {
	buckets, rows := counts.GetValue(int(p.rows[s.lo])), int64(s.hi-s.lo)
	if !buckets.Null && buckets.Int <= 0 {
		return pgerr.New(pgerr.InvalidArgumentForNtileFunction, "argument of ntile must be greater than zero")
	}
	for i := range rows {
		if buckets.Null {
			out.Nulls[int64(s.lo)+i] = true
		} else if size, largerBucketCount := rows/buckets.Int, rows%buckets.Int; i < largerBucketCount*(size+1) {
			out.Ints[int64(s.lo)+i] = i/(size+1) + 1
		} else {
			out.Ints[int64(s.lo)+i] = (i-largerBucketCount)/size + 1
		}
	}
	return nil
}
