package memory

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePageSize = 2 << 20

// PreferHugePages advises the kernel to back s, a large randomly accessed array, with huge pages, which avoids most TLB
// misses. It is most effective before s is first written.
func PreferHugePages[E PointerFree](s []E) {
	var element E
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), cap(s)*int(unsafe.Sizeof(element)))
	alignmentOffset := int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) & (hugePageSize - 1))
	if alignedLength := (len(data) - alignmentOffset) &^ (hugePageSize - 1); alignedLength > 0 {
		_ = unix.Madvise(data[alignmentOffset:alignmentOffset+alignedLength], unix.MADV_HUGEPAGE) // only a hint
	}
}
