package main

import (
	a "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const unrollFactor = 4

func (s isa) generateWiden(width int) {
	s.beginKernel("widenInts", width, "func(dst []int64, src []byte, offset int64)")
	dst, src, base := loadPointerParam("dst"), loadPointerParam("src"), s.broadcastValue(loadScalarParam("offset"), 8)
	step := unrollFactor * s.laneCount()
	emitLoop("dst", step, []stride{{dst, 8 * step}, {src, width * step}}, func() {
		emitPrefetch(src, width, width*step)
		for i := range unrollFactor {
			v := s.loadQuads(src.Offset(i*width*s.laneCount()), width)
			a.VPADDQ(base, v, v)
			s.moveVector(v, dst.Offset(i*s.bytes))
		}
	})
	endKernel()
}

const widenSelectedSignature = "func(dst []int64, src []byte, offset int64, sel []int32)"

// generateWidenSelected emits a kernel that gathers 8 bytes for each value and masks off the adjacent values.
func generateWidenSelected(width int) {
	s := avx512
	s.beginKernel("widenSelected", width, widenSelectedSignature)
	dst, src, sel := loadPointerParam("dst"), loadPointerParam("src"), loadPointerParam("sel")
	base, valueMask := s.broadcastValue(loadScalarParam("offset"), 8), s.broadcastConstant(^uint64(0)>>(64-8*width), 8)
	emitLoop("dst", s.laneCount(), []stride{{dst, s.bytes}, {sel, s.bytes / 2}}, func() {
		v, index, all := s.newZeroVector(), avx2.loadVector(sel), a.K()
		a.KXNORB(all, all, all)
		a.VPGATHERDQ(src.Idx(index, uint8(width)), all, v)
		a.VPANDQ(valueMask, v, v)
		extendLiveRanges(index)
		a.VPADDQ(base, v, v)
		s.moveVector(v, dst)
	})
	endKernel()
}

// generateScalarWidenSelected emits a kernel that loads one value at a time, which is faster than AVX2's four-lane
// gather.
func generateScalarWidenSelected(width int) {
	const step = 2 * unrollFactor
	avx2.beginKernel("widenSelected", width, widenSelectedSignature)
	dst, src, sel, base := loadPointerParam("dst"), loadPointerParam("src"), loadPointerParam("sel"),
		loadScalarParam("offset")
	load := map[int]func(from, to op){1: a.MOVBQZX, 2: a.MOVWQZX, 4: a.MOVLQZX, 8: a.MOVQ}[width]
	emitLoop("dst", step, []stride{{dst, 8 * step}, {sel, 4 * step}}, func() {
		for i := range step {
			v := a.GP64()
			a.MOVLQSX(sel.Offset(4*i), v)
			load(src.Idx(v, uint8(width)), v)
			a.ADDQ(base, v)
			a.MOVQ(v, dst.Offset(8*i))
		}
	})
	a.RET()
}

// extendLiveRanges reads registers after a gather, which faults if the register allocator assigns two of its operands
// to one register.
func extendLiveRanges(registers ...vector) {
	for _, r := range registers {
		a.VMOVQ(r.AsX(), a.GP64())
	}
}

func generateCompress(width int) {
	s := avx512
	s.beginKernel("compressInts", width, "func(dst []int64, src []byte, offset int64, mask []uint64) int")
	dst, src, mask := loadPointerParam("dst"), loadPointerParam("src"), loadPointerParam("mask")
	base := s.broadcastValue(loadScalarParam("offset"), 8)
	n := a.GP64()
	a.XORQ(n, n)
	emitLoop("mask", 1, []stride{{mask, 8}, {src, 64 * width}}, func() {
		emitPrefetch(src, width, 64*width)
		for i := range 8 {
			bits, k, v := a.GP64(), a.K(), s.loadQuads(src.Offset(i*8*width), width)
			a.MOVBQZX(mask.Offset(i), bits)
			a.KMOVB(bits.As32(), k)
			a.VPADDQ(base, v, v)
			a.VPCOMPRESSQ(v, k, v)
			s.moveVector(v, dst.Idx(n, 8))
			a.POPCNTQ(bits, bits)
			a.ADDQ(bits, n)
		}
	})
	a.Store(n, a.ReturnIndex(0))
	endKernel()
}

func generateExtractPositionsAVX512() {
	s := avx512
	counting := a.GLOBL("counting", a.RODATA|a.NOPTR)
	for i := range 16 {
		a.DATA(4*i, operand.U32(i))
	}
	s.beginKernel("extractPositions", 0, "func(sel []int32, mask []uint64) int")
	sel, mask, indexes, sixteen := loadPointerParam("sel"), loadPointerParam("mask"), s.loadVector(counting),
		s.broadcastConstant(16, 4)
	n := a.GP64()
	a.XORQ(n, n)
	emitLoop("mask", 1, []stride{{mask, 8}}, func() {
		for i := range 4 {
			bits, k, v := a.GP64(), a.K(), s.loadVector(indexes)
			a.MOVWQZX(mask.Offset(2*i), bits)
			a.KMOVW(bits.As32(), k)
			a.VPCOMPRESSD(indexes, k, v)
			s.moveVector(v, sel.Idx(n, 4))
			a.VPADDD(sixteen, indexes, indexes)
			a.POPCNTQ(bits, bits)
			a.ADDQ(bits, n)
		}
	})
	a.Store(n, a.ReturnIndex(0))
	endKernel()
}

// generateExtractPositionsAVX2 emits a kernel that looks up the indexes of each byte's set bits in a table, since AVX2
// has no compress instruction.
func generateExtractPositionsAVX2() {
	s := avx2
	s.beginKernel("extractPositions", 0, "func(sel []int32, mask []uint64, table []uint64) int")
	sel, mask, table := loadPointerParam("sel"), loadPointerParam("mask"), loadPointerParam("table")
	first, eight := s.newZeroVector(), s.broadcastConstant(8, 4)
	n := a.GP64()
	a.XORQ(n, n)
	emitLoop("mask", 1, []stride{{mask, 8}}, func() {
		for i := range 8 {
			bits := a.GP64()
			a.MOVBQZX(mask.Offset(i), bits)
			v := s.loadDoubles(table.Idx(bits, 8), 1)
			a.VPADDD(first, v, v)
			s.moveVector(v, sel.Idx(n, 4))
			a.VPADDD(eight, first, first)
			a.POPCNTQ(bits, bits)
			a.ADDQ(bits, n)
		}
	})
	a.Store(n, a.ReturnIndex(0))
	endKernel()
}

// generateTranslateIndexes emits a kernel that looks up indexes in a one-register table, and returns nonzero if it read
// a zero entry.
func generateTranslateIndexes() {
	s := avx512
	s.beginKernel("translateIndexes", 0, "func(dst, table []int32, indexes []int64) uint64")
	dst, indexes, table := loadPointerParam("dst"), loadPointerParam("indexes"), s.loadVector(loadPointerParam("table"))
	one, least := s.broadcastConstant(1, 4), s.broadcastConstant(1, 4)
	emitLoop("dst", 16, []stride{{dst, s.bytes}, {indexes, 2 * s.bytes}}, func() {
		v, high := a.ZMM(), a.YMM()
		a.VPMOVQD(s.loadVector(indexes), v.AsY())
		a.VPMOVQD(s.loadVector(indexes.Offset(s.bytes)), high)
		a.VINSERTI64X4(operand.U8(1), high, v, v)
		a.VPERMD(table, v, v)
		a.VPMINSD(v, least, least)
		a.VPSUBD(one, v, v)
		s.moveVector(v, dst)
	})
	zeros := a.K()
	a.VPTESTNMD(least, least, zeros)
	a.Store(extractMaskBits(zeros), a.ReturnIndex(0))
	endKernel()
}
