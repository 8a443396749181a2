// Command index generates the SIMD variants of kernel.FindSubstring. Run it with go generate in package kernel.
//
// A variant compares the first, middle and last bytes of the needle at many offsets of a string in parallel. For each
// string it stores a lower bound on the needle's offset, or -1 if the needle is absent.
package main

import (
	a "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	stringHeaderSize = 16
	prefetchDistance = 2048
)

func main() {
	generateVariant("findCandidatesAVX2", a.YMM, generateScanAVX2)
	generateVariant("findCandidatesAVX512", a.ZMM, generateScanAVX512)
	a.Generate()
}

// probe is one byte of the needle, broadcast to every lane, and its offset in the needle.
type probe struct {
	copies reg.VecVirtual
	offset reg.Register
}

// scanState holds the registers for the current string. candidateCount is the number of offsets at which the needle
// could start.
type scanState struct {
	data, candidateCount reg.Register
	probes               [3]probe
	// ignored has, in every lane, the bits that are set in each byte before it is compared.
	ignored reg.VecVirtual
	// blockOffset is the offset of the block being compared, and hits has a bit for each offset in it that matches all
	// probes.
	blockOffset, hits reg.GPVirtual
}

func newLabelRef(name string) operand.Op { return operand.LabelRef(name) }

// generateVariant emits the loop over the strings. scan jumps to "found" with blockOffset and hits set, or falls
// through.
func generateVariant(name string, vector func() reg.VecVirtual, scan func(s scanState)) {
	a.TEXT(name, a.NOSPLIT, "func(dst []int64, strs []string, needle string, ignored uint64)")
	a.Pragma("noescape")
	dst, strs := a.Load(a.Param("dst").Base(), a.GP64()), a.Load(a.Param("strs").Base(), a.GP64())
	remaining := a.Load(a.Param("dst").Len(), a.GP64())
	ignored, low := vector(), a.XMM()
	a.VMOVQ(a.Load(a.Param("ignored"), a.GP64()), low)
	a.VPBROADCASTB(low, ignored)
	s := scanState{
		data: a.GP64(), candidateCount: a.GP64(), probes: loadProbes(vector, ignored), ignored: ignored,
		blockOffset: a.GP64(), hits: a.GP64(),
	}

	a.Label("next")
	a.MOVQ(operand.Mem{Base: strs}, s.data)
	a.MOVQ(operand.Mem{Base: strs, Disp: 8}, s.candidateCount)
	// The strings of a stored column are contiguous, so this prefetches later rows.
	a.PREFETCHT0(operand.Mem{Base: s.data, Disp: prefetchDistance})
	a.XORQ(s.blockOffset, s.blockOffset)
	a.SUBQ(s.probes[2].offset, s.candidateCount)
	a.JLE(newLabelRef("absent"))
	scan(s)
	a.Label("absent")
	a.MOVQ(operand.I32(-1), s.blockOffset)
	a.JMP(newLabelRef("store"))
	a.Label("found")
	a.BSFQ(s.hits, s.hits)
	a.ADDQ(s.hits, s.blockOffset)
	a.Label("store")
	a.MOVQ(s.blockOffset, operand.Mem{Base: dst})
	a.ADDQ(operand.U8(8), dst)
	a.ADDQ(operand.U8(stringHeaderSize), strs)
	a.DECQ(remaining)
	a.JG(newLabelRef("next"))
	a.VZEROUPPER()
	a.RET()
}

func loadProbes(vector func() reg.VecVirtual, ignored reg.VecVirtual) (probes [3]probe) {
	needle := operand.Mem{Base: a.Load(a.Param("needle").Base(), a.GP64())}
	first, middle, last := a.GP64(), a.GP64(), a.Load(a.Param("needle").Len(), a.GP64())
	a.XORQ(first, first)
	a.DECQ(last)
	a.MOVQ(last, middle)
	a.SHRQ(operand.U8(1), middle)
	for i, offset := range []reg.Register{first, middle, last} {
		probes[i] = probe{vector(), offset}
		a.VPBROADCASTB(needle.Idx(offset, 1), probes[i].copies)
		emitOr(ignored, probes[i].copies)
	}
	return probes
}

func emitOr(from, into reg.VecVirtual) {
	if into.Size() == reg.Z0.Size() {
		a.VPORQ(from, into, into)
	} else {
		a.VPOR(from, into, into)
	}
}

func (s scanState) computeBlockAddress() operand.Mem {
	start := a.GP64()
	a.LEAQ(operand.Mem{Base: s.data, Index: s.blockOffset, Scale: 1}, start)
	return operand.Mem{Base: start}
}

// generateScanAVX512 masks its loads, so it never reads past the end of the string.
func generateScanAVX512(s scanState) {
	const lanes = 64
	a.Label("block")
	count, mask := a.GP64(), a.K()
	a.MOVQ(operand.U32(lanes), count)
	a.CMPQ(s.candidateCount, count)
	a.CMOVQLT(s.candidateCount, count)
	a.MOVQ(operand.I32(-1), s.hits)
	a.BZHIQ(count, s.hits, s.hits)
	a.KMOVQ(s.hits, mask)
	block, passed := s.computeBlockAddress(), mask
	for _, p := range s.probes {
		bytes, narrowed := a.ZMM(), a.K()
		a.VMOVDQU8_Z(block.Idx(p.offset, 1), mask, bytes)
		emitOr(s.ignored, bytes)
		a.VPCMPEQB(bytes, p.copies, passed, narrowed)
		passed = narrowed
	}
	a.KMOVQ(passed, s.hits)
	a.TESTQ(s.hits, s.hits)
	a.JNZ(newLabelRef("found"))
	a.ADDQ(operand.U8(lanes), s.blockOffset)
	a.SUBQ(operand.U8(lanes), s.candidateCount)
	a.JG(newLabelRef("block"))
}

// generateScanAVX2 cannot mask byte loads. Its last block overlaps the previous one, and it stores offset 0 for a
// string shorter than a block.
func generateScanAVX2(s scanState) {
	const lanes = 32
	lastBlock := s.candidateCount
	a.SUBQ(operand.U8(lanes), lastBlock)
	a.JL(newLabelRef("store"))
	a.Label("block")
	a.CMPQ(s.blockOffset, lastBlock)
	a.CMOVQGT(lastBlock, s.blockOffset)
	block, passed, equal := s.computeBlockAddress(), a.YMM(), a.YMM()
	a.VPOR(block.Idx(s.probes[0].offset, 1), s.ignored, passed)
	a.VPCMPEQB(passed, s.probes[0].copies, passed)
	for _, p := range s.probes[1:] {
		a.VPOR(block.Idx(p.offset, 1), s.ignored, equal)
		a.VPCMPEQB(equal, p.copies, equal)
		a.VPAND(equal, passed, passed)
	}
	a.VPMOVMSKB(passed, s.hits.As32())
	a.TESTQ(s.hits, s.hits)
	a.JNZ(newLabelRef("found"))
	a.CMPQ(s.blockOffset, lastBlock)
	a.LEAQ(operand.Mem{Base: s.blockOffset, Disp: lanes}, s.blockOffset)
	a.JL(newLabelRef("block"))
}
