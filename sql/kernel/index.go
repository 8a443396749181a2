package kernel

import "strings"

//go:generate go run -C gen ./index -out ../index_simd_amd64.s -stubs ../index_simd_amd64.go -pkg kernel

// FindSubstring stores in dst the byte offset of the first occurrence of needle in each of strs, or -1.
func FindSubstring(dst []int64, strs []string, needle string) {
	strs = strs[:len(dst)]
	if len(dst) == 0 || needle == "" || !findCandidatesSIMD(dst, strs, needle, 0) {
		clear(dst)
	}
	for i, from := range dst {
		if from < 0 || strings.HasPrefix(strs[i][from:], needle) {
			continue
		}
		if dst[i] = int64(strings.Index(strs[i][from:], needle)); dst[i] >= 0 {
			dst[i] += from
		}
	}
}

// PrefilterIgnoringCase stores -1 in dst for strings that do not contain needle, ignoring ASCII case, and a
// non-negative value for the others. Any non-negative value may be a false positive.
func PrefilterIgnoringCase(dst []int64, strs []string, needle string) {
	const caseBit = 0x20
	if len(dst) == 0 || needle == "" || !findCandidatesSIMD(dst, strs[:len(dst)], needle, caseBit) {
		clear(dst)
	}
}
