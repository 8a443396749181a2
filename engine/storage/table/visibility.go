package table

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

const segmentWords = column.SegmentRows / 64

// deletionBitmap has one bit for each row, grouped by segment. Missing segments and words are zero.
type deletionBitmap [][]uint64

func (b deletionBitmap) getSegment(i int) []uint64 {
	if i < len(b) {
		return b[i]
	}
	return nil
}

func (b deletionBitmap) getWord(w int) uint64 {
	if words := b.getSegment(w / segmentWords); w%segmentWords < len(words) {
		return words[w%segmentWords]
	}
	return 0
}

// isSet does not call getWord, so that the compiler can inline it into the probe loops of a join.
func (b deletionBitmap) isSet(row int64) bool {
	segment, i := uint64(row)>>column.SegmentBits, uint64(row)>>6%segmentWords
	return segment < uint64(len(b)) && i < uint64(len(b[segment])) && b[segment][i]>>(row&63)&1 != 0
}

// scanChangedWords yields the indexes of the words in which b and other differ. It skips shared segments.
func (b deletionBitmap) scanChangedWords(other deletionBitmap) iter.Seq[int] {
	return func(yield func(int) bool) {
		for segment := range max(len(b), len(other)) {
			longer, shorter := b.getSegment(segment), other.getSegment(segment)
			if isSameSlice(longer, shorter) {
				continue
			}
			if len(longer) < len(shorter) {
				longer, shorter = shorter, longer
			}
			for i, word := range longer {
				if i < len(shorter) {
					word ^= shorter[i]
				}
				if word != 0 && !yield(segment*segmentWords+i) {
					return
				}
			}
		}
	}
}

// isSameSlice reports whether a and b have the same length and address. It does not compare elements.
func isSameSlice[E any](a, b []E) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// visibility is an immutable set of visible rows: the first rowCount positions, except those in deleted. Gaps are
// marked as deleted.
type visibility struct {
	rowCount, visibleCount int
	deleted                deletionBitmap
}

var noRows = new(visibility)

func (v *visibility) containsRow(row int64) bool {
	return row < int64(v.rowCount) && !v.deleted.isSet(row)
}

// computeRangeMask returns the bits of word w that correspond to the rows in [first, end).
func computeRangeMask(w, first, end int) uint64 {
	lo, hi := max(first-64*w, 0), min(end-64*w, 64)
	if lo >= hi {
		return 0
	}
	return math.MaxUint64 >> (64 - (hi - lo)) << lo
}

func (v *visibility) getVisibleWord(w int) uint64 {
	return computeRangeMask(w, 0, v.rowCount) &^ v.deleted.getWord(w)
}

// scanDifference yields, in ascending batches, the rows that are visible in v and not in old.
func (v *visibility) scanDifference(old *visibility) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		var rows []int64
		scanWord := func(w int) bool {
			for word := v.getVisibleWord(w) &^ old.getVisibleWord(w); word != 0; word &= word - 1 {
				rows = append(rows, int64(64*w+bits.TrailingZeros64(word)))
			}
			if len(rows) <= vector.BatchSize-64 {
				return true
			}
			batch := rows
			rows = rows[:0]
			return yield(batch)
		}
		for w := range v.deleted.scanChangedWords(old.deleted) {
			if w >= old.rowCount/64 {
				break
			}
			if !scanWord(w) {
				return
			}
		}
		for w := old.rowCount / 64; 64*w < v.rowCount; w++ {
			if !scanWord(w) {
				return
			}
		}
		if len(rows) > 0 {
			yield(rows)
		}
	}
}

// visibilityBuilder derives a visibility from base. It copies a bitmap segment on the first write to it.
type visibilityBuilder struct {
	visibility
	base *visibility
}

func newVisibilityBuilder(base *visibility) *visibilityBuilder {
	return &visibilityBuilder{*base, base}
}

// setWord replaces word w of the deletion bitmap.
func (b *visibilityBuilder) setWord(w int, word uint64) {
	old := b.deleted.getWord(w)
	if old == word {
		return
	}
	b.visibleCount += bits.OnesCount64(old) - bits.OnesCount64(word)
	segment, i := w/segmentWords, w%segmentWords
	if isSameSlice(b.deleted, b.base.deleted) {
		b.deleted = slices.Clone(b.deleted)
	}
	b.deleted = vector.ExtendSlice(b.deleted, segment+1)
	words := b.deleted[segment]
	if isSameSlice(words, b.base.deleted.getSegment(segment)) {
		words = make([]uint64, max(len(words), i+1))
		copy(words, b.deleted[segment])
	}
	words = vector.ExtendSlice(words, i+1)
	words[i] = word
	b.deleted[segment] = words
}

// grow increases the row count to rowCount, if it is lower. The added rows are visible.
func (b *visibilityBuilder) grow(rowCount int) {
	if rowCount > b.rowCount {
		b.visibleCount += rowCount - b.rowCount
		b.rowCount = rowCount
	}
}

// markVisible makes the rows in [first, end) visible. The positions between the previous row count and first are
// marked deleted.
func (b *visibilityBuilder) markVisible(first, end int) {
	oldRowCount := b.rowCount
	b.grow(end)
	for w := oldRowCount / 64; 64*w < first && oldRowCount < first; w++ {
		b.setWord(w, b.deleted.getWord(w)|computeRangeMask(w, oldRowCount, first))
	}
	for w := first / 64; 64*w < min(end, oldRowCount) && first < oldRowCount; w++ {
		b.setWord(w, b.deleted.getWord(w)&^computeRangeMask(w, first, end))
	}
}

func (b *visibilityBuilder) markDeleted(row int) {
	if row < b.rowCount {
		b.setWord(row/64, b.deleted.getWord(row/64)|1<<(row%64))
	}
}

// copyDeletions marks the rows that are deleted in the segment words as deleted, at positions from first on.
func (b *visibilityBuilder) copyDeletions(words []uint64, first, rowCount int) {
	for w, word := range words {
		for word &= computeRangeMask(w, 0, rowCount); word != 0; word &= word - 1 {
			b.markDeleted(first + 64*w + bits.TrailingZeros64(word))
		}
	}
}

// countVisible returns the number of visible rows in segment.
func (v *visibility) countVisible(segment int) int {
	return min(v.rowCount-segment*column.SegmentRows, column.SegmentRows) -
		kernel.CountBits(v.deleted.getSegment(segment))
}

// concatenate returns the rows of v and then, from the next segment on, those of other.
func (v *visibility) concatenate(other *visibility) *visibility {
	segmentCount := (v.rowCount + column.SegmentRows - 1) / column.SegmentRows
	deleted := make(deletionBitmap, segmentCount, segmentCount+len(other.deleted))
	copy(deleted, v.deleted)
	if rowCount := v.rowCount % column.SegmentRows; rowCount > 0 {
		words := make([]uint64, segmentWords)
		copy(words, deleted[segmentCount-1])
		words[rowCount/64] |= math.MaxUint64 << (rowCount % 64)
		copy(words[rowCount/64+1:], fullSegment)
		deleted[segmentCount-1] = words
	}
	return &visibility{
		segmentCount*column.SegmentRows + other.rowCount, v.visibleCount + other.visibleCount,
		append(deleted, other.deleted...),
	}
}

var fullSegment = slices.Repeat([]uint64{math.MaxUint64}, segmentWords)

// build trims the trailing zero words of the modified segments, and returns the result.
func (b *visibilityBuilder) build() *visibility {
	for segment, words := range b.deleted {
		if isSameSlice(words, b.base.deleted.getSegment(segment)) {
			continue
		}
		for len(words) > 0 && words[len(words)-1] == 0 {
			words = words[:len(words)-1]
		}
		if len(words) == 0 {
			words = nil
		}
		b.deleted[segment] = words
	}
	return new(b.visibility)
}
