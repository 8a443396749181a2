package expr

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func newConstant(t types.T, value types.Value) *Compiled {
	valueRange, encodedValue := batch.ValueRange{NotNull: !value.Null}, value
	if t.Layout == types.LayoutInt {
		valueRange.Bounded, valueRange.Encoding = true, vector.Int
	} else if coefficient, scale, ok := decimal.DecodeFixedPoint(value.Str); ok && t.Is(types.Numeric) {
		valueRange.Bounded, valueRange.Encoding, valueRange.Scale = true, vector.FixedPoint, scale
		encodedValue = types.NewIntValue(coefficient)
	}
	return newEncodedConstant(t, value, valueRange, encodedValue)
}

// newEncodedConstant returns a constant whose vectors hold encodedValue, in the encoding of valueRange.
func newEncodedConstant(t types.T, value types.Value, valueRange batch.ValueRange, encodedValue types.Value) *Compiled {
	valueRange.Lo, valueRange.Hi = encodedValue.Int, encodedValue.Int
	if value.Null {
		valueRange.Lo, valueRange.Hi = keys.EmptySet.Lo, keys.EmptySet.Hi
	}
	return &Compiled{Type: t, Domain: valueRange, constant: &value, New: func(s *batch.Scratch) Eval {
		var full, view *vector.Vector
		return func(f *batch.LazyBatch) (*vector.Vector, error) {
			if full != nil && valueRange.Bounded && len(full.Ints) == f.Rows {
				return full, nil
			}
			if full == nil || full.Len() < f.Rows {
				if full == nil {
					full = s.NewVector()
				}
				rows := max(f.Rows, min(2*f.Rows-1, vector.BatchSize))
				if valueRange.Bounded {
					full.Fill(types.Int8, encodedValue, rows)
					full.Encoding, full.Scale, full.Dict = valueRange.Encoding, valueRange.Scale, valueRange.Dict
				} else {
					full.Fill(t, value, rows)
				}
			}
			if full.Len() == f.Rows {
				return full, nil
			}
			if view == nil {
				view = new(vector.Vector)
			}
			*view = full.Slice(0, f.Rows)
			return view, nil
		}
	}}
}

// encodeTextConstants dictionary-encodes a list of text constants with one new dictionary, so that a CASE over them has
// a bounded value range. It returns any other list unchanged.
func encodeTextConstants(list []*Compiled) []*Compiled {
	values, nulls, codes := make([]string, len(list)), make([]bool, len(list)), make([]int64, len(list))
	for i, c := range list {
		if c.constant == nil || c.Type.Category != types.CategoryString {
			return list
		}
		values[i], nulls[i] = c.constant.Str, c.constant.Null
	}
	dict, encoded := new(vector.Dict), make([]*Compiled, len(list))
	if !dict.AddValues(values, nulls, codes) {
		return list
	}
	for i, c := range list {
		valueRange := batch.ValueRange{Bounded: true, Encoding: vector.Dictionary, Dict: dict, NotNull: !nulls[i]}
		encoded[i] = newEncodedConstant(c.Type, *c.constant, valueRange, types.Value{Null: nulls[i], Int: codes[i]})
	}
	return encoded
}

// newFailingExpr returns an expression that raises err for any row that reaches it.
func newFailingExpr(t types.T, err error) *Compiled {
	eval := Eval(func(*batch.LazyBatch) (*vector.Vector, error) { return nil, err })
	return &Compiled{canFail: true, Type: t, New: func(*batch.Scratch) Eval { return eval }}
}
