// Command gen generates the SIMD variants of package kernel. Run it with go generate in that package.
//
// Every variant processes a positive whole number of 64-value blocks.
package main

import (
	"fmt"

	a "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type (
	op     = operand.Op
	vector = reg.VecVirtual
)

// isa is an instruction set: its name and its register size in bytes.
type isa struct {
	name  string
	bytes int
}

var (
	avx2   = isa{"AVX2", 32}
	avx512 = isa{"AVX512", 64}
)

func main() {
	for _, set := range []isa{avx2, avx512} {
		for _, width := range []int{1, 2, 4, 8} {
			set.generateWiden(width)
			set.generateKeepInRange(width)
			if width < 8 {
				set.generateKeepMembers(width)
			}
			if set == avx512 {
				generateWidenSelected(width)
				generateCompress(width)
			} else {
				generateScalarWidenSelected(width)
			}
		}
		set.generateComparisons()
		set.generateArithmetic()
		set.generateSum()
		set.generateFloatKeys()
	}
	generateExtractPositionsAVX512()
	generateExtractPositionsAVX2()
	generateNarrow()
	generateOffsets()
	generatePrefetches()
	for _, groups := range []int{4, 8} {
		generateSumByGroup(groups)
		generateCountByGroup(groups)
	}
	generateTranslateIndexes()
	generateFindBounds()
	generateReplaceFlagged()
	generateCountBits()
	a.Generate()
}

func (s isa) beginKernel(name string, width int, signature string) {
	if width > 0 {
		name = fmt.Sprint(name, width)
	}
	a.TEXT(name+s.name, a.NOSPLIT, signature)
	a.Pragma("noescape")
}

func endKernel() {
	a.VZEROUPPER()
	a.RET()
}

func (s isa) newVector() vector {
	if s == avx512 {
		return a.ZMM()
	}
	return a.YMM()
}

func (s isa) newZeroVector() vector {
	v := s.newVector()
	a.VPXOR(v.AsX(), v.AsX(), v.AsX())
	return v
}

// laneCount returns the number of int64 values in a register.
func (s isa) laneCount() int { return s.bytes / 8 }

func (s isa) moveVector(from, to op) {
	if s == avx512 {
		a.VMOVDQU64(from, to)
	} else {
		a.VMOVDQU(from, to)
	}
}

func (s isa) loadVector(from op) vector {
	v := s.newVector()
	s.moveVector(from, v)
	return v
}

// broadcastValue fills a vector register with copies of the low width bytes of value, a general-purpose register.
func (s isa) broadcastValue(value reg.Register, width int) vector {
	x, v := a.XMM(), s.newVector()
	a.VMOVQ(value, x)
	map[int]func(...op){1: a.VPBROADCASTB, 2: a.VPBROADCASTW, 4: a.VPBROADCASTD, 8: a.VPBROADCASTQ}[width](x, v)
	return v
}

func (s isa) broadcastConstant(value uint64, width int) vector {
	r := a.GP64()
	a.MOVQ(operand.U64(value), r)
	return s.broadcastValue(r, width)
}

// loadQuads loads one register of values of width bytes, each zero-extended to 64 bits.
func (s isa) loadQuads(from op, width int) vector {
	if width == 8 {
		return s.loadVector(from)
	}
	v := s.newVector()
	map[int]func(...op){1: a.VPMOVZXBQ, 2: a.VPMOVZXWQ, 4: a.VPMOVZXDQ}[width](from, v)
	return v
}

// loadDoubles is loadQuads for 32 bits.
func (s isa) loadDoubles(from op, width int) vector {
	if width == 4 {
		return s.loadVector(from)
	}
	v := s.newVector()
	map[int]func(...op){1: a.VPMOVZXBD, 2: a.VPMOVZXWD}[width](from, v)
	return v
}

func loadPointerParam(param string) operand.Mem {
	return operand.Mem{Base: a.Load(a.Param(param).Base(), a.GP64())}
}

func loadScalarParam(param string) reg.Register { return a.Load(a.Param(param), a.GP64()) }

// batchRows is the number of rows that the engine reads from one column before it reads the next column.
const batchRows = 2048

// emitPrefetch prefetches size bytes one batch ahead of src. The hardware prefetcher does not reach that distance or
// cross pages. Values of width 8 are usually cached already.
func emitPrefetch(src operand.Mem, width, size int) {
	for offset := 0; offset < size && width < 8; offset += 64 {
		a.PREFETCHT0(src.Offset(batchRows*width + offset))
	}
}

// stride is a pointer and its increment in bytes per loop iteration.
type stride struct {
	pointer operand.Mem
	bytes   int
}

// emitLoop emits a loop that repeats body until it has consumed the slice parameter param, step elements per iteration.
func emitLoop(param string, step int, strides []stride, body func()) {
	remaining := a.Load(a.Param(param).Len(), a.GP64())
	a.Label("loop")
	body()
	for _, s := range strides {
		a.ADDQ(operand.U32(s.bytes), s.pointer.Base)
	}
	a.SUBQ(operand.U32(step), remaining)
	a.JG(operand.LabelRef("loop"))
}
