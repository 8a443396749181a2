package kernel

import "math"

// The arithmetic kernels wrap around on overflow. dst may alias an input.

// AddInts stores a + b in dst.
func AddInts(dst, a, b []int64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := addIntsSIMD(dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] + b[i]
	}
}

// SubtractInts stores a - b in dst.
func SubtractInts(dst, a, b []int64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := subtractIntsSIMD(dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] - b[i]
	}
}

// MultiplyInts stores a * b in dst.
func MultiplyInts(dst, a, b []int64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := multiplyIntsSIMD(dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] * b[i]
	}
}

// MultiplyAddInts stores a * factor + addend in dst.
func MultiplyAddInts(dst, a []int64, factor, addend int64) {
	a = a[:len(dst)]
	for i := multiplyAddIntsSIMD(dst, a, factor, addend); i < len(dst); i++ {
		dst[i] = a[i]*factor + addend
	}
}

// AppendDigit extends mixed-radix numbers by one digit: it stores dst * radix + (digit - lo) in dst.
func AppendDigit(dst, digit []int64, radix, lo int64) {
	digit = digit[:len(dst)]
	for i := appendDigitSIMD(dst, digit, radix, lo); i < len(dst); i++ {
		dst[i] = dst[i]*radix + digit[i] - lo
	}
}

// NarrowInts stores the low 32 bits of src - lo in dst.
func NarrowInts(dst []int32, src []int64, lo int64) {
	src = src[:len(dst)]
	for i := narrowIntsSIMD(dst, src, lo); i < len(dst); i++ {
		dst[i] = int32(src[i] - lo)
	}
}

// ComputeOffsets stores src - lo in dst, or limit where that is negative or greater than limit.
func ComputeOffsets(dst []int32, src []int64, lo int64, limit int32) {
	src = src[:len(dst)]
	for i := computeOffsetsSIMD(dst, src, lo, limit); i < len(dst); i++ {
		dst[i] = int32(min(uint64(src[i]-lo), uint64(limit)))
	}
}

// ComputeFloatKeys stores in dst integers that have the SQL order of the floats in src: -0 equals 0, and NaN is
// greatest.
func ComputeFloatKeys(dst []int64, src []float64) {
	src = src[:len(dst)]
	for i := computeFloatKeysSIMD(dst, src); i < len(dst); i++ {
		bits := int64(math.Float64bits(src[i]))
		dst[i] = (bits&math.MaxInt64 ^ bits>>63) - bits>>63
		if math.IsNaN(src[i]) {
			dst[i] = math.MaxInt64
		}
	}
}

// SumInts returns the sum of values.
func SumInts(values []int64) int64 {
	sum, done := sumIntsSIMD(values)
	for _, v := range values[done:] {
		sum += v
	}
	return sum
}

// SumByGroup adds each value to sums[groups[i]].
func SumByGroup(sums []int64, groups []int32, values []int64) {
	values = values[:len(groups)]
	if len(sums) == 1 {
		sums[0] += SumInts(values)
		return
	}
	done := sumByGroupSIMD(sums, groups, values)
	if done == 0 && len(sums) <= maxBankedGroups && len(groups) >= 16*maxBankedGroups {
		done = sumInBanks(sums, groups, values)
	}
	values = values[done:]
	for i, group := range groups[done:] {
		sums[group] += values[i]
	}
}

// maxBankedGroups must be a power of two. With so few groups, adjacent rows often stall on stores to the same sum.
const maxBankedGroups = 16

// sumInBanks accumulates four adjacent rows into four separate arrays of sums, and returns the number of values
// processed.
func sumInBanks(sums []int64, groups []int32, values []int64) (done int) {
	var banks [4][maxBankedGroups]int64
	for ; done+4 <= len(groups); done += 4 {
		g, v := groups[done:done+4:done+4], values[done:done+4:done+4]
		banks[0][g[0]&(maxBankedGroups-1)] += v[0]
		banks[1][g[1]&(maxBankedGroups-1)] += v[1]
		banks[2][g[2]&(maxBankedGroups-1)] += v[2]
		banks[3][g[3]&(maxBankedGroups-1)] += v[3]
	}
	for group := range sums {
		sums[group] += banks[0][group] + banks[1][group] + banks[2][group] + banks[3][group]
	}
	return done
}

// CountByGroup increments counts[group] for each element of groups.
func CountByGroup(counts []int64, groups []int32) {
	if len(counts) == 1 {
		counts[0] += int64(len(groups))
		return
	}
	for _, group := range groups[countByGroupSIMD(counts, groups):] {
		counts[group]++
	}
}

// FillSequence stores first, first + 1 and so on in dst.
func FillSequence[I int32 | int64](dst []I, first I) {
	for ; len(dst) >= 4; dst, first = dst[4:], first+4 {
		dst[0], dst[1], dst[2], dst[3] = first, first+1, first+2, first+3
	}
	for i := range dst {
		dst[i] = first + I(i)
	}
}

// FindRuns stores in runs the zero-based index of each value's run of equal values, and returns the start offset of
// each run. values must not be empty, and starts must have len(values)+1 elements.
func FindRuns(runs, starts []int32, values []int64) []int32 {
	runs, starts[0], runs[0] = runs[:len(values)], 0, 0
	run := int32(0)
	for i := 1; i < len(values); i++ {
		starts[run+1] = int32(i)
		run += int32(BoolToBit(values[i] != values[i-1]))
		runs[i] = run
	}
	return starts[:run+1]
}

// FindBounds returns the minimum and maximum of values. If values is empty, lo > hi.
func FindBounds(values []int64) (lo, hi int64) {
	lo, hi, done := findBoundsSIMD(values)
	for _, v := range values[done:] {
		lo, hi = min(lo, v), max(hi, v)
	}
	return lo, hi
}

// ReplaceFlagged copies src to dst, substituting value at each index where flags is set.
func ReplaceFlagged(dst, src []int64, flags []bool, value int64) {
	src, flags = src[:len(dst)], flags[:len(dst)]
	for i := replaceFlaggedSIMD(dst, src, flags, value); i < len(dst); i++ {
		dst[i] = src[i] ^ (src[i]^value)&-int64(BoolToBit(flags[i]))
	}
}
