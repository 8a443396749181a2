package main

import (
	"fmt"

	a "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The predicates of VPCMP.
const (
	equal       = operand.U8(0)
	less        = operand.U8(1)
	lessOrEqual = operand.U8(2)
	notLess     = operand.U8(5)
)

// emitFilterLoop emits a loop over the nonzero words of the mask parameter. It assembles each word from the bits that
// test returns for each of parts, and XORs it with flip unless that is nil.
func emitFilterLoop(sources []stride, parts int, flip reg.Register, test func(part int) reg.GPVirtual) {
	mask := loadPointerParam("mask")
	emitLoop("mask", 1, append(sources, stride{mask, 8}), func() {
		a.CMPQ(mask, operand.U8(0))
		a.JE(operand.LabelRef("next"))
		emitPrefetch(sources[0].pointer, sources[0].bytes/64, sources[0].bytes)
		word := test(0)
		for part := 1; part < parts; part++ {
			bits := test(part)
			a.SHLQ(operand.U8(part*64/parts), bits)
			a.ORQ(bits, word)
		}
		if flip != nil {
			a.XORQ(flip, word)
		}
		a.ANDQ(word, mask)
		a.Label("next")
	})
	endKernel()
}

func extractMaskBits(k reg.OpmaskVirtual) reg.GPVirtual {
	bits := a.GP64()
	a.KMOVQ(k, bits)
	return bits
}

// extractLaneBits returns one bit for each lane of v, the result of an AVX2 comparison.
func extractLaneBits(v vector, width int) reg.GPVirtual {
	bits := a.GP64()
	switch width {
	case 1:
		a.VPMOVMSKB(v, bits.As32())
	case 2:
		high := a.XMM()
		a.VEXTRACTI128(operand.U8(1), v, high)
		a.VPACKSSWB(high, v.AsX(), high)
		a.VPMOVMSKB(high, bits.As32())
	case 4:
		a.VMOVMSKPS(v, bits.As32())
	default:
		a.VMOVMSKPD(v, bits.As32())
	}
	return bits
}

func (s isa) generateKeepInRange(width int) {
	s.beginKernel("keepInRange", width, "func(mask []uint64, src []byte, lo, span uint64)")
	src, lo, span := loadPointerParam("src"), s.broadcastValue(loadScalarParam("lo"), width),
		s.broadcastValue(loadScalarParam("span"), width)
	subtract := map[int]func(...op){1: a.VPSUBB, 2: a.VPSUBW, 4: a.VPSUBD, 8: a.VPSUBQ}[width]
	var flip reg.Register
	if s == avx2 {
		// AVX2 has only a signed greater-than comparison: flip the sign bit of both operands, and negate the result.
		sign, ones := s.broadcastConstant(1<<(8*width-1), width), a.GP64()
		a.VPXOR(sign, lo, lo)
		a.VPXOR(sign, span, span)
		a.MOVQ(operand.I32(-1), ones)
		flip = ones
	}
	emitFilterLoop([]stride{{src, 64 * width}}, 64*width/s.bytes, flip, func(part int) reg.GPVirtual {
		v := s.loadVector(src.Offset(part * s.bytes))
		subtract(lo, v, v)
		if s == avx2 {
			emitGreaterThan(width, span, v, v)
			return extractLaneBits(v, width)
		}
		k := a.K()
		map[int]func(...op){1: a.VPCMPUB, 2: a.VPCMPUW, 4: a.VPCMPUD, 8: a.VPCMPUQ}[width](lessOrEqual, span, v, k)
		return extractMaskBits(k)
	})
}

func emitGreaterThan(width int, operands ...op) {
	map[int]func(...op){1: a.VPCMPGTB, 2: a.VPCMPGTW, 4: a.VPCMPGTD, 8: a.VPCMPGTQ}[width](operands...)
}

// generateKeepMembers emits a kernel that looks up each value's bit in the 32-bit words of the set.
func (s isa) generateKeepMembers(width int) {
	s.beginKernel("keepMembers", width, "func(mask []uint64, src []byte, set []uint64, lo, span, first uint64)")
	src, set := loadPointerParam("src"), loadPointerParam("set")
	lo := s.broadcastValue(loadScalarParam("lo"), 4)
	span, first := s.broadcastValue(loadScalarParam("span"), 4), s.broadcastValue(loadScalarParam("first"), 4)
	one, low, sixteen := s.broadcastConstant(1, 4), s.broadcastConstant(31, 4), s.broadcastConstant(16, 4)
	lanes := s.bytes / 4
	emitFilterLoop([]stride{{src, 64 * width}}, 64/lanes, nil, func(part int) reg.GPVirtual {
		offset := s.loadDoubles(src.Offset(part*lanes*width), width)
		bit, index, words := s.newVector(), s.newVector(), s.newZeroVector()
		a.VPSUBD(lo, offset, offset)
		a.VPMINUD(span, offset, bit)
		if s == avx2 {
			inside, all := s.newVector(), s.newZeroVector()
			a.VPCMPEQD(bit, offset, inside)
			a.VPADDD(first, bit, bit)
			a.VPSRLD(operand.U8(5), bit, index)
			a.VPCMPEQD(all, all, all)
			a.VPGATHERDD(all, set.Idx(index, 4), words)
			a.VPANDN(low, bit, bit)
			a.VPSLLVD(bit, words, words)
			a.VPAND(inside, words, words)
			extendLiveRanges(index, all)
			return extractLaneBits(words, 4)
		}
		inside := a.K()
		a.VPCMPD(equal, bit, offset, inside)
		a.VPADDD(first, bit, bit)
		a.VPSRLD(operand.U8(5), bit, index)
		emitWordLookup(set, index, sixteen, words, fmt.Sprint(part))
		a.VPRORVD(bit, words, words)
		a.VPTESTMD(one, words, inside, inside)
		return extractMaskBits(inside)
	})
}

// emitWordLookup loads set[index] into words. For small sets and clustered keys, all indexes are within 16 of zero or
// of the first index, and a permutation replaces the gather.
func emitWordLookup(set operand.Mem, index, sixteen, words vector, label string) {
	start, relative, outOfRange := a.GP64(), a.ZMM(), a.K()
	a.VPCMPUD(notLess, sixteen, index, outOfRange)
	a.KORTESTW(outOfRange, outOfRange)
	a.JNE(operand.LabelRef("large" + label))
	a.VPERMD(set, index, words)
	a.JMP(operand.LabelRef("found" + label))

	a.Label("large" + label)
	a.VMOVD(index.AsX(), start.As32())
	a.VPBROADCASTD(index.AsX(), relative)
	a.VPSUBD(relative, index, relative)
	a.VPCMPUD(notLess, sixteen, relative, outOfRange)
	a.KORTESTW(outOfRange, outOfRange)
	a.JNE(operand.LabelRef("scattered" + label))
	a.VPERMD(set.Idx(start, 4), relative, words)
	a.JMP(operand.LabelRef("found" + label))

	a.Label("scattered" + label)
	a.KXNORW(outOfRange, outOfRange, outOfRange)
	a.VPGATHERDD(set.Idx(index, 4), outOfRange, words)
	extendLiveRanges(index)
	a.Label("found" + label)
}

func (s isa) generateComparisons() {
	s.generateComparison("keepLess", less, func(x, y vector) { a.VPCMPGTQ(x, y, x) })
	s.generateComparison("keepEqual", equal, func(x, y vector) { a.VPCMPEQQ(x, y, x) })
}

func (s isa) generateComparison(name string, predicate operand.U8, inAVX2 func(x, y vector)) {
	s.beginKernel(name, 0, "func(mask []uint64, x, y []int64, flip uint64)")
	xs, ys := loadPointerParam("x"), loadPointerParam("y")
	emitFilterLoop([]stride{{xs, 512}, {ys, 512}}, 64/s.laneCount(), loadScalarParam("flip"),
		func(part int) reg.GPVirtual {
			x, y := s.loadVector(xs.Offset(part*s.bytes)), s.loadVector(ys.Offset(part*s.bytes))
			if s == avx2 {
				inAVX2(x, y)
				return extractLaneBits(x, 8)
			}
			k := a.K()
			a.VPCMPQ(predicate, y, x, k)
			return extractMaskBits(k)
		})
}
