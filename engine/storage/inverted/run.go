package inverted

import (
	"context"
	"math/bits"
	"slices"
)

// run has postings with the positions from first, a multiple of 32, to end (exclusive). It is immutable.
type run struct {
	first, end   int
	postingCount int
	// terms is ascending. The posting list of terms[i] is words[offsets[i]:offsets[i+1]].
	terms          []term
	offsets, words []uint32
}

// runHeaderBytes is the approximate size of a run without its arrays.
const runHeaderBytes = 128

func (r *run) computeSize() int64 {
	return runHeaderBytes + 4*int64(cap(r.terms)+cap(r.offsets)+cap(r.words))
}

// countBitmapWords returns the size of a bitmap with a bit for each position of r.
func (r *run) countBitmapWords() int { return (r.end - r.first + 31) / 32 }

func (r *run) getList(termIndex int) postingList {
	return postingList{r, r.words[r.offsets[termIndex]:r.offsets[termIndex+1]]}
}

// postingList has the positions of one term in one run. Up to run.countBitmapWords positions are listed in ascending
// order. More are stored as their count, followed by a bitmap that starts at run.first.
type postingList struct {
	run   *run
	words []uint32
}

func (l postingList) isBitmap() bool { return len(l.words) > l.run.countBitmapWords() }

func (l postingList) countPositions() int {
	if l.isBitmap() {
		return int(l.words[0])
	}
	return len(l.words)
}

// appendPositions appends the positions of l to dst, in ascending order.
func appendPositions[P uint32 | int64](dst []P, l postingList) []P {
	if !l.isBitmap() {
		for _, position := range l.words {
			dst = append(dst, P(position))
		}
		return dst
	}
	for i, word := range l.words[1:] {
		for ; word != 0; word &= word - 1 {
			dst = append(dst, P(l.run.first+32*i+bits.TrailingZeros32(word)))
		}
	}
	return dst
}

// markMembers sets marks[i] for each of the ascending positions that is in l.
func (l postingList) markMembers(positions []int64, marks []bool) {
	start, _ := slices.BinarySearch(positions, int64(l.run.first))
	end, _ := slices.BinarySearch(positions, int64(l.run.end))
	positions, marks = positions[start:end], marks[start:end]
	switch {
	case l.isBitmap():
		for i, position := range positions {
			bit := uint(int(position) - l.run.first)
			marks[i] = marks[i] || l.words[1+bit/32]>>(bit%32)&1 != 0
		}
	case len(l.words) < len(positions):
		i := 0
		for _, position := range l.words {
			if i = gallopTo(positions, i, int64(position)); i < len(positions) && positions[i] == int64(position) {
				marks[i] = true
			}
		}
	default:
		j := 0
		for i, position := range positions {
			if j = gallopTo(l.words, j, uint32(position)); j < len(l.words) && l.words[j] == uint32(position) {
				marks[i] = true
			}
		}
	}
}

// gallopTo returns the first index from start on at which sorted has at least target, by exponential search.
func gallopTo[P uint32 | int64](sorted []P, start int, target P) int {
	step := 1
	for ; start+step < len(sorted) && sorted[start+step] < target; step *= 2 {
		start += step
	}
	offset, _ := slices.BinarySearch(sorted[start:min(start+step, len(sorted))], target)
	return start + offset
}

// allocateRun returns an empty run with capacity for termCount terms and wordCount words.
func allocateRun(first, end, termCount, wordCount int) *run {
	return &run{
		first: first &^ 31, end: end, terms: make([]term, 0, termCount), offsets: make([]uint32, 1, termCount+1),
		words: make([]uint32, 0, wordCount),
	}
}

// addTerm appends t, which is greater than the other terms of the unpublished run r, unless positions is empty.
func (r *run) addTerm(t term, positions []uint32) {
	switch wordCount := r.countBitmapWords(); {
	case len(positions) == 0:
		return
	case len(positions) <= wordCount:
		r.words = append(r.words, positions...)
	default:
		r.words = append(append(r.words, uint32(len(positions))), make([]uint32, wordCount)...)
		bitmap := r.words[len(r.words)-wordCount:]
		for _, position := range positions {
			bit := position - uint32(r.first)
			bitmap[bit/32] |= 1 << (bit % 32)
		}
	}
	r.terms = append(r.terms, t)
	r.offsets = append(r.offsets, uint32(len(r.words)))
	r.postingCount += len(positions)
}

// trimArrays frees the unused capacity of the unpublished run r, and returns r.
func (r *run) trimArrays() *run {
	r.terms, r.offsets, r.words = trimCapacity(r.terms), trimCapacity(r.offsets), trimCapacity(r.words)
	return r
}

func trimCapacity[E any](s []E) []E {
	if cap(s)-len(s) <= len(s)/16 {
		return s
	}
	return slices.Clone(s)
}

// newRun returns the run with the sorted postings, which may have duplicates.
func newRun(first, end int, postings []posting) *run {
	postings = slices.Compact(postings)
	r := allocateRun(first, end, len(postings), len(postings))
	var positions []uint32
	for i, p := range postings {
		positions = append(positions, uint32(p))
		if i+1 == len(postings) || postings[i+1]>>32 != p>>32 {
			r.addTerm(term(p>>32), positions)
			positions = positions[:0]
		}
	}
	return r.trimArrays()
}

// termsPerCancellationCheck is the number of terms that are copied between two checks of the context.
const termsPerCancellationCheck = 1 << 10

// mergeRuns returns a run with the postings of older and of newer, whose positions are greater.
func mergeRuns(ctx context.Context, older, newer *run) (*run, error) {
	merged := allocateRun(older.first, newer.end, len(older.terms)+len(newer.terms), len(older.words)+len(newer.words))
	var positions []uint32
	for i, j := 0, 0; i < len(older.terms) || j < len(newer.terms); positions = positions[:0] {
		if len(merged.terms)%termsPerCancellationCheck == 0 && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		var t term
		if j == len(newer.terms) || i < len(older.terms) && older.terms[i] <= newer.terms[j] {
			t, positions = older.terms[i], appendPositions(positions, older.getList(i))
			i++
		} else {
			t = newer.terms[j]
		}
		if j < len(newer.terms) && newer.terms[j] == t {
			positions = appendPositions(positions, newer.getList(j))
			j++
		}
		merged.addTerm(t, positions)
	}
	return merged.trimArrays(), nil
}

// relocate returns r with the positions that remap gives, and without those for which it gives -1.
func (r *run) relocate(ctx context.Context, remap func(int) int) (*run, error) {
	firstChanged := r.first
	for firstChanged < r.end && remap(firstChanged) == firstChanged {
		firstChanged++
	}
	if firstChanged == r.end {
		return r, nil
	}
	first, end := remapRange(r.first, r.end, remap)
	relocated := allocateRun(first, end, len(r.terms), len(r.words))
	var positions []uint32
	for i, t := range r.terms {
		if i%termsPerCancellationCheck == 0 && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		positions = appendPositions(positions[:0], r.getList(i))
		kept := positions[:0]
		for _, position := range positions {
			if newPosition := remap(int(position)); newPosition >= 0 {
				kept = append(kept, uint32(newPosition))
			}
		}
		relocated.addTerm(t, kept)
	}
	return relocated.trimArrays(), nil
}

// remapRange returns the smallest range with the new positions of the rows from first to end (exclusive). It is 0 to 0
// if remap removes them all.
func remapRange(first, end int, remap func(int) int) (newFirst, newEnd int) {
	for first < end && remap(first) < 0 {
		first++
	}
	if first == end {
		return 0, 0
	}
	for remap(end-1) < 0 {
		end--
	}
	return remap(first), remap(end-1) + 1
}
