// Package kernel implements the innermost loops, which filter, gather and sum plain integers. Start with filter.go.
//
// Each kernel is a portable Go loop. On amd64 it first passes the whole blocks of 64 values to an AVX2 or AVX-512
// variant, and then processes the remainder. The module in gen/ generates the variants, which are tested at every level
// that the CPU supports.
//
// A mask is a bitmap with one bit per row, whose bits past the last row are zero.
package kernel

//go:generate go run -C gen . -out ../simd_amd64.s -stubs ../simd_amd64.go -pkg kernel
