package kernel

// findCandidatesSIMD stores for each string a lower bound on the offset of needle, or -1 if it is absent. Byte
// comparisons exclude the bits in ignored. It returns false if the current level has no SIMD variant.
func findCandidatesSIMD(dst []int64, strs []string, needle string, ignored uint64) bool {
	switch GetLevel() {
	case AVX512:
		findCandidatesAVX512(dst, strs, needle, ignored)
	case AVX2:
		findCandidatesAVX2(dst, strs, needle, ignored)
	default:
		return false
	}
	return true
}
