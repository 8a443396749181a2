package pattern

import (
	"slices"

	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// literalPrefilter rejects the subjects that lack a required literal of a pattern. A substring search over the batch is
// several times faster than matching the pattern. The zero value accepts every subject.
type literalPrefilter struct {
	literals   []requiredLiteral
	ignoreCase bool

	// If isFiltered is set, subjects holds the candidates and rows holds their indexes in the batch.
	isFiltered bool
	subjects   []string
	rows       []int32
	found      []int64
}

type requiredLiteral struct {
	literal string
	// backoff is the remaining number of batches for which a literal that rejected few subjects is skipped.
	backoff int
}

const (
	maxRequiredLiterals = 3
	backoffBatches      = 32
	// minPrefilterRows is the smallest batch size for which prefiltering is faster.
	minPrefilterRows = 16
)

// newLiteralPrefilter uses the longest of literals, which are likely to be the most selective.
func newLiteralPrefilter(literals []string, ignoreCase bool) literalPrefilter {
	s := literalPrefilter{ignoreCase: ignoreCase}
	for _, literal := range slices.SortedStableFunc(slices.Values(literals), func(a, b string) int {
		return len(b) - len(a)
	}) {
		if literal != "" && len(s.literals) < maxRequiredLiterals {
			s.literals = append(s.literals, requiredLiteral{literal: literal})
		}
	}
	return s
}

// filterSubjects returns the subjects that may match and a buffer for their results, which scatterResults copies to
// results.
func (s *literalPrefilter) filterSubjects(subjects []string, results []int64) ([]string, []int64) {
	s.isFiltered = false
	for i := range s.literals {
		required, inputCount := &s.literals[i], len(subjects)
		if required.backoff > 0 || inputCount < minPrefilterRows {
			required.backoff = max(required.backoff-1, 0)
			continue
		}
		subjects = s.filterByLiteral(subjects, required.literal)
		if len(subjects) > inputCount*3/4 {
			required.backoff = backoffBatches
		}
	}
	if !s.isFiltered {
		return subjects, results
	}
	return subjects, s.found[:len(subjects)]
}

func (s *literalPrefilter) filterByLiteral(subjects []string, literal string) []string {
	s.found = vector.ResizeSlice(s.found, len(subjects))
	if s.ignoreCase {
		kernel.PrefilterIgnoringCase(s.found, subjects, literal)
	} else {
		kernel.FindSubstring(s.found, subjects, literal)
	}
	if !s.isFiltered {
		s.isFiltered = true
		s.rows = vector.ResizeSlice(s.rows, len(subjects))
		s.subjects = vector.ResizeSlice(s.subjects, len(subjects))
		kernel.FillSequence(s.rows, 0)
	}
	kept, rows, n := s.subjects, s.rows, 0
	for i, offset := range s.found {
		kept[n], rows[n] = subjects[i], rows[i]
		n += 1 + int(offset>>63)
	}
	s.rows = rows[:n]
	return kept[:n]
}

// scatterResults copies the results of the candidates to their rows in results, and sets the rejected rows to 0.
func (s *literalPrefilter) scatterResults(results []int64) {
	if !s.isFiltered {
		return
	}
	clear(results)
	for i, row := range s.rows {
		results[row] = s.found[i]
	}
}

// negateResults inverts each boolean in results.
func negateResults(results []int64) {
	for i := range results {
		results[i] ^= 1
	}
}
