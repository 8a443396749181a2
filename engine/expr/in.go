package expr

import (
	"slices"
	"unsafe"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// valueSet holds the constants of an IN list.
type valueSet struct {
	t       types.T
	ints    keys.IntTable
	strings vector.StringSet
	hasNull bool
	// fingerprints is a 64-bit Bloom filter of the strings, which rejects most non-members without hashing them.
	fingerprints uint64
}

func computeFingerprint(s string) uint64 {
	if s == "" {
		return 1
	}
	return 1 << ((uint(len(s)) + 5*uint(s[0]) + 29*uint(s[len(s)-1])) & 63)
}

func (c *Compiler) compileInList(t types.T, arg *Compiled, list []*Compiled) *Predicate {
	// A non-constant member raises an error, is volatile or is generic.
	if slices.ContainsFunc(list, func(member *Compiled) bool { return member.constant == nil }) {
		return c.compileInComparisons(t, arg, list)
	}
	set := &valueSet{t: t}
	for _, member := range list {
		if err := set.add(*member.constant); err != nil {
			return c.compileTruthTest(newFailingExpr(types.Bool, err))
		}
	}
	p := c.compileOperandTest([]*Compiled{arg}, func(s *batch.Scratch) operandTest {
		flat := s.NewVector()
		var buffer batch.Mask
		return func(operands []*vector.Vector, mask, unknown []uint64) {
			selected := buffer[:copy(buffer[:], mask)]
			dropNulls(mask, unknown, operands[0])
			set.keepMembers(mask, operands[0].Flatten(flat))
			if set.hasNull {
				copy(unknown, selected)
				kernel.SubtractMask(unknown, mask)
			}
		}
	})
	p.isNeverNull = p.isNeverNull && !set.hasNull
	return p
}

// compileInComparisons evaluates arg once, and compares it with each member of list in turn.
func (c *Compiler) compileInComparisons(t types.T, arg *Compiled, list []*Compiled) *Predicate {
	slot := c.Layout.Add(plan.NoCol, batch.Column{Type: t, ValueRange: arg.Domain})
	value := c.CompileSlot(slot)
	value.isVarying = arg.isVarying
	terms := make([]*Predicate, len(list))
	for i, member := range list {
		terms[i] = c.CompileComparison(function.Eq, t, value, member)
	}
	disjunction := newDisjunction(terms)
	result := &Predicate{traits: disjunction.traits, isNeverNull: disjunction.isNeverNull}
	result.mergeTraits(arg.traits)
	return c.guardPredicate(result, func(s *batch.Scratch) Test {
		eval, test := arg.New(s), disjunction.New(s)
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			v, err := eval(f)
			if err != nil {
				return err
			}
			f.SetColumn(slot, v)
			return test(f, mask, unknown)
		}
	})
}

func (s *valueSet) add(value types.Value) (err error) {
	switch {
	case value.Null:
		s.hasNull = true
	case s.t.Layout == types.LayoutInt:
		_, err = s.ints.Add([]int64{value.Int}, make([]int32, 1), nil)
	case s.t.Layout == types.LayoutBytes && s.t.HasLayoutOrder():
		s.fingerprints |= computeFingerprint(value.Str)
		s.strings.Add(value.Str)
	default:
		s.strings.Add(string(s.t.AppendKey(nil, value)))
	}
	return err
}

func (s *valueSet) keepMembers(mask []uint64, v *vector.Vector) {
	switch {
	case v.Encoding == vector.Int:
		kernel.KeepMatching(mask, func(row int) bool { return s.ints.Find(v.Ints[row]) >= 0 })
	case v.Encoding == vector.Bytes && s.t.HasLayoutOrder():
		kernel.KeepMatching(mask, func(row int) bool { return s.fingerprints&computeFingerprint(v.Strs[row]) != 0 })
		kernel.KeepMatching(mask, func(row int) bool { return s.strings.Find(v.Strs[row]) >= 0 })
	default:
		var key []byte
		kernel.KeepMatching(mask, func(row int) bool {
			key = s.t.AppendKey(key[:0], v.GetValue(row))
			return s.strings.Find(unsafe.String(unsafe.SliceData(key), len(key))) >= 0
		})
	}
}
