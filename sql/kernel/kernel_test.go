package kernel

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// sample is one random input. packed and values contain the same integers.
type sample struct {
	*rand.Rand
	packed Packed
	values []uint64
	x, y   []int64
	mask   []uint64
}

func newSample(seed uint64) sample {
	r := rand.New(rand.NewPCG(seed, 1))
	n, width := []int{0, 1, 63, 64, 65, 200, 2048}[r.IntN(7)], uint8(1)<<r.IntN(4)
	s := sample{Rand: r, packed: Packed{make([]byte, 0, n*int(width)+64), width}, mask: make([]uint64, CountWords(n))}
	limit, density, clustered := []uint64{3, 400, 60000, 1<<64 - 1}[r.IntN(4)], r.Float64(), r.IntN(3) == 0
	for i := range n {
		v := r.Uint64N(limit)
		if clustered {
			v = uint64(7 * i)
		}
		s.values = append(s.values, v&s.packed.MaxValue())
		for b := range width {
			s.packed.Data = append(s.packed.Data, byte(v>>(8*b)))
		}
		s.x, s.y = append(s.x, int64(r.Uint64N(limit))-1), append(s.y, int64(r.Uint64N(limit))-1)
		s.mask[i>>6] |= BoolToBit(r.Float64() < density) << (i & 63)
	}
	return s
}

func (s sample) isSelected(i int) bool { return s.mask[i>>6]>>(i&63)&1 != 0 }

func runAtEveryLevel(t *testing.T, check func(t *testing.T, s sample)) {
	t.Cleanup(func() { SetLevel(AVX512) })
	for level := Portable; level <= DetectLevel(); level++ {
		SetLevel(level)
		t.Run(level.String(), func(t *testing.T) {
			for seed := range uint64(400) {
				check(t, newSample(seed))
			}
		})
	}
}

func expectElements[E comparable](t *testing.T, name string, got []E, expected func(i int) E) {
	t.Helper()
	for i, g := range got {
		if g != expected(i) {
			t.Fatalf("%s: index %d of %d is %v, expected %v", name, i, len(got), g, expected(i))
		}
	}
}

func TestFilterKernelsMatchReference(t *testing.T) {
	runAtEveryLevel(t, func(t *testing.T, s sample) {
		expect := func(name string, apply func(mask []uint64), isKept func(i int) bool) {
			t.Helper()
			got, expected := slices.Clone(s.mask), make([]uint64, len(s.mask))
			apply(got)
			for i := range s.values {
				expected[i>>6] |= BoolToBit(s.isSelected(i) && isKept(i)) << (i & 63)
			}
			expectElements(t, name, got, func(i int) uint64 { return expected[i] })
		}
		maxValue := s.packed.MaxValue()
		lo, span := s.Uint64()>>s.IntN(64)&maxValue, s.Uint64()>>s.IntN(64)&maxValue
		expect("range", func(m []uint64) { KeepInRange(m, s.packed, lo, span) },
			func(i int) bool { return (s.values[i]-lo)&maxValue <= span })

		set := MemberSet{Lo: s.Uint64N(50), Span: s.Uint64N(min(maxValue, 20000)), First: s.Uint64N(100)}
		set.Bits = make([]uint64, CountWords(int(set.Span+set.First)+1)+MemberSetPadding)
		for i := range set.Bits {
			set.Bits[i] = s.Uint64()
		}
		expect("members", func(m []uint64) { KeepMembers(m, s.packed, set) }, func(i int) bool {
			offset := (s.values[i] - set.Lo) & maxValue
			bit := offset + set.First
			return offset <= set.Span && set.Bits[bit>>6]>>(bit&63)&1 != 0
		})

		negated := s.IntN(2) == 0
		expect("less", func(m []uint64) { KeepLess(m, s.x, s.y, negated) }, func(i int) bool {
			return s.x[i] < s.y[i] != negated
		})
		expect("equal", func(m []uint64) { KeepEqual(m, s.x, s.y, negated) }, func(i int) bool {
			return s.x[i] == s.y[i] != negated
		})
	})
}

func TestGatherKernelsMatchReference(t *testing.T) {
	runAtEveryLevel(t, func(t *testing.T, s sample) {
		base, all := s.Int64(), make([]int64, len(s.values))
		WidenInts(all, s.packed, base)
		expectElements(t, "widen", all, func(i int) int64 { return base + int64(s.values[i]) })

		var expected []int32
		for i := range s.values {
			if s.isSelected(i) {
				expected = append(expected, int32(i))
			}
		}
		sel := ExtractPositions(make([]int32, 64*len(s.mask)), s.mask)
		sparse, _ := ExtractNextPositions(make([]int32, 64*len(s.mask)+64), s.mask, 0)
		if !slices.Equal(sel, expected) || !slices.Equal(sparse, expected) || CountBits(s.mask) != len(expected) {
			t.Fatalf("got positions %v, expected %v", sel, expected)
		}
		for _, mask := range [][]uint64{nil, s.mask} {
			guarded := make([]int64, len(sel)+16)
			capacity := len(sel) + s.IntN(12)
			WidenSubset(guarded[:len(sel):capacity], s.packed, base, Subset{sel, mask})
			expectElements(t, "subset", guarded[:len(sel)], func(i int) int64 { return all[sel[i]] })
			expectElements(t, "past capacity", guarded[capacity:], func(int) int64 { return 0 })
		}
	})
}

func TestArithmeticKernelsMatchReference(t *testing.T) {
	runAtEveryLevel(t, func(t *testing.T, s sample) {
		x, y, p, q := s.x, s.y, s.Int64(), -s.Int64()
		dst := make([]int64, len(x))
		AddInts(dst, x, y)
		expectElements(t, "add", dst, func(i int) int64 { return x[i] + y[i] })
		SubtractInts(dst, x, y)
		expectElements(t, "sub", dst, func(i int) int64 { return x[i] - y[i] })
		MultiplyInts(dst, x, y)
		expectElements(t, "mul", dst, func(i int) int64 { return x[i] * y[i] })
		MultiplyAddInts(dst, x, p, q)
		expectElements(t, "muladd", dst, func(i int) int64 { return x[i]*p + q })
		copy(dst, x)
		AppendDigit(dst, y, p, q)
		expectElements(t, "digit", dst, func(i int) int64 { return x[i]*p + y[i] - q })
		groups := make([]int32, len(x))
		NarrowInts(groups, x, p)
		expectElements(t, "narrow", groups, func(i int) int32 { return int32(x[i] - p) })

		flags := make([]bool, len(x))
		for i := range flags {
			flags[i] = s.isSelected(i)
		}
		ReplaceFlagged(dst, x, flags, p)
		expectElements(t, "fill", dst, func(i int) int64 { return map[bool]int64{true: p, false: x[i]}[flags[i]] })
		if lo, hi := FindBounds(x); len(x) > 0 && (lo != slices.Min(x) || hi != slices.Max(x)) ||
			len(x) == 0 && lo <= hi {
			t.Fatalf("bounds are %d and %d", lo, hi)
		}

		n := 1 + s.IntN(10)
		sums, counts, expectedSums, expectedCounts := make([]int64, n), make([]int64, n), make([]int64, n),
			make([]int64, n)
		for i := range groups {
			groups[i] = s.Int32N(int32(n))
			expectedSums[groups[i]] += x[i]
			expectedCounts[groups[i]]++
		}
		SumByGroup(sums, groups, x)
		CountByGroup(counts, groups)
		expectElements(t, "sums", sums, func(i int) int64 { return expectedSums[i] })
		expectElements(t, "counts", counts, func(i int) int64 { return expectedCounts[i] })
	})
}

func TestTranslateIndexes(t *testing.T) {
	runAtEveryLevel(t, func(t *testing.T, s sample) {
		table, indexes, dst := make([]int32, 1+s.IntN(20)), make([]int64, len(s.x)), make([]int32, len(s.x))
		for i := range table {
			table[i] = s.Int32N(30)
		}
		complete := true
		for i := range indexes {
			indexes[i] = s.Int64N(int64(len(table)))
			complete = complete && table[indexes[i]] != 0
		}
		if TranslateIndexes(dst, table, indexes) != complete {
			t.Fatalf("TranslateIndexes returned %v, expected %v", !complete, complete)
		} else if complete {
			expectElements(t, "translate", dst, func(i int) int32 { return table[indexes[i]] - 1 })
		}
	})
}

func TestOffsetAndFlagKernelsMatchReference(t *testing.T) {
	runAtEveryLevel(t, func(t *testing.T, s sample) {
		n := len(s.x)
		offsets := make([]int32, n)
		ComputeOffsets(offsets, s.x, 2, 300)
		expectElements(t, "offsets", offsets, func(i int) int32 {
			if s.x[i] < 2 || s.x[i] > 302 {
				return 300
			}
			return int32(s.x[i] - 2)
		})

		first := min(s.IntN(3)*4, n)
		flags := make([]bool, n-first)
		FlagUnsetBits(flags, s.mask, first)
		expectElements(t, "cleared", flags, func(i int) bool { return !s.isSelected(first + i) })

		odd := make([]bool, len(flags))
		for i := range odd {
			odd[i] = s.x[i]&1 == 1
		}
		UnionFlags(flags, odd)
		expectElements(t, "or", flags, func(i int) bool { return odd[i] || !s.isSelected(first+i) })

		subsetMask := FillMask(make([]uint64, len(s.mask)), n)
		KeepMatching(subsetMask, func(i int) bool { return s.y[i]&1 == 1 })
		rows := ExtractPositions(make([]int32, 64*len(subsetMask)), subsetMask)
		flags = make([]bool, len(rows))
		FlagUnsetBitsInMask(flags, s.mask, subsetMask)
		expectElements(t, "cleared among", flags, func(i int) bool { return !s.isSelected(int(rows[i])) })
	})
}

func TestFloatKeysHaveSQLOrder(t *testing.T) {
	ascending := []float64{math.Inf(-1), -2, -5e-324, 0, 5e-324, 1.5, math.Inf(1), math.NaN()}
	runAtEveryLevel(t, func(t *testing.T, s sample) {
		ranks, floats, keys := make([]int, len(s.x)), make([]float64, len(s.x)), make([]int64, len(s.x))
		for i := range floats {
			ranks[i] = s.IntN(len(ascending))
			floats[i] = ascending[ranks[i]]
			if i%2 == 0 && (floats[i] == 0 || math.IsNaN(floats[i])) {
				floats[i] = math.Copysign(floats[i], -1)
			}
		}
		ComputeFloatKeys(keys, floats)
		for i := 1; i < len(keys); i++ {
			if cmp.Compare(keys[i-1], keys[i]) != cmp.Compare(ranks[i-1], ranks[i]) {
				t.Fatalf("%v and %v have the keys %d and %d", floats[i-1], floats[i], keys[i-1], keys[i])
			}
		}
	})
}
