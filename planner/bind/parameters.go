package bind

import (
	"math"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxParams is the maximum parameter count of the protocol's Bind message.
const maxParams = math.MaxUint16

// parameterSet infers the types of a statement's parameters from their references.
type parameterSet struct {
	// types is indexed by parameter number minus one. An entry is zero or unknown until its type is inferred.
	types []types.T
	// deferred lists the references that accept any type, and so get the type that is inferred from the others.
	deferred []*plan.Param
}

// addReference returns a reference to the parameter at index, with the type inferred so far.
func (s *parameterSet) addReference(index int) *plan.Param {
	if missing := index + 1 - len(s.types); missing > 0 {
		s.types = append(s.types, make([]types.T, missing)...)
	}
	if s.types[index].Def == nil {
		s.types[index] = types.Unknown
	}
	return &plan.Param{Index: index, T: s.types[index]}
}

// inferType sets the type of p's parameter to t, unless another reference has set it since p was bound.
func (s *parameterSet) inferType(p *plan.Param, t types.T) *plan.Param {
	inferred := &s.types[p.Index]
	if isUnknown(*inferred) {
		*inferred = t.WithoutModifier()
	}
	return &plan.Param{Index: p.Index, T: *inferred}
}

// deferType leaves the type of p to finalizeTypes, and returns p.
func (s *parameterSet) deferType(p *plan.Param) *plan.Param {
	s.deferred = append(s.deferred, p)
	return p
}

// finalizeTypes sets the types of the deferred references, and returns the types of all parameters. s may be nil.
func (s *parameterSet) finalizeTypes() []types.T {
	if s == nil {
		return nil
	}
	for i, t := range s.types {
		if t.Def == nil || isUnknown(t) {
			throwError(pgerr.New(pgerr.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1))
		}
	}
	for _, p := range s.deferred {
		p.T = s.types[p.Index]
	}
	return s.types
}
