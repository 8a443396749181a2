package views

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// MissingIndex is the index of a column that one input of UNION BY NAME lacks.
const MissingIndex = -1

// ColumnMatch is an output column of UNION BY NAME, with its index in each input.
type ColumnMatch struct {
	Name        string
	Left, Right int
}

// MatchByName pairs the columns of the inputs of UNION BY NAME, in order of first appearance.
func MatchByName(left, right []string) ([]ColumnMatch, error) {
	matches := make([]ColumnMatch, 0, len(left))
	for _, side := range [][]string{left, right} {
		for i, name := range side {
			if slices.Index(side, name) < i {
				return nil, pgerr.New(pgerr.AmbiguousColumn,
					`UNION BY NAME has more than one column "%s" on one side`, name)
			}
		}
	}
	for i, name := range left {
		matches = append(matches, ColumnMatch{name, i, slices.Index(right, name)})
	}
	for i, name := range right {
		if !slices.Contains(left, name) {
			matches = append(matches, ColumnMatch{name, MissingIndex, i})
		}
	}
	return matches, nil
}

// FindNearestName returns the candidate with the smallest edit distance from name, if it is small enough for a
// misspelling.
func FindNearestName(name string, candidates []string) (string, bool) {
	best, minDistance := "", min(len(name)/2, 3)+1
	for _, candidate := range candidates {
		if d := computeEditDistance(strings.ToLower(name), strings.ToLower(candidate)); d < minDistance &&
			candidate != name {
			best, minDistance = candidate, d
		}
	}
	return best, best != ""
}

// computeEditDistance counts the insertions, deletions, substitutions and transpositions of adjacent bytes that
// transform a into b.
func computeEditDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, row[j]+1, previous[j+1]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
