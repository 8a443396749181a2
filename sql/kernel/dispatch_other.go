//go:build !amd64

package kernel

import "math"

// Without SIMD variants, the portable loops process every value.

func widenIntsSIMD([]int64, Packed, int64) int               { return 0 }
func widenSelectedSIMD([]int64, Packed, int64, []int32) int  { return 0 }
func compressIntsSIMD([]int64, Packed, int64, []uint64) int  { return 0 }
func extractPositionsSIMD([]int32, []uint64) (int, bool)     { return 0, false }
func keepInRangeSIMD([]uint64, Packed, uint64, uint64) int   { return 0 }
func keepMembersSIMD([]uint64, Packed, MemberSet) int        { return 0 }
func keepLessSIMD([]uint64, []int64, []int64, uint64) int    { return 0 }
func keepEqualSIMD([]uint64, []int64, []int64, uint64) int   { return 0 }
func addIntsSIMD(_, _, _ []int64) int                        { return 0 }
func subtractIntsSIMD(_, _, _ []int64) int                   { return 0 }
func multiplyIntsSIMD(_, _, _ []int64) int                   { return 0 }
func multiplyAddIntsSIMD(_, _ []int64, _, _ int64) int       { return 0 }
func appendDigitSIMD(_, _ []int64, _, _ int64) int           { return 0 }
func narrowIntsSIMD([]int32, []int64, int64) int             { return 0 }
func sumIntsSIMD([]int64) (int64, int)                       { return 0, 0 }
func sumByGroupSIMD([]int64, []int32, []int64) int           { return 0 }
func countByGroupSIMD([]int64, []int32) int                  { return 0 }
func translateIndexesSIMD(_, _ []int32, _ []int64) int       { return 0 }
func findBoundsSIMD([]int64) (int64, int64, int)             { return math.MaxInt64, math.MinInt64, 0 }
func replaceFlaggedSIMD(_, _ []int64, _ []bool, _ int64) int { return 0 }
func countBitsSIMD([]uint64) (int, int)                      { return 0, 0 }
func computeFloatKeysSIMD([]int64, []float64) int            { return 0 }
func computeOffsetsSIMD([]int32, []int64, int64, int32) int  { return 0 }

func prefetchBytes([]byte)     {}
func prefetchStrings([]string) {}
