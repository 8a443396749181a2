package array

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// The enum functions return the labels of an enum type in order. The one-argument overloads use only the argument's
// type.
func init() {
	enum := types.AnyEnum
	registerScalar("enum_first", acceptsNull|canFail, newEnumBoundKernel(false), enum, enum)
	registerScalar("enum_last", acceptsNull|canFail, newEnumBoundKernel(true), enum, enum)
	registerScalar("enum_range", acceptsNull|canFail, newArrayKernel(buildEnumRange), types.AnyArray, enum)
	registerScalar("enum_range", acceptsNull|canFail, newArrayKernel(buildEnumRange), types.AnyArray, enum, enum)
}

func newEnumBoundKernel(last bool) function.Kernel {
	return func(call *function.Call, _ []*vector.Vector, out *vector.Vector) error {
		labels := call.Result.Labels
		if len(labels) == 0 {
			return pgerr.New(pgerr.ObjectNotInPrerequisiteState, "enum %s contains no values", call.Result)
		}
		if last {
			labels = labels[len(labels)-1:]
		}
		value, err := labels[0].GetValue(call.Result)
		out.Fill(call.Result, value, call.Rows)
		return err
	}
}

func buildEnumRange(r *resultBuilder, args []*vector.Vector, row int) error {
	from, to := types.Null, types.Null
	if len(args) == 2 {
		from, to = args[0].GetValue(row), args[1].GetValue(row)
	}
	for _, label := range r.call.Args[0].Labels {
		if (from.Null || label.Rank >= from.Int) && (to.Null || label.Rank <= to.Int) {
			value, err := label.GetValue(r.call.Args[0])
			if err != nil {
				return err
			}
			r.Add(value)
		}
	}
	return nil
}
