package main

import (
	a "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// generatePrefetches emits the prefetch kernels, which Go cannot express. They need no SIMD and accept any positive
// number of values.
func generatePrefetches() {
	beginScalarKernel := func(name, signature string) {
		a.TEXT(name, a.NOSPLIT, signature)
		a.Pragma("noescape")
	}
	beginScalarKernel("prefetchBytes", "func(data []byte)")
	data := loadPointerParam("data")
	emitLoop("data", 64, []stride{{data, 64}}, func() { a.PREFETCHT0(data) })
	a.RET()

	beginScalarKernel("prefetchStrings", "func(values []string)")
	values := loadPointerParam("values")
	emitLoop("values", 1, []stride{{values, 16}}, func() {
		text := operand.Mem{Base: a.GP64()}
		a.MOVQ(values, text.Base)
		a.PREFETCHT0(text)
	})
	a.RET()
}
