package inverted

import (
	"slices"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/jsonpath"
	"github.com/coppicedb/coppice/sql/types"
)

// maxSearchTerms bounds the time and memory of a Searcher. Any further term counts as present in all rows.
const maxSearchTerms = 1 << 17

// Searcher finds candidates in one version of an index. Each of its Find methods takes the number of an index key and
// an operand that is not NULL. It is not safe for concurrent use.
type Searcher struct {
	version        *version
	keyTypes       []types.T
	extractor      termExtractor
	remainingTerms int
}

func newSearcher(v *version, keyTypes []types.T) *Searcher {
	return &Searcher{version: v, keyTypes: keyTypes, remainingTerms: maxSearchTerms}
}

func (s *Searcher) findTerm(t term) Candidates {
	if s.remainingTerms == 0 {
		return AllRows()
	}
	s.remainingTerms--
	var found Candidates
	for _, r := range s.version.runs {
		if i, ok := slices.BinarySearch(r.terms, t); ok {
			found.addList(r.getList(i))
		}
	}
	return found
}

// FindUnknownRows returns the rows whose keys could not be computed. The other methods omit them.
func (s *Searcher) FindUnknownRows() Candidates { return s.findTerm(unknownRowTerm) }

// FindEqual returns the candidates for key = operand.
func (s *Searcher) FindEqual(keyIndex int, operand types.Value) Candidates {
	found := AllRows()
	s.extractor.emit = func(t term) {
		if found.Count() > 0 {
			found.Intersect(s.findTerm(t))
		}
	}
	s.extractor.emitValueTerms(keyIndex, s.keyTypes[keyIndex], operand.Str)
	return found
}

// FindContaining returns the candidates for key @> operand.
func (s *Searcher) FindContaining(keyIndex int, operand types.Value) Candidates {
	if s.keyTypes[keyIndex].IsArray() && types.ReadArray(operand.Str).Len() == 0 {
		return AllRows()
	}
	return s.FindEqual(keyIndex, operand)
}

// FindElement returns the candidates for operand = ANY (key).
func (s *Searcher) FindElement(keyIndex int, operand types.Value) Candidates {
	return s.findTerm(s.extractor.hashElement(newKeyScope(keyIndex), s.keyTypes[keyIndex].Element(), operand))
}

// FindOverlapping returns the candidates for key && operand.
func (s *Searcher) FindOverlapping(keyIndex int, operand types.Value) Candidates {
	return s.FindForAny(keyIndex, operand, (*Searcher).FindElement)
}

// FindContained returns the candidates for key <@ operand, where both are arrays.
func (s *Searcher) FindContained(keyIndex int, operand types.Value) Candidates {
	found := s.FindOverlapping(keyIndex, operand)
	found.Union(s.findTerm(newKeyScope(keyIndex).hashExistence()))
	return found
}

// FindMember returns the candidates for key ? operand, which also holds for a string at the top level or in its array.
func (s *Searcher) FindMember(keyIndex int, operand types.Value) Candidates {
	root := newKeyScope(keyIndex)
	found := s.findTerm(root.enterMember(operand.Str).hashExistence())
	found.Union(s.findTerm(s.extractor.hashScalar(root, jsonb.NewString(operand.Str))))
	return found
}

// FindAnyMember returns the candidates for key ?| operand.
func (s *Searcher) FindAnyMember(keyIndex int, operand types.Value) Candidates {
	return s.FindForAny(keyIndex, operand, (*Searcher).FindMember)
}

// FindAllMembers returns the candidates for key ?& operand.
func (s *Searcher) FindAllMembers(keyIndex int, operand types.Value) Candidates {
	found, names := AllRows(), types.ReadArray(operand.Str)
	for i := 0; i < names.Len() && s.remainingTerms > 0; i++ {
		if !names.IsNull(i) {
			found.Intersect(s.FindMember(keyIndex, names.GetValue(i)))
		}
	}
	return found
}

// FindFunc is one of the Find methods of a Searcher.
type FindFunc func(s *Searcher, keyIndex int, operand types.Value) Candidates

// FindForAny returns the union of the results of find for the elements of the array operands that are not NULL.
func (s *Searcher) FindForAny(keyIndex int, operands types.Value, find FindFunc) (found Candidates) {
	array := types.ReadArray(operands.Str)
	for i := 0; i < array.Len() && !found.isUnrestricted; i++ {
		if !array.IsNull(i) {
			found.Union(find(s, keyIndex, array.GetValue(i)))
		}
	}
	return found
}

// FindPathExists returns the candidates for key @? operand.
func (s *Searcher) FindPathExists(keyIndex int, operand types.Value) Candidates {
	return s.findByJSONPath(keyIndex, operand.Str, (*jsonpath.Path).DeriveExistsRequirement)
}

// FindPathMatch returns the candidates for key @@ operand.
func (s *Searcher) FindPathMatch(keyIndex int, operand types.Value) Candidates {
	return s.findByJSONPath(keyIndex, operand.Str, (*jsonpath.Path).DeriveMatchRequirement)
}

func (s *Searcher) findByJSONPath(
	keyIndex int, text string, derive func(*jsonpath.Path) jsonpath.Requirement,
) Candidates {
	// The locale affects only like_regex, which has no requirement.
	jsonPath, err := jsonpath.Parse(text, ctype.C)
	if err != nil {
		return AllRows()
	}
	return s.findByRequirement(newKeyScope(keyIndex), derive(jsonPath))
}

func (s *Searcher) findByRequirement(root scope, r jsonpath.Requirement) (found Candidates) {
	switch {
	case r.Scalar != "":
		member := root
		for _, key := range r.Keys {
			member = member.enterMember(key)
		}
		return s.findTerm(s.extractor.hashScalar(member, r.Scalar))
	case len(r.Keys) > 0:
		return s.findTerm(root.enterMember(r.Keys[0]).hashExistence())
	case r.IsDisjunction:
		for _, arg := range r.Args {
			found.Union(s.findByRequirement(root, arg))
		}
	default:
		found = AllRows()
		for _, arg := range r.Args {
			found.Intersect(s.findByRequirement(root, arg))
		}
	}
	return found
}
