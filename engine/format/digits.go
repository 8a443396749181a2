package format

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/coppicedb/coppice/sql/decimal"
)

// Numbers dominate large results, so they are formatted in blocks of eight digits (SWAR), without a per-digit loop.
const (
	blockDigits = 8
	blockLimit  = 100_000_000
	asciiZeros  = 0x3030303030303030
)

// computeDigitBlock returns the eight decimal digits of n < blockLimit, one per byte, with the first digit in the
// lowest byte. Each step divides all lanes in parallel by multiplication: by 10,000, then by 100, then by 10.
func computeDigitBlock(n uint64) uint64 {
	quads := n/10_000 | n%10_000<<32
	hundreds := quads * 10486 >> 20 & 0x0000007F0000007F
	pairs := (quads-100*hundreds)<<16 | hundreds
	tens := pairs * 103 >> 10 & 0x000F000F000F000F
	return (pairs-10*tens)<<8 | tens
}

// appendLastDigits appends the last count digits of a block.
func appendLastDigits(dst []byte, block uint64, count int) []byte {
	return binary.LittleEndian.AppendUint64(dst, (block|asciiZeros)>>(8*(blockDigits-count)&63))[:len(dst)+count]
}

// appendSign appends a minus sign if n is negative, and also returns the magnitude of n.
func appendSign(dst []byte, n int64) ([]byte, uint64) {
	if n < 0 {
		return append(dst, '-'), -uint64(n)
	}
	return dst, uint64(n)
}

func appendUnsigned(dst []byte, n uint64) []byte {
	if n >= blockLimit {
		return strconv.AppendUint(dst, n, 10)
	}
	block := computeDigitBlock(n)
	return appendLastDigits(dst, block, blockDigits-bits.TrailingZeros64(block|1<<56)/8)
}

// appendFixedPointText is equivalent to decimal.Decimal.AppendText for scale <= blockDigits.
func appendFixedPointText(dst []byte, coefficient int64, scale int32) []byte {
	dst, n := appendSign(dst, coefficient)
	if scale == 0 {
		return appendUnsigned(dst, n)
	}
	scaleFactor := uint64(decimal.GetPowerOfTen(scale))
	return appendLastDigits(append(appendUnsigned(dst, n/scaleFactor), '.'),
		computeDigitBlock(n%scaleFactor), int(scale))
}

// appendFixedPointBinary is equivalent to decimal.Decimal.AppendBinary for scale <= blockDigits.
func appendFixedPointBinary(dst []byte, coefficient int64, scale int32) []byte {
	const groupLimit, negative = 10_000, 0x4000
	n, sign := uint64(coefficient), uint64(0)
	if coefficient < 0 {
		n, sign = -n, negative
	}
	scaleFactor := uint64(decimal.GetPowerOfTen(scale))
	integerPart, fraction := n/scaleFactor, n%scaleFactor*uint64(decimal.GetPowerOfTen(blockDigits-scale))
	if integerPart >= blockLimit || n == 0 {
		return decimal.NewFixedPoint(coefficient, scale).AppendBinary(dst)
	}
	// Two base-10000 digits on each side of the decimal point; leading and trailing zero digits are omitted.
	groups := integerPart/groupLimit<<48 | integerPart%groupLimit<<32 | fraction/groupLimit<<16 | fraction%groupLimit
	leading := bits.LeadingZeros64(groups) / 16
	count := 4 - leading - bits.TrailingZeros64(groups)/16
	dst = binary.BigEndian.AppendUint64(dst, uint64(count)<<48|uint64(uint16(1-leading))<<32|sign<<16|uint64(scale))
	return binary.BigEndian.AppendUint64(dst, groups<<(16*leading))[:len(dst)+2*count]
}
