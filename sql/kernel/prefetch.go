package kernel

import "unsafe"

// PrefetchSlice starts loading values into the CPU cache, without blocking.
func PrefetchSlice[E any](values []E) {
	if len(values) > 0 {
		prefetchBytes(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0]))))
	}
}

// PrefetchText is PrefetchSlice for the first cache line of each string.
func PrefetchText(values []string) {
	if len(values) > 0 {
		prefetchStrings(values)
	}
}
