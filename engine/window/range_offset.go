package window

import (
	"cmp"
	"math"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// rangeOffset returns a function that compares a value with key plus the offset of a RANGE frame. The sum may overflow
// the type, in which case all values compare as less, or all as greater.
type rangeOffset func(key types.Value) (compare func(types.Value) int, err error)

var errInvalidOffset = pgerr.New(pgerr.InvalidPrecedingOrFollowingSize,
	"invalid preceding or following size in window function")

func newConstantComparator(order int) func(types.Value) int {
	return func(types.Value) int { return order }
}

func newRangeOffset(env *types.Env, key, offsetType types.T, offset types.Value, subtract bool) (rangeOffset, error) {
	sign := 1 - 2*int(types.BoolToInt(subtract))
	switch {
	case offsetType.Is(types.Interval):
		return newIntervalOffset(env, key, offset.Int128.UnpackInterval(), sign)
	case key.Is(types.Numeric):
		return newNumericOffset(decimal.Decode(offset.Str), sign)
	case key.Layout == types.LayoutFloat:
		return newFloatOffset(offset.Float, sign)
	case offset.Int < 0:
		return nil, errInvalidOffset
	default:
		return newIntOffset(offset.Int, sign), nil
	}
}

func newIntOffset(offset int64, sign int) rangeOffset {
	return func(key types.Value) (func(types.Value) int, error) {
		bound := key.Int + int64(sign)*offset
		if cmp.Compare(bound, key.Int) == -sign {
			return newConstantComparator(-sign), nil
		}
		return func(v types.Value) int { return cmp.Compare(v.Int, bound) }, nil
	}
}

func newFloatOffset(offset float64, sign int) (rangeOffset, error) {
	if offset < 0 || math.IsNaN(offset) {
		return nil, errInvalidOffset
	}
	return func(key types.Value) (func(types.Value) int, error) {
		bound := key.Float + float64(sign)*offset
		if math.IsNaN(bound) && !math.IsNaN(key.Float) {
			// An infinite offset from the opposite infinity includes every value except NaN.
			return func(v types.Value) int { return int(types.BoolToInt(math.IsNaN(v.Float))) }, nil
		}
		return func(v types.Value) int {
			return cmp.Compare(types.ComputeFloatKey(v.Float), types.ComputeFloatKey(bound))
		}, nil
	}, nil
}

func newNumericOffset(offset decimal.Decimal, sign int) (rangeOffset, error) {
	if offset.IsNaN() || offset.Sign() < 0 {
		return nil, errInvalidOffset
	}
	if sign < 0 {
		offset = offset.Neg()
	}
	return func(key types.Value) (func(types.Value) int, error) {
		base := decimal.Decode(key.Str)
		bound := base.Add(offset)
		if bound.IsNaN() && !base.IsNaN() {
			return func(v types.Value) int { return int(types.BoolToInt(decimal.Decode(v.Str).IsNaN())) }, nil
		}
		return func(v types.Value) int { return decimal.Decode(v.Str).Cmp(bound) }, nil
	}, nil
}

func newIntervalOffset(env *types.Env, t types.T, offset datetime.Interval, sign int) (_ rangeOffset, err error) {
	// For time and timetz, only the time part of the interval applies.
	if t.Is(types.Time) || t.Is(types.TimeTZ) {
		offset = datetime.Interval{Micros: offset.Micros}
	}
	if types.Interval.Compare(types.NewInt128Value(types.PackInterval(offset)),
		types.NewInt128Value(types.PackInterval(datetime.Interval{}))) < 0 {
		return nil, errInvalidOffset
	}
	if t.Is(types.Time) {
		return newIntOffset(offset.Micros, sign), nil
	}
	if sign < 0 {
		if offset, err = offset.Neg(); err != nil {
			return nil, err
		}
	}
	return func(key types.Value) (func(types.Value) int, error) {
		return newIntervalComparator(env, t, key, offset)
	}, nil
}

func newIntervalComparator(
	env *types.Env, t types.T, key types.Value, offset datetime.Interval,
) (func(types.Value) int, error) {
	switch {
	case t.Is(types.Interval):
		bound, err := key.Int128.UnpackInterval().Add(offset)
		return func(v types.Value) int { return t.Compare(v, types.NewInt128Value(types.PackInterval(bound))) }, err
	case t.Is(types.TimeTZ):
		bound := key.Int128.UnpackTimeTZ()
		bound.TimeOfDay += offset.Micros
		return func(v types.Value) int { return t.Compare(v, types.NewInt128Value(types.PackTimeTZ(bound))) }, nil
	}
	zone := datetime.NewFixedZone(0)
	if t.Is(types.TimestampTZ) {
		zone = datetime.NewZone(env.Zone)
	}
	toTimestamp := func(v types.Value) int64 {
		if !t.Is(types.Date) {
			return v.Int
		}
		midnight, err := datetime.ConvertDateToTimestamp(v.Int)
		if err != nil {
			return math.MaxInt64 - 1 // a date after the last timestamp
		}
		return midnight
	}
	bound, err := zone.AddInterval(toTimestamp(key), offset)
	return func(v types.Value) int { return cmp.Compare(toTimestamp(v), bound) }, err
}
