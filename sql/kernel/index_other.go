//go:build !amd64

package kernel

func findCandidatesSIMD([]int64, []string, string, uint64) bool { return false }
