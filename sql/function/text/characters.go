// Package text implements the functions of character strings and byte strings.
//
// Text is always valid UTF-8, and its order and equality are bytewise. Only case conversion depends on the locale. A
// result is a substring of its argument where possible, and is otherwise allocated in the arena of the result vector.
// Start with slicing.go, then building.go.
package text

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"
)

const (
	wordSize = 8
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

func loadWord(s string, offset int) uint64 {
	return binary.LittleEndian.Uint64([]byte(s[offset : offset+wordSize]))
}

// countContinuationBytes counts the UTF-8 continuation bytes in word.
func countContinuationBytes(word uint64) int { return bits.OnesCount64(word &^ (word << 1) & highBits) }

// CountChars counts the characters of s, eight bytes at a time.
func CountChars(s string) int {
	count, offset := len(s), 0
	if len(s) < wordSize {
		for ; offset < len(s); offset++ {
			if !utf8.RuneStart(s[offset]) {
				count--
			}
		}
		return count
	}
	for ; offset+wordSize <= len(s); offset += wordSize {
		count -= countContinuationBytes(loadWord(s, offset))
	}
	return count - countContinuationBytes(loadWord(s, len(s)-wordSize)>>(8*uint(offset+wordSize-len(s))))
}

// FindCharOffset returns the byte offset after the first n characters of s, or len(s) if s has fewer.
func FindCharOffset(s string, n int64) int {
	if n >= int64(len(s)) {
		return len(s)
	}
	offset := 0
	for ; n > 0 && offset+wordSize <= len(s) && loadWord(s, offset)&highBits == 0; offset, n = offset+wordSize,
		n-wordSize {
		if n <= wordSize {
			return offset + int(n)
		}
	}
	for ; n > 0 && offset < len(s); n-- {
		for offset++; offset < len(s) && !utf8.RuneStart(s[offset]); {
			offset++
		}
	}
	return offset
}

// FindCharOffsetFromEnd returns the byte offset of the last n characters of s, or 0 if s has fewer.
func FindCharOffsetFromEnd(s string, n int64) int {
	offset := len(s)
	for ; n > 0 && offset > 0; n-- {
		for offset--; offset > 0 && !utf8.RuneStart(s[offset]); {
			offset--
		}
	}
	return offset
}

// AppendLower appends s with its ASCII letters in lower case.
func AppendLower(dst []byte, s string) []byte {
	dst, _ = appendCaseFlipped(dst, s, 'A')
	return dst
}

// AppendUpper appends s with its ASCII letters in upper case.
func AppendUpper(dst []byte, s string) []byte {
	dst, _ = appendCaseFlipped(dst, s, 'a')
	return dst
}

// appendCaseFlipped appends s with the case bit of the 26 letters starting at first inverted, and reports whether s is
// all ASCII.
func appendCaseFlipped(dst []byte, s string, first byte) (_ []byte, isASCII bool) {
	var seenBits uint64
	const caseBit, letterCount = 0x20, 26
	start := len(dst)
	dst = append(dst, s...)
	if len(s) < wordSize {
		for offset := range len(s) {
			seenBits |= uint64(s[offset])
			if s[offset]-first < letterCount {
				dst[start+offset] ^= caseBit
			}
		}
		return dst, seenBits&highBits == 0
	}
	// Adding fromFirst to a 7-bit value sets bit 7 if it is >= first; adding pastLast sets bit 7 if it is beyond the
	// last letter.
	fromFirst, pastLast := uint64(0x80-first)*lowBits, uint64(0x80-first-letterCount)*lowBits
	for offset := 0; offset < len(s); offset += wordSize {
		offset := min(offset, len(s)-wordSize)
		word := loadWord(s, offset)
		seenBits |= word
		low7Bits := word &^ highBits
		flipMask := (low7Bits + fromFirst) &^ (low7Bits + pastLast) &^ word & highBits
		binary.LittleEndian.PutUint64(dst[start+offset:], word^flipMask>>2)
	}
	return dst, seenBits&highBits == 0
}

// cutDelimiter is equivalent to strings.Cut, but scans the first 32 bytes for a one-byte delimiter without a function
// call.
func cutDelimiter(s, delimiter string) (before, after string, found bool) {
	const inlineScanLimit = 4 * wordSize
	offset := 0
	if len(delimiter) == 1 {
		for broadcast := lowBits * uint64(delimiter[0]); offset < inlineScanLimit &&
			offset+wordSize <= len(s); offset += wordSize {
			// The lowest set bit of zeros is in the first zero byte of word.
			word := loadWord(s, offset) ^ broadcast
			if zeros := (word - lowBits) &^ word & highBits; zeros != 0 {
				offset += bits.TrailingZeros64(zeros) / 8
				return s[:offset], s[offset+1:], true
			}
		}
	}
	matchOffset := strings.Index(s[offset:], delimiter)
	if matchOffset < 0 {
		return s, "", false
	}
	return s[:offset+matchOffset], s[offset+matchOffset+len(delimiter):], true
}
