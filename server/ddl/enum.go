package ddl

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Rows store a label's rank, so ranks are immutable. A new label is assigned a rank in the gap between its neighbours.
const (
	rankGap  = 1 << 16
	rankStep = 1 << 8
)

func (r *executor) createEnum(n *pg.CreateEnumStmt) error {
	q := parseQualifiedName(parser.ExtractStrings(n.TypeName))
	schema, err := r.resolveCreationSchema(q, false)
	if err != nil {
		return err
	}
	if err := r.checkTypeNameAvailable(schema.OID, q.name); err != nil {
		return err
	}
	enum := &catalog.Enum{OID: r.tx.NewOID(), ArrayOID: r.tx.NewOID(), Schema: schema.OID, Name: q.name}
	for i, label := range parser.ExtractStrings(n.Vals) {
		if err := checkLabel(enum, label); err != nil {
			return err
		}
		enum.Labels = append(enum.Labels, types.Label{Name: label, Rank: int64(i) * rankGap})
	}
	r.initOwnerAndGrants(enum)
	r.putObject(enum)
	return nil
}

func (r *executor) checkTypeNameAvailable(schema catalog.OID, name string) error {
	if r.getCatalog().FindTypeOwnerByName(schema, name) != nil {
		return newDuplicateTypeError(name)
	}
	return nil
}

func (r *executor) resolveEnum(q qualifiedName) (*catalog.Enum, error) {
	t, err := r.getNameResolver().ResolveType(q.schema, q.name)
	if err != nil {
		return nil, err
	}
	enum, ok := r.getCatalog().FindObject(t.DeclaredOID()).(*catalog.Enum)
	if !ok {
		return nil, pgerr.New(pgerr.WrongObjectType, "%s is not an enum", t)
	}
	return enum, nil
}

func findLabelIndex(enum *catalog.Enum, name string) int {
	return slices.IndexFunc(enum.Labels, func(l types.Label) bool { return l.Name == name })
}

func checkLabel(enum *catalog.Enum, label string) error {
	if len(label) > ident.MaxLength {
		return pgerr.New(pgerr.InvalidName, `invalid enum label "%s"`, label).
			WithDetail("Labels must be %d bytes or less.", ident.MaxLength)
	}
	if findLabelIndex(enum, label) >= 0 {
		return pgerr.New(pgerr.DuplicateObject, `enum label "%s" already exists`, label)
	}
	return nil
}

func (r *executor) alterEnum(n *pg.AlterEnumStmt) error {
	enum, err := r.resolveEnum(parseQualifiedName(parser.ExtractStrings(n.TypeName)))
	if err != nil {
		return err
	}
	if err := r.checkOwnerAndLock(enum); err != nil {
		return err
	}
	labels, index := slices.Clone(enum.Labels), len(enum.Labels)
	if existing := cmp.Or(n.OldVal, n.NewValNeighbor); existing != "" {
		if index = findLabelIndex(enum, existing); index < 0 {
			return pgerr.New(pgerr.InvalidParameterValue, `"%s" is not an existing enum label`, existing)
		}
	}
	if err := checkLabel(enum, n.NewVal); err != nil {
		return r.downgradeToNotice(n.SkipIfNewValExists, err)
	}
	if n.OldVal != "" {
		labels[index].Name = n.NewVal
	} else {
		if n.NewValNeighbor != "" && n.NewValIsAfter {
			index++
		}
		rank, ok := chooseLabelRank(labels, index)
		if !ok {
			return pgerr.New(pgerr.ProgramLimitExceeded, `too many labels were added at position %d in enum "%s"`,
				index+1, enum.Name)
		}
		labels = slices.Insert(labels, index, types.Label{Name: n.NewVal, Rank: rank, Uncommitted: true})
	}
	r.putObject(copyAndModify(enum, func(e *catalog.Enum) { e.Labels = labels }))
	return nil
}

// chooseLabelRank returns the rank for a label inserted at index, or false if the gap is exhausted. Labels are often
// added consecutively, so next to a previously inserted label it advances by rankStep instead of bisecting the gap.
func chooseLabelRank(labels []types.Label, index int) (int64, bool) {
	switch {
	case len(labels) == 0:
		return 0, true
	case index == 0:
		return labels[0].Rank - rankGap, true
	case index == len(labels):
		return labels[index-1].Rank + rankGap, true
	}
	low, high := labels[index-1].Rank, labels[index].Rank
	half := (high - low) / 2
	switch lowInserted, highInserted := low%rankGap != 0, high%rankGap != 0; {
	case lowInserted && !highInserted:
		return low + min(half, rankStep), half > 0
	case highInserted && !lowInserted:
		return high - min(half, rankStep), half > 0
	}
	return low + half, half > 0
}
