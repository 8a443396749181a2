package memory

import (
	"slices"
	"sync"
	"unsafe"
)

// PointerFree lists the element types that contain no pointers, and so may use recycled memory.
type PointerFree interface {
	~bool | ~uint8 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float64 | ~[2]uint64 | ~struct{ Hi, Lo uint64 }
}

type allocationList struct {
	mu     sync.Mutex
	blocks []block
}

// AllocUninitialized reserves and returns n elements with arbitrary contents. They must not be used after FreeSlice or
// after b is closed, because another statement may then reuse the memory.
func AllocUninitialized[E PointerFree](b *Budget, n int) ([]E, error) {
	s, _, err := allocSlice[E](b, n)
	return s, err
}

// AllocZeroed is AllocUninitialized with the elements set to zero.
func AllocZeroed[E PointerFree](b *Budget, n int) ([]E, error) {
	s, isReused, err := allocSlice[E](b, n)
	if isReused {
		clear(s)
	}
	return s, err
}

func allocSlice[E PointerFree](b *Budget, n int) (s []E, isReused bool, err error) {
	var element E
	bytes := n * int(unsafe.Sizeof(element))
	if b == nil || bytes < minRecycledSize || bytes > maxRecycledSize {
		if err := b.Reserve(int64(bytes)); err != nil {
			return nil, false, err
		}
		s = make([]E, n)
		PreferHugePages(s)
		return s, false, nil
	}
	class, size := computeSizeClass(bytes)
	if err := b.Reserve(int64(size)); err != nil {
		return nil, false, err
	}
	allocation, isReused := acquireBlock(class, size)
	b.allocations.mu.Lock()
	b.allocations.blocks = append(b.allocations.blocks, allocation)
	b.allocations.mu.Unlock()
	return unsafe.Slice((*E)(allocation.data), size/int(unsafe.Sizeof(element)))[:n], isReused, nil
}

// FreeSlice recycles a slice from AllocUninitialized or AllocZeroed before b is closed. It ignores any other slice.
func FreeSlice[E PointerFree](b *Budget, s []E) {
	if b == nil || cap(s) == 0 {
		return
	}
	b.allocations.mu.Lock()
	defer b.allocations.mu.Unlock()
	for i, allocation := range slices.Backward(b.allocations.blocks) {
		if allocation.data == unsafe.Pointer(unsafe.SliceData(s)) {
			b.allocations.blocks = slices.Delete(b.allocations.blocks, i, i+1)
			b.Release(int64(allocation.size))
			allocation.recycle()
			return
		}
	}
}

// GrowSlice returns s with capacity for at least n elements. If it must reallocate, it at least doubles the capacity.
func GrowSlice[E PointerFree](b *Budget, s []E, n int) ([]E, error) {
	if n <= cap(s) {
		return s, nil
	}
	grown, err := AllocUninitialized[E](b, max(n, 2*cap(s)))
	if err != nil {
		return s, err
	}
	grown = grown[:copy(grown, s)]
	FreeSlice(b, s)
	return grown, nil
}

// ExtendSlice pads s with zeros to at least n elements.
func ExtendSlice[E PointerFree](b *Budget, s []E, n int) ([]E, error) {
	oldLength := len(s)
	s, err := GrowSlice(b, s, n)
	if err != nil || n <= oldLength {
		return s, err
	}
	s = s[:n]
	clear(s[oldLength:])
	return s, nil
}

func (l *allocationList) recycleAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, allocation := range l.blocks {
		allocation.recycle()
	}
	l.blocks = nil
}
