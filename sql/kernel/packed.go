package kernel

import (
	"math"
	"math/bits"
	"unsafe"
)

// Packed is a sequence of unsigned integers of Width bytes each.
type Packed struct {
	Data  []byte
	Width uint8
}

// ViewInt64s reinterprets values as a Packed without copying. Negative values wrap around.
func ViewInt64s(values []int64) Packed {
	return Packed{unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values)), 8}
}

// ViewInt32s is ViewInt64s for 32-bit integers.
func ViewInt32s(values []int32) Packed {
	return Packed{unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*cap(values))[:4*len(values)], 4}
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// Len returns the number of values.
func (p Packed) Len() int { return len(p.Data) >> p.getWidthShift() }

// MaxValue returns the largest value that fits in Width bytes.
func (p Packed) MaxValue() uint64 { return math.MaxUint64 >> (64 - 8*p.Width) }

func (p Packed) getWidthShift() int { return bits.TrailingZeros8(p.Width) }

func (p Packed) sliceFrom(i int) Packed { return Packed{p.Data[i<<p.getWidthShift():], p.Width} }

func viewElements[U unsigned](p Packed) []U {
	return unsafe.Slice((*U)(unsafe.Pointer(unsafe.SliceData(p.Data))), len(p.Data)/int(unsafe.Sizeof(U(0))))
}

// Get returns the value at index i.
func (p Packed) Get(i int) uint64 {
	switch p.Width {
	case 1:
		return uint64(p.Data[i])
	case 2:
		return uint64(viewElements[uint16](p)[i])
	case 4:
		return uint64(viewElements[uint32](p)[i])
	default:
		return viewElements[uint64](p)[i]
	}
}
