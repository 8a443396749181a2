package temporal

import (
	"math"
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// fieldExtractor implements extract and date_part for one type.
type fieldExtractor struct {
	t      types.T
	traits function.Traits
	fields fieldSet
	// readField stores the coefficients of field in dst, at the scale of the field. The result for an infinite value is
	// unspecified.
	readField func(call *function.Call, field datetime.Field, src *vector.Vector, dst []int64)
	// computeExact, if not nil, computes the fields whose coefficient may overflow the int64 of readField.
	computeExact func(call *function.Call, field datetime.Field, v types.Value) decimal.Decimal
	// needsSlowPath, if not nil, reports whether any value in src is infinite or needs computeExact.
	needsSlowPath func(field datetime.Field, src *vector.Vector) bool
	// isInfinite, if not nil, reports whether a value is infinite.
	isInfinite func(int64) bool
	// isIntegral is true if every field has scale 0.
	isIntegral bool
}

type fieldSet uint32

func (s fieldSet) containsField(field datetime.Field) bool { return s&(1<<field) != 0 }

const (
	timeFields fieldSet = 1<<datetime.FieldMicrosecond | 1<<datetime.FieldMillisecond | 1<<datetime.FieldSecond |
		1<<datetime.FieldMinute | 1<<datetime.FieldHour
	yearFields     fieldSet = 1<<datetime.FieldYear | 1<<datetime.FieldDecade | 1<<datetime.FieldCentury | 1<<datetime.FieldMillennium
	intervalFields          = yearFields | 1<<datetime.FieldDay | 1<<datetime.FieldMonth | 1<<datetime.FieldQuarter | epochField
	dateFields              = intervalFields | monotonicFields | 1<<datetime.FieldWeek | 1<<datetime.FieldWeekday |
		1<<datetime.FieldISOWeekday | 1<<datetime.FieldYearDay
	zoneFields fieldSet = 1<<datetime.FieldZone | 1<<datetime.FieldZoneHour | 1<<datetime.FieldZoneMinute
	epochField fieldSet = 1 << datetime.FieldEpoch
	// monotonicFields are infinite for an infinite value. The other fields are cyclic and are NULL for it.
	monotonicFields = yearFields | epochField | 1<<datetime.FieldISOYear | 1<<datetime.FieldJulian
)

func init() {
	date := fieldExtractor{
		t: types.Date, traits: function.ReturnsNull, fields: dateFields, readField: readDateField,
		needsSlowPath: hasInfiniteDate, isInfinite: datetime.IsInfiniteDate, isIntegral: true,
	}
	date.registerFunction("extract", types.Numeric)
	date.fields |= timeFields // date_part treats a date as a timestamp at midnight
	date.registerFunction("date_part", types.Float8)

	for _, s := range []fieldExtractor{
		newTimestampExtractor(timestampKinds[0], dateFields|timeFields),
		newTimestampExtractor(timestampKinds[1], dateFields|timeFields|zoneFields),
		{t: types.Time, fields: timeFields | epochField, readField: readTimeField},
		{t: types.TimeTZ, fields: timeFields | epochField | zoneFields, readField: readTimeTZField},
		{t: types.Interval, fields: timeFields | intervalFields, readField: readIntervalField,
			computeExact: computeExactIntervalEpoch, needsSlowPath: needsIntervalSlowPath},
	} {
		s.registerFunction("extract", types.Numeric)
		s.registerFunction("date_part", types.Float8)
	}
}

func (s fieldExtractor) registerFunction(name string, result types.T) {
	function.Register(function.DefineScalar(function.NewSignature(name, result, types.Text, s.t),
		s.traits|function.CanFail, s.evalExtract).
		WithSafeArgument(0, func(unit types.Value) bool {
			return s.fields.containsField(datetime.LookupField(unit.Str))
		}))
}

func newUnitError(unit string, isRecognized bool, t types.T) error {
	if isRecognized {
		return pgerr.New(pgerr.FeatureNotSupported, `unit "%s" not supported for type %s`, unit, t.WithoutModifier())
	}
	return pgerr.New(pgerr.InvalidParameterValue, `unit "%s" not recognized for type %s`, unit, t.WithoutModifier())
}

func (s fieldExtractor) evalExtract(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.ForEachRun(args[0], call.Rows, func(unit string, lo, hi int) error {
		field := datetime.LookupField(unit)
		if !s.fields.containsField(field) {
			return newUnitError(unit, field != 0, s.t)
		}
		if lo == 0 && hi == args[1].Len() {
			s.extractField(call, field, args[1], out)
			return nil
		}
		if lo == 0 {
			out.Reset(vector.Encoding(call.Result.Layout), 0)
		}
		var runResult vector.Vector
		s.extractField(call, field, new(args[1].Slice(lo, hi)), &runResult)
		out.Append(&runResult)
		return nil
	})
}

func (s fieldExtractor) getFieldScale(field datetime.Field) int32 {
	switch {
	case s.isIntegral:
		return 0
	case field == datetime.FieldMillisecond:
		return 3
	case field == datetime.FieldSecond, field == datetime.FieldEpoch:
		return datetime.MaxPrecision
	default:
		return 0
	}
}

func (s fieldExtractor) extractField(call *function.Call, field datetime.Field, src, out *vector.Vector) {
	out.Reset(vector.FixedPoint, src.Len())
	coefficients, scale := out.Ints, s.getFieldScale(field)
	s.readField(call, field, src, coefficients)
	switch {
	case s.needsSlowPath != nil && s.needsSlowPath(field, src):
		s.extractFieldSlowPath(call, field, src, coefficients, out)
	case call.Result.Is(types.Float8):
		divisor := math.Pow10(int(scale))
		for i := range vector.ResetValues[float64](out, len(coefficients)) {
			out.Floats[i] = float64(coefficients[i]) / divisor
		}
	default:
		var magnitudes int64
		for _, c := range coefficients {
			magnitudes |= max(c, -c)
		}
		out.Scale, out.Bits = scale, uint8(bits.Len64(uint64(magnitudes)))
	}
}

func (s fieldExtractor) extractFieldSlowPath(
	call *function.Call, field datetime.Field, src *vector.Vector, coefficients []int64, out *vector.Vector,
) {
	out.Reset(vector.Encoding(call.Result.Layout), len(coefficients))
	for i, coefficient := range coefficients {
		result := decimal.NewFixedPoint(coefficient, s.getFieldScale(field))
		switch {
		case s.isInfinite != nil && s.isInfinite(src.Ints[i]):
			result = decimal.Inf(int(src.Ints[i]))
			if !monotonicFields.containsField(field) {
				out.SetNull(i)
			}
		case s.computeExact != nil && (field == datetime.FieldEpoch || field == datetime.FieldJulian):
			result = s.computeExact(call, field, src.GetValue(i))
		}
		if out.Encoding == vector.Float {
			out.Floats[i] = result.ToFloat(64)
		} else {
			out.Strs[i] = out.Arena().CommitString(result.AppendEncoded(out.Arena().GetBuffer(decimal.FixedPointSize)))
		}
	}
}

func hasInfiniteDate(_ datetime.Field, src *vector.Vector) bool {
	return src.Bits >= 31 && slices.ContainsFunc(src.Ints, datetime.IsInfiniteDate)
}
