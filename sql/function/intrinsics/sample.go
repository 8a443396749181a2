package intrinsics

import (
	"math"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Samplers maps each TABLESAMPLE method to a predicate on a row's position, a percentage and a seed. The method system
// samples blocks of 256 rows, about the maximum for a PostgreSQL page.
var Samplers = map[string]*function.Scalar{"bernoulli": newSampler("bernoulli", 0), "system": newSampler("system", 8)}

func newSampler(name string, blockBits uint8) *function.Scalar {
	return &function.Scalar{
		Signature: function.NewSignature(name, types.Bool, types.Int8, types.Float8, types.Float8),
		Strict:    true, CanFail: true,
		Eval: func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
			kept := vector.ResetValues[int64](out, call.Rows)
			runLength := len(kept)
			out.Bits = 1
			if !args[1].Const || !args[2].Const {
				runLength = 1
			}
			for i := 0; i < len(kept); i += runLength {
				percent := args[1].Floats[i]
				if valid := percent >= 0 && percent <= 100; !valid {
					return pgerr.New(pgerr.InvalidTablesampleArgument, "sample percentage must be between 0 and 100")
				}
				sampleRows(kept[i:i+runLength], args[0].Ints[i:i+runLength], blockBits, percent, args[2].Floats[i])
			}
			return nil
		},
	}
}

func sampleRows(kept, rows []int64, blockBits uint8, percent, seed float64) {
	start, threshold := mixBits(math.Float64bits(seed)), uint64(percent/100*(1<<53))
	kept, size := kept[:len(rows)], uint64(1)<<blockBits
	for i := 0; i < len(rows); {
		first := uint64(rows[i]) & -size
		isKept := int64((mixBits(first+start)>>11 - threshold) >> 63)
		for ; i < len(rows) && uint64(rows[i])-first < size; i++ {
			kept[i] = isKept
		}
	}
}

// mixBits is the finaliser of SplitMix64.
func mixBits(x uint64) uint64 {
	x += 0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}
