package array

import (
	"math/rand/v2"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	arrayType := types.AnyArray
	registerScalar("array_shuffle", function.DefaultTraits, newArrayKernel(sampleItems), arrayType,
		arrayType).Volatility = function.Random
	registerScalar("array_sample", canFail, newArrayKernel(sampleItems), arrayType, arrayType,
		types.Int4).Volatility = function.Random
}

// sampleItems selects items of the first dimension in random order. The optional second argument is the sample size;
// the default is all items.
func sampleItems(r *resultBuilder, args []*vector.Vector, row int) error {
	a := readArray(args[0], row)
	totalItems := countItems(a)
	sampleSize := totalItems
	if len(args) > 1 {
		if sampleSize = int(args[1].Ints[row]); sampleSize < 0 || sampleSize > totalItems {
			return pgerr.New(pgerr.InvalidParameterValue, "sample size must be between 0 and %d", totalItems)
		}
	}
	if sampleSize == 0 {
		return nil
	}
	r.dims = a.AppendDims(r.dims)
	if len(args) > 1 {
		r.dims[0] = types.Dim{Lower: 1, Len: sampleSize}
	}
	var seed [2]uint64
	r.call.GetGenerator().FillWords(seed[:])
	itemSize := a.Len() / totalItems
	for _, item := range rand.New(rand.NewPCG(seed[0], seed[1])).Perm(totalItems)[:sampleSize] {
		r.AddRange(a, item*itemSize, (item+1)*itemSize)
	}
	return nil
}
