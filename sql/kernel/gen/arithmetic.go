package main

import (
	"math"

	a "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

func (s isa) generateArithmetic() {
	s.generatePairwise("addInts", func(x, y vector) { a.VPADDQ(y, x, x) })
	s.generatePairwise("subtractInts", func(x, y vector) { a.VPSUBQ(y, x, x) })
	s.generatePairwise("multiplyInts", s.emitMultiply)
	s.generateAffine("multiplyAddInts", func(_, src op, factor, addend vector) vector {
		v := s.loadVector(src)
		s.emitMultiply(v, factor)
		a.VPADDQ(addend, v, v)
		return v
	})
	s.generateAffine("appendDigit", func(dst, digit op, radix, lo vector) vector {
		v := s.loadVector(dst)
		s.emitMultiply(v, radix)
		a.VPADDQ(digit, v, v)
		a.VPSUBQ(lo, v, v)
		return v
	})
}

// emitMultiply stores x * y in x. AVX2 has no 64-bit multiplication, so it combines 32-bit products.
func (s isa) emitMultiply(x, y vector) {
	if s == avx512 {
		a.VPMULLQ(y, x, x)
		return
	}
	cross, other := s.newVector(), s.newVector()
	a.VPSRLQ(operand.U8(32), x, cross)
	a.VPMULUDQ(y, cross, cross)
	a.VPSRLQ(operand.U8(32), y, other)
	a.VPMULUDQ(x, other, other)
	a.VPADDQ(other, cross, cross)
	a.VPSLLQ(operand.U8(32), cross, cross)
	a.VPMULUDQ(y, x, x)
	a.VPADDQ(cross, x, x)
}

// emitElementwiseLoop emits a loop that stores the result of compute in dst, one register at a time, and ends the
// kernel.
func (s isa) emitElementwiseLoop(dst operand.Mem, sources []operand.Mem, compute func(offset int) vector) {
	strides := []stride{{dst, unrollFactor * s.bytes}}
	for _, source := range sources {
		strides = append(strides, stride{source, unrollFactor * s.bytes})
	}
	emitLoop("dst", unrollFactor*s.laneCount(), strides, func() {
		for i := range unrollFactor {
			s.moveVector(compute(i*s.bytes), dst.Offset(i*s.bytes))
		}
	})
	endKernel()
}

func (s isa) generatePairwise(name string, apply func(x, y vector)) {
	s.beginKernel(name, 0, "func(dst, x, y []int64)")
	xs, ys := loadPointerParam("x"), loadPointerParam("y")
	s.emitElementwiseLoop(loadPointerParam("dst"), []operand.Mem{xs, ys}, func(offset int) vector {
		x := s.loadVector(xs.Offset(offset))
		apply(x, s.loadVector(ys.Offset(offset)))
		return x
	})
}

func (s isa) generateAffine(name string, compute func(dst, src op, x, y vector) vector) {
	s.beginKernel(name, 0, "func(dst, src []int64, x, y int64)")
	dst, src := loadPointerParam("dst"), loadPointerParam("src")
	x, y := s.broadcastValue(loadScalarParam("x"), 8), s.broadcastValue(loadScalarParam("y"), 8)
	s.emitElementwiseLoop(dst, []operand.Mem{src}, func(offset int) vector {
		return compute(dst.Offset(offset), src.Offset(offset), x, y)
	})
}

func generateNarrow() {
	s := avx512
	s.beginKernel("narrowInts", 0, "func(dst []int32, src []int64, lo int64)")
	dst, src, lo := loadPointerParam("dst"), loadPointerParam("src"), s.broadcastValue(loadScalarParam("lo"), 8)
	emitLoop("dst", 8, []stride{{dst, 32}, {src, 64}}, func() {
		v := s.loadVector(src)
		a.VPSUBQ(lo, v, v)
		a.VPMOVQD(v, dst)
	})
	endKernel()
}

func generateOffsets() {
	s := avx512
	s.beginKernel("computeOffsets", 0, "func(dst []int32, src []int64, lo, limit int64)")
	dst, src := loadPointerParam("dst"), loadPointerParam("src")
	lo, limit := s.broadcastValue(loadScalarParam("lo"), 8), s.broadcastValue(loadScalarParam("limit"), 8)
	emitLoop("dst", 8, []stride{{dst, 32}, {src, 64}}, func() {
		v := s.loadVector(src)
		a.VPSUBQ(lo, v, v)
		a.VPMINUQ(limit, v, v)
		a.VPMOVQD(v, dst)
	})
	endKernel()
}

func (s isa) generateFloatKeys() {
	s.beginKernel("computeFloatKeys", 0, "func(dst []int64, src []float64)")
	dst, src := loadPointerParam("dst"), loadPointerParam("src")
	greatest, infinity, zero := s.broadcastConstant(math.MaxInt64, 8),
		s.broadcastConstant(math.Float64bits(math.Inf(1)), 8), s.newZeroVector()
	s.emitElementwiseLoop(dst, []operand.Mem{src}, func(offset int) vector {
		v := s.loadVector(src.Offset(offset))
		if s == avx2 {
			negative, nan := s.newVector(), s.newVector()
			a.VPCMPGTQ(v, zero, negative)
			a.VPAND(greatest, v, v)
			a.VPCMPGTQ(infinity, v, nan)
			a.VPXOR(negative, v, v)
			a.VPSUBQ(negative, v, v)
			a.VBLENDVPD(nan, greatest, v, v)
			return v
		}
		negative, nan := a.K(), a.K()
		a.VPMOVQ2M(v, negative)
		a.VPANDQ(greatest, v, v)
		a.VPCMPQ(less, v, infinity, nan)
		a.VPSUBQ(v, zero, negative, v)
		a.VMOVDQA64(greatest, nan, v)
		return v
	})
}

func (s isa) generateSum() {
	s.beginKernel("sumInts", 0, "func(values []int64) int64")
	values := loadPointerParam("values")
	var sums [unrollFactor]vector
	for i := range sums {
		sums[i] = s.newZeroVector()
	}
	emitLoop("values", unrollFactor*s.laneCount(), []stride{{values, unrollFactor * s.bytes}}, func() {
		for i, sum := range sums {
			a.VPADDQ(values.Offset(i*s.bytes), sum, sum)
		}
	})
	for _, sum := range sums[1:] {
		a.VPADDQ(sum, sums[0], sums[0])
	}
	lanes, total := a.AllocLocal(s.bytes), a.GP64()
	s.moveVector(sums[0], lanes)
	a.XORQ(total, total)
	for i := range s.laneCount() {
		a.ADDQ(lanes.Offset(8*i), total)
	}
	a.Store(total, a.ReturnIndex(0))
	endKernel()
}

// emitGroupedSum keeps one register of partial sums for each of count groups, and stores them in the lanes parameter.
func emitGroupedSum(count, width int, strides []stride, load func() (groups, values vector)) {
	s := avx512
	numbers, sums := make([]vector, count), make([]vector, count)
	for group := range sums {
		sums[group] = s.newZeroVector()
	}
	for group := range numbers {
		numbers[group] = a.ZMM()
		r := a.GP64()
		a.MOVQ(operand.U32(group), r)
		if width == 8 {
			a.VPBROADCASTQ(r, numbers[group])
		} else {
			a.VPBROADCASTD(r.As32(), numbers[group])
		}
	}
	compare, add := a.VPCMPQ, a.VPADDQ
	if width == 4 {
		compare, add = a.VPCMPD, a.VPADDD
	}
	emitLoop("groups", s.bytes/width, strides, func() {
		groups, values := load()
		for group, sum := range sums {
			k := a.K()
			compare(equal, numbers[group], groups, k)
			add(values, sum, k, sum)
		}
	})
	lanes := loadPointerParam("lanes")
	for group, sum := range sums {
		s.moveVector(sum, lanes.Offset(group*s.bytes))
	}
	endKernel()
}

func generateSumByGroup(count int) {
	avx512.beginKernel("sumByGroup", count, "func(lanes []int64, groups []int32, values []int64)")
	groups, values := loadPointerParam("groups"), loadPointerParam("values")
	emitGroupedSum(count, 8, []stride{{groups, 32}, {values, 64}}, func() (vector, vector) {
		return avx512.loadQuads(groups, 4), avx512.loadVector(values)
	})
}

func generateCountByGroup(count int) {
	avx512.beginKernel("countByGroup", count, "func(lanes, groups []int32)")
	groups, ones := loadPointerParam("groups"), avx512.broadcastConstant(1, 4)
	emitGroupedSum(count, 4, []stride{{groups, 64}}, func() (vector, vector) { return avx512.loadVector(groups), ones })
}

// generateFindBounds emits a kernel that stores a register of minima, then a register of maxima, in the lanes
// parameter.
func generateFindBounds() {
	s := avx512
	s.beginKernel("findBounds", 0, "func(lanes, values []int64)")
	values, lanes := loadPointerParam("values"), loadPointerParam("lanes")
	least, greatest := s.loadVector(values), s.loadVector(values)
	emitLoop("values", s.laneCount(), []stride{{values, s.bytes}}, func() {
		a.VPMINSQ(values, least, least)
		a.VPMAXSQ(values, greatest, greatest)
	})
	s.moveVector(least, lanes)
	s.moveVector(greatest, lanes.Offset(s.bytes))
	endKernel()
}

func generateReplaceFlagged() {
	s := avx512
	s.beginKernel("replaceFlagged", 0, "func(dst, src []int64, flags []bool, value int64)")
	dst, src, flags := loadPointerParam("dst"), loadPointerParam("src"), loadPointerParam("flags")
	value := s.broadcastValue(loadScalarParam("value"), 8)
	emitLoop("dst", s.laneCount(), []stride{{dst, s.bytes}, {src, s.bytes}, {flags, s.laneCount()}}, func() {
		k, set, v := a.K(), s.loadQuads(flags, 1), s.loadVector(src)
		a.VPTESTMQ(set, set, k)
		a.VPBLENDMQ(value, v, k, v)
		s.moveVector(v, dst)
	})
	endKernel()
}

// generateCountBits emits a POPCNT loop. Compiled Go checks for that instruction at every use unless GOAMD64 guarantees
// it.
func generateCountBits() {
	avx2.beginKernel("countBits", 0, "func(mask []uint64) int")
	mask, total := loadPointerParam("mask"), a.GP64()
	a.XORQ(total, total)
	emitLoop("mask", unrollFactor, []stride{{mask, 8 * unrollFactor}}, func() {
		for i := range unrollFactor {
			bits := a.GP64()
			a.POPCNTQ(mask.Offset(8*i), bits)
			a.ADDQ(bits, total)
		}
	})
	a.Store(total, a.ReturnIndex(0))
	a.RET()
}
