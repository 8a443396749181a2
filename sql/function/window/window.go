// Package window declares the window functions, which the executor's window operator computes.
package window

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	value := types.AnyElement
	registerWindowFunction(function.RowNumber, "row_number", types.Int8)
	registerWindowFunction(function.Rank, "rank", types.Int8)
	registerWindowFunction(function.DenseRank, "dense_rank", types.Int8)
	registerWindowFunction(function.PercentRank, "percent_rank", types.Float8)
	registerWindowFunction(function.CumeDist, "cume_dist", types.Float8)
	registerWindowFunction(function.Ntile, "ntile", types.Int4, types.Int4)
	registerWindowFunction(function.FirstValue, "first_value", value, value)
	registerWindowFunction(function.LastValue, "last_value", value, value)
	registerWindowFunction(function.NthValue, "nth_value", value, value, types.Int4)
	for name, kind := range map[string]function.WindowKind{"lag": function.Lag, "lead": function.Lead} {
		registerWindowFunction(kind, name, value, value)
		registerWindowFunction(kind, name, value, value, types.Int4)
		registerWindowFunction(kind, name, types.AnyCompatible, types.AnyCompatible, types.Int4, types.AnyCompatible)
	}
}

func registerWindowFunction(kind function.WindowKind, name string, result types.T, args ...types.T) {
	function.Register(&function.Window{Signature: function.NewSignature(name, result, args...), Kind: kind})
}
